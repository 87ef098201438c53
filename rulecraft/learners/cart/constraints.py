"""Monotonic constraints, by the method of scikit-learn's trees.

A cut of a monotonic column is allowed only if the two sides' means are in the right order, and
within the node's bounds. The middle of those means then bounds everything below: one side from
above and the other from below. Leaves are clipped to their bounds, so the order holds for every
possible row. For two classes, the mean is the second class's share.
"""

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.kernels.pointers import Pointer
from rulecraft.learners.cart.workspace import (
    ID_MASK,
    NO_GAIN,
    Record,
    Workspace,
    lightest_side,
    rounded_gain,
)
from rulecraft.learners.criteria import ENTROPY, squared_error_gain, xlog2x


@inlined
def bound_children(work: Workspace, parent: Record, left: Record, right: Record) -> None:
    """Call this once the parent's rows have been renumbered."""
    left.lowest = right.lowest = parent.lowest
    left.highest = right.highest = parent.highest
    direction = work.directions[parent.feature]
    if direction and parent.low >= 0:  # Otherwise the split only sets missing values apart.
        middle = (_mean(work, left) + _mean(work, right)) / 2
        middle = min(max(middle, parent.lowest), parent.highest)
        if direction > 0:
            left.highest = right.lowest = middle
        else:
            left.lowest = right.highest = middle


@subkernel
def _mean(work: Workspace, node: Record) -> float:
    # Measured from one of the values, a large offset cancels exactly.
    origin, total, weight = work.y[work.rows[node.start]], 0.0, 0.0
    for position in range(node.start, node.stop):
        row = work.rows[position]
        row_weight = work.weights[row] if work.limits.weighted else 1.0
        total += row_weight * (work.y[row] - origin)
        weight += row_weight
    return float(origin + total / weight)


@subkernel
def scan_monotonic(
    work: Workspace, words: Pointer, present: int, node: Record, direction: int
) -> tuple[float, int, bool]:
    """As the scans in `scans`: the best gain, how many values go left, and if missing ones do."""
    limits, n, mean = work.limits, node.stop - node.start, _mean(work, node)
    lightest, least = lightest_side(node, limits), limits.min_rows_leaf
    best, best_cut, best_missing_left = NO_GAIN, variable(0), False
    for attempt in range(2 if present < n else 1):
        # On the second attempt, the missing values are added first: at the indices below 0.
        n_before = n - present if attempt else 0
        total = weight = 0.0
        for index in range(-n_before, min(present, n - least - n_before)):
            row = work.rows[words[index if index >= 0 else n + index] & ID_MASK]
            row_weight = work.weights[row] if limits.weighted else 1.0
            total += row_weight * (work.y[row] - mean)
            weight += row_weight
            if index < 0 or words[index + 1] <= words[index] | ID_MASK:
                continue
            rest = node.weight - weight
            if n_before + index + 1 < least or min(weight, rest) < lightest:
                continue
            left, right = mean + total / weight, mean - total / rest
            in_order = (right - left) * direction >= 0.0 or index + 1 == present
            if in_order and node.lowest <= min(left, right) and max(left, right) <= node.highest:
                gain = squared_error_gain(total, weight, node.weight)
                if limits.criterion == ENTROPY:
                    gain = node.mass - weight * _entropy(left) - rest * _entropy(right)
                elif limits.n_classes:
                    gain *= 2.0
                gain = rounded_gain(gain, node.mass)
                if gain > best:
                    best, best_cut, best_missing_left = gain, index + 1, attempt == 1
    return best, best_cut, best_missing_left


@inlined
def _entropy(share: float) -> float:
    return -xlog2x(share) - xlog2x(1.0 - share)
