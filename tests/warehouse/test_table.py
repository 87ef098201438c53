"""Sampling, learning and writing, and what goes wrong."""

import sqlite3
from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulecraft as rc
from rulecraft.verification.engines import open_engine
from rulecraft.warehouse import locating
from rulecraft.warehouse.sampling import stratified_sample, uniform_sample
from tests.support import run_cli
from tests.warehouse.conftest import loans

RULES = 'rulecraft 1\npredict y: "a", "b"\ninput x: number\nif x > 1 then "a"\notherwise "b"'


def test_a_sample_keeps_a_rare_class_whole_and_follows_its_seed(table, frame):
    counts = Counter(frame["status"])
    with table.opened() as query:
        first, again, other = (
            stratified_sample(
                query, ["id", "status", "job"], "status", [*counts.values()], 600, seed
            )
            for seed in (0, 0, 1)
        )
    assert first.rows == again.rows != other.rows
    drawn = first.rows.to_pandas().assign(weight=first.weights)
    assert (drawn["status"] == "bad").sum() == counts["bad"] < 300
    assert drawn["weight"].sum() == pytest.approx(len(frame), rel=0.15)
    assert drawn["job"].fillna("").tolist() == frame["job"].fillna("")[drawn["id"]].tolist()


def test_equal_rows_are_sampled_in_proportion(table, frame):
    with table.opened() as query:
        drawn = Counter(uniform_sample(query, ["地域"], 300, len(frame))["地域"].to_pylist())
    for value, rows in Counter(frame["地域"]).items():
        assert abs(drawn[value] - rows / 5) <= 1


