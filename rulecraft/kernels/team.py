"""Threads that share the steps of a kernel, without going back to Python between steps.

Member 0, the leader, posts a ticket per task on a board. Helper `i` takes ticket `i` only, so
that its rows stay in its cache. The leader takes every ticket that is left, and so never waits
for a helper that is asleep or has no core: only for one that is in the middle of a task.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import inlined
from rulecraft.kernels.intrinsics import atomic_add, atomic_load, atomic_swap, yield_core

_SPACING = 16  # Each counter has cache lines to itself.
_UNFINISHED, _DISMISSED, _TICKETS = 0, _SPACING, 2 * _SPACING

# An idle helper soon offers its core to others, and so is seldom interrupted within a task.
# The leader waits much longer, because on a busy machine it would get the core back late.
_HELPER_POLLS, _LEADER_POLLS = 256, 1 << 20
_OFFERS_BEFORE_SLEEP = 2_000
_SLEEP_SECONDS = 0.001


def new_board(n_members: int) -> NDArray[np.int64]:
    return np.zeros(_TICKETS + n_members * _SPACING, np.int64)


@contextmanager
def helpers(serve: Callable[[int], object], board: Any, n_members: int) -> Iterator[None]:
    """Keep `serve(member)` running for every member but the leader, who is the caller."""
    dismissed = threading.Event()

    def attend(member: int) -> None:
        serve(member)
        while not dismissed.wait(_SLEEP_SECONDS):
            serve(member)

    started = []
    try:
        for member in range(1, n_members):
            thread = threading.Thread(target=attend, args=[member], name="rulecraft", daemon=True)
            thread.start()
            started.append(thread)
        yield
    finally:
        board[_DISMISSED] = 1
        dismissed.set()
        for thread in started:
            thread.join()


@inlined
def post(board: Any, n_tasks: int) -> None:
    atomic_swap(board, _UNFINISHED, n_tasks)
    for task in range(n_tasks):
        atomic_swap(board, _TICKETS + task * _SPACING, 1)


@inlined
def take(board: Any, task: int) -> bool:
    return bool(atomic_swap(board, _TICKETS + task * _SPACING, 0))


@inlined
def finish(board: Any) -> None:
    atomic_add(board, _UNFINISHED, -1)


@inlined
def await_ticket(board: Any, member: int) -> bool:
    """False if the helper is dismissed, or has been idle for long enough to sleep."""
    for _ in range(_OFFERS_BEFORE_SLEEP):
        for _ in range(_HELPER_POLLS):
            if atomic_load(board, _TICKETS + member * _SPACING):
                return True
        if atomic_load(board, _DISMISSED):
            break
        yield_core()
    return False


@inlined
def await_tasks(board: Any) -> None:
    polls = 0
    while atomic_load(board, _UNFINISHED):
        polls += 1
        if polls > _LEADER_POLLS:
            yield_core()
