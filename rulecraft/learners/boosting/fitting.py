"""Fitting boosted trees: rounds of one tree per score, until they run out or stop helping."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from rulecraft.errors import DataError, ParameterError
from rulecraft.ir import Scoring
from rulecraft.kernels.team import helpers
from rulecraft.learners import monotonic
from rulecraft.learners.binned_trees import BinnedTree, assemble, constant_fit, unit_of
from rulecraft.learners.binning import Bins, bin_table
from rulecraft.learners.boosting.growth import begin, grow_tree, run_member
from rulecraft.learners.boosting.workspace import Limits, Rows, new_workspace
from rulecraft.learners.building import importances
from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.monotonic import Directions
from rulecraft.learners.settings import check_choice, row_count, seed_of
from rulecraft.learners.settings.ensembles import CLASS_LOSS, NUMBER_LOSS, BoostingSettings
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
        check_choice("loss", settings.loss, [CLASS_LOSS if data.n_classes else NUMBER_LOSS])
    directions = monotonic.directions(data, settings.monotonic_cst)
    data = data.weighted(settings.class_weight)
    if constant := constant_fit(data):
        constant.details.update(n_iter=0)
        return constant

    threads = thread_count(settings.n_jobs)
    table = bin_table(data, int(settings.max_bins), threads)
    random = np.random.default_rng(seed_of(settings.random_state))
    held_out, monitored = _early_stopping_rows(data, settings, random)
    run = _Run(table.bins, directions, data, settings, held_out, monitored)
    members = [tree for trees in run.rounds(random) for tree in trees]

    trees, gains = assemble(members, table, data, threads), run.work.tree.gains
    with np.errstate(over="ignore"):
        trees.values[:] *= run.unit
    if not (np.isfinite(trees.values).all() and np.isfinite(gains).all()):
        raise _diverged(settings)
    n_outputs = len(run.start)
    n_rounds = len(trees.roots) // n_outputs
    details: dict[str, Any] = {"n_iter": n_rounds}
    if run.losses:
        name = "validation_score" if held_out.any() else "train_score"
        details[name] = np.array([-loss * run.unit * run.unit for loss in run.losses])
    outputs = tuple(range(n_outputs)) * n_rounds if n_outputs > 1 else None
    model = TreeModel(data.target, data.inputs, trees, _scoring(run.start, data.n_classes), outputs)
    return Fitted(model, importances(np.arange(len(gains)), gains, len(gains)), details)


def boosted_scores(
    bins: Bins,
    data: Dataset,
    settings: BoostingSettings,
    held_out: Flags,
    directions: Directions | None = None,
) -> tuple[Floats, Floats]:
    """The raw scores (output, row) after the best round, and each column's gain up to then.

    This serves a teacher, which needs no trees. The rows of `bins` past those of `data` are only
    scored. The loss on the `held_out` rows of `data` picks the round; with none, it is the last.
    """
    if directions is None:
        directions = np.zeros(len(bins.missing), np.int8)
    run = _Run(bins, np.array(directions, np.int8), data, settings, held_out, held_out)
    scores, gains = run.work.rows.scores, run.work.tree.gains
    best_scores, best_gains = scores.copy(), gains.copy()
    for _ in run.rounds(np.random.default_rng(seed_of(settings.random_state))):
        if not run.losses or run.losses[-1] < min(run.losses[:-1]):
            best_scores[:], best_gains[:] = scores, gains
    return best_scores * run.unit, best_gains


class _Run:
    """The rounds of one model. `losses` has the monitored rows' mean, at first and after each."""

    def __init__(
        self,
        bins: Bins,
        directions: Directions,
        data: Dataset,
        settings: BoostingSettings,
        held_out: Flags,
        monitored: Flags,
    ) -> None:
        self.settings = settings
        # Derivatives have single precision, so kernels see a target and weights of moderate size.
        self.unit = 1.0 if data.n_classes else unit_of(data.y)
        weight_unit = 1.0 if data.weights is None else 2 * unit_of(data.weights)
        rows = _rows(data, len(bins.by_row), self.unit, weight_unit, held_out, monitored)
        self.start = rows.scores[:, 0] * self.unit
        self.tolerance = _tolerance(settings, rows, data, self.unit)
        self.losses: list[float] = []
        limits = _limits(data, settings, rows, weight_unit, directions)
        team = _team_size(bins, thread_count(settings.n_jobs))
        self.work = new_workspace(bins, directions, limits, rows, *team)

    def rounds(self, random: np.random.Generator) -> Iterator[list[BinnedTree]]:
        """Each round's trees, until the rounds run out or stop helping."""
        work, settings, losses = self.work, self.settings, self.losses
        rows, patience = work.rows, settings.n_iter_no_change
        monitored_weight = float(rows.weights[rows.monitored].sum(dtype=np.float64))
        # A tree uses the seeds just above its own, one per node.
        seeds = count(int(random.integers(2**62)), 1 << 32)
        begin(work)
        if monitored_weight:
            losses.append(float(rows.losses.sum()) / monitored_weight)
        with (
            progress.task("Boosting", settings.n_estimators) as advance,
            helpers(partial(run_member, work), work.board, len(work.histograms.keys)),
        ):
            for _ in range(settings.n_estimators):
                trees = [grow_tree(work, output, next(seeds)) for output in range(len(rows.scores))]
                advance(1)
                if not np.isfinite(work.shards.magnitudes["max_gradient"]).all():
                    raise _diverged(settings)
                if monitored_weight:
                    losses.append(float(rows.losses.sum()) / monitored_weight)
                yield trees
                if len(losses) > patience and (
                    min(losses[-patience:]) >= losses[-patience - 1] - self.tolerance
                ):
                    break


