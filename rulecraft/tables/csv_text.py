"""Rows as CSV. Arrow's own writer quotes all text, and formats each repeat of a value anew."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulecraft.errors import UnsupportedError
from rulecraft.tables.formulas import escape_formulas
from rulecraft.tables.searching import may_hold

_SAMPLE = 2048
# A spreadsheet may split at any usual delimiter, and so start a cell in the middle of one.
_NEED_QUOTES = '",;\t\r\n'


@dataclass(frozen=True)
class CsvText:
    delimiter: str
    verbatim: bool

    def lines(self, table: pa.Table) -> tuple[memoryview, int]:
        """The rows, and how many cells were escaped. A double reads back exactly."""
        if not len(table):
            return memoryview(b""), 0
        columns = zip(table.column_names, table.columns, strict=True)
        fields, escaped = zip(*(self._fields(*column) for column in columns), strict=True)
        # A blank line would read back as no row at all.
        missing = '""' if len(fields) == 1 else ""
        rows = pc.binary_join_element_wise(
            *fields, self.delimiter, null_handling="replace", null_replacement=missing
        )
        lines = pc.binary_join_element_wise(rows, "", "\n")
        _, offsets, content = lines.buffers()
        return memoryview(content)[: np.frombuffer(offsets, np.int32)[len(lines)]], sum(escaped)

    def _fields(self, name: str, column: pa.ChunkedArray) -> tuple[pa.Array, int]:
        values = column.combine_chunks()
        is_double = values.type == pa.float64()
        if is_double and len(values.slice(0, _SAMPLE).unique()) < _SAMPLE // 2:
            values = values.dictionary_encode()
        is_coded = pa.types.is_dictionary(values.type)
        texts, escaped = as_text(name, values.dictionary if is_coded else values), None
        if not is_double:
            if not self.verbatim:
                texts, escaped = escape_formulas(texts)
            texts = _quoted(texts)
        if is_coded:
            texts = texts.take(values.indices)
            escaped = None if escaped is None else escaped.take(values.indices)
        return texts, 0 if escaped is None else escaped.true_count


def _quoted(texts: pa.Array) -> pa.Array:
    special = pc.equal(pc.binary_length(texts), 0)
    if may_hold([texts], _NEED_QUOTES):
        special = pc.or_(special, pc.match_substring_regex(texts, f"[{_NEED_QUOTES}]"))
    if not special.true_count:
        return texts
    doubled = pc.replace_substring(texts, '"', '""')
    return pc.if_else(special, pc.binary_join_element_wise('"', doubled, '"', ""), texts)


def as_text(name: str, values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.string())
    except pa.ArrowException:
        raise UnsupportedError(
            f"Column {name!r} holds {values.type}, which only a .parquet output can keep."
        ) from None
