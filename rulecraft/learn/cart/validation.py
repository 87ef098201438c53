"""Chooses `ccp_alpha` by cross-validation.

Each fold's tree is grown once, from the columns as already sorted. One walk of its held-out rows
gives the loss at every node, and from those follows the loss at every alpha.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import lean_kernel, parallel_map
from rulecraft.learn.cart.assembly import cuts_of
from rulecraft.learn.cart.grower import Tree, grow
from rulecraft.learn.cart.layout import Records, Words
from rulecraft.learn.cart.presort import select_rows
from rulecraft.learn.cart.problem import TOLERANCE, Problem
from rulecraft.learn.cart.pruning import Path, capped
from rulecraft.learn.folds import assign_folds
from rulecraft.progress import Advance
from rulecraft.trees import Floats, Indices

# Up to this size, the folds run side by side. Above it, each in turn has all the threads, so that
# only one copy of the words is made at a time.
_SIDE_BY_SIDE_CELLS = 2**22
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Trial:
    """A fold's tree, as a loss that changes by `changes[i]` once alpha reaches `alphas[i]`."""

    unpruned_loss: float
    alphas: Floats
    changes: Floats


def run_trials(problem: Problem, words: Words, threads: int, report: Advance) -> list[Trial]:
    folds = assign_folds(problem.data.y, problem.settings.cv, problem.seed)
    n_folds = int(folds.max()) + 1
    at_once = min(threads, n_folds) if words.size <= _SIDE_BY_SIDE_CELLS else 1

    def run_trial(fold: int) -> Trial:
        kept = folds != fold
        part = problem.take(np.flatnonzero(kept))
        tree = grow(part, select_rows(words, kept), threads // at_once, report)
        tree = capped(tree, problem.settings.max_rules)
        losses = _node_losses(tree, part, problem.take(np.flatnonzero(~kept)))
        left = tree.nodes["left"]
        splits = np.flatnonzero(left)
        changes = losses[splits] - losses[left[splits]] - losses[left[splits] + 1]
        return Trial(losses[left == 0].sum(), Path.of(tree).alphas[splits], changes)

    return parallel_map(run_trial, range(n_folds), at_once)


def choose_alpha(problem: Problem, path: Path, trials: list[Trial]) -> tuple[float, float]:
    """The alpha of least loss, or the highest of several, and its accuracy or R²."""
    # Each subtree of the path is tried at the geometric middle of its range of alpha. The last,
    # the bare root, has no upper end.
    edges = np.unique(np.append(path.alphas[path.steps], 0.0))
    candidates = np.append(np.sqrt(edges[:-1]) * np.sqrt(edges[1:]), np.inf)
    losses = np.zeros(len(candidates))
    for trial in trials:
        first = np.searchsorted(candidates * (1 + TOLERANCE), trial.alphas)
        losses += trial.unpruned_loss + np.cumsum(np.bincount(first, trial.changes, len(losses)))
    best = np.flatnonzero(losses <= losses.min() + TOLERANCE * abs(losses.min()))[-1]
    alpha = candidates[best] if best < len(edges) - 1 else 2 * edges[-1]
    return float(alpha), _score(problem, float(losses[best]))


def _score(problem: Problem, loss: float) -> float:
    weights = problem.weights if len(problem.weights) else np.ones(len(problem.y))
    if problem.data.n_classes:
        return 1 - loss / float(weights.sum())
    offsets = problem.y - problem.y[0]
    spread = float((weights * (offsets - np.average(offsets, weights=weights)) ** 2).sum())
    return 1 - max(loss, 0.0) / spread if spread else 1.0


def _node_losses(tree: Tree, trained: Problem, held: Problem) -> Floats:
    """Per node, the loss on the held-out rows that reach it, if it were a leaf."""
    starts, stops, cuts = cuts_of(tree, trained)
    columns, classify = held.data.columns, held.data.n_classes > 0
    rows: NDArray[Any] = np.asarray(held.rows)
    weights = held.weights if len(held.weights) else np.ones(len(rows))
    losses = np.zeros(len(tree.nodes))
    step = max(1024, _BLOCK_CELLS // len(columns))
    for first in range(0, len(rows), step):
        block = slice(first, first + step)
        values = np.array([column[rows[block]] for column in columns], np.float64)
        y = held.y[block]
        _add_losses(tree.nodes, starts, stops, cuts, values, y, weights[block], classify, losses)
    return losses


@lean_kernel
def _add_losses(
    nodes: Records,
    starts: Indices,
    stops: Indices,
    cuts: Floats,
    values: Floats,
    y: Floats,
    weights: Floats,
    classify: bool,
    losses: Floats,
) -> None:
    for row in range(len(y)):
        index = 0
        while True:
            node = nodes[index]
            error = y[row] - node.value
            losses[index] += weights[row] * (1.0 * (error != 0.0) if classify else error * error)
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
