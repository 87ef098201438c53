"""Numbers, dates, booleans and text: their spellings, and the guessing of types."""

import csv
import io
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulecraft.errors import DataError, ParameterError
from rulecraft.ir import Input, Target
from rulecraft.tables.spellings import Fold


@pytest.fixture
def column(read):
    """Read cells as the column x, beside a column of row numbers."""

    def read_column(cells, kind=None, levels=(), delimiter=",", **options):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows([("n", "x"), *enumerate(cells)])
        inputs = kind and [Input("x", kind, levels)]
        return read(text.getvalue(), inputs, **options).data["x"].to_pylist()

    return read_column


@pytest.mark.parametrize("kind", ["number", None])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "5,678.5"], [1234, 5678.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1 234,5", "1\xa0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["１２．５", "－３", "−4", "１，２３４．５"], [12.5, -3, -4, 1234.5]),
        (["+1", " 1E+03 ", ".5", "5."], [1, 1000, 0.5, 5]),
        (["1", "NA", "n/a", "NULL", "?", "-", "#N/A", "", "None"], [1] + [None] * 8),
    ],
)
def test_spellings_of_numbers(column, cells, numbers, kind):
    assert column(cells, kind) == numbers


@given(st.lists(st.decimals(allow_nan=False, allow_infinity=False) | st.floats(allow_nan=False)))
def test_numbers_are_the_nearest_double(column, values):
    cells = [*map(str, values), "9007199254740993", "2.2250738585072011e-308", "0.1"]
    assert column(cells, "number") == list(map(float, cells))
    assert column([cell.replace(".", ",") for cell in cells], "number", decimal="comma") == list(
        map(float, cells)
    )


def test_a_lone_thousands_comma_is_ambiguous(column):
    with pytest.raises(DataError, match=r"row 3, column 'x': '1,234' is 1234 with --decimal point"):
        column(["5", "1,234"])
    assert column(["1,234"], decimal="point") == [1234]
    assert column(["1,234"], decimal="comma") == [1.234]


def test_so_is_a_lone_point_between_semicolons(column):
    with pytest.raises(DataError, match=r"'3.750' is 3.750 with --decimal point and 3750 with"):
        column(["3.750"], delimiter=";")


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n3.750;1,5\n").data["a"].to_pylist() == [3750]
    assert read('a,b\n"3,750",1.5\n').data["a"].to_pylist() == [3750]


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        ("about 3", "--missing 'about 3'.*--type x=text"),
        ("#DIV/0!", "--missing '#DIV/0!'"),
        ("3 kg", "--unit kg"),
        ("$3", r"--unit '\$'"),
        ("(3)", "--accounting"),
        ("3-", "--accounting"),
        ("10²", "--missing"),
        ("2,5", "decimal point.*--decimal"),
        ("1,23,4", "--missing"),
    ],
)
def test_a_stray_cell_among_numbers_stops(column, cell, advice):
    with pytest.raises(DataError, match=rf"t.csv, row 4, column 'x': .* is not a number.*{advice}"):
        column(["1.5", "2", cell])


@pytest.mark.parametrize(
    ("form", "unit"), [("{} kg", "kg"), ("${}", "$"), ("{}%", "%"), ("{}歳", "歳")]
)
def test_units_in_every_cell_stop_until_named(column, form, unit):
    cells = [form.format(number) for number in (10, 25, 31, 47)]
    with pytest.raises(DataError, match="--unit"):
        column(cells)
    assert column(cells, units=(unit,)) == [10, 25, 31, 47]


def test_accountants_negatives_on_request(column):
    assert column(["(1,200.5)", "3-", "▲4", "5"], accounting=True) == [-1200.5, -3, -4, 5]


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "456", "7890"],
        ["01", "1"],
        [str(code) for code in range(10001, 10030)] + ["02134"],
        ["Na", "none", "US", "?"],
        ["1st", "2nd", "3rd", "4th"],
        ["36 months", "60 months"] * 3,
        ["0"] * 20 + ["a", "b", "c"],
        ["yes", "no"],
        ["1.2.3", "2.10.0"],
        ["true", "false", "maybe"],
        ["12345678901234567890", "12345678901234567891"],
        ["0", "1", "2", "3+"] * 3,
        ["18.00.00", "10.10.10", "09.30.00"],
        ["2010-11", "2011-12", "2012-13"],
        [f"PC {n}" if n % 4 == 0 else str(n) for n in range(1000, 1040)],
    ],
)
def test_columns_that_stay_text(column, cells):
    assert column(cells) == cells


