"""Kernels that merge each predictor's categories at a node, and test what is left.

A group's row of `table` starts with its weight. The weight of each class follows, or for a
number its mean (about the node's) and its sum of squared deviations.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import inlined, lean_kernel, subkernel
from rulecraft.kernels.intrinsics import atomic_load, variable
from rulecraft.kernels.memory import record
from rulecraft.learners.chaid.significance import log_chi_square_tail, log_f_tail, log_multiplier
from rulecraft.learners.columns import Codes
from rulecraft.trees import Flags, Floats

Counts = NDArray[np.int64]

ABSENT = -1
_WEIGHT, _MEAN, _SQUARES = range(3)
# A relative difference this small is rounding error.
_NOISE = 1e-11

TEST = record(
    n_groups=np.int64,
    statistic=np.float64,
    freedom=np.int64,
    log_p=np.float64,
    log_adjusted_p=np.float64,
)


class Merging(NamedTuple):
    """What stays the same from node to node."""

    codes: Codes
    first_code: Counts  # Where each predictor's categories, then missing, begin in `group_of`.
    ordinal: Flags
    stop: Counts  # Another thread sets its one item to make the kernel give up.
    n_classes: int
    log_alpha: float
    min_weight: float


class Scratch(NamedTuple):
    """One thread's working arrays, with room for the predictor that has most categories."""

    table: Floats
    alive: Counts  # The groups not yet merged into another, each named by its first category.
    partner: Counts
    log_p: Floats  # Of each group's difference from its partner.
    searched: Counts  # When the partner was found, counted in merges.
    changed: Counts  # When the group last took part in a merge.
    least: Floats


def new_scratch(n_codes: int, n_classes: int) -> Scratch:
    alive, partner, searched, changed = np.empty((4, n_codes), np.int64)
    table = np.empty((n_codes, 1 + n_classes if n_classes else 3))
    return Scratch(
        table, alive, partner, np.empty(n_codes), searched, changed, np.empty(n_classes + 1)
    )


@lean_kernel
def merge_predictors(
    merging: Merging,
    rows: Codes,
    y: Floats,
    weights: Floats,
    variance: float,
    scratch: Scratch,
    group_of: Counts,
    tests: NDArray[Any],
    first: int,
    last: int,
) -> None:
    """Fill in `group_of` and `tests` for these predictors. `y` and `weights` follow `rows`.

    Groups are numbered in order of their first category. `y` is a class, or a number less the
    node's mean.
    """
    n_classes, alive = merging.n_classes, scratch.alive
    for feature in range(first, last):
        groups = group_of[merging.first_code[feature] : merging.first_code[feature + 1]]
        table = scratch.table[: len(groups)]
        _tabulate(table, merging.codes[feature], n_classes, rows, y, weights)
        n_categories = variable(0)
        for code in range(len(groups)):
            groups[code] = ABSENT
            if table[code, _WEIGHT] > 0.0:
                groups[code] = alive[n_categories] = code
                n_categories += 1
        ordinal, floating = merging.ordinal[feature], groups[-1] != ABSENT
        n_groups = _merge(merging, table, scratch, n_categories, groups, ordinal, variance)
        _number_groups(groups)
        test = tests[feature]
        test["n_groups"] = n_groups
        if n_groups > 1:
            if n_classes:
                _chi_square_test(table, alive, n_groups, test)
            else:
                _f_test(table, alive, n_groups, test)
            multiplier = log_multiplier(
                n_categories, n_groups, ordinal, floating, scratch.log_p, merging.stop
            )
            test["log_adjusted_p"] = test["log_p"] + multiplier


