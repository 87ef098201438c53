"""The weight at each distinct value of a number: `SELECT x, SUM(w) … GROUP BY x`, in batches.

Memory is bounded. When there are too many distinct values, each loses the same number of its
lowest bits. That keeps their order, and any two distributions can be brought to one precision.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MANTISSA_BITS = 52
_BITS_PER_STEP = 2
# Values wait in a buffer of this size, or a smaller one where few are kept, as for many classes.
_SMALLEST_BUFFER, _BUFFER_PER_VALUE = 2**17, 4


@dataclass(frozen=True)
class Distribution:
    values: Floats  # Distinct, ascending and never NaN.
    weights: Floats
    dropped_bits: int = 0

    @staticmethod
    def of(values: Floats, weights: Floats | None = None, dropped_bits: int = 0) -> "Distribution":
        """From values in any order, which may repeat. Without weights, each counts once."""
        return _counted(np.array(values, np.float64), weights, dropped_bits)

    @cached_property
    def cumulative(self) -> Floats:
        """The weight below each value, and then the whole weight."""
        sums = np.zeros(len(self.weights) + 1)
        np.cumsum(self.weights, out=sums[1:])
        return sums

    @property
    def total(self) -> float:
        return float(self.cumulative[-1])

    def below(self, values: Floats) -> Floats:
        return self.cumulative[np.searchsorted(self.values, values, "left")]

    def up_to(self, values: Floats) -> Floats:
        return self.cumulative[np.searchsorted(self.values, values, "right")]

    def quantiles(self, shares: Floats) -> Floats:
        """For each share, the lowest value with at least that share of the weight up to it."""
        places = np.searchsorted(self.cumulative[1:], shares * self.total)
        return self.values[np.minimum(places, len(self.values) - 1)]

    def coarsened(self, dropped_bits: int) -> "Distribution":
        if dropped_bits <= self.dropped_bits:
            return self
        return _grouped(_truncate(self.values.copy(), dropped_bits), self.weights, dropped_bits)

    def __add__(self, other: "Distribution") -> "Distribution":
        first, second = aligned(self, other)
        if not len(first.values):
            return second
        # Inserting into the sorted values needs far less memory than sorting both together.
        places = np.searchsorted(first.values, second.values)
        is_known = first.values.take(places, mode="clip") == second.values
        weights = first.weights.copy()
        weights[places[is_known]] += second.weights[is_known]
        places = places[~is_known]
        return Distribution(
            np.insert(first.values, places, second.values[~is_known]),
            np.insert(weights, places, second.weights[~is_known]),
            first.dropped_bits,
        )


def aligned(first: Distribution, second: Distribution) -> tuple[Distribution, Distribution]:
    """Both at the precision of the coarser."""
    return first.coarsened(second.dropped_bits), second.coarsened(first.dropped_bits)


class Collector:
    """Builds a distribution from batches. It is exact up to `limit` distinct values."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._counted = Distribution(np.zeros(0), np.zeros(0))
        self._values: list[Floats] = []
        self._weights: list[Floats] = []
        self._waiting = 0

    def add(self, values: Floats, weights: Floats | None = None) -> None:
        """Values that are not NaN. Either every batch has weights, or none has."""
        self._values.append(values)
        if weights is not None:
            self._weights.append(weights)
        self._waiting += len(values)
        # A buffer that grows with what is counted keeps the work of merging linear.
        smallest = min(_SMALLEST_BUFFER, _BUFFER_PER_VALUE * self._limit)
        if self._waiting >= max(smallest, len(self._counted.values) // 2):
            self._merge()

    def result(self) -> Distribution:
        self._merge()
        return self._counted

    def _merge(self) -> None:
        if not self._waiting:
            return
        values = np.concatenate(self._values, dtype=np.float64)
        weights = np.concatenate(self._weights, dtype=np.float64) if self._weights else None
        self._values, self._weights, self._waiting = [], [], 0
        self._counted += _counted(values, weights, self._counted.dropped_bits)
        if len(self._counted.values) > self._limit:
            self._counted = self._counted.coarsened(self._bits_to_fit(self._limit // 4))

    def _bits_to_fit(self, size: int) -> int:
        # Neighbours become one value when the highest bit in which they differ is dropped.
        bits = self._counted.values.view(np.uint64)
        differences = bits[1:] ^ bits[:-1]
        for dropped in range(self._counted.dropped_bits, _MANTISSA_BITS, _BITS_PER_STEP):
            if np.count_nonzero(differences >= np.uint64(1 << dropped)) < size:
                return dropped
        return _MANTISSA_BITS


def _counted(values: Floats, weights: Floats | None, dropped_bits: int) -> Distribution:
    """Uses `values` as its working space."""
    _truncate(values, dropped_bits)
    if weights is None:
        values.sort()
        return _grouped(values, None, dropped_bits)
    order = np.argsort(values)
    return _grouped(values[order], weights[order], dropped_bits)


def _truncate(values: Floats, dropped_bits: int) -> Floats:
    """In place."""
    if dropped_bits:
        bits = values.view(np.uint64)
        bits &= ~np.uint64((1 << dropped_bits) - 1)
    return values


def _grouped(ascending: Floats, weights: Floats | None, dropped_bits: int) -> Distribution:
    if not len(ascending):
        return Distribution(ascending, np.zeros(0), dropped_bits)
    starts = np.flatnonzero(np.concatenate([[True], ascending[1:] != ascending[:-1]]))
    if weights is None:
        sums = np.diff(starts, append=len(ascending)).astype(np.float64)
    else:
        sums = np.add.reduceat(weights, starts)
    return Distribution(ascending[starts], sums, dropped_bits)
