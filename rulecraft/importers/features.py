"""Features: the columns that a step or an estimator sees, each traced back to one raw column."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import UnsupportedError
from rulecraft.frames.scalars import Misfit, plain_value
from rulecraft.importers.steps import NUMBER, SPARSE, Expect, Key, Lookup, Step
from rulecraft.ir import Input
from rulecraft.ir.values import position_of, type_of
from rulecraft.runtime.storage_guards import Storage
from rulecraft.trees import Floats

DType = np.dtype[Any]
SINGLE, DOUBLE, OBJECT = np.dtype(np.float32), np.dtype(np.float64), np.dtype(object)

_log = logging.getLogger("rulecraft")


@dataclass(eq=False)
class Column:
    """A raw column. Reading the model fills in the form in which the model wants it."""

    name: str
    seen: Input | None = None  # The caller's column, under the caller's name.
    dtype: DType | None = None  # Its dtype there.
    seen_categories: Sequence[Any] | None = None  # Its categories there, if it has that dtype.
    seen_values: NDArray[np.floating[Any]] | None = None  # Its cells there, unless they are text.
    is_from_rules: bool = False  # `seen` is an input of existing rules, and not from data.

    single: bool = False  # Some step computes on it in float32.
    as_objects: bool = False  # An encoder compares Python objects.
    none_is_missing: bool = False  # The model knows a gap as None, and not as NaN.
    categories: Sequence[Any] | None = None  # The model wants a pandas category of these.
    closed: bool = False  # The model has no answer for a value outside them.
    # The model wants each value as a text, and these are the ones that it knows.
    category_names: Mapping[Key | None, str] | None = None
    ordinary_number: float = 0.0  # One that no step refuses.
    # Ways to store the column in which the library would answer differently from the rules.
    unfit: set[Storage] = field(default_factory=set)

    def distinct_values(self) -> list[Key]:
        """Those that the caller's data shows."""
        if self.seen is not None and self.seen.type == "text":
            return list(self.seen.levels)
        if self.seen_values is None:
            return []
        return list(np.unique(self.seen_values[~np.isnan(self.seen_values)]).tolist())


@dataclass(frozen=True)
class Feature:
    column: Column
    steps: tuple[Step, ...] = ()
    dtype: DType | None = None  # None if it is whatever the caller will pass.

    def then(self, *steps: Step, dtype: Any = None) -> "Feature":
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        return Feature(self.column, (*self.steps, *steps), dtype)

    @property
    def is_sparse(self) -> bool:
        return any(step is SPARSE for step in self.steps)

    @property
    def is_encoded(self) -> bool:
        return any(isinstance(step, Lookup) for step in self.steps)

    def stored(self, sparse: bool) -> "Feature":
        """The feature in a sparse or a dense matrix."""
        if sparse:
            return self if self.is_sparse else self.then(SPARSE)
        return replace(self, steps=tuple(step for step in self.steps if step is not SPARSE))


def common_dtype(features: Iterable[Feature]) -> DType | None:
    """The dtype of one matrix of these features, or None if it is up to the caller."""
    dtypes = {feature.dtype for feature in features}
    known = [dtype for dtype in dtypes if dtype is not None]
    if len(known) < len(dtypes):
        return DOUBLE if np.result_type(SINGLE, *known) != SINGLE else None
    return np.result_type(*known) if known else None


def working_dtype(features: Sequence[Feature], fitted_as: Any = None) -> DType:
    """The dtype in which scikit-learn computes on these features, which it keeps if float32.

    Where no data says, the dtype at fitting stands in.
    """
    common = common_dtype(features)
    if (fitted_as if common is None else common) != SINGLE:
        return DOUBLE
    for feature in features:
        feature.column.single |= not feature.is_encoded
    return SINGLE


def note_double_arithmetic(features: Iterable[Feature]) -> None:
    """The rules will follow a step in float64 that would work in float32 on float32 data."""
    for feature in features:
        if not feature.is_encoded and feature.column.dtype != SINGLE:
            feature.column.unfit.add("float32 data")


def float32s(values: Any) -> Floats:
    """The float32 values that these decimals stand for, as doubles."""
    with np.errstate(over="ignore"):
        return np.array(values, np.float64).astype(np.float32).astype(np.float64)


def key_of(category: object, column: Column) -> Key | None:
    """A value that a model stores, as steps know it."""
    return _keyed([category], column)[0][0]


def categories_of(categories: Sequence[Any], column: Column) -> tuple[list[Key | None], Expect]:
    """Each category's key (None for a missing one), and what they say about the column."""
    keys, kinds = _keyed(categories, column)
    if len(kinds) > 1:
        listed = " and ".join(sorted(kinds))
        raise UnsupportedError(f"The categories of {column.name!r} mix {listed} values.")
    present = [key for key in keys if key is not None]
    if len(set(present)) < len(present):
        raise UnsupportedError(
            f"Some categories of {column.name!r} are equal as text, doubles or calendar days, "
            "so rules cannot tell them apart."
        )
    fallback = column.seen.type if column.seen else "number"
    return keys, Expect(kinds.pop() if kinds else fallback, present)


def _keyed(categories: Sequence[Any], column: Column) -> tuple[list[Key | None], set[Any]]:
    try:
        values = list(map(plain_value, categories))
    except Misfit as misfit:
        raise UnsupportedError(f"{column.name!r} has a category, but {misfit}.") from None
    kinds = {type_of(value) for value in values if value is not None}
    keys = [v if v is None or isinstance(v, str) else position_of(v) for v in values]
    return keys, kinds


def plain_codes(feature: Feature) -> Feature:
    """A feature that is split by category, where nothing gives the codes a meaning."""
    if not feature.is_encoded and feature.column.seen is None:
        _log.warning(
            "The model has no names for the categories of %r, so the rules test its codes.",
            feature.column.name,
        )
    return feature.then(NUMBER)


def coded(feature: Feature, categories: Sequence[Any]) -> Feature:
    """A pandas category as its code. A value that is not among the categories is missing."""
    keys, expected = categories_of(categories, feature.column)
    feature.column.categories = categories
    table = {key: float(code) for code, key in enumerate(keys) if key is not None}
    return feature.then(expected, Lookup(table, None, None))
