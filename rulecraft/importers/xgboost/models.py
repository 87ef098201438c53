"""What an XGBoost model means: its objective, its start value and its handling of columns."""

import json
import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.features import Feature, float32s
from rulecraft.importers.nodes import Answers, Estimator, Nodes, predict_through
from rulecraft.importers.recognition import labels_of
from rulecraft.importers.steps import FLOAT32, NUMBER, SPARSE, Expect, Replace
from rulecraft.importers.wrapping import Drift, Wrapper, above_zero
from rulecraft.importers.xgboost.categories import by_category
from rulecraft.importers.xgboost.document import (
    Document,
    Forest,
    Learner,
    parse_document,
    read_nodes,
)
from rulecraft.ir import Label, Link, Scoring
from rulecraft.trees import LEAF

_HINGE = "binary:hinge"
_LINKS: dict[str, Link] = {
    **dict.fromkeys(("reg:squarederror", "reg:linear", "reg:squaredlogerror"), "identity"),
    **dict.fromkeys(("reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror"), "identity"),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), "identity"),
    **dict.fromkeys(("reg:expectileerror", _HINGE), "identity"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
}
_ROUNDING = 2.0**-24
# The label comes from a float32 probability, which is exactly 0.5 for scores up to this.
_CUTOFF = 1.5 * _ROUNDING
# XGBoost keeps a start probability this far from 0 and 1.
_MARGIN = 1e-6

_log = logging.getLogger("rulecraft")


def read_wrapper(model: Any) -> Estimator | Wrapper:
    if not model.__sklearn_is_fitted__():
        raise ModelError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    saved, forest = parse_document(json.loads(model.get_booster().save_raw("json")))
    classify = hasattr(model, "n_classes_")
    missing = math.nan if model.missing is None else float(model.missing)
    estimator = _reading(saved, forest, _best_rounds(saved.learner), classify, missing)
    classes = labels_of(model.classes_) if classify else ()
    classes = classes if len(classes) == len(estimator.classes) else estimator.classes
    return replace(estimator, kind=type(model).__name__, classes=classes, predict=predict_through)


def read_booster(booster: Any) -> Estimator | Wrapper:
    return read_saved(json.loads(booster.save_raw("json")), as_saved_by_wrapper=False)


def read_saved(document: object, as_saved_by_wrapper: bool = True) -> Estimator | Wrapper:
    """A wrapper stops at the best iteration, a bare booster does not. A file says which it was."""
    saved, forest = parse_document(document)
    wrapper = saved.learner.attributes.get("scikit_learn") if as_saved_by_wrapper else None
    best = _best_rounds(saved.learner)
    if wrapper is None:
        if best is not None and _n_trees(saved, forest, best) < len(forest.trees):
            _log.warning(
                "Like Booster.predict, the rules use every tree, although early stopping chose "
                "%d rounds. For those alone, import booster[:%d].",
                *(best, best),
            )
        return _reading(saved, forest, None, None, math.nan)
    return _reading(saved, forest, best, "classifier" in wrapper.lower(), math.nan)


def _best_rounds(learner: Learner) -> int | None:
    best = learner.attributes.get("best_iteration")
    if best is not None and not (best.isascii() and best.isdigit() and len(best) < 10):
        raise ModelError("best_iteration is not a whole number.")
    return None if best is None else int(best) + 1


def _n_trees(saved: Document, forest: Forest, rounds: int | None) -> int:
    if rounds is None:
        return len(forest.trees)
    if forest.iteration_indptr:
        count = forest.iteration_indptr[min(rounds, len(forest.iteration_indptr) - 1)]
    else:
        per_class = forest.gbtree_model_param.num_parallel_tree
        count = rounds * per_class * max(saved.learner.learner_model_param.num_class, 1)
    limits.check_size(count, sys.maxsize, "trees up to its best iteration")
    return min(count, len(forest.trees))


def _reading(
    saved: Document, forest: Forest, rounds: int | None, classify: bool | None, missing: float
) -> Estimator | Wrapper:
    if saved.learner.objective.name != _HINGE:
        return _estimator(saved, forest, rounds, classify, missing)
    scores = _estimator(saved, forest, rounds, False, missing)
    classes = () if classify is False else (0, 1)
    return Wrapper(scores.kind, [scores], above_zero, lambda _: Drift(), classes, scores.predict)


def _estimator(
    saved: Document, forest: Forest, rounds: int | None, classify: bool | None, missing: float
) -> Estimator:
    learner = saved.learner
    width = learner.learner_model_param.num_feature
    limits.check_size(width, limits.COLUMNS, "columns")
    if {len(learner.feature_names), len(learner.feature_types)} - {0, width}:
        raise ModelError("feature_names, feature_types and num_feature do not agree.")
    scoring, n_classes = _scoring(learner, classify)
    n_trees, n_scores = _n_trees(saved, forest, rounds), len(scoring.start)
    leaf_width = n_scores if forest.trees[0].tree_param.size_leaf_vector > 1 else 1
    outputs = tuple(forest.tree_info[:n_trees])
    if not 0 <= min(outputs) <= max(outputs) <= n_scores - leaf_width:
        raise ModelError("tree_info names a class that the model does not have.")
    nodes = read_nodes(forest.trees[:n_trees], width, leaf_width)
    if forest.weight_drop:
        weights = float32s(forest.weight_drop[:n_trees])
        if not np.isfinite(weights).all():
            raise ModelError("weight_drop holds a number that is not finite.")
        leaves = np.where((nodes.feature == LEAF)[:, None], nodes.values, 0.0)
        nodes = replace(nodes, values=leaves * np.repeat(weights, nodes.sizes)[:, None])
    return Estimator(
        "an XGBoost model",
        learner.feature_names or None,
        width,
        nodes,
        partial(_prepared, saved, forest, missing),
        tuple(range(n_classes)),
        scoring,
        outputs,
        predict=partial(_predict, rounds or 0, learner),
        drift=_drift(nodes, scoring, outputs, weighted=bool(forest.weight_drop)),
    )


