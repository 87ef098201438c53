"""Sorting the levels of a text column by a key, without a branch that depends on the keys.

Ensembles do this at every node of every tree, where a comparison sort would spend most of the
fit on mispredicted branches.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import subkernel
from rulecraft.kernels.intrinsics import bits_of, ix
from rulecraft.trees import Floats

# Up to here, counting the smaller keys for each key, with vector compares, beats a radix sort.
_FEW = 160
_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS
_CODE_BITS = 32


def sorting_room(n_levels: int) -> int:
    """The length of the scratch that `sort_levels` needs."""
    return 2 * n_levels + _DIGITS


@subkernel
def sort_levels(codes: Any, keys: Floats, count: int, order: Any, words: NDArray[np.int64]) -> None:
    """Fill `order[:count]` with the ascending `codes[:count]` in order of `keys[:count]`.

    Keys that agree to six digits count as equal, and keep their codes' order.
    """
    for index in range(count):
        bits = bits_of(keys[ix(index)] + 0.0)
        ascending = bits ^ ((bits >> 63) & (2**63 - 1))
        words[ix(index)] = ascending >> _CODE_BITS << _CODE_BITS | codes[ix(index)]
    if count <= _FEW:
        for index in range(count):
            word, below = words[ix(index)], 0
            for other in range(count):
                below += words[ix(other)] < word
            order[ix(below)] = codes[ix(index)]
        return
    source, target, places = words[:count], words[count : 2 * count], words[2 * count :]
    for shift in range(_CODE_BITS, 64, _DIGIT_BITS):
        sign = _DIGITS // 2 if shift + _DIGIT_BITS == 64 else 0
        for digit in range(_DIGITS):
            places[ix(digit)] = 0
        for word in source:
            places[ix((word >> shift) & (_DIGITS - 1) ^ sign)] += 1
        place = 0
        for digit in range(_DIGITS):
            places[ix(digit)], place = place, place + places[ix(digit)]
        for word in source:
            at = ix((word >> shift) & (_DIGITS - 1) ^ sign)
            target[ix(places[at])] = word
            places[at] += 1
        source, target = target, source
    for index in range(count):
        order[ix(index)] = source[ix(index)] & (2**_CODE_BITS - 1)
