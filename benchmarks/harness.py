"""Times contenders side by side, checks their answers, and prints Markdown tables."""

import contextlib
import ctypes
import gc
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
        while len(times) < _MOST_REPEATS and (
            sum(times[1:]) < _REPEAT_SECONDS and (len(times) > 1 or times[0] < 4 or name == OURS)
        ):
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
    head = (
        duration(result.seconds) if result is ours else f"**{result.seconds / ours.seconds:.1f}×**"
    )
    return f"{head} ({', '.join(notes)})" if notes else head


def run_table(cases, thread_counts, with_peers):
    columns = None
    for case in cases:
        names = [name for name in case.contenders if with_peers or name == OURS]
        if names != columns:
            columns = names
            print(f"\n| Case | Threads | {' | '.join(names)} |\n{'|---' * (len(names) + 2)}|")
        results = {}
        # Most threads first: OpenMP and TBB size themselves by the cores that they first see.
        counts = sorted(thread_counts, reverse=True)
        for threads in counts[-1:] if OURS in case.serial else counts:
            for name in names:
                if name not in results or name not in case.serial:
                    results[name] = _attempt(case, name, threads)
            cells = " | ".join(_cell(results[name], results[OURS]) for name in names)
            print(f"| {case.name} | {threads} | {cells} |", flush=True)


def _attempt(case, name, threads):
    try:
        return measure(case, name, threads)
    except (ImportError, NotRun) as error:
        if name == OURS:
            raise
        return f"not run: {error}"
