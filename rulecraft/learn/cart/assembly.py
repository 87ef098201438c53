"""Turns a grown tree into `Trees`: thresholds, category cuts and the leaves' evidence."""

import numpy as np

from rulecraft.learn.cart.grower import Tree
from rulecraft.learn.cart.problem import Problem
from rulecraft.learn.thresholds import thresholds, whole_valued
from rulecraft.trees import LEAF, Floats, Indices, Trees


def assemble(tree: Tree, problem: Problem) -> Trees:
    nodes = tree.nodes
    first_child = nodes["left"].copy()
    is_leaf = first_child == 0
    leaves = np.flatnonzero(is_leaf)
    feature = np.where(is_leaf, np.int32(LEAF), nodes["feature"])
    cut_start, cut_stop, cuts = cuts_of(tree, problem)
    rows = (nodes["stop"] - nodes["start"]).astype(np.float64)
    left = first_child.copy()
    left[leaves] = np.arange(len(leaves))
    if problem.data.n_classes:
        values, counts = _class_evidence(tree, problem, leaves)
    else:
        values, counts = np.ldexp(nodes["value"][leaves], -problem.y_shift)[:, None], None
    return Trees(
        roots=np.zeros(1, np.int32),
        feature=feature,
        left=left,
        right=first_child + ~is_leaf,
        missing_left=nodes["missing_left"] & ~is_leaf,
        cut_start=cut_start,
        cut_stop=cut_stop,
        cuts=cuts,
        values=values,
        rows=rows,
        counts=counts,
    )


def cuts_of(tree: Tree, problem: Problem) -> tuple[Indices, Indices, Floats]:
    """Each node's range of cuts, and the cuts, laid out in the order of the nodes."""
    nodes = tree.nodes
    splits = np.flatnonzero(nodes["left"])
    feature, low, high = nodes["feature"][splits], nodes["low"][splits], nodes["high"][splits]
    on_text = problem.is_text[feature]
    on_gap = ~on_text & (low >= 0)
    sizes = np.zeros(len(nodes), np.int32)
    sizes[splits] = np.where(on_text, high - low, on_gap)
    stops = np.cumsum(sizes, dtype=np.int32)
    starts = stops - sizes
    cuts = np.empty(stops[-1])
    cuts[starts[splits[on_gap]]] = _thresholds(problem, feature[on_gap], low[on_gap], high[on_gap])
    if on_text.any():
        lengths = sizes[splits[on_text]]
        within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        sources = np.repeat(low[on_text], lengths) + within
        cuts[np.repeat(starts[splits[on_text]], lengths) + within] = tree.cuts[sources]
    return starts, stops, cuts


def _thresholds(problem: Problem, feature: Indices, low: Indices, high: Indices) -> Floats:
    """For gaps given by their column and the rows on either side."""
    columns = problem.data.columns
    # Narrow integers are sorted by counting.
    order = np.argsort(feature.astype(np.min_scalar_type(len(columns))), kind="stable")
    rows = problem.source_rows(np.stack([low[order], high[order]], axis=1))
    sides = np.empty(rows.shape)
    start = 0
    for column, count in zip(columns, np.bincount(feature).tolist(), strict=False):
        if count:
            sides[start : start + count] = column[rows[start : start + count]]
            start += count
    result = np.empty(len(feature))
    whole = whole_valued(problem.data.inputs)[feature[order]]
    result[order] = thresholds(sides[:, 0], sides[:, 1], whole)
    return result


def _class_evidence(tree: Tree, problem: Problem, leaves: Indices) -> tuple[Floats, Floats]:
    """Each leaf's probabilities, which follow the weights, and its counts of rows."""
    n_classes = problem.data.n_classes
    starts = tree.nodes["start"][leaves]
    order = np.argsort(starts)
    cells = np.repeat(order * n_classes, (tree.nodes["stop"][leaves] - starts)[order])
    cells += problem.data.y[tree.rows]
    size = len(leaves) * n_classes
    sums = counts = np.bincount(cells, minlength=size).reshape(-1, n_classes).astype(np.float64)
    if len(problem.weights):
        sums = np.bincount(cells, problem.weights[tree.rows], size).reshape(-1, n_classes)
    return sums / sums.sum(axis=1, keepdims=True), counts
