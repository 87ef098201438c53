"""Rows built from the rules: one that reaches each rule, and several at the edge of each test.

Sampled rows almost never sit on a threshold, which is where exporters go wrong.
"""

import math
import random
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from rulecraft.analysis.places import Place, Region, Source, places_of
from rulecraft.analysis.regions import Budget, OutOfBudget, example_value
from rulecraft.compiler import executable
from rulecraft.ir import Block, Input, Model, Use, Value
from rulecraft.ir.logic import AllOf, Formula, Test, all_of, negation, tests_in
from rulecraft.ir.paths import Possible
from rulecraft.ir.phrasing import cut_literal
from rulecraft.ir.values import (
    DOMAINS,
    MISSING,
    PRESENT,
    ValueSet,
    after,
    before,
    position_of,
    value_at,
)
from rulecraft.ir.walk import blocks_of, inputs_by_name, uses_in, walk

Row = dict[str, Value | None]

_MOST_ROWS = 100_000
_FEWEST_ROWS = 1_000
# Bounds rows x trees and rows x inputs, which is what every target's time goes by.
_MOST_WORK = 3_000_000
_LINES_PER_TREE = 10  # A long policy counts as a tree for every so many lines that a row meets.
_STEPS_PER_SEARCH = 20_000
_USUAL_ROWS_PER_LINE = 4
_HIRAGANA, _KATAKANA = range(0x3041, 0x3097), range(0x30A1, 0x30F7)
_OTHER_KANA = dict(zip([*_HIRAGANA, *_KATAKANA], [*_KATAKANA, *_HIRAGANA], strict=True))


@dataclass(frozen=True)
class Boundary:
    rows: list[Row]
    tests: int  # Lines with a condition.
    tests_probed: int
    sampled: bool  # Whether the limit left some rows out.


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
    places = [p for p in _places(model, None) if share == 1 or builder.random.random() < share]
    builder.learn_fillers(places)
    builder.random.shuffle(places)

    rows: list[Row] = []
    probed = 0
    for place in places:
        rows += builder.rows_at(place)
        probed += place.formula is not None
        if len(rows) > limit:
            break
    return Boundary(rows[:limit], sum(has_test), probed, share < 1 or len(rows) > limit)


def _all_blocks(model: Model) -> list[Block]:
    return [*blocks_of(model), *(b for use in uses_in(model) for b in blocks_of(use.model))]


def _lines_met(block: Block) -> int:
    """How many lines a row has met on its way to a line, on average."""
    met, counts = [0], []
    for depth, _ in walk(block):
        met[depth:] = [met[min(depth, len(met) - 1)] + 1]
        counts.append(met[-1])
    return sum(counts) // len(counts)


def _places(model: Model, caller: Place | None) -> Iterator[Place]:
    for block in blocks_of(model):
        for place in places_of(block, Source(model), caller):
            yield place
            if isinstance(place.line.then, Use):  # In the executable form, of an ensemble.
                yield from _places(place.line.then.model, place)


class _RowBuilder:
    def __init__(self, model: Model) -> None:
        self.inputs = inputs_by_name(model)
        self.random = random.Random(0)
        self.fillers = {name: [example_value(c, PRESENT)] for name, c in self.inputs.items()}
        self.examples: dict[tuple[str, ValueSet], Value | None] = {}

    def learn_fillers(self, places: list[Place]) -> None:
        """Free inputs take varied ordinary values, so that a row also exercises other trees."""
        for place in places:
            for test in tests_in(place.formula) if place.formula is not None else ():
                for side in (test.values & PRESENT, PRESENT - test.values):
                    if side and not (side.texts and side.base):
                        self.fillers[test.input].append(self._example(test.input, side))

    def rows_at(self, place: Place) -> Iterator[Row]:
        if place.is_rule and (box := _witness(place.region)) is not None:
            yield self._row(box)
        for test, others in _sensitised(place.formula, ()) if place.formula is not None else ():
            name = test.input
            for value in _edge_values(self.inputs[name], test.values):
                only = MISSING if value is None or value != value else ValueSet.of([value])
                pinned = place.arriving.where(Test(name, only))
                box = _witness(pinned.where(all_of(others))) if others else None
                if (box := box or _witness(pinned)) is not None:
                    yield self._row(box, skip=name) | {name: value}

    def _row(self, region: Possible, skip: str | None = None) -> Row:
        return {
            name: self._example(name, region[name])
            if name in region and name != skip
            else self.random.choice(fillers)
            for name, fillers in self.fillers.items()
        }

    def _example(self, name: str, values: ValueSet) -> Value | None:
        if (name, values) not in self.examples:
            self.examples[name, values] = example_value(self.inputs[name], values)
        return self.examples[name, values]


def _witness(region: Region) -> Possible | None:
    try:
        return region.witness(Budget(_STEPS_PER_SEARCH))
    except OutOfBudget:  # Costs one row; the coverage that is reported is measured.
        return None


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


def _edge_values(column: Input, values: ValueSet) -> list[Value | None]:
    kind = column.type
    if kind == "text":
        listed = sorted(values.texts)
        known = next((level for level in column.levels if level not in values.texts), "")
        look_alikes = [other for text in listed[:3] for other in _look_alikes(text)]
        return list(dict.fromkeys([None, "(unseen)", known, *look_alikes, *listed]))
    lowest, highest = DOMAINS[kind]
    positions = [lowest, highest] if kind != "date" else []
    for cut in values.cuts:
        literal = position_of(cut_literal(cut, kind)[0])
        positions += [literal, before(literal, kind), after(literal, kind)]
    edges = [value_at(at, kind) for at in dict.fromkeys(positions) if lowest <= at <= highest]
    return [None, *([math.nan] if kind == "number" else []), *edges]


def _look_alikes(text: str) -> list[str]:
    """Spellings that some engine's default collation takes for the same text."""
    return [
        text.swapcase(),
        text + " ",
        text.translate(_OTHER_KANA),
        unicodedata.normalize("NFKC", text),
    ]
