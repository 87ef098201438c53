"""Tables as users have them: other column types, collations, and values that do not belong."""

import math
import struct
from datetime import date
from random import Random

import pyarrow as pa
import pytest
from pyarrow import parquet

from rulecraft.runtime.reference import decide
from rulecraft.verification.engines import EngineError, open_engine
from tests.sql.typed_tables import SHAPES, ladder, scored, typed_table

TYPES = {
    "float32": {
        "sqlite": None,
        "postgres": "real",
        "clickhouse": "Float32",
        "trino": "REAL",
        "": "FLOAT",
    },
    "decimal": {"": "DECIMAL(38, 18)"},
    "bigint": {"": "BIGINT"},
    "boolean": {"": "BOOLEAN"},
    "date": {"clickhouse": "Date32", "": "DATE"},
    "timestamp": {
        "mysql": "DATETIME(6)",
        "clickhouse": "DateTime64(6, 'UTC')",
        "spark": "TIMESTAMP_NTZ",
        "trino": "TIMESTAMP(6)",
        "": "TIMESTAMP",
    },
    "text": {"spark": "STRING", "": "VARCHAR(40)"},
}
CASE_BLIND = {
    "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
    "duckdb": ["VARCHAR COLLATE NOCASE.NOACCENT", "ENUM ('a', 'A', 'á', 'a ')"],
    "postgres": ["text COLLATE pg_temp.blind", "pg_temp.letters"],
    "mysql": [f"VARCHAR(9) CHARACTER SET {name}" for name in ("utf8mb4", "utf16", "latin1")],
    "clickhouse": ["LowCardinality(Nullable(String))"],
    "spark": ["STRING COLLATE UNICODE_CI_AI"],
    "trino": ["VARCHAR"],
}


@pytest.fixture(params=SHAPES[:2])
def shape(request):
    return request.param


def _scored(engine, rules, column_type, literals, shape=SHAPES[0]):
    if column_type in TYPES:
        column_type = TYPES[column_type].get(engine.dialect, TYPES[column_type][""])
    with typed_table(engine, column_type, list(literals)) as rows:
        return scored(engine, rules, rows(range(len(literals))), shape)


def _assert_read_as(engine, shape, rules, column_type, values):
    """`values` maps each SQL literal to the cell that Python would be given."""
    values = {**values, "NULL": None}
    expected = [decide(rules.ir, {"v": value}).value for value in values.values()]
    assert len(set(expected)) > 1
    assert _scored(engine, rules, column_type, values, shape) == expected


def test_32_bit_floats_are_widened(engine, shape):
    if engine.dialect == "sqlite":
        pytest.skip("SQLite has no 32-bit floats.")
    single = struct.unpack("f", struct.pack("f", 0.1))[0]
    rules = ladder("number", ["v in (0.1, 0.2)", "v <= 0.1", f"v <= {single!r}", "v > 1234567.8"])
    _assert_read_as(engine, shape, rules, "float32", {"0.1": single, "1234567.875": 1234567.875})


def test_decimals_are_rounded_to_the_nearest_double(engine, shape):
    random = Random(0)
    # SQLite has no decimals, and parses these to doubles in its own way.
    digits = 3 if engine.dialect == "sqlite" else 18
    texts = [f"{at}.{random.randrange(10**digits):0{digits}}" for at in range(60)]
    rules = ladder("number", [f"v {op} {float(text)!r}" for text in texts for op in ("<", "<=")])
    quoted = "{}" if engine.dialect == "spark" else "'{}'"
    _assert_read_as(engine, shape, rules, "decimal", {quoted.format(t): float(t) for t in texts})


def test_big_integers_are_compared_as_doubles(engine, shape):
    rules = ladder("number", ["v < 3.0000000000000004", "v in (5, 7)", f"v <= {2**53}", "v > 1e18"])
    integers = [3, 4, 5, 2**53, 2**53 + 1, 2**53 + 2, 10**18 + 1, 2**63 - 1, -(2**63) + 1]
    _assert_read_as(
        engine, shape, rules, "bigint", {str(value): float(value) for value in integers}
    )


