"""rulecraft's own estimators, for when steps stand before them or their columns get new names."""

from functools import partial
from typing import Any

import numpy as np

from rulecraft.importers.features import Feature
from rulecraft.importers.nodes import Estimator, Nodes, Splits
from rulecraft.importers.recognition import require_fitted, stored_names
from rulecraft.importers.steps import Expect, Key, Lookup
from rulecraft.ir import Input
from rulecraft.ir.values import ValueSet
from rulecraft.trees import LEAF, TreeModel, Trees


def read_own(model: Any) -> Estimator:
    require_fitted(model, "model_")
    fitted: TreeModel = model.model_
    return Estimator(
        type(model).__name__,
        stored_names(model),
        len(fitted.inputs),
        _nodes(fitted.trees),
        partial(_as_inputs, fitted.inputs),
        fitted.target.classes,
        fitted.scoring,
        fitted.outputs,
        fitted.target.name,
    )


def _nodes(trees: Trees) -> Nodes:
    inner = trees.feature != LEAF
    simple = inner & (trees.cut_stop - trees.cut_start == 1)
    cuts = np.zeros(len(inner))
    cuts[simple] = trees.cuts[trees.cut_start[simple]]
    splits = Splits.at_most(cuts, trees.missing_left, simple)
    for node in np.flatnonzero(inner & ~simple):
        own = trees.cuts[trees.cut_start[node] : trees.cut_stop[node]].tolist()
        left = ValueSet.from_cuts(True, own, "number")
        splits.put(node, left.with_missing(bool(trees.missing_left[node])))
    sizes = np.diff(trees.roots, append=len(inner)).astype(np.int64)
    shift = np.repeat(trees.roots, sizes).astype(np.int64)
    slots = np.where(inner, 0, trees.left)
    counts = None if trees.counts is None else trees.counts[slots]
    feature, left_child, right_child = (
        trees.feature.astype(np.int64),
        trees.left - shift,
        trees.right - shift,
    )
    return Nodes(
        sizes, feature, left_child, right_child, splits, trees.values[slots], trees.rows, counts
    )


def _as_inputs(inputs: tuple[Input, ...], features: list[Feature]) -> list[Feature]:
    typed = []
    for column, feature in zip(inputs, features, strict=True):
        feature = feature.then(Expect(column.type, column.levels))
        if column.type == "text":
            codes: dict[Key, float] = {text: float(at) for at, text in enumerate(column.levels)}
            feature = feature.then(Lookup(codes, float(len(codes)), None))
        typed.append(feature)
    return typed
