"""The arrays that a forest's trees grow in, one at a time. Kernels allocate nothing themselves."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.learn.binned_trees import NODE, WAITING, most_cuts
from rulecraft.learn.binning import Bins
from rulecraft.learn.criteria import ENTROPY
from rulecraft.learn.level_order import sorting_room
from rulecraft.trees import Flags, Floats, Indices

# A row in the bag. Its weight and target travel with it, so that a node reads them in sequence.
SAMPLE = np.dtype([("row", np.uint32), ("weight", np.float32), ("y", np.float64)])
# A node's samples are `start:stop`, and those before `middle` go left if it is split.
SPAN = np.dtype(
    [*[(name, np.int32) for name in ("start", "middle", "stop", "depth")], ("gain", np.float64)]
)


class Limits(NamedTuple):
    criterion: int
    n_classes: int
    max_features: int
    max_depth: int
    max_leaves: int
    best_first: bool
    min_rows_split: int
    min_rows_leaf: int
    min_weight_share: float
    min_gain: float  # Per unit of the bag's weight.


class Summary(NamedTuple):
    """What the search needs to know about a node, whatever the column."""

    n_rows: int
    n_classes: int  # Of those present. 0 if the target is treated as a number.
    weight: float
    mean: float  # Of the target less the first sample's.
    mass: float  # The squared error about that mean.
    effective_rows: float  # Fewer than `n_rows` if their weights differ.
    gain_factor: float  # 0 if the node is pure.
    min_weight: float  # Of a child.


class Tallies(NamedTuple):
    """One column within one node.

    A numeric target is tallied in `sums`, as a weight and a weighted sum per code. Classes are
    tallied as *entries*, each a code, a class and a weight, so that the cost does not grow with
    the number of classes. The first entries are the node's samples. In a large node, a shorter
    list follows, with one entry per code and class.
    """

    pairs: Floats  # Per sample: its weight, and that times its target.
    sums: Floats
    entry_classes: Indices
    entry_weights: Floats
    line: Indices  # The entries, in the order of a scan.
    ends: Indices  # Per code, where its entries end in the line.
    running: Floats  # Per place in the line: the weight so far, and each side's class terms.
    keys_by_code: Floats
    class_numbers: Indices  # Classes are numbered within the node, in order of appearance.
    by_class: Floats  # The node's weight per class, then four rows of scratch.


class Orders(NamedTuple):
    """The codes that a column has within one node, and the best way yet to part them."""

    codes: NDArray[Any]  # Per entry, in two rows: the column at hand and the best one.
    seen: Flags
    counts: Indices
    present: Indices  # Ascending.
    order: Indices  # A split sends a prefix of this left.
    keys: Floats
    words: NDArray[np.int64]  # For sorting by the keys.
    best_present: Indices
    goes_left: Flags


class Workspace(NamedTuple):
    samples: NDArray[Any]
    spare: NDArray[Any]
    nodes: NDArray[Any]
    spans: NDArray[Any]
    queue: NDArray[Any]
    cuts: Floats
    features: Indices
    gains: Floats  # Per column.
    tallies: Tallies
    orders: Orders


def workspace(bins: Bins, limits: Limits) -> Workspace:
    """Room for any bag."""
    n_rows = len(bins.by_row)
    n_columns, n_codes = len(bins.missing), int(bins.missing.max()) + 1
    n_leaves = min(n_rows, limits.max_leaves)
    n_classed = n_rows if limits.n_classes > 2 or limits.criterion == ENTROPY else 0
    tallies = Tallies(
        pairs=np.empty(2 * n_rows),
        sums=np.zeros(max(2 * n_codes, n_classed)),
        entry_classes=np.empty(2 * n_classed, np.int32),
        entry_weights=np.empty(2 * n_classed),
        line=np.empty(n_classed, np.int32),
        ends=np.empty(n_codes, np.int32),
        running=np.empty(3 * n_classed),
        keys_by_code=np.empty(n_codes),
        class_numbers=np.empty(limits.n_classes, np.int32),
        by_class=np.empty((5, limits.n_classes)),
    )
    orders = Orders(
        codes=np.empty((2, n_rows + n_classed), bins.by_row.dtype),
        seen=np.zeros(n_codes + 64, np.bool_),
        counts=np.empty(n_codes, np.int32),
        present=np.empty(n_codes, np.int32),
        order=np.empty(n_codes, np.int32),
        keys=np.empty(n_codes),
        words=np.empty(sorting_room(n_codes), np.int64),
        best_present=np.empty(n_codes, np.int32),
        goes_left=np.empty(n_codes, np.bool_),
    )
    return Workspace(
        samples=np.empty(n_rows + 1, SAMPLE),
        spare=np.empty(n_rows, SAMPLE),
        nodes=np.empty(2 * n_leaves, NODE),
        spans=np.empty(2 * n_leaves, SPAN),
        queue=np.empty(n_leaves, WAITING),
        cuts=np.empty(most_cuts(bins, n_rows, 2 * n_leaves)),
        features=np.arange(n_columns, dtype=np.int32),
        gains=np.zeros(n_columns),
        tallies=tallies,
        orders=orders,
    )
