import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pytest

import rulecraft as rc
from rulecraft.cli import scoring
from rulecraft.tables.formats import delimited
from tests.support import EXAMPLES, run_cli

PENGUINS = EXAMPLES / "penguins.csv"
POLICY = """rulecraft 1
predict decision: "承認", "review"
input income: number
input job: text in ("clerk", "cook")
input unused: date
A: if income >= 100 then "承認" {"承認": 2, "review": 1}
B: if job = "cook" then "review"
"""


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.rules"
    path.write_text(POLICY, encoding="utf-8")
    return path


def test_columns_rows_and_counts(policy):
    rows = "id,JOB,income\n 007 ,clerk,1e2\n=A1,Cook,5\n1.50,pilot,\n"
    result = run_cli("score", policy, "-", "--keep", "id", "--proba", "--rule", stdin=rows)
    assert result.stdout.splitlines() == [
        "id,prediction,p_承認,p_review,rule",
        " 007 ,承認,0.6666666666666666,0.3333333333333333,A",
        "'=A1,review,0,1,B",
        "1.50,,,,",
    ]
    for notice in (
        "The header 'JOB' is read as 'job'.",
        "'Cook' is read as 'cook' (1 row)",
        "1 row had an unseen category, such as 'pilot'",
        "Scored 3 rows. 1 row got no decision.",
        "--verbatim",
    ):
        assert notice in result.stderr
    assert (
        "\n=A1," in run_cli("score", policy, "-", "--keep", "id", "--verbatim", stdin=rows).stdout
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("target", ["species", "year"])
def test_many_batches_give_what_predict_gives(tmp_path, monkeypatch, suffix, target):
    model, output = tmp_path / "m.rules", tmp_path / f"o.{suffix}"
    run_cli("learn", PENGUINS, "--target", target, "--algorithm", "cart", "-o", model)
    monkeypatch.setattr(delimited, "BYTES_PER_COLUMN", 300)
    monkeypatch.setattr(scoring, "_RESULT_CELLS", 100)
    assert run_cli("score", model, PENGUINS, "--proba", "--rule", "-o", output).exit_code == 0
    readers = {
        "csv": lambda path: pyarrow.csv.read_csv(path).to_pandas(),
        "parquet": pd.read_parquet,
        "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    }
    found = readers[suffix](output)
    rules, frame = rc.load(model), pd.read_csv(PENGUINS)
    assert found["prediction"].tolist() == rules.predict(frame).tolist()
    assert found["rule"].tolist() == rules.predict_rule(frame).tolist()
    assert np.array_equal(found.iloc[:, 1:-1], rules.predict_proba(frame))


WITH_OUTPUTS = """rulecraft 2
predict decision: "yes", "no"
output limit: number
output desk: text
output until: date
output urgent: boolean
input income: number
input job: text
A: if income > 9 then "yes" with limit = income / 4, desk = job, until = 2030-01-31, urgent = true
B: if income > 0 then "no" because "=Too little, alas"
"""


def test_outputs_and_reasons(tmp_path):
    model, rows = tmp_path / "m.rules", "income,job\n10,pilot\n1,cook\n0,cook\n"
    model.write_text(WITH_OUTPUTS)
    assert run_cli("score", model, "-", "--rule", "--reasons", 2, stdin=rows).stdout == (
        "prediction,limit,desk,until,urgent,rule,reason_1,reason_2\n"
        "yes,2.5,pilot,2030-01-31,true,A,,\n"
        'no,,,,,B,"\'=Too little, alas",\n'
        ",,,,,,,\n"
    )
    run_cli("score", model, "-", "-o", tmp_path / "o.parquet", stdin=rows)
    types = pyarrow.parquet.read_schema(tmp_path / "o.parquet").types
    assert list(map(str, types)) == ["string", "double", "string", "date32[day]", "bool"]


def test_the_reasons_of_a_scorecard_come_dearest_first(tmp_path):
    model = tmp_path / "m.rules"
    model.write_text(
        'rulecraft 2\npredict y: "bad", "good"\ninput x: number\nscorecard\nstart 0\n'
        'odds of "good" are even at 0 points and double every 20\ndecide "good" if score >= 0\n'
        'if x < 5 add -3 because "Low"\nif x < 2 add -9 because "Very low"\n'
    )
    assert run_cli("score", model, "-", "--reasons", 2, stdin="x\n1\n3\n7\n").stdout == (
        "prediction,reason_1,reason_2\nbad,Very low,Low\nbad,Low,\ngood,,\n"
    )


def test_regression_with_a_gap(tmp_path):
    model = tmp_path / "m.rules"
    model.write_text("rulecraft 1\npredict y: number\ninput x: number\nif x > 0 then -0.1\n")
    assert run_cli("score", model, "-", stdin="x\n1\n0\n").stdout == 'prediction\n-0.1\n""\n'
    assert "no probabilities" in run_cli("score", model, "-", "--proba", stdin="x\n1\n").stderr


def test_rules_that_test_nothing_and_tables_with_no_rows(tmp_path, policy):
    model = tmp_path / "m.rules"
    model.write_text("rulecraft 1\npredict y: true, false\ninput x: number\notherwise true\n")
    assert run_cli("score", model, "-", stdin="z\n1\n2\n").stdout == "prediction\ntrue\ntrue\n"
    empty = run_cli("score", policy, "-", "--rule", "--proba", stdin="job,income\n")
    assert (empty.exit_code, empty.stdout) == (0, "prediction,p_承認,p_review,rule\n")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("job,incme\ncook,1", [], "no column 'income'. Did you mean 'incme'?"),
        ("job,income\ncook,lots", [], "standard input, row 2, column 'income': 'lots' is not a"),
        ("job,income\ncook,1", ["--keep", "id"], "no column 'id'"),
        ("job,income,Rule\ncook,1,x", ["--keep", "Rule", "--rule"], "--rule-column"),
        ("job,income\ncook,1", ["--type", "income"], "COL=number|text|boolean|date"),
        ("job,income\ncook,1", ["--skip-rows", "3-2"], "not a row number"),
    ],
)
def test_bad_input_writes_nothing(policy, rows, options, message):
    result = run_cli("score", policy, "-", *options, stdin=rows)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_no_input_is_overwritten(tmp_path, policy):
    table, layer = tmp_path / "t.csv", tmp_path / "layer.rules"
    table.write_text("job,income\ncook,1\n")
    layer.write_text(
        'rulecraft 1\npredict d: "承認", "review"\notherwise use "policy.rules"\n', "utf-8"
    )
    for output in (table, layer, policy):
        before = output.read_bytes()
        assert "would overwrite" in run_cli("score", layer, table, "-o", output).stderr
        assert output.read_bytes() == before


