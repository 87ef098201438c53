"""What every learner takes and returns, and the checks that training data must pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError, ParameterError
from rulecraft.frames.encoding import learn_columns
from rulecraft.ir import Input, Model, Target
from rulecraft.learners.settings import ClassWeight
from rulecraft.learners.targets import as_vector, first_row, read_classes, read_numbers
from rulecraft.learners.trace import NodeTrace
from rulecraft.trees import Floats, TreeModel

_MOST_FREQUENT = 1e30


@dataclass(frozen=True)
class Dataset:
    """Checked training data. Its arrays may be views of the user's, so nothing writes to them."""

    inputs: tuple[Input, ...]
    columns: list[NDArray[Any]]  # Encoded as `rulecraft.trees` describes.
    target: Target
    y: NDArray[Any]  # An int32 index into the classes, or a float64.
    weights: Floats | None = None
    labels: NDArray[Any] | None = None  # The classes, in the dtype that the user gave them.
    # What a model that is being imitated gives: (row, class) probabilities, or (row, 1) numbers.
    soft_targets: Floats | None = None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        """0 for regression."""
        return len(self.target.classes)

    def take(self, rows: NDArray[Any]) -> "Dataset":
        """These rows (indices or a mask), with the same inputs and classes."""
        return replace(
            self,
            columns=[column[rows] for column in self.columns],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            soft_targets=None if self.soft_targets is None else self.soft_targets[rows],
        )

    def weighted(self, class_weight: ClassWeight = None) -> "Dataset":
        """With class weights multiplied in, and without the rows that then weigh nothing."""
        weights = self.weights
        if class_weight is not None:
            by_class = class_weights(self, class_weight)[self.y]
            weights = by_class if weights is None else by_class * weights
        if weights is None:
            return self
        if not weights.any():
            raise ParameterError("class_weight gives every row a weight of zero.")
        data = replace(self, weights=weights)
        return data if weights.all() else data.take(weights > 0)

    def frequencies(self) -> tuple[Floats, float]:
        """How many rows each row stands for, and the weight of one such row.

        C4.5 and CHAID count rows to judge a split, so a weight of 3 is three rows. Weights that
        average less than 1 cannot be counts, and are scaled up to average 1.
        """
        if self.weights is None:
            return np.ones(self.n_rows), 1.0
        if self.weights.max() > _MOST_FREQUENT:
            raise DataError(
                f"Weights stand for numbers of rows, so the limit is {_MOST_FREQUENT:g}."
            )
        unit = min(1.0, float(self.weights.mean()))
        return self.weights / unit, unit


class SizeScore(NamedTuple):
    n_rules: int
    score: float


@dataclass(frozen=True)
class HeldOut:
    """Scores on rows that influenced neither the rules scored, their teacher nor their size.

    A score is AUC for classes (with more than two, the mean of each against the rest), and R²
    for numbers.
    """

    n_rows: int
    score: float
    teacher_score: float | None = None
    by_size: tuple[SizeScore, ...] = ()
    # For rules that look for one class: the share of flagged rows that had it, the share of that
    # class that was flagged, and the share of all rows that was flagged.
    precision: float | None = None
    recall: float | None = None
    flagged: float | None = None
    accuracy: float | None = None  # For classes.


@dataclass(frozen=True)
class Fitted:
    """A learner's result. An estimator shows each of the `details` as a fitted attribute."""

    model: TreeModel | Model  # Trees to be compiled, or finished rules such as a list.
    importances: Floats  # One per input. They add up to 1, or are all 0 if nothing was split.
    details: dict[str, Any] = field(default_factory=dict)
    trace: tuple[NodeTrace, ...] | None = None
    held_out: HeldOut | None = None  # From learners whose `held_out_score` setting is on.


def is_nominal(column: Input) -> bool:
    """Whether an input is split into any subsets of its levels. All others are cut in order."""
    return column.type == "text" and not column.ordered


def class_weights(data: Dataset, class_weight: ClassWeight) -> Floats:
    """The weight of each class. A preset such as "balanced" gives all classes the same total."""
    classes = data.target.classes
    if not classes:
        raise ParameterError("class_weight applies to classes, and this target is a number.")
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        totals = np.bincount(data.y, data.weights, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return np.asarray(share / np.where(totals > 0, totals, np.inf), np.float64)
    # A fold of cross-validation may lack a class, so a spare key alone is no mistake.
    unknown = [label for label in class_weight if label not in classes]
    if unknown and any(label not in class_weight for label in classes):
        raise ParameterError(
            f"class_weight names {unknown[0]!r}, which is not among the classes "
            f"{', '.join(map(repr, classes[:20]))}."
        )
    return np.array([class_weight.get(label, 1.0) for label in classes], np.float64)


def make_dataset(X: Any, y: Any, *, classify: bool, sample_weight: Any = None) -> Dataset:
    """Encode and check a table and its target."""
    if y is None:
        raise DataError("Learning requires y to be passed, but the target y is None.")
    vector = as_vector(y, "The target y")
    name = getattr(vector, "name", None)
    name = name if isinstance(name, str) and name else "y"
    inputs, columns = learn_columns(X)
    if not columns:
        raise DataError(
            f"There is no column to learn from: 0 feature(s) (shape=({len(vector)}, 0)) "
            "while a minimum of 1 is required."
        )
    n_rows = len(columns[0])
    _check_length(vector, n_rows, "the target")
    if n_rows == 0:
        raise DataError("There are no rows to learn from.")
    _refuse_infinite(inputs, columns)
    weights = None if sample_weight is None else _read_weights(sample_weight, n_rows)
    what = f"The target {name!r}"
    if not classify:
        numbers = read_numbers(vector, what)
        return Dataset(inputs, columns, Target(name), numbers, weights)
    codes, classes, labels = read_classes(vector, what)
    return Dataset(inputs, columns, Target(name, classes), codes, weights, labels)


def _check_length(vector: Any, n_rows: int, what: str) -> None:
    if len(vector) != n_rows:
        raise DataError(
            f"The lengths differ: the table has {n_rows:,} rows and {what} has {len(vector):,}."
        )


def _refuse_infinite(inputs: tuple[Input, ...], columns: list[NDArray[Any]]) -> None:
    table = columns[0].base
    # Columns that are views of one array are checked in one pass, not a strided pass each.
    if (
        isinstance(table, np.ndarray)
        and table.dtype == columns[0].dtype
        and table.size == len(columns) * len(columns[0])
        and all(column.base is table for column in columns)
        and not np.isinf(table).any()
    ):
        return
    for about, column in zip(inputs, columns, strict=True):
        if about.type == "number" and (infinite := np.isinf(column)).any():
            raise DataError(
                f"Column {about.name!r} is infinite in {first_row(infinite)}. "
                "Training needs finite numbers; a missing value (NaN) is allowed."
            )


def _read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    vector = as_vector(sample_weight, "sample_weight")
    _check_length(vector, n_rows, "sample_weight")
    weights = read_numbers(vector, "sample_weight")
    if weights.min() < 0:
        raise DataError(f"sample_weight is negative in {first_row(weights < 0)}.")
    if not weights.any():
        raise DataError("Every sample_weight is zero, so there is nothing to learn from.")
    return weights
