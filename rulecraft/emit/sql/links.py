"""From an ensemble's raw scores to its prediction and probabilities."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from rulecraft.emit.sql.cases import flat_case
from rulecraft.emit.sql.conditions import grouped
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.ensembles import leaf_values, score_expression, staged_sums
from rulecraft.emit.sql.writer import Writer
from rulecraft.ir import Ensemble, Model
from rulecraft.ir.walk import rules_in

# Some engines raise an error where EXP overflows or underflows. Within this, none does.
_SAFE_POWER = 700.0
_LOWEST_POWER, _HIGHEST_POWER = -745.0, 709.782712893384
# Sums of leaves above this are 0, or large enough to divide and square without underflow.
_TINY = 1e-130
_SMALLEST = math.ulp(0.0)
_LARGEST_SQUARING_TO_ZERO = 1.5717277847026285e-162


@dataclass
class Predicted:
    value: str
    probabilities: list[str] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)


class _Extent:
    """How large and how small an ensemble's scores can be. It is measured only if asked."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble

    @cached_property
    def _sizes(self) -> list[list[float]]:
        sizes = [
            [abs(value) for line in rules_in(member.block) for value in leaf_values(line)]
            for member in self._ensemble.members
        ]
        return [*sizes, list(map(abs, self._ensemble.scoring.start))]

    @cached_property
    def highest(self) -> float:
        return sum(map(max, self._sizes))

    @cached_property
    def has_tiny(self) -> bool:
        return any(0 < size < _TINY for sizes in self._sizes for size in sizes)


def is_one_expression(ensemble: Ensemble, dialect: Dialect, max_terms: int) -> bool:
    """Whether the prediction can be written with no stages, and still each tree only once."""
    scoring, extent = ensemble.scoring, _Extent(ensemble)
    if len(scoring.start) > 1 or len(ensemble.members) > max_terms or scoring.link == "square":
        return False
    if scoring.link == "exp" and extent.highest > _SAFE_POWER:
        return False
    can_underflow = scoring.combine == "mean" or scoring.scale != 1
    return not (dialect.underflow_raises and can_underflow and extent.has_tiny)


class Link:
    """Writes the outputs of one ensemble. `margin` is the indentation of the final columns."""

    def __init__(self, writer: Writer, model: Model, margin: int) -> None:
        assert isinstance(model.body, Ensemble)
        self._writer = writer
        self._number = writer.number
        self._ensemble = model.body
        self._scoring = model.body.scoring
        self._extent = _Extent(model.body)
        self._labels = [writer.literal(label) for label in model.target.classes]
        self._margin = margin

    def expression(self, share: float) -> str:
        """The prediction of an ensemble that `is_one_expression`."""
        return self._value([score_expression(self._writer, self._ensemble, self._margin, share)])

    def staged(self, proba: bool) -> Predicted:
        sums, stage = staged_sums(self._writer, self._ensemble)
        divisors = self._ensemble.divisors()
        scores = [self._divided(total, n) for total, n in zip(sums, divisors, strict=True)]
        probabilities = self._probabilities(scores, stage) if proba else []
        return Predicted(self._value(scores), probabilities, scores)

    def _value(self, scores: list[str]) -> str:
        labels, scoring = self._labels, self._scoring
        if not labels:
            return self._linked(scores[0])
        if len(scores) == 1:
            op = ">=" if scoring.cutoff_inclusive else ">"
            test = f"{scores[0]} {op} {self._number(scoring.cutoff)}"
            return flat_case([(test, labels[1])], labels[0], self._margin)
        if len(scores) == 2:
            return flat_case([(f"{scores[0]} >= {scores[1]}", labels[0])], labels[1], self._margin)
        arms = list(zip(scores[:-1], labels[:-1], strict=True))
        return flat_case(arms, labels[-1], self._margin, subject=self._greatest(scores))

    def _greatest(self, values: list[str]) -> str:
        greatest = self._writer.dialect.greatest
        return f"{greatest}({grouped(', ', values, greatest)})"

    def _probabilities(self, scores: list[str], stage: int) -> list[str]:
        if len(scores) == 1:
            second = self._linked(scores[0])
            return [f"{self._number(1.0)} - {second}", second]
        if self._scoring.link != "softmax":
            return [self._linked(score) for score in scores]
        define, floor = self._writer.stages.define, self._number(-_SAFE_POWER)
        top = define(stage, "top", self._greatest(scores), last_read=stage + 1).name
        powers = [
            define(stage + 1, "power", f"EXP({self._greatest([f'{score} - {top}', floor])})").name
            for score in scores
        ]
        total = define(stage + 2, "total", grouped(" + ", powers)).name
        return [f"{power} / {total}" for power in powers]

    def _linked(self, score: str) -> str:
        link, one = self._scoring.link, self._number(1.0)
        if link == "logistic":
            return f"{one} / ({one} + EXP({self._logistic_power(score)}))"
        if link == "exp":
            return self._exp(score)
        if link == "square":
            squared = f"{score} * ABS({score})"
            return self._unless_underflow(score, squared, _LARGEST_SQUARING_TO_ZERO)
        return score

    def _logistic_power(self, score: str) -> str:
        scale, power = self._scoring.scale, f"-{score}"
        if scale != 1:
            scaled = f"{self._number(-scale)} * {score}"
            power = self._unless_underflow(score, scaled, _TINY)
        if self._extent.highest * scale <= _SAFE_POWER:
            return power
        raised = self._greatest([power, self._number(-_SAFE_POWER)])
        return f"{self._writer.dialect.least}({raised}, {self._number(_SAFE_POWER)})"

    def _exp(self, score: str) -> str:
        if self._extent.highest <= _SAFE_POWER:
            return f"EXP({score})"
        infinity = self._writer.dialect.infinity
        arms = [(f"{score} < {self._number(_LOWEST_POWER)}", self._number(0.0))]
        if infinity:  # An engine without one raises an error, which is all that it can do.
            arms.append((f"{score} > {self._number(_HIGHEST_POWER)}", infinity))
        return flat_case(arms, f"EXP({score})", self._margin)

    def _divided(self, total: str, divisor: int) -> str:
        if divisor == 1:
            return total
        quotient = f"({total} / {self._number(float(divisor))})"
        return self._unless_underflow(total, quotient, divisor // 2 * _SMALLEST)

    def _unless_underflow(self, operand: str, result: str, bound: float) -> str:
        """`result`, which rounds to 0 for an operand up to `bound`. PostgreSQL would raise."""
        if not (self._writer.dialect.underflow_raises and self._extent.has_tiny):
            return result
        test = f"ABS({operand}) <= {self._number(bound)}"
        return flat_case([(test, self._number(0.0))], result, self._margin)
