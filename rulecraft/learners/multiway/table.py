"""Training columns as small whole numbers, which can be counted and sorted quickly."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.learners.columns import Codes, code_categories, is_categorical, threads_for
from rulecraft.learners.dataset import Dataset
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Flags, Floats

# J48 cuts only between values further apart than this. In a column whose whole range is below
# `_NARROW` the distance shrinks with the range, or the unit would decide whether it is used.
_LEAST_GAP = 1e-5
_NARROW = 0.01


class CodedTable(NamedTuple):
    """A code is a category's index, or a value's rank. A column's `n_codes` means missing."""

    codes: Codes  # One row per column.
    n_codes: NDArray[np.int64]
    nominal: Flags
    has_missing: Flags
    values: Floats  # The distinct values of column j, ascending, from `first_value[j]` on.
    first_value: NDArray[np.int64]
    least_gap: Floats


def code_table(data: Dataset, *, ignore_tiny_gaps: bool, threads: int) -> CodedTable:
    codes = np.empty((len(data.inputs), data.n_rows), np.uint32)
    distinct = parallel_map(
        lambda at: _code_column(data.inputs[at], data.columns[at], codes[at]),
        range(len(codes)),
        threads_for(data.n_rows, len(codes), threads),
    )
    n_codes = np.array([len(values) for values in distinct], np.int64)
    half_spans = np.array([v[-1] / 2 - v[0] / 2 if len(v) else 0.0 for v in distinct])
    gaps = _LEAST_GAP * np.minimum(half_spans, _NARROW / 2) / (_NARROW / 2)
    return CodedTable(
        codes=codes,
        n_codes=n_codes,
        nominal=np.array([is_categorical(column) for column in data.inputs]),
        has_missing=codes.max(axis=1) == n_codes,
        values=np.concatenate(distinct),
        first_value=np.cumsum(n_codes) - n_codes,
        least_gap=gaps if ignore_tiny_gaps else np.zeros_like(gaps),
    )


def _code_column(about: Input, column: NDArray[Any], codes: Codes) -> Floats:
    """Fill in `codes`, and return the value that each code stands for."""
    if is_categorical(about):
        return np.arange(code_categories(about, column, codes), dtype=np.float64)
    # NumPy's vectorised argsort gives way to a slower one if it meets a NaN.
    column = np.fmin(column, np.inf)
    order = np.argsort(column)
    ascending = column[order]
    changes = np.concatenate(([True], ascending[1:] != ascending[:-1]))
    codes[order] = np.cumsum(changes, dtype=np.uint32) - 1
    values: Floats = ascending[changes].astype(np.float64) + 0.0
    return values[:-1] if values[-1] == np.inf else values
