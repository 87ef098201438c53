"""Inputs for columns that no rules declare."""

import logging
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from rulecraft.ir import Input, InputType
from rulecraft.tables.cells.column import NA_WORDS
from rulecraft.tables.cells.guessing import guess_type
from rulecraft.tables.cells.text import category_counts, common_spellings, is_na
from rulecraft.tables.opened import OpenTable
from rulecraft.tables.spellings import PADDING, Fold

_log = logging.getLogger("rulecraft")
_IDENTIFIER_SHARE = 0.8
# Values are often distinct by chance in a short column. With this margin, a column needs at least
# ten rows to count as one of identifiers.
_IDENTIFIER_MARGIN = 2


def named_columns(table: OpenTable, but: Collection[int]) -> list[int]:
    """The positions of the columns that have a header or a --type. No header may be repeated."""
    headers = table.headers
    left_out = headers.unnamed.difference(table.given_types).union(but)
    positions = [at for at in range(len(headers.names)) if at not in left_out]
    for at in positions:
        headers.find(headers.names[at])
    return positions


def log_unnamed(table: OpenTable, but: Collection[int]) -> None:
    """Say which columns with content `named_columns` leaves out."""
    names, batch = table.headers.names, table.whole()
    for at in sorted(table.headers.unnamed - {*but, *table.given_types}):
        if batch.columns[at].null_count < len(batch.rows):
            _log.warning(
                f"Left out column {at + 1}, which has no header. --type {names[at]}=TYPE keeps it."
            )


def column_type(table: OpenTable, at: int) -> InputType:
    cells = table.cells(table.whole(), at, is_guess=True)
    return table.given_types.get(at) or guess_type(cells, table.source.has_schema)


def guess_input(table: OpenTable, at: int, kind: InputType | None = None) -> Input:
    name, kind = table.headers.names[at], kind or column_type(table, at)
    if kind != "text":
        return Input(name, kind)
    cells = table.cells(table.whole(), at, is_guess=True)
    counts = category_counts(cells, not table.source.has_schema)
    markers = tuple(text for text in counts if is_na(text, cells, table.source.has_schema))
    for marker in markers:
        _log.warning(str(Fold(name, marker, None, counts.pop(marker))))
    # Two identifiers that differ only in case are different, so they are not joined.
    if hardly_repeat(len(counts), counts.total()) and not table.options.fold_text:
        return Input(name, kind, tuple(counts), missing=markers)
    return Input(name, kind, tuple(common_spellings(cells, counts)), missing=markers)


def is_identifier(table: OpenTable, at: int) -> bool:
    """Whether nearly every row of a text column has a value of its own."""
    tally = pc.value_counts(table.cells(table.whole(), at).as_strings().values.drop_null())
    texts = pc.utf8_trim(tally.field("values"), PADDING)
    is_value = pc.invert(pc.is_in(texts, pa.array(["", *NA_WORDS])))
    rows = pc.sum(tally.field("counts").filter(is_value), min_count=0).as_py()
    return hardly_repeat(len(texts.filter(is_value).unique()), rows)


def hardly_repeat(values: int, rows: int) -> bool:
    """Whether so many distinct values in so many rows make a column one of identifiers."""
    return values >= _IDENTIFIER_SHARE * rows + _IDENTIFIER_MARGIN
