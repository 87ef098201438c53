"""DuckDB. It settles `typeof` while planning, so a test of the type costs nothing per row."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import (
    SESSION_FUNCTIONS,
    Dialect,
    Operators,
    Readings,
    boolean_words,
)

_OTHERWISE_STOP = ("trim({x}::VARCHAR) <> ''", "{stop}")

DUCKDB = Dialect(
    name="duckdb",
    title="DuckDB",
    quote=literals.double_quotes,
    hidden_columns=frozenset({"rowid"}),
    bare_functions=SESSION_FUNCTIONS,
    number=literals.exponent_number,
    text=literals.standard_text,
    infinity="'Infinity'::DOUBLE",
    types={"number": "DOUBLE", "text": "VARCHAR", "boolean": "BOOLEAN", "date": "DATE"},
    readings=Readings(
        stop="error({message} || {x}::VARCHAR)",
        text='{x}::VARCHAR COLLATE "C"',
        # TRY hides Parquet's statistics, which leave out NaN, from the optimiser.
        number="NULLIF(TRY({x})::DOUBLE, 'NaN')",
        ordered_number="TRY({x})::DOUBLE",
        casts_strictly=True,
        is_text="left(typeof({x}), 4) IN ('VARC', 'ENUM', 'UUID')",
        numbers=(
            (
                "can_cast_implicitly({x}, 0e0) OR TRY_CAST({x} AS DOUBLE) IS NOT NULL",
                "{number}",
            ),
            _OTHERWISE_STOP,
        ),
        booleans=(
            ("typeof({x}) = 'BOOLEAN'", "{x}::BOOLEAN"),
            *boolean_words("lower(trim({x}::VARCHAR))"),
            _OTHERWISE_STOP,
        ),
        dates=(
            ("typeof({x}) IN ('DATE', 'TIMESTAMP', 'TIMESTAMP_NS')", "{x}::DATE"),
            ("regexp_matches({x}::VARCHAR, {iso_date})", "{x}::VARCHAR::DATE"),
            _OTHERWISE_STOP,
        ),
        whole_number=("regexp_matches({x}::VARCHAR, {digits})", "split_part({text}, '.', 1)"),
        is_time="typeof({x}) = 'TIME'",
    ),
    operators=Operators(
        nan_to_null="NULLIF({}, 'NaN')",
        extremes_skip_null=True,
        days_between="({0} - {1})::DOUBLE",
        text_tests={
            "starts with": "starts_with({0}, {1})",
            "ends with": "ends_with({0}, {1})",
            "contains": "contains({0}, {1})",
        },
    ),
    has_bit_operators=True,
    array="[{items}][{index}]",
    column_per_tree=True,
    all_except="* EXCLUDE ({})",
    function_body="struct lambdas",
    stage_terms=50,
    max_stages=400,
    max_columns=8000,
)
