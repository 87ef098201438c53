"""The engines. docs/sql.md gives the reason for each choice."""

import re
from collections.abc import Callable

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import Dialect, Guard, NotANumber, Pair, Reading, Setting
from rulecraft.errors import ParameterError, did_you_mean


def _always(pattern: str) -> Reading:
    return Reading(inline=pattern, exact=pattern)


def _refusing(*faults: tuple[str, str]) -> Callable[[str], str | None]:
    """Names that match a pattern are refused, with its reason."""
    return lambda name: next((why for bad, why in faults if re.search(bad, name, re.DOTALL)), None)


def _longer_than(length: int) -> tuple[str, str]:
    return f"^.{{{length + 1}}}", f"names have at most {length} characters"


_ZONED = "the day would depend on the session's time zone"
_SESSION_FUNCTIONS = frozenset(
    {"user", "session_user", "localtime", "localtimestamp"}
    | {
        f"current_{word}"
        for word in ("user", "role", "catalog", "schema", "date", "time", "timestamp")
    }
)

_SQLITE_NUMBER = "CASE WHEN {0} <= CAST(9e999 AS REAL) THEN CAST({0} AS REAL) END"
SQLITE = Dialect(
    name="sqlite",
    title="SQLite",
    quote=literals.backticks,  # In double quotes, a column that the table lacks is a string.
    qualifies=False,
    hidden_columns=frozenset({"rowid", "oid", "_rowid_"}),
    number=literals.sqlite_number,
    text=literals.sqlite_text,
    date="'{}'",
    booleans=("0", "1"),
    infinity="9e999",
    # The cast makes SQLite compare '10' as a number. A cast of the column would read 'abc' as 0.
    threshold="CAST({} AS REAL)",
    readings={
        "number": Reading(
            inline="{}",
            exact=_SQLITE_NUMBER,
            ordered=_SQLITE_NUMBER,
            complete=False,
        ),
        "text": Reading(
            inline="{} COLLATE BINARY", exact="CAST({} AS TEXT) COLLATE BINARY", complete=False
        ),
        "boolean": Reading(
            inline="{} COLLATE NOCASE",
            exact="CASE lower({}) WHEN '1' THEN 1 WHEN '1.0' THEN 1 WHEN 'true' THEN 1 "
            "WHEN '0' THEN 0 WHEN '0.0' THEN 0 WHEN 'false' THEN 0 END",
            complete=False,
        ),
        "date": _always("date(substr({}, 1, 10))"),
    },
    true_test="{} IN (1, 'true')",
    false_test="{} IN (0, 'false')",
    # Text that is no number sorts above infinity.
    nan=NotANumber(
        order="highest",
        present="{} <= CAST(9e999 AS REAL)",
        absent="{} > CAST(9e999 AS REAL)",
        at_least="{x} BETWEEN {low} AND CAST(9e999 AS REAL)",
    ),
    has_bit_operators=True,
    tests_per_read=3,
    greatest="max",
    least="min",
    barrier="LIMIT -1 OFFSET 0",
    max_nesting=10,
    max_terms=800,
    max_stages=500,
    max_columns=2000,
    max_bytes=10**9,
)

# DuckDB 1 misrounds the direct cast of a long DECIMAL.
_DUCKDB_NUMBER = (
    "CASE WHEN starts_with(typeof({0}), 'DECIMAL') THEN {0}::VARCHAR::DOUBLE "
    "ELSE TRY({0})::DOUBLE END"
)
DUCKDB = Dialect(
    name="duckdb",
    title="DuckDB",
    quote=literals.double_quotes,
    hidden_columns=frozenset({"rowid"}),
    bare_functions=_SESSION_FUNCTIONS,
    number=literals.exponent_number,
    text=literals.standard_text,
    infinity="'Infinity'::DOUBLE",
    readings={
        # TRY hides Parquet's statistics, which leave out NaN, from the optimiser.
        "number": Reading(
            inline="TRY({})::DOUBLE",
            exact=f"NULLIF({_DUCKDB_NUMBER}, 'NaN'::DOUBLE)",
            ordered=_DUCKDB_NUMBER,
        ),
        "text": _always('{}::VARCHAR COLLATE "C"'),
        "boolean": _always("{}::BOOLEAN"),
        "date": Reading(inline="{}::DATE", exact="{}::DATE", guarded="typeof({})"),
    },
    guard=Guard(
        condition="IF('TIMESTAMP WITH TIME ZONE' IN ({}), error('a date with a time zone'), TRUE)",
        fault=_ZONED,
    ),
    nan=NotANumber(order="highest", present="NOT isnan({})", absent="isnan({})"),
    lookups=dict.fromkeys((float, int, bool, str), "[{items}][{index}]"),
    has_bit_operators=True,
    column_per_tree=True,
    stage_terms=50,
    max_stages=400,
    max_columns=8000,
)

