"""Delimiters, line ends, encodings, titles and rows that are no data."""

import gzip

import openpyxl
import pytest

from rulecraft.errors import DataError, FileError, LimitError, ParameterError
from rulecraft.ir import Input
from rulecraft.tables.formats import delimited

CLEAN = "job,income,years\nclerk,10.5,1\n会社員,20,\ncook,30,3\n"
ROWS = {"job": ["clerk", "会社員", "cook"], "income": [10.5, 20, 30], "years": [1, None, 3]}
INPUTS = [Input("job", "text"), Input("income", "number"), Input("years", "number")]
LINES = CLEAN.splitlines()

FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "mark before a quote": '\ufeff"job"' + CLEAN[3:],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n  \n\n"),
    "bare separators": CLEAN.replace("cook", ",,\ncook") + ", ,\n,,\n",
    "title": "Loans, by job\n\n" + CLEAN,
    "title with separators": "Loans,,\n,,\n" + CLEAN,
    "title that is a column's name": "income\n" + CLEAN,
    "export details": "Exported:,2024-01-02\nBy:,Sato\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "hint of an unusual separator": "sep=~\n" + CLEAN.replace(",", "~"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",,\n").replace(",,\n", "\n", 1),
    "leading separators": "".join(f",{line}\n" for line in LINES),
    "spaces": CLEAN.replace(",", " ,\u3000"),
    "spaces before quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in LINES),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("inputs", [INPUTS, None], ids=["declared", "guessed"])
def test_a_resaved_file_gives_the_clean_rows(read, form, inputs):
    assert read(FORMS[form], inputs).data.to_pydict() == ROWS


def test_columns_may_come_in_any_order_among_others(read):
    table = read("years,note,job,income\n1,#DIV/0!,clerk,2\n", INPUTS)
    assert table.data.to_pylist() == [{"job": "clerk", "income": 2, "years": 1}]


def test_a_row_of_group_names_is_not_the_header(read):
    assert read("Person,Money,Money\n" + CLEAN, INPUTS).data.to_pydict() == ROWS


def test_a_value_that_is_a_wanted_name_makes_no_header(read):
    with pytest.raises(DataError, match="has no column 'cook'"):
        read(CLEAN, target="cook")


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    table = read('Title\n\na,b\n1,"x\ny"\n\n2,z\n')
    assert table.row_numbers.tolist() == [4, 6]


ODD = {
    "totals": ("Total,60.5,4", "row 5, column 'job': 'Total' looks like"),
    "Japanese totals": ("合　計,60.5,", "row 5, column 'job': '合.*計' looks like"),
    "repeated header": ("JOB,income,years", "row 5, column 'job': 'JOB' starts a repeat"),
    "short": ("clerk,1", "row 5: the row that starts with 'clerk' has 2 cells"),
    "long": ("clerk,1,234,5", "row 5: the row that starts with 'clerk' has 4 cells"),
    "note": ("\nSource: our books,,", "row 6, column 'job': 'Source: our books' stands alone"),
}


@pytest.mark.parametrize(("row", "message"), ODD.values(), ids=ODD)
def test_an_odd_row_stops_and_the_named_options_settle_it(read, row, message):
    with pytest.raises(DataError, match=f"t.csv, {message}.*--skip-rows.*--odd-rows skip"):
        read(CLEAN + row, INPUTS)
    assert read(CLEAN + row, INPUTS, odd_rows="skip").data.to_pydict() == ROWS
    assert read(CLEAN + row, INPUTS, skip_rows=(range(5, 7),)).data.to_pydict() == ROWS


def test_odd_rows_can_be_kept(read):
    table = read(CLEAN + "Total,1,2\nclerk,4\n", odd_rows="keep")
    assert table.data["years"].to_pylist() == [1, None, 3, 2, None]


def test_total_is_data_if_the_rules_know_it_or_text_follows(read):
    known = [Input("loss", "text", ("Partial", "Total"))]
    assert read("loss,cost\nTotal,5\n", known).n_rows == 1
    assert read("loss,car\nTotal,van\n").n_rows == 1


def test_a_lost_cell_shows_even_where_rows_end_in_a_separator(read):
    with pytest.raises(DataError, match=r"row 4: .* has 2 cells"):
        read("a,b,c,\n1,2,3,\n4,5,6,\n7,9,\n")


def test_dashes_below_the_header_stop(read):
    with pytest.raises(DataError, match=r"row 2: .* nothing but dashes"):
        read("a,b\n-,-\n1,2\n")


def test_rows_of_missing_values_can_be_kept(read, caplog):
    caplog.set_level("INFO", "rulecraft")
    content = "a,b\n1,2\n,\n\n3,4\n"
    assert read(content).n_rows == 2
    assert "Left out 1 empty row. --keep-empty-rows" in caplog.text
    assert read(content, keep_empty_rows=True).data["a"].to_pylist() == [1, None, 3]


def test_in_a_single_column_a_blank_line_is_a_missing_value(read):
    assert read('a\n1\n""\n\n3\n').data["a"].to_pylist() == [1, None, None, 3]


@pytest.mark.parametrize("units", [",$,", "(kg),,", ",円,[y]"])
def test_a_row_of_units_stops_even_in_columns_that_are_not_read(read, units):
    content = CLEAN.replace("\n", f"\n{units}\n", 1)
    with pytest.raises(DataError, match=r"row 2, .* looks like a unit.*--skip-rows 2"):
        read(content, INPUTS[2:])
    assert read(content, INPUTS, odd_rows="skip").data.to_pydict() == ROWS


