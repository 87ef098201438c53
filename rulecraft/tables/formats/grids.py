"""A small file as grids of cells, for a reader that finds its own way around them."""

import csv
import re
import zipfile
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

# A cell with a formula and no value. With t="str", its result is the empty text.
_UNSAVED_RESULT = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)


class Sheet(NamedTuple):
    title: str | None  # None for delimited text.
    place: str  # What messages call it.
    rows: list[list[str]]


def read_sheets(path: PathLike, options: ReadOptions) -> list[Sheet]:
    """Every sheet of a workbook, or the one grid of delimited text."""
    with local_file(path) as (file, name, start):
        if is_workbook(file, start):
            sheets = read_workbook(file, name)
            _refuse_unsaved_results(file, name)
            return [Sheet(title, f"{name}, sheet {title!r}", sheets[title]) for title in sheets]
        return [Sheet(None, name, _delimited_rows(file, name, options))]


def _refuse_unsaved_results(file: Path, name: str) -> None:
    """Scripts save formulas without their results, and such a cell would pass for an empty one."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        for part in archive.infolist():
            is_sheet = part.filename.startswith("xl/worksheets/")
            if is_sheet and part.file_size > limits.RULE_TEXT_BYTES:
                raise _too_large(name)
            if is_sheet and (found := _UNSAVED_RESULT.search(archive.read(part))):
                raise DataError(
                    f"{name}, cell {found[1].decode()}: this formula was saved without its "
                    "result. Type the value, or save the file from a spreadsheet."
                )


def _too_large(name: str) -> LimitError:
    return LimitError(f"{name} is larger than the limit of {limits.RULE_TEXT_BYTES >> 20} MiB.")


def _delimited_rows(file: Path, name: str, options: ReadOptions) -> list[list[str]]:
    with open_text(file, name, options.encoding) as stream:
        text = stream.read(limits.RULE_TEXT_BYTES + 1)
    if len(text) > limits.RULE_TEXT_BYTES:
        raise _too_large(name)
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
