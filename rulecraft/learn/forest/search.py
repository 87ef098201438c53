"""The search for a node's best split among a random draw of the columns."""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rulecraft.kernels import inlined
from rulecraft.kernels.intrinsics import ix, take_flags
from rulecraft.kernels.vectors import LANES
from rulecraft.learn.binned_trees import GAIN_TOLERANCE, gain_of, place_of
from rulecraft.learn.binning import Bins
from rulecraft.learn.criteria import GINI
from rulecraft.learn.draws import draw_feature, random_share
from rulecraft.learn.forest.scans import (
    clear,
    gain_by_luck,
    key_by_classes,
    key_by_sums,
    scan_entropy,
    scan_gini,
    scan_sums,
    tally,
)
from rulecraft.learn.forest.workspace import Limits, Orders, Summary, Tallies, Workspace
from rulecraft.learn.level_order import sort_levels

# Once a node holds less than this share of the rows, each of its cells in a column is on a cache
# line of its own. Its rows are then the cheaper way in, and stay cached for all nodes below.
_SPARSE = 1 / 64
# The weight of the right side comes from a subtraction. Below this share it is rounding error.
_LIGHTEST_SHARE = 2.0**-40
_LISTED_AT_ONCE = 6


@inlined
def summarize(samples: Any, tallies: Tallies, limits: Limits, min_weight: float) -> Summary:
    """Read a node's samples into the tallies.

    Gini with two classes present is twice the squared error of a 0/1 target, which is quicker.
    """
    n_rows, first = len(samples), samples[0].y
    weight = total = squares = squared_weights = spread = 0.0
    for at in range(n_rows):
        sample = samples[ix(at)]
        offset = sample.y - first
        tallies.pairs[ix(2 * at)] = sample.weight
        tallies.pairs[ix(2 * at + 1)] = sample.weight * offset
        weight += sample.weight
        total += sample.weight * offset
        squares += sample.weight * offset * offset
        squared_weights += float(sample.weight) * float(sample.weight)
        spread = max(spread, abs(offset))
    n_classes, factor = 0, 1.0 if spread > 0.0 else 0.0
    if limits.n_classes and spread > 0.0:
        n_classes = 2
        if limits.n_classes > 2 or limits.criterion != GINI:
            n_classes = _number_classes(samples, tallies)
        if n_classes == 2 and limits.criterion == GINI:
            n_classes, factor = 0, 2.0 / (spread * spread)
        else:
            _read_classes(samples, tallies)
    min_weight = max(min_weight, weight * _LIGHTEST_SHARE)
    mean, effective_rows = total / weight, weight * weight / squared_weights
    mass, width = squares - total * mean, n_classes + -n_classes % LANES
    return Summary(n_rows, n_classes, width, weight, mean, mass, effective_rows, factor, min_weight)


@inlined
def _number_classes(samples: Any, tallies: Tallies) -> int:
    """Number the classes in order of appearance, total their weights, and count them."""
    count = 0
    for at in range(len(samples)):
        label = tallies.labels[ix(count)] = int(samples[ix(at)].y)
        count += tallies.label_totals[ix(label)] == 0.0
        tallies.label_totals[ix(label)] += samples[ix(at)].weight
    for number in range(count):
        label = tallies.labels[ix(number)]
        tallies.numbers[ix(label)] = number
        tallies.totals[ix(number)] = tallies.label_totals[ix(label)]
        tallies.label_totals[ix(label)] = 0.0
    return count


@inlined
def _read_classes(samples: Any, tallies: Tallies) -> None:
    for at in range(len(samples)):
        number = tallies.classes[ix(at)] = tallies.numbers[ix(int(samples[ix(at)].y))]
        tallies.pairs[ix(2 * at + 1)] = samples[ix(at)].weight * tallies.totals[ix(number)]


@inlined
def best_split(
    bins: Bins, samples: Any, node: Summary, limits: Limits, work: Workspace, seed: int
) -> tuple[int, float, int, int]:
    """The best column (or -1), its gain, its row of `orders.codes` and its number of codes.

    As in scikit-learn, a constant column uses up a draw, but drawing goes on until one varies.
    """
    tallies, orders = work.tallies, work.orders
    best_feature, best_merit, best_gain, best_count = -1, -math.inf, 0.0, 0
    free, varied = 0, False
    for n_drawn in range(len(work.features)):
        perfect = node.n_classes == 0 and best_merit >= node.mass * (1 - GAIN_TOLERANCE)
        if varied and (n_drawn >= limits.max_features or perfect):
            break
        feature = draw_feature(
            work.features, len(work.features), n_drawn, random_share(seed, n_drawn)
        )
        codes = orders.codes[ix(free)]
        count = _read_codes(bins, feature, samples, codes, orders)
        if count < 2:
            continue
        varied = True
        luck = 0.0
        if bins.is_text[ix(feature)]:
            luck = gain_by_luck(tallies, count, node, limits.criterion)
        bar = best_merit + luck
        gain = _search_column(bins, feature, codes, count, node, limits, tallies, orders, bar)
        if gain > bar:
            best_feature, best_merit, best_gain = feature, gain - luck, gain
            best_count, free = count, 1 - free
    return best_feature, best_gain * node.gain_factor, 1 - free, best_count


