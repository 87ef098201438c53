"""Scoring by walking: a block of rows steps down one tree together, without branches.

It serves any graph of splits, at a cost that follows the length of the paths. The rows of a block
do not depend on each other, so the processor overlaps their cache misses.
"""

from typing import Any

import numpy as np
from numba import uint64

from rulecraft.kernels import inlined, kernel
from rulecraft.kernels.intrinsics import prefetch, read_cell
from rulecraft.runtime.cells import Cells
from rulecraft.runtime.layout import ARRIVED, BITS, MIRRORED_SEARCH, SEARCH, lay_out
from rulecraft.trees import Flags, Floats, Indices, Trees

# By kind of node. NaN makes the comparison false for those that have no threshold.
_SIGNS = np.array([1.0, -1.0, np.nan, np.nan, np.nan, np.nan])
_BLOCK = 256
_STEPS_PER_ROUND = 4
_CACHE_LINE = 64
# In a wider table, a row's path touches too few of its cells to repay fetching them all.
_PREFETCHED_LINES = 10 * _BLOCK

_NO_SCORES = np.empty((0, 0))
_NO_OUTPUTS = np.empty(0, np.int32)


class Walker:
    """Trees whose features index the columns of `Cells`, of which `is_text` marks the codes."""

    def __init__(self, trees: Trees, is_text: Flags) -> None:
        self._layout = lay_out(trees, is_text)
        self._values = np.require(trees.values, np.float64, ["C", "W"])
        self._n_trees = len(trees.roots)

    def find_leaves(self, cells: Cells, tree: int, leaves: Indices) -> None:
        """Write the row of values that one tree reaches to `leaves`."""
        self._walk(cells, range(tree, tree + 1), leaves, _NO_OUTPUTS, _NO_SCORES)

    def add_scores(self, cells: Cells, outputs: Indices, scores: Floats) -> None:
        """Add each tree's values, in order, to `scores`."""
        self._walk(cells, range(self._n_trees), np.empty(cells.n_rows, np.int32), outputs, scores)

    def _walk(
        self, cells: Cells, trees: range, leaves: Indices, outputs: Indices, scores: Floats
    ) -> None:
        _walk(
            *self._layout, self._values, cells.addresses, cells.stride, cells.zero,
            cells.n_rows, trees.start, trees.stop, leaves, outputs, scores,
        )  # fmt: skip


@inlined
def _passes_threshold(node: Any, x: float) -> Any:
    return uint64(x * _SIGNS[node.kind] >= node.threshold)


@inlined
def _passes_bits(node: Any, x: float, bits: Any) -> Any:
    # Every node takes this path, masked to word 0, because a branch here is unpredictable.
    applies = uint64((node.kind == BITS) & (x >= 0))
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
    return (is_odd ^ uint64(node.kind == MIRRORED_SEARCH)) & uint64(x == x)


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
        kept += uint64(nodes[place].kind != ARRIVED)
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
    n_rows: int, first_tree: int, stop_tree: int, leaves: Any, outputs: Any, scores: Any,
) -> None:  # fmt: skip
    places = np.empty(_BLOCK, np.uint32)
    rows = np.empty(_BLOCK, np.uint32)
    offsets = np.empty(_BLOCK, np.int64)
    lines = np.empty(_PREFETCHED_LINES + _BLOCK, np.int64)
    n_lines = _list_cache_lines(addresses, stride, lines) if n_rows > _BLOCK else uint64(0)
    for tree in range(first_tree, stop_tree):
        for first_row in range(0, n_rows, _BLOCK):
            stop_row = min(first_row + _BLOCK, n_rows)
            active = uint64(stop_row - first_row)
            for i in range(active):
                places[i] = tree
                rows[i] = uint64(first_row) + i
                offsets[i] = (first_row + np.int64(i)) * stride
            line, next_block = uint64(0), stop_row * stride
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
                            if node.kind >= SEARCH:
                                second = _passes_search(node, x, cuts)
                        places[i] = node.pair + second
                    line += active
                active = _drop_arrived(nodes, places, rows, offsets, active, leaves)
            if len(outputs):
                _add_values(values, leaves, outputs[tree], scores, first_row, stop_row)
