"""Carrying out a split: mark each row's side, renumber the rows, and partition every column.

The two `summarise_` functions then work out what each new node holds.
"""

import math

from rulecraft.kernels import inlined
from rulecraft.kernels.gathers import look_up
from rulecraft.kernels.pointers import Pointer, address
from rulecraft.kernels.vectors import (
    CAN_PACK,
    LANES,
    count_lanes,
    lane_numbers,
    load,
    packed,
    store,
    store_where,
)
from rulecraft.learners.building import write_code_cuts
from rulecraft.learners.cart.workspace import (
    FIRST_MISSING_WORD,
    ID_MASK,
    RANK_SHIFT,
    Levels,
    Record,
    Worker,
    Workspace,
)
from rulecraft.learners.criteria import GINI, class_mass, class_term

# Scales the residuals of two classes, coded as 0 and 1, so that squared error equals Gini.
_GINI_SCALE = math.sqrt(2.0)


@inlined
def count_present(words: Pointer, n: int) -> int:
    while n > 0 and words[n - 1] >= FIRST_MISSING_WORD:
        n -= 1
    return n


@inlined
def mark_by_threshold(words: Pointer, node: Record, rows: Pointer, goes_left: Pointer) -> int:
    """Mark each row's side, note the gap in the node, and return the number that go left."""
    n, cut = node.stop - node.start, node.cut
    present = count_present(words, n)
    if present == n:
        node.missing_left = 2 * cut > n
    missing_left = node.missing_left
    for index in range(n):
        goes_left[words[index] & ID_MASK] = (index < cut) | (index >= present) & missing_left
    node.low = rows[words[cut - 1] & ID_MASK] if cut < present else -1
    node.high = rows[words[cut] & ID_MASK] if cut < present else -1
    return int(cut + (n - present) * missing_left)


@inlined
def mark_by_subset(
    words: Pointer, node: Record, levels: Levels, cuts: Pointer, goes_left: Pointer
) -> int:
    """Likewise for `levels.chosen`, writing its cuts from `node.low` on.

    The side with fewer rows goes left and is listed, so that any other value joins the majority.
    """
    count, starts, codes = levels.in_use[0], levels.starts, levels.order
    n, n_chosen = node.stop - node.start, 0
    for level in range(count):
        n_chosen += (starts[level + 1] - starts[level]) * levels.chosen[level]
    listed = 0
    node.missing_left = False
    for level in range(count):
        left = levels.chosen[level] == (2 * n_chosen <= n)
        for index in range(starts[level], starts[level + 1]):
            goes_left[words[index] & ID_MASK] = left
        if words[starts[level]] >= FIRST_MISSING_WORD:
            node.missing_left = left
        elif left:
            codes[listed] = words[starts[level]] >> RANK_SHIFT
            listed += 1
    node.high = write_code_cuts(codes, listed, True, cuts, node.low)
    return int(min(n_chosen, n - n_chosen))


@inlined
def renumber(node: Record, middle: int, rows: Pointer, new_ids: Pointer, spare: Pointer) -> None:
    """Turn the marks in `new_ids` into ids, keeping the rows of each side in order."""
    start, stop = node.start, node.stop
    n_left = 0
    for old in range(start, stop):
        goes_left = new_ids[old]
        right = middle + old - start - n_left
        new = right + ((start + n_left - right) & -goes_left)
        new_ids[old] = new
        spare[new - start] = rows[old]
        n_left += goes_left
    for index in range(stop - start):
        rows[start + index] = spare[index]


