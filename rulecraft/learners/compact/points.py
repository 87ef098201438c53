"""Fits what each rule of a scorecard adds, by Newton's method.

holds    (row, rule)           1 where the rule holds; rule 0 is the start, and always does
points   (rule, score)         one score for a number or for two classes, else one per class
gram     (score, rule, rule)   the hessian of the loss; classes are taken to be independent
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulecraft.kernels import lean_kernel
from rulecraft.kernels.intrinsics import ix
from rulecraft.learners.compact.coding import CodedTable, Rule
from rulecraft.learners.compact.lesson import Lesson
from rulecraft.trees import Floats, Indices

# Pulls each rule's points towards zero, as one row would.
RIDGE = 0.5
_MOST_STEPS = 30


@lean_kernel
def _add_overlaps(holds: Any, rows: Any, hessians: Floats, sums: Floats) -> None:
    """For each score and rule, add up the hessians of those of `rows` that the rule holds for."""
    for score in range(len(sums)):
        for index in range(len(rows)):
            row = ix(rows[ix(index)])
            hessian = hessians[ix(score), row]
            for rule in range(holds.shape[1]):
                sums[ix(score), ix(rule)] += hessian * holds[row, ix(rule)]


@lean_kernel
def _add_points(rows: Any, points: Floats, scores: Floats) -> None:
    for score in range(len(scores)):
        for index in range(len(rows)):
            scores[ix(score), ix(rows[ix(index)])] += points[ix(score)]


def scores_of(covers: Sequence[Indices], points: Floats, n_rows: int) -> Floats:
    """(score, row)"""
    scores = np.zeros((points.shape[1], n_rows))
    for rows, added in zip(covers, np.ascontiguousarray(points), strict=True):
        _add_points(rows, added, scores)
    return scores


def linked(scores: Floats, n_classes: int) -> Floats:
    """(row, output): the number, or each class's probability."""
    values = _link(scores, n_classes)
    return np.ascontiguousarray((np.vstack([1 - values, values]) if n_classes == 2 else values).T)


def _link(scores: Floats, n_classes: int) -> Floats:
    """The number, the second of two classes' probability, or every class's."""
    if n_classes == 0:
        return scores
    if n_classes == 2:
        return np.asarray(1 / (1 + np.exp(-scores.clip(-500, 500))))
    powers = np.exp(scores - scores.max(axis=0))
    shares: Floats = powers / powers.sum(axis=0)
    return shares


class Fit(NamedTuple):
    rules: tuple[Rule, ...]  # The first has no test.
    covers: list[Indices]  # The rows that each rule holds for.
    holds: Any
    points: Floats
    loss: float  # With the ridge and the price of the tests.
    residuals: Floats  # (score, row): the gradient, negated.
    hessians: Floats  # (score, row)
    inverse: Floats  # Of `gram`.

    def overlaps(self, rows: Indices) -> Floats:
        """(score, rule): what `gram` would have for a rule that held for these rows."""
        return _overlaps(self.holds, rows, self.hessians)[:, : len(self.rules)]


def _overlaps(holds: Any, rows: Indices, hessians: Floats) -> Floats:
    sums = np.zeros((len(hessians), holds.shape[1]))
    _add_overlaps(holds, rows, hessians, sums)
    return sums


class Fitter:
    """Fits points to some targets, with numbers in standard deviations from their mean."""

    def __init__(self, lesson: Lesson, targets: Floats) -> None:
        self.table: CodedTable = lesson.table
        self.weights, self.n_classes, self.price = lesson.weights, lesson.n_classes, 0.0
        if not self.n_classes:
            targets = (targets - lesson.mean) / lesson.spread
        self.targets = np.ascontiguousarray((targets[:, 1:] if self.n_classes == 2 else targets).T)

    def fit(
        self, rules: Sequence[Rule], covers: list[Indices], points: Floats, tolerance: float
    ) -> Fit:
        """Improve `points` until a further step would gain less than `tolerance`."""
        count, n_rows = len(rules), self.table.n_rows
        # Padded, so that a row is a whole number of vectors.
        holds = np.zeros((n_rows, -(-count // 16) * 16), np.uint8)
        for at, rows in enumerate(covers):
            holds[:, at][rows] = 1
        ridge = np.append(1e-6, np.full(count - 1, RIDGE))
        loss, predicted = self._loss(covers, points, ridge)
        for n_steps in range(_MOST_STEPS):
            residuals = (self.targets - predicted) * self.weights
            if self.n_classes or n_steps == 0:  # A number's hessian never changes.
                curvature = (
                    predicted * (1 - predicted) if self.n_classes else np.ones_like(predicted)
                )
                hessians = curvature * self.weights
                gram = np.stack([_overlaps(holds, rows, hessians) for rows in covers], axis=1)
                inverse = np.linalg.inv(gram[:, :, :count] + np.diag(ridge)).astype(np.float64)
            pull = _overlaps(holds, covers[0], residuals)[:, :count] - ridge * points.T
            step = np.einsum("sij,sj->is", inverse, pull)
            if (step * pull.T).sum() / 2 <= tolerance:
                break
            for length in (1.0, 0.5, 0.2, 0.05, 0.01):
                trial = self._loss(covers, points + length * step, ridge)
                if trial[0] < loss:
                    (loss, predicted), points = trial, points + length * step
                    break
            else:
                break
        loss += self.price * sum(map(len, rules))
        return Fit(tuple(rules), covers, holds, points, loss, residuals, hessians, inverse)

    def _loss(self, covers: list[Indices], points: Floats, ridge: Floats) -> tuple[float, Floats]:
        scores = scores_of(covers, points, self.table.n_rows)
        predicted = _link(scores, self.n_classes)
        if self.n_classes == 0:
            losses = (scores - self.targets) ** 2 / 2
        elif self.n_classes == 2:
            losses = (1 - self.targets) * scores - np.log(predicted)
        else:
            losses = -self.targets * np.log(np.maximum(predicted, 1e-300))
        penalty = np.einsum("is,is,i->", points, points, ridge) / 2
        return float(np.einsum("si,i->", losses, self.weights) + penalty), predicted

    def explainable(self) -> float:
        """How far the loss would fall from a constant's if every target were met."""
        mean = np.einsum("si,i->s", self.targets, self.weights)[:, None] / self.weights.sum()
        if not self.n_classes:
            return float(((self.targets - mean) ** 2 * self.weights).sum() / 2)
        pairs = [(self.targets, mean), (1 - self.targets, 1 - mean)][: 1 + (self.n_classes == 2)]
        ratios = (p * np.log(np.maximum(p, 1e-12) / np.maximum(q, 1e-12)) for p, q in pairs)
        return float(sum((ratio * self.weights).sum() for ratio in ratios))
