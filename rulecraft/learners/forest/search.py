"""The search for a node's best split among a random draw of the columns."""

import math
from typing import Any

from numba.cpython.unsafe.numbers import trailing_zeros

from rulecraft.kernels import inlined
from rulecraft.kernels.intrinsics import (
    CAN_LIST_BYTES,
    holds_bytes,
    ix,
    list_bytes,
    take_flags,
    variable,
)
from rulecraft.kernels.vectors import LANES
from rulecraft.learners.binned_trees import GAIN_TOLERANCE, gain_of, place_of
from rulecraft.learners.binning import Bins
from rulecraft.learners.criteria import ENTROPY, GINI
from rulecraft.learners.draws import draw_feature, random_share
from rulecraft.learners.forest.scans import (
    chance_gain,
    clear,
    fill_histogram,
    key_by_classes,
    key_by_sums,
    scan_entropy,
    scan_squares,
)
from rulecraft.learners.forest.workspace import Histogram, Limits, NodeSummary, Workspace
from rulecraft.learners.level_order import sort_levels

# Once a node holds less than this share of the rows, each of its cells in a column is on a cache
# line of its own. Its rows are then the cheaper way in, and stay cached for all nodes below.
_SPARSE = 1 / 64
# The weight of the right side comes from a subtraction. Below this share it is rounding error.
_LIGHTEST_SHARE = 2.0**-40
_LISTED_AT_ONCE = 6


@inlined
def summarise(samples: Any, histogram: Histogram, limits: Limits, min_weight: float) -> NodeSummary:
    """Read a node's samples into the histogram.

    Gini with two classes present is twice the squared error of a 0/1 target, which is quicker.
    """
    n_rows, first = len(samples), samples[0].y
    weight = total = squares = squared_weights = spread = 0.0
    for at in range(n_rows):
        sample = samples[ix(at)]
        offset = sample.y - first
        histogram.pairs[ix(2 * at)] = sample.weight
        histogram.pairs[ix(2 * at + 1)] = sample.weight * offset
        weight += sample.weight
        total += sample.weight * offset
        squares += sample.weight * offset * offset
        squared_weights += float(sample.weight) * float(sample.weight)
        spread = max(spread, abs(offset))
    n_classes, factor = 0, 1.0 if spread > 0.0 else 0.0
    if limits.n_classes and spread > 0.0:
        n_classes = 2
        if limits.n_classes > 2 or limits.criterion != GINI:
            n_classes = _number_classes(samples, histogram)
        if n_classes == 2 and limits.criterion == GINI:
            n_classes, factor = 0, 2.0 / (spread * spread)
        else:
            _read_classes(samples, histogram)
    min_weight = max(min_weight, weight * _LIGHTEST_SHARE)
    mean, effective_rows = total / weight, weight * weight / squared_weights
    mass, width = squares - total * mean, n_classes + -n_classes % LANES
    class_squares = 0.0
    for number in range(n_classes):
        class_squares += histogram.totals[ix(number)] * histogram.totals[ix(number)]
    return NodeSummary(
        n_rows, n_classes, width, weight, mean, mass, effective_rows, factor, class_squares,
        min_weight, limits.min_rows_leaf,
    )  # fmt: skip


@inlined
def _number_classes(samples: Any, histogram: Histogram) -> int:
    """Number the classes in order of appearance, total their weights, and count them."""
    count = 0
    for at in range(len(samples)):
        label = histogram.labels[ix(count)] = int(samples[ix(at)].y)
        count += histogram.label_totals[ix(label)] == 0.0
        histogram.label_totals[ix(label)] += samples[ix(at)].weight
    for number in range(count):
        label = histogram.labels[ix(number)]
        histogram.numbers[ix(label)] = number
        histogram.totals[ix(number)] = histogram.label_totals[ix(label)]
        histogram.label_totals[ix(label)] = 0.0
    return count


@inlined
def _read_classes(samples: Any, histogram: Histogram) -> None:
    for at in range(len(samples)):
        number = histogram.classes[ix(at)] = histogram.numbers[ix(int(samples[ix(at)].y))]
        histogram.pairs[ix(2 * at + 1)] = samples[ix(at)].weight * histogram.totals[ix(number)]


