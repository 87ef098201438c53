"""Rising functions that are not straight: logarithms, powers and quantiles.

Each calls the very code that the library calls. Such code may round so that it dips by a last
digit, which is why these steps are `NearlyMonotone`.
"""

import copy
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import UnsupportedError
from rulecraft.importers.features import (
    DOUBLE,
    SINGLE,
    DType,
    Feature,
    note_double_arithmetic,
    working_dtype,
)
from rulecraft.importers.scikit.scalers import standard_scaler
from rulecraft.importers.steps import FLOAT32, NUMBER, Lookup, NearlyMonotone, Step, Undefined
from rulecraft.ir.values import ValueSet
from rulecraft.trees import Floats

# Each function, with the lowest value for which it does not give NaN.
_FUNCTIONS: dict[Any, float] = {
    np.log1p: -1.0,
    **dict.fromkeys((np.log, np.log2, np.log10, np.sqrt), 0.0),
    **dict.fromkeys((np.exp, np.expm1, np.cbrt, np.arcsinh), -math.inf),
}


def numpy_function(step: Any, features: list[Feature]) -> list[Feature]:
    function = step.func
    if not isinstance(function, np.ufunc) or function not in _FUNCTIONS or step.kw_args:
        name = getattr(function, "__name__", type(function).__name__)
        known = ", ".join(known.__name__ for known in _FUNCTIONS)
        raise UnsupportedError(
            f"The step FunctionTransformer({name}) runs code that cannot be folded into "
            f"conditions. These functions of NumPy can, without kw_args: {known}."
        )
    return [_through_function(function, feature) for feature in features]


def _through_function(function: np.ufunc, feature: Feature) -> Feature:
    dtype = _function_dtype(function, feature)
    lowest = _FUNCTIONS[function]
    steps: list[Step] = [NUMBER, FLOAT32] if dtype == SINGLE else [NUMBER]
    if lowest > -math.inf:
        steps.append(Undefined(ValueSet(True, (math.nextafter(lowest, -math.inf),))))
    if function is np.log:
        feature.column.ordinary_number = 1.0

    def computed(values: Floats) -> NDArray[Any]:
        result: NDArray[Any] = function(np.maximum(values, lowest).astype(dtype))
        return result

    return feature.then(*steps, NearlyMonotone(computed), dtype=dtype)


def _function_dtype(function: np.ufunc, feature: Feature) -> DType:
    """NumPy works on each column of a frame in the smallest float that holds the column's dtype."""
    stored = DOUBLE if feature.dtype is None or feature.dtype.kind == "O" else feature.dtype
    dtype = np.result_type(stored, np.float16)
    if dtype == np.float16:
        raise UnsupportedError(
            f"NumPy computes {function.__name__} of the {stored} column {feature.column.name!r} "
            "in float16. Fit the model on float32 or float64."
        )
    if dtype == SINGLE:
        feature.column.single |= not feature.is_encoded
    elif not feature.steps:
        feature.column.unfit.add("small integers")
    if dtype == DOUBLE:
        note_double_arithmetic([feature])
    return dtype


def power_transformer(step: Any, features: list[Feature]) -> list[Feature]:
    dtype = _dtype(features, step.lambdas_.dtype)
    powered = []
    for at, feature in enumerate(features):
        if step.method == "box-cox":
            feature.column.ordinary_number = 1.0
        if np.isfinite(step.lambdas_[at]):
            curve = NearlyMonotone(partial(_powered, _one_power(step, at), dtype), knots=[0.0])
            powered.append(feature.then(NUMBER, curve, dtype=dtype))
        else:  # Fitting saw no value in this column, so the result is always NaN.
            powered.append(feature.then(NUMBER, Lookup({}, None, None), dtype=dtype))
    return standard_scaler(step._scaler, powered) if step.standardize else powered


def _one_power(step: Any, at: int) -> Any:
    """The step for one column alone, without its scaler and without its checks of the input."""
    single = copy.copy(step)
    single.lambdas_, single.standardize = step.lambdas_[at : at + 1], False
    single._check_input = lambda X, **_: X
    return single


def _powered(step: Any, dtype: DType, values: Floats) -> NDArray[Any]:
    # The library refuses infinity, and for Box-Cox anything that is not positive.
    limits = np.finfo(dtype)
    lowest = limits.smallest_subnormal if step.method == "box-cox" else limits.min
    column = values.clip(lowest, limits.max).astype(dtype)[:, None]
    return np.asarray(step.transform(column))[:, 0]


def quantile_transformer(step: Any, features: list[Feature]) -> list[Feature]:
    dtype = _dtype(features, None)
    ranked = []
    for feature, quantiles in zip(features, step.quantiles_.T, strict=True):
        if feature.is_sparse:
            raise UnsupportedError("QuantileTransformer is not supported on sparse input.")
        if np.isnan(quantiles).any():
            raise UnsupportedError(
                f"QuantileTransformer saw no value in {feature.column.name!r} when it was fitted."
            )
        steps = [FLOAT32] if dtype == SINGLE else []
        curve = NearlyMonotone(partial(_ranked, step, quantiles, dtype), knots=quantiles)
        ranked.append(feature.then(NUMBER, *steps, curve, dtype=dtype))
    return ranked


def _ranked(step: Any, quantiles: Floats, dtype: DType, values: Floats) -> NDArray[Any]:
    return np.asarray(step._transform_col(values.astype(dtype), quantiles, inverse=False), dtype)


def _dtype(features: list[Feature], fitted_as: DType | None) -> DType:
    dtype = working_dtype(features, fitted_as)
    if dtype == DOUBLE:
        note_double_arithmetic(features)
    return dtype
