"""The values that names and literals spell."""

import json
import math
import re
import unicodedata
from datetime import date

from lark import Token

from rulecraft.ir import Label, Value

LITERALS = frozenset({"NUMBER", "STRING", "DATE_LITERAL", "TRUE", "FALSE"})
_LEADING_ZERO = re.compile(r"[+-]?0[0-9]")
_INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"')
_IN_BACKTICKS = {'"': '\\"', "\\`": "`"}
# Identifiers under Python 3.13, which must also load under 3.11.
_NEWLY_ALLOWED = "・･\u200c\u200d"


class TokenError(Exception):
    """A fault at a token, raised where the file's name and text are not at hand."""

    def __init__(self, message: str, token: Token, offset: int = 0) -> None:
        super().__init__(message)
        self.line = token.line or 1
        self.column = (token.column or 1) + offset


def name_of(token: Token) -> str:
    text = str(token)
    if token.type == "QUOTED_NAME":
        inner = _ESCAPE_OR_QUOTE.sub(lambda m: _IN_BACKTICKS.get(m[0], m[0]), text[1:-1])
        return _unescaped(f'"{inner}"', token)
    return text


def check_bare_name(token: Token) -> None:
    for offset, character in enumerate(token):
        known = unicodedata.category(character) != "Cn"
        if known and not f"a{character}".isidentifier() and character not in _NEWLY_ALLOWED:
            raise TokenError(f"{stray(character)} In a name, it needs backticks.", token, offset)


def stray(character: str) -> str:
    """Say what an out-of-place character is, and what was probably meant."""
    code = f"U+{ord(character):04X}"
    if character in "“”„‘’「」'":
        kind = "a curly quote" if character in "“”„‘’" else "not a double quote"
        return f'{character} ({code}) is {kind}. Text goes in straight double quotes: "text".'
    if character == "\u3000":
        return f"This is a full-width space ({code}). Use an ordinary space."
    plain = unicodedata.normalize("NFKC", character)
    if unicodedata.east_asian_width(character) == "F":
        return f"{character} ({code}) is a full-width character. Type {plain} instead."
    name = unicodedata.name(character, "control character").lower()
    shown = f"{character} " if character.isprintable() else ""
    return f"The character {shown}({code}, {name}) does not belong here."


def number_of(token: Token) -> float:
    if _LEADING_ZERO.match(token):  # Or `in (1,000)` would quietly mean 1 or 0.
        raise TokenError(
            f"{token} starts with a zero. Numbers take no thousands separator or decimal comma, "
            "a date is written 2024-01-31, and a code goes in double quotes.",
            token,
        )
    number = float(token)
    if not math.isfinite(number):
        raise TokenError("This number is too large. Literals must be finite.", token)
    return number


def value_of(token: Token) -> Value:
    kind = token.type
    if kind == "NUMBER":
        return number_of(token)
    if kind == "STRING":
        return text_of(token)
    if kind == "DATE_LITERAL":
        try:
            return date.fromisoformat(token)
        except ValueError:
            raise TokenError(f"{token} is not a date (year-month-day).", token) from None
    return kind == "TRUE"


def label_of(token: Token) -> Label:
    value = value_of(token)
    if isinstance(value, str | bool):
        return value
    if _INTEGER.fullmatch(token):
        return int(token)
    raise TokenError(f"A label is text, an integer, true or false, not {token}.", token)


def text_of(token: Token) -> str:
    return _unescaped(str(token), token)


def _unescaped(quoted: str, token: Token) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        text: str = json.loads(quoted, strict=False)
    except json.JSONDecodeError as error:
        message = "This is not one of JSON's escapes. Write a backslash as \\\\."
        raise TokenError(message, token, error.pos) from None
    return text
