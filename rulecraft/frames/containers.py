"""Frames, arrays and lists of rows, seen alike as columns. It imports none of their libraries."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError, did_you_mean
from rulecraft.frames.arrays import (
    Coded,
    Positions,
    from_arrow,
    from_numpy,
    from_objects,
    from_pandas,
    from_polars,
    plain_numbers,
)

_ACCEPTED = "a pandas, Polars or Arrow table, a 2-D array or a list of rows"
# Types that lose nothing when Polars joins them in one array.
_POLARS_NUMBERS = {"Float64", "Float32", "Int64", "Int32"}
# Up to this many rows, copying a Polars frame to one array is cheaper than fetching each column.
_COPIED_ROWS = 4096


class Container(NamedTuple):
    n_rows: int
    width: int
    # Each name's position, or None where columns have no names.
    positions: dict[str, int] | None
    column: Callable[[int], Positions | Coded]
    # All of it at once, if it holds only numbers and that is the cheaper way to read it.
    matrix: Callable[[], NDArray[Any] | None] = lambda: None


def open_container(X: Any) -> Container:
    """A view of X that converts a column only when it is asked for."""
    container = _open(X)
    if container.n_rows == container.width == 0:  # It stands for any columns, all of them empty.
        return container._replace(column=lambda _: from_objects(()))
    return container


def _open(X: Any) -> Container:
    if isinstance(X, np.ndarray):
        return _array(X)
    # A pandas frame can only exist once pandas has been imported.
    if "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame):
        return _pandas(X)
    if hasattr(X, "to_series") and hasattr(X, "height"):
        return _polars(X)
    if hasattr(X, "column_names") and hasattr(X, "column"):
        return _arrow(X)
    if hasattr(X, "nnz"):
        raise DataError("X is sparse, which is not supported. Convert it with X.toarray().")
    if isinstance(X, Mapping):
        return _mapping(X)
    if (hasattr(X, "__arrow_c_stream__") or hasattr(X, "__array__")) and hasattr(X, "columns"):
        return _other_frame(X)
    if hasattr(X, "__array__"):
        return _array(np.asarray(X))
    if isinstance(X, Iterable) and not isinstance(X, str | bytes):
        return _rows(list(X))
    raise DataError(f"X must be {_ACCEPTED}, not a {type(X).__name__}.")


def _positions(names: Sequence[object]) -> dict[str, int] | None:
    kinds = set(map(type, names))
    if kinds and not any(issubclass(kind, str) for kind in kinds):
        return None
    texts: Iterable[Any] = names if kinds == {str} else map(str, names)
    positions = dict(zip(texts, range(len(names)), strict=True))
    if len(positions) < len(names):
        name, times = Counter(map(str, names)).most_common(1)[0]
        raise DataError(f"The column name {name!r} is repeated: {times} columns have it.")
    return positions


def _pandas(frame: Any) -> Container:
    """Two private hooks of pandas make this fast. A test fails if either stops working."""
    names = frame.columns.tolist()

    def column(at: int) -> Positions | Coded:
        # The public ways to a column build a Series, which costs more than scoring a row.
        array = frame._get_column_array(at)
        if hasattr(array, "sp_values"):
            raise DataError(f"Column {names[at]!r} is sparse. Convert it with .sparse.to_dense().")
        return from_pandas(array)

    def matrix() -> NDArray[Any] | None:
        # A frame that was made from one array gives it back at no cost. Nothing public says so.
        if not frame._mgr.is_single_block:
            return None
        first = frame._get_column_array(0)
        return frame.to_numpy() if type(first) is np.ndarray and first.dtype.kind == "f" else None

    return Container(len(frame), len(names), _positions(names), column, matrix)


def _polars(frame: Any) -> Container:
    def matrix() -> NDArray[Any] | None:
        if frame.height > _COPIED_ROWS or not _POLARS_NUMBERS.issuperset(
            kind.__name__ for kind in set(map(type, frame.dtypes))
        ):
            return None
        return np.asarray(frame.to_numpy())

    def column(at: int) -> Positions | Coded:
        return from_polars(frame.to_series(at))

    return Container(frame.height, frame.width, _positions(frame.columns), column, matrix)


def _arrow(table: Any) -> Container:
    names = table.column_names
    return Container(len(table), len(names), _positions(names), lambda at: from_arrow(table[at]))


def _other_frame(frame: Any) -> Container:
    """A frame of any other library. Its columns have names, so they must not go by position."""
    if hasattr(frame, "__arrow_c_stream__"):
        import pyarrow as pa

        return _arrow(pa.table(frame))
    container, names = _array(np.asarray(frame)), list(frame.columns)
    if len(names) != container.width:
        raise DataError(f"X names {len(names)} columns, but its array has {container.width}.")
    return container._replace(positions=_positions(names))


def _array(array: NDArray[Any]) -> Container:
    if array.dtype.names and array.ndim == 1:
        names = array.dtype.names
        return Container(
            len(array), len(names), _positions(names), lambda at: from_numpy(array[names[at]])
        )
    if array.ndim != 2:
        raise _not_a_table(f"a {array.ndim}-D array")
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported: rules compare real numbers.")
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
    matrix = np.asarray(array)
    return Container(
        len(matrix),
        matrix.shape[1],
        None,
        lambda at: from_numpy(matrix[:, at]),
        lambda: matrix if matrix.dtype.kind in "fiub" else None,
    )


def _not_a_table(found: str) -> DataError:
    return DataError(
        f"X must be {_ACCEPTED}, not {found}. "
        "Reshape your data: a single row is [row], and a single column is X.reshape(-1, 1)."
    )


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def _mapping(columns: Mapping[Any, Any]) -> Container:
    """Columns by name, or else a single row."""
    if not columns or not all(map(_is_sequence, columns.values())):
        return _records([columns])
    cells = list(columns.values())
    if len(set(map(len, cells))) > 1:
        lengths = ", ".join(f"{name!r} has {len(column)}" for name, column in columns.items())
        raise DataError(f"The columns differ in length: {lengths}.")
    positions = _positions(list(columns))
    return Container(len(cells[0]), len(cells), positions, lambda at: from_objects(list(cells[at])))


def _rows(rows: list[Any]) -> Container:
    if all(hasattr(row, "keys") for row in rows):  # Mappings, and rows of frames and databases.
        return _records([row if isinstance(row, dict) else dict(row) for row in rows])
    if all(hasattr(row, "_asdict") for row in rows):
        return _records([row._asdict() for row in rows])
    for number, row in enumerate(rows):
        if not _is_sequence(row):
            raise _not_a_table(f"a list whose item {number} is a {type(row).__name__}")
        if len(row) != len(rows[0]):
            raise DataError(
                f"Row {number} (counting from 0) has {len(row)} values, "
                f"but the first has {len(rows[0])}."
            )
    return Container(
        len(rows),
        len(rows[0]),
        None,
        lambda at: from_objects([row[at] for row in rows]),
        lambda: plain_numbers(rows),
    )


def _records(rows: Sequence[Mapping[Any, object]]) -> Container:
    names = list(dict.fromkeys(chain.from_iterable(rows)))

    def column(at: int) -> Positions | Coded:
        name = names[at]
        try:
            return from_objects([row[name] for row in rows])
        except KeyError:
            number = next(number for number, row in enumerate(rows) if name not in row)
            raise DataError(
                f"Row {number} (counting from 0) has no key {name!r}; a missing value is None."
                + did_you_mean(str(name), map(str, rows[number]))
            ) from None

    def matrix() -> NDArray[Any] | None:
        if len(names) < 2 or any(len(row) < len(names) for row in rows):
            return None
        return plain_numbers(list(map(itemgetter(*names), rows)))

    return Container(len(rows), len(names), _positions(names), column, matrix)
