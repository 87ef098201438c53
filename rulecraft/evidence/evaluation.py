"""`evaluate`: how rules do on rows whose outcomes are known."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError, ParameterError, did_you_mean
from rulecraft.evidence.batches import Batch
from rulecraft.evidence.counting import summary_of
from rulecraft.evidence.measuring import measure_classes, measure_numbers, measure_policy
from rulecraft.evidence.outcomes import Labels, has_column, spell_labels
from rulecraft.evidence.recorded import has_probabilities
from rulecraft.evidence.results import METRICS, Evaluation, Requirement
from rulecraft.evidence.segments import is_labelled
from rulecraft.evidence.summary import Summariser, Summary, total
from rulecraft.ir import Label, Model
from rulecraft.runtime.arguments import require_rules
from rulecraft.runtime.predictions import Predictions
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted

_log = logging.getLogger("rulecraft")
# An outcome with more values than this is an amount or an identifier, and has no rarer class.
_MOST_OUTCOMES = 20


def evaluate(
    rules: RunnableModel,
    X: Any,
    y: Any = None,
    *,
    positive: Label | None = None,
    sample_weight: Any = None,
    group: Any = None,
    require: Mapping[str, float] | None = None,
) -> Evaluation:
    """Measure the rules on the rows of X.

    y: the true labels, or the name of their column; by default, the column that the rules predict.
        For a policy it may be another outcome, such as whether each loan went bad.
    positive: the class that rates speak of. By default, the rarest.
    sample_weight, group: a value for each row, or the name of a column.
    require: bounds on metrics, such as `{"auc": 0.75}`. `.ok` says whether all are met.
    """
    require_rules("evaluate", rules)
    check_requirements(require)
    target = rules.ir.target.name
    if y is None and not has_column(X, target):
        raise DataError(f"The data has no column {target!r}. Pass the true labels as y.")
    outcomes = target if y is None else y
    summary = summary_of(rules, Batch(X, outcomes, sample_weight, group), positive)
    for name in summary.empty:
        _log.warning(f"Column {name!r} is empty in every row, though the rules test it.")
    return evaluate_summary(rules.ir, summary, column_name(outcomes), positive, require)


def column_name(given: Any) -> str | None:
    """Of outcomes that were given by name, or as a column that knows its name."""
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return name if isinstance(name, str) else None


def evaluate_summary(
    model: Model,
    summary: Summary,
    column: str | None = None,
    positive: Label | None = None,
    require: Mapping[str, float] | None = None,
) -> Evaluation:
    """`evaluate`, for rows that were counted already. `column` is where the outcomes came from."""
    classes = model.target.classes
    if not total(summary.cells, is_labelled).rows:
        raise DataError("No row has a true label, so there is nothing to measure.")
    if not total(summary.cells, is_labelled).weight:
        raise DataError("Every row with a true label has the weight 0.")
    result: Evaluation
    if not classes:
        if positive is not None:
            raise ParameterError("These rules predict a number, so there is no positive class.")
        result = measure_numbers(summary, model)
    elif is_other_outcome(model, summary, column, positive):
        result = measure_policy(summary, model, classes, positive)
    else:
        result = measure_classes(summary, model, classes, positive)
    return replace(result, requirements=_requirements(result, require or {}))


def evaluate_predictions(
    classes: Sequence[Label], predictions: Predictions, y: NDArray[Any], weights: Any = None
) -> Evaluation:
    """For a fitted model that has no named rules yet. `y` holds class indices, or numbers."""
    summariser = Summariser(classes)
    outcomes = Labels(y.astype(np.intp), classes).to_array() if classes else y
    summariser.add(predictions, Batch(np.empty((len(y), 0)), outcomes, weights))
    if classes:
        return measure_classes(summariser.result(), None, classes, None)
    return measure_numbers(summariser.result(), None)


def is_other_outcome(
    model: Model, summary: Summary, column: str | None, positive: Label | None
) -> bool:
    """Whether the outcomes are something that the rules do not predict, as for a policy.

    Where they seem rather to be the rules' own labels in another spelling, that is an error.
    """
    classes, totals = model.target.classes, summary.outcome_totals()
    strays = sorted(totals.keys() - set(classes), key=lambda label: -totals[label].rows)
    if len(strays) < len(totals):
        if strays:
            rows = counted(sum(totals[label].rows for label in strays), "row")
            _log.warning(f"The rules never give {spell_labels(strays)}, the label of {rows}.")
        return False
    if positive is not None:
        return True
    folded = {str(label).strip().casefold() for label in classes}
    is_misspelled = any(str(label).strip().casefold() in folded for label in strays)
    where = "The true labels" if column is None else f"The labels in {column!r}"
    if column == model.target.name or is_misspelled or has_probabilities(model):
        raise DataError(
            f"{where} are {spell_labels(strays)}, but the rules give only {spell_labels(classes)}. "
            "To measure the decisions against another outcome, name its positive class."
        )
    if len(strays) > _MOST_OUTCOMES:
        raise DataError(
            f"{where} have {len(strays):,} different values, such as {spell_labels(strays[:3])}. "
            "Check which column was named, or name its positive class."
        )
    return True


def check_requirements(require: Mapping[str, float] | None) -> None:
    """Refuse a bad requirement before any row is read."""
    if require is not None and not isinstance(require, Mapping):
        raise ParameterError('require takes a bound for each metric, such as {"auc": 0.75}.')
    for name, bound in (require or {}).items():
        if name not in METRICS:
            hint = did_you_mean(str(name), METRICS) or f" There are {', '.join(METRICS)}."
            raise ParameterError(f"There is no metric {name!r}.{hint}")
        if not isinstance(bound, Real) or not math.isfinite(bound):
            raise ParameterError(f"The bound on {name} must be a finite number, not {bound!r}.")


def _requirements(result: Evaluation, require: Mapping[str, float]) -> tuple[Requirement, ...]:
    figures = result.figures
    for name in require:
        if not figures:
            raise ParameterError(
                f"These decisions are not the outcome's labels, so they have no {name}. "
                "Evaluate the model whose probability the policy tests."
            )
        if name not in figures:
            raise ParameterError(f"These rules have no {name}. They have {', '.join(figures)}.")
    return tuple(Requirement(name, float(bound), figures[name]) for name, bound in require.items())
