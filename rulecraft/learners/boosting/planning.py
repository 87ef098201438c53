"""The leader's part in growing a tree: what to do once the team has finished a step.

    SAMPLE ─► SEARCH ◄─► PARTITION ─► ADD ─► DERIVATIVES (after a round's last tree)

A leaf that waits keeps its histogram in a slot, so that one child's is a subtraction. If the
slots run out, the least promising leaf loses its own, and gets it back through REBUILD.
"""

import math
from typing import Any

import numpy as np

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import ix, variable
from rulecraft.learners.binned_trees import gain_of, write_split
from rulecraft.learners.boosting.scales import set_chance_gain, set_scales
from rulecraft.learners.boosting.search import bounded_step, mark_sides
from rulecraft.learners.boosting.workspace import GrowingTree, Histograms, Limits, Workspace
from rulecraft.learners.draws import draw_feature, random_share
from rulecraft.learners.queue import dequeue, enqueue
from rulecraft.trees import LEAF

# Python asks for one of the first two. The team carries out the others.
WANT_DERIVATIVES, WANT_TREE, SAMPLE, SEARCH, PARTITION, REBUILD, ADD, DERIVATIVES, DONE = range(9)


@subkernel
def next_step(work: Workspace) -> int:
    state = work.state[0]
    step = state.step
    if step == WANT_TREE:
        _begin_tree(work, state)
        return SAMPLE
    if step == WANT_DERIVATIVES or (step == ADD and state.output == len(work.rows.scores) - 1):
        return DERIVATIVES
    if step >= ADD:
        return DONE
    if step == SAMPLE:
        set_chance_gain(work.shards.magnitudes, state)
    if step != SEARCH and state.histogram_node >= 0:
        _prepare_search(work.histograms, work.tree, work.limits, state)
        return SEARCH
    # A node whose histogram was rebuilt has been out of the queue since it was chosen.
    if state.histogram_node != state.parent:
        if step == SEARCH:
            for side in range(2):
                _enqueue_if_worthwhile(work, state, side)
        if state.n_waiting == 0 or state.n_nodes // 2 + 1 >= work.limits.max_leaves:
            _set_leaf_values(work.tree, work.limits, state)
            return ADD
        state.parent = dequeue(work.tree.queue, state.n_waiting, work.limits.best_first)
        state.n_waiting -= 1
        if work.tree.growth[state.parent].slot < 0:
            state.histogram_node, state.sibling = state.parent, -1
            return REBUILD
    _split(work, state)
    return PARTITION


@inlined
def _begin_tree(work: Workspace, state: Any) -> None:
    set_scales(work.shards.magnitudes, work.limits, len(work.rows.y), state)
    state.n_nodes, state.n_cuts, state.n_waiting = 1, 0, 0
    state.parent, state.histogram_node, state.sibling = -1, 0, -1
    work.tree.growth[0].depth, work.tree.nodes[0].feature = 0, LEAF
    work.tree.growth[0].lowest_step, work.tree.growth[0].highest_step = -math.inf, math.inf
    for slot in range(len(work.histograms.owners)):
        work.histograms.owners[slot] = -1
    for column in range(len(work.tree.features)):
        work.tree.features[column] = column


@inlined
def _prepare_search(histograms: Histograms, tree: GrowingTree, limits: Limits, state: Any) -> None:
    """Find a slot for the new histogram, and draw the columns for its node and the sibling."""
    owners, chosen, lowest = histograms.owners, 0, np.iinfo(np.int64).max
    for slot in range(len(owners)):
        if owners[slot] < 0:
            chosen = slot
            break
        if owners[slot] != state.sibling and tree.growth[owners[slot]].rank < lowest:
            chosen, lowest = slot, tree.growth[owners[slot]].rank
    if owners[chosen] >= 0:
        tree.growth[owners[chosen]].slot = -1
    owners[chosen], tree.growth[state.histogram_node].slot = state.histogram_node, chosen

    for side in range(2):
        node, drawn = state.sibling if side else state.histogram_node, histograms.drawn[side]
        wanted = node >= 0 and state.histogram_node != state.parent
        wanted = wanted and (node == 0 or tree.nodes[node].rows >= 2 * limits.min_rows_leaf)
        everything = limits.max_features == len(drawn)
        for column in range(len(drawn)):
            drawn[ix(column)] = wanted and everything
        if wanted and not everything:
            for index in range(limits.max_features):
                share = random_share(state.seed + 1 + node, index)
                drawn[draw_feature(tree.features, len(drawn), index, share)] = True


@inlined
def _enqueue_if_worthwhile(work: Workspace, state: Any, side: int) -> None:
    """Queue a node that was searched, or free its slot if it has no split."""
    index, histograms = state.sibling if side else state.histogram_node, work.histograms
    if index < 0:
        return
    node, ranks = work.tree.growth[index], histograms.ranks[side]
    sums, last = histograms.sums[node.slot], histograms.offsets[0] + work.bins.missing[0]
    _set_sums(work.tree, work.limits, index, sums[0, last], sums[1, last])
    best = 0
    for column in range(1, len(ranks)):
        best = column if gain_of(ranks[ix(column)]) > gain_of(ranks[ix(best)]) else best
    node.feature, node.rank = best, ranks[best]
    if node.rank > 0:
        enqueue(work.tree.queue, state.n_waiting, index, gain_of(node.rank), work.limits.best_first)
        state.n_waiting += 1
    else:
        histograms.owners[node.slot] = -1


