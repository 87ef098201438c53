"""A small change to a row that alters its decision, where the rules compute values on the way.

The solver is asked for another decision with all inputs but one held fixed, then all but two, and
then none. Each edit is then moved back towards the row for as long as the plain evaluator still
gives another decision.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import combinations, islice

from rulecraft.analysis.explain.result import Alternative, Edit
from rulecraft.analysis.places import sources_of
from rulecraft.analysis.search import Budget, OutOfBudget
from rulecraft.analysis.solver import Solver
from rulecraft.analysis.solver.graph import Graph, point_of
from rulecraft.analysis.solver.intervals import above, below, only, set_of
from rulecraft.analysis.solver.scopes import Scope, label_value
from rulecraft.ir import Block, Calculation, Ensemble, Model, Value
from rulecraft.ir.paths import Possible
from rulecraft.ir.values import PRESENT, ValueSet, value_at
from rulecraft.ir.walk import rules_in
from rulecraft.runtime.reference import Decision, decide

Row = dict[str, Value | None]

_MOST_PAIRS = 200
_STEPS_PER_TRY = 400_000
_LARGEST = 1e15


def needs_solving(model: Model) -> bool:
    if isinstance(model.body, Ensemble):
        return True
    return any(
        source.model.derived.definitions
        or any(isinstance(rule.then, Calculation) for rule in rules_in(source.model.body))
        for source in sources_of(model)
        if isinstance(source.model.body, Block)
    )


class SolvedSearch:
    def __init__(self, model: Model, row: Row, decision: Decision) -> None:
        self.model, self.row, self.decision = model, row, decision
        self.graph = Graph(model.inputs)
        self.result, _ = Scope(self.graph, model).answers(model)
        self.solver = Solver(self.graph)
        self.names = [name for name in row if name in self.graph.inputs_under(self.result)]
        self.is_exhaustive = False  # True only once it is proven that nothing alters the decision.

    def run(self, budget: Budget) -> Alternative | None:
        value = self.decision.value
        other = ~only(None if value is None else point_of(label_value(value)))
        for groups in (self._single_moves(), self._paired_moves()):
            rows = [row for free in groups if (row := self._try(free, other & PRESENT, budget))]
            if rows:
                return self._alternative(min(rows, key=self._cost))
        witness = self.solver.find([], {self.result: other}, budget)
        if witness is None:
            self.is_exhaustive = True
            return None
        row = self.row | {name: witness.solved[name] for name in self.names}
        return self._alternative(self._pulled_back(row)) if self._alters(row) else None

    def _ordinary(self, name: str) -> ValueSet:
        column, old = self.graph.inputs[name], self.row[name]
        if column.type != "number":
            return ValueSet.of(column.levels) if column.levels else PRESENT
        # An amount that is not negative is unlikely to become so.
        return set_of([(0.0 if isinstance(old, float) and old >= 0 else -_LARGEST, _LARGEST)])

    def _single_moves(self) -> Iterator[Possible]:
        for name in self.names:
            at, ordinary = point_of(self.row[name]), self._ordinary(name)
            if isinstance(at, float):
                yield {name: ordinary & set_of([(above(at), math.inf)])}
                yield {name: ordinary & set_of([(-math.inf, below(at))])}
            else:
                yield {name: ordinary}

    def _paired_moves(self) -> Iterator[Possible]:
        for pair in islice(combinations(self.names, 2), _MOST_PAIRS):
            yield {name: self._ordinary(name) for name in pair}

    def _try(self, free: Possible, wanted: ValueSet, budget: Budget) -> Row | None:
        fixed = {name: only(point_of(self.row[name])) for name in self.names}
        granted = min(_STEPS_PER_TRY, budget.steps // 4)
        own, witness = Budget(granted), None
        with suppress(OutOfBudget):
            witness = self.solver.find([], fixed | free | {self.result: wanted}, own)
        budget.spend(granted - own.steps)
        if witness is None:
            return None
        row = self.row | {name: witness.solved[name] for name in free}
        return self._pulled_back(row) if self._alters(row) else None

    def _alters(self, row: Mapping[str, Value | None]) -> bool:
        return decide(self.model, row).value != self.decision.value

    def _pulled_back(self, row: Row) -> Row:
        has_decision = decide(self.model, row).value is not None

        def works(trial: Row) -> bool:
            value = decide(self.model, trial).value
            return value != self.decision.value and (value is not None or not has_decision)

        for name in self.names:
            old, new = point_of(self.row[name]), point_of(row[name])
            if old == new:
                continue
            if works(restored := row | {name: self.row[name]}):
                row = restored
            elif isinstance(old, float) and isinstance(new, float) and math.isfinite(new - old):
                kind = self.graph.inputs[name].type
                step = _step(old) if kind == "number" else Decimal(1)
                # Whole steps from the old value: `near` leaves the decision, and `far` alters it.
                origin, sign = Decimal(repr(old)), 1 if new > old else -1
                near, far = 0, math.ceil(abs(Decimal(new) - origin) / step) + 1
                while far - near > 1:
                    middle = (near + far) // 2
                    position = float(origin + sign * middle * step)
                    position = min(position, new) if sign > 0 else max(position, new)
                    if works(trial := row | {name: value_at(position, kind)}):
                        row, far = trial, middle
                    else:
                        near = middle
        return row

    def _cost(self, row: Row) -> tuple[int, float]:
        moves = [_size_of_move(self.row[n], row[n]) for n in self.names if row[n] != self.row[n]]
        return len(moves), sum(moves)

    def _alternative(self, row: Row) -> Alternative:
        edits = (Edit(n, self.row[n], row[n], "") for n in self.names if row[n] != self.row[n])
        found = decide(self.model, row)
        return Alternative(tuple(edits), row, found.value, found.rule)


def _size_of_move(old: Value | None, new: Value | None) -> float:
    """A number's move as a share of its size, and a date's as a share of a year. Others count 1."""
    if isinstance(old, float) and isinstance(new, float) and math.isfinite(new - old):
        return abs(new - old) / max(abs(old), abs(new))
    if isinstance(old, date) and isinstance(new, date):
        return min(1.0, abs((new - old).days) / 365)
    return 1.0


def _step(number: float) -> Decimal:
    """One unit in the last decimal that the number shows, and at most 1."""
    exponent = int(Decimal(repr(number)).normalize().as_tuple().exponent)
    return Decimal(1).scaleb(min(0, exponent))
