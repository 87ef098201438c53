"""Numbers, with a decimal point or comma and any usual grouping, read to the nearest double."""

import re
import shlex

import pyarrow as pa
import pyarrow.compute as pc

from rulecraft.tables.cells.column import (
    Cells,
    Survey,
    first,
    matching,
    nulled,
    present,
    tidy,
    try_cast,
)
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.searching import literal, may_hold
from rulecraft.tables.spellings import PADDING, usual_width

_GROUP_SPACES = " \xa0\u2009\u202f'’"
_EVIDENCE_ROWS = 4096


def _notation(mark: str, group: str) -> str:
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity"
    thousands = rf"[1-9]\d{{0,2}}(?:(?:[{group}]\d{{3}})+|(?:[{_GROUP_SPACES}]\d{{3}})+)"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if group == "," else ""
    return rf"[+-]?(?:{plain}|(?:{thousands}{lakhs})(?:[{mark}]\d+)?)"


_NOTATIONS = {"point": _notation(".", ","), "comma": _notation(",", ".")}
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
NUMBER = "|".join(_NOTATIONS.values())
_AMOUNT = r"([$€£¥]?[\d.,][\d.,\pZ']*[%円]?)"
NEGATIVE = rf"\({_AMOUNT}\)|{_AMOUNT}-|[▲△]\pZ?{_AMOUNT}"
# Multipliers and signs. Dropping one would change the amount, so --unit is not suggested for it.
_NOT_UNITS = ("+", "k", "bn", "千", "万", "億", "千円", "万円", "億円")


class NumberReader:
    """Reads one column. Its first telling cell settles the decimal mark for all the others."""

    def __init__(self, survey: Survey, has_semicolons: bool) -> None:
        self._survey, self._has_semicolons = survey, has_semicolons
        self._mark: str | None = None

    def read(self, cells: Cells) -> pa.ChunkedArray:
        numbers = self._doubles(cells)
        is_nan = pc.is_nan(numbers)
        return nulled(numbers, is_nan) if pc.any(is_nan).as_py() else numbers

    def _doubles(self, cells: Cells) -> pa.ChunkedArray:
        kind, types = cells.values.type, pa.types
        if types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind):
            numbers = cells.values.cast(pa.float64(), safe=False)
            if cells.options.missing:
                return nulled(numbers, cells.as_strings().values.is_null())
            return numbers
        cells = cells.as_strings()
        self._mark = self._mark or cells.options.decimal
        if cells.stored is None:
            return self._parse(cells, cells.values)
        stored = nulled(cells.values, ~cells.stored).cast(pa.float64())
        return pc.coalesce(stored, self._parse(cells, nulled(cells.values, cells.stored)))

    def _parse(self, cells: Cells, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if (numbers := self._plain(values)) is not None:
            return numbers
        values = bare(values, cells.options)
        self._mark = self._mark or _first_mark(values) or self._settle(cells, values)
        if (numbers := self._plain(values)) is not None:
            return numbers
        mark = self._mark or "point"
        if (at := first(present(values) & ~matching(values, _NOTATIONS[mark]))) is not None:
            raise _not_a_number(cells, at, values.slice(at, 1), mark)
        for separator in _GROUP_SPACES + ("," if mark == "point" else "."):
            if may_hold(values.chunks, separator):
                values = pc.replace_substring(values, separator, "")
        return pc.replace_substring(values, ",", ".").cast(pa.float64())

    def _plain(self, values: pa.ChunkedArray) -> pa.ChunkedArray | None:
        if self._mark != "point" and may_hold(values.chunks, "."):
            return None
        return try_cast(values, pa.float64())

    def _settle(self, cells: Cells, values: pa.ChunkedArray) -> str | None:
        """The mark for a batch with no telling cell: the column's, or else the file's."""
        at = first(matching(values, _EITHER_WAY))
        if at is None:
            return None
        marks = self._survey.notations()
        if cells.name in marks:
            return marks[cells.name]
        if len(set(marks.values())) == 1:
            return next(iter(marks.values()))
        text = values[at].as_py()
        if "." in text and not marks and not self._has_semicolons:
            return "point"
        whole, fraction = re.sub("[.,]", "", text), text.replace(",", ".")
        with_point, with_comma = (fraction, whole) if "." in text else (whole, fraction)
        raise cells.fault(
            at,
            f"is {with_point} with --decimal point and {with_comma} with --decimal comma, "
            "and the file does not show which is meant.",
        )


def bare(values: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """Tidy cells, without the units and accountants' signs that the options allow."""
    values = tidy(values)
    if options.accounting:
        values = pc.replace_substring_regex(values, f"^(?:{NEGATIVE})$", r"-\1\2\3")
    names = {usual_width(unit).strip(PADDING).lower() for unit in options.units} - {""}
    if not names:
        return values
    unit = "|".join(map(literal, sorted(names, key=len, reverse=True)))
    pattern = rf"^([+-]?)(?:{unit})?\pZ*([+-]?[\d.,].*?)\pZ*(?:{unit})?$"
    return pc.replace_substring_regex(values, pattern, r"\1\2")


def decimal_mark(cells: Cells) -> str | None:
    """The mark shown by the first cell that can be read in only one way."""
    cells = cells.as_strings()
    typed = cells.values if cells.stored is None else nulled(cells.values, cells.stored)
    return _first_mark(bare(typed, cells.options))


def _first_mark(values: pa.ChunkedArray) -> str | None:
    if not may_hold(values.chunks, ".,"):
        return None
    for start in range(0, len(values), _EVIDENCE_ROWS):
        part = values.slice(start, _EVIDENCE_ROWS)
        as_point, as_comma = (matching(part, notation) for notation in _NOTATIONS.values())
        if (at := first(as_point != as_comma)) is not None:
            return "point" if as_point[at] else "comma"
    return None


def _not_a_number(cells: Cells, at: int, value: pa.ChunkedArray, mark: str) -> Exception:
    if matching(value, NUMBER)[0]:
        source = "--decimal says" if cells.options.decimal else "other cells show"
        return cells.misfit(at, f"a number with a decimal {mark}, which {source} (see --decimal)")
    if matching(value, NEGATIVE)[0]:
        return cells.misfit(at, "a number", "--accounting reads it as a negative one")
    beside = re.fullmatch(r"[+-]?([$€£¥₩₹]*)[-+\d.,\s]*\d(\D{0,12})", value[0].as_py())
    unit = (beside[1] or beside[2]).strip() if beside else ""
    if unit and unit not in _NOT_UNITS:
        return cells.misfit(at, "a number", f"--unit {shlex.quote(unit)} drops the unit")
    return cells.misfit(at, "a number")
