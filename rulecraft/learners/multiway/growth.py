"""Grows the tree a batch of nodes at a time, so that threads can share the columns."""

from dataclasses import dataclass

import numpy as np

from rulecraft.kernels import inlined, lean_kernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.learners.building import check_leaf_values
from rulecraft.learners.columns import over_columns
from rulecraft.learners.multiway.partition import (
    Scratch,
    copy_part,
    count_part,
    new_scratch,
    partition,
    size_of,
    weight_and_errors,
)
from rulecraft.learners.multiway.search import score_columns, search_scratch, xlog2x_table
from rulecraft.learners.multiway.table import CodedTable
from rulecraft.learners.multiway.workspace import (
    ADMISSIBLE,
    BELOW_AVERAGE,
    ENTRY,
    NODE,
    PART,
    SCORE,
    TOLERANCE,
    Limits,
    Records,
)
from rulecraft.support import progress
from rulecraft.trees import LEAF, Flags, Floats

# A row with a missing value is copied into every branch, so a level of the tree can be far
# larger than the table. Levels are cut into batches of about this many entries.
_BATCH_ENTRIES = 1 << 20
_AVERAGE_SLACK = 0.001


@dataclass
class MultiwayTree:
    """Node 0 is the root. Pruning leaves behind nodes that the root no longer reaches."""

    nodes: Records
    counts: Floats  # The weight of each class at each node.


@dataclass(frozen=True)
class NodeScores:
    """How the columns scored at a node when it was grown."""

    weight: float
    scores: Records
    was_split: bool


def root_part(n_entries: int) -> Records:
    part = np.zeros(1, PART)
    part["stop"] = part["free"] = n_entries
    return part


class Grower:
    """Grows one tree. With `traced`, it keeps in `node_scores` how each node's columns scored."""

    def __init__(
        self, table: CodedTable, limits: Limits, n_classes: int, threads: int, *, traced: bool
    ) -> None:
        self.table, self.limits, self.n_classes, self.threads = table, limits, n_classes, threads
        self.traced = traced
        self.node_scores: dict[int, NodeScores] = {}
        self.logs = xlog2x_table(table.codes.shape[1])
        self.most_branches = table.n_codes[table.nominal].max(initial=2)
        self.n_nodes = 1

    def grow(self, entries: Records) -> MultiwayTree:
        averaged = _averaged_columns(self.table, entries["weight"].sum())
        pending = [(entries, root_part(len(entries)), 0)]
        batches = []
        with progress.task("Growing the tree") as advance:
            while pending:
                source, parts, depth, size = _next_batch(pending)
                counts, nodes = np.empty((len(parts), self.n_classes)), np.zeros(len(parts), NODE)
                entries, may_split = np.empty(size, ENTRY), np.empty(len(parts), np.bool_)
                _gather(self.limits, depth, source, parts, nodes, counts, entries, may_split)
                if len(at := np.flatnonzero(may_split)):
                    splits = nodes[at]
                    children = self._split(entries, parts[at], counts[at], splits, averaged)
                    nodes[at] = splits
                    if len(children):
                        pending.append((entries, children, depth + 1))
                batches.append((parts["node"].copy(), nodes, counts))
                check_leaf_values(self.n_nodes, self.n_classes)
                advance(len(parts))
        tree = MultiwayTree(np.empty(self.n_nodes, NODE), np.empty((self.n_nodes, self.n_classes)))
        for indices, nodes, counts in batches:
            tree.nodes[indices], tree.counts[indices] = nodes, counts
        return tree

    def _split(
        self, entries: Records, parts: Records, counts: Floats, nodes: Records, averaged: Flags
    ) -> Records:
        """Give each node its winning split, if it has one, and return the children's parts."""
        table, sizes = self.table, parts["stop"] - parts["start"]
        largest = int(sizes.max())
        scores = np.zeros((len(table.codes), len(parts)), SCORE)

        def score(first: int, last: int) -> None:
            scratch = search_scratch(largest, self.n_classes)
            batch = (entries, parts, counts)
            score_columns(table, self.limits, *batch, self.logs, scratch, scores, first, last)

        over_columns(score, int(parts["stop"][-1]), len(scores), self.threads)
        children = np.empty(np.minimum(sizes, self.most_branches).sum(), PART)
        _choose(self.limits, averaged, scores, nodes)
        count = _branch(table, entries, parts, nodes, new_scratch(largest), children, self.n_nodes)
        self.n_nodes += count
        if self.traced:
            was_split = (nodes["feature"] != LEAF).tolist()
            found = map(NodeScores, counts.sum(axis=1).tolist(), scores.T, was_split)
            self.node_scores.update(zip(parts["node"].tolist(), found, strict=True))
        return children[:count]


