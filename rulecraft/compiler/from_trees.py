"""Flat tree arrays to IR, one line per split, before any pass has run."""

import math

from rulecraft.ir import (
    Block,
    Comments,
    Condition,
    Ensemble,
    Input,
    Line,
    Member,
    Model,
    Outcome,
    Score,
)
from rulecraft.ir.phrasing import condition_for
from rulecraft.ir.values import ValueSet
from rulecraft.trees import LEAF, TreeModel

# The side that reads best goes in the `if`, unless it nests this much deeper than the other.
_NESTING_SLACK = 6

Leaf = Outcome | Score


def model_from_trees(fitted: TreeModel) -> Model:
    blocks = _blocks(fitted)
    body: Block | Ensemble = blocks[0]
    if fitted.scoring is not None:
        outputs = fitted.outputs or [0] * len(blocks)
        body = Ensemble(fitted.scoring, tuple(map(Member, blocks, map(int, outputs))))
    notes = Comments(tuple(f" {line}" for note in fitted.notes for line in note.splitlines()))
    return Model(fitted.target, fitted.inputs, fitted.inputs, body, notes)


def _blocks(fitted: TreeModel) -> list[Block]:
    trees = fitted.trees
    features, lefts, rights = trees.feature.tolist(), trees.left.tolist(), trees.right.tolist()
    starts, stops, cuts = trees.cut_start.tolist(), trees.cut_stop.tolist(), trees.cuts.tolist()
    missing_left = trees.missing_left.tolist()
    leaves = _leaves(fitted)
    # Per node: its lines, last first, and how deep they nest. Children are built before parents.
    lines: dict[int, list[Line]] = {}
    nesting = [0] * len(features)
    splits: dict[tuple[object, ...], tuple[ValueSet, bool, Condition]] = {}
    for node in reversed(range(len(features))):
        if features[node] == LEAF:
            lines[node] = [Line(None, leaves[node])]
            continue
        column = fitted.inputs[features[node]]
        node_cuts = cuts[starts[node] : stops[node]]
        key = (features[node], missing_left[node], *node_cuts)
        if key not in splits:
            splits[key] = _readable_side(column, node_cuts, missing_left[node])
        values, is_left, condition = splits[key]
        first, rest = (lefts[node], rights[node]) if is_left else (rights[node], lefts[node])
        if nesting[first] > nesting[rest] + _NESTING_SLACK:
            first, rest, condition = rest, first, condition_for(column, ~values)
        taken = lines.pop(first)
        nested = len(taken) > 1
        lines[node] = lines.pop(rest)
        lines[node].append(Line(condition, Block(tuple(taken[::-1])) if nested else taken[0].then))
        nesting[node] = max(nesting[first] + nested, nesting[rest])
    return [Block(tuple(lines[root][::-1])) for root in trees.roots.tolist()]


def _readable_side(
    column: Input, cuts: list[float], missing_left: bool
) -> tuple[ValueSet, bool, Condition]:
    """The side to spell out: its values, whether it is the left one, and its condition.

    Unseen text, or else a missing value, is best left to `otherwise`.
    """
    left = _left_values(column, cuts).with_missing(missing_left)
    is_left = not (left.base if left.texts else left.missing)
    if not (left.texts or left.cuts):  # Of "is missing" and "is not missing", take the first.
        is_left = left.missing
    values = left if is_left else ~left
    return values, is_left, condition_for(column, values)


def _left_values(column: Input, cuts: list[float]) -> ValueSet:
    if column.type != "text":
        return ValueSet.from_cuts(True, cuts, column.type)
    unseen = len(column.levels)
    # Runs of codes, which go left and right by turns. The last one holds the unseen code.
    edges = [0, *(math.floor(max(cut, -1.0)) + 1 for cut in cuts if cut < unseen), unseen]
    unseen_left = len(edges) % 2 == 0
    runs = range(1 if unseen_left else 0, len(edges) - 1, 2)
    others = frozenset(text for at in runs for text in column.levels[edges[at] : edges[at + 1]])
    return ValueSet(unseen_left, texts=others)


def _leaves(fitted: TreeModel) -> dict[int, Leaf]:
    trees, classes = fitted.trees, fitted.target.classes
    nodes = (trees.feature == LEAF).nonzero()[0]
    slots = trees.left[nodes].tolist()
    values = list(map(tuple, trees.values.tolist()))
    rows = [None] * len(nodes) if trees.rows is None else trees.rows[nodes].astype(float).tolist()
    leaves: list[Leaf]
    if fitted.scoring is not None:
        leaves = [Score(values[slot], n) for slot, n in zip(slots, rows, strict=True)]
    elif not classes:
        leaves = [Outcome(values[slot][0], rows=n) for slot, n in zip(slots, rows, strict=True)]
    else:
        labels = [classes[index] for index in trees.values.argmax(axis=1).tolist()]
        counts: list[tuple[float, ...] | None] = [None] * len(values)
        if trees.counts is not None:
            counts = list(map(tuple, trees.counts.astype(float).tolist()))
        leaves = [Outcome.stating(labels[at], counts[at], values[at], classes) for at in slots]
    return dict(zip(nodes.tolist(), leaves, strict=True))
