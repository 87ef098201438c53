"""Gaps: rows that no line takes."""

from collections.abc import Iterator, Mapping
from itertools import islice

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.places import Place
from rulecraft.analysis.regions import Budget, find_region, intersection
from rulecraft.emit.wording import box_condition
from rulecraft.ir import Input
from rulecraft.ir.logic import Formula, Test, any_of, tests_in
from rulecraft.ir.paths import Possible
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.values import PRESENT, ValueSet

_MOST_LISTED = 10


def check_gap(inquiry: Inquiry, gap: Place) -> None:
    """Lists regions with ordinary rows first, and then those that only unusual rows fall in."""
    box, formulas = gap.region.box, gap.region.formulas()
    tested = [*box, *(test.input for formula in formulas for test in tests_in(formula))]
    usual = {name: _usual_values(inquiry.inputs[name]) for name in dict.fromkeys(tested)}
    with inquiry.question(gap, "whether every ordinary row gets a decision") as budget:
        if (ordinary := intersection(box, usual)) is not None:
            for region in _listed(inquiry, gap, _regions(formulas, ordinary, budget), False):
                # That a value is an ordinary one goes without saying.
                said = {name: values for name, values in region.items() if values != usual[name]}
                _report(inquiry, gap, region, said or region, unusual=False)
    with inquiry.question(gap, "whether missing and unseen values get a decision") as budget:
        regions = _regions([*formulas, _outside(usual)], box, budget)
        for region in _listed(inquiry, gap, regions, True):
            _report(inquiry, gap, region, region, unusual=True)


def _usual_values(column: Input) -> ValueSet:
    return ValueSet.of(column.levels) if column.levels else PRESENT


def _outside(box: Mapping[str, ValueSet]) -> Formula:
    return any_of(Test(name, ~values) for name, values in box.items())


def _regions(formulas: list[Formula], box: Possible, budget: Budget) -> Iterator[Possible]:
    """Boxes that share no row, and together hold every row where the formulas do."""
    found: list[Formula] = []
    while (region := find_region([*formulas, *found], box, budget)) is not None:
        yield region
        found.append(_outside(region))


def _listed(
    inquiry: Inquiry, gap: Place, regions: Iterator[Possible], unusual: bool
) -> Iterator[Possible]:
    yield from islice(regions, _MOST_LISTED)
    if next(regions, None) is not None:
        which = "need a missing or unseen value" if unusual else "ordinary rows fall in"
        message = f"There are more gaps that {which} than the {_MOST_LISTED} listed."
        inquiry.information.append(inquiry.at(gap, "more", message))


def _report(inquiry: Inquiry, gap: Place, region: Possible, said: Possible, unusual: bool) -> None:
    condition = box_condition(said, inquiry.inputs)
    text = None if condition is None else spell_condition(condition)
    message = "No row gets a decision." if text is None else f"No decision where {text}."
    inquiry.findings.append(
        inquiry.at(gap, "gap", message, region, condition=text, unusual=unusual)
    )
