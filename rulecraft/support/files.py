"""Reading model files, and writing any file so that a failure leaves the old one intact."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rulecraft.errors import FileError, LimitError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    try:
        with open(path, "rb") as file:
            # Pipes and devices report no size, so the read is capped as well.
            size = os.fstat(file.fileno()).st_size
            content = file.read(size or limit + 1) if size <= limit else b""
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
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
            return
        final = Path(path).resolve()
        scratch = final.with_name(f".{os.urandom(6).hex()}{''.join(final.suffixes[-2:])}")
        try:
            scratch.touch(exist_ok=False)
            if final.exists():
                shutil.copymode(final, scratch)
            yield scratch
            os.replace(scratch, final)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_bytes(path: PathLike, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
