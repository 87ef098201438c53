"""Writing tables as CSV, Parquet or Excel. A failure leaves an earlier file as it was."""

import gzip
import logging
import math
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa

from rulecraft.errors import FileError, LimitError, ParameterError
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike, replacing
from rulecraft.support.threads import map_ahead
from rulecraft.tables.csv_text import CsvText, as_text

SHEET_ROWS = 2**20
SHEET_COLUMNS = 2**14
CELL_CHARACTERS = 2**15 - 1
_BATCH_ROWS = 2**16
# CSV under one of these names would be a file that its program cannot open.
_NOT_WRITTEN = {
    ".xls", ".xlsb", ".xlsm", ".ods", ".json", ".jsonl", ".ndjson", ".feather", ".arrow",
    ".zip", ".bz2", ".xz", ".zst",
}  # fmt: skip


def write_table(table: pa.Table, path: PathLike | None, *, verbatim: bool = False) -> None:
    """Write in the format that the extension names, or CSV to standard output for None."""
    starts = range(0, max(len(table), 1), _BATCH_ROWS)
    write_batches((table.slice(start, _BATCH_ROWS) for start in starts), path, verbatim=verbatim)


def write_batches(
    batches: Iterable[pa.Table], path: PathLike | None, *, verbatim: bool = False
) -> None:
    """Like `write_table`, for one or more tables with the same columns."""
    if path is None:
        _write_csv(iter(batches), sys.stdout.buffer, CsvText(",", verbatim))
        return
    name = Path(path).name.lower()
    suffix, is_gzip = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if suffix in _NOT_WRITTEN or (is_gzip and suffix in (".parquet", ".xlsx")):
        raise ParameterError(f"Cannot write {path}. Use .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    with replacing(path) as scratch, scratch.open("wb") as file:
        text = CsvText("\t" if suffix == ".tsv" else ",", verbatim)
        if suffix == ".parquet":
            _write_parquet(iter(batches), file)
        elif suffix == ".xlsx":
            _write_workbook(iter(batches), file)
        elif is_gzip:
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                _write_csv(iter(batches), packed, text)
        else:
            _write_csv(iter(batches), file, text)


def _write_csv(batches: Iterator[pa.Table], file: IO[bytes] | gzip.GzipFile, text: CsvText) -> None:
    first = next(batches)
    header = pa.table([[name] for name in first.column_names], first.column_names)
    escaped = 0
    for lines, cells in map_ahead(text.lines, chain([header, first], batches)):
        while lines:  # Unbuffered standard output may take only a part.
            lines = lines[file.write(lines) :]
        escaped += cells
    file.flush()
    if escaped:
        logging.getLogger("rulecraft").warning(
            f"Put an apostrophe before {counted(escaped, 'cell')} that a spreadsheet would run "
            "as a formula. --verbatim turns that off."
        )


def _write_parquet(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    import pyarrow.parquet

    first = next(batches)
    schema = pa.schema(
        (field.name, field.type.value_type if pa.types.is_dictionary(field.type) else field.type)
        for field in first.schema
    )
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch.cast(schema))


class _ExactDouble(float):
    """XlsxWriter formats a number with 16 digits, and a double can need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self).upper()


def _write_workbook(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    import xlsxwriter

    with TemporaryDirectory(prefix="rulecraft-") as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(file, settings) as book:
                # The Text format keeps a cell from becoming a formula when someone edits it.
                _fill_sheet(book.add_worksheet(), book.add_format({"num_format": "@"}), batches)
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise FileError(f"Cannot write the workbook: {error}.") from None


def _fill_sheet(sheet: Any, text_format: Any, batches: Iterator[pa.Table]) -> None:
    for number, row in enumerate(_sheet_rows(batches)):
        for at, cell in enumerate(row):
            if isinstance(cell, float) and math.isfinite(cell):
                sheet.write_number(number, at, _ExactDouble(cell))
            elif cell is not None and cell == cell:
                _write_text(sheet, number, at, str(cell), text_format)


def _write_text(sheet: Any, number: int, at: int, text: str, text_format: Any) -> None:
    if len(text) > CELL_CHARACTERS:
        raise LimitError(
            f"Row {number + 1} has a cell beyond Excel's limit of {CELL_CHARACTERS:,} characters. "
            "Write .csv or .parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own rich-text markup, and write it unescaped.
        sheet.write_rich_string(number, at, text[0], text[1], text[2:], text_format)
    else:
        sheet.write_string(number, at, text, text_format)


def _sheet_rows(batches: Iterator[pa.Table]) -> Iterator[Iterable[object]]:
    rows = 0
    for batch in batches:
        if not rows:
            rows = 1
            yield batch.column_names
        rows += len(batch)
        if rows > SHEET_ROWS or batch.num_columns > SHEET_COLUMNS:
            raise LimitError(
                f"A sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns. "
                "Write .csv or .parquet."
            )
        columns = [
            (column if column.type == pa.float64() else as_text(name, column)).to_pylist()
            for name, column in zip(batch.column_names, batch.columns, strict=True)
        ]
        yield from zip(*columns, strict=True)
