"""Refreshes the evidence of rules from a table. No decision or probability changes."""

import logging
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from rulecraft.errors import DataError
from rulecraft.evidence.batches import Batch
from rulecraft.evidence.counting import leaf_rows_of, summary_of
from rulecraft.evidence.leaves import with_leaves
from rulecraft.evidence.outcomes import has_column
from rulecraft.evidence.summary import Summary, Sums, totals_by
from rulecraft.ir import Block, Line, Model, Outcome, Score, Target
from rulecraft.ir.linking import links_of
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.walk import map_blocks, map_rules
from rulecraft.runtime.runnable import RunnableModel

_log = logging.getLogger("rulecraft")


def recount(rules: RunnableModel, X: Any, y: Any = None) -> Model:
    """`y` is the true labels, or their column in X; by default the target's. Numbers need none."""
    model, target = rules.ir, rules.ir.target
    if links_of(model):
        _log.warning("Used models keep their own evidence. Recount each in its own file.")
    if not isinstance(model.body, Block):
        return with_leaf_rows(model, leaf_rows_of(rules, X))
    if target.classes and y is None and not has_column(X, target.name):
        raise DataError(f"The data has no column {target.name!r}. Pass the true labels as y.")
    outcomes = (target.name if y is None else y) if target.classes else None
    return with_evidence(model, summary_of(rules, Batch(X, outcomes), ranked=False))


def with_evidence(model: Model, summary: Summary) -> Model:
    """Rules with the counts of a summary. One whose outcome is computed holds no evidence."""
    classes = model.target.classes
    if classes:
        _report_strays(model.target, summary)
    counted = totals_by(summary.cells, lambda cell: (cell.rule, cell.outcome if classes else None))

    def recounted(rule: Line) -> Line:
        if not isinstance(rule.then, Outcome):
            return rule
        counts = [counted.get((rule.name, label), Sums()).weight for label in classes or [None]]
        if not classes:
            return replace(rule, then=replace(rule.then, rows=counts[0]))
        return replace(rule, then=rule.then.with_counts(tuple(counts), classes))

    return map_blocks(model, lambda block: map_rules(block, recounted))


def _report_strays(target: Target, summary: Summary) -> None:
    by_label = totals_by(summary.cells, lambda cell: cell.outcome)
    strays = [label for label in by_label if label not in target.classes]
    if not strays:
        return
    example = "a missing one" if strays[0] is None else spell_value(strays[0])
    if len(strays) == len(by_label):
        raise DataError(f"No row has one of the model's labels. One has {example}.")
    rows = int(sum(by_label[label].rows for label in strays))
    _log.warning(f"Rows not counted, for a label such as {example}: {rows:,}.")


def with_leaf_rows(model: Model, rows: Sequence[float]) -> Model:
    """An ensemble with a count for each leaf, as `LeafCounter` numbers them."""

    def recounted(leaf: Line, at: int) -> Line:
        assert isinstance(leaf.then, Score)
        return replace(leaf, then=Score(leaf.then.values, rows[at]))

    return with_leaves(model, recounted)
