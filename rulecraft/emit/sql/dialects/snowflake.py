"""Snowflake, from its documentation."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import (
    Dialect,
    Operators,
    Readings,
    boolean_words,
    longer_than,
    refusing,
)

_TYPE = "TYPEOF({x}::VARIANT)"
_NOT_BLANK = "TRIM({x}::VARCHAR) <> ''"

SNOWFLAKE = Dialect(
    name="snowflake",
    title="Snowflake",
    tested=False,
    quote=literals.snowflake_name,
    name_fault=refusing(longer_than(255)),
    number=literals.snowflake_number,
    is_plain=literals.is_exact_integer,
    text=literals.backslash_text,
    infinity="'inf'::DOUBLE",
    types={"number": "DOUBLE", "text": "VARCHAR", "boolean": "BOOLEAN", "date": "DATE"},
    readings=Readings(
        stop="({message} || {x}::VARCHAR)::INTEGER",
        stop_as_text="{stop}::VARCHAR",
        text="COLLATE({x}::VARCHAR, '')",
        number="NULLIF({x}::DOUBLE, 'NaN'::DOUBLE)",
        casts_strictly=True,
        is_text=f"{_TYPE} = 'VARCHAR'",
        numbers=(
            (f"{_TYPE} <> 'VARCHAR' OR LOWER({{text}}) RLIKE {{decimal}}", "{number}"),
            (_NOT_BLANK, "{stop}"),
        ),
        booleans=(*boolean_words("LOWER(TRIM({text}))"), (_NOT_BLANK, "{stop}::BOOLEAN")),
        dates=(
            (f"{_TYPE} IN ('DATE', 'TIMESTAMP_NTZ')", "{x}::DATE"),
            (
                f"{_TYPE} = 'VARCHAR' AND {{text}} RLIKE {{iso_date}}",
                "TO_DATE(REPLACE(REGEXP_SUBSTR({text}, '[-/0-9]+'), '/', '-'), 'YYYY-MM-DD')",
            ),
            (_NOT_BLANK, "{stop}::VARCHAR::DATE"),
        ),
        whole_number=("{text} RLIKE {digits}", "SPLIT_PART({text}, '.', 1)"),
    ),
    operators=Operators(
        not_true="NOT COALESCE({}, FALSE)",
        nan_to_null="NULLIF({}, 'NaN'::DOUBLE)",
        days_between="DATEDIFF(day, {1}, {0})::DOUBLE",
        text_tests={
            "starts with": "STARTSWITH({0}, {1})",
            "ends with": "ENDSWITH({0}, {1})",
            "contains": "CONTAINS({0}, {1})",
        },
    ),
    all_except="* EXCLUDE ({})",
)
