"""Tallies of one column within one node, and the scans that find the best prefix of its codes.

A scan tries the prefixes of `order` whose lengths run from `shortest` to `longest`. It returns
the best gain and length, packed by `ranked`, or -1 if no prefix is allowed.
"""

from typing import Any

from rulecraft.kernels import inlined, subkernel
from rulecraft.learn.binned_trees import ranked
from rulecraft.learn.criteria import GINI, class_mass, class_term, squared_error_gain
from rulecraft.learn.forest.workspace import Orders, Summary, Tallies
from rulecraft.learn.intrinsics import add_pair, ix

_TOTAL, _LEFT, _LEFT_TERM, _RIGHT_TERM, _DIRECTION = range(5)
_POWER_STEPS = 4


@inlined
def tally_sums(tallies: Tallies, codes: Any, n_rows: int) -> None:
    pairs = tallies.pairs
    for at in range(n_rows):
        add_pair(tallies.sums, 2 * codes[ix(at)], pairs[ix(2 * at)], pairs[ix(2 * at + 1)])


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


@subkernel
def tally_classes(
    tallies: Tallies, codes: Any, present: Any, count: int, n_rows: int, width: int
) -> None:
    first, following = tallies.first_entries, tallies.next_entries
    classes, weights, cells = tallies.entry_classes, tallies.entry_weights, tallies.sums
    for index in range(count):
        first[ix(present[ix(index)])] = -1
    if n_rows <= (present[ix(count - 1)] + 1) * width:
        for at in range(n_rows):
            following[ix(at)] = first[codes[ix(at)]]
            first[codes[ix(at)]] = at
        return
    # With this many rows, one entry per code and class makes shorter lists.
    for at in range(n_rows):
        cells[ix(codes[ix(at)] * width + classes[ix(at)])] += weights[ix(at)]
    entry = n_rows
    for index in range(count):
        code, head = present[ix(index)], -1
        for number in range(width):
            weight = cells[ix(code * width + number)]
            cells[ix(code * width + number)] = 0.0
            classes[ix(entry)], weights[ix(entry)], following[ix(entry)] = number, weight, head
            head = entry if weight > 0.0 else head
            entry += weight > 0.0
        first[ix(code)] = head


@subkernel
def scan_classes(
    tallies: Tallies, order: Any, shortest: int, longest: int, node: Summary, criterion: int
) -> int:
    by_class = tallies.by_class
    left_terms = right_terms = weight = 0.0
    for number in range(node.n_classes):
        by_class[_LEFT, ix(number)] = by_class[_LEFT_TERM, ix(number)] = 0.0
        by_class[_RIGHT_TERM, ix(number)] = class_term(by_class[_TOTAL, ix(number)], criterion)
        right_terms += by_class[_RIGHT_TERM, ix(number)]
    mass = class_mass(right_terms, node.weight, criterion)
    best = -1
    for length in range(1, longest + 1):
        entry = tallies.first_entries[ix(order[ix(length - 1)])]
        while entry >= 0:
            at, moving = ix(tallies.entry_classes[ix(entry)]), tallies.entry_weights[ix(entry)]
            entry = tallies.next_entries[ix(entry)]
            weight += moving
            left = by_class[_LEFT, at] = by_class[_LEFT, at] + moving
            left_term = class_term(left, criterion)
            right_term = class_term(by_class[_TOTAL, at] - left, criterion)
            left_terms += left_term - by_class[_LEFT_TERM, at]
            right_terms += right_term - by_class[_RIGHT_TERM, at]
            by_class[_LEFT_TERM, at], by_class[_RIGHT_TERM, at] = left_term, right_term
        rest = node.weight - weight
        if length >= shortest and min(weight, rest) >= node.min_weight:
            gain = mass - class_mass(left_terms, weight, criterion)
            gain -= class_mass(right_terms, rest, criterion)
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
            terms += class_term(tallies.by_class[_TOTAL, ix(number)], criterion)
            heaviest = max(heaviest, tallies.by_class[_TOTAL, ix(number)])
        perfect, rest = class_mass(terms, node.weight, criterion), node.weight - heaviest
        if criterion != GINI:
            perfect = min(perfect, node.weight)  # Two branches tell one bit at most.
        elif rest >= node.min_weight:
            perfect -= class_mass(terms - heaviest * heaviest, rest, criterion)
    return perfect * (n_levels - 2) / node.effective_rows


@subkernel
def key_by_classes(tallies: Tallies, orders: Orders, count: int, node: Summary) -> None:
    """Key the levels by the first principal component of their class shares.

    That order has a good subset among its prefixes (Coppersmith, Hong and Hosking, 1999). The
    power iteration starts from the class of the node's first row, which varies from bag to bag.
    """
    by_class, keys = tallies.by_class, orders.keys
    for number in range(node.n_classes):
        by_class[_DIRECTION, ix(number)] = number == 0
    for _ in range(1 if node.n_classes == 2 or count == 2 else _POWER_STEPS):
        mean = 0.0
        for number in range(node.n_classes):
            mean += by_class[_DIRECTION, ix(number)] * by_class[_TOTAL, ix(number)] / node.weight
            by_class[_LEFT, ix(number)] = 0.0
        for index in range(count):
            first = entry = tallies.first_entries[ix(orders.present[ix(index)])]
            weight = along = 0.0
            while entry >= 0:
                moving = tallies.entry_weights[ix(entry)]
                weight += moving
                along += moving * by_class[_DIRECTION, ix(tallies.entry_classes[ix(entry)])]
                entry = tallies.next_entries[ix(entry)]
            key = keys[ix(index)] = along / weight - mean
            while first >= 0:
                moving = tallies.entry_weights[ix(first)]
                by_class[_LEFT, ix(tallies.entry_classes[ix(first)])] += moving * key
                first = tallies.next_entries[ix(first)]
        for number in range(node.n_classes):
            by_class[_DIRECTION, ix(number)] = by_class[_LEFT, ix(number)] / node.weight
