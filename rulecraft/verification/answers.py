"""What a target said about some rows, and how two targets' answers are compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.compiler.exactness import TOLERANCE
from rulecraft.ir import Call, Ensemble, InputType, Model, Output
from rulecraft.ir.expressions import parts_of
from rulecraft.ir.scorecards import has_reasons
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.walk import rules_in, uses_in
from rulecraft.runtime.evaluator import Predictions
from rulecraft.runtime.reference import Decision

# As many as generated code gives for a scorecard.
_SCORECARD_REASONS = 3


@dataclass(frozen=True)
class Answers:
    """Each kind of answer that a target gives, with one entry per row.

    Numbers are doubles with NaN for none, and all else is objects with None.
    """

    kinds: dict[str, NDArray[Any]]
    # Which of the rows asked about these are, if not all.
    positions: NDArray[np.intp] | None = None
    tolerance: float = 0.0  # An absolute allowance for a source model's own rounding.
    is_rounded: bool = False  # Whether the target may have read a number one double off.
    note: str | None = None

    def only(self, at: int) -> Answers:
        """The answers for one row."""
        kinds = {what: column[at : at + 1] for what, column in self.kinds.items()}
        return replace(self, kinds=kinds, positions=None)


@dataclass(frozen=True)
class Shape:
    """Which answers a model has, and how exact they are."""

    n_classes: int
    n_scores: int  # Zero unless the model is a bare ensemble, which in turn has no rule names.
    uses_exp: bool
    outputs: tuple[Output, ...] = ()
    n_reasons: int = 0

    @staticmethod
    def of(executable: Model) -> Shape:
        body = executable.body
        bodies = [body, *(use.model.body for use in uses_in(executable))]
        links = {each.scoring.link for each in bodies if isinstance(each, Ensemble)}
        parts = (part for let in executable.lets for part in parts_of(let.expression))
        calls_exp = any(isinstance(part, Call) and part.function == "exp" for part in parts)
        if isinstance(body, Ensemble):
            n_scores = len(body.scoring.start)
            n_reasons = _SCORECARD_REASONS if has_reasons(executable) else 0
        else:
            n_scores, n_reasons = 0, int(any(rule.because is not None for rule in rules_in(body)))
        uses_exp = calls_exp or bool(links & {"logistic", "softmax", "exp"})
        n_classes = len(executable.target.classes)
        return Shape(n_classes, n_scores, uses_exp, executable.outputs, n_reasons)

    def answers(self, decisions: Sequence[Decision], **details: Any) -> Answers:
        kinds = {"prediction": self.predictions([each.value for each in decisions])}
        if not self.n_scores:
            kinds["rule"] = _objects([each.rule for each in decisions])
        elif all(each.scores is not None for each in decisions):
            kinds["scores"] = _matrix([each.scores for each in decisions], self.n_scores)
        if self.n_classes:
            undecided = (np.nan,) * self.n_classes
            shares = [each.probabilities or undecided for each in decisions]
            kinds["probabilities"] = _matrix(shares, self.n_classes)
        for output in self.outputs:
            values = [each.outputs[output.name] for each in decisions]
            kinds[_title(output)] = _column(values, output.type)
        for at in range(self.n_reasons):
            texts = [each.reasons[at] if at < len(each.reasons) else None for each in decisions]
            kinds[f"reason {at + 1}"] = _objects(texts)
        return Answers(kinds, **details)

    def from_predictions(self, found: Predictions, **details: Any) -> Answers:
        kinds = {"prediction": self.predictions(found.values().tolist())}
        if self.n_scores:
            kinds["scores"] = found.scores().reshape(-1, self.n_scores)
        else:
            kinds["rule"] = found.rules()
        if self.n_classes:
            kinds["probabilities"] = found.probabilities()
        columns = found.outputs()
        for output in self.outputs:
            kinds[_title(output)] = _column(columns[output.name].tolist(), output.type)
        for at, texts in enumerate(found.reasons(self.n_reasons).T if self.n_reasons else ()):
            kinds[f"reason {at + 1}"] = texts
        return Answers(kinds, **details)

    def predictions(self, values: Sequence[Any]) -> NDArray[Any]:
        return _objects(values) if self.n_classes else np.array(values, np.float64)

    def differences(self, expected: Answers, found: Answers) -> dict[str, NDArray[np.bool_]]:
        """For each kind of answer that both give, the rows of `found` that differ."""
        differing = {}
        for what, theirs in found.kinds.items():
            ours = expected.kinds[what]
            ours = ours if found.positions is None else ours[found.positions]
            if ours.dtype == object:
                differing[what] = np.asarray(ours != theirs, np.bool_)
                continue
            is_inexact = found.is_rounded or (self.uses_exp and what != "scores")
            relative = TOLERANCE if is_inexact else 0.0
            with np.errstate(over="ignore", invalid="ignore"):
                close = np.isclose(theirs, ours, relative, relative + found.tolerance, True)
            differing[what] = ~close if close.ndim == 1 else ~close.all(axis=1)
        return differing


def _title(output: Output) -> str:
    return f"output {spell_name(output.name)}"


def _column(values: Sequence[Any], kind: InputType) -> NDArray[Any]:
    if kind == "number":
        return np.array(values, np.float64)
    if kind == "date":  # Some engines have dates only as text.
        values = [value.isoformat()[:10] if isinstance(value, date) else value for value in values]
    return _objects(values)


def _objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def _matrix(rows: Sequence[Any], width: int) -> NDArray[np.float64]:
    return np.array(rows, np.float64).reshape(len(rows), width)
