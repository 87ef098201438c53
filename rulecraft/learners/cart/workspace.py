"""The arrays that CART's kernels share.

A node owns the positions `start:stop` of every per-row array, and a row's *id* is its position.
Each split renumbers its rows, so a small node touches only a few lines of cache, and threads that
grow different subtrees never write to the same place.

A column is a sorted run of *words*, `rank << 32 | id`. Equal values have equal ranks, and missing
values come last. The rank of a text is its code. Other ranks are spread out as the values are, so
that the difference of two, the *margin*, measures a gap against the column's range.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import inlined
from rulecraft.kernels.memory import record
from rulecraft.kernels.vectors import LANES
from rulecraft.trees import Floats, Indices

Words = NDArray[np.int64]
Records = NDArray[np.void]
Record = Any

RANK_SHIFT = 32
ID_MASK = 2**32 - 1
MISSING_RANK = 2**31 - 1
FIRST_MISSING_WORD = MISSING_RANK << RANK_SHIFT
NO_GAIN = -1.0
# Adding this many times a node's mass to a gain rounds off the gain's last bits.
ROUNDER = 4096.0

NODE = record(
    weight=np.float64,
    mass=np.float64,  # Impurity times weight.
    value=np.float64,  # The mean, or the index of the heaviest class.
    gain=np.float64,
    # What monotonic constraints leave for the mean, or the second class's share, here and below.
    lowest=np.float64,
    highest=np.float64,
    start=np.int32,
    stop=np.int32,
    depth=np.int32,
    n_classes=np.int32,  # Those present here. 0 where the target is searched as one number.
    left=np.int32,  # The right child follows it. 0 at a leaf.
    feature=np.int32,
    cut=np.int32,  # How many of the column's present values go left.
    missing_left=np.bool_,
    # For text, a range of the cuts. Otherwise the rows on either side of the gap, or -1 where
    # present values are split from missing ones.
    low=np.int32,
    high=np.int32,
)

# The best split that a search has found so far.
# Of equal gains, the one with the widest margin wins, and then the first column.
SPLIT = record(
    gain=np.float64,
    sufficient=np.float64,
    margin=np.int32,
    feature=np.int32,
    cut=np.int32,
    missing_left=np.bool_,
)

LIMITS = record(
    min_weight_leaf=np.float64,
    min_gain=np.float64,
    min_mass=np.float64,  # Pruning is sure to remove any split of a node with less.
    entropy_unit=np.float64,  # What 1 stands for in `Workspace.entropies`.
    n_rows=np.int64,
    n_columns=np.int64,
    weighted=np.int64,
    criterion=np.int64,
    n_classes=np.int64,
    max_depth=np.int64,
    min_rows_split=np.int64,
    min_rows_leaf=np.int64,
    max_features=np.int64,
    seed=np.int64,
)

# The order in which open nodes are split.
DEPTH_FIRST, BEST_FIRST, LARGEST_FIRST = range(3)

STATE = record(
    order=np.int64,
    n_open=np.int64,
    next_node=np.int64,
    n_cuts=np.int64,
    most_cuts=np.int64,  # With more than this, another split's cuts might not fit.
    splits_left=np.int64,
    pause_rows=np.int64,  # The kernel hands back any node with more rows, to be shared out.
    rows_done=np.int64,  # Rows that have reached their leaf.
    parent=np.int64,  # The node being split, or -1 while the root is searched.
)


class Workspace(NamedTuple):
    """One tree in the making, which all threads see."""

    limits: Record
    nodes: Records
    words: Words  # One row per column.
    n_levels: Indices  # 0 where a column is cut in order.
    directions: NDArray[
        np.int8
    ]  # Per column: 1 if the mean may only rise with it, -1 if only fall.
    y: Floats  # By training row, as is `weights`, which is empty if all are 1.
    weights: Floats
    entropies: Words  # `k log2 k` in fixed point, so that running sums do not drift.
    # By id.
    rows: Indices
    new_ids: Indices
    row_weights: Floats
    residuals: Floats  # Weighted, about the node's mean.
    labels: Indices  # Numbered within the node.


class Levels(NamedTuple):
    """A text column within one node. Each level has an *entry* for each class that it holds."""

    in_use: Indices  # One number: how many levels the node has.
    # By level, or by entry.
    starts: Indices  # Into the node's words.
    weights: Floats
    first_entries: Indices
    entry_levels: Indices
    entry_labels: Indices
    entry_sums: Floats
    keys: Floats
    numbers: Indices  # 0, 1, 2, …
    sorting: Words
    order: Indices
    chosen: Indices
    # By label.
    totals: Floats
    sums: Floats


class Worker(NamedTuple):
    """What one thread keeps to itself."""

    state: Record
    queue: Records  # Of the open nodes.
    cuts: Floats
    found: Records  # For each of the two new children, as is `totals`.
    totals: Floats  # Weight per label.
    spare: Words
    by_class: Words  # Three rows of scratch.
    columns: Indices  # Scratch for drawing `max_features` of them.
    levels: Levels


def new_words(n_columns: int, n_rows: int) -> Words:
    """Room for words. Vectors read past a node's end, so valid words must follow the last."""
    size = n_columns * n_rows
    padded = np.empty(size + LANES, np.int64)
    padded[size:] = 0
    return padded[:size].reshape(n_columns, n_rows)


@inlined
def rounded_gain(gain: float, mass: float) -> float:
    """A gain to 12 digits of the node's mass, so that rounding error does not decide a tie."""
    rounder = mass * ROUNDER
    return (min(max(gain, 0.0), mass) + rounder) - rounder


@inlined
def lightest_side(node: Record, limits: Record) -> float:
    """The least weight that a side may have. Far enough down, a difference of sums is noise."""
    return float(max(limits.min_weight_leaf * (1 - 2.0**-40), node.weight * 2.0**-44))
