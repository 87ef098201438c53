"""The kernels of the search: tally some rows, and find the best test on each column.

    by_row  (row, column)         codes; a column's highest code is for a missing value
    stats   (row, stat)           what a row adds to any set that holds it
    cells   (column, code, stat)  the tally

The stats are a count of rows, a *bonus* that adds to the gain as it is, and then the outputs, in
an even number. A set's gain is its bonus plus a score of its outputs, which the goal names:

    NEWTON   pairs of gradient and hessian, each scoring G² / 2H
    ENTROPY  the weight of each class, each scoring W log(W / total)
    LINEAR   no score, so only the bonus counts

Every search is a few rounds of one step: `_best_step` scores a batch of sets that differ from a
base set by one column of `steps` each. For ordered codes, the steps are running sums, so a batch
is every place for one end of a range. For text, they put one level in or take it out.
"""

import math
from typing import Any

import numpy as np

from rulecraft.kernels import inlined, lean_kernel, subkernel
from rulecraft.kernels.intrinsics import add_pair, bits_of, from_bits, ix, variable
from rulecraft.kernels.memory import record
from rulecraft.trees import Floats

NEWTON, ENTROPY, LINEAR = range(3)
COUNT, BONUS, OUTPUTS = range(3)
MOST_CODES = 63  # So that a set of codes is a positive 64-bit integer.

GOAL = record(
    score=np.int64,
    # 1 if the rows that a test leaves out are scored too, as a second set, and otherwise 0.
    two_sided=np.float64,
    # Whether those are only the rows given, as in a node of a tree, or all that `whole` sums.
    within_rows=np.bool_,
    ridge=np.float64,
    min_rows=np.float64,
    range_price=np.float64,  # What a second bound must gain.
    level_price=np.float64,  # For each listed level after the first, and for `or … is missing`.
    inner_bands=np.bool_,  # Whether a test on ordered text may have two bounds.
    # For constrained columns: 1 if the set is to raise the prediction, -1 if it is to lower it.
    effect=np.int64,
)
COLUMN = record(missing=np.int64, is_text=np.bool_, is_ordinal=np.bool_, direction=np.int64)

# The rows of the scratch array that follow its steps, counted from the end.
SCRATCH_ROWS = 3
_GAINS, _WEIGHTS, _CODES = -1, -2, -3
_RANGE_ROUNDS = 2
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_TWO_TO_52_BITS = 0x4330000000000000
_LOG_2 = math.log(2.0)


@lean_kernel
def narrow(rows: Any, codes: Any, passing: int, kept: Any) -> int:
    """Write the rows whose code is in the set `passing` to `kept`, and count them."""
    count = 0
    for index in range(len(rows)):
        row = rows[ix(index)]
        kept[ix(count)] = row
        count += (passing >> codes[ix(row)]) & 1
    return count


@lean_kernel
def sum_by_group(stats: Floats, rows: Any, groups: Any, sums: Floats) -> None:
    """Add the stats of each of `rows` to `sums[groups[row]]`."""
    for index in range(len(rows)):
        row = ix(rows[ix(index)])
        group = ix(groups[row])
        for stat in range(stats.shape[1]):
            sums[group, ix(stat)] += stats[row, ix(stat)]


@lean_kernel
def scan_columns(
    by_row: Any,
    stats: Floats,
    rows: Any,
    columns: Any,
    goals: Any,
    whole: Floats,
    cells: Floats,
    base: Floats,
    scratch: Floats,
    gains: Floats,
    sets: Any,
) -> float:
    """Fill in each column's best set of codes and its gain. Return the gain with no test.

    A column that has no allowed set gets a gain of minus infinity.
    """
    goal = goals[0]
    _tally(by_row, stats, rows, columns, cells)
    for stat in range(len(base)):
        base[stat], scratch[stat, 0] = 0.0, 0.0
        for code in range(columns[0].missing + 1):
            base[stat] += cells[0, code, stat]
        if goal.within_rows:
            whole[stat] = base[stat]
    _score_steps(base, 1.0, scratch, variable(0), variable(1), goal, whole)
    untested: float = scratch[_GAINS, 0]
    for at in range(len(columns)):
        column = columns[at]
        if column.is_text:
            gains[at], sets[at] = _best_levels(cells[at], column, goal, whole, base, scratch)
        else:
            gains[at], sets[at] = _best_range(cells[at], column, goal, whole, base, scratch)
    return untested


