"""BigQuery. The tests run it on ZetaSQL's reference evaluator, not on the service."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import (
    Dialect,
    Operators,
    Readings,
    boolean_words,
    longer_than,
    refusing,
)

_STRING = "CAST({x} AS STRING)"
_OTHERWISE_STOP = (f"TRIM({_STRING}) <> ''", "{stop}")
_DAY = f"SAFE_CAST(REPLACE(REGEXP_EXTRACT({_STRING}, '[-/0-9]+'), '/', '-') AS DATE)"

BIGQUERY = Dialect(
    name="bigquery",
    title="BigQuery",
    tested=False,
    quote=literals.bigquery_name,
    name_fault=refusing(longer_than(300)),
    not_in_columns='!"$()*,./;?@[\\]^`{}~',
    number=literals.exponent_number,
    text=literals.backslash_text,
    infinity="CAST('inf' AS FLOAT64)",
    types={"number": "FLOAT64", "text": "STRING", "boolean": "BOOL", "date": "DATE"},
    readings=Readings(
        stop=f"ERROR({{message}} || {_STRING})",
        text=f"CAST(CAST({_STRING} AS BYTES) AS STRING)",  # Going through bytes drops a collation.
        number="IF(IS_NAN(CAST({x} AS FLOAT64)), NULL, CAST({x} AS FLOAT64))",
        casts_strictly=True,
        is_text="TYPEOF({x}) = 'STRING'",
        numbers=(("SAFE_CAST({x} AS FLOAT64) IS NOT NULL", "{number}"), _OTHERWISE_STOP),
        # Through text, since there is no cast from FLOAT64 or NUMERIC to BOOL.
        booleans=(*boolean_words(f"LOWER(TRIM({_STRING}))"), _OTHERWISE_STOP),
        # The text of a TIMESTAMP ends in its zone, so it is refused.
        dates=(
            (f"REGEXP_CONTAINS({_STRING}, {{iso_date}}) AND {_DAY} IS NOT NULL", _DAY),
            _OTHERWISE_STOP,
        ),
        whole_number=(
            f"REGEXP_CONTAINS({_STRING}, {{digits}})",
            f"REGEXP_EXTRACT({_STRING}, '^[^.]*')",
        ),
    ),
    operators=Operators(
        nan_to_null="IF(IS_NAN({0}), NULL, {0})",
        days_between="CAST(DATE_DIFF({0}, {1}, DAY) AS FLOAT64)",
        text_tests={
            "starts with": "STARTS_WITH({0}, {1})",
            "ends with": "ENDS_WITH({0}, {1})",
            "contains": "STRPOS({0}, {1}) > 0",
        },
    ),
    array="[{items}][ORDINAL({index})]",
    all_except="* EXCEPT ({})",
    max_columns=10_000,
    max_bytes=1_024_000,
    max_view_bytes=256_000,
)
