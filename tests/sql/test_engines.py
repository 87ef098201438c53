"""Engines load rows exactly, leave nothing behind, and keep passwords to themselves."""

import math
import sqlite3
import sys
import traceback
from contextlib import closing, contextmanager
from datetime import date

import duckdb
import psycopg
import pymysql
import pytest
import sqlalchemy

from rulecraft.emit.sql import DIALECTS
from rulecraft.errors import DataError, RulecraftError
from rulecraft.ir import Input
from rulecraft.verification.engines import EngineError, open_engine
from tests.strategies import TEXTS

INPUTS = [Input("n", "number"), Input("s", "text"), Input("b", "boolean"), Input("d", "date")]
ROW = {"n": 0.1, "s": "は", "b": True, "d": date(1969, 12, 31)}
PASSWORD = "hunter2secret"


def everything(table, key):
    return f"SELECT {key}, n, s, b, d FROM {table} ORDER BY {key} DESC"


def test_rows_come_back_exactly_and_in_order(engine):
    numbers = [0.1, 405.488664, 5e-324, sys.float_info.max, 1234567.875, math.inf, None]
    rows = [{**ROW, "n": number} for number in numbers if engine.can_hold(number)]
    rows += [{**ROW, "s": text} for text in TEXTS] + [dict.fromkeys(ROW)]
    as_stored = str if engine.dialect == "sqlite" else lambda day: day
    expected = [(row["n"], row["s"], row["b"], row["d"] and as_stored(row["d"])) for row in rows]
    assert engine.run(INPUTS, rows, everything) == expected
    assert engine.run(INPUTS, [], everything) == []


def test_nan_is_loaded_where_the_engine_has_it(engine):
    [(loaded, *_)] = engine.run(INPUTS, [{**ROW, "n": math.nan}], everything)
    assert loaded is None if engine.dialect in ("sqlite", "mysql") else math.isnan(loaded)


@pytest.mark.parametrize(
    ("engine_spec", "cell"),
    [("mysql", {"n": math.inf}), ("postgres", {"s": "\0"}), ("clickhouse", {"d": date(1, 1, 1)})],
    indirect=["engine_spec"],
)
def test_a_value_that_does_not_fit_is_refused(engine, cell):
    with pytest.raises(DataError, match="cannot hold"):
        engine.run(INPUTS, [ROW | cell], everything)


@pytest.mark.parametrize("tail", ["", " WHERE nope = 1", " WHERE 1 = 0"])
def test_the_table_is_gone_afterwards(engine, tail):
    tables = []

    def statement(table, key):
        tables.append(table)
        return f"SELECT {key} FROM {table}{tail}"

    try:
        assert engine.run(INPUTS, [ROW], statement) == [()] and not tail
    except EngineError:
        assert tail
    with pytest.raises(EngineError):
        engine.execute(f"SELECT * FROM {tables[0]}")
    assert engine.execute("SELECT 1") == [(1,)]


@pytest.mark.parametrize(
    ("engine_spec", "setting", "value", "shown"),
    [
        ("postgres", "jit", "off", "current_setting('jit')"),
        ("clickhouse", "max_ast_elements", "70000", "toString(getSetting('max_ast_elements'))"),
    ],
    indirect=["engine_spec"],
)
def test_settings_are_applied_and_restored(engine, setting, value, shown):
    head, before = f"-- Run first: SET {setting} = {value}\n", engine.execute(f"SELECT {shown}")
    assert before != [(value,)]
    assert engine.run([], [{}], lambda t, key: f"{head}SELECT {key}, {shown} FROM {t}") == [
        (value,)
    ]
    with pytest.raises(EngineError):
        engine.execute(f"{head}SELECT nope")
    assert engine.execute(f"SELECT {shown}") == before


def test_a_sample_of_an_existing_table_is_exact(engine):
    names = {"postgres": "real", "clickhouse": "Float32", "sqlite": "REAL", "trino": "REAL"}
    single = names.get(engine.dialect)
    rows = (f"SELECT CAST({n}.875 AS {single or 'FLOAT'}) AS x, 'a' AS s" for n in (1234567, 1))
    query = " UNION ALL ".join(rows)
    assert list(engine.column_types_of(query=query)) == ["x", "s"]
    assert sorted(engine.fetch(engine.sample_query(["x"], 5, query=query))) == [
        (1.875,),
        (1234567.875,),
    ]
    assert len(engine.fetch(engine.sample_query(["s"], 1, query=query))) == 1
    with pytest.raises(DataError, match="no column 'y'"):
        engine.sample_query(["y"], 5, query=query)


@pytest.mark.parametrize("engine_spec", ["sqlite", "postgres", "mysql"], indirect=True)
def test_fetching_cannot_write(engine):
    engine.execute("CREATE TABLE guarded (x INTEGER)")
    try:
        assert engine.column_types_of("guarded")["x"].lower().startswith("int")
        with pytest.raises(EngineError, match=r"(?i)read.?only"):
            engine.fetch("INSERT INTO guarded VALUES (1)")
    finally:
        engine.execute("DROP TABLE guarded")


