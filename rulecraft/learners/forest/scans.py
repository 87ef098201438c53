"""The histogram of one column within one node, and the scans for its best split.

A scan tries each prefix of `order[:count]`. With `has_missing`, the last code is that of missing
numbers, and each prefix is tried with those too. The *place* of a split is twice the length of its
prefix, plus 1 if the missing numbers go left. A scan returns the best gain and its place, packed
by `ranked`, or -1 if no split is allowed.

Codes are read eight at a time, so whatever follows the last one must be a valid code too.
"""

from typing import Any

import numpy as np

from rulecraft.kernels import inlined
from rulecraft.kernels.gathers import add_rows, look_up_pairs, row_products
from rulecraft.kernels.intrinsics import add_pair, ix, variable
from rulecraft.kernels.pointers import Pointer, address
from rulecraft.kernels.vectors import (
    LANES,
    Vector,
    highest,
    lane_numbers,
    last_lane,
    load,
    repeat,
    running_sum,
    store,
    where,
)
from rulecraft.learners.binned_trees import ranked, ranked_lanes
from rulecraft.learners.criteria import GINI, class_mass, class_term, xlog2x
from rulecraft.learners.forest.workspace import STRIPES, Histogram, NodeSummary
from rulecraft.learners.level_order import power_step

_ROWS_PER_CODE_FOR_STRIPES = 16


@inlined
def fill_histogram(
    histogram: Histogram, codes: Any, present: Any, count: int, node: NodeSummary
) -> None:
    pairs, sums, stripes = histogram.pairs, histogram.sums, histogram.stripes
    if node.width:
        for at in range(node.n_rows):
            code, weight = codes[ix(at)], pairs[ix(2 * at)]
            add_pair(sums, 2 * code, weight, pairs[ix(2 * at + 1)])
            histogram.cells[ix(code * node.width + histogram.classes[ix(at)])] += weight
    elif node.n_rows < _ROWS_PER_CODE_FOR_STRIPES * count:
        for at in range(node.n_rows):
            add_pair(sums, 2 * codes[ix(at)], pairs[ix(2 * at)], pairs[ix(2 * at + 1)])
    else:
        # Rows with one code would each wait for the last one's sum, so they take turns.
        for at in range(node.n_rows):
            cell = 2 * (STRIPES * codes[ix(at)] + at % STRIPES)
            add_pair(stripes, cell, pairs[ix(2 * at)], pairs[ix(2 * at + 1)])
        for index in range(count):
            for stripe in range(STRIPES):
                cell = 2 * (STRIPES * present[ix(index)] + stripe)
                add_pair(sums, 2 * present[ix(index)], stripes[ix(cell)], stripes[ix(cell + 1)])
                stripes[ix(cell)] = stripes[ix(cell + 1)] = 0.0
    if node.min_rows > 1:
        for at in range(node.n_rows):
            histogram.rows[ix(2 * codes[ix(at)])] += 1.0


@inlined
def clear(histogram: Histogram, present: Any, count: int, node: NodeSummary) -> None:
    for index in range(0, count, LANES):
        for lane in range(LANES):
            at = 2 * present[ix(index + lane)]
            histogram.sums[ix(at)] = histogram.sums[ix(at + 1)] = 0.0
        for first in range(0, node.width, LANES):
            for lane in range(LANES):
                start = present[ix(index + lane)] * node.width + first
                store(address(histogram.cells, 0), start, repeat(0.0))
    if node.min_rows > 1:
        for index in range(count):
            histogram.rows[ix(2 * present[ix(index)])] = 0.0


@inlined
def scan_squares(
    histogram: Histogram, order: Any, count: int, has_missing: bool, node: NodeSummary
) -> int:
    """For squared error and for Gini."""
    codes, last = address(order, 0), np.int64(order[ix(count - 1)])
    missing_weight, missing_total = histogram.sums[ix(2 * last)], histogram.sums[ix(2 * last + 1)]
    missing_rows, missing = (
        histogram.rows[ix(2 * last)],
        address(histogram.cells, last * node.width),
    )
    missing_squares = 0.0
    for first in range(0, node.width, LANES):
        store(address(histogram.left, 0), first, repeat(0.0))
        missing_squares += highest(running_sum(load(missing, first) * load(missing, first)))
    weights = totals = rows = mixed = squares = repeat(0.0)
    best, places = repeat(-1), lane_numbers() * 2 + 2
    for index in range(0, count - 1, LANES):
        own_weights, own_totals = look_up_pairs(address(histogram.sums, 0), codes, index)
        weights = running_sum(own_weights) + last_lane(weights)
        totals = running_sum(own_totals) + last_lane(totals)
        if node.min_rows > 1:
            own_rows = look_up_pairs(address(histogram.rows, 0), codes, index)[0]
            rows = running_sum(own_rows) + last_lane(rows)
        if node.width:
            squares = _left_squares(histogram, codes, index, node.width)
        ranks = _ranks(weights, totals, squares, rows, places, node)
        best = where((places < 2 * count) & (ranks > best), ranks, best)
        if has_missing:
            if node.width:
                shared = _products(histogram, codes, index, node.width, missing)
                mixed = running_sum(shared) + last_lane(mixed)
                squares = squares + mixed * 2.0 + missing_squares
            ranks = _ranks(
                weights + missing_weight,
                totals + missing_total,
                squares,
                rows + missing_rows,
                places + 1,
                node,
            )
            best = where((places < 2 * count - 2) & (ranks > best), ranks, best)
        places = places + 2 * LANES
    return int(highest(best))


