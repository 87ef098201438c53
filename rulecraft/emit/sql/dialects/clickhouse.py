"""ClickHouse. Dates are compared as ISO text, since a date literal can be clamped."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import Dialect, Operators, Readings, Setting, boolean_words

_NOT_BLANK = "trimBoth({text}) <> ''"
# The direct cast of a Decimal is misrounded, so it goes through text as text does.
_PARSED = "toFloat64OrNull(trimBoth({text}))"
_DAY = "left(trimBoth({text}), 10)"
_TOO_LARGE = "ClickHouse refuses a statement of this size by default"

CLICKHOUSE = Dialect(
    name="clickhouse",
    title="ClickHouse",
    quote=literals.clickhouse_name,
    case_sensitive=True,
    number=literals.exponent_number,
    text=literals.clickhouse_text,
    date="'{}'",
    infinity="inf",
    types={"number": "Float64", "text": "String", "boolean": "Bool", "date": "Date32"},
    null="CAST(NULL AS Nullable({}))",
    readings=Readings(
        stop="throwIf({reached}, {message})",
        stop_as_text="toString({stop})",
        text="toString({x})",
        number="if(isNaN(toFloat64({x})), NULL, toFloat64({x}))",
        is_text="match(toTypeName({x}), 'String|Enum|UUID')",
        numbers=(
            ("NOT match(toTypeName({x}), 'String|Enum|Decimal|Date|Time')", "{number}"),
            (f"isNaN({_PARSED})", "NULL"),
            (f"{_PARSED} IS NOT NULL", _PARSED),
            (_NOT_BLANK, "{stop}"),
        ),
        booleans=(*boolean_words("lower(trimBoth({text}))"), (_NOT_BLANK, "toBool({stop})")),
        dates=(
            # Every DateTime is an instant, which is shown in the column's or the session's zone.
            (
                "position(toTypeName({x}), 'DateTime') > 0 AND "
                f"{_DAY} <> left(toString(toDateTime64({{x}}, 6, 'UTC')), 10)",
                "toString({stop})",
            ),
            (
                f"match({{text}}, {{iso_date}}) AND toModifiedJulianDayOrNull({_DAY}) IS NOT NULL",
                _DAY,
            ),
            (_NOT_BLANK, "toString({stop})"),
        ),
        whole_number=("match({text}, {digits})", "extract({text}, '^[^.]*')"),
    ),
    operators=Operators(
        not_true="NOT ifNull({}, FALSE)",
        truth="toBool(ifNull({}, FALSE))",
        nan_to_null="if(isNaN({0}), NULL, {0})",
        extremes_skip_null=True,
        # With AND, planning a chain of such lets takes twice as long for each link.
        all_present=("isNull({})", " + ", "{} = 0"),
        days_between=("toFloat64(toModifiedJulianDayOrNull({0}) - toModifiedJulianDayOrNull({1}))"),
        text_tests={
            "starts with": "startsWith({0}, {1})",
            "ends with": "endsWith({0}, {1})",
            "contains": "position({0}, {1}) > 0",
        },
        results={"date": "toDate32({})"},
    ),
    array="[{items}][{index}]",
    fold="arrayFold((total, term) -> total + assumeNotNull(term), [{items}], {start})",
    all_except="* EXCEPT ({})",
    # OR REPLACE would also replace a table of that name.
    replace_view="DROP VIEW IF EXISTS {0};\nCREATE VIEW {0} AS",
    function_body="lambdas",
    stage_terms=1000,
    max_terms=4000,
    max_stages=80,
    max_columns=4096,
    settings=tuple(
        Setting(name=name, value="1000000000", above_bytes=100_000, reason=_TOO_LARGE)
        for name in ("max_query_size", "max_ast_elements", "max_expanded_ast_elements")
    ),
)
