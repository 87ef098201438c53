"""Rules that are written as a table and read back decide as they did, as `diff` proves."""

import csv
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft import read_decision_table, write_decision_table
from rulecraft.ir import Block, Compare, Input, Line, Outcome, Target
from rulecraft.ir.validation import build_model
from rulecraft.tables.formats.grids import read_sheets
from rulecraft.tables.options import ReadOptions
from tests.policies import policies
from tests.strategies import models
from tests.support import EXAMPLES, ROOT

SUFFIXES = [".xlsx", ".csv"]
POLICY = """rulecraft 2
predict decision: "approve", "review", "decline"
output limit: number
output desk: text
input debt: number
input income: number missing (-999)
input job: text in ("clerk", "cook", "part, time")
input postcode: text
let dti = debt / income
H1: if dti is missing then "review" with desk = job because "No income, or none that we know"
# Agreed in March
D1: if dti > 0.45 or debt > 2 * income then "decline" because "=high debt"
D2: if 2 <= debt <= 5 and job in ("clerk", "part, time") then "decline" with desk = "risk"
X1: if postcode starts with "907" and debt > income / 2 then "review"
A1: if (debt + 1 <= 5 or debt + 1 is missing) and job != "cook" then "approve" with limit = 3*debt
Rest: otherwise "review"
test "no income": debt = 10, income = 0 gives "review" by H1
"""
SCORECARD = """rulecraft 2
predict Status: "bad", "good"
input years: number
input job: text
scorecard
start 600 rows 1000
odds of "good" are even at 500 points and double every 20
decide "good" if score >= 520
P1: if years <= 2 and job = "part-time" add -18 rows 120 because "Short time in work"
P2: if -3 < years <= 10 add 7 rows 700
P3: add 2
"""


def round_trip(rules, path):
    write_decision_table(rules, path)
    return read_decision_table(path)


def assert_same(rules, back):
    difference = rc.diff(rules, back)
    assert difference.equivalent, str(difference)
    assert "proven" in str(difference)


