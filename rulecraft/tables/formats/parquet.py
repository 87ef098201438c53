"""Parquet files and folders of them, whose columns keep their own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from rulecraft.errors import FileError
from rulecraft.tables.formats.source import Batch, Source, among, rows_per_batch
from rulecraft.tables.options import ReadOptions

# How Hive and Spark name the folder of a partition whose value is missing.
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or the files that make up a folder's table, in the order of their names."""
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").is_dir():
        raise FileError(f"{path} is a Delta table, whose old files would be read too.")
    # Spark keeps unfinished work and logs under names that start with a dot or an underscore.
    files = [
        file
        for file in sorted(path.rglob("*.parquet"))
        if file.is_file() and not any(part[0] in "._" for part in file.relative_to(path).parts)
    ]
    if not files:
        raise FileError(f"{path} is a folder that holds no .parquet file.")
    return files


def open_parquet(path: Path, name: str, options: ReadOptions) -> Source:
    """A file, or a folder of files. A column that some file lacks is missing in its rows."""
    names = {file: name if file == path else str(file) for file in parquet_files(path)}
    schema = _joint_schema(path, names)
    # pandas stores an unnamed index under a name of this form.
    headers = ["" if h.startswith("__index_level_") else h for h in schema.names]

    def batches() -> Iterator[Batch]:
        number = 1
        for file, file_name in names.items():
            with _opened(file, file_name) as content:
                for records in content.iter_batches(rows_per_batch(len(headers))):
                    records.validate(full=True)
                    columns = _columns(records, schema, _partition(file, path))
                    rows = np.arange(len(records)) + number
                    yield Batch(columns, rows).where(~among(rows, options.skip_rows))
                    number += len(records)
        if number == 1:
            yield Batch(schema.empty_table().columns, np.arange(0))

    return Source(name, headers, batches, has_schema=True)


def _partition(file: Path, folder: Path) -> dict[str, str | None]:
    """The columns that folders such as `region=west` give to all rows of a file."""
    pairs = (part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
    return {unquote(key): None if text == _NO_PARTITION else unquote(text) for key, text in pairs}


def _joint_schema(path: Path, names: dict[Path, str]) -> pa.Schema:
    schemas = []
    for file, name in names.items():
        with _opened(file, name) as content:
            schema = content.schema_arrow
        for key in (key for key in _partition(file, path) if key not in schema.names):
            schema = schema.append(pa.field(key, pa.string()))
        schemas.append(schema)
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise FileError(f"The files in {path} are not one table: {error}") from None


def _columns(
    records: pa.RecordBatch, schema: pa.Schema, partition: dict[str, str | None]
) -> list[pa.ChunkedArray]:
    if records.schema == schema:
        return [pa.chunked_array([column]) for column in records.columns]
    columns = [
        records[field.name]
        if field.name in records.schema.names
        else pa.repeat(pa.scalar(partition.get(field.name)), len(records))
        for field in schema
    ]
    return [pa.chunked_array([c.cast(t)]) for c, t in zip(columns, schema.types, strict=True)]


@contextmanager
def _opened(path: Path, name: str) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        # Without a buffer size, or with pre-buffering, whole row groups are held in memory.
        # Spark's INT96 timestamps would overflow Arrow's default of nanoseconds after 2262.
        with (
            pa.OSFile(bytes(path)) as raw,
            pyarrow.parquet.ParquetFile(
                raw, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            ) as file,
        ):
            yield file
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise FileError(f"Cannot read {name} as Parquet: {error}") from None
