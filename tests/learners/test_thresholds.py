import math
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rulecraft.learners.thresholds import thresholds, thresholds_sparing

FINITE = st.floats(allow_nan=False, allow_infinity=False)
LARGEST = sys.float_info.max


def digits(value):
    return len(Decimal(repr(value)).normalize().as_tuple().digits)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1.9, 3.0, 2.45),
        (np.float32(1.9), np.float32(3.0), 2.45),
        (0.1, 0.2, 0.15),
        (6, 7, 6.5),
        (24_000, 32_000, 28_000),
        (0, 99_999, 50_000),
        (-1.001, 1, 0.0),
        (1e-40, 2e-40, 1.5e-40),
        (1e300, 2e300, 1.5e300),
        (-LARGEST, LARGEST, 0.0),
        (0.0, 5e-324, 0.0),
        (1.0, math.nextafter(1.0, 2), 1.0),
    ],
)
def test_known_gaps(low, high, expected):
    assert repr(thresholds(low, high).item()) == repr(float(expected))


def test_days_and_booleans_get_whole_thresholds():
    found = thresholds([0, 10, -4, 0], [1, 15, -3, 1], [True, True, True, False])
    assert found.tolist() == [0, 12, -4, 0.5]


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(FINITE, FINITE, st.integers(0, 3))
def test_the_threshold_separates_any_two_doubles(a, b, steps):
    low, high = sorted((a, b))
    if steps:
        high = low
        for _ in range(steps):
            high = math.nextafter(high, math.inf)
    assume(low < high < math.inf)
    assert low <= thresholds(low, high).item() < high


def test_no_shorter_decimal_is_as_near_the_middle():
    random = np.random.default_rng(0)
    low = random.normal(size=500) * 10.0 ** random.integers(-40, 40, 500)
    high = low + np.abs(low) * 10.0 ** random.uniform(-11, 1, 500)
    for below, above, found in zip(low, high, thresholds(low, high).tolist(), strict=True):
        middle = (Fraction(below) + Fraction(above)) / 2
        gap = Fraction(above) - Fraction(below)
        assert abs(Fraction(found) - middle) <= gap * Fraction(101, 10_000)
        if digits(found) > 1:
            shorter = f"{float(middle):.{digits(found) - 2}e}"
            assert abs(Fraction(shorter) - middle) > gap * Fraction(99, 10_000)


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(st.floats(-1e30, 1e30), st.floats(0, 6), st.floats(0, 1))
def test_a_threshold_spares_float32_wherever_one_can(low, steps, place):
    high = low + steps * float(np.spacing(np.float32(abs(low))))
    assume(np.float32(low) < np.float32(high))
    cut = min(low + place * (high - low), math.nextafter(high, low))
    for found in (thresholds(low, high), thresholds_sparing(np.array([cut]), [low, high])):
        assert max(low, float(np.float32(low))) <= found.item() < min(high, float(np.float32(high)))


def test_only_a_cut_at_fault_moves_and_by_half_a_step():
    values = [0.5, 0.6, 1.0, 1.3, 1.8, np.nan]
    cuts = np.array([-1.0, 0.5, 0.6, 0.8, math.nextafter(1.3, 0), 1.3, 2.0])
    assert thresholds_sparing(cuts, values).tolist() == [-1, 0.5, 0.65, 0.8, 1.25, 1.3, 2]
