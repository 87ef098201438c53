"""Columns as CHAID sees them: nominal or ordinal categories, with numbers cut into bins."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.ir.spelling import spell_name
from rulecraft.kernels import lean_kernel
from rulecraft.learners.building import TreeBuilder
from rulecraft.learners.chaid.merging import ABSENT
from rulecraft.learners.columns import Codes, code_categories, threads_for
from rulecraft.learners.dataset import Dataset
from rulecraft.learners.settings.single_trees import ChaidSettings
from rulecraft.learners.thresholds import thresholds
from rulecraft.learners.trace import levels_text, range_text
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Floats


@dataclass(frozen=True)
class Predictor:
    """Category `i` holds the encoded values from `lows[i]` to `highs[i]`. Missing comes next."""

    column: Input
    ordinal: bool
    lows: Floats
    highs: Floats

    @property
    def n_codes(self) -> int:
        return len(self.lows)


class Grouping:
    """A predictor's categories, merged into the branches of a split."""

    def __init__(self, predictor: Predictor, group_of: NDArray[np.int64]) -> None:
        self.predictor, self.group_of = predictor, group_of
        self.missing = int(group_of[-1])
        # Only the last group can be empty, when it holds missing values alone.
        self.groups: list[list[int]] = [[] for _ in range(group_of.max() + 1)]
        for code, group in enumerate(group_of[:-1].tolist()):
            if group != ABSENT:
                self.groups[group].append(code)

    def split(self, builder: TreeBuilder, node: int, feature: int, heaviest: int) -> list[int]:
        """Add the split to a tree, and return each group's node."""
        missing = heaviest if self.missing == ABSENT else self.missing
        if self.predictor.column.type == "text":
            return builder.split_codes(node, feature, self._levels(), heaviest, missing)
        if self.predictor.column.type == "boolean":
            return builder.split_codes(node, feature, self.groups, heaviest, missing)
        return builder.split_ranges(node, feature, self._bounds(), missing)

    def texts(self) -> list[str]:
        """Each group's condition, for the trace."""
        column = self.predictor.column
        if column.type == "text":
            texts = [levels_text(column, levels) for levels in self._levels() if levels]
        elif bounds := self._bounds():
            texts = [range_text(column, *span) for span in pairwise([None, *bounds, None])]
        else:
            texts = [f"{spell_name(column.name)} is not missing"]
        is_missing = f"{spell_name(column.name)} is missing"
        if self.missing == len(texts):
            texts.append(is_missing)
        elif self.missing != ABSENT:
            texts[self.missing] += f" or {is_missing}"
        return texts

    def _bounds(self) -> list[float]:
        groups = [group for group in self.groups if group]
        low = self.predictor.highs[[group[-1] for group in groups[:-1]]]
        high = self.predictor.lows[[group[0] for group in groups[1:]]]
        return list(thresholds(low, high, self.predictor.column.type != "number").tolist())

    def _levels(self) -> list[list[int]]:
        """Each group's levels. Ordered levels that the node lacks join the nearest band."""
        if not self.predictor.ordinal:
            return self.groups
        ends = [-1, *map(int, self._bounds()), self.predictor.n_codes - 1]
        bands = [list(range(below + 1, last + 1)) for below, last in pairwise(ends)]
        return bands + [[]] * (len(self.groups) - len(bands))


def make_predictors(
    data: Dataset, settings: ChaidSettings, threads: int
) -> tuple[list[Predictor], Codes]:
    """The predictors, and a row of category codes for each."""
    codes = np.empty((len(data.inputs), data.n_rows), np.uint32)

    def make(at: int) -> Predictor:
        about, column = data.inputs[at], data.columns[at]
        if about.type not in ("text", "boolean"):
            numbers = np.array(column, np.float64)
            lows, highs = _bins(numbers, data.weights, settings.max_bins)
            _code_bins(numbers, highs, codes[at])
            return Predictor(about, True, lows, highs)
        values = np.arange(code_categories(about, column, codes[at]), dtype=np.float64)
        return Predictor(about, about.ordered, values, values)

    threads = threads_for(data.n_rows, len(codes), threads)
    return parallel_map(make, range(len(codes)), threads), codes


def _bins(numbers: Floats, weights: Floats | None, max_bins: int) -> tuple[Floats, Floats]:
    """The lowest and highest value of each bin, for bins of about equal weight.

    Each bin aims at an equal share of what is left, so a very common value costs only one.
    """
    known = ~np.isnan(numbers)
    values, reached = _distinct(numbers[known], None if weights is None else weights[known])
    if len(values) <= max_bins:
        return values, values
    ends, done = [-1], 0.0
    while ends[-1] < len(values) - 1 and len(ends) < max_bins:
        aim = done + (reached[-1] - done) / (max_bins + 1 - len(ends))
        end = max(int(reached.searchsorted(aim)), ends[-1] + 1)
        if end - 1 > ends[-1] and aim - reached[end - 1] < reached[end] - aim:
            end -= 1
        ends.append(end)
        done = reached[end]
    edges = np.unique([*ends, len(values) - 1])
    return values[edges[:-1] + 1], values[edges[1:]]


def _distinct(numbers: Floats, weights: Floats | None) -> tuple[Floats, NDArray[Any]]:
    """The distinct values, and the weight up to and including each."""
    if weights is None:
        values, counts = np.unique(numbers, return_counts=True)
        return values, np.cumsum(counts, dtype=np.float64)
    values, ranks = np.unique(numbers, return_inverse=True)
    return values, np.cumsum(np.bincount(ranks, weights))


@lean_kernel
def _code_bins(numbers: Floats, highs: Floats, codes: Codes) -> None:
    block = 1024
    # Counting the bins below each value, a block at a time, vectorises; a search does not.
    for start in range(0, len(numbers), block):
        values, counted = numbers[start : start + block], codes[start : start + block]
        counted[:] = 0
        for high in highs:
            for index in range(len(values)):
                counted[index] += not values[index] <= high
