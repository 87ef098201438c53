import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulecraft as rc
from rulecraft.evidence.significance import homogeneity_p_value
from tests.evidence.loans import POLICY, fitted, loans
from tests.support import run_cli

KINDS = ["tree", "boosted", "scorecard"]
FAULTS = {
    "emptied": (lambda t: t.assign(income=np.nan), "missing", "income"),
    "unit": (lambda t: t.assign(debt=t["debt"] * 12), "stability", "debt"),
    "renamed": (
        lambda t: t.assign(home=t["home"].astype(str).replace("rent", "tenant")),
        "unseen",
        "home",
    ),
    "doubled": (lambda t: loans(len(t), seed=7, risk=2), "outcome", None),
}


@pytest.mark.parametrize("rows", [500, pytest.param(500_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found(fault, kind, has_baseline, rows):
    damage, finding, name = FAULTS[fault]
    baseline = loans(rows, seed=1) if has_baseline else None
    found = rc.monitor(fitted(kind), damage(loans(rows, seed=2)), baseline=baseline)
    # The evidence does not say how an input is spread, but the rules that test it shift.
    name = None if fault == "unit" and not has_baseline else name
    assert not found.ok and (found.findings[0].kind, found.findings[0].input) == (finding, name)


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("tree", 500),
        *(pytest.param(kind, 500, marks=pytest.mark.slow) for kind in KINDS[1:]),
        *(pytest.param(kind, 500_000, marks=pytest.mark.slow) for kind in KINDS),
    ],
)
def test_fair_samples_raise_few_alarms(kind, rows, has_baseline):
    baseline = loans(rows, seed=1) if has_baseline else None
    silent = [rc.monitor(fitted(kind), loans(rows, seed), baseline).ok for seed in range(2, 102)]
    assert sum(silent) >= 95


def test_a_finding_is_both_large_and_significant():
    def debt_shift(rows, factor):
        new = loans(rows, seed=2).eval(f"debt = debt * {factor}").drop(columns="status")
        found = rc.monitor(fitted("tree"), new, loans(rows, seed=1))
        assert found.ok
        return next(c for c in found.comparisons if (c.kind, c.input) == ("stability", "debt"))

    small, unsure = debt_shift(100_000, 1.05), debt_shift(50, 1.4)
    assert small.p_value < 1e-9 and small.psi < 0.01
    assert unsure.psi > 0.1 and unsure.p_value > 0.001


def test_the_index_is_that_of_the_baselines_deciles():
    draw = np.random.default_rng(0)
    old, new = (loans(5000).assign(debt=draw.normal(mean, 200, 5000)) for mean in (900, 1000))
    edges = np.quantile(old["debt"], np.arange(1, 10) / 10, method="inverted_cdf")
    counts = np.array([np.bincount(np.searchsorted(edges, t["debt"])) for t in (old, new)])
    before, now = counts / 5000
    found = next(c for c in rc.monitor(fitted("tree"), new, old).findings if c.input == "debt")
    assert found.psi == pytest.approx(((now - before) * np.log(now / before)).sum())
    expected = stats.chi2_contingency(counts).pvalue
    assert found.p_value == pytest.approx(expected) == homogeneity_p_value(counts)


def test_a_changed_unit_is_found_in_a_column_of_mostly_zeros():
    draw = np.random.default_rng(0)
    old, new = (
        loans(2000).assign(debt=draw.lognormal(7, 1, 2000) * (draw.random(2000) < 0.08) * unit)
        for unit in (1, 1000)
    )
    assert "debt" in [each.input for each in rc.monitor(fitted("tree"), new, old).findings]


def test_a_column_of_many_rare_values_brings_new_ones_without_alarm():
    draw, rules = np.random.default_rng(0), rc.parse(POLICY)
    old, new = (loans(800).assign(home=draw.zipf(1.3, 800).astype(str)) for _ in range(2))
    found = rc.monitor(rules, new, old)
    assert found.ok and max(c.now for c in found.comparisons if c.kind == "unseen") > 0.1


def test_one_rule_that_goes_wrong_is_named():
    rules, old, new = rc.parse(POLICY), loans(20_000, seed=1), loans(20_000, seed=2)
    new.loc[(rules.predict_rule(new) == "H1") & (new.index % 4 == 0), "status"] = "bad"
    [finding] = rc.monitor(rules, new, old, y="status").findings
    assert finding.rule == "H1" and finding.now > finding.interval[1]


@pytest.mark.parametrize("kind", ["tree", "boosted"])
@pytest.mark.parametrize("has_baseline", [True, False])
def test_a_number_is_held_against_its_mean(kind, has_baseline):
    rules, new = fitted(kind, "debt"), loans(3000, seed=2)
    baseline = loans(3000, seed=1) if has_baseline else None
    assert rc.monitor(rules, new, baseline).ok
    found = rc.monitor(rules, new.eval("debt = debt * 1.5"), baseline).findings
    assert found and {each.kind for each in found} == {"outcome"}


def test_a_policy_is_watched_through_the_evidence_of_its_model(tmp_path):
    fitted("scorecard").save(tmp_path / "risk.rules")
    text = (
        'rulecraft 2\npredict decision: "approve", "decline"\n'
        'let risk = probability of "bad" from "risk.rules"\n'
        'if risk > 0.2 then "decline"\notherwise "approve"'
    )
    rules = rc.parse(text, tmp_path)
    assert rc.monitor(rules, loans(2000, seed=2), y="status").ok
    [finding] = rc.monitor(rules, loans(2000, seed=2, risk=2), y="status").findings
    assert (finding.kind, finding.file) == ("outcome", "risk.rules")


def test_of_many_classes_each_is_watched():
    rules, new = fitted("tree", "home"), loans(3000, seed=2)
    new.loc[(new["home"] == "own") & (new.index % 2 == 0), "home"] = "rent"
    assert {each.label for each in rc.monitor(rules, new).findings} == {"own", "rent"}


def test_a_used_model_is_watched_in_a_table_without_names():
    rules = fitted("forest").with_cutoff("bad", 0.2)
    new = loans(2000, seed=2).drop(columns="status")
    assert rc.monitor(rules, new.to_numpy()).ok
    assert not rc.monitor(rules, new.eval("debt = debt * 12").to_numpy()).ok


def test_nothing_to_compare_is_an_error_and_no_all_clear():
    with pytest.raises(rc.ParameterError, match="Give a baseline"):
        rc.monitor(rc.parse(POLICY), loans(10))
    with pytest.raises(rc.DataError, match="The data has no rows"):
        rc.monitor(fitted("tree"), loans(10)[:0])
    with pytest.raises(rc.DataError, match="the rules give only"):
        rc.monitor(fitted("tree"), loans(10).assign(status="BAD"))
    assert "the data has none" in str(rc.monitor(fitted("tree"), loans(99).drop(columns="status")))


def test_the_commands_take_a_table_in_a_database(tmp_path):
    model, database = tmp_path / "m.rules", tmp_path / "loans.db"
    fitted("tree").with_cutoff("bad", 0.2).save(model)
    old, new = loans(1000, seed=1), loans(1000, seed=2, risk=2)
    with closing(sqlite3.connect(database)) as connection:
        old.to_sql("old", connection)
        new.to_sql("new", connection)
    source = (model, "--url", f"sqlite:///{database}", "--table", "new", "--json")
    found = json.loads(run_cli("monitor", *source, "--baseline-table", "old").stdout)["findings"]
    expected = rc.monitor(rc.load(model), new, old).findings
    assert [each["message"] for each in found] == [each.message for each in expected] != []
    auc = pytest.approx(rc.evaluate(rc.load(model), new).auc)
    assert json.loads(run_cli("evaluate", *source).stdout)["auc"] == auc
    assert json.loads(run_cli("report", *source).stdout)["metrics"]["auc"] == auc


def test_the_command(tmp_path):
    model, old, new = tmp_path / "m.rules", tmp_path / "old.csv", tmp_path / "new.csv"
    fitted("scorecard").save(model)
    loans(1000, seed=1).to_csv(old, index=False)
    loans(1000, seed=2).to_csv(new, index=False)
    run = run_cli("monitor", model, new, "--baseline", old, "--json")
    expected = rc.monitor(fitted("scorecard"), pd.read_csv(new), pd.read_csv(old))
    assert run.exit_code == 0
    assert [c["psi"] for c in json.loads(run.stdout)["comparisons"]] == pytest.approx(
        [c.psi for c in expected.comparisons]
    )
    # The reader takes RENT for rent, but the SQL in production does not.
    new.write_text(new.read_text().replace("rent", "RENT"))
    run = run_cli("monitor", model, new)
    assert run.exit_code == 1 and 'are new: "RENT"' in run.stdout
