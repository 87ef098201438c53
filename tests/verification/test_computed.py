"""`verify` on rules with lets, other models' values, outputs, reasons and recorded readings."""

import math
import re
import shutil

import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft.analysis.boundary import boundary_rows
from rulecraft.runtime.reference import with_values
from tests import policies
from tests.analysis.computing import lending
from tests.support import EXAMPLES, run_cli, unavailable

LENDING = (EXAMPLES / "lending.rules").read_text()
RATIO = "let dti = debt / income", 'if dti > 0.4 then "decline"', 'otherwise "approve"'


def target(verification, name):
    return next(each for each in verification.targets if each.target == name)


def test_the_example_policy_passes_with_full_coverage():
    result = rc.verify(rc.load(EXAMPLES / "lending.rules"))
    assert result.ok and not result.notes, result
    assert result.rules_covered == result.rules and result.tests_probed == result.tests
    assert rc.verify(rc.load(EXAMPLES / "risk.rules")).ok


def test_rows_lie_on_both_sides_of_a_derived_threshold():
    model = lending(*RATIO).ir
    ratios = {with_values(model, row)["dti"] for row in boundary_rows(model).rows}
    assert {math.nextafter(0.4, 0), 0.4, math.nextafter(0.4, 1), None} <= ratios


def test_rows_lie_on_both_sides_of_a_threshold_on_a_probability():
    model = rc.load(EXAMPLES / "lending.rules").ir
    risks = {with_values(model, row)["risk"] for row in boundary_rows(model).rows}
    assert any(0.15 < risk <= 0.2 for risk in risks) and any(0.2 < risk < 0.25 for risk in risks)


@pytest.mark.parametrize(
    ("right", "wrong", "what"),
    [
        ("dti > 0.45", "dti >= 0.45", "prediction"),
        ("debt / income", "floor(debt / income)", "prediction"),
        ("days_known < 90", "days_known <= 90", "prediction"),
        ("starts with", "contains", "prediction"),
        ("floor(income / 500)", "(income / 500)", "output limit"),
        ("20000)", "30000)", "output limit"),
        ("We have not met you yet", "Hello", "reason 1"),
        ("(-999, ", "(", "prediction"),
        ('"web": "online"', '"web": "branch"', "prediction"),
    ],
)
@pytest.mark.parametrize(("method", "name"), [("to_python", "Python"), ("to_sql", "sqlite")])
def test_planted_faults_are_caught(right, wrong, what, method, name):
    rules = rc.parse(LENDING, EXAMPLES)
    setattr(rules, method, getattr(rc.parse(LENDING.replace(right, wrong), EXAMPLES), method))
    result = target(rc.verify(rules, engines=["sqlite"] if name == "sqlite" else []), name)
    assert result.mismatches, result
    assert {each.what for each in result.examples} <= {what, "rule"}


def test_a_division_that_goes_wrong_only_on_integer_columns_is_caught():
    def naive(table, dialect, keep, query=None, **options):
        test = "debt / NULLIF(income, 0) > 0.4"
        source = f"({query})" if query else table
        return (
            f"SELECT {keep[0]}, IIF({test}, 'decline', 'approve'), IIF({test}, 0, 1), 0, "
            f"IIF({test}, 1, 0), IIF({test}, 'R1', 'R2') FROM {source}"
        )

    rules = lending(*RATIO)
    rules.to_sql = naive
    result = rc.verify(rules, engines=["sqlite"])
    assert target(result, "sqlite").ok
    assert "dti > 0.4" in target(result, "sqlite, integer columns").examples[0].test


def test_an_inexact_test_is_named_and_given_its_margin():
    lines = "let loss = exp(debt) * income", 'if loss > 500 then "decline"', 'otherwise "approve"'
    rules = lending(*lines)
    source = rules.to_python()

    def with_error(factor):
        rules.to_python = lambda: re.sub(r"\b500(\.0)?\b", repr(500 * factor), source)
        return rc.verify(rules, engines=[])

    result = with_error(1 + 1e-15)
    assert result.ok and "margin" in target(result, "Python").note
    assert "Tests on loss are inexact" in str(result)
    assert not with_error(1.01).ok


@pytest.mark.slow
@settings(max_examples=80)
@given(policies.policies_with_rows())
def test_any_policy_passes(case):
    model, rows = case
    result = rc.verify(rc.Rules(model), data=rows, engines=["sqlite"], max_rows=300)
    assert result.ok, result


def test_another_language_is_compiled_and_run(monkeypatch):
    if shutil.which("gcc") is None:
        unavailable("gcc is not installed.")
    run = run_cli("verify", EXAMPLES / "lending.rules", "--language", "c", "--engine", "sqlite")
    assert run.exit_code == 0 and re.search(r"\n  C +\d\d+ +0 ", run.stdout), run.stdout
    monkeypatch.setenv("PATH", "")
    run = run_cli("verify", EXAMPLES / "lending.rules", "--language", "java")
    assert run.exit_code == 2 and "javac" in run.stderr
