"""Matching a model's columns to the caller's: by name, by position, or as dummies of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulecraft.errors import DataError
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import learn_columns
from rulecraft.importers.dummies import Dummies, restore_dummies
from rulecraft.importers.engineering import REPLACING, Engineered
from rulecraft.importers.features import OBJECT, Column, DType, Feature
from rulecraft.ir import Input


@dataclass(frozen=True)
class Schema:
    """What the caller's data says about its columns."""

    columns: Sequence[Column] = field(default_factory=list)
    named: bool = True
    sparse: bool = False
    engineered: Engineered = field(default_factory=Engineered)

    @staticmethod
    def of(data: Any, without: str | None = None, engineered: Engineered | None = None) -> "Schema":
        """The data holds the engineered columns already."""
        engineered = engineered or Engineered()
        if data is None:
            return Schema([Column(v.name, v) for v in engineered.variables], engineered=engineered)
        sparse = hasattr(data, "nnz")
        data = data.tocsr()[:1].toarray() if sparse else data
        inputs, storage = _inputs(data), _storage(data)
        columns = [
            Column(name, seen, *storage.get(at, (None, None)), values)
            for at, (name, (seen, values)) in enumerate(inputs.items())
            if name != without
        ]
        return Schema(columns, open_container(data).positions is not None, sparse, engineered)

    @property
    def inputs(self) -> dict[str, Input]:
        return {column.name: column.seen for column in self.columns if column.seen}

    def typed_as(self, inputs: Sequence[Input]) -> "Schema":
        """The columns of some rules, stored as they are in this data."""
        inputs = [*inputs, *self.engineered.variables]
        stored = {column.name: column for column in self.columns}
        if not self.named and len(inputs) == len(self.columns):
            stored = {one.name: column for one, column in zip(inputs, self.columns, strict=True)}
        columns = [
            replace(stored.get(one.name, Column("")), name=one.name, seen=one, is_from_rules=True)
            for one in inputs
        ]
        return Schema(columns, True, self.sparse, self.engineered)


_Seen = tuple[Input | None, Any]  # A column's input, and its cells unless they are text.


def _inputs(data: Any) -> Mapping[str, _Seen]:
    names = open_container(data).positions
    try:
        return _learned(data)
    except DataError:
        if names is None or not hasattr(data, "iloc"):
            raise
    # The column that rules cannot hold may be one that the model never reads.
    return {name: _input_or_none(data.iloc[:, [at]]) for name, at in names.items()}


def _learned(data: Any) -> dict[str, _Seen]:
    # Other libraries know no order of categories, so the rules state none.
    return {
        one.name: (Input(one.name, one.type, one.levels), None if one.type == "text" else cells)
        for one, cells in zip(*learn_columns(data), strict=True)
    }


def _input_or_none(column: Any) -> _Seen:
    try:
        return next(iter(_learned(column).values()))
    except DataError:
        return None, None


def _storage(data: Any) -> dict[int, tuple[DType | None, Sequence[Any] | None]]:
    """By position: each column's dtype, and its categories if it is a pandas category."""
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return dict.fromkeys(range(data.shape[1]), (_numeric(data.dtype), None))
    if hasattr(data, "iloc"):
        return {
            at: (_numeric(dtype), list(dtype.categories) if dtype.name == "category" else None)
            for at, dtype in enumerate(data.dtypes)
        }
    if hasattr(data, "to_series"):  # Polars.
        return {
            at: (_numeric(data.to_series(at)[:0].to_numpy().dtype), None)
            for at in range(data.width)
        }
    return {}


def _numeric(dtype: Any) -> DType:
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else OBJECT


def match_columns(
    names: Sequence[str] | None, width: int, schema: Schema, dummies: Dummies, underscores: bool
) -> list[Feature]:
    """A feature for each column that the model takes."""
    if names is not None and list(names) == list(map(str, range(width))):
        names = None  # A frame made from an array.
    by_name = {column.name: column for column in schema.columns} if schema.named else {}
    by_name |= {n.removesuffix(REPLACING): c for n, c in by_name.items() if n.endswith(REPLACING)}
    if underscores:
        by_name = {name.replace(" ", "_"): column for name, column in by_name.items()} | by_name
    wanted = names or [f"x{at}" for at in range(width)]
    if schema.columns and (not schema.named or (not names and not by_name.keys() >= set(wanted))):
        by_name = _by_position(wanted, schema)
    restored = restore_dummies(wanted, by_name, dummies, underscores)
    features = []
    for name in wanted:
        column = by_name.get(name) or Column(name)
        features.append(restored.get(name) or Feature(column, (), column.dtype))
    return [feature.stored(sparse=True) for feature in features] if schema.sparse else features


def _by_position(names: Sequence[str], schema: Schema) -> dict[str, Column]:
    if len(schema.columns) != len(names):
        raise DataError(
            f"The model takes {len(names)} columns, and the data has {len(schema.columns)}. "
            "Without names on both sides they are matched by position, so pass exactly the "
            "training columns, in order. `target` (--target) names one to leave out."
        )
    return {
        name: column if schema.named else replace(column, name=name)
        for name, column in zip(names, schema.columns, strict=True)
    }
