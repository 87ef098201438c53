"""Histograms from the shards' cells, and the best split of each column.

A split sends a prefix of a column's codes left, with or without one *extra* group of rows. For
numbers, the codes are in order and the extra rows are the missing ones. For text, the levels
are put in order of their mean gradient, and the extra rows are those of the rare levels. The
*place* of a split is twice the length of its prefix, plus 1 if the extra rows go left.
"""

from typing import Any

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import ix, variable
from rulecraft.learners.binned_trees import gain_of, place_of, ranked
from rulecraft.learners.binning import Bins
from rulecraft.learners.boosting.workspace import Histograms, Integers, Limits
from rulecraft.learners.level_order import sort_levels
from rulecraft.trees import Flags

# A level with fewer rows than this in a node says too little to be placed on its own.
_COMMON = 10
# A gain below this share of the node's own score is rounding error.
_NOISE = 2.0**-40
_LAST_RESORT = 2.0**-10


@subkernel
def merge_column(cells: Integers, first: int, stop: int, sums: Integers) -> None:
    """Add up the shards' cells `first:stop` as running `sums`.

    Each shard clears its own cells: writing to another core's would cost both of them.
    """
    for shard in range(len(cells)):
        own, gradient, packed = cells[ix(shard)], 0, 0
        for cell in range(first, stop):
            gradient += own[ix(2 * cell)]
            packed += own[ix(2 * cell + 1)]
            sums[0, ix(cell)] = gradient + sums[0, ix(cell)] if shard else gradient
            sums[1, ix(cell)] = packed + sums[1, ix(cell)] if shard else packed


@inlined
def subtract_column(sums: Integers, taken: Integers, first: int, stop: int) -> None:
    for half in range(2):
        for cell in range(first, stop):
            sums[ix(half), ix(cell)] -= taken[ix(half), ix(cell)]


@subkernel
def search_column(
    histograms: Histograms,
    bins: Bins,
    limits: Limits,
    state: Any,
    node: Any,
    column: int,
    direction: int,
    at: int,
) -> int:
    """The best gain and its place, packed by `ranked`; 0 if none. `at` chooses the scratch."""
    sums, first = histograms.sums[node.slot], histograms.offsets[column]
    count = bins.missing[column]
    total = sums[0, first + count], sums[1, first + count]
    if bins.is_text[column]:
        count = order_levels(histograms, limits, node.slot, column, count + 1, at)
        sums, first = histograms.level_sums[at], 1
    # Inlined twice with a constant flag, so that the usual loop pays nothing for constraints.
    if limits.constrained:
        best = _best_prefix(sums, first, count, total, limits, state, node, direction, True)
    else:
        best = _best_prefix(sums, first, count, total, limits, state, node, direction, False)
    if bins.is_text[column] and best > 0 and count > 2:
        # Many levels can be ordered to fit noise, so that gain is discounted. A little is left,
        # to make the split a last resort.
        gain = gain_of(best)
        best = ranked(
            max(gain - (count - 2) * state.chance_gain, gain * _LAST_RESORT), place_of(best)
        )
    return best


