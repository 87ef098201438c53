"""The way that a row takes through the rules, and the values that they work out for it."""

from collections.abc import Iterator
from dataclasses import replace

from rulecraft.analysis.averages import inputs_of
from rulecraft.analysis.explain.contributions import contributions
from rulecraft.analysis.explain.result import Explanation, Step, Worked
from rulecraft.analysis.places import Source
from rulecraft.analysis.regions import intersection
from rulecraft.ir import And, Block, Ensemble, Line, Model, Outcome, Score, Use
from rulecraft.ir.logic import formula_of
from rulecraft.ir.paths import narrowed
from rulecraft.ir.scorecards import point_lines
from rulecraft.ir.spelling import spell_condition, spell_expression
from rulecraft.ir.walk import needed_names
from rulecraft.runtime.reference import Row, holds, raw_scores, trace, with_values


def with_path(result: Explanation, model: Model) -> Explanation:
    """Follows the row through the model and those that it uses."""
    source = Source(model)
    row = with_values(model, result.row)
    read = {name: row[name] for name in result.row}
    while True:
        result = replace(result, lets=(*result.lets, *_lets(source, row)))
        body = source.model.body
        if not isinstance(body, Block):
            return _with_scores(result, body, source, row)
        met = list(trace(body, row))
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
        row = with_values(source.model, read)


def _lets(source: Source, row: Row) -> Iterator[Worked]:
    needed = needed_names(source.model) if source.model.lets else set()
    for let in source.model.lets:
        if let.name in needed:
            yield Worked(let.name, spell_expression(let.expression), row[let.name], source.file)


def _with_scores(result: Explanation, body: Ensemble, source: Source, row: Row) -> Explanation:
    if not body.is_scorecard:
        return replace(result, contributions=contributions(source.model, row))
    steps = []
    for line in point_lines(body):
        assert isinstance(line.then, Score)
        condition, name = line.condition, source.prefix + line.name
        text = "always" if condition is None else spell_condition(condition)
        values = {} if condition is None else {each: row[each] for each in inputs_of(condition)}
        is_met = condition is None or holds(condition, row)
        steps.append(Step(text, is_met, values, line.number, source.file, name, line.then.values))
    scores = raw_scores(body, row)
    return replace(result, points=tuple(steps), start=body.scoring.start, scores=scores)


def _with_evidence(result: Explanation, outcome: object, model: Model) -> Explanation:
    if not isinstance(outcome, Outcome):
        return result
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
