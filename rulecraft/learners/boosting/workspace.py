"""The arrays that a boosting run works in. Kernels allocate nothing themselves.

Rows are cut into *shards*, one per thread, and each shard partitions and sums its own rows.
Sums are integers, so they are exact in any order and no result depends on the number of shards.

A *cell* is two integers: a sum of gradients, and a sum of hessians above a count of rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels.memory import aligned_zeros, record
from rulecraft.kernels.team import new_board
from rulecraft.learners.binned_trees import NODE, most_cuts
from rulecraft.learners.binning import Bins
from rulecraft.learners.level_order import sorting_room
from rulecraft.learners.queue import WAITING
from rulecraft.trees import Flags, Floats

Integers = NDArray[np.int64]

# The cells between the starts of two columns of one-byte codes. It is fixed so that addresses
# are constants, and is not 256 so that the columns do not compete for the same cache sets.
BYTE_STRIDE = 260
# How many rows ahead `fill_histogram` fetches.
LOOK_AHEAD = 16
# The rows whose softmax is taken together.
SOFTMAX_ROWS = 256

_HISTOGRAM_BYTES = 2**28
_MOST_SLOTS = 1024

STATE = record(
    step=np.int64,
    output=np.int64,  # The score that the tree adds to.
    seed=np.int64,
    n_nodes=np.int64,
    n_cuts=np.int64,
    n_waiting=np.int64,
    parent=np.int64,  # The node being split.
    histogram_node=np.int64,  # The node whose histogram the shards build, or -1.
    sibling=np.int64,  # The node whose histogram comes from subtraction, or -1.
    max_gradient=np.float64,  # The largest gradient.
    # What gradients and hessians are multiplied by to make integers, and limits in those units.
    gradient_scale=np.float64,
    hessian_scale=np.float64,
    l2=np.float64,
    min_hessian=np.float64,
    chance_gain=np.float64,  # What each level of a text column adds to the gain by chance.
)
MAGNITUDE = record(max_gradient=np.float64, hessians=np.int64, squares=np.int64)
GROWTH = record(
    gradient=np.int64,
    packed=np.int64,  # With `gradient`, the node's cell.
    depth=np.int64,
    slot=np.int64,  # Of its histogram, or -1.
    feature=np.int64,
    rank=np.int64,  # Of the best split.
    # What monotonic constraints leave for the Newton step, gradient over hessian, here and below.
    lowest_step=np.float64,
    highest_step=np.float64,
)


class Limits(NamedTuple):
    n_classes: int
    learning_rate: float
    max_leaves: int
    best_first: bool
    max_depth: int
    min_rows_leaf: int
    max_features: int
    subsample: float
    l2: float
    min_hessian: float
    count_bits: int
    constrained: bool  # Whether any column is monotonic.


class Rows(NamedTuple):
    y: Floats
    weights: NDArray[np.float32]  # At most 1.
    held_out: Flags
    scores: Floats  # (output, row)
    derivatives: NDArray[np.float32]  # (output, 2 * row): a gradient, then a hessian.
    monitored: Integers  # The ascending rows whose loss decides early stopping.
    losses: Floats  # Weighted, per monitored row.


class Shards(NamedTuple):
    starts: Integers  # (shard + 1, 2): the first row, and the first of `monitored`.
    order: NDArray[np.uint32]
    spare: NDArray[np.uint32]
    # (shard, node, 4): where `order` holds a node's rows: the start and stop of those that the
    # tree learns from, and of those that are only routed, to get their scores.
    spans: Integers
    magnitudes: NDArray[Any]  # (shard, output)
    cells: Integers  # (shard, 2 * cell): each shard's own histogram.
    scratch: Floats


class Histograms(NamedTuple):
    offsets: Integers  # Per column, the cell of code 0. The cell before it stays zero.
    sums: Integers  # (slot, 2, cell): running sums over each column's codes.
    owners: Integers  # Per slot: a node, or -1.
    drawn: Flags  # (2, column): what to search, for `histogram_node` and for its sibling.
    ranks: Integers  # (2, column)
    # Per searching thread, for putting the levels of a text column in order.
    keys: Floats
    words: Integers
    levels: Integers  # (thread, 2, level): their codes, and their order.
    level_sums: Integers  # (thread, 2, level + 1)


class GrowingTree(NamedTuple):
    nodes: NDArray[Any]
    growth: NDArray[Any]
    queue: NDArray[Any]
    cuts: Floats
    values: Floats
    goes_left: Flags  # Per code, for the split being made.
    features: Integers
    gains: Floats  # Per column, over all trees.


class Workspace(NamedTuple):
    state: NDArray[Any]
    board: Integers
    limits: Limits
    bins: Bins
    directions: NDArray[np.int8]  # Per column: 1 if scores may only rise with it, -1 if only fall.
    rows: Rows
    shards: Shards
    histograms: Histograms
    tree: GrowingTree


def new_workspace(
    bins: Bins,
    directions: NDArray[np.int8],
    limits: Limits,
    rows: Rows,
    n_shards: int,
    n_threads: int,
) -> Workspace:
    n_rows, width = bins.by_row.shape
    widths = np.full(width, BYTE_STRIDE if bins.by_row.itemsize == 1 else 2)
    widths[: len(bins.missing)] = np.maximum(widths[0], bins.missing + 2)
    offsets, n_cells = np.cumsum(widths) - widths + 1, int(widths.sum())
    return Workspace(
        state=np.zeros(1, STATE),
        board=new_board(n_threads),
        limits=limits,
        bins=bins,
        directions=directions,
        rows=rows,
        shards=_shards(rows, n_shards, 2 * limits.max_leaves, n_cells),
        histograms=_histograms(bins, offsets, n_cells, limits.max_leaves, n_threads),
        tree=_tree(bins, n_rows, limits.max_leaves),
    )


def _shards(rows: Rows, n_shards: int, n_nodes: int, n_cells: int) -> Shards:
    n_outputs, n_rows = rows.scores.shape
    first_rows = np.arange(n_shards + 1) * n_rows // n_shards
    return Shards(
        starts=np.column_stack([first_rows, np.searchsorted(rows.monitored, first_rows)]),
        order=np.zeros(n_rows + LOOK_AHEAD, np.uint32),
        spare=np.empty(n_rows, np.uint32),
        spans=np.empty((n_shards, n_nodes, 4), np.int64),
        magnitudes=np.empty((n_shards, n_outputs), MAGNITUDE),
        cells=aligned_zeros(n_shards * 2 * n_cells, np.int64).reshape(n_shards, -1),
        scratch=np.empty((n_shards, n_outputs + 2, SOFTMAX_ROWS)),
    )


def _histograms(
    bins: Bins, offsets: Integers, n_cells: int, max_leaves: int, n_threads: int
) -> Histograms:
    n_columns, n_codes = len(bins.missing), int(bins.missing.max()) + 1
    n_slots = max(2, min(max_leaves, _MOST_SLOTS, _HISTOGRAM_BYTES // (16 * n_cells)))
    return Histograms(
        offsets=offsets,
        sums=np.zeros((n_slots, 2, n_cells), np.int64),
        owners=np.empty(n_slots, np.int64),
        drawn=np.empty((2, n_columns), np.bool_),
        ranks=np.empty((2, n_columns), np.int64),
        keys=np.empty((n_threads, n_codes)),
        words=np.empty((n_threads, sorting_room(n_codes)), np.int64),
        levels=np.empty((n_threads, 2, n_codes), np.int64),
        level_sums=np.zeros((n_threads, 2, n_codes + 1), np.int64),
    )


def _tree(bins: Bins, n_rows: int, max_leaves: int) -> GrowingTree:
    return GrowingTree(
        nodes=np.zeros(2 * max_leaves, NODE),
        growth=np.zeros(2 * max_leaves, GROWTH),
        queue=np.empty(max_leaves, WAITING),
        cuts=np.empty(most_cuts(bins, n_rows, max_leaves)),
        values=np.empty((max_leaves, 1)),
        goes_left=np.empty(bins.missing.max() + 1, np.bool_),
        features=np.empty(len(bins.missing), np.int64),
        gains=np.zeros(len(bins.missing)),
    )
