"""Parquet files, whose columns keep their own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from rulecraft.errors import FileError
from rulecraft.tables.formats.source import Batch, Source, among, rows_per_batch
from rulecraft.tables.options import ReadOptions


def open_parquet(path: Path, name: str, options: ReadOptions) -> Source:
    with _opened(path, name) as file:
        schema = file.schema_arrow
    # pandas stores an unnamed index under a name of this form.
    headers = ["" if h.startswith("__index_level_") else h for h in schema.names]

    def batches() -> Iterator[Batch]:
        number = 1
        with _opened(path, name) as file:
            for records in file.iter_batches(rows_per_batch(len(headers))):
                records.validate(full=True)
                columns = [pa.chunked_array([column]) for column in records.columns]
                rows = np.arange(len(records)) + number
                yield Batch(columns, rows).where(~among(rows, options.skip_rows))
                number += len(records)
        if number == 1:
            yield Batch(schema.empty_table().columns, np.arange(0))

    return Source(name, headers, batches, has_schema=True)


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
