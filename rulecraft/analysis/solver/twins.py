"""Two rows that differ in one input only, as a way to prove that a value follows that input.

Every variable that depends on the input gets a twin, its value in the row where the input is
higher. From the input upwards, the order of each pair is bounded: for arithmetic by the orders of
its operands, for a block by looking at each pair of lines that the two rows could take, and for an
ensemble by adding up what its members can change.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from rulecraft.analysis.box_index import BoxIndex
from rulecraft.analysis.places import Region
from rulecraft.analysis.regions import intersection
from rulecraft.analysis.search import Budget, Unsettled
from rulecraft.analysis.solver import Solver, Witness
from rulecraft.analysis.solver.candidates import runs_between
from rulecraft.analysis.solver.cases import CaseLine, Cases
from rulecraft.analysis.solver.graph import Graph
from rulecraft.analysis.solver.intervals import LINE, above, below, hull, set_of
from rulecraft.analysis.solver.operations import (
    Binary,
    Order,
    Total,
    Trend,
    Unary,
    rounding_error,
    signs,
)
from rulecraft.ir import Value
from rulecraft.ir.logic import Test, all_of
from rulecraft.ir.paths import Possible
from rulecraft.ir.values import PRESENT, ValueSet

Row = dict[str, Value | None]


class _Step(NamedTuple):
    """The pairs in which a block gives `before` for the lower row and `after` for the higher."""

    before: str
    after: str
    region: Region


class _Change(NamedTuple):
    """A step of an ensemble's member, with what it adds in the direction that is asked for."""

    amount: float
    region: Region


