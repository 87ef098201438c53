"""numba's cache of compiled kernels, with three faults put right.

numba watches only a kernel's own file, so after a change to a function or a constant elsewhere it
would go on running the old machine code. It ignores whether bounds checks are on. And a damaged or
unwritable cache file stops the program.

This builds on private parts of numba. Nothing here hides their absence, and tests/test_kernels.py
fails if they stop having their effect.
"""

import os
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import config
from numba.core.caching import FunctionCache

_IMPORT = re.compile(r"^from (rulecraft[\w.]*) import (?:\(([^)]*)|(.*))", re.MULTILINE)
# Compiled code takes no function or constant from these, so changing them compiles nothing again.
_PLAIN_PYTHON = re.compile(r"rulecraft\.(errors|ir|frames|learn\.(dataset|settings|trace))\b")


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Raises RuntimeError if neither the install folder nor the user's cache is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        index = self._cache_file
        sources = _checksum_with_imports(function.__module__)
        index._source_stamp = (index._source_stamp, sources, config.BOUNDSCHECK)
        self._index_file = Path(index._index_path)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            self._forget()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            # The index is written first, and must not be left pointing at older machine code.
            self._forget()

    def _forget(self) -> None:
        try:
            self._index_file.unlink(missing_ok=True)
        except OSError:
            self.disable()


@cache
def _checksum_with_imports(module: str) -> int:
    """A checksum of the module's source and of every module of ours that it draws on."""
    names = [module]
    for name in names:
        names += [each for each in _scan(name)[1] if each not in names]
    return zlib.crc32(repr([_scan(name)[0] for name in names]).encode())


@cache
def _scan(module: str) -> tuple[int, list[str]]:
    """A module's checksum, and the modules that it imports from."""
    file = getattr(sys.modules.get(module), "__file__", None)
    source = Path(file).read_text(encoding="utf-8") if file and os.path.isfile(file) else ""
    imported: dict[str, None] = {}
    for package, bracketed, plain in _IMPORT.findall(source):
        members = [f"{package}.{name}" for name in re.findall(r"\w+", bracketed or plain)]
        imported |= dict.fromkeys(name for name in (package, *members) if name in sys.modules)
    return zlib.crc32(source.encode()), [name for name in imported if not _PLAIN_PYTHON.match(name)]
