"""The search for the best threshold along one sorted column of one node.

Each scan puts `words[end:n]` on the left from the outset (the missing values, or nothing), then
moves the other words over one by one. It returns the best gain, if that is above `best`, and how
many words had been moved; or else `best` and 0. The lowest threshold wins a tie.
"""

from rulecraft.kernels import inlined, subkernel
from rulecraft.learn.cart.layout import ID_MASK, Pointer, Record, bar_above, rounded_gain
from rulecraft.learn.criteria import class_mass, class_term, squared_error_gain


@inlined
def lightest_side(node: Record, limits: Record) -> float:
    """The least weight that a side may have. Far enough down, a difference of sums is noise."""
    return float(max(limits.min_weight_leaf * (1 - 2.0**-40), node.weight * 2.0**-44))


@inlined
def scan_residuals(
    words: Pointer,
    end: int,
    node: Record,
    limits: Record,
    best: float,
    residuals: Pointer,
    weights: Pointer,
    weighted: bool,
) -> tuple[float, int]:
    """For squared error, and for Gini with two classes, which is the same sum."""
    n, weight, mass = node.stop - node.start, node.weight, node.mass
    left_sum = left_weight = 0.0
    for index in range(end, n):
        left_sum += residuals[words[index] & ID_MASK]
        left_weight += weights[words[index] & ID_MASK] if weighted else 1.0
    per_weight = 1.0 / weight
    bar, cut = bar_above(best, mass) * per_weight, 0
    for index in range(end - limits.min_rows_leaf):
        word = words[index]
        left_sum += residuals[word & ID_MASK]
        left_weight += weights[word & ID_MASK] if weighted else 1.0
        beats = left_sum * left_sum > bar * left_weight * (weight - left_weight)
        if beats & (words[index + 1] > word | ID_MASK):
            gain = rounded_gain(squared_error_gain(left_sum, left_weight, weight), mass)
            if (
                gain > best
                and n - end + index + 1 >= limits.min_rows_leaf
                and min(left_weight, weight - left_weight) >= lightest_side(node, limits)
            ):
                best, cut = gain, index + 1
                bar = bar_above(best, mass) * per_weight
    return best, cut


@inlined
def scan_counts(
    words: Pointer,
    end: int,
    node: Record,
    limits: Record,
    best: float,
    labels: Pointer,
    totals: Pointer,
    left: Pointer,
    right: Pointer,
    entropies: Pointer,
    gini: bool,
) -> tuple[float, int]:
    """For classes without weights. A step costs the same for any number of classes."""
    n, mass = node.stop - node.start, node.mass
    for label in range(node.n_classes):
        left[label] = 0
    for index in range(end, n):
        left[labels[words[index] & ID_MASK]] += 1
    left_terms = right_terms = 0
    for label in range(node.n_classes):
        right[label] = int(totals[label])
        count, others = left[label], right[label] - left[label]
        left_terms += count * count if gini else entropies[count]
        right_terms += others * others if gini else entropies[others]
    n_left, n_right = float(n - end), float(end)
    # Both gains are `offset` plus a score that is cheaper to compare.
    offset = mass - n if gini else mass
    bar, cut = bar_above(best, mass) - offset, 0
    slack = n * 2.0**-50
    for index in range(end - limits.min_rows_leaf):
        word = words[index]
        label = labels[word & ID_MASK]
        count = left[label]
        others = right[label] - count
        left[label] = count + 1
        if gini:
            left_terms += 2 * count + 1
            right_terms -= 2 * others - 1
            n_left += 1.0
            n_right -= 1.0
            score, scale = left_terms * n_right + right_terms * n_left, n_left * n_right
        else:
            left_terms += entropies[count + 1] - entropies[count]
            right_terms += entropies[others - 1] - entropies[others]
            sizes = entropies[n - end + index + 1] + entropies[end - index - 1]
            score, scale = (left_terms + right_terms - sizes) * limits.entropy_unit, 1.0
        if (score > (bar - slack) * scale) & (words[index + 1] > word | ID_MASK):
            gain = rounded_gain(score / scale + offset, mass)
            if gain > best and n - end + index + 1 >= limits.min_rows_leaf:
                best, cut = gain, index + 1
                bar = bar_above(best, mass) - offset
    return best, cut


@subkernel
def scan_weights(
    words: Pointer,
    end: int,
    node: Record,
    limits: Record,
    best: float,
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
    lightest, cut = lightest_side(node, limits), 0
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
