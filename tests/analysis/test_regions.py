import math
from datetime import date
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft import ir
from rulecraft.analysis.regions import Budget, OutOfBudget, example_row, example_value, find_region
from rulecraft.ir.logic import Test, any_of, formula_of
from rulecraft.ir.values import EVERYTHING, MISSING, PRESENT, ValueSet
from rulecraft.runtime.reference import holds
from tests import strategies
from tests.analysis import small


@settings(max_examples=150)
@given(st.lists(small.conditions, max_size=7), st.booleans())
def test_a_region_is_found_exactly_when_a_row_exists(conditions, present):
    within = {"x": PRESENT} if present else {}
    region = find_region(map(formula_of, conditions), within, Budget(10**6))
    rows = [
        r for r in small.ROWS if small.inside(within, r) and all(holds(c, r) for c in conditions)
    ]
    assert (region is not None) == bool(rows)
    if region is not None:
        assert all(row in rows for row in small.ROWS if small.inside(region, row))
        assert all(holds(c, example_row(small.INPUTS, region)) for c in conditions)


@given(st.data())
def test_an_example_is_a_member(data):
    column = data.draw(strategies.input_lists())[0]
    values = formula_of(data.draw(strategies.conditions([column]))).values
    if values:
        assert example_value(column, values) in values


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        (ir.Input("x", "number"), ValueSet(False, (2.45, 2.7)), 2.5),
        (ir.Input("x", "number"), ValueSet(False, (40.0,), missing=True), 41.0),
        (ir.Input("x", "number"), ValueSet(True, (-3.5,)), -4.0),
        (ir.Input("x", "number"), ValueSet.of([math.inf]), math.inf),
        (ir.Input("x", "number"), MISSING, None),
        (ir.Input("x", "date"), EVERYTHING, date(2020, 1, 1)),
        (ir.Input("x", "text", ("a", "b")), ~ValueSet.of(["a"]), "b"),
        (ir.Input("x", "text"), ~ValueSet.of(["unseen"]), "unseen 2"),
    ],
)
def test_examples_are_natural(column, values, expected):
    assert example_value(column, values) == expected


def test_a_hard_problem_stops_at_the_budget():
    holes = [str(number) for number in range(9)]
    pigeons = [f"p{number}" for number in range(10)]
    apart = [
        any_of(Test(pigeon, ~ValueSet.of([hole])) for pigeon in pair)
        for pair in combinations(pigeons, 2)
        for hole in holes
    ]
    with pytest.raises(OutOfBudget):
        find_region(apart, dict.fromkeys(pigeons, ValueSet.of(holes)), Budget(100_000))
