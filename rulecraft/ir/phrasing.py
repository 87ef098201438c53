"""From value sets back to the shortest conditions that say the same."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import Literal

from rulecraft.ir.logic import AllOf, Formula, Test
from rulecraft.ir.nodes import (
    And,
    Between,
    Compare,
    Condition,
    In,
    Inline,
    Input,
    InputType,
    IsMissing,
    Not,
    Or,
    Relation,
    TextTest,
    Value,
)
from rulecraft.ir.values import DOMAINS, ValueSet, after, value_at


def condition_of(formula: Formula, inputs: Mapping[str, Input]) -> Condition:
    if isinstance(formula, Test):
        return condition_for(inputs[formula.input], formula.values)
    parts = [condition_of(part, inputs) for part in formula.parts]
    return conjunction(parts) if isinstance(formula, AllOf) else disjunction(parts)


def conjunction(parts: Iterable[Condition]) -> Condition:
    flat = [p for part in parts for p in (part.parts if isinstance(part, And) else (part,))]
    return flat[0] if len(flat) == 1 else And(tuple(flat))


def disjunction(parts: Iterable[Condition]) -> Condition:
    flat = [p for part in parts for p in (part.parts if isinstance(part, Or) else (part,))]
    return flat[0] if len(flat) == 1 else Or(tuple(flat))


def condition_for(column: Input, values: ValueSet) -> Condition:
    """A condition that holds for exactly these values. Its literals are finite."""
    name = column.name
    parts: list[Condition]
    if values.texts:
        parts = [_membership(name, _in_order(values.texts, column), negated=values.base)]
    elif (
        values.cuts
        and isinstance(name, Inline)
        and isinstance(name.expression, Relation | TextTest)
    ):
        holds = Compare(name, "=", True)  # Such a test is never missing.
        return Not(holds) if values.base else holds
    elif values.cuts:
        parts = _ordered_parts(name, column.type, values)
    else:
        parts = [IsMissing(name, negated=True)] if values.base else []
    if values.missing:
        parts.append(IsMissing(name))
    if not parts:
        return And((IsMissing(name), IsMissing(name, negated=True)))
    return parts[0] if len(parts) == 1 else Or(tuple(parts))


def _in_order(texts: frozenset[str], column: Input) -> list[str]:
    if not column.ordered:
        return sorted(texts)
    return [level for level in column.levels if level in texts] + sorted(texts - {*column.levels})


def within(values: ValueSet, possible: ValueSet) -> ValueSet:
    """The simplest set that agrees with `values` on all that is `possible`."""
    if values.texts or possible.texts:
        inside = values & possible
        # Of the two sides at least one is a finite list, and a positive list reads best.
        return inside if not inside.base else (values | ~possible).with_missing(inside.missing)
    # A run that holds no possible value may join its neighbours, which drops cuts.
    base, cuts, last = None, [], False
    edges: list[float | None] = [None, *values.cuts, None]
    for index in range(len(edges) - 1):
        if not _meets(possible, edges[index], edges[index + 1]):
            continue
        member = values.base != (index % 2 == 1)
        if base is None:
            base = member
        elif member != last:
            cuts.append(values.cuts[index - 1])
        last = member
    return ValueSet(bool(base), tuple(cuts), missing=values.missing and possible.missing)


def _meets(values: ValueSet, above: float | None, upto: float | None) -> bool:
    last = len(values.cuts) if upto is None else bisect_left(values.cuts, upto)
    has_inner_cut = last > 0 and (above is None or values.cuts[last - 1] > above)
    return has_inner_cut or values.base != (last % 2 == 1)


def _membership(name: str, listed: Iterable[Value], negated: bool) -> Condition:
    values = tuple(listed)
    if len(values) == 1:
        return Compare(name, "!=" if negated else "=", values[0])
    return In(name, values, negated)


def _ordered_parts(name: str, kind: InputType, values: ValueSet) -> list[Condition]:
    if kind == "boolean":
        return [Compare(name, "=", not values.base)]
    if len(values.cuts) == 1:
        cut = values.cuts[0]
        return [_range(name, kind, None, cut) if values.base else _range(name, kind, cut, None)]
    points, ranges = _points_and_ranges(values, kind)
    if ranges:
        holes, gaps = _points_and_ranges(~values, kind)
        if not gaps:
            return [_membership(name, holes, negated=True)]
    parts = [_range(name, kind, above, upto) for above, upto in ranges]
    return [_membership(name, points, negated=False), *parts] if points else parts


def _points_and_ranges(
    values: ValueSet, kind: InputType
) -> tuple[list[Value], list[tuple[float | None, float | None]]]:
    points, ranges = [], []
    for above, upto in values.spans():
        if above is not None and upto == after(above, kind) and upto != DOMAINS[kind][1]:
            points.append(value_at(after(above, kind), kind))
        else:
            ranges.append((above, upto))
    return points, ranges


def _range(name: str, kind: InputType, above: float | None, upto: float | None) -> Condition:
    if upto is None and above is not None:
        low, cut_is_above = cut_literal(above, kind)
        return Compare(name, ">" if cut_is_above else ">=", low)
    assert upto is not None
    high, cut_is_above = cut_literal(upto, kind)
    high_op: Literal["<", "<="] = "<=" if cut_is_above else "<"
    if above is None:
        return Compare(name, high_op, high)
    low, cut_is_above = cut_literal(above, kind)
    return Between(name, low, "<" if cut_is_above else "<=", high_op, high)


def cut_literal(cut: float, kind: InputType) -> tuple[Value, bool]:
    """The shorter of the two values that touch a cut, and whether the cut lies above it.

    `x <= 2.9999999999999996` and `x < 3` are one test, and people prefer the second.
    """
    if kind != "number":
        return value_at(cut, kind), True
    digits = len(repr(cut))
    if digits > 15 or cut == -math.inf or cut == -5e-324:
        following = after(cut, kind)
        if cut == -math.inf or (following != math.inf and len(repr(following)) < digits - 1):
            return following, False
    return cut, True
