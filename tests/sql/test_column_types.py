"""Tables as users have them: other column types, collations, and values that do not belong."""

import math
import struct
from contextlib import contextmanager, nullcontext
from datetime import date
from itertools import count
from random import Random
from unittest.mock import patch

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

import rulecraft as rc
from rulecraft.runtime.reference import decide
from rulecraft.verification.engines import EngineError, open_engine
from tests.sql.checks import rules_text

TYPES = {
    "float32": {"sqlite": None, "postgres": "real", "clickhouse": "Float32", "": "FLOAT"},
    "decimal": {"": "DECIMAL(38, 18)"},
    "bigint": {"": "BIGINT"},
    "boolean": {"": "BOOLEAN"},
    "date": {"clickhouse": "Date32", "": "DATE"},
    "timestamp": {"mysql": "DATETIME(6)", "clickhouse": "DateTime64(6)", "": "TIMESTAMP"},
    "text": {"spark": "STRING", "": "VARCHAR(40)"},
}
CASE_BLIND = {
    "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": ["VARCHAR COLLATE NOCASE.NOACCENT", "ENUM ('a', 'A', 'á', 'a ')"],
    "postgres": ["text COLLATE pg_temp.blind", "pg_temp.letters"],
    "mysql": [f"VARCHAR(9) CHARACTER SET {name}" for name in ("utf8mb4", "utf16", "latin1")],
    "clickhouse": ["LowCardinality(Nullable(String))"],
    "spark": ["STRING COLLATE UNICODE_CI_AI"],
}
_numbers = count()


@pytest.fixture(params=["small", "large"])
def shape(request):
    """Large models read their inputs in another way."""
    with patch("rulecraft.emit.sql.survey.SMALL_MODEL", 0 if request.param == "large" else 10**6):
        yield request.param


@contextmanager
def _table(engine, column_type, literals):
    """A table of an id and a column `v`, filled from SQL literals."""
    name = f"typed_{next(_numbers)}"
    values = ", ".join(f"({at}, {literal})" for at, literal in enumerate(literals))
    if engine.dialect == "spark":
        engine.execute(
            f"CREATE TEMPORARY VIEW {name} AS SELECT /*+ COALESCE(1) */ id, "
            f"CAST(v AS {column_type}) AS v FROM VALUES {values} AS rows(id, v)"
        )
    else:
        if engine.dialect == "clickhouse" and "Nullable" not in column_type:
            column_type = f"Nullable({column_type})"
        engine.execute(f"CREATE TEMPORARY TABLE {name} (id INTEGER, v {column_type})")
        engine.execute(f"INSERT INTO {name} VALUES {values}")
    yield name
    engine.execute(f"DROP {'VIEW' if engine.dialect == 'spark' else 'TABLE'} {name}")


def _ladder(kind, conditions):
    """Rules whose outcome tells every given condition from the others."""
    lines = [f"if {condition} then {at}" for at, condition in enumerate(conditions)]
    return rc.parse(rules_text([f"v: {kind}"], "\n".join([*lines, "otherwise -1"]), "y: number"))


def _scored(engine, rules, column_type, literals):
    with _table(engine, column_type, literals) as table:
        results = engine.execute(rules.to_sql(table, engine.dialect, keep="id"))
    return [value for _, value in sorted(results)]


def _assert_read_as(engine, rules, column_type, values):
    """`values` maps each SQL literal to what the rules should see."""
    if column_type in TYPES:
        column_type = TYPES[column_type].get(engine.dialect, TYPES[column_type][""])
    values = {**values, "NULL": None}
    expected = [decide(rules.ir, {"v": value}).value for value in values.values()]
    assert len(set(expected)) > 1
    assert _scored(engine, rules, column_type, values) == expected


def test_32_bit_floats_are_widened(engine, shape):
    if engine.dialect == "sqlite":
        pytest.skip("SQLite has no 32-bit floats.")
    single = struct.unpack("f", struct.pack("f", 0.1))[0]
    rules = _ladder("number", ["v in (0.1, 0.2)", "v <= 0.1", f"v <= {single!r}", "v > 1234567.8"])
    _assert_read_as(engine, rules, "float32", {"0.1": single, "1234567.875": 1234567.875})


def test_decimals_are_rounded_to_the_nearest_double(engine, shape):
    if (engine.dialect, shape) == ("duckdb", "small") and duckdb.__version__.startswith("1."):
        pytest.xfail("DuckDB 1 misrounds the direct cast, which small models use.")
    random = Random(0)
    # SQLite has no decimals, and parses these to doubles in its own way.
    digits = 3 if engine.dialect == "sqlite" else 18
    texts = [f"{at}.{random.randrange(10**digits):0{digits}}" for at in range(60)]
    rules = _ladder("number", [f"v {op} {float(text)!r}" for text in texts for op in ("<", "<=")])
    quoted = "{}" if engine.dialect == "spark" else "'{}'"
    _assert_read_as(engine, rules, "decimal", {quoted.format(t): float(t) for t in texts})


def test_big_integers_are_compared_as_doubles(engine, shape):
    rules = _ladder(
        "number", ["v < 3.0000000000000004", "v in (5, 7)", f"v <= {2**53}", "v > 1e18"]
    )
    integers = [3, 4, 5, 2**53, 2**53 + 1, 2**53 + 2, 10**18 + 1, 2**63 - 1, -(2**63) + 1]
    _assert_read_as(engine, rules, "bigint", {str(value): float(value) for value in integers})


