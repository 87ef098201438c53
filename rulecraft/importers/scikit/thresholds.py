"""`FixedThresholdClassifier` and `TunedThresholdClassifierCV`, which change only the labels."""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from rulecraft.compiler.cutoffs import with_cutoff
from rulecraft.errors import UnsupportedError
from rulecraft.importers.recognition import labels_of, require_fitted
from rulecraft.importers.scikit.responses import with_decision_scores
from rulecraft.importers.wrapping import Head, Threshold, Wrapper
from rulecraft.ir import Ensemble, Line, Model, Target
from rulecraft.ir.expressions import comparison
from rulecraft.ir.nodes import Calculation, Constant
from rulecraft.ir.validation import rebuilt


def read_fixed(model: Any) -> Wrapper:
    estimator = getattr(model, "estimator_", model.estimator)  # It may wrap a fitted one as it is.
    require_fitted(estimator, "classes_")
    threshold = model.threshold
    if isinstance(threshold, str):  # "auto"
        threshold = 0.5 if _reads_probabilities(model, estimator) else 0.0
    return _wrapper(model, estimator, float(threshold), model.pos_label)


def read_tuned(model: Any) -> Wrapper:
    require_fitted(model, "estimator_")
    positive = model._curve_scorer._get_pos_label()
    return _wrapper(model, model.estimator_, float(model.best_threshold_), positive)


def _reads_probabilities(model: Any, estimator: Any) -> bool:
    if model.response_method == "auto":
        return hasattr(estimator, "predict_proba")
    return bool(model.response_method == "predict_proba")


def _wrapper(model: Any, estimator: Any, threshold: float, positive: Any) -> Wrapper:
    """The positive class, by default the second, wins from the threshold upwards."""
    kind, classes = type(model).__name__, labels_of(estimator.classes_)
    if len(classes) != 2 or not np.isfinite(threshold):
        raise UnsupportedError(f"{kind} needs two classes and a finite threshold.")
    if positive is not None and positive not in classes:
        raise UnsupportedError(f"The pos_label {positive!r} of this {kind} is none of its classes.")
    index = 1 if positive is None else classes.index(positive)
    if not _reads_probabilities(model, estimator):
        combine = partial(_cut_by_score, estimator, index, threshold)
        return Wrapper(kind, [estimator], combine, classes=classes)
    cut = Threshold(index, threshold)
    return Wrapper(kind, [estimator], partial(_cut, cut), classes=classes, threshold=cut)


def _cut(threshold: Threshold, inner: list[Model], target: Target) -> Model:
    positive, other = target.classes[threshold.positive], target.classes[1 - threshold.positive]
    if 0 < threshold.probability < 1:
        return with_cutoff(inner[0], positive, threshold.probability)
    # Tuning may end on a probability of exactly 0 or 1, which is no cut-off that rules record.
    head = Head(inner, target)
    shares = tuple(
        head.let(f"probability_{label}", head.value("probability", label))
        for label in target.classes
    )
    reached = comparison(shares[threshold.positive], ">=", Constant(threshold.probability))
    return head.rules(
        Line(reached, Calculation(positive, shares)), Line(None, Calculation(other, shares))
    )


def _cut_by_score(
    estimator: Any, index: int, threshold: float, inner: list[Model], target: Target
) -> Model:
    """For the first class, scikit-learn holds the negated score against the threshold."""
    model = with_decision_scores(inner[0], estimator)
    assert isinstance(model.body, Ensemble)
    scoring = replace(
        model.body.scoring,
        cutoff=threshold if index else -threshold + 0.0,
        cutoff_inclusive=index == 1,
    )
    return rebuilt(model, target=target, body=replace(model.body, scoring=scoring))