@inlined
def summarise_numbers(node: Record, work: Workspace) -> bool:
    """Fill in the node and its rows' residuals. Returns whether the target varies."""
    limits, rows, y = work.limits, work.rows, work.y
    weights, residuals = work.row_weights, work.residuals
    # Measured from one of the values, a large offset cancels exactly.
    origin = y[rows[node.start]]
    weight = total = mass = 0.0
    varies = False
    for row in range(node.start, node.stop):
        residuals[row] = offset = y[rows[row]] - origin
        row_weight = weights[row] if limits.weighted else 1.0
        varies |= offset != 0.0
        weight += row_weight
        total += offset * row_weight
    mean = total / weight
    scale = _GINI_SCALE if limits.n_classes else 1.0
    for row in range(node.start, node.stop):
        residual = (residuals[row] - mean) * scale
        residuals[row] = share = residual * weights[row] if limits.weighted else residual
        mass += share * residual
    node.weight, node.mass, node.n_classes = weight, mass, 0
    node.value = min(max(origin + mean, node.lowest), node.highest)
    if limits.n_classes:
        node.value = 1.0 if node.value > 0.5 else 0.0
    return varies


@inlined
def summarise_classes(node: Record, work: Workspace, worker: Worker, side: int) -> bool:
    """Fill in the node, its rows' labels and their totals.

    Only the classes that are present get labels, so no search pays for the others.
    """
    limits, rows, y, labels = work.limits, work.rows, work.y, work.labels
    weights, residuals = work.row_weights, work.residuals
    totals, class_of = address(worker.totals, side * limits.n_classes), worker.by_class
    label_of = address(worker.by_class, 2 * limits.n_classes)  # All -1, before and after.
    count = 0
    for row in range(node.start, node.stop):
        kind = int(y[rows[row]])
        if label_of[kind] < 0:
            label_of[kind], class_of[count], totals[count] = count, kind, 0.0
            count += 1
        label = labels[row] = label_of[kind]
        totals[label] += weights[row] if limits.weighted else 1.0
    weight = terms = 0.0
    top = 0
    for label in range(count):
        label_of[class_of[label]] = -1
        weight += totals[label]
        terms += class_term(totals[label], limits.criterion)
        if totals[label] > totals[top] or (
            totals[label] == totals[top] and class_of[label] < class_of[top]
        ):
            top = label
    node.weight, node.value, node.n_classes = weight, class_of[top], count
    node.mass = max(class_mass(terms, weight, limits.criterion), 0.0) if count > 1 else 0.0
    if count == 2 and limits.criterion == GINI:
        node.n_classes, share = 0, totals[1] / weight
        for row in range(node.start, node.stop):
            residual = (labels[row] - share) * _GINI_SCALE
            residuals[row] = residual * weights[row] if limits.weighted else residual
    return count > 1


def _by_word(words: Pointer, n: int, new_ids: Pointer, middle: int, spare: Pointer) -> None:
    n_left = 0
    for index in range(n):
        new_id = new_ids[words[index] & ID_MASK]
        # Writing to both sides and advancing one leaves no branch to mispredict.
        words[n_left] = spare[index - n_left] = words[index] & ~ID_MASK | new_id
        n_left += new_id < middle
    for index in range(n - n_left):
        words[n_left + index] = spare[index]


def _by_vector(words: Pointer, n: int, new_ids: Pointer, middle: int, spare: Pointer) -> None:
    n_left = n_right = index = 0
    # Whole vectors are stored, since the spare lanes fall on words that have been read.
    while index + LANES < n:
        ids = look_up(new_ids, words, index)
        renumbered, is_left = load(words, index) & ~ID_MASK | ids, ids < middle
        store(words, n_left, packed(renumbered, is_left))
        store(spare, n_right, packed(renumbered, ids >= middle))
        index += LANES
        n_left += count_lanes(is_left)
        n_right = index - n_left
    ids, inside = look_up(new_ids, words, index), lane_numbers() < n - index
    renumbered, is_left = load(words, index) & ~ID_MASK | ids, inside & (ids < middle)
    store_where(words, n_left, packed(renumbered, is_left), inside)
    n_left += count_lanes(is_left)
    for index in range(0, n_right, LANES):
        store_where(words, n_left + index, load(spare, index), lane_numbers() < n_right - index)
    last = n_left + n_right
    store_where(words, last, packed(renumbered, ids >= middle), lane_numbers() < n - last)


# Renumbers `words[:n]` and moves those with ids below `middle` to the front.
# Both parts stay sorted.
partition = inlined(_by_vector if CAN_PACK else _by_word)
