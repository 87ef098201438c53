"""Reads the vectors that go with a training table: labels, numbers to predict, and weights."""

from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError, LimitError
from rulecraft.ir import Label
from rulecraft.trees import Floats, Indices

# Every rule holds a probability for every class.
MOST_CLASSES = 1_000
# Weighted sums of squares of larger numbers would overflow.
_LARGEST = 1e100
# Integer labels that span less than this are counted, which is faster than sorting them.
_DENSE_SPAN = 1 << 16


def as_vector(values: Any, what: str) -> Any:
    """A pandas Series where `values` is or holds a labelled column, and otherwise a 1-D array."""
    library = type(values).__module__.partition(".")[0]
    if library in ("polars", "pyarrow") and hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if library == "pandas" and not hasattr(values, "iloc"):
        import pandas as pd

        values = pd.Series(values)
    if not hasattr(values, "iloc"):
        # Left to itself, NumPy would turn the list [1, "a"] into two texts.
        listed = isinstance(values, list | tuple)
        values = np.array(values, dtype=object) if listed else _unmasked(values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values.iloc[:, 0] if hasattr(values, "iloc") else values[:, 0]
    if values.ndim != 1:
        raise DataError(
            f"{what} should be a 1d array, one value a row; its shape is {values.shape}."
        )
    return values


def _unmasked(values: Any) -> NDArray[Any]:
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data.astype(object))
    return np.asarray(values)


def read_numbers(vector: Any, what: str) -> Floats:
    """Finite doubles, without a copy where they already are."""
    array = np.asarray(vector)
    if array.dtype.kind == "c":
        raise DataError(f"{what} holds complex numbers. Complex data not supported.")
    if array.dtype.kind not in "biuf":
        _refuse_missing(_missing(array), what)
        values = array.tolist() if array.dtype.kind in "OUS" else list(array)
        kinds = set(map(type, values))
        if wrong := {kind for kind in kinds if not issubclass(kind, Real | Decimal | np.bool_)}:
            strays = np.array([type(value) in wrong for value in values])
            stray = values[int(strays.argmax())]
            raise DataError(f"{what} must be numbers, but {first_row(strays)} holds {stray!r}.")
    numbers = np.ascontiguousarray(array, np.float64)
    if not (numbers.min() > -_LARGEST and numbers.max() < _LARGEST):
        _refuse_missing(np.isnan(numbers), what)
        beyond = np.abs(numbers) >= _LARGEST
        number = numbers[beyond][0]
        fault = "infinite" if np.isinf(number) else f"too large ({number:g})"
        raise DataError(f"{what} is {fault} in {first_row(beyond)}.")
    return numbers


def read_classes(vector: Any, what: str) -> tuple[Indices, tuple[Label, ...], NDArray[Any]]:
    """Each row's class index, the classes as labels, and the classes in the vector's own dtype."""
    if isinstance(vector.dtype, np.dtype) and vector.dtype.kind in "biuf":
        array = np.asarray(vector)
        if array.dtype.kind == "f":
            _refuse_missing(np.isnan(array), what)
        codes, distinct = _distinct_numbers(array)
    else:
        codes, distinct = _distinct_objects(vector, what)
    classes = _labels(distinct, what)
    if len(classes) > MOST_CLASSES:
        raise LimitError(
            f"{what} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Group the "
            "rare ones, or if it is a quantity, use regression."
        )
    return codes.astype(np.int32, copy=False), classes, distinct


def _distinct_numbers(array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if array.dtype.kind != "f" and array.min() >= 0 and int(array.max()) < _DENSE_SPAN:
        values = array.astype(np.intp, copy=False)
        present = np.bincount(values) > 0
        index_of = (np.cumsum(present) - 1).astype(np.int32)
        return index_of[values], np.flatnonzero(present).astype(array.dtype)
    distinct = np.unique(array)
    return np.searchsorted(distinct, array), distinct


def _distinct_objects(vector: Any, what: str) -> tuple[NDArray[Any], NDArray[Any]]:
    import pandas as pd

    try:
        codes, found = pd.factorize(vector)
    except TypeError as error:
        raise DataError(f"{what} holds values that cannot be labels: {error}.") from None
    _refuse_missing(codes < 0, what)
    distinct = np.asarray(found)
    labels = _labels(distinct, what)
    if distinct.dtype == object and not isinstance(labels[0], str):
        # True equals 1, so factorize has not told them apart.
        kinds = set(map(type, vector))
        if len({issubclass(kind, bool | np.bool_) for kind in kinds}) > 1:
            raise DataError(f"{what} mixes booleans and numbers. Labels must share one type.")
        distinct = np.array(distinct.tolist())
    # Sorted for a categorical too: scikit-learn's scorers and calibration assume that.
    order = np.argsort(distinct)
    return np.argsort(order).astype(np.int32)[codes], distinct[order]


def _labels(distinct: NDArray[Any], what: str) -> tuple[Label, ...]:
    values = distinct if distinct.dtype.kind in "mM" else distinct.tolist()
    labels = tuple([_label(value, what) for value in values])
    if other := [label for label in labels if type(label) is not type(labels[0])]:
        raise DataError(
            f"{what} mixes labels such as {labels[0]!r} and {other[0]!r}. They must share one type."
        )
    return labels


def _label(value: Any, what: str) -> Label:
    if isinstance(value, str):
        return str.__str__(value)  # The text itself, also for a member of an enum.
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, complex):
        raise DataError(f"{what} holds complex numbers. Complex data not supported.")
    if not isinstance(value, Real | Decimal):
        raise DataError(
            f"Unknown label type: {what} holds {value!r}. Labels are text, integers or booleans."
        )
    if np.isinf(number := float(value)):
        raise DataError(f"{what} holds an infinite value.")
    if not number.is_integer():
        raise DataError(
            f"{what} is continuous (it holds {value}), and a classifier needs classes. "
            "Use regression, or turn the numbers into labels."
        )
    return int(number)


def first_row(faulty: NDArray[np.bool_]) -> str:
    return f"row {int(faulty.argmax())} (counting from 0)"


def _missing(array: NDArray[Any]) -> NDArray[np.bool_]:
    import pandas as pd

    return np.asarray(pd.isna(array))


def _refuse_missing(missing: NDArray[np.bool_], what: str) -> None:
    if count := int(np.count_nonzero(missing)):
        raise DataError(
            f"{what} is missing (empty or NaN) in {count:,} of {len(missing):,} rows, first in "
            f"{first_row(missing)}. Drop those rows or fill them in."
        )
