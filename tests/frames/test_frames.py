import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from rulecraft.errors import DataError
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import (
    Encoder,
    empty_columns,
    encode_columns,
    learn_columns,
    row_values,
)
from rulecraft.ir import Input

NAN = np.nan
COLUMNS = {
    "amount": [1.5, None, -2.0],
    "count": [3, 4, None],
    "job": ["看護師", "", None],
    "flag": [True, None, False],
    "day": [date(1970, 1, 2), None, date(1969, 12, 31)],
}
INPUTS = (
    Input("amount", "number"),
    Input("count", "number"),
    Input("job", "text", ("", "看護師")),
    Input("flag", "boolean"),
    Input("day", "date"),
)
ENCODED = [[1.5, NAN, -2], [3, 4, NAN], [1, 0, NAN], [1, NAN, 0], [1, NAN, -1]]


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def in_chunks(table):
    return pa.concat_tables([table[:1], table[1:1], table[1:]])


CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype("category"),
    "pandas times": lambda columns: pa.table(columns).to_pandas(date_as_object=False),
    "Polars": pl.DataFrame,
    "Polars categories": lambda columns: pl.DataFrame(columns).cast({pl.String: pl.Categorical}),
    "Arrow": pa.table,
    "Arrow batch": pa.record_batch,
    "Arrow chunks": lambda columns: in_chunks(pa.table(columns)),
    "Arrow dictionaries": lambda columns: in_chunks(
        pa.table({name: pa.array(cells).dictionary_encode() for name, cells in columns.items()})
    ),
    "mappings": records,
    "pandas rows": lambda columns: [row for _, row in pd.DataFrame(columns).iterrows()],
    "named tuples": lambda columns: list(pd.DataFrame(columns).itertuples(index=False)),
    "mapping of columns": dict,
}


def encoded(X, *inputs):
    return list(encode_columns(X, inputs).columns.values())


@pytest.mark.parametrize("times", [1, 2000])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_means_the_same(container, times):
    columns = {name: cells * times for name, cells in COLUMNS.items()}
    X = CONTAINERS[container](columns)
    inputs, learned = learn_columns(X)
    assert inputs == INPUTS
    np.testing.assert_array_equal(learned, np.tile(ENCODED, times))
    np.testing.assert_array_equal(encoded(X, *INPUTS[::-1]), learned[::-1])
    assert row_values(X, INPUTS) == records(columns)


ROWS = [list(row.values()) for row in records(COLUMNS)]


@pytest.mark.parametrize("X", [ROWS, np.array(ROWS, object), pd.DataFrame(ROWS)])
def test_columns_without_names_go_by_position_at_full_width(X):
    assert [column.name for column in learn_columns(X)[0]] == ["x0", "x1", "x2", "x3", "x4"]
    found = encode_columns(X, INPUTS, needed={"job"})
    assert (found.n_rows, list(found.columns)) == (3, ["job"])
    np.testing.assert_array_equal(found.columns["job"], ENCODED[2])
    with pytest.raises(DataError, match=r"X has 5 features, .* expecting 4"):
        encode_columns(X, INPUTS[:4], needed={"amount"})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_not_copied(dtype):
    X = np.ones((4, 3), dtype)
    assert all(np.shares_memory(column, X) for column in learn_columns(X)[1])


def test_a_list_of_rows_keeps_its_booleans():
    assert [column.type for column in learn_columns([[1.5, True]])[0]] == ["number", "boolean"]


def test_a_mapping_of_values_is_one_row():
    assert row_values(records(COLUMNS)[0], INPUTS) == records(COLUMNS)[:1]


def test_masked_cells_are_missing():
    X = np.ma.masked_equal([[1, 9], [9, 2]], 9)
    np.testing.assert_array_equal(learn_columns(X)[1], [[1, NAN], [NAN, 2]])


TEXT_CONTAINERS = [
    lambda cells: pd.DataFrame({"x": cells}, dtype=object),
    lambda cells: pd.DataFrame({"x": cells}, dtype="string[python]"),
    lambda cells: pd.DataFrame({"x": cells}, dtype="string[pyarrow]"),
    lambda cells: pl.DataFrame({"x": cells}, schema={"x": pl.String}),
    lambda cells: in_chunks(pa.table({"x": pa.array(cells, pa.string())})),
    lambda cells: pa.table({"x": pa.array(["skipped", *cells], pa.large_string())})[1:],
]
LONG = "a long text that differs only in the middle"
similar_texts = st.sampled_from(["", "a", "A", "a\0", "a\0b", "は", LONG, LONG.replace("y", "i")])


