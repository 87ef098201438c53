"""Turns a region over inputs and derived values into a real row, or proves that it holds none.

`regions.find_region` treats every variable as free, so it may offer a box that no row can have,
such as a ratio above 1 with a small debt and a large income. Each box is therefore solved for the
inputs. If it proves to be empty, the variables at fault are ruled out, and the next box is tried.
A row counts only once the plain evaluator gives it the values that the box asks for.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from rulecraft.analysis.places import Region
from rulecraft.analysis.regions import example_row, find_region, intersection
from rulecraft.analysis.search import Budget, Unsettled
from rulecraft.analysis.solver.graph import Graph
from rulecraft.analysis.solver.problem import Problem
from rulecraft.analysis.solver.strategies import solve
from rulecraft.ir import Value
from rulecraft.ir.logic import Formula, Test, any_of
from rulecraft.ir.paths import Possible
from rulecraft.ir.values import EVERYTHING, value_at

__all__ = ["Solver", "Witness", "outside"]

Row = dict[str, Value | None]

# One box may take this share of the steps that are left, and so many boxes may stay unsettled.
_SHARE_OF_ONE_BOX = 0.25
_MOST_UNSETTLED = 4
_STEPS_PER_FORMULA = 10
_UNSETTLED = object()


class Witness(NamedTuple):
    """Every real row of `box` lies in the region. `solved` has the inputs that the search had to
    choose for its derived values. Each other input may have any value that the box allows."""

    box: Possible
    solved: Mapping[str, Value | None]


def outside(box: Possible) -> Formula:
    return any_of(Test(name, ~values) for name, values in box.items())


class Solver:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._answers: dict[frozenset[object], object] = {}
        self._conflicts: dict[frozenset[object], Possible] = {}

    def witness(self, region: Region, budget: Budget) -> Witness | None:
        """A row of the region, or None if it has none. Raises `OutOfBudget` or `Unsettled`."""
        box = self._as_read(region.box)
        if box is None:
            return None
        if not self.graph.operations:
            found = Region(box, region.tests, region.rivals).witness(budget)
            return None if found is None else Witness(found, {})
        if not all(box.values()):
            return None
        formulas = region.formulas()
        budget.spend(_STEPS_PER_FORMULA * len(formulas))
        return self.find(formulas, region.box, budget)

    def find(self, formulas: Iterable[Formula], within: Possible, budget: Budget) -> Witness | None:
        """`witness`, for the rows of a box in which some formulas hold."""
        start, formulas, n_unsettled = self._as_read(within), list(formulas), 0
        while start is not None and (box := find_region(formulas, start, budget)) is not None:
            solved: Row = {}
            for part in self._parts(box):
                answer = self._answer(part, budget)
                if isinstance(answer, dict):
                    solved |= answer
                    continue
                n_unsettled += answer is _UNSETTLED
                if n_unsettled > _MOST_UNSETTLED:
                    raise Unsettled
                fault = part if answer is _UNSETTLED else self._conflict(part, budget)
                formulas.append(outside({name: box[name] for name in fault if name in box}))
                break
            else:
                return Witness(box, solved)
        if n_unsettled:
            raise Unsettled
        return None

    def example(self, witness: Witness) -> Row:
        """The inputs that put a row in the witness's box."""
        inputs = self.graph.inputs
        bounded = [inputs[name] for name in self.bounds(witness.box) if name in inputs]
        solved = {name: witness.solved[name] for name in inputs if name in witness.solved}
        return example_row(bounded, witness.box) | solved

    def derived(self, witness: Witness, row: Mapping[str, Value | None]) -> Row:
        """The values that the witness's derived variables have in its row, by the user's names."""
        graph = self.graph
        names = (name for name in self.bounds(witness.box) if name in graph.evaluators)
        return {graph.variables[name].name: graph.evaluators[name](row) for name in names}

    def bounds(self, box: Possible) -> Possible:
        """The part of a box that rules out some value."""
        unread = self.graph.unread
        return {
            name: values
            for name, values in box.items()
            if (values | unread[name] if name in unread else values) != EVERYTHING
        }

    def as_written(self, box: Possible) -> Possible:
        """The box as a person would state it, with no word of values that cannot occur."""
        unread, simplest = self.graph.unread, {}
        for name, values in self.bounds(box).items():
            if not self.graph.ranges[name].missing and values.with_missing(False):
                values = values.with_missing(False)
            ways = (
                [values, values | unread[name], values - unread[name]]
                if name in unread
                else [values]
            )
            simplest[name] = min(ways, key=lambda way: len(way.cuts) + len(way.texts))
        return simplest

    @cached_property
    def plain_row(self) -> Row:
        """An ordinary value for each input."""
        return example_row(self.graph.inputs.values(), self._as_read({}) or {})

    def _as_read(self, box: Possible) -> Possible | None:
        unread = self.graph.unread
        return intersection(box, {n: ~cells for n, cells in unread.items()}) if unread else box

    def _parts(self, box: Possible) -> Iterator[Possible]:
        """The demands on derived values and their inputs, in groups that share no input."""
        graph = self.graph
        wanted = {n: v for n, v in box.items() if n in graph.operations and v != EVERYTHING}
        if graph.links:
            known = set(graph.under(wanted))
            links = (n for n in graph.links if known.issuperset(graph.operations[n].operands[:2]))
            wanted = {name: graph.ranges[name] for name in links} | wanted
        groups: list[tuple[frozenset[str], Possible]] = []
        for name, values in wanted.items():
            inputs, part = graph.inputs_under(name), {name: values}
            for group in [group for group in groups if not group[0].isdisjoint(inputs)]:
                groups.remove(group)
                inputs, part = inputs | group[0], group[1] | part
            groups.append((inputs, part))
        for inputs, part in groups:
            yield part | {name: box[name] for name in self.bounds(box) if name in inputs}

    def _answer(self, part: Possible, budget: Budget) -> object:
        """The inputs of a row, None if there is no row, or `_UNSETTLED`."""
        key = frozenset(part.items())
        if key not in self._answers:
            granted = int(budget.steps * _SHARE_OF_ONE_BOX)
            own = Budget(granted)
            try:
                self._answers[key] = self._solve(part, own)
            except Unsettled:
                self._answers[key] = _UNSETTLED
            finally:
                budget.spend(granted - own.steps)
        return self._answers[key]

    def _solve(self, part: Possible, budget: Budget) -> Row | None:
        graph = self.graph
        points = solve(Problem(graph, part, budget, opaque_totals=False))
        if points is None:
            return None
        row: Row = {
            name: value_at(point + 0.0, graph.inputs[name].type)
            if isinstance(point, float)
            else point
            for name, point in points.items()
        }
        whole = self.plain_row | row
        for name, values in part.items():
            if name in graph.evaluators and graph.evaluators[name](whole) not in values:
                raise Unsettled
        return row

    def _conflict(self, part: Possible, budget: Budget) -> Possible:
        """Of demands that no row meets, a few that no row meets either."""
        key = frozenset(part.items())
        if key not in self._conflicts:
            for name in list(part)[::-1]:
                rest = {other: values for other, values in part.items() if other != name}
                if rest and Problem(self.graph, rest, budget, opaque_totals=False).start() is None:
                    part = rest
            self._conflicts[key] = part
        return self._conflicts[key]
