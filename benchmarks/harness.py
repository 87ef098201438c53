"""Times contenders side by side, checks their answers, and prints Markdown tables."""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

OURS = "rulecraft"
# Quick work is repeated for about this long, and its best time counts.
_REPEAT_SECONDS = 1.5
_MOST_REPEATS = 200
# Work this slow is timed once, and a serial peer is stopped at so many times our time.
_SLOW_SECONDS = 30
_PATIENCE = 16
_CORES = sorted(os.sched_getaffinity(0))


class NotRun(Exception):
    """A peer cannot take part, for the reason given."""


@dataclass
class Case:
    """Each contender is `prepare(threads) -> run`, and only `run()` is timed."""

    name: str
    contenders: dict[str, Callable]
    # What `run()` gave -> a figure of merit, such as hold-out accuracy.
    quality: Callable | None = None
    # What `run()` gave -> an array that must match rulecraft's. `own_model` peers are exempt.
    answers: Callable | None = None
    own_model: set[str] = field(default_factory=set)
    # These ignore the thread count, so they are timed once. If ours does, so is the case.
    serial: set[str] = field(default_factory=set)
    per: int = 1  # Divide the time by this, for a time per row.


@dataclass
class Result:
    seconds: float
    megabytes: float
    quality: float | None
    answers: np.ndarray | None
    stopped: bool = False  # Then `seconds` is a lower bound.


@contextlib.contextmanager
def limited_to(threads):
    """Pins the process too, which holds peers that ignore their thread setting."""

    def pin(cores):
        for task in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(task), cores)

    pin(_CORES[:threads])
    try:
        with threadpool_limits(threads):
            yield
    finally:
        pin(_CORES)


def _memory(key):
    return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


@dataclass
class Timed:
    """Returned by a `run` that measures itself, because it works in another process."""

    seconds: float
    megabytes: float = 0.0
    value: object = None


def _once(run):
    start = time.perf_counter()
    value = run()
    seconds = time.perf_counter() - start
    return value if isinstance(value, Timed) else Timed(seconds, value=value)


def measure(case, name, threads):
    with limited_to(threads):
        run = case.contenders[name](threads)
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = _memory("VmRSS")
        first = _once(run)
        megabytes = first.megabytes or _memory("VmHWM") - before
        times = [first.seconds]
        # Every contender gets a second try unless it is slow, so that warm-up does not count.
        slow = first.seconds > (_SLOW_SECONDS if name == OURS else 4)
        while not slow and len(times) < _MOST_REPEATS and sum(times[1:]) < _REPEAT_SECONDS:
            times.append(_once(run).seconds)
    quality = case.quality and case.quality(first.value)
    checked = case.answers and name not in case.own_model
    answers = np.asarray(case.answers(first.value), float).ravel() if checked else None
    return Result(min(times) / case.per, megabytes, quality, answers)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size or unit == "ns":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def _cell(result, ours):
    if isinstance(result, str):
        return result
    notes = [] if result.quality is None else [f"{result.quality:.3f}"]
    if result.megabytes >= 10:
        notes.append(f"{result.megabytes:,.0f} MB")
    if result is not ours and result.answers is not None:
        # Loose enough for peers that work in float32.
        wrong = int((~np.isclose(result.answers, ours.answers, rtol=1e-4, atol=1e-4)).sum())
        notes += [f"{wrong:,} answers differ"] if wrong else []
    ratio = f"{'over ' * result.stopped}{result.seconds / ours.seconds:.1f}×"
    head = duration(result.seconds) if result is ours else ratio
    return f"{head} ({', '.join(notes)})" if notes else head


def run_table(cases, thread_counts, with_peers):
    columns = None
    for case in cases:
        names = [name for name in case.contenders if with_peers or name == OURS]
        if names != columns:
            columns = names
            print(f"\n| Case | Threads | {' | '.join(names)} |\n{'|---' * (len(names) + 2)}|")
        # Most threads first: OpenMP and TBB size themselves by the cores that they first see.
        counts = [min(thread_counts)] if OURS in case.serial else sorted(thread_counts)[::-1]
        results = {(OURS, threads): measure(case, OURS, threads) for threads in counts}
        ours = results[OURS, counts[-1]].seconds * case.per
        for name in names[1:]:
            if name in case.serial:
                limit = _PATIENCE * ours if ours > _SLOW_SECONDS else None
                result = _attempt(case, name, counts[-1], limit)
                results |= {(name, threads): result for threads in counts}
            else:
                results |= {(name, threads): _attempt(case, name, threads) for threads in counts}
        for threads in counts[::-1]:
            cells = (_cell(results[name, threads], results[OURS, threads]) for name in names)
            print(f"| {case.name} | {threads} | {' | '.join(cells)} |", flush=True)


def _attempt(case, name, threads, limit=None):
    try:
        return _measure_within(limit, case, name) if limit else measure(case, name, threads)
    except (ImportError, NotRun) as error:
        return f"not run: {error}"


def _measure_within(limit, case, name):
    """In a child process, since compiled code cannot be interrupted."""
    context = multiprocessing.get_context("fork")
    with context.Pool(1, _cases_in_child.append, (case,)) as pool:
        try:
            return pool.apply_async(_measure_in_child, (name,)).get(limit)
        except multiprocessing.TimeoutError:
            return Result(limit / case.per, 0.0, None, None, stopped=True)


_cases_in_child = []  # A case holds closures, so it is inherited and not pickled.


def _measure_in_child(name):
    return measure(_cases_in_child[0], name, 1)
