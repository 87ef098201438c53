"""Building, traversing and rewriting expressions.

The builders give each meaning one form, so that text and JSON load as the same nodes.
"""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from rulecraft.ir.nodes import (
    And,
    Arithmetic,
    Atom,
    Call,
    Compare,
    Condition,
    Constant,
    Expression,
    Inline,
    Interpolation,
    Not,
    Operator,
    Or,
    Relation,
    TextTest,
)
from rulecraft.ir.spelling import inline

_MIRRORED: dict[Operator, Operator] = {
    "<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!=",
}  # fmt: skip


def comparison(left: Expression, op: Operator, right: Expression) -> Condition:
    """`left op right`. Against a constant it is an ordinary test, which proofs can decide."""
    if isinstance(left, Constant) and not isinstance(right, Constant):
        left, op, right = right, _MIRRORED[op], left
    if not isinstance(right, Constant):
        return as_condition(Relation(left, op, right))
    if op == "=" and right.value is True:
        return as_condition(left)
    return Compare(inline(left), op, right.value)


def as_condition(expression: Expression) -> Condition:
    """The condition that a boolean expression is true."""
    if isinstance(expression, Condition):
        return expression
    return Compare(inline(expression), "=", True)


def negative(operand: Expression) -> Expression:
    """`-operand`. Both short cuts are exact."""
    match operand:
        case Constant(float(number)):
            return Constant(-number)
        case Call("negate", (inner,)):
            return inner
    return Call("negate", (operand,))


def opposite(condition: Condition) -> Condition:
    return condition.part if isinstance(condition, Not) else Not(condition)


def operands_of(expression: Expression) -> tuple[Expression, ...]:
    """The expressions directly inside this one. Other models and blocks are not entered."""
    match expression:
        case Arithmetic(_, left, right) | Relation(left, _, right) | TextTest(left, _, right):
            return left, right
        case Call(_, arguments):
            return arguments
        case Interpolation(argument, _) | Not(argument):
            return (argument,)
        case And(parts) | Or(parts):
            return parts
    if isinstance(expression, Atom) and isinstance(expression.input, Inline):
        return (expression.input.expression,)
    return ()


def parts_of(expression: Expression) -> Iterator[Expression]:
    """The expression and all that are inside it, from left to right."""
    pending = [expression]
    while pending:
        yield (part := pending.pop())
        pending += reversed(operands_of(part))


def depth_of(expression: Expression) -> int:
    depth, level = 0, [expression]
    while level:
        depth, level = depth + 1, [operand for part in level for operand in operands_of(part)]
    return depth


def with_operands(expression: Expression, operands: list[Expression]) -> Expression:
    """The inverse of `operands_of`."""
    match expression:
        case Arithmetic() | Relation():
            return replace(expression, left=operands[0], right=operands[1])
        case TextTest():
            return replace(expression, text=operands[0], part=operands[1])
        case Call():
            return replace(expression, arguments=tuple(operands))
        case Interpolation():
            return replace(expression, argument=operands[0])
        case Not():
            return Not(as_condition(operands[0]))
        case And() | Or():
            return replace(expression, parts=tuple(map(as_condition, operands)))
    return replace(expression, input=inline(operands[0])) if operands else expression


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The expression with `change` applied to each of its parts, from the inside out."""
    operands = [rewritten(operand, change) for operand in operands_of(expression)]
    return change(with_operands(expression, operands) if operands else expression)
