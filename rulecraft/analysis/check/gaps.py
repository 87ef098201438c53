"""Gaps: rows that no line takes, and rows for which a rule cannot work out its outcome."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.places import Place
from rulecraft.analysis.regions import Budget, intersection
from rulecraft.analysis.solver import Witness, outside
from rulecraft.analysis.solver.graph import Graph
from rulecraft.analysis.solver.intervals import set_of
from rulecraft.emit.wording import box_condition
from rulecraft.ir import Calculation
from rulecraft.ir.logic import Formula, Test, any_of, tests_in
from rulecraft.ir.paths import Possible
from rulecraft.ir.phrasing import within
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.values import MISSING, PRESENT, ValueSet
from rulecraft.ir.walk import results_of

_MOST_LISTED = 10
_FINITE = set_of([(-sys.float_info.max, sys.float_info.max)])


def check_gap(inquiry: Inquiry, gap: Place) -> None:
    """Lists regions with ordinary rows first, and then those that only unusual rows fall in."""
    box, formulas = gap.region.box, gap.region.formulas()
    usual = _usual_values(inquiry.graph, box, formulas)
    tested = set(_tested(box, formulas))
    reported: list[Formula] = []
    with inquiry.question(gap, "whether every ordinary row gets a decision") as budget:
        if (ordinary := intersection(box, usual)) is not None:
            regions: Iterator[Witness] = _regions(inquiry, formulas, ordinary, budget)
            for found in _listed(inquiry, gap, regions, False):
                # That a value is an ordinary one goes without saying.
                said = {
                    name: within(values, _FINITE) if _is_finite(usual.get(name)) else values
                    for name, values in found.box.items()
                    if values != usual.get(name)
                }
                _report(inquiry, gap, found, said or found.box, unusual=False)
                reported.append(outside(said))
    with inquiry.question(gap, "whether missing and unseen values get a decision") as budget:
        listed = {n: PRESENT if _is_finite(v) else v for n, v in usual.items() if n in tested}
        searches = [[*formulas, outside(listed)]]
        # An unusual operand is worth a word only if it opens a gap that has not been listed.
        if listed != usual and len(reported) < _MOST_LISTED:
            searches.append([*formulas, *map(Test, listed, listed.values()), *reported])
        regions = chain.from_iterable(_regions(inquiry, each, box, budget) for each in searches)
        for found in _listed(inquiry, gap, regions, True):
            _report(inquiry, gap, found, found.box, unusual=True)


def _is_finite(values: ValueSet | None) -> bool:
    return values is not None and bool(values.cuts) and values <= _FINITE


def _tested(box: Possible, formulas: Iterable[Formula]) -> list[str]:
    return [*box, *(test.input for formula in formulas for test in tests_in(formula))]


def check_calculation(inquiry: Inquiry, rule: Place) -> None:
    """A rule gives no decision where its number, or one of its probabilities, is missing."""
    if not isinstance(rule.line.then, Calculation):
        return
    results = results_of(rule.line)
    computed = results[: len(results) - len(rule.line.outputs)]
    fails = any_of(Test(inquiry.scope.result(rule.source.model, e), MISSING) for e in computed)
    region = rule.region.where(fails)
    box, formulas = region.box, region.formulas()
    usual = _usual_values(inquiry.graph, box, formulas)
    what = "a probability" if rule.line.then.probabilities else "its number"
    with inquiry.question(rule, "whether this rule can always work out its outcome") as budget:
        for unusual, rows in ((False, intersection(box, usual)), (True, box)):
            if rows is not None and (found := inquiry.solver.find(formulas, rows, budget)):
                message = f"{rule.name} gives no decision where {what} is missing."
                inquiry.findings.append(inquiry.at(rule, "gap", message, found, unusual=unusual))
                return


def _usual_values(graph: Graph, box: Possible, formulas: Iterable[Formula]) -> Possible:
    """What an ordinary row holds in the inputs behind these tests."""
    tested = _tested(box, formulas)
    derived = graph.under(name for name in tested if name in graph.operations)
    operands = [name for name in derived if name in graph.inputs]
    usual = {}
    for name in dict.fromkeys([*tested, *operands]):
        if (column := graph.inputs.get(name)) is not None:
            usual[name] = ValueSet.of(column.levels) if column.levels else PRESENT
            if column.type == "number" and name in operands:
                usual[name] = _FINITE  # Arithmetic on infinities can give a missing value.
            if name in graph.unread:
                usual[name] -= graph.unread[name]
    return usual


def _regions(
    inquiry: Inquiry, formulas: list[Formula], box: Possible, budget: Budget
) -> Iterator[Witness]:
    """Boxes that share no row, and together hold every row where the formulas do."""
    found: list[Formula] = []
    while (witness := inquiry.solver.find([*formulas, *found], box, budget)) is not None:
        yield witness
        found.append(outside(witness.box))


def _listed(
    inquiry: Inquiry, gap: Place, regions: Iterator[Witness], unusual: bool
) -> Iterator[Witness]:
    yield from islice(regions, _MOST_LISTED)
    if next(regions, None) is not None:
        which = "need a missing or unseen value" if unusual else "ordinary rows fall in"
        message = f"There are more gaps that {which} than the {_MOST_LISTED} listed."
        inquiry.information.append(inquiry.at(gap, "more", message))


def _report(inquiry: Inquiry, gap: Place, witness: Witness, said: Possible, unusual: bool) -> None:
    condition = box_condition(inquiry.solver.as_written(said), inquiry.graph.variables)
    text = None if condition is None else spell_condition(condition)
    message = "No row gets a decision." if text is None else f"No decision where {text}."
    inquiry.findings.append(
        inquiry.at(gap, "gap", message, witness, condition=text, unusual=unusual)
    )
