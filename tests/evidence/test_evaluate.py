import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from scipy import stats
from sklearn import metrics

import rulecraft as rc
from rulecraft.evidence import summary
from rulecraft.evidence.batches import Batch, for_each_slice
from rulecraft.evidence.evaluation import evaluate_summary
from tests.analysis.small import policy
from tests.evidence.loans import POLICY, fitted, loans
from tests.policies import policies_with_rows
from tests.support import run_cli

approx = pytest.approx


@st.composite
def scored_rows(draw):
    """Rules that give x = 0, 1, … their own probabilities, and weighted rows for them."""
    classes = draw(st.sampled_from([["a", "b"], ["a", "b", "c"]]))
    counts = st.lists(st.integers(0, 4), min_size=len(classes), max_size=len(classes)).filter(any)
    leaves = draw(st.lists(counts, min_size=1, max_size=5))
    evidence = [json.dumps(dict(zip(classes, leaf, strict=True))) for leaf in leaves]
    lines = [
        f'if x = {at} then "{classes[np.argmax(leaf)]}" {evidence[at]}'
        for at, leaf in enumerate(leaves)
    ]
    row = st.tuples(
        st.integers(0, len(leaves) - 1), st.sampled_from(classes), st.sampled_from([1, 0.25, 3.5])
    )
    table = pd.DataFrame(draw(st.lists(row, min_size=3, max_size=30)), columns=["x", "y", "w"])
    assume(table["y"].nunique() == len(classes))
    return policy(*lines, labels=json.dumps(classes)[1:-1]), table


@settings(max_examples=25)
@given(scored_rows(), st.booleans())
def test_every_figure_equals_scikit_learns(case, is_weighted):
    rules, table = case
    y, w = table["y"].to_numpy(), table["w"] if is_weighted else None
    found = rc.evaluate(rules, table, sample_weight=w)
    predicted, P, weighted = rules.predict(table), rules.predict_proba(table), {"sample_weight": w}
    at = rules.classes.index(found.positive)
    if len(rules.classes) == 2:
        truth, scores = y == found.positive, P[:, at]
    else:
        truth, scores = y[:, None] == np.array(rules.classes), P
    assert found.auc == approx(metrics.roc_auc_score(truth, scores, **weighted))
    precision = metrics.average_precision_score(truth, scores, **weighted)
    assert found.average_precision == approx(precision)
    assert found.log_loss == approx(metrics.log_loss(y, P, **weighted))
    assert found.brier == approx(metrics.brier_score_loss(y, P, **weighted), abs=1e-12)
    assert found.accuracy == approx(metrics.accuracy_score(y, predicted, **weighted))
    np.testing.assert_allclose(found.confusion, metrics.confusion_matrix(y, predicted, **weighted))
    expected = metrics.precision_recall_fscore_support(y, predicted, zero_division=0, **weighted)
    per_class = [(c.precision, c.recall, c.f1, c.support) for c in found.per_class]
    np.testing.assert_allclose(per_class, np.transpose(expected))

    shares = np.array([np.average(y == label, weights=w) for label in rules.classes])
    assert shares[at] == approx(shares.min())
    constant = np.tile(shares, (len(y), 1))
    assert found.constant["log_loss"] == approx(metrics.log_loss(y, constant, **weighted))
    assert found.constant["brier"] == approx(metrics.brier_score_loss(y, constant, **weighted))
    assert found.constant["accuracy"] == approx(shares.max())


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(-2, 2), st.floats(-9, 9), st.floats(0.1, 9)), min_size=2))
def test_number_figures_equal_scikit_learns(rows):
    table = pd.DataFrame(rows, columns=["x", "y", "w"]).eval("y = y + 1e6")
    assume(table["y"].std() > 1e-3)
    rules = policy("if x > 0 then 1000002.5", "otherwise 999999", labels="number")
    found = rc.evaluate(rules, table, sample_weight="w")
    pair, weighted = (table["y"], rules.predict(table)), {"sample_weight": table["w"]}
    assert found.rmse == approx(metrics.root_mean_squared_error(*pair, **weighted))
    assert found.mae == approx(metrics.mean_absolute_error(*pair, **weighted))
    assert found.r2 == approx(metrics.r2_score(*pair, **weighted), abs=1e-6)


