"""Spells a program's names, expressions and steps by a language's patterns.

Templates know it as `code`, and docs/templates.md lists its methods for users.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, cached_property
from typing import Any, NamedTuple, NoReturn

from rulecraft.emit.code import layout
from rulecraft.emit.code.language import Language
from rulecraft.emit.code.languages import language_named
from rulecraft.emit.code.names import distinct_identifiers
from rulecraft.emit.code.program import (
    Constant,
    Expression,
    Field,
    Function,
    Operation,
    Program,
    Rule,
    Score,
    Step,
    Table,
    Variable,
    is_computed,
)
from rulecraft.errors import ParameterError, UnsupportedError, did_you_mean
from rulecraft.ir import Label, Value
from rulecraft.ir.spelling import spell_value

# How tightly each kind of operation binds. An operand needs brackets unless it binds more tightly.
_CHOICE, _JOINT, _LOOSE_NOT, _TEST, _ARITHMETIC, _ATOM = range(6)
_COMPARISONS = frozenset(["<", "<=", ">", ">="])
# The plain steps, with how each changes the depth of its own line and of those after it.
_DEPTHS = {
    "if": (0, 1), "else_if": (-1, 0), "else": (-1, 0), "end": (-1, -1),
    "define": (0, 0), "clean": (0, 0), "assign": (0, 0), "add": (0, 0),
}  # fmt: skip
_RESULT_FIELDS = ("prediction", "probabilities", "rule", "reasons", "scores", "decided", "status")


class _Pattern(NamedTuple):
    template: str
    # Whether it needs no brackets round it, and the operands that need none in it.
    is_atom: bool
    enclosed: frozenset[int]


@cache
def _pattern(text: str) -> _Pattern:
    # Only `{0}` and its kin reach `str.format`, so a user's pattern cannot read attributes.
    template = re.sub(r"\{\d\}|([{}])", lambda found: found[0] * (2 if found[1] else 1), text)
    outside, count = text, 1
    while count:
        outside, count = re.subn(r"\([^()]*\)|\[[^][]*\]", "", outside)
    loose = re.sub(r"(?:(?<=[(\[])|(?<=, ))\{\d\}(?=[],)])", "", text)
    enclosed = frozenset(at for at in range(10) if f"{{{at}}}" not in loose)
    return _Pattern(template, " " not in outside, enclosed)


class Writer:
    def __init__(self, program: Program, language: Language) -> None:
        self._program = program
        self._language = language
        self._variables: dict[Variable | Score, str] = {}

    def adapted(
        self, like: str, patterns: Mapping[str, str], reserved: Iterable[str] = (), **changes: Any
    ) -> "Writer":
        """A writer for a language that differs from the one called `like` in these patterns, in
        further reserved words, and in the fields of its record that `changes` names."""
        base = language_named(like)
        for name in patterns:
            if name not in base.patterns:
                hint = did_you_mean(name, base.patterns)
                raise ParameterError(f"There is no pattern {name!r}.{hint}")
        changes |= {"patterns": {**base.patterns, **patterns}}
        return Writer(
            self._program, replace(base, reserved=base.reserved.union(reserved), **changes)
        )

    def refuse(self, message: str) -> NoReturn:
        """For a template that meets rules which it cannot write exactly."""
        raise UnsupportedError(message)

    def fill(self, pattern: str, *operands: object) -> str:
        return _pattern(self._language.patterns[pattern]).template.format(*operands)

    # Names

    @cached_property
    def _variable_names(self) -> dict[str, str]:
        program, language = self._program, self._language
        named: list[Field | Variable] = [*program.inputs, *program.values]
        names = dict.fromkeys(each.name for each in named)
        reserved = set(language.reserved)
        if language.has_local_scores:
            n_scores = max(function.n_scores for function in program.functions)
            reserved.update(self.fill("score", index) for index in range(n_scores))
        return distinct_identifiers(list(names), language.identifier, reserved)

    @cached_property
    def _output_names(self) -> dict[str, str]:
        identifier = self._language.identifier
        reserved = self._language.reserved.union(map(identifier, _RESULT_FIELDS))
        return distinct_identifiers([o.name for o in self._program.outputs], identifier, reserved)

    def name(self, named: Any) -> str:
        """The identifier of an input, a variable, a function or a table."""
        if isinstance(named, Field | Variable):
            return self._variable_names[named.name]
        if isinstance(named, Function):
            return self._language.function_name(named.name)
        return self._language.table_name(named.name)

    def names(self, several: Iterable[Any]) -> list[str]:
        return list(map(self.name, several))

    def output_name(self, output: Field) -> str:
        return self._output_names[output.name]

    def type(self, kind: str) -> str:
        return self.fill(f"type_{kind}")

    # Literals and comments

    def literal(self, value: Value | Label | None) -> str:
        """None is a missing text."""
        if isinstance(value, float):
            if math.isfinite(value):
                return self.fill("negative_zero") if repr(value) == "-0.0" else repr(value)
            sign = "-" if value < 0 else ""
            return self.fill("no_number") if math.isnan(value) else sign + self.fill("infinity")
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, bool):
            return self.fill("true" if value else "false")
        if isinstance(value, date):
            return self.fill("date", value.year, f"{value.month:02}", f"{value.day:02}")
        return self.fill("no_text") if value is None else str(value)

    def _text(self, text: str) -> str:
        longest = self._language.longest_literal
        if longest is None or len(text) <= longest:
            return self.fill("text", self._language.escape(text))
        pieces = [self._text(text[at : at + longest]) for at in range(0, len(text), longest)]
        return self.fill("long_text", ", ".join(pieces))

    def literals(self, values: Iterable[Value | Label | None]) -> list[str]:
        return list(map(self.literal, values))

    def remark(self, text: str) -> str:
        return str(self._language.remark(text))

    def comment(self, text: str) -> str:
        return self.fill("step_comment", self.remark(text)).rstrip()

    def bracketed(self, items: Sequence[str], depth: int = 0, used: int = 30) -> str:
        """Items for between two brackets: on this line if they fit, or else on further ones."""
        indent = self._language.indent
        return layout.bracketed(items, indent * depth, indent, used)

    def mentions(self, source: str, name: str) -> bool:
        """Whether Python source uses this module, outside its texts and comments."""
        found = re.finditer(rf'"(?:[^"\\\n]|\\.)*"|#.*|(\b{re.escape(name)}\.)', source)
        return any(each[1] for each in found)

    def packed(self, values: Iterable[float | str | None]) -> list[str]:
        """A table as string literals (see `layout.packed`)."""
        return self.literals(layout.packed(values))

    @cached_property
    def tables(self) -> list[Table]:
        """The tables that need declaring."""
        return [table for table in self._program.tables if self._set_literal(table) is None]

    def _set_literal(self, table: Table) -> str | None:
        is_short_set = table.kind.endswith("_set") and len(table.values) < layout.LINE_WIDTH
        if not (self._language.has_set_literals and is_short_set):
            return None
        literal = "{" + ", ".join(self.literals(table.values)) + "}"
        return literal if len(literal) <= layout.LINE_WIDTH else None

    # Expressions

    def spell(self, expression: Expression) -> str:
        return self._spelled(expression)[0]

    def spelled(self, expressions: Iterable[Expression]) -> list[str]:
        return list(map(self.spell, expressions))

    def _spelled(self, expression: Expression) -> tuple[str, int]:
        """The text, and how tightly it binds."""
        if type(expression) is Constant:
            value = expression.value
            if type(value) is float and value and value - value == 0:  # Finite, and no zero.
                return repr(value), _ATOM
            if value is None:
                return self.fill(f"no_{expression.type.replace('date', 'number')}"), _ATOM
            return self.literal(value), _ATOM
        if type(expression) is Variable or type(expression) is Score:
            if expression not in self._variables:
                self._variables[expression] = self._variable(expression)
            return self._variables[expression], _ATOM
        if type(expression) is Operation:
            return self._operation(expression)
        if isinstance(expression, Function):
            arguments = ", ".join(self.arguments(expression))
            return self.fill("call", self.name(expression), arguments), _ATOM
        assert isinstance(expression, Table)
        return self._set_literal(expression) or self.name(expression), _ATOM

    def _variable(self, variable: Variable | Score) -> str:
        if isinstance(variable, Score):
            is_only = self._language.has_local_scores and variable.count == 1
            return self.fill("each_score" if is_only else "score", variable.index)
        pattern = f"input_{variable.type}" if variable.is_input else "value"
        return self.fill(pattern, self._variable_names[variable.name])

    def _operation(self, operation: Operation) -> tuple[str, int]:
        name = operation.name
        text = self._language.patterns[name]
        operands = map(self._spelled, operation.operands)
        if name in ("and", "or"):
            return text.join([t if own > _JOINT else f"({t})" for t, own in operands]), _JOINT
        template, is_atom, enclosed = _pattern(text)
        if name in _COMPARISONS and operation.size == 1:  # Its operands need no brackets.
            (left, _), (right, _) = operands
            return template.format(left, right), _ATOM if is_atom else _TEST
        binding = _TEST if operation.type == "truth" else _ARITHMETIC
        if name == "choose":
            binding = _CHOICE
        elif name == "not" and self._language.has_loose_not:
            binding = _LOOSE_NOT
        spelled = [
            operand if own > binding or at in enclosed else f"({operand})"
            for at, (operand, own) in enumerate(operands)
        ]
        if " x " in name and not self._language.has_loose_not:
            binding = _JOINT  # Only Python chains comparisons. Elsewhere this is an `and`.
        return template.format(*spelled), _ATOM if is_atom else binding

    # Functions

    def scores(self, function: Function) -> list[str]:
        return [self.spell(Score(at, function.n_scores)) for at in range(function.n_scores)]

    def arguments(self, function: Function) -> list[str]:
        """What a call passes, which are also the names of the parameters."""
        program, language = self._program, self._language
        if language.has_local_variables:
            shared = list(dict.fromkeys(map(self.name, function.variables)))
        else:
            shared = ["row", "v"] if program.values else ["row"]
        if function.kind in ("members", "tables"):
            return [*shared, *(self.scores(function) if language.has_local_scores else ["scores"])]
        if function.kind in ("rules", "layer"):
            has_result = program.computes_results and not language.has_local_scores
            return [*shared, "result"] if has_result else shared
        return [*shared, function.kind] if function.kind in ("columns", "reasons") else shared

    def body(
        self, function: Function, depth: int = 1, decide: Callable[[Rule], str] | None = None
    ) -> str:
        """The function's steps as lines. A rule returns its number, or what `decide` spells."""
        indent, patterns = self._language.indent, self._language.patterns
        formats = {kind: _pattern(patterns[f"step_{kind}"]).template.format for kind in _DEPTHS}
        lines: list[str] = []
        for step in function.steps:
            if step.kind in _DEPTHS:
                before, after = _DEPTHS[step.kind]
                value = "" if step.value is None else self._spelled(step.value)[0]
                operands = (value,) if step.target is None else (self.spell(step.target), value)
                if line := formats[step.kind](*operands):
                    lines.append(indent * (depth + before) + line)
                depth += after
                continue
            if step.kind == "comment" and lines:
                lines.append("")
            lines += [indent * depth + line for line in self._statements(step, decide)]
        return "\n".join(lines)

    def _statements(self, step: Step, decide: Callable[[Rule], str] | None) -> list[str]:
        value, pattern = step.value, f"step_{step.kind}"
        if step.rule is not None:
            if decide is None:
                return self._numbered(step.rule, step.comment)
            return [self._beside(self.fill("step_return", decide(step.rule)), step.comment)]
        if value is None:
            return [self.comment(step.comment)]
        if step.target is not None and isinstance(value, Function):  # Another model's scores.
            arguments = ", ".join(self.arguments(value))
            return [self.fill(pattern, self.spell(step.target), self.name(value), arguments)]
        if self._language.has_local_scores and isinstance(value, Function) and value.n_scores:
            return [self.fill("step_assign", ", ".join(self.scores(value)), self.spell(value))]
        return [self.fill(pattern, self.spell(value))]

    def _numbered(self, rule: Rule, comment: str) -> list[str]:
        """Sets what the rule computes, and returns the number by which the rest is looked up."""
        results: list[tuple[str, str]] = []
        if rule.value is not None and is_computed(rule.value):
            results.append((self.fill("result_number"), self.spell(rule.value)))
        if any(map(is_computed, rule.probabilities)):
            for place, share in enumerate(rule.probabilities):
                results.append((self.fill("result_probability", place), self.spell(share)))
        for output, value in zip(self._program.outputs, rule.outputs, strict=True):
            if value != Constant(None, output.type):
                exported = self.fill(f"export_{output.type}", self.spell(value))
                results.append((self.fill("result_output", self.output_name(output)), exported))
        lines = [self.fill("step_assign", *result) for result in results]
        if rule.layer is not None:
            lines.append(self.fill("step_run", self.spell(rule.layer)))
        about = ". ".join(filter(None, [self._title(rule), comment]))
        return [*lines, self._beside(self.fill("step_return", rule.number), about)]

    def _title(self, rule: Rule) -> str | None:
        if rule.label is not None:
            return f"{rule.name}: {spell_value(self._program.classes[rule.label])}"
        if isinstance(rule.value, Constant) and rule.value.value is not None:
            return f"{rule.name}: {spell_value(rule.value.value)}"
        return rule.name

    def _beside(self, statement: str, comment: str) -> str:
        return (
            self.fill("beside", statement, self.remark(comment)).rstrip() if comment else statement
        )
