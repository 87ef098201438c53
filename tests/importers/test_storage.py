"""Where a library's answer depends on the dtype, the rules give that answer or refuse the dtype."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulecraft as rc
from tests.importers import test_lightgbm, test_xgboost
from tests.importers.agreement import assert_same_on_data, fitted, table


@pytest.fixture(scope="module")
def scaled():
    X, y = table(n=1000, dtype=np.float32)
    model = make_pipeline(StandardScaler(), test_xgboost.make("binary", n_estimators=20))
    return fitted(model, X, y), X


def test_a_scaler_without_data_refuses_float32(scaled, tmp_path):
    model, X = scaled
    assert np.abs(model.predict_proba(X) - model.predict_proba(X.astype(float))).max() > 0.01
    rules = rc.compile(model)
    assert "rulecraft 1\n" in rules.to_text()
    rules.save(tmp_path / "m.json")
    for loaded in (rules, rc.parse(rules.to_text()), rc.load(tmp_path / "m.json")):
        for single in (X, X.to_numpy(), pl.from_pandas(X), pa.Table.from_pandas(X)):
            with pytest.raises(rc.DataError, match=r"'income' is float.*import the model again"):
                loaded.predict(single)
        assert_same_on_data(loaded, model, X.astype(float), 1e-5)


def test_with_data_the_rules_follow_float32(scaled):
    model, X = scaled
    assert_same_on_data(rc.compile(model, X), model, X, 1e-5)
    mixed = X.astype({"balance": float})  # Beside a double, the library computes in doubles.
    assert_same_on_data(rc.compile(model, mixed), model, mixed, 1e-5)


def test_a_bare_model_takes_any_dtype(scaled):
    X, y = scaled[1], table(n=1000)[1]
    model = fitted(test_xgboost.make("binary"), X, y)
    assert_same_on_data(rc.compile(model), model, X, 1e-5)


def test_lightgbm_on_large_integers():
    X = 2**26 + np.random.default_rng(0).integers(0, 200, (500, 2))
    model = fitted(test_lightgbm.make("binary"), X, X.sum(axis=1) % 16 > 7)
    assert_same_on_data(rc.compile(model, X), model, X)
    rules = rc.compile(model)
    with pytest.raises(rc.DataError, match="large integers"):
        rules.predict(X)
    assert_same_on_data(rules, model, X.astype(float))
    assert_same_on_data(rules, model, X % 1000)


def test_xgboost_codes_are_not_confused_with_numeric_categories():
    X = pd.DataFrame({"grade": pd.Categorical([10, 20, 30] * 20)})
    model = fitted(test_xgboost.make("binary"), X, [0, 1, 0] * 20)
    document = json.loads(model.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]  # As before XGBoost 3.1.
    rules = test_lightgbm.from_file(json.dumps(document))
    with pytest.raises(rc.DataError, match="its codes"):
        rules.predict(X)
    assert (rules.predict(X.assign(grade=X["grade"].cat.codes)) == model.predict(X)).all()


@pytest.mark.parametrize("make", [test_xgboost.make, test_lightgbm.make])
def test_rounding_never_parts_a_value_from_its_float32(make):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 60, (600, 3)) / 10, columns=list("abc"))
    model = fitted(make("number", n_estimators=20), X, X.sum(axis=1) + random.normal(size=600))
    rules = rc.compile(model, round_to=X)
    assert_same_on_data(rules, model, X, 1e-5)
    assert rules.predict(X.astype(np.float32)).tolist() == rules.predict(X).tolist()
