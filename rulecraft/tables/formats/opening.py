"""From a path to the reader of its format."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from rulecraft.errors import ParameterError
from rulecraft.support.files import PathLike, shown_path, unreadable
from rulecraft.tables.formats.header import Expected
from rulecraft.tables.formats.source import Source, open_text
from rulecraft.tables.options import ReadOptions

STANDARD_INPUT = "-"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_START = b"PAR1\x15"


@contextmanager
def open_source(path: PathLike, expected: Expected, options: ReadOptions) -> Iterator[Source]:
    if str(path) not in ("", STANDARD_INPUT) and os.path.isdir(path):
        yield _source(Path(path), str(path), _PARQUET_START, expected, options)
        return
    with local_file(path) as (file, name, start):
        yield _source(file, name, start, expected, options)


@contextmanager
def local_file(path: PathLike) -> Iterator[tuple[Path, str, bytes]]:
    """A file that can be read many times, what messages call it, and its first bytes."""
    name = "standard input" if str(path) == STANDARD_INPUT else shown_path(path)
    with ExitStack() as stack:
        try:
            file = _regular_file(path, stack)
            with file.open("rb") as content:
                start = content.read(len(_PARQUET_START))
        except (OSError, ValueError) as error:
            raise unreadable(name, error) from None
        yield file, name, start


def is_workbook(file: Path, start: bytes) -> bool:
    return start.startswith(_WORKBOOK_STARTS) or file.suffix.lower() == ".xlsx"


def _regular_file(path: PathLike, stack: ExitStack) -> Path:
    """A pipe is copied to a temporary file, since a later row may settle how to read the first."""
    is_standard_input = str(path) == STANDARD_INPUT
    if not is_standard_input and Path(path).is_file():
        return Path(path)
    if is_standard_input and sys.stdin is None:
        raise OSError("it is closed")
    copy = Path(stack.enter_context(TemporaryDirectory(prefix="rulecraft-"))) / "table"
    with (
        nullcontext(sys.stdin.buffer) if is_standard_input else open(path, "rb") as pipe,
        copy.open("wb") as file,
    ):
        shutil.copyfileobj(pipe, file)
    return copy


def _source(
    file: Path, name: str, start: bytes, expected: Expected, options: ReadOptions
) -> Source:
    # A pipe has no extension, so the first bytes count too. Each reader loads only if needed.
    last_suffixes = file.suffixes[-2:] if file.suffix.lower() == ".gz" else file.suffixes[-1:]
    suffixes = {suffix.lower() for suffix in last_suffixes}
    if is_workbook(file, start) or ".xlsx" in suffixes:
        from rulecraft.tables.formats.workbook import open_workbook

        return open_workbook(file, name, expected, options)
    if options.sheet is not None:
        raise ParameterError(f"--sheet is for workbooks, and {name} is not one.")
    if start == _PARQUET_START or ".parquet" in suffixes:
        from rulecraft.tables.formats.parquet import open_parquet

        return open_parquet(file, name, options)
    with open_text(file, name, options.encoding) as text:
        starts_object = re.match(r'\s*\{\s*"', text.read(1024))
    if starts_object or suffixes & {".jsonl", ".ndjson", ".json"}:
        from rulecraft.tables.formats.json_lines import open_json_lines

        return open_json_lines(file, name, options)
    from rulecraft.tables.formats.delimited import open_delimited

    return open_delimited(file, name, expected, options)
