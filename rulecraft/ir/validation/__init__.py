"""The one door to a `Model`: every producer's parts are checked here, and rules get names."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from rulecraft.ir.expressions import parts_of
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.nodes import (
    NO_COMMENTS,
    Between,
    Block,
    Calculation,
    Case,
    Comments,
    Compare,
    Derived,
    Ensemble,
    Expression,
    In,
    Inline,
    Input,
    Let,
    Line,
    Model,
    ModelValue,
    Output,
    Target,
    Use,
)
from rulecraft.ir.rewriting import map_expressions
from rulecraft.ir.scorecards import point_lines, point_member, total_rows
from rulecraft.ir.spelling import Orders, spell_name, spell_value
from rulecraft.ir.validation import declarations
from rulecraft.ir.validation.bodies import BodyChecker
from rulecraft.ir.validation.declarations import check_target, class_index
from rulecraft.ir.validation.faults import Faults, InvalidModel, check_text
from rulecraft.ir.validation.scope import Scope
from rulecraft.ir.walk import blocks_of, map_rules, results_of, rules_in, walk
from rulecraft.support import limits

__all__ = [
    "InvalidModel",
    "build_model",
    "check_target",
    "checked",
    "class_index",
    "orders_of",
    "rebuilt",
]

Link = tuple[Use | ModelValue, int]


def build_model(
    target: Target,
    declared: Sequence[Input],
    body: Block | Ensemble,
    comments: Comments = NO_COMMENTS,
    closing_comments: tuple[str, ...] = (),
    *,
    lets: Sequence[Let] = (),
    outputs: Sequence[Output] = (),
    cases: Sequence[Case] = (),
) -> Model:
    parts = tuple(lets), tuple(outputs), tuple(cases)
    return rebuilt(Model(target, tuple(declared), (), body, comments, closing_comments, *parts))


def rebuilt(model: Model, **fields: Any) -> Model:
    """The model with other fields, checked. Its `inputs` and `derived` are worked out anew."""
    model, faults = replace(model, **fields), Faults()
    classes = check_target(model.target)
    if cutoff := model.target.cutoff:
        with faults.at(cutoff.span.line):
            declarations.check_cutoff(cutoff.label, cutoff.probability, classes)
    inputs = declarations.declared_inputs(model.declared, faults)
    if orders := orders_of(model):
        model = _with_levels_listed(model, orders)
    links = _links_in(model)
    declarations.check_reach(links)
    for link, line in links:
        with faults.at(line):
            declarations.join_inputs(link, inputs)
            if isinstance(link, Use):
                declarations.check_used_labels(link, model.target)
    scope = _scope_of(model, inputs, faults)
    checker = BodyChecker(classes, inputs, _outputs_of(model, faults), scope, faults)
    if isinstance(model.body, Ensemble):
        checker.check_ensemble(model.body)
    else:
        checker.check_block(model.body, width=None)
    for case in model.cases:
        with faults.at(case.span.line):
            checker.check_case(case)
    body = _named(model.body, faults)
    faults.raise_any()
    asked = tuple(link for link, _ in links if isinstance(link, ModelValue))
    derived = Derived(scope.variables, scope.definitions, asked, checked_parts=())
    return _vouched_for(replace(model, inputs=tuple(inputs.values()), body=body), derived)


def checked(model: Model) -> Model:
    """The model, once it and all that it uses are known to be valid. Kernels rely on that."""
    if not isinstance(model, Model):
        raise InvalidModel(f"Rules are made from an ir.Model, not from {type(model).__name__}.")
    parts = model.derived.checked_parts
    if parts and all(ours is theirs for ours, theirs in zip(_parts(model), parts, strict=True)):
        return model
    try:
        return rebuilt(model)
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise InvalidModel(f"The model holds a node of the wrong kind: {error}.") from None


def _parts(model: Model) -> tuple[object, ...]:
    return (
        model.target, model.declared, model.inputs, model.body,
        model.lets, model.outputs, model.cases,
    )  # fmt: skip


def _vouched_for(model: Model, derived: Derived) -> Model:
    # Nodes are immutable, so a model that still holds these very parts needs no second check.
    return replace(model, derived=replace(derived, checked_parts=_parts(model)))


def orders_of(model: Model) -> Orders:
    return {column.name: column.levels for column in model.declared if column.ordered}


def _with_levels_listed(model: Model, orders: Orders) -> Model:
    """Turns a bound on an ordered input into the list of the levels that it lets through."""

    def listed(test: Expression) -> Expression:
        if isinstance(test, Compare) and test.input in orders and test.op[0] in "<>":
            bounds = [(str(test.op), test.value)]
        elif isinstance(test, Between) and test.input in orders:
            bounds = [(test.low_op.replace("<", ">"), test.low), (test.high_op, test.high)]
        else:
            return test
        name, levels = test.input, orders[test.input]
        start, stop = 0, len(levels)
        for op, level in bounds:
            if level not in levels:
                message = f"{spell_value(level)} is not among the values of {spell_name(name)}."
                raise InvalidModel(message, name, level)
            if op[0] == ">":
                start = levels.index(level) + (op == ">")
            else:
                stop = levels.index(level) + (op == "<=")
        if start >= stop:
            raise InvalidModel(f"No value of {spell_name(name)} lies there.", name, bounds[0][1])
        chosen = levels[start:stop]
        return Compare(name, "=", chosen[0]) if len(chosen) == 1 else In(name, chosen)

    return map_expressions(model, listed)


def _links_in(model: Model) -> list[Link]:
    """Each `use`, and each distinct value of another model, with its line."""
    links: list[Link] = []
    asked: set[tuple[int, str, bool]] = set()

    def search(expression: Expression, line: int) -> None:
        for part in parts_of(expression):
            if isinstance(part, ModelValue):
                key = id(part.model), part.path, part.embedded
                if key not in asked:
                    asked.add(key)
                    links.append((part, line))

    for let in model.lets:
        search(let.expression, let.span.line)
    for block in blocks_of(model):
        for _, line in walk(block):
            condition = line.condition
            is_plain = isinstance(condition, Compare) and type(condition.input) is str
            if condition is not None and not is_plain:
                for atom in atoms_in(condition):
                    if isinstance(atom.input, Inline):
                        search(atom.input.expression, line.number)
            if line.outputs or isinstance(line.then, Calculation):
                for result in results_of(line):
                    search(result, line.number)
            if isinstance(line.then, Use):
                links.append((line.then, line.number))
    for link, _ in links:
        checked(link.model)
    return links


def _scope_of(model: Model, inputs: dict[str, Input], faults: Faults) -> Scope:
    if len(model.lets) > limits.LETS:
        message = f"There are more lets than the limit of {limits.LETS:,}."
        raise InvalidModel(message, line=model.lets[limits.LETS].span.line)
    scope = Scope(inputs, model.lets)
    for let in model.lets:
        with faults.at(let.span.line):
            scope.define(let)
    return scope


def _outputs_of(model: Model, faults: Faults) -> dict[str, Output]:
    outputs: dict[str, Output] = {}
    for output in model.outputs:
        with faults.at(output.span.line):
            declarations.check_type(output.name, output.type)
            if outputs.setdefault(output.name, output) is not output:
                name = output.name
                raise InvalidModel(f"The output {spell_name(name)} is declared twice.", name)
    return outputs


def _named(body: Block | Ensemble, faults: Faults) -> Block | Ensemble:
    if isinstance(body, Ensemble) and not body.is_scorecard:
        return body
    rules = list(rules_in(body)) if isinstance(body, Block) else point_lines(body)
    taken: set[str] = set()
    for rule in rules:
        try:
            if rule.name in taken:
                message = f"The rule name {spell_name(rule.name)} is used twice."
                raise InvalidModel(message, rule.name)
            if rule.name:
                check_text(rule.name)
                taken.add(rule.name)
        except InvalidModel as fault:
            faults.add(fault, rule.number)
    if len(taken) == len(rules):
        return body
    positions = iter(range(1, len(rules) + 1))

    def with_name(rule: Line) -> Line:
        name = f"{'R' if isinstance(body, Block) else 'P'}{next(positions)}"
        while name in taken:
            name += "_"
        return rule if rule.name else replace(rule, name=name)

    if isinstance(body, Block):
        return map_rules(body, with_name)
    total = total_rows(body)
    return replace(body, members=tuple(point_member(with_name(rule), total) for rule in rules))
