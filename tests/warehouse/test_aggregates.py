"""What an engine counts equals what the same table gives in memory."""

import math
from collections import Counter

import numpy as np
import pytest

import rulecraft as rc
from rulecraft.evidence.leaves import LeafCounter
from rulecraft.warehouse import profiles, summaries
from tests.engines import SPARK_IS_SLOW

pytestmark = pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)

INPUTS = "input income: number\ninput debt: number\ninput job: text\ninput owner: boolean\n"
HEAD = f'rulecraft 2\npredict status: "bad", "good"\n{INPUTS}input opened: date\n'
MODELS = {
    "tree": HEAD
    + """
if debt / income > 1.2:
    R1: if owner = true then "good" {"bad": 4, "good": 6}
    r1: otherwise "bad" {"bad": 7, "good": 3} because "Debt"
R3: if job in ("clerk", "教師") then "good" {"bad": 1, "good": 30}
R4: if opened < 2022-01-01 then "good" {"good": 9}
""",
    "scorecard": HEAD
    + """
scorecard
start 560 rows 100
odds of "good" are even at 500 points and double every 20
P1: if debt > income add -45 rows 20
P2: if job = "part-time" add -25 rows 25
P3: if income is not missing and owner = true add 5 rows 40
""",
    "numbers": f"rulecraft 1\npredict loss: number\n{INPUTS}"
    + "if debt > 100 then 999975 rows 5\nif income > 90 then 999960 rows 5",
    "points": f"rulecraft 2\npredict loss: number\n{INPUTS}"
    + "scorecard\nstart 1999920\neach point is worth 0.5\nif debt > 100 add 30 rows 3",
    "policy": f'rulecraft 2\npredict decision: "yes", "no"\noutput limit: number\n{INPUTS}'
    + 'if debt > income then "no"\notherwise "yes" with limit = income - debt',
}


@pytest.fixture(scope="module")
def models(frame):
    X = frame[["income", "debt", "job"]]
    boosted = rc.GradientBoostingClassifier(n_estimators=4, max_leaf_nodes=4)
    return {name: rc.parse(text) for name, text in MODELS.items()} | {
        "boosted": rc.compile(boosted.fit(X, frame["status"])),
        "three": rc.compile(boosted.fit(X, frame["地域"])),
    }


def assert_close(found, expected, rel=1e-9, where=""):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), where
        for key in expected:
            assert_close(found[key], expected[key], rel, f"{where}.{key}")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), where
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_close(*pair, rel, f"{where}[{at}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=rel, abs=1e-9, nan_ok=True), where
    else:
        assert found == expected, where


@pytest.mark.parametrize("name", [*MODELS, "boosted", "three"])
def test_evaluate(table, frame, models, name):
    options = {"y": "status"} if name == "policy" else {}
    if name in ("tree", "points", "boosted"):
        options |= {"sample_weight": "w", "group": "地域"}
    found, expected = (rc.evaluate(models[name], data, **options) for data in (table, frame))
    assert_close(found.to_dict(), expected.to_dict())


@pytest.mark.parametrize(("name", "has_baseline"), [("tree", True), ("scorecard", False)])
def test_monitor(table, frame, models, name, has_baseline):
    baseline = frame.assign(debt=frame["debt"] * 2) if has_baseline else None
    found, expected = (rc.monitor(models[name], data, baseline) for data in (table, frame))
    assert expected.comparisons
    assert_close(found.to_dict(), expected.to_dict())


def test_recount_and_check(table, frame, models):
    for name in ("tree", "boosted"):
        assert models[name].recount(table) == models[name].recount(frame) != models["numbers"]
    assert_close(*(rc.check(models["tree"], data).to_dict() for data in (table, frame)))
    counter = LeafCounter(models["three"].ir)
    counter.add(frame)
    assert table.leaf_rows(models["three"]) == counter.rows.tolist()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("policy", "income - debt", "min(income - debt, 90)"),
        ("scorecard", "-25", "-65"),
        ("numbers", "90", "120"),
    ],
)
def test_diff(table, frame, name, old, new):
    versions = rc.parse(MODELS[name]), rc.parse(MODELS[name].replace(old, new))
    options = {} if name == "numbers" else {"y": "status"}
    found, expected = (rc.diff(*versions, data, **options) for data in (table, frame))
    assert expected.changed_rows + expected.output_rows
    for field in ("rows", "changed_rows", "probability_rows", "output_rows", "reason_rows"):
        assert getattr(found, field) == getattr(expected, field)
    assert Counter(map(str, found.swaps or ())) == Counter(map(str, expected.swaps or ()))


def test_past_the_bound_on_groups_the_figures_stay_close(table, frame, models, monkeypatch):
    rules = models["boosted"]
    exact = rc.evaluate(rules, frame).to_dict(), rc.monitor(rules, frame[:500], frame).comparisons
    for module in (summaries, profiles):
        monkeypatch.setattr(module, "MOST_GROUPS", 1000)
    pooled = rc.evaluate(rules, table).to_dict()
    for figure in ("auc", "log_loss", "brier"):
        assert pooled[figure] == pytest.approx(exact[0][figure], abs=1e-6)
    binned = rc.monitor(rules, frame[:500], table).comparisons
    indices = [[each.psi or 0 for each in comparisons] for comparisons in (binned, exact[1])]
    assert np.allclose(*indices, atol=0.01)
    assert math.fsum(indices[1]) > 0