def test_one_leading_zero_among_quantities_is_ambiguous(column):
    cells = [*map(str, range(40)), "07"]
    with pytest.raises(DataError, match=r"'07' has a leading zero.*x=text or --type x=number"):
        column(cells)
    assert column(cells, types={"x": "number"})[-1] == 7


def test_the_missing_option_applies_to_every_type(column):
    assert column(["NA", "US"], missing=("NA",)) == [None, "US"]
    assert column(["-999", "1"], missing=("-999",)) == [None, 1]
    assert column(["#DIV/0!", "1"], missing=("#DIV/0!",)) == [None, 1]


@pytest.mark.parametrize("kind", ["date", None])
@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-25", "2024/1/25", "2024.01.25", "2024年1月25日", "２０２４年１月２５日（木）",
        "令和6年1月25日", "R6.1.25", "25/01/2024", "1/25/2024", "25.1.2024", "25 Jan 2024",
        "25-JAN-2024", "January 25th, 2024", "Thu, 25 Jan 2024", "2024-01-25T23:59:59.5",
        "1/25/2024 11:30 PM", "2024/01/25 9:05", "2024年1月25日 9時5分",
    ],
)  # fmt: skip
def test_spellings_of_dates(column, cell, kind):
    assert column([cell, "N/A"], kind) == [date(2024, 1, 25), None]


def test_day_or_month_first(column):
    message = "'01/02/2024' can be read as 2024-02-01 with --date-order dmy or 2024-01-02 with"
    with pytest.raises(DataError, match=f"row 3, column 'x': {message}"):
        column(["01/01/2024", "01/02/2024"])
    assert column(["01/02/2024"], date_order="mdy") == [date(2024, 1, 2)]
    assert column(["01/02/2024", "13/02/2024"])[0] == date(2024, 2, 1)
    with pytest.raises(DataError, match="other cells show the order dmy"):
        column(["13/02/2024", "02/13/2024"])


def test_a_short_year_needs_the_order(column):
    with pytest.raises(DataError, match="--date-order ymd"):
        column(["24/1/13"])
    assert column(["24/1/13", "85/1/2"], date_order="ymd") == [date(2024, 1, 13), date(1985, 1, 2)]


@pytest.mark.parametrize("cell", ["2024-01-25T10:00:00Z", "2024-01-25 10:00+09:00"])
def test_time_zones_are_refused(column, cell):
    with pytest.raises(DataError, match="has a time zone"):
        column([cell])


@pytest.mark.parametrize("cell", ["2023-02-29", "0000-01-01"])
def test_an_impossible_date_stops(column, cell):
    with pytest.raises(DataError, match=f"'{cell}' is not a date"):
        column(["2023-02-28", cell])


def test_numbers_are_dates_only_where_the_type_says_so(column):
    assert column(["20240125"]) == [20240125]
    assert column(["20240125"], "date") == [date(2024, 1, 25)]
    with pytest.raises(DataError, match="--date-serials 1900"):
        column(["45316"], "date")
    assert column(["45316.5"], "date", date_serials="1900") == [date(2024, 1, 25)]
    assert column(["43854"], "date", date_serials="1904") == [date(2024, 1, 25)]


def test_spellings_of_booleans(column):
    assert column(["TRUE", "false", "Yes", "NA"]) == [True, False, True, None]
    assert column(["はい", "いいえ", "Ｙ", "n", "1", "0"], "boolean") == [True, False] * 3
    with pytest.raises(DataError, match="'2' is not true or false"):
        column(["2"], "boolean")


def test_declared_types_are_never_guessed(column):
    assert column(["1", "1.0", "true"], "text") == ["1", "1.0", "true"]
    assert column(["007"], "number") == [7]
    with pytest.raises(ParameterError, match="the rules declare it number"):
        column(["1"], "number", types={"x": "text"})
    assert column(["true"], "number", types={"x": "boolean"}) == [True]


