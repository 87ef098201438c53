"""The search for the best threshold along one sorted column of one node.

Each scan puts `words[end:n]` on the left from the outset (the missing values, or nothing), then
moves the other words over in order. It returns the best gain and how many words had been moved,
which is 0 if no cut is allowed. The lowest threshold wins a tie.
"""

from rulecraft.kernels import inlined
from rulecraft.learn.cart.layout import BALLAST, ID_MASK, NO_GAIN, Record, rounded_gain
from rulecraft.learn.cart.pointers import Pointer
from rulecraft.learn.cart.vectors import (
    LANES,
    Vector,
    count_labels,
    highest,
    lane_numbers,
    last_lane,
    load,
    look_up,
    repeat,
    running_sum,
    to_floats,
    where,
)
from rulecraft.learn.criteria import class_mass, class_term


@inlined
def lightest_side(node: Record, limits: Record) -> float:
    """The least weight that a side may have. Far enough down, a difference of sums is noise."""
    return float(max(limits.min_weight_leaf * (1 - 2.0**-40), node.weight * 2.0**-44))


@inlined
def _may_cut(words: Pointer, index: int, n_left: Vector, fewest: int, most: int) -> Vector:
    """Whether each of eight words is the last of its value, and leaves rows enough each side."""
    ends_run = load(words, index + 1) > load(words, index) | ID_MASK
    return ends_run & (n_left >= fewest) & (n_left < most + 1)


@inlined
def _winner(tops: Vector, n_lefts: Vector, ballast: float, n_missing: int) -> tuple[float, int]:
    """From each lane's best gain plus `ballast`, which has rounded it, and where that was."""
    top = highest(tops)
    n_left = -highest(where(tops >= top, n_lefts * -1.0, -(2.0**32)))
    return max(top - ballast, 0.0), int(n_left) - n_missing


@inlined
def scan_residuals(
    words: Pointer, end: int, node: Record, limits: Record, residuals: Pointer, weights: Pointer
) -> tuple[float, int]:
    """For squared error, and for Gini with two classes, which is the same sum."""
    n, least, weighted = node.stop - node.start, limits.min_rows_leaf, limits.weighted
    first_sum = first_weight = 0.0
    for index in range(end, n):
        first_sum += residuals[words[index] & ID_MASK]
        first_weight += weights[words[index] & ID_MASK] if weighted else 1.0
    sums, left_weights = repeat(first_sum), repeat(first_weight)
    weight, ballast, lightest = (
        repeat(node.weight),
        node.mass * BALLAST,
        lightest_side(node, limits),
    )
    n_left = to_floats(lane_numbers()) + (n - end + 1)
    tops, n_lefts = repeat(NO_GAIN), repeat(float(n - end))
    for index in range(0, end - least, LANES):
        allowed = _may_cut(words, index, n_left, least, n - least)
        sums = running_sum(look_up(residuals, words, index)) + last_lane(sums)
        if weighted:
            left_weights = running_sum(look_up(weights, words, index)) + last_lane(left_weights)
            allowed = allowed & (left_weights >= lightest) & (weight - left_weights >= lightest)
        else:
            left_weights = n_left
        gains = sums * sums * weight / (left_weights * (weight - left_weights)) + ballast
        better = allowed & (gains > tops)
        tops, n_lefts = where(better, gains, tops), where(better, n_left, n_lefts)
        n_left = n_left + LANES
    return _winner(tops, n_lefts, ballast, n - end)


