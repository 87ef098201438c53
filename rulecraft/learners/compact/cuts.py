"""Round thresholds. A *cut* parts the values up to it from those above it.

The cut just below a round number reads as `x >= 30` or `x < 30`, and the cut on it as `x > 30`.
"""

import math
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.ir.values import before, position_of, value_at
from rulecraft.trees import Floats

# How far a cut may stray from its quantile to be round, in bins.
_STRAY = 0.3
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


def choose_cuts(about: Input, values: Floats, mass: Floats, most: int) -> Floats:
    """Up to `most` ascending cuts, with about equal `mass` between them. No value is missing."""
    distinct, places = np.unique(values, return_inverse=True)
    first = last = np.arange(max(len(distinct) - 1, 0))
    are_quantiles = len(first) > most
    if are_quantiles:
        first, last = _windows(np.asarray(np.bincount(places, mass), np.float64), most)
    whole = is_whole(distinct)
    ends = [distinct[gaps].tolist() for gaps in (first, first + 1, last, last + 1)]
    may_shift = (are_quantiles & (first > 0) & (last < len(distinct) - 2)).tolist()
    return np.unique(
        [cut_among(about, whole, *each) for each in zip(*ends, may_shift, strict=True)]
    )


def is_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())


def _windows(mass: Floats, most: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each cut, the first and the last gap between distinct values that it may lie in.

    A value that would fill several bins counts as one, and keeps a cut right beside it.
    """
    share = mass.sum() / (most + 1)
    for _ in range(8):
        heavy = mass > share
        share = mass[~heavy].sum() / (most + 1 - heavy.sum())
    filled = np.cumsum(np.minimum(mass, share))
    places = filled[:-1] * ((most + 1) / filled[-1])
    wanted = np.arange(1, most + 1)
    first = np.searchsorted(places, wanted - _STRAY).clip(max=len(places) - 1)
    last = np.maximum(np.searchsorted(places, wanted + _STRAY) - 1, first)
    beside = np.flatnonzero(heavy[:-1] | heavy[1:])
    slots = np.rint(places[beside]).astype(np.intp).clip(1, most) - 1
    first[slots] = last[slots] = beside
    return first, last


def cut_among(
    about: Input,
    whole: bool,
    below: float,
    lowest: float,
    highest: float,
    above: float,
    may_shift: bool = False,
) -> float:
    """The roundest cut between `below` and `above`, whose inner neighbours are the other two.

    It keeps clear of both ends, to leave room for values that training did not see. A cut that
    `may_shift` is only a quantile, so to be round it may pass one of the ends.
    """
    if about.type == "boolean" or about.type == "text":
        return float(math.floor(below / 2 + above / 2))
    is_one_gap = lowest == above
    if is_one_gap and not whole and (cut := _at_a_round_end(below, above, may_shift)) is not None:
        return cut
    low, high = below * 0.75 + lowest * 0.25, above * 0.75 + highest * 0.25
    if whole:
        low, high = max(math.ceil(low), below + 1), math.ceil(high)
    if about.type == "date":
        return _roundest_day(low, high) - 1
    number = _roundest(low, high)
    cut = before(number, "number") if is_one_gap else _beside(number)
    return cut if below <= cut < above else below


def _at_a_round_end(below: float, above: float, may_shift: bool) -> float | None:
    """A cut beside one of two neighbours: `x > 0.41` reads better than `x >= 0.40995`."""
    if below == 0:
        return below  # "Any at all" is the natural reading, however wide the gap.
    places = {end: _places(end) for end in (below, above)}
    is_last_digit = above - below < 1.5 * 10.0 ** -max(places.values())
    if not (may_shift or is_last_digit):
        return None
    middle = _roundest(below * 0.75 + above * 0.25, below * 0.25 + above * 0.75)
    for end in sorted(places, key=places.__getitem__):
        # A value that 32 bits hold exactly is safe with a cut on either side.
        cut = end if end == below and _single(end) == end else _beside(end)
        if places[end] < _places(middle) and (may_shift or below <= cut < above):
            return cut
    return None


def _places(number: float) -> int:
    """The decimal places of its shortest spelling. Round tens have -1."""
    return -int(Decimal(repr(number)).normalize().as_tuple().exponent)


def _roundest(low: float, high: float) -> float:
    """The number from `low` to `high` with the fewest digits, and of those the most central."""
    middle, width = low / 2 + high / 2, high / 2 - low / 2
    if width < 1e-300:
        return high
    exponent = math.floor(math.log10(width) + math.log10(2))
    for step in (10, 5, 1):
        number = float(f"{round(middle / 10.0**exponent / step) * step}e{exponent}")
        if low <= number <= high:
            return number + 0.0
    return middle


def _roundest_day(low: float, high: float) -> float:
    """The first day of a year or else of a month, if the span holds one."""
    middle = math.ceil((low + high) / 2)
    for around in (middle, high):
        day: Any = value_at(around, "date")
        for start in (date(day.year, 1, 1), date(day.year, day.month, 1)):
            if position_of(start) >= low:
                return position_of(start)
    return float(middle)


def _beside(number: float) -> float:
    """The cut that keeps a round number on the same side as its own 32-bit rounding."""
    return number if _single(number) < number else before(number, "number")


def _single(number: float) -> float:
    return float(np.float32(number)) if abs(number) < _LARGEST_SINGLE else number


def sparing_singles(
    about: Input, cut: float, values: Floats, floor: float, ceiling: float
) -> float:
    """A cut near this one that parts no value from its rounding to 32 bits.

    It stays between `floor` and `ceiling`. If 32 bits cannot tell those apart, the cut is kept.
    """
    if about.type != "number" or not abs(cut) < _LARGEST_SINGLE / 2:
        return cut
    single = np.float32(cut)
    reach = 64 * abs(float(np.spacing(single)))
    near = np.unique(values[(values >= cut - reach) & (values <= cut + reach)])
    rounded = near.astype(np.float32).astype(np.float64)
    if ((near <= cut) == (rounded <= cut)).all():
        return cut
    # Each value and its rounding span a stretch that is closed to cuts. Try the gaps between.
    starts = np.append(np.minimum(near, rounded), cut + reach)
    stops = np.append(cut - reach, np.maximum(near, rounded))
    gaps = np.flatnonzero(stops < starts)
    for gap in gaps[np.argsort(np.maximum(stops[gaps] - cut, cut - starts[gaps]), kind="stable")]:
        below, above = float(stops[gap]), float(starts[gap])
        moved = cut_among(about, is_whole(near), below, above, below, above)
        if floor < moved < ceiling:
            return moved
    return cut
