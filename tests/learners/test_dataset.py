from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulecraft as rc
from rulecraft.learners import building
from rulecraft.learners.dataset import make_dataset

X = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    ("y", "classes", "codes"),
    [
        (["b", "a", "b"], ("a", "b"), [1, 0, 1]),
        (np.array(["1", "01", "1"]), ("01", "1"), [1, 0, 1]),
        ([7, -2, 7], (-2, 7), [1, 0, 1]),
        (np.array([255, 0, 3], np.uint8), (0, 3, 255), [2, 0, 1]),
        ([2**62 + 1, 2**62, 2**62], (2**62, 2**62 + 1), [1, 0, 0]),
        (np.array([2.0, 1.0, 2.0]), (1, 2), [1, 0, 1]),
        ([True, False, True], (False, True), [1, 0, 1]),
        (pd.Series([True, False, True], dtype="boolean"), (False, True), [1, 0, 1]),
        (pd.Series([5, 4, 5], dtype="int64[pyarrow]"), (4, 5), [1, 0, 1]),
        (pd.Categorical(["a", "z", "a"], ["z", "unused", "a"]), ("a", "z"), [0, 1, 0]),
        (pl.Series(["a", "z", "a"], dtype=pl.Enum(["z", "a"])), ("a", "z"), [0, 1, 0]),
        (pl.Series(["z", "a", "z"], dtype=pl.Categorical), ("a", "z"), [1, 0, 1]),
        (pa.array(["z", "a", "z"]), ("a", "z"), [1, 0, 1]),
    ],
)
def test_labels_keep_their_type_and_are_sorted(y, classes, codes):
    data = make_dataset(X, y, classify=True)
    assert data.target.classes == classes
    assert list(map(type, data.target.classes)) == list(map(type, classes))
    assert data.y.tolist() == codes
    assert data.labels.tolist() == list(classes)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", 1, "b"], "mixes labels"),
        ([True, 1, False], "mixes booleans and numbers"),
        (pd.to_datetime(["2020-01-01"] * 3), "Unknown label type"),
        ([{}, {}, {}], "cannot be labels"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "missing .* row 1 "),
        (np.zeros((3, 2)), "one value a row"),
        ("abc", "one value a row"),
    ],
)
def test_what_cannot_be_labels_is_refused(y, message):
    with pytest.raises(rc.DataError, match=message):
        make_dataset(X, y, classify=True)


def test_the_target_is_named_after_its_series():
    named = [pd.Series([1, 2, 3], name="価格"), pl.Series("価格", [1, 2, 3]), [1, 2, Decimal(3)]]
    assert [make_dataset(X, y, classify=False).target.name for y in named] == ["価格", "価格", "y"]


def test_arrays_of_doubles_are_not_copied():
    y, weights = np.arange(3.0), np.ones(3)
    data = make_dataset(X, y, classify=False, sample_weight=weights)
    assert np.shares_memory(data.columns[1], X)
    assert np.shares_memory(data.y, y)
    assert np.shares_memory(data.weights, weights)


def test_class_weights_multiply_and_weightless_rows_go():
    data = make_dataset(X, ["a", "a", "b"], classify=True, sample_weight=[1, 2, 1])
    assert data.weighted("balanced").weights == pytest.approx([2 / 3, 4 / 3, 2])
    kept = data.weighted({"a": 0, "b": 5})
    assert (kept.weights.tolist(), kept.columns[0].tolist(), kept.n_classes) == ([5], [4], 2)
    with pytest.raises(rc.ParameterError, match="'c', which is not among the classes"):
        data.weighted({"c": 2})


def test_more_classes_than_the_limit_are_refused():
    rows = np.arange(20_000)
    assert make_dataset(rows[:, None], rows % 1000, classify=True).n_classes == 1000
    with pytest.raises(rc.LimitError, match="2,000 classes, and the limit is 1,000"):
        make_dataset(rows[:, None], rows % 2000, classify=True)


@pytest.mark.parametrize("kind", [rc.CARTClassifier, rc.ID3Classifier, rc.RandomForestClassifier])
def test_too_many_probabilities_are_refused(kind, monkeypatch):
    monkeypatch.setattr(building, "MOST_LEAF_VALUES", 2_000)
    rows = np.arange(100)
    with pytest.raises(rc.LimitError, match="with 50 classes each pass the limit"):
        kind().fit(rows[:, None], rows // 2)