def test_a_currency_that_recurs_is_data(read):
    assert read("currency,amount\n$,\n$,5\n").n_rows == 2


HEADLESS = {"column_1": [0.5, 1.5], "column_2": [0.25, 11.25], "column_3": ["a", "b c"]}


@pytest.mark.parametrize(
    ("content", "delimiter", "advice"),
    [
        ("0.5,0.25,a\n1.5,11.25,b c\n", None, "--no-header reads"),
        ('  0.5   0.25 a \n  1.5  11.25\t"b c"\n', "space", "--no-header --delimiter space reads"),
    ],
)
def test_a_header_of_numbers_stops_and_an_option_reads_it(read, content, delimiter, advice):
    with pytest.raises(DataError, match=f"row 1: the header holds numbers.*{advice}"):
        read(content)
    assert read(content, no_header=True, delimiter=delimiter).data.to_pydict() == HEADLESS


@pytest.mark.parametrize("header", ["2019,2020,kind", "0,1,2", "x,y,1990"])
def test_years_and_positions_are_names(read, header):
    assert read(f"{header}\n5,3,4\n").data.column_names == header.split(",")


def test_numbers_that_the_rules_name_are_names(read):
    assert read("0.5,0.25\n1,2\n", [Input("0.5", "number"), Input("0.25", "number")]).n_rows == 1


JOINED = [{"id": 1, "Income net": 2, "Income gross": 3, "job": 4}]


def test_a_header_of_two_rows_is_joined(read):
    content = "id,Income,,job\n,net,gross,\n1,2,3,4\n"
    assert read(content, header_row=range(1, 3)).data.to_pylist() == JOINED


def test_in_a_workbook_only_merged_cells_span_columns(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "Income"], [None, "net", "gross", "job"], [1, 2, 3, 4]):
        book.active.append(row)
    book.active.merge_cells("A1:A2")
    book.active.merge_cells("B1:C1")
    book.save(tmp_path / "t.xlsx")
    assert read(None, name="t.xlsx", header_row=range(1, 3)).data.to_pylist() == JOINED


def test_a_tested_column_that_is_all_empty_is_pointed_out(read, caplog):
    assert read("job,income,years\nNA,,1\n,NA,\n", INPUTS).empty == ("job", "income")
    assert "Column 'income' is empty in every row" in caplog.text


def test_a_repeated_name_stops_only_if_it_is_needed(read):
    content = "a,b,a\n1,2,3\n"
    with pytest.raises(DataError, match=r"column 1 \('a'\) and column 3 .*--rename-repeats"):
        read(content)
    assert read(content, [Input("b", "number")]).n_rows == 1
    assert read(content, rename_repeats=True).data.to_pylist() == [{"a": 1, "b": 2, "a_2": 3}]


@pytest.mark.parametrize("rest", ["3,y\n", '3,"y"\n4,z\n', ""])
def test_an_unclosed_quote_swallows_no_rows(read, rest):
    with pytest.raises(DataError, match="row 3, column 'b': the quote that opens '\"x' is never"):
        read('a,b\n1,w\n2,"x\n' + rest)


def test_an_unclosed_quote_in_the_header(read):
    with pytest.raises(DataError, match=r"row 1, .* is never closed"):
        read('a,"b\n' + "1,2\n" * 300, [Input("a", "number")])


def test_a_quote_inside_a_cell_is_text(read):
    assert read('a,b\n5" nail,"x\ny"\n').data.to_pylist() == [{"a": '5" nail', "b": "x\ny"}]


@pytest.mark.parametrize("encoding", ["cp932", "utf-16", "utf-16-le", "euc-jp"])
def test_other_encodings_need_the_option(read, encoding):
    with pytest.raises(DataError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding).data.to_pydict() == ROWS


def test_a_bad_byte_is_named_with_its_cell(read):
    with pytest.raises(DataError, match=r"row 3, column 'b': this is not utf-8 .*cp1252"):
        read("a,b\n1,x\n2,café\n".encode("cp1252"))


@pytest.mark.parametrize("encoding", ["klingon", "hex", ""])
def test_an_unknown_encoding_is_refused(read, encoding):
    with pytest.raises(ParameterError, match="is not an encoding"):
        read(CLEAN, encoding=encoding)


def test_the_header_row_and_delimiter_can_be_given(read):
    table = read("x,y,z\n1:2\n3:4\n", header_row=2, delimiter=":")
    assert table.data.to_pylist() == [{"1": 3, "2": 4}]


def test_files_that_hold_no_table(read):
    with pytest.raises(DataError, match="is empty"):
        read("\n\n")
    with pytest.raises(FileError, match="Cannot read"):
        read(gzip.compress(CLEAN.encode())[:-9])
    with pytest.raises(FileError, match="No such file"):
        read(None, name="absent.csv")


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(delimited, "ROW_BYTES", 100)
    with pytest.raises(LimitError, match="limit of 100"):
        read("a\n" + "x" * 200)
    with pytest.raises(LimitError, match="limit of 100"):
        read("a\n" + "x\n" * 300 + "x" * 200)
    with pytest.raises(DataError, match=r"row 302, .* is never closed"):
        read("a\n" + "x\n" * 300 + '"' + "x\n" * 200)
