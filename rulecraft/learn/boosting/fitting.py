"""Fitting boosted trees: rounds of one tree per score, until they run out or stop helping."""

import math
from functools import partial
from typing import Any

import numpy as np

from rulecraft.errors import DataError, ParameterError
from rulecraft.ir import Scoring
from rulecraft.kernels.team import helpers
from rulecraft.learn.binned_trees import BinnedTree, assemble, constant_fit, unit_of
from rulecraft.learn.binning import Bins, bin_table
from rulecraft.learn.boosting.growth import begin, grow_tree, run_member
from rulecraft.learn.boosting.workspace import Limits, Rows, Workspace, new_workspace
from rulecraft.learn.building import importances
from rulecraft.learn.dataset import Dataset, Fitted
from rulecraft.learn.settings import check_choice, row_count, seed_of
from rulecraft.learn.settings.ensembles import BoostingSettings
from rulecraft.support import progress
from rulecraft.support.threads import thread_count
from rulecraft.trees import Flags, Floats, TreeModel

# As in HistGradientBoosting, but in rows of mean weight, so that the weights' unit is free.
_MIN_HESSIAN = 1e-3
# Less work than this does not repay the traffic between cores.
_ROWS_PER_SHARD = 4_000
_CODES_PER_SEARCHER = 8_000


def fit_boosting(data: Dataset, settings: BoostingSettings) -> Fitted:
    """Boost trees on squared error, or on the log loss of two or more classes."""
    if settings.loss is not None:
        check_choice("loss", settings.loss, ["log_loss" if data.n_classes else "squared_error"])
    data = data.weighted(settings.class_weight)
    if constant := constant_fit(data):
        constant.details.update(n_iter=0)
        return constant

    threads = thread_count(settings.n_jobs)
    table = bin_table(data, int(settings.max_bins), threads)
    random = np.random.default_rng(seed_of(settings.random_state))
    # Derivatives have single precision, so the kernels see a target and weights of moderate size.
    unit = 1.0 if data.n_classes else unit_of(data.y)
    weight_unit = 1.0 if data.weights is None else 2 * unit_of(data.weights)
    rows = _rows(data, settings, unit, weight_unit, random)
    start = rows.scores[:, 0] * unit
    limits = _limits(data, settings, rows, weight_unit)
    work = new_workspace(table.bins, limits, rows, *_team_size(table.bins, threads))
    members, losses = _boost(work, settings, _tolerance(settings, rows, data, unit), random)

    trees = assemble(members, table, threads)
    with np.errstate(over="ignore"):
        trees.values[:] *= unit
    if not (np.isfinite(trees.values).all() and np.isfinite(work.tree.gains).all()):
        raise _diverged(settings)
    n_rounds = len(trees.roots) // len(start)
    details: dict[str, Any] = {"n_iter": n_rounds}
    if losses:
        name = "validation_score" if rows.held_out.any() else "train_score"
        details[name] = np.array([-loss * unit * unit for loss in losses])
    outputs = tuple(range(len(start))) * n_rounds if len(start) > 1 else None
    model = TreeModel(data.target, data.inputs, trees, _scoring(start, data.n_classes), outputs)
    columns = np.arange(len(data.inputs))
    return Fitted(model, importances(columns, work.tree.gains, len(columns)), details)


def _boost(
    work: Workspace, settings: BoostingSettings, tolerance: float, random: np.random.Generator
) -> tuple[list[BinnedTree], list[float]]:
    """The trees, and the monitored rows' mean loss at the start and after each round."""
    rows, patience = work.rows, settings.n_iter_no_change
    monitored_weight = float(rows.weights[rows.monitored].sum(dtype=np.float64))
    first_seed = int(random.integers(2**62))
    members: list[BinnedTree] = []
    begin(work)
    losses = [float(rows.losses.sum()) / monitored_weight] if monitored_weight else []
    with (
        progress.task("Boosting", settings.n_estimators) as advance,
        helpers(partial(run_member, work), work.board, len(work.histograms.keys)),
    ):
        for _ in range(settings.n_estimators):
            for output in range(len(rows.scores)):
                # A tree uses the seeds just above its own, one per node.
                members.append(grow_tree(work, output, first_seed + (len(members) << 32)))
            advance(1)
            if not np.isfinite(work.shards.magnitudes["max_gradient"]).all():
                raise _diverged(settings)
            if losses:
                losses.append(float(rows.losses.sum()) / monitored_weight)
            if len(losses) > patience and (
                min(losses[-patience:]) >= losses[-patience - 1] - tolerance
            ):
                break
    return members, losses


