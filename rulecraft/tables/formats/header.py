"""Finding the header in a grid made for people, and the names that it gives."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from rulecraft.errors import DataError
from rulecraft.tables.options import ALIGNED, ReadOptions
from rulecraft.tables.spellings import PADDING, shown, spelling_key

HEADER_SEARCH_ROWS = 100

_FIGURES = re.compile(r"[-+\s.,]*\d[-\d\s.,/:]*")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")

# The first and last cell of each merged area, as (row, column) from 0.
MergedAreas = Sequence[tuple[tuple[int, int], tuple[int, int]]]
Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Expected:
    """What the caller looks for: column names, and texts that are known to be values."""

    names: Collection[str] = ()
    values: Collection[str] = ()

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(spelling_key, self.names))

    def found_in(self, row: Sequence[str]) -> int:
        """How many of the names a row holds."""
        return len(self._keys.intersection(map(spelling_key, row)))


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip(PADDING))


def header_index(grid: Grid, expected: Expected, options: ReadOptions) -> int | None:
    """The row with most of the expected names, or else the first one as full as the data."""
    if options.header_row is not None:
        at = options.last_header_row - 1
        return at if at < len(grid) and filled(grid[at]) else None
    grid = grid[:HEADER_SEARCH_ROWS]
    # The first cell counts even if empty: an index column often has no name.
    sizes = [1 + filled(row[1:]) if filled(row) else 0 for row in grid]
    if not any(sizes):
        return None
    ranked = sorted(filter(None, sizes))
    usual = ranked[(len(ranked) - 1) * 3 // 4]
    enough = usual - usual // 4
    first_full = next(at for at, size in enumerate(sizes) if size >= enough)
    if options.no_header:
        return _first_row_of_data(grid, first_full)
    found = {at: expected.found_in(grid[at]) for at in range(first_full + 1)}
    # The header may lie further down, below full rows of export details. A row of data that happens
    # to hold a wanted name is told from it by its figures, or by cells that other rows share.
    for at, row in enumerate(grid[first_full + 1 :], first_full + 1):
        names = 0 if any(map(_FIGURES.fullmatch, row)) else expected.found_in(row)
        if names > found[first_full] and not _shares_cells(row, grid):
            found[at] = names
    # A title or a note may hold a column's name too, but it leaves most of its row empty.
    return max(found, key=lambda at: (found[at], min(sizes[at], enough), -at))


def _first_row_of_data(grid: Grid, first_full: int) -> int:
    """With no header to go by, a row with gaps is data too. Only a lone cell is a title."""
    return next((at for at in range(first_full) if filled(grid[at]) > 1), first_full)


def _shares_cells(row: Sequence[str], grid: Grid) -> bool:
    cells = {(at, cell) for at, cell in enumerate(row) if cell.strip(PADDING)}
    return any(other != row and not cells.isdisjoint(enumerate(other)) for other in grid)


def read_header(
    name: str,
    grid: Grid,
    at: int | None,
    expected: Expected,
    options: ReadOptions,
    merged: MergedAreas = (),
) -> tuple[list[str], int]:
    """The column names, and the number of rows above the data. `at` is from `header_index`."""
    if at is None:
        where = f"Row {options.last_header_row} of {name}" if options.header_row else name
        raise DataError(f"{where} is empty: there are no column names.")
    if options.header_row is None and any(map(filled, grid[:at])):
        start = "the data starts at" if options.no_header else "the header is"
        logging.getLogger("rulecraft").info(
            f"{name}: {start} row {at + 1}; what is above it is left out."
        )
    if options.no_header:
        width = max(_filled_width(row) for row in grid[at:] if len(row) == len(grid[at]))
        return [f"column_{number}" for number in range(1, width + 1)], at
    if isinstance(options.header_row, range):
        return _joined_names(grid, options.header_row.start - 1, at, merged), at + 1
    if options.header_row is None:
        _refuse_data_as_header(name, grid, at, expected)
    return [cell.strip(PADDING) for cell in grid[at]], at + 1


def _filled_width(row: Sequence[str]) -> int:
    return max((at for at, cell in enumerate(row, 1) if cell.strip(PADDING)), default=0)


def _joined_names(grid: Grid, first: int, last: int, merged: MergedAreas) -> list[str]:
    """The names in a header of several rows: each column's cells from the top, with spaces."""
    width = max(map(len, grid[first : last + 1]))
    rows = [
        [cell.strip(PADDING) for cell in row] + [""] * (width - len(row))
        for row in grid[first : last + 1]
    ]
    for (top, left), (_, right) in merged:
        if first <= top < last and left < width:
            for column in range(left + 1, min(right + 1, width)):
                rows[top - first][column] = rows[top - first][left]
    if not merged:
        # CSV keeps a merged cell as its text and then empty cells, above the names of its parts.
        for row, below in reversed(list(pairwise(rows))):
            for column in range(1, width):
                if not row[column] and below[column] and below[column - 1]:
                    row[column] = row[column - 1]
    return [" ".join(filter(None, cells)) for cells in zip(*rows, strict=True)]


def _refuse_data_as_header(name: str, grid: Grid, at: int, expected: Expected) -> None:
    is_aligned = len(grid[at]) == 1 and len(grid[at][0].split()) > 1
    rows = [" ".join(row).split() if is_aligned else row for row in grid[at:]]
    header, *below = ([cell.strip(PADDING) for cell in row] for row in rows)
    if _looks_like_data(header, below, expected):
        option = f"--no-header --delimiter {ALIGNED}" if is_aligned else "--no-header"
        raise DataError(
            f"{name}, row {at + 1}: the header holds numbers, such as "
            f"{shown(next(filter(_NUMBER.fullmatch, header)))}, like a row of data. {option} reads "
            f"it as data and calls the columns column_1, column_2 and so on; --header-row {at + 1} "
            "takes it as the names."
        )


def _looks_like_data(header: Sequence[str], below: Grid, expected: Expected) -> bool:
    numbers = list(filter(_NUMBER.fullmatch, header))
    if not numbers or expected.found_in(numbers) == len(numbers):
        return False
    words = {(at, cell) for at, cell in enumerate(header) if cell and not _NUMBER.fullmatch(cell)}
    if words and words <= {place for row in below for place in enumerate(row)}:
        return True
    # Years, and the 0, 1, 2 that pandas writes for columns without names, rise in even steps.
    if all(len(number) < 10 and number.isdecimal() for number in numbers):
        steps = {b - a for a, b in pairwise(map(int, numbers))}
        if len(steps) <= 1 and min(steps, default=1) > 0:
            return False
    return len(numbers) >= len(words) and expected.found_in(numbers) <= 1