@subkernel
def _tabulate(
    table: Floats, column: Codes, n_classes: int, rows: Codes, y: Floats, weights: Floats
) -> None:
    for code in range(len(table)):
        for slot in range(table.shape[1]):
            table[code, slot] = 0.0
    if n_classes:
        for index in range(len(rows)):
            table[column[rows[index]], np.uint64(1 + np.int64(y[index]))] += weights[index]
        for code in range(len(table)):
            for slot in range(1, 1 + n_classes):
                table[code, _WEIGHT] += table[code, slot]
        return
    for index in range(len(rows)):
        code, weight = column[rows[index]], weights[index]
        table[code, _WEIGHT] += weight
        table[code, _MEAN] += weight * y[index]
        table[code, _SQUARES] += weight * y[index] * y[index]
    for code in range(len(table)):
        if table[code, _WEIGHT] > 0.0:
            mean = table[code, _MEAN] / table[code, _WEIGHT]
            squares = table[code, _SQUARES] - mean * table[code, _MEAN]
            table[code, _MEAN] = mean
            table[code, _SQUARES] = squares if squares > _NOISE * table[code, _SQUARES] else 0.0


@subkernel
def _merge(
    merging: Merging,
    table: Floats,
    scratch: Scratch,
    count: int,
    joined: Counts,
    ordinal: bool,
    variance: float,
) -> int:
    """Merge the most alike pair while it does not differ, and then groups that are too small.

    Each group remembers its best partner. That p-value stays an upper bound for the pairs that
    existed then, so the search is repeated only when an outdated pair comes out on top. This
    makes the work quadratic in the categories, where testing every pair each time is cubic.
    """
    _, alive, partner, log_p, searched, changed, least = scratch
    for group in range(len(table)):
        log_p[group], partner[group], searched[group], changed[group] = math.inf, group, -1, 0
    clock, by_size = 0, False
    while count > 1:
        if atomic_load(merging.stop, 0):
            return 1
        at = variable(0)
        for other in range(1, count):
            if by_size:
                if table[alive[other], _WEIGHT] < table[alive[at], _WEIGHT]:
                    at = other
            elif log_p[alive[other]] > log_p[alive[at]]:
                at = other
        group = alive[at]
        if by_size and table[group, _WEIGHT] >= merging.min_weight * (1 - _NOISE):
            break
        if not by_size and (count == 2 or log_p[group] <= merging.log_alpha):
            by_size = True
        elif changed[partner[group]] > searched[group] or (by_size and searched[group] < clock):
            partner[group], log_p[group] = _best_partner(
                table, alive, count, at, ordinal, merging.n_classes, variance, least
            )
            searched[group] = clock
        else:
            kept, gone = min(group, partner[group]), max(group, partner[group])
            _absorb(table, kept, gone, merging.n_classes)
            clock += 1
            joined[gone], changed[kept], changed[gone] = kept, clock, clock
            log_p[kept], partner[kept] = math.inf, kept
            count -= 1
            for other in range(count):
                if alive[other] >= gone:
                    alive[other] = alive[other + 1]
    return count


@subkernel
def _best_partner(
    table: Floats,
    alive: Counts,
    count: int,
    at: int,
    ordinal: bool,
    n_classes: int,
    variance: float,
    least: Floats,
) -> tuple[int, float]:
    """The group that `alive[at]` may join and differs from least, and the log of that p-value.

    A p-value costs far more than a statistic, so `least` holds the statistic at which a pair
    can no longer win: one for each number of degrees of freedom of chi-square, or one for F.
    """
    group, missing = alive[at], len(table) - 1
    for slot in range(len(least)):
        least[slot] = math.inf
    best, best_log_p = ABSENT, -math.inf
    for position in range(count):
        other = alive[position]
        # Missing floats: while it is alone, it may join any group of an ordinal predictor.
        if position == at or (ordinal and abs(position - at) > 1 and max(group, other) != missing):
            continue
        if n_classes:
            statistic, freedom = _pair_chi_square(table, group, other)
            if statistic >= least[freedom] and best != ABSENT:
                continue
            least[freedom] = statistic
            log_p = log_chi_square_tail(statistic, float(freedom))
        else:
            statistic, within = _pair_f(table, group, other, variance)
            if statistic > least[0]:
                continue
            log_p = log_f_tail(statistic, 1.0, within)
        if best == ABSENT or log_p > best_log_p:
            best, best_log_p = other, log_p
            if log_p == 0.0:
                break
            if not n_classes and log_p > -20.0:
                # F has its heaviest tail with one degree of freedom, where it is Cauchy squared.
                least[0] = 1.0 / math.tan(math.pi / 2 * math.exp(log_p)) ** 2
    return best, best_log_p


