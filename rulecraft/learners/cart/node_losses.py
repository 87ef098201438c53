"""What each node of a tree would give on held-out rows, if it were a leaf."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import inlined, lean_kernel
from rulecraft.kernels.memory import record
from rulecraft.learners.cart.assembly import FlatNodes, flat_nodes
from rulecraft.learners.cart.problem import Problem
from rulecraft.learners.cart.pruning import PruningPath
from rulecraft.learners.cart.tree import GrownTree
from rulecraft.learners.cart.workspace import Records
from rulecraft.trees import Floats, Indices

_BLOCK_CELLS = 2**20

NODE_LOSS = record(
    alpha=np.float64,  # Pruning makes the node a leaf from here on,
    parent_alpha=np.float64,  # and removes it from here on.
    weight=np.float64,  # Of the held-out rows that reach it.
    squared_error=np.float64,  # For classes, that of the probabilities: the Brier score.
    wrong_weight=np.float64,  # Of the rows that would get the wrong label.
    last_share=np.float64,  # The probability that the node gives the last class,
    last_weight=np.float64,  # and the held-out weight that has this class.
)


def node_losses(tree: GrownTree, trained: Problem, held: Problem) -> Records:
    """A `NODE_LOSS` for each node of a tree that was grown on the rows of `trained`."""
    flat, columns, n_classes = flat_nodes(tree, trained), held.data.columns, held.data.n_classes
    rows: NDArray[Any] = np.asarray(held.rows)
    losses, leaf_of = np.zeros(len(tree.nodes), NODE_LOSS), np.empty(len(rows), np.int32)
    weights = _weights(held)
    step = max(1024, _BLOCK_CELLS // len(columns))
    for first in range(0, len(rows), step):
        block = slice(first, first + step)
        values = np.array([column[rows[block]] for column in columns], np.float64)
        _walk(tree.nodes, flat, values, held.y[block], weights[block], leaf_of[block], losses)
    if n_classes:
        # The training rows lie leaf by leaf, in the order of the leaves' starts.
        order = np.argsort(flat.starts)
        leaves = np.flatnonzero(tree.nodes["left"] == 0).astype(np.int32)
        own = np.repeat(leaves[order], flat.sizes[order])
        own_rows = _by_class(own, trained.y[tree.rows], _weights(trained)[tree.rows], n_classes)
        held_rows = _by_class(leaf_of, held.y, weights, n_classes)
        _class_losses(tree.nodes, own_rows, held_rows, np.zeros((3, len(losses))), losses)
    _set_alphas(tree.nodes, PruningPath.of(tree).alphas, losses)
    return losses


def _weights(problem: Problem) -> Floats:
    return problem.weights if len(problem.weights) else np.ones(len(problem.y))


def _by_class(leaves: Indices, y: Floats, weights: Floats, n_classes: int) -> tuple[Any, ...]:
    """Each row's leaf and weight, class by class, and where each class ends."""
    classes = y.astype(np.uint16)  # NumPy sorts narrow integers by counting.
    order = classes.argsort(kind="stable")
    return leaves[order], weights[order], np.bincount(classes, minlength=n_classes).cumsum()


@lean_kernel
def _walk(
    nodes: Records,
    flat: FlatNodes,
    values: Floats,
    y: Floats,
    weights: Floats,
    leaf_of: Indices,
    losses: Records,
) -> None:
    """Find each row's leaf, and add to `weight` and `squared_error` on the way there."""
    starts, stops, cuts = flat.cut_start, flat.cut_stop, flat.cuts
    for row in range(len(y)):
        index = 0
        while True:
            node = nodes[index]
            losses[index].weight += weights[row]
            losses[index].squared_error += weights[row] * (y[row] - node.value) ** 2
            if node.left == 0:
                break
            value = values[node.feature, row]
            low, high = starts[index], stops[index]
            while low < high:
                middle = (low + high) >> 1
                if cuts[middle] < value:
                    low = middle + 1
                else:
                    high = middle
            goes_left = (low - starts[index]) & 1 == 0 if value == value else node.missing_left
            index = node.left + (not goes_left)
        leaf_of[row] = index


@lean_kernel
def _class_losses(nodes: Records, trained: Any, held: Any, sums: Floats, losses: Records) -> None:
    """One class at a time, so that memory does not grow with nodes times classes.

    Summed over the held-out rows, the Brier score is their weight, plus for each class
    `share * (share * weight - 2 * held-out weight of the class)`.
    """
    trained_sums, held_sums, top_shares = sums[0], sums[1], sums[2]
    for loss in losses:
        loss.squared_error = loss.weight
    for label in range(len(trained[2])):
        _add_to_leaves(trained, label, trained_sums)
        _add_to_leaves(held, label, held_sums)
        for index in range(len(nodes) - 1, -1, -1):
            node, loss = nodes[index], losses[index]
            if node.left:
                trained_sums[index] = trained_sums[node.left] + trained_sums[node.left + 1]
                held_sums[index] = held_sums[node.left] + held_sums[node.left + 1]
            # Only two classes can have bounds, and those are on the second's share.
            low = node.lowest if label else 1.0 - node.highest
            high = node.highest if label else 1.0 - node.lowest
            share = min(max(trained_sums[index] / node.weight, low), high)
            loss.squared_error += share * (share * loss.weight - 2.0 * held_sums[index])
            loss.last_share, loss.last_weight = share, held_sums[index]
            if share > top_shares[index]:
                top_shares[index], loss.wrong_weight = share, loss.weight - held_sums[index]


@inlined
def _add_to_leaves(rows: Any, label: int, sums: Floats) -> None:
    leaves, weights, ends = rows
    for index in range(len(sums)):
        sums[index] = 0.0
    for at in range(ends[label - 1] if label else 0, ends[label]):
        sums[leaves[at]] += weights[at]


@lean_kernel
def _set_alphas(nodes: Records, alphas: Floats, losses: Records) -> None:
    losses[0].parent_alpha = math.inf
    for index in range(len(nodes)):
        losses[index].alpha, left = alphas[index], nodes[index].left
        if left:
            losses[left].parent_alpha = losses[left + 1].parent_alpha = alphas[index]
