"""Lowers all that a model computes to one list of plain lets.

After this, a condition only tests names, and a result is only a constant or a name. Inline
expressions get lets of their own, and the lets of other models join the list under free names.
Another model's value becomes arithmetic on its raw scores, or a `Choice` among its rules.
"""

from collections.abc import Callable

from msgspec.structs import replace

from rulecraft import ir
from rulecraft.compiler.values.interpolation import interpolated
from rulecraft.compiler.values.model_values import ModelValues
from rulecraft.compiler.values.table import LetTable
from rulecraft.ir.expressions import operands_of, with_operands
from rulecraft.ir.linking import links_of
from rulecraft.ir.rewriting import map_lines, with_results
from rulecraft.ir.scorecards import point_lines, point_rules, reason_for
from rulecraft.ir.walk import map_blocks, map_rules, needed_names, results_of, rules_in

Pass = Callable[[ir.Model], ir.Model]


def lower_values(model: ir.Model, shape: Pass) -> ir.Model:
    """`shape` gives a lowered model's blocks the form that targets run."""
    if not _computes(model, set()):
        return shape(model)
    lowering = _Lowering(model, shape)
    shaped, table = shape(lowering.model(model)), lowering.table
    needed = needed_names(shaped)
    for name in [name for name in table.derived.definitions if name not in needed]:
        del table.derived.definitions[name], table.derived.variables[name]
    written = {let.name: let for let in model.lets}
    lets = [
        replace(written[name], expression=value) if name in written else ir.Let(name, value)
        for name, value in table.derived.definitions.items()
    ]
    return replace(shaped, lets=tuple(lets))


def _computes(model: ir.Model, seen: set[int]) -> bool:
    if id(model) in seen:
        return False
    seen.add(id(model))
    if model.derived.definitions or model.derived.model_values or model.outputs:
        return True
    return isinstance(model.body, ir.Block) and any(
        isinstance(rule.then, ir.Calculation)
        or (isinstance(rule.then, ir.Use) and _computes(rule.then.model, seen))
        for rule in rules_in(model.body)
    )


class _Lowering:
    def __init__(self, top: ir.Model, shape: Pass) -> None:
        self.top = top
        self.table = LetTable(top)
        self.values = ModelValues(self.table, shape)
        self._lowered: dict[int, ir.Model] = {}

    def model(self, model: ir.Model) -> ir.Model:
        """The model with plain conditions and results, which name the lets of the shared table."""
        if id(model) not in self._lowered:
            # First, so that the depths of models and of expressions do not multiply on the stack.
            for link in links_of(model):
                self.model(link.model)
            scope = _Scope(self, model)
            lowered = map_blocks(_with_reasons_spelled(model), scope.block)
            self._lowered[id(model)] = replace(lowered, lets=(), derived=self.table.derived)
        return self._lowered[id(model)]


class _Scope:
    """Lowers the expressions of one model."""

    def __init__(self, lowering: _Lowering, model: ir.Model) -> None:
        self.lowering = lowering
        self.table = lowering.table
        self.types = {output.name: output.type for output in model.outputs}
        self.names: dict[str, str] = {}
        own = {let.name for let in model.lets} if model is lowering.top else set()
        for name, expression in model.derived.definitions.items():
            variable = model.derived.variables[name]
            value: ir.Expression
            if name in own and isinstance(expression, ir.ModelValue):
                value = lowering.values.of(expression, lowering.model(expression.model), name)
            else:
                value = self.expression(expression, name)
            self.names[name] = self.table.add(variable, value, is_users=name in own)

    def expression(self, expression: ir.Expression, name: str) -> ir.Expression:
        """`name` is what a part is called if it needs a let of its own."""
        if isinstance(expression, ir.Name):
            return ir.Name(self.names.get(expression.name, expression.name))
        if isinstance(expression, ir.Condition):
            return self.condition(expression)
        if isinstance(expression, ir.ModelValue):
            return self.lowering.values.of(expression, self.lowering.model(expression.model))
        operands = [
            self.table.shallow(self.expression(operand, name), name)
            for operand in operands_of(expression)
        ]
        if isinstance(expression, ir.Interpolation):
            return interpolated(operands[0], expression.points, name, self.table)
        return with_operands(expression, operands)

    def condition(self, condition: ir.Condition) -> ir.Condition:
        if isinstance(condition, ir.Not):
            return ir.Not(self.condition(condition.part))
        if isinstance(condition, ir.And | ir.Or):
            return replace(condition, parts=tuple(map(self.condition, condition.parts)))
        if condition.input not in self.names:
            return condition
        return self.lowering.values.exactly(replace(condition, input=self.names[condition.input]))

    def block(self, block: ir.Block) -> ir.Block:
        if not (self.names or self.types) and not any(map(_is_linked_or_computed, rules_in(block))):
            return block
        return map_rules(map_lines(block, self._line), _undecided_if_missing)

    def _line(self, line: ir.Line) -> ir.Line:
        if line.condition is not None:
            line = replace(line, condition=self.condition(line.condition))
        if isinstance(line.then, ir.Use):
            line = replace(line, then=ir.Use(line.then.path, self.lowering.model(line.then.model)))
        name = f"{line.name} result"
        return with_results(line, lambda x: self.table.simple(self.expression(x, name), name))


def _is_linked_or_computed(rule: ir.Line) -> bool:
    return isinstance(rule.then, ir.Use | ir.Calculation)


def _undecided_if_missing(rule: ir.Line) -> ir.Line:
    """Spells out that a calculation with a missing part gives no decision."""
    results = results_of(replace(rule, outputs=())) if isinstance(rule.then, ir.Calculation) else []
    names = dict.fromkeys(result.name for result in results if isinstance(result, ir.Name))
    if not names:
        return rule
    tests = tuple(ir.IsMissing(name) for name in names)
    gap = ir.Line(tests[0] if len(tests) == 1 else ir.Or(tests), ir.NO_DECISION)
    return ir.Line(rule.condition, ir.Block((gap, replace(rule, condition=None))))


def _with_reasons_spelled(model: ir.Model) -> ir.Model:
    """A scorecard's reasons quote its conditions as written, so they are fixed before renaming."""
    body = model.body
    if isinstance(body, ir.Block) or not body.is_scorecard:
        return model
    members = []
    for member, line, rule in zip(body.members, point_lines(body), point_rules(body), strict=True):
        reason = reason_for(rule)
        line = line if reason is None else replace(line, because=reason.text)
        members.append(replace(member, block=ir.Block((line, *member.block.lines[1:]))))
    return replace(model, body=replace(body, members=tuple(members)))
