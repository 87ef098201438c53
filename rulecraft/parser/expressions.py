"""Lark's callbacks for conditions and expressions, which become IR at once.

A name or a literal stays a token until it is used, because a label needs its spelling and an
error its place.
"""

from typing import Any, NamedTuple

from lark import Token, Transformer

from rulecraft import ir
from rulecraft.ir.expressions import as_condition, comparison, negative, opposite
from rulecraft.ir.spelling import inline
from rulecraft.ir.validation import InvalidModel
from rulecraft.ir.validation.scope import FUNCTIONS, check_depth
from rulecraft.parser.tokens import (
    LITERALS,
    TokenError,
    label_of,
    name_of,
    number_of,
    text_of,
    value_of,
)

Operand = Token | ir.Expression
# Stands for another model until the builder opens it.
UNOPENED = ir.Model(ir.Target(""), (), (), ir.Block(()))


class Shares(NamedTuple):
    """`{key: value, …}`"""

    entries: list[tuple[Token, Operand]]


def expression_of(operand: Operand) -> ir.Expression:
    if not isinstance(operand, Token):
        return operand
    return ir.Constant(value_of(operand)) if operand.type in LITERALS else ir.Name(name_of(operand))


def condition_of(operand: Operand) -> ir.Condition:
    return as_condition(expression_of(operand))


def constant_of(operand: Operand, near: Token) -> float:
    """An operand that has to be a plain number."""
    expression = expression_of(operand)
    if not (isinstance(expression, ir.Constant) and isinstance(expression.value, float)):
        raise TokenError("A number belongs here.", operand if isinstance(operand, Token) else near)
    return expression.value


def _shallow(expression: ir.Expression, token: Token) -> ir.Expression:
    """Spelling an expression recurses, so its depth is checked as it grows."""
    try:
        check_depth(expression)
    except InvalidModel as fault:
        raise TokenError(str(fault), token) from None
    return expression


class ExpressionReader(Transformer[Token, Any]):
    def expression(self, parts: list[Operand]) -> ir.Condition:
        return ir.Or(tuple(map(condition_of, parts)))

    def conjunction(self, parts: list[Operand]) -> ir.Condition:
        return ir.And(tuple(map(condition_of, parts)))

    def negated(self, parts: list[Operand]) -> ir.Condition:
        # Cancelling pairs leaves parentheses, which are limited, as the only way to nest.
        return opposite(condition_of(parts[0]))

    def compare(self, parts: list[Any]) -> ir.Condition:
        left, comparator, right = parts
        if type(left) is type(right) is Token and left.type == "NAME" and right.type == "NUMBER":
            return ir.Compare(str(left), comparator.value, number_of(right))  # Most tests.
        return comparison(expression_of(left), comparator.value, expression_of(right))

    def between(self, parts: list[Any]) -> ir.Condition:
        low, subject, high = map(expression_of, parts[::2])
        for comparator in parts[1::2]:
            if comparator not in ("<", "<="):
                raise TokenError("A range runs from low to high: 1 < x <= 5.", comparator)
        low_op, high_op = parts[1].value, parts[3].value
        if isinstance(low, ir.Constant) and isinstance(high, ir.Constant):
            return ir.Between(inline(subject), low.value, low_op, high_op, high.value)
        return ir.And((comparison(low, low_op, subject), comparison(subject, high_op, high)))

    def among(self, parts: list[Any]) -> ir.In:
        return ir.In(inline(expression_of(parts[0])), tuple(map(value_of, parts[1])))

    def not_among(self, parts: list[Any]) -> ir.In:
        subject = inline(expression_of(parts[0]))
        return ir.In(subject, tuple(map(value_of, parts[1])), negated=True)

    def is_missing(self, parts: list[Operand]) -> ir.IsMissing:
        return ir.IsMissing(inline(expression_of(parts[0])))

    def is_not_missing(self, parts: list[Operand]) -> ir.IsMissing:
        return ir.IsMissing(inline(expression_of(parts[0])), negated=True)

    def text_test(self, parts: list[Any]) -> ir.Condition:
        text, word, part = parts
        op: Any = "contains" if word.type == "CONTAINS" else f"{word.type.lower()} with"
        return as_condition(ir.TextTest(expression_of(text), op, expression_of(part)))

    def sum(self, parts: list[Any]) -> ir.Expression:
        terms, signs = [expression_of(parts[0])], []
        for operator, operand in zip(parts[1::2], map(expression_of, parts[2::2]), strict=True):
            if operator in "*/":
                terms[-1] = ir.Arithmetic(operator.value, terms[-1], operand)
            else:
                terms.append(operand)
                signs.append(operator.value)
        total = terms[0]
        for sign, term in zip(signs, terms[1:], strict=True):
            total = ir.Arithmetic(sign, total, term)
        return _shallow(total, parts[1])

    def minus(self, parts: list[Any]) -> ir.Expression:
        return negative(expression_of(parts[1]))

    def call(self, parts: list[Any]) -> ir.Expression:
        name, *arguments = parts
        function = name.lower()
        if function not in FUNCTIONS:
            raise TokenError(f"The functions are {', '.join(FUNCTIONS)}, and not {name}.", name)
        tables = [isinstance(argument, Shares) for argument in arguments]
        if function == "interpolate" and tables == [False, True]:
            points = [(constant_of(x, x), constant_of(y, x)) for x, y in arguments[1].entries]
            return _shallow(ir.Interpolation(expression_of(arguments[0]), tuple(points)), name)
        if function == "interpolate" or any(tables):
            raise TokenError(
                "Points go with interpolate, as in interpolate(x, {0: 1, 2: 5}).", name
            )
        return _shallow(ir.Call(function, tuple(map(expression_of, arguments))), name)

    def value_of_label(self, parts: list[Any]) -> ir.ModelValue:
        words, label, embedded, path = parts
        return _model_value(words, label_of(label), embedded, path)

    def value_from(self, parts: list[Any]) -> ir.ModelValue:
        words, embedded, path = parts
        return _model_value(words, None, embedded, path)

    def shares(self, parts: list[Any]) -> Shares:
        return Shares(parts)

    def share(self, parts: list[Any]) -> tuple[Token, Operand]:
        return parts[0], parts[1]


def _model_value(
    words: Token, label: ir.Label | None, embedded: Token | None, path: Token
) -> ir.ModelValue:
    kind: Any = words.split()[0].upper().lower()
    return ir.ModelValue(kind, label, text_of(path), UNOPENED, embedded is not None)
