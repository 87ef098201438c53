"""Checks on the value of a setting. Each raises a ParameterError that begins with its name."""

import math
from collections.abc import Collection, Mapping, Set
from numbers import Integral, Real
from typing import Any, NoReturn

from rulecraft.errors import ParameterError


def refuse(name: str, value: object, expected: str) -> NoReturn:
    raise ParameterError(f"{name} must be {expected}, not {value!r}.")


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    """Whether this is a finite number. Booleans are not."""
    finite = isinstance(value, Real) and (is_whole(value) or math.isfinite(value))
    return finite and not isinstance(value, bool)


def check_whole(
    name: str, value: Any, minimum: int, maximum: int | None = None, *, optional: bool = False
) -> None:
    """A whole number in a closed range; with `optional`, None too."""
    if optional and value is None:
        return
    # Kernels hold settings in 64 bits.
    if not is_whole(value) or not minimum <= value <= (2**62 if maximum is None else maximum):
        span = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        refuse(name, value, _or_none(f"a whole number {span}", optional))


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float = -math.inf,
    above: float = -math.inf,
    at_most: float = math.inf,
    below: float = math.inf,
    optional: bool = False,
) -> None:
    """A finite number within the bounds that are given; with `optional`, None too."""
    if optional and value is None:
        return
    if not (is_number(value) and at_least <= value <= at_most and above < value < below):
        bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
        span = " and ".join(f"{word} {at:g}" for word, at in bounds.items() if math.isfinite(at))
        expected = f"a number that is {span}" if span else "a number"
        refuse(name, value, _or_none(expected, optional))


def _or_none(expected: str, optional: bool) -> str:
    return f"None or {expected}" if optional else expected


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        refuse(name, value, "one of " + ", ".join(map(repr, choices)))


def is_flag(value: object) -> bool:
    import numpy as np

    return isinstance(value, bool | np.bool_)


def check_flag(name: str, value: object) -> None:
    if not is_flag(value):
        refuse(name, value, "True or False")


def check_rows(name: str, value: Any, minimum: int) -> None:
    """A number of rows: a whole number, or a float that is a share of the training rows."""
    if not (value >= minimum if is_whole(value) else is_number(value) and 0 < value <= 1):
        refuse(name, value, f"a whole number of at least {minimum}, or a share from 0 to 1")


def check_monotonic(value: Any) -> None:
    """The form of `monotonic_cst`. `learn.monotonic` holds it against the table."""
    if value is None:
        return
    is_named = isinstance(value, Mapping) and all(isinstance(name, str) for name in value)
    is_listed = isinstance(value, Collection) and not isinstance(value, str | Mapping | Set)
    items = value.values() if is_named else value
    if not ((is_named or is_listed) and all(is_number(i) and i in (-1, 0, 1) for i in items)):
        expected = "None, a list with -1, 0 or 1 for each column, or a mapping from names to those"
        refuse("monotonic_cst", value, expected)