@inlined
def best_split(
    bins: Bins, samples: Any, node: NodeSummary, limits: Limits, work: Workspace, seed: int
) -> tuple[int, float, int, int]:
    """The best column (or -1), its gain, its row of `orders` and its number of codes.

    `orders.goes_left` then has the side of each of those codes. As in scikit-learn, a constant
    column uses up a draw, but drawing goes on until one varies.
    """
    orders, features = work.orders, work.features
    best_feature, best_merit, best_rank, best_count = -1, -math.inf, 0, 0
    free, varied = 0, False
    for n_drawn in range(len(features)):
        perfect = node.n_classes == 0 and best_merit >= node.mass * (1 - GAIN_TOLERANCE)
        if varied and (n_drawn >= limits.max_features or perfect):
            break
        feature = draw_feature(features, len(features), n_drawn, random_share(seed, n_drawn))
        _read_codes(bins, feature, samples, orders.codes[ix(free)], orders.seen)
        count = _list_seen(orders.seen, bins.missing[ix(feature)], orders.present[ix(free)])
        if count < 2:
            continue
        varied = True
        rank, by_chance = _search_column(bins, feature, free, count, node, limits, work, best_merit)
        if rank >= 0 and gain_of(rank) > best_merit + by_chance:
            best_feature, best_merit, best_rank = feature, gain_of(rank) - by_chance, rank
            best_count, free = count, 1 - free
    kept, place = 1 - free, place_of(best_rank)
    if best_feature >= 0:
        ordered = orders.order if bins.is_text[ix(best_feature)] else orders.present
        _mark_sides(ordered[ix(kept)], best_count, place, orders.goes_left)
    return best_feature, gain_of(best_rank) * node.gain_factor, kept, best_count


@inlined
def _search_column(
    bins: Bins,
    feature: int,
    row: int,
    count: int,
    node: NodeSummary,
    limits: Limits,
    work: Workspace,
    best_merit: float,
) -> tuple[int, float]:
    """The scan's result for the codes in a row of `orders`, and the gain to expect by chance."""
    histogram, orders = work.histogram, work.orders
    codes, present = orders.codes[ix(row)], orders.present[ix(row)]
    fill_histogram(histogram, codes, present, count, node)
    order, by_chance, rank, can_win = present, 0.0, -1, True
    has_missing = present[ix(count - 1)] == bins.missing[ix(feature)]
    if bins.is_text[ix(feature)]:
        order, has_missing = orders.order[ix(row)], False  # Missing text is just a level.
        by_chance = chance_gain(histogram, count, node, limits.criterion)
        can_win = _order_levels(work, present, count, node, best_merit + by_chance, order)
    if can_win and limits.criterion == ENTROPY:
        rank = scan_entropy(histogram, order, count, has_missing, node)
    elif can_win:
        rank = scan_squares(histogram, order, count, has_missing, node)
    clear(histogram, present, count, node)
    return rank, by_chance


@inlined
def _read_codes(bins: Bins, feature: int, samples: Any, codes: Any, seen: Any) -> None:
    if len(samples) < _SPARSE * len(bins.by_row):
        for at in range(len(samples)):
            code = codes[ix(at)] = bins.by_row[samples[ix(at)].row, ix(feature)]
            seen[code] = True
    else:
        for at in range(len(samples)):
            code = codes[ix(at)] = bins.by_column[ix(feature), samples[ix(at)].row]
            seen[code] = True


@inlined
def _list_seen(seen: Any, highest: int, present: Any) -> int:
    """List the codes that were seen, forget them, and count them."""
    count = variable(0)
    if CAN_LIST_BYTES and holds_bytes(present):
        for first in range(0, 256, 64):
            count = list_bytes(present, count, take_flags(seen, first), first)
        return int(count)
    for first in range(0, highest + 1, 64):
        flags = take_flags(seen, first)
        while True:
            # A fixed number at a time, so that in a small node no branch depends on the codes.
            for _ in range(_LISTED_AT_ONCE):
                present[ix(count)] = first + trailing_zeros(flags) % 64
                count += flags != 0
                flags &= flags - 1
            if not flags:
                break
    return int(count)


@inlined
def _order_levels(
    work: Workspace, present: Any, count: int, node: NodeSummary, bar: float, order: Any
) -> bool:
    """Fill `order`, unless no order can gain more than `bar`. Says if it did."""
    keys = work.orders.keys
    if node.n_classes:
        key_by_classes(work.histogram, present, keys, count, node)
    elif key_by_sums(work.histogram.sums, present, keys, count, node) <= bar:
        return False
    sort_levels(present, keys, count, order, work.orders.words)
    return True


@inlined
def _mark_sides(order: Any, count: int, place: int, goes_left: Any) -> None:
    for index in range(count):
        goes_left[order[ix(index)]] = index < place >> 1
    goes_left[order[ix(count - 1)]] = place & 1
