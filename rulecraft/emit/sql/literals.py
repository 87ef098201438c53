"""Numbers, text and names, spelled so that each engine reads back exactly what was meant."""

import math
import re
import sys
from collections.abc import Callable
from decimal import Decimal

from rulecraft.errors import UnsupportedError
from rulecraft.ir.spelling import spell_number, spell_text

# Editors and clients rewrite control characters and line ends, so these are never left bare.
_CONTROL = "\x00-\x1f\x7f\x85\u2028\u2029"
_CONTROLS = re.compile(f"([{_CONTROL}])")
# Whether a backslash escapes depends on a setting, and drivers take `%` for a parameter.
_UNSETTLED = re.compile(f"[{_CONTROL}\\\\%]")
_NEEDS_BACKSLASH = re.compile(f"[{_CONTROL}\\\\']")
# Spark 3 reads '' as nothing, and every Spark expands ${…}, even inside a literal.
_UNSAFE_IN_SPARK = re.compile(f"[{_CONTROL}\\\\']|\\$\\{{")
_REGULAR_NAME = re.compile("[A-Za-z_][A-Za-z0-9_$]*")


def is_exact_integer(number: float) -> bool:
    return number.is_integer() and abs(number) < 1e15


def is_short_decimal(number: float) -> bool:
    """Its digits and its power of ten are both exact doubles, so their quotient rounds once."""
    text = spell_number(number)
    return "e" not in text and sum(map(str.isdigit, text)) <= 15


def exponent_number(number: float) -> str:
    """Without an exponent, most engines read a literal as a decimal and not as a double."""
    text = spell_number(number)
    return text if "e" in text else text + "e0"


def postgres_number(number: float) -> str:
    return spell_number(number) + "::float8"


def tsql_number(number: float) -> str:
    if 0 < abs(number) < sys.float_info.min:
        raise UnsupportedError(
            f"SQL Server would read {number!r} as 0: it has no such small floats."
        )
    return exponent_number(number)


def snowflake_number(number: float) -> str:
    return f"'{spell_number(number)}'::DOUBLE"


def sqlite_number(number: float) -> str:
    """Older SQLite rounds twice as it parses, and loses digits at the ends of the range."""
    if number and not 1e-250 < abs(number) < 1e301:
        scale = 2.0**-400 if abs(number) < 1 else 2.0**400
        return f"({sqlite_number(number / scale)} * {sqlite_number(scale)})"
    text = repr(number)
    return text if _survives_rounding_twice(text, number) else f"{number:.16e}"


def _survives_rounding_twice(text: str, number: float) -> bool:
    """Whether a decimal lies well clear of the midpoints between `number` and its neighbours."""
    numerator, denominator = Decimal(text).as_integer_ratio()
    exact_numerator, exact_denominator = number.as_integer_ratio()
    error = numerator * exact_denominator - exact_numerator * denominator
    gap = abs(number - math.nextafter(number, 0))
    return abs(error) / (denominator * exact_denominator) <= 0.48 * gap


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _with_calls(text: str, call: str, plain: Callable[[str], str], joiner: str) -> str:
    """Plain literals joined by a function call for each control character."""
    pieces = _CONTROLS.split(text)
    if len(pieces) == 1:
        return plain(text)
    parts = [
        call.format(ord(piece)) if index % 2 else plain(piece)
        for index, piece in enumerate(pieces)
        if piece
    ]
    return "(" + joiner.join(parts) + ")"


def sqlite_text(text: str) -> str:
    return _with_calls(text, "char({})", quoted, " || ")


def standard_text(text: str) -> str:
    return _with_calls(text, "chr({})", quoted, " || ")


def tsql_text(text: str) -> str:
    return _with_calls(text, "NCHAR({})", lambda piece: "N" + quoted(piece), " + ")


def tsql_key(text: str) -> str:
    return tsql_text(text + ".")


def postgres_text(text: str) -> str:
    if "\0" in text:
        raise UnsupportedError(f"PostgreSQL text cannot hold the NUL in {spell_text(text)}.")
    if not _UNSETTLED.search(text):
        return quoted(text)
    return "E" + quoted(_UNSETTLED.sub(_unicode_escape, text))


def _unicode_escape(found: re.Match[str]) -> str:
    short = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return short.get(found[0]) or f"\\u{ord(found[0]):04x}"


def backslash_text(text: str) -> str:
    return "'" + _NEEDS_BACKSLASH.sub(_unicode_escape, text) + "'"


def mysql_text(text: str) -> str:
    if _UNSETTLED.search(text):
        return f"_utf8mb4 x'{text.encode().hex()}'"
    return quoted(text) if text.isascii() else "_utf8mb4" + quoted(text)


def _byte_escapes(found: re.Match[str]) -> str:
    if found[0] in "\\'":
        return "\\" + found[0]
    return "".join(f"\\x{byte:02x}" for byte in found[0].encode())


def clickhouse_text(text: str) -> str:
    return "'" + _NEEDS_BACKSLASH.sub(_byte_escapes, text) + "'"


def spark_text(text: str) -> str:
    if _UNSAFE_IN_SPARK.search(text):
        return f"CAST(x'{text.encode().hex()}' AS STRING)"
    return quoted(text)


def double_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def backticks(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def brackets(name: str) -> str:
    return "[" + name.replace("]", "]]") + "]"


def snowflake_name(name: str) -> str:
    """An unquoted name is stored in upper case. One that comes in double quotes keeps its own."""
    if len(name) > 2 and name[0] == name[-1] == '"':
        return double_quotes(name[1:-1])
    return double_quotes(name.upper() if _REGULAR_NAME.fullmatch(name) else name)


def postgres_name(name: str) -> str:
    if "%" not in name:
        return double_quotes(name)
    return "U&" + double_quotes(name.replace("\\", "\\\\").replace("%", "\\0025"))


def clickhouse_name(name: str) -> str:
    return double_quotes(_NEEDS_BACKSLASH.sub(_byte_escapes, name))


def bigquery_name(name: str) -> str:
    return "`" + _NEEDS_BACKSLASH.sub(_unicode_escape, name).replace("`", "\\`") + "`"


def comment(text: str) -> str:
    """One line of text. Spark and some drivers look for their placeholders in comments too."""
    return text.replace("${", "\\u0024{").replace("%", "\\u0025")
