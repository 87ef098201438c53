"""Regions of the input space: finding one where formulas hold, and a row that lies in it.

A region is a box, one value set per input. The search is complete, so finding none is a proof.
"""

import math
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import count

from rulecraft.analysis.search import Budget, OutOfBudget, search
from rulecraft.ir.logic import AllOf, Formula, Test, all_of
from rulecraft.ir.nodes import Input, InputType, Value
from rulecraft.ir.paths import Possible
from rulecraft.ir.values import DOMAINS, EVERYTHING, ValueSet, after, position_of, value_at

__all__ = [
    "Budget",
    "OutOfBudget",
    "example_row",
    "example_value",
    "find_region",
    "intersection",
    "roundings",
]

_PLAIN_DAY = position_of(date(2020, 1, 1))
_UNSEEN_TEXT = "unseen"
_LEVELS_TRIED = 100


def find_region(formulas: Iterable[Formula], within: Possible, budget: Budget) -> Possible | None:
    """A box inside `within` where all the formulas hold, or None if there is no such row.

    No input of the box can take another value without leaving `within` or relying on a
    different part of some formula. Raises `OutOfBudget`.
    """
    whole = all_of(formulas)
    parts = whole.parts if isinstance(whole, AllOf) else (whole,)
    box = intersection(within, {p.input: p.values for p in parts if isinstance(p, Test)})
    if box is None or not all(box.values()):
        return None
    choices = [part for part in parts if not isinstance(part, Test)]
    return search(choices, box, budget) if choices else box


def intersection(first: Possible, second: Possible) -> Possible | None:
    """The box that two boxes share, or None if they share no row."""
    common = first.copy()
    for name, values in second.items():
        known = common.get(name)
        if known is not None:
            values = known & values
        if not values:
            return None
        common[name] = values
    return common


def example_row(inputs: Iterable[Input], region: Possible) -> dict[str, Value | None]:
    """A natural row of a non-empty region, with a value for each of `inputs`."""
    return {c.name: example_value(c, region.get(c.name, EVERYTHING)) for c in inputs}


def example_value(column: Input, values: ValueSet) -> Value | None:
    """A natural member: if possible present, finite, short and a known level."""
    if column.type == "text":
        return _example_text(column, values)
    positions = [_example_position(*span, column.type) for span in values.spans()[:4]]
    if not positions:
        return None
    return value_at(min(positions, key=lambda p: (math.isinf(p), len(repr(p)), p < 0)), column.type)


def _example_text(column: Input, values: ValueSet) -> str | None:
    # Looking through a long list for each line of a look-up table would take quadratic time.
    for level in column.levels if values.base else column.levels[:_LEVELS_TRIED]:
        if level in values:
            return level
    if not values.base:
        return min(values.texts, default=None)
    candidates = (_UNSEEN_TEXT + (f" {n}" if n > 1 else "") for n in count(1))
    return next(text for text in candidates if text in values)


def _example_position(above: float | None, upto: float | None, kind: InputType) -> float:
    low = DOMAINS[kind][0] if above is None else after(above, kind)
    high = DOMAINS[kind][1] if upto is None else upto
    if kind != "number":
        if kind == "date" and above is None:
            return _PLAIN_DAY if upto is None else high
        return low
    if above is None and upto is None:
        return 0.0
    # Near an end that the rules name, since those are in the range of real values.
    near = roundings(high, upward=False) if above is None else roundings(low, upward=True)
    return next(number for number in near if low <= number <= high)


def roundings(number: float, upward: bool) -> Iterator[float]:
    """The number rounded one way: to a whole number, then to ever more decimals, then itself."""
    if abs(number) < 1e15:
        exact = Decimal(repr(number))
        for decimals in range(13):
            step = Decimal(1).scaleb(-decimals)
            yield float(exact.quantize(step, ROUND_CEILING if upward else ROUND_FLOOR)) + 0.0
    yield number
