import math
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft import ir
from rulecraft.compiler import executable
from rulecraft.errors import DataError, ParameterError, UnsupportedError
from rulecraft.frames.encoding import Encoded, encode_columns
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import blocks_of, rules_in
from rulecraft.runtime.evaluator import Evaluator
from rulecraft.runtime.lowering import Vocabulary, lower_blocks
from rulecraft.runtime.reference import decide, deciding_line
from tests.strategies import models_with_rows

POLICY = """
rulecraft 1
predict decision: "approve", "decline"
input income: number
input unused: date
input job: text in ("clerk")
A: if income >= 100 and not (job = "student") then "approve" {"approve": 3, "decline": 1}
D: if income < 10 then "decline"
"""
APPLICANTS = pd.DataFrame({"job": ["clerk", "student", None], "income": [100, 100, 5]})


@settings(max_examples=150)
@given(models_with_rows())
def test_agrees_with_the_reference(case):
    model, rows = case
    expected = [decide(model, row) for row in rows]
    found = Evaluator.from_model(executable(model)).run(rows)
    classes = model.target.classes
    if classes:
        labels = [decision.value for decision in expected]
        assert [(type(v), v) for v in found.values().tolist()] == [(type(v), v) for v in labels]
        assert [classes[at] if at >= 0 else None for at in found.class_indices()] == labels
        shares = [d.probabilities or [math.nan] * len(classes) for d in expected]
        np.testing.assert_allclose(found.probabilities(), shares, rtol=1e-12, atol=1e-15)
    else:
        numbers = [decision.value for decision in expected]
        assert [v is None for v in found.values()] == [v is None for v in numbers]
        np.testing.assert_allclose(found.values().astype(float), np.array(numbers, float), 1e-12)
    if isinstance(model.body, ir.Ensemble):
        assert found.scores().tobytes() == np.array([d.scores for d in expected]).tobytes()
    else:
        assert found.rules().tolist() == [decision.rule for decision in expected]


@given(models_with_rows(n_rows=20))
def test_leaves_count_in_reading_order(case):
    model, rows = executable(case[0]), case[1]
    leaves = Evaluator.from_model(model).run(rows).leaves()
    for block, found in zip(blocks_of(model), leaves.T, strict=True):
        rules = list(rules_in(block))
        assert [rules[at] for at in found] == [deciding_line(block, row) for row in rows]


def test_a_gap_gives_no_decision():
    found = rc.parse(POLICY).evaluator.run(APPLICANTS)
    assert found.values().tolist() == ["approve", None, "decline"]
    assert found.rules().tolist() == ["A", None, "D"]
    assert found.class_indices().tolist() == [0, -1, 1]
    np.testing.assert_array_equal(found.probabilities(), [[0.75, 0.25], [np.nan] * 2, [0, 1]])


def test_only_tested_inputs_are_needed_and_tested_texts_are_levels():
    evaluator = rc.parse(POLICY).evaluator
    assert evaluator.needed == ("income", "job")
    assert evaluator.inputs[2].levels == ("clerk", "student")
    encoded = encode_columns(APPLICANTS, evaluator.inputs, evaluator.needed)
    assert evaluator.run_encoded(encoded).rules().tolist() == ["A", None, "D"]
    with pytest.raises(DataError, match="must hold 900 values"):
        evaluator.run_encoded(Encoded(900, encoded.columns))


@pytest.mark.parametrize("empty", [[], APPLICANTS[:0], np.empty((0, 3))])
def test_no_rows(empty):
    found = rc.parse(POLICY).evaluator.run(empty)
    assert found.values().shape == (0,)
    assert found.probabilities().shape == (0, 2)


def test_rules_that_test_nothing_still_count_the_rows():
    rules = rc.parse("rulecraft 1\npredict y: number\ninput x: number\notherwise 2.5\n")
    assert rules.predict(np.zeros((3000, 1))).tolist() == [2.5] * 3000
    assert rules.predict([{}, {}]).tolist() == [2.5, 2.5]


