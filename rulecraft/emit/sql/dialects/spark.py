"""Spark SQL, with or without ANSI mode."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import (
    SESSION_FUNCTIONS,
    Dialect,
    Operators,
    Readings,
    Setting,
    boolean_words,
    refusing,
)

_OTHERWISE_STOP = ("trim({text}) <> ''", "{stop}")
_DAY = "try_cast(replace({text}, '/', '-') AS DATE)"
# FLOOR and CEIL give a BIGINT. From 2^52 up, every double is whole already.
_ROUNDED = "IF(abs({{0}}) < 4503599627370496e0, CAST({}({{0}}) AS DOUBLE), {{0}})"

SPARK = Dialect(
    name="spark",
    title="Spark",
    quote=literals.backticks,
    name_fault=refusing(("[$][{]", "it would expand the ${…}")),
    bare_functions=SESSION_FUNCTIONS,
    number=literals.exponent_number,
    text=literals.spark_text,
    infinity="CAST('Infinity' AS DOUBLE)",
    types={"number": "DOUBLE", "text": "STRING", "boolean": "BOOLEAN", "date": "DATE"},
    readings=Readings(
        stop="raise_error(concat({message}, {text}))",
        # Going through bytes drops a collation. Spark 3 has no COLLATE.
        text="STRING(BINARY(STRING({x})))",
        number="nanvl(CAST({x} AS DOUBLE), CAST(NULL AS DOUBLE))",
        is_text="typeof({x}) RLIKE '^(string|varchar|char)'",
        # A CHAR(n) passes for a string. Only the bare column equals a literal without its padding.
        padded_text=(
            "typeof({x}) RLIKE '^(string|char)' AND endswith({text}, ' ') AND {is_known}",
            "rtrim({text})",
        ),
        numbers=(
            (
                "typeof({x}) RLIKE 'int$|^(double|float|decimal|boolean)' "
                "OR lower({text}) RLIKE {decimal}",
                "{number}",
            ),
            _OTHERWISE_STOP,
        ),
        booleans=(*boolean_words("lower(trim({text}))"), _OTHERWISE_STOP),
        dates=(
            ("typeof({x}) = 'date'", "CAST({x} AS DATE)"),
            # A TIMESTAMP is an instant, which is shown in the session's zone.
            (
                "typeof({x}) = 'timestamp' AND unix_date(CAST({x} AS DATE)) <> "
                "floor(unix_seconds(CAST({x} AS TIMESTAMP)) / 86400e0)",
                "{stop}",
            ),
            (f"{{text}} RLIKE {{iso_date}} AND {_DAY} IS NOT NULL", _DAY),
            _OTHERWISE_STOP,
        ),
        whole_number=("{text} RLIKE {digits}", "substring_index({text}, '.', 1)"),
    ),
    operators=Operators(
        # Each cast that Spark has to add costs its analyzer one of a limited number of passes.
        nan_to_null="nanvl({}, CAST(NULL AS DOUBLE))",
        floor=_ROUNDED.format("floor"),
        ceil=_ROUNDED.format("ceil"),
        extremes_skip_null=True,
        days_between="CAST(datediff({0}, {1}) AS DOUBLE)",
        text_tests={
            "starts with": "startswith({0}, {1})",
            "ends with": "endswith({0}, {1})",
            "contains": "contains({0}, {1})",
        },
    ),
    array="element_at(array({items}), {index})",
    fold="aggregate(array({items}), {start}, (total, term) -> total + term)",
    all_except="* EXCEPT ({})",
    stage_terms=1000,
    max_terms=1500,
    max_columns=2000,
    settings=(
        Setting(
            name="spark.sql.analyzer.maxIterations",
            value="10000",
            above_stages=15,
            reason="Spark may give up on a statement with this many stages",
        ),
    ),
)
