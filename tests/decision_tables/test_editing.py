"""Tables as analysts edit them, save them, or start them from nothing."""

import csv
import io
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft.api.decision_tables import read_decision_table, write_decision_table
from rulecraft.ir.logic import formula_of

HEAD = """rulecraft 2
predict decision: "approve", "decline"
output limit: number
input n: number
input m: number
input job: text in ("clerk", "cook", "rent, shared", "パート")
input grade: text in ("A", "B", "C") ordered
input town: text
input day: date
input known: boolean
"""
POLICY = f"""{HEAD}
Low: if n <= 5 and job = "cook" then "decline" because "Too low"
High: if n > 100 then "approve" with limit = 10
Rest: otherwise "decline"
"""


@pytest.fixture
def read(tmp_path):
    """Save rows, followed by declarations, as CSV, and read them."""

    def read_rows(rows, head=f"{HEAD}begin\nend", delimiter=",", encoding="utf-8", **options):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows([*rows, *zip(head.splitlines())])
        (tmp_path / "t.csv").write_bytes(text.getvalue().encode(encoding))
        return read_decision_table(tmp_path / "t.csv", encoding=encoding, **options)

    return read_rows


@pytest.fixture
def book(tmp_path):
    """The policy's workbook. Its columns are rule, the seven inputs, decision, limit, because."""
    write_decision_table(rc.parse(POLICY), tmp_path / "t.xlsx")
    return openpyxl.load_workbook(tmp_path / "t.xlsx")


def saved(book, tmp_path):
    book.save(tmp_path / "t.xlsx")
    return read_decision_table(tmp_path / "t.xlsx")


def meaning(rules):
    return [
        (line.condition and formula_of(line.condition), line.then) for line in rules.ir.body.lines
    ]


@pytest.mark.parametrize(
    ("column", "cell", "condition"),
    [
        ("n", "<=5", "n <= 5"),
        ("n", " = -5 ", "n = -5"),
        ("n", "<> 5", "n != 5"),
        ("n", "2..5", "2 <= n <= 5"),
        ("n", "-5 .. -2.5", "-5 <= n <= -2.5"),
        ("n", "[2..5)", "2 <= n < 5"),
        ("n", "(2..5], 7", "2 < n <= 5 or n = 7"),
        ("n", "> 2 AND <= 5 or missing", "2 < n <= 5 or n is missing"),
        ("n", "1,2,3", "n in (1, 2, 3)"),
        ("n", "< 1, > 9, missing", "n < 1 or n > 9 or n is missing"),
        ("n", "not 2..5", "n < 2 or n > 5"),
        ("n", "not missing", "n is not missing"),
        ("n", "≧５", "n >= 5"),
        ("n", "２～５", "2 <= n <= 5"),
        ("n", "2以上5未満", "2 <= n < 5"),
        ("n", "> min(m, 2) * 2", "n > min(m, 2) * 2"),
        ("n / m", "> 0.4", "n / m > 0.4"),
        ("JOB ", "Clerk, ﾊﾟｰﾄ", 'job in ("clerk", "パート")'),
        ("job", "clerk、cook", 'job in ("clerk", "cook")'),
        ("job", "not clerk, cook", 'job not in ("clerk", "cook")'),
        ("job", "not(clerk) or missing", 'job != "clerk" or job is missing'),
        ("job", "rent, shared", 'job = "rent, shared"'),
        ("job", "“pilot”", 'job = "pilot"'),
        ("grade", "<= B", 'grade in ("A", "B")'),
        ("grade", "B..C", 'grade in ("B", "C")'),
        ("town", "New York, St. Ives", 'town in ("New York", "St. Ives")'),
        ("town", "starts with New", 'town starts with "New"'),
        ("day", ">= 2024/1/5", "day >= 2024-01-05"),
        ("day", "2024-01-01..2024年3月31日", "2024-01-01 <= day <= 2024-03-31"),
        ("known", "Yes", "known = true"),
        ("condition", "n > 1 or\nknown = true", "n > 1 or known = true"),
    ],
)
def test_what_a_cell_means(read, column, cell, condition):
    found = read([[column, "decision"], [cell, "Approve"]])
    assert meaning(found) == meaning(rc.parse(f'{HEAD}if {condition} then "approve"'))


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("n", "five", "a plain number"),
        ("n", "<= ", "lacking"),
        ("n", "<= 5%", "a plain number"),
        ("n", "2-5", r"as in 2\.\.5"),
        ("n", "5..2", "below its start"),
        ("n", "1,000", "two ways"),
        ("n", ">= 1,000 or missing", "two ways"),
        pytest.param("n", "not " * 2000 + "1", "within a `not`", id="many nots"),
        ("town", "Brighton and Hove", "in quotes"),
        ("n", "> 2,5", "two ways"),
        ("n", "1e999", "a plain number"),
        ("n", "> mm", "Did you mean 'm'"),
        ("n", "> day", "date"),
        ("n", "contains 5", "Only text"),
        ("job", "clrk", "Did you mean 'clerk'"),
        ("job", "not clerk, missing", "or missing"),
        ("job", "< cook", "text|order"),
        ("town", '"York', "not closed"),
        ("day", "01/02/2024", "such as 2024-12-31"),
        ("known", "perhaps", "true or false"),
        ("condition", 'n > 1) then "decline" #', "out of place"),
        ("condition", "n >", "Expected"),
        ("limit", "lots", "lots"),
        ("limit", "1,000", "a plain number"),
    ],
)
def test_a_bad_cell_is_named_by_its_address(read, column, cell, message):
    rows = [["m", column, "decision"], ["1", "", "approve"], [], ["2", cell, "approve"]]
    with pytest.raises(rc.ParseError, match=rf"^\S+t.csv, cell B4 .*({message})") as caught:
        read(rows)
    assert (caught.value.line, caught.value.column) == (4, 2)