@inlined
def _set_sums(tree: GrowingTree, limits: Limits, index: int, gradient: int, packed: int) -> None:
    tree.growth[index].gradient, tree.growth[index].packed = gradient, packed
    tree.nodes[index].rows = packed & ((1 << limits.count_bits) - 1)


@inlined
def _split(work: Workspace, state: Any) -> None:
    """Give `state.parent` its cuts and children, and choose the child to sum, if any."""
    tree, limits, left = work.tree, work.limits, state.n_nodes
    node, parent = tree.nodes[state.parent], tree.growth[state.parent]
    node.feature, node.left = parent.feature, left
    scale = state.hessian_scale / (state.gradient_scale * state.gradient_scale)
    tree.gains[parent.feature] += gain_of(parent.rank) * scale
    gradient, packed = _write_cuts(work, state, node, parent)
    _set_sums(tree, limits, left, gradient, packed)
    _set_sums(tree, limits, left + 1, parent.gradient - gradient, parent.packed - packed)
    for child in range(left, left + 2):
        tree.nodes[child].feature, tree.growth[child].depth = LEAF, parent.depth + 1
    _bound_children(work, state, node, parent)
    state.n_nodes += 2
    larger = left + (tree.nodes[left].rows < tree.nodes[left + 1].rows)
    if (
        tree.nodes[larger].rows >= 2 * limits.min_rows_leaf
        and parent.depth + 1 < limits.max_depth
        and state.n_nodes // 2 + 1 < limits.max_leaves
    ):
        state.histogram_node, state.sibling = 2 * left + 1 - larger, larger
        work.histograms.owners[parent.slot], tree.growth[larger].slot = larger, parent.slot
    else:
        state.histogram_node = work.histograms.owners[parent.slot] = -1


@inlined
def _bound_children(work: Workspace, state: Any, node: Any, parent: Any) -> None:
    """Below a cut of a monotonic column, each side must stay its own side of the two steps' mean.

    That holds for every leaf under them, and so for every possible row.
    """
    left, right = work.tree.growth[node.left], work.tree.growth[node.left + 1]
    left.lowest_step = right.lowest_step = parent.lowest_step
    left.highest_step = right.highest_step = parent.highest_step
    direction = work.directions[node.feature]
    if direction and node.cut_stop > node.cut_start:
        middle = (_step(left, work.limits, state) + _step(right, work.limits, state)) / 2
        if direction > 0:
            left.lowest_step = right.highest_step = middle
        else:
            left.highest_step = right.lowest_step = middle


@inlined
def _step(node: Any, limits: Limits, state: Any) -> float:
    return bounded_step(float(node.gradient), (node.packed >> limits.count_bits) + state.l2, node)


@inlined
def _write_cuts(work: Workspace, state: Any, node: Any, parent: Any) -> tuple[int, int]:
    """Write the node's cuts, route every code by them, and return the left side's cell."""
    histograms, goes_left, cuts = work.histograms, work.tree.goes_left, work.tree.cuts
    mark_sides(histograms, work.bins, work.limits, parent, goes_left)
    sums, first = histograms.sums[parent.slot], histograms.offsets[parent.feature]
    missing, present = work.bins.missing[parent.feature], histograms.levels[0, 0]
    count, gradient, packed = variable(0), 0, 0
    for code in range(missing + 1):
        here = sums[1, ix(first + code)] - sums[1, ix(first + code - 1)]
        present[ix(count)] = code
        count += here != 0
        if goes_left[ix(code)]:
            gradient += sums[0, ix(first + code)] - sums[0, ix(first + code - 1)]
            packed += here
    most_go_left = 2 * (packed & ((1 << work.limits.count_bits) - 1)) >= node.rows
    state.n_cuts = write_split(
        node, work.bins, present, count, goes_left, most_go_left, cuts, state.n_cuts
    )
    # Rows that are only routed may hold codes that the node has not seen.
    passed = node.cut_start
    for code in range(missing):
        while passed < node.cut_stop and cuts[ix(passed)] < code:
            passed += 1
        goes_left[ix(code)] = (passed - node.cut_start) & 1 == 0
    goes_left[missing] = node.missing_left
    return gradient, packed


@inlined
def _set_leaf_values(tree: GrowingTree, limits: Limits, state: Any) -> None:
    """Each leaf takes a shortened Newton step. A tree without a split adds nothing."""
    scale = -limits.learning_rate * state.hessian_scale / state.gradient_scale
    n_leaves = 0
    for index in range(state.n_nodes):
        if tree.nodes[index].feature == LEAF:
            step = _step(tree.growth[index], limits, state)
            tree.nodes[index].left = n_leaves
            tree.values[n_leaves, 0] = scale * step + 0.0 if index else 0.0
            n_leaves += 1
