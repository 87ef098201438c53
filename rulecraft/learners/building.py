"""Pieces for turning what a learner decided into the flat arrays of `rulecraft.trees`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rulecraft.errors import LimitError
from rulecraft.kernels import subkernel
from rulecraft.trees import LEAF, Floats, Trees

MOST_LEAF_VALUES = 2**28  # 2 GB of doubles.


def check_leaf_values(n_leaves: int, n_classes: int) -> None:
    """Refuse a model whose leaves' probabilities would not fit in memory, before they are made."""
    if n_leaves * n_classes > MOST_LEAF_VALUES:
        raise LimitError(
            f"{n_leaves:,} leaves with {n_classes:,} classes each pass the limit of "
            f"{MOST_LEAF_VALUES:,} probabilities. Set max_depth or min_samples_leaf."
        )


def _write_code_cuts(codes: Any, count: int, go_left: bool, cuts: Any, at: int) -> int:
    """Write the cuts that send the ascending `codes[:count]` one way and all others the other.

    They go to `cuts[at:]`, which needs room for `2 * count + 1`. Returns where they end.
    """
    first = at
    if go_left:
        cuts[at] = -1.0
        at += 1
    for index in range(count):
        code = float(codes[index])
        if at > first and cuts[at - 1] == code - 1.0:
            at -= 1  # Two cuts in one place cancel.
        else:
            cuts[at] = code - 1.0
            at += 1
        cuts[at] = code
        at += 1
    return at


write_code_cuts = subkernel(_write_code_cuts)


def code_cuts(codes: Iterable[int]) -> list[float]:
    """The cuts that send these category codes left and all others right."""
    ascending = sorted(codes)
    cuts = [0.0] * (2 * len(ascending) + 1)
    return cuts[: _write_code_cuts(ascending, len(ascending), True, cuts, 0)]


@subkernel
def with_room(array: Any, needed: int) -> Any:
    """A 1-D array itself if it holds `needed` items, or else a copy with room to spare."""
    if needed <= len(array):
        return array
    larger = np.empty(2 * needed, array.dtype)
    for index in range(len(array)):
        larger[index] = array[index]
    return larger


def importances(feature: ArrayLike, gain: ArrayLike, n_inputs: int) -> Floats:
    """Each input's share of the gain, given per node. Leaves are ignored; no gain gives zeros."""
    bins = np.asarray(feature, np.intp) - LEAF
    totals = np.bincount(bins, np.asarray(gain, np.float64), n_inputs + 1)[1:].astype(np.float64)
    total = totals.sum()
    return totals / total if total > 0 else totals


class TreeBuilder:
    """Builds one tree from the top, writing a split with many branches as a chain of binary ones.

    Node 0 is the root. Each node must be given exactly one split or leaf, in any order.
    """

    def __init__(self) -> None:
        # Per node: feature, left, right, missing_left, cut_start, cut_stop.
        self._nodes: list[tuple[int, ...]] = [()]
        self._cuts: list[float] = []
        self._values: list[ArrayLike] = []
        self._counts: list[ArrayLike] = []
        self._rows: dict[int, float] = {}

    def leaf(
        self, node: int, values: ArrayLike, rows: float, counts: ArrayLike | None = None
    ) -> None:
        """End at `node` with class probabilities and `counts`, or with one number."""
        self._nodes[node] = (LEAF, len(self._values), 0, False, 0, 0)
        self._values.append(values)
        self._rows[node] = rows
        if counts is not None:
            self._counts.append(counts)

    def split_codes(
        self, node: int, feature: int, groups: Sequence[Iterable[int]], default: int, missing: int
    ) -> list[int]:
        """Give each group of category codes a branch, and return the branches' nodes.

        Codes in no group take branch `default`, and missing values take branch `missing`, whose
        group may be empty.
        """
        branches = []
        for index, group in enumerate(groups):
            if index != default:
                branch, node = self._split(node, feature, code_cuts(group), index == missing)
                branches.append(branch)
        branches.insert(default, node)
        return branches

    def split_ranges(
        self, node: int, feature: int, bounds: Sequence[float], missing: int
    ) -> list[int]:
        """Make a branch up to each ascending bound and one above the last; return their nodes.

        Missing values take branch `missing`. `len(bounds) + 1` gives them a branch of their own.
        """
        branches = []
        for index, bound in enumerate(bounds):
            branch, node = self._split(node, feature, [bound], index == missing)
            branches.append(branch)
        if missing > len(bounds):
            branch, node = self._split(node, feature, [], False)
            branches.append(branch)
        return [*branches, node]

    def build(self) -> Trees:
        feature, left, right, missing_left, start, stop = np.array(self._nodes, np.int32).T.copy()
        rows = np.zeros(len(feature))
        rows[list(self._rows)] = list(self._rows.values())
        return Trees(
            roots=np.zeros(1, np.int32),
            feature=feature,
            left=left,
            right=right,
            missing_left=missing_left.astype(np.bool_),
            cut_start=start,
            cut_stop=stop,
            cuts=np.array(self._cuts, np.float64),
            values=np.array(self._values, np.float64).reshape(len(self._values), -1),
            rows=rows,
            counts=np.array(self._counts, np.float64) if self._counts else None,
        )

    def _split(
        self, node: int, feature: int, cuts: Sequence[float], missing_left: bool
    ) -> tuple[int, int]:
        left, start = len(self._nodes), len(self._cuts)
        self._cuts += cuts
        self._nodes[node] = (feature, left, left + 1, missing_left, start, len(self._cuts))
        self._nodes += [(), ()]
        return left, left + 1
