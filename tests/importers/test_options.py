"""`rc.compile` and its options."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulecraft as rc
from rulecraft.importers.scikit import trees as sklearn_trees
from rulecraft.importers.steps import FLOAT32
from tests.importers import test_lightgbm, test_xgboost
from tests.importers.agreement import TEXTS, assert_same_on_edges, fitted, seeds, table


def tree(X, y, **parameters):
    return DecisionTreeRegressor(random_state=0, **parameters).fit(X, y)


def test_rules_and_own_estimators():
    X, y = table(texts=object)
    model = rc.CARTClassifier(max_depth=3).fit(X, y)
    rules = rc.compile(model)
    assert rc.compile(rules) is rules
    assert rc.compile(model, X) == rules
    assert rc.compile(model, target="risk").ir.target.name == "risk"
    with pytest.raises(rc.ParameterError, match="rules already"):
        rc.compile(rules, X)
    with pytest.raises(rc.ModelError, match="CARTClassifier is not fitted"):
        rc.compile(rc.CARTClassifier())
    with pytest.raises(rc.UnsupportedError, match="NoneType is not a model"):
        rc.compile(None)


def test_no_library_is_imported_to_refuse_a_model():
    code = (
        "import sys, rulecraft as rc\n"
        "try: rc.compile(object())\n"
        "except rc.UnsupportedError: print({'sklearn', 'lightgbm', 'xgboost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "model", [DecisionTreeRegressor(max_depth=3), rc.CARTRegressor(max_depth=3)]
)
def test_data_names_and_types_the_columns_of_an_array(model):
    X, y = table(task="number")
    X["member"] = y > np.median(y)
    model.fit(X.to_numpy(float), y)
    assert [column.name for column in rc.compile(model).inputs] == ["x0", "x1", "x2", "x3"]
    rules = rc.compile(model, X.assign(price=y), target="price")
    assert [column.name for column in rules.inputs] == list(X.columns)
    assert "if member = false:" in rules.to_text()
    assert_same_on_edges(rules, model, X)
    with pytest.raises(rc.DataError, match="takes 4 columns, and the data has 5"):
        rc.compile(model, X.assign(price=y))


def test_data_may_have_more_columns_in_any_order():
    X, y = table(task="number")
    model = tree(X, y, max_depth=4)
    data = X.iloc[:, ::-1].assign(when=pd.Timestamp("2020-01-01", tz="UTC"), id="a")
    assert rc.compile(model, data) == rc.compile(model) == rc.compile(model, X.to_numpy())
    with pytest.raises(rc.DataError, match=r"no column 'income'\. Did you mean 'incomes'"):
        rc.compile(model, X.rename(columns={"income": "incomes"}))
    with pytest.raises(rc.DataError, match="'income' holds text"):
        rc.compile(model, X.assign(income="high"))


def test_data_catches_a_fold_that_is_one_double_off(monkeypatch):
    X, y = table(task="number")
    off = replace(FLOAT32, highest=lambda cuts: np.nextafter(FLOAT32.highest(cuts), np.inf))
    monkeypatch.setattr(sklearn_trees, "FLOAT32", off)
    with pytest.raises(rc.UnsupportedError, match="do not decide as the model does"):
        rc.compile(tree(X, y, max_depth=2), X)


def test_data_catches_what_rules_cannot_see():
    X = pd.DataFrame({"job": pd.Series(["a", "a", "b", np.nan], dtype=object)})
    encoder = OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(SimpleImputer(strategy="constant"), encoder, DecisionTreeRegressor())
    model.fit(X, [0, 0, 1, 9])
    with pytest.raises(rc.UnsupportedError, match=r"In row 3 .* None beside NaN"):
        rc.compile(model, X.where(X.notna(), None))


def test_classes_name_a_boosters_labels():
    X, y = table()
    booster = fitted(test_xgboost.make("binary"), X, y).get_booster()
    rules = rc.compile(booster, X, classes=["good", "bad"])
    assert (rules.predict(X) == "bad").tolist() == (rc.compile(booster).predict(X) == 1).tolist()
    with pytest.raises(rc.ParameterError, match="3 labels, and the model has 2"):
        rc.compile(booster, classes="abc")


@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
@settings(max_examples=5)
@given(seeds, st.booleans(), st.booleans())
def test_dummies_become_their_columns_again(library, seed, drop_first, dummy_na):
    X, y = table(seed, "number", texts=object)
    X["job_years"], X["floor"] = y.round(), y.astype(int) % 3
    wide = pd.get_dummies(X, columns=[*TEXTS, "floor"], drop_first=drop_first, dummy_na=dummy_na)
    maker = {"lightgbm": test_lightgbm.make, "xgboost": test_xgboost.make}.get(library)
    model = fitted(maker("number"), wide, y) if maker else tree(wide, y, max_depth=5)
    rules = rc.compile(model, X, dummies=True)
    assert {column.name for column in rules.inputs} == set(X.columns)
    np.testing.assert_allclose(rules.predict(X), model.predict(wide), 1e-5)
    assert_same_on_edges(rules, model, X)


def test_dummies_without_data():
    X, y = table(task="number", texts=object)
    wide = pd.get_dummies(X)
    model = tree(wide, y)
    assert rc.compile(model, dummies=TEXTS).predict(X).tolist() == model.predict(wide).tolist()
    with pytest.raises(rc.ParameterError, match="needs data"):
        rc.compile(model, dummies=True)
    with pytest.raises(rc.ParameterError, match="dummies names 'jobs'"):
        rc.compile(model, dummies=["jobs"])
    with pytest.raises(rc.UnsupportedError, match="'part_time' of 'job' is uncertain"):
        rc.compile(fitted(test_lightgbm.make("number"), wide, y), dummies=TEXTS)


@pytest.mark.parametrize("place", [0, 3])
def test_a_column_that_only_looks_like_a_dummy(place):
    X, y = table(task="number", texts=object)
    X.insert(place, "job_years", y.round())
    wide = pd.get_dummies(X)
    model = tree(wide, y)
    with pytest.raises(rc.UnsupportedError, match="dummies as a mapping"):
        rc.compile(model, dummies=TEXTS)
    rules = rc.compile(model, dummies={name: X[name].dropna().unique() for name in TEXTS})
    assert rules.predict(X).tolist() == model.predict(wide).tolist()


@settings(max_examples=10)
@given(seeds, st.sampled_from([test_lightgbm.make, test_xgboost.make]))
def test_rounding_moves_no_row(seed, make):
    X, y = table(seed, "number")
    model = fitted(make_pipeline(StandardScaler(), make("number")), X, y)
    exact, rounded = rc.compile(model), rc.compile(model, round_to=X)
    assert rounded.predict(X).tolist() == exact.predict(X).tolist()
    assert "Thresholds were rounded to 150 rows" in rounded.to_text()
    assert "rounded" not in exact.to_text()


@pytest.mark.parametrize(
    ("low", "high", "test"),
    [
        (97.4, 97.6, "x <= 97.5"),
        (1.9, 3.0, "x <= 2"),
        (80.0, 130.0, "x <= 100"),
        (-0.3, 0.4, "x <= 0"),
        (0.00121, 0.00129, "x <= 0.00125"),
        (0.26, 0.3, "x < 0.3"),
        (-7e20, -5.5e20, "x <= -6e+20"),
    ],
)
def test_rounding_takes_the_shortest_decimal(low, high, test):
    X = pd.DataFrame({"x": [low, high]})
    rules = rc.compile(DecisionTreeClassifier().fit(X, [0, 1]), round_to=X)
    assert f"if {test} then 0" in rules.to_text()


def test_rounding_leaves_numeric_categories_alone():
    X = pd.DataFrame({"code": [101.5, 257.25, 999.0]})
    model = make_pipeline(OneHotEncoder(), DecisionTreeRegressor()).fit(X, [1, 2, 3])
    assert rc.compile(model, round_to=X) == rc.compile(model)


def test_every_row_of_large_data_is_compared(monkeypatch):
    X, y = table(task="number", n=5000, gaps=False)
    model = tree(X, y, max_depth=1)
    predict, odd = model.predict, X["income"][4001]
    monkeypatch.setattr(model, "predict", lambda X: predict(X) + (X["income"] == odd).to_numpy())
    for data in (X, X.to_dict("records")):
        with pytest.raises(rc.UnsupportedError, match="do not decide as the model does"):
            rc.compile(model, data)
