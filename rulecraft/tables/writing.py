"""Writing tables as CSV, Parquet or Excel. A failure leaves an earlier file as it was."""

import gzip
import logging
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from rulecraft.errors import LimitError, ParameterError
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike, replacing, shown_path, standard_output, write_all
from rulecraft.support.threads import map_ahead
from rulecraft.tables.csv_text import CsvText, as_text
from rulecraft.tables.excel import (
    SHEET_COLUMNS,
    SHEET_ROWS,
    TEXT_FORMAT,
    new_workbook,
    write_number,
    write_text,
)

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
        _write_csv(iter(batches), standard_output(), CsvText(",", verbatim))
        return
    name = Path(path).name.lower()
    suffix, is_gzip = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if suffix in _NOT_WRITTEN or (is_gzip and suffix in (".parquet", ".xlsx")):
        raise ParameterError(
            f"Cannot write {shown_path(path)}. Use .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )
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


def _write_csv(batches: Iterator[pa.Table], file: BinaryIO | gzip.GzipFile, text: CsvText) -> None:
    first = next(batches)
    header = pa.table([[name] for name in first.column_names], first.column_names)
    escaped = 0
    for lines, cells in map_ahead(text.lines, chain([header, first], batches)):
        write_all(file, lines)
        escaped += cells
    if escaped:
        logging.getLogger("rulecraft").warning(
            f"Put an apostrophe before {counted(escaped, 'cell')} that a spreadsheet would run "
            "as a formula. --verbatim turns that off."
        )


def _write_parquet(batches: Iterator[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet

    first = next(batches)
    schema = pa.schema(
        (field.name, field.type.value_type if pa.types.is_dictionary(field.type) else field.type)
        for field in first.schema
    )
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch.cast(schema))


def _write_workbook(batches: Iterator[pa.Table], file: BinaryIO) -> None:
    with new_workbook(file, streams=True) as book:
        sheet, text_format = book.add_worksheet(), book.add_format(TEXT_FORMAT)
        for number, row in enumerate(_sheet_rows(batches)):
            for at, cell in enumerate(row):
                if isinstance(cell, float) and math.isfinite(cell):
                    write_number(sheet, number, at, cell)
                elif cell is not None and cell == cell:
                    write_text(sheet, number, at, str(cell), text_format)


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
