"""Tallies of one column within one node, and the scans that find the best prefix of its codes.

A scan tries the prefixes of `order` whose lengths run from `shortest` to `longest`. It returns
the best gain and length, packed by `ranked`, or -1 if no prefix is allowed.
"""

from typing import Any

from rulecraft.kernels import inlined
from rulecraft.kernels.intrinsics import absorb_lanes, add_pair, ix
from rulecraft.kernels.vectors import LANES
from rulecraft.learn.binned_trees import ranked
from rulecraft.learn.criteria import GINI, class_mass, class_term, squared_error_gain, xlog2x
from rulecraft.learn.forest.workspace import STRIPES, Orders, Summary, Tallies

_ROWS_PER_CODE_FOR_STRIPES = 16


@inlined
def tally(tallies: Tallies, codes: Any, present: Any, count: int, node: Summary) -> None:
    pairs, sums, stripes = tallies.pairs, tallies.sums, tallies.stripes
    if node.width:
        for at in range(node.n_rows):
            code, weight = codes[ix(at)], pairs[ix(2 * at)]
            add_pair(sums, 2 * code, weight, pairs[ix(2 * at + 1)])
            tallies.cells[ix(code * node.width + tallies.classes[ix(at)])] += weight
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


@inlined
def clear(tallies: Tallies, present: Any, count: int, node: Summary) -> None:
    for index in range(count):
        code = present[ix(index)]
        tallies.sums[ix(2 * code)] = tallies.sums[ix(2 * code + 1)] = 0.0
    for first in range(0, node.width, LANES):
        for index in range(count):
            start = present[ix(index)] * node.width + first
            for lane in range(LANES):
                tallies.cells[ix(start + lane)] = 0.0


@inlined
def scan_sums(sums: Any, order: Any, shortest: int, longest: int, node: Summary) -> int:
    best, weight, total = -1, 0.0, 0.0
    for length in range(1, longest + 1):
        at = 2 * order[ix(length - 1)]
        weight += sums[ix(at)]
        total += sums[ix(at + 1)]
        gain = squared_error_gain(total - weight * node.mean, weight, node.weight)
        allowed = (length >= shortest) & (min(weight, node.weight - weight) >= node.min_weight)
        best = max(best, ranked(gain, length) if allowed else -1)
    return best


@inlined
def scan_gini(tallies: Tallies, order: Any, shortest: int, longest: int, node: Summary) -> int:
    """The right side's squared weights come from expanding the square of total less left."""
    squares = 0.0
    for number in range(node.n_classes):
        squares += tallies.totals[ix(number)] * tallies.totals[ix(number)]
    for first in range(0, node.width, LANES):
        for lane in range(LANES):
            tallies.left[ix(first + lane)] = 0.0
    best, weight, products, own = -1, 0.0, 0.0, squares / node.weight
    for length in range(1, longest + 1):
        code = order[ix(length - 1)]
        weight += tallies.sums[ix(2 * code)]
        products += tallies.sums[ix(2 * code + 1)]
        left, first = 0.0, 0
        while first < node.width:
            left += absorb_lanes(tallies.left, first, tallies.cells, code * node.width + first)
            first += LANES
        right, rest = squares - 2 * products + left, node.weight - weight
        gain = (left * rest + right * weight) / (weight * rest) - own
        allowed = (length >= shortest) & (min(weight, rest) >= node.min_weight)
        best = max(best, ranked(gain if gain > 0.0 else 0.0, length) if allowed else -1)
    return best


@inlined
def scan_entropy(tallies: Tallies, order: Any, shortest: int, longest: int, node: Summary) -> int:
    """Logarithms are dear, so only the terms of the classes that move are worked out again."""
    left, totals, terms = tallies.left, tallies.totals, tallies.terms
    best, weight, change = -1, 0.0, 0.0
    for number in range(node.n_classes):
        left[ix(number)], terms[ix(number)] = 0.0, xlog2x(totals[ix(number)])
    for length in range(1, longest + 1):
        code = order[ix(length - 1)]
        weight += tallies.sums[ix(2 * code)]
        for number in range(node.n_classes):
            moving, at = tallies.cells[ix(code * node.width + number)], ix(number)
            if moving > 0.0:
                left[at] += moving
                term = xlog2x(left[at]) + xlog2x(totals[at] - left[at])
                change += term - terms[at]
                terms[at] = term
        rest = node.weight - weight
        if length >= shortest and min(weight, rest) >= node.min_weight:
            gain = xlog2x(node.weight) - xlog2x(weight) - xlog2x(rest) + change
            best = max(best, ranked(gain if gain > 0.0 else 0.0, length))
    return best


@inlined
def gain_by_luck(tallies: Tallies, n_levels: int, node: Summary, criterion: int) -> float:
    """About what a text column would gain if it had nothing to do with the target.

    With a level per row it could part the rows in any way at all, and with two levels it has no
    more freedom than any other column. Unless this is discounted, columns of many levels win
    nearly every split, and the forest learns noise.
    """
    perfect = node.mass
    if node.n_classes:
        terms, heaviest = 0.0, 0.0
        for number in range(node.n_classes):
            terms += class_term(tallies.totals[ix(number)], criterion)
            heaviest = max(heaviest, tallies.totals[ix(number)])
        perfect, rest = class_mass(terms, node.weight, criterion), node.weight - heaviest
        if criterion != GINI:
            perfect = min(perfect, node.weight)  # Two branches tell one bit at most.
        elif rest >= node.min_weight:
            perfect -= class_mass(terms - heaviest * heaviest, rest, criterion)
    return perfect * (n_levels - 2) / node.effective_rows


@inlined
def key_by_sums(sums: Any, orders: Orders, count: int, node: Summary) -> float:
    """Key the levels by their means. Returns the gain of a branch per level, which none passes."""
    ceiling = 0.0
    for index in range(count):
        at = 2 * orders.present[ix(index)]
        key = orders.keys[ix(index)] = sums[ix(at + 1)] / sums[ix(at)] - node.mean
        ceiling += key * key * sums[ix(at)]
    return ceiling


@inlined
def key_by_classes(tallies: Tallies, orders: Orders, count: int, node: Summary) -> None:
    """Key the levels by a rough first principal component of their class shares.

    That order has a good subset among its prefixes (Coppersmith, Hong and Hosking, 1999). This
    is one step of power iteration from the class of the node's first row, which varies by bag.
    """
    cells, direction, mean = tallies.cells, tallies.left, tallies.totals[0] / node.weight
    for number in range(node.width):
        direction[ix(number)] = 0.0
    for index in range(count):
        code = orders.present[ix(index)]
        pull = cells[ix(code * node.width)] / tallies.sums[ix(2 * code)] - mean
        for first in range(0, node.width, LANES):
            for lane in range(LANES):
                direction[ix(first + lane)] += pull * cells[ix(code * node.width + first + lane)]
    for index in range(count):
        code, along = orders.present[ix(index)], 0.0
        for number in range(node.n_classes):
            along += direction[ix(number)] * cells[ix(code * node.width + number)]
        orders.keys[ix(index)] = along / tallies.sums[ix(2 * code)]