@inlined
def _pair_chi_square(table: Floats, a: int, b: int) -> tuple[float, int]:
    """Pearson's statistic and its degrees of freedom, without the classes that both lack."""
    total, freedom = 0.0, -1
    for slot in range(1, table.shape[1]):
        both = table[a, slot] + table[b, slot]
        if both > 0.0:
            excess = table[a, slot] * table[b, _WEIGHT] - table[b, slot] * table[a, _WEIGHT]
            total += excess * excess / both
            freedom += 1
    return total / (table[a, _WEIGHT] * table[b, _WEIGHT]), freedom


@inlined
def _pair_f(table: Floats, a: int, b: int, variance: float) -> tuple[float, float]:
    """F and its degrees of freedom within the groups."""
    weight = table[a, _WEIGHT] + table[b, _WEIGHT]
    distance = table[a, _MEAN] - table[b, _MEAN]
    if abs(distance) <= _NOISE * abs(table[a, _MEAN]):
        return 0.0, 1.0
    between = distance * distance * table[a, _WEIGHT] * table[b, _WEIGHT] / weight
    if weight < 3.0:  # Two rows have no spread of their own to be judged by.
        return between / variance, 1.0
    return between * (weight - 2) / (table[a, _SQUARES] + table[b, _SQUARES]), weight - 2


@inlined
def _absorb(table: Floats, kept: int, gone: int, n_classes: int) -> None:
    if n_classes:
        for slot in range(table.shape[1]):
            table[kept, slot] += table[gone, slot]
        return
    share = table[gone, _WEIGHT] / (table[kept, _WEIGHT] + table[gone, _WEIGHT])
    distance = table[gone, _MEAN] - table[kept, _MEAN]
    table[kept, _SQUARES] += table[gone, _SQUARES] + distance**2 * table[kept, _WEIGHT] * share
    table[kept, _MEAN] += distance * share
    table[kept, _WEIGHT] += table[gone, _WEIGHT]


@inlined
def _number_groups(joined: Counts) -> None:
    """Replace the category that each one joined, which is never a later one, by a group number."""
    count = 0
    for code in range(len(joined)):
        if joined[code] == code:
            joined[code] = count
            count += 1
        elif joined[code] != ABSENT:
            joined[code] = joined[joined[code]]


@inlined
def _total(table: Floats, alive: Counts, count: int, slot: int) -> float:
    total = 0.0
    for at in range(count):
        total += table[alive[at], slot]
    return total


@inlined
def _chi_square_test(table: Floats, alive: Counts, count: int, test: Any) -> None:
    weight = _total(table, alive, count, _WEIGHT)
    statistic, n_classes = 0.0, 0
    for slot in range(1, table.shape[1]):
        share = _total(table, alive, count, slot) / weight
        if share > 0.0:
            n_classes += 1
            for at in range(count):
                expected = table[alive[at], _WEIGHT] * share
                statistic += (table[alive[at], slot] - expected) ** 2 / expected
    test["statistic"], test["freedom"] = statistic, (count - 1) * (n_classes - 1)
    test["log_p"] = log_chi_square_tail(statistic, float(test["freedom"]))


@inlined
def _f_test(table: Floats, alive: Counts, count: int, test: Any) -> None:
    between = 0.0
    for at in range(count):
        between += table[alive[at], _WEIGHT] * table[alive[at], _MEAN] ** 2
    within = _total(table, alive, count, _WEIGHT) - count
    squares = _total(table, alive, count, _SQUARES)
    statistic = between * within / (squares * (count - 1)) if within > 0 and between > 0 else 0.0
    test["statistic"], test["freedom"] = statistic, count - 1
    test["log_p"] = log_f_tail(statistic, float(count - 1), within)
