"""Conditions in plain words: the user's names and values, without the language's quoting."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rulecraft.emit.wording import plain_text
from rulecraft.ir import (
    And,
    Between,
    Compare,
    Condition,
    In,
    Inline,
    Input,
    IsMissing,
    Not,
    Or,
    Value,
)
from rulecraft.ir.phrasing import condition_for, within
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.values import ValueSet

_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠"}
_OWN_WORDS = re.compile(r", |\b(others?|unlisted|missing|otherwise|or|none of)\b", re.IGNORECASE)
_FEW_VALUES, _MOST_VALUES = 5, 12


class Caption(NamedTuple):
    heading: str
    text: str
    is_listed: bool = False  # Whether it is one of a list of whole conditions.


def values_caption(column: Input, values: ValueSet, possible: ValueSet) -> Caption:
    """The values of a branch, leaving out what the path has settled."""
    heading = plain_text(column.name)
    if not values:
        return Caption(heading, "(no value gets here)")
    if column.type == "text" and values.base and values.texts:
        known = [level for level in column.levels if level in values]
        if 0 < len(known) <= max(_FEW_VALUES, len(values.texts)):
            # In brackets, since a category may itself be called "other".
            rest = " (or unlisted or missing)" if values.missing else " (or unlisted)"
            return Caption(heading, _values(known) + rest)
    return Caption(heading, _words(condition_for(column, within(values, possible)), named=False))


def condition_caption(number: int, condition: Condition | None) -> Caption:
    """A line of a block that is drawn as a list, in which the first line that holds decides."""
    if condition is None:
        return Caption("", "otherwise", is_listed=True)
    return Caption("if" if number == 1 else "else if", condition_words(condition), True)


def condition_words(condition: Condition) -> str:
    return _words(condition, named=True)


def _words(condition: Condition, named: bool) -> str:
    if isinstance(condition, And | Or):
        parts = [
            f"({_words(part, named)})" if _needs_brackets(part) else _words(part, named)
            for part in condition.parts
        ]
        return (" and " if isinstance(condition, And) else " or ").join(parts)
    if isinstance(condition, Not):
        return f"not ({_words(condition.part, named)})"
    name = f"{plain_text(condition.input)} " if named else ""
    verb = f"{name}is " if named else ""
    match condition:
        case Compare(Inline(), "=", True) if named:  # A comparison of two expressions.
            return name.strip()
        case Compare(_, "=", value) if isinstance(value, str | bool):
            return verb + _value(value)
        case Compare(_, op, value):
            return f"{name}{_SIGNS.get(op, op)} {_value(value)}"
        case Between(_, low, low_op, high_op, high) if named:
            lower, upper = _SIGNS.get(low_op, low_op), _SIGNS.get(high_op, high_op)
            return f"{plain_text(low)} {lower} {name}{upper} {plain_text(high)}"
        case Between(_, low, low_op, high_op, high):
            lower, upper = ">" if low_op == "<" else "≥", _SIGNS.get(high_op, high_op)
            return f"{lower} {plain_text(low)}, {upper} {plain_text(high)}"
        case In(_, values, negated):
            if negated:
                return f"{verb}none of {_values(values)}"
            return f"{verb}one of {_values(values)}" if named else _values(values)
        case IsMissing(_, negated):
            return f"{verb}not missing" if negated else f"{verb}missing"


def _needs_brackets(part: Condition) -> bool:
    return isinstance(part, And | Or) or (isinstance(part, In) and part.negated)


def _values(values: Sequence[Value]) -> str:
    shown, more = ", ".join(map(_value, values[:_MOST_VALUES])), len(values) - _MOST_VALUES
    return f"{shown} and {more:,} more" if more > 0 else shown


def _value(value: Value) -> str:
    """In quotes if it could be taken for the caption's own words, or for two values."""
    is_confusing = isinstance(value, str) and _OWN_WORDS.search(value) is not None
    return spell_value(value) if is_confusing and plain_text(value) == value else plain_text(value)
