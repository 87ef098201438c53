"""One column, from whichever library holds it, in one of two plain forms."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir.nodes import InputType
from rulecraft.ir.values import DOMAINS

Column = NDArray[np.floating[Any]]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_NUMBER_TYPES = {float, int, type(None), np.float64, np.float32, np.int64}
# Below this many rows, Python's own loops beat the cost of calling into Arrow.
_FEW_ROWS = 32


class Positions(NamedTuple):
    """A column whose dtype fixes its type: numbers, 0 and 1, or days. NaN is missing."""

    kind: InputType
    values: Column


class Coded(NamedTuple):
    """A column as indices into Python values that are not checked yet. Index -1 is missing."""

    codes: NDArray[np.integer[Any]]
    values: Sequence[object]
    keeps_order: bool = False  # Whether a categorical dtype chose the order of `values`.
    is_text: bool = False  # Whether the dtype says so, which matters when no value is present.
    is_ordered: bool = False  # Whether the dtype says that `values` run from low to high.


def plain_numbers(rows: Sequence[Sequence[Any]]) -> Column | None:
    """Rows of one length as a matrix, if they hold nothing but Python's own numbers."""
    if not rows or not len(rows[0]) or type(rows[0][0]) not in (float, int):
        return None
    try:
        # Summing checks the types quickly: any other type fails, or changes the type of the sum.
        with np.errstate(all="ignore"):
            if type(sum(map(sum, rows), 0.0)) is not float:
                return None
        packed = b"".join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))
    except (TypeError, ArithmeticError, ValueError, struct.error):
        return None
    return np.frombuffer(packed).reshape(len(rows), -1)


def from_objects(cells: Sequence[object]) -> Positions | Coded:
    if _NUMBER_TYPES.issuperset(map(type, cells)):
        with suppress(OverflowError):  # An integer beyond the doubles.
            return Positions("number", np.array(cells, np.float64))
    index: defaultdict[object, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    except (TypeError, ValueError):  # A value that cannot be hashed.
        return Coded(np.arange(len(cells)), cells)
    return Coded(codes, list(index))


def as_floats(numbers: NDArray[Any]) -> Column:
    return numbers if numbers.dtype in _FLOATS else numbers.astype(np.float64)


def from_numpy(array: NDArray[Any]) -> Positions | Coded:
    kind = array.dtype.kind
    if kind in "fiub":
        return Positions("boolean" if kind == "b" else "number", as_floats(array))
    if kind == "M":
        days = array.astype("datetime64[D]")
        positions = np.where(np.isnat(days), np.nan, days.view(np.int64))
        first, last = DOMAINS["date"]
        if not ((positions < first) | (positions > last)).any():
            return Positions("date", positions)
    # `tolist` would turn fine-grained times into integers.
    return from_objects(list(array) if kind in "mM" else array.tolist())


def from_pandas(array: Any) -> Positions | Coded:
    """Read the NumPy or extension array behind a pandas column."""
    if isinstance(array, np.ndarray):
        return from_numpy(array)
    dtype = array.dtype
    if dtype.name == "category":
        return Coded(array.codes, dtype.categories.tolist(), True, is_ordered=dtype.ordered)
    if getattr(dtype, "storage", "").startswith("pyarrow"):
        return from_arrow(array.__arrow_array__())
    if dtype.kind in "fiub":
        kind: InputType = "boolean" if dtype.kind == "b" else "number"
        return Positions(kind, array.to_numpy(np.float64, na_value=np.nan))
    return from_numpy(np.asarray(array, dtype if isinstance(dtype, np.dtype) else object))


def from_polars(series: Any) -> Positions | Coded:
    dtype = series.dtype
    if dtype.is_float():
        return from_numpy(series.to_numpy())
    if dtype.is_integer():
        return from_numpy(series.cast(float).to_numpy())
    if dtype.is_object():
        return from_objects(series.to_list())
    return from_arrow(series.to_arrow())


def from_arrow(array: Any) -> Positions | Coded:
    import pyarrow as pa

    types, dtype = pa.types, array.type
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        if len(array) < _FEW_ROWS:
            return Coded(np.arange(len(array)), array.to_pylist(), is_text=True)
        return _from_dictionary(array.dictionary_encode())._replace(is_text=True)
    if types.is_dictionary(dtype):
        return _from_dictionary(array)
    if types.is_boolean(dtype):
        return Positions("boolean", array.cast(pa.float64()).to_numpy(zero_copy_only=False))
    if types.is_decimal(dtype):
        # Through text, because the direct cast does not always give the nearest double.
        return from_arrow(array.cast(pa.string()).cast(pa.float64()))
    is_day = types.is_date(dtype) or (types.is_timestamp(dtype) and dtype.tz is None)
    if is_day or types.is_floating(dtype) or types.is_integer(dtype):
        return from_numpy(array.to_numpy(zero_copy_only=False))
    return from_objects(array.to_pylist())


def _from_dictionary(array: Any) -> Coded:
    if hasattr(array, "combine_chunks"):
        array = array.combine_chunks()
    codes = array.indices
    if codes.null_count:
        codes = codes.cast("int32").fill_null(-1)
    is_ordered = array.type.ordered
    return Coded(codes.to_numpy(), array.dictionary.to_pylist(), is_ordered, is_ordered=is_ordered)
