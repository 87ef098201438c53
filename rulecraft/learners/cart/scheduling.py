"""Runs the growth kernel, on any number of threads, to the same tree.

Large nodes are split one at a time, with their columns shared between the threads. Below them,
each thread grows whole subtrees.
"""

from itertools import pairwise

import numpy as np

from rulecraft.learners.cart.allocation import new_worker, new_workspace, with_room_for_cuts
from rulecraft.learners.cart.growth import ALL_STEPS, ENQUEUE, SPLIT_ROWS, SWEEP, grow_nodes
from rulecraft.learners.cart.problem import Problem
from rulecraft.learners.cart.tree import GrownTree, gathered
from rulecraft.learners.cart.workspace import (
    BEST_FIRST,
    DEPTH_FIRST,
    LARGEST_FIRST,
    Record,
    Words,
    Worker,
)
from rulecraft.support.progress import Advance
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Floats

# With fewer cells than this, waking another thread costs more than it saves.
_SHARED_CELLS = 2**17
_SUBTREES_PER_THREAD = 4


def grow(problem: Problem, words: Words, threads: int, report: Advance) -> GrownTree:
    """Grow a whole tree. This uses `words` up. `report` hears of rows that reach their leaves."""
    threads = threads if words.size >= _SHARED_CELLS else 1
    scheduler = _Scheduler(problem, problem.limits(), words, threads, report)
    del words
    return scheduler.grow(0)


def split_once(problem: Problem, limits: Record, words: Words, depth: int) -> GrownTree:
    """The best split of a node at `depth`, however little it gains, as a tree."""
    limits = limits.copy()
    limits["max_depth"], limits["max_features"], limits["min_gain"] = depth + 1, len(words), 0.0
    return _Scheduler(problem, limits, words, 1, lambda rows: None).grow(depth)


class _Scheduler:
    def __init__(
        self, problem: Problem, limits: Record, words: Words, threads: int, report: Advance
    ) -> None:
        self.work = new_workspace(problem, limits, words)
        root = self.work.nodes[0]
        root["lowest"], root["highest"] = problem.bounds
        self.threads = threads
        self.report = report
        self.n_columns, self.n_rows = words.shape
        self.max_leaves = problem.settings.max_leaf_nodes

    def grow(self, depth: int) -> GrownTree:
        root = self.work.nodes[0]
        root["start"], root["stop"], root["depth"] = 0, self.n_rows, depth
        worker = new_worker(self.work, self.n_rows)
        state = worker.state
        if self.threads > 1:
            state["order"] = LARGEST_FIRST
            state["pause_rows"] = _SHARED_CELLS // self.n_columns
        if self.max_leaves is not None:
            state["order"], state["splits_left"] = BEST_FIRST, self.max_leaves - 1
        worker = self._run(worker)
        n_nodes, cuts = int(state["next_node"]), [worker.cuts[: state["n_cuts"]]]
        if state["order"] == LARGEST_FIRST:
            n_nodes += self._grow_subtrees(worker, cuts)
        scattered, rows = self.work.nodes, self.work.rows
        del self.work  # Frees the words, the largest array, before the nodes are copied.
        in_order = state["order"] == DEPTH_FIRST
        nodes = scattered[:n_nodes] if in_order else gathered(scattered, n_nodes)
        return GrownTree(nodes, rows, np.concatenate(cuts))

    def _run(self, worker: Worker) -> Worker:
        """Split open nodes until none is left, or all are small enough for one thread each."""
        work, state = self.work, worker.state
        small = 0
        if state["order"] == LARGEST_FIRST:
            share = self.n_rows // (_SUBTREES_PER_THREAD * self.threads)
            small = max(share, state["pause_rows"])
        helpers: list[Worker] = []
        size = self._size(worker.queue["node"][0]) if state["next_node"] else self.n_rows
        while True:
            worker = with_room_for_cuts(worker)
            if size >= state["pause_rows"]:
                helpers = helpers or self._new_helpers(worker)
                self._split_together(worker, helpers)
            else:
                grow_nodes(work, worker, ALL_STEPS, 0, self.n_columns)
            self.report(int(state["rows_done"]))
            state["rows_done"] = 0
            if not (state["n_open"] and state["splits_left"]):
                return worker
            if (size := self._size(worker.queue["node"][0])) <= small:
                return worker

    def _split_together(self, worker: Worker, helpers: list[Worker]) -> None:
        grow_nodes(self.work, worker, SPLIT_ROWS, 0, 0)
        team = [worker, *helpers]
        for helper in helpers:
            helper.found[:] = worker.found
        edges = [self.n_columns * index // len(team) for index in range(len(team) + 1)]
        parallel_map(
            lambda share: grow_nodes(self.work, share[0], SWEEP, *share[1]),
            zip(team, pairwise(edges), strict=True),
            len(team),
        )
        for helper in helpers:
            for side, (ours, theirs) in enumerate(zip(worker.found, helper.found, strict=True)):
                if (theirs["gain"], theirs["margin"]) > (ours["gain"], ours["margin"]):
                    worker.found[side] = theirs
        grow_nodes(self.work, worker, ENQUEUE, 0, 0)

    def _grow_subtrees(self, top: Worker, cuts: list[Floats]) -> int:
        """Grow each open node in its own range of the nodes. Adds to `cuts`; counts new nodes."""
        roots = sorted(top.queue["node"][: top.state["n_open"]].tolist(), key=self._size)[::-1]
        firsts = [int(top.state["next_node"])]
        for root in roots:
            firsts.append(firsts[-1] + self._most_nodes(root) - 1)

        def grow_subtree(index: int) -> tuple[int, Floats]:
            worker = new_worker(self.work, self._size(roots[index]))
            worker.queue["node"][0] = roots[index]
            state = worker.state
            state["n_open"], state["next_node"] = 1, firsts[index]
            worker = self._run(worker)
            return int(state["next_node"]), worker.cuts[: state["n_cuts"]]

        grown = parallel_map(grow_subtree, range(len(roots)), self.threads)
        n_nodes, n_cuts, nodes = 0, len(cuts[0]), self.work.nodes
        for root, first, (last, part) in zip(roots, firsts, grown, strict=False):
            if len(part):
                for span in (nodes[root : root + 1], nodes[first:last]):
                    on_text = self.work.n_levels.take(span["feature"], mode="clip") > 0
                    span["low"] += on_text * n_cuts
                    span["high"] += on_text * n_cuts
            n_nodes += last - first
            n_cuts += len(part)
            cuts.append(part)
        return n_nodes

    def _size(self, node: int) -> int:
        record = self.work.nodes[node]
        return int(record["stop"] - record["start"])

    def _most_nodes(self, root: int) -> int:
        levels = int(self.work.limits["max_depth"] - self.work.nodes[root]["depth"])
        return 2 * min(self._size(root), 1 << min(levels, 32)) - 1

    def _new_helpers(self, worker: Worker) -> list[Worker]:
        return [
            new_worker(self.work, self.n_rows)._replace(state=worker.state, totals=worker.totals)
            for _ in range(min(self.threads, self.n_columns) - 1)
        ]
