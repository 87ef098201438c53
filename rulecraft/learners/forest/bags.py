"""The rows that each tree learns from, and its predictions for the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import lean_kernel
from rulecraft.kernels.intrinsics import ix
from rulecraft.learners.binned_trees import BinnedTree, unit_of
from rulecraft.learners.binning import Bins
from rulecraft.learners.dataset import Dataset
from rulecraft.learners.draws import random_share
from rulecraft.learners.settings import is_whole, row_count
from rulecraft.learners.settings.ensembles import ForestSettings
from rulecraft.trees import LEAF, Floats


@dataclass(frozen=True)
class Bagger:
    """Gives each row its weight in a tree: how often it was drawn, or without draws its own."""

    weights: Floats
    n_draws: int
    # Weights are chances of being drawn. `guide[i]` is the row at `i / n_rows` of their total.
    bounds: Floats
    guide: NDArray[np.intp]
    classes_to_balance: NDArray[Any] | None

    @staticmethod
    def of(data: Dataset, settings: ForestSettings) -> "Bagger":
        n_rows, size = data.n_rows, settings.max_samples or 1.0
        weights, bounds, guide = np.ones(n_rows), np.empty(0), np.empty(0, np.intp)
        if data.weights is not None and data.weights.min() < data.weights.max():
            weights = data.weights / unit_of(data.weights)
            bounds = np.cumsum(weights)
            bounds /= bounds[-1]
            guide = np.searchsorted(bounds, np.arange(n_rows) / n_rows, "right")
        n_draws = row_count(size, n_rows) if is_whole(size) else max(1, int(size * n_rows))
        balance = data.y if settings.balances_each_bag else None
        return Bagger(weights, n_draws if settings.bootstrap else 0, bounds, guide, balance)

    def bag(self, seed: int) -> Floats:
        if not self.n_draws:
            return self.weights
        counts = np.zeros(len(self.weights))
        _draw(counts, self.n_draws, self.bounds, self.guide, seed)
        if (classes := self.classes_to_balance) is not None:
            counts /= np.maximum(np.bincount(classes, counts), 1)[classes]
        return counts


@lean_kernel
def _draw(counts: Floats, n_draws: int, bounds: Floats, guide: Any, seed: int) -> None:
    for draw in range(n_draws):
        share = random_share(seed, draw)
        row = int(share * len(counts))
        if len(bounds):
            row = guide[ix(row)]
            while bounds[ix(row)] <= share:
                row += 1
        counts[ix(row)] += 1.0


def predict_out_of_bag(tree: BinnedTree, bins: Bins, bag: Floats) -> tuple[NDArray[Any], Floats]:
    """The rows that are not in the bag, and the tree's values for them."""
    rows = np.flatnonzero(bag == 0)
    reached = np.empty(len(rows), np.intp)
    _route(tree.nodes, tree.cuts, bins, rows, reached)
    return rows, tree.values[reached]


@lean_kernel
def _route(nodes: Any, cuts: Floats, bins: Bins, rows: Any, reached: Any) -> None:
    for index in range(len(rows)):
        node = nodes[0]
        while node.feature != LEAF:
            code = bins.by_row[ix(rows[ix(index)]), ix(node.feature)]
            low, high = np.int64(node.cut_start), np.int64(node.cut_stop)
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if cuts[ix(middle)] < code else (low, middle)
            right = (low - node.cut_start) & 1
            if code == bins.missing[ix(node.feature)]:
                right = not node.missing_left
            node = nodes[ix(node.left + right)]
        reached[ix(index)] = node.left
