"""Conditions and expressions in the `.json` form: an operator and its operands.

A test is `["<=", "age", 30.5]`. An expression may stand in the place of the name, as in
`[">", [["/", ["name", "debt"], ["name", "income"]]], 0.4]`. In an expression, a literal is itself.
"""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NamedTuple, get_args

from rulecraft import ir
from rulecraft.ir.expressions import as_condition, comparison, negative, opposite
from rulecraft.ir.spelling import inline
from rulecraft.ir.validation import InvalidModel
from rulecraft.support import limits

_COMPARATORS = ("<=", ">", "<", ">=", "=", "!=")
_ARITHMETIC = get_args(ir.ArithmeticOperator)
_TEXT_TESTS = get_args(ir.TextOperator)
_FUNCTIONS = get_args(ir.Function)


class ExpressionWriter(NamedTuple):
    index_of: Callable[[ir.Model], int]  # Another model's place in the file.
    keeps_paths: bool

    def condition(self, condition: ir.Condition) -> list[object]:
        match condition:
            case ir.Compare(name, op, value):
                return [op, self._subject(name), write_value(value)]
            case ir.IsMissing(name, negated):
                return ["is not missing" if negated else "is missing", self._subject(name)]
            case ir.In(name, values, negated):
                listed = list(map(write_value, values))
                return ["not in" if negated else "in", self._subject(name), listed]
            case ir.Between(name, low, low_op, high_op, high):
                bounds = write_value(low), low_op, high_op, write_value(high)
                return ["between", self._subject(name), *bounds]
            case ir.Not(part):
                return ["not", self.condition(part)]
            case ir.And(parts):
                return ["and", *map(self.condition, parts)]
            case ir.Or(parts):
                return ["or", *map(self.condition, parts)]

    def _subject(self, name: str) -> object:
        # In a list of its own, since a bare text here is a name.
        return [self.expression(name.expression)] if isinstance(name, ir.Inline) else name

    def expression(self, expression: ir.Expression) -> object:
        match expression:
            case ir.Constant(value):
                return write_value(value)
            case ir.Name(name):
                return ["name", name]
            case ir.Arithmetic(op, left, right) | ir.TextTest(left, op, right):
                return [op, self.expression(left), self.expression(right)]
            case ir.Relation(left, op, right):
                return ["compare", self.expression(left), op, self.expression(right)]
            case ir.Call(function, arguments):
                return [function, *map(self.expression, arguments)]
            case ir.Interpolation(argument, points):
                return ["interpolate", self.expression(argument), points]
            case ir.ModelValue(kind, label, path, model, embedded):
                place = [path, embedded] if self.keeps_paths else ["", False]
                return [kind, label, self.index_of(model), *place]
            case ir.Choice() | ir.RawScore():
                raise InvalidModel("The executable form of a model is never stored.")
        return self.condition(expression)


def write_value(value: ir.Value | None) -> object:
    return {"date": value.isoformat()} if isinstance(value, date) else value


class ExpressionReader(NamedTuple):
    earlier: Sequence[ir.Model]

    def model_at(self, index: int) -> ir.Model:
        if not 0 <= index < len(self.earlier):
            raise InvalidModel(f"This points at model {index}, which is not an earlier one.")
        return self.earlier[index]

    def condition(self, stored: Any, depth: int = 1) -> ir.Condition:
        _check_depth(depth)
        match stored:
            case [op, str(name), value] if op in _COMPARATORS:
                return ir.Compare(name, op, read_value(value))
            case [op, [subject], value] if op in _COMPARATORS:
                constant = ir.Constant(read_value(value))
                return comparison(self.expression(subject, depth), op, constant)
            case ["is missing" | "is not missing" as op, name]:
                return ir.IsMissing(self._subject(name, depth), op == "is not missing")
            case ["in" | "not in" as op, name, [_, *_] as values]:
                listed = tuple(map(read_value, values))
                return ir.In(self._subject(name, depth), listed, op == "not in")
            case ["between", name, low, "<" | "<=" as low_op, "<" | "<=" as high_op, high]:
                subject = self._subject(name, depth)
                return ir.Between(subject, read_value(low), low_op, high_op, read_value(high))
            case ["not", part]:
                return opposite(self.condition(part, depth + 1))
            case ["and" | "or" as op, *parts] if len(parts) > 1:
                read = tuple([self.condition(part, depth + 1) for part in parts])
                return ir.And(read) if op == "and" else ir.Or(read)
        raise InvalidModel("This is not a condition or an expression.")

    def _subject(self, stored: Any, depth: int) -> str:
        match stored:
            case str(name):
                return name
            case [expression]:
                return inline(self.expression(expression, depth))
        raise InvalidModel("This is not a condition.")

    def expression(self, stored: Any, depth: int = 0) -> ir.Expression:
        _check_depth(depth := depth + 1)
        if not isinstance(stored, list):
            return ir.Constant(read_value(stored))
        match stored:
            case ["name", str(name)]:
                return ir.Name(name)
            case [op, left, right] if op in _ARITHMETIC:
                return ir.Arithmetic(
                    op, self.expression(left, depth), self.expression(right, depth)
                )
            case [op, left, right] if op in _TEXT_TESTS:
                test = ir.TextTest(self.expression(left, depth), op, self.expression(right, depth))
                return as_condition(test)
            case ["compare", left, op, right] if op in _COMPARATORS:
                return comparison(self.expression(left, depth), op, self.expression(right, depth))
            case ["negate", operand]:
                return negative(self.expression(operand, depth))
            case [function, *arguments] if function in _FUNCTIONS and function != "negate":
                read = tuple([self.expression(argument, depth) for argument in arguments])
                return ir.Call(function, read)
            case ["interpolate", argument, list(points)]:
                return ir.Interpolation(
                    self.expression(argument, depth), tuple(map(_point, points))
                )
            case [
                "probability" | "prediction" | "score" as kind,
                str() | int() | None as label,
                int(index),
                str(path),
                bool(embedded),
            ]:
                return ir.ModelValue(kind, label, path, self.model_at(index), embedded)
        return self.condition(stored, depth)


def _check_depth(depth: int) -> None:
    # Validation has the exact limits. This one only keeps the recursion safe.
    if depth > limits.CONDITION_DEPTH + limits.EXPRESSION_DEPTH:
        raise InvalidModel(
            f"This nests deeper than {limits.CONDITION_DEPTH} levels of conditions and "
            f"{limits.EXPRESSION_DEPTH} of expressions."
        )


def _point(stored: Any) -> tuple[float, float]:
    match list(map(read_value, stored)) if isinstance(stored, list) else None:
        case [float(x), float(y)]:
            return x, y
    raise InvalidModel("A point is a pair of numbers.")


def read_value(stored: Any) -> ir.Value:
    if isinstance(stored, float | str | bool):
        return stored
    try:
        return float(stored) if isinstance(stored, int) else date.fromisoformat(stored["date"])
    except (KeyError, OverflowError, TypeError, ValueError):
        raise InvalidModel("Something that is not a literal stands where one belongs.") from None
