"""SQL Server, from its documentation.

Every collation ignores trailing spaces, so tests compare text with a full stop added to it.
"""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import (
    Dialect,
    Operators,
    Readings,
    boolean_words,
    longer_than,
    refusing,
)

_EXACT = "COLLATE Latin1_General_100_BIN2"
_CHARACTERS = "CONVERT(NVARCHAR(MAX), {x}, 126)"  # The style writes dates in ISO form.
_TRIMMED = f"TRIM({_CHARACTERS})"
_NOT_BLANK = f"{_TRIMMED} <> ''"
# ISNULL gives '' in the column's own type: blanks in a CHAR, and 0 or 1900 in a number or date.
_EMPTY = "ISNULL(NULLIF({x}, {x}), '')"
_IS_TEXT = f"TRY_CAST({_EMPTY} AS NVARCHAR(MAX)) = ''"
_DAY = f"TRY_CONVERT(DATE, LEFT({_TRIMMED}, 10), 23)"
_FALSE, _TRUE = "CAST(0 AS BIT)", "CAST(1 AS BIT)"
_BARE = "LEFT({0}, LEN({0}) - 1)"

TSQL = Dialect(
    name="tsql",
    title="SQL Server",
    tested=False,
    quote=literals.brackets,
    name_fault=refusing(longer_than(128)),
    number=literals.tsql_number,
    is_plain=literals.is_exact_integer,
    text=literals.tsql_text,
    date="CAST('{}' AS DATE)",
    booleans=(_FALSE, _TRUE),
    infinity=None,
    text_key=literals.tsql_key,
    distinct_text=f"{{}} {_EXACT}",
    types={"number": "FLOAT", "text": "NVARCHAR(MAX)", "boolean": "BIT", "date": "DATE"},
    readings=Readings(
        stop="CAST(CONCAT({message}, {x}) AS INT)",
        stop_as_text="STR({stop})",
        text=f"({_CHARACTERS} + N'.') {_EXACT}",
        number="CAST({x} AS FLOAT)",
        is_text=_IS_TEXT,
        number_is_text=f"{_CHARACTERS} IS NOT NULL",
        padded_text=(
            f"{_IS_TEXT} AND DATALENGTH({_EMPTY}) > 0",
            f"(RTRIM({_CHARACTERS}) + N'.') {_EXACT}",
        ),
        # The cast would read '' as 0, and a DATETIME as a count of days.
        numbers=(
            (f"{_NOT_BLANK} AND TRY_CAST({_CHARACTERS} AS FLOAT) IS NOT NULL", "{number}"),
            (_NOT_BLANK, "{stop}"),
        ),
        booleans=(
            *boolean_words(f"LOWER({_TRIMMED})", _TRUE, _FALSE),
            (_NOT_BLANK, "CAST({stop} AS BIT)"),
        ),
        dates=(
            (
                f"{_TRIMMED} LIKE '____-__-__%' AND PATINDEX('%[-+Z]%', "
                f"SUBSTRING({_TRIMMED}, 11, 40)) = 0 AND {_DAY} IS NOT NULL",
                _DAY,
            ),
            (_NOT_BLANK, "CAST(STR({stop}) AS DATE)"),
        ),
        whole_number=(f"TRY_CAST({_CHARACTERS} AS BIGINT) IS NOT NULL", "{text}"),
        is_false_and_true=("{text} = N'0.'", "{text} = N'1.'"),
    ),
    operators=Operators(
        not_true="IIF({}, 1, 0) = 0",
        truth="CAST(IIF({}, 1, 0) AS BIT)",
        ceil="CEILING({})",
        concatenation=(" + ", ""),
        extremes_skip_null=True,
        days_between="CAST(DATEDIFF(day, {1}, {0}) AS FLOAT)",
        text_tests={
            "starts with": "(LEFT({0}, LEN({1}) - 1) + N'.' = {1} AND LEN({0}) >= LEN({1}))",
            "ends with": "RIGHT({0}, LEN({1})) = {1}",
            "contains": (
                f"(CHARINDEX({_BARE.format('{1}')}, {_BARE}) > 0 "
                "OR (LEN({1}) = 1 AND {0} IS NOT NULL))"
            ),
        },
        text_operand=f"({{}} {_EXACT})",
        results={"text": _BARE},
    ),
    copies_columns=True,
    lateral="CROSS APPLY",
    nests_stages=True,  # WITH cannot stand inside a subquery.
    replace_view="CREATE OR ALTER VIEW {} AS",
    max_nesting=7,
    max_stages=28,
    max_columns=4096,
    max_bytes=65_536 * 4096,
    max_constants=65_535,
)
