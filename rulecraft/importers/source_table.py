"""The frame or array that a model expects, built from the values of the raw columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulecraft.importers.engineering import REPLACING
from rulecraft.importers.features import Column, Feature, categories_of
from rulecraft.importers.imported import Imported
from rulecraft.importers.steps import Key, Lookup
from rulecraft.ir import InputType
from rulecraft.ir.values import value_at

Cells = Mapping[Column, Sequence[Key | None]]


def source_table(source: Imported, cells: Cells) -> Any:
    import pandas as pd

    arrays = [
        _array(feature, source.inputs[feature.column].type, cells[feature.column])
        for feature in source.given
    ]
    if source.given[0].is_sparse:
        from scipy.sparse import csr_matrix

        return csr_matrix(np.column_stack(arrays))
    if source.names is None and all(array.dtype.kind == "f" for array in arrays):
        return np.column_stack(arrays)
    # A Series keeps pandas from inferring another dtype for objects.
    columns = [
        pd.Series(array, dtype=object) if array.dtype == object else array for array in arrays
    ]
    return pd.DataFrame(dict(zip(source.names or range(len(arrays)), columns, strict=True)))


def as_given(source: Imported, data: Any) -> Any:
    """The caller's own table, cut down to the model's columns. None if it needs more than that."""
    if any(feature.steps or feature.column.seen is None for feature in source.given):
        return None
    if hasattr(data, "iloc") and all(isinstance(name, str) for name in data.columns):
        names = [feature.column.name for feature in source.given]
        return data[names].set_axis([name.removesuffix(REPLACING) for name in names], axis=1)
    return data if hasattr(data, "iloc") or type(data) is np.ndarray else None


def _array(feature: Feature, kind: InputType, cells: Sequence[Key | None]) -> Any:
    column = feature.column
    for step in feature.steps:
        if isinstance(step, Lookup):  # A dummy.
            flags = [step.missing if cell is None else cell in step.table for cell in cells]
            return np.array(flags, np.float32 if column.single else np.float64)
    if column.category_names is not None:
        return np.array([_category_name(column.category_names, cell) for cell in cells], object)
    if column.categories is not None:
        return _categorical(column, column.categories, cells)
    if kind == "text" or column.as_objects:
        gap = None if column.none_is_missing else np.nan
        return np.array([gap if cell is None else _value(cell, kind) for cell in cells], object)
    numbers = np.array(cells, np.float64)
    with np.errstate(all="ignore"):
        if kind == "date":
            return numbers.astype("datetime64[D]").astype("datetime64[s]")
        return numbers.astype(np.float32) if column.single else numbers


def _category_name(known: Mapping[Key | None, str], cell: Key | None) -> object:
    if cell in known:
        return known[cell]
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    return np.nan if cell is None else cell


def _value(cell: Key, kind: InputType) -> object:
    return cell if isinstance(cell, str) else value_at(cell, kind)


def _categorical(column: Column, categories: Sequence[Any], cells: Sequence[Key | None]) -> Any:
    import pandas as pd

    codes = {key: code for code, key in enumerate(categories_of(categories, column)[0])}
    return pd.Categorical.from_codes([codes.get(cell, -1) for cell in cells], categories)
