"""Reading a column as its input states, and finding what an input should state.

An input may list cells that mean missing, and other spellings of its values. Generated code and
SQL know nothing else about a file, so whatever reading a training file changed is listed there.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from rulecraft.frames.scalars import PLAIN_NUMBER, Misfit, iso_day, listed_texts, plain_number
from rulecraft.ir import Input, Value
from rulecraft.tables.cells.column import FEW_VALUES, MISSING_WORDS, Cells, first, matching, nulled
from rulecraft.tables.searching import holds_only, may_hold
from rulecraft.tables.spellings import shown

Reader = Callable[[Cells], pa.ChunkedArray]

_ROWS_SEARCHED = 4096
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"


def read_as_stated(read: Reader, column: Input, cells: Cells) -> pa.ChunkedArray:
    """Read a column of numbers, dates or booleans, with the input's markers and spellings."""
    # Markers such as NA need no look-up, since the readers take them as missing anyway.
    listed = {
        text: value
        for text, value in listed_texts(column).items()
        if value is not None or text.strip().lower() not in MISSING_WORDS
    }
    if not listed or not _holds_text(cells.values.type):
        return without_value_markers(read(cells), column)
    written = cells.values.cast(pa.string())
    found = pc.index_in(written, pa.array(list(listed)))
    values = read(replace(cells, values=nulled(written, found.is_valid())))
    values = pc.coalesce(values, pa.array(list(listed.values()), values.type).take(found))
    return without_value_markers(values, column)


def without_value_markers(values: pa.ChunkedArray, column: Input) -> pa.ChunkedArray:
    """Null for the markers that are values of the input's type, such as -999."""
    for marker in column.missing:
        if not isinstance(marker, str):
            values = nulled(values, pc.equal(values, marker))
    return values


def stating(column: Input, cells: Cells, typed: pa.ChunkedArray, has_schema: bool) -> Input:
    """The input, listing what reading changed on the way from the cells to the typed values."""
    if not (_holds_text(cells.values.type) or cells.options.missing):
        return column
    written = cells.values.cast(pa.string())
    gaps = written.filter(typed.is_null()).unique().to_pylist()
    # A loader may keep an empty cell as empty text. It never does so with a null in a schema.
    texts = {text or "" for text in gaps if text is not None or not has_schema}
    missing = tuple(dict.fromkeys(_marker(text, column) for text in sorted(texts)))
    if typed.null_count:
        written, typed = written.filter(typed.is_valid()), typed.drop_null()
    if column.type == "number" and (grouped := _grouped_by_points(written, typed)):
        logging.getLogger("rulecraft").warning(
            f"In column {column.name!r}, the point in {shown(grouped)} marks thousands. Tell other "
            "programs that load this file so, or they will read a fraction."
        )
    spellings = _spellings(column, written, typed, has_markers=any(texts))
    return msgspec.structs.replace(column, missing=missing, spellings=spellings)


def _holds_text(kind: pa.DataType) -> bool:
    types = pa.types
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _marker(text: str, column: Input) -> Value:
    """A marker such as -999 is listed as a number, since a loader makes one of it."""
    try:
        if column.type == "number":
            return plain_number(text)
        return iso_day(text) if column.type == "date" else text
    except Misfit:
        return text


def _grouped_by_points(written: pa.ChunkedArray, typed: pa.ChunkedArray) -> str | None:
    """A cell such as 3.750 that was read as 3750. One decimal point shows that there is none."""
    for chunk_start in range(0, len(written), _ROWS_SEARCHED):
        part = written.slice(chunk_start, _ROWS_SEARCHED)
        at = first(matching(part, r" *[+-]?\d+\.\d+ *"))
        if at is not None:
            text = str(part[at].as_py())
            return None if float(text) == typed[chunk_start + at].as_py() else text
        if chunk_start == 0 and not may_hold(written.chunks, "."):
            break
    return None


def _spellings(
    column: Input, written: pa.ChunkedArray, typed: pa.ChunkedArray, has_markers: bool
) -> tuple[tuple[str, Value], ...]:
    if column.type in ("number", "date"):
        return _odd_spellings(written, typed)
    texts = written.unique()
    if column.type == "text":
        is_level = pc.is_in(texts, pa.array(column.levels, pa.string()))
        return _meanings(texts.filter(pc.invert(is_level)), written, typed)
    pairs = _meanings(texts, written, typed)
    # One odd cell makes a loader keep the whole column as text, its plain cells too.
    is_plain = all(text.lower() in ("true", "false") for text, _ in pairs)
    return () if is_plain and not has_markers else pairs


def _odd_spellings(
    written: pa.ChunkedArray, typed: pa.ChunkedArray
) -> tuple[tuple[str, Value], ...]:
    """The numbers or dates that only rulecraft's reader knows, if they are few enough to list."""
    is_number = typed.type == pa.float64()
    if is_number and holds_only(written.chunks, "0123456789.+-eE"):
        return ()
    texts = written.unique()
    trimmed = pc.utf8_trim(texts, " ")
    is_odd = ~matching(trimmed, PLAIN_NUMBER if is_number else _ISO_DATE)
    if is_number and _grouped_by_points(written, typed):
        is_odd |= matching(trimmed, r".*\..*")
    if is_odd.sum() > FEW_VALUES:
        return ()
    if is_odd.any() or not is_number:
        return _meanings(texts.filter(is_odd), written, typed)
    # Polars keeps numbers with spaces round them as text. One spelling is enough to say that
    # this input's numbers may arrive so.
    return _meanings(texts.filter(pc.not_equal(texts, trimmed))[:1], written, typed)


def _meanings(
    texts: pa.Array, written: pa.ChunkedArray, typed: pa.ChunkedArray
) -> tuple[tuple[str, Value], ...]:
    """Each text with the value that it was read as, sorted by text."""
    if not len(texts):
        return ()
    rows = pc.index_in(texts, written)
    return tuple(sorted(zip(texts.to_pylist(), typed.take(rows).to_pylist(), strict=True)))
