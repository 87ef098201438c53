"""Columns reduced to small whole numbers, which is all that forests and boosting look at."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import inlined, lean_kernel
from rulecraft.kernels.intrinsics import ix
from rulecraft.learners.dataset import Dataset, is_nominal
from rulecraft.learners.thresholds import thresholds, whole_valued
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Flags, Floats

# Rows of `Bins.by_row` are padded with zeros to a multiple of this, so that loops can be unrolled.
ROW_UNIT = 4

# The columns of a row-major array share cache lines, so several are read together, in blocks.
_GROUP = 8
_BLOCK = 8192
_CELLS_PER_THREAD = 100_000
_FEWEST_EVEN_BINS = 64
# Where bins hold at least this many rows, an edge may move by as many, to suit 32-bit columns.
_ROWS_TO_SHIFT = 16


class Bins(NamedTuple):
    """A table of bin codes, in the narrowest unsigned type that holds them all.

    A text's code is its level. Any other value's is the number of thresholds below it.
    """

    by_column: NDArray[Any]  # (column, row)
    by_row: NDArray[Any]  # (row, column)
    missing: NDArray[np.int64]  # Per column, the code of a missing value: one above all others.
    is_text: Flags  # False for ordered text, which is cut like a number.


@dataclass(frozen=True)
class BinnedTable:
    """Bins, and the thresholds between them: `edges[column, code]` lies above that code."""

    bins: Bins
    edges: Floats


def bin_table(data: Dataset, max_bins: int, threads: int, fine_tails: bool = False) -> BinnedTable:
    """Give each text level a bin, and each other column up to `max_bins`.

    With `fine_tails`, bins get ever smaller towards both ends. On a column of noise, an exact
    search mostly cuts off a few extreme rows, which does no harm. With even bins it would cut
    further in, and so scatter rows that belong together.
    """
    n_rows, n_columns = data.n_rows, len(data.inputs)
    threads = min(threads, 1 + n_rows * n_columns // _CELLS_PER_THREAD)
    has_levels = np.array([column.type == "text" for column in data.inputs])
    missing = np.array([len(column.levels) for column in data.inputs], np.int64)
    max_bins = min(max_bins, n_rows)
    code_type = np.min_scalar_type(max(max_bins, missing.max()))
    padded = np.empty((n_columns + -n_columns % ROW_UNIT, n_rows), code_type)
    padded[n_columns:] = 0
    # The search for a value's bin halves a power of two.
    most_ranks = max((len(column.levels) for column in data.inputs if column.ordered), default=0)
    edges = np.full((n_columns, 1 << max(max_bins, most_ranks).bit_length()), np.inf)
    edges[has_levels] = np.arange(edges.shape[1])
    whole = whole_valued(data.inputs)
    tail = _tail(n_rows, max_bins) if fine_tails else np.empty(0, np.int64)

    def bin_group(group: slice) -> None:
        values = _contiguous(data.columns[group], n_rows)
        low, high = np.empty((2, len(values), max_bins))
        counts = np.zeros(len(values), np.int64)
        for at in np.flatnonzero(~has_levels[group]):
            ascending = np.sort(values[at])
            present = ascending[: np.searchsorted(ascending, np.nan)]
            runs = np.empty(len(present), np.int64)
            counts[at] = _choose_gaps(present, runs, tail, low[at], high[at])
        column, gap = np.nonzero(np.arange(max_bins) < counts[:, None])
        found = thresholds(low[column, gap], high[column, gap], whole[group][column])
        edges[group][column, gap] = found
        missing[group] = np.where(has_levels[group], missing[group], counts + 1)
        places = np.empty(256, np.int64)
        _assign_codes(
            values, edges[group], has_levels[group], missing[group], places, padded[group]
        )

    size = min(_GROUP, -(-n_columns // (2 * threads)))
    groups = [slice(at, min(at + size, n_columns)) for at in range(0, n_columns, size)]
    parallel_map(bin_group, groups, threads)
    is_text = np.array(list(map(is_nominal, data.inputs)))
    return BinnedTable(Bins(padded[:n_columns], _by_row(padded, threads), missing, is_text), edges)


def _tail(n_rows: int, max_bins: int) -> NDArray[np.int64]:
    """How many rows lie beyond each of the extra gaps at one end of a column."""
    count = max(max_bins - _FEWEST_EVEN_BINS, 0) // 3
    return np.unique(np.geomspace(1, 1 + n_rows // 8, count, dtype=np.int64))


def _contiguous(columns: list[NDArray[Any]], n_rows: int) -> Floats:
    values = np.empty((len(columns), n_rows))
    block = n_rows if columns[0].flags.c_contiguous else _BLOCK
    for start in range(0, n_rows, block):
        for at, column in enumerate(columns):
            values[at, start : start + block] = column[start : start + block]
    return values


def _by_row(by_column: NDArray[Any], threads: int) -> NDArray[Any]:
    by_row = np.empty(by_column.shape[::-1], by_column.dtype)

    def transpose(start: int) -> None:
        _transpose(by_column, by_row, start, min(start + _BLOCK, len(by_row)))

    parallel_map(transpose, range(0, len(by_row), _BLOCK), threads)
    return by_row


@lean_kernel
def _transpose(by_column: Any, by_row: Any, start: int, stop: int) -> None:
    for row in range(start, stop):
        for column in range(len(by_column)):
            by_row[ix(row), ix(column)] = by_column[ix(column), ix(row)]


@lean_kernel
def _choose_gaps(values: Floats, counts: Any, tail: Any, low: Floats, high: Floats) -> int:
    """Find the gaps that part the ascending `values` into up to `len(low)` bins; count them.

    Bins hold about equally many rows. A value that fills more than a bin counts as just one,
    so that a column of mostly zeros still spends its bins on the other values.
    """
    max_bins = len(low)
    n_distinct, run = 0, 0
    for index in range(len(values) - 1):
        run += 1
        counts[ix(n_distinct)] = run
        ends = values[ix(index)] != values[ix(index + 1)]
        n_distinct += ends
        run *= not ends
    if n_distinct == 0:
        return 0
    counts[ix(n_distinct)] = run + 1
    n_distinct += 1

    n_tail = len(tail) if n_distinct > max_bins else 0
    max_bins -= 2 * n_tail
    share = len(values) / max_bins if n_distinct > max_bins else 1.0
    while share > 1.0:
        n_full, n_others = 0, 0
        for index in range(n_distinct):
            full = counts[ix(index)] > share
            n_full += full
            n_others += counts[ix(index)] * (not full)
        smaller = n_others / (max_bins - n_full)
        if smaller >= share:
            break
        share = smaller

    n_gaps, n_even, position, filled = 0, 0, 0, 0.0
    lower, upper = 0, n_tail - 1  # The next of the tail's gaps, at each end.
    for index in range(n_distinct - 1):
        position += counts[ix(index)]
        filled += min(counts[ix(index)], share)
        following = counts[ix(index + 1)]
        # Close the bin if it is nearer to full now than it would be with the next value.
        closes = filled + min(following, share) / 2 >= share and n_even < max_bins - 1
        if closes:
            n_even += 1
            filled -= share
        while lower < n_tail and tail[ix(lower)] <= position:
            lower, closes = lower + 1, True
        while upper >= 0 and tail[ix(upper)] > len(values) - position - following:
            upper, closes = upper - 1, True
        if closes:
            at = _float32_gap_near(values, position) if share >= _ROWS_TO_SHIFT else position
            if n_gaps == 0 or values[ix(at)] > high[ix(n_gaps - 1)]:
                low[ix(n_gaps)], high[ix(n_gaps)] = values[ix(at - 1)], values[ix(at)]
                n_gaps += 1
    return n_gaps


@inlined
def _float32_gap_near(values: Floats, position: int) -> int:
    """The place from `position` on where float32 sees a gap too, if there is one within reach."""
    for at in range(position, min(position + _ROWS_TO_SHIFT, len(values))):
        if np.float32(values[ix(at - 1)]) != np.float32(values[ix(at)]):
            return at
    return position


@lean_kernel
def _assign_codes(
    values: Floats, edges: Floats, is_text: Flags, missing: Any, places: Any, codes: Any
) -> None:
    """A block of values takes each step of the binary search together, with no branch."""
    n_rows = values.shape[1]
    for column in range(len(values)):
        text, absent = is_text[column], missing[column]
        first_step = 0 if text else edges.shape[1] // 2
        while first_step >= absent > 0:
            first_step //= 2
        for start in range(0, n_rows, len(places)):
            size = min(len(places), n_rows - start)
            for at in range(size):
                places[ix(at)] = 0
            step = first_step
            while step:
                for at in range(size):
                    edge = edges[ix(column), ix(places[ix(at)] + step - 1)]
                    places[ix(at)] += step * (edge < values[ix(column), ix(start + at)])
                step //= 2
            for at in range(size):
                value = values[ix(column), ix(start + at)]
                code = int(value) if text else places[ix(at)]
                codes[ix(column), ix(start + at)] = code if value == value else absent