@inlined
def scan_gini(
    words: Pointer,
    end: int,
    node: Record,
    limits: Record,
    labels: Pointer,
    totals: Pointer,
    counters: Pointer,
) -> tuple[float, int]:
    """For classes without weights. A step costs the same for any number of classes.

    A counter holds its class's total in the high half and the count on the left in the low half.
    Summed over the classes, the right's squares are `total² - 2 * total * left + left²`.
    """
    n, least = node.stop - node.start, limits.min_rows_leaf
    total_squares = first_squares = first_products = 0
    for label in range(node.n_classes):
        total = int(totals[label])
        counters[label] = total << 32
        total_squares += total * total
    for index in range(end, n):
        label = labels[words[index] & ID_MASK]
        first_squares += 2 * (counters[label] & ID_MASK) + 1
        first_products += counters[label] >> 32
        counters[label] += 1
    squares, products = repeat(float(first_squares)), repeat(float(first_products))
    ballast, unsplit = node.mass * BALLAST, total_squares / n
    n_left = to_floats(lane_numbers()) + (n - end + 1)
    tops, n_lefts = repeat(NO_GAIN), repeat(float(n - end))
    for index in range(0, end - least, LANES):
        before = count_labels(counters, labels, words, index)
        squares = running_sum(to_floats(before) * 2.0 + 1.0) + last_lane(squares)
        products = running_sum(to_floats(before >> 32)) + last_lane(products)
        right_squares, n_right = (
            squares - products * 2.0 + total_squares,
            repeat(node.weight) - n_left,
        )
        purities = (squares * n_right + right_squares * n_left) / (n_left * n_right)
        gains = purities - unsplit + ballast
        better = _may_cut(words, index, n_left, least, n - least) & (gains > tops)
        tops, n_lefts = where(better, gains, tops), where(better, n_left, n_lefts)
        n_left = n_left + LANES
    return _winner(tops, n_lefts, ballast, n - end)


@inlined
def scan_entropy(
    words: Pointer,
    end: int,
    node: Record,
    limits: Record,
    labels: Pointer,
    totals: Pointer,
    left: Pointer,
    right: Pointer,
    entropies: Pointer,
) -> tuple[float, int]:
    """For classes without weights. Whole counts need no logarithm, only a table."""
    n = node.stop - node.start
    for label in range(node.n_classes):
        left[label] = 0
    for index in range(end, n):
        left[labels[words[index] & ID_MASK]] += 1
    terms = 0
    for label in range(node.n_classes):
        right[label] = int(totals[label]) - left[label]
        terms += entropies[left[label]] + entropies[right[label]]
    lowest, cut = 2**62, 0
    for index in range(end - limits.min_rows_leaf):
        label = labels[words[index] & ID_MASK]
        here, there = left[label], right[label]
        left[label], right[label] = here + 1, there - 1
        terms += entropies[here + 1] - entropies[here] + entropies[there - 1] - entropies[there]
        n_left = n - end + index + 1
        mass = entropies[n_left] + entropies[n - n_left] - terms
        allowed = (words[index + 1] > words[index] | ID_MASK) & (n_left >= limits.min_rows_leaf)
        better = allowed & (mass < lowest)
        lowest, cut = (mass, index + 1) if better else (lowest, cut)
    return rounded_gain(node.mass - lowest * limits.entropy_unit, node.mass), cut


@inlined
def scan_weights(
    words: Pointer,
    end: int,
    node: Record,
    limits: Record,
    labels: Pointer,
    weights: Pointer,
    sums: Pointer,
    terms: Pointer,
    right_masses: Pointer,
) -> tuple[float, int]:
    """For classes with weights.

    The right side is summed in a pass of its own, from the top down. Subtracting from the node's
    totals instead would lose light rows to rounding.
    """
    n, criterion = node.stop - node.start, limits.criterion
    lightest, best, cut = lightest_side(node, limits), NO_GAIN, 0
    for rising in range(2):
        for label in range(node.n_classes):
            sums[label] = terms[label] = 0.0
        weight = term_sum = 0.0
        for step in range(n - limits.min_rows_leaf if rising else end - 1):
            # Rising, the missing values at the end come first.
            moved = step + 1 - (n - end) if rising else end - 1 - step
            index = (moved - 1 if moved > 0 else moved - 1 + n) if rising else moved
            row = words[index] & ID_MASK
            label = labels[row]
            sums[label] += weights[row]
            weight += weights[row]
            term = class_term(sums[label], criterion)
            term_sum += term - terms[label]
            terms[label] = term
            if moved > 0 and words[moved] > words[moved - 1] | ID_MASK:
                mass = class_mass(term_sum, weight, criterion)
                if not rising:
                    right_masses[moved] = mass
                    continue
                gain = rounded_gain(node.mass - mass - right_masses[moved], node.mass)
                if (
                    gain > best
                    and step + 1 >= limits.min_rows_leaf
                    and min(weight, node.weight - weight) >= lightest
                ):
                    best, cut = gain, moved
    return best, cut
