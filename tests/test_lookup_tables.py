"""Long runs of tests on one input, which passes and audits do not work through one by one."""

import random
from contextlib import ExitStack
from itertools import accumulate
from operator import sub
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft import compiler, ir
from rulecraft.analysis.places import rules_of, satisfies
from rulecraft.compiler.passes.flatten_rules import flatten_rules
from rulecraft.compiler.passes.fold_outcomes import fold_labels
from rulecraft.ir.logic import formula_of
from rulecraft.ir.validation import build_model
from rulecraft.ir.values import EVERYTHING, left_in_turn
from rulecraft.runtime.reference import decide, trace
from tests import strategies
from tests.analysis import small

THRESHOLDS = (
    "ir.values.LONGEST_LIST",
    "ir.paths.LONGEST_LIST",
    "ir.paths._LARGE_TABLE",
    "compiler.passes.index_tables._SHORT_TABLE",
)


def short_lists_as_tables():
    patches = ExitStack()
    for name in THRESHOLDS:
        patches.enter_context(mock.patch(f"rulecraft.{name}", 1))
    return patches


def on(column):
    return strategies.atoms([column], small.LITERALS)


@st.composite
def tables(draw):
    runs = st.sampled_from(small.INPUTS[:2]).flatmap(lambda c: st.lists(on(c), max_size=5))
    tests = [test for run in draw(st.lists(runs, max_size=3)) for test in run]
    leaf = strategies.outcomes(small.CLASSES)
    then = leaf | strategies.blocks(on(small.INPUTS[0]), leaf, depth=0)
    closing = [None] * (not tests or draw(st.booleans()))
    lines = tuple(ir.Line(test, draw(then)) for test in [*tests, *closing])
    return build_model(ir.Target("y", small.CLASSES), small.INPUTS, ir.Block(lines))


ROWS = [row for row in small.ROWS if row["flag"] is None and row["day"] is None]


@given(st.sampled_from(small.INPUTS).flatmap(lambda c: st.lists(on(c), min_size=1, max_size=9)))
def test_what_is_left_is_exact_on_each_tests_own_values(conditions):
    sets = [formula_of(condition).values for condition in conditions]
    exact = list(accumulate(sets, sub, initial=EVERYTHING))[:-1]
    with short_lists_as_tables():
        found = left_in_turn(sets)
    assert found[-1] == exact[-1]
    for values, left, truly_left in zip(sets, found, exact, strict=True):
        assert truly_left <= left and values & left == values & truly_left


@settings(max_examples=200)
@given(tables())
def test_passes_and_places_agree_with_the_plain_evaluator(model):
    with short_lists_as_tables():
        forms = [compiler.executable(model), flatten_rules(model)]
        forms += [compiler.executable(forms[1]), compiler.run_passes(model, compiler.SIMPLIFY)]
        merged, places = fold_labels(model), rules_of(model)
        assert rc.Rules(model).plot().svg
    for row in ROWS:
        decision = decide(model, row)
        assert [decide(form, row) for form in forms] == [decision] * len(forms)
        assert decide(merged, row).value == decision.value
        taking = [
            place.name
            for place in places
            if small.inside(place.region.box, row)
            and all(satisfies(row, formula) for formula in place.region.formulas())
        ]
        assert taking == [decision.rule]


def long_table(template, size=900):
    """The last line repeats the first one's condition, and so is dead."""
    keys = random.Random(0).sample(range(size), size)
    lines = [f"if {template(key)} then {key}" for key in [*keys, keys[0]]]
    head = "rulecraft 1\npredict y: number\ninput x: number\ninput t: text\ninput u: text\n"
    return rc.parse(head + "\n".join([*lines, "otherwise -1"]))


SHAPES = {
    "texts": lambda key: f't = "{key}"',
    "numbers": lambda key: f"x = {key}",
    "ranges": lambda key: f"{key} <= x < {key}.5",
    "two inputs": lambda key: f'{"tu"[key % 2]} = "{key}"',
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_table_is_checked_and_runs_alike_everywhere(shape):
    rules = long_table(SHAPES[shape], 1200 if shape == "two inputs" else 300)
    (dead,) = rc.check(rules).findings
    assert (dead.rule, dead.others) == (f"R{rules.n_rules - 1}", ("R1",))
    assert rc.verify(rules, max_rows=2000).ok
    assert rc.diff(rules, rc.parse(rules.to_text("flat"))).equivalent


@pytest.mark.parametrize("shape", ["texts", "numbers"])
def test_a_row_meets_few_lines_of_a_long_table(shape):
    body = long_table(SHAPES[shape]).executable.body
    rows = ({"x": float(key), "t": str(key)} for key in range(0, 1000, 7))
    assert max(len(list(trace(body, row))) for row in rows) < 70


def test_id3_on_thousands_of_levels():
    X = pd.DataFrame({"code": [f"c{key}" for key in range(3000)] * 2})
    model = rc.ID3Classifier().fit(X, [key % 7 for key in range(6000)])
    assert (rc.compile(model).predict_proba(X) == model.predict_proba(X)).all()