@pytest.mark.parametrize("column_type", ["date", "timestamp"])
def test_dates_lose_their_time_of_day(engine, shape, column_type):
    days = [date(1969, 12, 31), date(1970, 1, 1), date(2011, 12, 31), date(2012, 1, 1)]
    times = [""] if column_type == "date" else [" 00:00:00", " 23:59:59.999999"]
    conditions = ["v < 1700-01-01", "v = 1969-12-31", "v < 2012-01-01", "v <= 9000-01-01"]
    values = {f"'{day}{time}'": day for day in days for time in times}
    _assert_read_as(engine, shape, ladder("date", conditions), column_type, values)


def test_text_is_compared_exactly_under_any_collation(engine, shape):
    if engine.dialect == "postgres":
        engine.execute(
            "DROP TYPE IF EXISTS pg_temp.letters; "
            "CREATE TYPE pg_temp.letters AS ENUM ('a', 'A', 'á', 'a '); "
            "CREATE COLLATION IF NOT EXISTS pg_temp.blind "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    rules = ladder("text", ['v = "a"', 'v in ("á", "🍣", "は")', 'v != "a "'])
    for column_type in CASE_BLIND[engine.dialect]:
        texts = {f"'{text}'": text for text in ("a", "A", "á", "a ")}
        _assert_read_as(engine, shape, rules, column_type, texts)


@pytest.mark.parametrize(
    ("declaration", "column_type", "literal", "complaint"),
    [
        ("number", "text", "'1,234.50'", "no number"),
        ("boolean", "bigint", "2", "no boolean"),
        ("date", "text", "'25/01/24'", "no date"),
        ('text in ("01", "02")', "bigint", "1", "no text"),
    ],
)
def test_an_error_names_the_column(engine, declaration, column_type, literal, complaint):
    with pytest.raises(EngineError, match=f"column v holds {complaint}"):
        _scored(engine, ladder(declaration, []), column_type, [literal])


@pytest.mark.parametrize(
    ("engine_spec", "column_type", "condition", "literal"),
    [
        ("sqlite", "REAL", ("text", 'v = "1"'), "1.0"),
        ("sqlite", "TEXT", ("date", "v = 2024-01-05"), "'2024/1/5'"),
        ("sqlite", "TEXT", ("date", "v = 2024-11-15"), "' 2024/11/15 09:00'"),
        ("duckdb", "TIME", ("text", 'v = "10:30"'), "'10:30'"),
        ("duckdb", "BIGINT", ("text", 'v starts with "907"'), "9070004"),
        ("postgres", "time", ("text", 'v = "10:30:00"'), "'10:30'"),
        ("mysql", "ENUM('0', '1')", ("boolean", "v = false"), "'0'"),
        ("mysql", "ENUM('10', '20', '30')", ("number", "v > 15"), "'30'"),
    ],
    indirect=["engine_spec"],
)
def test_a_cell_of_another_type_whose_meaning_is_clear(
    engine, shape, column_type, condition, literal
):
    assert _scored(engine, ladder(condition[0], condition[1:]), column_type, [literal], shape) == [
        0
    ]


def test_what_the_rules_record_about_an_input(engine, shape):
    cases = [
        (
            'number missing ("NA", "", -999, -1) spelled {"1,234.50": 1234.5}',
            ["v > 1000", "v <= 5"],
            {"NA": "NA", "": "", "-999": -999.0, "-1.0": -1.0, "1,234.50": "1,234.50", " 2": 2.0},
        ),
        (
            'text in ("cook", "clerk") missing ("NA", "") spelled {" cook": "cook"}',
            ['v = "cook"', 'v != "clerk"'],
            {text: text for text in ("NA", "na", "", " ", " cook", "cook ", "clerk")},
        ),
        (
            'boolean missing ("?") spelled {"はい": true, "n": true}',
            ["v = true"],
            {"?": "?", "はい": "はい", "n": "n", "false": False},
        ),
        (
            'date missing ("NA", 1900-01-01) spelled {"5 Jan 2024": 2024-01-05}',
            ["v = 2024-01-05"],
            {"NA": "NA", "1900-01-01": date(1900, 1, 1), "5 Jan 2024": "5 Jan 2024"},
        ),
    ]
    for declaration, conditions, cells in cases:
        values = {f"'{text}'": cell for text, cell in cells.items()}
        _assert_read_as(engine, shape, ladder(declaration, conditions), "text", values)
    integers = {"-999": -999.0, "3": 3.0}
    _assert_read_as(engine, shape, ladder(*cases[0][:2]), "bigint", integers)
    codes = ladder('text missing ("-999", "NA")', ['v = "3"'])
    _assert_read_as(engine, shape, codes, "bigint", {"-999": "-999", "3": "3"})


@pytest.mark.parametrize("engine_spec", ["spark"], indirect=True)
def test_spark_drops_the_padding_of_a_char_column(engine, tmp_path):
    columns = "id INT, padded CHAR(5), plain STRING, number INT, flag BOOLEAN"
    engine.execute(f"CREATE TABLE states ({columns}) USING parquet LOCATION '{tmp_path}'")
    try:
        engine.execute("INSERT INTO states VALUES (0, 'NY', 'NY ', 1, true)")
        states = ladder("text", ['v = "NY"', 'v = "1"', 'v = "CA"'])
        answers = ladder('text in ("no", "yes")', ['v = "yes"'])
        cases = [
            (states, "padded", 0),
            (states, "plain", -1),
            (states, "number", 1),
            (answers, "flag", 0),
        ]
        for rules, column, expected in cases:
            sql = rules.to_sql("states", "spark", columns={"v": column})
            assert engine.execute(sql) == [(expected,)]
    finally:
        engine.execute("DROP TABLE states")


def test_minus_zero_is_zero_in_a_long_list(engine):
    rules = ladder("number", [f"-v in {tuple(range(12))}"])
    assert engine.run(
        rules.inputs, [{"v": 0.0}], lambda table, key: rules.to_sql(table, engine.dialect, keep=key)
    ) == [(0.0,)]


# How to set the session's zone, the type of a zoned timestamp, and the statement that undoes it.
ZONES = {
    "duckdb": ("SET TimeZone = 'Asia/Tokyo'", "TIMESTAMPTZ", "RESET TimeZone"),
    "postgres": ("SET TimeZone = 'Asia/Tokyo'", "pg_temp.instant", "RESET TimeZone"),
    "mysql": ("SET time_zone = '+09:00'", "TIMESTAMP NULL", "SET time_zone = DEFAULT"),
    "clickhouse": ("SELECT 1", "DateTime('Asia/Tokyo')", "SELECT 1"),
    "spark": ("SET TIME ZONE '+09:00'", "TIMESTAMP", "SET TIME ZONE LOCAL"),
    "trino": ("SELECT 1", "TIMESTAMP WITH TIME ZONE", "SELECT 1"),
}


def test_a_day_that_depends_on_the_time_zone_is_refused(engine, shape):
    if engine.dialect == "sqlite":
        pytest.skip("SQLite has no zoned type.")
    if engine.dialect == "postgres":
        engine.execute("DROP DOMAIN IF EXISTS pg_temp.instant")
        engine.execute("CREATE DOMAIN pg_temp.instant AS timestamptz")
    (setting, column_type, undo), rules = ZONES[engine.dialect], ladder("date", ["v = 2012-01-01"])
    engine.execute(setting)
    try:
        with pytest.raises(EngineError, match="a date with a time zone"):
            _scored(engine, rules, column_type, ["'2012-01-01 01:00:00'"], shape)
        if engine.dialect in ("mysql", "clickhouse", "spark"):  # In UTC, this is the same day.
            assert _scored(engine, rules, column_type, ["'2012-01-01 12:00:00'"], shape) == [0]
    finally:
        engine.execute(undo)


def test_duckdb_routes_nan_in_parquet(tmp_path, shape):
    values = [0.0, 0.5, math.nan]
    parquet.write_table(pa.table({"id": [0, 1, 2], "v": values}), tmp_path / "rows.parquet")
    with open_engine("duckdb") as engine:
        for condition in ("v <= 1", "v > -1", "v is missing", "v != 7", "not (v > 3)"):
            rules = ladder("number", [condition])
            found = scored(engine, rules, f"FROM '{tmp_path}/rows.parquet'", shape)
            assert found == [decide(rules.ir, {"v": v}).value for v in values]
