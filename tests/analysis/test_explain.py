import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft.runtime.reference import decide
from tests import strategies
from tests.analysis import small
from tests.analysis.small import learned, policy
from tests.support import EXAMPLES, run_cli


@settings(max_examples=120)
@given(small.rule_sets(), st.sampled_from(small.ROWS))
def test_the_smallest_change_agrees_with_brute_force(rules, row):
    def cost(other):
        moved = [name for name in other if other[name] != row[name]]
        odd = sum(other[name] is None or other[name] in ("other", "unseen") for name in moved)
        return odd + (decide(rules.ir, other).value is None), len(moved)

    found = rules.explain(row)
    others = [other for other in small.ROWS if decide(rules.ir, other).value != found.decision]
    assert found.change_is_proven and (found.change is not None) == bool(others)
    if others:
        assert decide(rules.ir, found.change.row).value == found.change.decision != found.decision
        assert cost(found.change.row) == min(map(cost, others))


@given(strategies.models_with_rows(n_rows=3))
def test_any_model_explains_its_own_decision(case):
    model, rows = case
    for row in rows:
        found, decision = rc.Rules(model).explain(row), decide(model, row)
        assert (found.decision, found.rule) == (decision.value, decision.rule)
        assert str(found) and (found.contributions is None) == (decision.scores is None)
        if found.change is not None:
            assert decide(model, found.change.row).value != decision.value
        if parts := found.contributions:
            assert parts.score in decision.scores
            total = parts.base + math.fsum(parts.inputs.values())
            assert total == pytest.approx(parts.score, abs=1e-9)


def test_a_missing_value_is_called_missing():
    rules = rc.load(EXAMPLES / "credit_policy.rules")
    row = {"income": math.nan, "years": 1, "job": "other", "defaulted": False, "opened": None}
    found = rules.explain(row)
    assert (found.rule, found.because) == ("H1", "We could not verify your income")
    assert [step.values for step in found.steps] == [{"income": None}]
    assert "income is missing" in str(found) and "nan" not in str(found)


@pytest.mark.parametrize(
    ("test", "old", "new"),
    [("x > 2.45", 1, 2.46), ("x >= 3", 1.5, 3), ("x < 0", 0.25, -0.01), ("x > 100", 7, 101)],
)
def test_a_change_goes_just_past_the_threshold(test, old, new):
    found = policy(f'if {test} then "yes"', 'otherwise "no"').explain({"x": old})
    assert [(edit.new, edit.condition) for edit in found.change.edits] == [(new, test)]


def test_the_nearer_of_two_changes_is_chosen():
    rules = policy('if x > 10 or x < 0 or z > 1000 or z < 0 then "yes"', 'otherwise "no"')
    assert rules.explain({"x": 5, "z": 900}).change.edits[0].input == "z"
    assert rules.explain({"x": 9, "z": 500}).change.edits[0].input == "x"


def test_contributions_follow_the_evidence():
    rules = policy(
        "ensemble sum", "start 10", "link identity", "tree 1:", "    if x > 1 then 4 rows 1",
        "    if z > 1 then 2 rows 1", "    otherwise -1 rows 2", labels="number",
    )  # fmt: skip
    parts = rules.explain({"x": 0, "z": 2}).contributions
    assert (parts.base, parts.score) == (11, 12)
    assert parts.inputs == pytest.approx({"z": 2, "x": -1})


def test_rows_come_in_any_shape():
    rules, table = learned()
    X = table.drop(columns="species")
    shapes = [table.iloc[0], table[:1], table.iloc[0].to_dict(), X.iloc[0].tolist(), X.values[0]]
    assert {rules.explain(row).rule for row in shapes} == {rules.predict_rule(table)[0]}
    with pytest.raises(rc.DataError, match="one row"):
        rules.explain(table)


def test_the_command_counts_rows_from_one(tmp_path):
    rules, table = learned()
    rules.save(tmp_path / "m.rules")
    arguments = "explain", tmp_path / "m.rules", EXAMPLES / "penguins.csv"
    found = json.loads(run_cli(*arguments, "--row", 4, "--json").stdout)
    assert found["rule"] == rules.predict_rule(table)[3] and found["row"]["sex"] is None
    assert "has 344" in run_cli(*arguments, "--row", 345).stderr
    assert run_cli(*arguments).exit_code == 2
