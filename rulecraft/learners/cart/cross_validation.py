"""Chooses `ccp_alpha` by cross-validation.

Each fold's tree is grown once, from the columns as already sorted. One walk of its held-out rows
gives the loss at every node, and from those follows the loss at every alpha.

The loss is squared error, which for probabilities is the Brier score. That is a proper score: it
rewards a split that tells 5% from 40%, where accuracy sees nothing, since the label is the same.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import ParameterError
from rulecraft.learners.cart.node_losses import NODE_LOSS, node_losses
from rulecraft.learners.cart.presort import select_rows
from rulecraft.learners.cart.problem import TOLERANCE, Problem
from rulecraft.learners.cart.pruning import PruningPath, capped
from rulecraft.learners.cart.scheduling import grow
from rulecraft.learners.cart.workspace import Records, Words
from rulecraft.learners.dataset import Dataset, class_weights
from rulecraft.learners.folds import assign_folds
from rulecraft.learners.settings import is_whole
from rulecraft.learners.settings.single_trees import CartSettings
from rulecraft.support.progress import Advance
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Flags

# Up to this size, the folds run side by side. Above it, each in turn has all the threads, so that
# only one copy of the words is made at a time.
_SIDE_BY_SIDE_CELLS = 2**22
_ENOUGH_HELD_OUT = 5_000
_MOST_REPEATS = 10
_ROUNDING = 1e-13
_ABOVE_ANY_ALPHA = 1e300

Fold = tuple[Flags, Flags]  # The rows to train on, and those to score.
Scores = dict[str, float | None]


@dataclass(frozen=True)
class FoldLoss:
    """A fold's tree, with what each node would give on the held-out rows if it were a leaf."""

    nodes: Records  # Of `NODE_LOSS`.
    # The error that scores 0: all the held-out weight, or for numbers its squared deviation.
    scale: float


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
        nodes = node_losses(tree, part, problem.take(np.flatnonzero(test)))
        return FoldLoss(nodes, scales[test].sum())

    return parallel_map(score_fold, folds, at_once)


def choose_alpha(path: PruningPath, folds: list[FoldLoss], n_classes: int) -> tuple[float, Scores]:
    """The alpha of least loss, or the highest of several, and the folds' scores at it."""
    # Each subtree of the path is tried at the geometric middle of its range of alpha. The last,
    # the bare root, has no upper end.
    edges = np.unique(np.append(path.alphas[path.steps], 0.0))
    candidates = np.append(np.sqrt(edges[:-1]) * np.sqrt(edges[1:]), _ABOVE_ANY_ALPHA)
    candidates_reached = candidates * (1 + TOLERANCE)
    losses = np.zeros(len(candidates) + 1)
    for fold in folds:
        # A node is a leaf from its own alpha up to its parent's.
        first = candidates_reached.searchsorted(fold.nodes["alpha"])
        stop = candidates_reached.searchsorted(fold.nodes["parent_alpha"])
        loss = fold.nodes["squared_error"] * (first < stop)
        losses += np.bincount(first, loss, len(losses)) - np.bincount(stop, loss, len(losses))
    losses = np.cumsum(losses[:-1])
    scale = float(sum(fold.scale for fold in folds))
    best = np.flatnonzero(losses <= losses.min() + _ROUNDING * scale)[-1]
    alpha = candidates[best] if best < len(edges) - 1 else 2 * edges[-1]
    return float(alpha), _scores(folds, candidates_reached[best], scale, n_classes)


def _scores(folds: list[FoldLoss], alpha: float, scale: float, n_classes: int) -> Scores:
    """`cv_score` is accuracy or R². Two classes also get `cv_auc`."""
    # As plain doubles, because NumPy joins records field by field.
    nodes = np.concatenate([fold.nodes.view(np.float64) for fold in folds]).view(NODE_LOSS)
    is_leaf = (nodes["alpha"] <= alpha) & (alpha < nodes["parent_alpha"])
    leaves = nodes[is_leaf]
    error = leaves["wrong_weight" if n_classes else "squared_error"].sum()
    scores: Scores = {"cv_score": 1 - max(float(error), 0.0) / scale if scale else 1.0}
    if n_classes == 2:
        fold_of = np.repeat(np.arange(len(folds)), [len(fold.nodes) for fold in folds])
        scores["cv_auc"] = _auc_within_folds(leaves, fold_of[is_leaf])
    return scores


def _auc_within_folds(leaves: Records, fold_of: NDArray[Any]) -> float | None:
    """The chance that a row of the second class outranks one of the first from the same fold."""
    # Probabilities are at most 1, so these keys sort by fold and then by probability.
    keys, group_of = np.unique(2 * fold_of + leaves["last_share"], return_inverse=True)
    positive = np.bincount(group_of, leaves["last_weight"])
    negative = np.bincount(group_of, leaves["weight"]) - positive
    fold = (keys // 2).astype(np.intp)
    per_fold = np.bincount(fold, negative)
    below = np.cumsum(negative) - negative / 2 - (np.cumsum(per_fold) - per_fold)[fold]
    pairs = positive @ per_fold[fold]
    return float(positive @ below / pairs) if pairs > 0 else None
