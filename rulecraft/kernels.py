"""How hot loops are compiled, and how they are spread over threads."""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from numbers import Integral
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from rulecraft.errors import ParameterError

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a loop that Python calls. It runs without the GIL and is cached on disk."""
    return _cached(function)


def lean_kernel(function: F) -> F:
    """A `kernel` that cannot allocate, and so has no reference counts to slow threads down."""
    return _cached(function, _nrt=False)


def _cached(function: F, **options: bool) -> F:
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # Neither the install folder nor the user's cache is writable.
        return cast(F, numba.njit(**_OPTIONS, **options)(function))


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
