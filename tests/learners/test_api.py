"""`rc.learn` and `rc.distill`."""

import pickle

import duckdb
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import rulecraft as rc
from rulecraft.learners import models
from tests.support import EXAMPLES, run_cli

PENGUINS = EXAMPLES / "penguins.csv"
QUICK = {"algorithm": "cart", "score": False}


def numbers(n=1500, seed=0):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)), columns=list("abc"))
    return X, np.where(2 * X["a"] + X["b"] > 1, "high", "low")


def test_a_path_gives_what_the_command_does():
    result = run_cli("learn", PENGUINS, "--target", "species", "--max-rules", 4, "--seed", 3)
    rules = rc.learn(PENGUINS, "species", max_rules=4, random_state=3)
    assert rules.to_text() == result.stdout
    assert result.stderr.endswith(f"{rules.summary}\n")
    assert pickle.loads(pickle.dumps(rules)) == rules


def test_every_kind_of_frame_gives_the_same_rules():
    frame = pd.read_csv(PENGUINS)
    expected = rc.learn(frame, "species", **QUICK)
    for table in (pl.from_pandas(frame), pa.Table.from_pandas(frame), frame.to_dict("records")):
        assert rc.learn(table, "species", **QUICK) == expected
    assert rc.learn(frame, frame["species"], **QUICK) == expected
    assert (expected.predict(frame) == rc.learn(PENGUINS, "species", **QUICK).predict(frame)).all()


def test_the_columns_of_a_frame_get_their_roles(caplog):
    rows = np.arange(60)
    frame = pd.DataFrame({"id": rows.astype(str), "x": rows % 2, "z": [{}] * 60, "w": 2.0})
    frame["y"] = np.where(rows < 4, np.nan, rows % 2)
    rules = rc.learn(frame, "y", ignore="z", weight="w", skip_unlabelled=True, algorithm="cart")
    assert ([column.name for column in rules.inputs], rules.classes) == (["x"], [0, 1])
    assert "Left out column 'id'" in caplog.text
    assert "Rows: 56" in str(rules.summary)
    assert rules.summary.scores.accuracy_name == "weighted accuracy"
    assert rc.learn(frame[["x", "w"]], "x", task="regression", **QUICK).classes == []


def test_test_rows_are_in_proportion_and_measured():
    rules = rc.learn(PENGUINS, "species", test_size=0.25, **QUICK)
    learned = np.sum([rule.then.counts for rule in rules.restyled("flat").ir.body.lines], axis=0)
    assert learned.tolist() == [152 - 38, 68 - 17, 124 - 31]
    assert 0.85 < rules.summary.evaluation.accuracy <= 1


def test_too_many_classes_for_the_default_go_to_cart():
    frame = pd.DataFrame({"x": np.arange(450) // 3})
    rules = rc.learn(frame.assign(y=frame["x"]), "y", task="classification", score=False)
    assert (rules.summary.algorithm, len(rules.classes)) == ("cart", 150)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (None, {}, "target must name"),
        ("specie", {}, "Did you mean 'species'"),
        ("species", {"max_rule": 3}, "Did you mean 'max_rules'"),
        ("species", {"algorithm": "oak"}, "algorithm must be one of"),
        ("species", {"algorithm": "id3", "max_rules": 3}, "max_rules does not apply to id3"),
        ("species", {"encoding": "cp932"}, "apply to a file"),
        ("species", {"ignore": 3}, "ignore must be a column name"),
        ("species", {"weight": "species"}, "cannot be ignored or be the weight"),
        ("species", {"task": "ranking"}, "task must be"),
        ("species", {"test_size": 2}, "test_size must be"),
        ("species", {"cutoff": 0.1}, "cutoff must be one label"),
        ("species", {"cost": {"Adelie": "x"}}, "cost must be a number"),
        ("species", {"ordinal": {"sex": ["male", "male"]}}, "lists 'male' twice"),
        ("species", {"sample_rows": 100}, "sample_rows applies to a table in a database"),
        ("sex", {}, "missing"),
    ],
)
def test_mistakes_are_named(target, options, message):
    with pytest.raises(rc.RulecraftError, match=message):
        rc.learn(pd.read_csv(PENGUINS), target, **options)


@pytest.mark.parametrize("algorithm", ["tree", "list", "scorecard", "cart"])
def test_fidelity_is_what_new_rows_give(algorithm):
    X, y = numbers()
    model, fresh = LogisticRegression().fit(X, y), numbers(20_000, 1)[0]
    rules = rc.distill(model, X, algorithm=algorithm, max_rules=6)
    assert rules.n_rules <= 6
    agreement = (rules.predict(fresh) == model.predict(fresh)).mean()
    assert agreement > 0.88
    assert rules.summary.fidelity == pytest.approx(agreement, abs=0.025)
    assert f"{rules.summary.fidelity:.2%}" in rules.to_text()


