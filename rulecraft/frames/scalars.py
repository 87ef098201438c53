"""What one Python value means as an input. Generated Python reads values by the same rules."""

import math
from datetime import date, datetime
from decimal import Decimal
from numbers import Real

import numpy as np

from rulecraft.ir.nodes import InputType, Value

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


def typed_value(value: object, kind: InputType) -> Value | None:
    """The value as an input of this type, or None if it is missing."""
    plain = value if type(value) is str else plain_value(value)
    if isinstance(plain, str):
        if kind == "text":
            return plain
        if kind == "date":
            return _iso_day(plain)
    elif isinstance(plain, float | bool):
        if kind == "number":
            return float(plain)
        if kind == "boolean" and plain in (0, 1):
            return bool(plain)
    elif plain is None or kind == "date":
        return plain
    raise Misfit.expecting(kind)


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


def _iso_day(text: str) -> date:
    try:
        return _day(datetime.fromisoformat(text))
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
