"""Refreshes the evidence of rules from a table. No decision or probability changes."""

import logging
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from msgspec.structs import replace

from rulecraft.errors import DataError
from rulecraft.evidence.tally import RuleTally, tally, true_values
from rulecraft.frames.encoding import Encoded, encode_columns
from rulecraft.ir import Block, Line, Model, Outcome, Score
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.walk import blocks_of, map_blocks, map_rules, rules_in, uses_in
from rulecraft.runtime.runnable import RunnableModel

_log = logging.getLogger("rulecraft")
# Rows x trees whose leaves are held at once.
_CELLS_AT_ONCE = 2**22


def recount(rules: RunnableModel, X: Any, y: Any = None) -> Model:
    """`y` is the true labels, or their column in X; by default the target's. Numbers need none."""
    model, classes = rules.ir, rules.ir.target.classes
    if not isinstance(model.body, Block):
        return _recounted_ensemble(model, X)
    if uses_in(model):
        _log.warning("Used models keep their own evidence. Recount each in its own file.")
    tallies = tally(rules, X, _labels(model, X, y) if classes else None)

    def recounted(rule: Line) -> Line:
        if not isinstance(rule.then, Outcome):
            return rule
        seen = tallies.get(rule.name) or RuleTally(rule.name, 0)
        if not classes:
            return replace(rule, then=replace(rule.then, rows=float(seen.rows)))
        counts = tuple(map(float, seen.counts or [0] * len(classes)))
        return replace(rule, then=rule.then.with_counts(counts, classes))

    return replace(model, body=map_rules(model.body, recounted))


def _labels(model: Model, X: Any, y: Any) -> Any:
    target = model.target
    truth = true_values(target, X, y)
    if truth is None:
        raise DataError(f"The data has no column {target.name!r}. Pass the true labels as y.")
    known = set(target.classes)
    strays = [label for label in truth.tolist() if label not in known]
    if strays:
        first = "a missing one" if strays[0] is None else spell_value(strays[0])
        if len(strays) == len(truth):
            raise DataError(f"No row has one of the model's labels. The first has {first}.")
        _log.warning(f"Rows not counted, for a label such as {first}: {len(strays):,}.")
    return truth


def _recounted_ensemble(model: Model, X: Any) -> Model:
    # Passes reorder and repeat leaves, so each goes through them under a number of its own.
    def with_leaves(change: Callable[[Any, int], Line]) -> Model:
        numbers = count()
        return map_blocks(
            model, lambda block: map_rules(block, lambda leaf: change(leaf, next(numbers)))
        )

    marked = RunnableModel(with_leaves(lambda leaf, number: replace(leaf, number=number)))
    per_tree = [[leaf.number for leaf in rules_in(b)] for b in blocks_of(marked.executable)]
    numbers = np.concatenate(per_tree)
    firsts = np.cumsum([0, *map(len, per_tree[:-1])])
    evaluator, rows = marked.evaluator, np.zeros(marked.n_rules)
    encoded = encode_columns(X, evaluator.inputs, evaluator.needed)
    step = _CELLS_AT_ONCE // len(per_tree) + 1
    for start in range(0, encoded.n_rows, step):
        columns = {name: cells[start : start + step] for name, cells in encoded.columns.items()}
        leaves = evaluator.run_encoded(Encoded(min(step, encoded.n_rows - start), columns)).leaves()
        rows += np.bincount(numbers[leaves + firsts].ravel(), minlength=len(rows))
    counts = rows.tolist()
    return with_leaves(lambda leaf, at: replace(leaf, then=Score(leaf.then.values, counts[at])))
