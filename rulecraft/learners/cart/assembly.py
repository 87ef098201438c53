"""Turns a grown tree into `Trees`: thresholds, category cuts and the leaves' evidence."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import lean_kernel
from rulecraft.kernels.pointers import as_pointers
from rulecraft.learners.building import check_leaf_values, importances
from rulecraft.learners.cart.problem import Problem
from rulecraft.learners.cart.tree import GrownTree
from rulecraft.learners.cart.workspace import Records
from rulecraft.learners.float32 import with_float32_spared
from rulecraft.learners.ordinal import with_unlisted_as_missing
from rulecraft.learners.thresholds import thresholds, whole_valued
from rulecraft.support.threads import parallel_map
from rulecraft.trees import LEAF, Flags, Floats, Indices, Trees

_GAPS_AT_ONCE = 2**15


class FlatNodes(NamedTuple):
    """The nodes' fields as separate arrays, most of them as in `Trees`."""

    feature: Indices
    left: Indices
    right: Indices
    missing_left: Indices
    cut_start: Indices
    cut_stop: Indices
    cuts: Floats
    rows: Floats
    gains: Floats
    # By leaf.
    values: Floats
    starts: Indices
    sizes: Indices


def assemble(tree: GrownTree, problem: Problem) -> tuple[Trees, Floats]:
    """The tree, and each input's importance."""
    flat = flat_nodes(tree, problem, problem.threads)
    if problem.data.n_classes:
        values, counts = _class_evidence(tree, problem, flat)
    else:
        values, counts = np.ldexp(flat.values, -problem.y_shift)[:, None], None
    trees = Trees(
        roots=np.zeros(1, np.int32),
        feature=flat.feature,
        left=flat.left,
        right=flat.right,
        missing_left=flat.missing_left.astype(np.bool_),
        cut_start=flat.cut_start,
        cut_stop=flat.cut_stop,
        cuts=flat.cuts,
        values=values,
        rows=flat.rows,
        counts=counts,
    )
    trees = with_unlisted_as_missing(with_float32_spared(trees, problem.data), problem.data.inputs)
    return trees, importances(flat.feature, flat.gains, len(problem.is_text))


def flat_nodes(tree: GrownTree, problem: Problem, threads: int = 1) -> FlatNodes:
    n_nodes = len(tree.nodes)
    n_splits = n_nodes // 2
    flat = FlatNodes(
        feature=np.empty(n_nodes, np.int32),
        left=np.empty(n_nodes, np.int32),
        right=np.empty(n_nodes, np.int32),
        missing_left=np.empty(n_nodes, np.int32),
        cut_start=np.empty(n_nodes, np.int32),
        cut_stop=np.empty(n_nodes, np.int32),
        cuts=np.empty(n_splits + len(tree.cuts)),
        rows=np.empty(n_nodes),
        gains=np.empty(n_nodes),
        values=np.empty(n_splits + 1),
        starts=np.empty(n_splits + 1, np.int32),
        sizes=np.empty(n_splits + 1, np.int32),
    )
    gaps = np.empty((n_splits, 4), np.int32)
    gaps = gaps[: _flatten(tree.nodes, tree.cuts, problem.is_text, flat, gaps)]
    step = max(_GAPS_AT_ONCE, 512 * len(problem.is_text))
    parallel_map(
        lambda first: _set_thresholds(problem, gaps[first : first + step], flat.cuts),
        range(0, len(gaps), step),
        threads,
    )
    return flat._replace(cuts=flat.cuts[: flat.cut_stop[-1]].copy())


@lean_kernel
def _flatten(
    nodes: Records, text_cuts: Floats, is_text: Flags, out: FlatNodes, gaps: Indices
) -> int:
    """Fill in all but the thresholds, and list those as (column, place in the cuts, two rows)."""
    flat = as_pointers(out)
    n_leaves = n_cuts = n_gaps = 0
    for index in range(len(nodes)):
        node = nodes[index]
        flat.rows[index], flat.cut_start[index] = node.stop - node.start, n_cuts
        if node.left == 0:
            flat.feature[index], flat.left[index], flat.right[index] = LEAF, n_leaves, 0
            flat.missing_left[index], flat.gains[index] = 0, 0.0
            flat.values[n_leaves] = node.value
            flat.starts[n_leaves], flat.sizes[n_leaves] = node.start, node.stop - node.start
            n_leaves += 1
        else:
            flat.feature[index], flat.left[index] = node.feature, node.left
            flat.right[index] = node.left + 1
            flat.missing_left[index], flat.gains[index] = node.missing_left, node.gain
            if is_text[node.feature]:
                for at in range(node.low, node.high):
                    flat.cuts[n_cuts] = text_cuts[at]
                    n_cuts += 1
            elif node.low >= 0:
                gaps[n_gaps, 0], gaps[n_gaps, 1] = node.feature, n_cuts
                gaps[n_gaps, 2], gaps[n_gaps, 3] = node.low, node.high
                n_gaps += 1
                n_cuts += 1
        flat.cut_stop[index] = n_cuts
    return n_gaps


def _set_thresholds(problem: Problem, gaps: Indices, cuts: Floats) -> None:
    columns = problem.data.columns
    # NumPy sorts narrow integers by counting.
    order = np.argsort(gaps[:, 0].astype(np.min_scalar_type(len(columns))), kind="stable")
    gaps = gaps.take(order, axis=0)
    rows = problem.source_rows(gaps[:, 2:].astype(np.intp))
    sides: Floats = np.empty(rows.shape)
    start = 0
    for column, count in zip(columns, np.bincount(gaps[:, 0]).tolist(), strict=False):
        if count:
            sides[start : start + count] = column[rows[start : start + count]]
            start += count
    whole = whole_valued(problem.data.inputs)[gaps[:, 0]]
    cuts[gaps[:, 1]] = thresholds(sides[:, 0], sides[:, 1], whole)


def _class_evidence(tree: GrownTree, problem: Problem, flat: FlatNodes) -> tuple[Floats, Floats]:
    """Each leaf's probabilities, which follow the weights, and its counts of rows."""
    n_classes = problem.data.n_classes
    check_leaf_values(len(flat.starts), n_classes)
    order = np.argsort(flat.starts)
    cells = np.repeat(order * n_classes, flat.sizes[order])
    cells += problem.data.y[tree.rows]
    size = len(order) * n_classes
    counts = np.bincount(cells, minlength=size).reshape(-1, n_classes).astype(np.float64)
    sums: NDArray[Any] = counts
    if len(problem.weights):
        sums = np.bincount(cells, problem.weights[tree.rows], size).reshape(-1, n_classes)
    shares = sums / sums.sum(axis=1, keepdims=True)
    if n_classes == 2 and problem.directions.any():
        leaves = tree.nodes[flat.feature == LEAF]
        # Each class is clipped by itself, so that rounding cannot break the order of either.
        shares[:, 0] = shares[:, 0].clip(1 - leaves["highest"], 1 - leaves["lowest"])
        shares[:, 1] = shares[:, 1].clip(leaves["lowest"], leaves["highest"])
    return shares, counts