def test_an_edited_workbook(book, tmp_path):
    sheet = book["Rules"]
    sheet["B2"], sheet["J3"] = "<= 7", 12.5
    sheet.insert_rows(3)
    sheet["B3"], sheet["G3"], sheet["H3"], sheet["I3"] = 50, date(2024, 1, 5), True, "approve"
    sheet.insert_rows(1, 2)
    sheet["A1"] = "decision"
    added = 'row_5: if n = 50 and day = 2024-01-05 and known = true then "approve"\nHigh:'
    edited = POLICY.replace("<= 5", "<= 7").replace("= 10\n", "= 12.5\n").replace("High:", added)
    assert saved(book, tmp_path).hash == rc.parse(edited).hash


def test_a_second_sheet_of_rules_is_pointed_out_and_can_be_chosen(book, tmp_path, caplog):
    book.copy_worksheet(book["Rules"])["B2"] = "<= 7"
    assert saved(book, tmp_path).hash == rc.parse(POLICY).hash
    assert "sheet 'Rules', though another" in caplog.text
    assert "n <= 7" in read_decision_table(tmp_path / "t.xlsx", sheet="Rules Copy").to_text()


def test_a_merged_cell_holds_on_each_of_its_rows(book, tmp_path):
    book["Rules"].merge_cells("D2:D3")
    assert 'if n > 100 and job = "cook"' in saved(book, tmp_path).to_text()


def test_a_formula_with_no_saved_result_is_not_taken_for_an_empty_cell(book, tmp_path):
    book["Rules"]["B2"] = "=5"
    with pytest.raises(rc.DataError, match="cell B2: this formula"):
        saved(book, tmp_path)


def test_one_run_names_every_bad_cell(book, tmp_path):
    sheet = book["Rules"]
    sheet["B2"], sheet["I2"], sheet["J3"], sheet["F4"] = "<= five.", "aprove", "2 * x", "#NAME?"
    with pytest.raises(rc.ParseError, match="has 4 errors") as caught:
        saved(book, tmp_path)
    for place in ("B2 ", r"I2 .*Did you mean 'approve'", "J3 ", "F4 .*Format the cell as Text"):
        caught.match(f"sheet 'Rules', cell {place}")


@pytest.mark.parametrize(
    ("sheet", "address", "value", "message"),
    [
        ("Rules", "D1", "jb", "D1 .*Did you mean 'job'"),
        ("Rules", "C1", "n / x", "C1 "),
        ("Rules", "C1", "because", "K1 .*same header"),
        ("Rules", "I1", "verdict", "no header with a column 'decision'"),
        ("Rules", "I3", None, "I3: This rule has no decision"),
        ("Rules", "B3", "-", "A3 .*never apply"),
        ("Rules", "A3", "Low", "A3 .*Low"),
        ("Rules", "M2", "remark", "M2 .*no header"),
        ("Declarations", "A4", "input n: integer", "sheet 'Declarations', cell A4 "),
    ],
)
def test_faults_of_layout(book, tmp_path, sheet, address, value, message):
    book[sheet][address] = value
    with pytest.raises(rc.ModelError, match=message):
        saved(book, tmp_path)


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "cp932"), ("\t", "utf-16")])
def test_csv_as_spreadsheets_save_it(read, delimiter, encoding):
    rows = [["job", "n", "decision"], ["パート, cook", "1, 2, 3, 4", "approve"]]
    assert read(rows, delimiter=delimiter, encoding=encoding).hash == read(rows).hash


def test_a_file_that_is_cut_off_anywhere_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    write_decision_table(rc.parse(POLICY), path)
    content = path.read_bytes()
    for size in range(0, content.rindex(b"end"), 7):
        path.write_bytes(content[:size])
        with pytest.raises(rc.RulecraftError):
            read_decision_table(path)


@pytest.mark.parametrize(("header", "options"), [("then band", {}), ("band", {"target": "band"})])
def test_a_table_started_from_nothing(read, header, options):
    rows = [
        ["Monthly pay", "zip", "member", "since", header, "then fee"],
        ["< 10", "01, 02", "TRUE", "-", "low", "5"],
        ["10..20", "-", "-", "< 2020-01-01", "mid", ""],
        ["", "", "", "", "high", "0"],
    ]
    expected = """rulecraft 2
predict band: "low", "mid", "high"
output fee: number
input `Monthly pay`: number
input zip: text
input member: boolean
input since: date
if `Monthly pay` < 10 and zip in ("01", "02") and member = true then "low" with fee = 5
if 10 <= `Monthly pay` <= 20 and since < 2020-01-01 then "mid"
otherwise "high" with fee = 0
"""
    assert read(rows, head="", **options).hash == rc.parse(expected).hash


PIECES = [
    "not ", " or ", " and ", ",", "..", "(", ")", "[", "]", '"', "`", "<", "=", "-", "1", "m",
    "missing", "cook", "以上", "contains ", "\\", "#", "\n", "{", "2024-01-05", " ",
]  # fmt: skip


@given(
    st.sampled_from(["n", "job", "town", "day", "grade", "condition", "limit", "rule", "note"]),
    st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=1, max_size=20),
)
def test_any_cell_gives_a_rule_or_an_error_in_its_row(read, column, cells):
    rows = [["known", column, "decision"], *(["true", cell, "approve"] for cell in cells)]
    try:
        assert read(rows).n_rules == len(cells)
    except rc.ParseError as error:
        assert all(1 < each.line <= len(rows) for each in error.errors or [error])
