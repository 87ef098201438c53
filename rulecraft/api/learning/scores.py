"""How well learned rules should do on new rows, by the cheapest sound method for each learner."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.api.learning.recipes import Recipe
from rulecraft.evidence.ranking import auc, defined_mean
from rulecraft.learners.dataset import Dataset, Fitted, class_weights
from rulecraft.learners.folds import assign_folds
from rulecraft.learners.models import is_ensemble, predictions_for
from rulecraft.support import progress
from rulecraft.trees import Floats

FOLDS = 5
# Past this many cells, a costly learner is tested on one fold: that many rows give a steady score.
_CELLS_FOR_ALL_FOLDS = 200_000
# With fewer trees or rows, many rows are out of no tree's bag.
_ENOUGH_FOR_BAGS = 30


@dataclass(frozen=True)
class Scores:
    """Figures on rows that learning did not see. None is a figure that was not measured."""

    method: str  # Such as "Cross-validated".
    detail: str = ""  # Such as "5 folds".
    auc: float | None = None
    accuracy: float | None = None
    r2: float | None = None
    accuracy_name: str = "accuracy"


def with_own_score(recipe: Recipe, data: Dataset) -> Recipe:
    """Ask for the score that a learner can give more cheaply than five more fits."""
    settings = recipe.settings
    has_bags = recipe.learner.takes("oob_score") and settings.bootstrap
    if has_bags and min(settings.n_estimators, data.n_rows) >= _ENOUGH_FOR_BAGS:
        return recipe.changed(oob_score=True)
    return recipe.changed(held_out_score=True)


def estimate_scores(recipe: Recipe, data: Dataset, fitted: Fitted) -> Scores:
    """With too few rows, no figure is measured."""
    details, weights = fitted.details, _weights(recipe, data)
    if (own := fitted.held_out) is not None:
        detail = f"{own.n_rows:,} rows"
        if not data.n_classes:
            return Scores("Held-out", detail, r2=own.score)
        accuracy = own.accuracy if recipe.cutoff is None else None
        # An imitation is judged by its labels, so it cannot do without them.
        if accuracy is not None or data.soft_targets is None:
            return Scores(
                "Held-out", detail, own.score, accuracy, None, _accuracy_name(recipe, data)
            )
    if "oob_score" in details:
        outputs = details["oob_decision_function" if data.n_classes else "oob_prediction"]
        scored = ~np.isnan(outputs.reshape(data.n_rows, -1)[:, 0])
        labels = outputs[scored].argmax(axis=1) if data.n_classes else None
        tested = _Tested(np.flatnonzero(scored), outputs[scored], labels)
        return _measured("Out-of-bag", "", recipe, data, [tested])
    usable = np.flatnonzero(weights > 0)
    n_folds = min(FOLDS, len(usable))
    if n_folds < 2:
        return Scores("Cross-validated")
    if details.get("cv_score") is not None and recipe.cutoff is None:
        return _from_pruning(recipe, data, details)
    is_costly = is_ensemble(fitted.model) or recipe.learner.takes("held_out_score")
    if is_costly and len(usable) * len(data.inputs) > _CELLS_FOR_ALL_FOLDS:
        detail = f"a second fit, without 1 row in {FOLDS}"
        return _measured("Validation", detail, recipe, data, _test_folds(recipe, data, usable, 1))
    folds = _test_folds(recipe, data, usable, n_folds)
    return _measured("Cross-validated", f"{n_folds} folds", recipe, data, folds)


def _from_pruning(recipe: Recipe, data: Dataset, details: dict[str, Any]) -> Scores:
    """CART's figures, from the folds that chose its pruning."""
    cv = recipe.settings.cv
    detail = f"{min(cv, data.n_rows)} folds" if isinstance(cv, int) else "the folds given"
    if not data.n_classes:
        return Scores("Cross-validated", detail, r2=details["cv_score"])
    accuracy, name = details["cv_score"], _accuracy_name(recipe, data)
    return Scores("Cross-validated", detail, details.get("cv_auc"), accuracy, accuracy_name=name)


@dataclass(frozen=True)
class _Tested:
    rows: NDArray[Any]
    outputs: Floats  # Probabilities or numbers.
    labels: NDArray[Any] | None


def _test_folds(recipe: Recipe, data: Dataset, rows: NDArray[Any], n_tested: int) -> list[_Tested]:
    folds = assign_folds(data.y[rows], FOLDS, recipe.settings.random_state)
    recipe, results = recipe.changed(trace=False), []
    with progress.task("Cross-validating", n_tested) as advance:
        for fold in range(n_tested):
            model, tested = recipe.fit(data.take(rows[folds != fold])).model, rows[folds == fold]
            predictions = predictions_for(model, data.take(tested), recipe.settings.n_jobs)
            if data.n_classes:
                outputs, labels = predictions.probabilities(), predictions.class_indices()
                results.append(_Tested(tested, outputs, labels))
            else:
                results.append(_Tested(tested, predictions.values(), None))
            advance(1)
    return results


def _measured(
    method: str, detail: str, recipe: Recipe, data: Dataset, folds: list[_Tested]
) -> Scores:
    rows, all_weights = np.concatenate([fold.rows for fold in folds]), _weights(recipe, data)
    y, weights = data.y[rows], all_weights[rows]
    if not data.n_classes:
        errors = np.concatenate([fold.outputs for fold in folds]) - y
        spread = weights @ (y - np.average(y, weights=weights)) ** 2
        r2 = 1 - weights @ errors**2 / spread if np.ptp(y) > 0 else not errors.any()
        return Scores(method, detail, r2=float(r2))
    labels = np.concatenate([_labels(fold, recipe, data) for fold in folds])
    accuracy = float(np.average(labels == y, weights=weights))
    # Each fold has its own model, whose probabilities rank only that fold's rows.
    mean_auc = defined_mean([auc(data.y[f.rows], f.outputs, all_weights[f.rows]) for f in folds])
    known_auc = None if math.isnan(mean_auc) else mean_auc
    return Scores(method, detail, known_auc, accuracy, accuracy_name=_accuracy_name(recipe, data))


def _labels(fold: _Tested, recipe: Recipe, data: Dataset) -> Any:
    if recipe.cutoff is None:
        return fold.labels
    index = data.target.classes.index(recipe.cutoff.label)
    ranked = fold.outputs.copy()
    ranked[:, index] = np.where(ranked[:, index] >= recipe.cutoff.probability, np.inf, -np.inf)
    return ranked.argmax(axis=1)


def _weights(recipe: Recipe, data: Dataset) -> Floats:
    """Rows count in a score as they did in learning."""
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    class_weight = getattr(recipe.settings, "class_weight", None)
    if class_weight is None:
        return weights
    return np.asarray(weights * class_weights(data, class_weight)[data.y])


def _accuracy_name(recipe: Recipe, data: Dataset) -> str:
    class_weight = getattr(recipe.settings, "class_weight", None)
    if class_weight is None:
        return "accuracy" if data.weights is None else "weighted accuracy"
    return "class-weighted accuracy" if isinstance(class_weight, Mapping) else "balanced accuracy"