class Twins:
    def __init__(self, graph: Graph, name: str, budget: Budget) -> None:
        self.graph, self.name, self.budget = graph, name, budget
        self.solver = Solver(graph)
        self.column = graph.inputs[name]
        self.raised = graph.add_input(replace(self.column, name=graph.unused_name(name)))
        self.twins = {name: self.raised}
        low, high = self._place_in_order(name), self._place_in_order(self.raised)
        rise = graph.add(Order((high, low)))
        graph.ranges[rise] = signs(1)
        self.rising: Possible = {rise: signs(1)}
        self.orders = {name: rise}  # The sign of each twin minus its variable.

    def _place_in_order(self, name: str) -> str:
        if self.column.type != "text":
            return name
        lines: list[CaseLine] = [
            (0, Test(name, ValueSet.of([level])), self.graph.constant(float(place)))
            for place, level in enumerate(self.column.levels)
        ]
        return self.graph.cases([*lines, (0, None, self.graph.constant(None))])

    def counterexample(
        self, value: str, direction: int, breaks: Callable[[Row, Row], bool]
    ) -> tuple[Row, Row] | None:
        """Two rows in which `value` moves against the direction, or None if it never does.

        Only the inputs that matter are given. `breaks` has the last word on a pair of rows.
        """
        graph = self.graph
        names = [name for name in graph.under([value]) if self.name in graph.inputs_under(name)]
        for name in names:
            if name not in self.twins:
                self.twins[name] = graph.add(graph.operations[name].renamed(self.twins))
        for name in self._outside_ensembles(names, value):
            if name not in self.orders and not graph.is_text(name):
                for witness in self._add_order(name, direction):
                    if breaks(*(rows := self._rows(witness))):
                        return rows
        if value not in self.twins:
            return None
        wrong = {self.orders[value]: signs(-direction)}
        if not graph.ranges[self.orders[value]] & signs(-direction):
            return None
        if (found := self.solver.find([], self.rising | wrong, self.budget)) is None:
            return None
        if breaks(*(rows := self._rows(found))):
            return rows
        raise Unsettled

    def _outside_ensembles(self, names: list[str], value: str) -> list[str]:
        """Members need no order of their own, unless something else uses the same block."""
        operations = [self.graph.operations[name] for name in names if name != self.name]
        used = {
            name for each in operations if not isinstance(each, Total) for name in each.operands
        }
        return [name for name in names if name in used or name == value]

    def _rows(self, witness: Witness) -> tuple[Row, Row]:
        row = self.solver.example(witness)
        higher = row.pop(self.raised)
        return row, row | {self.name: higher}

    def _add_order(self, name: str, direction: int) -> Iterator[Witness]:
        """Bounds the order of a pair. Gives the rows that refute a bound on the way."""
        graph, operation, twin = self.graph, self.graph.operations[name], self.twins[name]
        order = Order((twin, name))
        if isinstance(operation, Binary | Unary | Order):
            pairs = tuple((self.twins.get(each, each), each) for each in operation.operands)
            same = graph.constant(0.0)
            orders = [self.orders.get(each, same) for each in operation.operands]
            order = Trend((twin, name, *orders), operation, pairs)
        self.orders[name] = graph.add(order)
        for tried in (direction, -direction) if isinstance(operation, Cases | Total) else ():
            with suppress(Unsettled):
                if (witness := self._moving_against(name, tried)) is None:
                    graph.ranges[self.orders[name]] -= signs(-tried)
                    break
                yield witness
        graph.links.append(self.orders[name])

    def _moving_against(self, name: str, direction: int) -> Witness | None:
        operation = self.graph.operations[name]
        if isinstance(operation, Total):
            return self._total_against(name, operation, direction)
        is_unsettled = False
        for step in self._steps(name):
            try:
                if (witness := self._step_against(step, direction)) is not None:
                    return witness
            except Unsettled:
                is_unsettled = True
        if is_unsettled:
            raise Unsettled
        return None

    def _steps(self, name: str) -> Iterator[_Step]:
        lower, higher = self.graph.operations[name], self.graph.operations[self.twins[name]]
        assert isinstance(lower, Cases) and isinstance(higher, Cases)
        targets = higher.regions()
        index = BoxIndex([region.box for _, region in targets])
        for before, region in lower.regions():
            self.budget.spend(len(region.box))
            if not (values := region.box.get(self.name, PRESENT) & PRESENT):
                continue
            above_it = (
                PRESENT if values.texts else set_of([(above((hull(values) or LINE)[0]), LINE[1])])
            )
            for at in index.meeting(region.box | {self.raised: above_it}):
                self.budget.spend(2)
                after, other = targets[at]
                if after != before and (shared := region.shared_with(other)) is not None:
                    yield _Step(before, after, shared._replace(box=shared.box | self.rising))

    def _step_against(self, step: _Step, direction: int) -> Witness | None:
        graph, wrong = self.graph, signs(-direction)
        order = Order((step.after, step.before))
        if not order.forward(graph.ranges) & wrong:
            return None
        are_twins = self.twins.get(step.before) == step.after
        name = self.orders[step.before] if are_twins else graph.add(order)
        return self.solver.witness(step.region.where(Test(name, wrong)), self.budget)

    def _total_against(self, name: str, total: Total, direction: int) -> Witness | None:
        graph = self.graph
        members = [
            list(self._changes(each, direction)) for each in total.operands if each in self.twins
        ]
        losses = [each.region for member in members for each in member if each.amount < 0]
        if all(self.solver.witness(region, self.budget) is None for region in losses):
            return None
        ends = [hull(graph.ranges[each]) or LINE for each in total.operands]
        size = abs(total.start) + sum(max(-low, high) for low, high in ends)
        margin = 0.0 if name in graph.whole else rounding_error(size, len(ends))
        is_close = False
        for box in self._neighbours(total):
            if any(intersection(region.box, box) is not None for region in losses):
                net, lost = self._sums(members, box)
                falls = {net: set_of([(LINE[0], below(-margin))])}
                if (witness := self.solver.find([], box | falls, self.budget)) is not None:
                    return witness
                if margin:  # Where gains only just make up for losses, rounding decides.
                    tie = {net: set_of([(LINE[0], margin)]), lost: set_of([(LINE[0], below(0))])}
                    is_close = is_close or self.solver.find([], box | tie, self.budget) is not None
        if is_close:
            raise Unsettled
        return None

    def _changes(self, member: str, direction: int) -> Iterator[_Change]:
        for before, after, region in self._steps(member):
            old, new = (hull(self.graph.ranges[each]) or LINE for each in (before, after))
            yield _Change(direction * (new[0] - old[0]), region)

    def _neighbours(self, total: Total) -> Iterator[Possible]:
        """Boxes that are enough to look at: the input moves from one cell to the next."""
        graph = self.graph
        members = [graph.operations[each] for each in total.operands]
        tests = [test for each in members if isinstance(each, Cases) for test in each.tests()]
        if any(test.input in self.twins and test.input != self.name for test in tests):
            yield self.rising  # A derived value has no cells that follow each other.
            return
        cells = [ValueSet.of([level]) for level in self.column.levels]
        if self.column.type != "text":
            cuts = {cut for test in tests if test.input == self.name for cut in test.values.cuts}
            cells = runs_between(sorted(cuts))
        real = [
            cell for cell in cells if graph.tightened(self.name, cell & graph.ranges[self.name])
        ]
        for lower, higher in pairwise(real):
            yield self.rising | {self.name: lower, self.raised: higher}

    def _sums(self, members: list[list[_Change]], box: Possible) -> tuple[str, str]:
        """The variables for the sum of the members' changes in a box, and of their losses."""
        graph, zero = self.graph, self.graph.constant(0.0)
        net, lost = [zero], [zero]
        for changes in members:
            self.budget.spend(len(changes))
            inside = [each for each in changes if intersection(each.region.box, box) is not None]
            for terms, kept in (
                (net, inside),
                (lost, [each for each in inside if each.amount < 0]),
            ):
                lines: list[CaseLine] = [
                    (0, all_of([*map(Test, r.box, r.box.values()), *r.tests]), graph.constant(n))
                    for n, r in kept
                ]
                if lines:
                    terms.append(graph.cases([*lines, (0, None, zero)]))
        return graph.add(Total(tuple(net), 0.0)), graph.add(Total(tuple(lost), 0.0))
