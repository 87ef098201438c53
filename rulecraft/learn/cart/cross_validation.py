"""Chooses `ccp_alpha` by cross-validation.

Each fold's tree is grown once, from the columns as already sorted. One walk of its held-out rows
gives the loss at every node, and from those follows the loss at every alpha.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import ParameterError
from rulecraft.kernels import lean_kernel
from rulecraft.learn.cart.assembly import FlatNodes, flat_nodes
from rulecraft.learn.cart.presort import select_rows
from rulecraft.learn.cart.problem import TOLERANCE, Problem
from rulecraft.learn.cart.pruning import PruningPath, capped
from rulecraft.learn.cart.scheduling import grow
from rulecraft.learn.cart.tree import GrownTree
from rulecraft.learn.cart.workspace import Records, Words
from rulecraft.learn.dataset import Dataset, class_weights
from rulecraft.learn.folds import assign_folds
from rulecraft.learn.settings import is_whole
from rulecraft.learn.settings.single_trees import CartSettings
from rulecraft.support.progress import Advance
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Flags, Floats

# Up to this size, the folds run side by side. Above it, each in turn has all the threads, so that
# only one copy of the words is made at a time.
_SIDE_BY_SIDE_CELLS = 2**22
_BLOCK_CELLS = 2**20
_ENOUGH_HELD_OUT = 5_000
_MOST_REPEATS = 10
_ROUNDING = 1e-13

Fold = tuple[Flags, Flags]  # The rows to train on, and those to score.


@dataclass(frozen=True)
class FoldLoss:
    """A fold's tree, as a loss that changes by `changes[i]` once alpha reaches `alphas[i]`."""

    unpruned_loss: float
    alphas: Floats
    changes: Floats
    scale: float  # The loss that scores 0: all the held-out weight, or its squared deviation.


def plan_folds(data: Dataset, problem: Problem) -> list[Fold]:
    """The folds of `problem`, which is `data` without its weightless rows. One row has none."""
    cv, n_rows = problem.settings.cv, len(problem.y)
    if not is_whole(cv):
        return _given_folds(data, problem.settings)
    # On a small table one assignment of folds is mostly chance, and repeats cost next to nothing.
    repeats = range(min(-(-_ENOUGH_HELD_OUT // n_rows), _MOST_REPEATS) if n_rows > 1 else 0)
    assigned = [assign_folds(problem.data.y, cv, problem.seed + repeat) for repeat in repeats]
    return [(folds != at, folds == at) for folds in assigned for at in range(min(cv, n_rows))]


def _given_folds(data: Dataset, settings: CartSettings) -> list[Fold]:
    used = np.ones(data.n_rows, np.bool_) if data.weights is None else data.weights > 0
    if data.n_classes:
        used &= class_weights(data, settings.class_weight)[data.y] > 0
    cv, folds = settings.cv, []
    try:
        for pair in cv.split(np.empty((data.n_rows, 0)), data.y) if hasattr(cv, "split") else cv:
            train, test = masks = np.zeros((2, data.n_rows), np.bool_)
            for mask, rows in zip(masks, pair, strict=True):
                mask[np.asarray(rows)] = True
            if train[used].any() and test[used].any():
                folds.append((train[used], test[used]))
    except (IndexError, TypeError, ValueError) as error:
        raise ParameterError(f"cv must give (train, test) pairs of row indices: {error}") from error
    if not folds:
        raise ParameterError("cv must give a fold with rows both to train on and to score.")
    return folds


def score_folds(
    problem: Problem, words: Words, folds: list[Fold], threads: int, report: Advance
) -> list[FoldLoss]:
    at_once = min(threads, len(folds)) if words.size <= _SIDE_BY_SIDE_CELLS else 1
    scales = problem.weights if len(problem.weights) else np.ones(len(problem.y))
    if not problem.data.n_classes:
        offsets = problem.y - problem.y[0]
        scales = scales * (offsets - np.average(offsets, weights=scales)) ** 2

    def score_fold(fold: Fold) -> FoldLoss:
        train, test = fold
        part = problem.take(np.flatnonzero(train))
        tree = grow(part, select_rows(words, train), threads // at_once, report)
        tree = capped(tree, problem.settings.max_rules)
        losses = _node_losses(tree, part, problem.take(np.flatnonzero(test)))
        left = tree.nodes["left"]
        splits = np.flatnonzero(left)
        changes = losses[splits] - losses[left[splits]] - losses[left[splits] + 1]
        alphas = PruningPath.of(tree).alphas[splits]
        return FoldLoss(losses[left == 0].sum(), alphas, changes, scales[test].sum())

    return parallel_map(score_fold, folds, at_once)


def choose_alpha(path: PruningPath, fold_losses: list[FoldLoss]) -> tuple[float, float]:
    """The alpha of least loss, or the highest of several, and its accuracy or R²."""
    # Each subtree of the path is tried at the geometric middle of its range of alpha. The last,
    # the bare root, has no upper end.
    edges = np.unique(np.append(path.alphas[path.steps], 0.0))
    candidates = np.append(np.sqrt(edges[:-1]) * np.sqrt(edges[1:]), np.inf)
    losses = np.zeros(len(candidates))
    for fold_loss in fold_losses:
        first = np.searchsorted(candidates * (1 + TOLERANCE), fold_loss.alphas)
        losses += fold_loss.unpruned_loss + np.cumsum(
            np.bincount(first, fold_loss.changes, len(losses))
        )
    scale = float(sum(fold_loss.scale for fold_loss in fold_losses))
    best = np.flatnonzero(losses <= losses.min() + _ROUNDING * scale)[-1]
    alpha = candidates[best] if best < len(edges) - 1 else 2 * edges[-1]
    return float(alpha), 1 - max(float(losses[best]), 0.0) / scale if scale else 1.0


def _node_losses(tree: GrownTree, trained: Problem, held: Problem) -> Floats:
    """Per node, the loss on the held-out rows that reach it, if it were a leaf."""
    flat = flat_nodes(tree, trained)
    columns, classify = held.data.columns, held.data.n_classes > 0
    rows: NDArray[Any] = np.asarray(held.rows)
    weights = held.weights if len(held.weights) else np.ones(len(rows))
    losses = np.zeros(len(tree.nodes))
    step = max(1024, _BLOCK_CELLS // len(columns))
    for first in range(0, len(rows), step):
        block = slice(first, first + step)
        values = np.array([column[rows[block]] for column in columns], np.float64)
        y = held.y[block]
        _add_losses(tree.nodes, flat, values, y, weights[block], classify, losses)
    return losses


@lean_kernel
def _add_losses(
    nodes: Records,
    flat: FlatNodes,
    values: Floats,
    y: Floats,
    weights: Floats,
    classify: bool,
    losses: Floats,
) -> None:
    starts, stops, cuts = flat.cut_start, flat.cut_stop, flat.cuts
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
