"""Allocates what the growth kernel works in, since the kernel itself cannot."""

import numpy as np

from rulecraft.kernels.vectors import LANES
from rulecraft.learners.cart.problem import Problem
from rulecraft.learners.cart.workspace import (
    DEPTH_FIRST,
    NODE,
    SPLIT,
    STATE,
    Levels,
    Record,
    Words,
    Worker,
    Workspace,
)
from rulecraft.learners.criteria import ENTROPY
from rulecraft.learners.level_order import sorting_room
from rulecraft.learners.queue import WAITING

_FIRST_CUTS = 4096
_UNLIMITED = 2**62


def new_workspace(problem: Problem, limits: Record, words: Words) -> Workspace:
    limits["n_columns"], limits["n_rows"] = words.shape
    n_rows = len(problem.y)
    entropies = np.empty(0, np.int64)
    if limits["criterion"] == ENTROPY and not len(problem.weights):
        counts = np.arange(n_rows + 1.0)
        limits["entropy_unit"] = unit = 2.0 ** (n_rows.bit_length() + 5 - 61)
        entropies = np.rint(counts * np.log2(np.maximum(counts, 1.0)) / unit).astype(np.int64)
    max_leaves = problem.settings.max_leaf_nodes or n_rows
    most_leaves = min(n_rows, max_leaves, 1 << min(int(limits["max_depth"]), 32))
    n_levels = [len(column.levels) for column in problem.data.inputs]
    return Workspace(
        limits=limits,
        nodes=np.empty(2 * most_leaves - 1, NODE),  # Pages that are never written cost nothing.
        words=words,
        n_levels=np.where(problem.is_text, n_levels, 0).astype(np.int32),
        directions=problem.directions,
        y=problem.y,
        weights=problem.weights,
        entropies=entropies,
        rows=np.arange(n_rows, dtype=np.int32),
        new_ids=np.empty(n_rows, np.int32),
        row_weights=np.empty(len(problem.weights)),
        residuals=np.zeros(n_rows),
        labels=np.empty(n_rows, np.int32),
    )


def new_worker(work: Workspace, n_rows: int) -> Worker:
    """A worker with nothing open, for nodes of up to `n_rows`."""
    n_classes = int(work.limits["n_classes"])
    # A node has no more levels than rows; one more is for missing values.
    n_levels = min(int(work.n_levels.max()) + 1, n_rows)
    state = np.zeros(1, STATE)[0]
    state["order"], state["most_cuts"] = DEPTH_FIRST, _FIRST_CUTS
    state["splits_left"] = state["pause_rows"] = _UNLIMITED
    return Worker(
        state=state,
        queue=np.empty(n_rows // 2 + 1, WAITING),
        cuts=np.empty(_FIRST_CUTS + 2 * n_levels + 1),
        found=np.empty(2, SPLIT),
        totals=np.empty(2 * n_classes),
        spare=np.empty(n_rows + LANES, np.int64),
        by_class=np.full(3 * n_classes, -1, np.int64),
        columns=np.empty(len(work.words), np.int32),
        levels=_new_levels(n_levels, n_classes, n_rows),
    )


def with_room_for_cuts(worker: Worker) -> Worker:
    if worker.state["n_cuts"] <= worker.state["most_cuts"]:
        return worker
    cuts = np.empty(8 * len(worker.cuts))
    cuts[: len(worker.cuts)] = worker.cuts
    worker.state["most_cuts"] += len(cuts) - len(worker.cuts)
    return worker._replace(cuts=cuts)


def _new_levels(n_levels: int, n_classes: int, n_rows: int) -> Levels:
    n_entries = min(n_rows, n_levels * max(n_classes, 1)) + 1
    return Levels(
        in_use=np.empty(1, np.int32),
        starts=np.empty(n_levels + 1, np.int32),
        weights=np.empty(n_levels),
        first_entries=np.empty(n_levels + 1, np.int32),
        entry_levels=np.empty(n_entries, np.int32),
        entry_labels=np.zeros(n_entries, np.int32),
        entry_sums=np.empty(n_entries),
        keys=np.empty(n_levels),
        numbers=np.arange(n_levels, dtype=np.int32),
        sorting=np.empty(sorting_room(n_levels), np.int64),
        order=np.empty(n_levels, np.int32),
        chosen=np.empty(n_levels, np.int32),
        totals=np.empty(n_classes),
        sums=np.empty(n_classes + 1),
    )
