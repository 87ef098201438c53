"""A block of rules as functions that decide, and a `Choice` as functions that give a value."""

import math
from collections.abc import Callable

from rulecraft import ir
from rulecraft.emit.code.lowering.expressions import Expressions
from rulecraft.emit.code.lowering.functions import Code, Frame, Functions, code_of
from rulecraft.emit.code.program import (
    Constant,
    Expression,
    Function,
    Rule,
    Step,
    Table,
    is_computed,
)
from rulecraft.ir import nodes
from rulecraft.ir.phrasing import disjunction
from rulecraft.ir.spelling import spell_number
from rulecraft.ir.walk import bottom_up


def tidied(block: ir.Block) -> ir.Block:
    """No `otherwise` opens a block, and no two tests in a row add the same. Linters flag both."""

    def tidy(lines: list[ir.Line]) -> list[ir.Line]:
        last = lines[-1].then
        if isinstance(last, ir.Block):
            lines[-1:] = last.lines
        kept: list[ir.Line] = []
        for line in lines:
            then = line.then
            if isinstance(then, ir.Block) and len(then.lines) == 1:
                then = then.lines[0].then
            if isinstance(then, ir.Score):
                line = ir.Line(line.condition, ir.Score(then.values))
            twin = kept[-1] if kept and isinstance(line.then, ir.Score) else None
            if twin and twin.condition and line.condition and twin.then == line.then:
                kept[-1] = ir.Line(disjunction([twin.condition, line.condition]), line.then)
            else:
                kept.append(line)
        return kept

    return bottom_up(block, tidy)


def lower_choice(choice: nodes.Choice, expressions: Expressions, functions: Functions) -> Function:
    def leaf(line: ir.Line) -> Code:
        value: Expression = Constant(None, choice.type)
        if isinstance(line.then, nodes.Calculation):
            assert not isinstance(line.then.value, str | int)  # A `Choice` has no bare labels.
            value = expressions.value(line.then.value)
        return code_of(Step("return", value))

    frame = Frame("value", choice.type)
    code = functions.block(frame, tidied(choice.block), expressions.test, leaf)
    return functions.function(frame, code.steps)


class Rules:
    """Numbers the rules as it meets them. One that stands in several places keeps its number."""

    def __init__(
        self,
        model: ir.Model,
        expressions: Expressions,
        functions: Functions,
        layer: Callable[[ir.Use], Function],
    ) -> None:
        self._model = model
        self._places = {label: place for place, label in enumerate(model.target.classes)}
        self._expressions = expressions
        self._functions = functions
        self._layer = layer
        nothing = tuple(Constant(None, output.type) for output in model.outputs)
        self.rules = [Rule(0, outputs=nothing)]
        self.has_gaps = False
        self._seen: dict[tuple[object, ...], Rule] = {}

    def function(self, block: ir.Block) -> Function:
        frame = Frame("rules", "integer")
        code = self._functions.block(frame, tidied(block), self._expressions.test, self._leaf)
        return self._functions.function(frame, code.steps)

    def _leaf(self, line: ir.Line) -> Code:
        then = line.then
        if isinstance(then, ir.Outcome) and then.value is None:
            self.has_gaps = True
            return code_of(Step("decide", rule=self.rules[0], comment="No rule takes this row."))
        key = line.name, line.because, line.outputs, id(then)
        if key not in self._seen:
            self._seen[key] = self._rule(line)
            self.rules.append(self._seen[key])
        rule = self._seen[key]
        return code_of(Step("decide", rule=rule, comment=_evidence_and_reason(line)))

    def _rule(self, line: ir.Line) -> Rule:
        then, lowered = line.then, self._expressions.value
        label, layer = None, None
        value: Expression | None = None
        shares: list[Expression] = []
        if isinstance(then, ir.Use):
            layer = self._layer(then)
        elif isinstance(then, ir.Outcome) and self._places:
            assert isinstance(then.value, str | int)
            label = self._places[then.value]
            shares = [Constant(p, "number") for p in then.probabilities(self._model.target.classes)]
        elif isinstance(then, ir.Outcome):
            value = Constant(then.value, "number")
        elif isinstance(then, nodes.Calculation):
            if isinstance(then.value, str | int):
                label, shares = self._places[then.value], list(map(lowered, then.probabilities))
            else:
                value = lowered(then.value)
        given = dict(line.outputs)
        outputs = tuple(
            lowered(given[output.name]) if output.name in given else Constant(None, output.type)
            for output in self._model.outputs
        )
        number = len(self.rules)
        return Rule(number, line.name, line.because, label, value, tuple(shares), outputs, layer)

    def computes_results(self) -> bool:
        return bool(self._model.outputs) or any(
            rule.layer or is_computed(rule.value) or any(map(is_computed, rule.probabilities))
            for rule in self.rules
        )

    def tables(self) -> tuple[Table, ...]:
        rules, n_classes = self.rules, len(self._places)
        names = Table("rule_names", "texts", tuple(rule.name for rule in rules))
        reasons = Table("rule_reasons", "texts", tuple(rule.reason for rule in rules))
        if not n_classes:
            numbers = tuple(_fixed_number(rule.value) for rule in rules)
            return names, reasons, Table("rule_numbers", "numbers", numbers)
        places = tuple(-1 if rule.label is None else rule.label for rule in rules)
        shares: list[float] = []
        for rule in rules:
            is_fixed = rule.probabilities and not any(map(is_computed, rule.probabilities))
            shares += map(_fixed_number, rule.probabilities if is_fixed else [None] * n_classes)
        labels = Table("rule_labels", "integers", places)
        return names, reasons, labels, Table("rule_probabilities", "numbers", tuple(shares))


def _fixed_number(expression: Expression | None) -> float:
    value = expression.value if isinstance(expression, Constant) else None
    return value if isinstance(value, float) else math.nan


def _evidence_and_reason(line: ir.Line) -> str:
    parts = []
    if isinstance(line.then, ir.Outcome) and line.then.support is not None:
        rows = spell_number(round(line.then.support, 2))
        parts.append("1 row" if rows == "1" else f"{rows} rows")
    if line.because is not None:
        parts.append(f"Reason: {line.because}")
    return ". ".join(parts)