def test_cells_hold_what_an_analyst_would_type(tmp_path):
    write_decision_table(rc.parse(POLICY), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[:7] == [
        "rule,debt,income,job,postcode,dti,debt + 1,condition,decision,limit,desk,because,note",
        'H1,-,-,-,-,missing,-,,review,,(job),"No income, or none that we know",',
        'D1,-,-,-,-,-,-,dti > 0.45 or debt > 2 * income,decline,,,"""=high debt""",Agreed in March',
        'D2,2..5,-,"clerk, ""part, time""",-,-,-,,decline,,risk,,',
        'X1,> income / 2,-,-,"starts with ""907""",-,-,,review,,,,',
        "A1,-,-,not cook,-,-,<= 5 or missing,,approve,3 * debt,,,",
        "Rest,-,-,-,-,-,-,,review,,,,",
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_policy_keeps_its_outputs_reasons_tests_and_comments(tmp_path, suffix):
    rules = rc.parse(POLICY)
    back = round_trip(rules, tmp_path / f"t{suffix}")
    assert_same(rules, back)
    assert (back.ir.cases, back.ir.declared) == (rules.ir.cases, rules.ir.declared)
    for before, after in zip(rules.ir.body.lines, back.ir.body.lines, strict=True):
        assert (before.name, before.because) == (after.name, after.because)
        assert (before.outputs, before.comments) == (after.outputs, after.comments)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_scorecard_keeps_its_text(tmp_path, suffix):
    rules = rc.parse(SCORECARD)
    assert round_trip(rules, tmp_path / f"t{suffix}").to_text() == rules.to_text()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["credit_policy", "lending"])
def test_the_examples_in_another_folder(tmp_path, name, suffix):
    rules = rc.load(EXAMPLES / f"{name}.rules")
    assert_same(rules, round_trip(rules, tmp_path / f"t{suffix}"))


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_a_learned_tree_keeps_its_evidence(tmp_path, target):
    X = pd.read_csv(EXAMPLES / "penguins.csv").dropna(subset=target)
    learner = rc.CARTClassifier if target == "species" else rc.CARTRegressor
    rules = rc.compile(learner(max_depth=5).fit(X.drop(columns=target), X[target]))
    back = round_trip(rules, tmp_path / "t.xlsx")
    assert_same(rules, back)
    flat = rules.restyled("flat").ir.body.lines
    assert [line.then for line in back.ir.body.lines] == [line.then for line in flat]


@given(models(kinds=("tree", "policy", "layer")) | policies(), st.sampled_from(SUFFIXES))
def test_random_rules(tmp_path_factory, model, suffix):
    rules = rc.Rules(model)
    assert_same(rules, round_trip(rules, tmp_path_factory.mktemp("table") / f"t{suffix}"))


AWKWARD = [
    "=1+1", "+A1", "-SUM(A1)", "@x", "\t=A1", "＝A1", "'=A1", "a;=A1", "-", "", " a", "a, b", "a",
    "b", "a or b", "not a", "missing", "01", "1-2", "TRUE", "2..5", "<= 5", "(a)", '"a"', "“a”",
    "rule", "then y", "rows: a", "note", "#N/A", "_x000D_", "<r>a</r>", "a\nb", "`a`", "use \"a\"",
    "rulecraft 1", "a、b", "\\",
]  # fmt: skip
texts = st.sampled_from(AWKWARD) | st.text(max_size=6)


@given(st.lists(texts, min_size=2, max_size=6, unique=True), st.sampled_from(SUFFIXES))
def test_any_text_stays_text_and_never_runs(tmp_path_factory, words, suffix):
    names = [word for word in words if word and word != "y"]
    inputs = tuple(Input(name, "text", tuple(words)) for name in names or ["x"])
    lines = [
        Line(Compare(inputs[at % len(inputs)].name, "=", word), Outcome(word), f"R{at}", word)
        for at, word in enumerate(words)
    ]
    rules = rc.Rules(build_model(Target("y", tuple(words)), inputs, Block(tuple(lines))))
    path = tmp_path_factory.mktemp("table") / f"t{suffix}"
    assert round_trip(rules, path).hash == rules.hash
    if suffix == ".xlsx":
        cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet for cell in row]
        assert {(c.data_type, c.number_format) for c in cells if c.value} == {("s", "@")}
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            starts = {cell.strip()[:1] for row in csv.reader(file) for cell in row if cell != "-"}
        assert starts.isdisjoint("=+-@＝＋－＠")


def test_a_list_of_values_too_long_for_a_cell_goes_on_in_the_next(tmp_path):
    levels = ", ".join(f'"town {number}, east"' for number in range(4000))
    rules = rc.parse(f"rulecraft 1\npredict y: 0, 1\ninput town: text in ({levels})\notherwise 1")
    assert round_trip(rules, tmp_path / "t.xlsx").hash == rules.hash
    assert len(read_sheets(tmp_path / "t.xlsx", ReadOptions())[1].rows[0]) > 1


def test_what_cannot_be_a_table_is_refused(tmp_path):
    forest = rc.load(ROOT / "tests/storage/format1/forest.rules")
    with pytest.raises(rc.UnsupportedError, match="An ensemble of trees"):
        write_decision_table(forest, tmp_path / "t.xlsx")
    with pytest.raises(rc.ParameterError, match=r"\.xlsx or \.csv"):
        write_decision_table(rc.parse(POLICY), tmp_path / "t.xls")


def test_writing_needs_no_numpy(tmp_path):
    code = (
        "import sys, rulecraft as rc; from rulecraft.api import decision_tables as d\n"
        "d.write_decision_table(rc.load(sys.argv[1]), sys.argv[2])\n"
        "sys.exit('numpy' in sys.modules)"
    )
    arguments = [EXAMPLES / "credit_policy.rules", tmp_path / "t.xlsx"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
