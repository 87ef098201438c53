from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft.ir import Input
from rulecraft.ir.phrasing import cut_literal
from rulecraft.ir.values import position_of
from rulecraft.learners.compact.cuts import choose_cuts, sparing_singles

NUMBER = Input("x", "number")


def literals(values, about=NUMBER, most=61):
    values = np.asarray(values, float)
    cuts = choose_cuts(about, values, np.ones(len(values)), most)
    return [cut_literal(cut, about.type) for cut in cuts.tolist()]


@pytest.mark.parametrize(
    ("values", "number", "is_lower_side"),
    [
        ([1, 2], 2, False),
        ([12, 24], 20, False),
        ([0, 0.03], 0, True),
        ([16.0, 16.1], 16, True),
        ([2.3, 2.4], 2.3, True),
        ([0.6, 0.7], 0.65, False),  # In 32 bits, each end rounds towards the other.
        ([1.9, 3.0], 2.5, False),
    ],
)
def test_the_threshold_between_two_values(values, number, is_lower_side):
    assert literals(values) == [(number, is_lower_side)]


def test_many_values_get_round_thresholds():
    incomes = np.random.default_rng(0).lognormal(10, 0.5, 5000)
    found = [number for number, _ in literals(incomes)]
    assert len(found) == 61
    assert all(number % 50 == 0 for number in found)


def test_a_value_that_fills_many_bins_has_a_cut_beside_it():
    values = np.append(np.zeros(9000), np.random.default_rng(0).random(1000) + 0.001)
    found = literals(values)
    assert found[0] == (0, True)
    assert len(found) > 55


def test_common_round_values_among_fine_ones_are_the_thresholds():
    fine = np.random.default_rng(0).uniform(0.2, 0.5, 3000).round(4)
    values = np.concatenate([fine, fine.round(2), fine.round(2)])
    found = [number for number, _ in literals(values)]
    assert {0.31, 0.41} <= set(found)
    assert np.mean([number == round(number, 3) for number in found]) > 0.9


def test_dates_are_cut_where_a_year_ends():
    days = [position_of(date(2019, 10, 3)), position_of(date(2020, 5, 20))]
    assert literals(days, Input("x", "date")) == [(date(2019, 12, 31), True)]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=30), st.integers(1, 40))
def test_every_cut_parts_some_values(values, most):
    values = np.array(values)
    cuts = choose_cuts(NUMBER, values, np.ones(len(values)), most)
    assert len(cuts) <= most
    assert all(values.min() <= cut < values.max() for cut in cuts)
    if len(np.unique(values)) <= most:
        assert len(np.unique(np.searchsorted(cuts, values))) == len(np.unique(values))


@pytest.mark.parametrize(
    ("values", "cut"),
    [
        (np.arange(30) / 10, 0.1),
        (np.arange(30) / 10, 0.69999999),
        (1e9 + np.arange(9000), 1e9 + 4100),
    ],
)
def test_a_cut_moves_off_a_value_that_rounds_across_it(values, cut):
    singles = values.astype(np.float32).astype(float)
    assert ((values <= cut) != (singles <= cut)).any()
    moved = sparing_singles(NUMBER, cut, values, -np.inf, np.inf)
    assert ((values <= moved) == (singles <= moved)).all()
    assert moved == pytest.approx(cut, rel=1e-5)
