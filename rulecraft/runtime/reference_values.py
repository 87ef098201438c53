"""The plain evaluator's conditions and expressions, on one row of Python values."""

import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

from rulecraft import ir
from rulecraft.ir.links import exp

Row = Mapping[str, ir.Value | None]
AskModel = Callable[[ir.ModelValue | ir.Choice | ir.RawScore], ir.Value | None]

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
    "starts with": str.startswith,
    "ends with": str.endswith,
    "contains": operator.contains,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "negate": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "floor": lambda x: float(math.floor(x)) if math.isfinite(x) else x,
    "ceil": lambda x: float(math.ceil(x)) if math.isfinite(x) else x,
    "exp": exp,
}


def holds(condition: ir.Condition, row: Row) -> bool:
    """The row has a plain value for each name that is tested, and None where one is missing."""
    if isinstance(condition, ir.And):
        return all(holds(part, row) for part in condition.parts)
    if isinstance(condition, ir.Or):
        return any(holds(part, row) for part in condition.parts)
    if isinstance(condition, ir.Not):
        return not holds(condition.part, row)
    value: Any = row[condition.input]
    missing = value is None or value != value
    if isinstance(condition, ir.IsMissing):
        return missing != condition.negated
    if missing:
        return False
    match condition:
        case ir.Compare(_, op, literal):
            return _compared(value, op, literal)
        case ir.Between(_, low, low_op, high_op, high):
            return _compared(low, low_op, value) and _compared(value, high_op, high)
        case ir.In(_, literals, negated):
            return (value in literals) != negated


def _compared(left: Any, op: str, right: Any) -> bool:
    compare: Any = _COMPARISONS[op]
    return bool(compare(left, right))


def value_of(expression: ir.Expression, row: Row, ask: AskModel) -> Any:
    """A plain value, or None if it is missing."""
    match expression:
        case ir.Constant(value):
            return value
        case ir.Name(name):
            return row[name]
        case ir.Arithmetic(op, left, right):
            return _arithmetic(op, value_of(left, row, ask), value_of(right, row, ask))
        case ir.Call(function, arguments):
            values = [value_of(argument, row, ask) for argument in arguments]
            if function == "coalesce":
                return next((value for value in values if value is not None), None)
            return None if None in values else _FUNCTIONS[function](*values)
        case ir.Interpolation(argument, points):
            x = value_of(argument, row, ask)
            return None if x is None else _interpolated(x, points)
        case ir.Relation(left, op, right) | ir.TextTest(left, op, right):
            sides = value_of(left, row, ask), value_of(right, row, ask)
            return None not in sides and _compared(sides[0], op, sides[1])
        case ir.ModelValue() | ir.Choice() | ir.RawScore():
            return ask(expression)
    return holds(expression, row)


def _arithmetic(op: str, left: Any, right: Any) -> float | None:
    if left is None or right is None or (op == "/" and right == 0):
        return None
    if isinstance(left, date):
        return float((left - right).days)
    result: float = _ARITHMETIC[op](float(left), float(right))
    return None if math.isnan(result) else result


def _interpolated(x: float, points: tuple[tuple[float, float], ...]) -> float:
    above = bisect_right(points, x, key=lambda point: point[0])
    if above in (0, len(points)):
        return points[max(above - 1, 0)][1]
    (x1, y1), (x2, y2) = points[above - 1 : above + 1]
    return (y2 - y1) / (x2 - x1) * (x - x1) + y1
