"""Categories: matched to the known ones, or gathered from the column itself."""

import logging
import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from rulecraft.frames.scalars import listed_texts
from rulecraft.ir import Input
from rulecraft.ir.reading import boolean_levels
from rulecraft.support.counting import counted
from rulecraft.tables.cells.column import MISSING_WORDS, NA_WORDS, Cells, distinct, first, present
from rulecraft.tables.spellings import PADDING, Fold, by_spelling, shown, spelling_key

_EXAMPLES = 3


@dataclass(frozen=True)
class Unseen:
    """How many rows of a column hold a category that is not a known one."""

    column: str
    rows: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        markers = [text for text in self.examples if text and text.lower() in MISSING_WORDS]
        advice = f" --missing {shlex.quote(markers[0])} reads that as missing." if markers else ""
        return (
            f"In column {self.column!r}, {counted(self.rows, 'row')} had an unseen category, "
            f"such as {', '.join(map(shown, self.examples))}.{advice}"
        )


class TextReader:
    """Reads one column, and keeps count of the spellings it folds and of unseen categories."""

    def __init__(self, column: Input, has_schema: bool) -> None:
        self._name, self._known = column.name, dict.fromkeys(column.levels)
        self._has_schema = has_schema
        self._stated = {
            text: None if value is None else str(value)
            for text, value in listed_texts(column).items()
        }
        self._booleans = boolean_levels(column)
        self._folded: Counter[tuple[str, str | None]] = Counter()
        self._unseen_rows = 0
        self._examples: dict[str, None] = {}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return by_spelling(self._known)

    def read(self, cells: Cells) -> pa.ChunkedArray:
        is_boolean = pa.types.is_boolean(cells.values.type)
        if is_boolean and not self._booleans and (at := first(present(cells.values))) is not None:
            raise cells.fault(at, "is a boolean, but the rules expect text.")
        cells = cells.as_strings()
        written, codes = distinct(cells.values)
        counts = np.bincount(codes, minlength=len(written)).tolist()
        levels: dict[str, int] = {}
        indices: list[int | None] = []
        for code, text in enumerate(written):
            matches = self._matches(text, cells)
            if len(matches) > 1:
                raise cells.fault(
                    int((codes == code).argmax()),
                    f"could be {' or '.join(shown(str(match)) for match in matches)}. Correct it "
                    "in the file, or read it as a category of its own with --exact-text.",
                )
            value = matches[0]
            is_change = value != text and text not in self._stated and not is_boolean
            self._count(text, value, counts[code], is_change)
            indices.append(None if value is None else levels.setdefault(value, len(levels)))
        taken = pa.array([*indices, None], pa.int32()).take(codes)
        coded = pa.DictionaryArray.from_arrays(taken, pa.array(levels, pa.string()), safe=False)
        return pa.chunked_array([coded])

    def _matches(self, written: str, cells: Cells) -> Sequence[str | None]:
        """The categories that a cell may stand for, where None is missing."""
        text = written if self._has_schema else written.strip(PADDING)
        for candidate in (written, text):
            if candidate in self._stated:
                return [self._stated[candidate]]
            if candidate in self._known:
                return [candidate]
        if not text and not self._has_schema:
            return [None]
        if cells.options.fold_text is not False and spelling_key(text) in self._spellings:
            return self._spellings[spelling_key(text)]
        # A database that took yes and no for booleans exports them as true and false.
        is_literal = text.lower() in ("true", "false")
        if is_literal and self._booleans and (text.lower() == "true") in self._booleans:
            return [self._booleans[text.lower() == "true"]]
        return [None if is_na(text, cells, self._has_schema) else text]

    def _count(self, written: str, value: str | None, rows: int, is_change: bool) -> None:
        if value is None:
            if is_change and written.strip(PADDING) in NA_WORDS.difference(self._stated):
                self._folded[written, None] += rows
        elif value not in self._known:
            self._unseen_rows += rows
            if len(self._examples) < _EXAMPLES:
                self._examples[value] = None
        elif is_change:
            self._folded[written, value] += rows

    def folds(self) -> list[Fold]:
        return [Fold(self._name, *change, rows) for change, rows in self._folded.items()]

    def unseen(self) -> Unseen | None:
        rows = self._unseen_rows
        return Unseen(self._name, rows, tuple(self._examples)) if rows else None


def is_na(text: str, cells: Cells, has_schema: bool) -> bool:
    """Whether a text means missing. A file with a schema has a null of its own for that."""
    return text in NA_WORDS and not (has_schema or cells.options.keep_na)


def category_counts(cells: Cells, trims: bool) -> Counter[str]:
    written, codes = distinct(cells.as_strings().values)
    counts: Counter[str] = Counter()
    for text, rows in zip(written, np.bincount(codes).tolist(), strict=False):
        counts[text.strip(PADDING) if trims else text] += rows
    if trims:
        del counts[""]
    return counts


def common_spellings(cells: Cells, counts: Counter[str]) -> list[str]:
    """The column's categories: a stray spelling joins the common one, and two common ones stop."""
    if cells.options.fold_text is False:
        return list(counts)
    levels, rows = [], counts.total()
    for group in by_spelling(counts).values():
        common = max(group, key=counts.__getitem__)
        levels.append(common)
        _note_punctuation(cells.name, common, counts)
        for other in group:
            if not cells.options.fold_text and not _joins(other, common, counts, rows):
                written = cells.as_strings().values.to_pylist()
                at = next(i for i, t in enumerate(written) if t and other in (t, t.strip(PADDING)))
                raise cells.fault(
                    at,
                    f"({counted(counts[other], 'row')}) and {shown(common)} "
                    f"({counted(counts[common], 'row')}) differ only in case, width or spacing. "
                    "--fold-text joins them, and --exact-text keeps them apart.",
                )
    return levels


def _joins(other: str, common: str, counts: Counter[str], rows: int) -> bool:
    # An accent may be stored with its letter or after it. The two look the same, so they join.
    if unicodedata.normalize("NFC", other) == unicodedata.normalize("NFC", common):
        return True
    # Two rare spellings cannot show which is the slip, and little depends on the choice.
    is_rare = counts[other] <= 2 and counts[other] * 20 <= rows
    return is_rare or _is_stray(other, common, counts)


def _note_punctuation(column: str, text: str, counts: Counter[str]) -> None:
    bare = text.rstrip(".,;。、")
    if bare != text and bare in counts and _is_stray(text, bare, counts):
        logging.getLogger("rulecraft").warning(
            f"In column {column!r}, {shown(text)} ({counted(counts[text], 'row')}) stays a "
            f"category of its own, though it may be a slip for {shown(bare)}."
        )


def _is_stray(other: str, common: str, counts: Counter[str]) -> bool:
    # A small table cannot show a tenfold difference, so there a row or two may be a slip.
    ratio = 3 if counts[other] <= 2 else 10
    return counts[other] * ratio <= counts[common]
