"""The search for the best subset of a text column's levels. Missing counts as one more level.

With a number or two classes, the best subset is a prefix of the levels in order of their means.
With more classes, every subset is tried if the levels are few. Otherwise the levels are ordered
along the first principal component of their class shares (Coppersmith, Hong and Hosking, 1999),
and then again along the difference between the two sides, for as long as that gains.
"""

from numba.cpython.unsafe.numbers import trailing_zeros

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.kernels.pointers import Pointer
from rulecraft.learners.cart.workspace import (
    ID_MASK,
    NO_GAIN,
    Levels,
    Record,
    lightest_side,
    rounded_gain,
)
from rulecraft.learners.criteria import class_mass, class_term, squared_error_gain
from rulecraft.learners.level_order import power_step, sort_levels

# The most levels whose subsets are all tried. Each step down the tree may have twice the nodes,
# so each gets one level fewer, down to the second figure.
_EXHAUSTIVE_AT_ROOT, _EXHAUSTIVE_ANYWHERE = 16, 5
_TOO_FEW_TO_SORT = 3
_POWER_STEPS = 3
_REFINEMENTS = 3
_ROWS_TO_REFINE = 8  # Per level. With fewer, the levels' class shares are mostly chance.


@subkernel
def search_subsets(
    words: Pointer,
    node: Record,
    limits: Record,
    best: float,
    residuals: Pointer,
    labels: Pointer,
    weights: Pointer,
    levels: Levels,
) -> float:
    """The best gain. If it is at least `best`, then `levels.chosen` marks one side."""
    if node.n_classes == 0:
        ceiling = _sum_numbers_by_level(words, node, limits, residuals, weights, levels)
    else:
        ceiling = _sum_classes_by_level(words, node, limits, labels, weights, levels)
    # Results are held to the ceiling too, so that `best` can have no say in them.
    ceiling += node.mass * 2.0**-30
    if ceiling < best:
        return NO_GAIN
    count = levels.in_use[0]
    few = count <= max(_EXHAUSTIVE_AT_ROOT - node.depth, _EXHAUSTIVE_ANYWHERE)
    many_classes = node.n_classes > 2
    if count > _TOO_FEW_TO_SORT and not (few and many_classes):
        refining = many_classes and node.stop - node.start >= _ROWS_TO_REFINE * count
        gain = NO_GAIN
        for attempt in range(1 + _REFINEMENTS if refining else 1):
            if many_classes:
                _project(node, levels, attempt > 0)
            found, unlimited = _best_prefix(node, limits, levels, gain)
            if found == gain:
                break
            gain = found
        # Where the limits on leaves rule out the best prefix, the best subset need not be one.
        if not few or unlimited <= gain:
            return min(gain, ceiling)
    return min(_best_of_all(node, limits, levels), ceiling)


@inlined
def _sum_numbers_by_level(
    words: Pointer,
    node: Record,
    limits: Record,
    residuals: Pointer,
    weights: Pointer,
    levels: Levels,
) -> float:
    """Fill in the levels, with one entry each and their means as keys.

    Returns the gain of a branch per level, which no subset can pass. Running totals are stored
    at every row, because a branch at the end of each level would be mispredicted.
    """
    starts, sums, weighted = levels.starts, levels.entry_sums, limits.weighted
    level, previous, total, weight = 0, words[0], 0.0, 0.0
    for index in range(node.stop - node.start):
        word = words[index]
        level += word > previous | ID_MASK
        previous = word
        total += residuals[word & ID_MASK]
        sums[level], starts[level + 1] = total, index + 1
        if weighted:
            weight += weights[word & ID_MASK]
            levels.weights[level] = weight
    levels.in_use[0] = count = level + 1
    starts[0], levels.first_entries[count] = 0, count
    ceiling = total = weight = 0.0
    for level in range(count):
        upto = levels.weights[level] if weighted else float(starts[level + 1])
        levels.weights[level], weight = max(upto - weight, node.weight * 2.0**-52), upto
        sums[level], total = sums[level] - total, sums[level]
        levels.first_entries[level], levels.entry_labels[level] = level, 0
        levels.keys[level] = mean = sums[level] / levels.weights[level]
        ceiling += mean * sums[level]
    return ceiling


