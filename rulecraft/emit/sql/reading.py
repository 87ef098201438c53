"""From a table's column, whatever its type, to the value of an input.

The result is NULL for whatever counts as missing. A cell that cannot be read with certainty stops
the statement with an error that names the column.
"""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import groupby

from rulecraft.emit.sql.cases import one_line_case
from rulecraft.emit.sql.dialect import Arm, Dialect
from rulecraft.emit.sql.survey import Survey
from rulecraft.ir import Input, InputType, Value
from rulecraft.ir.reading import boolean_levels

# These hold no backslash, and every engine's regular expressions read them alike.
_NUMERAL = "([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?"
_PATTERNS = {
    "finite_decimal": f"'^ *[-+]?{_NUMERAL} *$'",
    "decimal": "'^ *[-+]?([0-9.]+(e[-+]?[0-9]+)?|inf|infinity|nan) *$'",
    "digits": "'^(0|-?[1-9][0-9]*)([.]0*)?$'",
    "iso_date": "'^ *[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}([ T][0-9:.]+)? *$'",
}
_COMPLAINTS: dict[InputType, str] = {
    "number": "no number",
    "text": "no text",
    "boolean": "no boolean",
    "date": "no date, or a date with a time zone",
}
_INTEGER = re.compile("0|-?[1-9][0-9]*")
_NUMBER = re.compile(rf"\s*[-+]?{_NUMERAL}\s*", re.IGNORECASE)
# Two ways to write a time of day, and how to get each from the engine's 10:30:00.
_CLOCKS = {
    re.compile(r"\d\d:\d\d"): "regexp_replace({text}, ':00$', '')",
    re.compile(r"\d\d:\d\d:\d\d"): "{text}",
}

# Spells a CASE, from its arms, its ELSE, and how deep it is nested.
CaseWriter = Callable[[list[Arm], str, int], str]


class ColumnReader:
    """Writes how one input is read. `source` is the column's name, and its SQL."""

    def __init__(
        self,
        dialect: Dialect,
        facts: Survey,
        column: Input,
        source: tuple[str, str],
        literal: Callable[[Value], str],
        case: CaseWriter,
    ) -> None:
        self._dialect = dialect
        self._readings = readings = dialect.readings
        self._facts = facts
        self._column = column
        self._literal = literal
        self._case = case
        name, sql = source
        self._fields = {"x": sql, **_PATTERNS}
        self._fields["text"] = self._filled(readings.text)
        complaint = f"column {name} holds {_COMPLAINTS[column.type]}: "
        self._message = dialect.text(complaint)

    def sql(self, number: str | None = None, is_terse: bool = False) -> str:
        """`number` stands in for the dialect's pattern of that name.

        With `is_terse`, the error for a number is the engine's own, if it has one.
        """
        readings, kind = self._readings, self._column.type
        if kind == "text":
            return self._text_input()
        number = self._filled(number or readings.number)
        written = list(self._recorded(self._fields["text"]))
        if kind == "number" and is_terse and readings.casts_strictly and not written:
            return number
        if kind == "number":  # Writing every number out as text would be slow.
            is_text = self._filled(readings.number_is_text or readings.is_text)
            written = [(f"{is_text} AND {test}", value) for test, value in written]
        arms = {"number": readings.numbers, "boolean": readings.booleans, "date": readings.dates}
        for arm in arms[kind]:
            written.append(self._next_arm(written, arm, number=number))
        return self._case(written, "", 0)

    def _filled(self, pattern: str, **more: str) -> str:
        return pattern.format(**self._fields, **more)

    def _next_arm(self, earlier: list[Arm], arm: Arm, **more: str) -> Arm:
        test = self._filled(arm[0])
        reached = one_line_case([*((other, "0") for other, _ in earlier), (test, "1")], "0")
        stop = self._filled(self._readings.stop, message=self._message, reached=reached)
        return test, self._filled(arm[1], stop=stop, **more)

    def _recorded(self, text: str, only: Callable[[str], object] = lambda _: True) -> Iterator[Arm]:
        """The arms for the texts that the rules say are missing, or stand for another value."""
        column = self._column
        meanings = [(marker, "NULL") for marker in column.missing if isinstance(marker, str)]
        meanings += [(spelling, self._literal(value)) for spelling, value in column.spellings]
        for value, pairs in groupby(meanings, key=lambda pair: pair[1]):
            keys = [self._dialect.key(written) for written, _ in pairs if only(written)]
            if keys:
                yield f"{text} = {keys[0]}" if len(keys) == 1 else _listed(text, keys), value

    def _text_input(self) -> str:
        readings = self._readings
        known, arms = self._known_texts(), []
        if readings.padded_text:
            self._fields["is_known"] = self._equals_any(known)
            arms.append(self._respelled(readings.padded_text))
        arms.append(self._respelled((readings.is_text, "{text}")))
        if self._column.name in self._facts.computed_with:
            known = set()  # Any text at all may then have a meaning.
        if levels := boolean_levels(self._column):
            tests = map(self._filled, readings.is_false_and_true)
            for truth, test in zip((False, True), tests, strict=True):
                arms += [(test, self._dialect.key(levels[truth]))] if truth in levels else []
        elif _are_integer_codes(known):
            arms.append(self._respelled(readings.whole_number, _INTEGER.fullmatch))
        elif readings.is_time and (clock := _clock_pattern(known)):
            arms.append(self._respelled((readings.is_time, clock)))
        arms.append(self._next_arm(arms, ("{x} IS NOT NULL", readings.stop_as_text)))
        return self._case(arms, "", 0)

    def _respelled(self, view: Arm, only: Callable[[str], object] = lambda _: True) -> Arm:
        test, text = map(self._filled, view)
        recorded = list(self._recorded(text, only))
        return test, self._case(recorded, text, 1) if recorded else text

    def _equals_any(self, texts: set[str]) -> str:
        column = self._fields["x"]
        keys = [self._dialect.key(text) for text in sorted(texts) if not text.endswith(" ")]
        if len(keys) > 2:
            return _listed(column, keys)
        # Without ANSI mode, Spark has no IN for a boolean column and texts such as yes and no.
        return f"({' OR '.join(f'{column} = {key}' for key in keys) or 'FALSE'})"

    def _known_texts(self) -> set[str]:
        """Every text that the rules name for this input."""
        column, facts = self._column, self._facts
        # A stray space changes nothing if the column has become numeric.
        odd = [text for text, value in column.spellings if text.strip() != value]
        markers = [marker for marker in column.missing if isinstance(marker, str)]
        tested = facts.texts[column.name] | facts.text_parts.get(column.name, set())
        return {*column.levels, *odd, *markers, *tested}


def _listed(text: str, keys: list[str]) -> str:
    return f"{text} IN ({', '.join(keys)})"


def _are_integer_codes(known: Collection[str]) -> bool:
    """Whether a numeric column can stand for the input. It cannot tell "01" from "1"."""
    numerals = [text for text in known if _NUMBER.fullmatch(text)]
    return bool(numerals) and all(map(_INTEGER.fullmatch, numerals))


def _clock_pattern(known: Collection[str]) -> str | None:
    """How to write a TIME as the known texts do, if all that hold a colon agree."""
    times = [text for text in known if ":" in text]
    fitting = (sql for clock, sql in _CLOCKS.items() if all(map(clock.fullmatch, times)))
    return next(fitting, None) if times else None