@inlined
def _tally(by_row: Any, stats: Floats, rows: Any, columns: Any, cells: Floats) -> None:
    n_columns, n_codes, n_stats = cells.shape
    for at in range(n_columns):
        for cell in range(0, (columns[at].missing + 1) * n_stats):
            cells.flat[ix(at * n_codes * n_stats + cell)] = 0.0
    for index in range(len(rows)):
        row = ix(rows[ix(index)])
        if n_stats == 4:  # One output or two classes. A row's stats then stay in registers.
            count, bonus, first, second = stats[row, 0], stats[row, 1], stats[row, 2], stats[row, 3]
            for at in range(n_columns):
                cell = (at * n_codes + by_row[row, ix(at)]) * 4
                add_pair(cells, cell, count, bonus)
                add_pair(cells, cell + 2, first, second)
        else:
            for stat in range(0, n_stats, 2):
                first, second = stats[row, ix(stat)], stats[row, ix(stat + 1)]
                if first != 0.0 or second != 0.0:
                    for at in range(n_columns):
                        cell = (at * n_codes + by_row[row, ix(at)]) * n_stats
                        add_pair(cells, cell + stat, first, second)


@subkernel
def _best_range(
    cells: Floats, column: Any, goal: Any, whole: Floats, base: Floats, scratch: Floats
) -> tuple[float, int]:
    """The best run of codes, with or without the missing one. Ends count the codes present."""
    count = _running_sums(cells, column.missing, scratch)
    side = column.direction * goal.effect  # Above 0, only high values may pass.
    one_bound = side != 0 or (column.is_ordinal and not goal.inner_bands)
    best, best_low, best_high, best_missing = -math.inf, variable(0), variable(0), variable(0)
    for missing in range(2 if cells[column.missing, COUNT] > 0.0 else 1):
        # Each attempt holds one end and looks for the other, upwards and downwards by turns. The
        # first two hold the bottom and the top. The later ones hold the end that was found last.
        found, moved, held = -math.inf, variable(0), variable(0)
        for attempt in range(2 if one_bound else 2 + 2 * _RANGE_ROUNDS):
            upwards = attempt % 2 == 0
            if attempt == 0:
                first, stop = 1 - missing, count + 1 - missing
            elif attempt == 1:
                held, first, stop = count, 1, count
            elif not upwards:
                first, stop = 1, held
            elif 0 < moved < count and moved != held:
                held, first, stop = moved, moved + 1, count
            else:
                break
            sign = 1.0 if upwards else -1.0
            if sign * side > 0:
                continue
            for stat in range(len(base)):
                base[stat] = missing * cells[column.missing, stat] - sign * scratch[stat, held]
            base[BONUS] -= missing * goal.level_price + (goal.range_price if attempt > 1 else 0.0)
            gain, end = _best_step(base, sign, scratch, first, stop, goal, whole, side)
            if gain > found:
                found, moved = gain, end
            if gain > best:
                best, best_low, best_high = gain, min(held, end), max(held, end)
                best_missing = missing
    low = _boundary(scratch, best_low, count, column.missing)
    high = _boundary(scratch, best_high, count, column.missing)
    return best, ((1 << high) - (1 << low)) | (best_missing << column.missing)


