"""Shows why one row got its decision."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rulecraft.analysis.averages import inputs_of
from rulecraft.analysis.explain.contributions import contributions
from rulecraft.analysis.explain.nearest import NearestSearch
from rulecraft.analysis.explain.result import Alternative, Contributions, Edit, Explanation, Step
from rulecraft.analysis.numbering import numbered
from rulecraft.analysis.places import Source, rules_of
from rulecraft.analysis.regions import Budget, OutOfBudget, intersection
from rulecraft.errors import DataError
from rulecraft.frames.encoding import row_values
from rulecraft.ir import And, Block, Ensemble, Line, Model, Outcome, Use
from rulecraft.ir.logic import formula_of
from rulecraft.ir.paths import narrowed
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.reference import Row, decide, trace
from rulecraft.runtime.runnable import RunnableModel

__all__ = ["Alternative", "Contributions", "Edit", "Explanation", "Step", "explain"]

_SEARCH_STEPS = 2_000_000


def explain(rules: RunnableModel, row: Any) -> Explanation:
    """`row` is a mapping, a pandas Series, a sequence of every input, or a table of one row."""
    model = numbered(rules.ir)
    values = _plain_row(model, row)
    decision = decide(model, values)
    shares = dict(zip(model.target.classes, decision.probabilities or (), strict=False))
    result = _with_path(Explanation(model.target.name, decision.value, shares, values), model)
    if isinstance(model.body, Ensemble):
        return result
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


def _with_path(result: Explanation, model: Model) -> Explanation:
    """Follows the row through the model and those that it uses."""
    source, row = Source(model), result.row
    while isinstance(source.model.body, Block):
        met = list(trace(source.model.body, row))
        result = replace(result, steps=(*result.steps, *_steps(met, source, row)))
        line, taken = met[-1]
        if not taken:
            return replace(result, rule=None, line=None, file=None, because=None)
        because = result.because if line.because is None else line.because
        name = source.prefix + line.name
        result = replace(result, rule=name, line=line.number, file=source.file, because=because)
        if not isinstance(line.then, Use):
            return _with_evidence(result, line.then, source.model)
        source = source.used_by(line, line.then)
    return replace(result, contributions=contributions(source.model, row))


def _with_evidence(result: Explanation, outcome: object, model: Model) -> Explanation:
    assert isinstance(outcome, Outcome)
    counts = outcome.counts and dict(zip(model.target.classes, outcome.counts, strict=True))
    return replace(result, counts=counts or None, support=outcome.support)


def _steps(met: list[tuple[Line, bool]], source: Source, row: Row) -> Iterator[Step]:
    """The conditions of the lines taken, and of those passed that could have taken the row."""
    passed: list[Line] = []
    for line, taken in met:
        if not taken:
            passed.append(line)
            continue
        for other in passed:
            if _may_overlap(other, line):
                yield from _line_steps(other, False, source, row)
        passed.clear()
        yield from _line_steps(line, True, source, row)
    for other in passed:
        yield from _line_steps(other, False, source, row)


def _may_overlap(first: Line, second: Line) -> bool:
    if first.condition is None or second.condition is None:
        return True
    one, other = (narrowed({}, formula_of(c)) for c in (first.condition, second.condition))
    return intersection(one, other) is not None


def _line_steps(line: Line, taken: bool, source: Source, row: Row) -> Iterator[Step]:
    condition = line.condition
    if condition is not None:
        name = source.prefix + line.name if line.name else None
        for part in condition.parts if taken and isinstance(condition, And) else (condition,):
            values = {column: row[column] for column in inputs_of(part)}
            yield Step(spell_condition(part), taken, values, line.number, source.file, name)
