"""The algebra of value sets: which values of one input a test lets through.

Numbers, dates and booleans are all *positions* on one line of doubles: the number itself, days
since 1970-01-01, and 0 or 1. Sets are canonical, so equal sets compare equal.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import accumulate, pairwise
from operator import sub

from rulecraft.ir.nodes import InputType, Node, Value

_EPOCH = date(1970, 1, 1).toordinal()
# The lowest and highest position of each ordered type.
DOMAINS: dict[InputType, tuple[float, float]] = {
    "number": (-math.inf, math.inf),
    "boolean": (0.0, 1.0),
    "date": (float(date.min.toordinal() - _EPOCH), float(date.max.toordinal() - _EPOCH)),
}
_TYPES: dict[type, InputType] = {float: "number", str: "text", bool: "boolean", date: "date"}
_NO_TEXTS: frozenset[str] = frozenset()
# More tests than this on one input are a look-up table, which is not worked through one by one.
LONGEST_LIST = 32


def type_of(value: Value) -> InputType:
    return _TYPES[type(value)]


def position_of(value: Value) -> float:
    if isinstance(value, date):
        return float(value.toordinal() - _EPOCH)
    return float(value) + 0.0  # Adding zero turns -0.0 into 0.0.


def value_at(position: float, kind: InputType) -> Value:
    if kind == "date":
        return date.fromordinal(int(position) + _EPOCH)
    return bool(position) if kind == "boolean" else position


def before(position: float, kind: InputType) -> float:
    return math.nextafter(position, -math.inf) + 0.0 if kind == "number" else position - 1


def after(position: float, kind: InputType) -> float:
    return math.nextafter(position, math.inf) + 0.0 if kind == "number" else position + 1


class ValueSet(Node, frozen=True):
    """A set of values of one input, which may include `missing`.

    For an ordered type, `base` says whether the lowest value is a member, and membership flips
    just above each of the sorted `cuts`: `x <= 3` is `ValueSet(True, (3.0,))`. For text, `base`
    says whether an unlisted text is a member, and `texts` are the exceptions.
    """

    base: bool
    cuts: tuple[float, ...] = ()
    texts: frozenset[str] = _NO_TEXTS
    missing: bool = False

    @staticmethod
    def from_cuts(base: bool, cuts: Iterable[float], kind: InputType) -> ValueSet:
        """The canonical set for sorted cuts that may repeat, or lie outside or between values."""
        lowest, highest = DOMAINS[kind]
        kept: list[float] = []
        for cut in cuts:
            if cut < lowest:
                base = not base
            elif cut < highest:
                cut = cut + 0.0 if kind == "number" else float(math.floor(cut))
                if kept and kept[-1] == cut:
                    kept.pop()
                else:
                    kept.append(cut)
        return ValueSet(base, tuple(kept))

    @staticmethod
    def of(values: Iterable[Value]) -> ValueSet:
        """Exactly these values, which share a type."""
        distinct = set(values)
        texts = frozenset(value for value in distinct if isinstance(value, str))
        if len(texts) == len(distinct):
            return ValueSet(False, (), texts)
        kind = type_of(next(iter(distinct)))
        points = sorted(map(position_of, distinct))
        cuts = [cut for point in points for cut in (before(point, kind), point)]
        if points[0] == -math.inf:  # Nothing lies below it, so there is no cut to open at.
            return ValueSet.from_cuts(True, cuts[1:], kind)
        return ValueSet.from_cuts(False, cuts, kind)

    def __bool__(self) -> bool:
        return self.base or self.missing or bool(self.cuts) or bool(self.texts)

    def __contains__(self, value: Value | None) -> bool:
        if value is None:
            return self.missing
        if isinstance(value, str):
            return self.base != (value in self.texts)
        return self.holds_position(position_of(value))

    def holds_position(self, position: float) -> bool:
        return self.base != (bisect_left(self.cuts, position) % 2 == 1)

    def __invert__(self) -> ValueSet:
        return ValueSet(not self.base, self.cuts, self.texts, not self.missing)

    def __and__(self, other: ValueSet) -> ValueSet:
        base, missing = self.base and other.base, self.missing and other.missing
        if self.texts or other.texts:
            return ValueSet(base, (), _common_texts(self, other), missing)
        if not self.cuts:
            return ValueSet(base, other.cuts if self.base else (), _NO_TEXTS, missing)
        if not other.cuts:
            return ValueSet(base, self.cuts if other.base else (), _NO_TEXTS, missing)
        return ValueSet(base, _common_cuts(self, other), _NO_TEXTS, missing)

    def __or__(self, other: ValueSet) -> ValueSet:
        return ~(~self & ~other)

    def __sub__(self, other: ValueSet) -> ValueSet:
        return self & ~other

    def __le__(self, other: ValueSet) -> bool:
        return not self - other

    def with_missing(self, missing: bool) -> ValueSet:
        return ValueSet(self.base, self.cuts, self.texts, missing)

    def spans(self) -> list[tuple[float | None, float | None]]:
        """An ordered set as runs `above < x <= upto`, where None is an open end."""
        edges: list[float | None] = [None, *self.cuts, None]
        return list(pairwise(edges))[0 if self.base else 1 :: 2]


EVERYTHING = ValueSet(True, missing=True)
NOTHING = ValueSet(False)
PRESENT = ValueSet(True)
MISSING = ValueSet(False, missing=True)


def union(sets: Sequence[ValueSet]) -> ValueSet:
    """By halves: one at a time is quadratic in a long `x = 1 or x = 2 or …`."""
    if len(sets) < 2:
        return sets[0] if sets else NOTHING
    return union(sets[: len(sets) // 2]) | union(sets[len(sets) // 2 :])


def left_in_turn(sets: Sequence[ValueSet], start: ValueSet = EVERYTHING) -> list[ValueSet]:
    """For tests of one input that are tried in order, what is left of `start` at each one's turn.

    In a look-up table that would be of quadratic size. There the last is exact, and each of the
    others lacks only those of its own values that earlier tests took.
    """
    if len(sets) <= LONGEST_LIST:
        return list(accumulate(sets, sub, initial=start))[:-1]
    levels = [list(sets)]
    while len(level := levels[-1]) > 2:
        levels.append([union(level[at : at + 2]) for at in range(0, len(level), 2)])
    # From the halves down to the single sets: what each part shares with all that is before it.
    taken = [NOTHING]
    for level in reversed(levels):
        taken = [
            (taken[at // 2] | level[at - 1] if at % 2 else taken[at // 2]) & values
            for at, values in enumerate(level)
        ]
    return [*(start - values for values in taken[:-1]), start - union(sets[:-1])]


def _common_texts(a: ValueSet, b: ValueSet) -> frozenset[str]:
    if not (a.texts and b.texts):  # Spares a copy of a long list.
        return a.texts or b.texts if (b if a.texts else a).base else _NO_TEXTS
    if a.base:
        return a.texts | b.texts if b.base else b.texts - a.texts
    return a.texts - b.texts if b.base else a.texts & b.texts


def _common_cuts(a: ValueSet, b: ValueSet) -> tuple[float, ...]:
    # Copies the runs of the longer set that lie in each span of the shorter one.
    if len(a.cuts) < len(b.cuts):
        a, b = b, a
    common: list[float] = []
    edges = b.cuts
    for index in range(-1 if b.base else 0, len(edges), 2):
        first = 0
        if index >= 0:
            first = bisect_left(a.cuts, edges[index])
            if first < len(a.cuts) and a.cuts[first] == edges[index]:
                first += 1
            if a.base != (first % 2 == 1):
                common.append(edges[index])
        if index + 1 == len(edges):
            common += a.cuts[first:]
        else:
            last = bisect_left(a.cuts, edges[index + 1])
            common += a.cuts[first:last]
            if a.base != (last % 2 == 1):
                common.append(edges[index + 1])
    return tuple(common)
