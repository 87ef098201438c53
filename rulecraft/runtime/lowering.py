"""From the executable IR to flat arrays.

A condition becomes a chain of splits that leaves as soon as the answer is known. Several splits
may lead to one node, so the result is a graph with one node per test and per rule, whatever the
mixture of `and`, `or` and `not`. In all else it is a `Trees`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from rulecraft.ir import Block, Ensemble, Input, Line, Score, Scoring
from rulecraft.ir.logic import AllOf, Formula, Test, formula_of
from rulecraft.ir.walk import walk
from rulecraft.trees import LEAF, Indices, TreeModel, Trees

# Branches that lead to whichever node comes next: 2 * node for its left, one more for its right.
Exits = list[int]


class FlatEnsemble(NamedTuple):
    trees: Trees
    outputs: Indices  # For each tree, the score that its first value adds to.
    scoring: Scoring
    divisors: NDArray[np.intp]  # For a mean: how many members add to each score.

    @staticmethod
    def of(model: TreeModel, scoring: Scoring) -> "FlatEnsemble":
        trees = model.trees
        outputs = np.array(model.outputs or [0] * len(trees.roots), np.int32)
        added_to = (outputs[:, None] + np.arange(trees.values.shape[1])).ravel()
        divisors = np.bincount(added_to, minlength=len(scoring.start)).clip(min=1)
        return FlatEnsemble(trees, outputs, scoring, divisors)


class Vocabulary:
    """Numbers a model's inputs and their texts, adding any tested text that is not declared."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = inputs
        self.features = {column.name: feature for feature, column in enumerate(inputs)}
        self._codes = [
            {level: code for code, level in enumerate(dict.fromkeys(column.levels))}
            for column in inputs
        ]

    def cuts_around(self, feature: int, texts: frozenset[str]) -> list[int]:
        codes = self._codes[feature]
        for text in sorted(texts.difference(codes)):
            codes[text] = len(codes)
        members = {codes[text] for text in texts}
        return sorted(members ^ {code - 1 for code in members})

    def inputs(self) -> tuple[Input, ...]:
        return tuple(
            structs.replace(column, levels=tuple(codes))
            for column, codes in zip(self._inputs, self._codes, strict=True)
        )


def lower_blocks(blocks: Iterable[Block], vocabulary: Vocabulary) -> tuple[Trees, list[Line]]:
    """A tree for each block, and all their rules in reading order. Leaves index the rules."""
    graph = _Graph(vocabulary)
    for block in blocks:
        graph.add_block(block)
    return graph.trees(), graph.rules


def lower_ensemble(ensemble: Ensemble, vocabulary: Vocabulary) -> FlatEnsemble:
    trees, rules = lower_blocks([member.block for member in ensemble.members], vocabulary)
    outputs = np.array([member.output for member in ensemble.members], np.int32)
    leaves = [rule.then.values for rule in rules if isinstance(rule.then, Score)]
    if len(set(map(len, leaves))) == 1:
        values = np.array(leaves, np.float64)
    else:
        # Members differ in width. Adding -0.0 leaves every double as it is, so it pads them.
        values = np.full((len(leaves), len(ensemble.scoring.start)), -0.0)
        members = np.searchsorted(trees.roots, np.flatnonzero(trees.feature == LEAF), "right") - 1
        for row, added, first in zip(values, leaves, outputs[members], strict=True):
            row[first : first + len(added)] = added
        outputs[:] = 0
    divisors = np.array(ensemble.divisors())
    return FlatEnsemble(replace(trees, values=values), outputs, ensemble.scoring, divisors)


class _Graph:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.rules: list[Line] = []
        self.roots: list[int] = []
        self.feature: list[int] = []
        self.children: list[int] = []
        self.missing_left: list[bool] = []
        self.cut_bounds = [0]
        self.cuts: list[float] = []

    def add_block(self, block: Block) -> None:
        self.roots.append(len(self.feature))
        undecided: dict[int, Exits] = {0: []}
        for depth, line in walk(block):
            taken = undecided[depth]
            if line.condition is not None:
                taken, undecided[depth] = self._branch(formula_of(line.condition), taken)
            if isinstance(line.then, Block):
                undecided[depth + 1] = taken
            else:
                self.children[2 * self._add_node(taken, LEAF, False)] = len(self.rules)
                self.rules.append(line)

    def _branch(self, formula: Formula, entries: Exits) -> tuple[Exits, Exits]:
        """Test the rows that arrive by `entries`. Gives the exits where it holds and fails."""
        if isinstance(formula, Test):
            return self._split(formula, entries)
        settled: Exits = []
        needs_all = isinstance(formula, AllOf)
        for part in formula.parts:
            holds, fails = self._branch(part, entries)
            entries = holds if needs_all else fails
            settled += fails if needs_all else holds
        return (entries, settled) if needs_all else (settled, entries)

    def _split(self, test: Test, entries: Exits) -> tuple[Exits, Exits]:
        feature, values = self.vocabulary.features[test.input], test.values
        self.cuts += (
            self.vocabulary.cuts_around(feature, values.texts) if values.texts else values.cuts
        )
        left = 2 * self._add_node(entries, feature, values.missing == values.base)
        return ([left], [left + 1]) if values.base else ([left + 1], [left])

    def _add_node(self, entries: Exits, feature: int, missing_left: bool) -> int:
        node = len(self.feature)
        for entry in entries:
            self.children[entry] = node
        self.feature.append(feature)
        self.children += (0, 0)
        self.missing_left.append(missing_left)
        self.cut_bounds.append(len(self.cuts))
        return node

    def trees(self) -> Trees:
        children = np.array(self.children, np.int32)
        bounds = np.array(self.cut_bounds, np.int32)
        return Trees(
            roots=np.array(self.roots, np.int32),
            feature=np.array(self.feature, np.int32),
            left=children[0::2],
            right=children[1::2],
            missing_left=np.array(self.missing_left, np.bool_),
            cut_start=bounds[:-1],
            cut_stop=bounds[1:],
            cuts=np.array(self.cuts, np.float64),
            values=np.empty((len(self.rules), 0)),
        )
