"""The search for the best subset of a text column's levels. Missing counts as one more level.

With a number or two classes, the best subset is a prefix of the levels in order of their means.
With more classes, every subset is tried if the levels are few. Otherwise the levels are ordered
along the first principal component of their class shares (Coppersmith, Hong and Hosking, 1999),
and then again along the difference between the two sides, for as long as that gains.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from rulecraft.kernels import inlined, subkernel
from rulecraft.learn.cart.layout import (
    ID_MASK,
    NO_GAIN,
    Levels,
    Pointer,
    Record,
    address,
    bar_above,
    rounded_gain,
)
from rulecraft.learn.cart.scans import lightest_side
from rulecraft.learn.criteria import class_mass, class_term, order_by_key, squared_error_gain

# The most levels whose subsets are all tried. Each step down the tree may have twice the nodes,
# so each gets one level fewer, down to the second figure.
_EXHAUSTIVE_AT_ROOT, _EXHAUSTIVE_ANYWHERE = 16, 6
_POWER_STEPS = 4
_REFINEMENTS = 3


@subkernel
def search_subsets(
    words: Pointer,
    node: Record,
    limits: Record,
    best: float,
    residuals: Pointer,
    labels: Pointer,
    weights: Pointer,
    weighted: bool,
    levels: Levels,
) -> tuple[float, int]:
    """The best gain and the number of levels. If it beats `best`, `levels.chosen` is one side."""
    count = _tally(words, node, residuals, labels, weights, weighted, levels)
    if _gain_of_all_apart(node, limits, levels, count) < best * (1 - 2.0**-20):
        return NO_GAIN, count
    few = count <= max(_EXHAUSTIVE_AT_ROOT - node.depth, _EXHAUSTIVE_ANYWHERE)
    many_classes = node.n_classes > 2
    gain = NO_GAIN
    if not (few and many_classes):
        for attempt in range(1 + _REFINEMENTS if many_classes else 1):
            _set_keys(node, levels, count, attempt > 0)
            found, unlimited = _best_prefix(node, limits, levels, count, gain)
            if found == gain:
                break
            gain = found
        # Where the limits on leaves rule out the best prefix, the best subset need not be one.
        if not few or unlimited <= gain or unlimited <= best:
            return gain, count
    return _best_of_all(node, limits, levels, count), count


@inlined
def _tally(
    words: Pointer,
    node: Record,
    residuals: Pointer,
    labels: Pointer,
    weights: Pointer,
    weighted: bool,
    levels: Levels,
) -> int:
    """Fill in the levels and the node's total per label. A number makes one entry per level."""
    starts, first_entries = address(levels.starts, 0), address(levels.first_entries, 0)
    entry_labels, entry_sums = address(levels.entry_labels, 0), address(levels.entry_sums, 0)
    totals, sums = address(levels.by_class, 0), address(levels.by_class, node.n_classes + 1)
    for label in range(node.n_classes):
        totals[label] = sums[label] = 0.0
    n = node.stop - node.start
    count = entries = index = 0
    while index < n:
        starts[count], first_entries[count] = index, entries
        last_word = words[index] | ID_MASK
        weight = total = 0.0
        if node.n_classes == 0:
            while index < n and words[index] <= last_word:
                row = words[index] & ID_MASK
                total += residuals[row]
                weight += weights[row] if weighted else 1.0
                index += 1
            entry_labels[entries], entry_sums[entries] = 0, total
            entries += 1
        else:
            while index < n and words[index] <= last_word:
                row = words[index] & ID_MASK
                label = entry_labels[entries] = labels[row]
                entries += sums[label] == 0.0
                sums[label] += weights[row] if weighted else 1.0
                index += 1
            for entry in range(first_entries[count], entries):
                label = entry_labels[entry]
                entry_sums[entry] = sums[label]
                totals[label] += sums[label]
                weight += sums[label]
                sums[label] = 0.0
        address(levels.weights, 0)[count] = weight
        count += 1
    starts[count], first_entries[count] = n, entries
    return count


@inlined
def _gain_of_all_apart(node: Record, limits: Record, levels: Levels, count: int) -> float:
    """The gain of a branch per level, which no subset can pass."""
    first_entries, sums = address(levels.first_entries, 0), address(levels.entry_sums, 0)
    weights = address(levels.weights, 0)
    gain = bar_above(0.0, node.mass) * 1024
    if node.n_classes == 0:
        for level in range(count):
            gain += sums[level] * sums[level] / weights[level]
        return gain
    for level in range(count):
        terms = 0.0
        for entry in range(first_entries[level], first_entries[level + 1]):
            terms += class_term(sums[entry], limits.criterion)
        gain -= class_mass(terms, weights[level], limits.criterion)
    return float(gain + node.mass)


