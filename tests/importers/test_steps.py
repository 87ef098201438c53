"""Pulling sets of values back through steps."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft.importers.steps import FLOAT32, Lookup, Monotone, Replace, highest_input
from rulecraft.ir.values import ValueSet

finite = st.floats(allow_nan=False, allow_infinity=False)
small = st.integers(-3, 3).map(float)


def sets(cuts):
    def build(base, edges, missing):
        return ValueSet.from_cuts(base, sorted(edges), "number").with_missing(missing)

    return st.builds(build, st.booleans(), st.lists(cuts, max_size=4), st.booleans())


@settings(max_examples=200)
@given(st.lists(finite | st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1))
def test_the_closed_form_of_the_cast_equals_bisection(cuts):
    cuts = np.array([*cuts, -np.inf, 3.4028234663852886e38, -5e-324, 0.0])
    with np.errstate(all="ignore"):
        expected = highest_input(lambda x: x.astype(np.float32), cuts)
        assert FLOAT32.highest(cuts).tolist() == expected.tolist()


@settings(max_examples=100)
@given(sets(finite | small), st.floats(-1e6, 1e6), st.floats(1e-6, 1e6), st.booleans())
def test_a_monotone_step_is_exact_on_both_sides_of_each_cut(values, shift, scale, clip):
    def function(x):
        with np.errstate(all="ignore"):
            return ((x - shift) / scale).clip(*((-1, 1) if clip else (-np.inf, np.inf)))

    [pulled] = Monotone.of(function).pull([values])
    edges = [x for cut in pulled.cuts for x in (cut, math.nextafter(cut, math.inf))]
    for x in [*edges, -math.inf, 0.0, math.inf]:
        assert (x in pulled) == (float(function(np.array([x]))[0]) in values)
    assert pulled.missing == values.missing


results = small | st.none()


@settings(max_examples=100)
@given(sets(small), st.dictionaries(st.sampled_from("abcd"), results), results, results)
def test_a_lookup(values, table, other, missing):
    [pulled] = Lookup(table, other, missing).pull([values])
    assert [key in pulled for key in "abcde"] == [table.get(k, other) in values for k in "abcde"]
    assert pulled.missing == (missing in values)


@settings(max_examples=100)
@given(sets(small), results, results)
def test_a_replacement(values, old, new):
    [pulled] = Replace(old, new).pull([values])
    for x in [None, *np.arange(-4, 4, 0.5).tolist()]:
        assert (x in pulled) == ((new if x == old else x) in values)
