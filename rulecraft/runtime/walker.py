"""Scoring by walking: a block of rows steps down one tree together, without branches.

It serves any graph of splits, at a cost that follows the length of the paths. The rows of a block
do not depend on each other, so the processor overlaps their cache misses.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from rulecraft.kernels import inlined, kernel
from rulecraft.runtime.cells import Cells, prefetch, read_cell
from rulecraft.trees import LEAF, Flags, Floats, Indices, Trees

# A split sends a row to `nodes[pair]` or the node after it. Missing values take the first, so one
# comparison routes them too: `x >= threshold`, or for a mirrored split `-x >= threshold`.
# A leaf is its own pair, and its threshold is a NaN whose low half is its row of values.
# The other kinds read the threshold as two integers, `start` and `size`.
_NODE = np.dtype(
    {
        "names": ["threshold", "start", "size", "pair", "column", "kind"],
        "formats": ["f8", "u4", "u4", "u4", "u2", "u2"],
        "offsets": [0, 0, 4, 8, 12, 14],
    }
)
_PLAIN, _MIRRORED, _LEAF, _BITS, _SEARCH, _MIRRORED_SEARCH = range(6)
_SIGNS = np.array([1.0, -1.0, np.nan, np.nan, np.nan, np.nan])
_NAN_HIGH_HALF = 0x7FF80000
MAX_COLUMNS = 2**16

_BLOCK = 256
_STEPS_PER_ROUND = 4
_CACHE_LINE = 64
# In a wider table, a row's path touches too few of its cells to repay fetching them all.
_PREFETCHED_LINES = 10 * _BLOCK
# A category split becomes a table of bits unless that is many times larger than its cuts.
_BITS_PER_CUT = 1024
# Other splits with up to this many cuts become a chain. Beyond it, the cuts are searched.
_CHAINED_CUTS = 8

_NO_SCORES = np.empty((0, 0))
_NO_OUTPUTS = np.empty(0, np.int32)


class Walker:
    """Trees whose features index the columns of `Cells`, of which `is_text` marks the codes."""

    def __init__(self, trees: Trees, is_text: Flags) -> None:
        self._nodes, self._bits = _lay_out(_peeled(trees, is_text), is_text)
        self._cuts = np.array(trees.cuts, np.float64)
        self._is_plain = bool((self._nodes["kind"] <= _LEAF).all())
        self._values = np.array(trees.values, np.float64, order="C")
        self._n_trees = len(trees.roots)

    def find_leaves(self, cells: Cells, start: int, stop: int, tree: int, leaves: Indices) -> None:
        """Write the row of values that one tree reaches to `leaves[: stop - start]`."""
        self._walk(cells, start, stop, tree, tree + 1, leaves, _NO_OUTPUTS, _NO_SCORES)

    def add_scores(
        self, cells: Cells, start: int, stop: int, outputs: Indices, scores: Floats
    ) -> None:
        """Add each tree's values, in order, to `scores[: stop - start]`."""
        leaves = np.empty(stop - start, np.int32)
        self._walk(cells, start, stop, 0, self._n_trees, leaves, outputs, scores)

    def _walk(
        self,
        cells: Cells,
        start: int,
        stop: int,
        first_tree: int,
        stop_tree: int,
        leaves: Indices,
        outputs: Indices,
        scores: Floats,
    ) -> None:
        _walk(
            self._nodes, self._bits, self._cuts, self._is_plain, self._values,
            cells.addresses, cells.stride, cells.zero,
            start, stop, first_tree, stop_tree, leaves, outputs, scores,
        )  # fmt: skip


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