@pytest.mark.parametrize("stray", ["1.5", np.str_("1.5"), b"1", 1j, np.timedelta64(1, "D"), [1]])
def test_rows_of_numbers_are_checked_on_the_fast_path_too(stray):
    evaluator = Evaluator.from_model(stumps(3))
    for rows in [[1.0], [stray]], [{"x": 1.0, "other": 2}, {"x": stray, "other": 2}]:
        with pytest.raises(DataError, match=r"Column 'x' holds .* in row 1"):
            evaluator.run(rows)


def test_refuses_what_the_model_does_not_have():
    with pytest.raises(UnsupportedError, match="raw scores"):
        rc.parse(POLICY).predict_scores(APPLICANTS)
    with pytest.raises(ParameterError, match="n_jobs"):
        rc.parse(POLICY).predict(APPLICANTS, n_jobs=0)
    found = Evaluator.from_model(stumps(3)).run(np.zeros((1, 1)))
    with pytest.raises(UnsupportedError, match="No single rule"):
        found.rules()
    with pytest.raises(UnsupportedError, match="no probabilities"):
        found.probabilities()


def test_a_conjunction_of_disjunctions_lowers_to_linear_size():
    inputs = [ir.Input(f"x{at}", "number") for at in range(80)]
    pairs = [
        ir.Or((ir.Compare(a.name, ">", 0.0), ir.Compare(b.name, ">", 0.0)))
        for a, b in zip(inputs[::2], inputs[1::2], strict=True)
    ]
    lines = ir.Line(ir.And(tuple(pairs)), ir.Outcome(1.0)), ir.Line(None, ir.Outcome(0.0))
    assert len(lower_blocks([ir.Block(lines)], Vocabulary(inputs))[0].feature) == 82
    X = np.random.default_rng(0).normal(1.2, size=(500, 80))
    expected = ((X[:, ::2] > 0) | (X[:, 1::2] > 0)).all(axis=1)
    assert 0 < expected.sum() < len(X)
    model = build_model(ir.Target("y"), inputs, ir.Block(lines))
    np.testing.assert_array_equal(Evaluator.from_model(model).run(X).values(), expected)


def test_a_mean_counts_only_the_members_that_add_to_a_score():
    def constant(*values):
        return ir.Block((ir.Line(None, ir.Score(values)),))

    members = ir.Member(constant(1.0, 2.0)), ir.Member(constant(4.0), output=1)
    body = ir.Ensemble(ir.Scoring((0.0, 0.0), "mean"), members)
    model = build_model(ir.Target("y", ("a", "b")), [], body)
    assert Evaluator.from_model(model).run([{}]).scores().tolist() == [[1.0, 3.0]]


def stumps(count):
    """An ensemble whose score is the number of the cuts 0, 1, 2 … that lie below x."""
    members = tuple(
        ir.Member(
            ir.Block(
                (
                    ir.Line(ir.Compare("x", ">", float(cut)), ir.Score((1.0,))),
                    ir.Line(None, ir.Score((0.0,))),
                )
            )
        )
        for cut in range(count)
    )
    body = ir.Ensemble(ir.Scoring((0.0,)), members)
    return build_model(ir.Target("y"), [ir.Input("x", "number")], body)


COUNTS = np.arange(50_000.0) % 600


def counts_correctly(evaluator, n_jobs=2):
    return bool((evaluator.run(COUNTS[:, None], n_jobs).values() == COUNTS).all())


def test_threads_share_an_evaluator():
    evaluator = Evaluator.from_model(stumps(600))
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda n_jobs: counts_correctly(evaluator, n_jobs), [1, 2, 3, 7] * 2))


def test_an_evaluator_survives_pickling():
    evaluator = Evaluator.from_model(stumps(600))
    assert counts_correctly(evaluator)
    assert counts_correctly(pickle.loads(pickle.dumps(evaluator)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_scores_on_threads_after_a_fork():
    evaluator = Evaluator.from_model(stumps(600))
    assert counts_correctly(evaluator)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(counts_correctly, [evaluator]).get(timeout=60)
