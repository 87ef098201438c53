"""Error messages: the file, line and column, the line itself, and what was expected."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from lark import Token, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from rulecraft.errors import ParseError
from rulecraft.ir.validation import InvalidModel
from rulecraft.parser.tokens import LITERALS, TokenError, name_of, stray, value_of

_CONTEXT = 100  # Characters shown on each side of the fault.
_HEAD_TOKENS = 1_000_000
_DESCRIPTIONS = {
    "NAME": "a name",
    "QUOTED_NAME": "a name",
    "NUMBER": "a number",
    "STRING": '"text"',
    "DATE_LITERAL": "a date",
    "COMPARATOR": "a comparison (<, <=, >, >=, =, !=)",
    "TREE": "`tree` and its number",
    "EOL": "the end of the line",
    "CLOSING": "the end of the file",
    "WORD_NUMBER": "`number`",
    "COLON": "`:`",
    "COMMA": "`,`",
    "LPAR": "`(`",
    "RPAR": "`)`",
    "LBRACE": "`{`",
    "RBRACE": "`}`",
    "LSQB": "`[`",
    "RSQB": "`]`",
    "DOT": "`.`",
    **dict.fromkeys(["PLUS", "MINUS", "STAR", "SLASH"], "arithmetic"),
    **dict.fromkeys(["STARTS", "ENDS", "CONTAINS"], "a text test"),
    **dict.fromkeys(["VALUE_OF", "VALUE_FROM"], "another model's value"),
}
_HABITS = {
    "else": "Write `otherwise`.",
    "elif": "Write `if`: the first line that holds decides.",
    "null": "Write `is missing` or `is not missing`.",
    "between": "Write a range as 1 <= x <= 5.",
}


class Source(NamedTuple):
    text: str
    file: str

    def line(self, number: int) -> str:
        return self.text.split("\n", number)[number - 1]

    def error(self, message: str, line: int, column: int) -> ParseError:
        text = "".join(c if c.isprintable() or c == "\u3000" else " " for c in self.line(line))
        ahead = text[max(0, column - 1 - _CONTEXT) : column - 1]
        width = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in ahead)
        shown = ahead + text[column - 1 : column + _CONTEXT]
        place = f"{self.file}, line {line}, column {column}"
        return ParseError(
            f"{place}: {message}\n    {shown}\n    {' ' * width}^", self.file, line, column
        )


def combined(errors: list[ParseError]) -> ParseError:
    """One error that reports all of these, in reading order, at the place of the first."""
    distinct = sorted({str(e): e for e in errors}.values(), key=lambda e: (e.line, e.column))
    first = distinct[0]
    if len(distinct) == 1:
        return first
    message = "\n".join([f"{first.file} has {len(distinct)} errors.", *map(str, distinct)])
    return ParseError(message, first.file, first.line, first.column, tuple(distinct))


def placed(source: Source, error: UnexpectedInput | TokenError) -> ParseError:
    if isinstance(error, TokenError):
        return source.error(str(error), error.line, error.column)
    line, column = max(error.line or 1, 1), max(error.column or 1, 1)
    rest = source.line(line)[column - 1 :]
    if isinstance(error, UnexpectedCharacters):
        unclosed = rest[0] in '"`'
        message = f"This {rest[0]} is not closed on its line." if unclosed else stray(rest[0])
        return source.error(f"{message} {_expected(error)}", line, column)
    assert isinstance(error, UnexpectedToken)
    token = error.token
    found = _DESCRIPTIONS[token.type] if token.type in ("EOL", "CLOSING") else f"`{token[:40]}`"
    message = f"{_expected(error)[:-1]}, but found {found}."
    return source.error(f"{message} {_hint(source.line(line), error)}".strip(), line, column)


def _expected(error: UnexpectedInput) -> str:
    parser: Any = error.interactive_parser
    accepted = parser.accepts() - {"$END"}
    words = sorted({_DESCRIPTIONS.get(kind, f"`{kind.lower().strip('_')}`") for kind in accepted})
    if "MINUS" in accepted and "STAR" not in accepted:
        words.remove("arithmetic")  # Only a sign.
    if "IF" in accepted and "NAME" in accepted:
        words = [word for word in words if word != "a name"] + ["a rule name"]
    listed = words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"
    return f"Expected {listed}."


def _hint(line: str, error: UnexpectedToken) -> str:
    token = error.token
    if token.type == "CLOSING":
        return "The file may have been cut off."
    if token.type == "NAME":
        for character in token:
            if unicodedata.east_asian_width(character) == "F":
                return stray(character)
    if token.type == "COMPARATOR" and re.search("==|<>|=>|=<", line):
        return "The comparisons are <, <=, >, >=, = and !=."
    first_word = line.split()[0].rstrip(":").lower() if line.strip() else ""
    habit = _HABITS.get(token.lower()) or _HABITS.get(first_word)
    if habit is None and token.type == "NAME" and "STRING" in error.accepts:
        return "Text goes in double quotes."
    return habit or ""


def invalid(
    source: Source, faults: list[InvalidModel], tokens: Iterable[Token]
) -> list[ParseError]:
    """Place the faults that validation found, by looking for the tokens that they mention."""
    statements: dict[int, list[Token]] = {fault.line: [] for fault in faults}
    current: list[Token] | None = None
    is_first = True
    for token in tokens:
        if token.type in ("EOL", "CLOSING"):
            is_first = True
            continue
        if is_first:
            current, is_first = statements.get(token.line or 0), False
        if current is not None:
            current.append(token)
        # A fault with no line lies in the head of the file.
        if 0 in statements and len(statements[0]) < _HEAD_TOKENS:
            statements[0].append(token)
    return [source.error(str(fault), *_place(fault, statements[fault.line])) for fault in faults]


def _place(fault: InvalidModel, tokens: list[Token]) -> tuple[int, int]:
    wanted = list(fault.mentions)
    place = tokens[0] if tokens else None
    for token in tokens:
        if wanted and _spells(token, wanted[0]):
            place = token
            del wanted[0]
    return (place.line or 1, place.column or 1) if place else (1, 1)


def _spells(token: Token, mention: object) -> bool:
    try:
        if token.type in LITERALS:
            value = value_of(token)
            return value == mention and isinstance(value, bool) == isinstance(mention, bool)
        return name_of(token) == mention
    except TokenError:  # Punctuation spells nothing.
        return False
