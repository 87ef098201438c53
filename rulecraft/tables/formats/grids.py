"""A small file as grids of cells, for a reader that finds its own way around them."""

import csv
from pathlib import Path
from typing import NamedTuple

from rulecraft.errors import DataError, LimitError
from rulecraft.support import limits
from rulecraft.support.files import PathLike
from rulecraft.tables.formats.delimited import DELIMITERS, stated_delimiter
from rulecraft.tables.formats.dialect import Dialect
from rulecraft.tables.formats.header import HEADER_SEARCH_ROWS
from rulecraft.tables.formats.opening import is_workbook, local_file
from rulecraft.tables.formats.source import is_undecoded, not_text, open_text
from rulecraft.tables.formats.workbook import read_workbook
from rulecraft.tables.options import ReadOptions


class Sheet(NamedTuple):
    title: str | None  # None for delimited text.
    place: str  # What messages call it.
    rows: list[list[str]]


def read_sheets(path: PathLike, options: ReadOptions) -> list[Sheet]:
    """Every sheet of a workbook, or the one grid of delimited text."""
    with local_file(path) as (file, name, start):
        if is_workbook(file, start):
            return [
                Sheet(title, f"{name}, sheet {title!r}", rows)
                for title, rows in read_workbook(file, name).items()
            ]
        return [Sheet(None, name, _delimited_rows(file, name, options))]


def _delimited_rows(file: Path, name: str, options: ReadOptions) -> list[list[str]]:
    with open_text(file, name, options.encoding) as stream:
        text = stream.read(limits.RULE_TEXT_BYTES + 1)
    if len(text) > limits.RULE_TEXT_BYTES:
        raise LimitError(f"{name} is larger than the limit of {limits.RULE_TEXT_BYTES >> 20} MiB.")
    if is_undecoded(text) or "\0" in text:
        raise DataError(f"{name}: {not_text(options.encoding)}")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    top = "\n".join(text.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS])
    stated = stated_delimiter(top, options)
    dialects = map(Dialect.named, [stated] if stated else DELIMITERS)
    dialect = max(dialects, key=lambda each: _usual_width(each.rows(top)))
    if (start := dialect.runaway_quote(dialect.unpadded(text))) is not None:
        row = len(dialect.rows(dialect.unpadded(text)[:start] + "?"))
        raise DataError(f"{name}, row {row}: a quote is never closed.")
    return dialect.rows(text)


def _usual_width(rows: list[list[str]]) -> int:
    """The right delimiter gives the most cells in rows of one length, a single cell aside."""
    widths = [len(row) for row in rows if len(row) > 1]
    return max((width * widths.count(width) for width in set(widths)), default=0)
