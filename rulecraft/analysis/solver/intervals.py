"""Value sets as closed intervals of doubles, and bounds on arithmetic over them.

Each IEEE operation is monotone in each operand while no operand changes sign. So its results at
the corners of a box bound all of its results in that box, exactly and with no allowance for
rounding. Only the way back, from a result to an operand, needs such an allowance.
"""

import math
from collections.abc import Callable, Iterable

from rulecraft.ir.values import MISSING, ValueSet

# A text, or the position of a number, date or boolean (see `ir.values`). None is missing.
Point = float | str | None
Interval = tuple[float, float]

LINE: Interval = (-math.inf, math.inf)
SMALLEST = math.ulp(0.0)
# Arithmetic on a set of more runs than this treats it as one run, from end to end.
_MOST_RUNS = 4
_EXACT_WHOLE = 2.0**53


def below(number: float) -> float:
    return math.nextafter(number, -math.inf) + 0.0


def above(number: float) -> float:
    return math.nextafter(number, math.inf) + 0.0


def runs_of(values: ValueSet) -> list[Interval]:
    """The present values of an ordered set, from low to high."""
    return [
        (-math.inf if low is None else above(low), math.inf if high is None else high)
        for low, high in values.spans()
    ]


def hull(values: ValueSet) -> Interval | None:
    """The lowest and the highest present value, or None if there is none."""
    cuts = values.cuts
    if not cuts:
        return LINE if values.base else None
    is_open_above = values.base != (len(cuts) % 2 == 1)
    return -math.inf if values.base else above(cuts[0]), math.inf if is_open_above else cuts[-1]


def few_runs(values: ValueSet) -> list[Interval]:
    if len(values.cuts) > 2 * _MOST_RUNS and (whole := hull(values)) is not None:
        return [whole]
    return runs_of(values)


def set_of(runs: Iterable[Interval], missing: bool = False) -> ValueSet:
    """The union of intervals, which may overlap. One that ends before it starts is empty."""
    base, cuts = False, list[float]()
    for low, high in sorted(runs):
        if low > high:
            continue
        if cuts and below(low) <= cuts[-1]:
            cuts[-1] = max(cuts[-1], high + 0.0)
        elif low == -math.inf:
            base, cuts = True, [high + 0.0]
        else:
            cuts += [below(low), high + 0.0]
    if cuts and cuts[-1] == math.inf:
        cuts.pop()
    return ValueSet(base, tuple(cuts), missing=missing)


def only(point: Point) -> ValueSet:
    if point is None:
        return MISSING
    return ValueSet.of([point]) if isinstance(point, str) else set_of([(point, point)])


def is_single(values: ValueSet) -> bool:
    """Whether a non-empty set has just one member."""
    if values.texts:
        return len(values.texts) == 1 and not values.base and not values.missing
    ends = hull(values)
    return ends is None or (ends[0] == ends[1] and not values.missing)


def member_of(values: ValueSet) -> Point:
    """The member of a set that has just one."""
    if values.texts:
        return next(iter(values.texts))
    ends = hull(values)
    return None if ends is None else ends[0]


def whole_numbers(values: ValueSet) -> ValueSet:
    """The set with each run cut back to its first and last whole number."""
    runs = [(ceil(low), floor(high)) for low, high in runs_of(values)]
    return set_of(runs, values.missing)


def floor(number: float) -> float:
    return float(math.floor(number)) if abs(number) < _EXACT_WHOLE else number


def ceil(number: float) -> float:
    return float(math.ceil(number)) if abs(number) < _EXACT_WHOLE else number


def by_sign(runs: Iterable[Interval]) -> list[Interval]:
    """The same values, in runs that are all negative, just zero, or all positive."""
    parts = []
    for low, high in runs:
        if low < 0:
            parts.append((low, min(high, -SMALLEST)))
        if low <= 0 <= high:
            parts.append((0.0, 0.0))
        if high > 0:
            parts.append((max(low, SMALLEST), high))
    return parts


def sign_of(*sets: ValueSet) -> int | None:
    """1 if no member is negative, -1 if none is positive, and None if both occur."""
    ends = [each for values in sets if (each := hull(values)) is not None]
    if all(low >= 0 for low, _ in ends):
        return 1
    return -1 if all(high <= 0 for _, high in ends) else None


def corners(
    function: Callable[[float, float], float], first: Interval, second: Interval
) -> list[float]:
    return [function(a, b) for a in first for b in second]


def widened(run: Interval) -> Interval:
    """Holds every real number that rounds to a member of the run."""
    return below(run[0]), above(run[1])


def enclosing(results: list[float]) -> Interval:
    """Holds the real numbers between rounded results. A NaN leaves everything possible."""
    if any(result != result for result in results):
        return LINE
    return widened((min(results), max(results)))


def distance(point: Point, values: ValueSet) -> float:
    """0 for a member, and otherwise a measure that grows with the way to the nearest member."""
    if point in values:
        return 0.0
    if not isinstance(point, float) or not values.cuts or math.isinf(point):
        return 1000.0
    return 1.0 + min(gap(point, cut) for cut in values.cuts)


def gap(first: float, second: float) -> float:
    """How far apart two numbers are, on a scale that makes a ratio comparable with an amount."""
    apart = abs(math.asinh(first) - math.asinh(second))
    return apart if apart < 999 else 999.0