@given(
    st.lists(similar_texts | st.text(max_size=20) | st.none(), min_size=1, max_size=30),
    st.lists(similar_texts, unique=True),
    st.sampled_from([1, 40, 3000]),
)
def test_text_is_compared_exactly(cells, levels, times):
    codes = [NAN if c is None else levels.index(c) if c in levels else len(levels) for c in cells]
    for container in TEXT_CONTAINERS:
        X = container(cells * times)
        [found] = encoded(X, Input("x", "text", tuple(levels)))
        np.testing.assert_array_equal(found, codes * times)
        assert learn_columns(X)[0][0].levels == tuple(sorted(set(cells) - {None}))


def test_a_categorical_dtype_orders_the_levels():
    order = ["low", "mid", "high"]
    for X, ordered in (
        (pd.DataFrame({"x": pd.Categorical(["high", "low"], order)}), False),
        (pd.DataFrame({"x": pd.Categorical(["high", "low"], order, ordered=True)}), True),
        (pl.DataFrame({"x": pl.Series(["high", "low"], dtype=pl.Enum(order))}), True),
    ):
        assert learn_columns(X)[0] == (Input("x", "text", tuple(order), ordered=ordered),)


def test_a_categorical_of_numbers_is_a_number():
    inputs, [column] = learn_columns(pd.DataFrame({"x": pd.Categorical([30, 10, None])}))
    assert inputs == (Input("x", "number"),)
    np.testing.assert_array_equal(column, [30, 10, NAN])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_decimals_become_the_nearest_double(frame):
    cells = [Decimal("405.488664"), Decimal("0.1"), Decimal("123456789012345678.123456"), None]
    expected = [405.488664, 0.1, 123456789012345678.123456, NAN]
    np.testing.assert_array_equal(encoded(frame({"x": cells}), Input("x", "number")), [expected])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, records])
@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("boolean", [0, 1, None], [0, 1, NAN]),
        ("number", [True, False, None], [1, 0, NAN]),
        ("number", [2**53 + 1, -1], [2.0**53, -1]),
        ("date", ["1970-01-03", "1969-12-31 23:59:59", None], [2, -1, NAN]),
        ("date", [datetime(1970, 1, 3, 23), datetime(1969, 12, 31, 1), None], [2, -1, NAN]),
    ],
)
def test_accepts(frame, kind, cells, expected):
    np.testing.assert_array_equal(encoded(frame({"x": cells}), Input("x", kind)), [expected])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, records])
@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("number", "1.5", r"holds '1\.5' in row 1 .* a number belongs"),
        ("number", date(2020, 1, 1), "holds 2020-01-01 in row 1 .* a number belongs"),
        ("text", 7, "holds 7.* in row 1 .* text belongs"),
        ("text", True, "holds True in row 1 .* text belongs"),
        ("boolean", 2, "holds 2.* in row 1"),
        ("boolean", "true", "holds 'true' in row 1"),
        ("date", 20200101, "a date belongs"),
        ("date", "01/02/2020", "must look like 2024-12-31"),
        ("date", datetime(2020, 1, 1, tzinfo=UTC), "in row 1 .* time zone"),
        ("date", "2020-01-01T00:00+09:00", "time zone"),
        ("text", b"a", "must be a string"),
    ],
)
def test_refuses(frame, kind, value, message):
    for convert in encode_columns, row_values:
        with pytest.raises(DataError, match=f"Column 'x' .*{message}"):
            convert(frame({"x": [None, value]}), [Input("x", kind)])


@pytest.mark.parametrize("kind", ["number", "text", "boolean", "date"])
def test_an_all_missing_column_fits_any_input(kind):
    dtypes = [float, object, "Int8", "boolean", "string", "category", "M8[s]", "m8[s]"]
    columns = [pd.Series([None] * 40, dtype=dtype) for dtype in [*dtypes, "datetime64[s, UTC]"]]
    frames = [column.to_frame("x") for column in columns]
    for X in [*frames, pl.DataFrame({"x": [None] * 40}), pa.table({"x": pa.nulls(40)})]:
        np.testing.assert_array_equal(encoded(X, Input("x", kind)), [[NAN] * 40])
        assert np.isnan(learn_columns(X)[1]).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [([1, 2.5, "n/a", 4], "'n/a' in row 2"), (["a", "b", "b", 4], "4 in row 3")],
)
def test_learning_names_the_stray_value_in_a_mixed_column(cells, message):
    with pytest.raises(DataError, match=message):
        learn_columns(pd.DataFrame({"x": cells}))


def test_an_unused_category_of_the_wrong_type_does_no_harm():
    X = pd.DataFrame({"x": pd.Categorical([1], [1, "n/a"])})
    assert row_values(X, [Input("x", "number")]) == [{"x": 1.0}]


