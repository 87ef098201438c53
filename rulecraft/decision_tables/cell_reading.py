"""From what an analyst typed in a cell to rule text.

cell        = "-" | alternative {"or" alternative}
alternative = ["not"] (list | "(" list ")")
list        = item {"," item}
item        = part {"and" part}
part        = "missing" | value | comparison value | value ".." value | text test
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from rulecraft.errors import did_you_mean
from rulecraft.frames.scalars import PLAIN_NUMBER
from rulecraft.ir import Input, Label, Value
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.values import position_of
from rulecraft.tables.cells.booleans import SPELLINGS
from rulecraft.tables.cells.dates import day_readings
from rulecraft.tables.spellings import by_spelling, spelling_key, usual_width

_ANY = ("", "-", "–", "—", "―", "−", "－", "ー")
_QUOTED = r'"(?:[^"\\]|\\.)*+"|“[^”]*”'
_OPAQUE = re.compile(rf"{_QUOTED}|`(?:[^`\\]|\\.)*+`", re.DOTALL)
_COMPARISON = re.compile(r"(<=|>=|<>|!=|==|<|>|=)\s*(.*)", re.DOTALL)
_AND, _OR = r"\s+and\s+", r"\s+or\s+"
_TWO_BOUNDS = re.compile(r"(?i)(>=?)\s*(\S+)\s+and\s+(<=?)\s*(\S+)")
_TEXT_TEST = re.compile(r"(?is)(starts with|ends with|contains)\s+(.+)")
_NEGATION = re.compile(r"(?is)(?:not(?:\s+in)?(?:\s+|(?=\())|(?:!=|<>)\s*)(.+)")
_INTERVAL = re.compile(r"([\[(\]])([^\[\]()]+?)\.\.([^\[\]()]+?)([\])\[])")
# What sets an expression apart from a mistyped value: a name, a bracket or a spaced operator.
_COMPUTED = re.compile(r'(?:^|[-+*/<>=\s])[^\W\d]|[`("*]|\s[-+/<>=!]=?\s')
_SIGNS = str.maketrans({"≤": "<=", "≦": "<=", "≥": ">=", "≧": ">=", "≠": "!=", "−": "-"})
_JAPANESE_BOUNDS = {"以上": ">=", "以下": "<=", "未満": "<", "超": ">", "以降": ">=", "以前": "<="}
# 1,000 and 2,5 are each one number to some people and two to others. 1,2,3 is a list to all.
_AMBIGUOUS_COMMA = re.compile(r"(?<![\d,])\d+,\d+(?![\d,])|\d,\d{3}(?!\d)")


class BadCell(Exception):
    """The message says what is wrong with a cell. Its reader adds the address."""


def is_blank(cell: str) -> bool:
    return cell.strip() in _ANY


def unquoted(text: str) -> str | None:
    """The text between quotes, or None if it is not one quoted text."""
    if not re.fullmatch(_QUOTED, text, re.DOTALL):
        return None
    try:
        return text[1:-1] if text.startswith("“") else str(json.loads(text, strict=False))
    except ValueError:
        raise BadCell("Between quotes, write a backslash as \\\\.") from None


def prose(cell: str) -> str:
    quoted = unquoted(cell.strip())
    return cell.strip() if quoted is None else quoted


def expression(cell: str) -> str:
    """An expression of the rule language, enclosed so that it cannot reach into the next cell."""
    text = " ".join(re.split(r"[\r\n]+", cell.strip()))
    depth = 0
    for character in _OPAQUE.sub("", text):
        depth += (character in "({") - (character in ")}")
        if depth < 0 or character in '#"`':
            raise BadCell(f"The {character} is out of place.")
    if depth:
        raise BadCell("A bracket is not closed.")
    return f"({text})"


class ValueCells:
    """Reads the values of one input, output or target."""

    def __init__(self, column: Input) -> None:
        self.column = column
        self._levels = set(column.levels)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return by_spelling(self.column.levels)

    def value(self, text: str) -> Value:
        text = text.strip()
        if not text:
            raise BadCell("A value is lacking.")
        if self.column.type == "text":
            return self._text(text)
        text = usual_width(text).translate(_SIGNS).lower()
        if self.column.type == "number":
            return _number(text)
        if self.column.type == "boolean":
            if text not in SPELLINGS:
                raise BadCell("Expected true or false.")
            return SPELLINGS[text]
        days = set(day_readings(text).values())
        if len(days) != 1 or not re.search(r"\d{4}|^\D", text):
            raise BadCell("Expected a date, such as 2024-12-31.")
        return days.pop()

    def _text(self, text: str) -> str:
        if (quoted := unquoted(text)) is not None:
            return quoted
        if text in self._levels:
            return text
        if text.count('"') % 2:
            raise BadCell("A quote is not closed.")
        if not self._levels:
            return text
        if len(known := self._spellings.get(spelling_key(text), [])) == 1:
            return known[0]
        raise BadCell(
            f"{text!r} is not a listed value of {self.column.name!r}."
            f"{did_you_mean(text, self._levels)} A new value goes in double quotes."
        )

    def result(self, cell: str) -> str:
        """Rule text for a value, or for an expression that computes one."""
        cell = cell.strip()
        if self.column.type == "text":
            return expression(cell) if cell.startswith("(") else spell_value(self.value(cell))
        try:
            return spell_value(self.value(cell))
        except BadCell:
            if not _COMPUTED.search(cell):
                raise
            return expression(cell)


def _number(text: str) -> float:
    if re.fullmatch(PLAIN_NUMBER, text) and math.isfinite(float(text)):
        return float(text)
    if re.fullmatch(rf"{PLAIN_NUMBER}\s*-\s*{PLAIN_NUMBER}", text):
        raise BadCell("Write a range with two dots, as in 2..5.")
    raise BadCell("Expected a plain number, such as 1200 or 0.25.")


def label_of(cell: str, classes: Sequence[Label]) -> Label:
    text = prose(cell)
    if isinstance(classes[0], str) and text in classes:
        return text
    spelled = {label if isinstance(label, str) else spell_value(label): label for label in classes}
    close = [label for name, label in spelled.items() if spelling_key(name) == spelling_key(text)]
    if len(close) == 1:
        return close[0]
    listed = ", ".join(map(spell_value, classes[:8])) + (", …" if len(classes) > 8 else "")
    raise BadCell(f"This is not one of the labels {listed}.{did_you_mean(text, spelled)}")


class TestCells(ValueCells):
    """Reads the tests of one column. `subject` is what they test, as rule text."""

    __test__ = False  # Keeps pytest from collecting it.

    def __init__(self, column: Input, subject: str) -> None:
        super().__init__(column)
        self._subject = subject

    def condition(self, cell: str) -> str:
        cell = cell.strip()
        if self.column.type != "text":
            cell = self._in_usual_signs(cell)
        elif cell in self._levels and self._is_one_value(cell):
            return f"{self._subject} = {spell_value(cell)}"
        return _joined("or", [self._alternative(part) for part in _split(cell, _OR)])

    def _is_one_value(self, level: str) -> bool:
        """Whether a listed value, such as "rent, shared", has no other reading as a cell."""
        if level.lower() == "missing":
            return level != "missing"
        try:
            for part in _split(level, _OR):
                self._alternative(part)
        except BadCell:
            return True
        return False

    def _in_usual_signs(self, cell: str) -> str:
        comma = _AMBIGUOUS_COMMA.search(usual_width(_OPAQUE.sub("x", cell)))
        if comma and self.column.type == "number":
            raise BadCell(
                f"The comma in {comma[0]} can be read in two ways. Write one number as 1000 or "
                "2.5, and a list with a space after each comma."
            )
        if _OPAQUE.search(cell) or re.match(r"[<>]=?\s.*[^\W\de]", cell):
            return cell  # It may compare with an expression, whose names must stay as they are.
        cell = re.sub(r"\s*[~〜…]\s*", "..", usual_width(cell).translate(_SIGNS))
        return cell.removeprefix("in ")

    def _alternative(self, text: str) -> str:
        negation = _NEGATION.fullmatch(text)
        text = negation[1] if negation else text
        if text.startswith("(") and text.endswith(")") and not _INTERVAL.fullmatch(text):
            text = text[1:-1]
        items = list(_split(text, "[,、，]"))
        has_missing = any(item.lower() == "missing" for item in items)
        if negation and has_missing:
            if len(items) > 1:
                raise BadCell("Write `not a` to leave missing values out, or `not a or missing`.")
            return f"{self._subject} is not missing"
        if all(map(self._is_value, items)):
            return self._among([self.value(item) for item in items], bool(negation))
        parts = (part for item in items for part in _split(item, _AND))
        if negation and any(map(_NEGATION.fullmatch, parts)):
            raise BadCell("There is a `not` within a `not`.")
        tests = list(map(self._item, items))
        if negation:
            return f"({self._subject} is not missing and not ({_joined('or', tests)}))"
        return _joined("or", tests)

    def _item(self, text: str) -> str:
        if bounds := _TWO_BOUNDS.fullmatch(text):
            with suppress(BadCell):  # A bound may be an expression.
                low, high = self.value(bounds[2]), self.value(bounds[4])
                return self._between(low, bounds[1].replace(">", "<"), bounds[3], high)
        parts = list(_split(text, _AND))
        if len(parts) > 1 and any(map(self._is_value, parts)):
            raise BadCell(
                "No value is two things at once. Separate choices with commas, and put a text "
                "that contains `and` in quotes."
            )
        return _joined("and", list(map(self._part, parts)))

    def _is_value(self, item: str) -> bool:
        bare = _OPAQUE.sub("x", item)
        syntax = r"(?i)^missing$|\.\.|\sand\s|^(?:[<>=]|!=|not\s)"
        is_bound = self.column.type != "text" and item.endswith(tuple(_JAPANESE_BOUNDS))
        return not (re.search(syntax, bare) or _TEXT_TEST.fullmatch(bare) or is_bound)

    def _among(self, values: list[Value], negated: bool) -> str:
        listed = ", ".join(map(spell_value, values))
        if len(values) == 1:
            return f"{self._subject} {'!=' if negated else '='} {listed}"
        return f"{self._subject} {'not in' if negated else 'in'} ({listed})"

    def _part(self, text: str) -> str:
        subject = self._subject
        if text.lower() == "missing":
            return f"{subject} is missing"
        if self._is_value(text):
            return self._among([self.value(text)], negated=False)
        if _NEGATION.fullmatch(text):
            return self._alternative(text)
        if found := _TEXT_TEST.fullmatch(text):
            if self.column.type != "text":
                raise BadCell(f"Only text can be tested with `{found[1]}`.")
            return f"{subject} {found[1].lower()} {spell_value(prose(found[2]))}"
        if found := _COMPARISON.fullmatch(text):
            operand = spell_value(self.value(found[2])) if self._levels else self.result(found[2])
            return f"{subject} {found[1].replace('==', '=')} {operand}"
        if len(list(_split(text, r"\.\."))) == 2 or _INTERVAL.fullmatch(text):
            return self._range(text)
        bounds = re.findall(f"(.+?)({'|'.join(_JAPANESE_BOUNDS)})", text)
        if "".join(map("".join, bounds)) != text:
            raise BadCell("Expected a test such as <= 5, 2..5, a list of values, or missing.")
        tests = [self._part(f"{_JAPANESE_BOUNDS[word]} {value}") for value, word in bounds]
        return _joined("and", tests)

    def _range(self, text: str) -> str:
        """`2..5` includes both ends. A round bracket leaves its end out, as in `[2..5)`."""
        interval = _INTERVAL.fullmatch(text)
        opening, *ends, closing = (
            interval.groups() if interval else ("[", *_split(text, r"\.\."), "]")
        )
        low, high = map(self.value, ends)
        if self.column.type != "text" and position_of(low) > position_of(high):
            raise BadCell("The range ends below its start.")
        low_op, high_op = "<=" if opening == "[" else "<", "<=" if closing == "]" else "<"
        return self._between(low, low_op, high_op, high)

    def _between(self, low: Value, low_op: str, high_op: str, high: Value) -> str:
        return f"{spell_value(low)} {low_op} {self._subject} {high_op} {spell_value(high)}"


def _joined(word: str, parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"({f' {word} '.join(parts)})"


def _split(text: str, separator: str) -> Iterator[str]:
    """The parts between separators that stand outside quotes and brackets."""
    depth = start = 0
    pattern = rf"(?is){_OPAQUE.pattern}|{_INTERVAL.pattern}|(?P<cut>{separator})|[(){{}}]"
    for found in re.finditer(pattern, text):
        if found["cut"] and depth == 0:
            yield text[start : found.start()].strip()
            start = found.end()
        elif found[0] in ("(", "{", ")", "}"):
            depth += 1 if found[0] in "({" else -1
    yield text[start:].strip()