def _lay_out(trees: Trees, is_text: Flags) -> tuple[NDArray[np.void], NDArray[np.uint64]]:
    """The roots, then the two children of each split. A node with two parents appears twice."""
    is_leaf = trees.feature == LEAF
    splits = np.flatnonzero(~is_leaf)
    records, bits = _split_records(trees, splits, is_text)
    records["pair"] = len(trees.roots) + 2 * np.arange(len(splits))
    children = np.stack([trees.left[splits], trees.right[splits]], axis=1)
    children = np.where(trees.missing_left[splits, None], children, children[:, ::-1])
    order = np.concatenate([trees.roots, children.ravel()])

    nodes = np.zeros(len(order), _NODE)
    inner, outer = np.flatnonzero(~is_leaf[order]), np.flatnonzero(is_leaf[order])
    # As complex numbers, records move in one piece and not field by field.
    ranks = np.cumsum(~is_leaf) - 1
    nodes.view(np.complex128)[inner] = records.view(np.complex128)[ranks[order[inner]]]
    nodes["start"][outer] = trees.left[order[outer]]
    nodes["size"][outer] = _NAN_HIGH_HALF
    nodes["pair"][outer] = outer
    nodes["kind"][outer] = _LEAF
    return nodes, bits


def _split_records(
    trees: Trees, splits: NDArray[np.intp], is_text: Flags
) -> tuple[NDArray[np.void], NDArray[np.uint64]]:
    first_cut, n_cuts = trees.cut_start[splits], trees.cut_stop[splits] - trees.cut_start[splits]
    mirrored = ~trees.missing_left[splits]
    cuts = np.append(trees.cuts, np.inf)
    last_cut = cuts[np.where(n_cuts > 0, first_cut + n_cuts - 1, -1)]
    with np.errstate(over="ignore", under="ignore"):
        above = np.where(last_cut == np.inf, np.nan, np.nextafter(last_cut, np.inf))

    records = np.zeros(len(splits), _NODE)
    records["column"] = trees.feature[splits]
    records["kind"] = np.where(mirrored, _MIRRORED, _PLAIN)
    records["threshold"] = np.where(mirrored, -last_cut, above)

    sets = np.flatnonzero(n_cuts > 1)
    records["kind"][sets] = np.where(mirrored[sets], _MIRRORED_SEARCH, _SEARCH)
    records["start"][sets], records["size"][sets] = first_cut[sets], n_cuts[sets]

    dense = sets[is_text[records["column"][sets]] & (last_cut[sets] < _BITS_PER_CUT * n_cuts[sets])]
    highest_code = _first_code_above(last_cut[dense])
    bits, first_word = _bit_tables(trees, splits[dense], highest_code)
    records["kind"][dense] = _BITS
    records["start"][dense], records["size"][dense] = first_word, highest_code
    return records, bits


def _first_code_above(cuts: Floats) -> NDArray[np.int64]:
    return (np.floor(np.maximum(cuts, -1)) + 1).astype(np.int64)