def test_a_missing_column_is_named_with_the_nearest_match():
    X = pd.DataFrame(COLUMNS).rename(columns={"amount": "Amount "}).drop(columns="day")
    with pytest.raises(DataError, match=r"no column 'amount'. Did you mean 'Amount '\? .* 'day'"):
        encode_columns(X, INPUTS)
    assert list(encode_columns(X, INPUTS, needed=["job"]).columns) == ["job"]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' is repeated"),
        (pa.table([[1], [2]], names=["a", "a"]), "'a' is repeated"),
        (sparse.csr_matrix(np.eye(2)), "sparse"),
        (sparse.dok_array(np.eye(2)), "sparse"),
        (pd.DataFrame({"a": pd.arrays.SparseArray([1.0])}), "'a' is sparse"),
        (np.ones((2, 2), complex), "Complex"),
        (pd.DataFrame({"a": [1j]}), "holds 1j"),
        (np.ones(3), "1-D"),
        ([1.0, 2.0], "Reshape your data"),
        ([[1, 2], [3]], "Row 1 .* has 1 values"),
        ([{"a": 1}, {"b": 1}], "Row 1 .* no key 'a'"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (np.array([["12000-01-01"]], "M8[D]"), "years 1 to 9999"),
        (pl.DataFrame({"a": [1]}).lazy(), "not a LazyFrame"),
        ("data.csv", "not a str"),
    ],
)
def test_refuses_what_is_no_table(X, message):
    with pytest.raises(DataError, match=message):
        learn_columns(X)


def test_an_array_needs_no_frame_library():
    code = (
        "import sys, numpy; from rulecraft.frames.encoding import learn_columns\n"
        "learn_columns(numpy.eye(2)); sys.exit('pandas' in sys.modules or 'pyarrow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


STATED = (
    Input("n", "number", missing=("NA", -999.0), spellings=(("1,000", 1000.0),)),
    Input("t", "text", ("a", "b"), missing=("", "NA"), spellings=((" a", "a"),)),
    Input("member", "text", ("No", "Yes")),
    Input("flag", "boolean", spellings=(("Y", True), ("N", False))),
    Input("day", "date", missing=(date.max,), spellings=(("2/1/70", date(1970, 1, 2)),)),
)


@pytest.mark.parametrize("times", [1, 20])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_is_read_as_the_inputs_state(container, times):
    columns = {
        "n": ["NA", "-999", "1,000", " 2.5"],
        "t": ["", "NA", " a", "b"],
        "member": [True, False, None, True],
        "flag": ["Y", "N", None, "Y"],
        "day": ["9999-12-31", "2/1/70", " 1970-01-01", None],
    }
    X = CONTAINERS[container]({name: cells * times for name, cells in columns.items()})
    read = [[NAN, NAN, 1000, 2.5], [NAN, NAN, 0, 1], [1, 0, NAN, 1], [1, 0, NAN, 1]]
    np.testing.assert_array_equal(encoded(X, *STATED), np.tile([*read, [NAN, 1, 0, NAN]], times))
    assert list(row_values(X, STATED)[1].values()) == [None, None, "No", False, date(1970, 1, 2)]


def test_a_marker_is_missing_in_a_plain_matrix_too():
    encoder, X = Encoder(STATED[:1]), open_container(np.array([[-999.0], [1]]))
    assert encoder.whole_matrix(X) is None
    np.testing.assert_array_equal(encoder.encode(X).columns["n"], [NAN, 1])


def test_unlisted_text_among_numbers_is_still_refused():
    with pytest.raises(DataError, match="Column 'n' holds '2,000'"):
        encoded({"n": ["2,000"]}, STATED[0])


def test_text_as_read_keeps_unseen_values():
    codes, texts = Encoder(STATED, ["t"]).texts(open_container({"t": [" a", "NA", "z"]}), "t")
    assert [texts[code] for code in codes] == ["a", None, "z"]


def test_empty_columns_are_listed():
    assert empty_columns({"n": [-999, None], "t": ["a", ""]}, STATED[:2]) == ["n"]


def test_a_name_with_stray_spaces_is_found_unless_two_compete():
    assert row_values({" t": ["a"]}, STATED[1:2]) == [{"t": "a"}]
    with pytest.raises(DataError, match="no column 't'"):
        row_values({" t": ["a"], "t ": ["b"]}, STATED[1:2])


class ArrayFrame:
    columns = ("b", "a")

    def __array__(self, dtype=None, copy=None):
        return np.array([[1.0, 2.0]])


class ArrowFrame:
    columns = ("b", "a")

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table({"b": [1], "a": [2]}).__arrow_c_stream__()


@pytest.mark.parametrize("frame", [ArrayFrame, ArrowFrame])
def test_a_frame_of_another_library_is_matched_by_name(frame):
    assert row_values(frame(), [Input("a", "number"), Input("b", "number")]) == [{"a": 2, "b": 1}]


def test_the_private_hooks_of_pandas_still_spare_the_copies():
    values = np.ones((3, 2))
    container = open_container(pd.DataFrame(values, columns=["a", "b"], copy=False))
    assert np.shares_memory(container.matrix(), values)
    assert np.shares_memory(container.column(1).values, values)
    assert open_container(pd.DataFrame({"a": [1.0], "b": [1]})).matrix() is None
