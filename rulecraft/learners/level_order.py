"""Putting the levels of a text column in an order among whose prefixes a good subset lies.

With levels in order of their mean, or of one class's share of two, the best subset is a prefix
(Breiman et al., 1984). With more classes, the order is along the first principal component of the
levels' class shares (Coppersmith, Hong and Hosking, 1999), which `power_step` estimates.

Learners sort levels at every node, where a comparison sort would spend most of the fit on
mispredicted branches. So no branch of `sort_levels` depends on the keys.
"""

from typing import Any

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import bits_of, ix
from rulecraft.kernels.pointers import Pointer, address
from rulecraft.kernels.vectors import LANES, load, repeat, store, where

# Up to here, counting the smaller keys for each key, with vector compares, beats a radix sort.
_FEW = 160
_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS
_CODE_BITS = 32


def sorting_room(n_levels: int) -> int:
    """The length of the scratch that `sort_levels` needs."""
    return 2 * n_levels + _DIGITS


@inlined
def power_step(
    entries: Any,
    n_entries: int,
    weights: Any,
    n_levels: int,
    scale: float,
    direction: Any,
    keys: Any,
) -> float:
    """One step of power iteration. It replaces `keys` by the levels' places along a new direction.

    `entries` is the sparse matrix of weights by level and class, as three arrays: the level, the
    class and the weight. `weights` holds each level's total. `direction` has an item per class. It
    must start as what centres the keys: minus their weighted mean, times the class's weight.

    The new keys are multiplied by `scale`. Returns their sum, weighted by `weights`.
    """
    levels, classes, sums = entries
    for entry in range(n_entries):
        direction[classes[entry]] += keys[levels[entry]] * sums[entry]
    for level in range(n_levels):
        keys[level] = 0.0
    for entry in range(n_entries):
        keys[levels[entry]] += direction[classes[entry]] * sums[entry]
    total = 0.0
    for level in range(n_levels):
        total += keys[level] * scale
        keys[level] = keys[level] * scale / weights[level]
    return total


@inlined
def sort_levels(codes: Any, keys: Any, count: int, order: Any, scratch: Any) -> None:
    """Fill `order[:count]` with the ascending `codes[:count]` in order of `keys[:count]`.

    Keys that agree to six digits count as equal, and keep their codes' order. So measure them
    from the node's mean. The arrays may be pointers.
    """
    words = address(scratch, 0)
    for index in range(count):
        bits = bits_of(keys[ix(index)] + 0.0)
        ascending = bits ^ ((bits >> 63) & (2**63 - 1))
        words[index] = ascending >> _CODE_BITS << _CODE_BITS | codes[ix(index)]
    if count > _FEW:
        _radix_sort(words, count)
        for index in range(count):
            order[ix(index)] = words[index] & (2**_CODE_BITS - 1)
        return
    places = address(words, count + LANES)
    for first in range(0, count, LANES):
        block, below = load(words, first), repeat(0)
        for other in range(count):
            below = where(block > words[other], below + 1, below)
        store(places, first, below)
    for index in range(count):
        order[ix(places[index])] = codes[ix(index)]


@subkernel
def _radix_sort(words: Pointer, count: int) -> None:
    """By the upper halves. An even number of passes leaves the words where they were."""
    source, target, places = words, address(words, count), address(words, 2 * count)
    for shift in range(_CODE_BITS, 64, _DIGIT_BITS):
        sign = _DIGITS // 2 if shift + _DIGIT_BITS == 64 else 0
        for digit in range(_DIGITS):
            places[digit] = 0
        for index in range(count):
            places[(source[index] >> shift) & (_DIGITS - 1) ^ sign] += 1
        place = 0
        for digit in range(_DIGITS):
            places[digit], place = place, place + places[digit]
        for index in range(count):
            digit = (source[index] >> shift) & (_DIGITS - 1) ^ sign
            target[places[digit]] = source[index]
            places[digit] += 1
        source, target = target, source
