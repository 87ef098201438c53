"""A training file, loaded the ordinary way, gets `score`'s answer or an error naming the column."""

import shutil
from contextlib import suppress
from functools import cache, partial

import duckdb
import numpy as np
import pandas as pd
import pytest

from benchmarks import sweep
from rulecraft import read_table
from tests.support import unavailable

POSTGRES = "PostgreSQL"
POSTGRES_TYPES = {"number": "float8", "text": "text", "boolean": "boolean", "date": "date"}

# In each file, every distinct row has a label that only the first columns can tell.
FILES = {
    "yes and no": "member,y\nyes,high\nno,low",
    "T and F, with gaps": "member,y\nT,high\nF,low\n,mid",
    "NA among text": "job,y\ncook,a\nNA,b\nclerk,c",
    "None among text": "job,y\nnone,a\nNone,b\nclerk,c",
    "empty text": "job,y\ncook,a\n,b\nclerk,c",
    "spaces round text": "job,y\n cook,a\n clerk ,b\n ,c",
    "spaces round numbers": "x,y\n 1.5,a\n 2.5,b\n 3.5,b",
    "spaces round yes and no": "member,y\n yes,high\n no,low",
    "spaces round booleans": "member,y\n true,high\n false,low",
    "spaces round dates": "day,y\n 2024-01-05,early\n 2024-09-05,late",
    "a stray width": "job,y\n" + "パート,a\n" * 10 + "ﾊﾟｰﾄ,a\n" + "社員,b\n" * 11 + "役員,b",
    "NA among numbers": "x,y\n1.5,a\nNA,b\n3,c",
    "? among numbers": "x,y\n1.5,a\n?,b\n3,c",
    "empty numbers": "x,y\n1.5,a\n,b\n3,c",
    "NA among booleans": "member,y\nTRUE,a\nNA,b\nFALSE,c",
    "dates with slashes": "day,y\n2024/1/5,early\n2024/9/5,late",
    "grouped numbers": 'x,y\n"1,234.50",a\n"9,876.50",b',
}


@pytest.fixture(scope="module")
def postgres(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


def by_copy(connection, rules, path):
    """COPY into typed columns, as far as PostgreSQL takes their cells, and else into text."""
    import psycopg

    types = {column.name: POSTGRES_TYPES[column.type] for column in rules.inputs}
    names = [name.strip() for name in pd.read_csv(path, nrows=0).columns]
    connection.execute("DROP TABLE IF EXISTS pg_temp.t")
    columns = ", ".join(f"{quoted(name)} text" for name in names)
    connection.execute(f"CREATE TEMP TABLE t ({columns})")
    with connection.cursor().copy("COPY t FROM STDIN (FORMAT csv, HEADER)") as copy:
        copy.write(path.read_bytes())
    for name, kind in types.items():
        change = f"ALTER TABLE t ALTER {quoted(name)} TYPE {kind} USING {quoted(name)}::{kind}"
        with suppress(psycopg.DataError):
            connection.execute(change)
    try:
        return [rule for _, rule in connection.execute(rules.to_sql("t", "postgres", rule=True))]
    except psycopg.Error as error:
        raise ValueError(str(error)) from None


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture(params=[*sweep.LOADERS, POSTGRES])
def loader(request):
    if request.param == "SQLite" and not shutil.which("sqlite3"):
        unavailable("The sqlite3 command is not installed.")
    if request.param == POSTGRES:
        return partial(by_copy, request.getfixturevalue("postgres"))
    return sweep.LOADERS[request.param]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """Learns once from a header and rows, which it repeats. Gives rules, path and score's rules."""

    @cache
    def learn(content):
        header, rows = content.split("\n", 1)
        path = tmp_path_factory.mktemp("loaders") / "t.csv"
        path.write_text(f"{header}\n" + f"{rows}\n" * 20, "utf-8")
        rules, expected = sweep.learn_and_score(path, "y", "--algorithm", "cart")
        return rules, path, expected

    return learn


@pytest.mark.parametrize("kind", FILES)
def test_common_cells_give_the_right_answer(learned, loader, kind):
    rules, path, expected = learned(FILES[kind])
    assert rules.predict(read_table(path, rules)).tolist() == pd.read_csv(path)["y"].tolist()
    assert sweep.compare(loader, rules, path, expected) == sweep.Result(0, None)


@pytest.mark.parametrize("name", ["DuckDB", "pandas", "Polars"])
def test_spaces_after_every_comma(learned, name):
    rules, path, expected = learned("n, job, y\n1, cook, high\n1, clerk, low")
    assert len(set(expected)) == 2
    assert sweep.compare(sweep.LOADERS[name], rules, path, expected) == sweep.Result(0, None)


@pytest.mark.parametrize(
    "rows",
    [
        [f'"{n},000.5",{"ab"[n > 9]}' for n in range(1, 20)],
        [f"2024/1/{n},{'ab'[n > 9]}" for n in range(1, 20)],
        ["01,a", "02,b", "003,c"],
    ],
    ids=["grouped numbers", "dates", "codes"],
)
def test_what_rules_cannot_list_is_right_or_stops_at_the_column(learned, loader, rows):
    rules, path, expected = learned("\n".join(["reading,y", *rows]))
    differing, error = sweep.compare(loader, rules, path, expected)
    assert len(set(expected)) > 1
    assert differing == 0
    assert error is None or "reading" in error


def test_a_column_of_32_bit_numbers_crosses_no_threshold(tmp_path):
    random = np.random.default_rng(0)
    x = random.integers(0, 100, 600) / 10
    path = tmp_path / "t.csv"
    pd.DataFrame({"x": x, "y": np.where(np.sin(3 * x) > 0, "a", "b")}).to_csv(path, index=False)
    rules, expected = sweep.learn_and_score(path, "y", "--algorithm", "c45")
    with duckdb.connect() as connection:
        connection.read_csv(str(path), dtype={"x": "REAL"}).create("t")
        found = connection.sql(rules.to_sql("t", rule=True)).fetchall()
    assert len(set(expected)) > 5
    assert [rule for _, rule in found] == expected


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    @cache
    def learn(package, item, missing):
        path = tmp_path_factory.mktemp("loaders") / "t.csv"
        rules, expected = sweep.learn_and_score(
            path, sweep.write_table(package, item, path, missing)
        )
        return rules, path, expected

    return learn


@pytest.mark.parametrize(
    "table",
    [
        ("AER", "CreditCard", ""),
        ("modeldata", "credit_data", "NA"),
        ("MASS", "survey", ""),
        ("openintro", "births", "NA"),
    ],
    ids=lambda table: table[1],
)
def test_real_tables(real, loader, table):
    rules, path, expected = real(*table)
    assert sweep.compare(loader, rules, path, expected) == sweep.Result(0, None)
