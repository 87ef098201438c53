"""From a table to its aggregates. One in memory is counted here, and a remote one counts itself."""

from dataclasses import replace
from typing import Any

from rulecraft.evidence.batches import Batch, for_each_slice, with_names
from rulecraft.evidence.leaves import LeafCounter
from rulecraft.evidence.profile import Profile, Profiler
from rulecraft.evidence.sources import RemoteTable
from rulecraft.evidence.summary import Summariser, Summary
from rulecraft.frames.encoding import empty_columns
from rulecraft.ir import Label
from rulecraft.runtime.runnable import RunnableModel


def summary_of(
    rules: RunnableModel, rows: Batch, positive: Label | None = None, ranked: bool = True
) -> Summary:
    if isinstance(rows.data, RemoteTable):
        summary = rows.data.summary(
            rules, rows.outcomes, rows.weights, rows.groups, positive, ranked
        )
        return replace(summary, empty=rows.data.empty_inputs(rules))
    evaluator, summariser = rules.evaluator, Summariser(rules.classes, rules.ir, positive, ranked)
    empty = list(evaluator.needed)

    def count(batch: Batch) -> None:
        summariser.add(evaluator.run(batch.data), batch)
        if empty:
            empty[:] = empty_columns(batch.data, evaluator.inputs, empty)

    for_each_slice(rows, count, len(rules.classes))
    return replace(summariser.result(), empty=empty)


def profile_of(rules: RunnableModel, X: Any, outcomes: Any, has_baseline: bool) -> Profile:
    if isinstance(X, RemoteTable):
        return X.profile(rules, outcomes, has_baseline)
    profiler = Profiler(rules, has_baseline)
    for_each_slice(Batch(with_names(X, rules.inputs), outcomes), profiler.add, len(rules.classes))
    return profiler.result()


def leaf_rows_of(rules: RunnableModel, X: Any) -> list[float]:
    """For an ensemble, in the order of its leaves."""
    if isinstance(X, RemoteTable):
        return X.leaf_rows(rules)
    counter = LeafCounter(rules.ir)
    counter.add(X)
    return list(counter.rows.tolist())
