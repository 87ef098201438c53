"""What a LightGBM model means: its objective, its splits and its handling of columns."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.features import Feature, coded, common_dtype, plain_codes
from rulecraft.importers.lightgbm.categories import category_columns
from rulecraft.importers.lightgbm.text import (
    CATEGORICAL,
    DEFAULT_LEFT,
    MISSING_TYPES,
    SavedModel,
    SavedTrees,
    parse_text,
)
from rulecraft.importers.nodes import (
    Answers,
    Estimator,
    Integers,
    Nodes,
    Splits,
    predict_through,
    whole_codes,
)
from rulecraft.importers.recognition import labels_of, require_fitted
from rulecraft.importers.steps import NUMBER, Monotone, highest_input
from rulecraft.importers.wrapping import Wrapper, softplus
from rulecraft.ir import Label, Link, Scoring
from rulecraft.ir.values import ValueSet
from rulecraft.runtime.storage_guards import LARGE_INTEGER
from rulecraft.trees import LEAF, Floats

# Magnitudes up to this count as zero.
_TINY = float(np.float32(1e-35))
_BELOW_ZERO = math.nextafter(-_TINY, -math.inf)
_ZERO = ValueSet(False, (_BELOW_ZERO, _TINY))

# These give log(1 + exp(score)), which rules compute from the score.
_SOFTPLUS = ("cross_entropy_lambda", "xentlambda")
_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), "identity"),
    **dict.fromkeys(("mape", "lambdarank", "rank_xendcg", "custom"), "identity"),
    **dict.fromkeys(_SOFTPLUS, "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy", "xentropy"), "logistic"),
    "multiclass": "softmax",
}
_PER_CLASS = ("multiclass", "multiclassova")
_EARLY_STOP = "pred_early_stop"


def read_wrapper(model: Any) -> Estimator | Wrapper:
    require_fitted(model, "booster_")
    if model.get_params().get(_EARLY_STOP):
        raise UnsupportedError(f"{_EARLY_STOP} skips trees row by row, which rules cannot do.")
    saved = parse_text(model.booster_.model_to_string())
    # With a custom objective, even a classifier predicts its raw score.
    classify = hasattr(model, "classes_") and saved.objective != "custom"
    classes = labels_of(model.classes_) if classify else ()
    estimator = read_saved(saved, classify)
    if len(classes) != len(estimator.classes):
        raise UnsupportedError(
            f"This {type(model).__name__} was fitted on {len(classes)} class(es), but its "
            f"objective has {len(estimator.classes)}."
        )
    return replace(estimator, kind=type(model).__name__, classes=classes, predict=predict_through)


def read_booster(booster: Any) -> Estimator | Wrapper:
    # The text stops at the best iteration, as `predict` does.
    return read_saved(parse_text(booster.model_to_string()))


def read_saved(saved: SavedModel, classify: bool | None = None) -> Estimator | Wrapper:
    """`classify` is what a wrapper does. Without one, the objective decides."""
    width, per_iteration = len(saved.names), saved.trees_per_iteration
    limits.check_size(per_iteration, limits.CLASSES, "scores")
    if len(saved.trees.n_leaves) % per_iteration:
        raise ModelError("The last iteration lacks some of its trees.")
    scoring, n_classes = _scoring(saved, classify)
    nodes = _nodes(saved.trees).checked(width)
    estimator = Estimator(
        "a LightGBM model",
        None if saved.is_unnamed else saved.names,
        width,
        nodes,
        partial(_prepared, saved),
        tuple(range(n_classes)),
        scoring,
        tuple(at % per_iteration for at in range(len(nodes.sizes))),
        predict=_predict,
        underscores=True,
    )
    if saved.objective.partition(" ")[0] in _SOFTPLUS:
        return Wrapper(estimator.kind, [estimator], softplus, predict=_predict)
    return estimator


def _scoring(saved: SavedModel, classify: bool | None) -> tuple[Scoring, int]:
    name, *options = saved.objective.split(" ")
    settings = {key: value for key, _, value in (option.partition(":") for option in options)}
    link, n_scores = _LINKS.get(name), saved.trees_per_iteration
    if link is None or settings.keys() - {"sigmoid", "num_class", "sqrt", ""}:
        raise UnsupportedError(f"The LightGBM objective {saved.objective[:60]!r} is not supported.")
    if name == "custom" and n_scores > 1:
        raise UnsupportedError(
            f"With a custom objective this LightGBM model predicts {n_scores} raw scores, and "
            "rules predict one value."
        )
    if (name in _PER_CLASS) != (n_scores > 1):
        raise ModelError(f"The objective {name} does not fit {n_scores} score(s).")
    classify = name == "binary" or n_scores > 1 if classify is None else classify
    if (classify and link not in ("logistic", "softmax")) or (n_scores > 1 and not classify):
        task = "classifier" if classify else "regressor"
        raise UnsupportedError(f"The LightGBM objective {name!r} is not supported in a {task}.")
    if "sqrt" in settings and link == "identity":
        link = "square"
    try:
        scale = float(settings.get("sigmoid", 1.0))
    except ValueError:
        raise ModelError("The objective's sigmoid is not a number.") from None
    scoring = Scoring((0.0,) * n_scores, "mean" if saved.average else "sum", link, scale)
    if classify and n_scores == 1:
        return Scoring(scoring.start, scoring.combine, link, scale, _cutoff(scale)), 2
    return scoring, n_scores if classify else 0


@cache
def _cutoff(scale: float) -> float:
    """The label comes from the probability, which is exactly 0.5 for scores a little above 0."""

    def probability(scores: Floats) -> Floats:
        # NumPy's own exp may round differently from the C library's, which LightGBM calls.
        return np.array([1 / (1 + math.exp(min(-scale * float(scores[0]), 700)))])

    return float(highest_input(probability, np.array([0.5]))[0])


def _nodes(trees: SavedTrees) -> Nodes:
    n_splits = trees.n_leaves - 1
    sizes = n_splits + trees.n_leaves
    inner = np.repeat(np.tile([True, False], len(sizes)), np.c_[n_splits, trees.n_leaves].ravel())
    own_splits = np.repeat(n_splits, n_splits)

    def spread(values: Any, where: Any, rest: float = 0) -> Any:
        full = np.full(len(inner), rest, values.dtype)
        full[where] = values
        return full

    def child(saved: Integers) -> Any:
        in_range = (saved < own_splits) & (saved >= ~own_splits)
        return spread(np.where(in_range, np.where(saved < 0, own_splits + ~saved, saved), 0), inner)

    if (trees.feature < 0).any():
        raise ModelError("A split names no column.")
    splits = _splits(trees)
    return Nodes(
        sizes,
        spread(trees.feature, inner, LEAF),
        child(trees.left),
        child(trees.right),
        replace(splits, index=spread(splits.index, inner)),
        spread(trees.leaf_value, ~inner)[:, None],
        None if trees.leaf_count is None else spread(trees.leaf_count, ~inner),
    )


def _splits(trees: SavedTrees) -> Splits:
    missing_type, numeric = trees.decision_type >> 2, trees.decision_type & CATEGORICAL == 0
    if ((missing_type < 0) | (missing_type > max(MISSING_TYPES.values()))).any():
        raise UnsupportedError("A split has an unknown decision_type.")
    default_left = trees.decision_type & DEFAULT_LEFT != 0
    # With no missing type, NaN is scored as zero.
    missing_left = np.where(
        missing_type == MISSING_TYPES["None"], trees.threshold >= 0, default_left
    )
    splits = Splits.at_most(trees.threshold, missing_left, numeric)
    zero_is_missing = numeric & (missing_type == MISSING_TYPES["Zero"])
    plain, which = np.unique(splits.index[zero_is_missing], return_inverse=True)
    splits.index[zero_is_missing] = len(splits.sets) + which
    splits.sets += [
        s | _ZERO if s.missing else s - _ZERO for s in map(splits.sets.__getitem__, plain)
    ]
    for split, codes in trees.members.items():
        splits.put(split, whole_codes(codes, below_zero=-1.0))
    return splits


def _highest_before_flush(cuts: Floats) -> Floats:
    return np.where(np.abs(cuts) > _TINY, cuts, np.where(cuts < 0, _BELOW_ZERO, _TINY))


# Reading a dense row turns tiny magnitudes into zero.
_FLUSH = Monotone(_highest_before_flush)


def _prepared(saved: SavedModel, features: list[Feature]) -> list[Feature]:
    categories = category_columns(saved, features)
    dtype = common_dtype(features)
    if saved.is_unnamed and dtype is not None and dtype.kind in "iu":
        for feature in features:  # An array of integers, unlike a frame, is read as float32.
            feature.column.single |= not feature.is_encoded
    reach = np.abs(saved.trees.threshold)
    for at in np.unique(saved.trees.feature[(reach >= LARGE_INTEGER) & (reach < np.inf)]).tolist():
        if not features[at].steps:
            features[at].column.unfit.add("large integer arrays")
    prepared = []
    for at, (feature, seen) in enumerate(zip(features, saved.ranges, strict=True)):
        if at in categories:
            prepared.append(coded(feature, categories[at]))
        elif seen.categorical:
            prepared.append(plain_codes(feature))
        else:
            prepared.append(feature.then(NUMBER, *([] if feature.is_sparse else [_FLUSH])))
    return prepared


def _predict(booster: Any, X: Any, classes: Sequence[Label]) -> Answers:
    values = booster.predict(X)
    if not classes:
        return values, None
    probabilities = values if values.ndim == 2 else np.c_[1 - values, values]
    return probabilities.argmax(axis=1), probabilities
