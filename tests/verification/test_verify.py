import json
import math

import pandas as pd
import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft.analysis.boundary import boundary_rows
from rulecraft.runtime.reference import decide
from tests.strategies import models_with_rows
from tests.support import EXAMPLES, run_cli

HEAD = 'rulecraft 1\npredict y: "a", "b"\ninput x: number\ninput z: number\ninput job: text\n'
TREE = HEAD + (
    "if z <= 0:\n"
    '    if x < 2.45 then "a"\n'
    '    if job = "clerk" then "b"\n'
    '    otherwise "a"\n'
    'otherwise "b"\n'
)
POLICY = HEAD + (
    'if z > 100 or job is missing then "b"\n'
    'if z <= 0 and x < 2.45 then "a"\n'
    'if job = "clerk" and not (z > 0) then "b"\n'
)
ENSEMBLE = HEAD + (
    "ensemble sum\nstart 0\nlink logistic\n"
    "tree 1:\n  if z <= 0:\n    if x < 2.45 then 1\n    otherwise -1\n  otherwise 0.5\n"
    'tree 2:\n  if job = "clerk" then 0.25\n  otherwise 0.125\n'
)
FAULTS = {
    "<= for <": ("x < 2.45", "x <= 2.45"),
    "a double above": ("x < 2.45", f"x < {math.nextafter(2.45, 3)}"),
    "a double below": ("x < 2.45", f"x < {math.nextafter(2.45, 2)}"),
    "missing flipped": ("x < 2.45", "not (x >= 2.45)"),
    "case-blind": ('job = "clerk"', 'job in ("clerk", "CLERK")'),
}


def result_for(verification, target):
    return next(each for each in verification.targets if target in each.target.lower())


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("text", [TREE, POLICY, ENSEMBLE], ids=["tree", "policy", "ensemble"])
@pytest.mark.parametrize(("method", "target"), [("to_python", "python"), ("to_sql", "sqlite")])
def test_planted_faults_are_caught_and_located(text, fault, method, target):
    right, wrong = FAULTS[fault]
    rules = rc.parse(text)
    setattr(rules, method, getattr(rc.parse(text.replace(right, wrong)), method))
    verification = rc.verify(rules, engines=["sqlite"])
    result = result_for(verification, target)
    assert not verification.ok
    assert verification.mismatches == result.mismatches > 0
    assert right in result.examples[0].test
    assert right in str(verification)


@pytest.mark.parametrize("text", [TREE, POLICY, ENSEMBLE])
def test_sound_rules_pass_with_full_coverage(text):
    verification = rc.verify(rc.parse(text))
    assert verification.ok, verification
    assert verification.rules_covered == verification.rules == rc.parse(text).n_rules
    assert verification.tests_probed == verification.tests


def test_a_target_that_cannot_run_fails():
    rules = rc.parse(TREE)
    rules.to_sql = lambda *arguments, **options: "SELECT nonsense"
    assert "nonsense" in result_for(rc.verify(rules, engines="sqlite"), "sqlite").error


def test_another_source_model_is_caught():
    frame = pd.read_csv(EXAMPLES / "penguins.csv")
    X, y = frame.drop(columns="species"), frame["species"]
    model, other = (rc.CARTClassifier(max_depth=depth).fit(X, y) for depth in (3, 2))
    assert rc.verify(rc.compile(model), source=model, data=X).ok
    assert result_for(rc.verify(rc.compile(model), source=other, data=X), "source").mismatches


@settings(max_examples=60)
@given(models_with_rows(kinds=("tree", "policy", "layer")))
def test_built_rows_reach_every_rule_that_random_rows_reach(case):
    model, rows = case
    reached = {decide(model, row).rule for row in boundary_rows(model).rows}
    assert {decide(model, row).rule for row in rows} <= reached


def test_a_sample_says_so():
    verification = rc.verify(rc.parse(TREE), max_rows=5, engines=[])
    assert verification.sampled and verification.built_rows <= 5
    assert "sample" in str(verification)


def test_the_command_reports_loose_spellings(tmp_path):
    model, data = tmp_path / "m.rules", tmp_path / "d.csv"
    model.write_text(TREE)
    data.write_text("x,z,job\n3,0,clerk\n")
    assert run_cli("verify", model, "--data", data).exit_code == 0
    data.write_text("x,z,job\n3,0,Clerk\n")
    result = run_cli("verify", model, "--data", data, "--json")
    assert result.exit_code == 1
    assert "Clerk" in json.loads(result.stdout)["spellings"][0]
    assert run_cli("verify", model, "--engine", "oracle").exit_code == 2


def test_a_column_that_the_pipeline_drops_may_hold_anything():
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.tree import DecisionTreeClassifier

    X = pd.read_csv(EXAMPLES / "penguins.csv")
    numbers = make_column_transformer(("passthrough", ["bill_length_mm", "body_mass_g"]))
    model = make_pipeline(numbers, DecisionTreeClassifier(max_depth=3)).fit(X, X.pop("species"))
    verification = rc.verify(rc.compile(model), source=model, data=X)
    assert verification.ok, verification
    assert result_for(verification, "source").rows > len(X)
