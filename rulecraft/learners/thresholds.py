"""Thresholds that people can read: the shortest decimal near the middle of a gap."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecraft.ir import Input
from rulecraft.trees import Flags, Floats, float32_gap, spares_float32

# How far from the middle a threshold may lie, as a share of the gap. It is narrow so that the
# gap from 1.9 to 3 gives 2.45, as in every textbook, and not 2.5.
_SLACK = 0.01
# The powers of ten that doubles hold exactly. One multiplication or division of a whole number
# by such a power gives the double nearest to that decimal.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_SMALLEST = math.ulp(0.0)
# At least four steps between float32 numbers, as a share of their size.
_FLOAT32_STEPS = 2.0**-21
_TINIEST_FLOAT32 = 2.0**-147


def thresholds(low: ArrayLike, high: ArrayLike, whole: ArrayLike = False) -> Floats:
    """For each pair of finite values `low < high`, a threshold with `low <= threshold < high`.

    Where `whole` is true, as for dates and booleans, the threshold is a whole number. It also
    keeps the 32-bit rounding of each value on that value's side, if any threshold can.
    """
    below = np.atleast_1d(np.asarray(low, np.float64))
    above = np.atleast_1d(np.asarray(high, np.float64))
    found = _near_middle(below, above, whole)
    # Only in a gap of a few float32 steps can the middle be too near an end.
    at = np.flatnonzero(above / 2 - below / 2 <= np.abs(found) * _FLOAT32_STEPS + _TINIEST_FLOAT32)
    if len(at):
        at = at[~spares_float32(found[at], below[at], above[at])]
        is_whole = np.broadcast_to(whole, found.shape)[at]
        found[at] = _near_middle(*float32_gap(below[at], above[at]), is_whole)
    return found


def thresholds_sparing(cuts: Floats, values: ArrayLike) -> Floats:
    """Cuts that part the `values` as these do, and part none of them from its 32-bit rounding.

    A cut at fault moves off the value by half the column's finest step: from 0.6 to 0.65, in a
    column with one decimal. So new values with as many decimals keep their sides too.
    """
    distinct = np.unique(np.asarray(values, np.float64))
    distinct = distinct[np.isfinite(distinct)]
    if len(distinct) < 2:
        return cuts
    # Gap `i` lies below `distinct[i]`. The gaps at the two ends are open, and so never at fault.
    lows, highs = np.full((2, len(distinct) + 1), [[-np.inf], [np.inf]])
    lows[1:-1], highs[1:-1] = float32_gap(distinct[:-1], distinct[1:])
    gaps = distinct.searchsorted(cuts, "right")
    at = np.flatnonzero((cuts < lows[gaps]) | (cuts >= highs[gaps]))
    low, high, faulty = lows[gaps[at]], highs[gaps[at]], cuts[at]
    step = np.maximum(2 * np.diff(distinct / 2).min(), np.abs(faulty) * _FLOAT32_STEPS)
    moved = cuts.copy()
    moved[at] = _near_middle(
        np.where(faulty < low, low, np.maximum(low, np.nextafter(high - step, -np.inf))),
        np.where(faulty < low, np.minimum(high, np.nextafter(low + step, np.inf)), high),
        False,
    )
    return moved


def _near_middle(below: Floats, above: Floats, whole: ArrayLike) -> Floats:
    middle = below / 2 + above / 2  # Halved first: the sum could overflow.
    reach = np.maximum((above / 2 - below / 2) * (2 * _SLACK), _SMALLEST)
    # At these places at most one decimal is in reach, and any shorter one would be that same
    # number. With one place more, the nearest decimal is always in reach.
    places = -np.ceil(np.log10(2 * reach)).astype(np.int64)
    short = _rounded(middle, places)
    result = np.where(np.abs(short - middle) <= reach, short, _rounded(middle, places + 1))
    result = np.where(np.asarray(whole), np.floor(middle), result)
    return np.where((below <= result) & (result < above), result, below) + 0.0


def whole_valued(inputs: Sequence[Input]) -> Flags:
    """For each input, whether its thresholds must be whole numbers."""
    return np.array([column.type != "number" for column in inputs], np.bool_)


def _rounded(values: Floats, places: NDArray[np.int64]) -> Floats:
    """Python's `round` over arrays. NumPy's own is not exact."""
    size = np.abs(places)
    power = _POWERS.take(size, mode="clip")
    fractional = places > 0
    up, down = np.where(fractional, power, 1.0), np.where(fractional, 1.0, power)
    digits = np.rint(values * up / down)
    inexact = np.flatnonzero((size >= len(_POWERS)) | (np.abs(digits) >= 2.0**52))
    digits[inexact] = 0.0
    result: Floats = digits / up * down
    if len(inexact):
        result[inexact] = list(map(_round, values[inexact].tolist(), places[inexact].tolist()))
    return result


def _round(value: float, places: int) -> float:
    try:
        return round(value, places)
    except OverflowError:
        return value
