"""The operations that define one variable from others, on single values and on sets of them.

A state holds the values that each variable can still have. `forward` and `backward` may keep too
many values, but never drop one that a real row has. On single values, `forward` is exact.
"""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rulecraft.analysis.solver import intervals
from rulecraft.analysis.solver.intervals import (
    LINE,
    Interval,
    Point,
    by_sign,
    corners,
    enclosing,
    few_runs,
    hull,
    set_of,
    sign_of,
    widened,
)
from rulecraft.ir import InputType
from rulecraft.ir.logic import Test
from rulecraft.ir.values import MISSING, PRESENT, ValueSet

State = Mapping[str, ValueSet]
Points = Mapping[str, Any]

_ZERO: Interval = (0.0, 0.0)
_NOT_NEGATIVE = set_of([(0.0, math.inf)])
# Covers the error of the library's `exp` and `log`, many times over.
_LOG_SLACK = 1e-12


@dataclass(frozen=True)
class Operation(ABC):
    operands: tuple[str, ...]

    @abstractmethod
    def value(self, points: Points) -> Point:
        """The result for one row."""

    @abstractmethod
    def forward(self, state: State) -> ValueSet:
        """The results that the operands allow."""

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        """What operands must satisfy for the result to be in this set."""
        yield from ()

    def renamed(self, names: Mapping[str, str]) -> "Operation":
        """The same operation on other variables."""
        return replace(self, operands=tuple(names.get(name, name) for name in self.operands))

    def relevant(self, state: State) -> tuple[str, ...]:
        """The operands that can still affect the result."""
        return self.operands

    def split(self, result: ValueSet, state: State) -> Test | None:
        """A test that would tighten `forward`, whichever way it went."""
        return None

    def directions(self, sets: list[ValueSet]) -> tuple[int | None, ...]:
        """For operands within these sets: 1 if the result never falls as that operand rises,
        -1 if it never rises, and None if it may do either."""
        return (None,) * len(self.operands)


@dataclass(frozen=True)
class Fixed(Operation):
    point: Point
    kind: InputType | None  # Keeps `true` apart from 1.

    def value(self, points: Points) -> Point:
        return self.point

    def forward(self, state: State) -> ValueSet:
        return intervals.only(self.point)


def _divide(left: float, right: float) -> float:
    return left / right if right else math.nan


_BINARY: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "min": min,
    "max": max,
}
COMMUTATIVE = frozenset(["+", "*", "min", "max"])


@dataclass(frozen=True)
class Binary(Operation):
    op: str

    def value(self, points: Points) -> Point:
        left, right = points[self.operands[0]], points[self.operands[1]]
        if left is None or right is None:
            return None
        result = _BINARY[self.op](left, right)
        return result if result == result else None

    def forward(self, state: State) -> ValueSet:
        left, right = state[self.operands[0]], state[self.operands[1]]
        missing, runs = left.missing or right.missing, []
        seconds = self._runs(right)
        for first in self._runs(left):
            for second in seconds:
                numbers = [n for n in corners(_BINARY[self.op], first, second) if n == n]
                missing = missing or len(numbers) < 4
                if numbers:
                    runs.append((min(numbers), max(numbers)))
        return set_of(runs, missing)

    def _runs(self, values: ValueSet) -> list[Interval]:
        return by_sign(few_runs(values)) if self.op in ("*", "/") else few_runs(values)

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        if result.missing:
            yield from self._causes_of_missing(result, state)
            return
        results = few_runs(result)
        for at, name in enumerate(self.operands):
            others = self._runs(state[self.operands[1 - at]])
            runs = [self._operand(at, run, other) for run in results for other in others]
            yield Test(name, set_of(run for run in runs if run is not None))

    def _causes_of_missing(self, result: ValueSet, state: State) -> Iterator[Test]:
        """If only a missing result will do and one operand is ordinary, the other must give it."""
        for at, name in enumerate(self.operands if result == MISSING else ()):
            other = state[self.operands[1 - at]]
            ends = hull(other)
            if other.missing or ends is None or math.isinf(ends[0]) or math.isinf(ends[1]):
                continue
            if self.op == "/" and at == 1:
                yield Test(name, set_of([_ZERO], missing=True))
            elif self.op not in ("*", "/") or 0.0 not in other:
                yield Test(name, MISSING)

    def _operand(self, at: int, result: Interval, other: Interval) -> Interval | None:
        """Where operand `at` can lie, given the result and the other operand."""
        if self.op == "min":
            return result[0], result[1] if other[0] > result[1] else math.inf
        if self.op == "max":
            return result[0] if other[1] < result[0] else -math.inf, result[1]
        real = widened(result)
        if self.op == "+":
            return enclosing(corners(operator.sub, real, other))
        if self.op == "-":
            ends = corners(operator.sub, other, real) if at else corners(operator.add, real, other)
            return enclosing(ends)
        if self.op == "*":
            if other == _ZERO:
                return LINE if result[0] <= 0 <= result[1] else None
            return enclosing(corners(_divide, real, other))
        if at == 0:
            return None if other == _ZERO else enclosing(corners(operator.mul, real, other))
        return LINE if real[0] <= 0 <= real[1] else enclosing(corners(_divide, other, real))

    def split(self, result: ValueSet, state: State) -> Test | None:
        for name in self.operands if self.op in ("*", "/") else ():
            if sign_of(state[name]) is None:
                return Test(name, _NOT_NEGATIVE)
        return None

    def directions(self, sets: list[ValueSet]) -> tuple[int | None, ...]:
        if self.op not in ("*", "/"):
            return 1, -1 if self.op == "-" else 1
        left, right = sign_of(sets[0]), sign_of(sets[1])
        if self.op == "*":
            return right, left
        return right, None if left is None or right is None else -left


