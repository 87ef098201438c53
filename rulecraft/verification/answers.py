"""What a target said about some rows, and how two targets' answers are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.runtime.reference import Decision

# Values that pass through exp, which libraries round differently in the last bit.
EXP_TOLERANCE = 1e-12
_KINDS = ("prediction", "rule", "scores", "probabilities")


@dataclass(frozen=True)
class Answers:
    """One entry per row. What a target does not give is None; no decision is None or NaN."""

    prediction: NDArray[Any]  # Objects for labels, doubles for numbers.
    probabilities: NDArray[np.float64] | None = None
    rule: NDArray[np.object_] | None = None
    scores: NDArray[np.float64] | None = None
    # Which of the rows asked about these are, if not all.
    positions: NDArray[np.intp] | None = None
    tolerance: float = 0.0  # An absolute allowance for a source model's own rounding.
    note: str | None = None

    def only(self, at: int) -> "Answers":
        """The answers for one row."""
        fields = {what: getattr(self, what) for what in _KINDS}
        sliced = {what: each[at : at + 1] for what, each in fields.items() if each is not None}
        return Answers(**sliced, tolerance=self.tolerance)


@dataclass(frozen=True)
class Shape:
    """Which answers a model has, and how exact they are."""

    n_classes: int
    n_scores: int  # Zero unless the model is a bare ensemble, which in turn has no rule names.
    uses_exp: bool

    def answers(self, decisions: Sequence[Decision], **details: Any) -> Answers:
        undecided = (np.nan,) * self.n_classes
        shares = [decision.probabilities or undecided for decision in decisions]
        return Answers(
            self.predictions([decision.value for decision in decisions]),
            _matrix(shares, self.n_classes),
            None if self.n_scores else _objects([decision.rule for decision in decisions]),
            _matrix([decision.scores for decision in decisions], self.n_scores),
            **details,
        )

    def predictions(self, values: Sequence[Any]) -> NDArray[Any]:
        return _objects(values) if self.n_classes else np.array(values, np.float64)

    def differences(self, expected: Answers, found: Answers) -> dict[str, NDArray[np.bool_]]:
        """For each kind of answer that both give, the rows of `found` that differ."""
        differing = {}
        for what in _KINDS:
            ours, theirs = getattr(expected, what), getattr(found, what)
            if ours is None or theirs is None:
                continue
            ours = ours if found.positions is None else ours[found.positions]
            if ours.dtype == object:
                differing[what] = np.asarray(ours != theirs, np.bool_)
                continue
            relative = EXP_TOLERANCE if self.uses_exp and what != "scores" else 0.0
            close = np.isclose(theirs, ours, relative, relative + found.tolerance, equal_nan=True)
            differing[what] = ~close if close.ndim == 1 else ~close.all(axis=1)
        return differing


def _objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def _matrix(rows: Sequence[Any], width: int) -> NDArray[np.float64] | None:
    return np.array(rows, np.float64).reshape(len(rows), width) if width else None
