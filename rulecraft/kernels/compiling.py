"""How hot loops are compiled and cached."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from rulecraft.kernels.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a loop that Python calls. It runs without the GIL and is cached on disk."""
    return _cached(function)


def lean_kernel(function: F) -> F:
    """A `kernel` that cannot allocate, and so has no reference counts to slow threads down."""
    return _cached(function, _nrt=False)


def _cached(function: F, **options: bool) -> F:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    # With no writable folder, each run compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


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