def _exp(power: float) -> float:
    try:
        return math.exp(power)
    except OverflowError:
        return math.inf


def _powers_giving(run: Interval) -> Interval:
    low, high = widened(run)
    least = math.log(low) if low > 0 else -math.inf
    most = math.log(high) if high > 0 else -math.inf
    return least - _LOG_SLACK, most + _LOG_SLACK


_UNARY: dict[str, Callable[[float], float]] = {
    "negate": operator.neg,
    "abs": abs,
    "floor": intervals.floor,
    "ceil": intervals.ceil,
    "exp": _exp,
}
# For each function, the arguments that may give a run of results.
_INVERSES: dict[str, Callable[[Interval], list[Interval]]] = {
    "negate": lambda run: [(-run[1], -run[0])],
    "abs": lambda run: [run, (-run[1], -run[0])],
    "floor": lambda run: [(run[0], max(run[1], intervals.below(run[1] + 1)))],
    "ceil": lambda run: [(min(run[0], intervals.above(run[0] - 1)), run[1])],
    "exp": lambda run: [_powers_giving(run)],
}


@dataclass(frozen=True)
class Unary(Operation):
    function: str

    def value(self, points: Points) -> Point:
        argument = points[self.operands[0]]
        return None if argument is None else _UNARY[self.function](argument)

    def forward(self, state: State) -> ValueSet:
        argument, function = state[self.operands[0]], _UNARY[self.function]
        ends = ((function(low), function(high)) for low, high in by_sign(few_runs(argument)))
        return set_of(((min(pair), max(pair)) for pair in ends), argument.missing)

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        runs = [each for run in few_runs(result) for each in _INVERSES[self.function](run)]
        yield Test(self.operands[0], set_of(runs, result.missing))

    def directions(self, sets: list[ValueSet]) -> tuple[int | None, ...]:
        if self.function == "abs":
            return (sign_of(sets[0]),)
        return (-1 if self.function == "negate" else 1,)


@dataclass(frozen=True)
class Total(Operation):
    """An ensemble's score: `start`, plus each member in order. No member is ever missing."""

    start: float

    def value(self, points: Points) -> Point:
        total = self.start
        for name in self.operands:
            total += points[name]
        return total if total == total else None

    def forward(self, state: State) -> ValueSet:
        lowest = highest = self.start
        for name in self.operands:
            low, high = hull(state[name]) or LINE
            lowest, highest = lowest + low, highest + high
        if lowest != lowest or highest != highest:
            return PRESENT | MISSING
        return set_of([(lowest, highest)])

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        wanted, ends = hull(result), [hull(state[name]) or LINE for name in self.operands]
        size = abs(self.start) + sum(max(-low, high) for low, high in ends)
        if wanted is None or not math.isfinite(size):
            return
        slack = rounding_error(size, len(ends))
        # How far the members together may stay below their highest, and above their lowest.
        down = self.start + sum(high for _, high in ends) - wanted[0] + slack
        up = wanted[1] - self.start - sum(low for low, _ in ends) + slack
        for name, (low, high) in zip(self.operands, ends, strict=True):
            if high - down > low or low + up < high:
                yield Test(name, set_of([(high - down, low + up)]))


