"""Finds the boxes that may share a row with a given one, without looking at each.

A set of boxes is an integer with a bit for each, so one input is settled in a few operations.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from operator import or_

from rulecraft.ir.paths import Possible
from rulecraft.ir.values import ValueSet

# Bounds the memory of one index. Past it, cells are merged, which only adds candidates.
_MOST_BITS = 2**28
_FEWEST_CELLS = 32
_MOST_TEXTS = 256


def box_set(numbers: Iterable[int], size: int) -> int:
    flags = bytearray(size // 8 + 1)
    for number in numbers:
        flags[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(flags, "little")


class BoxIndex:
    def __init__(self, boxes: Sequence[Possible]) -> None:
        self._size = len(boxes)
        bounded: dict[str, dict[ValueSet, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, box in enumerate(boxes):
            for name, values in box.items():
                bounded[name][values].append(number)
        cells = max(_FEWEST_CELLS, _MOST_BITS // max(1, len(boxes) * len(bounded)))
        self._axes = {name: _Axis(sets, len(boxes), cells) for name, sets in bounded.items()}

    def meeting(self, box: Possible, before: int | None = None, without: int = 0) -> Iterator[int]:
        """The numbers, rising and below `before`, of all boxes that meet `box` and a few more."""
        found = ((1 << (self._size if before is None else before)) - 1) & ~without
        for name, values in box.items():
            if found and name in self._axes:
                found &= self._axes[name].meeting(values)
        while found:
            lowest = found & -found
            yield lowest.bit_length() - 1
            found ^= lowest


class _Axis:
    """The boxes by what they allow of one input. An ordered set counts from end to end."""

    def __init__(self, sets: dict[ValueSet, list[int]], size: int, most_cells: int) -> None:
        self._size, self._most_cached = size, most_cells
        self._cache: dict[ValueSet, int] = {}
        self._free = ((1 << size) - 1) ^ self._bits(sets.values())
        self._missing = self._bits(boxes for values, boxes in sets.items() if values.missing)
        self._open = self._bits(boxes for values, boxes in sets.items() if values.base)
        self._edges = _edges(sets, most_cells)
        self._listing: dict[str, list[list[int]]] = defaultdict(list)
        starts: list[list[list[int]]] = [[] for _ in range(len(self._edges) + 1)]
        ends: list[list[list[int]]] = [[] for _ in starts]
        for values, boxes in sets.items():
            for text in values.texts:
                self._listing[text].append(boxes)
            if values.with_missing(False):
                first, last = self._cells(values)
                starts[first].append(boxes)
                ends[last].append(boxes)
        self._started_by: list[int] = list(accumulate(map(self._bits, starts), or_))
        self._ending_from: list[int] = list(accumulate(map(self._bits, reversed(ends)), or_))[::-1]

    def meeting(self, values: ValueSet) -> int:
        found = self._cache.get(values)
        if found is None:
            found = self._free | self._present(values) | (self._missing if values.missing else 0)
            if len(self._cache) < self._most_cached:
                self._cache[values] = found
        return found

    def _present(self, values: ValueSet) -> int:
        if not values.with_missing(False):
            return 0
        if not values.texts or (values.base and len(self._listing) > _MOST_TEXTS):
            first, last = self._cells(values)
            return self._started_by[last] & self._ending_from[first]
        found = self._open if values.base else 0
        for text in self._listing.keys() - values.texts if values.base else values.texts:
            found |= self._open ^ self._bits(self._listing.get(text, ()))
        return found

    def _cells(self, values: ValueSet) -> tuple[int, int]:
        cuts, edges = values.cuts, self._edges
        if not cuts:
            return 0, len(edges)
        open_above = values.base != (len(cuts) % 2 == 1)
        first = 0 if values.base else bisect_right(edges, cuts[0])
        return first, len(edges) if open_above else bisect_left(edges, cuts[-1])

    def _bits(self, groups: Iterable[list[int]]) -> int:
        return box_set(chain.from_iterable(groups), self._size)


def _edges(sets: dict[ValueSet, list[int]], most: int) -> list[float]:
    """The cuts that bound the most boxes, as those near a tree's root do, and an even spread."""
    uses: Counter[float] = Counter()
    for values, boxes in sets.items():
        for cut in values.cuts:
            uses[cut] += len(boxes)
    cuts = sorted(uses)
    if len(cuts) <= most:
        return cuts
    busiest = [cut for cut, _ in uses.most_common(most // 2)]
    return sorted({*busiest, *cuts[:: 2 * len(cuts) // most + 1]})
