"""The smallest change to a row that alters its decision.

Boxes are tried in order of their distance from the row. Where the nearest row of a box is not in
the rule's region, the box splits into the ways of mending that.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import count
from typing import NamedTuple

from rulecraft.analysis.explain.result import Alternative, Edit
from rulecraft.analysis.places import Place, Region, satisfies
from rulecraft.analysis.regions import Budget, example_value
from rulecraft.analysis.solver.graph import Graph
from rulecraft.ir import Input, Model, Use, Value
from rulecraft.ir.logic import AllOf, Test, tests_in
from rulecraft.ir.paths import Possible
from rulecraft.ir.phrasing import condition_for, cut_literal
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.values import NOTHING, PRESENT, ValueSet, after, position_of, value_at
from rulecraft.ir.walk import variables_of
from rulecraft.runtime.reference import Decision, Row, decide

_STEPS_PER_BOX = 50


class _Move(NamedTuple):
    odd: bool  # To a missing, unseen or infinite value.
    distance: float  # As a share of the range of the input's thresholds.
    value: Value | None


_Cost = tuple[int, int, float]  # Odd moves, moves, and their distance.


class NearestSearch:
    def __init__(self, model: Model, rules: list[Place], row: Row, decision: Decision) -> None:
        self.model, self.row, self.decision = model, row, decision
        self.inputs = variables_of(model)
        self._unread = Graph(model.inputs).unread  # A row that held one would be read as another.
        self.ranges = _threshold_ranges(rules)
        self.is_exhaustive = not any(isinstance(rule.line.then, Use) for rule in rules)
        self._moves: dict[tuple[str, ValueSet], _Move] = {}
        self._queue: list[tuple[_Cost, int, Place, Region]] = []
        self._order = count()
        for rule in rules:
            if isinstance(rule.line.then, Use) or rule.value != decision.value:
                self._add(rule, rule.region)

    def run(self, budget: Budget) -> Alternative | None:
        tried = set()
        while self._queue:
            *_, rule, region = heapq.heappop(self._queue)
            key = rule, frozenset(region.box.items()), region.tests
            if key in tried:
                continue
            tried.add(key)
            moved = {name: move.value for name, move in self._needed(region.box)}
            row, formulas = {**self.row, **moved}, region.formulas()
            budget.spend(_STEPS_PER_BOX + len(formulas))
            broken = next((formula for formula in formulas if not satisfies(row, formula)), None)
            if broken is not None:
                rest = region._replace(tests=tuple(t for t in region.tests if t is not broken))
                for way in (broken,) if isinstance(broken, Test | AllOf) else broken.parts:
                    budget.spend(_STEPS_PER_BOX)
                    self._add(rule, rest.where(way))
            elif (found := decide(self.model, row)).value != self.decision.value:
                edits = tuple(self._edit(name, row[name], region.box[name]) for name in moved)
                return Alternative(edits, row, found.value, found.rule)
        return None

    def _add(self, rule: Place, region: Region) -> None:
        if any(name in region.box for name in self._unread):
            box = {n: v - self._unread.get(n, NOTHING) for n, v in region.box.items()}
            region = region._replace(box=box)
        if all(region.box.values()):
            moves = [move for _, move in self._needed(region.box)]
            odd = rule.is_gap + sum(move.odd for move in moves)
            cost = odd, len(moves), sum(move.distance for move in moves)
            heapq.heappush(self._queue, (cost, next(self._order), rule, region))

    def _needed(self, box: Possible) -> Iterator[tuple[str, _Move]]:
        for name, values in box.items():
            if self.row[name] not in values:
                if (name, values) not in self._moves:
                    self._moves[name, values] = self._move(self.inputs[name], values)
                yield name, self._moves[name, values]

    def _move(self, column: Input, values: ValueSet) -> _Move:
        old = self.row[column.name]
        if old is None or column.type in ("text", "boolean") or not values & PRESENT:
            new = example_value(column, values)
            unseen = bool(column.levels) and new not in column.levels
            return _Move(new is None or unseen or new in (math.inf, -math.inf), 1.0, new)
        at = position_of(old)
        cut = min(values.cuts, key=lambda cut: (abs(cut - at), cut < at))
        if math.isinf(at):
            cut = values.cuts[-1 if at > 0 else 0]
        edge = after(cut, column.type) if cut >= at else cut
        new = _just_past(cut, at, edge, values) if column.type == "number" else edge
        distance = abs(edge - at) / (self.ranges.get(column.name) or abs(cut) or 1.0)
        return _Move(math.isinf(new), distance, value_at(new, column.type))

    def _edit(self, name: str, new: Value | None, values: ValueSet) -> Edit:
        shown = values - PRESENT if new is None else values & PRESENT
        condition = spell_condition(condition_for(self.inputs[name], shown))
        return Edit(name, self.row[name], new, condition)


def _just_past(cut: float, old: float, edge: float, values: ValueSet) -> float:
    """The first number inside that has no more decimals than the threshold and the old value."""
    threshold = position_of(cut_literal(cut, "number")[0])
    if threshold in values or not math.isfinite(old):
        return threshold if threshold in values else edge
    written = [Decimal(repr(number)).normalize() for number in (threshold, old)]
    step = Decimal(1).scaleb(min(0, *(int(each.as_tuple().exponent) for each in written)))
    stepped = float(written[0] + (step if edge > old else -step))
    return stepped if stepped in values else edge


def _threshold_ranges(rules: list[Place]) -> Mapping[str, float]:
    """A scale for each input, so that a move in grams compares with one in millimetres."""
    cuts: dict[str, set[float]] = defaultdict(set)
    for rule in rules:
        for name, values in rule.region.box.items():
            cuts[name].update(values.cuts[:1], values.cuts[-1:])
        for test in (test for formula in rule.region.tests for test in tests_in(formula)):
            cuts[test.input].update(test.values.cuts)
    ends = {name: (min(each), max(each)) for name, each in cuts.items() if each}
    # `x < 3` and `x <= 3` are one threshold, though their cuts are a double apart.
    return {
        n: high - low
        for n, (low, high) in ends.items()
        if not math.isclose(low, high) and math.isfinite(high - low)
    }