@inlined
def _read_codes(bins: Bins, feature: int, samples: Any, codes: Any, orders: Orders) -> int:
    """Gather the samples' codes, list the distinct ones in `orders.present`, and count those."""
    if len(samples) < _SPARSE * len(bins.by_row):
        for at in range(len(samples)):
            code = codes[ix(at)] = bins.by_row[samples[ix(at)].row, ix(feature)]
            orders.seen[code] = True
    else:
        for at in range(len(samples)):
            code = codes[ix(at)] = bins.by_column[ix(feature), samples[ix(at)].row]
            orders.seen[code] = True
    count = 0
    for first in range(0, bins.missing[ix(feature)] + 1, 64):
        flags = take_flags(orders.seen, first)
        while True:
            # A fixed number at a time, so that in a small node no branch depends on the codes.
            for _ in range(_LISTED_AT_ONCE):
                orders.present[ix(count)] = first + trailing_zeros(flags)
                count += flags != 0
                flags &= flags - 1
            if not flags:
                break
    return count


@inlined
def _search_column(
    bins: Bins,
    feature: int,
    codes: Any,
    count: int,
    node: Summary,
    limits: Limits,
    tallies: Tallies,
    orders: Orders,
    best_gain: float,
) -> float:
    """If the column has a split that beats `best_gain`, keep it in `orders` and return its gain."""
    present, text = orders.present, bins.is_text[ix(feature)]
    tally(tallies, codes, present, count, node)
    if limits.min_rows_leaf > 1:
        _count_rows(codes, count, node.n_rows, orders)
    # Missing numbers are tried after all others, and then before. Missing text is just a level.
    n_orders = 2 if present[ix(count - 1)] == bins.missing[ix(feature)] else 1
    if text:
        n_orders = _order_levels(tallies, orders, count, node, best_gain)
    for missing_first in range(n_orders):
        order = orders.order if text or missing_first else present
        if missing_first:
            order[0] = present[ix(count - 1)]
            for index in range(1, count):
                order[ix(index)] = present[ix(index - 1)]
        shortest, longest = _allowed_lengths(order, count, orders.counts, limits.min_rows_leaf)
        shortest = max(shortest, 1 + missing_first)
        if not node.n_classes:
            rank = scan_sums(tallies.sums, order, shortest, longest, node)
        elif limits.criterion == GINI:
            rank = scan_gini(tallies, order, shortest, longest, node)
        else:
            rank = scan_entropy(tallies, order, shortest, longest, node)
        if rank >= 0 and gain_of(rank) > best_gain:
            best_gain = gain_of(rank)
            for index in range(count):
                orders.best_present[ix(index)] = present[ix(index)]
                orders.goes_left[ix(order[ix(index)])] = index < place_of(rank)
    clear(tallies, present, count, node)
    return best_gain


@inlined
def _order_levels(tallies: Tallies, orders: Orders, count: int, node: Summary, bar: float) -> int:
    """Fill `orders.order` and return 1, or return 0 if no order can gain more than `bar`."""
    if node.n_classes:
        key_by_classes(tallies, orders, count, node)
    elif key_by_sums(tallies.sums, orders, count, node) <= bar:
        return 0
    sort_levels(orders.present, orders.keys, count, orders.order, orders.words)
    return 1


@inlined
def _count_rows(codes: Any, count: int, n_rows: int, orders: Orders) -> None:
    for index in range(count):
        orders.counts[ix(orders.present[ix(index)])] = 0
    for at in range(n_rows):
        orders.counts[codes[ix(at)]] += np.int32(1)


@inlined
def _allowed_lengths(order: Any, count: int, counts: Any, min_rows: int) -> tuple[int, int]:
    """The shortest and longest prefixes that leave `min_rows` on each side."""
    if min_rows == 1:
        return 1, count - 1
    shortest, longest, left, right = 0, count, 0, 0
    while left < min_rows:
        left += counts[ix(order[ix(shortest)])]
        shortest += 1
    while right < min_rows:
        longest -= 1
        right += counts[ix(order[ix(longest)])]
    return shortest, longest
