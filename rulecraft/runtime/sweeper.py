"""Scoring by sweeping: every split of a small tree is applied to a block of rows at once.

As in QuickScorer (Lucchese et al., 2015), no row follows a path. Here a row's place in the tree
is one byte. A left child keeps its parent's byte and a right child gets a new one, so a split is
"where the place is mine and the test holds, change the place": a few vector instructions for the
whole block. Once the splits have run, parents first, the byte names the leaf.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from rulecraft.kernels import inlined, kernel
from rulecraft.kernels.intrinsics import prefetch, read_cell
from rulecraft.runtime.cells import Cells
from rulecraft.runtime.lanes import Lanes, plan_lanes
from rulecraft.trees import LEAF, Floats, Indices, Trees

BLOCK = 256
_MAX_LEAVES = 256
_COUNTED_BINS = 16  # Up to here, comparing with every cut in vectors beats searching.
_COLUMNS_AHEAD = 8  # In a row-major table, that is the next cache line.
_SPLIT = np.dtype(
    [("lane_start", "u4"), ("mask", "u1"), ("threshold", "u1"), ("place", "u1"), ("right", "u1")]
)


class _Unfolded(NamedTuple):
    """Tree after tree, each with one leaf more than it has splits."""

    splits: Indices  # Parents first. Number `i` in its tree sends rows to place `i + 1`.
    places: NDArray[np.intp]  # Of each split.
    leaves: Indices  # In the order of their places.
    bounds: NDArray[np.int64]  # Where each tree's splits begin, and the last one's end.


class Sweeper:
    def __init__(self, trees: Trees, unfolded: _Unfolded, lanes: Lanes) -> None:
        self._lanes = lanes[:4]
        self._n_lanes = int(lanes.columns["lanes"].sum())
        self._bounds = bounds = unfolded.bounds
        self._values = np.array(trees.values[trees.left[unfolded.leaves]].T, np.float64, order="C")
        self._splits = splits = np.empty(len(unfolded.splits), _SPLIT)
        lane, splits["mask"], splits["threshold"] = lanes.tests.T
        splits["lane_start"] = lane * BLOCK
        splits["place"] = unfolded.places
        splits["right"] = np.arange(len(splits)) - np.repeat(bounds[:-1], np.diff(bounds)) + 1

    @staticmethod
    def plan(trees: Trees, n_columns: int) -> "Sweeper | None":
        """A sweeper for trees whose features index the columns of `Cells`, if they suit one."""
        # Binning a column costs about a fifth of what sweeping a tree saves.
        unfolded = _unfold(trees) if 0 < n_columns <= 5 * len(trees.roots) else None
        lanes = unfolded and plan_lanes(trees, unfolded.splits, n_columns)
        return Sweeper(trees, unfolded, lanes) if unfolded and lanes else None

    def add_scores(self, cells: Cells, outputs: Indices, scores: Floats) -> None:
        """Add each tree's values, in order, to `scores`."""
        _sweep(
            *self._lanes, self._n_lanes, self._splits, self._bounds, self._values,
            cells.addresses, cells.stride, cells.zero, cells.n_rows, outputs, scores,
        )  # fmt: skip


def _unfold(trees: Trees) -> _Unfolded | None:
    """List each tree's nodes level by level, repeating shared ones. None if one is too large."""
    n_trees = len(trees.roots)
    nodes, owners, places = trees.roots, np.arange(n_trees), np.zeros(n_trees, np.intp)
    n_splits = np.zeros(n_trees, np.intp)
    levels = []
    while len(nodes):
        levels.append((nodes, owners, places))
        inner = trees.feature[nodes] != LEAF
        nodes, owners, places = nodes[inner], owners[inner], places[inner]
        earlier = n_splits[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners)
        n_splits += np.bincount(owners, minlength=n_trees)
        if n_splits.max() >= _MAX_LEAVES:
            return None
        nodes = np.stack([trees.left[nodes], trees.right[nodes]], axis=1).ravel()
        owners, places = owners.repeat(2), np.stack([places, earlier + 1], axis=1).ravel()
    nodes, owners, places = map(np.concatenate, zip(*levels, strict=True))
    inner = trees.feature[nodes] != LEAF
    by_tree = np.argsort(owners[inner], kind="stable")
    by_place = np.lexsort((places[~inner], owners[~inner]))
    bounds = np.concatenate([[0], np.cumsum(n_splits)])
    return _Unfolded(nodes[inner][by_tree], places[inner][by_tree], nodes[~inner][by_place], bounds)