def test_reading_options_reach_the_reader(policy):
    rows = "メモ\njob;income\n-;円\nclerk;1.234円\n".encode("cp932")
    options = "--encoding cp932 --skip-rows 3 --unit 円 --decimal comma".split()  # noqa: SIM905
    assert run_cli("score", policy, "-", *options, stdin=rows).stdout == "prediction\n承認\n"


def test_a_folder_of_parquet_files_is_one_table(tmp_path, policy):
    parts = {
        "job=clerk/0.parquet": {"income": [100]},
        "job=cook/0.parquet": {"other": [1], "income": [2.5]},
        "job=cook/1.parquet": {"other": [2]},
        "_temporary/0.parquet": {"income": [100]},
    }
    folder = tmp_path / "loans"
    for name, columns in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.table(columns), folder / name)
    assert run_cli("score", policy, folder, "--keep", "job", "--keep", "income").stdout == (
        "job,income,prediction\nclerk,100,承認\ncook,2.5,review\ncook,,review\n"
    )
    assert (
        "part of the input" in run_cli("score", policy, folder, "-o", folder / "o.parquet").stderr
    )


def test_scoring_into_a_database(tmp_path, policy):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
        connection.execute("CREATE TABLE loans AS SELECT 7 AS id, 'cook' AS job, 5.0 AS income")
        source = ("score", policy, "--url", f"sqlite:///{tmp_path}/bank.db", "--table", "loans")
        assert "Name it with --into" in run_cli(*source).stderr
        assert "Scored 1 row into out." in run_cli(*source, "--into", "out").stderr
        assert "--replace" in run_cli(*source, "--into", "out").stderr
        run_cli(*source, "--into", "out", "--replace", "--keep", "id", "--rule")
        assert connection.execute("SELECT * FROM out").fetchall() == [(7, "review", "B")]
    assert "--into needs --url" in run_cli("score", policy, "-", "--into", "out").stderr


def test_evaluate_classes(policy):
    rows = (
        "job,income,decision\ncook,100,承認\ncook,1,承認\ncook,1,Review\nclerk,1,review\ncook,1,\n"
    )
    found = json.loads(run_cli("evaluate", policy, "-", "--json", stdin=rows).stdout)
    assert (found["rows"], found["undecided"], found["unlabelled"]) == (4, 1, 1)
    assert (found["accuracy"], found["confusion"]) == (0.5, [[1, 1], [0, 1]])
    assert "(no decision)" in run_cli("evaluate", policy, "-", stdin=rows).stdout
    renamed = rows.replace("decision", "truth")
    assert "--target" in run_cli("evaluate", policy, "-", stdin=renamed).stderr
    assert "0.5000" in run_cli("evaluate", policy, "-", "--target", "truth", stdin=renamed).stdout


def test_evaluate_numbers(tmp_path):
    model = tmp_path / "m.rules"
    run_cli(
        "learn",
        PENGUINS,
        "--target",
        "body_mass_g",
        "--skip-unlabelled",
        "--algorithm",
        "cart",
        "-o",
        model,
    )
    found = json.loads(run_cli("evaluate", model, PENGUINS, "--json").stdout)
    scored = pd.read_csv(io.StringIO(run_cli("score", model, PENGUINS).stdout))
    errors = scored["prediction"] - pd.read_csv(PENGUINS)["body_mass_g"]
    assert (found["rows"], found["unlabelled"]) == (342, 2)
    assert found["mae"] == pytest.approx(errors.abs().mean())