@inlined
def _running_sums(cells: Floats, n_codes: int, scratch: Floats) -> int:
    """List the codes that have rows, with the sums below each as steps, and count them."""
    count: int = variable(0)
    for stat in range(cells.shape[1]):
        scratch[stat, 0] = 0.0
    for code in range(n_codes):
        if cells[ix(code), COUNT] > 0.0:
            scratch[_CODES, ix(count)] = code
            for stat in range(cells.shape[1]):
                step = scratch[ix(stat), ix(count)] + cells[ix(code), ix(stat)]
                scratch[ix(stat), ix(count + 1)] = step
            count += 1
    return count


@inlined
def _boundary(scratch: Floats, end: int, count: int, n_codes: int) -> int:
    """The first code above an end. Codes that no row has here are shared between the sides."""
    if end == 0:
        return 0
    if end == count:
        return n_codes
    return int(scratch[_CODES, end - 1] + scratch[_CODES, end] + 1) // 2


@subkernel
def _best_levels(
    cells: Floats, column: Any, goal: Any, whole: Floats, base: Floats, scratch: Floats
) -> tuple[float, int]:
    """The best set of levels, by hill climbing from none, the high ones and the low ones."""
    count, present = variable(0), variable(0)
    for code in range(column.missing + 1):
        if cells[ix(code), COUNT] > 0.0:
            scratch[_CODES, ix(count)] = code
            present |= 1 << code
            count += 1
    best, best_set, zero = -math.inf, variable(0), variable(0)
    for start in range(3 if count > 2 else count - 1):
        chosen, reached = variable(0), -math.inf
        for index in range(count if start else 0):
            code = int(scratch[_CODES, index])
            lean = cells[code, OUTPUTS] * whole[OUTPUTS + 1]
            lean -= whole[OUTPUTS] * cells[code, OUTPUTS + 1]
            if ((cells[code, BONUS] if goal.score == LINEAR else lean) > 0.0) == (start == 1):
                chosen |= 1 << code
        while True:
            _toggles(cells, chosen, count, goal.level_price, base, scratch)
            gain, index = _best_step(base, 1.0, scratch, zero, count + 1, goal, whole, zero)
            if gain <= reached:
                break
            reached = gain
            if index < count:
                chosen ^= 1 << int(scratch[_CODES, index])
        if reached > best and chosen != present:
            best, best_set = reached, chosen
    return best, _with_absent_levels(best_set, present, column.missing)


@inlined
def _toggles(
    cells: Floats, chosen: int, count: int, level_price: float, base: Floats, scratch: Floats
) -> None:
    """Make `chosen` the base, with a step for each level that changes sides, and one for none."""
    n_chosen = 0
    for stat in range(len(base)):
        base[stat], scratch[stat, count] = 0.0, 0.0
    for index in range(count):
        code = int(scratch[_CODES, ix(index)])
        inside = (chosen >> code) & 1
        n_chosen += inside
        for stat in range(len(base)):
            base[ix(stat)] += inside * cells[ix(code), ix(stat)]
            scratch[ix(stat), ix(index)] = (1 - 2 * inside) * cells[ix(code), ix(stat)]
    for index in range(count + 1):
        size = n_chosen
        if index < count:
            size += 1 if scratch[COUNT, ix(index)] > 0.0 else -1
        scratch[BONUS, ix(index)] -= level_price * max(min(size, count - size) - 1, 0)


@inlined
def _with_absent_levels(chosen: int, present: int, missing: int) -> int:
    """Place the levels that no row has here so that the test lists as few as it can.

    The code below `missing` stands for every level without a code, and cannot be listed.
    """
    other, lead = missing - 1, 0
    for code in range(other):
        lead += ((present >> code) & 1) * (2 * ((chosen >> code) & 1) - 1)
    joins = (chosen >> other) & 1 == 1 if (present >> other) & 1 else lead > 0
    return chosen | (((1 << missing) - 1) & ~present) if joins else chosen


