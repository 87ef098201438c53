"""Tallies of one column within one node, and the scans that find the best prefix of its codes.

A scan tries the prefixes of `order` whose lengths run from `shortest` to `longest`. It returns
the best gain and length, packed by `ranked`, or -1 if no prefix is allowed.
"""

from typing import Any

from rulecraft.kernels import inlined
from rulecraft.learn.binned_trees import ranked
from rulecraft.learn.criteria import GINI, class_mass, class_term, squared_error_gain, xlog2x
from rulecraft.learn.forest.workspace import Orders, Summary, Tallies
from rulecraft.learn.intrinsics import add_pair, ix

_TOTAL, _LEFT, _LEFT_TERM, _RIGHT_TERM, _DIRECTION = range(5)
_POWER_STEPS = 1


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


@inlined
def tally_classes(
    tallies: Tallies, codes: Any, present: Any, count: int, node: Summary
) -> tuple[int, int]:
    """The start and stop of the entries that stand for the node's samples."""
    n_rows, width = node.n_rows, node.n_classes
    if n_rows <= (present[ix(count - 1)] + 1) * width:
        return 0, n_rows
    classes, weights, cells = tallies.entry_classes, tallies.entry_weights, tallies.sums
    for at in range(n_rows):
        cells[ix(codes[ix(at)] * width + classes[ix(at)])] += weights[ix(at)]
    entry = n_rows
    for index in range(count):
        code = present[ix(index)]
        for number in range(width):
            weight = cells[ix(code * width + number)]
            cells[ix(code * width + number)] = 0.0
            codes[ix(entry)], classes[ix(entry)], weights[ix(entry)] = code, number, weight
            entry += weight > 0.0
    return n_rows, entry


@inlined
def line_up(tallies: Tallies, codes: Any, start: int, stop: int, order: Any, count: int) -> None:
    """Sort the entries by their code's place in `order`, and note where each code's end."""
    ends = tallies.ends
    for index in range(count):
        ends[ix(order[ix(index)])] = 0
    for entry in range(start, stop):
        ends[codes[ix(entry)]] += 1
    place = 0
    for index in range(count):
        at = ix(order[ix(index)])
        ends[at], place = place, place + ends[at]
    for entry in range(start, stop):
        code = codes[ix(entry)]
        tallies.line[ix(ends[code])] = entry
        ends[code] += 1


@inlined
def scan_classes(
    tallies: Tallies, order: Any, shortest: int, longest: int, node: Summary, criterion: int
) -> int:
    """Entries move left one by one, and codes then look up the totals at their ends."""
    running, terms = tallies.running, 0.0
    for number in range(node.n_classes):
        total = tallies.by_class[_TOTAL, ix(number)]
        tallies.by_class[_LEFT, ix(number)] = tallies.by_class[_LEFT_TERM, ix(number)] = 0.0
        tallies.by_class[_RIGHT_TERM, ix(number)] = class_term(total, criterion)
        terms += tallies.by_class[_RIGHT_TERM, ix(number)]
    n_moved = tallies.ends[ix(order[ix(longest - 1)])] if longest else 0
    if criterion == GINI:
        _run_gini(tallies, n_moved, terms)
    else:
        _run_entropy(tallies, n_moved, terms)
    best, mass = -1, class_mass(terms, node.weight, criterion)
    for length in range(shortest, longest + 1):
        last = 3 * (tallies.ends[ix(order[ix(length - 1)])] - 1)
        weight, rest = running[ix(last)], node.weight - running[ix(last)]
        gain = mass - class_mass(running[ix(last + 1)], weight, criterion)
        gain -= class_mass(running[ix(last + 2)], rest, criterion)
        rank = ranked(gain if gain > 0.0 else 0.0, length)
        best = max(best, rank if min(weight, rest) >= node.min_weight else -1)
    return best


@inlined
def _run_gini(tallies: Tallies, n_moved: int, terms: float) -> None:
    by_class, running = tallies.by_class, tallies.running
    weight, left_terms = 0.0, 0.0
    for place in range(n_moved):
        entry = ix(tallies.line[ix(place)])
        at, moving = ix(tallies.entry_classes[entry]), tallies.entry_weights[entry]
        before = by_class[_LEFT, at]
        after = by_class[_LEFT, at] = before + moving
        weight += moving
        left_terms += moving * (before + after)
        terms += moving * (before + after - 2 * by_class[_TOTAL, at])
        running[ix(3 * place)], running[ix(3 * place + 1)] = weight, left_terms
        running[ix(3 * place + 2)] = terms


@inlined
def _run_entropy(tallies: Tallies, n_moved: int, terms: float) -> None:
    by_class, running = tallies.by_class, tallies.running
    weight, left_terms = 0.0, 0.0
    for place in range(n_moved):
        entry = ix(tallies.line[ix(place)])
        at, moving = ix(tallies.entry_classes[entry]), tallies.entry_weights[entry]
        left = by_class[_LEFT, at] = by_class[_LEFT, at] + moving
        left_term, right_term = xlog2x(left), xlog2x(by_class[_TOTAL, at] - left)
        weight += moving
        left_terms += left_term - by_class[_LEFT_TERM, at]
        terms += right_term - by_class[_RIGHT_TERM, at]
        by_class[_LEFT_TERM, at], by_class[_RIGHT_TERM, at] = left_term, right_term
        running[ix(3 * place)], running[ix(3 * place + 1)] = weight, left_terms
        running[ix(3 * place + 2)] = terms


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
def key_by_classes(
    tallies: Tallies, orders: Orders, codes: Any, start: int, stop: int, count: int, node: Summary
) -> None:
    """Key the levels by a rough first principal component of their class shares.

    That order has a good subset among its prefixes (Coppersmith, Hong and Hosking, 1999). The
    power iteration starts from the class of the node's first row, which varies from bag to bag.
    """
    by_class, sums, present = tallies.by_class, tallies.sums, orders.present
    classes, weights = tallies.entry_classes, tallies.entry_weights
    for number in range(node.n_classes):
        by_class[_DIRECTION, ix(number)] = number == 0
    mean = by_class[_TOTAL, 0] / node.weight
    for steps_left in range(0 if min(node.n_classes, count) == 2 else _POWER_STEPS, -1, -1):
        for entry in range(start, stop):
            along = weights[ix(entry)] * (by_class[_DIRECTION, ix(classes[ix(entry)])] - mean)
            add_pair(sums, 2 * codes[ix(entry)], weights[ix(entry)], along)
        for index in range(count):
            at = 2 * present[ix(index)]
            key = sums[ix(at + 1)] / sums[ix(at)]
            orders.keys[ix(index)] = tallies.keys_by_code[ix(present[ix(index)])] = key
            sums[ix(at)] = sums[ix(at + 1)] = 0.0
        if steps_left:
            for number in range(node.n_classes):
                by_class[_DIRECTION, ix(number)] = 0.0
            mean = 0.0
            for entry in range(start, stop):
                at = classes[ix(entry)]
                pull = weights[ix(entry)] * tallies.keys_by_code[codes[ix(entry)]]
                by_class[_DIRECTION, ix(at)] += pull
                mean += pull * by_class[_TOTAL, ix(at)]
            mean /= node.weight
