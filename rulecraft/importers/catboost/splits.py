"""CatBoost's numbered tests, as splits on its columns and on the bands of its CTRs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulecraft.errors import ModelError
from rulecraft.importers import limits
from rulecraft.importers.catboost.ctrs import Bands, bands_of
from rulecraft.importers.catboost.saved import CatFeature, Ctr, Element, FloatFeature, SavedModel
from rulecraft.importers.features import float32s
from rulecraft.importers.nodes import Nodes, Splits
from rulecraft.ir.values import ValueSet
from rulecraft.trees import LEAF

# Far more than CatBoost's depth and max_ctr_complexity allow.
_MOST_PARTS = 48


class ColumnTest(NamedTuple):
    """A categorical column holds its category's hash here. Rows that fail the test go left."""

    column: int
    fails: ValueSet


# A part of a combination: the category in a column, or the outcome of a test.
Part = int | ColumnTest


@dataclass(frozen=True)
class Layout:
    names: list[str]  # Of the columns. They are empty if the model has none.
    single_values: dict[int, list[int]]  # For each categorical column, the hashes tested alone.
    ctrs: list[tuple[tuple[Part, ...], Bands]]
    nodes: Nodes  # Its features are the columns, and then the CTRs.


def layout_of(saved: SavedModel) -> Layout:
    columns = _Columns(saved)
    tests = [
        *(_above(one, by) for one in saved.numbers for by in float32s(one.borders or []).tolist()),
        *(_equal(one, value) for one in saved.categories for value in one.values),
    ]
    for number, ctr in enumerate(saved.ctrs, len(columns.names)):
        tests += [ColumnTest(number, ValueSet(True, (at + 0.0,))) for at in range(len(ctr.borders))]
    single_values = {one.flat_feature_index: one.values for one in saved.categories}
    ctrs = [(columns.parts_of(ctr), _bands(saved, ctr)) for ctr in saved.ctrs]
    nodes = _nodes(saved, tests).checked(len(columns.names) + len(ctrs))
    return Layout(columns.names, single_values, ctrs, nodes)


class _Columns:
    """CatBoost numbers its numeric and its categorical columns apart."""

    def __init__(self, saved: SavedModel) -> None:
        features: list[FloatFeature | CatFeature] = [*saved.numbers, *saved.categories]
        limits.check_size(len(features), limits.COLUMNS, "columns")
        features.sort(key=lambda feature: feature.flat_feature_index)
        self._numbers = {feature.feature_index: feature for feature in saved.numbers}
        self._categories = {feature.feature_index: feature for feature in saved.categories}
        places = [feature.flat_feature_index for feature in features]
        if places != list(range(len(self._numbers) + len(self._categories))):
            raise ModelError("The model's columns are not numbered one after another.")
        self.names = [feature.feature_id for feature in features]

    def parts_of(self, ctr: Ctr) -> tuple[Part, ...]:
        try:
            parts = tuple(map(self._part, ctr.elements))
        except KeyError:
            raise ModelError("A CTR names a column that the model does not have.") from None
        if not parts or len(parts) > _MOST_PARTS or not isinstance(parts[0], int):
            raise ModelError("A CTR's combination is not one that CatBoost makes.")
        return parts

    def _part(self, element: Element) -> Part:
        if element.combination_element == "float_feature":
            border = float(float32s(element.border))
            return _above(self._numbers[element.float_feature_index], border)
        feature = self._categories[element.cat_feature_index]
        if element.combination_element == "cat_feature_value":
            return feature.flat_feature_index
        if element.value not in feature.values:
            raise ModelError("A CTR tests a category that the model does not list.")
        return _equal(feature, element.value)


def _above(feature: FloatFeature, border: float) -> ColumnTest:
    """`x > border`. NaN fails it, unless nan_mode was Max and training saw NaN."""
    if not math.isfinite(border):
        raise ModelError("A border is not a finite number.")
    nan_is_high = feature.has_nans and feature.nan_value_treatment == "AsTrue"
    fails = ValueSet(True, (border + 0.0,), missing=not nan_is_high)
    return ColumnTest(feature.flat_feature_index, fails)


def _equal(feature: CatFeature, value: int) -> ColumnTest:
    if not -(2**31) <= value < 2**31:
        raise ModelError("The hash of a category is too large.")
    return ColumnTest(feature.flat_feature_index, ~ValueSet.of([float(value)]))


def _bands(saved: SavedModel, ctr: Ctr) -> Bands:
    if ctr.identifier not in saved.tables:
        raise ModelError(
            "The model lacks the table of one of its CTRs. It is damaged, or it was fitted with "
            "final_ctr_computation_mode='Skip'."
        )
    return bands_of(ctr, saved.tables[ctr.identifier])


def _nodes(saved: SavedModel, tests: list[ColumnTest]) -> Nodes:
    if len({tree.values.shape[1] for tree in saved.trees}) > 1:
        raise ModelError("The trees differ in their number of scores.")
    test, left, right, values = map(np.concatenate, zip(*saved.trees, strict=True))
    limits.check_size(len(test), limits.NODES, "nodes")
    if test.max() >= len(tests):
        raise ModelError("A split names a test that the model does not have.")
    feature = np.array([*(one.column for one in tests), LEAF])[test]  # LEAF indexes the last.
    splits = Splits(test.clip(min=0), [one.fails for one in tests])
    with np.errstate(all="ignore"):
        values = values * saved.scale
    return Nodes(np.array([len(t.test) for t in saved.trees]), feature, left, right, splits, values)
