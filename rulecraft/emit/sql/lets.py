"""Lets as columns: arithmetic in doubles, comparisons, and the values of other models.

SQL's NULL already spreads through arithmetic as a missing value should. What is added here is NULL
for a division by zero, and for a NaN before anything compares it.
"""

from typing import NamedTuple

from rulecraft import ir
from rulecraft.emit.sql.cases import one_line_case
from rulecraft.emit.sql.conditions import Clause, comparison, grouped
from rulecraft.emit.sql.ensembles import raw_scores
from rulecraft.emit.sql.links import guarded_exp
from rulecraft.emit.sql.stages import STAGE_MARGIN, is_reference
from rulecraft.emit.sql.writer import Writer
from rulecraft.errors import UnsupportedError
from rulecraft.ir.values import type_of
from rulecraft.ir.walk import rules_in

_SUM, _PRODUCT, _ATOM = range(3)
_BINDING = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_DEEPEST = 6  # Parentheses and calls, which SQLite's parser has little room for.
_DEEPEST_IN_PLACE = 4
_LONGEST_COPY = 2**24


class _Term(NamedTuple):
    sql: str
    type: ir.InputType
    binding: int = _ATOM
    may_be_nan: bool = False
    # Whether the engine evaluates some part of it twice. Repeating it again would double that.
    repeats: bool = False
    depth: int = 0
    constant: ir.Value | None = None
    test: str = ""  # For a comparison, the form that is unknown where it fails on a missing value.


def write_lets(writer: Writer) -> None:
    facts = writer.facts
    for let in facts.model.lets:
        term = _LetWriter(writer, let.name).value(let.expression)
        # What the rules compute inside a condition stays there, if it is short.
        is_part = let.name not in facts.named and let.name not in facts.computed_with
        stays = is_part and term.depth <= _DEEPEST_IN_PLACE and not facts.is_large
        if stays and term.test:
            writer.conditions.in_place[let.name] = Clause(term.test)
        if is_reference(term.sql) or (stays and isinstance(let.expression, ir.Arithmetic)):
            sql = term.sql
        else:
            sql = writer.stages.define(writer.aliases.own(let.name), term.sql, "lets")
        writer.operands.bind(let.name, sql)
        _check_copies(writer, let, sql)


def _check_copies(writer: Writer, let: ir.Let, sql: str) -> None:
    dialect = writer.dialect
    is_arithmetic = isinstance(let.expression, ir.Arithmetic | ir.Call)
    if dialect.copies_columns and is_arithmetic and writer.stages.copied_size(sql) > _LONGEST_COPY:
        raise UnsupportedError(
            f"{dialect.title} computes a value again wherever it is used, which for {let.name!r} "
            "doubles too often. Compute part of it in the table."
        )


