"""Three ways to solve a problem. Only the last can also prove that it has no solution.

A dive fixes one input after another, and narrows what is left for the rest. A climb changes one
input at a time while the row comes nearer to what is wanted, which suits an ensemble's score.
Branch and prune splits the rows into parts, until each is empty or a dive succeeds in it.
"""

import math
import random
from collections import deque
from itertools import islice, product

from rulecraft.analysis.search import Unsettled
from rulecraft.analysis.solver.candidates import candidates, cells_of
from rulecraft.analysis.solver.cases import Cases
from rulecraft.analysis.solver.intervals import (
    Point,
    distance,
    gap,
    hull,
    is_single,
    only,
    runs_of,
    set_of,
    sign_of,
)
from rulecraft.analysis.solver.operations import Binary, Order, Total
from rulecraft.analysis.solver.problem import Problem, State
from rulecraft.ir.logic import Test
from rulecraft.ir.values import MISSING, PRESENT, ValueSet

Solution = dict[str, Point]  # A value for each input of the problem.

# Dividing by 100 turns a percentage into whole numbers, and dividing by 1 loses no bit.
_USUAL_NUMBERS = (100.0, 1.0, 1000.0, 3.0, -1.0, 7.0)
_CANDIDATES_TRIED = 30
_MOVES = 1_500
_MOVES_BEFORE_A_JUMP = 120
_STEPS_PER_MOVE = 12
_FACTORS = (0.1, 0.5, 0.9, 0.99, 1.01, 1.1, 2.0, 10.0)
# Numbers can be split for ever, so only so many dives, of so many steps, may fail.
_MOST_FAILED_DIVES = 40
_MOST_WASTED_STEPS = 100_000
_SPECIAL_VALUES = (MISSING, only(0.0), only(math.inf), only(-math.inf))


def solve(problem: Problem) -> Solution | None:
    """A solution, or None if there is none. Raises `OutOfBudget` or `Unsettled`."""
    state = problem.start()
    if state is None:
        return None
    draw = random.Random(0)
    if any(isinstance(operation, Total) for operation in problem.operations.values()):
        found = _Climb(problem, state, draw).run()
    else:
        attempts = (_dive(problem, state, draw, attempt) for attempt in range(2))
        found = next((each for each in attempts if each is not None), None)
    return found if found is not None else _branch_and_prune(problem, state, draw)


def _dive(problem: Problem, state: State, draw: random.Random, attempt: int) -> Solution | None:
    row = _pin_inputs(problem, state, draw, attempt)
    return row if row is not None and problem.is_solved_by(problem.evaluate(row)) else None


def _pin_inputs(
    problem: Problem, state: State, draw: random.Random, attempt: int
) -> Solution | None:
    # The inputs that several values share go first, which leaves each value one of its own.
    names = sorted(problem.inputs, key=lambda name: len(problem.users[name]))[::-1]
    if attempt > 1:
        draw.shuffle(names)
    usual = _USUAL_NUMBERS[attempt % len(_USUAL_NUMBERS)]
    row: Solution = {}
    for name in names:
        for point in islice(candidates(problem, state, name, usual), _CANDIDATES_TRIED):
            if (narrower := problem.pinned(state, name, point)) is not None:
                state, row[name] = narrower, point
                break
        else:
            return None
    return row