@inlined
def _best_prefix(
    sums: Integers,
    first: int,
    count: int,
    total: tuple[int, int],
    limits: Limits,
    state: Any,
    node: Any,
    direction: int,
    constrained: bool,
) -> int:
    """Try each prefix of the `count` running sums from `first` on. `total` is the node's cell."""
    gradient, packed = total
    extra_gradient = gradient - sums[0, first + count - 1]
    extra_packed = packed - sums[1, first + count - 1]
    shift, min_rows = limits.count_bits, limits.min_rows_leaf
    l2, min_hessian, rows_mask = state.l2, state.min_hessian, (1 << shift) - 1
    own = float(gradient) * float(gradient) / ((packed >> shift) + l2) * (1 + _NOISE)
    if constrained:
        own = _bounded_score(float(gradient), (packed >> shift) + l2, node)
        own += abs(own) * _NOISE
    best = 0
    for extra in range(2 if extra_packed else 1):
        for index in range(count):
            left_gradient = sums[0, ix(first + index)] + extra * extra_gradient
            left_packed = sums[1, ix(first + index)] + extra * extra_packed
            left, right = float(left_gradient), float(gradient - left_gradient)
            left_hessian = float(left_packed >> shift)
            right_hessian = float((packed - left_packed) >> shift)
            allowed = (
                (left_packed & rows_mask >= min_rows)
                & ((packed - left_packed) & rows_mask >= min_rows)
                & (left_packed != extra * extra_packed)
                & (left_hessian >= min_hessian)
                & (right_hessian >= min_hessian)
            )
            left_hessian += l2
            right_hessian += l2
            if constrained:
                # A leaf's value is minus its step, so the values rise where the steps fall.
                fall = bounded_step(left, left_hessian, node)
                fall -= bounded_step(right, right_hessian, node)
                only_missing_right = packed - left_packed == extra_packed and extra == 0
                allowed &= (fall != 0.0) & (only_missing_right | (fall * direction >= 0.0))
                gain = _bounded_score(left, left_hessian, node)
                gain += _bounded_score(right, right_hessian, node) - own
            else:
                both = left * left * right_hessian + right * right * left_hessian
                gain = both / (left_hessian * right_hessian) - own
            rank = ranked(gain, 2 * (index + 1) + extra)
            best = max(best, rank if allowed & (gain > 0.0) else 0)
    return best


@inlined
def bounded_step(gradient: float, hessian: float, node: Any) -> float:
    """The Newton step, held within the node's bounds."""
    return float(min(max(gradient / hessian, node.lowest_step), node.highest_step))


@inlined
def _bounded_score(gradient: float, hessian: float, node: Any) -> float:
    """Twice the loss that `bounded_step` saves. Without bounds it is gradient² / hessian."""
    step = bounded_step(gradient, hessian, node)
    return step * (2.0 * gradient - hessian * step)


@subkernel
def order_levels(
    histograms: Histograms, limits: Limits, slot: int, column: int, n_codes: int, at: int
) -> int:
    """Put the common levels in order, with their running sums, and count them.

    A level's mean gradient is drawn towards the node's, as if it had a few average rows more.
    """
    sums, first, shift = histograms.sums[slot], histograms.offsets[column], limits.count_bits
    keys, codes, order = histograms.keys[at], histograms.levels[at, 0], histograms.levels[at, 1]
    rows_mask, common = (1 << shift) - 1, min(_COMMON, limits.min_rows_leaf)
    gradient, packed = sums[0, first + n_codes - 1], sums[1, first + n_codes - 1]
    mean = gradient / ((packed >> shift) + 1.0)
    prior = common * ((packed >> shift) + 1.0) / (packed & rows_mask)
    count = variable(0)
    for code in range(n_codes):
        cell = first + code
        packed = sums[1, ix(cell)] - sums[1, ix(cell - 1)]
        if packed & rows_mask >= common:
            gradient, hessian = sums[0, ix(cell)] - sums[0, ix(cell - 1)], packed >> shift
            keys[ix(count)] = (gradient - mean * hessian) / (hessian + prior)
            codes[ix(count)] = code
            count += 1
    sort_levels(codes, keys, count, order, histograms.words[at])
    running = histograms.level_sums[at]
    for index in range(count):
        code = order[ix(index)]
        for half in range(2):
            level = sums[ix(half), ix(first + code)] - sums[ix(half), ix(first + code - 1)]
            running[ix(half), ix(index + 1)] = running[ix(half), ix(index)] + level
    return int(count)


@inlined
def mark_sides(
    histograms: Histograms, bins: Bins, limits: Limits, node: Any, goes_left: Flags
) -> None:
    """Note for every code of the node's best column whether its split sends it left."""
    length, extra = place_of(node.rank) >> 1, place_of(node.rank) & 1
    missing, text = bins.missing[node.feature], bins.is_text[node.feature]
    for code in range(missing + 1):
        goes_left[ix(code)] = extra if text or code == missing else code < length
    if text:
        count = order_levels(histograms, limits, node.slot, node.feature, missing + 1, variable(0))
        for index in range(count):
            goes_left[ix(histograms.levels[0, 1, ix(index)])] = index < length
