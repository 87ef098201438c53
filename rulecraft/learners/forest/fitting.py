"""Fitting a forest: one independent tree per seed, on as many threads as there are."""

import logging
from typing import Any

import numpy as np

from rulecraft.errors import DataError
from rulecraft.ir import Scoring
from rulecraft.learners.binned_trees import (
    GAIN_TOLERANCE,
    BinnedTree,
    assemble,
    constant_fit,
    constant_values,
    unit_of,
)
from rulecraft.learners.binning import Bins, bin_table
from rulecraft.learners.building import check_leaf_values, importances
from rulecraft.learners.criteria import CRITERIA
from rulecraft.learners.dataset import Dataset, Fitted, class_weights
from rulecraft.learners.forest.bags import Bagger, predict_out_of_bag
from rulecraft.learners.forest.growth import grow_tree
from rulecraft.learners.forest.workspace import Limits, new_workspace
from rulecraft.learners.settings import row_count, seed_of
from rulecraft.learners.settings.ensembles import ForestSettings
from rulecraft.support import progress
from rulecraft.support.threads import parallel_map, thread_count
from rulecraft.trees import Floats, TreeModel

# Below this, a tree takes less time than threads lose by taking turns in Python.
_ROWS_FOR_THREADS = 500


def fit_forest(data: Dataset, settings: ForestSettings) -> Fitted:
    """Grow a random forest. Its scores are the mean of its trees' values."""
    given = data
    data = data.weighted(None if settings.balances_each_bag else settings.class_weight)
    unit = 1.0 if data.n_classes else unit_of(data.y)
    limits = _limits(data, settings, unit)
    if constant := constant_fit(data):
        if settings.oob_score:
            values = np.tile(constant_values(data), (data.n_rows, 1))
            constant.details.update(_out_of_bag_details(values, data, given, settings))
        return constant

    threads = thread_count(settings.n_jobs)
    table = bin_table(data, int(settings.max_bins), threads, fine_tails=True)
    bagger = Bagger.of(data, settings)
    random = np.random.default_rng(seed_of(settings.random_state))
    seeds = random.integers(2**62, size=(settings.n_estimators, 2)).tolist()
    threads = threads if data.n_rows >= _ROWS_FOR_THREADS else 1
    members, gains = _grow_trees(table.bins, data.y / unit, limits, bagger, seeds, threads)
    for tree in members:
        if not data.n_classes:
            tree.values[:] *= unit
        elif settings.voting == "hard":
            tree.values[:] = tree.values.argmax(axis=1, keepdims=True) == np.arange(data.n_classes)

    details = {}
    if settings.oob_score:
        means = _out_of_bag_means(members, table.bins, bagger, seeds, threads)
        details = _out_of_bag_details(means, data, given, settings)
    scoring = Scoring((0.0,) * max(1, data.n_classes), "mean")
    model = TreeModel(data.target, data.inputs, assemble(members, table, data, threads), scoring)
    return Fitted(model, _mean_importances(gains), details)


def _grow_trees(
    bins: Bins, y: Floats, limits: Limits, bagger: Bagger, seeds: list[list[int]], threads: int
) -> tuple[list[BinnedTree], Floats]:
    """A tree per pair of seeds, one for its bag and one for its splits, and each one's gains."""
    gains = np.empty((len(seeds), len(bins.missing)))
    idle = [new_workspace(bins, limits) for _ in range(min(threads, len(seeds)))]
    with progress.task("Growing trees", len(seeds)) as advance:

        def grow(index: int) -> BinnedTree:
            work, (bag_seed, seed) = idle.pop(), seeds[index]
            tree, gains[index] = grow_tree(bins, y, bagger.bag(bag_seed), limits, work, seed)
            idle.append(work)
            # The trees are about alike in size, so the first tells what all will need.
            if index == 0:
                check_leaf_values(len(tree.values) * len(seeds), limits.n_classes)
            advance(1)
            return tree

        return parallel_map(grow, range(len(seeds)), threads), gains


def _limits(data: Dataset, settings: ForestSettings, unit: float) -> Limits:
    n_rows = data.n_rows
    min_rows_leaf = row_count(settings.min_samples_leaf, n_rows)
    max_depth = int(min(settings.max_depth or n_rows, n_rows))
    return Limits(
        criterion=CRITERIA[settings.criterion_for(data.n_classes)],
        n_classes=data.n_classes,
        max_features=settings.features_per_split(len(data.inputs), data.n_classes > 0),
        max_depth=max_depth,
        max_leaves=int(min(settings.max_leaf_nodes or n_rows, 2 ** min(max_depth, 31))),
        best_first=settings.max_leaf_nodes is not None,
        min_rows_split=max(row_count(settings.min_samples_split, n_rows), 2 * min_rows_leaf),
        min_rows_leaf=min_rows_leaf,
        min_weight_share=float(settings.min_weight_fraction_leaf),
        min_gain=float(settings.min_impurity_decrease) / unit / unit * (1 - GAIN_TOLERANCE),
    )


def _mean_importances(gains: Floats) -> Floats:
    """As in scikit-learn, every tree that has a gain counts the same."""
    totals = gains.sum(axis=1, keepdims=True)
    shares = (gains / np.where(totals > 0, totals, 1.0)).sum(axis=0)
    return importances(np.arange(len(shares)), shares, len(shares))


def _out_of_bag_means(
    members: list[BinnedTree], bins: Bins, bagger: Bagger, seeds: list[list[int]], threads: int
) -> Floats:
    """Each row's mean over the trees that did not draw it; NaN if all did."""
    n_rows = len(bins.by_row)
    sums, votes = np.zeros((n_rows, members[0].values.shape[1])), np.zeros((n_rows, 1))

    def predict(index: int) -> tuple[Any, Floats]:
        return predict_out_of_bag(members[index], bins, bagger.bag(seeds[index][0]))

    # A few trees at a time bound the memory; adding in order keeps threads out of the result.
    indices, step = range(len(members)), 2 * threads
    for start in indices[::step]:
        for rows, values in parallel_map(predict, indices[start : start + step], threads):
            sums[rows] += values
            votes[rows] += 1
    return sums / np.where(votes > 0, votes, np.nan)


def _out_of_bag_details(
    means: Floats, data: Dataset, given: Dataset, settings: ForestSettings
) -> dict[str, Any]:
    """The score, and the predictions for the rows as `given`, where some may weigh nothing."""
    known = ~np.isnan(means[:, 0])
    if not known.any():
        raise DataError("Every tree drew every row, so there is no out-of-bag score.")
    if not known.all():
        logging.getLogger("rulecraft").warning(
            f"The out-of-bag score leaves out {np.count_nonzero(~known):,} of {len(known):,} "
            "rows, which every tree drew. More trees would cover them."
        )
    kept = np.ones(given.n_rows, np.bool_) if given.weights is None else given.weights > 0
    if settings.class_weight is not None:
        kept &= class_weights(given, settings.class_weight)[given.y] > 0
    by_row = np.full((given.n_rows, means.shape[1]), np.nan)
    by_row[kept] = means
    y, means = data.y[known], means[known]
    if data.n_classes:
        accuracy = float(np.mean(means.argmax(axis=1) == y))
        return {"oob_score": accuracy, "oob_decision_function": by_row}
    unit = unit_of(y)
    error, spread = np.mean((means[:, 0] / unit - y / unit) ** 2), np.var(y / unit)
    r2 = float(1 - error / spread if spread > 0 else error == 0)
    return {"oob_score": r2, "oob_prediction": by_row[:, 0]}