@inlined
def _set_keys(node: Record, levels: Levels, count: int, refining: bool) -> None:
    first_entries, labels = address(levels.first_entries, 0), address(levels.entry_labels, 0)
    sums, weights = address(levels.entry_sums, 0), address(levels.weights, 0)
    keys = address(levels.keys, 0)
    if node.n_classes <= 2:
        for level in range(count):
            entry = first_entries[level]
            share = sums[entry] / weights[level]
            keys[level] = share if labels[entry] == 0 else 1.0 - share
        return
    direction = address(levels.by_class, 2 * (node.n_classes + 1))
    heaviest = 0
    for level in range(count):
        if weights[level] > weights[heaviest]:
            heaviest = level
    for level in range(count):
        keys[level] = levels.chosen[level] if refining else level == heaviest
    # Each step multiplies the keys by the covariance of the levels' class shares.
    for _ in range(1 if refining else _POWER_STEPS):
        mean = 0.0
        for level in range(count):
            mean += keys[level] * weights[level]
        mean /= node.weight
        for label in range(node.n_classes):
            direction[label] = 0.0
        for level in range(count):
            pull = (keys[level] - mean) / node.weight
            for entry in range(first_entries[level], first_entries[level + 1]):
                direction[labels[entry]] += pull * sums[entry]
        for level in range(count):
            key = 0.0
            for entry in range(first_entries[level], first_entries[level + 1]):
                key += direction[labels[entry]] * sums[entry]
            keys[level] = key / weights[level]


@inlined
def _best_prefix(
    node: Record, limits: Record, levels: Levels, count: int, best: float
) -> tuple[float, float]:
    """Improve on `best` and `levels.chosen`. Also returns the best gain if there were no limits."""
    order, starts = address(levels.order, 0), address(levels.starts, 0)
    first_entries, labels = address(levels.first_entries, 0), address(levels.entry_labels, 0)
    sums, weights = address(levels.entry_sums, 0), address(levels.weights, 0)
    totals, left = address(levels.by_class, 0), address(levels.by_class, node.n_classes + 1)
    order_by_key(address(levels.keys, 0), order, count)
    for label in range(node.n_classes + 1):
        left[label] = 0.0
    unlimited, weight, rows, taken = NO_GAIN, 0.0, 0, 0
    for position in range(count - 1):
        level = order[position]
        for entry in range(first_entries[level], first_entries[level + 1]):
            left[labels[entry]] += sums[entry]
        weight += weights[level]
        rows += starts[level + 1] - starts[level]
        gain = _gain(node, limits.criterion, left, totals, weight)
        unlimited = max(unlimited, gain)
        if gain > best and _allowed(node, limits, rows, weight):
            best, taken = gain, position + 1
    for position in range(count if taken else 0):
        levels.chosen[order[position]] = position < taken
    return best, unlimited


@inlined
def _best_of_all(node: Record, limits: Record, levels: Levels, count: int) -> float:
    """Try every subset, in Gray code order, so that each differs from the last by one level."""
    first_entries, labels = address(levels.first_entries, 0), address(levels.entry_labels, 0)
    sums, weights = address(levels.entry_sums, 0), address(levels.weights, 0)
    totals, left = address(levels.by_class, 0), address(levels.by_class, node.n_classes + 1)
    starts = address(levels.starts, 0)
    for label in range(node.n_classes + 1):
        left[label] = 0.0
    best, weight, rows, subset, best_subset = NO_GAIN, 0.0, 0, 0, 0
    for step in range(1, 1 << (count - 1)):
        level = trailing_zeros(step)
        subset ^= 1 << level
        sign = 2 * (subset >> level & 1) - 1
        for entry in range(first_entries[level], first_entries[level + 1]):
            left[labels[entry]] += sign * sums[entry]
        weight += sign * weights[level]
        rows += sign * (starts[level + 1] - starts[level])
        gain = _gain(node, limits.criterion, left, totals, weight)
        if gain > best and _allowed(node, limits, rows, weight):
            best, best_subset = gain, subset
    for level in range(count):
        levels.chosen[level] = best_subset >> level & 1
    return best


@inlined
def _gain(node: Record, criterion: int, left: Pointer, totals: Pointer, weight: float) -> float:
    if node.n_classes == 0:
        return rounded_gain(squared_error_gain(left[0], weight, node.weight), node.mass)
    left_terms = right_terms = 0.0
    for label in range(node.n_classes):
        left_terms += class_term(left[label], criterion)
        right_terms += class_term(totals[label] - left[label], criterion)
    left_mass = class_mass(left_terms, weight, criterion)
    right_mass = class_mass(right_terms, node.weight - weight, criterion)
    return rounded_gain(node.mass - left_mass - right_mass, node.mass)


@inlined
def _allowed(node: Record, limits: Record, rows: int, weight: float) -> bool:
    return bool(
        min(rows, node.stop - node.start - rows) >= limits.min_rows_leaf
        and min(weight, node.weight - weight) >= lightest_side(node, limits)
    )
