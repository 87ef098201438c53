"""scikit-learn's monotone steps. Each repeats the library's operations, in its order and dtype."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import UnsupportedError
from rulecraft.importers.features import (
    DOUBLE,
    DType,
    Feature,
    note_double_arithmetic,
    working_dtype,
)
from rulecraft.importers.steps import NUMBER, Lookup, Monotone
from rulecraft.trees import Floats

# A ufunc and its second operand, which is one number or one for each column.
Operation = tuple[Callable[..., Any], Any]


def standard_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    dtype = working_dtype(features)
    if features[0].is_sparse:
        return _scaled(features, dtype, _sparse_division(scaler.scale_))
    operations: list[Operation] = []
    if scaler.with_mean:
        operations.append((np.subtract, scaler.mean_))
    if scaler.with_std:
        operations.append((np.divide, scaler.scale_))
    if _sklearn_version() >= (1, 8):  # Since then it rounds its operands to the data's dtype.
        operations = [(ufunc, operand.astype(dtype)) for ufunc, operand in operations]
    return _scaled(features, dtype, operations)


def min_max_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    dtype = working_dtype(features, scaler.scale_.dtype)
    operations: list[Operation] = [(np.multiply, scaler.scale_), (np.add, scaler.min_)]
    if scaler.clip:
        operations += _clipping(scaler.feature_range, dtype)
    return _scaled(features, dtype, operations)


def max_abs_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    dtype = working_dtype(features, scaler.scale_.dtype)
    operations = _division(scaler.scale_, features)
    if getattr(scaler, "clip", False):
        operations += _clipping((-1.0, 1.0), dtype)
    return _scaled(features, dtype, operations)


def robust_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    dtype = working_dtype(features, getattr(scaler.center_, "dtype", None))
    operations: list[Operation] = []
    if scaler.with_centering and not features[0].is_sparse:
        operations.append((np.subtract, scaler.center_))
    if scaler.with_scaling:
        operations += _division(scaler.scale_, features)
    return _scaled(features, dtype, operations)


def weighted(weight: float, features: list[Feature]) -> list[Feature]:
    if not weight > 0:
        raise UnsupportedError(f"transformer_weights holds {weight}. Only positive weights fold.")
    dtype = working_dtype(features)
    return _scaled(features, dtype, [(np.multiply, np.result_type(dtype, weight).type(weight))])


def binarizer(step: Any, features: list[Feature]) -> list[Feature]:
    dtype = working_dtype(features)
    if features[0].is_sparse:
        raise UnsupportedError("Binarizer is not supported on sparse input.")
    threshold = np.result_type(dtype, step.threshold).type(step.threshold)
    return _scaled(features, dtype, [(np.greater, threshold)])


def discretizer(step: Any, features: list[Feature]) -> list[Feature]:
    dtype = working_dtype(features) if step.dtype is None else np.dtype(step.dtype)
    if step.dtype is None and dtype == DOUBLE:
        note_double_arithmetic(features)
    binned = []
    for feature, edges in zip(features, step.bin_edges_, strict=True):
        bins = feature.then(NUMBER, Monotone.of(partial(_bin, edges[1:-1], dtype)), dtype=dtype)
        if step.encode == "ordinal":
            binned.append(bins)
            continue
        for index in range(len(edges) - 1):
            flag = bins.then(Lookup({float(index): 1.0}, 0.0, 0.0))
            binned.append(flag.stored(sparse=step.encode == "onehot"))
    return binned


def _bin(edges: Floats, dtype: DType, values: Floats) -> NDArray[Any]:
    return np.searchsorted(edges, values.astype(dtype), side="right")


def _division(scale: Floats, features: list[Feature]) -> list[Operation]:
    return _sparse_division(scale) if features[0].is_sparse else [(np.divide, scale)]


def _sparse_division(scale: Floats | None) -> list[Operation]:
    return [] if scale is None else [(np.multiply, 1.0 / scale)]


def _clipping(ends: tuple[float, float], dtype: DType) -> list[Operation]:
    low, high = ends
    return [(np.maximum, dtype.type(low)), (np.minimum, dtype.type(high))]


def _scaled(features: list[Feature], dtype: DType, operations: list[Operation]) -> list[Feature]:
    if operations and dtype == DOUBLE:
        note_double_arithmetic(features)
    scaled = []
    for at, feature in enumerate(features):
        own = [(ufunc, by[at] if np.ndim(by) else by) for ufunc, by in operations]
        if all(np.isfinite(by) for _, by in own):
            step = Monotone.of(partial(_computed, own, dtype))
            scaled.append(feature.then(NUMBER, step, dtype=dtype))
        else:  # Fitting saw no value in this column, so the result is always NaN.
            scaled.append(feature.then(NUMBER, Lookup({}, None, None), dtype=dtype))
    return scaled


def _computed(operations: Sequence[Operation], dtype: DType, values: Floats) -> NDArray[Any]:
    result = values.astype(dtype)
    for ufunc, operand in operations:
        ufunc(result, operand, out=result)
    return result


def _sklearn_version() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["sklearn"].__version__.split(".")[:2]))