def _diverged(settings: BoostingSettings) -> ParameterError:
    return ParameterError(
        f"The scores grew without bound. Lower learning_rate from {settings.learning_rate!r}."
    )


def _tolerance(settings: BoostingSettings, rows: Rows, data: Dataset, unit: float) -> float:
    """`tol` in the kernels' units. A target that varies by little must not stop at once."""
    if data.n_classes:
        return float(settings.tol)
    return float(settings.tol * min(1 / unit / unit, rows.y[: data.n_rows].var()))


def _early_stopping_rows(
    data: Dataset, settings: BoostingSettings, random: np.random.Generator
) -> tuple[Flags, Flags]:
    """The rows that no tree learns from, and those whose loss is monitored."""
    no_rows = np.zeros(data.n_rows, np.bool_)
    if not settings.stops_early(data.n_rows):
        return no_rows, no_rows
    if settings.validation_fraction is None:
        return no_rows, ~no_rows
    held_out = _hold_out(data, settings.validation_fraction, random)
    return held_out, held_out


def _rows(
    data: Dataset, n_rows: int, unit: float, weight_unit: float, held_out: Flags, monitored: Flags
) -> Rows:
    """The rows of `data`, and after them up to `n_rows` others that weigh nothing."""
    y, weights, unused = np.zeros(n_rows), np.zeros(n_rows), np.ones(n_rows, np.bool_)
    own = slice(data.n_rows)
    y[own], unused[own] = data.y / unit, held_out
    weights[own] = 1.0 if data.weights is None else data.weights / weight_unit
    start = _best_constant(data, y[own], weights[own] * ~held_out)
    return Rows(
        y=y,
        weights=weights.astype(np.float32),
        held_out=unused,
        scores=np.repeat(start[:, None], n_rows, axis=1),
        derivatives=np.empty((len(start), 2 * n_rows), np.float32),
        monitored=np.flatnonzero(monitored),
        losses=np.empty(np.count_nonzero(monitored)),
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


def _limits(
    data: Dataset,
    settings: BoostingSettings,
    rows: Rows,
    weight_unit: float,
    directions: Directions,
) -> Limits:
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
        max_features=math.ceil(settings.max_features * len(directions)),
        subsample=float(settings.subsample),
        l2=float(settings.l2_regularization) / weight_unit,
        min_hessian=_MIN_HESSIAN * float(rows.weights[:n_rows].mean(dtype=np.float64)),
        count_bits=len(rows.y).bit_length(),
        constrained=bool(directions.any()),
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