def _bit_tables(
    trees: Trees, splits: NDArray[np.intp], highest_code: NDArray[np.int64]
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """For each split, a bit per code that says "second child", and the word where they begin."""
    bounds = np.concatenate([[0], np.cumsum(highest_code // 64 + 1)])
    owners, cuts = cuts_of(trees, splits)
    # All the tables are one run of bits that flips at each cut, and where a table has to begin
    # in another state than the previous one ended in.
    begins = ~trees.missing_left[splits]
    ends = begins ^ (np.bincount(owners, minlength=len(splits)) % 2 == 1)
    restarts = bounds[:-1][begins != np.concatenate([[False], ends])[:-1]]
    flips = np.concatenate([64 * bounds[owners] + _first_code_above(cuts), 64 * restarts])
    ones = ~np.uint64(0)
    earlier_flips = np.cumsum(np.bincount(flips // 64 + 1, minlength=bounds[-1] + 1))
    words = np.where(earlier_flips % 2 == 1, ones, np.uint64(0))
    np.bitwise_xor.at(words, flips // 64, ones << (flips % 64).astype(np.uint64))
    return words, bounds[:-1]


def cuts_of(trees: Trees, splits: NDArray[np.integer[Any]]) -> tuple[NDArray[np.intp], Floats]:
    """The cuts of these splits, end to end, each with its split's place in `splits`."""
    first = trees.cut_start[splits]
    counts = trees.cut_stop[splits] - first
    owners = np.repeat(np.arange(len(splits)), counts)
    return owners, trees.cuts[np.arange(len(owners)) + (first + counts - np.cumsum(counts))[owners]]


@inlined
def _passes_threshold(node: Any, x: float) -> Any:
    return uint64(x * _SIGNS[node.kind] >= node.threshold)


@inlined
def _passes_bits(node: Any, x: float, bits: Any) -> Any:
    # Every node takes this path, masked to word 0, because a branch here is unpredictable.
    applies = uint64((node.kind == _BITS) & (x >= 0))
    highest = float(node.size)
    code = uint64(np.int64(abs(x) if abs(x) < highest else highest))
    word = (uint64(node.start) + (code >> uint64(6))) * applies
    return (bits[word] >> (code & uint64(63))) & applies


@inlined
def _passes_search(node: Any, x: float, cuts: Any) -> Any:
    below, size = uint64(node.start), uint64(node.size)
    while size:
        half = size >> uint64(1)
        below += (size - half) * uint64(cuts[below + half] < x)
        size = half
    is_odd = (below - uint64(node.start)) & uint64(1)
    return (is_odd ^ uint64(node.kind == _MIRRORED_SEARCH)) & uint64(x == x)


@inlined
def _list_cache_lines(addresses: Any, stride: int, lines: Any) -> Any:
    """List the cache lines of the table's first block, and count them. 0 if they do not fit."""
    count, listed = uint64(0), 0
    for address in addresses:
        if abs(address - listed) >= _CACHE_LINE:
            listed = address
            for offset in range(0, _BLOCK * stride, max(stride, _CACHE_LINE)):
                if count == _PREFETCHED_LINES:
                    return uint64(0)
                lines[count] = address + offset
                count += uint64(1)
    for spare in range(count, count + uint64(_BLOCK)):  # A pass may run past the end.
        lines[spare] = listed
    return count


@inlined
def _drop_arrived(
    nodes: Any, places: Any, rows: Any, offsets: Any, active: Any, leaves: Any
) -> Any:
    kept = uint64(0)
    for i in range(active):
        place, row = places[i], rows[i]
        leaves[row] = nodes[place].start
        places[kept], rows[kept], offsets[kept] = place, row, offsets[i]
        kept += uint64(nodes[place].kind != _LEAF)
    return kept


@inlined
def _add_values(
    values: Any, leaves: Any, output: int, scores: Any, first_row: int, stop_row: int
) -> None:
    for column in range(uint64(values.shape[1])):
        for row in range(uint64(first_row), uint64(stop_row)):
            scores[row, uint64(output) + column] += values[uint64(leaves[row]), column]


@kernel
def _walk(
    nodes: Any, bits: Any, cuts: Any, is_plain: bool, values: Any,
    addresses: Any, stride: int, zero: Any,
    start: int, stop: int, first_tree: int, stop_tree: int, leaves: Any, outputs: Any, scores: Any,
) -> None:  # fmt: skip
    places = np.empty(_BLOCK, np.uint32)
    rows = np.empty(_BLOCK, np.uint32)
    offsets = np.empty(_BLOCK, np.int64)
    lines = np.empty(_PREFETCHED_LINES + _BLOCK, np.int64)
    n_lines = _list_cache_lines(addresses, stride, lines) if stop - start > _BLOCK else uint64(0)
    for tree in range(first_tree, stop_tree):
        for first_row in range(0, stop - start, _BLOCK):
            stop_row = min(first_row + _BLOCK, stop - start)
            active = uint64(stop_row - first_row)
            for i in range(active):
                places[i] = tree
                rows[i] = uint64(first_row) + i
                offsets[i] = (start + first_row + np.int64(i)) * stride
            line, next_block = uint64(0), (start + stop_row) * stride
            while active:
                for _ in range(_STEPS_PER_ROUND):
                    for i in range(active):
                        # One line of the next block per step: a burst of them would stall.
                        if line < n_lines:
                            prefetch(lines[line + i] + next_block)
                        node = nodes[places[i]]
                        x = read_cell(zero, addresses[node.column] + offsets[i])
                        second = _passes_threshold(node, x)
                        if not is_plain:
                            second |= _passes_bits(node, x, bits)
                            if node.kind >= _SEARCH:
                                second = _passes_search(node, x, cuts)
                        places[i] = node.pair + second
                    line += active
                active = _drop_arrived(nodes, places, rows, offsets, active, leaves)
            if len(outputs):
                _add_values(values, leaves, outputs[tree], scores, first_row, stop_row)
