"""The search of a node's columns for its best split."""

import math

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.kernels.pointers import address, as_floats
from rulecraft.learners.cart.constraints import scan_monotonic
from rulecraft.learners.cart.partition import count_present
from rulecraft.learners.cart.row_scans import scan_entropy, scan_weights
from rulecraft.learners.cart.scans import scan_gini, scan_residuals
from rulecraft.learners.cart.subsets import search_subsets
from rulecraft.learners.cart.workspace import (
    ID_MASK,
    MISSING_RANK,
    NO_GAIN,
    RANK_SHIFT,
    Record,
    Worker,
    Workspace,
)
from rulecraft.learners.criteria import GINI, squared_error_gain

# The gain in `Worker.found` of a node that may not be split.
CLOSED = -2.0


@inlined
def sufficient_gain(node: Record, work: Workspace) -> float:
    """A gain that makes a split as good as any, where it is known. The first such split wins.

    All splits of two rows are alike, and the best of three numbers sets one apart. Over half the
    splits of a full regression tree are of these kinds.
    """
    n = node.stop - node.start
    if n == 2:
        return 0.0
    if n > 3 or work.limits.n_classes:
        return math.inf
    best = 0.0
    for row in range(node.start, node.stop):
        weight = work.row_weights[row] if work.limits.weighted else 1.0
        best = max(best, squared_error_gain(work.residuals[row], weight, node.weight))
    return best * (1 - 2.0**-36)


@inlined
def is_finished(node: Record, found: Record) -> bool:
    """Whether a node, and any below it, has no more use for the columns."""
    return bool(found.gain == CLOSED or (node.stop - node.start == 2 and found.gain != NO_GAIN))


@subkernel
def search_columns(
    work: Workspace, worker: Worker, node: Record, side: int, first: int, last: int
) -> None:
    """Improve on `worker.found[side]` with the columns `first:last`."""
    limits, found, n = work.limits, worker.found[side], node.stop - node.start
    residuals, labels, weights = work.residuals, work.labels, work.row_weights
    totals = address(worker.totals, side * limits.n_classes)
    left, right = worker.by_class, address(worker.by_class, limits.n_classes)
    for column in range(first, last):
        if found.gain == CLOSED or found.gain >= found.sufficient:
            return
        words = address(work.words, column * limits.n_rows + node.start)
        if words[n - 1] <= words[0] | ID_MASK:
            continue
        if work.n_levels[column]:
            gain = search_subsets(
                words, node, limits, found.gain, residuals, labels, weights, worker.levels
            )
            # The margin that the levels would have as evenly spaced numbers.
            _offer(found, node, gain, MISSING_RANK // max(work.n_levels[column] - 1, 1), column)
            continue
        present = count_present(words, n)
        if work.directions[column]:
            direction = variable(work.directions[column])
            gain, cut, missing_left = scan_monotonic(work, words, present, node, direction)
        elif node.n_classes == 0:
            gain, cut, missing_left = scan_residuals(
                words, present, node, limits, residuals, weights
            )
        elif limits.criterion == GINI and not limits.weighted:
            gain, cut, missing_left = scan_gini(
                words, present, node, limits, labels, totals, left, right
            )
        else:
            gain, cut, missing_left = NO_GAIN, 0, False
            for attempt in range(2 if present < n else 1):
                end = present if attempt else n
                if limits.weighted:
                    scratch = as_floats(left), as_floats(right), as_floats(worker.spare)
                    result = scan_weights(words, end, node, limits, labels, weights, *scratch)
                else:
                    result = scan_entropy(
                        words, end, node, limits, labels, totals, left, right, work.entropies
                    )
                if result[1] and result[0] > gain:
                    gain, cut, missing_left = result[0], result[1], end < n
        if cut:
            margin = (words[cut] >> RANK_SHIFT) - (words[cut - 1] >> RANK_SHIFT)
            if _offer(found, node, gain, margin if cut < present else 0, column):
                found.cut, found.missing_left = cut, missing_left


@inlined
def _offer(found: Record, node: Record, gain: float, margin: int, column: int) -> bool:
    """Keep a split if it is the best so far. A wider gap is less likely to be chance."""
    if gain >= found.sufficient:
        # So the first column wins, however they are shared out.
        gain, margin = found.sufficient * (1 + 2.0**-36) or node.mass, 0
    better = (gain > found.gain) | (gain == found.gain) & (margin > found.margin)
    if better:
        found.gain, found.margin, found.feature = gain, margin, column
    return bool(better)