@inlined
def _sum_classes_by_level(
    words: Pointer, node: Record, limits: Record, labels: Pointer, weights: Pointer, levels: Levels
) -> float:
    """Likewise for classes, where a key is the first label's share, less that in the node."""
    n, weighted, totals, sums = node.stop - node.start, limits.weighted, levels.totals, levels.sums
    entry_labels, ceiling = levels.entry_labels, node.mass
    for label in range(node.n_classes):
        totals[label] = sums[label] = 0.0
    level = n_entries = index = 0
    while index < n:
        levels.starts[level], levels.first_entries[level] = index, n_entries
        first_entry, last_word = n_entries, words[index] | ID_MASK
        while index < n and words[index] <= last_word:
            row = words[index] & ID_MASK
            label = entry_labels[n_entries] = labels[row]
            n_entries += sums[label] == 0.0
            sums[label] += weights[row] if weighted else 1.0
            index += 1
        weight, terms, first_sum = 0.0, 0.0, sums[0]
        for entry in range(first_entry, n_entries):
            label = entry_labels[entry]
            levels.entry_levels[entry], levels.entry_sums[entry] = level, sums[label]
            totals[label] += sums[label]
            weight += sums[label]
            terms += class_term(sums[label], limits.criterion)
            sums[label] = 0.0
        levels.weights[level], levels.keys[level] = weight, first_sum / weight
        ceiling -= class_mass(terms, weight, limits.criterion)
        level += 1
    levels.in_use[0], levels.starts[level], levels.first_entries[level] = level, n, n_entries
    if node.n_classes == 2:
        for each in range(level):
            levels.keys[each] -= totals[0] / node.weight
    return float(ceiling)


@inlined
def _project(node: Record, levels: Levels, refining: bool) -> None:
    """Set the keys by power iteration, starting from the chosen side or the heaviest level."""
    count, keys, weights = variable(levels.in_use[0]), levels.keys, levels.weights
    n_entries, direction = variable(levels.first_entries[count]), levels.sums
    entries = levels.entry_levels, levels.entry_labels, levels.entry_sums
    heaviest, most = 0, 0.0
    for level in range(count):
        heaviest = level if weights[level] > most else heaviest
        most = max(most, weights[level])
    mean = 0.0
    for level in range(count):
        keys[level] = levels.chosen[level] if refining else level == heaviest
        mean += keys[level] * weights[level]
    per_weight = 1.0 / node.weight
    for _ in range(1 if refining else _POWER_STEPS):
        for label in range(node.n_classes):
            direction[label] = -mean * per_weight * levels.totals[label]
        mean = power_step(entries, n_entries, weights, count, per_weight, direction, keys)


@inlined
def _best_prefix(node: Record, limits: Record, levels: Levels, best: float) -> tuple[float, float]:
    """Improve on `best` and `levels.chosen`. Also returns the best gain if there were no limits."""
    count, left = variable(levels.in_use[0]), levels.sums
    sort_levels(levels.numbers, levels.keys, count, levels.order, levels.sorting)
    for label in range(node.n_classes):
        left[label] = 0.0
    unlimited, total, weight, rows, taken = NO_GAIN, 0.0, 0.0, 0, 0
    for position in range(count - 1):
        level = levels.order[position]
        weight += levels.weights[level]
        rows += levels.starts[level + 1] - levels.starts[level]
        if node.n_classes == 0:
            total += levels.entry_sums[level]
            gain = rounded_gain(squared_error_gain(total, weight, node.weight), node.mass)
        else:
            for entry in range(levels.first_entries[level], levels.first_entries[level + 1]):
                left[levels.entry_labels[entry]] += levels.entry_sums[entry]
            gain = _gain(node, limits.criterion, left, levels.totals, weight)
        unlimited = max(unlimited, gain)
        better = (gain > best) & _allowed(node, limits, rows, weight)
        best, taken = (gain, position + 1) if better else (best, taken)
    if taken:
        for position in range(count):
            levels.chosen[levels.order[position]] = position < taken
    return best, unlimited


@inlined
def _best_of_all(node: Record, limits: Record, levels: Levels) -> float:
    """Try every subset, in Gray code order, so that each differs from the last by one level."""
    count, left = levels.in_use[0], levels.sums
    for label in range(node.n_classes + 1):
        left[label] = 0.0
    best, weight, rows, subset, best_subset = NO_GAIN, 0.0, 0, 0, 0
    for step in range(1, 1 << (count - 1)):
        level = trailing_zeros(step)
        subset ^= 1 << level
        sign = 2 * (subset >> level & 1) - 1
        for entry in range(levels.first_entries[level], levels.first_entries[level + 1]):
            left[levels.entry_labels[entry]] += sign * levels.entry_sums[entry]
        weight += sign * levels.weights[level]
        rows += sign * (levels.starts[level + 1] - levels.starts[level])
        gain = _gain(node, limits.criterion, left, levels.totals, weight)
        better = (gain > best) & _allowed(node, limits, rows, weight)
        best, best_subset = (gain, subset) if better else (best, best_subset)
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
        (min(rows, node.stop - node.start - rows) >= limits.min_rows_leaf)
        & (min(weight, node.weight - weight) >= lightest_side(node, limits))
    )
