"""Values and tests, spelled as an analyst would type them: `<= 5`, `2..5`, `a, b`."""

import re

from rulecraft.decision_tables.columns import RISKY_STARTS, is_plain
from rulecraft.ir import (
    Between,
    Compare,
    Condition,
    Constant,
    Expression,
    In,
    Input,
    IsMissing,
    Label,
    Or,
    Value,
)
from rulecraft.ir.spelling import spell_expression, spell_text, spell_value
from rulecraft.ir.values import position_of

ANY = "-"
# Text is quoted if it could be read as the syntax of a cell.
_SYNTAX = re.compile(
    r'[,、，"“”()]|\.\.|^[<>!≤≥≦≧≠＜＞\[–—―−ー]|(?:^|\s)(?:and|or)(?:\s|$)'
    r"|^(?:not|use|starts|ends|contains)(?:\s|$)|^missing$",
    re.IGNORECASE,
)
# So is text that a spreadsheet would turn into a number, a date or a boolean on opening a CSV.
_CONVERTED = re.compile(
    r"[\d\W]+(?:e[+-]?\d+|\s*[ap]m)?|true|false|#.*|[\d年月日時分 ]+"
    r"|[\d\W]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d[\d\W]*"
    r"|\d+\W*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?")


def value_cell(value: Value | Label) -> str:
    if not isinstance(value, str):
        return spell_value(value)
    is_bare = is_plain(value) and not _SYNTAX.search(value) and not _CONVERTED.fullmatch(value)
    return value if is_bare else spell_text(value)


def prose_cell(text: str) -> str:
    """A name, a reason or a note. The whole cell is the text, so commas need no quotes."""
    return text if is_plain(text) and not _CONVERTED.fullmatch(text) else spell_text(text)


def expression_cell(expression: Expression, is_text: bool = False) -> str:
    """A result. Where a bare word is a text, parentheses mark what is computed."""
    if isinstance(expression, Constant):
        return value_cell(expression.value)
    spelled = spell_expression(expression)
    return f"({spelled})" if is_text else harmless(spelled)


def harmless(expression: str) -> str:
    """Rule text that a spreadsheet will not take for a formula."""
    return f"({expression})" if expression.startswith(RISKY_STARTS) else expression


def condition_cell(condition: Condition, column: Input) -> str | None:
    """The cell for a condition on one variable, or None if no cell can say it."""
    parts = condition.parts if isinstance(condition, Or) else (condition,)
    listed = set(column.levels)
    alternatives = [_alternative(part, listed) for part in parts]
    if None in alternatives:
        return None
    cell = " or ".join(filter(None, alternatives))
    # To a spreadsheet, "-5..3" is the start of a formula.
    return f"in {cell}" if cell.startswith("-") and not _NUMBER.fullmatch(cell) else cell


def _alternative(condition: Condition, levels: set[str]) -> str | None:
    def spelled(value: Value) -> str:
        # Reading takes an unlisted text for a slip, unless it is quoted.
        is_unlisted = isinstance(value, str) and levels and value not in levels
        return spell_value(value) if is_unlisted else value_cell(value)

    match condition:
        case IsMissing(_, negated):
            return "not missing" if negated else "missing"
        case Compare(_, "=", value):
            return spelled(value)
        case Compare(_, "!=", value):
            return f"not {spelled(value)}"
        case Compare(_, op, value):
            return f"{op} {spelled(value)}"
        case In(_, values, negated):
            listed = ", ".join(map(spelled, values))
            return f"not ({listed})" if negated else listed
        case Between(_, low, "<=", "<=", high) if position_of(low) <= position_of(high):
            return f"{spelled(low)}..{spelled(high)}"
        case Between(_, low, low_op, high_op, high):
            return f"{low_op.replace('<', '>')} {spelled(low)} and {high_op} {spelled(high)}"
    return None