def test_learning_counts_its_evidence_on_every_row(table, frame):
    options = {"ignore": ["id", "loss", "w"], "max_rules": 4, "sample_rows": 600, "score": False}
    options["fold_text"] = False
    rules = rc.learn(table, "status", **options)
    assert "of 1,500 rows in the database" in str(rules.summary)
    assert rules.n_rules > 1
    assert rules == rules.recount(frame) == rc.learn(table, "status", **options)
    assert rules.predict_proba(frame)[:, 0].mean() == pytest.approx(
        (frame["status"] == "bad").mean(), abs=0.002
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two parts, as Spark would leave them."""
    path, rows = tmp_path_factory.mktemp("parts"), loans(20_000).drop(columns=["id", "w"])
    (path / "_temporary").mkdir()
    rows[:5].to_parquet(path / "_temporary" / "part-9.parquet")
    rows[:8000].to_parquet(path / "part-[0].parquet")
    rows[8000:].to_parquet(path / "part-1.parquet")
    return path, rows


@pytest.mark.parametrize(
    ("target", "other"), [("status", "loss"), ("loss", "status"), ("地域", "loss")]
)
@pytest.mark.parametrize("algorithm", ["list", "scorecard"])
def test_refitted_outcomes_fit_the_table_no_worse_than_the_samples(
    folder, monkeypatch, algorithm, target, other
):
    path, rows = folder
    options = {"ignore": other, "algorithm": algorithm, "max_rules": 5, "score": False}
    options["fold_text"] = False
    refitted = rc.learn(path, target, sample_rows=1000, **options)
    monkeypatch.setattr(
        "rulecraft.api.learning.remote.Drawn.refitted", lambda _, model, recipe: model
    )
    sampled = rc.learn(path, target, sample_rows=1000, **options)
    figure = "rmse" if target == "loss" else "log_loss"
    losses = [rc.evaluate(rules, rows).to_dict()[figure] for rules in (refitted, sampled)]
    assert losses[0] <= losses[1] + 1e-4
    assert refitted == refitted.recount(rows) != sampled


def test_the_commands_take_a_folder_a_large_file_or_a_database(folder, tmp_path, monkeypatch):
    path, rows = folder
    model, file, url = tmp_path / "m.rules", tmp_path / "all.parquet", f"duckdb:///{tmp_path}/d.db"
    rows.to_parquet(file)
    with duckdb.connect(tmp_path / "d.db") as connection:
        connection.execute(f"CREATE TABLE loans AS FROM '{file}'")
    settings = ["--target=status", "--ignore=loss", "--max-rules=4", "--sample-rows=3000"]
    settings += ["--cost=bad=4", "--exact-text", "--no-score"]
    assert run_cli("learn", path, *settings, "-o", model).exit_code == 0
    assert run_cli("learn", "--url", url, "--table", "loans", *settings).stdout == model.read_text()
    expected = run_cli("evaluate", model, file).stdout
    monkeypatch.setattr(locating, "LARGE_PARQUET_BYTES", 100)
    database = ["--url", url, "--query", "SELECT * FROM loans"]
    for source in ([path], [file], database):
        assert run_cli("evaluate", model, *source).stdout == expected
    assert run_cli("monitor", model, *database).exit_code == 0
    assert "20,000" in run_cli("check", model, *database).stdout
    assert run_cli("diff", model, model, *database).exit_code == 0
    assert run_cli("report", model, *database, "-o", tmp_path / "r.html").exit_code == 0
    assert "20,000" in (tmp_path / "r.html").read_text()
    assert (
        run_cli("compile", model, "--to", "rules", "--recount", *database).stdout
        == model.read_text()
    )
    assert run_cli("score", model, *database, "--into", "scores").exit_code == 0
    assert "already" in run_cli("score", model, *database, "--into", "scores").stderr


def test_scores_are_written_whole_or_not_at_all(engine_spec, tmp_path):
    if isinstance(engine_spec, str) and engine_spec in ("sqlite", "duckdb"):
        connect = sqlite3.connect if engine_spec == "sqlite" else duckdb.connect
        engine_spec = connect(tmp_path / "d.db")
    rules, good = rc.parse(RULES), "SELECT 1 AS x UNION ALL SELECT 2 AS x"
    with open_engine(engine_spec) as engine:

        def scores():
            return sorted(engine.fetch("SELECT x, prediction FROM scored"))

        try:
            assert (
                rc.Table(engine.connection, query=good).score_into(rules, "scored", keep="x") == 2
            )
            with pytest.raises(rc.ParameterError, match="already"):
                rc.Table(engine.connection, query=good).score_into(rules, "scored")
            with pytest.raises(rc.ParameterError, match="another table"):
                rc.Table(engine.connection, "scored").score_into(rules, "scored", replace=True)
            with pytest.raises(rc.RulecraftError):
                bad = rc.Table(engine.connection, query="SELECT 'many' AS x")
                bad.score_into(rules, "scored", replace=True)
            assert scores() == [(1, "b"), (2, "a")]
            again = rc.Table(engine.connection, query="SELECT x + 1 AS x FROM scored")
            again.score_into(rules, "scored", replace=True, keep="x")
            assert scores() == [(2, "a"), (3, "a")]
        finally:
            engine.execute("DROP TABLE IF EXISTS scored")


def test_a_lost_connection_is_one_clear_error(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        ending = "SELECT 1 AS x, 'a' AS y WHERE pg_terminate_backend(pg_backend_pid())"
        with pytest.raises(rc.RulecraftError, match=r"postgres failed: .*connection") as caught:
            rc.evaluate(rc.parse(RULES), rc.Table(connection, query=ending))
    assert caught.value.__cause__ is None


@pytest.mark.parametrize(
    ("query", "call", "says"),
    [
        ("SELECT 1 AS X1, 'a' AS y", {}, "no column 'x'"),
        ("SELECT 1 AS x, 'a' AS y, -1 AS w", {"sample_weight": "w"}, "no weight"),
        ("SELECT 1 AS x, 'a' AS y", {"y": np.array(["a"])}, "names of its columns"),
        ("SELECT 1 AS x, 'a' AS y WHERE false", {}, "No row has a true label"),
        ("SELECT 1 AS x, range::TEXT AS y FROM range(5000)", {}, "more than 1,000"),
        ("SELECT * FROM nowhere", {}, "nowhere"),
    ],
)
def test_errors_name_the_cause(query, call, says):
    with pytest.raises(rc.RulecraftError, match=says):
        rc.evaluate(rc.parse(RULES), rc.Table("duckdb", query=query), **call)


def test_a_table_that_sqlite_imported_as_text_is_read_as_its_file_is(frame):
    connection = sqlite3.connect(":memory:")
    text = frame[["income", "debt", "status"]].astype(str).fillna("")
    pd.DataFrame(text).to_sql("loans", connection, index=False)
    rules = rc.learn(
        rc.Table(connection, "loans"), "status", max_rules=3, sample_rows=600, score=False
    )
    assert {column.type for column in rules.inputs} == {"number"}
    assert rules == rules.recount(frame)
