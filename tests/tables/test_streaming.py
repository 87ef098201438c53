"""Where batches end must never show in the result, and no file may cause a traceback."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecraft.errors import DataError, RulecraftError
from rulecraft.ir import Input
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.reading import open_for, stream

INPUTS = [Input("a", "number"), Input("b", "number"), Input("d", "date")]
NUMBERS = st.sampled_from(["1,234", "1.234", "7", "", "NA", "0.5", "2,5", "1.234.567", "1 000"])
DATES = st.sampled_from(["01/02/2024", "03/03/2024", "2024-05-06", "", "13/02/2024", "02/13/2024"])


def streamed(path, inputs):
    """The rows, or None if the file is refused."""
    try:
        with open_for(path, ReadOptions(), inputs) as table:
            batches = list(stream(table, inputs, [column.name for column in inputs]))
    except DataError:
        return None
    return [
        (number, typed, written)
        for batch in batches
        for number, typed, written in zip(
            batch.row_numbers, batch.data.to_pylist(), batch.cells.to_pylist(), strict=True
        )
    ]


def test_a_late_row_settles_the_first(tmp_path, batch_size):
    batch_size(1)
    path = tmp_path / "t.csv"
    path.write_text("a\tb\td\n" + "1,234\t1.234\t01/02/2024\n" * 30 + "2,5\t1\t02/13/2024\n")
    first = streamed(path, INPUTS)[0][1]
    assert (first["a"], first["b"], str(first["d"])) == (1.234, 1234, "2024-01-02")


@settings(max_examples=150)
@given(st.lists(st.tuples(NUMBERS, NUMBERS, DATES), max_size=4), st.sampled_from(";\t"))
def test_notations_do_not_depend_on_batches(tmp_path, batch_size, rows, delimiter):
    path = tmp_path / "t.csv"
    path.write_text("".join(delimiter.join(row) + "\n" for row in ["abd", *rows]))
    batch_size(1000)
    whole = streamed(path, INPUTS)
    batch_size(1)
    assert streamed(path, INPUTS) == whole


@settings(max_examples=100)
@given(
    st.lists(st.tuples(*[st.text('ab"あ,;\r\n ', min_size=1, max_size=8)] * 2), max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 4),
)
def test_quoted_cells_come_back_as_written(tmp_path, batch_size, rows, quoting, size):
    text, path = io.StringIO(), tmp_path / "t.csv"
    rows = [(f"r{number}", *row) for number, row in enumerate(rows)]
    csv.writer(text, quoting=quoting).writerows([("id", "p", "q"), *rows])
    path.write_bytes(text.getvalue().encode())
    batch_size(size)
    found = streamed(path, [Input("id", "text")])
    assert [tuple(written.values()) for _, _, written in found] == rows


@settings(max_examples=200)
@given(st.lists(st.sampled_from(['"', ",", ",", "\n", "\r\n", "\r", " ", "x", "1", "Total"])))
def test_any_text_reads_alike_in_any_batches(tmp_path, batch_size, pieces):
    path = tmp_path / "t.csv"
    path.write_bytes(("p,q\n" + "".join(pieces)).encode())
    inputs = [Input("p", "text"), Input("q", "text")]
    batch_size(1000)
    whole = streamed(path, inputs)
    batch_size(1)
    assert streamed(path, inputs) == whole


PIECES = [
    *(bytes([byte]) for byte in b'",;\t\n\r 0123.-/:%{}\0\xff'),
    *(
        text.encode()
        for text in ["a", "a,b\n", "NA", "true", "2024-01-02", "１", "年", "e9", "\ufeff"]
    ),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from([None, "number", "date"]))
def test_any_bytes_are_read_or_refused(read, pieces, kind):
    try:
        table = read(b"".join(pieces), kind and [Input("a", kind)])
    except RulecraftError as error:
        assert "t.csv" in str(error)
    else:
        assert len(table.data) == len(table.cells) == table.n_rows


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_a_fault_in_a_late_batch_has_its_own_row(read, batch_size, name):
    batch_size(2)
    cells = [*["1"] * 50, '"x"']
    lines = ["a", *cells] if name == "t.csv" else ["", *(f'{{"a": {cell}}}' for cell in cells)]
    with pytest.raises(DataError, match="row 52, column 'a': 'x'"):
        read("\n".join(lines), [Input("a", "number")], name=name)
