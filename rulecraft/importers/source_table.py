"""The frame or array that a model expects, built from the values of the raw columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulecraft.importers.features import Column, Feature, categories_of
from rulecraft.importers.models import Imported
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


def _array(feature: Feature, kind: InputType, cells: Sequence[Key | None]) -> Any:
    column = feature.column
    for step in feature.steps:
        if isinstance(step, Lookup):  # A dummy.
            flags = [step.missing if cell is None else cell in step.table for cell in cells]
            return np.array(flags, np.float32 if column.single else np.float64)
    if column.categories is not None:
        return _categorical(column, column.categories, kind, cells)
    if kind == "text" or column.as_objects:
        gap = None if column.none_is_missing else np.nan
        return np.array([gap if cell is None else _value(cell, kind) for cell in cells], object)
    numbers = np.array(cells, np.float64)
    if kind == "date":
        return numbers.astype("datetime64[D]").astype("datetime64[s]")
    return numbers.astype(np.float32) if column.single else numbers


def _value(cell: Key, kind: InputType) -> object:
    return cell if isinstance(cell, str) else value_at(cell, kind)


def _categorical(
    column: Column, categories: Sequence[Any], kind: InputType, cells: Sequence[Key | None]
) -> Any:
    import pandas as pd

    keys, _ = categories_of(categories, column)
    codes = {key: code for code, key in enumerate(keys)} | {None: -1}
    if column.recoded:  # Let the model meet unseen values itself. To pandas they are missing.
        unseen = [cell for cell in dict.fromkeys(cells) if cell not in codes and cell is not None]
        codes |= {key: code for code, key in enumerate(unseen, len(categories))}
        categories = [*categories, *(_value(key, kind) for key in unseen)]
    return pd.Categorical.from_codes([codes.get(cell, -1) for cell in cells], categories)
