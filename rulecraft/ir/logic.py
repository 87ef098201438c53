"""What a condition means: `and` and `or` over value sets, with no `not` and no third value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from rulecraft.ir.nodes import (
    And,
    Atom,
    Between,
    Compare,
    Condition,
    In,
    Line,
    Node,
    Not,
    Or,
    Value,
)
from rulecraft.ir.values import MISSING, PRESENT, ValueSet, before, position_of, type_of, union


class Test(Node, frozen=True):
    """Holds when the input's value is in the set."""

    __test__ = False  # Keeps pytest from collecting it.

    input: str
    values: ValueSet


class AllOf(Node, frozen=True):
    parts: tuple[Formula, ...]


class AnyOf(Node, frozen=True):
    parts: tuple[Formula, ...]


Formula = Test | AllOf | AnyOf


def formula_of(condition: Condition) -> Formula:
    """The normal form. A condition on one input, however it is written, becomes one `Test`."""
    if isinstance(condition, And):
        return all_of(map(formula_of, condition.parts))
    if isinstance(condition, Or):
        return any_of(map(formula_of, condition.parts))
    if isinstance(condition, Not):
        return negation(formula_of(condition.part))
    return Test(condition.input, values_of(condition))


def values_of(atom: Atom) -> ValueSet:
    if isinstance(atom, Compare):
        if atom.op in ("=", "!="):
            equal = ValueSet.of([atom.value])
            return equal if atom.op == "=" else PRESENT - equal
        return _bounded(atom.op[0] == "<", atom.op in ("<=", ">"), atom.value)
    if isinstance(atom, Between):
        above = _bounded(False, atom.low_op == "<", atom.low)
        return above & _bounded(True, atom.high_op == "<=", atom.high)
    if isinstance(atom, In):
        listed = ValueSet.of(atom.values)
        return PRESENT - listed if atom.negated else listed
    return PRESENT if atom.negated else MISSING


def _bounded(lower_side: bool, cut_above_value: bool, value: Value) -> ValueSet:
    if cut_above_value and type(value) is float:  # Nearly every learned test.
        return ValueSet(lower_side, (value + 0.0,))
    kind, position = type_of(value), position_of(value)
    cut = position if cut_above_value else before(position, kind)
    return ValueSet.from_cuts(lower_side, [cut], kind)


def negation(formula: Formula) -> Formula:
    if isinstance(formula, Test):
        return Test(formula.input, ~formula.values)
    parts = tuple(map(negation, formula.parts))
    return AnyOf(parts) if isinstance(formula, AllOf) else AllOf(parts)


def all_of(parts: Iterable[Formula]) -> Formula:
    """The conjunction, with one test per input. `AllOf(())` always holds."""
    return _joined(parts, AllOf)


def any_of(parts: Iterable[Formula]) -> Formula:
    """The disjunction, with one test per input. `AnyOf(())` never holds."""
    return _joined(parts, AnyOf)


def _joined(parts: Iterable[Formula], kind: type[AllOf] | type[AnyOf]) -> Formula:
    sets: dict[str, list[ValueSet]] = {}
    order: list[Formula] = []
    for part in parts:
        for piece in part.parts if isinstance(part, kind) else (part,):
            if not isinstance(piece, Test):
                order.append(piece)
            elif piece.input in sets:
                sets[piece.input].append(piece.values)
            else:
                sets[piece.input] = [piece.values]
                order.append(piece)
    merged = [
        Test(piece.input, _merged(sets[piece.input], kind is AllOf))
        if isinstance(piece, Test)
        else piece
        for piece in order
    ]
    return merged[0] if len(merged) == 1 else kind(tuple(merged))


def _merged(sets: list[ValueSet], intersect: bool) -> ValueSet:
    if len(sets) == 1:
        return sets[0]
    return ~union([~values for values in sets]) if intersect else union(sets)


def run_key(line: Line) -> str | int:
    """For `groupby`: equal for lines that test one and the same input."""
    formula = None if line.condition is None else formula_of(line.condition)
    return formula.input if isinstance(formula, Test) else id(line)


def tests_in(formula: Formula) -> Iterator[Test]:
    if isinstance(formula, Test):
        yield formula
    else:
        for part in formula.parts:
            yield from tests_in(part)


def atoms_in(condition: Condition) -> Iterator[Atom]:
    if isinstance(condition, And | Or):
        for part in condition.parts:
            yield from atoms_in(part)
    elif isinstance(condition, Not):
        yield from atoms_in(condition.part)
    else:
        yield condition
