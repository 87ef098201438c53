"""Keeping text from running as a formula when a spreadsheet opens a CSV file."""

import pyarrow as pa
import pyarrow.compute as pc

from rulecraft.tables.searching import literal, may_hold

_SIGNS = "=+-@＝＋－＠"
_STARTS_FORMULA = rf"^[\s\pZ]*[{literal(_SIGNS)}]"
# With no letter in it, a cell that starts with a sign can call no function and name no cell.
_SIGNED = r"[+\-＋－][\pN\s\pZ().,/%:'’$€£¥+\-（）．，－]*"
_HARMLESS = (
    rf"(?i)^[\s\pZ]*(?:[=@＝＠]|{_SIGNED}|[+-](?:inf|infinity|nan)"
    r"|[+-](?:\d+[.,]?\d*|[.,]\d+)e[+-]?\d+"  # An exponent.
    r"|\+[\d ().-]*\d ?(?:x|ext\.?) ?\d+"  # A phone number with an extension.
    r")[\s\pZ]*$"
)


def escape_formulas(texts: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """The texts with an apostrophe before each formula, and which they are, if there are any."""
    if not may_hold([texts], _SIGNS):
        return texts, None
    risky = pc.match_substring_regex(texts, _STARTS_FORMULA)
    if risky.true_count:
        risky = pc.and_not(risky, pc.match_substring_regex(texts, _HARMLESS))
    if not risky.true_count:
        return texts, None
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts), risky