def _scoring(learner: Learner, classify: bool | None) -> tuple[Scoring, int]:
    name, shape = learner.objective.name, learner.learner_model_param
    link = _LINKS.get(name)
    if link is None:
        raise UnsupportedError(f"The XGBoost objective {name[:60]!r} is not supported.")
    n_scores = shape.num_class or 1
    limits.check_size(n_scores, limits.CLASSES, "classes")
    if shape.num_target != 1 or (n_scores > 1) != (link == "softmax"):
        raise UnsupportedError(
            "This XGBoost model predicts several outputs, and rules predict one."
        )
    classify = name == "binary:logistic" or n_scores > 1 if classify is None else classify
    if (classify and link not in ("logistic", "softmax")) or (n_scores > 1 and not classify):
        task = "classifier" if classify else "regressor"
        raise UnsupportedError(f"The XGBoost objective {name!r} is not supported in a {task}.")
    start = _start(shape.base_score, link, n_scores)
    if classify and n_scores == 1:
        return Scoring(start, link=link, cutoff=_CUTOFF), 2
    return Scoring(start, link=link), n_scores if classify else 0


def _start(base_score: str, link: Link, n_scores: int) -> tuple[float, ...]:
    """`base_score` is on the scale of the response, except for many classes."""
    try:
        start = float32s([float(word) for word in base_score.strip("[]").split(",")])
    except ValueError:
        start = np.empty(0)
    with np.errstate(all="ignore"):
        start = start.astype(np.float32)
        if link == "logistic":
            start = -np.log(1 / start.clip(_MARGIN, 1 - _MARGIN) - 1)
        elif link == "exp":
            start = np.log(start)
    if len(start) not in (1, n_scores) or not np.isfinite(start).all():
        raise ModelError(f"base_score {base_score[:60]!r} does not fit the objective.")
    return tuple((np.broadcast_to(start, n_scores).astype(np.float64) + 0.0).tolist())


def _drift(nodes: Nodes, scoring: Scoring, outputs: Sequence[int], weighted: bool) -> float:
    """A bound on float32 rounding: each addition errs by half a step of the sum so far, at most."""
    leaves = np.where(nodes.feature == LEAF, np.abs(nodes.values).max(axis=1), 0.0)
    sums = [max(map(abs, scoring.start))] * len(scoring.start)
    errors = [4 * start for start in sums]  # The start's own logarithm.
    for output, largest in zip(
        outputs, np.maximum.reduceat(leaves, nodes.roots).tolist(), strict=True
    ):
        sums[output] += largest
        errors[output] += sums[output] * (4 if weighted else 1)  # DART also scales and shifts.
    link_error = 0 if scoring.link == "identity" else 8 + len(sums)
    growth = math.exp(min(len(outputs) * _ROUNDING, 1))  # Errors are part of later sums.
    return (max(errors) * growth + link_error) * _ROUNDING


def _prepared(
    saved: Document, forest: Forest, missing: float, features: list[Feature]
) -> list[Feature]:
    kinds = saved.learner.feature_types or [""] * len(features)
    prepared = []
    for at, (feature, kind) in enumerate(zip(features, kinds, strict=True)):
        if kind == "c":
            feature = by_category(feature, at, forest, saved.version)
        else:
            feature = feature.then(Expect("boolean") if kind == "i" else NUMBER)
        feature = _absent_as_missing(feature).then(FLOAT32)
        prepared.append(
            feature
            if math.isnan(missing)
            else feature.then(Replace(float(float32s(missing)), None))
        )
    return prepared


def _absent_as_missing(feature: Feature) -> Feature:
    if not feature.is_sparse:
        return feature
    at = feature.steps.index(SPARSE)
    if any(isinstance(step, Replace) for step in feature.steps[at:]):
        raise UnsupportedError("SimpleImputer on sparse input is not supported before XGBoost.")
    return replace(feature, steps=(*feature.steps[:at], Replace(0.0, None), *feature.steps[at:]))


def _predict(
    rounds: int, learner: Learner, booster: Any, X: Any, classes: Sequence[Label]
) -> Answers:
    types = None if hasattr(X, "iloc") else learner.feature_types or None
    table = sys.modules["xgboost"].DMatrix(X, feature_types=types, enable_categorical=True)
    values = booster.predict(table, iteration_range=(0, rounds), validate_features=False)
    if not classes or learner.objective.name == "multi:softmax":
        return values, None
    if values.ndim == 2:
        return values.argmax(axis=1), values
    return values > 0.5, np.c_[1 - values, values]
