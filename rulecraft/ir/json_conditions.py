"""Conditions in the `.json` form: an operator and its operands, as in `["<=", "age", 30.5]`."""

from datetime import date
from typing import Any

from rulecraft.ir import And, Between, Compare, Condition, In, IsMissing, Not, Or, Value
from rulecraft.ir.validation import InvalidModel
from rulecraft.support import limits

_COMPARATORS = ("<=", ">", "<", ">=", "=", "!=")


def write_condition(condition: Condition) -> list[object]:
    match condition:
        case Compare(name, op, value):
            return [op, name, _write_value(value)]
        case IsMissing(name, negated):
            return ["is not missing" if negated else "is missing", name]
        case In(name, values, negated):
            return ["not in" if negated else "in", name, list(map(_write_value, values))]
        case Between(name, low, low_op, high_op, high):
            return ["between", name, _write_value(low), low_op, high_op, _write_value(high)]
        case Not(part):
            return ["not", write_condition(part)]
        case And(parts):
            return ["and", *map(write_condition, parts)]
        case Or(parts):
            return ["or", *map(write_condition, parts)]


def _write_value(value: Value) -> object:
    return {"date": value.isoformat()} if isinstance(value, date) else value


def read_condition(stored: Any, depth: int = 1) -> Condition:
    if depth > limits.CONDITION_DEPTH:
        raise InvalidModel(f"The condition nests deeper than {limits.CONDITION_DEPTH} levels.")
    match stored:
        case [op, str(name), value] if op in _COMPARATORS:
            return Compare(name, op, _read_value(value))
        case ["is missing" | "is not missing" as op, str(name)]:
            return IsMissing(name, op == "is not missing")
        case ["in" | "not in" as op, str(name), [_, *_] as values]:
            return In(name, tuple(map(_read_value, values)), op == "not in")
        case ["between", str(name), low, "<" | "<=" as low_op, "<" | "<=" as high_op, high]:
            return Between(name, _read_value(low), low_op, high_op, _read_value(high))
        case ["not", part]:
            inner = read_condition(part, depth + 1)
            return inner.part if isinstance(inner, Not) else Not(inner)
        case ["and" | "or" as op, *parts] if len(parts) > 1:
            read = tuple([read_condition(part, depth + 1) for part in parts])
            return And(read) if op == "and" else Or(read)
    raise InvalidModel("This is not a condition.")


def _read_value(stored: Any) -> Value:
    if isinstance(stored, float | str | bool):
        return stored
    try:
        return float(stored) if isinstance(stored, int) else date.fromisoformat(stored["date"])
    except (KeyError, OverflowError, TypeError, ValueError):
        raise InvalidModel("A condition holds something that is not a literal.") from None
