"""The type of a column that nobody has declared.

A column of numbers with a few words in it is taken for numbers, so that reading it stops at the
first word. Read as text, it would give nonsense rules without any sign of trouble.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulecraft.ir import InputType
from rulecraft.tables.cells import booleans
from rulecraft.tables.cells.column import (
    FEW_VALUES,
    Cells,
    first,
    matching,
    present,
    tidy,
    try_cast,
)
from rulecraft.tables.cells.dates import look_like_dates
from rulecraft.tables.cells.numbers import NEGATIVE, NUMBER, bare
from rulecraft.tables.formats.source import Mask

# With more distinct values than this, the type is guessed from an evenly spaced sample of them.
# Reading still checks every cell.
_VALUES_JUDGED = 20_000
_MONEY_OR_SHARE = rf"[+-]?[$€£¥₩₹] ?(?:{NUMBER})|(?:{NUMBER})\pZ?[$€£%円]"
_QUANTITY = rf"(?:{NUMBER})\pZ?[^\d.,+-][^\d]{{0,11}}"
# Digits with letters before them, or with a last letter that is no usual unit: A/5 211, 1204B.
_LETTERED_CODE = r"[a-z].*\d.*|\d+-?[a-fijn-rt-z]"
_BAND = r"\d+ ?(?:\+|or more|or less|以上|以下)|[<>]=? ?\d+|\d+ ?[-~] ?\d+"
# Every whole number of up to this many digits is a double.
_EXACT_DIGITS = 15
_ORDINAL = r"\d+(?:st|nd|rd|th)\b.*"


def guess_type(cells: Cells, has_schema: bool) -> InputType:
    if native := _native_type(cells.values.type):
        return native
    cells = cells.as_strings()
    # A schema's word that a column is text is doubted only if the column has many values.
    if has_schema and len(cells.values.unique()) <= FEW_VALUES:
        return "text"
    if try_cast(cells.values, pa.float64()) is not None:
        return "text" if _holds_codes(cells, cells.values) else "number"
    tally = pc.value_counts(cells.values)
    tally = tally[:: 1 + len(tally) // _VALUES_JUDGED]
    values = bare(pa.chunked_array([tally.field("values")]), cells.options)
    counts = np.where(present(values), tally.field("counts"), 0)
    if not counts.any():
        return "text"
    if _mostly(_number_like(values, counts), counts):
        if _are_serial_numbers(values, counts) or _are_bands(values, counts):
            return "text"
        return "text" if _holds_codes(cells, tidy(cells.values)) else "number"
    if _mostly(look_like_dates(values), counts):
        return "date"
    spelled, literal = (
        np.asarray(pc.is_in(values, pa.array(words)), bool)
        for words in (booleans.SPELLINGS, booleans.LITERALS)
    )
    # With a frequent third answer, such as "maybe", true and false are just categories.
    is_boolean = literal.any() and counts[spelled].sum() >= 0.95 * counts.sum()
    return "boolean" if is_boolean else "text"


def _native_type(kind: pa.DataType) -> InputType | None:
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "number"
    if types.is_date(kind) or types.is_timestamp(kind):
        return "date"
    return "boolean" if types.is_boolean(kind) else None


def _mostly(fits: Mask, counts: NDArray[np.int64]) -> bool:
    """Whether a column mostly fits a type, given which distinct values fit and their rows.

    Two of three signs decide: half of the rows fit, half of the values fit, or many values fit.
    """
    fitting, others = counts[fits], counts[~fits]
    signs = (
        fitting.sum() >= others.sum(),
        len(fitting) >= np.count_nonzero(others),
        len(fitting) > FEW_VALUES,
    )
    return sum(map(bool, signs)) >= 2


def _number_like(values: pa.ChunkedArray, counts: NDArray[np.int64]) -> Mask:
    numbers = matching(values, f"{NUMBER}|{_MONEY_OR_SHARE}")
    if numbers.any():
        numbers |= matching(values, NEGATIVE)
    # "36 months" beside "60 months" is a category, and so are the seats 12A to 30F.
    quantities = matching(values, _QUANTITY) & ~matching(values, _ORDINAL) & ~numbers
    units = pc.replace_substring_regex(values.filter(quantities), r"^.*\d\pZ?", "").unique()
    are_many = quantities.sum() > min(FEW_VALUES, max(counts.sum() / 2, 2))
    return numbers | quantities if are_many and len(units) <= 3 else numbers


def _are_serial_numbers(values: pa.ChunkedArray, counts: NDArray[np.int64]) -> bool:
    """Whether distinct values are like tickets: they hardly repeat, and many have letters."""
    codes, plain = matching(values, _LETTERED_CODE), matching(values, r"\d+")
    n_values = np.count_nonzero(counts)
    return bool(
        codes.sum() >= max(3, n_values / 10)
        and (codes | plain).sum() >= 0.95 * n_values
        and n_values >= 0.7 * counts.sum()
    )


def _are_bands(values: pa.ChunkedArray, counts: NDArray[np.int64]) -> bool:
    """Whether a few values are the answers to a question such as "How many?": 0, 1, 2, 3+."""
    return bool(np.count_nonzero(counts) <= FEW_VALUES and matching(values, _BAND).any())


def _holds_codes(cells: Cells, values: pa.ChunkedArray) -> bool:
    return _has_leading_zeros(cells, values) or _outgrow_doubles(values)


def _outgrow_doubles(values: pa.ChunkedArray) -> bool:
    """Whether whole numbers are so long that reading them as doubles would make some equal."""
    if (pc.max(pc.binary_length(values)).as_py() or 0) <= _EXACT_DIGITS:
        return False
    if not pc.all(pc.ascii_is_decimal(values)).as_py():
        return False
    texts = values.drop_null().unique()
    return len(texts.cast(pa.float64()).unique()) < len(texts)


def _has_leading_zeros(cells: Cells, values: pa.ChunkedArray) -> bool:
    """Whether leading zeros make the column one of codes, such as 00123."""
    digits = pc.and_(pc.ascii_is_decimal(values), pc.greater(pc.binary_length(values), 1))
    padded = np.asarray(pc.and_(digits, pc.starts_with(values, "0")).fill_null(False), bool)
    at = first(padded)
    if at is None:
        return False
    lengths = pc.binary_length(values).drop_null()
    if padded.sum() * 10 >= len(lengths) or len(lengths.unique()) == 1:
        return True
    if len(values.unique()) <= FEW_VALUES:
        return True
    raise cells.fault(
        at,
        "has a leading zero, like a code, but most of the column looks like plain numbers. "
        f"Say which with {cells.type_option('text')} or {cells.type_option('number')}.",
    )
