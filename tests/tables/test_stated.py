"""What a training file's inputs state about its cells, and reading by such statements."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet
import pytest

from rulecraft.errors import DataError
from rulecraft.ir import Input
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.training import Roles, read_training

JAN_5, SEP_5 = date(2024, 1, 5), date(2024, 9, 5)


@pytest.fixture
def trained(tmp_path):
    def train(cells, **options):
        path = tmp_path / "train.csv"
        rows = (f'"{cell}",{"ab"[at % 2]}\n' for at, cell in enumerate(cells * 10))
        path.write_text("x,y\n" + "".join(rows), "utf-8")
        return read_training(path, ReadOptions(**options), Roles("y")), path

    return train


@pytest.mark.parametrize(
    ("cells", "options", "missing", "spellings"),
    [
        (["cook", "clerk"], {}, (), {}),
        (["1.5", "-2e3"], {}, (), {}),
        (["TRUE", "false"], {}, (), {}),
        (["2024-01-05", "2024-09-05 10:00"], {}, (), {}),
        (["cook", "", "NA", " NA", " "], {}, ("", " ", " NA", "NA"), {}),
        (["cook", "NA"], {"keep_na": True}, (), {}),
        (["none", "None"], {}, ("None",), {}),
        ([" cook", "clerk\u3000"], {}, (), {" cook": "cook", "clerk\u3000": "clerk"}),
        (["パート"] * 10 + ["ﾊﾟｰﾄ"], {}, (), {"ﾊﾟｰﾄ": "パート"}),
        (["1", "?", ""], {}, ("", "?"), {}),
        (["1", "-999", "-999.0"], {"missing": ("-999",)}, (-999.0,), {}),
        (["1,234.50", "7"], {}, (), {"1,234.50": 1234.5}),
        ([f"{n},000.5" for n in range(1, 20)], {}, (), {}),
        (["1.234", "0,5"], {}, (), {"1.234": 1234.0, "0,5": 0.5}),
        ([" 1", " 2"], {}, (), {" 1": 1.0}),
        (["2024/1/5", "2024/9/5"], {}, (), {"2024/1/5": JAN_5, "2024/9/5": SEP_5}),
        (["2024-01-05", "9999-12-31"], {"missing": ("9999-12-31",)}, (date.max,), {}),
        (["TRUE", "FALSE", "NA"], {}, ("NA",), {"FALSE": False, "TRUE": True}),
    ],
)
def test_an_input_lists_just_what_the_file_showed(
    trained, read, cells, options, missing, spellings
):
    training, path = trained(cells, **options)
    [column] = training.inputs
    assert (column.missing, dict(column.spellings)) == (missing, spellings)
    # With that, the file reads the same with no options, and with nothing left to point out.
    again = read(None, [column], name=path.name)
    assert (again.data["x"].to_pylist(), again.folds) == (training.data["x"].to_pylist(), ())


def test_points_that_mark_thousands_are_pointed_out(trained, caplog):
    trained(["3.750", "12"], decimal="comma")
    assert "the point in '3.750' marks thousands" in caplog.text


def test_names_that_a_database_would_confuse_are_pointed_out(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("n,N,y\n1,2,a\n")
    read_training(tmp_path / "t.csv", ReadOptions(), Roles("y"))
    assert "'n' and 'N' differ only in case" in caplog.text
    for roles in (Roles("y", ignore=["n"]), Roles("n")):
        with pytest.raises(DataError, match="SQL would read the wrong one"):
            read_training(tmp_path / "t.csv", ReadOptions(), roles)
    read_training(tmp_path / "t.csv", ReadOptions(), Roles("n", ignore=["N"]))


def test_parquet_has_its_own_null_and_lists_nothing(tmp_path):
    table = pa.table({"x": ["NA", "", None, " a"] * 5, "y": [1, 2] * 10})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    [column] = read_training(tmp_path / "t.parquet", ReadOptions(), Roles("y")).inputs
    assert column == Input("x", "text", ("NA", "", " a"))


def test_na_in_a_target_is_missing_unless_kept(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,y\n" + "1,a\n2,NA\n" * 5)
    with pytest.raises(DataError, match=r"'NA' is a missing target.*--skip-unlabelled.*--keep-na"):
        read_training(path, ReadOptions(), Roles("y"))
    assert set(read_training(path, ReadOptions(), Roles("y", skip_unlabelled=True)).labels) == {"a"}
    assert set(read_training(path, ReadOptions(keep_na=True), Roles("y")).labels) == {"a", "NA"}


def test_statements_written_by_hand(read):
    inputs = [
        Input("n", "number", missing=(-1.0, "unknown"), spellings=(("none", 0.0),)),
        Input("t", "text", ("a", "b"), missing=("?",), spellings=(("NA", "b"),)),
    ]
    table = read("n,t\n-1.0,?\nunknown,NA\nnone, a\n", inputs)
    assert table.data.to_pydict() == {"n": [None, None, 0], "t": [None, "b", "a"]}


def test_booleans_stand_for_yes_and_no(read, tmp_path):
    member = Input("x", "text", ("no", "yes"))
    assert read("x\ntrue\nFALSE\n", [member]).data["x"].to_pylist() == ["yes", "no"]
    pyarrow.parquet.write_table(pa.table({"x": [True, None]}), tmp_path / "t.parquet")
    assert read(None, [member], name="t.parquet").data["x"].to_pylist() == ["yes", None]
    with pytest.raises(DataError, match="column 'x': 'true' is a boolean"):
        read(None, [Input("x", "text", ("cook",))], name="t.parquet")