def test_a_model_that_gives_noise_has_no_fidelity_on_held_out_rows():
    X, _ = numbers(600)
    coin = lambda rows: np.random.default_rng(1).random(len(rows)) < 0.5  # noqa: E731
    rules = rc.distill(coin, X, algorithm="cart", ccp_alpha=0)
    assert (rules.predict(X) == coin(X)).all()
    assert rules.summary.fidelity < 0.6


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: LinearSVC().fit(X, y),
        lambda X, y: FixedThresholdClassifier(LogisticRegression(C=0.003), threshold=0.8).fit(X, y),
        lambda X, y: rc.compile(rc.CARTClassifier(max_depth=2).fit(X, y)).with_cutoff("high", 0.1),
        lambda X, y: rc.GradientBoostingClassifier(n_estimators=10).fit(X, y),
    ],
    ids=["no probabilities", "its own threshold", "rules with a cut-off", "our own"],
)
def test_labels_are_imitated_however_the_model_comes_by_them(make):
    X, y = numbers()
    model = make(X, y)
    rules = rc.distill(model, X, max_rules=8, score=False)
    assert (rules.predict(X) == model.predict(X)).mean() > 0.93


def test_numbers_arrays_text_and_boosters():
    X, y = numbers(600)
    line = LinearRegression().fit(X.to_numpy(), X["a"])
    assert rc.distill(line, X.to_numpy(), max_rules=8).summary.fidelity > 0.9
    jobs = pd.DataFrame({"job": np.resize(["料理人", "clerk", "pilot"], 300)})
    pipeline = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(
        jobs, jobs["job"] == "clerk"
    )
    assert rc.distill(pipeline, jobs.assign(other=1), max_rules=2).summary.fidelity == 1
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y == "high"), 10)
    assert rc.distill(booster, X, **QUICK).classes == [0, 1]


def test_rules_are_imitated_as_they_read_their_inputs(caplog):
    policy = rc.parse(
        """rulecraft 2
        predict d: "no", "yes"
        input debt: number missing (-999)
        input income: number
        input grade: text in ("B", "A") ordered spelled {"a": "A"}
        input unused: number
        let dti = debt / income
        begin
        R1: if dti is missing then "no"
        R2: if grade = "A" then "yes"
        R3: if dti < 9 then "no"
        end
        """.replace("\n        ", "\n")
    )
    X = pd.DataFrame({"debt": [-999, 1, 1, 1, 99] * 40, "grade": list("AAaBB") * 40, "income": 2})
    rules = rc.distill(policy, X, score=False)
    assert "Left out 40 rows with no decision" in caplog.text
    assert rules.inputs == policy.inputs[:3]
    assert rules.predict(X[:4]).tolist() == ["no", "yes", "yes", "no"]
    assert [c.name for c in rc.distill(policy, X, ignore="grade", **QUICK).inputs] == [
        "debt",
        "income",
    ]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (None, "NoneType cannot be imitated"),
        (LogisticRegression(), "cannot score this table"),
        (lambda rows: [1.5], "lengths differ"),
        ("no-such.rules", "no-such.rules"),
    ],
)
def test_what_cannot_be_imitated_is_named(model, message):
    with pytest.raises(rc.RulecraftError, match=message):
        rc.distill(model, numbers(50)[0])


def test_a_table_in_a_database_is_sampled_and_then_counted_whole(tmp_path):
    X, y = numbers(5_000)
    with duckdb.connect(tmp_path / "d.db") as connection:
        connection.from_df(X.assign(y=y)).create("t")
    url = f"duckdb:///{tmp_path / 'd.db'}"
    options = ("--url", url, "--table", "t", "--sample-rows", 1000, "--max-rules", 4, "--no-score")
    result = run_cli("learn", "--target", "y", *options)
    rules = rc.parse(result.stdout)
    assert "of 5,000 rows in the database" in result.stderr
    assert sum(rule.then.support for rule in rules.restyled("flat").ir.body.lines) == 5_000
    surrogate = rc.distill(rules, rc.Table(url, "t"), sample_rows=1000, **QUICK)
    assert (surrogate.predict(X) == rules.predict(X)).mean() > 0.98


def test_rules_too_large_to_load_again_are_refused(monkeypatch):
    monkeypatch.setattr(models, "MOST_NUMBERS_IN_RULES", 100)
    with pytest.raises(rc.LimitError, match="rules with 3 numbers each pass the limit of 100"):
        rc.learn(PENGUINS, "species", n_estimators=10)


def test_a_surrogate_states_how_its_file_was_read(tmp_path):
    (tmp_path / "t.csv").write_text("n,job\n" + "1,cook\n-999,NA\n2, clerk\n2,clerk\n" * 30)

    def model(rows):
        return rows["job"].fillna("none").to_numpy(object)

    rules = rc.distill(model, tmp_path / "t.csv", missing=["-999"], ignore="n", **QUICK)
    as_written = pd.DataFrame({"job": ["cook", "NA", " clerk"]})
    assert rules.predict(as_written).tolist() == ["cook", "none", "clerk"]
    rules = rc.distill(model, tmp_path / "t.csv", missing=["-999"], ignore="job", **QUICK)
    assert rules.predict([[1], [-999], [2]]).tolist() == ["cook", "none", "clerk"]
