"""Dates in the usual English, European and Japanese spellings. The time of day is dropped."""

import re
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulecraft.tables.cells.column import Cells, Survey, distinct, matching, spread, tidy, try_cast
from rulecraft.tables.formats.source import Mask

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name: number for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
} | {"sept": 9}
# The year before each era's first.
_ERAS = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_ERAS |= dict(zip("mtshr", _ERAS.values(), strict=True))
# A year of two digits falls in the hundred years that start here.
_CENTURY_START = 1950

# Arrow and `re` both read these patterns, which are for tidy cells.
_MONTH = f"({'|'.join(_MONTH_NUMBERS)})\\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_AFTER_YEAR = r" ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?) ?[.日일]?"
_YEAR_FIRST = rf"(\d{{4}}){_AFTER_YEAR}"
_WITH_ERA = rf"({'|'.join(_ERAS)}) ?(\d\d?|元){_AFTER_YEAR}"
_NAMED_YEAR_FIRST = rf"(\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}"
_NAMED_DAY_FIRST = rf"{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?(\d{{4}}|\d\d)"
_NAMED_MONTH_FIRST = rf"{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ])(\d{{4}}|\d\d)"
_NUMERIC = r"(\d\d?)[-/.年] ?(\d\d?)[-/.月] ?(\d{4}|\d\d?)日?"
# 20240125 is also a number, so it is read as a date only in a column known to hold dates.
_COMPACT = r"(\d{4})(\d\d)(\d\d)"
# A month stands for its first day.
_YEAR_MONTH = r"((?:1[6-9]|2[01])\d\d)(?:[-/](\d\d)| ?年 ?(\d\d?) ?月)"
_MONTH_YEAR = rf"{_MONTH}[-/ ](\d{{4}})"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_KANJI_WEEKDAY = r" ?(?:\([月火水木金土日]\)|[月火水木金土日]曜日)"
_HOUR = r"(?:[01]?\d|2[0-3])"
_CLOCK = rf"{_HOUR}:[0-5]\d(?::\d\d(?:[.,]\d+)?)?(?:\pZ?[ap]m)?"
_TIME = rf"(?:(?:t|,? +){_CLOCK}| *(?:午前|午後)?{_HOUR}時(?:\d\d?分(?:\d\d?秒)?)?)"
_ZONE = r" ?(?:z|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?|utc|[a-z]{2,3}t)"
_FORMS = (
    _YEAR_FIRST, _WITH_ERA, _NAMED_YEAR_FIRST, _NAMED_DAY_FIRST, _NAMED_MONTH_FIRST, _NUMERIC,
)  # fmt: skip
_DATE = f"(?:{_WEEKDAY})?(?:{'|'.join(_FORMS)})(?:{_KANJI_WEEKDAY})?(?:{_TIME}(?:{_ZONE})?)?"
_AROUND_DAY = (
    rf"^{_WEEKDAY}|{_KANJI_WEEKDAY}(?:{_TIME})?$|{_TIME}$|^(\d{{4}}-\d\d-\d\d)[t ]{_HOUR}$"
)
_DOTTED_CLOCK = rf"{_HOUR}\.[0-5]\d\.[0-5]\d"
_SERIAL = r"(\d{1,6})(?:[.,]\d+)?"
# Day 0 of each system. Excel counts a 29 February 1900, so its days before 61 are not read.
_SERIAL_STARTS = {"1900": (date(1899, 12, 30), 61), "1904": (date(1904, 1, 1), 0)}
_ORDERS = ("dmy", "mdy", "ymd")


