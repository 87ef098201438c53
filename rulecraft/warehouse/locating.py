"""Which files are left to DuckDB. This module loads nothing heavy, so any command may ask."""

import os
from typing import TYPE_CHECKING, TypeVar

from rulecraft.errors import ParameterError
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.warehouse.table import Table

Data = TypeVar("Data")

# Compressed, so this is some ten million rows, which would take gigabytes to hold.
LARGE_PARQUET_BYTES = 2**30


def located(data: Data, reading: ReadOptions | None = None) -> "Data | Table":
    """A `Table` in place of the path of a Parquet folder, or of a large Parquet file."""
    given: object = data
    path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if not isinstance(path, str):
        return data
    has_options = reading not in (None, ReadOptions())
    if os.path.isdir(path):
        if has_options:
            raise ParameterError("The options for reading a table do not apply to a folder.")
    elif has_options or not _is_large_parquet(path):
        return data
    from rulecraft.warehouse.table import ParquetTable

    return ParquetTable(path)


def _is_large_parquet(path: str) -> bool:
    is_parquet = path.lower().endswith(".parquet") and os.path.isfile(path)
    return is_parquet and os.path.getsize(path) > LARGE_PARQUET_BYTES