POSTGRES = Dialect(
    name="postgres",
    title="PostgreSQL",
    quote=literals.postgres_name,
    case_sensitive=True,
    name_bytes=63,
    qualifies=False,  # t.count would call count(t).
    hidden_columns=frozenset({"tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"}),
    number=literals.postgres_number,
    text=literals.postgres_text,
    infinity="'Infinity'::float8",
    readings={
        "number": Reading(
            inline="{}::float8", exact="NULLIF({}::float8, 'NaN')", ordered="{}::float8"
        ),
        "text": _always('{}::text COLLATE "C"'),
        "boolean": _always("{}::integer"),
        "date": Reading(inline="{}::date", exact="{}::date", guarded="pg_typeof({})"),
    },
    guard=Guard(
        condition="NOT replace(('timestamptz'::regtype IN ({}))::text, "
        "'true', 'a date with a time zone')::boolean",
        fault=_ZONED,
    ),
    nan=NotANumber(
        order="highest", present="{} <> 'NaN'", absent="{} = 'NaN'", at_least="-{x} <= {minus_low}"
    ),
    has_bit_operators=True,
    true_test="{} <> 0",
    false_test="{} = 0",
    tests_per_read=3,
    underflow_raises=True,
    lookups={float: "(ARRAY[{items}])[{index}]"},  # Finding a text in an array is a scan.
    pair=Pair(literal="point '({}, {})'", halves=("{}[0]", "{}[1]")),
    barrier="OFFSET 0",
    stage_terms=500,
    max_terms=1500,
    max_stages=200,
    max_columns=1600,
    settings=(
        Setting(
            name="jit",
            value="off",
            above_bytes=20_000,
            reason="PostgreSQL can take longer to compile a statement of this size than to run it",
        ),
    ),
)

MYSQL = Dialect(
    name="mysql",
    title="MySQL",
    quote=literals.backticks,
    name_fault=_refusing(
        _longer_than(64),
        ("[\U00010000-\U0010ffff]", "names cannot hold emoji or other characters beyond U+FFFF"),
        ("[ \t\n\r]\\Z", "names cannot end in a space"),
    ),
    qualifies=False,
    number=literals.exponent_number,
    text=literals.mysql_text,
    infinity=None,
    distinct_text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin",
    readings={
        "number": Reading(inline="{}", exact="({} + 0e0)", complete=False, guarded="{}"),
        "text": _always("CAST(CONVERT({} USING utf8mb4) AS BINARY)"),
        "boolean": Reading(
            inline="{}", exact="({} + 0)", guarded="IF(CHARSET({0}) = 'binary', 0, {0})"
        ),
        "date": _always("CAST({} AS DATE)"),
    },
    # An overflow is the one error that a SELECT can raise at will, and its message quotes this.
    guard=Guard(
        condition="EXP(1000 * ('text in a number or boolean column' > '' AND "
        "CONCAT_WS('~', 0, {}) NOT REGEXP "
        "'^0(~ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *)*$')) > 0",
        fault="text would be read as a number",
    ),
    has_bit_operators=True,
    true_test="{} <> 0",
    false_test="{} = 0",
    tests_per_read=3,
    barrier="LIMIT 18446744073709551615",
    max_columns=4000,
    max_bytes=2**30,
)

_CLICKHOUSE_SIZE = "ClickHouse refuses a statement of this size by default"
CLICKHOUSE = Dialect(
    name="clickhouse",
    title="ClickHouse",
    quote=literals.clickhouse_name,
    case_sensitive=True,
    number=literals.exponent_number,
    text=literals.clickhouse_text,
    date="{0.year}{0.month:02}{0.day:02}",
    infinity="inf",
    readings={
        # The direct cast of a Decimal is misrounded, and NULLIF does not see NaN. The product
        # refuses a column of text or dates.
        "number": Reading(
            inline=None,
            exact="multiIf(position(toTypeName({0}), 'Decimal') > 0, toFloat64(toString({0})), "
            "isNaN(toFloat64({0} * 1)), NULL, toFloat64({0}))",
        ),
        "text": _always("toString({})"),
        "boolean": _always("toBool({})"),
        "date": _always("toYYYYMMDD(toDate32({}))"),  # A date literal would be clamped.
    },
    scalar_with=True,
    lookups=dict.fromkeys((float, int, bool, str), "[{items}][{index}]"),
    fold="arrayFold((total, term) -> total + assumeNotNull(term), [{items}], {start})",
    stage_terms=1000,
    max_terms=4000,
    max_stages=80,
    max_columns=4096,
    settings=tuple(
        Setting(name=name, value="1000000000", above_bytes=100_000, reason=_CLICKHOUSE_SIZE)
        for name in ("max_query_size", "max_ast_elements", "max_expanded_ast_elements")
    ),
)

