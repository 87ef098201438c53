"""A grown tree, before it becomes `Trees`."""

from dataclasses import dataclass

import numpy as np

from rulecraft.kernels import lean_kernel
from rulecraft.learners.cart.workspace import NODE, Records
from rulecraft.trees import Flags, Floats, Indices

_ALL_SPLITS = np.empty(0, np.bool_)


@dataclass(frozen=True)
class GrownTree:
    """`rows[start:stop]` are a node's training rows.

    However the tree was grown, its nodes are in the order in which one thread makes them,
    going depth first.
    """

    nodes: Records
    rows: Indices
    cuts: Floats

    def keeping(self, splits: Flags) -> "GrownTree":
        """The subtree in which only the marked nodes stay split."""
        most_nodes = 2 * int(np.count_nonzero(splits)) + 1
        return GrownTree(gathered(self.nodes, most_nodes, splits), self.rows, self.cuts)


def gathered(source: Records, most_nodes: int, splits: Flags = _ALL_SPLITS) -> Records:
    """A copy of the tree whose root is `source[0]`, in the order that `GrownTree` promises."""
    nodes = np.empty(most_nodes, NODE)
    return nodes[: _gather(source, splits, nodes, np.empty((most_nodes, 2), np.int32))]


@lean_kernel
def _gather(source: Records, splits: Flags, target: Records, stack: Indices) -> int:
    stack[0, 0] = stack[0, 1] = 0
    count = height = 1
    while height:
        height -= 1
        old, new = stack[height, 0], stack[height, 1]
        target[new] = source[old]
        target[new].left = 0
        if source[old].left and (len(splits) == 0 or splits[old]):
            target[new].left = count
            for side in range(2):
                stack[height, 0], stack[height, 1] = source[old].left + side, count
                height += 1
                count += 1
    return count