def _diverged(settings: BoostingSettings) -> ParameterError:
    return ParameterError(
        f"The scores grew without bound. Lower learning_rate from {settings.learning_rate!r}."
    )


def _tolerance(settings: BoostingSettings, rows: Rows, data: Dataset, unit: float) -> float:
    """`tol` in the kernels' units. A target that varies by little must not stop at once."""
    if data.n_classes:
        return float(settings.tol)
    return float(settings.tol * min(1 / unit / unit, rows.y.var()))


def _rows(
    data: Dataset,
    settings: BoostingSettings,
    unit: float,
    weight_unit: float,
    random: np.random.Generator,
) -> Rows:
    y, n_rows = data.y / unit, data.n_rows
    weights = np.ones(n_rows) if data.weights is None else data.weights / weight_unit
    held_out, monitored = np.zeros(n_rows, np.bool_), np.empty(0, np.int64)
    if settings.stops_early(n_rows):
        monitored = np.arange(n_rows)
        if settings.validation_fraction is not None:
            held_out = _hold_out(data, settings.validation_fraction, random)
            monitored = monitored[held_out]
    start = _best_constant(data, y, weights * ~held_out)
    return Rows(
        y=y,
        weights=weights.astype(np.float32),
        held_out=held_out,
        scores=np.repeat(start[:, None], n_rows, axis=1),
        derivatives=np.empty((len(start), 2 * n_rows), np.float32),
        monitored=monitored,
        losses=np.empty(len(monitored)),
    )


def _hold_out(data: Dataset, size: float, random: np.random.Generator) -> Flags:
    """A random choice of rows, with each class in proportion and never all of a class."""
    n_rows, n_held = data.n_rows, row_count(size, data.n_rows)
    order = random.permutation(n_rows)
    if data.n_classes:
        classes = data.y[order].astype(np.min_scalar_type(data.n_classes))
        by_class = np.argsort(classes, kind="stable")
        order = order[by_class][1:][np.diff(classes[by_class]) == 0]
    if n_held > min(len(order), n_rows - 1):
        raise DataError(
            f"validation_fraction holds out {n_held:,} of {n_rows:,} rows, which leaves too few "
            "to learn from. Lower it, or turn early_stopping off."
        )
    held_out = np.zeros(n_rows, np.bool_)
    held_out[order[(2 * np.arange(n_held) + 1) * len(order) // (2 * n_held)]] = True
    return held_out


def _best_constant(data: Dataset, y: Floats, weights: Floats) -> Floats:
    if not data.n_classes:
        return np.array([np.average(y, weights=weights)])
    totals = np.bincount(data.y, weights, data.n_classes)
    logs = np.log(np.maximum(totals / totals.sum(), np.finfo(np.float64).eps))
    start: Floats = logs[1:] - logs[0] if data.n_classes == 2 else logs - logs.mean()
    return start


def _limits(data: Dataset, settings: BoostingSettings, rows: Rows, weight_unit: float) -> Limits:
    n_rows = data.n_rows
    min_rows_leaf = row_count(settings.min_samples_leaf, n_rows)
    max_depth = int(min(settings.max_depth or n_rows, n_rows))
    most_leaves = min(2 ** min(max_depth, 31), max(1, n_rows // min_rows_leaf))
    return Limits(
        n_classes=data.n_classes,
        learning_rate=float(settings.learning_rate),
        max_leaves=int(min(settings.max_leaf_nodes or n_rows, most_leaves)),
        best_first=settings.max_leaf_nodes is not None,
        max_depth=max_depth,
        min_rows_leaf=min_rows_leaf,
        max_features=math.ceil(settings.max_features * len(data.inputs)),
        subsample=float(settings.subsample),
        l2=float(settings.l2_regularization) / weight_unit,
        min_hessian=_MIN_HESSIAN * float(rows.weights.mean(dtype=np.float64)),
        count_bits=n_rows.bit_length(),
    )


def _team_size(bins: Bins, threads: int) -> tuple[int, int]:
    """The number of shards, and of threads. More threads than cores would only wait in turn."""
    threads = min(threads, thread_count(-1))
    n_shards = max(1, min(threads, len(bins.by_row) // _ROWS_PER_SHARD))
    return n_shards, max(n_shards, min(threads, int(bins.missing.sum()) // _CODES_PER_SEARCHER))


def _scoring(start: Floats, n_classes: int) -> Scoring:
    if n_classes == 0:
        return Scoring(tuple(start.tolist()))
    return Scoring(tuple(start.tolist()), link="logistic" if n_classes == 2 else "softmax")
