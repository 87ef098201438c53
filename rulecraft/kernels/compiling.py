"""How hot loops are compiled and cached."""

import logging
import os
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Kernels cannot call into the IR, so that part of the import graph is left out.
_IMPORT = re.compile(r"^from (rulecraft(?!\.ir\b)[\w.]*) import (?:\(([^)]*)|(.*))", re.MULTILINE)
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a loop that Python calls. It runs without the GIL and is cached on disk."""
    return _cached(function)


def lean_kernel(function: F) -> F:
    """A `kernel` that cannot allocate, and so has no reference counts to slow threads down."""
    return _cached(function, _nrt=False)


def _cached(function: F, **options: bool) -> F:
    try:
        compiled = numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # Neither the install folder nor the user's cache is writable.
        return cast(F, numba.njit(**_OPTIONS, **options)(function))
    # numba watches only the kernel's own file. After an upgrade that changed a function or a
    # constant elsewhere, it would go on running the old machine code.
    with suppress(AttributeError):  # The stamp is private, and absent when the JIT is disabled.
        index = compiled._cache._cache_file
        index._source_stamp = (index._source_stamp, _stamp(function.__module__))
    return cast(F, compiled)


@cache
def _stamp(module: str) -> int:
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
    return zlib.crc32(source.encode()), list(imported)


def subkernel(function: F) -> F:
    """Compile a function that only kernels call. Having no Python wrapper, it compiles faster."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """Like `subkernel`, for a few lines that belong inside the caller's inner loop."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause on a first run. Loading from the cache raises no event."""

    said = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.said and module.startswith("rulecraft"):
            self.said = True
            logging.getLogger("rulecraft").info(
                "First run: compiling kernels for this machine. Later runs of this kind reuse them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
