"""One question for the search: is there a row in which these variables have these values?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from rulecraft.analysis.search import Budget
from rulecraft.analysis.solver.cases import Cases
from rulecraft.analysis.solver.graph import Graph
from rulecraft.analysis.solver.intervals import Point, is_single, member_of, only
from rulecraft.analysis.solver.operations import Fixed, Operation, Total
from rulecraft.analysis.solver.texts import Demand, Pattern, texts_meeting
from rulecraft.ir.logic import Test
from rulecraft.ir.values import MISSING, ValueSet

# Narrowing can creep on for ever, as in `a < b and b < a`.
_MOST_ROUNDS = 6
_STEPS_PER_OPERATION = 30
_STEPS_PER_LINE = 4


class State(dict[str, ValueSet]):
    """The values that each variable can still have. Only narrowed variables are stored."""

    def __init__(self, ranges: Mapping[str, ValueSet], narrowed: Mapping[str, ValueSet]) -> None:
        super().__init__(narrowed)
        self.ranges = ranges

    def __missing__(self, name: str) -> ValueSet:
        return self.ranges[name]


class Problem:
    """With `opaque_totals`, an ensemble's score counts as a value that can be chosen freely."""

    def __init__(
        self, graph: Graph, wanted: Mapping[str, ValueSet], budget: Budget, opaque_totals: bool
    ) -> None:
        self.graph, self.wanted, self.budget = graph, wanted, budget

        def operands(name: str) -> tuple[str, ...]:
            operation = graph.operations[name]
            return () if opaque_totals and isinstance(operation, Total) else operation.operands

        names = graph.cone(wanted, operands)
        budget.spend(len(names))
        self.inputs = [name for name in names if name in graph.inputs]
        self.operations = {
            n: graph.operations[n] for n in names if n in graph.operations and operands(n)
        }
        self.constants: dict[str, Point] = {
            name: operation.point
            for name in names
            if isinstance(operation := graph.operations.get(name), Fixed)
        }
        self.users: dict[str, list[str]] = defaultdict(list)
        for name, operation in self.operations.items():
            for operand in operation.operands:
                self.users[operand].append(name)

    def start(self) -> State | None:
        graph = self.graph
        sets = {n: graph.tightened(n, graph.ranges[n] & v) for n, v in self.wanted.items()}
        return (
            self._propagated(State(graph.ranges, sets), set(sets)) if all(sets.values()) else None
        )

    def narrowed(self, state: State, tests: Iterable[Test]) -> State | None:
        """The state with these tests and what follows from them, or None if no row is left."""
        state = State(state.ranges, state)
        changed: set[str] = set()
        if not all(self._narrow(state, test.input, test.values, changed) for test in tests):
            return None
        return self._propagated(state, changed)

    def _propagated(self, state: State, changed: set[str]) -> State | None:
        for _ in range(_MOST_ROUNDS):
            if not changed:
                break
            following: set[str] = set()
            if not (self._forward(state, changed) and self._backward(state, changed, following)):
                return None
            changed = following
        # The last word is forward, which is what finds that pinned inputs give another result.
        return state if self._forward(state, changed) and self._texts_exist(state) else None

    def _narrow(self, state: State, name: str, values: ValueSet, changed: set[str]) -> bool:
        before = state[name]
        common = before & values
        if common != before:
            common = state[name] = self.graph.tightened(name, common)
            changed.add(name)
        return bool(common)

    def _forward(self, state: State, changed: set[str]) -> bool:
        for name, operation in self.operations.items() if changed else ():
            if not changed.isdisjoint(operation.operands):
                self._pay(operation)
                if not self._narrow(state, name, operation.forward(state), changed):
                    return False
        return True

    def _backward(self, state: State, changed: set[str], following: set[str]) -> bool:
        for name, operation in reversed(self.operations.items()):
            is_touched = name in changed or name in following
            if name in state and (is_touched or not changed.isdisjoint(operation.operands)):
                self._pay(operation)
                for test in list(operation.backward(state[name], state)):
                    if not self._narrow(state, test.input, test.values, following):
                        return False
        return True

    def _pay(self, operation: Operation) -> None:
        size = len(operation.lines if isinstance(operation, Cases) else operation.operands)
        self.budget.spend(_STEPS_PER_OPERATION + _STEPS_PER_LINE * size)

    def _texts_exist(self, state: State) -> bool:
        patterns = (each for each in self.operations.values() if isinstance(each, Pattern))
        for name in {pattern.operands[0] for pattern in patterns}:
            impossible = next(texts_meeting(self.demands_on(name, state)), None) is None
            if impossible and not self._narrow(state, name, MISSING, set()):
                return False
        return True

    def demands_on(self, text: str, state: State) -> list[Demand]:
        found = (
            pattern.demand(state[name], state)
            for name in self.users[text]
            if isinstance(pattern := self.operations[name], Pattern) and pattern.operands[0] == text
        )
        return [demand for demand in found if demand is not None]

    def unmet(self, state: State) -> Iterator[str]:
        """The variables whose operands could still give a value that the state rules out."""
        for name, operation in self.operations.items():
            if name in state:
                self._pay(operation)
                if not self.graph.tightened(name, operation.forward(state)) <= state[name]:
                    yield name

    def pinned(self, state: State, name: str, point: Point) -> State | None:
        return self.narrowed(state, [Test(name, only(point))])

    def evaluate(self, inputs: Mapping[str, Point]) -> dict[str, Point]:
        """Every variable of the problem, for one row."""
        self.budget.spend(_STEPS_PER_LINE * len(self.operations))
        points = self.constants | dict(inputs)
        for name, operation in self.operations.items():
            points[name] = operation.value(points)
        return points

    def is_solved_by(self, points: Mapping[str, Point]) -> bool:
        return all(points[name] in values for name, values in self.wanted.items())

    def settled_inputs(self, state: State) -> dict[str, Point]:
        return {name: member_of(state[name]) for name in self.inputs if is_single(state[name])}
