"""What happens to one value on its way from a raw column to a tree, and how to undo it.

A step's `pull` takes sets of outputs and gives, exactly, the sets of inputs that lead to them.
Booleans and dates are positions here, as in `ir.values`.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecraft.importers.limits import check_listed
from rulecraft.ir import InputType
from rulecraft.ir.values import ValueSet
from rulecraft.trees import Flags, Floats

Key = float | str
Function = Callable[[Floats], NDArray[np.generic]]
Ranks = NDArray[np.int64]  # The places of doubles in their order, counted from zero.

_INFINITY = int(np.float64(np.inf).view(np.int64))
# Where float32 would continue, if it did not overflow.
_BEYOND_FLOAT32 = 2.0**128
# The doubles on each side of a crossing that are searched for further ones.
_NEIGHBOURS = 64
_CUTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Monotone:
    """A function that never decreases, and that keeps a missing value missing.

    `highest` gives for each cut the largest input whose result is not above it, or NaN.
    """

    highest: Callable[[Floats], Floats]

    @staticmethod
    def of(function: Function) -> "Monotone":
        return Monotone(partial(highest_input, function))

    def pull(self, sets: list[ValueSet]) -> list[ValueSet]:
        cuts = np.array([cut for values in sets for cut in values.cuts], np.float64)
        if not len(cuts):
            return sets
        with np.errstate(all="ignore"):
            moved = (self.highest(cuts) + 0.0).tolist()
        pulled, stop = [], 0
        for values in sets:
            start, stop = stop, stop + len(values.cuts)
            if stop - start == 1 and moved[start] < math.inf:
                pulled.append(ValueSet(values.base, (moved[start],), missing=values.missing))
                continue
            # NaN marks a cut below every result. It vanishes, and flips the side of the lowest.
            kept = [cut for cut in moved[start:stop] if not math.isnan(cut)]
            base = values.base != ((stop - start - len(kept)) % 2 == 1)
            pulled.append(ValueSet.from_cuts(base, kept, "number").with_missing(values.missing))
        return pulled


def highest_input(function: Function, cuts: Floats) -> Floats:
    """Bisect over the doubles in their order. Inverting by algebra would round differently."""
    low = np.full(len(cuts), -_INFINITY - 1)  # Just outside the infinities lie NaNs.
    high = np.full(len(cuts), _INFINITY + 1)
    return _double_at(_last_holding(lambda x: np.less_equal(function(x), cuts), low, high))


def _last_holding(holds: Callable[[Floats], Flags], low: Ranks, high: Ranks) -> Ranks:
    """Between ranks where a test holds and where it fails, the last one where it holds."""
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            held = holds(_double_at(middle))
            low, high = np.where(held, middle, low), np.where(held, high, middle)
    return low


def _double_at(rank: Ranks) -> Floats:
    doubles: Floats = np.copysign(np.abs(rank).view(np.float64), rank)
    return doubles


def _rank_of(doubles: Floats) -> Ranks:
    ranks: Ranks = np.abs(doubles).view(np.int64) * np.where(doubles < 0, -1, 1)
    return ranks


@dataclass(frozen=True, eq=False)
class NearlyMonotone:
    """A rising function whose rounding may make it dip by a last digit, as a logarithm's can.

    Its result may then cross a cut more than once. Every crossing is found that lies among the
    doubles next to one of them, or between two `knots`, where the formula changes.
    """

    function: Function
    knots: ArrayLike = ()

    def pull(self, sets: list[ValueSet]) -> list[ValueSet]:
        cuts = np.unique([cut for values in sets for cut in values.cuts])
        crossings: dict[float, list[float]] = {}
        with np.errstate(all="ignore"):
            lowest = float(self._at(np.array([-np.inf]))[0])
            for first in range(0, len(cuts), _CUTS_AT_ONCE):
                crossings |= self._crossings(cuts[first : first + _CUTS_AT_ONCE])
        starts_above = {cut: lowest > cut for cut in crossings}
        pulled = []
        for values in sets:
            base = values.base != (sum(starts_above[cut] for cut in values.cuts) % 2 == 1)
            moved = sorted(place for cut in values.cuts for place in crossings[cut])
            pulled.append(ValueSet.from_cuts(base, moved, "number").with_missing(values.missing))
        return pulled

    def _at(self, values: Floats) -> Floats:
        return self.function(values).astype(np.float64)

    def _crossings(self, cuts: Floats) -> dict[float, list[float]]:
        """For each of the sorted cuts, the inputs just after which the result changes sides."""
        found = highest_input(self._at, cuts)
        near = _rank_of(found[~np.isnan(found)])[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS)
        knots = _rank_of(np.asarray(self.knots, np.float64))[:, None] + np.arange(-1, 2)
        probes = np.concatenate([near.ravel(), knots.ravel(), [-_INFINITY, _INFINITY]])
        probes = np.unique(probes.clip(-_INFINITY, _INFINITY))
        # Between two neighbouring probes, the result crosses the cuts that lie between theirs.
        n_below = np.searchsorted(cuts, self._at(_double_at(probes)))
        counts = np.abs(np.diff(n_below))
        gaps = np.repeat(np.arange(len(counts)), counts)
        within_gap = np.arange(len(gaps)) - np.repeat(np.cumsum(counts) - counts, counts)
        crossed = cuts[np.minimum(n_below[gaps], n_below[gaps + 1]) + within_gap]
        rises = n_below[gaps] < n_below[gaps + 1]
        places = _last_holding(
            lambda x: (self._at(x) <= crossed) == rises, probes[gaps], probes[gaps + 1]
        )
        crossings: dict[float, list[float]] = {cut: [] for cut in cuts.tolist()}
        for cut, place in zip(crossed.tolist(), _double_at(places).tolist(), strict=True):
            crossings[cut].append(place)
        return crossings


@dataclass(frozen=True)
class Undefined:
    """The next function gives NaN for these values, so they go on as missing."""

    outside: ValueSet

    def pull(self, sets: list[ValueSet]) -> list[ValueSet]:
        return [s | self.outside if s.missing else s - self.outside for s in sets]


def _highest_before_float32(cuts: Floats) -> Floats:
    # Nearly every split passes through this cast, so it has a closed form: the midpoint between
    # two float32 values, or the double below it where the tie rounds up.
    nearest = cuts.astype(np.float32)
    below = np.where(nearest > cuts, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    ends = np.array([below, np.nextafter(below, np.float32(np.inf))], np.float64)
    middle = ends.clip(-_BEYOND_FLOAT32, _BEYOND_FLOAT32).sum(axis=0) / 2
    rounds_down = middle.astype(np.float32) <= below
    highest: Floats = np.where(rounds_down, middle, np.nextafter(middle, -np.inf))
    return highest


FLOAT32 = Monotone(_highest_before_float32)


@dataclass(frozen=True)
class Replace:
    """One value becomes another. None is missing, so an imputer replaces None."""

    old: Key | None
    new: Key | None
    made_up: bool = False  # Whether `new` is a constant, and not a value from the data.

    def pull(self, sets: list[ValueSet]) -> list[ValueSet]:
        if self.old is None:
            return [values.with_missing(self.new in values) for values in sets]
        old = ValueSet.of([self.old])
        return [values | old if self.new in values else values - old for values in sets]


@dataclass(frozen=True)
class Lookup:
    """Each key in `table` gives its number, and any other gives `other`. None is missing."""

    table: Mapping[Key, float | None]
    other: float | None
    missing: float | None

    @cached_property
    def _by_result(self) -> tuple[list[float], list[Key], list[Key]]:
        """The sorted results, their keys, and the keys whose result is missing."""
        pairs = sorted((result, key) for key, result in self.table.items() if result is not None)
        lost = [key for key, result in self.table.items() if result is None]
        return [result for result, _ in pairs], [key for _, key in pairs], lost

    def pull(self, sets: list[ValueSet]) -> list[ValueSet]:
        pulled, listed = [], 0
        for values in sets:
            takes_others = self.other in values
            keys = self._keys_in(~values if takes_others else values)
            listed += len(keys)
            check_listed(listed)
            exceptions = ValueSet.of(keys)
            taken = ~exceptions if takes_others else exceptions
            pulled.append(taken.with_missing(self.missing in values))
        return pulled

    def _keys_in(self, values: ValueSet) -> list[Key]:
        results, keys, lost = self._by_result
        edges = [0, *(bisect_right(results, cut) for cut in values.cuts), len(keys)]
        runs = range(0 if values.base else 1, len(edges) - 1, 2)
        inside = chain.from_iterable(keys[edges[at] : edges[at + 1]] for at in runs)
        return [*inside, *lost] if values.missing else list(inside)


@dataclass(frozen=True, eq=False)
class Expect:
    """Changes nothing, but says what type the value has here, and which values are known."""

    kind: InputType
    known: Sequence[Key] = ()

    def pull(self, sets: list[ValueSet]) -> list[ValueSet]:
        return sets


@dataclass(frozen=True)
class Sparse:
    """From here on the value is in a sparse matrix, which does not store a zero."""

    def pull(self, sets: list[ValueSet]) -> list[ValueSet]:
        return sets


NUMBER = Expect("number")
SPARSE = Sparse()

Computation = Monotone | NearlyMonotone | Undefined
Step = Computation | Replace | Lookup | Expect | Sparse
