"""Turning a test on a probability into a test on the raw score that it comes from.

`exp` may differ in its last bit from one engine to the next, and a raw score does not. The link is
monotone, so each threshold on its value is one threshold on the score.
"""

import math
import struct
from collections.abc import Callable

from rulecraft.ir.values import ValueSet

_SIGN = 2**63


def scores_where(values: ValueSet, value_at: Callable[[float], float]) -> ValueSet:
    """The scores at which a monotone function gives one of these values. None is missing."""
    lowest, highest = value_at(-math.inf), value_at(math.inf)
    crossed = [cut for cut in values.cuts if (lowest <= cut) != (highest <= cut)]
    cuts = sorted(_last_score_before(cut, value_at) for cut in crossed)
    return ValueSet.from_cuts(values.holds_position(lowest), cuts, "number")


def _last_score_before(cut: float, value_at: Callable[[float], float]) -> float:
    """Bisects the doubles in their order, which takes 64 steps."""
    side = value_at(-math.inf) <= cut
    low, high = _rank(-math.inf), _rank(math.inf)
    while high - low > 1:
        middle = (low + high) // 2
        if (value_at(_double(middle)) <= cut) == side:
            low = middle
        else:
            high = middle
    return _double(low)


def _rank(number: float) -> int:
    bits: int = struct.unpack("<Q", struct.pack("<d", number))[0]
    return bits if bits < _SIGN else _SIGN - bits


def _double(rank: int) -> float:
    number: float = struct.unpack("<d", struct.pack("<Q", rank if rank >= 0 else _SIGN - rank))[0]
    return number
