"""Leaves as integers that hold their class shares.

Without arrays, looking up one class's share of a leaf is a search as long as the tree itself.
From these codes, a little arithmetic gives it back to the last bit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rulecraft.emit.sql.dialect import Dialect

BITS = 63
_WHOLE = 2**62
_LARGEST_TOTAL = 2**21
_LONGEST_QUICK_SEARCH = 3

Leaves = Sequence[tuple[float, ...]]


@dataclass(frozen=True)
class Packing:
    codes: list[int]
    shares: list[str]  # For each class, SQL in which `{0}` stands for the code.


def pack(dialect: Dialect, leaves: Leaves, bits: int = BITS) -> Packing | None:
    """None if a look-up is as quick, or if the shares do not fit. Higher bits are ignored."""
    if not dialect.has_bit_operators:
        return None
    if (
        len(leaves) <= _LONGEST_QUICK_SEARCH
        or min(map(min, leaves)) < 0
        or max(map(max, leaves)) > 1
    ):
        return None
    complements = _as_complements(dialect, leaves) if bits == BITS else None
    if complements or dialect.array:
        return complements
    return _as_counts(dialect, leaves, bits)


def _as_complements(dialect: Dialect, leaves: Leaves) -> Packing | None:
    """Two shares as one fixed-point fraction, fine enough that it and its rest round to them."""
    if len(leaves[0]) != 2:
        return None
    codes = []
    for first, second in leaves:
        near = int(first * _WHOLE) if first < second else _WHOLE - int(second * _WHOLE)
        for code in (near, near - 1, near + 1):
            if code / _WHOLE == first and (_WHOLE - code) / _WHOLE == second:
                codes.append(code)
                break
        else:
            return None
    unit = dialect.number(1 / _WHOLE)
    return Packing(codes, [f"{{0}} * {unit}", f"({_WHOLE} - {{0}}) * {unit}"])


def _as_counts(dialect: Dialect, leaves: Leaves, bits: int) -> Packing | None:
    """From its lowest bits up, a code holds a total and then a count for each class."""
    n_fields = len(leaves[0]) + 1
    limit = min(2 ** (bits // n_fields), _LARGEST_TOTAL)
    fields = []
    for shares in leaves:
        total = 1
        for share in shares:
            if round(share * total) / total != share:
                total = math.lcm(total, _denominator(share, limit))
            if total >= limit or round(share * total) / total != share:
                return None
        fields.append([total, *(round(share * total) for share in shares)])
    width = max(total for total, *_ in fields).bit_length()
    mask, one = 2**width - 1, dialect.number(1.0)
    return Packing(
        [sum(part << width * at for at, part in enumerate(parts)) for parts in fields],
        [
            f"(({{0}} >> {width * at}) & {mask}) * {one} / ({{0}} & {mask})"
            for at in range(1, n_fields)
        ],
    )


def _denominator(share: float, limit: int) -> int:
    """That of the last convergent of the share's continued fraction that is below the limit."""
    top, bottom = share.as_integer_ratio()
    earlier, last = 1, 0
    while bottom and (following := top // bottom * last + earlier) < limit:
        earlier, last, top, bottom = last, following, bottom, top % bottom
    return max(last, 1)
