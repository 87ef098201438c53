"""Turns a finished multiway tree into the binary `Trees` that everything else reads."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.learners.building import TreeBuilder
from rulecraft.learners.multiway.growth import MultiwayTree
from rulecraft.learners.multiway.table import CodedTable
from rulecraft.learners.multiway.workspace import BY_CATEGORY, Records
from rulecraft.learners.thresholds import thresholds, whole_valued
from rulecraft.trees import LEAF, Floats, Trees

_MOST_DECIMALS = 12


@dataclass(frozen=True)
class ThresholdFinder:
    """Gives the thresholds of numeric splits: data values for C4.5, mid-gap decimals for ID3."""

    inputs: tuple[Input, ...]
    table: CodedTable
    on_data_values: bool

    def thresholds(self, feature: NDArray[np.integer], splits: Records) -> Floats:
        """One for each record with a `cut` and an `above`. Those by category get NaN."""
        numeric = (feature != LEAF) & (splits["cut"] != BY_CATEGORY)
        feature, splits = feature[numeric], splits[numeric]
        first = self.table.first_value[feature]
        found = self.table.values[first + splits["cut"]]
        if not self.on_data_values:
            high = self.table.values[first + splits["above"]]
            found = thresholds(found, high, whole_valued(self.inputs)[feature])
        result = np.full(len(numeric), np.nan)
        result[numeric] = found
        return result


def compacted(tree: MultiwayTree) -> tuple[MultiwayTree, int]:
    """Only the nodes that the root reaches, level by level; and the depth of the tree."""
    levels = [np.zeros(1, np.int64)]
    while len(splits := (nodes := tree.nodes[levels[-1]])[nodes["feature"] != LEAF]):
        sizes = splits["n_children"]
        shifts = splits["first_child"] - (np.cumsum(sizes) - sizes)
        levels.append(np.repeat(shifts, sizes) + np.arange(sizes.sum()))
    order = np.concatenate(levels)
    nodes = tree.nodes[order]
    sizes = nodes["n_children"] = np.where(nodes["feature"] == LEAF, 0, nodes["n_children"])
    nodes["first_child"] = 1 + np.cumsum(sizes) - sizes
    return MultiwayTree(nodes, tree.counts[order]), len(levels) - 1


def masses(counts: Floats) -> Floats:
    """Each node's entropy in bits, times its weight."""
    weights = counts.sum(axis=1, keepdims=True)
    shares = np.divide(counts, weights, out=np.ones_like(counts), where=counts > 0)
    return np.asarray(0.0 - (counts * np.log2(shares)).sum(axis=1))


def gains(tree: MultiwayTree) -> Floats:
    """The mass that each node of a compacted tree removes by splitting."""
    mass = masses(tree.counts)
    parents = np.repeat(np.arange(len(mass)), tree.nodes["n_children"])
    return np.maximum(mass - np.bincount(parents, mass[1:], len(mass)), 0.0)


def count_leaves(tree: MultiwayTree, table: CodedTable) -> int:
    """Counted as J48 does, with a leaf for each category that is absent at a split."""
    splits = tree.nodes[tree.nodes["feature"] != LEAF]
    branches = np.where(splits["cut"] == BY_CATEGORY, table.n_codes[splits["feature"]], 2)
    return 1 + int((branches - 1).sum())


def binary_trees(tree: MultiwayTree, finder: ThresholdFinder, unit: float) -> Trees:
    """`tree` is compacted, and `unit` is the user's weight for each 1 in its counts."""
    nodes, table = tree.nodes, finder.table
    weights = tree.counts.sum(axis=1).tolist()
    counts = tree.counts * unit
    if table.has_missing[nodes["feature"][nodes["feature"] != LEAF]].any():
        counts = _readable(counts, nodes["label"])
    totals = np.array(list(map(math.fsum, counts.tolist())))
    shares, no_rows = counts / totals[:, None], np.zeros(counts.shape[1])
    branches, bounds = nodes["branch"].tolist(), finder.thresholds(nodes["feature"], nodes).tolist()
    fields = nodes[["feature", "cut", "first_child", "n_children", "missing_child"]].tolist()
    builder, places = TreeBuilder(), [0]
    for at, (feature, cut, first, n_children, missing) in enumerate(fields):
        if feature == LEAF:
            builder.leaf(places[at], shares[at], totals[at], counts[at])
        elif cut != BY_CATEGORY:
            places += builder.split_ranges(places[at], feature, [bounds[at]], missing)
        else:
            present = branches[first : first + n_children]
            groups = [[code] for code in present]
            if n_children < table.n_codes[feature]:
                groups.append(list(set(range(table.n_codes[feature])).difference(present)))
            heaviest = max(range(n_children), key=lambda child: weights[first + child])
            made = builder.split_codes(places[at], feature, groups, heaviest, missing)
            places += made[:n_children]
            if len(made) > n_children:
                builder.leaf(made[-1], shares[at], 0.0, no_rows)
    return builder.build()


def _readable(counts: Floats, labels: NDArray[np.int32]) -> Floats:
    """Fractional counts to two decimals, or more to keep four digits of the total or the label."""
    # A row that was shared out very many times can end with no weight at all.
    totals = np.maximum(counts.sum(axis=1), np.finfo(np.float64).tiny)
    fewest = 3 - np.floor(np.log10(totals))
    result = counts.copy()
    result[np.arange(len(counts)), labels] = np.maximum(counts.max(axis=1), totals * 1e-9)
    waiting = np.ones(len(counts), np.bool_)
    for decimals in range(2, _MOST_DECIMALS + 1):
        rounded = result.round(decimals)
        done = waiting & (decimals >= fewest) & (rounded.argmax(axis=1) == labels)
        result[done] = rounded[done]
        waiting &= ~done
        if not waiting.any():
            break
    return result
