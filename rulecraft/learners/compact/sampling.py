"""The rows that tests are chosen on.

Validation needs each row to be one observation. So copies of a row, which would land on both
sides of a fold, become one heavier row, and a table of counts is written out in full.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats

# A few dozen rules gain nothing from more rows than this. Many classes or columns lower it.
_MOST_ROWS, _FEWEST_ROWS = 50_000, 5_000
_MOST_OUTPUTS, _MOST_CELLS = 300_000, 5_000_000
# The pairs of equal rows that chance would give, if the columns were independent. Below the first,
# equal rows are copies. Above the second, a table without any has been counted up.
_COPIES_BELOW, _COUNTS_ABOVE = 0.01, 0.5
_FEWEST_ORIGINALS = 8
_ROWS_FOR_CHANCE = 2_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Sample(NamedTuple):
    data: Dataset  # With weights that are about 1 for the rows that were most likely to be drawn.
    counts: Floats  # How many rows of the table each one stands for.

    @property
    def weights(self) -> Floats:
        return self.counts if self.data.weights is None else self.data.weights


def observations(data: Dataset) -> Dataset:
    """The table with a row for each observation, and none that weighs nothing.

    A table that is searched whole is put in an order that its content decides, so that the order
    it came in does not change the rules.
    """
    data = data.weighted()
    keys = _row_keys(data)
    ascending = np.sort(keys)
    repeats = bool((ascending[1:] == ascending[:-1]).any())
    if repeats:
        _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) >= _FEWEST_ORIGINALS and _chance_pairs(data, first) < _COPIES_BELOW:
            merged = np.bincount(copies, data.weights).astype(np.float64)
            return replace(data.take(first), weights=merged)
    if data.n_rows > _MOST_ROWS:
        return data
    data = data.take(np.argsort(keys, kind="stable"))
    weights = data.weights
    if repeats or weights is None or (weights != np.floor(weights)).any():
        return data
    if _chance_pairs(data, np.arange(data.n_rows)) < _COUNTS_ABOVE:
        return data
    times = np.ceil(weights * min(1.0, _MOST_ROWS / weights.sum())).astype(np.intp)
    written_out = data.take(np.repeat(np.arange(data.n_rows), times))
    return replace(written_out, weights=np.repeat(weights / times, times))


def _row_keys(data: Dataset) -> NDArray[np.uint64]:
    """A hash of each row, with its target."""
    keys = np.zeros(data.n_rows, np.uint64)
    for column in (*data.columns, data.y):
        values = np.add(column, 0.0, dtype=np.float64)
        values[np.isnan(values)] = np.inf  # NaN has many bit patterns.
        keys ^= values.view(np.uint64)
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
    return keys


def _chance_pairs(data: Dataset, rows: NDArray[Any]) -> float:
    some, pairs = rows[:_ROWS_FOR_CHANCE], len(rows) * (len(rows) - 1) / 2
    for column in data.columns:
        shares = np.unique(column[some], return_counts=True)[1] / len(some)
        pairs *= float((shares * shares).sum())
    return pairs


def draw_sample(data: Dataset, random: np.random.Generator) -> Sample:
    """All the rows of a small table. Of a large one, rare classes keep the most."""
    limit = min(_MOST_OUTPUTS // max(data.n_classes, 1), _MOST_CELLS // len(data.inputs))
    size = min(_MOST_ROWS, max(limit, _FEWEST_ROWS))
    counts = np.ones(data.n_rows)
    if data.n_rows > size:
        strata = data.y if data.n_classes else np.zeros(data.n_rows, np.int32)
        chances = _chances(np.bincount(strata), size)[strata]
        drawn = np.flatnonzero(random.random(data.n_rows) < chances)
        data, counts = data.take(drawn), 1 / chances[drawn]
    weights = np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.max()
    return Sample(replace(data, weights=weights / weights.mean() * counts / counts.min()), counts)


def _chances(sizes: NDArray[Any], total: int) -> Floats:
    """Each stratum's chance of being drawn, if all get the same room and pass on what is left."""
    room, quota = float(total), math.inf
    for taken, size in enumerate(np.sort(sizes).tolist()):
        quota = room / (len(sizes) - taken)
        if size > quota:
            break
        room -= size
    chances: Floats = np.minimum(1.0, quota / np.maximum(sizes, 1))
    return chances
