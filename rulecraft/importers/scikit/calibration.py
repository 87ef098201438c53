"""`CalibratedClassifierCV`: each fold's model and calibrators, and the mean of their answers."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from rulecraft.errors import UnsupportedError
from rulecraft.importers.recognition import labels_of, require_fitted
from rulecraft.importers.scikit.responses import with_decision_scores
from rulecraft.importers.steps import highest_input
from rulecraft.importers.wrapping import Drift, Head, Wrapper, exp, is_single_tree, logarithm
from rulecraft.ir import Block, Ensemble, Label, Line, Model, Outcome, Score, Target
from rulecraft.ir.expressions import comparison, negative
from rulecraft.ir.nodes import (
    Arithmetic,
    Calculation,
    Call,
    Constant,
    Expression,
    Interpolation,
    Name,
)
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.walk import map_rules, rules_in
from rulecraft.trees import Floats

_ONE = Constant(1.0)
# A steep isotonic step magnifies the model's own rounding. Beyond this, that is no excuse.
_MOST_DRIFT = 0.01
_FLOAT32_ROUNDING = 2.0**-23
_DOUBLE_ROUNDING = 2.0**-52


def read_calibrated(model: Any) -> Wrapper:
    require_fitted(model, "calibrated_classifiers_")
    folds = model.calibrated_classifiers_
    method = folds[0].method
    if method not in ("sigmoid", "isotonic", "temperature"):
        raise UnsupportedError(f"The calibration method {method!r} is not supported.")
    if method == "temperature" and not (_reads_scores(folds[0]) or _reads_logits(folds[0])):
        raise UnsupportedError(
            "Calibration by temperature of a model without a decision_function needs "
            "scikit-learn 1.10. Fit it there, or use the method 'sigmoid' or 'isotonic'."
        )
    return Wrapper(
        type(model).__name__,
        [fold.estimator for fold in folds],
        partial(_calibrated, folds),
        partial(_drift, folds),
        labels_of(model.classes_),
    )


def _prefers_probabilities() -> bool:
    """From scikit-learn 1.10, calibrators start from probabilities whatever the model."""
    import sklearn

    return tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2])) >= (1, 10)


def _reads_scores(fold: Any) -> bool:
    return hasattr(fold.estimator, "decision_function") and not _prefers_probabilities()


def _reads_logits(fold: Any) -> bool:
    return fold.method != "isotonic" and _prefers_probabilities()


def _least_probability(model: Any) -> float:
    """Before a logit, probabilities are kept this far from 0 and 1. It depends on their dtype."""
    if hasattr(model, "get_booster"):
        return _FLOAT32_ROUNDING
    if hasattr(model, "calibrated_classifiers_"):
        return _DOUBLE_ROUNDING
    held = vars(model)
    if "steps" in held:
        return _least_probability(model[-1])
    inner = [held[name] for name in ("best_estimator_", "estimator_", "estimator") if name in held]
    return _least_probability(inner[0]) if inner else _DOUBLE_ROUNDING


def _reads_the_score(model: Model, fold: Any) -> bool:
    """A logit is the raw score too, under a plain logistic link and where it is never clipped."""
    if not _reads_logits(fold):
        return _reads_scores(fold)
    body = model.body
    if not isinstance(body, Ensemble) or body.is_scorecard:
        return False
    scoring = body.scoring
    if (scoring.link, scoring.scale, scoring.offset, scoring.favoured) != ("logistic", 1, 0, 1):
        return False
    reach = abs(scoring.start[0]) + sum(
        max(abs(r.then.values[0]) if isinstance(r.then, Score) else math.inf for r in rules)
        for rules in (rules_in(member.block) for member in body.members)
    )
    return reach < -math.log(_least_probability(fold.estimator))


def _calibrated(folds: Sequence[Any], inner: list[Model], target: Target) -> Model:
    first = folds[0]
    if _reads_scores(first):
        inner = [with_decision_scores(model, first.estimator) for model in inner]
    if len(folds) == 1 and is_single_tree(inner[0]) and first.method != "temperature":
        return _with_calibrated_leaves(inner[0], first)
    is_one_sigmoid = len(folds) == len(first.calibrators) == 1 and first.method == "sigmoid"
    # A positive slope would turn the model's order round, which no link does.
    if is_one_sigmoid and first.calibrators[0].a_ < 0 and _reads_the_score(inner[0], first):
        return _with_calibrated_link(inner[0], first.calibrators[0])
    head = Head(inner, target, "base" if len(folds) == 1 else "fold")
    by_fold = [_fold_probabilities(head, at, fold, target.classes) for at, fold in enumerate(folds)]
    means: list[Expression] = []
    for label, terms in zip(target.classes, zip(*by_fold, strict=True), strict=True):
        mean = head.total(f"sum_{label}", terms)
        if len(folds) > 1:
            mean = Arithmetic("/", mean, Constant(float(len(folds))))
        means.append(head.let(f"probability_{label}", mean))
    return head.rules(*_most_probable(head, target.classes, tuple(means)))


def _fold_probabilities(
    head: Head, at: int, fold: Any, classes: tuple[Label, ...]
) -> list[Expression]:
    name = f"fold{at + 1}"
    labels = classes[1:] if len(classes) == 2 else classes
    if not _reads_scores(fold):
        responses = [head.value("probability", label, of=at) for label in labels]
    else:
        responses = [head.value("score", c if len(labels) > 1 else None, of=at) for c in labels]
    raw = [head.let(f"{name}_raw_{c}", one) for c, one in zip(labels, responses, strict=True)]
    if _reads_logits(fold):
        raw = [
            _logit(head, f"{name}_logit_{c}", share, fold, len(classes))
            for c, share in zip(labels, raw, strict=True)
        ]
    if fold.method == "temperature":
        labels, curves = classes, _tempered(head, name, raw, float(fold.calibrators[0].beta_))
    else:
        curves = [_curve(*pair) for pair in zip(fold.calibrators, raw, strict=True)]
    shares = [head.let(f"{name}_{c}", curve) for c, curve in zip(labels, curves, strict=True)]
    if len(shares) == 1:
        return [Arithmetic("-", _ONE, shares[0]), shares[0]]
    total = head.let(f"{name}_total", head.total(f"{name}_sum", shares))
    # Where every calibrator gives 0 the division gives missing, and the classes share equally.
    even = Constant(1 / len(classes))
    return [Call("coalesce", (Arithmetic("/", share, total), even)) for share in shares]


def _logit(head: Head, name: str, share: Expression, fold: Any, classes: int) -> Name:
    """A sigmoid takes the log-odds. A softmax takes logarithms, or for two classes ± half that."""
    least = _least_probability(fold.estimator)
    clipped = Call("min", (Call("max", (share, Constant(least))), Constant(1 - least)))
    number = head.let(f"{name}_clipped", clipped)
    if fold.method == "temperature" and classes > 2:
        return logarithm(head, name, number)
    odds = head.let(f"{name}_odds", Arithmetic("/", number, Arithmetic("-", _ONE, number)))
    logit = logarithm(head, name, odds)
    if fold.method == "sigmoid":
        return logit
    return head.let(f"{name}_half", Arithmetic("/", logit, Constant(2.0)))


def _curve(calibrator: Any, response: Expression) -> Expression:
    if hasattr(calibrator, "a_"):
        slope, intercept = Constant(float(calibrator.a_)), Constant(float(calibrator.b_))
        power = Arithmetic("+", Arithmetic("*", slope, response), intercept)
        return Arithmetic("/", _ONE, Arithmetic("+", _ONE, exp(power)))
    xs, ys = calibrator.X_thresholds_.tolist(), calibrator.y_thresholds_.tolist()
    if len(xs) == 1:  # It saw one response only. The point is doubled to make a level line.
        xs, ys = [xs[0], xs[0] + 1 + abs(xs[0])], ys * 2
    return Interpolation(response, tuple(zip(xs, ys, strict=True)))


def _tempered(head: Head, name: str, scores: Sequence[Expression], beta: float) -> list[Expression]:
    """The numerators of a softmax."""
    scores = [negative(scores[0]), scores[0]] if len(scores) == 1 else scores
    logits = tuple(Arithmetic("*", Constant(beta), score) for score in scores)
    highest = head.let(f"{name}_highest", Call("max", logits))
    return [exp(Arithmetic("-", logit, highest)) for logit in logits]


def _most_probable(
    head: Head, classes: tuple[Label, ...], shares: tuple[Expression, ...]
) -> list[Line]:
    """The first of the classes with the highest probability wins."""
    outcomes = [Calculation(label, shares) for label in classes]
    if len(classes) == 2:
        return [Line(comparison(shares[1], ">", shares[0]), outcomes[1]), Line(None, outcomes[0])]
    highest = head.let("highest", Call("max", shares))
    conditions = [*(comparison(share, "=", highest) for share in shares[:-1]), None]
    return list(map(Line, conditions, outcomes))


def _with_calibrated_leaves(tree: Model, fold: Any) -> Model:
    """A single tree stays a tree. Its leaves keep their counts, and state new probabilities."""
    classes = tree.target.classes

    def calibrated(rule: Line) -> Line:
        assert isinstance(rule.then, Outcome)
        responses = rule.then.probabilities(classes)[-len(fold.calibrators) :]
        if _reads_logits(fold):
            clipped = np.clip(responses, _DOUBLE_ROUNDING, 1 - _DOUBLE_ROUNDING)
            responses = tuple(np.log(clipped / (1 - clipped)).tolist())
        pairs = zip(fold.calibrators, responses, strict=True)
        shares = np.array([one.predict(np.array([response]))[0] for one, response in pairs])
        if len(shares) == 1:
            shares = np.array([1 - shares[0], shares[0]])
        else:
            shares = shares / shares.sum() if shares.any() else shares + 1 / len(shares)
        label, stated = classes[shares.argmax()], tuple(shares.tolist())
        return replace(rule, then=Outcome.stating(label, rule.then.counts, stated, classes))

    assert isinstance(tree.body, Block)
    return rebuilt(tree, body=map_rules(tree.body, calibrated))


def _with_calibrated_link(model: Model, sigmoid: Any) -> Model:
    """A sigmoid of one raw score is only another logistic link, so the ensemble stays one."""

    def second_class_leads(scores: Floats) -> Floats:
        share: Floats = sigmoid.predict(scores)
        return share - (1 - share)

    assert isinstance(model.body, Ensemble)
    scoring = replace(
        model.body.scoring,
        link="logistic",
        scale=-float(sigmoid.a_),
        offset=-float(sigmoid.b_ / sigmoid.a_) + 0.0,
        cutoff=float(highest_input(second_class_leads, np.zeros(1))[0]),
        cutoff_inclusive=False,
        favoured=1,
    )
    return rebuilt(model, body=replace(model.body, scoring=scoring))


def _drift(folds: Sequence[Any], inner: list[Drift]) -> Drift:
    errors = [
        drift.absolute * sum(map(_steepest_slope, fold.calibrators))
        for fold, drift in zip(folds, inner, strict=True)
    ]
    # Calibrators that were fitted on float32 probabilities round their own results too.
    own = 4 * _FLOAT32_ROUNDING if max(inner).absolute >= _FLOAT32_ROUNDING else 0.0
    return Drift(min(sum(errors) / len(errors) + own, _MOST_DRIFT))


def _steepest_slope(calibrator: Any) -> float:
    if hasattr(calibrator, "beta_"):
        return abs(float(calibrator.beta_))
    if hasattr(calibrator, "a_"):
        return abs(float(calibrator.a_))
    rises, runs = np.diff(calibrator.y_thresholds_), np.diff(calibrator.X_thresholds_)
    return float((np.abs(rises) / runs).max(initial=0))
