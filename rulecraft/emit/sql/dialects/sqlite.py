"""SQLite, where any column can hold any type, and dates are text."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import Dialect, Operators, Readings, boolean_words

_OTHERWISE_STOP = ("trim({x}) <> ''", "{stop}")
_DIGIT = "[0-9]"
# printf reads the leading digits of each part, so 2024/1/5 becomes 2024-01-05.
_PADDED_DATE = (
    "printf('%04d-%02d-%02d', {x}, substr(trim({x}), 6), "
    "substr(trim({x}), 8 + (trim({x}) GLOB '???????[-/]*')))"
)
_IS_YEAR_FIRST = (
    f"trim({{x}}) GLOB '{_DIGIT * 4}[-/]{_DIGIT}*[-/]{_DIGIT}*' "
    "AND {x} NOT GLOB '*[^-/0-9 T:.]*' AND {x} NOT GLOB '*:*-*'"
)

SQLITE = Dialect(
    name="sqlite",
    title="SQLite",
    quote=literals.backticks,  # In double quotes, a column that the table lacks is a string.
    qualifies=False,
    hidden_columns=frozenset({"rowid", "oid", "_rowid_"}),
    number=literals.sqlite_number,
    is_plain=literals.is_exact_integer,
    text=literals.sqlite_text,
    date="'{}'",
    booleans=("0", "1"),
    infinity="9e999",
    types={"number": "REAL", "text": "TEXT", "boolean": "INTEGER", "date": "TEXT"},
    readings=Readings(
        stop="json_extract('0', {message} || quote({x}))",
        text="CAST({x} AS TEXT) COLLATE BINARY",
        number="CAST({x} AS REAL)",
        is_text="typeof({x}) = 'text'",
        # Beside a REAL, '10' compares as a number, and other text sorts above infinity.
        numbers=(("{x} <= CAST(9e999 AS REAL)", "{number}"), _OTHERWISE_STOP),
        booleans=(
            ("{x} IN (0, 1)", "{x} = 1"),
            *boolean_words("lower(trim({x}))", "1", "0"),
            _OTHERWISE_STOP,
        ),
        # Adding no days moves 30 February into March, so that it no longer equals itself.
        dates=(
            ("date({x}, '+0 days') = {x}", "{text}"),
            (
                f"{_IS_YEAR_FIRST} AND date({_PADDED_DATE}, '+0 days') = {_PADDED_DATE}",
                _PADDED_DATE,
            ),
            _OTHERWISE_STOP,
        ),
        whole_number=(
            "typeof({x}) = 'integer' OR ({x} = round({x}) AND abs({x}) < 1e15)",
            "CAST(CAST({x} AS INTEGER) AS TEXT)",
        ),
        is_false_and_true=("{x} = 0", "{x} = 1"),
        note="json_extract raises the error for a cell that cannot be read.",
    ),
    tests_per_read=1.5,
    operators=Operators(
        not_true="({}) IS NOT 1",
        truth="({}) IS 1",
        greatest="max",
        least="min",
        days_between="(julianday({0}) - julianday({1}))",
        text_tests={
            "starts with": "instr({0}, {1}) = 1",
            "ends with": "substr({0}, length({0}) - length({1}) + 1) = {1}",
            "contains": "instr({0}, {1}) > 0",
        },
    ),
    has_bit_operators=True,
    barrier="LIMIT -1 OFFSET 0",
    correlates_stages=True,
    replace_view="DROP VIEW IF EXISTS {0};\nCREATE VIEW {0} AS",
    replaces_by_default=False,  # Python's sqlite3 executes one statement at a time.
    max_nesting=10,
    max_terms=800,
    max_stages=500,
    max_columns=2000,
    max_bytes=10**9,
)
