"""`verify` on files as other tools load them, and on the user's own table."""

import json
import sqlite3

import duckdb
import pandas as pd
import pytest

import rulecraft as rc
from rulecraft.verification.engines import open_engine
from tests.support import EXAMPLES, run_cli

HEAD = 'rulecraft 1\npredict y: "a", "b"\n'


def verified(tmp_path, lines, content, **options):
    (tmp_path / "d.csv").write_text(content)
    result = rc.verify(rc.parse(HEAD + lines), data=tmp_path / "d.csv", **options)
    return result, {
        t.target.removeprefix("file in "): t for t in result.targets if "file" in t.target
    }


@pytest.mark.parametrize(
    "content",
    [
        "member,y\n" + "yes,high\nno,low\n" * 10,
        "job,y\n" + "cook,y\nNA,n\n" * 10,
        "job,y\n" + "cook,y\n,n\nclerk,y\n" * 10,
        "n,job,y\n" + "1, cook, high\n1, clerk, low\n" * 10,
    ],
)
def test_rules_hold_on_their_own_file_under_every_loader(tmp_path, content):
    data, model = tmp_path / "d.csv", tmp_path / "m.rules"
    data.write_text(content)
    assert run_cli("learn", data, "--target", "y", "--algorithm", "id3", "-o", model).exit_code == 0
    result = rc.verify(rc.load(model), data=data)
    loaded = [each for each in result.targets if each.target.startswith("file in")]
    assert [(each.ok, each.rows) for each in loaded] == [(True, result.data_rows)] * 4, result


def test_a_loader_that_changes_a_cell_is_caught(tmp_path):
    lines = 'input job: text in ("NA", "cook")\nif job = "NA" then "a"\notherwise "b"'
    result, loaded = verified(tmp_path, lines, "job,n\ncook,1\nNA,2\n")
    assert not result.ok and loaded["SQLite"].ok
    assert loaded["pandas"].examples[0].origin == "data row 2"


def test_a_form_that_stops_fails_where_its_engine_is_in_use(tmp_path):
    lines = 'input x: number\nif x > 5000 then "a"\notherwise "b"'
    content = 'x,n\n"1,234.50",1\n"9,876.50",2\n'
    result, loaded = verified(tmp_path, lines, content)
    assert not result.ok and "x" in loaded["SQLite"].error
    _, loaded = verified(tmp_path, lines, content, engines=["duckdb"])
    assert loaded["SQLite"].ok and "stops" in loaded["SQLite"].note


def test_encodings_titles_and_parquet(tmp_path):
    (tmp_path / "m.rules").write_text(HEAD + 'input 職: text\nif 職 = "医" then "a"\notherwise "b"')
    (tmp_path / "d.csv").write_bytes("名簿\n職;n\n医;1\n農;2\n".encode("cp932"))
    pd.DataFrame({"職": ["医", None]}).to_parquet(tmp_path / "d.parquet")
    for options, n_loaders in (
        (["d.csv", "--encoding", "cp932", "--header-row", 2], 4),
        (["d.parquet"], 3),
    ):
        run = run_cli(
            "verify", tmp_path / "m.rules", "--json", "--data", tmp_path / options[0], *options[1:]
        )
        rows = [t["rows"] for t in json.loads(run.stdout)["targets"] if "file" in t["target"]]
        assert (run.exit_code, rows) == (0, [2] * n_loaders)


RULES = HEAD + (
    'input x: number\ninput job: text in ("cook", "clerk")\n'
    'if x > 0.1 and job = "cook" then "a"\notherwise "b"'
)


@pytest.fixture(params=["sqlite", "duckdb"])
def database(request, tmp_path):
    def create(columns, values):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
        connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(str(path))
        connection.execute(f"CREATE TABLE loans ({columns})")
        connection.execute(f"INSERT INTO loans VALUES {values}")
        connection.commit(), connection.close()
        return f"{request.param}:///{path}", path

    return create


def test_a_sound_table_passes_and_is_only_read(database, tmp_path):
    url, path = database("amount REAL, job TEXT", "(0.1, 'cook'), (3, 'cook'), (NULL, 'clerk')")
    before = path.read_bytes()
    rc.parse(RULES).save(tmp_path / "m.rules")
    arguments = "verify", tmp_path / "m.rules", "--url", url, "--table", "loans"
    run = run_cli(*arguments, "--column", "x=amount", "--json")
    found = json.loads(run.stdout)
    assert run.exit_code == 0 and found["targets"][-1]["rows"] == 3, run.stdout
    assert [column["name"] for column in found["columns"]] == ["amount", "job"]
    assert path.read_bytes() == before
    run = run_cli(*arguments)
    assert run.exit_code == 1 and "no such column" in run.stdout
    assert run_cli("verify", tmp_path / "m.rules", "--table", "loans").exit_code == 2


@pytest.mark.parametrize(
    ("columns", "values", "said"),
    [
        ("x DOUBLE, job TEXT", "(1, 'Cook'), (1, 'clerk')", "spell otherwise"),
        ("x DOUBLE, job TEXT", "(1, 'C1'), (1, 'C2')", "no value that the rules list"),
        ("x DOUBLE, job TEXT", "(NULL, 'cook')", "missing in every sampled row"),
        ("x DATE, job TEXT", "('2024-01-05', 'cook')", "cannot hold a number"),
        ("x TEXT, job TEXT", "('many', 'cook')", "not run"),
    ],
)
def test_a_table_that_does_not_fit_fails(database, columns, values, said):
    result = rc.verify(rc.parse(RULES), engines=database(columns, values)[0], table="loans")
    assert not result.ok and said in str(result), result


def test_sql_that_scores_the_table_otherwise_is_caught(database):
    rules = rc.parse(RULES)
    rules.to_sql = rc.parse(RULES.replace("0.1", "5")).to_sql
    result = rc.verify(
        rules, engines=database("x DOUBLE, job TEXT", "(3, 'cook')")[0], table="loans"
    )
    assert result.targets[-1].examples[0].row == {"x": 3, "job": "cook"}


def test_each_rule_that_the_text_has_lost_is_found_from_the_source():
    from sklearn.tree import DecisionTreeClassifier

    table = pd.read_csv(EXAMPLES / "penguins.csv").dropna()
    X = table.select_dtypes("number")
    model = DecisionTreeClassifier(random_state=0).fit(X, table["species"])
    whole = rc.compile(model)
    lines = whole.to_text().split("\n")
    assert rc.verify(whole, source=model, engines=[]).ok
    deletable = [at for at, line in enumerate(lines) if ": if " in line and " then " in line]
    assert len(deletable) > 5
    for at in deletable:
        cut = rc.parse("\n".join(lines[:at] + lines[at + 1 :]))
        assert not rc.verify(cut, source=model, engines=[]).ok, lines[at]


@pytest.mark.slow
@pytest.mark.parametrize("server", ["postgres", "mysql"])
def test_a_policy_and_a_table_on_a_server(server, request):
    url = request.getfixturevalue(f"{server}_url")
    assert (result := rc.verify(rc.load(EXAMPLES / "lending.rules"), engines=url)).ok, result
    with open_engine(url) as engine:
        engine.execute("CREATE TABLE verified (x FLOAT4, job VARCHAR(9))")
        engine.execute("INSERT INTO verified VALUES (0.1, 'cook'), (NULL, 'clerk')")
        result = rc.verify(rc.parse(RULES), engines=engine.connection, table="verified")
        engine.execute("DROP TABLE verified")
    assert result.ok and result.targets[-1].rows == 2, result
