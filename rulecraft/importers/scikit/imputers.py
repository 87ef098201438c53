"""scikit-learn's imputer, which becomes the route for missing values, and its indicators."""

from typing import Any

import numpy as np

from rulecraft.errors import UnsupportedError
from rulecraft.importers.features import (
    OBJECT,
    SINGLE,
    Feature,
    float32s,
    key_of,
    note_double_arithmetic,
    working_dtype,
)
from rulecraft.importers.steps import Expect, Key, Lookup, Replace, Step


def simple_imputer(imputer: Any, features: list[Feature]) -> list[Feature]:
    fitted_as = imputer._fit_dtype
    dtype = OBJECT if fitted_as == OBJECT else working_dtype(features, fitted_as)
    filled = []
    for feature, statistic in zip(features, imputer.statistics_, strict=True):
        if statistic != statistic and not imputer.keep_empty_features:
            continue  # Fitting saw no value, and the imputer drops the column.
        fill = np.array([statistic], object).astype(getattr(imputer, "_fill_dtype", fitted_as))
        new = key_of((fill.astype(SINGLE) if dtype == SINGLE else fill)[0], feature.column)
        old = _marker(imputer, feature)
        typed: list[Step] = [Expect("text")] if isinstance(new, str) else []
        filled.append(
            feature.then(*typed, Replace(old, new, imputer.strategy == "constant"), dtype=dtype)
        )
    if imputer.add_indicator:
        flags = missing_indicator(imputer.indicator_, features, imputer)
        filled += [flag.then(dtype=dtype) for flag in flags]
    return filled


def missing_indicator(indicator: Any, features: list[Feature], owner: Any = None) -> list[Feature]:
    flags = []
    for feature in (features[at] for at in indicator.features_):
        old = _marker(owner or indicator, feature)
        lookup = Lookup({}, 0.0, 1.0) if old is None else Lookup({old: 1.0}, 0.0, 0.0)
        typed: list[Step] = [Expect("text")] if isinstance(old, str) else []
        sparse = feature.is_sparse if indicator.sparse == "auto" else indicator.sparse
        flags.append(feature.stored(sparse=False).then(*typed, lookup, dtype=bool).stored(sparse))
    return flags


def _marker(step: Any, feature: Feature) -> Key | None:
    """The value that the step takes for missing."""
    column = feature.column
    if step.missing_values is None:
        column.none_is_missing = column.as_objects = True
    marker = key_of(step.missing_values, column)
    if isinstance(marker, float) and column.single:
        return float(np.float32(marker))
    if isinstance(marker, float) and float32s(marker) != marker:
        note_double_arithmetic([feature])
    if marker is not None and feature.is_sparse:
        raise UnsupportedError(f"missing_values={marker!r} is not supported on sparse input.")
    return marker
