"""The cells of a decision table as they were typed, each with its address."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rulecraft.errors import ParameterError, ParseError
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike, shown_path
from rulecraft.tables.formats.grids import Sheet, read_sheets
from rulecraft.tables.formats.workbook import sheet_title
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import shown

_FIRST_DECLARATION = re.compile(r"(?i)\s*rulecraft\s+\d+\s*(?:#.*)?")
_ERRORS_SHOWN = 50


class Cell(NamedTuple):
    """Rows and columns count from 1. `place` names the file, and the sheet if it has several."""

    place: str
    row: int
    column: int
    text: str

    @property
    def address(self) -> str:
        letters, rest = "", self.column
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.row}"

    def error(self, message: str) -> ParseError:
        content = f" ({shown(self.text)})" if self.text else ""
        where = f"{self.place}, cell {self.address}{content}"
        return ParseError(f"{where}: {message}", self.place, self.row, self.column)


Row = list[Cell]


class Grid(NamedTuple):
    file: str
    sheets: list[list[Row]]  # The rows with content of each sheet that may hold the rules.
    declarations: list[Cell]  # A line of rule text each.


def read_grid(path: PathLike, options: ReadOptions) -> Grid:
    sheets = []
    declarations: list[Cell] = []
    every_sheet = read_sheets(path, options)
    chosen = None
    if options.sheet is not None:
        titles = [sheet.title for sheet in every_sheet if sheet.title is not None]
        if not titles:
            raise ParameterError(f"--sheet is for workbooks, and {shown_path(path)} is not one.")
        chosen = sheet_title(options.sheet, titles, shown_path(path))
    for sheet in every_sheet:
        rows = list(_rows(sheet))
        start = _start_of_declarations(rows)
        if start is not None and not declarations:
            rows, declarations = rows[:start], list(map(_as_line, rows[start:]))
        if rows and chosen in (None, sheet.title):
            sheets.append(rows)
    return Grid(shown_path(path), sheets, declarations)


def combined(file: str, errors: list[ParseError]) -> ParseError:
    """One error that lists all the bad cells."""
    errors = sorted({str(e): e for e in errors}.values(), key=lambda e: (e.file, e.line, e.column))
    first = errors[0]
    if len(errors) == 1:
        return first
    lines = [f"{file} has {counted(len(errors), 'error')}.", *map(str, errors[:_ERRORS_SHOWN])]
    return ParseError("\n".join(lines), first.file, first.line, first.column, tuple(errors))


def _rows(sheet: Sheet) -> Iterator[Row]:
    for number, texts in enumerate(sheet.rows, 1):
        if any(map(str.strip, texts)):
            yield [Cell(sheet.place, number, at, text) for at, text in enumerate(texts, 1)]


def _start_of_declarations(rows: list[Row]) -> int | None:
    """The version line, or the comments right above it."""
    lines = (at for at, row in enumerate(rows) if _FIRST_DECLARATION.fullmatch(_as_line(row).text))
    start = next(lines, None)
    while start and rows[start - 1][0].text.startswith("#") and _is_alone(rows[start - 1]):
        start -= 1
    return start


def _is_alone(row: Row) -> bool:
    return not any(cell.text for cell in row[1:])


def _as_line(row: Row) -> Cell:
    """A line that was split at its commas, for its length or for want of quotes, joined again."""
    texts = [cell.text for cell in row]
    while not texts[-1]:
        texts.pop()
    return row[0]._replace(text=" ".join(re.split(r"[\r\n]+", ",".join(texts))))
