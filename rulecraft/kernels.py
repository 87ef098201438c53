"""How hot loops are compiled, and how they are spread over threads."""

import logging
import os
import re
import sys
import threading
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from rulecraft.errors import ParameterError

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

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
                "First run: compiling kernels for this machine. Later runs reuse them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ParameterError(f"n_jobs must be None or a non-zero whole number, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # One pool per process id: threads do not survive a fork.
    return ThreadPoolExecutor(max(32, _cores()), thread_name_prefix="rulecraft")


def parallel_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    """Apply `function` to each item on up to `threads` threads, and keep the order.

    The calling thread works too, so nested calls cannot wait on each other for ever.
    """
    work = list(items)
    if threads <= 1 or len(work) <= 1:
        return [function(item) for item in work]
    results: dict[int, R] = {}
    pending = iter(range(len(work)))
    lock = threading.Lock()
    failed = False

    def drain() -> None:
        nonlocal failed
        try:
            while not failed:
                with lock:
                    index = next(pending, None)
                if index is None:
                    return
                results[index] = function(work[index])
        except BaseException:
            failed = True
            raise

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(threads, len(work)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(work))]
