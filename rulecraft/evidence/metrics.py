"""How well predictions match true labels: figures, as data and as text."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.emit.wording import plain_text, text_table
from rulecraft.errors import DataError
from rulecraft.ir import Label

# A wider matrix is no use on a screen; `to_dict` always has it.
_MATRIX_LABELS = 30
_UNKNOWN_LABELS = 1_000


@dataclass(frozen=True)
class ClassScore:
    """A ratio with nothing to divide by is 0."""

    label: Label
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class _Metrics:
    rows: int  # Those with a true label. The others count only as `unlabelled`.
    undecided: int
    unlabelled: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _counts(self) -> list[tuple[str, str]]:
        counts = [("Rows", self.rows)]
        counts += [("No decision", self.undecided)] * bool(self.undecided)
        counts += [("No true label (left out)", self.unlabelled)] * bool(self.unlabelled)
        return [(name, f"{count:,}") for name, count in counts]


@dataclass(frozen=True)
class ClassMetrics(_Metrics):
    """A row with no decision counts as wrong, and is in no cell of `confusion`."""

    accuracy: float
    labels: tuple[Label, ...]  # The classes, then any true label that is not among them.
    confusion: list[list[int]]  # A row for each true label, a column for each predicted one.
    per_class: tuple[ClassScore, ...]

    def to_text(self) -> str:
        scores = [("Class", "Precision", "Recall", "F1", "Rows")] + [
            (
                plain_text(c.label),
                f"{c.precision:.4f}",
                f"{c.recall:.4f}",
                f"{c.f1:.4f}",
                f"{c.support:,}",
            )
            for c in self.per_class
        ]
        parts = [_table([*self._counts(), ("Accuracy", f"{self.accuracy:.4f}")]), _table(scores)]
        if len(self.labels) > _MATRIX_LABELS:
            return "\n\n".join([*parts, "The confusion matrix is too wide to show as text."])
        return "\n\n".join([*parts, _table(self._matrix())])

    def _matrix(self) -> list[list[str]]:
        rows = [["True \\ predicted", *map(plain_text, self.labels), "(no decision)"]]
        for score, counts in zip(self.per_class, self.confusion, strict=True):
            cells = [*counts, score.support - sum(counts)]
            rows.append([plain_text(score.label), *(f"{count:,}" for count in cells)])
        return rows if self.undecided else [row[:-1] for row in rows]


@dataclass(frozen=True)
class NumberMetrics(_Metrics):
    """Over the rows that have a decision; NaN if there are none."""

    rmse: float
    mae: float
    r2: float

    def to_text(self) -> str:
        errors = [("RMSE", f"{self.rmse:,.6g}"), ("MAE", f"{self.mae:,.6g}")]
        return _table([*self._counts(), *errors, ("R²", f"{self.r2:.4f}")])


Metrics = ClassMetrics | NumberMetrics


def measure(truth: NDArray[Any], predicted: NDArray[Any], classes: Sequence[Label] = ()) -> Metrics:
    """Compare labels, or numbers if there are no classes. None and NaN are no label or decision."""
    return measure_batches([(truth, predicted)], classes)


def measure_batches(
    batches: Iterable[tuple[NDArray[Any], NDArray[Any]]], classes: Sequence[Label] = ()
) -> Metrics:
    """Like `measure`, for pairs of true and predicted values that need not fit in memory."""
    metrics = _class_metrics(batches, classes) if classes else _number_metrics(batches)
    if not metrics.rows:
        raise DataError("No row has a true label, so there is nothing to measure.")
    return metrics


def _class_metrics(
    batches: Iterable[tuple[NDArray[Any], NDArray[Any]]], classes: Sequence[Label]
) -> ClassMetrics:
    pairs: Counter[tuple[Any, Any]] = Counter()
    for truth, predicted in batches:
        pairs.update(zip(np.asarray(truth).tolist(), np.asarray(predicted).tolist(), strict=True))
        unknown = {true for true, _ in pairs} - {*classes, None}
        if len(unknown) > _UNKNOWN_LABELS:
            raise DataError(
                f"More than {_UNKNOWN_LABELS:,} true labels, such as {min(unknown)!r}, are not "
                "among the classes. Check the target column."
            )
    support: Counter[Any] = Counter()
    chosen: Counter[Any] = Counter()
    for (true, label), count in pairs.items():
        support[true] += count
        chosen[label] += 0 if true is None else count
    unlabelled = support.pop(None, 0)
    labels = (*classes, *sorted(set(support) - set(classes)))
    per_class = tuple(_score(c, pairs[c, c], chosen[c], support[c]) for c in labels)
    confusion = [[pairs[true, label] for label in labels] for true in labels]
    accuracy = _ratio(sum(pairs[label, label] for label in labels), support.total())
    return ClassMetrics(
        support.total(), chosen[None], unlabelled, accuracy, labels, confusion, per_class
    )


def _score(label: Label, right: int, chosen: int, support: int) -> ClassScore:
    f1 = _ratio(2 * right, chosen + support)
    return ClassScore(label, _ratio(right, chosen), _ratio(right, support), f1, support)


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


@np.errstate(invalid="ignore", over="ignore")
def _number_metrics(batches: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> NumberMetrics:
    rows = unlabelled = decided = 0
    squared = absolute = mean = spread = 0.0
    for pair in batches:
        truth, predicted = (np.asarray(values, np.float64) for values in pair)
        labelled = ~np.isnan(truth)
        rows, unlabelled = rows + int(labelled.sum()), unlabelled + int((~labelled).sum())
        both = labelled & ~np.isnan(predicted)
        truth, errors = truth[both], truth[both] - predicted[both]
        if len(truth):
            squared, absolute = squared + (errors**2).sum(), absolute + np.abs(errors).sum()
            # Merging by the difference of means loses no digits where the mean is large.
            shift, share = truth.mean() - mean, len(truth) / (decided + len(truth))
            spread += len(truth) * truth.var() + shift**2 * decided * share
            mean, decided = mean + shift * share, decided + len(truth)
    if not decided:
        return NumberMetrics(rows, rows, unlabelled, math.nan, math.nan, math.nan)
    r2 = float(1 - squared / spread if spread else squared == 0)
    rmse, mae = math.sqrt(squared / decided), float(absolute / decided)
    return NumberMetrics(rows, rows - decided, unlabelled, rmse, mae, r2)


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = text_table(rows, "<" + ">" * (len(rows[0]) - 1))
    return "\n".join(line.removeprefix("  ") for line in lines)
