"""Scoring by sweeping: every split of a small tree is applied to a block of rows at once.

As in QuickScorer (Lucchese et al., 2015), no row follows a path. Here a row's place in the tree
is one byte. A left child keeps its parent's byte and a right child gets a new one, so a split is
"where the place is mine and the test holds, change the place": a few vector instructions for the
whole block. Once the splits have run, parents first, the byte names the leaf.

CatBoost's trees repeat a few tests many times. Such a tree is scored by its truth table: each
distinct test runs once and sets one bit of the byte, which then names a row of the table.
"""

from collections.abc import Callable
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
MAX_LEAVES = 256
_COUNTED_BINS = 16  # Up to here, comparing with every cut in vectors beats searching.
_COLUMNS_AHEAD = 8  # In a row-major table, that is the next cache line.
_SPLIT = np.dtype(
    [("lane_start", "u4"), ("mask", "u1"), ("threshold", "u1"), ("place", "u1"), ("right", "u1")]
)
_TREE = np.dtype(
    [("first_split", "i8"), ("n_splits", "i8"), ("first_leaf", "u8"), ("is_table", "u8")]
)
_TESTS_PER_TABLE = 8
_TABLE_ROWS_PER_LEAF = 4  # A table that is larger than this would only fill the cache.
_GROUP = 4  # Trees whose leaves are added in one pass over the sums.
_BYTE, _WORD = ir.IntType(8), ir.IntType(32)
_PLACES = ir.VectorType(_BYTE, BLOCK)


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
        bounds = unfolded.bounds
        splits = np.empty(len(unfolded.splits), _SPLIT)
        lane, splits["mask"], splits["threshold"] = lanes.tests.T
        splits["lane_start"] = lane * BLOCK
        splits["place"] = unfolded.places
        splits["right"] = np.arange(len(splits)) - np.repeat(bounds[:-1], np.diff(bounds)) + 1
        self._trees, self._splits, leaves = _with_truth_tables(splits, bounds, unfolded.leaves)
        self._values = np.array(trees.values[trees.left[leaves]].T, np.float64, order="C")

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
            *self._lanes, self._n_lanes, self._splits, self._trees, self._values,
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
        if n_splits.max() >= MAX_LEAVES:
            return None
        nodes = np.stack([trees.left[nodes], trees.right[nodes]], axis=1).ravel()
        owners, places = owners.repeat(2), np.stack([places, earlier + 1], axis=1).ravel()
    nodes, owners, places = map(np.concatenate, zip(*levels, strict=True))
    inner = trees.feature[nodes] != LEAF
    by_tree = np.argsort(owners[inner], kind="stable")
    by_place = np.lexsort((places[~inner], owners[~inner]))
    bounds = np.concatenate([[0], np.cumsum(n_splits)])
    return _Unfolded(nodes[inner][by_tree], places[inner][by_tree], nodes[~inner][by_place], bounds)


def _with_truth_tables(
    splits: NDArray[np.void], bounds: NDArray[np.int64], leaves: Indices
) -> tuple[NDArray[np.void], NDArray[np.void], Indices]:
    """A record for each tree, and the splits and leaves, with those of the tables added."""
    sizes = np.diff(bounds)
    trees = np.zeros(len(sizes), _TREE)
    trees["first_split"], trees["n_splits"] = bounds[:-1], sizes
    trees["first_leaf"] = bounds[:-1] + np.arange(len(sizes))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    lanes = splits["lane_start"].astype(np.int64) // BLOCK
    tests = (owners * 2**24 + lanes) * 2**16 + splits["mask"] * np.int64(256) + splits["threshold"]
    _, first, which = np.unique(tests, return_index=True, return_inverse=True)
    n_tests = np.bincount(owners[first], minlength=len(sizes))
    first_test = np.cumsum(n_tests) - n_tests
    bits = which - first_test[owners]
    all_splits, all_leaves = [splits], [leaves]
    for count in range(1, _TESTS_PER_TABLE + 1):
        is_worthwhile = (2 * count <= sizes) & (2**count <= _TABLE_ROWS_PER_LEAF * (sizes + 1))
        chosen = np.flatnonzero((n_tests == count) & is_worthwhile)
        places = _places_by_outcomes(splits, bits, trees[chosen], count)
        distinct = splits[first[first_test[chosen, None] + np.arange(count)]]
        distinct["right"] = 1 << np.arange(count)
        table = leaves[trees["first_leaf"][chosen, None].astype(np.intp) + places]
        trees["first_split"][chosen] = sum(map(len, all_splits)) + count * np.arange(len(chosen))
        trees["first_leaf"][chosen] = sum(map(len, all_leaves)) + 2**count * np.arange(len(chosen))
        trees["n_splits"][chosen], trees["is_table"][chosen] = count, True
        all_splits.append(distinct.ravel())
        all_leaves.append(table.ravel())
    return trees, np.concatenate(all_splits), np.concatenate(all_leaves)


