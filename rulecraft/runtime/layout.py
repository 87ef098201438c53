"""Lays trees out for the walker: 16 bytes a node, and the two children of a split side by side.

A split sends a row to `nodes[pair]` or to the node after it. Missing values take the first, so a
single comparison routes them too: `x >= threshold`, or `-x >= threshold` for a mirrored split.
A leaf is its own pair, and its threshold is a NaN whose low half, `start`, is its row of values.
Splits with several cuts use `start` and `size` to find their bits or their cuts.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import kernel
from rulecraft.trees import LEAF, Flags, Floats, Trees

_NODE = np.dtype(
    {
        "names": ["threshold", "start", "size", "pair", "column", "kind"],
        "formats": ["f8", "u4", "u4", "u4", "u2", "u2"],
        "offsets": [0, 0, 4, 8, 12, 14],
    }
)
PLAIN, MIRRORED, ARRIVED, BITS, SEARCH, MIRRORED_SEARCH = range(6)
MAX_COLUMNS = 2**16
_NAN_HIGH_HALF = 0x7FF80000
# A category split becomes a table of bits unless that is many times larger than its cuts.
_BITS_PER_CUT = 1024
# Other splits with up to this many cuts become a chain. Beyond it, the cuts are searched.
_CHAINED_CUTS = 8


class Layout(NamedTuple):
    nodes: NDArray[np.void]  # The roots come first. A node with two parents appears twice.
    bits: NDArray[np.uint64]
    cuts: Floats
    is_plain: bool  # Whether every split is one comparison.


def lay_out(trees: Trees, is_text: Flags) -> Layout:
    trees = _peeled(trees, is_text)
    n_splits = np.count_nonzero(trees.feature != LEAF)
    nodes = np.empty(len(trees.roots) + 2 * n_splits, _NODE)
    indices = trees.roots, trees.feature, trees.left, trees.right, trees.cut_start, trees.cut_stop
    # Uniform arrays keep the kernel to one compiled version.
    cuts = np.require(trees.cuts, np.float64, ["C", "W"])
    missing_left = np.require(trees.missing_left, np.bool_, ["C", "W"])
    _place(
        nodes, cuts, missing_left, *[np.require(array, np.int32, ["C", "W"]) for array in indices]
    )
    sets = np.flatnonzero(nodes["kind"] >= SEARCH)
    return Layout(nodes, _tabulate(nodes, sets, cuts, is_text), cuts, not len(sets))


def ranges(starts: NDArray[Any], sizes: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The members of several ranges, end to end, and for each the number of its range."""
    sizes = sizes.astype(np.intp)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owners)) + (starts + sizes - np.cumsum(sizes))[owners], owners


def _peeled(trees: Trees, is_text: Flags) -> Trees:
    """Turn tests such as `a < x <= b` into single cuts, so that the tree stays on the fast path."""
    while True:
        n_cuts = np.where(trees.feature == LEAF, 0, trees.cut_stop - trees.cut_start)
        old = np.flatnonzero((n_cuts > 1) & (n_cuts <= _CHAINED_CUTS))
        old = old[~is_text[trees.feature[old]]]
        if not len(old):
            return trees
        # Each keeps its first cut. A new node to its right has the rest, with the sides swapped.
        peeled = replace(
            trees,
            feature=np.append(trees.feature, trees.feature[old]),
            left=np.append(trees.left, trees.right[old]),
            right=np.append(trees.right, trees.left[old]),
            missing_left=np.append(trees.missing_left, np.ones(len(old), np.bool_)),
            cut_start=np.append(trees.cut_start, trees.cut_start[old] + 1),
            cut_stop=np.append(trees.cut_stop, trees.cut_stop[old]),
        )
        peeled.right[old] = len(trees.feature) + np.arange(len(old))
        peeled.cut_stop[old] = trees.cut_start[old] + 1
        trees = peeled


@kernel
def _place(
    nodes: Any, cuts: Any, missing_left: Any,
    roots: Any, feature: Any, left: Any, right: Any, cut_start: Any, cut_stop: Any,
) -> None:  # fmt: skip
    pairs = np.empty(len(feature), np.int32)
    order = np.empty(len(nodes), np.int32)
    filled = len(roots)
    for tree in range(filled):
        order[tree] = roots[tree]
    for source in range(len(feature)):
        if feature[source] != LEAF:
            pairs[source] = filled
            order[filled + 1 - missing_left[source]] = left[source]
            order[filled + missing_left[source]] = right[source]
            filled += 2
    for place in range(filled):
        node, source = nodes[place], order[place]
        if feature[source] == LEAF:
            node.start, node.size = left[source], _NAN_HIGH_HALF
            node.pair, node.column, node.kind = place, 0, ARRIVED
            continue
        node.pair, node.column = pairs[source], feature[source]
        n_cuts = cut_stop[source] - cut_start[source]
        cut = cuts[cut_start[source]] if n_cuts else np.inf
        if n_cuts > 1:
            node.start, node.size = cut_start[source], n_cuts
            node.kind = SEARCH if missing_left[source] else MIRRORED_SEARCH
        elif missing_left[source]:
            node.threshold = np.nextafter(cut, np.inf) if cut < np.inf else np.nan
            node.kind = PLAIN
        else:
            node.threshold, node.kind = -cut, MIRRORED


def _tabulate(
    nodes: NDArray[np.void], sets: NDArray[np.intp], cuts: Floats, is_text: Flags
) -> NDArray[np.uint64]:
    """Give category splits a bit per code that says "second child", in place of their cuts."""
    if not len(sets):
        return np.zeros(1, np.uint64)
    starts, sizes = nodes["start"][sets], nodes["size"][sets]
    last_cuts = cuts[starts + sizes - 1]
    dense = is_text[nodes["column"][sets]] & (last_cuts / _BITS_PER_CUT < sizes)
    sets, starts, sizes = sets[dense], starts[dense], sizes[dense]
    highest_codes = _first_code_above(last_cuts[dense])
    bounds = np.concatenate([[0], np.cumsum(highest_codes // 64 + 1)])

    # All the tables are one run of bits. It flips at each cut, and where a table has to begin in
    # another state than the previous one ended in.
    begins = nodes["kind"][sets] == MIRRORED_SEARCH
    ends = np.concatenate([[False], begins ^ (sizes % 2 == 1)])
    restarts = bounds[:-1][begins != ends[:-1]]
    members, owners = ranges(starts, sizes)
    flips = np.concatenate([64 * bounds[owners] + _first_code_above(cuts[members]), 64 * restarts])
    ones = ~np.uint64(0)
    earlier_flips = np.cumsum(np.bincount(flips // 64 + 1, minlength=bounds[-1] + 1))
    words = np.where(earlier_flips % 2 == 1, ones, np.uint64(0))
    np.bitwise_xor.at(words, flips // 64, ones << (flips % 64).astype(np.uint64))

    nodes["kind"][sets], nodes["start"][sets], nodes["size"][sets] = (
        BITS,
        bounds[:-1],
        highest_codes,
    )
    return words


def _first_code_above(cuts: Floats) -> NDArray[np.int64]:
    return (np.floor(np.maximum(cuts, -1)) + 1).astype(np.int64)
