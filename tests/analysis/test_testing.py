import json

import pandas as pd
import pytest

import rulecraft as rc
from tests.analysis.computing import lending
from tests.support import EXAMPLES, run_cli

LENDING = (EXAMPLES / "lending.rules").read_text()
POLICY = (
    "output limit: number",
    'D: if debt / income > 0.4 then "decline"',
    'A: if income > 0 then "approve" with limit = income * 0.1 * 3',
)


def test_the_example_passes_and_reaches_every_rule():
    run = run_cli("test", EXAMPLES / "lending.rules")
    assert (run.exit_code, run.stdout) == (0, "OK: 7 tests passed.\n")


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("dti > 0.45", "dti > 0.55", 'expected "decline", got "approve" by A2'),
        ("D1: if", "D9: if", "expected rule D1, got D9"),
        ("income, 20000)", "income, 25000)", "expected limit = 20000, got limit = 25000"),
    ],
)
def test_a_failure_shows_the_path(tmp_path, old, new, fault):
    text = LENDING.replace(old, new)
    if "D9" in new:
        text = text.replace("X1: if", "D1: if").replace("by X1", "by D1")
    (failure,) = rc.run_tests(rc.parse(text, EXAMPLES)).failures
    assert failure.faults == (fault,) and "dti is missing" in str(failure)
    assert text.split("\n")[failure.line - 1].startswith(f'test "{failure.name}"')


def test_a_table_of_cases(tmp_path):
    lending(*POLICY).save(tmp_path / "m.rules")
    cases = tmp_path / "cases.csv"
    cases.write_text("name,debt,income,y,limit,rule\nfine,0,1,approve,0.3,A\nno rule,0,0,,,\n")
    run = run_cli("test", tmp_path / "m.rules", cases)
    assert (run.exit_code, run.stdout) == (0, "No test reaches D.\nOK: 2 tests passed.\n")
    cases.write_text("debt,income,prediction\n1,1,decline\n1,1,approve\n")
    run = run_cli("test", tmp_path / "m.rules", cases, "--json")
    assert run.exit_code == 1
    assert [failure["name"] for failure in json.loads(run.stdout)["failures"]] == ["case 2"]


def test_frames_and_rows():
    rules = lending(*POLICY)
    assert rc.run_tests(rules, pd.DataFrame({"debt": [1], "income": [2], "y": ["decline"]})).ok
    assert rc.run_tests(
        rules, [{"income": 10, "y": "approve", "limit": 3}, {"income": 1, "y": "approve"}]
    ).ok
    assert not rc.run_tests(rules, [{"income": 10, "y": "approve", "limit": None}]).ok


@pytest.mark.parametrize(
    ("cases", "said"),
    [
        (None, "no test to run"),
        ({"debt": [1], "income": [2]}, "no column of expected decisions"),
        ({"debt": [1], "income": [2], "y": ["decline"], "limits": [5]}, "Did you mean 'limit'"),
        ({"debt": [], "y": []}, "no row"),
    ],
)
def test_cases_that_would_check_nothing_are_refused(cases, said):
    with pytest.raises(rc.RulecraftError, match=said):
        rc.run_tests(lending(*POLICY), cases)


def test_a_scorecards_rule_is_reached_where_it_adds_its_points():
    result = rc.run_tests(rc.load(EXAMPLES / "risk.rules"), [{"years": 9, "outcome": "good"}])
    assert result.ok and result.unreached == ["P1", "P2", "P4"]
