"""A forest's leaves as integers that hold their class counts, for engines that have no arrays.

There, looking up one class's share of a leaf is a search as long as the tree. Shares that are
exactly `count / total` come back from the integer with a shift and a division.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_BITS = 63
_LARGEST_TOTAL = 2**21


@dataclass(frozen=True)
class Packing:
    """From its lowest bits up, a code holds the total and then each count, `width` bits apiece."""

    codes: list[int]
    width: int
    n_classes: int

    def shares(self, code: str, one: str) -> list[str]:
        mask = 2**self.width - 1
        return [
            f"(({code} >> {self.width * field}) & {mask}) * {one} / ({code} & {mask})"
            for field in range(1, self.n_classes + 1)
        ]


def pack(leaves: Sequence[tuple[float, ...]]) -> Packing | None:
    """None unless every share is a ratio of small enough integers, to the last bit."""
    n_classes = len(leaves[0])
    limit = min(2 ** (_BITS // (n_classes + 1)), _LARGEST_TOTAL)
    fields = []
    for shares in leaves:
        total = 1
        for share in shares:
            if not 0 <= share <= 1:
                return None
            if round(share * total) / total != share:
                total = math.lcm(total, _denominator(share, limit))
            if total >= limit or round(share * total) / total != share:
                return None
        fields.append([total, *(round(share * total) for share in shares)])
    width = max(total for total, *_ in fields).bit_length()
    codes = [sum(part << width * at for at, part in enumerate(parts)) for parts in fields]
    return Packing(codes, width, n_classes)


def _denominator(share: float, limit: int) -> int:
    """That of the last convergent of the share's continued fraction that is below the limit."""
    top, bottom = share.as_integer_ratio()
    earlier, last = 1, 0
    while bottom and (following := top // bottom * last + earlier) < limit:
        earlier, last, top, bottom = last, following, bottom, top % bottom
    return max(last, 1)
