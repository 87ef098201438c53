"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from rulecraft.errors import DataError, FileError, did_you_mean
from rulecraft.ir.spelling import spell_number
from rulecraft.tables.formats.header import (
    HEADER_SEARCH_ROWS,
    Expected,
    filled,
    header_index,
    read_header,
)
from rulecraft.tables.formats.odd_rows import RowScreen, Shape
from rulecraft.tables.formats.source import Batch, ErrorValue, Source, StoredNumber, rows_per_batch
from rulecraft.tables.options import ReadOptions


def open_workbook(path: Path, name: str, expected: Expected, options: ReadOptions) -> Source:
    with _opened(path, name) as book:
        title, sheet = _chosen_sheet(book, name, expected, options)
        if len(book.sheet_names) > 1:
            name = f"{name}, sheet {title!r}"
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    top = _texts(cells[: options.last_header_row + HEADER_SEARCH_ROWS])
    at, merged = header_index(top, expected, options), sheet.merged_cell_ranges or ()
    headers, first = read_header(name, top, at, expected, options, merged)
    _fill_merged(cells, merged, first)

    def batches() -> Iterator[Batch]:
        screen, size = RowScreen(name, headers, expected, options), rows_per_batch(len(headers))
        for start in range(first, max(len(cells), first + 1), size):
            rows = _texts(cells[start : start + size])
            numbers = np.arange(len(rows)) + start + 1
            yield screen.apply(Batch.of_rows(rows, len(headers), numbers), Shape())

    return Source(name, headers, batches)


def read_workbook(path: Path, name: str) -> dict[str, list[list[str]]]:
    """The cells of every sheet, by its title."""
    sheets = {}
    with _opened(path, name) as book:
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = _sheet(book, about.name)
                cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                _fill_merged(cells, sheet.merged_cell_ranges or (), first=0)
                sheets[about.name] = _texts(cells)
    return sheets


@contextmanager
def _opened(path: Path, name: str) -> Iterator[CalamineWorkbook]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        raise FileError(f"Cannot read {name} as a workbook: {error}.") from None


def _chosen_sheet(
    book: CalamineWorkbook, name: str, expected: Expected, options: ReadOptions
) -> tuple[str, Any]:
    """The sheet that was asked for, or else the first visible one with the expected columns."""
    if options.sheet is not None:
        title = sheet_title(options.sheet, book.sheet_names, name)
        return title, _sheet(book, title)
    titles = [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    candidates = []
    for title in titles:
        sheet = _sheet(book, title)
        top = _texts(sheet.to_python(nrows=HEADER_SEARCH_ROWS, preserve_errors=True))
        found = max(map(expected.found_in, top), default=-1)
        # A cover sheet may name a column too, but in a row of one or two cells.
        is_wide = max(map(filled, top), default=0) > 2
        candidates.append(((found, is_wide), title, sheet))
        if is_wide and found == len(expected.names):
            break
    if not candidates:
        raise DataError(f"{name} has no visible sheet. Name a hidden one with --sheet.")
    _, title, sheet = max(candidates, key=lambda candidate: candidate[0])
    if len(titles) > 1:
        logging.getLogger("rulecraft").info(
            f"{name}: reading sheet {title!r} of {len(titles)}. --sheet chooses another."
        )
    return title, sheet


def _sheet(book: CalamineWorkbook, title: str) -> Any:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument.
        return book.get_sheet_by_name(title, load_merged_cells=False)


def sheet_title(asked: str, titles: list[str], name: str) -> str:
    """The sheet that --sheet means, by its title or its number."""
    by_number = {str(number): title for number, title in enumerate(titles, 1)}
    if asked in titles or asked in by_number:
        return asked if asked in titles else by_number[asked]
    raise DataError(
        f"{name} has no sheet {asked!r}.{did_you_mean(asked, titles)} "
        f"--sheet takes one of {', '.join(map(repr, titles))}."
    )


def _fill_merged(cells: list[list[Any]], areas: Any, first: int) -> None:
    """A cell merged down a column shows its value on each row, but stores it on the first."""
    for (top, left), (bottom, _) in areas:
        if first <= top < len(cells) and left < len(cells[top]):
            for row in cells[top + 1 : bottom + 1]:
                row[left] = cells[top][left]


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [[cell if type(cell) is str else _text(cell) for cell in row] for row in rows]


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float | int):
        return StoredNumber(spell_number(cell))
    if isinstance(cell, CellError):
        return ErrorValue(cell.value)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
