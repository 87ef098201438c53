"""Decision tables on disk. A workbook has a sheet for the declarations; CSV has them at the end."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from rulecraft.decision_tables.columns import Role
from rulecraft.decision_tables.writing import DecisionTable
from rulecraft.errors import LimitError, ParameterError
from rulecraft.support.files import PathLike, replacing, shown_path, standard_output, write_all
from rulecraft.tables.excel import (
    CELL_CHARACTERS,
    SHEET_COLUMNS,
    SHEET_ROWS,
    TEXT_FORMAT,
    new_workbook,
    write_text,
)

_WIDTHS = (8, 48)
# Excel takes a list of choices of up to this many characters.
_CHOICE_CHARACTERS = 255
_TEST_COLOUR, _RESULT_COLOUR, _OTHER_COLOUR = "#DDEBF7", "#E2EFDA", "#EDEDED"
_COLOURS: dict[Role, str] = {
    "test": _TEST_COLOUR,
    "condition": _TEST_COLOUR,
    "decision": _RESULT_COLOUR,
    "output": _RESULT_COLOUR,
    "points": _RESULT_COLOUR,
}
_HELP = (
    ("A row is a rule", "It applies when every blue cell in it holds."),
    (
        "Their order",
        "The first rule that applies decides. In a scorecard, each one adds its points.",
    ),
    ("A dash, or nothing", "Any value. A last row with no test takes all that is left."),
    ("<= 5", "Also <, > and >=, with a number, a date or a calculation such as 2 * income."),
    ("2..5", "From 2 to 5, both included."),
    ("> 2 and <= 5", "Above 2, up to 5."),
    ("a, b", "One of these values."),
    ("not (a, b)", "Any other value, but not a missing one."),
    ("<= 5 or missing", "A missing value passes a test only where the cell says so."),
    ('"a, b"', "Quotes make one text of it."),
    ("starts with 90", "Also ends with, and contains."),
    ("A new column", "Give it the name of an input on the Declarations sheet."),
    ("Reading it back", "rulecraft import policy.xlsx -o policy.rules"),
)


def save_table(table: DecisionTable, path: PathLike | None) -> None:
    """Write a workbook or CSV, by the extension, or CSV to standard output for None."""
    if path is None:
        write_all(standard_output(), _as_csv(table).encode())
        return
    suffix = Path(path).suffix.lower()
    if suffix not in (".xlsx", ".csv", ""):
        raise ParameterError(f"Cannot write {shown_path(path)}. A table is .xlsx or .csv.")
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix == ".xlsx":
            _write_workbook(table, file)
        else:
            # Without a byte-order mark, Excel takes CSV to be in the computer's own encoding.
            text = _as_csv(table)
            file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _as_csv(table: DecisionTable) -> str:
    padding = [""] * (len(table.headers) - 1)
    rows = [table.headers, *table.rows, *([line, *padding] for line in ("", *table.declarations))]
    # A spreadsheet may split at these too, and so start a cell in the middle of one.
    has_delimiters = any(";" in cell or "\t" in cell for row in rows for cell in row)
    text = io.StringIO()
    csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_ALL if has_delimiters else csv.QUOTE_MINIMAL
    ).writerows(rows)
    return text.getvalue()


def _write_workbook(table: DecisionTable, file: BinaryIO) -> None:
    if len(table.rows) >= SHEET_ROWS or len(table.headers) > SHEET_COLUMNS:
        raise LimitError(
            f"A sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns. Write .csv."
        )
    with new_workbook(file) as book:
        text = book.add_format(TEXT_FORMAT | {"valign": "top", "text_wrap": True})
        _fill_rules(book, book.add_worksheet("Rules"), table, text)
        declarations = book.add_worksheet("Declarations")
        declarations.set_column(0, 0, 120, text)
        _fill(declarations, [list(_cut_to_fit(line)) for line in table.declarations], text)
        guide = book.add_worksheet("How to edit")
        guide.set_column(0, 0, 22)
        guide.set_column(1, 1, 80)
        _fill(guide, _HELP, text)


def _fill_rules(book: Any, sheet: Any, table: DecisionTable, text: Any) -> None:
    for at, (column, header) in enumerate(zip(table.columns, table.headers, strict=True)):
        colour = _COLOURS.get(column.role, _OTHER_COLOUR)
        heading = book.add_format(TEXT_FORMAT | {"bold": True, "bottom": 1, "bg_color": colour})
        write_text(sheet, 0, at, header, heading)
        widest = max(map(_width, [header, *(row[at] for row in table.rows)]))
        # The column's format reaches the rows that are added later.
        sheet.set_column(at, at, min(max(widest + 2, _WIDTHS[0]), _WIDTHS[1]), text)
        if column.role == "decision" and _can_be_offered(table.labels):
            choices = {"validate": "list", "source": table.labels, "show_error": False}
            sheet.data_validation(1, at, SHEET_ROWS - 1, at, choices)
    _fill(sheet, table.rows, text, first_row=1)
    sheet.freeze_panes(1, 1)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.ignore_errors({"number_stored_as_text": f"A1:XFD{SHEET_ROWS}"})


def _fill(sheet: Any, rows: Sequence[Sequence[str]], text: Any, first_row: int = 0) -> None:
    for number, row in enumerate(rows, first_row):
        for at, cell in enumerate(row):
            if cell:
                write_text(sheet, number, at, cell, text)


def _width(cell: str) -> int:
    return len(cell) + sum(character > "\u2e7f" for character in cell)


def _can_be_offered(labels: Sequence[str]) -> bool:
    """The choices are stored as a formula, so only plain words go there."""
    listed = ",".join(labels)
    return len(listed) <= _CHOICE_CHARACTERS and re.fullmatch(r"\w[\w ,]*", listed) is not None


def _cut_to_fit(line: str) -> Iterator[str]:
    """A long list of values goes on in the next cell, in place of a comma."""
    while len(line) > CELL_CHARACTERS and (cut := line.rfind(",", 0, CELL_CHARACTERS)) > 0:
        yield line[:cut]
        line = line[cut + 1 :]
    yield line
