import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft.compiler.cutoffs import cutoff_for_costs
from rulecraft.ir.walk import uses_in
from rulecraft.runtime.reference import decide
from tests.evidence.loans import fitted, loans
from tests.policies import policies_with_rows
from tests.support import run_cli


@pytest.mark.parametrize(
    ("kind", "target", "label"),
    [
        *((kind, "status", "bad") for kind in ("tree", "boosted", "forest", "scorecard")),
        ("boosted", "status", "good"),
        ("scorecard", "status", "good"),
        *((kind, "home", "family") for kind in ("tree", "boosted", "forest")),
    ],
)
def test_the_label_starts_exactly_at_the_cutoff(kind, target, label):
    rules, table = fitted(kind, target), loans(2000, seed=1)
    probabilities, at = rules.predict_proba(table), rules.classes.index(label)
    # A probability that some row has, so that the edge itself is tried.
    cutoff = float(np.sort(probabilities[:, at])[1500])
    cut = rc.parse(rules.with_cutoff(label, 0.9).with_cutoff(label, cutoff).to_text())
    others = np.where(np.arange(len(rules.classes)) == at, -1, probabilities).argmax(axis=1)
    expected = np.where(probabilities[:, at] >= cutoff, at, others)
    assert cut.predict(table).tolist() == [rules.classes[index] for index in expected]
    np.testing.assert_allclose(cut.predict_proba(table), probabilities, rtol=1e-14)
    assert (cut.ir.target.cutoff.label, cut.ir.target.cutoff.probability) == (label, cutoff)
    assert cut == rules.with_cutoff(label, cutoff) != rules


@settings(max_examples=30)
@given(policies_with_rows(n_rows=15), st.sampled_from([0.1, 0.5, 0.75]), st.data())
def test_any_policy_keeps_its_probabilities_and_outputs(case, cutoff, data):
    model, rows = case
    assume(len(model.target.classes) > 1 and not uses_in(model))
    label = data.draw(st.sampled_from(model.target.classes))
    cut = rc.Rules(model).with_cutoff(label, cutoff).ir
    for row in rows:
        before, after = decide(model, row), decide(cut, row)
        assert (after.probabilities, after.outputs) == (before.probabilities, before.outputs)
        if before.value is not None:
            share = before.probabilities[model.target.classes.index(label)]
            assert (after.value == label) == (share >= cutoff)


def test_costs_give_the_cheapest_cutoff():
    assert cutoff_for_costs(["good", "bad"], {"bad": 10}) == ("bad", 1 / 11)
    assert cutoff_for_costs([0, 1], {"0": 2, "1": 6}) == (1, 0.25)
    with pytest.raises(rc.ParameterError, match="only one"):
        cutoff_for_costs(["a", "b", "c"], {"a": 2, "b": 3})
    with pytest.raises(rc.ParameterError, match="above 0"):
        cutoff_for_costs(["a", "b"], {"a": 0})


def test_refusals(tmp_path):
    with pytest.raises(rc.ParameterError, match="Did you mean 'bad'"):
        fitted("tree").with_cutoff("Bad", 0.1)
    for probability in (0, 1, 10, float("nan"), "0.1"):
        with pytest.raises(rc.ParameterError, match="between 0 and 1"):
            fitted("tree").with_cutoff("bad", probability)
    with pytest.raises(rc.ParameterError, match="a number"):
        fitted("tree", "debt").with_cutoff("bad", 0.1)
    fitted("tree").save(tmp_path / "m.rules")
    layer = 'rulecraft 1\npredict status: "bad", "good"\notherwise use "m.rules"'
    with pytest.raises(rc.UnsupportedError, match="in that file"):
        rc.parse(layer, tmp_path).with_cutoff("bad", 0.1)


def test_the_options_of_compile(tmp_path):
    model, out = tmp_path / "m.rules", tmp_path / "cut.rules"
    fitted("tree").save(model)
    assert run_cli("compile", model, "--cost", "bad=9", "-o", out).exit_code == 0
    assert rc.load(out) == fitted("tree").with_cutoff("bad", 0.1)
    assert run_cli("check", out).exit_code == 0
    for wrong in (
        ["--cutoff", "bad"],
        ["--cutoff", "bad=2"],
        ["--cutoff", "bad=.1", "--cost", "bad=2"],
    ):
        assert run_cli("compile", model, *wrong, "-o", out).exit_code == 2