class _LetWriter:
    def __init__(self, writer: Writer, name: str) -> None:
        self._writer = writer
        self._operators = writer.dialect.operators
        self._name = name

    def value(self, expression: ir.Expression) -> _Term:
        if isinstance(expression, ir.Choice):
            return _Term(self._choice(expression), expression.type)
        if isinstance(expression, ir.RawScore):
            return _Term(raw_scores(self._writer, expression.ensemble)[expression.index], "number")
        return self._without_nan(self._translated(expression))

    def _choice(self, choice: ir.Choice) -> str:
        writer = self._writer

        def value_of(line: ir.Line) -> str:
            given = line.then.value if isinstance(line.then, ir.Calculation) else None
            if isinstance(given, ir.Name):
                return writer.operands.value(given.name)
            return (
                writer.operands.literal(given.value) if isinstance(given, ir.Constant) else "NULL"
            )

        if all(value_of(rule) == "NULL" for rule in rules_in(choice.block)):
            return writer.null(choice.type)
        sql = writer.case(choice.block, value_of, STAGE_MARGIN)
        return self._operators.text_operand.format(sql) if choice.type == "text" else sql

    def _term(self, expression: ir.Expression) -> _Term:
        term = self._translated(expression)
        return self._in_column(term) if term.depth > _DEEPEST else term

    def _translated(self, expression: ir.Expression) -> _Term:
        writer, operators = self._writer, self._operators
        match expression:
            case ir.Constant(value):
                sql = writer.operands.literal(value)
                sql = operators.text_operand.format(sql) if isinstance(value, str) else sql
                return _Term(sql, type_of(value), constant=value)
            case ir.Name(name):
                return _Term(writer.operands.value(name), writer.facts.variables[name].type)
            case ir.Arithmetic():
                return self._arithmetic(expression)
            case ir.Call(function, arguments):
                return self._call(function, [self._term(argument) for argument in arguments])
            case ir.Relation(left, op, right):
                sides = [self._without_nan(self._term(side)) for side in (left, right)]
                test = comparison(_within(sides[0], _SUM), op, _within(sides[1], _SUM))
                return self._truth(test, sides)
            case ir.TextTest(text, search, part):
                sides = [self._repeatable(self._term(side)) for side in (text, part)]
                return self._truth(operators.text_tests[search].format(*_sqls(sides)), sides)
        assert isinstance(expression, ir.Condition)  # The executable form has nothing else.
        return self._truth(writer.conditions.as_written(expression).sql, [], depth=_DEEPEST - 1)

    def _truth(self, test: str, sides: list[_Term], depth: int = 0) -> _Term:
        depth = max([depth, *(side.depth for side in sides)]) + 1
        sql = self._operators.truth.format(test)
        return _Term(sql, "boolean", _SUM - 1, repeats=True, depth=depth, test=test)

    def _arithmetic(self, operation: ir.Arithmetic) -> _Term:
        op, left, right = operation.op, self._term(operation.left), self._term(operation.right)
        if left.type == "date":
            return _built(self._operators.days_between.format(left.sql, right.sql), [left, right])
        # Beside a constant other than 0, not even an infinity gives NaN.
        makes_nan = not (left.constant or right.constant)
        if op == "/" and not right.constant:
            right = self._repeatable(right)
            right = _built(f"NULLIF({right.sql}, 0)", [right], repeats=True)
        left, right = self._beside(left, right), self._beside(right, left)
        binding = _BINDING[op]
        return _Term(
            f"{_within(left, binding)} {op} {_within(right, binding + 1)}",
            "number",
            binding,
            may_be_nan=makes_nan or left.may_be_nan or right.may_be_nan,
            repeats=left.repeats or right.repeats,
            depth=max(left.depth + (left.binding < binding), right.depth + 1),
        )

    def _beside(self, term: _Term, other: _Term) -> _Term:
        """A constant needs no mark of its type where the other operand is a double already."""
        if term.constant is None or other.constant is not None:
            return term
        return term._replace(sql=self._writer.operands.threshold(term.constant))

    def _call(self, function: ir.Function, arguments: list[_Term]) -> _Term:
        operators, first = self._operators, arguments[0]
        if function == "negate":
            sql = f"-{first.sql}" if is_reference(first.sql) else f"-({first.sql})"
            return _built(f"({sql})", [first])
        if function == "abs":
            return _built(f"ABS({first.sql})", [first])
        if function in ("floor", "ceil"):
            pattern = operators.floor if function == "floor" else operators.ceil
            return self._applied(pattern, first)
        clean = [self._without_nan(argument) for argument in arguments]
        if function == "coalesce" and len(clean) > 1:
            # Several engines evaluate an argument once to test it, and once more to return it.
            clean = [self._repeatable(argument) for argument in clean]
            return _built(f"COALESCE({', '.join(_sqls(clean))})", clean, True, first.type)
        if function == "exp":
            power = self._repeatable(clean[0])
            return _built(guarded_exp(self._writer, power.sql), [power], repeats=True)
        return clean[0] if len(clean) == 1 else self._extreme(function, clean)

    def _extreme(self, function: ir.Function, arguments: list[_Term]) -> _Term:
        operators, kind = self._operators, arguments[0].type
        name = operators.least if function == "min" else operators.greatest
        if operators.extremes_skip_null:
            arguments = [self._repeatable(argument) for argument in arguments]
        sql = f"{name}({grouped(', ', _sqls(arguments), name)})"
        is_present, between, whole = operators.all_present
        present = [is_present.format(each.sql) for each in arguments if each.constant is None]
        if not (operators.extremes_skip_null and present):
            return _built(sql, arguments, kind=kind)
        test = whole.format(grouped(between, present))
        return _built(one_line_case([(test, sql)], ""), arguments, repeats=True, kind=kind)

    def _without_nan(self, term: _Term) -> _Term:
        pattern = self._operators.nan_to_null
        if not term.may_be_nan or pattern == "{}":
            return term._replace(may_be_nan=False)
        # One repetition inside another only doubles, so long as no third can follow.
        return _built(pattern.format(term.sql), [term], repeats=True)._replace(may_be_nan=False)

    def _applied(self, pattern: str, term: _Term) -> _Term:
        repeats = pattern.count("{0}") > 1
        term = self._repeatable(term) if repeats else term
        return _built(pattern.format(term.sql), [term], repeats)

    def _repeatable(self, term: _Term) -> _Term:
        return self._in_column(term) if term.repeats else term

    def _in_column(self, term: _Term) -> _Term:
        column = self._writer.define(self._name, term.sql, "lets")
        return _Term(column, term.type, may_be_nan=term.may_be_nan)


def _sqls(terms: list[_Term]) -> list[str]:
    return [term.sql for term in terms]


def _within(term: _Term, binding: int) -> str:
    """The term as an operand of an operator that binds this tightly."""
    return term.sql if term.binding >= binding else f"({term.sql})"


def _built(
    sql: str, parts: list[_Term], repeats: bool = False, kind: ir.InputType = "number"
) -> _Term:
    """A call, which inherits what is true of any of its parts."""
    return _Term(
        sql,
        kind,
        may_be_nan=any(part.may_be_nan for part in parts),
        repeats=repeats or any(part.repeats for part in parts),
        depth=1 + max(part.depth for part in parts),
    )