@subkernel
def _best_step(
    base: Floats,
    sign: float,
    scratch: Floats,
    first: int,
    stop: int,
    goal: Any,
    whole: Floats,
    side: int,
) -> tuple[float, int]:
    """The gain and the index of the best allowed set among `base + sign * steps[first:stop]`.

    Unless `side` is 0, the column is constrained, and the set must have the goal's effect.
    """
    _score_steps(base, sign, scratch, first, stop, goal, whole)
    best, best_index = -math.inf, first
    most_rows = whole[COUNT] - goal.min_rows
    for index in range(first, stop):
        gain = scratch[_GAINS, ix(index)]
        if gain > best:
            allowed = goal.min_rows <= base[COUNT] + sign * scratch[COUNT, ix(index)] <= most_rows
            if side != 0 and goal.score != LINEAR:
                # Both scores keep what raises the prediction first, so this compares two means.
                lean = (base[OUTPUTS] + sign * scratch[OUTPUTS, index]) * whole[OUTPUTS + 1]
                lean -= (base[OUTPUTS + 1] + sign * scratch[OUTPUTS + 1, index]) * whole[OUTPUTS]
                allowed &= lean * goal.effect > 0.0
            if allowed:
                best, best_index = gain, index
    return best, best_index


@subkernel
def _score_steps(
    base: Floats, sign: float, scratch: Floats, first: int, stop: int, goal: Any, whole: Floats
) -> None:
    """Each loop runs over the sets, with no branch, so that it is vectorised."""
    gains, weights = ix(len(scratch) + _GAINS), ix(len(scratch) + _WEIGHTS)
    two_sided, ridge, bonus, total = goal.two_sided, goal.ridge, base[BONUS], 0.0
    for at in range(first, stop):
        scratch[gains, ix(at)] = bonus + sign * scratch[BONUS, ix(at)]
        scratch[weights, ix(at)] = 0.0
    if goal.score == NEWTON:
        for stat in range(OUTPUTS, len(base), 2):
            base_g, base_h, all_g, all_h = base[stat], base[stat + 1], whole[stat], whole[stat + 1]
            unsplit = all_g * all_g / (all_h + ridge)
            for at in range(first, stop):
                g = base_g + sign * scratch[ix(stat), ix(at)]
                h = base_h + sign * scratch[ix(stat + 1), ix(at)]
                outside = (all_g - g) * (all_g - g) / (abs(all_h - h) + ridge) - unsplit
                scratch[gains, ix(at)] += 0.5 * (g * g / (abs(h) + ridge) + two_sided * outside)
    elif goal.score == ENTROPY:
        for stat in range(OUTPUTS, len(base) + 1):
            # The last round takes the sum of the classes, which counts against the gain.
            is_sum = stat == len(base)
            source, scale = (weights, 1.0) if is_sum else (ix(stat), sign)
            start, everything = (0.0, total) if is_sum else (base[stat], whole[stat])
            direction, unsplit = -1.0 if is_sum else 1.0, _x_log_x(everything)
            total += everything
            for at in range(first, stop):
                inside = start + scale * scratch[source, ix(at)]
                score = _x_log_x(inside) + two_sided * (_x_log_x(everything - inside) - unsplit)
                scratch[gains, ix(at)] += direction * score
            for at in range(first, first if is_sum else stop):
                scratch[weights, ix(at)] += start + scale * scratch[source, ix(at)]


@inlined
def _x_log_x(x: float) -> float:
    """To 12 digits, and 0 for x <= 0. Unlike libm's logarithm, it vectorises."""
    x = x if x > 1e-300 else 1e-300
    shifted = bits_of(x) - _ROOT_HALF_BITS + (1023 << 52)
    biased = shifted >> 52
    mantissa = from_bits(bits_of(x) - ((biased - 1023) << 52))  # From √½ to √2.
    exponent = from_bits(_TWO_TO_52_BITS | biased) - (2.0**52 + 1023)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    w = z * z
    series = 1 + w * (1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9 + w * (1 / 11 + w / 13)))))
    return float(x * (exponent * _LOG_2 + 2.0 * z * series))
