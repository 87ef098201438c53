"""What `learn` says at the end: what it read, and how well the rules should do on new rows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.cli.learn_settings import Recipe
from rulecraft.errors import ParameterError
from rulecraft.evidence.metrics import ClassMetrics, Metrics, measure, measure_batches
from rulecraft.ir import Ensemble
from rulecraft.ir.spelling import spell_name
from rulecraft.learn.dataset import Dataset, Fitted
from rulecraft.learn.folds import assign_folds
from rulecraft.learn.models import LearnedModel, predictions_for
from rulecraft.rules import Rules
from rulecraft.support import progress
from rulecraft.support.counting import counted
from rulecraft.trees import TreeModel

FOLDS = 5
# Past this many cells, an ensemble is tested on one fold: that many rows give a steady score.
_CELLS_FOR_ALL_FOLDS = 200_000
# With fewer trees or rows, many rows are out of no tree's bag.
_ENOUGH_FOR_BAGS = 30
_NAMES_SHOWN = 30


def split_off(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training rows and test rows, with each class in proportion."""
    n_test = round(share * data.n_rows)
    if not 0 < n_test < data.n_rows:
        part = "test" if n_test == 0 else "learn from"
        raise ParameterError(f"--test-size {share:g} leaves none of {data.n_rows} rows to {part}.")
    # With a fold for each row, a row's fold is its place in a shuffled order, class by class.
    places = assign_folds(data.y, data.n_rows, seed).astype(np.int64)
    is_test = (places * n_test + data.n_rows // 2) % data.n_rows < n_test
    return data.take(~is_test), data.take(is_test)


def with_own_score(learner: Recipe, data: Dataset) -> Recipe:
    """Ask a forest for its out-of-bag score, which costs no second fit."""
    settings = learner.settings
    if learner.algorithm != "forest" or not settings.bootstrap:
        return learner
    return learner.changed(oob_score=min(settings.n_estimators, data.n_rows) >= _ENOUGH_FOR_BAGS)


def describe(data: Dataset, rules: Rules, fitted: Fitted) -> Iterator[str]:
    kind = f"{data.n_classes} class{'es' * (data.n_classes > 1)}" if data.n_classes else "a number"
    yield f"Rows: {data.n_rows:,}"
    yield f"Target: {spell_name(data.target.name)} ({kind})"
    by_type = defaultdict(list)
    for column in data.inputs:
        by_type[column.type].append(spell_name(column.name))
    for column_type, names in sorted(by_type.items()):
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        yield f"Columns read as {column_type}: {', '.join(names[:_NAMES_SHOWN])}{more}"
    body = rules.ir.body
    if isinstance(body, Ensemble) and not body.is_scorecard:
        yield f"Rules: {rules.n_rules:,} in {counted(len(body.members), 'tree')}"
    else:
        yield f"Rules: {rules.n_rules:,}"


def expected_score(learner: Recipe, data: Dataset, fitted: Fitted) -> str:
    """The score on rows that learning did not see, and how it was measured."""
    measured = "accuracy" if data.n_classes else "R²"
    if "oob_score" in fitted.details:
        return f"Out-of-bag {measured}: {fitted.details['oob_score']:.4f}"
    usable = data if data.weights is None else data.take(data.weights > 0)
    n_folds = min(FOLDS, usable.n_rows)
    if n_folds < 2:
        return f"Cross-validated {measured}: too few rows"
    score = fitted.details.get("cv_score")
    if score is None:
        is_large = usable.n_rows * len(data.inputs) > _CELLS_FOR_ALL_FOLDS
        if is_large and isinstance(fitted.model, TreeModel) and fitted.model.scoring is not None:
            score = _cross_validated(learner, usable, 1)
            return f"Validation {measured} (a second fit, without 1 row in {FOLDS}): {score:.4f}"
        score = _cross_validated(learner, usable, n_folds)
    return f"Cross-validated {measured} ({n_folds} folds): {score:.4f}"


def _cross_validated(learner: Recipe, data: Dataset, n_tested: int) -> float:
    folds = assign_folds(data.y, FOLDS, learner.settings.random_state)
    learner, pairs = learner.changed(trace=False), []
    with progress.task("Cross-validating", n_tested) as advance:
        for fold in range(n_tested):
            model, tested = learner.fit(data.take(folds != fold)).model, data.take(folds == fold)
            pairs.append((tested.y, _predicted(model, tested, learner)))
            advance(1)
    metrics = measure_batches(pairs, range(data.n_classes))
    return metrics.accuracy if isinstance(metrics, ClassMetrics) else metrics.r2


def held_out_metrics(learner: Recipe, model: LearnedModel, data: Dataset) -> Metrics:
    predicted = _predicted(model, data, learner)
    if not data.n_classes:
        return measure(data.y, predicted)
    labels = np.array(data.target.classes, object)
    return measure(labels[data.y], labels[predicted], data.target.classes)


def _predicted(model: LearnedModel, data: Dataset, learner: Recipe) -> NDArray[Any]:
    """Class indices or numbers, like `data.y`."""
    predictions = predictions_for(model, data, learner.settings.n_jobs)
    return predictions.class_indices() if data.n_classes else predictions.values()
