"""The search for the best threshold along one sorted column of one node, eight rows at a time.

The first `present` words have values. Each cut between them is tried with the missing values on
the right and on the left, in the same pass. A scan returns the best gain, how many present values
go left (0 if no cut is allowed) and whether the missing ones do. The lowest threshold wins a tie.
"""

from rulecraft.kernels import inlined
from rulecraft.kernels.gathers import count_labels, look_up, look_up_labels
from rulecraft.kernels.pointers import Pointer
from rulecraft.kernels.vectors import (
    LANES,
    Vector,
    highest,
    lane_numbers,
    last_lane,
    load,
    repeat,
    running_sum,
    to_floats,
    where,
)
from rulecraft.learners.cart.workspace import ID_MASK, NO_GAIN, ROUNDER, Record, lightest_side

# Added to a cut, to mark that the missing values go left.
_MISSING_LEFT = 0.5


@inlined
def scan_residuals(
    words: Pointer, present: int, node: Record, limits: Record, residuals: Pointer, weights: Pointer
) -> tuple[float, int, bool]:
    """For squared error, and for Gini with two classes, which is the same sum."""
    n, least, weighted = node.stop - node.start, limits.min_rows_leaf, limits.weighted
    missing_sum = missing_weight = 0.0
    for index in range(present, n):
        missing_sum += residuals[words[index] & ID_MASK]
        missing_weight += weights[words[index] & ID_MASK] if weighted else 1.0
    weight, rounder, lightest = node.weight, node.mass * ROUNDER, lightest_side(node, limits)
    sums, left, tops, places = repeat(0.0), repeat(0.0), repeat(NO_GAIN), repeat(0.0)
    cuts = to_floats(lane_numbers()) + 1.0
    for index in range(0, min(present, n - least), LANES):
        sums = running_sum(look_up(residuals, words, index)) + last_lane(sums)
        left = running_sum(look_up(weights, words, index)) + last_lane(left) if weighted else cuts
        allowed = _within(cuts, least, n - least)
        if weighted:
            allowed = allowed & _within(left, lightest, weight - lightest)
        gains = where(allowed, _squared_error_gains(sums, left, weight) + rounder, NO_GAIN)
        here = cuts
        if present < n:
            allowed = _within(cuts, least - n + present, present - least)
            if weighted:
                allowed = allowed & _within(left + missing_weight, lightest, weight - lightest)
            others = _squared_error_gains(sums + missing_sum, left + missing_weight, weight)
            gains, here = _keep_best(gains, here, others + rounder, cuts + _MISSING_LEFT, allowed)
        tops, places = _keep_best(tops, places, gains, here, _ends_run(words, index))
        cuts = cuts + LANES
    return _winner(tops, places, rounder)


@inlined
def scan_gini(
    words: Pointer,
    present: int,
    node: Record,
    limits: Record,
    labels: Pointer,
    totals: Pointer,
    counters: Pointer,
    missing: Pointer,
) -> tuple[float, int, bool]:
    """For classes without weights. A step costs the same for any number of classes.

    A counter holds its class's total in the high half and the count on the left in the low half.
    Each side's sum of squared counts follows from running sums over the classes: of `left²`, of
    `left * total` and of `left * missing`.
    """
    n, least = node.stop - node.start, limits.min_rows_leaf
    total_squares = missing_squares = missing_products = 0
    for label in range(node.n_classes):
        total = int(totals[label])
        counters[label], missing[label] = total << 32, 0
        total_squares += total * total
    for index in range(present, n):
        label = labels[words[index] & ID_MASK]
        missing_squares += 2 * missing[label] + 1
        missing_products += counters[label] >> 32
        missing[label] += 1
    rounder, whole = node.mass * ROUNDER, (node.weight, float(total_squares))
    squares, products, mixed = repeat(0.0), repeat(0.0), repeat(0.0)
    tops, places, cuts = repeat(NO_GAIN), repeat(0.0), to_floats(lane_numbers()) + 1.0
    for index in range(0, min(present, n - least), LANES):
        before = count_labels(counters, labels, words, index)
        squares = running_sum(to_floats(before) * 2.0 + 1.0) + last_lane(squares)
        products = running_sum(to_floats(before >> 32)) + last_lane(products)
        in_gap = _ends_run(words, index)
        gains = _gini_gains(squares, products, cuts, whole) + rounder
        allowed = in_gap & _within(cuts, least, n - least)
        tops, places = _keep_best(tops, places, gains, cuts, allowed)
        if present < n:
            alike = to_floats(look_up_labels(missing, labels, words, index))
            mixed = running_sum(alike) + last_lane(mixed)
            joined = squares + mixed * 2.0 + missing_squares
            gains = _gini_gains(joined, products + missing_products, cuts + (n - present), whole)
            allowed = in_gap & _within(cuts, least - n + present, present - least)
            tops, places = _keep_best(tops, places, gains + rounder, cuts + _MISSING_LEFT, allowed)
        cuts = cuts + LANES
    return _winner(tops, places, rounder)


@inlined
def _squared_error_gains(sums: Vector, left: Vector, weight: float) -> Vector:
    return sums * sums * weight / (left * (repeat(weight) - left))


@inlined
def _gini_gains(
    squares: Vector, products: Vector, left: Vector, whole: tuple[float, float]
) -> Vector:
    weight, total_squares = whole
    right, right_squares = repeat(weight) - left, squares - products * 2.0 + total_squares
    return (squares * right + right_squares * left) / (left * right) - total_squares / weight


@inlined
def _ends_run(words: Pointer, index: int) -> Vector:
    """Whether each of eight words is the last with its value."""
    return load(words, index + 1) > load(words, index) | ID_MASK


@inlined
def _within(values: Vector, low: float, high: float) -> Vector:
    return (values >= low) & (values <= high)


@inlined
def _keep_best(
    tops: Vector, places: Vector, gains: Vector, here: Vector, allowed: Vector
) -> tuple[Vector, Vector]:
    better = allowed & (gains > tops)
    return where(better, gains, tops), where(better, here, places)


@inlined
def _winner(tops: Vector, places: Vector, rounder: float) -> tuple[float, int, bool]:
    """From each lane's best gain plus `rounder`, which has rounded it, and where that was."""
    top = highest(tops)
    place = -highest(where(tops >= top, places * -1.0, -(2.0**32)))
    return max(top - rounder, 0.0), int(place), place != int(place)