class DateReader:
    """Reads one column. Its first telling cell settles day or month first for all the others."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._order: str | None = None

    def read(self, cells: Cells) -> pa.ChunkedArray:
        kind = cells.values.type
        is_native = pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None)
        if is_native and not cells.options.missing:
            return cells.values.cast(pa.date32(), safe=False)
        cells = cells.as_strings()
        for iso_type in (pa.date32(), pa.timestamp("us")):
            moments = try_cast(cells.values, iso_type)
            # Arrow has a year 0, which exports use for "no date".
            if moments is not None and not pc.any(pc.equal(pc.year(moments), 0)).as_py():
                return moments.cast(pa.date32(), safe=False)
        texts, codes = _distinct_days(cells)
        self._order = self._order or cells.options.date_order or _first_order(texts)
        dates = []
        for code, text in enumerate(texts):
            ways = day_readings(text)
            day = self._chosen(cells, text, ways) or _from_serial(text, cells.options.date_serials)
            if day is None:
                raise self._fault(cells, int((codes == code).argmax()), text, ways)
            dates.append(day)
        return spread(dates, codes, pa.date32())

    def _chosen(self, cells: Cells, text: str, ways: dict[str, date]) -> date | None:
        if not ways or (_has_short_year(text) and not cells.options.date_order):
            return None
        if self._order is None and len(set(ways.values())) > 1:
            self._order = self._survey.notations().get(cells.name)
            return ways.get(self._order or "")
        return ways.get(self._order) if self._order else next(iter(ways.values()))

    def _fault(self, cells: Cells, at: int, text: str, ways: dict[str, date]) -> Exception:
        as_text = cells.type_option("text")
        if not ways:
            if re.search(rf":\d\d(?:\.\d+)?{_ZONE}$", text):
                return cells.fault(
                    at,
                    "has a time zone, so its day depends on the place. Save it as local time"
                    + (f", or read it as text with {as_text}." if cells.is_guess else "."),
                )
            advice = "--date-serials 1900 reads it as a spreadsheet's count of days"
            return cells.misfit(at, "a date", advice if re.fullmatch(_SERIAL, text) else "")
        choices = " or ".join(f"{day} with --date-order {order}" for order, day in ways.items())
        if self._order is None or (_has_short_year(text) and not cells.options.date_order):
            advice = f" If it is no date, use {as_text}." if cells.is_guess else ""
            return cells.fault(at, f"can be read as {choices}. Say which is meant.{advice}")
        source = "--date-order says" if cells.options.date_order else "other cells show"
        return cells.fault(at, f"is {choices}, but {source} the order {self._order}.")


def look_like_dates(values: pa.ChunkedArray) -> Mask:
    """Which tidy cells have the shape of a date. A version such as 1.2.3 has no year."""
    dates = matching(values, f"{_DATE}|{_YEAR_MONTH}|{_MONTH_YEAR}")
    # These shapes also fit a time of day (18.00.00) and a season (2012-13). One cell that can be
    # no date shows that the others of its shape are none either.
    for pattern in (_DOTTED_CLOCK, _YEAR_MONTH):
        shaped = matching(values, pattern)
        if not all(map(day_readings, values.filter(shaped).to_pylist())):
            dates &= ~shaped
    return dates & ~matching(values, r"\d\D\d\d?\D\d")


def date_order(cells: Cells) -> str | None:
    """The order shown by the first cell that can be read in only one way."""
    return _first_order(_distinct_days(cells.as_strings())[0])


def _from_serial(text: str, system: str | None) -> date | None:
    if system is None or not (found := re.fullmatch(_SERIAL, text)):
        return None
    start, first_day = _SERIAL_STARTS[system]
    return start + timedelta(int(found[1])) if int(found[1]) >= first_day else None


def _distinct_days(cells: Cells) -> tuple[list[str], NDArray[np.int32]]:
    """Like `distinct`, for the tidy cells without weekday and time."""
    coded = cells.values.dictionary_encode(null_encoding="encode").combine_chunks()
    written = tidy(pa.chunked_array([coded.dictionary]))
    texts, codes = distinct(pc.replace_substring_regex(written, _AROUND_DAY, r"\1"))
    return texts, codes.take(coded.indices.to_numpy())


def _first_order(texts: list[str]) -> str | None:
    for text in texts:
        if len(ways := day_readings(text)) == 1 and not _has_short_year(text):
            return next(iter(ways))
    return None


def _has_short_year(text: str) -> bool:
    return not re.search(r"\d{4}", text) and not re.fullmatch(_WITH_ERA, text)


@lru_cache(maxsize=2**16)  # Each batch has much the same days.
def day_readings(text: str) -> dict[str, date]:
    """For each order in which the text is a date, that date."""
    readings = {}
    for order, (year, month, day) in _fields(text).items():
        number = int(year)
        if len(year) == 2:
            number = _CENTURY_START + (number - _CENTURY_START) % 100
        try:
            if len(year) > 1:
                readings[order] = date(number, _MONTH_NUMBERS.get(month) or int(month), int(day))
        except ValueError:
            continue
    return readings


def _fields(text: str) -> dict[str, tuple[str, str, str]]:
    """Year, month and day, by order. Most spellings say the same in every order."""
    for pattern in (_YEAR_FIRST, _COMPACT, _NAMED_YEAR_FIRST):
        if found := re.fullmatch(pattern, text):
            return dict.fromkeys(_ORDERS, (found[1], found[2], found[3]))
    if found := re.fullmatch(_YEAR_MONTH, text):
        return dict.fromkeys(_ORDERS, (found[1], found[2] or found[3], "1"))
    if found := re.fullmatch(_MONTH_YEAR, text):
        return dict.fromkeys(_ORDERS, (found[2], found[1], "1"))
    if found := re.fullmatch(_NUMERIC, text):
        a, b, c = found.groups()
        year_first = {"ymd": (a, b, c)}
        return year_first if "年" in text else {"dmy": (c, b, a), "mdy": (c, a, b)} | year_first
    if found := re.fullmatch(_WITH_ERA, text):
        year = _ERAS[found[1]] + int(found[2].replace("元", "1"))
        return dict.fromkeys(_ORDERS, (str(year), found[3], found[4]))
    if found := re.fullmatch(_NAMED_DAY_FIRST, text):
        a, month, c = found.groups()
        day_first = dict.fromkeys(_ORDERS, (c, month, a))
        return day_first if len(c) == 4 else day_first | {"ymd": (a, month, c)}
    if found := re.fullmatch(_NAMED_MONTH_FIRST, text):
        return dict.fromkeys(_ORDERS, (found[3], found[1], found[2]))
    return {}
