"""Growing one tree of a forest from its bag of rows."""

from typing import Any

import numpy as np

from rulecraft.kernels import inlined, lean_kernel
from rulecraft.kernels.intrinsics import ix, variable
from rulecraft.kernels.vectors import as_pairs
from rulecraft.learners.binned_trees import BinnedTree, write_split
from rulecraft.learners.binning import Bins
from rulecraft.learners.forest.search import best_split, summarise
from rulecraft.learners.forest.workspace import Limits, Workspace
from rulecraft.learners.queue import dequeue, enqueue
from rulecraft.trees import LEAF, Floats

_LIGHTEST = 2.0**-100  # Samples hold their weight in single precision.


def grow_tree(
    bins: Bins, y: Floats, weights: Floats, limits: Limits, work: Workspace, seed: int
) -> tuple[BinnedTree, Floats]:
    """A tree on the rows of positive weight, and the gain that each column gave it."""
    work.features.sort()
    work.gains.fill(0.0)
    n_nodes, n_cuts = _grow(bins, y, weights, limits, work, seed)
    nodes = work.nodes[:n_nodes]
    values = np.empty((n_nodes // 2 + 1, max(1, limits.n_classes)))
    pure_rows = np.full(limits.n_classes, -1)
    n_values = _fill_leaves(nodes, work.spans, work.samples, weights, pure_rows, values)
    return BinnedTree.copied(nodes, work.cuts[:n_cuts], values[:n_values]), work.gains.copy()


@lean_kernel
def _grow(
    bins: Bins, y: Floats, weights: Floats, limits: Limits, work: Workspace, seed: int
) -> tuple[int, int]:
    """Find each new node's split at once; the queue then decides which splits are made.

    Without a limit on leaves the newest node goes first, while its rows are still in the cache.
    """
    nodes, spans = work.nodes, work.spans
    n_rows, weight = _fill_bag(y, weights, work.samples)
    spans[0].start, spans[0].stop, spans[0].depth = 0, n_rows, 0
    n_nodes, n_searched, n_waiting, n_cuts = 1, variable(0), variable(0), variable(0)
    while True:
        while n_searched < n_nodes:
            n_cuts = _search_node(bins, limits, work, n_searched, weight, seed, n_cuts)
            gain = spans[ix(n_searched)].gain
            if nodes[ix(n_searched)].feature != LEAF:
                enqueue(work.queue, n_waiting, n_searched, gain, limits.best_first)
                n_waiting += 1
            n_searched += 1
        if n_waiting == 0 or n_nodes // 2 + 1 >= limits.max_leaves:
            break
        parent = ix(dequeue(work.queue, n_waiting, limits.best_first))
        n_waiting -= 1
        span, left, right = spans[parent], spans[ix(n_nodes)], spans[ix(n_nodes + 1)]
        left.start, left.stop, left.depth = span.start, span.middle, span.depth + 1
        right.start, right.stop, right.depth = span.middle, span.stop, span.depth + 1
        work.gains[ix(nodes[parent].feature)] += span.gain
        nodes[parent].left = n_nodes
        n_nodes += 2
    for index in range(n_waiting):
        nodes[ix(work.queue[ix(index)].node)].feature = LEAF
    return n_nodes, n_cuts


@inlined
def _fill_bag(y: Floats, weights: Floats, samples: Any) -> tuple[int, float]:
    count, total = 0, 0.0
    for row in range(len(y)):
        sample, weight = samples[ix(count)], weights[ix(row)]
        sample.row, sample.weight, sample.y = row, max(weight, _LIGHTEST), y[ix(row)]
        count += weight > 0.0
        total += weight
    return count, total


@inlined
def _search_node(
    bins: Bins, limits: Limits, work: Workspace, index: int, weight: float, seed: int, n_cuts: int
) -> int:
    """Give a node its best split and part its samples, or make it a leaf. Returns `n_cuts`."""
    node, span, orders = work.nodes[ix(index)], work.spans[ix(index)], work.orders
    node.feature, node.rows = LEAF, span.stop - span.start
    if node.rows < limits.min_rows_split or span.depth >= limits.max_depth:
        return n_cuts
    samples = work.samples[span.start : span.stop]
    summary = summarise(samples, work.histogram, limits, limits.min_weight_share * weight)
    if summary.gain_factor == 0.0:
        return n_cuts
    feature, gain, kept, count = best_split(bins, samples, summary, limits, work, seed + index)
    if feature < 0 or gain < limits.min_gain * weight:
        return n_cuts
    n_left = _partition(samples, work.spare, orders.codes[ix(kept)], orders.goes_left)
    node.feature, span.gain, span.middle = feature, gain, span.start + n_left
    most_go_left = 2 * n_left >= node.rows
    return write_split(
        node,
        bins,
        orders.present[ix(kept)],
        count,
        orders.goes_left,
        most_go_left,
        work.cuts,
        n_cuts,
    )


@inlined
def _partition(samples: Any, spare: Any, codes: Any, goes_left: Any) -> int:
    """Stable, so that rows stay in the order of memory, and free of branches."""
    left, right, n_left = as_pairs(samples), as_pairs(spare), 0
    for at in range(len(samples)):
        right[at - n_left] = left[n_left] = left[at]
        n_left += goes_left[codes[ix(at)]]
    for at in range(len(samples) - n_left):
        left[n_left + at] = right[at]
    return n_left


@lean_kernel
def _fill_leaves(
    nodes: Any, spans: Any, samples: Any, weights: Floats, pure_rows: Any, values: Floats
) -> int:
    """Give each leaf its mean or class shares, and return how many rows of `values` they take.

    All leaves that hold one and the same class share a row.
    """
    n_values, n_classes = 0, len(pure_rows)
    for index in range(len(nodes)):
        node, span = nodes[ix(index)], spans[ix(index)]
        if node.feature != LEAF:
            continue
        first, pure = samples[ix(span.start)].y, True
        for at in range(span.start + 1, span.stop):
            pure &= samples[ix(at)].y == first
        if n_classes and pure:
            if pure_rows[int(first)] >= 0:
                node.left = pure_rows[int(first)]
                continue
            pure_rows[int(first)] = n_values
        node.left, value, total = n_values, values[ix(n_values)], 0.0
        n_values += 1
        for column in range(len(value)):
            value[ix(column)] = 0.0
        if pure:
            value[ix(int(first) if n_classes else 0)] = 1.0 if n_classes else first + 0.0
            continue
        for at in range(span.start, span.stop):
            sample = samples[ix(at)]
            weight = weights[sample.row]
            total += weight
            if n_classes:
                value[ix(int(sample.y))] += weight
            else:
                value[0] += weight * (sample.y - first)
        for column in range(len(value)):
            value[ix(column)] = value[ix(column)] / total + (0.0 if n_classes else first)
    return n_values
