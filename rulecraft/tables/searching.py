"""Searching Arrow's strings. A look at their bytes often spares a pattern, which is far slower."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def literal(text: str) -> str:
    """A pattern for Arrow that matches this text. `re.escape` writes escapes that it refuses."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def may_hold(chunks: Iterable[pa.Array], characters: str) -> bool:
    """False if no cell has any of the characters. A slice or a null may keep bytes that do."""
    contents = (content.to_pybytes() for chunk in chunks if (content := chunk.buffers()[2]))
    first_bytes = {character.encode()[:1] for character in characters}
    return any(byte in content for content in contents for byte in first_bytes)


def holds_only(chunks: Iterable[pa.Array], characters: str) -> bool:
    """True if no cell has any but these ASCII characters. Like `may_hold`, it errs to be safe."""
    contents = (content.to_pybytes() for chunk in chunks if (content := chunk.buffers()[2]))
    return not any(content.translate(None, characters.encode()) for content in contents)


def ends_in_digit(cells: pa.Array) -> NDArray[np.bool_]:
    _, offsets, content = cells.buffers()
    if not content:
        return np.zeros(len(cells), bool)
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    last = np.frombuffer(content, np.uint8).take(ends[1:] - 1)
    return np.asarray((last >= ord("0")) & (last <= ord("9")) & (ends[1:] > ends[:-1]))
