"""Turns the splits of an ensemble into tests on bytes, for the sweep.

A column's distinct cuts divide it into bins, with one more bin for missing values. A *lane* is a
byte per row, looked up from the row's bin. Every split becomes `(lane & mask) > threshold`:

- A split with one cut reads a lane that counts the cuts below the value, 255 cuts to a lane, and
  holds 0 or 255 for a missing value.
- Any other split is one bit of a lane, so eight category splits share a look-up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.runtime.layout import ranges
from rulecraft.trees import Floats, Trees

# The search for a bin begins at a cell of an even grid, and takes `steps` halvings from there.
COLUMN = np.dtype(
    [
        ("low", "f8"), ("scale", "f8"), ("cells", "u8"), ("steps", "u8"), ("first_cell", "u8"),
        ("first_cut", "u8"), ("bins", "u8"), ("lanes", "u8"),
    ]
)  # fmt: skip
_CELLS_PER_CUT = 8
_CUTS_PER_LANE = 255
# Tables grow with bins times lanes. Past this many entries for a column, walking is better.
_MAX_ENTRIES = 2**23

Bytes = NDArray[np.uint8]


class Lanes(NamedTuple):
    columns: NDArray[np.void]
    grid: NDArray[np.uint32]  # Per cell, the first bin that its values can lie in.
    cuts: Floats
    tables: Bytes  # Lane after lane, a byte per bin.
    tests: NDArray[np.int64]  # Per split: the lane, mask and threshold that mean "go right".


def plan_lanes(trees: Trees, splits: NDArray[np.int32], n_columns: int) -> Lanes | None:
    """The lanes for these splits, or None if their tables would be too large."""
    order = np.argsort(trees.feature[splits], kind="stable")
    bounds = np.searchsorted(trees.feature[splits[order]], np.arange(n_columns + 1))
    tests = np.empty((len(splits), 3), np.int64)
    columns, grids, searched, tables = [], [], [], []
    n_lanes = n_cells = n_cuts = 0
    for column in range(n_columns):
        own = order[bounds[column] : bounds[column + 1]]
        distinct, which = _distinct_sets(trees, splits[own])
        planned = _plan_column(trees, distinct)
        if planned is None:
            return None
        cuts, table, own_tests = planned
        tests[own] = own_tests[which]
        tests[own, 0] += n_lanes
        low, scale, steps, grid = _grid(cuts)
        columns.append((low, scale, len(grid) - 1, steps, n_cells, n_cuts, *table.shape[::-1]))
        grids.append(grid)
        # The search may look past the last cut.
        searched.append(np.concatenate([cuts, np.full(2**steps, np.inf)]))
        tables.append(table.ravel())
        n_lanes += len(table)
        n_cells += len(grid)
        n_cuts += len(searched[-1])
    joined = np.concatenate(grids).astype(np.uint32), np.concatenate(searched)
    return Lanes(np.array(columns, COLUMN), *joined, np.concatenate(tables), tests)


def _distinct_sets(
    trees: Trees, splits: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The splits without repeats of any that has several cuts, and where each is among those."""
    starts, stops = trees.cut_start[splits], trees.cut_stop[splits]
    twins = np.arange(len(splits))
    seen: dict[tuple[bool, bytes], int] = {}
    for at in np.flatnonzero(stops - starts > 1).tolist():
        key = bool(trees.missing_left[splits[at]]), trees.cuts[starts[at] : stops[at]].tobytes()
        twins[at] = seen.setdefault(key, at)
    kept, which = np.unique(twins, return_inverse=True)
    return splits[kept], which


def _plan_column(
    trees: Trees, splits: NDArray[np.int32]
) -> tuple[Floats, Bytes, NDArray[np.int64]] | None:
    n_cuts = trees.cut_stop[splits] - trees.cut_start[splits]
    members, owners = ranges(trees.cut_start[splits], n_cuts)
    cuts, ranks = np.unique(trees.cuts[members], return_inverse=True)
    n_bins = len(cuts) + 2
    missing_right = ~trees.missing_left[splits]
    is_counted = (n_cuts == 1) & (len(splits) > 8)  # Eight splits of any kind fit in one lane.
    n_sets = len(splits) - np.count_nonzero(is_counted)
    if n_bins * (n_sets + 2 * n_bins // _CUTS_PER_LANE) > _MAX_ENTRIES:
        return None

    tests = np.empty((len(splits), 3), np.int64)
    of_counted = is_counted[owners]
    table, tests[is_counted] = _counting_lanes(ranks[of_counted], missing_right[is_counted], n_bins)
    if n_sets:
        set_of = np.cumsum(~is_counted)[owners[~of_counted]] - 1
        flips = np.zeros((n_sets, n_bins), np.uint8)
        np.bitwise_xor.at(flips, (set_of, ranks[~of_counted] + 1), 1)
        goes_right = np.bitwise_xor.accumulate(flips, axis=1)
        goes_right[:, -1] = missing_right[~is_counted]
        bit_table, tests[~is_counted] = _bit_lanes(goes_right, first_lane=len(table))
        table = np.concatenate([table, bit_table])
    return cuts, table, tests


def _counting_lanes(
    ranks: NDArray[np.intp], missing_right: NDArray[np.bool_], n_bins: int
) -> tuple[Bytes, NDArray[np.int64]]:
    windows, thresholds = np.divmod(ranks, _CUTS_PER_LANE)
    kinds, lanes = np.unique(2 * windows + missing_right, return_inverse=True)
    table = (np.arange(n_bins) - kinds[:, None] // 2 * _CUTS_PER_LANE).clip(0, 255)
    table[:, -1] = kinds % 2 * 255
    return table.astype(np.uint8), np.stack([lanes, np.full_like(lanes, 255), thresholds], axis=1)


def _bit_lanes(goes_right: Bytes, first_lane: int) -> tuple[Bytes, NDArray[np.int64]]:
    whole_rows = goes_right.view(f"V{goes_right.shape[1]}").ravel()
    _, distinct, bits = np.unique(whole_rows, return_index=True, return_inverse=True)
    table = np.packbits(goes_right[distinct], axis=0, bitorder="little")
    return table, np.stack([first_lane + bits // 8, 1 << bits % 8, np.zeros_like(bits)], axis=1)


def _grid(cuts: Floats) -> tuple[float, float, int, NDArray[np.intp]]:
    """The grid's origin and scale, the halvings that any cell needs, and each cell's first bin.

    Rounding does no harm: cuts and values find their cells by the same monotonic arithmetic.
    """
    n_cells = _CELLS_PER_CUT * len(cuts) + 1
    low, high = cuts[[0, -1]].clip(-1e300, 1e300).tolist() if len(cuts) else (0.0, 0.0)
    scale = n_cells / max(high - low, 1e-290)
    with np.errstate(over="ignore", under="ignore"):
        cells = ((cuts - low) * scale).clip(0, n_cells - 1).astype(np.intp)
    counts = np.bincount(cells, minlength=n_cells)
    missing_bin = len(cuts) + 1
    first_bins = np.append(np.cumsum(counts) - counts, missing_bin)
    return low, scale, int(counts.max()).bit_length(), first_bins
