"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from rulecraft.support.progress import Advance

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield _log_lines(description, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task(escape(description), total=total)
        yield lambda steps: bars.advance(bar, steps)


def _log_lines(description: str, total: int | None) -> Advance:
    done, last_line = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, last_line
        done += steps
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            click.echo(
                f"{description}: " + (f"{done / total:.0%}" if total else f"{done:,}"), err=True
            )

    return advance
