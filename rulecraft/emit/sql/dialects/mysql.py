"""MySQL and MariaDB, which turn any text into some number or date rather than stop."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import (
    Dialect,
    Operators,
    Readings,
    boolean_words,
    longer_than,
    refusing,
)

# There is no typeof. But 10 is above '9' only if the column's type makes it a number.
_IS_NUMBER = "COALESCE(10, {x}) > '9'"
# Through text, an ENUM gives its label and not its position.
_CHARACTERS = "CONVERT({x} USING utf8mb4)"
_NOT_BLANK = f"LENGTH(TRIM({_CHARACTERS})) > 0"  # A collation may find control characters empty.
_OTHERWISE_STOP = (_NOT_BLANK, "{stop}")
_DAY_NUMBER = f"DATEDIFF({_CHARACTERS}, '1970-01-01')"
# A query cannot tell a TIMESTAMP, which is shown in the session's zone, from a DATETIME.
# Beside either, a date gains a time of day.
_DAY_DEPENDS_ON_ZONE = (
    "CHAR_LENGTH(COALESCE(DATE '2000-01-01', {x})) > 10 "
    f"AND NULLIF(UNIX_TIMESTAMP({{x}}), 0) DIV 86400 <> {_DAY_NUMBER}"
)

MYSQL = Dialect(
    name="mysql",
    title="MySQL",
    quote=literals.backticks,
    name_fault=refusing(
        longer_than(64),
        ("[\U00010000-\U0010ffff]", "names cannot hold emoji or other characters beyond U+FFFF"),
        ("[ \t\n\r]\\Z", "names cannot end in a space"),
    ),
    qualifies=False,
    number=literals.exponent_number,
    text=literals.mysql_text,
    infinity=None,
    distinct_text="CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin",
    types={
        "number": "DOUBLE",
        "text": "MEDIUMTEXT CHARACTER SET utf8mb4",
        "boolean": "BOOLEAN",
        "date": "DATE",
    },
    null="NULL",
    readings=Readings(
        # An overflow is the one error that a SELECT can raise at will. It quotes the expression.
        stop="EXP(1000 + ({message} <> HEX({x})))",
        text=f"CAST({_CHARACTERS} AS BINARY)",
        number="{x} + 0e0",
        # Beside a number, a date changes its character set. Text and bytes keep theirs.
        is_text="CHARSET({x}) = CHARSET(COALESCE({x}, 0)) AND COALESCE(10, {x}) < '9'",
        number_is_text="COALESCE(10, {x}) < '9'",
        numbers=(
            (_IS_NUMBER, "{number}"),
            (f"{_CHARACTERS} REGEXP {{finite_decimal}}", f"{_CHARACTERS} + 0e0"),
            _OTHERWISE_STOP,
        ),
        booleans=(
            (f"{_IS_NUMBER} AND {{x}} IN (0, 1)", "{x} = 1"),
            *boolean_words(f"LOWER(TRIM({_CHARACTERS}))"),
            (_NOT_BLANK, "{stop} > 0"),
        ),
        dates=(
            (_DAY_DEPENDS_ON_ZONE, "DATE({stop})"),
            (
                f"{_CHARACTERS} REGEXP {{iso_date}} AND {_DAY_NUMBER} IS NOT NULL",
                f"DATE({_CHARACTERS})",
            ),
            (_NOT_BLANK, "DATE({stop})"),
        ),
        whole_number=(
            f"{_IS_NUMBER} AND CONCAT({{x}} + 0) REGEXP {{digits}}",
            "CAST(SUBSTRING_INDEX({x} + 0, '.', 1) AS BINARY)",
        ),
        is_false_and_true=(f"{_IS_NUMBER} AND {{x}} = 0", f"{_IS_NUMBER} AND {{x}} = 1"),
        note="COALESCE(10, x) > '9' if x is numeric. EXP raises the error for an unreadable cell.",
    ),
    tests_per_read=1,
    operators=Operators(
        # Otherwise a stage would store the result in a column of 17 digits.
        floor="(FLOOR({}) + 0e0)",
        ceil="(CEIL({}) + 0e0)",
        concatenation=(", ", "CONCAT"),
        days_between="(DATEDIFF({0}, {1}) + 0e0)",
        text_tests={
            "starts with": "LEFT({0}, LENGTH({1})) = {1}",
            "ends with": "RIGHT({0}, LENGTH({1})) = {1}",
            "contains": "INSTR({0}, {1}) > 0",
        },
        text_operand="CAST({} AS BINARY)",
        results={"text": "CONVERT({} USING utf8mb4)"},
    ),
    has_bit_operators=True,
    barrier="LIMIT 18446744073709551615",
    function_body="select",
    max_columns=4000,
    max_bytes=2**30,
)
