"""What the learners are given, and what they give back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Model
from rulecraft.learners.compact.coding import CodedTable, Rule
from rulecraft.learners.compact.scans import COUNT, OUTPUTS
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats

# A test must win this share of what the teacher explains.
_PRICE_SHARE = 0.0002
# And for classes at least this log-likelihood, so that a small table's quirks earn no test.
_LEAST_PRICE = 0.08
# What a made-up row counts for: enough to be seen, and never enough to make up a real one.
TOKEN_COUNT = 1e-6


@dataclass(frozen=True)
class Lesson:
    """Coded rows and their targets. A target is a row of class probabilities, or of one number.

    The real rows come first. Any others are made up, and have only the teacher's word.
    """

    table: CodedTable
    weights: Floats
    counts: Floats  # How many training rows each stands for.
    observed: Floats  # (real row, output): the labels, or the soft targets that were given.
    taught: Floats  # (row, output): what the rules are fitted to.
    n_classes: int
    min_rows: int
    least_price: float = _LEAST_PRICE

    def take(self, rows: NDArray[Any]) -> "Lesson":
        """These rows, which ascend."""
        return replace(
            self,
            table=self.table.take(rows),
            weights=self.weights[rows],
            counts=self.counts[rows],
            observed=self.observed[rows[rows < len(self.observed)]],
            taught=self.taught[rows],
        )

    @cached_property
    def real(self) -> "Lesson":
        n_real = len(self.observed)
        return self if n_real == len(self.taught) else self.take(np.arange(n_real))

    @cached_property
    def mean(self) -> Floats:
        return mean_of(self.taught, self.weights)

    @cached_property
    def spread(self) -> float:
        return spread_of(self.taught, self.weights)

    def new_stats(self, n_outputs: int) -> Floats:
        """For a search. The outputs are left to fill in."""
        stats = np.zeros((len(self.counts), OUTPUTS + n_outputs + n_outputs % 2))
        stats[:, COUNT] = self.counts
        return stats

    def price(self, explained: float) -> float:
        """What a test must gain, if meeting every target would gain `explained`."""
        least = self.least_price if self.n_classes else 1e-9 * float(self.weights.sum())
        return max(_PRICE_SHARE * explained, least)


class Student(Protocol):
    """Rules over codes, before they are written in the inputs' own terms."""

    @property
    def rules(self) -> Sequence[Rule]: ...

    def predict(self, table: CodedTable) -> Floats:
        """(row, output)"""

    def settled(self, table: CodedTable, data: Dataset) -> "Student":
        """With the short values that will be written. `table` codes all the training rows."""

    def written(self, table: CodedTable, data: Dataset) -> Model:
        """The settled rules, with these rows as their evidence."""


# Gives a student for each of some ascending sizes. The flag asks for the full search, where
# validation makes do with a quick one.
Grow = Callable[[Lesson, Sequence[int], bool], Sequence[Student]]


def observed_of(data: Dataset) -> Floats:
    if data.soft_targets is not None:
        return data.soft_targets
    if data.n_classes:
        return np.eye(data.n_classes).take(data.y, axis=0)
    return data.y[:, None]


def weights_of(data: Dataset) -> Floats:
    return np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.max()


def mean_of(values: Floats, weights: Floats) -> Floats:
    # einsum, unlike BLAS, adds in the same order on any number of threads.
    mean: Floats = np.einsum("ij,i->j", values, weights) / weights.sum()
    return mean


def spread_of(values: Floats, weights: Floats) -> float:
    """The standard deviation of a number, or 1 if it is constant."""
    return float(np.sqrt(mean_of((values - mean_of(values, weights)) ** 2, weights).sum())) or 1.0


def losses(predicted: Floats, observed: Floats, floor: float = 1e-4) -> Floats:
    """Each row's squared error, or its log loss with no probability below `floor`."""
    if observed.shape[1] == 1:
        return (predicted - observed)[:, 0] ** 2
    surprise: Floats = -np.einsum("ij,ij->i", observed, np.log(np.maximum(predicted, floor)))
    return surprise
