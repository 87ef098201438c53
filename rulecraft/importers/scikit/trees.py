"""scikit-learn's trees, forests and gradient boosting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import UnsupportedError
from rulecraft.importers.features import Feature
from rulecraft.importers.nodes import Estimator, Nodes, Splits, set_bits
from rulecraft.importers.recognition import labels_of, require_fitted, stored_names
from rulecraft.importers.scikit.encoders import ordinal_encoder
from rulecraft.importers.steps import FLOAT32, NUMBER
from rulecraft.ir import Link, Scoring
from rulecraft.ir.values import ValueSet
from rulecraft.trees import LEAF, Floats

# A field that is not listed here might change where rows go.
_TREE_FIELDS = {
    "left_child", "right_child", "feature", "threshold", "impurity", "n_node_samples",
    "weighted_n_node_samples", "missing_go_to_left", "left_cat_bitset", "split_kind",
}  # fmt: skip
_HISTOGRAM_FIELDS = {
    "value", "count", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right",
    "gain", "depth", "is_leaf", "bin_threshold", "is_categorical", "bitset_idx",
}  # fmt: skip
_NUMERIC, _BIT_SET, _HASHED = 0, 1, 2
_LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("logistic", 1.0),
    "HalfLogitLink": ("logistic", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}


def read_tree(model: Any) -> Estimator:
    require_fitted(model, "tree_")
    estimator = _estimator(model, _nodes(model, [model]))
    if not estimator.classes:
        return estimator
    return replace(estimator, nodes=replace(estimator.nodes, counts=_class_counts(model.tree_)))


def read_forest(model: Any) -> Estimator:
    require_fitted(model, "estimators_")
    if len(getattr(model, "classes_", ())) == 1:  # Every tree is the same single leaf.
        return _estimator(model, _nodes(model, model.estimators_[:1]))
    nodes = _nodes(model, model.estimators_)
    return replace(
        _estimator(model, nodes), scoring=Scoring((0.0,) * nodes.values.shape[1], "mean")
    )


def read_boosting(model: Any) -> Estimator:
    require_fitted(model, "estimators_")
    _require_constant_start(model.init_)
    nodes = _nodes(model, model.estimators_.ravel())
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    estimator = _estimator(model, replace(nodes, values=model.learning_rate * nodes.values))
    return _boosted(estimator, model, start, second_class_on_zero=True)


def read_histogram_boosting(model: Any) -> Estimator:
    require_fitted(model, "_predictors")
    trees = [tree for iteration in model._predictors for tree in iteration]
    table = _joined([tree.nodes for tree in trees], _HISTOGRAM_FIELDS, model)
    sizes = np.array([len(tree.nodes) for tree in trees])
    inner, missing_left = table["is_leaf"] == 0, table["missing_go_to_left"] != 0
    by_category = inner & (table["is_categorical"] != 0)
    splits = Splits.at_most(table["num_threshold"], missing_left, inner & ~by_category)
    owners = np.repeat(np.arange(len(trees)), sizes)
    for node in np.flatnonzero(by_category):
        words = trees[owners[node]].raw_left_cat_bitsets[table["bitset_idx"][node]]
        splits.put(node, _codes(set_bits(words), missing_left[node]))
    feature = np.where(inner, table["feature_idx"], LEAF)
    left, right = table["left"].astype(np.int64), table["right"].astype(np.int64)
    rows = table["count"].astype(np.float64)
    nodes = Nodes(sizes, feature, left, right, splits, table["value"][:, None], rows)
    estimator = replace(_estimator(model, nodes), prepare=partial(_categories_first, model))
    return _boosted(estimator, model, model._baseline_prediction, second_class_on_zero=False)


def _estimator(model: Any, nodes: Nodes) -> Estimator:
    classes = labels_of(getattr(model, "classes_", ()))
    prepare = partial(_as_float32, model)
    names = stored_names(model)
    return Estimator(type(model).__name__, names, model.n_features_in_, nodes, prepare, classes)


def _boosted(
    estimator: Estimator, model: Any, start: Floats, second_class_on_zero: bool
) -> Estimator:
    name = type(model._loss.link).__name__
    if name not in _LINKS:
        raise UnsupportedError(f"The loss of this {estimator.kind} has the unknown link {name}.")
    link, scale = _LINKS[name]
    inclusive = second_class_on_zero and link == "logistic"
    scoring = Scoring(tuple(start.ravel().tolist()), "sum", link, scale, 0.0, inclusive)
    outputs = tuple(at % start.size for at in range(len(estimator.nodes.sizes)))
    return replace(estimator, scoring=scoring, outputs=outputs)


def _require_constant_start(init: Any) -> None:
    name = type(init).__name__
    is_dummy = name in ("DummyClassifier", "DummyRegressor") and init.strategy != "stratified"
    if not (is_dummy or isinstance(init, str)):
        raise UnsupportedError(f"init={name} gives each row its own start value. Rules have one.")


def _nodes(model: Any, members: Sequence[Any]) -> Nodes:
    trees = [member.tree_ for member in members]
    if trees[0].n_outputs != 1:
        raise UnsupportedError(
            f"This {type(model).__name__} predicts several outputs, and rules predict one."
        )
    table = _joined([tree.__getstate__()["nodes"] for tree in trees], _TREE_FIELDS, model)
    inner, missing_left = table["left_child"] >= 0, table["missing_go_to_left"] != 0
    kinds = table["split_kind"] if "split_kind" in (table.dtype.names or ()) else _NUMERIC
    by_category = inner & (kinds != _NUMERIC)
    splits = Splits.at_most(table["threshold"], missing_left, inner & ~by_category)
    for node in np.flatnonzero(by_category):
        splits.put(node, _codes(_left_categories(table[node], model), missing_left[node]))
    return Nodes(
        np.array([tree.node_count for tree in trees]),
        np.where(inner, table["feature"], LEAF),
        table["left_child"],
        table["right_child"],
        splits,
        np.concatenate([tree.value[:, 0] for tree in trees]),
        table["n_node_samples"].astype(np.float64),
    )


def _joined(tables: list[NDArray[Any]], known: set[str], model: Any) -> NDArray[Any]:
    if unknown := sorted(set(tables[0].dtype.names or ()) - known):
        raise UnsupportedError(
            f"This {type(model).__name__} has an unknown node layout (with {', '.join(unknown)}). "
            "It comes from a newer scikit-learn than this rulecraft knows."
        )
    return np.concatenate(tables)


def _left_categories(node: Any, model: Any) -> list[int]:
    if node["split_kind"] == _BIT_SET:
        return set_bits(node["left_cat_bitset"])
    if node["split_kind"] != _HASHED:
        raise UnsupportedError(f"A node has the unknown split kind {node['split_kind']}.")
    # Extra trees keep a seed, and send a category left if its lowbias32 hash is odd.
    mixed = np.arange(model._categorical_counts[node["feature"]], dtype=np.uint32)
    mixed ^= node["left_cat_bitset"][0]
    mixed = (mixed ^ (mixed >> 16)) * np.uint32(0x7FEB352D)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x846CA68B)
    codes: list[int] = np.flatnonzero((mixed ^ (mixed >> 16)) & 1).tolist()
    return codes


def _codes(codes: list[int], missing: Any) -> ValueSet:
    return ValueSet.of(map(float, codes)).with_missing(bool(missing))


def _class_counts(tree: Any) -> Floats | None:
    """Rows per class. Weights and monotonic constraints leave only shares, which give none."""
    counts: Floats = tree.value[:, 0] * tree.n_node_samples[:, None]
    unweighted = np.array_equal(tree.weighted_n_node_samples, tree.n_node_samples)
    return np.rint(counts) if unweighted and np.abs(counts - np.rint(counts)).max() < 1e-6 else None


def _categories_first(model: Any, features: list[Feature]) -> list[Feature]:
    if getattr(model, "_preprocessor", None) is None:
        return [feature.then(NUMBER) for feature in features]
    encoded, numbers = _encoded(model, features, "encoder")
    return encoded + numbers


def _as_float32(model: Any, features: list[Feature]) -> list[Feature]:
    if getattr(model, "is_categorical_", None) is None:
        return [feature.then(NUMBER, FLOAT32) for feature in features]
    encoded, numbers = map(iter, _encoded(model, features, "categorical"))
    return [
        next(encoded) if flag else next(numbers).then(FLOAT32) for flag in model.is_categorical_
    ]


def _encoded(model: Any, features: list[Feature], name: str) -> tuple[list[Feature], list[Feature]]:
    flagged = list(zip(features, model.is_categorical_, strict=True))
    encoder = model._preprocessor.named_transformers_[name]
    encoded = ordinal_encoder(encoder, [feature for feature, flag in flagged if flag])
    return encoded, [feature.then(NUMBER) for feature, flag in flagged if not flag]