def rounding_error(size: float, n_terms: int) -> float:
    """More than a few sums of so many terms can be off, if their magnitudes add up to `size`."""
    return 4 * (n_terms + 4) * math.ulp(size)


def signs(*members: float, missing: bool = False) -> ValueSet:
    return set_of([(float(sign), float(sign)) for sign in members], missing)


@dataclass(frozen=True)
class Order(Operation):
    """-1, 0 or 1, as the first operand is below, equal to or above the second.

    All comparisons of two values test this one variable, so `a > b` is known to exclude `a <= b`.
    """

    def value(self, points: Points) -> Point:
        left, right = points[self.operands[0]], points[self.operands[1]]
        return None if left is None or right is None else float((left > right) - (left < right))

    def forward(self, state: State) -> ValueSet:
        left, right = state[self.operands[0]], state[self.operands[1]]
        missing = left.missing or right.missing
        first, second = hull(left), hull(right)
        if first is None or second is None:
            return MISSING
        if self.operands[0] == self.operands[1]:
            return signs(0, missing=missing)
        possible = {-1: first[0] < second[1], 0: left & right & PRESENT, 1: first[1] > second[0]}
        return signs(*(sign for sign in possible if possible[sign]), missing=missing)

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        for at, name in enumerate(self.operands[:2]):
            other = state[self.operands[1 - at]]
            ends = hull(other)
            if result.missing and (other.missing or ends is None):
                continue
            if ends is not None:
                runs = [
                    *([(-math.inf, intervals.below(ends[1]))] if 2.0 * at - 1 in result else []),
                    *([(intervals.above(ends[0]), math.inf)] if 1 - 2.0 * at in result else []),
                ]
                allowed = set_of(runs, result.missing)
                yield Test(name, allowed | (other & PRESENT) if 0.0 in result else allowed)

    def directions(self, sets: list[ValueSet]) -> tuple[int | None, ...]:
        return 1, -1


@dataclass(frozen=True)
class Trend(Order):
    """The order of two results of one operation, which the orders of their operands bound.

    The operands are the two results, and then the order of each pair in `pairs`. Intervals alone
    cannot tell that `x / c` is no less than `y / c` wherever x is above y and c is positive.
    """

    operation: Operation
    pairs: tuple[tuple[str, str], ...]

    def forward(self, state: State) -> ValueSet:
        sets = [state[first] | state[second] for first, second in self.pairs]
        possible = {0}
        for order, direction in zip(
            self.operands[2:], self.operation.directions(sets), strict=True
        ):
            for sign in (-1, 1):
                if float(sign) in state[order]:
                    possible |= {-1, 1} if direction is None else {sign * direction}
        return super().forward(state) & signs(*possible, missing=True)


@dataclass(frozen=True)
class Unequal(Operation):
    """0 for equal texts and 1 for others: `Order`, for values that have no order."""

    def value(self, points: Points) -> Point:
        left, right = points[self.operands[0]], points[self.operands[1]]
        return None if left is None or right is None else float(left != right)

    def forward(self, state: State) -> ValueSet:
        left, right = state[self.operands[0]], state[self.operands[1]]
        first, second = left & PRESENT, right & PRESENT
        if not first or not second:
            return MISSING
        same = self.operands[0] == self.operands[1] or intervals.is_single(first | second)
        possible = {0: bool(first & second), 1: not same}
        missing = left.missing or right.missing
        return signs(*(sign for sign in possible if possible[sign]), missing=missing)

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        for at, name in enumerate(self.operands if not result.missing else ()):
            other = state[self.operands[1 - at]] & PRESENT
            if 1.0 not in result:
                yield Test(name, other)
            elif 0.0 not in result and other and intervals.is_single(other):
                yield Test(name, PRESENT - other)
            else:
                yield Test(name, PRESENT)