def counted_in_slices(rules, rows, size):
    summariser = summary.Summariser(rules.classes, rules.ir)

    def count(batch):
        summariser.add(rules.evaluator.run(batch.data), batch)

    for_each_slice(rows, count, width=2**22 // size)
    return evaluate_summary(rules.ir, summariser.result())


@pytest.mark.parametrize("kind", ["tree", "boosted", "scorecard"])
def test_batches_give_the_figures_of_the_whole(kind):
    # Sorted, so that the first batch mistakes which class is the rarer.
    rules, table = fitted(kind), loans(3000, seed=1).sort_values("status", ascending=False)
    found = counted_in_slices(rules, Batch(table, "status", table["late"] + 1, "home"), 200)
    whole = rc.evaluate(rules, table, sample_weight=table["late"] + 1, group="home")
    assert found.positive == "bad" and found.figures == approx(whole.figures)
    assert (found.rules, found.groups) == (whole.rules, whole.groups)
    plain, p = rc.evaluate(rules, table), rules.predict_proba(table)[:, 0]
    is_bad = table["status"] == "bad"
    assert plain.ks == approx(stats.ks_2samp(p[is_bad], p[~is_bad]).statistic)


def test_too_many_distinct_probabilities_cost_only_far_digits(monkeypatch):
    rules = rc.parse(
        'rulecraft 2\npredict y: "no", "yes"\ninput x: number\n'
        'otherwise "no" probabilities {"yes": x, "no": 1 - x}'
    )
    draw = np.random.default_rng(0)
    table = pd.DataFrame({"x": draw.beta(1, 4, 200_000)})
    y = np.where(draw.random(len(table)) < table["x"], "yes", "no")
    exact = rc.evaluate(rules, table, y)
    monkeypatch.setattr(summary, "_MOST_SCORES", 100_000)
    assert rc.evaluate(rules, table, y).figures == approx(exact.figures, abs=1e-4)
    assert rc.evaluate(rules, table, y).auc != exact.auc


@pytest.mark.slow
def test_a_thousand_classes_need_little_memory():
    lines = [f"if x = {label} then {label}" for label in range(1000)]
    rules = policy(*lines, labels=", ".join(map(str, range(1000))))
    table = pd.DataFrame({"x": np.arange(30_000) % 1000}).eval("y = x")
    rules.predict(table)
    tracemalloc.start()
    found = rc.evaluate(rules, table)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # Every row's probabilities at once, and their copies by class, would take 480 MB.
    assert (found.auc, found.accuracy) == (1, 1) and peak < 300e6


def test_each_rule_has_its_rows_rate_interval_and_lift():
    rules, table = fitted("tree"), loans(2000, seed=1)
    is_bad, deciding = table["status"] == "bad", rules.predict_rule(table)
    found = rc.evaluate(rules, table)
    assert [each.rule for each in found.rules] == list(rules.to_frame()["rule"])
    for each in found.rules:
        own = is_bad[deciding == each.rule]
        interval = stats.binomtest(int(own.sum()), len(own)).proportion_ci(method="wilson")
        expected = (len(own), own.mean(), *interval, own.mean() / is_bad.mean())
        assert (each.rows, each.rate, each.low, each.high, each.lift) == approx(expected)


def test_a_scorecards_rules_each_count_the_rows_that_they_hold_for():
    card = rc.parse(
        'rulecraft 2\npredict status: "bad", "good"\ninput late: number\ninput home: text\n'
        'scorecard\nstart 550\nodds of "good" are even at 500 points and double every 20\n'
        'decide "good" if score >= 530\nif late >= 1 add -25\nif home = "rent" add -10'
    )
    table = loans(1000)
    is_bad, found = table["status"] == "bad", rc.evaluate(card, table).rules
    for each, holds in zip(found, [table["late"] >= 1, table["home"] == "rent"], strict=True):
        assert (each.rows, each.rate) == approx((holds.sum(), is_bad[holds].mean()))


def test_a_policy_is_measured_against_another_outcome():
    rules, table = rc.parse(POLICY), loans(3000)
    decisions = rules.predict(table)
    table.loc[decisions == "decline", "status"] = None  # Nobody knows how these would have gone.
    found = rc.evaluate(rules, table, "status")
    approve, review, decline = found.decisions
    assert found.positive == "bad" and "accuracy" not in found.to_dict()
    assert review.rate == approx((table["status"][decisions == "review"] == "bad").mean())
    assert (decline.rows, decline.labelled) == ((decisions == "decline").sum(), 0)
    assert approve.share + review.share + decline.share == approx(1)
    assert [each.rule for each in found.rules] == ["H1", "D1", "X1", "A1"]
    flags = rc.evaluate(rules, loans(3000), loans(3000)["status"] == "bad")
    assert flags.positive is True and flags.skill.verdict == "better"
    with pytest.raises(rc.ParameterError, match="have no auc"):
        rc.evaluate(rules, table, "status", require={"auc": 0.7})


def test_labels_that_the_rules_never_give_are_an_error(caplog):
    table = loans(200)
    for y in (table["status"].str.upper().to_numpy(), (table["status"] == "bad").to_numpy(int)):
        with pytest.raises(rc.DataError, match='the rules give only "bad", "good"'):
            rc.evaluate(fitted("tree"), table, y)
    with pytest.raises(rc.DataError, match="The labels in 'decision'"):
        rc.evaluate(rc.parse(POLICY), table.rename(columns={"status": "decision"}))
    assert rc.evaluate(fitted("tree"), table, "home", positive="rent").positive == "rent"
    rc.evaluate(fitted("tree"), table, ["odd", "odd", *table["status"][2:]])
    assert 'never give "odd", the label of 2 rows' in caplog.text


def test_an_empty_tested_column_gets_a_notice(tmp_path, caplog):
    table = loans(100).assign(debt=np.nan)
    rc.evaluate(fitted("tree"), table)
    assert "'debt' is empty in every row" in caplog.text
    fitted("tree").save(tmp_path / "m.rules")
    run = run_cli("evaluate", tmp_path / "m.rules", "-", stdin=table.to_csv(index=False))
    assert "'debt' is empty in every row" in run.stderr


def test_no_decision_is_wrong_and_no_label_is_left_out():
    rules, X = policy('if x > 0 then "no"'), {"x": [1, 0, 1, 1]}
    found = rc.evaluate(rules, X, ["no", "no", "new", None])
    assert (found.rows, found.undecided, found.unlabelled, found.accuracy) == (3, 1, 1, 1 / 3)
    assert found.labels == ("no", "yes", "new")
    assert (found.per_class[0].precision, found.per_class[0].recall) == (0.5, 0.5)
    numbers = rc.evaluate(policy("if x > 0 then 1.5", labels="number"), X, [1, 2, None, None])
    assert (numbers.rows, numbers.undecided, numbers.unlabelled, numbers.mae) == (2, 1, 2, 0.5)
    with pytest.raises(rc.DataError, match="No row has a true label"):
        rc.evaluate(rules, X, [None] * 4)


def test_labels_in_any_container_and_type():
    rules, X = policy("if x > 0 then 1", "otherwise 0", labels="0, 1"), {"x": [1, 0, 1]}
    for y in ([1, 0, 0], ["1", "0", "0"], np.array([1.0, 0, 0]), pl.Series([True, False, False])):
        assert rc.evaluate(rules, X, y).confusion == [[1, 1], [0, 1]]
    words = policy('if x > 0 then "yes"', 'otherwise "no"')
    assert rc.evaluate(words, X, pd.Series([True, False, False])).confusion == [[1, 1], [0, 1]]
    big = 2**60
    huge = policy(f"if x > 0 then {big + 1}", f"otherwise {big}", labels=f"{big}, {big + 1}")
    assert rc.evaluate(huge, pd.DataFrame(X | {"y": [big + 1, big, big]})).accuracy == 2 / 3


def test_groups_have_rates_and_ratios_to_the_largest():
    rules, table = fitted("tree").with_cutoff("bad", 0.15), loans(3000, seed=1)
    table = table.assign(flagged=rules.predict(table) == "bad", bad=table["status"] == "bad")
    flagged = table.groupby("home")["flagged"].mean()
    missed = 1 - table[table["bad"]].groupby("home")["flagged"].mean()
    groups = rc.evaluate(rules, table, group="home").groups
    assert [each.group for each in groups] == ["own", "rent", "family"]
    for each in groups:
        assert each.decision_ratios["bad"] == approx(flagged[each.group] / flagged["own"])
        assert each.rates["false_negative_rate"] == approx(missed[each.group])
    with pytest.raises(rc.DataError, match="more than 1,000 different groups"):
        rc.evaluate(rules, table, group="income")


def test_what_is_no_better_than_a_constant():
    table = loans(2000, seed=1)
    assert rc.evaluate(fitted("tree").with_cutoff("bad", 0.2), table).skill.verdict == "better"
    approves_all = rc.evaluate(fitted("tree").with_cutoff("bad", 0.99), table)
    assert approves_all.auc > 0.6 and approves_all.skill.verdict == "no better"
    noise = loans(2000, seed=2)["status"]
    assert (
        rc.evaluate(fitted("tree").with_cutoff("bad", 0.2), table, noise).skill.verdict != "better"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": {"acu": 0.5}}, "no metric 'acu'"),
        ({"require": {"rmse": 0.5}}, "have no rmse"),
        ({"positive": "Bad"}, "Did you mean 'bad'"),
        ({"sample_weight": [1, -1, 1]}, "row 2 has the weight -1"),
        ({"sample_weight": [0, 0, 0]}, "the weight 0"),
        ({"sample_weight": "home"}, "a number belongs there"),
        ({"group": "hom"}, "Did you mean 'home'"),
        ({"y": ["bad"]}, "shape"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(rc.RulecraftError, match=message):
        rc.evaluate(fitted("tree"), loans(3), **options)


@settings(max_examples=15)
@given(policies_with_rows(n_rows=8))
def test_any_policy_is_evaluated_and_monitored(case):
    model, rows = case
    rules, labels = rc.Rules(model), model.target.classes or (1.0, 2.5)
    y = [labels[at % len(labels)] for at in range(len(rows))]
    found = rc.evaluate(rules, rows, y, group=y)
    assert found.rows == len(rows) and found.to_text() and found.to_dict()
    watched = rc.monitor(rules, rows, rows, y=y, baseline_y=y)
    assert watched.ok and watched.to_text()


def test_columns_align_with_japanese_labels():
    labels = ["承認", "否決（再審査）", "ok\nok"]
    lines = [f"if x = {at} then {json.dumps(label)}" for at, label in enumerate(labels)]
    rules = policy(*lines, labels=json.dumps(labels)[1:-1])
    for table in rc.evaluate(rules, {"x": [0, 1, 2]}, labels).to_text().split("\n\n")[2:-1]:
        assert len({cell_len(line) for line in table.splitlines()}) == 1


def test_the_command(tmp_path):
    rules, table = fitted("boosted"), loans(500, seed=1).assign(w=2.0, flag=lambda t: t.late > 0)
    rules.save(tmp_path / "m.rules")
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    expected = rc.evaluate(rules, table, sample_weight="w", group="home")
    for name in ("t.csv", "t.parquet"):
        command = ("evaluate", tmp_path / "m.rules", tmp_path / name)
        found = json.loads(run_cli(*command, "--weight=w", "--group=home", "--json").stdout)
        assert {key: found[key] for key in expected.figures} == approx(expected.figures)
        assert [each["rows"] for each in found["groups"]] == [g.rows for g in expected.groups]
        assert len(found["gains"]) == len(found["calibration"]) > 5
    assert run_cli(*command, "--require", "auc=0.6", "--require", "log_loss=0.5").exit_code == 0
    unmet = run_cli(*command, "--require", "auc=0.99")
    assert unmet.exit_code == 1 and "NOT MET: AUC must be at least 0.99" in unmet.stdout
    assert run_cli(*command, "--require", "auc").exit_code == 2


@pytest.mark.parametrize("labels", ['"yes", "no"', "true, false", "1, 0"])
def test_the_command_reads_an_outcome_of_any_type(tmp_path, labels):
    first, second = labels.split(", ")
    rules = policy(f"if x > 0 then {first}", f"otherwise {second}", labels=labels)
    rules.save(tmp_path / "m.rules")
    rows = "x,status\n1,bad\n1,good\n0,good\n"
    run = run_cli("evaluate", tmp_path / "m.rules", "-", "--target=status", "--json", stdin=rows)
    assert [each["rate"] for each in json.loads(run.stdout)["decisions"]] == [0.5, 0]
