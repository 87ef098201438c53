"""Column work that ID3, C4.5 and CHAID share: category codes, and sharing columns among threads."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.learners.dataset import is_nominal
from rulecraft.support.threads import parallel_map

Codes = NDArray[np.uint32]

# Below this many rows times columns, handing work to a thread costs more than it saves.
_THREADED_FROM = 100_000


def is_categorical(column: Input) -> bool:
    return is_nominal(column) or column.type == "boolean"


def code_categories(about: Input, column: NDArray[Any], codes: Codes) -> int:
    """Fill in `codes` and return the number of categories, which is also the code for missing."""
    n_codes = len(about.levels) if about.type == "text" else 2
    codes[:] = np.fmin(column, n_codes)
    return n_codes


def threads_for(n_rows: int, n_columns: int, threads: int) -> int:
    return threads if n_rows * n_columns >= _THREADED_FROM else 1


def over_columns(
    work: Callable[[int, int], None], n_rows: int, n_columns: int, threads: int
) -> None:
    """Call `work(first, last)` for ranges of columns that together cover them all."""
    threads = threads_for(n_rows, n_columns, threads)
    # Several ranges a thread, since columns differ in cost.
    pieces = min(n_columns, 4 * threads) if threads > 1 else 1
    spans = pairwise(n_columns * piece // pieces for piece in range(pieces + 1))
    parallel_map(lambda span: work(*span), spans, threads)
