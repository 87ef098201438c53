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
from numpy.typing import NDArray

from rulecraft.importers.limits import check_listed
from rulecraft.ir import InputType
from rulecraft.ir.values import ValueSet
from rulecraft.trees import Floats

Key = float | str

_INFINITY = int(np.float64(np.inf).view(np.int64))
# Where float32 would continue, if it did not overflow.
_BEYOND_FLOAT32 = 2.0**128


@dataclass(frozen=True)
class Monotone:
    """A function that never decreases, and that keeps a missing value missing.

    `highest` gives for each cut the largest input whose result is not above it, or NaN.
    """

    highest: Callable[[Floats], Floats]

    @staticmethod
    def of(function: Callable[[Floats], NDArray[np.generic]]) -> "Monotone":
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
            kept = [cut for cut in moved[start:stop] if cut == cut]
            base = values.base != ((stop - start - len(kept)) % 2 == 1)
            pulled.append(ValueSet.from_cuts(base, kept, "number").with_missing(values.missing))
        return pulled


def highest_input(function: Callable[[Floats], NDArray[np.generic]], cuts: Floats) -> Floats:
    """Bisect over the doubles in their order. Inverting by algebra would round differently."""
    low = np.full(len(cuts), -_INFINITY - 1)  # Just outside the infinities lie NaNs.
    high = np.full(len(cuts), _INFINITY + 1)
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            below = np.less_equal(function(_double_at(middle)), cuts)
            low, high = np.where(below, middle, low), np.where(below, high, middle)
    return _double_at(low)


def _double_at(rank: NDArray[np.int64]) -> Floats:
    doubles: Floats = np.copysign(np.abs(rank).view(np.float64), rank)
    return doubles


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

Step = Monotone | Replace | Lookup | Expect | Sparse
