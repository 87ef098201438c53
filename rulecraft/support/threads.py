"""How work is spread over threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from numbers import Integral
from typing import TypeVar

from rulecraft.errors import ParameterError

T = TypeVar("T")
R = TypeVar("R")

# On Windows, and for a signal that another thread received, an untimed wait is not interrupted.
_SECONDS_BETWEEN_SIGNAL_CHECKS = 0.1


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ParameterError(f"n_jobs must be None or a non-zero whole number, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


def reading_threads() -> int:
    """Reading a file is serial, so more than a few would add memory and no speed."""
    return min(_cores(), 4)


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

    The calling thread works too, so nested calls cannot wait on each other for ever. If several
    items fail, the error is that of the first, as on one thread.
    """
    work = list(items)
    if threads <= 1 or len(work) <= 1:
        return [function(item) for item in work]
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}
    pending = iter(range(len(work)))
    lock = threading.Lock()

    def drain() -> None:
        try:
            while not errors:
                with lock:
                    index = next(pending, None)
                if index is None:
                    return
                try:
                    results[index] = function(work[index])
                except Exception as error:
                    errors[index] = error
        except BaseException as interruption:
            errors[-1] = interruption

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(threads, len(work)) - 1)]
    try:
        drain()
    finally:
        _called_off(helpers)
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(work))]


def interruptible(work: Callable[[], R], stop: Callable[[], None]) -> R:
    """Run a long kernel on another thread, since Python hears Ctrl-C only between kernel calls.

    On an interruption, `stop` must make the work end soon.
    """
    task = _pool(os.getpid()).submit(work)
    try:
        while not wait([task], _SECONDS_BETWEEN_SIGNAL_CHECKS).done:
            continue
    except BaseException:
        stop()
        _called_off([task])
        raise
    return task.result()


def map_ahead(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in bounded memory, with the next few results being computed on other threads."""
    ahead = reading_threads()
    if ahead == 1:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(_pool(os.getpid()).submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        _called_off(pending)


def _called_off(tasks: Iterable[Future[R]]) -> None:
    """Cancel the tasks that are waiting, and let the others end."""
    wait([task for task in tasks if not task.cancel()])
