"""Rows built from the rules: one that reaches each rule, and several at the edge of each test.

Sampled rows almost never sit on a threshold, which is where exporters go wrong.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from rulecraft.analysis.edges import Edge, derived_edges, function_edges, input_edges, pattern_edges
from rulecraft.analysis.places import Place, Region, Source, places_of
from rulecraft.analysis.regions import Budget, OutOfBudget, example_value
from rulecraft.analysis.solver import Solver, Witness
from rulecraft.analysis.solver.cases import Cases
from rulecraft.analysis.solver.graph import Graph
from rulecraft.analysis.solver.intervals import only
from rulecraft.analysis.solver.scopes import Translation
from rulecraft.compiler import executable
from rulecraft.ir import Block, Choice, InputType, Model, RawScore, Use, Value
from rulecraft.ir.logic import AllOf, Formula, Test, all_of, negation, tests_in
from rulecraft.ir.reading import read_value
from rulecraft.ir.values import PRESENT, ValueSet
from rulecraft.ir.walk import blocks_of, results_of, uses_in, walk

Row = dict[str, Value | None]

_MOST_ROWS = 100_000
_FEWEST_ROWS = 1_000
# Bounds rows x trees and rows x inputs, which is what every target's time goes by.
_MOST_WORK = 3_000_000
_LINES_PER_TREE = 10  # A long policy counts as a tree for every so many lines that a row meets.
_STEPS_PER_SEARCH = 20_000
_USUAL_ROWS_PER_LINE = 4
# A row for a derived value takes a longer search. These bound one, and all of them together.
_STEPS_PER_DERIVED_SEARCH = 1_000_000
_STEPS_FOR_DERIVED = 12_000_000
_ROWS_PER_CALCULATION = 4
_ROWS_PER_MARKER = 6
# Mostly whole numbers that do not divide each other, which is what shows an integer division.
_OPERANDS: dict[InputType, list[Value | None]] = {
    "number": [3.0, 7.0, 41.0, 100.0, 2500.0, 65537.0, -11.0],
    "date": [date(2019, 12, 31), date(2020, 2, 29), date(2024, 3, 31), date(1969, 7, 20)],
}
_AWKWARD_OPERANDS = [None, 0.0, -7.0, 2.5, -0.1]


@dataclass(frozen=True)
class Boundary:
    rows: list[Row]
    tests: int  # Lines with a condition.
    tests_probed: int
    sampled: bool  # Whether the limit left some rows out.
    # Rows with a cell as the input records it: a missing marker or another spelling. Such a cell
    # may be a text whatever the input's type.
    marked_rows: Sequence[Row] = ()


def boundary_rows(model: Model, limit: int | None = None) -> Boundary:
    """At most `limit` rows, each with every input. The same model always gives the same rows."""
    model = executable(model)
    blocks = _all_blocks(model)
    if limit is None:
        scans = sum(map(_lines_met, blocks)) // _LINES_PER_TREE
        work = max(len(blocks), len(model.inputs), scans)
        limit = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_WORK // work))
    builder = _RowBuilder(model)
    has_test = [line.condition is not None for block in blocks for _, line in walk(block)]
    share = min(1.0, limit / (_USUAL_ROWS_PER_LINE * len(has_test)))

    def sample(places: Iterator[Place], keeps_few: bool) -> list[Place]:
        found = list(places)
        if share < 1 and not (keeps_few and len(found) * _USUAL_ROWS_PER_LINE < limit / 2):
            found = [place for place in found if builder.random.random() < share]
        builder.learn_fillers(found)
        builder.random.shuffle(found)
        return found

    # The rules come first: the models whose values they test may be a thousand times their size.
    inner = _let_blocks(model)
    places = sample(_places(builder.source, None), keeps_few=bool(inner))
    places += sample((p for block in inner for p in places_of(block, builder.source)), False)
    rows: list[Row] = []
    probed = 0
    for place in places:
        rows += builder.rows_at(place)
        probed += place.formula is not None
        if len(rows) > limit:
            break
    is_sample, rows = share < 1 or len(rows) > limit, rows[:limit]
    return Boundary(rows, sum(has_test), probed, is_sample, builder.marked(rows)[:limit])


def _all_blocks(model: Model) -> list[Block]:
    used = [block for use in uses_in(model) for block in blocks_of(use.model)]
    return [*blocks_of(model), *used, *_let_blocks(model)]


def _let_blocks(model: Model) -> list[Block]:
    """Those of the other models whose values the rules use."""
    blocks: dict[int, Block] = {}
    for let in model.lets:
        if isinstance(let.expression, Choice):
            blocks[id(let.expression.block)] = let.expression.block
        elif isinstance(let.expression, RawScore):
            blocks |= {id(each.block): each.block for each in let.expression.ensemble.members}
    return list(blocks.values())


def _lines_met(block: Block) -> int:
    """How many lines a row has met on its way to a line, on average."""
    met, counts = [0], []
    for depth, _ in walk(block):
        met[depth:] = [met[min(depth, len(met) - 1)] + 1]
        counts.append(met[-1])
    return sum(counts) // len(counts)


def _places(source: Source, caller: Place | None) -> Iterator[Place]:
    for block in blocks_of(source.model):
        for place in places_of(block, source, caller):
            yield place
            if isinstance(place.line.then, Use):  # In the executable form, of an ensemble.
                yield from _places(source._replace(model=place.line.then.model), place)


class _RowBuilder:
    def __init__(self, model: Model) -> None:
        self.graph = graph = Graph(model.inputs)
        self.translation = Translation(graph, model, {})
        self.source = Source(model, names_in=lambda _: self.translation.names)
        self.solver = Solver(graph)
        self.random = random.Random(0)
        self.fillers = {name: [value] for name, value in self.solver.plain_row.items()}
        self.examples: dict[tuple[str, ValueSet], Value | None] = {}
        self.steps_for_derived = _STEPS_FOR_DERIVED
        computed = (each for each in graph.operations.values() if not isinstance(each, Cases))
        self.operands = {name for each in computed for name in each.operands} & graph.inputs.keys()
        for name in self.operands:
            self.fillers[name] += _OPERANDS.get(graph.inputs[name].type, [])

    def learn_fillers(self, places: list[Place]) -> None:
        """Free inputs take varied ordinary values, so that a row also exercises other trees."""
        for place in places:
            for test in tests_in(place.formula) if place.formula is not None else ():
                for side in (test.values & PRESENT, PRESENT - test.values):
                    if side and not (side.texts and side.base) and test.input in self.fillers:
                        self.fillers[test.input].append(self._example(test.input, side))

    def rows_at(self, place: Place) -> Iterator[Row]:
        if place.is_rule and (witness := self._witness(place.region)) is not None:
            yield self._row(witness)
            yield from self._calculation_rows(place, witness)
        for test, others in self._tests_of(place.formula) if place.formula is not None else ():
            for name, values, cell in self._edges(test):
                pinned = place.arriving.where(Test(name, values))
                witness = self._witness(pinned.where(all_of(others))) if others else None
                if (witness := witness or self._witness(pinned)) is not None:
                    yield self._row(witness, cell)

    def _tests_of(self, formula: Formula) -> Iterator[tuple[Test, tuple[Formula, ...]]]:
        """`_sensitised`, which goes on into the conditions that lets and comparisons hold."""
        pending, seen = list(_sensitised(formula, ()))[::-1], set[str]()
        while pending:
            test, others = pending.pop()
            yield test, others
            operation = self.graph.operations.get(test.input)
            if (
                isinstance(operation, Cases)
                and len(operation.lines) == 2
                and test.input not in seen
            ):
                seen.add(test.input)
                pending += _sensitised(operation.lines[0][0] or all_of([]), others)

    def _edges(self, test: Test) -> list[Edge]:
        if (column := self.graph.inputs.get(test.input)) is not None:
            return input_edges(column, test.values)
        edges = derived_edges(self.graph, test) + pattern_edges(self.graph, test.input)
        return edges + function_edges(self.graph, [test.input])

    def _calculation_rows(self, rule: Place, witness: Witness) -> Iterator[Row]:
        """More rows for a rule that computes something, with varied and awkward operands."""
        results = [self.translation.variable(each) for each in results_of(rule.line)]
        names = frozenset[str]().union(*map(self.graph.inputs_under, results))
        for _ in range(_ROWS_PER_CALCULATION if names else 0):
            yield self._row(witness)
        edges = function_edges(self.graph, results)
        for name in sorted(names & self.operands):
            is_number = self.graph.inputs[name].type == "number"
            edges += [
                Edge(name, only(each)) for each in (_AWKWARD_OPERANDS if is_number else [None])
            ]
        for name, values, _ in edges:
            if (found := self._witness(rule.region.where(Test(name, values)))) is not None:
                yield self._row(found)

    def marked(self, rows: list[Row]) -> list[Row]:
        """Each recorded cell, in some of the rows that hold what it stands for."""
        marked = []
        for name, column in self.graph.inputs.items():
            for cell in (*column.missing, *dict(column.spellings)):
                value = read_value(column, cell)
                alike = [row for row in rows if row[name] == value] or rows
                chosen = self.random.sample(alike, min(len(alike), _ROWS_PER_MARKER))
                marked += [row | {name: cell} for row in chosen]
        return marked

    def _row(self, witness: Witness, cells: Row | None = None) -> Row:
        draw, fixed = self.random.random, {**witness.solved, **(cells or {})}
        row = {name: values[int(draw() * len(values))] for name, values in self.fillers.items()}
        box = self.solver.bounds(witness.box) if self.graph.unread else witness.box
        for name, values in box.items():
            if name in row and name not in fixed:
                row[name] = self._example(name, values)
        return row | fixed

    def _example(self, name: str, values: ValueSet) -> Value | None:
        found = self.examples.get((name, values))
        if found is None:
            found = self.examples[name, values] = example_value(self.graph.inputs[name], values)
        return found

    def _witness(self, region: Region) -> Witness | None:
        extra = (
            min(self.steps_for_derived, _STEPS_PER_DERIVED_SEARCH) if self.graph.operations else 0
        )
        budget = Budget(_STEPS_PER_SEARCH + extra)
        try:
            return self.solver.witness(region, budget)
        except OutOfBudget:  # Costs one row; the coverage that is reported is measured.
            return None
        finally:
            self.steps_for_derived -= max(0, extra - budget.steps)


def _sensitised(
    formula: Formula, others: tuple[Formula, ...]
) -> Iterator[tuple[Test, tuple[Formula, ...]]]:
    """Each test of a formula, with what the rest must do for that test to settle it."""
    if isinstance(formula, Test):
        yield formula, others
        return
    neutral = [part if isinstance(formula, AllOf) else negation(part) for part in formula.parts]
    for index, part in enumerate(formula.parts):
        yield from _sensitised(part, (*others, *neutral[:index], *neutral[index + 1 :]))
