"""Minimal cost-complexity pruning, with the whole path worked out in one pass up the tree."""

from dataclasses import dataclass

import numpy as np

from rulecraft.kernels import inlined, lean_kernel
from rulecraft.learners.cart.problem import TOLERANCE
from rulecraft.learners.cart.tree import GrownTree
from rulecraft.learners.cart.workspace import Records
from rulecraft.trees import Flags, Floats, Indices


@dataclass(frozen=True)
class PruningPath:
    """How a tree shrinks as alpha, the price of a leaf, rises."""

    alphas: Floats  # Per node, the alpha at which it stops being a split. -1 at a leaf.
    steps: Flags  # The nodes that collapse on their own account, and not with an ancestor.
    gains: Floats  # For those, the impurity that the collapse adds.

    @staticmethod
    def of(tree: GrownTree) -> "PruningPath":
        n = len(tree.nodes)
        alphas, steps, gains = np.empty(n), np.empty(n, np.bool_), np.empty(n)
        _weakest_links(tree.nodes, alphas, steps, gains, np.empty((4, n), np.int32))
        return PruningPath(alphas, steps, gains / tree.nodes[0]["weight"])

    def splits_at(self, alpha: float) -> Flags:
        """The nodes that are still split."""
        return self.alphas > alpha * (1 + TOLERANCE)


def capped(tree: GrownTree, max_leaves: int | None) -> GrownTree:
    """The subtree of at most `max_leaves` made of the splits that pruning would keep longest.

    Where the path jumps past that size, as it does when gains are equal, the upper splits stay.
    """
    if max_leaves is None or len(tree.nodes) < 2 * max_leaves:
        return tree
    splits = np.zeros(len(tree.nodes), np.bool_)
    splits[np.lexsort((tree.nodes["depth"], -PruningPath.of(tree).alphas))[: max_leaves - 1]] = True
    return tree.keeping(splits)


@lean_kernel
def _weakest_links(
    nodes: Records, alphas: Floats, steps: Flags, gains: Floats, scratch: Indices
) -> None:
    """A split is worth its gain per leaf added, counting the splits below that would outlast it.

    Going up, each subtree keeps its groups of splits in a skew heap, the most valuable on top.
    A node takes in the top group for as long as that is worth at least as much as the node.
    """
    sizes, tops, lefts, rights = 0, 1, 2, 3
    for index in range(len(nodes) - 1, -1, -1):
        child = nodes[index].left
        steps[index] = child != 0
        if child == 0:
            alphas[index], gains[index], scratch[tops, index] = -1.0, 0.0, -1
            continue
        gain, size = nodes[index].gain, 1
        top = _merge(scratch[tops, child], scratch[tops, child + 1], alphas, scratch)
        while top >= 0 and alphas[top] >= gain / size:
            gain += gains[top]
            size += scratch[sizes, top]
            steps[top] = False
            top = _merge(scratch[lefts, top], scratch[rights, top], alphas, scratch)
        alphas[index], gains[index], scratch[sizes, index] = gain / size, gain, size
        scratch[tops, index], scratch[lefts, index], scratch[rights, index] = index, top, -1
    alphas[0] = alphas[0] / nodes[0].weight if nodes[0].left else -1.0
    for index in range(len(nodes)):
        first = nodes[index].left
        if first == 0:
            continue
        for child in range(first, first + 2):
            if nodes[child].left:
                alphas[child] = min(alphas[child] / nodes[0].weight, alphas[index])


@inlined
def _merge(a: int, b: int, keys: Floats, scratch: Indices) -> int:
    """Merge two skew heaps, whose links are rows 2 and 3 of `scratch`. -1 is an empty heap."""
    if a < 0 or (b >= 0 and keys[b] > keys[a]):
        a, b = b, a
    top = a
    while b >= 0:
        rest = scratch[3, a]
        scratch[3, a] = scratch[2, a]
        if rest < 0 or keys[b] > keys[rest]:
            rest, b = b, rest
        scratch[2, a] = rest
        a = rest
    return top
