"""The stages of ID3 and C4.5, in order."""

import logging

import numpy as np

from rulecraft.errors import DataError
from rulecraft.learners.building import importances
from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.float32 import with_float32_spared
from rulecraft.learners.multiway.assembly import (
    ThresholdFinder,
    binary_trees,
    compacted,
    count_leaves,
    gains,
)
from rulecraft.learners.multiway.growth import Grower, MultiwayTree
from rulecraft.learners.multiway.pruning import collapse, prune_and_route
from rulecraft.learners.multiway.table import code_table
from rulecraft.learners.multiway.tracing import trace_of
from rulecraft.learners.multiway.workspace import ENTRY, Limits, Pruning
from rulecraft.learners.ordinal import with_unlisted_as_missing
from rulecraft.learners.settings import SingleTreeSettings, row_count
from rulecraft.support.threads import thread_count
from rulecraft.trees import TreeModel

_MANY_BRANCHES = 100


def fit_multiway(
    data: Dataset, settings: SingleTreeSettings, *, c45: bool, pruning: Pruning
) -> Fitted:
    if not data.n_classes:
        name = "C4.5" if c45 else "ID3"
        raise DataError(f"{name} predicts classes. For a number, use CART, CHAID or an ensemble.")
    data = data.weighted(settings.class_weight)
    weights, unit = data.frequencies()
    entries = np.empty(data.n_rows, ENTRY)
    entries["row"], entries["label"], entries["weight"] = np.arange(data.n_rows), data.y, weights
    threads = thread_count(settings.n_jobs)
    table = code_table(data, ignore_tiny_gaps=c45, threads=threads)
    min_weight = float(row_count(settings.min_samples_leaf, round(weights.sum())))
    limits = Limits(c45, min_weight, int(settings.max_depth or data.n_rows))
    grower = Grower(table, limits, data.n_classes, threads, traced=settings.trace)

    tree = grower.grow(entries)
    if c45:
        collapse(tree.nodes)
    tree, depth = compacted(prune_and_route(table, entries, tree, pruning))
    _warn_of_identifiers(tree, data)

    finder = ThresholdFinder(data.inputs, table, on_data_values=c45)
    trees = with_unlisted_as_missing(binary_trees(tree, finder, unit), data.inputs)
    return Fitted(
        model=TreeModel(data.target, data.inputs, with_float32_spared(trees, data)),
        importances=importances(tree.nodes["feature"], gains(tree), len(data.inputs)),
        details={"n_leaves": count_leaves(tree, table), "depth": depth},
        trace=trace_of(tree, finder, grower.node_scores, unit, c45=c45) if settings.trace else None,
    )


def _warn_of_identifiers(tree: MultiwayTree, data: Dataset) -> None:
    widest = tree.nodes[tree.nodes["n_children"].argmax()]
    if widest["n_children"] >= max(_MANY_BRANCHES, data.n_rows / 2):
        logging.getLogger("rulecraft").warning(
            "Column %r looks like an identifier: the tree has a branch for each of its %s values, "
            "and so learns little about new rows. Consider leaving it out.",
            data.inputs[widest["feature"]].name,
            f"{widest['n_children']:,}",
        )
