"""The arrays that a forest's trees grow in, one at a time. Kernels allocate nothing themselves."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels.memory import aligned_zeros, record
from rulecraft.kernels.vectors import LANES
from rulecraft.learners.binned_trees import NODE, most_cuts
from rulecraft.learners.binning import Bins
from rulecraft.learners.level_order import sorting_room
from rulecraft.learners.queue import WAITING
from rulecraft.trees import Flags, Floats, Indices

STRIPES = 4

# A row in the bag. Its weight and target travel with it, so that a node reads them in sequence.
SAMPLE = record(row=np.uint32, weight=np.float32, y=np.float64)
# A node's samples are `start:stop`, and those before `middle` go left if it is split.
SPAN = record(start=np.int32, middle=np.int32, stop=np.int32, depth=np.int32, gain=np.float64)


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


class NodeSummary(NamedTuple):
    """What the search needs to know about a node, whatever the column."""

    n_rows: int
    n_classes: int  # Of those present. 0 if the target is treated as a number.
    width: int  # `n_classes`, rounded up to whole vectors.
    weight: float
    mean: float  # Of the target less the first sample's.
    mass: float  # The squared error about that mean.
    effective_rows: float  # Fewer than `n_rows` if their weights differ.
    gain_factor: float  # 0 if the node is pure.
    squares: float  # The sum of the squares of the classes' weights.
    min_weight: float  # Of a child, as is `min_rows`.
    min_rows: int


class Histogram(NamedTuple):
    """One column within one node. Its sums and cells are zero between columns.

    Classes are numbered within the node, so that the cost follows those that are present.
    """

    # Per sample: its weight, and that times its target. With classes, times its class's weight.
    pairs: Floats
    sums: Floats  # Per code, the sum of its pairs.
    stripes: Floats  # The same, `STRIPES` times over.
    rows: Floats  # Likewise in pairs, of which the first counts rows if `min_rows` needs that.
    classes: Indices  # Per sample.
    cells: Floats  # Per code, a row of `NodeSummary.width`: its weight per class.
    # Per class.
    totals: Floats
    left: Floats
    terms: Floats  # What each class adds to the entropy of the two sides.
    labels: Indices
    # Per label.
    numbers: Indices
    label_totals: Floats
    # The cells that are not zero, and each level's weight, for `level_order.power_step`.
    entry_levels: Indices
    entry_classes: Indices
    entry_sums: Floats
    level_weights: Floats


class Orders(NamedTuple):
    """The codes that a column has within one node, and the best way yet to part them."""

    # These have two rows: one for the column at hand, and one for the best so far.
    codes: NDArray[Any]  # Per sample.
    present: NDArray[Any]  # Ascending.
    order: NDArray[Any]  # For text. A split sends a prefix of this left.
    seen: Flags
    keys: Floats
    words: NDArray[np.int64]  # For sorting by the keys.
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
    histogram: Histogram
    orders: Orders


def new_workspace(bins: Bins, limits: Limits) -> Workspace:
    """Room for any bag."""
    n_rows = len(bins.by_row)
    # Codes are listed 64 at a time, or all bytes at once, and any that is listed may be read.
    n_columns, n_codes = len(bins.missing), max(int(bins.missing.max()) | 63, 255) + 1
    n_leaves = min(n_rows, limits.max_leaves)
    width = limits.n_classes + -limits.n_classes % LANES
    histogram = Histogram(
        pairs=np.empty(2 * n_rows),
        sums=aligned_zeros(2 * n_codes, np.float64),
        stripes=aligned_zeros(2 * STRIPES * n_codes, np.float64),
        rows=aligned_zeros(2 * n_codes, np.float64),
        classes=np.empty(n_rows, np.int32),
        cells=aligned_zeros(n_codes * width, np.float64),
        totals=np.empty(width),
        left=aligned_zeros(width, np.float64),
        terms=np.empty(width),
        labels=np.empty(width + 1, np.int32),
        numbers=np.empty(width, np.int32),
        label_totals=np.zeros(width),
        entry_levels=np.empty(n_rows + 1, np.int32),
        entry_classes=np.empty(n_rows + 1, np.int32),
        entry_sums=np.empty(n_rows + 1),
        level_weights=np.empty(n_codes),
    )
    orders = Orders(
        codes=np.empty((2, n_rows), bins.by_row.dtype),
        present=np.zeros((2, n_codes + 64), bins.by_row.dtype),
        order=np.zeros((2, n_codes + LANES), bins.by_row.dtype),
        seen=np.zeros(n_codes, np.bool_),
        keys=np.empty(n_codes),
        words=np.empty(sorting_room(n_codes), np.int64),
        goes_left=np.empty(n_codes, np.bool_),
    )
    return Workspace(
        samples=aligned_zeros(2 * n_rows + 2, np.int64).view(SAMPLE),
        spare=aligned_zeros(2 * n_rows, np.int64).view(SAMPLE),
        nodes=np.empty(2 * n_leaves, NODE),
        spans=np.empty(2 * n_leaves, SPAN),
        queue=np.empty(n_leaves, WAITING),
        cuts=np.empty(most_cuts(bins, n_rows, 2 * n_leaves)),
        features=np.arange(n_columns, dtype=np.int32),
        gains=np.zeros(n_columns),
        histogram=histogram,
        orders=orders,
    )
