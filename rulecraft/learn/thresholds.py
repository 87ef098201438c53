"""Thresholds that people can read: the shortest decimal near the middle of a gap."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecraft.ir import Input
from rulecraft.trees import Flags, Floats

# How far from the middle a threshold may lie, as a share of the gap. It is narrow so that the
# gap from 1.9 to 3 gives 2.45, as in every textbook, and not 2.5.
_SLACK = 0.01
# The powers of ten that doubles hold exactly. One multiplication or division of a whole number
# by such a power gives the double nearest to that decimal.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_SMALLEST = math.ulp(0.0)


def thresholds(low: ArrayLike, high: ArrayLike, whole: ArrayLike = False) -> Floats:
    """For each pair of finite values `low < high`, a threshold with `low <= threshold < high`.

    Where `whole` is true, as for dates and booleans, the threshold is a whole number.
    """
    below = np.atleast_1d(np.asarray(low, np.float64))
    above = np.atleast_1d(np.asarray(high, np.float64))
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
