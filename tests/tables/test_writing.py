import csv
import gzip

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulecraft.errors import DataError, LimitError, ParameterError
from rulecraft.tables import writing
from rulecraft.tables.writing import write_batches, write_table

FORMULAS = ["=1+1", "=A1", "+A1", "-SUM(A1)", "@SUM(1)", "\t=A1", "＝A1", "-2+3+cmd|' /C calc'!A0"]
HARMLESS = [
    "-1",
    "+1.5",
    "-1e-07",
    "-inf",
    "+81 3-1234-5678",
    "+1 (555) 010-1234 x12",
    "+",
    "-",
    "a=b",
]


def rows_of(path, opener=open, delimiter=","):
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


@given(st.lists(st.tuples(st.text(), st.floats(allow_nan=False)), min_size=1))
def test_text_and_doubles_read_back_exactly(tmp_path, rows):
    texts, numbers = zip(*rows, strict=True)
    write_table(pa.table({'a,"b"': texts, "x": numbers}), tmp_path / "o.csv", verbatim=True)
    header, *found = rows_of(tmp_path / "o.csv")
    assert header == ['a,"b"', "x"]
    assert [(text, float(number)) for text, number in found] == rows


@pytest.mark.parametrize("coded", [False, True])
def test_formulas_are_escaped_and_nothing_else(tmp_path, caplog, coded):
    cells = pa.array([*FORMULAS, *HARMLESS, "=A1"])
    write_table(
        pa.table({"=B2": cells.dictionary_encode() if coded else cells}), tmp_path / "o.csv"
    )
    expected = ["'=B2", *("'" + cell for cell in FORMULAS), *HARMLESS, "'=A1"]
    assert [row[0] for row in rows_of(tmp_path / "o.csv")] == expected
    assert f"before {len(FORMULAS) + 2} cells" in caplog.text


def test_a_missing_value_keeps_its_row(tmp_path):
    write_table(pa.table({"a": ["x", None]}), tmp_path / "o.csv")
    assert rows_of(tmp_path / "o.csv") == [["a"], ["x"], [""]]


def test_the_extension_names_the_format(tmp_path):
    table = pa.table({"a": pa.array(["=x", None]).dictionary_encode(), "b": [1, 2]})
    for name in ("o.TSV", "o.csv.gz", "o.parquet"):
        write_table(table, tmp_path / name)
    rows = [["a", "b"], ["'=x", "1"], ["", "2"]]
    assert rows_of(tmp_path / "o.TSV", delimiter="\t") == rows
    assert rows_of(tmp_path / "o.csv.gz", gzip.open) == rows
    assert pyarrow.parquet.read_table(tmp_path / "o.parquet").to_pydict() == table.to_pydict()
    with pytest.raises(ParameterError, match=r"Use \.csv"):
        write_table(table, tmp_path / "o.xls")


def test_a_workbook_has_text_cells_and_exact_doubles(tmp_path):
    texts = ["=1+1", "00123", "https://example.org", "<r><t>&</r>"]
    write_table(pa.table({"a": texts, "p": [0.1 + 0.2] * 4}), tmp_path / "o.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "o.xlsx").active.rows
    assert [(a.value, a.data_type, p.value) for a, p in rows] == [
        (t, "s", 0.1 + 0.2) for t in texts
    ]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(LimitError, match="characters"):
        write_table(pa.table({"a": ["x" * 40_000]}), tmp_path / "o.xlsx")
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    with pytest.raises(LimitError, match="at most 3 rows"):
        write_table(pa.table({"a": [1, 2, 3]}), tmp_path / "o.xlsx")


@pytest.mark.parametrize("name", ["o.csv", "o.csv.gz", "o.parquet", "o.xlsx"])
@pytest.mark.parametrize("failure", [DataError, KeyboardInterrupt])
def test_a_failure_leaves_the_earlier_file(tmp_path, name, failure):
    def batches():
        yield from [pa.table({"a": ["x"]})] * 9
        raise failure

    (tmp_path / name).write_text("earlier")
    with pytest.raises(failure):
        write_batches(batches(), tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "earlier")]
