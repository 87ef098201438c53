"""What a CatBoost model means: its loss, its classes and its start value."""

import json
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.catboost.binary_form import parse_binary
from rulecraft.importers.catboost.lookups import check_listed_combinations, prepared
from rulecraft.importers.catboost.saved import SavedModel
from rulecraft.importers.catboost.splits import layout_of
from rulecraft.importers.nodes import Answers, Estimator, Nodes
from rulecraft.importers.recognition import labels_of
from rulecraft.ir import Label, Link, Scoring
from rulecraft.trees import LEAF

T = TypeVar("T")

_TWO_CLASSES = ("Logloss", "CrossEntropy", "Focal")
_MANY_CLASSES: dict[str, Link] = {"MultiClass": "softmax", "MultiClassOneVsAll": "logistic"}
# CatBoostRegressor.predict gives the exponential of the score for these.
_LOG_LINKS = ("Poisson", "Tweedie")
_ROUNDING = 2.0**-53


class _Loss(Struct):
    type: str = ""


class _Parameters(Struct):
    loss_function: _Loss = msgspec.field(default_factory=_Loss)


class _Classes(Struct):
    class_to_label: list[float] = []  # For each score, its class, or its index among the names.
    class_names: list[str | bool | int | float] = []
    classes_count: int = 0


def read_live(model: Any) -> Estimator:
    kind = type(model).__name__
    if not model.is_fitted():
        raise ModelError(f"This {kind} is not fitted yet. Call fit first.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.cbm")
        model.save_model(str(path))
        saved = parse_binary(path.read_bytes())
    # The generic class does what its loss says, like a file. The others know their task.
    task = getattr(model, "_estimator_type", None)
    return replace(read_saved(saved, None if task is None else task == "classifier"), kind=kind)


def read_saved(saved: SavedModel, classify: bool | None = None) -> Estimator:
    layout = layout_of(saved)
    check_listed_combinations(layout)
    scoring, classes = _scoring(saved, layout.nodes.values.shape[1], classify)
    return Estimator(
        "a CatBoost model",
        layout.names if all(layout.names) else None,
        len(layout.names),
        layout.nodes,
        partial(prepared, layout, saved.names),
        classes,
        scoring,
        predict=partial(_predict, scoring.link),
        drift=_drift(layout.nodes, scoring),
    )


def _setting(info: Mapping[str, Any], key: str, kind: type[T], default: T) -> T:
    """An entry of the model's metadata, which a `.cbm` file holds as JSON text."""
    if key not in info:
        return default
    try:
        value = info[key]
        return msgspec.convert(json.loads(value) if isinstance(value, str) else value, kind)
    except (ValueError, RecursionError):
        raise ModelError(f"The model's {key} are damaged.") from None


def _scoring(
    saved: SavedModel, n_scores: int, classify: bool | None
) -> tuple[Scoring, tuple[Label, ...]]:
    limits.check_size(n_scores, limits.CLASSES, "scores")
    loss = _setting(saved.info, "params", _Parameters, _Parameters()).loss_function.type
    loss = loss or _setting(saved.info, "loss_function", _Loss, _Loss()).type
    if (n_scores > 1) != (loss in _MANY_CLASSES) or loss.startswith("MultiLogloss"):
        raise UnsupportedError(
            f"This CatBoost model ({loss[:40] or 'with no loss'}) predicts several outputs, and "
            "rules predict one."
        )
    if len(saved.bias) not in (1, n_scores) or not all(map(math.isfinite, saved.bias)):
        raise ModelError("The model's bias does not fit its scores.")
    start = tuple(bias + 0.0 for bias in saved.bias) * (n_scores // len(saved.bias))
    if n_scores > 1:
        return Scoring(start, link=_MANY_CLASSES[loss]), _classes(saved.info, n_scores)
    if loss in _TWO_CLASSES if classify is None else classify:
        return Scoring(start, link="logistic", cutoff=_cutoff(saved.info)), _classes(saved.info, 2)
    return Scoring(start, link="exp" if loss in _LOG_LINKS else "identity"), ()


def _classes(info: Mapping[str, Any], count: int) -> tuple[Label, ...]:
    old_form = _setting(info, "multiclass_params", _Classes, _Classes())
    stored = _setting(info, "class_params", _Classes, old_form)
    if max(stored.classes_count, len(stored.class_names)) > count:
        raise UnsupportedError(
            "This CatBoost model names a class that it was not fitted on, and has no score for "
            "it. Fit it without class_names and classes_count."
        )
    numbers = labels_of(stored.class_to_label) or tuple(range(count))
    names = dict(enumerate(labels_of(stored.class_names)))
    if len(numbers) != count or (names and set(numbers) != set(names)):
        raise ModelError("The model's classes do not fit its scores.")
    return tuple(names[int(number)] for number in numbers) if names else numbers


def _cutoff(info: Mapping[str, Any]) -> float:
    """`set_probability_threshold` moves it from 0."""
    threshold = _setting(info, "binclass_probability_threshold", float, 0.5)
    if not 0 < threshold < 1:
        raise UnsupportedError(f"The probability threshold {threshold} is not between 0 and 1.")
    return -math.log(1 / threshold - 1) + 0.0


def _drift(nodes: Nodes, scoring: Scoring) -> float:
    """CatBoost adds the same doubles in another order, with the bias last, and has its own exp."""
    leaves = np.where(nodes.feature == LEAF, np.abs(nodes.values).max(axis=1), 0.0)
    with np.errstate(over="ignore"):
        largest = np.maximum.reduceat(leaves, nodes.roots).sum() + max(map(abs, scoring.start))
    return (2 * (len(nodes.sizes) + 1) * float(largest) + 16) * _ROUNDING


def _predict(link: Link, model: Any, X: Any, classes: Sequence[Label]) -> Answers:
    """Ask a CatBoost estimator, or a Pipeline or a search around one."""
    is_generic = type(model).__name__ == "CatBoost"  # Its `predict` gives raw scores by default.
    if not classes:
        asked = {"prediction_type": "Exponent"} if is_generic and link == "exp" else {}
        return np.asarray(model.predict(X, **asked)).ravel(), None
    if is_generic:
        labels, shares = (model.predict(X, prediction_type=of) for of in ("Class", "Probability"))
    else:
        labels, shares = model.predict(X), model.predict_proba(X)
    index = {label: at for at, label in enumerate(classes)}
    return np.array([index[label] for label in np.ravel(labels).tolist()]), shares
