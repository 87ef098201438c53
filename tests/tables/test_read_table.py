"""`rc.read_table`: the commands' reader, for Python."""

import pandas as pd
import pytest

import rulecraft as rc
from rulecraft import read_table

MESSY = "Loans\n\nzip;n;kg;day;ok;job\n01;1;1,5 kg;25.1.2024;true;cook\n02;2;-9;;;NA\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.csv").write_bytes(MESSY.encode("utf-16"))
    return tmp_path / "t.csv"


def test_each_type_gets_its_usual_dtype(path):
    expected = pd.DataFrame(
        {
            "zip": ["01", "02"],
            "n": [1, 2],
            "kg": [1.5, None],
            "day": pd.array(["2024-01-25", None], "datetime64[s]"),
            "ok": pd.array([True, None], "boolean"),
            "job": ["cook", None],
        }
    )
    found = read_table(path, encoding="utf-16", units="kg", missing=[-9])
    pd.testing.assert_frame_equal(found, expected)


def test_rules_give_their_inputs_types(path):
    rules = rc.parse('rulecraft 1\npredict y: 0, 1\ninput n: text\nif n = "1" then 1\notherwise 0')
    frame = read_table(path, rules, encoding="utf-16", types={"kg": "text"})
    assert rules.predict(frame).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encodng": "cp932"}, "Did you mean 'encoding'"),
        ({"decimal": ","}, "'point' or 'comma'"),
        ({"types": {"n": "int"}}, "the types are number"),
        ({"skip_rows": 0}, "not a row number"),
        ({"keep_na": "no"}, "True or False"),
        ({"no_header": True, "header_row": 1}, "contradict"),
    ],
)
def test_bad_options_are_named(path, options, message):
    with pytest.raises(rc.ParameterError, match=message):
        read_table(path, **options)
