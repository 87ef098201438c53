"""Each line of a model, with the exact set of rows that take it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from rulecraft.analysis.box_index import BoxIndex
from rulecraft.analysis.regions import Budget, example_value, find_region, intersection
from rulecraft.ir import (
    NO_DECISION,
    And,
    Block,
    Calculation,
    Condition,
    Input,
    Label,
    Line,
    Model,
    Not,
    Or,
    Outcome,
    Use,
    Value,
)
from rulecraft.ir.logic import AllOf, Formula, Test, formula_of, negation, tests_in
from rulecraft.ir.paths import Possible, arrivals, narrowed
from rulecraft.ir.values import EVERYTHING, MISSING, ValueSet
from rulecraft.ir.walk import walk

_STEPS_PER_RIVAL = 10
_MANY_RIVALS, _FIRST_HEEDED = 64, 8

_Row = Mapping[str, Value | None]


class _Rivals:
    """The earlier lines of a block whose failure is no box, such as `a and b`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.boxes: list[Possible] = []
        self.failures: list[Formula] = []

    @cached_property
    def index(self) -> BoxIndex:
        return BoxIndex(self.boxes)

    @cached_property
    def inputs(self) -> dict[str, Input]:
        names = {test.input for failure in self.failures for test in tests_in(failure)}
        return {column.name: column for column in self.model.inputs if column.name in names}


class Region(NamedTuple):
    """The rows in `box` that pass `tests`, and fail the first so many of each set of `rivals`.

    In a tree the box says it all. The box may be empty.
    """

    box: Possible
    tests: tuple[Formula, ...] = ()
    rivals: tuple[tuple[_Rivals, int], ...] = ()

    def where(self, formula: Formula | None) -> Region:
        parts = formula.parts if isinstance(formula, AllOf) else (formula,)
        tests = tuple(part for part in parts if part is not None and not isinstance(part, Test))
        return Region(narrowed(self.box, formula), self.tests + tests, self.rivals)

    def shared_with(self, other: Region) -> Region | None:
        """The rows in both; None where the boxes alone show that there are none."""
        box = intersection(self.box, other.box)
        if box is None:
            return None
        return Region(box, self.tests + other.tests, self.rivals + other.rivals)

    def formulas(self) -> list[Formula]:
        """All that a row in the box must also satisfy."""
        return [*self.tests, *self._failures(self.box)]

    def _failures(self, box: Possible) -> Iterator[Formula]:
        for rivals, count in self.rivals:
            yield from map(rivals.failures.__getitem__, rivals.index.meeting(box, count))

    def witness(self, budget: Budget) -> Possible | None:
        """A box that lies inside the region, or None if the region is empty."""
        if not all(self.box.values()):
            return None
        if not self.tests and not self.rivals:
            return self.box
        failures = list(islice(self._failures(self.box), _MANY_RIVALS + 1))
        if len(failures) > _MANY_RIVALS:
            return self._witness_among_many(budget)
        budget.spend(_STEPS_PER_RIVAL * len(failures))
        return find_region([*self.tests, *failures], self.box, budget)

    def _witness_among_many(self, budget: Budget) -> Possible | None:
        """Tries a row, adds the rivals that take it to the search, and repeats. Few are needed."""
        inputs = {name: c for rivals, _ in self.rivals for name, c in rivals.inputs.items()}
        heeded: list[Formula] = []
        while (box := find_region([*self.tests, *heeded], self.box, budget)) is not None:
            # A missing value fails most conditions, so it is the likeliest to get through.
            sets = {name: box.get(name, EVERYTHING) for name in inputs}
            row = {n: None if s.missing else example_value(inputs[n], s) for n, s in sets.items()}
            point = box | {n: MISSING if v is None else ValueSet.of([v]) for n, v in row.items()}
            budget.spend(_STEPS_PER_RIVAL * (len(inputs) + len(heeded)))
            taking = list(islice(self._taking(point, row, budget), _FIRST_HEEDED + len(heeded)))
            if not taking:
                return point
            heeded += taking
        return None

    def _taking(self, point: Possible, row: _Row, budget: Budget) -> Iterator[Formula]:
        for failure in self._failures(point):
            budget.spend(1)
            if not satisfies(row, failure):
                yield failure


def satisfies(row: _Row, formula: Formula) -> bool:
    if isinstance(formula, Test):
        return row[formula.input] in formula.values
    results = (satisfies(row, part) for part in formula.parts)
    return all(results) if isinstance(formula, AllOf) else any(results)


EVERYWHERE = Region({})