@contextmanager
def _own_connection(dialect, request):
    if dialect in ("sqlite", "duckdb"):
        connection = (sqlite3 if dialect == "sqlite" else duckdb).connect(":memory:")
    elif dialect == "postgres":
        connection = psycopg.connect(request.getfixturevalue("postgres_url"))
    else:
        url = sqlalchemy.make_url(request.getfixturevalue("mysql_url"))
        connection = pymysql.connect(user=url.username, database=url.database, **url.query)
    with closing(connection):
        cursor = connection if dialect == "duckdb" else connection.cursor()
        yield connection, cursor


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "mysql"])
def test_an_open_transaction_is_neither_committed_nor_rolled_back(dialect, request):
    with _own_connection(dialect, request) as (connection, cursor):

        def count():
            cursor.execute("SELECT COUNT(*) FROM mine")
            return cursor.fetchone()[0]

        cursor.execute("CREATE TEMPORARY TABLE mine (x INTEGER)")
        connection.commit()
        if dialect == "duckdb":
            connection.begin()
        cursor.execute("INSERT INTO mine VALUES (1)")
        with open_engine(connection) as engine:
            assert engine.dialect in DIALECTS and len(engine.run(INPUTS, [ROW], everything)) == 1
            with pytest.raises(EngineError):
                engine.run(INPUTS, [ROW], lambda table, key: f"SELECT nope FROM {table}")
        assert count() == 1
        connection.rollback()
        assert count() == 0


@pytest.mark.parametrize("dialect", ["sqlite", "postgres", "mysql"])
def test_no_transaction_is_left_open(dialect, request):
    with _own_connection(dialect, request) as (connection, cursor):
        with open_engine(connection) as engine:
            engine.run(INPUTS, [ROW], everything)
        if dialect == "mysql":
            cursor.execute("DO 0")
            assert not connection.server_status & 1
        else:
            is_sqlite = dialect == "sqlite"
            assert not (
                connection.in_transaction if is_sqlite else connection.info.transaction_status
            )


def test_connections_that_return_other_kinds_of_rows(postgres_url):
    local = sqlite3.connect(":memory:")
    local.row_factory = sqlite3.Row
    with psycopg.connect(postgres_url, row_factory=psycopg.rows.dict_row) as remote:
        for connection in (local, remote):
            with open_engine(connection) as engine:
                assert engine.run(INPUTS, [ROW], everything)[0][:2] == (0.1, "は")


def test_sqlalchemy_engines_and_connections(postgres_url):
    pool = sqlalchemy.create_engine(postgres_url.replace("postgresql", "postgresql+psycopg", 1))
    with pool.connect() as connection:
        for spec in (pool, connection, pool.url, sqlalchemy.create_engine("sqlite://")):
            with open_engine(spec) as engine:
                assert engine.run(INPUTS, [ROW], everything)[0][0] == 0.1
        assert connection.exec_driver_sql("SELECT 1").scalar() == 1
    pool.dispose()


@pytest.mark.parametrize("driver", [sqlite3, duckdb], ids=["sqlite", "duckdb"])
def test_a_database_file_is_not_changed_or_created(tmp_path, driver):
    scheme, path = driver.__name__.rstrip("3"), tmp_path / "mine.db"
    with (
        pytest.raises(RulecraftError, match="no database file"),
        open_engine(f"{scheme}:///{path}"),
    ):
        pass
    assert not list(tmp_path.iterdir())
    with closing(driver.connect(path)) as connection:
        connection.execute("CREATE TABLE mine (x INTEGER)")
    before = path.read_bytes()
    with open_engine(f"{scheme}:///{path}") as engine:
        assert engine.run(INPUTS, [ROW], everything)[0][0] == 0.1
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before
    with open_engine(f"{scheme}:///{path}", writable=True) as engine:
        engine.execute("CREATE TABLE more (x INTEGER)")
    assert path.read_bytes() != before


@pytest.mark.parametrize(
    "pattern",
    [
        "postgresql://me:{password}@/db?host={folder}",
        "postgresql://me@/db?host={folder}&password={password}",
        "postgresql://me:{password}@/db?host={folder}/{password}",
        "postgresql://me:a@{password}@/db?host={folder}",
        "postgresql://me:{password}/db?host={folder}",
        "mysql://me:{password}@/db?unix_socket={folder}/none",
        "postgresql://me@/db&password={password}?host={folder}",
        "postgresql://me@/db?host={folder};password={password}",
        "postgresql://me@/db?host={folder}?password={password}",
        "mysql://me@/db;pwd={password}?unix_socket={folder}/none",
        "sqlite:///{folder}/none.db&password={password}",
        "oracle://me:{password}@/db",
        "host={folder} password={password}",
    ],
)
def test_no_error_shows_a_password(tmp_path, pattern):
    spec = pattern.format(password=PASSWORD, folder=tmp_path)
    with pytest.raises(RulecraftError) as raised, open_engine(spec):
        pass
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))


def test_the_name_shows_no_password(postgres_url):
    for url in (postgres_url.replace("@", f":{PASSWORD}@"), f"{postgres_url}&password={PASSWORD}"):
        with open_engine(url) as engine:
            assert engine.name.startswith("postgresql://tester") and PASSWORD not in engine.name


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("postgres", "--url"),
        ("mysql", "--url"),
        ("bigquery", "cannot run it"),
        ("sqlit", "Did you mean 'sqlite'"),
        (3, "Cannot run SQL through a builtins.int"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(RulecraftError, match=message), open_engine(spec):
        pass


@pytest.mark.parametrize(
    ("spec", "module", "extra"),
    [
        ("clickhouse", "chdb.session", "clickhouse"),
        ("spark", "pyspark.sql", "spark"),
        ("sqlite://", "sqlalchemy", "databases"),
    ],
)
def test_a_missing_driver_names_its_extra(monkeypatch, spec, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(EngineError, match=rf"\[{extra}\]"), open_engine(spec):
        pass
