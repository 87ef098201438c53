"""The values at the edge of one test, where a wrong translation of it would show."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rulecraft.analysis.solver.graph import Graph
from rulecraft.analysis.solver.intervals import above, below, hull, member_of, only, set_of
from rulecraft.analysis.solver.operations import Binary, Order, Total, Unary
from rulecraft.analysis.solver.texts import Pattern
from rulecraft.ir import Input, Value
from rulecraft.ir.logic import Test
from rulecraft.ir.phrasing import cut_literal
from rulecraft.ir.values import DOMAINS, MISSING, ValueSet, after, before, position_of, value_at

_HIRAGANA, _KATAKANA = range(0x3041, 0x3097), range(0x30A1, 0x30F7)
_OTHER_KANA = dict(zip([*_HIRAGANA, *_KATAKANA], [*_KATAKANA, *_HIRAGANA], strict=True))
_WILDCARDS = str.maketrans("%_*?.", "xxxxx")
_FRACTIONS = ((-1.9, -1.1), (1.1, 1.9))
_MOST_FUNCTIONS = 50
_NEAR = (0.05, 0.01)  # As shares of the threshold.


class Edge(NamedTuple):
    """A variable is to lie in this set. For an input, `cells` has the very cell to write."""

    variable: str
    values: ValueSet
    cells: dict[str, Value | None] | None = None


def input_edges(column: Input, values: ValueSet) -> list[Edge]:
    cells = _text_edges(column, values) if column.type == "text" else _ordered_edges(column, values)
    return [_edge(column.name, cell) for cell in cells]


def _edge(name: str, cell: Value | None) -> Edge:
    return Edge(
        name, MISSING if cell is None or cell != cell else ValueSet.of([cell]), {name: cell}
    )


def _text_edges(column: Input, values: ValueSet) -> list[Value | None]:
    listed = sorted(values.texts)
    known = next((level for level in column.levels if level not in values.texts), "")
    look_alikes = [other for text in listed[:3] for other in _look_alikes(text)]
    return list(dict.fromkeys([None, "(unseen)", known, *look_alikes, *listed]))


def _ordered_edges(column: Input, values: ValueSet) -> list[Value | None]:
    kind = column.type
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


def derived_edges(graph: Graph, test: Test) -> list[Edge]:
    """No row may give a derived value exactly, so each side is also asked for more loosely."""
    name, possible = test.input, graph.ranges[test.input]
    sets = [MISSING, *(ValueSet.of([text]) for text in sorted(test.values.texts))]
    if test.values.texts:
        sets.append(~ValueSet.of(test.values.texts) - MISSING)
    is_sum = name not in graph.whole and any(
        isinstance(graph.operations.get(each), Total) for each in graph.under([name])
    )
    for cut in test.values.cuts:
        literal = position_of(cut_literal(cut, "number")[0])
        for side in _sides(literal):
            sets.append(side := graph.tightened(name, side & possible))
            if (ends := hull(side)) is not None:
                nearest = min(ends, key=lambda end: abs(end - literal))
                reaches = [share * (abs(nearest) or 1.0) for share in _NEAR]
                sets += [side & set_of([(nearest - each, nearest + each)]) for each in reaches]
                if not is_sum:  # Hitting one double with a sum of trees is a lottery.
                    sets.append(only(nearest))
    return [Edge(name, values) for values in dict.fromkeys(sets) if values & possible]


def _sides(threshold: float) -> Iterator[ValueSet]:
    yield set_of([(-math.inf, below(threshold))])
    yield only(threshold)
    yield set_of([(above(threshold), math.inf)])


def function_edges(graph: Graph, names: Iterable[str]) -> list[Edge]:
    """Both cases of each `min`, `max`, `abs`, `floor` and `ceil` on the way to these variables."""

    def operands(name: str) -> tuple[str, ...]:
        operation = graph.operations[name]
        return operation.operands if isinstance(operation, Binary | Unary | Order) else ()

    edges = []
    for name in graph.cone(names, operands)[-_MOST_FUNCTIONS:]:
        match graph.operations.get(name):
            case Binary((left, right), "min" | "max"):
                sides = (graph.comparison(left, op, right) for op in ("<", ">"))
                edges += [Edge(side.input, side.values) for side in sides]
            case Unary((argument,), "abs" | "floor" | "ceil"):
                edges += [Edge(argument, set_of([run])) for run in _FRACTIONS]
    return edges


def pattern_edges(graph: Graph, name: str) -> list[Edge]:
    """For a text test on an input: its part in each place, and texts that `LIKE` would confuse."""
    pattern = graph.operations[name]
    if not isinstance(pattern, Pattern) or pattern.operands[0] not in graph.inputs:
        return []
    text, part = pattern.operands
    known = None if graph.inputs_under(part) else member_of(graph.ranges[part])
    if not isinstance(known, str):
        return []
    cells = [known, f"{known}z", f"z{known}", f"z{known}z", known[:-1], known[1:], ""]
    cells += [known.translate(_WILDCARDS), *_look_alikes(known)]
    return [_edge(text, cell) for cell in [None, *dict.fromkeys(cells)]]
