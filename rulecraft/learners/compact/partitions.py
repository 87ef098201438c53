"""What trees and lists share: each row gets the value of the first rule that holds for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rulecraft.learners.compact.coding import CodedTable, Rule
from rulecraft.learners.compact.lesson import Lesson, observed_of, weights_of
from rulecraft.learners.compact.monotone import ordered_pairs, pools
from rulecraft.learners.compact.scans import BONUS, COUNT, ENTROPY, NEWTON, OUTPUTS, sum_by_group
from rulecraft.learners.compact.search import Search
from rulecraft.learners.compact.writing import shortened
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats, Indices

# In a rule's value, the teacher's opinion counts as much as this many labels.
_TEACHER_ROWS = 200.0
# Two classes are weighed by this power of their rarity. Likelihood alone (0) spends too few rules
# on ranking the rare one, and full balance (1) too few on getting probabilities right.
_BALANCE = 0.5
_TINY = 1e-12


@dataclass(frozen=True)
class Partition:
    rules: tuple[Rule, ...]  # Together they hold for every row.
    taught: Floats  # (rule, output): the teacher's mean.
    values: Floats  # (rule, output)

    @classmethod
    def of(cls, rules: Sequence[Rule], lesson: Lesson, *fields: Any) -> Self:
        real = lesson.real
        owners = owners_of(rules, real.table)
        taught, _ = _means(real.taught, real.weights, owners, len(rules), real.mean)
        partition = cls(tuple(rules), taught, taught, *fields)
        return partition._observing(real.table, owners, real.observed, real.weights)

    def valued(self, table: CodedTable, owners: Indices, data: Dataset) -> Self:
        """With short values, from all the training rows."""
        exact = self._observing(table, owners, observed_of(data), weights_of(data))
        return replace(self, values=shortened(exact.values, data))

    def _observing(
        self, table: CodedTable, owners: Indices, observed: Floats, weights: Floats
    ) -> Self:
        """With values between the teacher's and those observed, in the order that is required."""
        means, totals = _means(observed, weights, owners, len(self.rules), self.taught)
        squares = np.bincount(owners, weights * weights, len(self.rules))
        rows = (totals * totals / np.maximum(squares, _TINY))[:, None]  # Kish's effective size.
        values = self.taught + (means - self.taught) * (rows / (rows + _TEACHER_ROWS))
        if pairs := ordered_pairs(self.rules, table.columns):
            totals = totals + _TINY
            pool = pools(values[:, -1], totals, pairs)
            values = _means(values, totals, pool, len(values), values)[0][pool]
        return replace(self, values=values)

    def predict(self, table: CodedTable) -> Floats:
        return self.values[owners_of(self.rules, table)]


def owners_of(rules: Sequence[Rule], table: CodedTable) -> Indices:
    """For each row, the first rule that holds."""
    return first_holding([table.passing(rule) for rule in rules], table.n_rows)


def first_holding(covers: Sequence[Indices], n_rows: int) -> Indices:
    """For each row, the first of these sets of rows that has it. The last takes all the rest."""
    owners = np.full(n_rows, len(covers) - 1, np.int32)
    for index in reversed(range(len(covers) - 1)):
        owners[covers[index]] = index
    return owners


def _means(
    values: Floats, weights: Floats, groups: Indices, n_groups: int, default: Floats
) -> tuple[Floats, Floats]:
    """Each group's weighted mean, or `default` if it is empty, and its weight."""
    sums = np.zeros((n_groups, values.shape[1]))
    rows = np.arange(len(groups), dtype=np.int32)
    sum_by_group(np.ascontiguousarray(values * weights[:, None]), rows, groups, sums)
    totals = np.bincount(groups, weights, n_groups).astype(np.float64)
    filled = totals[:, None] > 0
    return np.where(filled, sums / np.where(filled, totals[:, None], 1.0), default), totals


class Layout(NamedTuple):
    """Rules, and where they put the rows of a lesson."""

    rules: tuple[Rule, ...]
    covers: list[Indices]  # The rows that each rule holds for, whether or not they reach it.
    owners: Indices
    sums: Floats  # (rule, stat)
    merit: float  # Less the price of the tests.


class Objective:
    """The *merit* of a partition: its log-likelihood, up to a constant, under the teacher."""

    def __init__(self, lesson: Lesson) -> None:
        self.table, self.min_rows = lesson.table, lesson.min_rows
        self.score, outputs = _outputs(lesson)
        self.stats = lesson.new_stats(outputs.shape[1])
        self.stats[:, OUTPUTS : OUTPUTS + outputs.shape[1]] = outputs
        explained = self.merits(self.stats).sum() - self.merits(self.stats.sum(axis=0))
        self.price = lesson.price(float(explained))
        self.search = Search(lesson.table, self.stats, self.price, lesson.min_rows)

    def merits(self, sums: Floats) -> Floats:
        """Of sets of rows that each get their own best value."""
        merits: Floats = (sums[..., OUTPUTS:] * self.rates(sums)).sum(axis=-1)
        return merits

    def rates(self, sums: Floats) -> Floats:
        """For each set, what a unit of each of a row's outputs earns by getting its value."""
        outputs = sums[..., OUTPUTS:]
        if self.score == ENTROPY:
            shares = outputs / np.maximum(outputs.sum(axis=-1, keepdims=True), _TINY)
            return np.asarray(np.log(np.maximum(shares, _TINY)))
        value = outputs[..., 0] / np.maximum(outputs[..., 1], _TINY)
        return np.stack([value, -0.5 * value * value], axis=-1)

    def row_merits(self, rows: Indices, rates: Floats, owners: Indices) -> Floats:
        """What each of `rows` earns under the rule that `owners` gives it."""
        outputs = self.stats.take(rows, axis=0)[:, OUTPUTS:]
        merits: Floats = np.einsum("ij,ij->i", outputs, rates.take(owners, axis=0))
        return merits

    def set_bonus(self, rows: Indices | slice, bonus: Floats | float) -> None:
        self.stats[rows, BONUS] = bonus

    def layout(self, rules: Sequence[Rule], covers: list[Indices], n_tests: int) -> Layout:
        """Its merit is minus infinity if a rule has too few rows."""
        owners = first_holding(covers, self.table.n_rows)
        sums = self.search.group_sums(self.table.all_rows, owners, len(rules))
        merit = self.merit_of(rules, sums) - self.price * n_tests
        return Layout(tuple(rules), covers, owners, sums, merit)

    def merit_of(self, rules: Sequence[Rule], sums: Floats) -> float:
        if len(rules) > 1 and sums[:, COUNT].min() < self.min_rows:
            return -np.inf
        if self.search.is_constrained and (pairs := ordered_pairs(rules, self.table.columns)):
            weights = sums[:, OUTPUTS + 1] + (sums[:, OUTPUTS] if self.score == ENTROPY else 0.0)
            pool = pools(sums[:, OUTPUTS] / weights, weights, pairs)
            pooled = np.zeros_like(sums)
            np.add.at(pooled, pool, sums)
            sums = pooled
        return float(self.merits(sums).sum())


def _outputs(lesson: Lesson) -> tuple[int, Floats]:
    weights = lesson.weights[:, None]
    if not lesson.n_classes:
        return NEWTON, np.hstack([(lesson.taught - lesson.mean) / lesson.spread * weights, weights])
    if lesson.n_classes > 2:
        return ENTROPY, lesson.taught * weights
    balance = np.maximum(2 * lesson.mean, 1e-6) ** -_BALANCE
    # The search takes the first output to raise the prediction, and of two that is the second.
    return ENTROPY, (lesson.taught * weights * balance)[:, ::-1]
