"""Format 2 in the plain and the batch evaluator."""

import math
import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft.compiler.exactness import inexact_values
from rulecraft.ir.scorecards import has_reasons
from rulecraft.runtime import computing
from rulecraft.runtime.reference import decide
from tests.policies import policies_with_rows
from tests.support import EXAMPLES


def plain(column):
    return [None if pd.isna(x) else x.date() if isinstance(x, pd.Timestamp) else x for x in column]


def close_to(value):
    return pytest.approx(value, rel=1e-12) if isinstance(value, float | tuple) else value


def assert_same_decision(found, expected):
    assert found.value == close_to(expected.value)
    assert found.probabilities == close_to(expected.probabilities)
    assert (found.rule, found.outputs) == (expected.rule, expected.outputs)
    assert found.reasons == expected.reasons


def assert_batch_agrees(rules, rows):
    model = rules.ir
    expected = [decide(model, row) for row in rows]
    has_rules, n_reasons = isinstance(model.body, rc.ir.Block), 3 * has_reasons(model)
    frame = rules.predict_frame(rows, proba=bool(rules.classes), rule=has_rules, reasons=n_reasons)
    columns = [plain(frame[name]) for name in frame]
    for cells, decision in zip(zip(*columns, strict=True), expected, strict=True):
        wanted = [decision.value, *decision.outputs.values()]
        wanted += decision.probabilities or [None] * len(rules.classes)
        wanted += [decision.rule] * has_rules + [*decision.reasons, None, None, None][:n_reasons]
        assert list(cells) == list(map(close_to, wanted))


@settings(max_examples=80)
@given(policies_with_rows(n_rows=30, extremes=True))
def test_the_lowered_forms_and_the_batch_evaluator_agree_with_the_plain_one(drawn):
    model, rows = drawn
    rules = rc.Rules(model)
    for row in rows:
        expected = decide(model, row)
        assert_same_decision(decide(rules.executable, row), expected)
        assert_same_decision(decide(rules.executable_as_written, row), expected)
    assert_batch_agrees(rules, rows)


@settings(max_examples=25)
@given(policies_with_rows(n_rows=30))
def test_chunks_join_up(drawn):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(computing, "_CHUNK_ROWS", range(7, 7))
        assert_batch_agrees(rc.Rules(drawn[0]), drawn[1])


INPUTS = "input a: number\ninput b: number\ninput s: text\ninput d: date\n"
ROW = {"a": 7.0, "b": 2.0, "s": "100%_は", "d": date(2024, 3, 1)}


@pytest.mark.parametrize(
    ("kind", "expression", "changes", "value"),
    [
        ("number", "a / b", {}, 3.5),
        ("number", "a / b", {"b": 0.0}, None),
        ("number", "a - b", {"a": math.inf, "b": math.inf}, None),
        ("number", "a - b - 1", {}, 4.0),
        ("number", "a -1", {}, 6.0),
        ("number", "a - b * -3 / 2", {}, 10.0),
        ("number", "-a * b", {}, -14.0),
        ("number", "0.1 + (0.2 + 0.3)", {}, 0.6),
        ("number", "0.1 + 0.2 + 0.3", {}, 0.6000000000000001),
        ("number", "min(a, b, 5)", {"a": None}, None),
        ("number", "coalesce(a / 0, b)", {}, 2.0),
        ("number", "floor(-a / b) + ceil(a / b) * abs(-b)", {}, 4.0),
        ("number", "d - 2024-02-01", {}, 29.0),
        ("number", "interpolate(a, {0: 0, 6: 1, 8: 2})", {}, 1.5),
        ("number", "interpolate(a, {0: 0, 6: 1})", {}, 1.0),
        ("date", "max(d, 2025-01-01)", {}, date(2025, 1, 1)),
        ("text", 'coalesce(s, "none")', {"s": None}, "none"),
        ("boolean", 's starts with "100%" and s ends with "は" and s contains "_"', {}, True),
        ("boolean", 's starts with "1_0" or s contains "ハ"', {}, False),
        ("boolean", 's contains ""', {"s": None}, False),
        ("boolean", "a != b", {"b": None}, False),
        ("boolean", "not (a = b)", {"b": None}, True),
        ("boolean", "b < a <= 4 * b", {}, True),
    ],
)
def test_what_expressions_give(kind, expression, changes, value):
    head = f"rulecraft 2\npredict y: 0, 1\noutput v: {kind}\n{INPUTS}"
    rules, row = rc.parse(f"{head}otherwise 1 with v = {expression}"), ROW | changes
    assert decide(rules.ir, row).outputs == {"v": value}
    assert plain(rules.predict_frame([row])["v"]) == [value]


