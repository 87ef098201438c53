"""Rows below the header that are no data: empty ones, totals, notes, units and ragged rows."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulecraft.errors import DataError
from rulecraft.support.counting import counted
from rulecraft.tables.formats.header import Expected
from rulecraft.tables.formats.source import Batch, Mask, among
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.searching import ends_in_digit, literal
from rulecraft.tables.spellings import PADDING, shown, spelling_key

_SPACE = f"[{literal(PADDING)}]*"
_EMPTY = f"^{_SPACE}$"
_UNIT_WORDS = (
    "[$€£¥₩₹%％円℃°]|°[cf]|[千万億]円|百万円|[歳個人件回]|usd|eur|gbp|jpy|[mk]?g|[mck]?m|ml|lbs?"
    "|kwh?|years?|days?|hours?|min|sec"
)
_UNIT = re.compile(rf"(?i){_UNIT_WORDS}|[(（\[](?:{_UNIT_WORDS}|[^\d\s]{{1,3}})[)）\]]")
_TOTAL = (
    r"(?:grand |sub[ -]?)?totals?|sum|summe|gesamt(?:summe)?|totale|totaal|итого|합계"
    rf"|(?:総?合|総|小|中|累|总)?{_SPACE}[計计]"
)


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
        skipped = {}
        # In a single column, a blank line is how a database writes a missing value.
        if len(self.headers) > 1:
            left_out[list(shape.blank)] = True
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
            self.is_at_top = False
            if not (empty[0] or self.options.no_header) and (reason := self._subheading(batch)):
                odd[0] = reason
        after_empty = np.append(self.last_was_empty, empty)
        self.last_was_empty = bool(after_empty[-1])
        alone = after_empty[:-1] & (len(self.headers) > 2)
        if alone.any():
            alone &= sum(np.asarray(column.is_valid(), np.int32) for column in batch.columns) == 1
        for at in np.flatnonzero((suspects | alone) & ~empty).tolist():
            if reason := self._oddity(batch, at, bool(suspects[at]), bool(alone[at])):
                odd[at] = reason
        return odd

    def _subheading(self, batch: Batch) -> str | None:
        """Why the row right below the header belongs to it, if it does."""
        row = self._row(batch, 0)
        if "-" not in self.known and not "".join(row).strip("-="):
            return ": the row below the header holds nothing but dashes"
        cells = {at: cell for at, cell in enumerate(row) if cell.strip("-")}
        if len(row) == 1 or not cells or not all(map(_UNIT.fullmatch, cells.values())):
            return None
        if any(cell in self.known or cell in self.options.missing for cell in cells.values()):
            return None
        at, unit = next(iter(cells.items()))
        if all(self._recurs(batch, at) for at in cells):
            return None
        return f", column {self.headers[at]!r}: {shown(unit)} below the header looks like a unit"

    def _recurs(self, batch: Batch, at: int) -> bool:
        """Whether a column's first cell is a category, such as a currency, that others share."""
        column = batch.columns[at]
        return bool(pc.any(pc.equal(column[1:], column[0])).as_py())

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
    # A cell that ends in a digit is neither, which spares numbers and identifiers the patterns.
    doubtful = ~ends_in_digit(cells)
    if header[-1:].isdigit():
        doubtful |= np.asarray(pc.ends_with(cells, header).fill_null(False), bool)
    coded = cells.filter(doubtful).dictionary_encode(null_encoding="encode")
    words = f"(?i)^{_SPACE}(?:{literal(header[:200])}|(?:{_TOTAL})[:：]?){_SPACE}$"
    for mask, pattern in ((is_empty, _EMPTY), (is_suspect, words)):
        matches = pc.match_substring_regex(coded.dictionary.fill_null(""), pattern)
        mask[doubtful] = np.asarray(matches.take(coded.indices), bool)
    return is_empty, is_suspect & ~is_empty
