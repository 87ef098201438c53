"""XGBoost's wrappers, boosters and saved JSON."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

import rulecraft as rc
from rulecraft.importers.source import ask_source
from tests.importers.agreement import (
    assert_imports,
    assert_same_on_data,
    assert_same_on_edges,
    fitted,
    seeds,
    table,
)
from tests.importers.test_lightgbm import from_file

FLOAT32 = 1e-5
MODES = [
    {},
    {"base_score": 0.3},
    {"max_cat_to_onehot": 1},
    {"num_parallel_tree": 2, "subsample": 0.7},
    {"booster": "dart", "rate_drop": 0.5},
    {"grow_policy": "lossguide", "max_leaves": 6},
    {"tree_method": "approx"},
]


def make(task, **parameters):
    kind = xgboost.XGBRegressor if task == "number" else xgboost.XGBClassifier
    small = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
    return kind(**small | parameters)


@pytest.mark.parametrize(
    ("task", "objective"),
    [
        *(("number", f"reg:{loss}error") for loss in ("squared", "absolute", "pseudohuber")),
        *(("number", name) for name in ("count:poisson", "reg:gamma", "reg:tweedie")),
        *(("number", name) for name in ("reg:squaredlogerror", "survival:cox")),
        ("binary", "binary:logistic"),
        ("multiclass", "multi:softprob"),
        ("multiclass", "multi:softmax"),
    ],
)
@settings(max_examples=5)
@given(seeds, st.sampled_from(MODES), st.sampled_from([None, "category"]), st.booleans())
def test_wrappers_boosters_and_files(task, objective, seed, mode, texts, gaps):
    X, y = table(seed, task, texts=texts, gaps=gaps)
    model = fitted(make(task, objective=objective, **mode), X, y)
    rules = assert_imports(model, X, FLOAT32)
    booster = model.get_booster()
    assert rc.compile(booster) == rules == from_file(booster.save_raw("json").decode())
    assert_same_on_edges(rules, booster, X)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "reg:logistic"},
        {"objective": "reg:logistic", "base_score": 1e-8},
        {"objective": "binary:logistic"},
        {"objective": "binary:logitraw"},
        {"objective": "binary:logitraw", "base_score": 0.2},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.3},
        {"tree_method": "exact", "gamma": 1.0, "max_depth": 6, "enable_categorical": False},
        {"missing": 0.0},
        {"missing": 20},
    ],
)
def test_regressors(parameters):
    X, y = table(gaps="missing" not in parameters)
    assert_imports(fitted(make("number", **parameters), X, y), X, FLOAT32)


def test_other_wrappers():
    X, y = table(task="multiclass")
    small = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1}
    assert_imports(fitted(xgboost.XGBRFClassifier(**small), X, y), X, FLOAT32)
    assert_imports(fitted(xgboost.XGBRFRegressor(**small), X, y), X, FLOAT32)
    assert_imports(fitted(xgboost.XGBRanker(**small), X, y, group=[75, 75]), X, FLOAT32)
    vectors = make("multiclass", multi_strategy="multi_output_tree", enable_categorical=False)
    assert_imports(fitted(vectors, X, y), X, FLOAT32)


def test_accelerated_failure_times():
    X, y = table(task="number")
    bounds = xgboost.DMatrix(X, label_lower_bound=y, label_upper_bound=y + 1)
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, bounds, 3)
    assert_same_on_edges(rc.compile(booster), booster, X)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_only_the_wrapper_stops_at_the_best_iteration(task, tmp_path, caplog):
    X, y = table(task=task)
    model = make(task, n_estimators=50, learning_rate=0.9, early_stopping_rounds=3)
    fitted(model, X, y, eval_set=[table(1, task)], verbose=False)
    best = assert_imports(model, X, FLOAT32)
    every = rc.compile(model.get_booster(), X)
    assert best.n_rules < every.n_rules
    assert f"booster[:{model.best_iteration + 1}]" in caplog.text
    for saver, expected in ((model, best), (model.get_booster(), every)):
        saver.save_model(tmp_path / "model.json")
        assert from_file((tmp_path / "model.json").read_text()) == expected


def test_the_tolerance_covers_a_long_float32_sum_and_little_more():
    X, y = table(task="number")
    model = fitted(make("number", n_estimators=300, max_depth=2), X, y + 100)
    rules = rc.compile(model)
    said = assert_same_on_edges(rules, model, X, limit=200)
    assert 1e-6 < np.abs(rules.predict(X) - model.predict(X)).max() < said.tolerance < 0.01


def test_absent_from_a_sparse_matrix_means_missing():
    X, y = table(task="number", gaps=False)
    sparse = csr_matrix(X.to_numpy())
    model = fitted(make("number"), sparse, y + 5 * (X["balance"] == 0))
    expected = model.predict(sparse)
    np.testing.assert_allclose(rc.compile(model, sparse).predict(X.to_numpy()), expected, FLOAT32)
    assert np.abs(rc.compile(model).predict(X.to_numpy()) - expected).max() > 0.1


def test_plain_codes_are_truncated():
    X, y = table(task="number")
    X = X.to_numpy() - [0, 18, 0]
    model = fitted(make("number", feature_types=["q", "c", "q"]), X, y)
    rules = assert_imports(model, X, FLOAT32)
    for code in (-1.0, -0.5, -1e-60, 0.5, 3.999, 99.0, 3e9, np.nan):
        assert_same_on_data(rules, model, X * [1, 0, 1] + [0, code, 0], FLOAT32)


def test_booleans_and_numeric_categories_keep_their_types():
    X, y = table(task="number")
    X["member"] = y > np.median(y)
    X["age in years"] = X["age in years"].astype(int).astype("category")
    text = assert_imports(fitted(make("number", n_estimators=9), X, y), X, FLOAT32).to_text()
    assert "input member: boolean" in text and "`age in years` in (" in text


def test_an_unseen_name_is_reported_as_refused():
    X, y = table(texts="category")
    model = fitted(make("binary"), X, y)
    rows = [{"job": job} for job in ("clerk", "pilot", None)]
    assert ask_source(model, rc.compile(model).inputs, rows).refused.tolist() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("names", [["東京", "b", "大阪府"], ["éa", "z"], list("あいうえおかきく")])
def test_non_ascii_categories(names):
    codes = np.arange(120) % len(names)
    X = pd.DataFrame({"place": pd.Categorical(np.array(names)[codes])})
    model = fitted(make("number", max_depth=6), X, codes**2)
    rules = rc.compile(model, X)
    assert rules.inputs[0].levels == tuple(sorted(names))
    assert_same_on_data(rules, model, X, FLOAT32)
    assert rc.compile(model, X.astype(str)) == rules
    if xgboost.__version__.startswith(("3.1.", "3.2.", "3.3.")):
        with pytest.raises(rc.UnsupportedError, match="names of 'place' corrupted"):
            rc.compile(model)
    else:
        assert rc.compile(model) == rules


def test_a_model_from_before_names_were_stored(caplog):
    X, y = table(texts="category")
    model = fitted(make("binary", base_score=0.4), X, y)
    document = json.loads(model.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    document["learner"]["learner_model_param"]["base_score"] = "4E-1"
    document["version"] = [2, 1, 0]
    assert from_file(json.dumps(document)).inputs[3].type == "number"
    assert "no names for the categories of 'job'" in caplog.text
    booster = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    assert_same_on_data(rc.compile(booster, X), model, X, FLOAT32)
    with pytest.raises(rc.DataError, match="categories of 'job', and the data has 1"):
        rc.compile(booster, X.assign(job="clerk"))


@pytest.mark.parametrize(
    ("task", "parameters", "message"),
    [
        ("number", {"booster": "gblinear"}, "gblinear"),
        ("binary", {"objective": "binary:logitraw"}, "binary:logitraw"),
        ("number", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "several"),
    ],
)
def test_what_is_refused_is_named(task, parameters, message):
    with pytest.raises(rc.UnsupportedError, match=message):
        rc.compile(fitted(make(task, **parameters), *table()))
    with pytest.raises(rc.ModelError, match="not fitted"):
        rc.compile(make(task))
