"""Where the data lies in a grid made for people: the header, and rows that are no data."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulecraft.errors import DataError
from rulecraft.support.counting import counted
from rulecraft.tables.formats.source import Batch, Mask, among
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.searching import ends_in_digit, literal
from rulecraft.tables.spellings import PADDING, shown, spelling_key

HEADER_SEARCH_ROWS = 100

_SPACE = f"[{literal(PADDING)}]*"
_EMPTY = f"^{_SPACE}$"
_FIGURES = re.compile(r"[-+\s.,]*\d[-\d\s.,/:]*")
_TOTAL = (
    r"(?:grand |sub[ -]?)?totals?|sum|summe|gesamt(?:summe)?|totale|totaal|итого|합계"
    rf"|(?:総?合|総|小|中|累|总)?{_SPACE}[計计]"
)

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
        at = options.header_row - 1
        return at if at < len(grid) and filled(grid[at]) else None
    grid = grid[:HEADER_SEARCH_ROWS]
    # The first cell counts even if empty: an index column often has no name.
    sizes = [filled(row) and 1 + filled(row[1:]) for row in grid]
    if not any(sizes):
        return None
    ranked = sorted(filter(None, sizes))
    usual = ranked[(len(ranked) - 1) * 3 // 4]
    enough = usual - usual // 4
    first_full = next(at for at, size in enumerate(sizes) if size >= enough)
    found = {at: expected.found_in(grid[at]) for at in range(first_full + 1)}
    # Details of an export may fill rows too. But a value that is also a name makes no header.
    for at, row in enumerate(grid[first_full + 1 :], first_full + 1):
        names = 0 if any(map(_FIGURES.fullmatch, row)) else expected.found_in(row)
        if names > found[first_full] and not _shares_cells(row, grid):
            found[at] = names
    # A title or a note may hold a column's name too, but it leaves most of its row empty.
    return max(found, key=lambda at: (found[at], min(sizes[at], enough), -at))


def _shares_cells(row: Sequence[str], grid: Grid) -> bool:
    cells = {(at, cell) for at, cell in enumerate(row) if cell.strip(PADDING)}
    return any(other != row and not cells.isdisjoint(enumerate(other)) for other in grid)


def read_header(name: str, grid: Grid, at: int | None, options: ReadOptions) -> list[str]:
    if at is None:
        where = f"Row {options.header_row} of {name}" if options.header_row else name
        raise DataError(f"{where} is empty: there are no column names.")
    if options.header_row is None and any(map(filled, grid[:at])):
        logging.getLogger("rulecraft").info(
            f"{name}: the header is row {at + 1}; what is above it is left out."
        )
    return [cell.strip(PADDING) for cell in grid[at]]


@dataclass(frozen=True)
class Shape:
    """What a batch's cells no longer show, by position in the batch."""

    blank: Collection[int] = ()  # Lines with nothing on them, not even separators.
    ragged: Mapping[int, int] = field(default_factory=dict)  # How many cells each row had.


