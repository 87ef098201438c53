"""The rows that two rules share, as conditions that a person can read."""

from contextlib import suppress
from dataclasses import replace

from rulecraft.analysis.diff.result import Change, Side
from rulecraft.analysis.diff.versions import ALWAYS, NEVER, Version, both, either, reason_of
from rulecraft.analysis.places import Place, Region
from rulecraft.analysis.regions import Budget, OutOfBudget, find_region
from rulecraft.analysis.solver import Solver, Witness
from rulecraft.ir import Model, Or, Outcome, Use, Value
from rulecraft.ir.logic import AllOf, Formula, Test, all_of, negation, tests_in
from rulecraft.ir.paths import Possible
from rulecraft.ir.phrasing import condition_for, condition_of
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.values import EVERYTHING
from rulecraft.runtime.reference import decide

_MOST_ROUNDS, _FEW_FORMULAS, _TIDYING_STEPS = 8, 10, 20_000


def describe(
    kind: str,
    old: Place,
    new: Place,
    versions: tuple[Version, Version],
    solver: Solver,
    witness: Witness | None,
    row: dict[str, Value | None] | None,
    is_exact: bool,
    rows: int | None,
) -> Change:
    """The example comes from the witness, or without one from the values in `row`."""
    needed = row if witness is None else solver.example(witness)
    example = None if needed is None else solver.plain_row | needed
    derived = solver.derived(witness, example) if witness and example else {}
    sides = [
        _side(rule, each.model, example) for rule, each in zip((old, new), versions, strict=True)
    ]
    where, unless = _conditions(old.region.shared_with(new.region), solver)
    relevant = tuple(needed or ())
    return Change(
        sides[0], sides[1], where, unless, example, relevant, rows, kind, is_exact, derived
    )


def _conditions(shared: Region | None, solver: Solver) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Conditions that all hold in the region, and conditions that all fail there."""
    if shared is None:  # Only a text that the versions read differently leads to both rules.
        return (), ()
    variables = solver.graph.variables
    box, rest = _simplified(shared)
    where = [condition_for(variables[n], values) for n, values in solver.as_written(box).items()]
    unless = []
    for formula in rest:
        # The failure of a plain condition reads badly, with "or missing" on every test.
        passes_missing = [test.values.missing for test in tests_in(formula)]
        if 2 * sum(passes_missing) >= len(passes_missing):
            unless.append(spell_condition(condition_of(negation(formula), variables)))
        else:
            where.append(condition_of(formula, variables))
    alone = len(where) + len(unless) == 1
    spelled = [
        f"({spell_condition(each)})"
        if isinstance(each, Or) and not alone
        else spell_condition(each)
        for each in where
    ]
    return tuple(spelled), tuple(unless)


def _side(rule: Place, model: Model, row: dict[str, Value | None] | None) -> Side:
    line = rule.line.number if rule.name else None
    side = Side(
        rule.value, rule.shares, rule.name, line, rule.source.file, isinstance(rule.line.then, Use)
    )
    if row is None:
        return side
    if isinstance(rule.line.then, Outcome) and not model.outputs:
        reason = reason_of(rule)
        return side if reason is None else replace(side, reasons=(reason,))
    decision = decide(model, row)
    shares = zip(model.target.classes, decision.probabilities or (), strict=False)
    return replace(
        side,
        value=decision.value,
        probabilities={label: p for label, p in shares if p or side.by_ensemble},
        outputs=dict(decision.outputs),
        reasons=decision.reasons,
    )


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
        if common == known:
            return ALWAYS
        return formula if common else NEVER
    parts = [_given(box, part) for part in formula.parts]
    return both(parts) if isinstance(formula, AllOf) else either(parts)
