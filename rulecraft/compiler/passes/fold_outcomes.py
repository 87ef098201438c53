"""Fold branches whose outcomes are identical or, on request, merely share a label."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from rulecraft.compiler.passes.chain_blocks import chained
from rulecraft.ir import Input, Label, Line, Model, Outcome, Score
from rulecraft.ir.logic import Test, any_of, formula_of, run_key
from rulecraft.ir.nodes import joined_comments
from rulecraft.ir.phrasing import condition_of
from rulecraft.ir.values import left_in_turn
from rulecraft.ir.walk import bottom_up, map_blocks, variables_of

Classes = tuple[Label, ...]


def fold_outcomes(model: Model) -> Model:
    classes = model.target.classes

    def everything(line: Line) -> Hashable:
        if isinstance(line.then, Score):
            return line.name, line.because, line.then.values
        if isinstance(line.then, Outcome):
            outcome = line.then.value, line.then.probabilities(classes)
            return line.name, line.because, line.outputs, outcome
        return id(line)

    return _Folder(everything, classes, variables_of(model)).fold(model)


def fold_labels(model: Model) -> Model:
    """Changes probabilities, so never a default. A merged rule keeps its first part's name."""

    def label(line: Line) -> Hashable:
        if not isinstance(line.then, Outcome):
            return id(line)
        return line.because, line.outputs, line.then.value

    return _Folder(label, model.target.classes, variables_of(model)).fold(model)


@dataclass(frozen=True)
class _Folder:
    key: Callable[[Line], Hashable]  # Lines with equal keys may become one.
    classes: Classes
    inputs: dict[str, Input]

    def fold(self, model: Model) -> Model:
        return map_blocks(model, lambda block: bottom_up(block, self._folded))

    def _folded(self, lines: list[Line]) -> list[Line]:
        lines = chained(lines)
        if len(set(map(self.key, lines))) == len(lines):
            return lines
        # Only within a run of tests on one input can lines change places.
        fallback = [lines.pop()] if lines[-1].condition is None else []
        runs = [list(run) for _, run in groupby(lines, run_key)]
        kept: list[Line] = []
        while runs and fallback and not kept:
            *kept, fallback[0] = self._folded_run([*runs.pop(), *fallback])
        return [*(line for run in runs for line in self._folded_run(run)), *kept, *fallback]

    def _folded_run(self, run: list[Line]) -> list[Line]:
        groups: dict[Hashable, list[int]] = {}
        for index, line in enumerate(run):
            groups.setdefault(self.key(line), []).append(index)
        if len(groups) == len(run):
            return run
        taken = _values_taken(run)
        folded, fallback = [], []
        for members in groups.values():
            line = self._merged([run[index] for index in members])
            if run[members[-1]].condition is None:
                fallback.append(replace(line, condition=None))
                continue
            formula = any_of(taken[index] for index in members)
            if not isinstance(formula, Test) or len(formula.values.cuts) > 2:
                # A rule of many separate ranges is harder to read than the rules it replaces.
                return [self._joined(list(same)) for _, same in groupby(run, self.key)]
            folded.append(replace(line, condition=condition_of(formula, self.inputs)))
        return folded + fallback

    def _joined(self, neighbours: list[Line]) -> Line:
        conditions = [line.condition for line in neighbours if line.condition is not None]
        if len(neighbours) == 1:
            return neighbours[0]
        if len(conditions) < len(neighbours):
            return replace(self._merged(neighbours), condition=None)
        either = condition_of(any_of(map(formula_of, conditions)), self.inputs)
        return replace(self._merged(neighbours), condition=either)

    def _merged(self, lines: list[Line]) -> Line:
        if len(lines) == 1:
            return lines[0]
        comments = joined_comments(line.comments for line in lines)
        outcomes = [line.then for line in lines if isinstance(line.then, Outcome)]
        scores = [line.then for line in lines if isinstance(line.then, Score)]
        then: Outcome | Score
        if scores:
            then = replace(scores[0], rows=_total([score.rows for score in scores]))
        elif self.classes:
            then = _merged_label(outcomes, self.classes)
        else:
            then = replace(outcomes[0], rows=_total([outcome.rows for outcome in outcomes]))
        return replace(lines[0], then=then, comments=comments)


def _values_taken(run: list[Line]) -> list[Test]:
    """What each test of a run takes, after the ones before it have had their turn."""
    formulas = (formula_of(line.condition) for line in run if line.condition is not None)
    tests = [formula for formula in formulas if isinstance(formula, Test)]
    lefts = left_in_turn([test.values for test in tests])
    return [Test(test.input, test.values & left) for test, left in zip(tests, lefts, strict=True)]


def _total(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return math.fsum(known) if len(known) == len(amounts) else None


def _merged_label(outcomes: list[Outcome], classes: Classes) -> Outcome:
    counted = [outcome.counts for outcome in outcomes if outcome.counts is not None]
    counts = tuple(map(math.fsum, zip(*counted, strict=True))) if counted else None
    shares = [outcome.probabilities(classes) for outcome in outcomes]
    if len(set(shares)) == 1:
        return outcomes[0].with_counts(counts, classes)
    weights = [outcome.support or 0.0 for outcome in outcomes]
    if not any(w and o.stated for w, o in zip(weights, outcomes, strict=True)) and any(weights):
        return Outcome(outcomes[0].value, counts)
    weights = weights if any(weights) else [1.0] * len(outcomes)
    mean = tuple(
        math.fsum(w * p for w, p in zip(weights, column, strict=True)) / math.fsum(weights)
        for column in zip(*shares, strict=True)
    )
    return Outcome(outcomes[0].value, counts, mean)
