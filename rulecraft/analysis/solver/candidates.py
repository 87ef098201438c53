"""The values to try for an input, with those first that a person would write in an example."""

import math
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from rulecraft.analysis.regions import example_value
from rulecraft.analysis.solver.graph import Graph, point_of
from rulecraft.analysis.solver.intervals import Interval, Point, above, by_sign, runs_of, set_of
from rulecraft.analysis.solver.operations import Binary
from rulecraft.analysis.solver.problem import Problem, State
from rulecraft.analysis.solver.texts import texts_meeting
from rulecraft.ir.phrasing import within
from rulecraft.ir.values import PRESENT, ValueSet, position_of

_RUNS_TRIED = 4
_ROUND_NUMBERS_TRIED = 4
# Working back from one result leaves a few doubles, of which only one or two may give it.
_NARROW_RUN = 12
_TEXTS_TRIED = 3
_MODERATE = set_of([(-1e15, 1e15)])
_SIZES = (1e3, 1e4, 1e5, 1e6, 1e9, -1e3, -1e6)


def candidates(problem: Problem, state: State, name: str, usual: float) -> list[Point]:
    """Members of the input's set. An operand of arithmetic is `usual` if it can be."""
    graph, values = problem.graph, state[name]
    column = graph.inputs[name]
    found: list[Point]
    if column.type == "text":
        found = [*_texts(problem, state, name)]
    else:
        runs = by_sign(runs_of(values))
        chosen = dict.fromkeys([*runs[-_RUNS_TRIED:], *runs[:_RUNS_TRIED]])
        is_operand = any(isinstance(problem.operations[n], Binary) for n in problem.users[name])
        numbers = sorted(chain.from_iterable(map(_numbers_in, chosen)), key=_oddness)
        if column.type != "number":
            plain = position_of(example_value(column, PRESENT) or False)
            numbers = sorted(filter(float.is_integer, numbers), key=lambda day: abs(day - plain))
            usual = plain
        found = [usual if is_operand else _example(graph, name, values), *numbers]
    found += [*cells_of(graph, name, values), None]
    return [point for point in dict.fromkeys(found) if point in values]


def _texts(problem: Problem, state: State, name: str) -> Iterator[Point]:
    column, values = problem.graph.inputs[name], state[name]
    demands = problem.demands_on(name, state)
    suitable = (level for level in column.levels if all(d.is_met_by(level) for d in demands))
    yield from islice((level for level in suitable if level in values), _TEXTS_TRIED)
    if demands and values.base:
        built = (text for text in texts_meeting(demands) if text in values)
        yield from islice(built, _TEXTS_TRIED)
    yield point_of(example_value(column, values))
    # It may have to equal another text or hold it, or else differ from it.
    others = [text for text in problem.settled_inputs(state).values() if isinstance(text, str)]
    yield from [*others, *(f"{text} 2" for text in others), *sorted(values.texts)[:_TEXTS_TRIED]]


def _numbers_in(run: Interval) -> Iterator[float]:
    low, high = run
    yield from islice(_round_numbers(low, high), _ROUND_NUMBERS_TRIED)
    yield from (size for size in _SIZES if low <= size <= high)
    if math.isfinite(middle := low / 2 + high / 2):
        yield middle
    doubles = [low]
    while doubles[-1] < high and len(doubles) < _NARROW_RUN:
        doubles.append(above(doubles[-1]))
    yield from doubles if doubles[-1] == high else run


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """Those next to either end, with ever more decimals."""
    for decimals in range(13):
        scale = 10**decimals
        for step in (0, 1):
            near = []
            if abs(low) < 1e15:
                near.append((math.ceil(low * scale) + step) / scale)
            if abs(high) < 1e15:
                near.append((math.floor(high * scale) - step) / scale)
            yield from (number for number in near if low <= number <= high)


def _oddness(number: float) -> tuple[bool, bool, int, bool]:
    """Zero comes after whole numbers, since it makes a ratio missing."""
    digits = 0 if number.is_integer() and abs(number) < 1e15 else len(repr(number))
    return not 1e-15 < abs(number) < 1e15 and number != 0, number < 0, digits, number == 0


def cells_of(graph: Graph, name: str, values: ValueSet) -> list[Point]:
    """A present member of the set from each part into which other models' tests cut the input."""
    column, tested = graph.inputs[name], graph.tested.get(name, ())
    if column.type == "text":
        listed = sorted({text for each in tested for text in each.texts})
        parts = [ValueSet.of([text]) for text in listed] + [PRESENT - ValueSet.of(listed)]
    else:
        parts = runs_between(sorted({cut for each in tested for cut in each.cuts}))
    inside = (graph.tightened(name, part & values) for part in parts)
    return [_example(graph, name, part) for part in inside if part]


def _example(graph: Graph, name: str, values: ValueSet) -> Point:
    column = graph.inputs[name]
    if column.type in ("date", "boolean"):
        values = ValueSet.from_cuts(values.base, values.cuts, column.type)
    elif column.type == "number" and values & _MODERATE:
        # An example stays near a bound, and narrowing leaves bounds next to the infinities.
        simpler = example_value(column, within(values, _MODERATE))
        if simpler in values:
            return point_of(simpler)
    return point_of(example_value(column, values))


def runs_between(cuts: list[float]) -> list[ValueSet]:
    """The sets into which sorted cuts divide the present values."""
    if not cuts:
        return [PRESENT]
    inner = [ValueSet(False, (low, high)) for low, high in pairwise(cuts)]
    return [ValueSet(True, (cuts[0],)), *inner, ValueSet(False, (cuts[-1],))]
