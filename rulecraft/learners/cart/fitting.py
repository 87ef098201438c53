"""CART from a dataset to a model: grow, cap, prune."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulecraft.learners.cart.assembly import assemble
from rulecraft.learners.cart.cross_validation import (
    Fold,
    FoldLoss,
    choose_alpha,
    plan_folds,
    score_folds,
)
from rulecraft.learners.cart.presort import presort
from rulecraft.learners.cart.problem import Problem
from rulecraft.learners.cart.pruning import PruningPath, capped
from rulecraft.learners.cart.scheduling import grow
from rulecraft.learners.cart.tracing import trace_tree
from rulecraft.learners.cart.tree import GrownTree
from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.settings.single_trees import CartSettings
from rulecraft.support import progress
from rulecraft.trees import Floats, TreeModel


def fit_cart(data: Dataset, settings: CartSettings) -> Fitted:
    """Learn one tree. With `ccp_alpha="cv"`, the details include `ccp_alpha` and `cv_score`."""
    problem = Problem.of(data, settings)
    folds = plan_folds(data, problem) if settings.ccp_alpha == "cv" else []
    tree, fold_losses = _grow(problem, folds)
    details: dict[str, Any] = {}
    if settings.ccp_alpha == "cv":
        path = PruningPath.of(tree)
        alpha, details = 0.0, {"cv_score": None}
        if fold_losses:
            alpha, details = choose_alpha(path, fold_losses, data.n_classes)
        details["ccp_alpha"] = float(problem.unscaled(alpha))
        tree = tree.keeping(path.splits_at(alpha))
    elif settings.ccp_alpha:
        alpha = float(problem.scaled(float(settings.ccp_alpha)))
        tree = tree.keeping(PruningPath.of(tree).splits_at(alpha))
    trees, importances = assemble(tree, problem)
    details |= {"n_leaves": len(trees.values), "depth": int(tree.nodes["depth"].max())}
    return Fitted(
        TreeModel(data.target, data.inputs, trees),
        importances,
        details,
        trace_tree(tree, problem) if settings.trace else None,
    )


def pruning_path(data: Dataset, settings: CartSettings) -> tuple[Floats, Floats]:
    """The alphas at which the tree shrinks, from 0 up, and its leaves' total impurity at each."""
    problem = Problem.of(data, replace(settings, ccp_alpha=0.0))
    tree = _grow(problem, [])[0]
    nodes, path = tree.nodes, PruningPath.of(tree)
    steps = np.flatnonzero(path.steps)
    steps = steps[np.argsort(path.alphas[steps], kind="stable")]
    unpruned = nodes["mass"][nodes["left"] == 0].sum() / nodes[0]["weight"]
    impurities = np.cumsum(np.append(unpruned, path.gains[steps]))
    return problem.unscaled(np.append(0.0, path.alphas[steps])), problem.unscaled(impurities)


def _grow(problem: Problem, folds: list[Fold]) -> tuple[GrownTree, list[FoldLoss]]:
    """The unpruned tree, and the folds' results."""
    settings, columns, n_rows = problem.settings, problem.data.columns, len(problem.y)
    threads = problem.threads
    total = n_rows + sum(int(np.count_nonzero(train)) for train, _ in folds)
    with progress.task("Growing the tree", total) as report:
        words = [presort(columns, problem.is_text, threads)]
        fold_losses = score_folds(problem, words[0], folds, threads, report) if folds else []
        # Handing over the only reference lets the scheduler free the words when it is done.
        tree = grow(problem, words.pop(), threads, report)
    return capped(tree, settings.max_rules), fold_losses