class Source(NamedTuple):
    """A model as it is reached from the top file, whose own `file` is None."""

    model: Model
    prefix: str = ""
    file: str | None = None
    # For a model, the variable behind each name that stands for another (see `solver.scopes`).
    names_in: Callable[[Model], Mapping[str, str]] | None = None

    def used_by(self, rule: Line, use: Use) -> Source:
        return Source(use.model, f"{self.prefix}{rule.name}.", use.path, self.names_in)

    @property
    def names(self) -> Mapping[str, str]:
        return {} if self.names_in is None else self.names_in(self.model)

    def formula(self, condition: Condition) -> Formula:
        return formula_of(_renamed(condition, self.names))


def _renamed(condition: Condition, names: Mapping[str, str]) -> Condition:
    if not names:
        return condition
    if isinstance(condition, And | Or):
        return replace(condition, parts=tuple(_renamed(part, names) for part in condition.parts))
    if isinstance(condition, Not):
        return Not(_renamed(condition.part, names))
    return replace(condition, input=names.get(condition.input, condition.input))


@dataclass(slots=True, eq=False)
class Place:
    line: Line
    source: Source
    formula: Formula | None
    parent: Place | None  # The line that opened this one's block, or that uses its file.
    arriving: Region  # At least the rows that get as far as this line.
    region: Region
    is_rule: bool  # Whether it decides. A gap counts as a rule, and so does `use` of an ensemble.

    @property
    def name(self) -> str | None:
        """The name under which every target reports the rule."""
        return self.source.prefix + self.line.name if self.line.name else None

    @property
    def entry(self) -> Region:
        """The rows that enter this line's block."""
        return EVERYWHERE if self.parent is None else self.parent.region

    @property
    def is_gap(self) -> bool:
        return self.line.then is NO_DECISION

    @property
    def value(self) -> Label | float | None:
        """The label or number that the line states. None if it has to be worked out."""
        then = self.line.then
        if isinstance(then, Calculation) and isinstance(then.value, str | int):
            return then.value
        return then.value if isinstance(then, Outcome) else None

    @property
    def shares(self) -> dict[Label, float]:
        """The probabilities above zero."""
        then, classes = self.line.then, self.source.model.target.classes
        if not isinstance(then, Outcome):
            return {}
        return {c: p for c, p in zip(classes, then.probabilities(classes), strict=True) if p}


def places_of(
    block: Block, source: Source, caller: Place | None = None, *, follow_uses: bool = True
) -> list[Place]:
    """Every line in reading order. A top block with no `otherwise` gets a last place, its gap."""
    places = []
    stack = [_places_in(_closed(block), source, caller)]
    while stack:
        for place in stack[-1]:
            places.append(place)
            then = place.line.then
            if isinstance(then, Block):
                stack.append(_places_in(then.lines, source, place))
                break
            if follow_uses and isinstance(then, Use) and isinstance(then.model.body, Block):
                places += places_of(then.model.body, source.used_by(place.line, then), place)
            else:
                place.is_rule = True
        else:
            stack.pop()
    return places


def rules_of(model: Model | Source) -> list[Place]:
    """The places that decide, those of used rules included. Each row takes exactly one.

    A bare ensemble is one nameless place that uses it.
    """
    source = model if isinstance(model, Source) else Source(model)
    body = source.model.body
    block = body if isinstance(body, Block) else Block((Line(None, Use("", source.model)),))
    return [place for place in places_of(block, source) if place.is_rule]


def _places_in(lines: Sequence[Line], source: Source, parent: Place | None) -> Iterator[Place]:
    box, tests, outer = EVERYWHERE if parent is None else parent.region
    own = _Rivals(source.model)
    tested = lines
    if names := source.names:
        tested = [
            line
            if line.condition is None
            else replace(line, condition=_renamed(line.condition, names))
            for line in lines
        ]
    for line, (_, formula, possible, is_settled) in zip(lines, arrivals(tested, box), strict=True):
        arriving = Region(possible, tests, (*outer, (own, len(own.boxes))) if own.boxes else outer)
        yield Place(line, source, formula, parent, arriving, arriving.where(formula), is_rule=False)
        if formula is not None and not is_settled:
            own.boxes.append(narrowed({}, formula))
            own.failures.append(negation(formula))


def _closed(block: Block) -> Sequence[Line]:
    if block.lines[-1].condition is None:
        return block.lines
    *_, (_, last) = walk(block)
    return *block.lines, Line(None, NO_DECISION, number=last.number)


def sources_of(model: Model | Source) -> list[Source]:
    """The model and each model that it uses, once, under the first line that uses it."""
    top = model if isinstance(model, Source) else Source(model)
    sources, seen = [top], {id(top.model)}
    for source in sources:
        if isinstance(source.model.body, Block):
            for _, line in walk(source.model.body):
                if isinstance(line.then, Use) and id(line.then.model) not in seen:
                    seen.add(id(line.then.model))
                    sources.append(source.used_by(line, line.then))
    return sources
