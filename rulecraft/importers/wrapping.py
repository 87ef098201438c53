"""Models whose answer is computed from those of other models, and the IR that says so.

A calibrator, a threshold and a transformed target are wrappers, and so is an objective whose link
the language does not have. The inner models are embedded in the rules, as values.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from rulecraft.importers.nodes import Answers, Estimator, predict_through
from rulecraft.ir import Block, Label, Line, Model, Outcome, Target
from rulecraft.ir.expressions import comparison
from rulecraft.ir.nodes import (
    Arithmetic,
    Calculation,
    Call,
    Constant,
    Expression,
    Interpolation,
    Let,
    ModelValue,
    Name,
)
from rulecraft.ir.validation import build_model, rebuilt
from rulecraft.ir.walk import rules_in

# A sum is cut into lets of this many terms, to stay within the depth limit of an expression.
_TERMS_PER_LET = 32
# The series for a logarithm gains a factor of 9 with each term.
_SERIES_TERMS = 17
# Lines between these points are within 0.9 of the logarithm. Each of Halley's steps takes an
# error e to e³/12, so that three reach the precision of a double.
_LOGARITHMS = tuple((16.0**power, power * math.log(16)) for power in range(-13, 14))
_HALLEY_STEPS = 3


class Drift(NamedTuple):
    """How far the library's own rounding may take its answer from that of the rules."""

    absolute: float = 0.0
    relative: float = 0.0

    @staticmethod
    def of(estimator: Estimator) -> "Drift":
        if estimator.scoring is not None and estimator.scoring.link == "exp":
            return Drift(0.0, math.expm1(min(estimator.drift, 700)))
        return Drift(estimator.drift)


class Threshold(NamedTuple):
    """Two classes change places where the probability of the `positive` one crosses this."""

    positive: int  # Its index among the classes.
    probability: float


@dataclass(frozen=True)
class Wrapper:
    kind: str
    inner: Sequence[Any]  # Fitted models, or an `Estimator` that has been read already.
    # From the rules of the inner models to its own. Inner classifiers have the target's labels.
    combine: Callable[[list[Model], Target], Model]
    drift: Callable[[list[Drift]], Drift] = max
    classes: tuple[Label, ...] = ()
    predict: Callable[[Any, Any, Sequence[Label]], Answers] = field(default=predict_through)
    threshold: Threshold | None = None


class Head:
    """The top-level rules above some embedded models, which it builds let by let."""

    def __init__(self, inner: Sequence[Model], target: Target, stem: str = "base") -> None:
        self._target, self._inputs = target, inner[0].inputs
        self._taken = {column.name for column in self._inputs} | {target.name}
        self._taken |= {let.name for let in inner[0].lets}
        self._lets: list[Let] = []
        self._inner = [
            (stem if len(inner) == 1 else f"{stem} {number}", without_levels(model))
            for number, model in enumerate(inner, 1)
        ]

    def value(
        self,
        kind: Literal["probability", "prediction", "score"],
        label: Label | None = None,
        of: int = 0,
    ) -> ModelValue:
        return ModelValue(kind, label, *self._inner[of], embedded=True)

    def let(self, name: str, expression: Expression) -> Name:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self._lets.append(Let(name, expression))
        return Name(name)

    def total(self, name: str, terms: Sequence[Expression]) -> Expression:
        """The terms, added from left to right."""
        total = terms[0]
        for count, term in enumerate(terms[1:], 1):
            if count % _TERMS_PER_LET == 0:
                total = self.let(f"{name}_{count}", total)
            total = Arithmetic("+", total, term)
        return total

    def rules(self, *lines: Line) -> Model:
        return build_model(self._target, self._inputs, Block(lines), lets=self._lets)


def without_levels(model: Model) -> Model:
    """A model to embed. The top of the file lists each input's values, once for all."""
    return rebuilt(model, declared=tuple(replace(column, levels=()) for column in model.declared))


def is_single_tree(model: Model) -> bool:
    body = model.body
    return isinstance(body, Block) and all(isinstance(r.then, Outcome) for r in rules_in(body))


def exp(power: Expression) -> Expression:
    return Call("exp", (power,))


def logarithm(head: Head, name: str, number: Name) -> Name:
    """The logarithm of a number between 2⁻⁵² and 2⁵², which the language has no function for."""
    guess = head.let(f"{name}_guess", Interpolation(number, _LOGARITHMS))
    for step in range(1, _HALLEY_STEPS + 1):
        power = exp(guess)
        gap = Arithmetic("/", Arithmetic("-", number, power), Arithmetic("+", number, power))
        better = Arithmetic("+", guess, Arithmetic("*", Constant(2.0), gap))
        guess = head.let(name if step == _HALLEY_STEPS else f"{name}_step{step}", better)
    return guess


def above_zero(inner: list[Model], target: Target) -> Model:
    """A hinge loss gives 1 for a positive score, and otherwise 0."""
    head = Head(inner, target)
    score = head.let("score", head.value("score"))
    no, yes = target.classes or (0.0, 1.0)
    return head.rules(
        Line(comparison(score, ">", Constant(0.0)), Outcome(yes)), Line(None, Outcome(no))
    )


def softplus(inner: list[Model], target: Target) -> Model:
    """log(1 + exp(s)) of the score s, to the precision of a double.

    The language has no logarithm. But this is max(s, 0) + log(1 + u) with u = exp(-|s|), and
    log(1 + u) = 2 (z + z³/3 + z⁵/5 + …) with z = u / (2 + u), which is at most 1/3.
    """
    head = Head(inner, target)
    score = head.let("score", head.value("score"))
    u = head.let("u", exp(Call("negate", (Call("abs", (score,)),))))
    z = head.let("z", Arithmetic("/", u, Arithmetic("+", Constant(2.0), u)))
    square = head.let("z_squared", Arithmetic("*", z, z))
    series: Expression = Constant(2 / (2 * _SERIES_TERMS - 1))
    for term in reversed(range(_SERIES_TERMS - 1)):
        series = Arithmetic("+", Constant(2 / (2 * term + 1)), Arithmetic("*", square, series))
    rest = head.let("log_of_1_plus_u", Arithmetic("*", z, series))
    value = Arithmetic("+", Call("max", (score, Constant(0.0))), rest)
    return head.rules(Line(None, Calculation(value)))