SPARK = Dialect(
    name="spark",
    title="Spark",
    quote=literals.backticks,
    name_fault=_refusing(("[$][{]", "it would expand the ${…}")),
    bare_functions=_SESSION_FUNCTIONS,
    number=literals.exponent_number,
    text=literals.spark_text,
    infinity="CAST('Infinity' AS DOUBLE)",
    readings={
        "number": Reading(
            inline="CAST({} AS DOUBLE)", exact="nanvl(CAST({} AS DOUBLE), CAST(NULL AS DOUBLE))"
        ),
        # Spark 3 has no COLLATE, and bytes compare the same in every version.
        "text": _always("CAST(CAST({} AS STRING) AS BINARY)"),
        "boolean": _always("CAST({} AS BOOLEAN)"),
        "date": _always("CAST({} AS DATE)"),
    },
    text_key=literals.spark_key,
    nan=NotANumber(order="highest", present="NOT isnan({})", absent="isnan({})"),
    lookups=dict.fromkeys((float, int, bool, str), "element_at(array({items}), {index})"),
    fold="aggregate(array({items}), {start}, (total, term) -> total + term)",
    stage_terms=1000,
    max_terms=1500,
    max_columns=2000,
)

BIGQUERY = Dialect(
    name="bigquery",
    title="BigQuery",
    tested=False,
    quote=literals.bigquery_name,
    name_fault=_refusing(_longer_than(300)),
    number=literals.exponent_number,
    text=literals.backslash_text,
    infinity="CAST('inf' AS FLOAT64)",
    readings={
        "number": Reading(
            inline="CAST({} AS FLOAT64)",
            exact="IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))",
        ),
        "text": _always("COLLATE(CAST({} AS STRING), '')"),
        "boolean": _always("CAST({} AS BOOL)"),
        "date": _always("CAST({} AS DATE)"),
    },
    nan=NotANumber(order="unordered", present="NOT IS_NAN({})", absent="IS_NAN({})"),
    lookups=dict.fromkeys((float, int, bool, str), "[{items}][ORDINAL({index})]"),
    max_columns=10_000,
    max_bytes=1_024_000,
    max_view_bytes=256_000,
)

SNOWFLAKE = Dialect(
    name="snowflake",
    title="Snowflake",
    tested=False,
    quote=literals.double_quotes,
    name_fault=_refusing(_longer_than(255)),
    case_sensitive=True,
    number=literals.snowflake_number,
    text=literals.backslash_text,
    infinity="'inf'::DOUBLE",
    readings={
        "number": Reading(inline="{}::DOUBLE", exact="NULLIF({}::DOUBLE, 'NaN'::DOUBLE)"),
        "text": _always("COLLATE({}::VARCHAR, '')"),
        "boolean": _always("{}::BOOLEAN"),
        "date": _always("{}::DATE"),
    },
    nan=NotANumber(order="highest", present="{} <> 'NaN'::DOUBLE", absent="{} = 'NaN'::DOUBLE"),
)

TSQL = Dialect(
    name="tsql",
    title="SQL Server",
    tested=False,
    quote=literals.brackets,
    name_fault=_refusing(_longer_than(128)),
    number=literals.tsql_number,
    text=literals.tsql_text,
    date="CAST('{}' AS DATE)",
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    infinity=None,
    text_key=literals.tsql_key,
    distinct_text="{} COLLATE Latin1_General_100_BIN2",
    readings={
        # The cast raises an error on 'abc', but would read '' as 0.
        "number": _always("IIF(LEN({0}) > 0, CAST({0} AS FLOAT), NULL)"),
        # Every collation ignores trailing spaces, so both sides end in a full stop.
        "text": _always("(CAST({} AS NVARCHAR(MAX)) + N'.') COLLATE Latin1_General_100_BIN2"),
        "boolean": _always("CAST({} AS BIT)"),
        "date": _always("CAST({} AS DATE)"),
    },
    true_test="{} <> 0",
    false_test="{} = 0",
    tests_per_read=3,
    nests_stages=True,  # WITH cannot stand inside a subquery.
    max_nesting=7,
    max_stages=28,
    max_columns=4096,
    max_bytes=65_536 * 4096,
    max_constants=65_535,
)

TRINO = Dialect(
    name="trino",
    title="Trino",
    tested=False,
    quote=literals.double_quotes,
    number=literals.exponent_number,
    text=literals.standard_text,
    infinity="infinity()",
    readings={
        "number": Reading(
            inline="CAST({} AS DOUBLE)",
            exact="IF(is_nan(CAST({0} AS DOUBLE)), NULL, CAST({0} AS DOUBLE))",
        ),
        "text": _always("CAST({} AS VARCHAR)"),
        "boolean": _always("CAST({} AS BOOLEAN)"),
        "date": _always("CAST({} AS DATE)"),
    },
    nan=NotANumber(order="unordered", present="NOT is_nan({})", absent="is_nan({})"),
    stage_terms=50,
    max_bytes=1_000_000,
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        *(SQLITE, DUCKDB, POSTGRES, MYSQL, CLICKHOUSE, SPARK),
        *(BIGQUERY, SNOWFLAKE, TSQL, TRINO),
    )
}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise ParameterError(
            f"There is no SQL dialect {name!r}.{did_you_mean(str(name), DIALECTS)} "
            f"The dialects are {', '.join(DIALECTS)}."
        )
    return DIALECTS[name]
