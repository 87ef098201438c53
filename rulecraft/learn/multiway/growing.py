"""Grows the tree a batch of nodes at a time, so that threads can share the columns."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rulecraft import progress
from rulecraft.kernels import inlined, kernel
from rulecraft.learn.columns import over_columns
from rulecraft.learn.multiway.dividing import (
    copy_part,
    count_part,
    divide,
    make_space,
    most_branches,
    size_of,
)
from rulecraft.learn.multiway.records import (
    ADMISSIBLE,
    BELOW_AVERAGE,
    ENTRY,
    NODE,
    PART,
    SCORE,
    TOLERANCE,
    Growth,
    Records,
)
from rulecraft.learn.multiway.scoring import score_columns, xlog2x_table
from rulecraft.learn.multiway.table import Table
from rulecraft.trees import LEAF, Flags, Floats

# A row with a missing value is copied into every branch, so a level of the tree can be far
# larger than the table. Levels are cut into batches of about this many entries.
_BATCH_ENTRIES = 1 << 20
_AVERAGE_SLACK = 0.001


@dataclass
class Tree:
    """Node 0 is the root. Pruning leaves behind nodes that the root no longer reaches."""

    nodes: Records
    counts: Floats  # The weight of each class at each node.


@dataclass(frozen=True)
class Contest:
    """How the columns scored at a node when it was grown."""

    weight: float
    scores: Records
    was_split: bool


def root_part(n_entries: int) -> Records:
    part = np.zeros(1, PART)
    part["stop"] = part["free"] = n_entries
    return part


def grow(
    table: Table,
    entries: Records,
    n_classes: int,
    growth: Growth,
    threads: int,
    contests: dict[int, Contest] | None,
) -> Tree:
    """Grow until no split is admissible. `contests`, if given, is filled in for the trace."""
    logs = xlog2x_table(len(entries))
    averaged = _averaged_columns(table, entries["weight"].sum())
    pending = [(entries, root_part(len(entries)), 0)]
    batches = []
    n_nodes = 1
    with progress.task("Growing the tree") as advance:
        while pending:
            entries, parts, depth = _next_batch(pending)
            counts = np.empty((len(parts), n_classes))
            nodes = np.zeros(len(parts), NODE)
            entries, splittable = _gather(growth, depth, entries, parts, nodes, counts)
            scores = _score(
                table, growth, entries, parts[splittable], counts[splittable], logs, threads
            )
            children = _split(
                table, growth, averaged, entries, parts, splittable, scores, nodes, n_nodes
            )
            if len(children):
                pending.append((entries, children, depth + 1))
                n_nodes += len(children)
            batches.append((parts["node"].copy(), nodes, counts))
            if contests is not None:
                weights, features = counts[splittable].sum(axis=1), nodes["feature"][splittable]
                found = map(Contest, weights.tolist(), scores.T, (features != LEAF).tolist())
                contests.update(zip(parts["node"][splittable].tolist(), found, strict=True))
            advance(len(parts))
    tree = Tree(np.empty(n_nodes, NODE), np.empty((n_nodes, n_classes)))
    for indices, nodes, counts in batches:
        tree.nodes[indices], tree.counts[indices] = nodes, counts
    return tree


def _averaged_columns(table: Table, weight: float) -> Flags:
    """A column with nearly a category per row would lift the average gain above all the rest."""
    averaged = ~table.nominal | (table.n_codes < 0.3 * weight - TOLERANCE)
    return averaged if averaged.any() else ~averaged


def _next_batch(pending: list[tuple[Records, Records, int]]) -> tuple[Records, Records, int]:
    entries, parts, depth = pending.pop()
    sizes = parts["stop"] - parts["start"] + parts["missing_stop"] - parts["missing_start"]
    taken = 1 + int(np.searchsorted(np.cumsum(sizes), _BATCH_ENTRIES))
    if taken < len(parts):
        pending.append((entries, parts[taken:], depth))
    return entries, parts[:taken], depth


def _score(
    table: Table,
    growth: Growth,
    entries: Records,
    parts: Records,
    counts: Floats,
    logs: Floats,
    threads: int,
) -> Records:
    scores = np.zeros((len(table.codes), len(parts)), SCORE)
    work = partial(score_columns, table, growth, entries, parts, counts, logs, scores)
    over_columns(work, len(entries), len(scores), threads)
    return scores


@kernel
def _gather(
    growth: Growth, depth: int, source: Records, parts: Records, nodes: Records, counts: Floats
) -> tuple[Records, Flags]:
    """Count each part, and copy together the rows of those that may be split.

    Returns those rows, to which these parts then refer, and which parts they are.
    """
    splittable = np.empty(len(parts), np.bool_)
    size = 0
    for at in range(len(parts)):
        part, node = parts[at], nodes[at]
        count_part(part, source, counts[at])
        weight = heaviest = 0.0
        for count in counts[at]:
            weight += count
            heaviest = max(heaviest, count)
        node["feature"], node["branch"], node["origin"] = LEAF, part["branch"], part["node"]
        node["errors"] = weight - heaviest
        splittable[at] = (
            depth < growth.max_depth
            and weight > 2 * growth.min_weight - TOLERANCE
            and weight - heaviest >= TOLERANCE
        )
        size += size_of(part) * splittable[at]
    entries = np.empty(size, ENTRY)
    size = 0
    for at in range(len(parts)):
        if splittable[at]:
            part = parts[at]
            copy_part(part, source, entries, size)
            part["start"], part["stop"] = size, size + size_of(part)
            size = part["stop"]
    return entries, splittable


@kernel
def _split(
    table: Table,
    growth: Growth,
    averaged: Flags,
    entries: Records,
    parts: Records,
    splittable: Flags,
    scores: Records,
    nodes: Records,
    first_node: int,
) -> Records:
    """Give each node its winning split, and return the parts of the new children."""
    scored = largest = most_children = 0
    for at in range(len(parts)):
        if splittable[at]:
            feature = _winner(growth, averaged, scores, scored)
            if feature != LEAF:
                node, score = nodes[at], scores[feature, scored]
                node["feature"], node["cut"], node["above"] = feature, score["cut"], score["above"]
                size = parts[at]["stop"] - parts[at]["start"]
                largest = max(largest, size)
                most_children += most_branches(table, node, size)
            scored += 1
    space = make_space(largest)
    children = np.empty(most_children, PART)
    count = np.int64(0)
    for at in range(len(parts)):
        node, part = nodes[at], parts[at]
        if node["feature"] != LEAF:
            added = divide(
                table, node, entries, part["start"], part["stop"], space, children, count
            )
            node["first_child"], node["n_children"] = first_node + count, added
            count += added
    for at in range(count):
        children[at]["node"] = first_node + at
    return children[:count]


@inlined
def _winner(growth: Growth, averaged: Flags, scores: Records, node: int) -> int:
    """The first column with the highest gain; or gain ratio, among those of average gain."""
    total, count = 0.0, 0
    for feature in range(len(scores)):
        if scores[feature, node]["verdict"] == ADMISSIBLE and averaged[feature]:
            total += scores[feature, node]["gain"]
            count += 1
    if growth.c45 and count == 0:
        return LEAF
    winner, best = LEAF, 0.0
    for feature in range(len(scores)):
        score = scores[feature, node]
        merit = score["ratio"] if growth.c45 else score["gain"]
        if score["verdict"] != ADMISSIBLE:
            continue
        if growth.c45 and score["gain"] < total / count - _AVERAGE_SLACK:
            score["verdict"] = BELOW_AVERAGE
        elif merit > best + TOLERANCE:
            winner, best = feature, merit
    return winner
