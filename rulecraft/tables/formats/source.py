"""What every file format gives: headers, and batches of cells as they were typed."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.errors import DataError, FileError, ParameterError
from rulecraft.tables.spellings import Fold

BATCH_CELLS = 2**20
_SURROGATE = re.compile("[\ud800-\udfff]")
_ENCODING_ADVICE = "Name the file's encoding with --encoding, such as cp932, cp1252 or utf-16."

RowNumbers = NDArray[np.int64]
Mask = NDArray[np.bool_]


class StoredNumber(str):
    """The text of a cell that the file stores as a number, so that its point is a decimal one."""


class ErrorValue(str):
    """What a workbook shows for a formula that failed, such as #NAME?."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. A column holds strings, null where empty, or a Parquet file's own type."""

    columns: list[pa.ChunkedArray]
    rows: RowNumbers
    # For the columns that have any, which cells are stored numbers.
    stored: Mapping[int, Mask] = field(default_factory=dict)
    # How many rows of the file were left out since the last batch, by kind.
    skipped: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def of_rows(cells: Sequence[Sequence[str]], width: int, rows: RowNumbers) -> "Batch":
        columns, stored = [], {}
        for at, column in enumerate(zip(*cells, strict=True) if cells else [()] * width):
            columns.append(pa.chunked_array([[cell or None for cell in column]], pa.string()))
            if StoredNumber in map(type, column):
                stored[at] = np.array([type(cell) is StoredNumber for cell in column])
        return Batch(columns, rows, stored)

    @staticmethod
    def joined(batches: Sequence["Batch"]) -> "Batch":
        columns = [
            pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
            for parts in zip(*(batch.columns for batch in batches), strict=True)
        ]
        stored = {
            at: np.concatenate([b.stored.get(at, np.zeros(len(b.rows), bool)) for b in batches])
            for at in {at for batch in batches for at in batch.stored}
        }
        return Batch(columns, np.concatenate([batch.rows for batch in batches]), stored)

    def where(self, wanted: Mask) -> "Batch":
        if wanted.all():
            return self
        columns = [column.filter(wanted) for column in self.columns]
        stored = {at: mask[wanted] for at, mask in self.stored.items()}
        return Batch(columns, self.rows[wanted], stored)


@dataclass(frozen=True)
class Source:
    """An open table. `batches` starts from the top at each call, and yields at least one."""

    name: str
    headers: list[str]  # Empty for a column without a name.
    batches: Callable[[], Iterator[Batch]]
    # Whether a schema gives the types. Text is then taken as it is, spaces and all.
    has_schema: bool = False
    # Semicolons suggest a country where 1.234 may be a whole number.
    has_semicolons: bool = False
    folds: tuple[Fold, ...] = ()
    delimiter: str | None = None
    header_row: int | None = None  # The last row of the header, counting from 1.


def among(rows: RowNumbers, spans: Sequence[range]) -> Mask:
    inside = np.zeros(len(rows), bool)
    for span in spans:
        inside |= (rows >= span.start) & (rows < span.stop)
    return inside


def rows_per_batch(width: int) -> int:
    return max(1, BATCH_CELLS // max(width, 16))


@contextmanager
def open_text(path: Path, name: str, encoding: str) -> Iterator[TextIO]:
    """The text of a plain or gzipped file, with its line ends as they are.

    Bytes that do not decode become lone surrogates, so that a message can name their cell.
    """
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise ParameterError(f"{encoding!r} is not an encoding. {_ENCODING_ADVICE}") from None
    try:
        with path.open("rb") as file:
            opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
        with opener(path, "rt", encoding=encoding, errors="surrogateescape", newline="") as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
    except UnicodeError:
        raise DataError(f"{name}: {not_text(encoding)}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"Cannot read {name}: {getattr(error, 'strerror', 0) or error}.") from None


@contextmanager
def open_utf8(path: Path, name: str, encoding: str) -> Iterator[Callable[[int], bytes]]:
    """A function that reads on in the same text, as UTF-8 that is not yet checked."""
    with open_text(path, name, encoding) as text:
        if codecs.lookup(encoding).name != "utf-8":
            yield lambda size: text.read(size).encode(errors="surrogatepass")
            return
        text.buffer.seek(0)
        if text.buffer.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            text.buffer.seek(0)
        yield text.buffer.read


def is_undecoded(text: str) -> bool:
    return not text.isascii() and _SURROGATE.search(text) is not None


def not_text(encoding: str) -> str:
    return f"this is not {encoding} text. {_ENCODING_ADVICE}"
