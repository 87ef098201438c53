"""The rows that reach each leaf of an ensemble, as it is written."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from msgspec.structs import replace

from rulecraft.evidence.batches import Batch, for_each_slice
from rulecraft.ir import Line, Model
from rulecraft.ir.walk import blocks_of, map_blocks, map_rules, rules_in
from rulecraft.runtime.runnable import RunnableModel


def with_leaves(model: Model, change: Callable[[Line, int], Line]) -> Model:
    """`change` gets each leaf and its number. Leaves count from 0, through all trees in order."""
    numbers = count()
    return map_blocks(model, lambda tree: map_rules(tree, lambda leaf: change(leaf, next(numbers))))


class LeafCounter:
    """`rows` has a count for each leaf, by its number."""

    def __init__(self, model: Model) -> None:
        # Passes reorder and repeat leaves, so each goes through them under a number of its own.
        self._marked = RunnableModel(with_leaves(model, lambda leaf, at: replace(leaf, number=at)))
        trees = [[leaf.number for leaf in rules_in(b)] for b in blocks_of(self._marked.executable)]
        self._numbers = np.concatenate(trees)
        self._firsts = np.cumsum([0, *map(len, trees[:-1])])
        self.rows = np.zeros(sum(1 for tree in blocks_of(model) for _ in rules_in(tree)))

    def add(self, X: Any) -> None:
        for_each_slice(Batch(X), self._count, len(self._firsts))

    def _count(self, batch: Batch) -> None:
        leaves = self._marked.evaluator.run(batch.data).leaves()
        reached = self._numbers[leaves + self._firsts].ravel()
        self.rows += np.bincount(reached, minlength=len(self.rows))