def _places_by_outcomes(
    splits: NDArray[np.void], bits: NDArray[np.intp], trees: NDArray[np.void], n_tests: int
) -> NDArray[np.uint8]:
    """For each tree and each pattern of its tests' outcomes, the place where a sweep would end."""
    patterns = np.arange(2**n_tests, dtype=np.uint8)
    places = np.zeros((len(trees), len(patterns)), np.uint8)
    for step in range(trees["n_splits"].max(initial=0)):
        going = np.flatnonzero(trees["n_splits"] > step)
        at = trees["first_split"][going, None] + step
        holds = patterns >> bits[at].astype(np.uint8) & 1 == 1
        moves = holds & (places[going] == splits["place"][at])
        places[going] = np.where(moves, splits["right"][at], places[going])
    return places


def _sweeping(step: Callable[["_Split", Any], Any]) -> Any:
    """An intrinsic that takes one tree's splits in turn. `step` gives the block's new places.

    In a kernel it takes the addresses of the splits, their count, and the addresses of the lanes
    and of the places to write. It is written in LLVM's portable vectors to keep the places in
    registers throughout, which the automatic vectoriser does not do.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first_split, n_splits, first_lane, out = arguments
        state = cgutils.alloca_once_value(builder, _PLACES(None))
        with cgutils.for_range(builder, n_splits) as loop:
            offset = builder.mul(loop.index, loop.index.type(_SPLIT.itemsize))
            split = _Split(builder, builder.add(first_split, offset), first_lane)
            builder.store(step(split, builder.load(state)), state)
        builder.store(builder.load(state), builder.inttoptr(out, _PLACES.as_pointer()), align=1)
        return context.get_dummy_value()

    def typed(typing_context: Any, splits: Any, count: Any, lanes: Any, places: Any) -> Any:
        return types.void(types.int64, types.int64, types.int64, types.int64), generate

    return intrinsic(typed)


class _Split(NamedTuple):
    """Generates the code that reads one `_SPLIT` record."""

    builder: Any
    address: Any
    first_lane: Any

    def _load(self, kind: Any, address: Any) -> Any:
        return self.builder.load(self.builder.inttoptr(address, kind.as_pointer()), align=1)

    def _field(self, name: str, kind: Any) -> Any:
        offset = self.address.type(_SPLIT.fields[name][1])  # type: ignore[index]
        return self._load(kind, self.builder.add(self.address, offset))

    def repeated(self, name: str) -> Any:
        """A field, once for each row of the block."""
        single = self.builder.insert_element(_PLACES(None), self._field(name, _BYTE), _WORD(0))
        return self.builder.shuffle_vector(single, single, ir.VectorType(_WORD, BLOCK)(None))

    def holds(self) -> Any:
        builder = self.builder
        start = builder.zext(self._field("lane_start", _WORD), self.first_lane.type)
        lane = self._load(_PLACES, builder.add(self.first_lane, start))
        masked = builder.and_(lane, self.repeated("mask"))
        return builder.icmp_unsigned(">", masked, self.repeated("threshold"))


def _moved(split: _Split, places: Any) -> Any:
    builder = split.builder
    is_here = builder.icmp_unsigned("==", places, split.repeated("place"))
    return builder.select(builder.and_(is_here, split.holds()), split.repeated("right"), places)


def _with_bit(split: _Split, places: Any) -> Any:
    builder = split.builder
    return builder.select(split.holds(), builder.add(places, split.repeated("right")), places)


_route = _sweeping(_moved)
_set_bits = _sweeping(_with_bit)


@inlined
def _read_column(zero: Any, address: int, ahead: int, stride: int, n_rows: Any, xs: Any) -> None:
    """Read a block of one column, and start fetching the block at `ahead`."""
    if stride == 8:  # With a constant stride, this loop is compiled to vector loads.
        for offset in range(0, 8 * BLOCK, 64):
            prefetch(ahead + offset)
        for row in range(n_rows):
            xs[row] = read_cell(zero, address + np.int64(row) * 8)
    else:
        for row in range(n_rows):
            prefetch(ahead + np.int64(row) * stride)
            xs[row] = read_cell(zero, address + np.int64(row) * stride)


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


@inlined
def _share_outputs(outputs: Any, tree: int) -> bool:
    """Whether a whole group of trees, from this one on, adds to the same scores."""
    if tree + _GROUP > len(outputs):
        return False
    same = True
    for member in range(1, _GROUP):
        same &= outputs[tree + member] == outputs[tree]
    return same


@inlined
def _add_leaves(
    values: Any, trees: Any, tree: int, count: int, places: Any, first_place: Any,
    sums: Any, first_sum: Any, n_rows: Any,
) -> None:  # fmt: skip
    """Add the leaves of one tree or of a group, in order. Each tree has a block of places."""
    a = trees[tree].first_leaf
    if count == 1:
        for row in range(n_rows):
            sums[first_sum + row] += values[a + places[first_place + row]]
        return
    b, c, d = trees[tree + 1].first_leaf, trees[tree + 2].first_leaf, trees[tree + 3].first_leaf
    for row in range(n_rows):
        place = first_place + row
        total = sums[first_sum + row] + values[a + places[place]]
        total += values[b + places[place + uint64(BLOCK)]]
        total += values[c + places[place + uint64(2 * BLOCK)]]
        sums[first_sum + row] = total + values[d + places[place + uint64(3 * BLOCK)]]


@kernel
def _sweep(
    columns: Any, grid: Any, cuts: Any, tables: Any, n_lanes: int,
    splits: Any, trees: Any, values: Any,
    addresses: Any, stride: int, zero: Any, stop: int, outputs: Any, scores: Any,
) -> None:  # fmt: skip
    xs = np.empty(BLOCK, np.float64)
    bins = np.empty(BLOCK, np.uint32)
    sums = np.empty(scores.shape[1] * BLOCK, np.float64)
    # The places come first, then the lanes, all aligned to cache lines.
    scratch = np.empty((_GROUP + n_lanes + 1) * BLOCK, np.uint8)
    padding = uint64(-np.int64(scratch.ctypes.data) % 64)
    places_address = np.int64(scratch.ctypes.data + padding)
    for first_row in range(0, stop, BLOCK):
        n_rows = uint64(min(BLOCK, stop - first_row))
        table, lane = uint64(0), padding + uint64(_GROUP * BLOCK)
        for index in range(len(columns)):
            address = addresses[index] + first_row * stride
            blocks_ahead, coming = divmod(index + _COLUMNS_AHEAD, len(columns))
            ahead = addresses[coming] + (first_row + min(blocks_ahead, 1) * BLOCK) * stride
            _read_column(zero, address, ahead, stride, n_rows, xs)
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
        tree = 0
        while tree < len(outputs):
            count = _GROUP if _share_outputs(outputs, tree) else 1
            for member in range(count):
                own = trees[tree + member]
                first_split = np.int64(splits.ctypes.data) + own.first_split * splits.itemsize
                out = places_address + member * BLOCK
                if own.is_table:
                    _set_bits(first_split, own.n_splits, places_address + _GROUP * BLOCK, out)
                else:
                    _route(first_split, own.n_splits, places_address + _GROUP * BLOCK, out)
            for part in range(uint64(len(values))):
                total = (uint64(outputs[tree]) + part) * uint64(BLOCK)
                _add_leaves(values[part], trees, tree, count, scratch, padding, sums, total, n_rows)
            tree += count
        for output in range(uint64(scores.shape[1])):
            for row in range(n_rows):
                scores[first_score + row, output] = sums[output * uint64(BLOCK) + row]
