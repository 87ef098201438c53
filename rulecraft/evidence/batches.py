"""Rows a batch at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rulecraft.errors import DataError
from rulecraft.evidence.outcomes import require_length
from rulecraft.frames.containers import open_container
from rulecraft.ir import Input

# Few enough that working arrays stay in the cache, and enough to hide the cost of a call.
_BATCH_ROWS = 2**18
# With many classes or trees, a row's results are far larger than the row.
_RESULT_CELLS = 2**22


class Batch(NamedTuple):
    """Some rows. Each of the next three names a column of `data`, or has a value per row."""

    data: Any
    outcomes: Any = None
    weights: Any = None
    groups: Any = None


def with_names(X: Any, inputs: Sequence[Input]) -> Any:
    """A table whose columns go by position, under these inputs' names. A model that the rules use
    has inputs of its own, and can find them only by name."""
    if hasattr(X, "has_column") or (table := open_container(X)).positions is not None:
        return X
    if table.width != len(inputs):
        return X  # The evaluator says what is wrong.
    import pandas as pd

    return pd.DataFrame(X).set_axis([column.name for column in inputs], axis=1)


def for_each_slice(rows: Batch, take: Callable[[Batch], None], width: int) -> None:
    """Hands a table in memory over in slices, so that working on it needs little memory.

    `width` is the number of results that each row gets.
    """
    size = max(min(_BATCH_ROWS, _RESULT_CELLS // max(width, 1)), 1)
    n_rows = open_container(rows.data).n_rows
    can_slice = hasattr(rows.data, "__getitem__") and not isinstance(rows.data, Mapping)
    if n_rows <= size or not can_slice:
        take(rows)
        return
    for given, role in zip(rows[1:], ("y", "sample_weight", "group"), strict=True):
        if given is not None and not isinstance(given, str):
            require_length(given, n_rows, role)
    for start in range(0, n_rows, size):
        try:
            take(Batch(*(_sliced(part, slice(start, start + size)) for part in rows)))
        except DataError as error:
            if start and "counting from 0" in str(error):
                error.args = (f"{error} Here, row 0 is row {start:,} of the whole table.",)
            raise


def _sliced(part: Any, rows: slice) -> Any:
    if part is None or isinstance(part, str):
        return part
    return getattr(part, "iloc", part)[rows]