class _Climb:
    def __init__(self, problem: Problem, state: State, draw: random.Random) -> None:
        self.problem, self.state, self.draw = problem, state, draw
        self.goals = [name for name in problem.operations if name in problem.wanted]
        self.goals += [name for name in problem.unmet(state) if name not in problem.wanted]
        self.points = problem.evaluate(self._first_row())
        self.options = {n: cells_of(problem.graph, n, state[n]) for n in problem.inputs}
        under = problem.graph.inputs_under
        self.affected = {
            name: [each for each in problem.operations if name in under(each)]
            for name in problem.inputs
            if not is_single(state[name])
        }

    def _first_row(self) -> Solution:
        """A row that meets all that is wanted but the ensembles' scores, if a dive finds one."""
        problem, state = self.problem, self.state
        outer = Problem(problem.graph, problem.wanted, problem.budget, opaque_totals=True)
        row = _pin_inputs(outer, state, self.draw, 0) or {}
        for name in problem.inputs:
            if name not in row:
                cells = cells_of(problem.graph, name, state[name])
                row[name] = cells[len(cells) // 2] if cells else None
        return row

    def run(self) -> Solution | None:
        cost, stalled = self._cost(self.points), 0
        for move in range(_MOVES if self.affected else 0):
            if not cost:
                break
            moved = self._moved(may_be_missing=move > _MOVES // 2)
            new_cost = self._cost(moved)
            stalled = 0 if new_cost < cost else stalled + 1
            if new_cost <= cost or stalled % _MOVES_BEFORE_A_JUMP == 0:
                self.points, cost = moved, new_cost
        if not self.problem.is_solved_by(self.points):
            return None
        return {name: self.points[name] for name in self.problem.inputs}

    def _moved(self, may_be_missing: bool) -> dict[str, Point]:
        name = self.draw.choice(list(self.affected))
        old, options = self.points[name], self.options[name]
        nearby: list[Point] = [None] if may_be_missing or not options else []
        if isinstance(old, float) and name not in self.problem.graph.whole:
            if len(options) < 2 or self.draw.random() < 0.2:
                options = [float(f"{(old or 1) * factor:.3g}") for factor in _FACTORS]
        elif isinstance(old, float) and len(options) < 2:
            options = [old + self.draw.choice((-1, 1)) * 2 ** self.draw.randrange(12)]
        point = self.draw.choice([*options, *nearby])
        points = self.points.copy()
        if point in self.state[name]:
            self.problem.budget.spend(_STEPS_PER_MOVE * len(self.affected[name]))
            points[name] = point
            for each in self.affected[name]:
                points[each] = self.problem.operations[each].value(points)
        return points

    def _cost(self, points: dict[str, Point]) -> float:
        if self.problem.is_solved_by(points):
            return 0.0
        return 1 + sum(self._shortfall(name, points) for name in self.goals)

    def _shortfall(self, name: str, points: dict[str, Point]) -> float:
        operation = self.problem.operations[name]
        if isinstance(operation, Order) and points[name] not in self.state[name]:
            left, right = (points[operand] for operand in operation.operands[:2])
            if isinstance(left, float) and isinstance(right, float):
                return 1 + gap(left, right)
        return distance(points[name], self.state[name])


def _branch_and_prune(problem: Problem, start: State, draw: random.Random) -> Solution | None:
    """Tests have two sides and so run out: those go depth first. Numbers wait their turn."""
    pending, failed_dives, wasted = deque([start]), 0, 0
    while pending:
        state = pending.popleft()
        open_names = _open_variables(problem, state)
        test = _open_test(problem, state, open_names)
        add = pending.extendleft
        if test is None:
            steps_before = problem.budget.steps
            if (row := _dive(problem, state, draw, failed_dives + 2)) is not None:
                return row
            failed_dives += 1
            wasted += steps_before - problem.budget.steps
            test, add = _number_split(problem, state, open_names, draw), pending.extend
            if test is None or failed_dives > _MOST_FAILED_DIVES or wasted > _MOST_WASTED_STEPS:
                raise Unsettled
        sides = (Test(test.input, ~test.values), test)
        add(part for side in sides if (part := problem.narrowed(state, [side])) is not None)
    return None


def _open_variables(problem: Problem, state: State) -> list[str]:
    """Those on which it still depends whether a row of the state is a solution."""
    graph = problem.graph
    return graph.cone(problem.unmet(state), lambda name: graph.operations[name].relevant(state))


def _open_test(problem: Problem, state: State, names: list[str]) -> Test | None:
    """A test of the block whose result is least certain, or else a choice among few values."""

    def spread(name: str) -> float:
        low, high = hull(state[name]) or (0.0, 0.0)
        return high - low if high > low else 0.0

    blocks = [name for name in names if isinstance(problem.operations.get(name), Cases)]
    for name in sorted(blocks, key=spread, reverse=True):
        if (test := problem.operations[name].split(state[name], state)) is not None:
            return test
    for name in names:
        operation = problem.operations.get(name)
        # Only these four values of an operand can make a result missing.
        if isinstance(operation, Binary) and state[name] == MISSING:
            for part, operand in product(_SPECIAL_VALUES, operation.operands):
                if state[operand] & part and state[operand] != part:
                    return Test(operand, part)
    for name in names:
        values = state[name]
        if name not in problem.graph.inputs or is_single(values):
            continue
        if values.texts and not values.base:
            return Test(name, only(min(values.texts)))
        runs = [] if values.texts else runs_of(values)
        if all(low == high for low, high in runs) and runs:
            return Test(name, only(runs[0][0]))
    return None


def _number_split(
    problem: Problem, state: State, names: list[str], draw: random.Random
) -> Test | None:
    """First by sign, then by whether an input is missing or infinite, and then by halves."""
    for name in reversed(names):
        operation = problem.operations.get(name)
        if operation is not None and (test := operation.split(state[name], state)) is not None:
            return test
    inputs = [n for n in names if n in problem.graph.inputs and not is_single(state[n])]
    for part in _SPECIAL_VALUES:
        for name in inputs:
            is_number = problem.graph.inputs[name].type == "number"
            if (part is MISSING or is_number) and state[name] & part:
                return Test(name, part)
    ordered = [name for name in inputs if problem.graph.inputs[name].type != "text"]
    return Test(name := draw.choice(ordered), _lower_half(state[name])) if ordered else None


def _lower_half(values: ValueSet) -> ValueSet:
    low, high = hull(values & PRESENT) or (0.0, 0.0)
    if sign_of(values) is None:
        return set_of([(low, 0.0)])
    middle = math.sinh(math.asinh(low) / 2 + math.asinh(high) / 2)
    return set_of([(low, middle if low <= middle < high else low)])
