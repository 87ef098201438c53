"""Trino and Athena. Each expression becomes one JVM method, which holds at most 64 kB."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import Dialect, Operators, Readings, boolean_words

_NOT_BLANK = "trim({text}) <> ''"
_PARSED = "TRY_CAST({text} AS DOUBLE)"
_DAY = "TRY_CAST(replace(regexp_extract({text}, '[-/0-9]+'), '/', '-') AS DATE)"

TRINO = Dialect(
    name="trino",
    title="Trino",
    quote=literals.double_quotes,
    number=literals.exponent_number,
    text=literals.standard_text,
    infinity="infinity()",
    types={"number": "DOUBLE", "text": "VARCHAR", "boolean": "BOOLEAN", "date": "DATE"},
    readings=Readings(
        stop="fail({message} || CAST({x} AS VARCHAR))",
        text="CAST({x} AS VARCHAR)",
        # NaN alone fails this comparison.
        number="IF(CAST({x} AS DOUBLE) <= infinity(), CAST({x} AS DOUBLE))",
        is_text="regexp_like(typeof({x}), 'char|uuid')",
        padded_text=("starts_with(typeof({x}), 'char')", "rtrim({text})"),
        numbers=(
            (
                "strpos(typeof({x}), 'char') = 0 OR regexp_like(lower({text}), {decimal})",
                "{number}",
            ),
            (_NOT_BLANK, "{stop}"),
        ),
        booleans=(
            *boolean_words("lower(trim({text}))"),
            (f"{_PARSED} IN (0e0, 1e0)", f"{_PARSED} = 1e0"),
            (_NOT_BLANK, "{stop}"),
        ),
        dates=(
            ("typeof({x}) = 'date'", "CAST({x} AS DATE)"),
            (f"regexp_like({{text}}, {{iso_date}}) AND {_DAY} IS NOT NULL", _DAY),
            (_NOT_BLANK, "{stop}"),
        ),
        whole_number=(
            f"{_PARSED} = floor({_PARSED}) "
            f"AND abs({_PARSED}) < IF(typeof({{x}}) = 'real', 1e7, 1e15)",
            f"CAST(CAST({_PARSED} AS BIGINT) AS VARCHAR)",
        ),
    ),
    operators=Operators(
        not_true="NOT COALESCE({}, FALSE)",
        nan_to_null="IF(NOT is_nan({0}), {0})",
        days_between="CAST(date_diff('day', {1}, {0}) AS DOUBLE)",
        text_tests={
            "starts with": "starts_with({0}, {1})",
            "ends with": "starts_with(reverse({0}), reverse({1}))",
            "contains": "strpos({0}, {1}) > 0",
        },
    ),
    array="(ARRAY[{items}])[{index}]",
    array_break="] || ARRAY[",
    unmerged="IF({0} IS NULL, NULL, {0})",  # Trino merges only a column that is read once.
    # A lateral subquery would do too, but Trino takes very long to plan one with stages.
    without_columns=(
        "SELECT * FROM TABLE(exclude_columns(input => TABLE(\n{select}"
        "), columns => DESCRIPTOR({hidden})))\n"
    ),
    max_tests=400,
    max_stages=200,
    max_bytes=1_000_000,
)
