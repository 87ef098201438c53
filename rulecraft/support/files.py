"""Reading model files, and writing any file so that a failure leaves the old one intact."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from rulecraft.errors import FileError, LimitError

PathLike = str | os.PathLike[str]

# `Path` turns the two slashes into one. A single letter is a Windows drive.
_URL = re.compile(r"(?<![\w+.-])([A-Za-z][\w+.:-]+):/")
_PASSWORD = re.compile(r"(?is)\b(password|pwd)\s*=.*")
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")


def shown_path(path: PathLike) -> str:
    """A path as messages give it. If it is really a database's address, it may hold a password."""
    text = str(path)
    if url := _URL.search(text):
        return f"{text[: url.end(1)]}://…"
    return _PASSWORD.sub(r"\1=…", text)


def unreadable(path: PathLike, error: Exception) -> FileError:
    return FileError(f"Cannot read {shown_path(path)}: {_reason(path, error)}.")


def unwritable(path: PathLike, error: Exception | str) -> FileError:
    return FileError(f"Cannot write {shown_path(path)}: {_reason(path, error)}.")


def _reason(path: PathLike, error: Exception | str) -> str:
    if _URL.search(str(path)):
        return "that is a URL, and a file belongs there"
    return str(getattr(error, "strerror", None) or error)


def standard_output() -> BinaryIO:
    if sys.stdout is None or sys.stdout.closed:
        raise FileError("Cannot write the result: standard output is closed.")
    return sys.stdout.buffer


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    try:
        with open(path, "rb") as file:
            # Pipes and devices report no size, so the read is capped as well.
            size = os.fstat(file.fileno()).st_size
            content = file.read(size or limit + 1) if size <= limit else b""
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None
    if max(size, len(content)) > limit:
        raise LimitError(f"{path} is larger than the limit of {limit // 2**20:,} MiB.")
    return content


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once the block has succeeded."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe, such as /dev/stdout, must be written to and not replaced.
            yield Path(path)
        elif (descriptor := _open_descriptor(path)) is not None:
            yield from _sent_to(descriptor, Path(path).name)
        else:
            yield from _renamed_to(Path(path).resolve())
    except OSError as error:
        raise unwritable(path, error) from None


def _open_descriptor(path: PathLike) -> int | None:
    """The descriptor on which the shell has opened this file for us, as with `>> log`."""
    if numbered := _DESCRIPTOR.fullmatch(str(path)):
        return int(numbered[1])
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        with suppress(OSError, ValueError):  # The file is new, or the stream is closed.
            if os.path.samestat(os.stat(path), os.fstat(stream.fileno())):
                return stream.fileno()
    return None


def _sent_to(descriptor: int, name: str) -> Iterator[Path]:
    # Opening the file anew would erase what it holds.
    with TemporaryDirectory(prefix="rulecraft-") as folder:
        scratch = Path(folder, name)
        yield scratch
        with scratch.open("rb") as content, open(descriptor, "wb", closefd=False) as file:
            shutil.copyfileobj(content, file)


def _renamed_to(final: Path) -> Iterator[Path]:
    scratch = final.with_name(f".{os.urandom(6).hex()}{''.join(final.suffixes[-2:])}")
    try:
        scratch.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, scratch)
        yield scratch
        os.replace(scratch, final)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_all(file: BinaryIO | BufferedIOBase, content: bytes | memoryview) -> None:
    """Write and flush. Unbuffered standard output may take only a part at each call."""
    rest = memoryview(content)
    while rest:
        rest = rest[file.write(rest) :]
    file.flush()
