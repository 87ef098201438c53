"""Shows why one row got its decision."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rulecraft.analysis.explain.nearest import NearestSearch
from rulecraft.analysis.explain.path import with_path
from rulecraft.analysis.explain.result import Alternative, Contributions, Edit, Explanation, Step
from rulecraft.analysis.explain.solved import SolvedSearch, needs_solving
from rulecraft.analysis.numbering import numbered
from rulecraft.analysis.places import rules_of
from rulecraft.analysis.regions import Budget, OutOfBudget
from rulecraft.errors import DataError
from rulecraft.frames.encoding import row_values
from rulecraft.ir import Ensemble, Model
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.reference import decide
from rulecraft.runtime.runnable import RunnableModel

__all__ = ["Alternative", "Contributions", "Edit", "Explanation", "Step", "explain"]

_SEARCH_STEPS = 2_000_000


def explain(rules: RunnableModel, row: Any) -> Explanation:
    """`row` is a mapping, a pandas Series, a sequence of every input, or a table of one row."""
    model = numbered(rules.ir)
    values = _plain_row(model, row)
    decision = decide(model, values)
    shares = dict(zip(model.target.classes, decision.probabilities or (), strict=False))
    result = Explanation(model.target.name, decision.value, shares, values)
    result = replace(result, outputs=dict(decision.outputs), reasons=decision.reasons)
    result = with_path(result, model)
    if isinstance(model.body, Ensemble) and not model.body.is_scorecard:
        return result
    search: NearestSearch | SolvedSearch
    if needs_solving(model):
        search = SolvedSearch(model, values, decision)
    else:
        search = NearestSearch(model, rules_of(model), values, decision)
    with suppress(OutOfBudget):
        change = search.run(Budget(_SEARCH_STEPS))
        return replace(result, change=change, change_is_proven=search.is_exhaustive)
    return result


def _plain_row(model: Model, row: Any) -> dict[str, Any]:
    if hasattr(row, "to_dict") and getattr(row, "ndim", 0) == 1:
        row = row.to_dict()
    is_table = isinstance(row, Mapping) or len(getattr(row, "shape", ())) == 2
    is_table = is_table or (isinstance(row, list) and any(isinstance(r, Mapping) for r in row))
    needed = [column.name for column in tested_inputs(model)]
    rows = row_values(row if is_table else [row], model.inputs, needed)
    if len(rows) != 1:
        raise DataError(f"explain takes one row, not {len(rows):,}.")
    return rows[0]
