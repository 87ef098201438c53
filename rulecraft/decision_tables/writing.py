"""A model as a grid: a row per rule, and the rest of its rule file as declarations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rulecraft import ir
from rulecraft.compiler.passes.flatten_rules import flatten_rules
from rulecraft.decision_tables.cell_writing import (
    ANY,
    condition_cell,
    expression_cell,
    harmless,
    prose_cell,
    value_cell,
)
from rulecraft.decision_tables.columns import Column, Role, result_header, variable_header
from rulecraft.emit.text import emit_text
from rulecraft.errors import UnsupportedError
from rulecraft.ir.expressions import parts_of
from rulecraft.ir.linking import with_distinct_names
from rulecraft.ir.logic import Test, atoms_in, formula_of
from rulecraft.ir.phrasing import condition_for, conjunction
from rulecraft.ir.scorecards import point_lines, point_member, total_rows
from rulecraft.ir.spelling import spell_condition, spell_operand, spell_text
from rulecraft.ir.walk import blocks_of, definitions_of, results_of, variables_of, walk

# Up to this many inputs and lets, each has a column, so that a new rule can test any of them.
_COLUMNS_ON_OFFER = 20
_PLACEHOLDER = "rules_of_the_table"
_LAST_ROLES: tuple[Role, ...] = (
    "decision",
    "points",
    "output",
    "because",
    "rows",
    "probability",
    "note",
)

Cells = dict[Column, str]


class DecisionTable(NamedTuple):
    columns: list[Column]
    headers: list[str]
    rows: list[list[str]]
    declarations: list[str]  # Lines of rule text.
    labels: list[str]  # The cells that a decision can be.


def decision_table(model: ir.Model) -> DecisionTable:
    model = with_distinct_names(model)
    variables = variables_of(model)
    rules = [dict(_cells(line, model, variables)) for line in _lines(model)]
    columns = _columns(model, variables, rules)
    rows = [
        [cells.get(column, ANY if column.role == "test" else "") for column in columns]
        for cells in rules
    ]
    names = {name for name in variables if not isinstance(name, ir.Inline)}
    headers = [_header(column, model, names) for column in columns]
    labels = list(map(value_cell, model.target.classes))
    return DecisionTable(columns, headers, rows, _declarations(model), labels)


def _lines(model: ir.Model) -> Sequence[ir.Line]:
    if isinstance(model.body, ir.Ensemble):
        if not model.body.is_scorecard:
            raise UnsupportedError(
                "An ensemble of trees is no decision table, since no single rule decides. Trees, "
                "policies and scorecards are."
            )
        return point_lines(model.body)
    if not any(isinstance(line.then, ir.Block) for line in model.body.lines):
        return model.body.lines
    flat = flatten_rules(model).body
    assert isinstance(flat, ir.Block)
    return flat.lines


def _columns(
    model: ir.Model, variables: Mapping[str, ir.Input], rules: list[Cells]
) -> list[Column]:
    used = {column for cells in rules for column in cells}
    offered = {column.name for column in model.declared} | {let.name for let in model.lets}
    if len(offered) > _COLUMNS_ON_OFFER:
        offered = set()
    tests = [Column("test", name) for name in variables]
    columns = [Column("rule"), *(test for test in tests if test in used or test.name in offered)]
    if Column("condition") in used:
        columns.append(Column("condition"))
    used |= {Column("because"), *(Column("output", output.name) for output in model.outputs)}
    for role in _LAST_ROLES:
        names = [output.name for output in model.outputs] if role == "output" else [""]
        labels = (None, *model.target.classes)
        possible = (Column(role, name, label) for name in names for label in labels)
        columns += [column for column in possible if column in used]
    return columns


def _header(column: Column, model: ir.Model, variables: set[str]) -> str:
    if column.role == "test":
        return variable_header(column.name, variables)
    if column.role in ("decision", "output"):
        return result_header(column.name or model.target.name, variables)
    return column.role if column.label is None else f"{column.role}: {value_cell(column.label)}"


def _cells(
    line: ir.Line, model: ir.Model, variables: Mapping[str, ir.Input]
) -> Iterator[tuple[Column, str]]:
    yield Column("rule"), prose_cell(line.name)
    if line.condition is not None:
        yield from _test_cells(line.condition, variables)
    yield from _outcome_cells(line, model.target.classes)
    text_outputs = {output.name for output in model.outputs if output.type == "text"}
    for name, expression in line.outputs:
        yield Column("output", name), expression_cell(expression, name in text_outputs)
    if line.because is not None:
        yield Column("because"), prose_cell(line.because)
    remarks = [text.strip() for text in (*line.comments.above, line.comments.beside) if text]
    if any(remarks):
        yield Column("note"), "\n".join(prose_cell(text) for text in remarks if text)


def _test_cells(
    condition: ir.Condition, variables: Mapping[str, ir.Input]
) -> Iterator[tuple[Column, str]]:
    """Each part of an `and` goes to the column of what it tests. The rest stays rule text."""
    by_variable: dict[str, list[ir.Condition]] = defaultdict(list)
    others = []
    for part in condition.parts if isinstance(condition, ir.And) else (condition,):
        names = {atom.input for atom in atoms_in(part)}
        if len(names) == 1 and not _is_comparison(name := names.pop()):
            by_variable[name].append(part)
        else:
            others.append(part)
    cells, rest = {}, []
    for name, parts in by_variable.items():
        if (cell := _variable_cell(conjunction(parts), variables[name])) is None:
            rest += parts
        else:
            cells[name] = cell
    for part in others:
        found = _comparison_cell(part)
        if found is None or found[0] in cells:
            rest.append(part)
        else:
            cells[found[0]] = found[1]
    yield from ((Column("test", name), cell) for name, cell in cells.items())
    if rest:
        yield Column("condition"), harmless(spell_condition(conjunction(rest)))


def _variable_cell(condition: ir.Condition, column: ir.Input) -> str | None:
    """The test as it was written if a cell can say that, or else in its simplest form."""
    if cell := condition_cell(condition, column):
        return cell
    formula = formula_of(condition)
    assert isinstance(formula, Test)
    return condition_cell(condition_for(column, formula.values), column)


def _is_comparison(name: str) -> bool:
    return isinstance(name, ir.Inline) and isinstance(name.expression, ir.Relation | ir.TextTest)


def _comparison_cell(condition: ir.Condition) -> tuple[str, str] | None:
    """`debt > 2 * income` and `postcode starts with "9"`, as a cell under their left side."""
    match condition:
        case ir.Compare(ir.Inline(expression=test), "=", True):
            match test:
                case ir.TextTest(ir.Name(name), op, ir.Constant(str(part))):
                    return name, f"{op} {value_cell(part)}"
                case ir.Relation(ir.Name(name), op, right) if op[0] in "<>":
                    return name, f"{op} {spell_operand(right)}"
    return None


def _outcome_cells(line: ir.Line, classes: Sequence[ir.Label]) -> Iterator[tuple[Column, str]]:
    then = line.then
    if isinstance(then, ir.Use):
        yield Column("decision"), f"use {spell_text(then.path)}"
    elif isinstance(then, ir.Calculation):
        value = then.value
        cell = value_cell(value) if isinstance(value, str | int) else expression_cell(value)
        yield Column("decision"), cell
        for label, share in zip(classes, then.probabilities, strict=False):
            yield Column("probability", label=label), expression_cell(share)
    elif isinstance(then, ir.Score):
        labels = classes if len(then.values) > 1 else [None]
        for owner, points in zip(labels, then.values, strict=True):
            yield Column("points", label=owner), value_cell(points)
    elif isinstance(then, ir.Outcome) and then.value is not None:
        yield Column("decision"), value_cell(then.value)
        for label, count in zip(classes, then.counts or (), strict=False):
            yield Column("rows", label=label), value_cell(count)
        for label, stated in zip(classes, then.stated or (), strict=False):
            yield Column("probability", label=label), value_cell(stated)
    if isinstance(then, ir.Score | ir.Outcome) and then.rows is not None:
        yield Column("rows"), value_cell(then.rows)


def _borrowed_inputs(model: ir.Model) -> list[ir.Input]:
    """The inputs that the rules name but only another model declares. The headers need them."""
    borrowed = model.inputs[len(model.declared) :]
    if not borrowed:
        return []
    expressions = list(definitions_of(model).values())
    for line in (line for block in blocks_of(model) for _, line in walk(block)):
        expressions += filter(None, [line.condition, *results_of(line)])
    parts = [part for expression in expressions for part in parts_of(expression)]
    names = {part.name for part in parts if isinstance(part, ir.Name)}
    names |= {part.input for part in parts if isinstance(part, ir.Atom)}
    return [column for column in borrowed if column.name in names]


def _declarations(model: ir.Model) -> list[str]:
    """The rule file, printed with a single stand-in for its rules, which is then taken out."""
    body = model.body
    if isinstance(body, ir.Block):
        stand_in = ir.Line(None, ir.Outcome(0.0), _PLACEHOLDER)
        body = ir.Block((stand_in,))
    else:
        score = ir.Score((0.0,), rows=0.0)
        stand_in = ir.Line(ir.IsMissing("x"), score, _PLACEHOLDER)
        body = replace(body, members=(point_member(stand_in, total_rows(body)),))
    declared = (*model.declared, *_borrowed_inputs(model))
    text = emit_text(replace(model, body=body, declared=declared))
    before, _, after = text.partition(f"\n{_PLACEHOLDER}:")
    return [line for line in (*before.split("\n"), *after.split("\n")[1:]) if line.strip()]