@intrinsic  # type: ignore[untyped-decorator]
def _route(typing_context: Any, splits: Any, count: Any, lanes: Any, places: Any) -> Any:
    """In a kernel: apply one tree's splits to a block. Takes addresses, and writes `places`.

    It is written in LLVM's portable vectors to keep the block's places in registers throughout,
    which the automatic vectoriser does not do.
    """
    byte, word = ir.IntType(8), ir.IntType(32)
    block = ir.VectorType(byte, BLOCK)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first_split, n_splits, first_lane, out = arguments

        def load(kind: Any, address: Any) -> Any:
            return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)

        def field(split: Any, name: str, kind: Any) -> Any:
            return load(kind, builder.add(split, split.type(_SPLIT.fields[name][1])))  # type: ignore[index]

        def repeated(split: Any, name: str) -> Any:
            single = builder.insert_element(block(None), field(split, name, byte), word(0))
            return builder.shuffle_vector(single, single, ir.VectorType(word, BLOCK)(None))

        state = cgutils.alloca_once_value(builder, block(None))
        with cgutils.for_range(builder, n_splits) as loop:
            offset = builder.mul(loop.index, loop.index.type(_SPLIT.itemsize))
            split = builder.add(first_split, offset)
            lane_start = builder.zext(field(split, "lane_start", word), first_lane.type)
            lane = load(block, builder.add(first_lane, lane_start))
            masked = builder.and_(lane, repeated(split, "mask"))
            holds = builder.icmp_unsigned(">", masked, repeated(split, "threshold"))
            current = builder.load(state)
            is_here = builder.icmp_unsigned("==", current, repeated(split, "place"))
            moves = builder.and_(is_here, holds)
            builder.store(builder.select(moves, repeated(split, "right"), current), state)
        builder.store(builder.load(state), builder.inttoptr(out, block.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64, types.int64), generate


@inlined
def _count_bins(column: Any, cuts: Any, xs: Any, n_rows: Any, bins: Any) -> None:
    missing_bin = np.uint32(column.bins - uint64(1))
    for row in range(n_rows):
        bins[row] = np.uint32(0) if xs[row] == xs[row] else missing_bin
    for index in range(column.bins - uint64(2)):
        cut = cuts[column.first_cut + index]
        for row in range(n_rows):
            bins[row] += np.uint32(cut < xs[row])


@inlined
def _search_bins(column: Any, grid: Any, cuts: Any, xs: Any, n_rows: Any, bins: Any) -> None:
    low, scale, last_cell = column.low, column.scale, float(column.cells - uint64(1))
    for row in range(n_rows):
        cell = (xs[row] - low) * scale
        cell = 0.0 if cell < 0 else last_cell if cell > last_cell else cell
        bins[row] = np.int32(cell if cell == cell else last_cell + 1)
    first_cell = column.first_cell
    for row in range(n_rows):
        bins[row] = grid[first_cell + bins[row]]
    step = (uint64(1) << column.steps) >> uint64(1)
    while step:
        probe = column.first_cut + step - uint64(1)
        for row in range(n_rows):
            bins[row] += step * uint64(cuts[probe + bins[row]] < xs[row])
        step >>= uint64(1)


@kernel
def _sweep(
    columns: Any, grid: Any, cuts: Any, tables: Any, n_lanes: int,
    splits: Any, bounds: Any, values: Any,
    addresses: Any, stride: int, zero: Any, stop: int, outputs: Any, scores: Any,
) -> None:  # fmt: skip
    xs = np.empty(BLOCK, np.float64)
    bins = np.empty(BLOCK, np.uint32)
    sums = np.empty(scores.shape[1] * BLOCK, np.float64)
    # The places come first, then the lanes, all aligned to cache lines.
    scratch = np.empty((n_lanes + 2) * BLOCK, np.uint8)
    padding = uint64(-np.int64(scratch.ctypes.data) % 64)
    places_address = np.int64(scratch.ctypes.data + padding)
    for first_row in range(0, stop, BLOCK):
        n_rows = uint64(min(BLOCK, stop - first_row))
        table, lane = uint64(0), padding + uint64(BLOCK)
        for index in range(len(columns)):
            address = addresses[index] + first_row * stride
            blocks_ahead, coming = divmod(index + _COLUMNS_AHEAD, len(columns))
            ahead = addresses[coming] + (first_row + min(blocks_ahead, 1) * BLOCK) * stride
            for row in range(n_rows):
                prefetch(ahead + np.int64(row) * stride)
                xs[row] = read_cell(zero, address + np.int64(row) * stride)
            if columns[index].bins <= _COUNTED_BINS:
                _count_bins(columns[index], cuts, xs, n_rows, bins)
            else:
                _search_bins(columns[index], grid, cuts, xs, n_rows, bins)
            for _ in range(columns[index].lanes):
                for row in range(n_rows):
                    scratch[lane + row] = tables[table + bins[row]]
                table += columns[index].bins
                lane += uint64(BLOCK)

        first_score = uint64(first_row)
        for output in range(uint64(scores.shape[1])):
            for row in range(n_rows):
                sums[output * uint64(BLOCK) + row] = scores[first_score + row, output]
        for tree in range(len(outputs)):
            first_split = np.int64(splits.ctypes.data) + bounds[tree] * splits.itemsize
            n_splits = bounds[tree + 1] - bounds[tree]
            _route(first_split, n_splits, places_address + BLOCK, places_address)
            first_leaf = uint64(bounds[tree] + tree)
            for part in range(uint64(len(values))):
                total = (uint64(outputs[tree]) + part) * uint64(BLOCK)
                for row in range(n_rows):
                    sums[total + row] += values[part, first_leaf + scratch[padding + row]]
        for output in range(uint64(scores.shape[1])):
            for row in range(n_rows):
                scores[first_score + row, output] = sums[output * uint64(BLOCK) + row]