def _averaged_columns(table: CodedTable, weight: float) -> Flags:
    """A column with nearly a category per row would lift the average gain above all the rest."""
    averaged = ~table.nominal | (table.n_codes < 0.3 * weight - TOLERANCE)
    return averaged if averaged.any() else ~averaged


def _next_batch(pending: list[tuple[Records, Records, int]]) -> tuple[Records, Records, int, int]:
    """Entries, parts of them, their depth, and the number of entries that those parts hold."""
    entries, parts, depth = pending.pop()
    ends = np.cumsum(
        parts["stop"] - parts["start"] + parts["missing_stop"] - parts["missing_start"]
    )
    taken = min(1 + int(ends.searchsorted(_BATCH_ENTRIES)), len(parts))
    if taken < len(parts):
        pending.append((entries, parts[taken:], depth))
    return entries, parts[:taken], depth, int(ends[taken - 1])


@lean_kernel
def _gather(
    limits: Limits,
    depth: int,
    source: Records,
    parts: Records,
    nodes: Records,
    counts: Floats,
    entries: Records,
    may_split: Flags,
) -> None:
    """Count each part. Those that may yet be split are marked, and moved to `entries`."""
    size = variable(0)
    for at in range(len(parts)):
        part, node = parts[at], nodes[at]
        count_part(part, source, counts[at])
        weight, errors = weight_and_errors(counts[at])
        node["feature"], node["branch"], node["origin"] = LEAF, part["branch"], part["node"]
        node["errors"] = errors
        large = weight > 2 * limits.min_weight - TOLERANCE
        may_split[at] = depth < limits.max_depth and large and errors >= TOLERANCE
        if may_split[at]:
            copy_part(part, source, entries, size)
            part["start"], part["stop"] = size, size + size_of(part)
            size = part["stop"]


@lean_kernel
def _branch(
    table: CodedTable,
    entries: Records,
    parts: Records,
    nodes: Records,
    scratch: Scratch,
    children: Records,
    first_node: int,
) -> int:
    """Divide the nodes that have a split, number their children, and say how many there are."""
    count = variable(0)
    for at in range(len(parts)):
        node, start, stop = nodes[at], parts[at]["start"], parts[at]["stop"]
        if node["feature"] != LEAF:
            node["first_child"] = first_node + count
            node["n_children"] = partition(
                table, node, entries, start, stop, scratch, children, count
            )
            count += node["n_children"]
    for at in range(count):
        children[at]["node"] = first_node + at
    return int(count)


@lean_kernel
def _choose(limits: Limits, averaged: Flags, scores: Records, nodes: Records) -> None:
    for at in range(len(nodes)):
        node = nodes[at]
        node["feature"] = feature = _winner(limits, averaged, scores, at)
        if feature != LEAF:
            node["cut"], node["above"] = scores[feature, at]["cut"], scores[feature, at]["above"]


@inlined
def _winner(limits: Limits, averaged: Flags, scores: Records, node: int) -> int:
    """The first column with the highest gain; or gain ratio, among those of average gain."""
    total, count = 0.0, 0
    for feature in range(len(scores)):
        if scores[feature, node]["verdict"] == ADMISSIBLE and averaged[feature]:
            total += scores[feature, node]["gain"]
            count += 1
    if limits.c45 and count == 0:
        return LEAF
    winner, best = LEAF, 0.0
    for feature in range(len(scores)):
        score = scores[feature, node]
        merit = score["ratio"] if limits.c45 else score["gain"]
        if score["verdict"] != ADMISSIBLE:
            continue
        if limits.c45 and score["gain"] < total / count - _AVERAGE_SLACK:
            score["verdict"] = BELOW_AVERAGE
        elif merit > best + TOLERANCE:
            winner, best = feature, merit
    return winner
