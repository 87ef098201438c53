"""The rows that two rules share, as conditions that a person can read."""

from collections.abc import Mapping
from contextlib import suppress

from rulecraft.analysis.diff.result import Change, Side
from rulecraft.analysis.places import Place, Region
from rulecraft.analysis.regions import Budget, OutOfBudget, example_row, find_region
from rulecraft.ir import Input, Or, Use, Value
from rulecraft.ir.logic import AllOf, AnyOf, Formula, Test, all_of, any_of, negation, tests_in
from rulecraft.ir.paths import Possible
from rulecraft.ir.phrasing import condition_for, condition_of
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.values import EVERYTHING
from rulecraft.runtime.reference import decide

_ALWAYS, _NEVER = AllOf(()), AnyOf(())
_MOST_ROUNDS, _FEW_FORMULAS, _TIDYING_STEPS = 8, 10, 20_000


def describe(
    old: Place,
    new: Place,
    needed: dict[str, Value | None] | None,
    inputs: Mapping[str, Input],
    rows: int | None,
) -> Change:
    """`needed` holds the values that put a row in the region and show the change."""
    shared = old.region.shared_with(new.region)
    assert shared is not None  # Some row is known to lie in both.
    box, rest = _simplified(shared)
    where = [condition_for(inputs[name], values) for name, values in box.items()]
    unless = []
    for formula in rest:
        # The failure of a plain condition reads badly, with "or missing" on every test.
        passes_missing = [test.values.missing for test in tests_in(formula)]
        if 2 * sum(passes_missing) >= len(passes_missing):
            unless.append(spell_condition(condition_of(negation(formula), inputs)))
        else:
            where.append(condition_of(formula, inputs))
    alone = len(where) + len(unless) == 1
    spelled = [
        f"({spell_condition(each)})"
        if isinstance(each, Or) and not alone
        else spell_condition(each)
        for each in where
    ]
    example = None
    if needed is not None:
        example = example_row(inputs.values(), {}) | needed
    sides = _side(old, example), _side(new, example)
    return Change(*sides, tuple(spelled), tuple(unless), example, tuple(needed or ()), rows)


def _side(rule: Place, row: dict[str, Value | None] | None) -> Side:
    value, shares, use = rule.value, rule.shares, rule.line.then
    if isinstance(use, Use) and row is not None:
        decision = decide(use.model, row)
        value = decision.value
        shares = dict(zip(use.model.target.classes, decision.probabilities or (), strict=True))
    line = rule.line.number if rule.name else None
    return Side(value, shares, rule.name, line, rule.source.file, isinstance(use, Use))


def _simplified(region: Region) -> tuple[Possible, list[Formula]]:
    """The same rows, with as much as possible moved into the box."""
    box, formulas = region.box, region.formulas()
    for _ in range(_MOST_ROUNDS):
        narrower = Region(box).where(all_of([_given(box, formula) for formula in formulas]))
        settled = narrower.box == box
        box, formulas = narrower.box, list(dict.fromkeys(narrower.tests))
        if settled:
            break
    bounds = {name: values for name, values in box.items() if values != EVERYTHING}
    return bounds, _needed(formulas, box) if len(formulas) <= _FEW_FORMULAS else formulas


def _needed(formulas: list[Formula], box: Possible) -> list[Formula]:
    """Without those that the others imply."""
    budget = Budget(_TIDYING_STEPS)
    with suppress(OutOfBudget):
        for formula in formulas[::-1]:
            others = [other for other in formulas if other is not formula]
            if find_region([*others, negation(formula)], box, budget) is None:
                formulas = others
    return formulas


def _given(box: Possible, formula: Formula) -> Formula:
    """The formula without the tests that the box settles."""
    if isinstance(formula, Test):
        known = box.get(formula.input, EVERYTHING)
        common = known & formula.values
        return _ALWAYS if common == known else formula if common else _NEVER
    parts = [_given(box, part) for part in formula.parts]
    if isinstance(formula, AllOf):
        return _NEVER if _NEVER in parts else all_of(parts)
    return _ALWAYS if _ALWAYS in parts else any_of(parts)
