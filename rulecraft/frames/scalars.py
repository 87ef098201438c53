"""What one Python value means as an input. Generated Python reads values by the same rules."""

import math
import re
from datetime import date, datetime
from decimal import Decimal
from numbers import Real

import numpy as np

from rulecraft.ir.nodes import Input, InputType, Value
from rulecraft.ir.reading import boolean_levels

PLAIN_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_EXPECTED: dict[InputType, str] = {
    "number": "a number",
    "text": "text",
    "boolean": "true, false, 1 or 0",
    "date": "a date",
}


class Misfit(Exception):
    """A value that cannot serve as its input's type. The message continues "…, but "."""

    @staticmethod
    def expecting(kind: InputType) -> "Misfit":
        return Misfit(f"{_EXPECTED[kind]} belongs there")


class ForeignObject(Misfit):
    """A value that could serve as no input at all."""

    def __init__(self, value: object) -> None:
        super().__init__(
            f"its type is {type(value).__name__}, and each argument must be a string, a number, "
            "a boolean or a date"
        )


def plain_value(value: object) -> Value | None:
    """The value as a float, str, bool or date, or None if it is missing."""
    if isinstance(value, str):
        return str.__str__(value)  # Unlike `str`, this gives the value of a text enum.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _numpy_day(value)
    if isinstance(value, Decimal):
        return None if value.is_nan() else float(value)
    if isinstance(value, float | Real):
        return _double(value)
    if isinstance(value, date):
        return _day(value)
    raise ForeignObject(value)


def _as_type(plain: Value | None, kind: InputType) -> Value | None:
    if isinstance(plain, str):
        if kind == "text":
            return plain
        if kind == "date":
            return iso_day(plain)
    elif isinstance(plain, float | bool):
        if kind == "number":
            return float(plain)
        if kind == "boolean" and plain in (0, 1):
            return bool(plain)
    elif plain is None or kind == "date":
        return plain
    raise Misfit.expecting(kind)


def listed_texts(column: Input) -> dict[str, Value | None]:
    """The texts that an input lists, each with the value that it stands for. None is missing."""
    markers = (marker for marker in column.missing if isinstance(marker, str))
    return {**dict(column.spellings), **dict.fromkeys(markers)}


class ValueReader:
    """Reads values as one input: by its type, and by the markers and spellings that it lists."""

    def __init__(self, column: Input) -> None:
        self._type = column.type
        self._listed = listed_texts(column)
        self._markers = frozenset(column.missing)
        self._booleans = boolean_levels(column) if column.type == "text" else None

    def read(self, cell: object) -> Value | None:
        plain = cell if type(cell) is str else plain_value(cell)
        if isinstance(plain, str) and self._listed:
            if plain in self._listed:
                return self._listed[plain]
            # The listed texts make a loader keep the whole column as text, its numbers too.
            if self._type == "number":
                plain = plain_number(plain)
        elif isinstance(plain, bool) and self._booleans and plain in self._booleans:
            plain = self._booleans[plain]
        value = _as_type(plain, self._type)
        return None if value in self._markers else value


def plain_number(text: str) -> float:
    if not re.fullmatch(PLAIN_NUMBER, text.strip(" \t")):
        raise Misfit.expecting("number")
    return float(text)


def _double(value: float | Real) -> float | None:
    try:
        number = float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf
    return None if math.isnan(number) else number


def _day(value: date) -> date:
    if isinstance(value, datetime) and value.tzinfo is not None:
        raise Misfit("its day depends on the time zone; convert it to local time and drop the zone")
    return date(value.year, value.month, value.day)


def iso_day(text: str) -> date:
    try:
        return _day(datetime.fromisoformat(text.strip(" \t")))
    except ValueError:
        raise Misfit("a date belongs there, and as text it must look like 2024-12-31") from None


def _numpy_day(value: np.datetime64 | np.timedelta64) -> date | None:
    if np.isnat(value):
        return None
    if isinstance(value, np.timedelta64):
        raise ForeignObject(value)
    day = value.astype("datetime64[D]").item()
    if not isinstance(day, date):
        raise Misfit("dates must lie in the years 1 to 9999")
    return day
