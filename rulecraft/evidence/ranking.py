"""How well a score puts one class above the others: AUC, KS, average precision and gains.

All of it comes from two distributions of the score: among the rows of the class (the positives),
and among the rest. Rows with equal scores always stay together.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.evidence.distribution import Distribution, Floats
from rulecraft.evidence.intervals import Z_95, rate_interval

# A probability is taken to be at least this, as in scikit-learn, so that log loss stays finite.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Band:
    """The rows whose probability lies from `lowest` to `highest`. Bands run from high to low."""

    lowest: float
    highest: float
    rows: float  # Their weight, if the rows have weights.
    positives: float
    predicted: float  # Their mean probability.
    rate: float  # The share of positives among them, with its interval.
    low: float
    high: float
    lift: float
    # Down to the end of this band, the share of all rows, and of all positives. A constant
    # captures as large a share of the positives as it takes of the rows.
    taken: float
    captured: float


@dataclass(frozen=True)
class Ranking:
    """The two distributions are at one precision. A figure that needs both sides is else NaN.

    `unit` is the weight of one independent row: 1, or with weights the sum of their squares over
    their sum (Kish's effective size). It sets the width of intervals.
    """

    positives: Distribution
    negatives: Distribution
    unit: float = 1.0

    @staticmethod
    def of(scores: Floats, is_positive: NDArray[Any], weights: Floats | None = None) -> "Ranking":
        own, others = [
            Distribution.of(scores[rows], None if weights is None else weights[rows])
            for rows in (is_positive, ~is_positive)
        ]
        return Ranking(own, others, 1.0 if weights is None else effective_unit(weights))

    @staticmethod
    def empty() -> "Ranking":
        return Ranking.of(np.zeros(0), np.zeros(0, np.bool_))

    @property
    def is_defined(self) -> bool:
        return self.positives.total > 0 and self.negatives.total > 0

    @cached_property
    def auc(self) -> float:
        """The chance that a positive scores above a negative. A tie counts half."""
        if not self.is_defined:
            return math.nan
        return _mean(_placements(self.positives, self.negatives), self.positives)

    @property
    def auc_interval(self) -> tuple[float, float]:
        """DeLong's 95% interval."""
        variance = 0.0
        for own, other in ((self.positives, self.negatives), (self.negatives, self.positives)):
            size = own.total / self.unit
            if size <= 1 or not self.is_defined:
                return 0.0, 1.0
            placements = _placements(own, other)
            placements -= _mean(placements, own)
            variance += _mean(np.square(placements, out=placements), own) / (size - 1)
        reach = Z_95 * math.sqrt(variance)
        return max(self.auc - reach, 0.0), min(self.auc + reach, 1.0)

    @property
    def ks(self) -> float:
        """The largest gap between the two cumulative distributions (Kolmogorov and Smirnov)."""
        if not self.is_defined:
            return math.nan
        # The gap is widest just before a positive's score, or at it.
        scores, shares = self.positives.values, self.positives.cumulative / self.positives.total
        before = np.abs(self.negatives.below(scores) / self.negatives.total - shares[:-1]).max()
        at = np.abs(self.negatives.up_to(scores) / self.negatives.total - shares[1:]).max()
        return float(max(before, at))

    @property
    def average_precision(self) -> float:
        if not self.positives.total:
            return math.nan
        caught = _from_the_top(self.positives)[:-1]
        places = np.searchsorted(self.negatives.values, self.positives.values)
        flagged = caught + _from_the_top(self.negatives)[places]
        precisions = np.divide(caught, flagged, out=np.zeros(len(caught)), where=flagged > 0)
        return _mean(precisions, self.positives)

    def mirrored(self) -> "Ranking":
        """Of two classes, the ranking of the other one by its own probability."""
        own, others = [
            Distribution.of(1 - side.values, side.weights)
            for side in (self.negatives, self.positives)
        ]
        return Ranking(own, others, self.unit)

    def bands(self, count: int = 10) -> tuple[Band, ...]:
        """Up to `count` bands of about equal weight."""
        total = self.positives.total + self.negatives.total
        base_rate = self.positives.total / total if total else 0.0
        edges = [-math.inf, *self._edges(count), math.inf] if total else []
        bands, taken, caught = [], 0.0, 0.0
        for above, upto in reversed(list(pairwise(edges))):
            sides = [_between(side, above, upto) for side in (self.positives, self.negatives)]
            hits, rows = float(sides[0][1].sum()), float(sum(w.sum() for _, w in sides))
            if not rows:
                continue
            taken, caught = taken + rows, caught + hits
            ends = [float(v[at]) for v, _ in sides if len(v) for at in (0, -1)]
            band = Band(
                *(min(ends), max(ends), rows, hits),
                float(sum(np.dot(v, w) for v, w in sides)) / rows,
                hits / rows,
                *rate_interval(hits / self.unit, rows / self.unit),
                lift=hits / rows / base_rate if base_rate else math.nan,
                taken=taken / total,
                captured=caught / self.positives.total if base_rate else math.nan,
            )
            bands.append(band)
        return tuple(bands)

    def curve(self, points: int = 100) -> list[tuple[float, float]]:
        """The ROC curve: the shares of the negatives and of the positives above each cut-off."""
        if not self.is_defined:
            return []
        sides, shares = (self.negatives, self.positives), np.linspace(0, 1, points)
        cuts = np.unique(np.concatenate([side.quantiles(shares) for side in sides]))[::-1]
        # Both sides of each score, so that a large tie is drawn as the straight line that it is.
        false, true = (
            1 - np.stack([side.up_to(cuts), side.below(cuts)], axis=1).ravel() / side.total
            for side in sides
        )
        return list(dict.fromkeys(zip(false.tolist(), true.tolist(), strict=True)))

    def _edges(self, count: int) -> list[float]:
        """The scores at which bands end: NumPy's quantiles, rounded down to a score that occurs."""
        sides = (self.positives, self.negatives)
        span = sum(side.total for side in sides) - self.unit

        def weight_up_to(score: Any) -> float:
            return float(sum(side.up_to(score) for side in sides))

        def first_past(weight: float) -> float:
            places = [bisect_right(side.values, weight, key=weight_up_to) for side in sides]
            found = [side.values[at : at + 1] for side, at in zip(sides, places, strict=True)]
            return float(np.concatenate(found).min(initial=math.inf))

        return sorted({first_past(span * step / count) for step in range(1, count)})


def effective_unit(weights: Floats) -> float:
    total = float(weights.sum())
    return float(np.dot(weights, weights)) / total if total else 1.0


def _placements(own: Distribution, other: Distribution) -> Floats:
    """For each of one side's scores, the share of the other side below it, and half of the ties."""
    shares = other.below(own.values)
    shares += other.up_to(own.values)
    shares /= 2 * other.total
    return shares


def _mean(figures: Floats, side: Distribution) -> float:
    return float(np.dot(figures, side.weights)) / side.total


def _from_the_top(side: Distribution) -> Floats:
    """The weight at and above each value, and then 0."""
    return np.append(np.cumsum(side.weights[::-1])[::-1], 0.0)


def _between(side: Distribution, above: float, upto: float) -> tuple[Floats, Floats]:
    start, stop = np.searchsorted(side.values, [above, upto], "right")
    return side.values[start:stop], side.weights[start:stop]


def auc(truth: NDArray[Any], probabilities: Floats, weights: Floats | None = None) -> float:
    """`truth` holds class indices. With more than two classes, the mean over those that occur of
    each one's AUC against the rest. NaN if only one class occurs."""
    classes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    return defined_mean([Ranking.of(probabilities[:, c], truth == c, weights).auc for c in classes])


def log_loss(truth: NDArray[Any], probabilities: Floats, weights: Floats | None = None) -> float:
    """`truth` holds class indices."""
    own = probabilities[np.arange(len(truth)), truth]
    return float(np.average(surprise(own), weights=weights))


def surprise(probabilities: Floats) -> Floats:
    """The log loss of each row, from the probability that its true label was given."""
    return -np.log(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def defined_mean(figures: list[float]) -> float:
    defined = [figure for figure in figures if not math.isnan(figure)]
    return math.fsum(defined) / len(defined) if defined else math.nan
