"""Workbooks, Parquet and JSON Lines."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from rulecraft.errors import DataError, FileError, ParameterError
from rulecraft.ir import Input


def workbook(edit=None, **sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if edit:
            edit(sheet)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), file)
    return file.getvalue()


def test_a_workbook_with_a_title_and_a_margin(read):
    rows = [
        [None, "Loans"],
        [],
        [None, "code", "rate", "opened", "paid"],
        [None, "00123", 0.25, datetime(2024, 2, 1, 9), True],
        [],
        [None, "00456", "２", "2024年1月2日", False],
    ]
    table = read(workbook(Data=rows), name="t.xlsx")
    assert table.data.to_pydict() == {
        "code": ["00123", "00456"],
        "rate": [0.25, 2],
        "opened": [date(2024, 2, 1), date(2024, 1, 2)],
        "paid": [True, False],
    }
    assert table.row_numbers.tolist() == [4, 6]


def test_a_stored_number_is_not_reread_with_a_decimal_comma(read):
    content = workbook(Data=[["x"], [1.234], ["12,5"], ["1.234"]])
    assert read(content, name="t.xlsx").data["x"].to_pylist() == [1.234, 12.5, 1234]


def test_an_error_cell_is_not_a_missing_value(read):
    content = workbook(
        lambda s: s.write_formula(3, 0, "=1/0", None, "#DIV/0!"), S=[["x"], [1], [2]]
    )
    with pytest.raises(DataError, match="row 4, column 'x': '#DIV/0!' is not a number"):
        read(content, name="t.xlsx")


def test_a_merged_cell_holds_on_each_of_its_rows(read):
    rows = [["area", "n"], [None, 1], [None, 2], ["west", 3]]
    content = workbook(lambda sheet: sheet.merge_range(1, 0, 2, 0, "east"), Data=rows)
    assert read(content, name="t.xlsx").data["area"].to_pylist() == ["east", "east", "west"]


def test_choosing_a_sheet(read):
    content = workbook(Cover=[["Report"]], Jan=[["x"], [1]], Feb=[["x"], [2]])
    inputs = [Input("x", "number")]
    for sheet, value in [(None, 1), ("Feb", 2), ("3", 2)]:
        assert read(content, inputs, name="t.xlsx", sheet=sheet).data["x"].to_pylist() == [value]
    with pytest.raises(DataError, match=r"no sheet 'Febr'\. Did you mean 'Feb'"):
        read(content, inputs, name="t.xlsx", sheet="Febr")
    with pytest.raises(ParameterError, match="--sheet is for workbooks"):
        read("x\n1\n", sheet="Jan")


def test_parquet_keeps_its_types(read):
    content = parquet(
        small=pa.array([0.1, None], pa.float32()),
        money=[Decimal("1.234"), Decimal("0.700")],
        at=[datetime(1969, 12, 31, 23), None],
        code=pa.array(["1", "2"]).dictionary_encode(),
        note=["", " a"],
    )
    assert read(content, name="t.parquet").data.to_pydict() == {
        "small": [0.10000000149011612, None],
        "money": [1.234, 0.7],
        "at": [date(1969, 12, 31), None],
        "code": ["1", "2"],
        "note": ["", " a"],
    }


def test_parquet_columns_of_another_type_than_the_rules_declare(read):
    content = parquet(code=[1.0, float("nan")], x=["1,5", "NA"], flag=[1, 0], other=[[1], [2]])
    inputs = [Input("code", "text"), Input("x", "number"), Input("flag", "boolean")]
    assert read(content, inputs, name="t.parquet").data.to_pydict() == {
        "code": ["1", None],
        "x": [1.5, None],
        "flag": [True, False],
    }


@pytest.mark.parametrize(
    ("values", "message"),
    [([datetime(2024, 1, 2, tzinfo=UTC)], "has a time zone"), ([[1]], "list.*--ignore")],
)
def test_parquet_values_that_rules_cannot_test(read, values, message):
    with pytest.raises(DataError, match=message):
        read(parquet(x=values), name="t.parquet")


def test_json_lines(read):
    content = (
        '{"id": 12345678901234567891, "x": 1.234, "ok": true}\n\n'
        '{"X": "2,5", "id": 2, "ok": null}\n{"x": NaN, "id": 3, "tags": [1]}\n'
    )
    table = read(content, [Input("x", "number"), Input("ok", "boolean")], name="t.jsonl")
    assert table.data.to_pydict() == {"x": [1.234, 2.5, None], "ok": [True, None, None]}
    assert table.cells["id"][0].as_py() == "12345678901234567891"
    assert table.row_numbers.tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    "line", ["[1]", '{"x": 1', '{"x": 1, "x": 2}', '{"x": "\\ud800"}', "[" * 9999]
)
def test_a_bad_json_line_is_named(read, line):
    with pytest.raises(DataError, match=r"row 2: .* is not one JSON object"):
        read('{"x": 1}\n' + line, name="t.jsonl")


@pytest.mark.parametrize(
    "content", [workbook(S=[["x"], [1]]), parquet(x=[1]), b'{"x": 1}'], ids=len
)
def test_the_format_shows_without_an_extension(read, content):
    assert read(content, name="table").data.to_pydict() == {"x": [1]}


@pytest.mark.parametrize("content", [workbook(S=[["x"], [1]]), parquet(x=[1])], ids=len)
def test_a_cut_off_file_is_an_error(read, content):
    with pytest.raises(FileError, match="Cannot read"):
        read(content[: len(content) // 2], name="table")


def test_timestamps_as_spark_writes_them_reach_the_year_9999(read, tmp_path):
    table = pa.table({"until": pa.array([datetime(9999, 12, 31)], pa.timestamp("us"))})
    pyarrow.parquet.write_table(
        table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read(None, name="t.parquet").data["until"].to_pylist() == [date(9999, 12, 31)]