def test_integer_and_single_precision_columns_are_computed_in_doubles():
    rules = rc.parse(f"rulecraft 2\npredict y: number\n{INPUTS}otherwise a / b")
    for dtype in ("int8", "float32", "Int64"):
        frame = pd.DataFrame({"a": [1] * 300, "b": [3] * 300}, dtype=dtype)
        assert set(rules.predict(frame)) == {1 / 3}


def test_the_example_policy_passes_its_own_tests():
    rules = pickle.loads(pickle.dumps(rc.load(EXAMPLES / "lending.rules")))
    blank = dict.fromkeys(column.name for column in rules.inputs)
    frame = rules.predict_frame([blank | dict(case.given) for case in rules.ir.cases], rule=True)
    assert list(frame) == ["prediction", "limit", "product", "rule"]
    assert list(frame["rule"]) == [case.rule for case in rules.ir.cases]
    assert plain(frame["limit"])[-3:] == [None, 20000, 1500]


def test_a_scorecards_reasons_are_the_points_lost():
    rules = rc.load(EXAMPLES / "risk.rules")
    rows = pd.DataFrame(
        {"years": [1, 9], "job": "part-time", "late_payments": [2, 0], "grade": ["D", "A"]},
        index=["Aoki", "Ueda"],
    )
    frame = rules.predict_frame(rows, proba=True, reasons=3)
    assert rules.predict_scores(rows).tolist() == [[492], [600]]
    assert frame.loc["Ueda"].tolist() == pytest.approx(["good", 1 / 33, 32 / 33, None, None, None])
    assert frame.loc["Aoki"].tolist()[3:] == [
        "Late payments in the last year",
        "Low bureau grade",
        "Five years or less in this job",
    ]


def test_reasons_beyond_the_bits_of_one_double():
    head = "rulecraft 2\npredict y: number\ninput a: number\nscorecard\nstart 0\n"
    lines = "".join(f"if a > {n} add {n - 200}\n" for n in reversed(range(0, 120)))
    rules = rc.parse(f"{head}each point is worth 1\n{lines}if a < 0 add -1")
    rows = [{"a": float(a)} for a in (-1, 0, 1, 53, 119.5)]
    found = rules.evaluator.run(rows).reasons(130).tolist()
    assert [tuple(filter(None, each)) for each in found] == [
        decide(rules.ir, row).reasons for row in rows
    ]


def test_an_ensemble_of_trees_has_no_reasons():
    rules = rc.load(EXAMPLES.parent / "tests/storage/format1/boosted.rules")
    with pytest.raises(rc.UnsupportedError, match="reasons"):
        rules.predict_frame([dict.fromkeys(column.name for column in rules.inputs)], reasons=1)


def test_a_test_on_a_probability_becomes_an_exact_one_on_the_score():
    text = 'rulecraft 2\npredict y: 0, 1\nlet p = probability of "bad" from "risk.rules"\n'
    banded = rc.parse(text + "if p >= 0.5 then 1\notherwise 0", EXAMPLES).executable
    assert inexact_values(banded) == []
    test = banded.body.lines[0].condition
    assert isinstance(banded.lets[0].expression, rc.ir.RawScore)
    assert (test.input, test.op, test.value) == (banded.lets[0].name, "<=", pytest.approx(500))
    scaled = rc.parse(text + "if p * 100 > 5 then 1\notherwise 0", EXAMPLES).executable
    assert inexact_values(scaled) == ["p * 100"]


def test_a_model_runs_once_under_the_name_that_the_user_gave():
    lets = 'let s = score from "risk.rules"\nlet v = prediction from "risk.rules"\n'
    body = 'if v = "bad" then s\notherwise score from "risk.rules"'
    text = f"rulecraft 2\npredict y: number\n{lets}{body}"
    found = rc.parse(text, EXAMPLES).executable.lets
    assert {let.name: type(let.expression) for let in found} == {
        "s": rc.ir.RawScore,
        "v": rc.ir.Choice,
    }


def test_a_chain_that_doubles_at_each_step_stays_small():
    lets = "".join(f"let v{n + 1} = v{n} + v{n}\n" for n in range(100))
    rules = rc.parse(f"rulecraft 2\npredict y: number\ninput v0: number\n{lets}otherwise v100")
    assert rules.predict(np.array([[1.0]])) == [2.0**100] == [decide(rules.ir, {"v0": 1.0}).value]
    assert len(rules.executable.lets) == 100
    assert len(rules.to_json()) < 10_000