@inlined
def _left_squares(histogram: Histogram, codes: Pointer, index: int, width: int) -> Vector:
    """For eight more prefixes, the sum of the squares of their classes' weights."""
    squares, left = repeat(0.0), address(histogram.left, 0)
    for first in range(0, width, LANES):
        total, own = add_rows(
            address(histogram.cells, first), codes, index, width, load(left, first)
        )
        store(left, first, total)
        squares = squares + own
    return squares


@inlined
def _products(
    histogram: Histogram, codes: Pointer, index: int, width: int, other: Pointer
) -> Vector:
    products = repeat(0.0)
    for first in range(0, width, LANES):
        cells = address(histogram.cells, first)
        products = products + row_products(cells, codes, index, width, load(other, first))
    return products


@inlined
def _ranks(
    weights: Vector,
    totals: Vector,
    squares: Vector,
    rows: Vector,
    places: Vector,
    node: NodeSummary,
) -> Vector:
    """Of eight splits, given their left sides; -1 for those that are not allowed."""
    rest = repeat(node.weight) - weights
    if node.width:
        # The right side's squared weights come from expanding the square of total less left.
        right = squares - totals * 2.0 + node.squares
        gains = (squares * rest + right * weights) / (weights * rest) - node.squares / node.weight
    else:
        offsets = totals - weights * node.mean
        gains = offsets * offsets * node.weight / (weights * rest)
    allowed = (weights >= node.min_weight) & (rest >= node.min_weight)
    if node.min_rows > 1:
        allowed = allowed & (rows >= node.min_rows) & (rows <= node.n_rows - node.min_rows)
    return where(allowed, ranked_lanes(gains, places), -1)


@inlined
def scan_entropy(
    histogram: Histogram, order: Any, count: int, has_missing: bool, node: NodeSummary
) -> int:
    """Logarithms are slow, so only the terms of the classes that move are worked out again."""
    left, totals, terms = histogram.left, histogram.totals, histogram.terms
    best = -1
    for missing_left in range(2 if has_missing else 1):
        weight = rows = change = 0.0
        for number in range(node.n_classes):
            left[ix(number)], terms[ix(number)] = 0.0, xlog2x(totals[ix(number)])
        for length in range(1 - missing_left, count - missing_left):
            code = order[ix((length or count) - 1)]
            weight += histogram.sums[ix(2 * code)]
            rows += histogram.rows[ix(2 * code)]
            for number in range(node.n_classes):
                moving, at = histogram.cells[ix(code * node.width + number)], ix(number)
                if moving > 0.0:
                    left[at] += moving
                    term = xlog2x(left[at]) + xlog2x(totals[at] - left[at])
                    change += term - terms[at]
                    terms[at] = term
            rest = node.weight - weight
            has_rows = node.min_rows == 1 or min(rows, node.n_rows - rows) >= node.min_rows
            if length and has_rows and min(weight, rest) >= node.min_weight:
                gain = xlog2x(node.weight) - xlog2x(weight) - xlog2x(rest) + change
                best = max(best, ranked(gain if gain > 0.0 else 0.0, 2 * length + missing_left))
    return best


@inlined
def chance_gain(histogram: Histogram, n_levels: int, node: NodeSummary, criterion: int) -> float:
    """About what a text column would gain if it had nothing to do with the target.

    With a level per row it could part the rows in any way at all, and with two levels it has no
    more freedom than any other column. Unless this is discounted, columns of many levels win
    nearly every split, and the forest learns noise.
    """
    perfect = node.mass
    if node.n_classes:
        terms, heaviest = 0.0, 0.0
        for number in range(node.n_classes):
            terms += class_term(histogram.totals[ix(number)], criterion)
            heaviest = max(heaviest, histogram.totals[ix(number)])
        perfect, rest = class_mass(terms, node.weight, criterion), node.weight - heaviest
        if criterion != GINI:
            perfect = min(perfect, node.weight)  # Two branches tell one bit at most.
        elif rest >= node.min_weight:
            perfect -= class_mass(terms - heaviest * heaviest, rest, criterion)
    return perfect * (n_levels - 2) / node.effective_rows


@inlined
def key_by_sums(sums: Any, present: Any, keys: Any, count: int, node: NodeSummary) -> float:
    """Key the levels by their means. Returns the gain of a branch per level, which none passes."""
    ceiling = 0.0
    for index in range(count):
        at = 2 * present[ix(index)]
        key = keys[ix(index)] = sums[ix(at + 1)] / sums[ix(at)] - node.mean
        ceiling += key * key * sums[ix(at)]
    return ceiling


@inlined
def key_by_classes(
    histogram: Histogram, present: Any, keys: Any, count: int, node: NodeSummary
) -> None:
    """Key the levels by a rough first principal component of their class shares.

    This is one step of power iteration from the class of the node's first row, which varies by bag.
    """
    levels, classes = address(histogram.entry_levels, 0), address(histogram.entry_classes, 0)
    sums, weights = address(histogram.entry_sums, 0), address(histogram.level_weights, 0)
    mean, n_entries = histogram.totals[0] / node.weight, variable(0)
    for index in range(count):
        code = present[ix(index)]
        by_class = address(histogram.cells, code * node.width)
        weights[index] = histogram.sums[ix(2 * code)]
        keys[ix(index)] = by_class[0] / weights[index] - mean
        for number in range(node.n_classes):
            levels[n_entries], classes[n_entries], sums[n_entries] = index, number, by_class[number]
            n_entries += by_class[number] != 0.0  # The next entry overwrites an empty one.
    direction = address(histogram.left, 0)
    for number in range(node.n_classes):
        direction[number] = 0.0  # The keys are centred already.
    power_step((levels, classes, sums), n_entries, weights, count, 1.0, direction, address(keys, 0))
