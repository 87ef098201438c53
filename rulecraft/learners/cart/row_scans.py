"""The threshold searches that go a row at a time: entropy, and classes with weights.

Each puts `words[end:n]` on the left from the outset (the missing values, or nothing), then moves
the other words over in order. It returns the best gain and how many words had been moved, which
is 0 if no cut is allowed. The lowest threshold wins a tie.
"""

from rulecraft.kernels import inlined
from rulecraft.kernels.pointers import Pointer
from rulecraft.learners.cart.workspace import (
    ID_MASK,
    NO_GAIN,
    Record,
    lightest_side,
    rounded_gain,
)
from rulecraft.learners.criteria import class_mass, class_term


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
