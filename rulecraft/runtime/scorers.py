"""Runs a tree or an ensemble over a table: picks the kernel, and shares the rows among threads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rulecraft.errors import LimitError
from rulecraft.ir import Input
from rulecraft.runtime.cells import Cells, Table
from rulecraft.runtime.layout import MAX_COLUMNS
from rulecraft.runtime.lowering import FlatEnsemble
from rulecraft.runtime.sieve import Sieve
from rulecraft.runtime.sweeper import Sweeper
from rulecraft.runtime.walker import Walker
from rulecraft.support.threads import parallel_map, thread_count
from rulecraft.trees import LEAF, Flags, Floats, Indices, Trees

# Each tree walks a whole chunk before the next one starts. A chunk should be long enough to repay
# loading the tree, and small enough to stay in the last cache.
_CHUNK_CELLS = 2**20
_CHUNK_ROWS = range(2**11, 2**16)
# Rows times trees that repay waking another thread.
_WORK_PER_THREAD = 2**13


class TestedColumns:
    """The inputs that some split tests. Kernels see only these, numbered in declared order."""

    __test__ = False  # Keeps pytest from collecting it.

    def __init__(self, inputs: tuple[Input, ...], parts: Sequence[Trees]) -> None:
        tested = np.zeros(len(inputs) + 1, np.bool_)
        for trees in parts:
            tested[trees.feature] = True  # Leaves mark the spare last entry.
        self.tested = [inputs[at] for at in np.flatnonzero(tested[:-1])]
        if len(self.tested) > MAX_COLUMNS:
            raise LimitError(f"The model tests more inputs than the limit of {MAX_COLUMNS:,}.")
        self.is_text = np.array([column.type == "text" for column in self.tested], np.bool_)
        self._numbers = np.append(np.cumsum(tested[:-1]) - 1, LEAF).astype(np.int32)

    def tree_scorer(self, trees: Trees, may_be_list: bool = True) -> "TreeScorer":
        return TreeScorer(self.renumbered(trees), self.is_text, may_be_list)

    def ensemble_scorer(self, flat: FlatEnsemble) -> "EnsembleScorer":
        return EnsembleScorer(flat._replace(trees=self.renumbered(flat.trees)), self.is_text)

    def renumbered(self, trees: Trees) -> Trees:
        return replace(trees, feature=self._numbers[trees.feature])


class TreeScorer:
    """Finds the leaves of trees whose features index the columns of `Cells`."""

    def __init__(self, trees: Trees, is_text: Flags, may_be_list: bool = False) -> None:
        self._sieve = Sieve.plan(trees, len(is_text)) if may_be_list else None
        self._trees = trees
        self._is_text = is_text

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self._trees, self._is_text)

    def leaf_rows(self, cells: Table, n_jobs: int | None, tree: int = 0) -> Indices:
        """The row of `values` that each row reaches."""
        finder, found = self._sieve or self._walker, np.empty(cells.n_rows, np.int32)
        _by_chunks(lambda part, chunk: finder.find_leaves(part, tree, chunk), cells, found, n_jobs)
        return found

    def leaf_ordinals(self, cells: Table) -> Indices:
        """For each row and tree, the place of the leaf reached among that tree's leaves."""
        ordinals = np.empty((cells.n_rows, len(self._trees.roots)), np.int32)
        for tree, column in enumerate(ordinals.T):
            column[:] = self._numbered.leaf_rows(cells, -1, tree)
        return ordinals

    @cached_property
    def _numbered(self) -> "TreeScorer":
        trees = self._trees
        owners = np.full(len(trees.feature), -1)
        nodes = trees.roots
        owners[nodes] = np.arange(len(nodes))
        while len(nodes := nodes[trees.feature[nodes] != LEAF]):
            children = np.concatenate([trees.left[nodes], trees.right[nodes]])
            unvisited = np.unique(children[owners[children] < 0])
            owners[children] = np.tile(owners[nodes], 2)
            nodes = unvisited
        leaves = np.flatnonzero(trees.feature == LEAF)
        leaves = leaves[np.argsort(owners[leaves], kind="stable")]
        left = trees.left.copy()
        left[leaves] = np.arange(len(leaves)) - np.searchsorted(owners[leaves], owners[leaves])
        return TreeScorer(replace(trees, left=left), self._is_text)


class EnsembleScorer(TreeScorer):
    def __init__(self, ensemble: FlatEnsemble, is_text: Flags) -> None:
        super().__init__(ensemble.trees, is_text)
        _, self._outputs, self.scoring, self._divisors = ensemble
        self._start = np.array(self.scoring.start, np.float64)

    @cached_property
    def _adder(self) -> Sweeper | Walker:
        return Sweeper.plan(self._trees, len(self._is_text)) or self._walker

    def scores(self, cells: Table, n_jobs: int | None) -> Floats:
        adder, scores = self._adder, np.empty((cells.n_rows, len(self._start)))

        def fill(part: Cells, chunk: Floats) -> None:
            chunk[:] = self._start
            adder.add_scores(part, self._outputs, chunk)
            if self.scoring.combine == "mean":
                chunk /= self._divisors

        _by_chunks(fill, cells, scores, n_jobs, len(self._outputs))
        return scores


def _by_chunks(
    work: Callable[[Cells, Any], None],
    cells: Table,
    results: Any,
    n_jobs: int | None,
    n_trees: int = 1,
) -> None:
    n_rows = cells.n_rows
    threads = max(1, min(thread_count(n_jobs), n_rows * n_trees // _WORK_PER_THREAD, n_rows // 64))
    if threads == 1 and n_rows <= _CHUNK_ROWS.start:
        work(cells if isinstance(cells, Cells) else cells.between(0, n_rows), results)
        return
    longest = min(max(_CHUNK_CELLS // cells.width, _CHUNK_ROWS.start), _CHUNK_ROWS.stop)
    rounds = -(-n_rows // (longest * threads))
    size = -(-n_rows // (rounds * threads))

    def run(start: int) -> None:
        stop = min(start + size, n_rows)
        work(cells.between(start, stop), results[start:stop])

    parallel_map(run, range(0, n_rows, size), threads)
