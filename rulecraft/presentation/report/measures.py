"""What the report says about its data, and about how the rules do on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulecraft.evidence.batches import Batch, with_names
from rulecraft.evidence.counting import leaf_rows_of, summary_of
from rulecraft.evidence.evaluation import column_name, evaluate_summary
from rulecraft.evidence.outcomes import has_column
from rulecraft.evidence.recorded import (
    evidence_rows,
    evidence_summary,
    leaf_rows,
    matches_evidence,
    own_evidence_rows,
    used_models,
    watched_trees,
)
from rulecraft.evidence.results import ClassEvaluation, Evaluation, NumberEvaluation
from rulecraft.evidence.segments import Group, Segment, Segmenter, groups_of
from rulecraft.evidence.sources import RemoteTable
from rulecraft.evidence.summary import Summary
from rulecraft.frames.encoding import encode_columns
from rulecraft.ir import Block, Label, Model, Value
from rulecraft.ir.values import value_at
from rulecraft.ir.walk import blocks_of
from rulecraft.runtime.runnable import RunnableModel

_LARGEST_OVERLAP = 1.5


@dataclass(frozen=True)
class Measured:
    name: str | None
    rows: int
    periods: dict[str, tuple[Value, Value]]  # The first and last day of each tested date.
    is_training: bool
    # Whether it is a little larger than the training table, as it is if some of it was held out.
    may_overlap: bool
    outcomes: Any  # As they were given, or the name of their column. None if there are none.
    metrics: Evaluation | None
    # These three are there with or without outcomes.
    rules: tuple[Segment, ...]
    decisions: tuple[Segment, ...]
    groups: tuple[Group, ...]
    # For a policy, the models that it asks, where they predict the outcome. By their paths.
    used: dict[str, ClassEvaluation]

    @property
    def true_labels(self) -> Any:
        """The outcomes, if they are what the rules predict."""
        is_predicted = isinstance(self.metrics, ClassEvaluation | NumberEvaluation)
        return self.outcomes if is_predicted else None


def measure_data(
    rules: RunnableModel,
    rows: Batch,
    name: str | None,
    positive: Label | None,
    require: Mapping[str, float] | None,
) -> Measured:
    model, rows = rules.ir, rows._replace(data=with_names(rows.data, rules.inputs))
    if rows.outcomes is None and has_column(rows.data, model.target.name):
        rows = rows._replace(outcomes=model.target.name)
    summary, metrics = summary_of(rules, rows, positive), None
    if summary.outcome_totals():
        metrics = evaluate_summary(model, summary, column_name(rows.outcomes), positive, require)
    subject = None if metrics is None else metrics.subject
    segmenter = Segmenter(summary, subject)
    is_remote = isinstance(rows.data, RemoteTable)
    is_policy = subject is not None and not isinstance(metrics, ClassEvaluation)
    return Measured(
        name=name,
        rows=summary.rows,
        periods={} if is_remote else _periods(rules, rows.data),
        is_training=_is_training_table(model, summary, rows.data),
        may_overlap=1 < summary.rows / (evidence_rows(model) or math.inf) <= _LARGEST_OVERLAP,
        outcomes=None if metrics is None else rows.outcomes,
        metrics=metrics,
        rules=segmenter.of_rules(model),
        decisions=segmenter.of_decisions(rules.classes) if rules.classes else (),
        groups=() if rows.groups is None else groups_of(summary, rules.classes, subject),
        used=_used_metrics(rules, rows, subject) if is_policy else {},
    )


def _periods(rules: RunnableModel, X: Any) -> dict[str, tuple[Value, Value]]:
    evaluator = rules.evaluator
    dates = [c.name for c in evaluator.inputs if c.type == "date" and c.name in evaluator.needed]
    return {
        name: (value_at(float(np.nanmin(days)), "date"), value_at(float(np.nanmax(days)), "date"))
        for name, days in encode_columns(X, evaluator.inputs, dates).columns.items()
        if not np.isnan(days).all()
    }


def _used_metrics(
    rules: RunnableModel, rows: Batch, positive: Label | None
) -> dict[str, ClassEvaluation]:
    found = {}
    for path, model in used_models(rules.ir).items():
        if positive in model.target.classes:
            summary = summary_of(RunnableModel(model), rows._replace(groups=None), positive)
            metrics = evaluate_summary(model, summary, positive=positive)
            if isinstance(metrics, ClassEvaluation):
                found[path] = metrics
    return found


def _is_training_table(model: Model, summary: Summary, X: Any) -> bool:
    """Whether X is the table that the rules' evidence, or a used model's, was counted on."""
    if isinstance(model.body, Block):
        if evidence_summary(model) is not None:
            return matches_evidence(model, summary)
        return any(_counts_table(used, X, summary.rows) for used in used_models(model).values())
    return _counts_table(model, X, summary.rows)


def _counts_table(model: Model, X: Any, n_rows: int) -> bool:
    if own_evidence_rows(model) != n_rows:
        return False
    # Each tree of a forest counts a resample, so there the size is all that can be compared.
    if isinstance(model.body, Block) or model.body.scoring.combine == "mean":
        return True
    watched = watched_trees(model)
    recorded = [n for tree in blocks_of(watched) for n in leaf_rows(tree)]
    return leaf_rows_of(RunnableModel(watched), X) == recorded