def test_a_spelling_is_read_as_the_one_known_value(read, caplog):
    inputs = [Input("job", "text", ("part time", "パート", "Café"))]
    content = "ＪＯＢ\nPart  Time\nﾊﾟｰﾄ\nﾊﾟｰﾄ\nCafe\u0301\nother\n"
    table = read(content, inputs)
    assert table.data["job"].to_pylist() == ["part time", "パート", "パート", "Café", "other"]
    assert table.folds[0] == Fold("job", "ＪＯＢ", "job", 0)
    assert Fold("job", "ﾊﾟｰﾄ", "パート", 2) in table.folds
    assert "'ﾊﾟｰﾄ' is read as 'パート' (2 rows)" in caplog.text
    assert table.cells["ＪＯＢ"][0].as_py() == "Part  Time"


def test_exact_text_folds_nothing(read, column):
    assert column(["RED"], "text", ("red",), fold_text=False) == ["RED"]
    with pytest.raises(DataError, match=r"no column 'x'\. Did you mean 'X'"):
        read("X\n1\n", [Input("x", "number")], fold_text=False)


def test_a_spelling_of_two_known_values_stops(column):
    assert column(["a", "A", " a"], "text", ("a", "A", " a")) == ["a", "A", " a"]
    with pytest.raises(DataError, match=r"'ａ' could be 'a' or 'A'.*--exact-text"):
        column(["ａ"], "text", ("a", "A"))


def test_a_header_is_never_taken_from_another_input(read):
    with pytest.raises(DataError, match="no column 'A'"):
        read("a\n1\n", [Input("a", "number"), Input("A", "number")])


def test_a_stray_spelling_joins_the_common_one(column):
    assert column(["red"] * 5 + ["RED"]) == ["red"] * 6


def test_two_rare_spellings_are_joined(column):
    assert set(column(["van 10 x", "van 10x", "van 10x"] + ["bus"] * 37)) == {"van 10x", "bus"}


def test_na_among_text_is_missing_unless_kept_or_known(column, caplog):
    cells = ["NA", " None", "US"]
    assert column(cells) == column(cells, "text", ("US",)) == [None, None, "US"]
    assert caplog.text.count("'NA' is read as missing (1 row). --keep-na") == 2
    assert column(cells, keep_na=True) == ["NA", "None", "US"]
    assert column(cells, "text", ("NA", "none")) == ["NA", "none", "US"]


def test_long_numbers_that_doubles_tell_apart_stay_numbers(column):
    assert column(["12345678901234567890", "5"]) == [12345678901234567890.0, 5]


@pytest.mark.parametrize("cell", ["2001-02", "2001/02", "2001年2月", "Feb 2001"])
def test_a_month_is_its_first_day(column, cell):
    assert column([cell]) == [date(2001, 2, 1)]


def test_a_stray_full_stop_is_pointed_out(column, caplog):
    assert column(["red"] * 5 + ["red."])[-1] == "red."
    assert "may be a slip for 'red'" in caplog.text


def test_two_common_spellings_are_ambiguous(column):
    cells = ["a"] * 6 + ["A"] * 4
    with pytest.raises(DataError, match=r"row 8, column 'x': 'A' .*--fold-text.*--exact-text"):
        column(cells)
    assert column(cells, fold_text=True) == ["a"] * 10
    assert column(cells, fold_text=False) == cells


@pytest.mark.parametrize(
    ("classes", "cells", "labels"),
    [
        (("01", "1"), "01,1,x,", ["01", "1", "x", None]),
        ((0, 1), "1.0,0,9007199254740993,NA", [1, 0, 9007199254740993, None]),
        ((False, True), "yes,FALSE,", [True, False, None]),
        ((), "1.5,2", [1.5, 2.0]),
    ],
)
def test_labels_take_the_type_of_the_classes(read, classes, cells, labels):
    content = "x,y\n" + "".join(f"1,{cell}\n" for cell in cells.split(","))
    found = read(content, [], Target("y", classes)).labels.tolist()
    assert found == labels
    assert list(map(type, found)) == list(map(type, labels))