class RowScreen:
    """Leaves out empty rows, and stops at odd ones: totals, notes, headers and ragged rows.

    It judges a row by its own cells and the row above, so batch boundaries play no part.
    """

    def __init__(
        self, name: str, headers: list[str], expected: Expected, options: ReadOptions
    ) -> None:
        self.name, self.headers, self.options = name, headers, options
        self.known = expected.values
        self.last_was_empty, self.is_at_top = False, True

    def apply(self, batch: Batch, shape: Shape) -> Batch:
        left_out = among(batch.rows, self.options.skip_rows)
        empty, suspects = self._first_cells(batch)
        empty[list(shape.ragged)] = False
        odd = {at: self._ragged(batch, at, cells) for at, cells in shape.ragged.items()}
        odd |= self._odd_rows(batch, empty, suspects)
        odd = {at: reason for at, reason in odd.items() if not left_out[at]}
        if odd and self.options.odd_rows is None:
            raise self._stop(batch, *min(odd.items()))
        left_out[list(shape.blank)] = True
        skipped = {}
        # In a single column, an empty cell that is not a blank line can only be a missing value.
        if not self.options.keep_empty_rows and len(self.headers) > 1:
            skipped["empty row"] = int((empty & ~left_out).sum())
            left_out |= empty
        if self.options.odd_rows == "skip":
            skipped["odd row"] = len(odd)
            left_out[list(odd)] = True
        return replace(batch.where(~left_out), skipped=skipped)

    def _first_cells(self, batch: Batch) -> tuple[Mask, Mask]:
        """The rows with no filled cell, and those whose first is a header or a word for total."""
        empty, suspects = np.zeros((2, len(batch.rows)), bool)
        remaining = np.arange(len(batch.rows))
        for header, column in zip(self.headers, batch.columns, strict=True):
            if not len(remaining):
                break
            cells = column if len(remaining) == len(column) else column.take(remaining)
            is_empty, is_suspect = _screened(cells.combine_chunks(), header)
            suspects[remaining[is_suspect]] = True
            remaining = remaining[is_empty]
        empty[remaining] = True
        return empty, suspects

    def _odd_rows(self, batch: Batch, empty: Mask, suspects: Mask) -> dict[int, str]:
        """Rows that do not look like data, each with the end of a message that says why."""
        odd = {}
        if self.is_at_top and len(empty):
            self.is_at_top, row = False, self._row(batch, 0)
            if not empty[0] and "-" not in self.known and not "".join(row).strip("-="):
                odd[0] = ": the row below the header holds nothing but dashes"
        after_empty = np.append(self.last_was_empty, empty)
        self.last_was_empty = bool(after_empty[-1])
        alone = after_empty[:-1] & (len(self.headers) > 2)
        if alone.any():
            alone &= sum(np.asarray(column.is_valid(), np.int32) for column in batch.columns) == 1
        for at in np.flatnonzero((suspects | alone) & ~empty).tolist():
            if reason := self._oddity(batch, at, bool(suspects[at]), bool(alone[at])):
                odd[at] = reason
        return odd

    def _oddity(self, batch: Batch, at: int, is_suspect: bool, is_alone: bool) -> str | None:
        row = self._row(batch, at)
        first = next((position for position, cell in enumerate(row) if cell), 0)
        label, rest = row[first], [cell for cell in row[first + 1 :] if cell.strip("-")]
        place = f", column {self.headers[first]!r}: {shown(label)}"
        if is_suspect and spelling_key(label) == spelling_key(self.headers[first]):
            repeats = list(map(spelling_key, row)) == list(map(spelling_key, self.headers))
            return f"{place} starts a repeat of the header" if repeats else None
        if label in self.known:
            return None
        if is_suspect and rest and all(any(map(str.isdigit, cell)) for cell in rest):
            return f"{place} looks like the start of a totals row"
        if is_alone and any(map(str.isalpha, label)):
            return f"{place} stands alone below an empty row, like a note"
        return None

    def _ragged(self, batch: Batch, at: int, cells: int) -> str:
        return (
            f": the row that starts with {shown(batch.columns[0][at].as_py() or '')} has "
            f"{counted(cells, 'cell')}, but the header has {len(self.headers)}, "
            f"up to column {self.headers[-1]!r}"
        )

    def _row(self, batch: Batch, at: int) -> list[str]:
        return [(column[at].as_py() or "").strip(PADDING) for column in batch.columns]

    def _stop(self, batch: Batch, at: int, reason: str) -> DataError:
        row = batch.rows[at]
        return DataError(
            f"{self.name}, row {row}{reason}. Leave it out with --skip-rows {row}, leave out all "
            "such rows with --odd-rows skip, or read them as data with --odd-rows keep."
        )


def _screened(cells: pa.Array, header: str) -> tuple[Mask, Mask]:
    """Which cells are empty, and which are the header or a word for total."""
    is_empty, is_suspect = np.zeros((2, len(cells)), bool)
    # Numbers and identifiers are ruled out at a glance.
    doubtful = ~ends_in_digit(cells)
    if header[-1:].isdigit():
        doubtful |= np.asarray(pc.ends_with(cells, header).fill_null(False), bool)
    coded = cells.filter(doubtful).dictionary_encode(null_encoding="encode")
    words = f"(?i)^{_SPACE}(?:{literal(header[:200])}|(?:{_TOTAL})[:：]?){_SPACE}$"
    for mask, pattern in ((is_empty, _EMPTY), (is_suspect, words)):
        matches = pc.match_substring_regex(coded.dictionary.fill_null(""), pattern)
        mask[doubtful] = np.asarray(matches.take(coded.indices), bool)
    return is_empty, is_suspect & ~is_empty