@pytest.mark.parametrize("column_type", ["boolean", "bigint"])
def test_booleans(engine, shape, column_type):
    literals = (
        {"TRUE": True, "FALSE": False} if column_type == "boolean" else {"1": True, "0": False}
    )
    for conditions in (["v = true", "v is missing"], ["v = false", "not (v = true)"]):
        _assert_read_as(engine, _ladder("boolean", conditions), column_type, literals)


@pytest.mark.parametrize("column_type", ["date", "timestamp"])
def test_dates_lose_their_time_of_day(engine, shape, column_type):
    days = [date(1969, 12, 31), date(1970, 1, 1), date(2011, 12, 31), date(2012, 1, 1)]
    times = [""] if column_type == "date" else [" 00:00:00", " 23:59:59.999999"]
    conditions = ["v < 1700-01-01", "v = 1969-12-31", "v < 2012-01-01", "v <= 9000-01-01"]
    values = {f"'{day}{time}'": day for day in days for time in times}
    _assert_read_as(engine, _ladder("date", conditions), column_type, values)


@pytest.mark.parametrize("engine_spec", ["duckdb", "postgres"], indirect=True)
def test_a_time_zone_is_refused(engine, shape):
    with pytest.raises(EngineError, match="a date with a time zone"):
        _scored(
            engine, _ladder("date", ["v < 2012-01-01"]), "TIMESTAMPTZ", ["'2012-01-01 01:00:00+09'"]
        )


def test_text_is_compared_exactly_under_any_collation(engine, shape):
    if engine.dialect == "postgres":
        engine.execute(
            "DROP TYPE IF EXISTS pg_temp.letters; "
            "CREATE TYPE pg_temp.letters AS ENUM ('a', 'A', 'á', 'a '); "
            "CREATE COLLATION IF NOT EXISTS pg_temp.blind "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    rules = _ladder("text", ['v = "a"', 'v in ("á", "🍣", "は")', 'v != "a "'])
    for column_type in CASE_BLIND[engine.dialect]:
        texts = {f"'{text}'": text for text in ("a", "A", "á", "a ")}
        _assert_read_as(engine, rules, column_type, texts)


def test_codes_in_an_integer_column_are_compared_as_text(engine, shape):
    rules = _ladder("text", ['v in ("01", "a")', 'v = "1"'])
    _assert_read_as(engine, rules, "bigint", {"0": "0", "1": "1"})


def test_numbers_in_a_text_column_are_compared_as_numbers(engine, shape):
    rules = _ladder("number", ["v <= 9.5", "v in (10, 11)", "v > 50"])
    values = {"'9'": 9.0, "'10'": 10.0, "'1e2'": 100.0, "'20'": 20.0}
    with pytest.raises(EngineError) if engine.dialect == "clickhouse" else nullcontext():
        _assert_read_as(engine, rules, "text", values)


@pytest.mark.parametrize("text", ["", "n/a", "12abc", "1,234", "2012-01-01"])
def test_other_text_in_a_number_column_is_an_error_or_missing(engine, shape, text):
    rules = _ladder("number", ["v > 3000", "v <= 1", "v != 5", "v is missing"])
    column_type = TYPES["text"].get(engine.dialect, TYPES["text"][""])
    if engine.dialect == "sqlite":
        for column_type in ("REAL", "TEXT", ""):
            assert _scored(engine, rules, column_type, [f"'{text}'"]) == [3]
    else:
        with pytest.raises(EngineError):
            _scored(engine, rules, column_type, [f"'{text}'"])


@pytest.mark.parametrize("engine_spec", ["mysql"], indirect=True)
def test_mysql_says_why_it_stopped(engine):
    rules = _ladder("number", ["v <= 1"])
    with pytest.raises(EngineError, match="text in a number or boolean column"):
        _scored(engine, rules, "DATE", ["'2012-01-01'"])
    with _table(engine, "TEXT", ["'n/a'"]) as table, pytest.raises(EngineError):
        engine.execute(f"SELECT {rules.to_sql_expression('mysql')} FROM {table}")
    _assert_read_as(engine, _ladder("boolean", ["v = true"]), "BIT(1)", {"1": True, "0": False})


@pytest.mark.parametrize("engine_spec", ["sqlite"], indirect=True)
def test_booleans_as_sqlite_imports_them(engine, shape):
    values = {"'true'": True, "'False'": False, "'1'": True, "''": None}
    for conditions in (["v = true", "v = false"], ["v is missing", "v = true"]):
        _assert_read_as(engine, _ladder("boolean", conditions), "TEXT", values)


def test_duckdb_routes_nan_in_parquet(tmp_path, shape):
    values = [0.0, 0.5, math.nan]
    parquet.write_table(pa.table({"v": values}), tmp_path / "rows.parquet")
    with open_engine("duckdb") as engine:
        for condition in ("v <= 1", "v > -1", "v is missing", "v != 7", "not (v > 3)"):
            rules = _ladder("number", [condition])
            sql = rules.to_sql(query=f"FROM '{tmp_path}/rows.parquet'")
            assert engine.execute(sql) == [(decide(rules.ir, {"v": v}).value,) for v in values]
