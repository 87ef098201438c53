"""CatBoost's estimators and its two saved forms."""

import json

import catboost
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulecraft as rc
from rulecraft.frames.encoding import row_values
from rulecraft.importers import limits
from rulecraft.importers.catboost.categories import hash_of
from rulecraft.runtime import reference
from tests.importers.agreement import (
    TEXTS,
    assert_same_on_data,
    assert_same_on_edges,
    assert_verifies,
    credit,
    seeds,
    table,
    tasks,
    text_columns,
    unverified,
)
from tests.real_tables import real_table
from tests.support import run_cli

QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
# By default CatBoost combines features only from 200 iterations on, and sparingly.
COMBINING = {"max_ctr_complexity": 4, "model_size_reg": 0}
SMALL = QUIET | {"iterations": 8, "depth": 4, "learning_rate": 0.3} | COMBINING
MODES = [
    {},
    {"nan_mode": "Max"},
    {"one_hot_max_size": 4},
    {"grow_policy": "Depthwise"},
    {"grow_policy": "Lossguide", "max_leaves": 6},
    {"simple_ctr": ["Buckets", "BinarizedTargetMeanValue", "Counter:Prior=0.4"]},
    {"combinations_ctr": ["Borders:TargetBorderCount=1:Prior=0.3", "Buckets"], "depth": 6},
]


def make(task, **parameters):
    kind = catboost.CatBoostRegressor if task == "number" else catboost.CatBoostClassifier
    return kind(**SMALL | parameters)


def filled(X, name="NA"):
    """CatBoost takes no gap in a categorical column."""
    return X.fillna(dict.fromkeys(text_columns(X), name))


def fit(task, X, y, **parameters):
    return make(task, **parameters).fit(X, y, cat_features=text_columns(X))


@pytest.mark.slow
@settings(max_examples=30)
@given(seeds, tasks, st.sampled_from(MODES))
def test_every_mode_agrees_on_data_and_edges(seed, task, mode):
    X, y = table(seed, task, texts=object)
    model = fit(task, X := filled(X), y, **mode)
    rules = rc.compile(model, X)
    assert_same_on_data(rules, model, X)
    assert_same_on_edges(rules, model, X, X, limit=300)


@pytest.mark.parametrize("mode", MODES)
def test_every_mode(check, mode):
    X, y = table(texts=object)
    check(fit("binary", X := filled(X), y, **mode), X)


@pytest.mark.parametrize("task", ["binary", "multiclass", "number"])
def test_real_loans(check, task):
    X, y = credit(task)
    model = fit(task, X := filled(X), y, iterations=12, depth=5)
    rules = check(model, X)
    assert rules.ir.lets  # It has combinations.


@pytest.mark.slow
@pytest.mark.parametrize("name", ["credit", "titanic", "cars", "jobs", "homes"])
def test_default_settings_on_real_tables(name):
    X, y = real_table(name)
    kind = catboost.CatBoostRegressor if name == "homes" else catboost.CatBoostClassifier
    model = kind(**QUIET).fit(X := filled(X), y, cat_features=text_columns(X))
    rules = rc.compile(model, X)
    assert_verifies(rules, model, X)
    random = np.random.default_rng(0)
    shuffled = X.apply(lambda column: random.permutation(column.to_numpy()))
    assert_same_on_data(rules, model, shuffled)  # Most of its combinations are unseen.


def test_numbers_alone_need_no_data_and_stay_format_1():
    X, y = table()
    model = make("binary").fit(X, y)
    rules = rc.compile(model)
    assert "rulecraft 1\n" in rules.to_text()
    assert_verifies(rules, model, X)
    array = make("binary").fit(X.to_numpy(), y)
    assert_same_on_data(rc.compile(array), array, X.to_numpy())


@pytest.mark.parametrize("nan_mode", ["Min", "Max", "Forbidden"])
def test_gaps_where_training_had_none(nan_mode):
    X, y = table(gaps=False)
    model = make("binary", nan_mode=nan_mode).fit(X, y)
    assert_same_on_data(rc.compile(model), model, table(1)[0])


def test_unseen_categories_and_combinations():
    X, y = table(texts=object)
    model = fit("binary", X := filled(X), y, iterations=20)
    rules = unverified(model, X)
    for name in TEXTS:
        assert_same_on_data(rules, model, X.assign(**{name: "never seen"}))
    assert_same_on_data(rules, model, X.assign(job=X["job"].to_numpy()[::-1]))


@pytest.mark.parametrize("name", ["NA", "nan", ""])
def test_a_gap_scores_as_the_name_that_stood_for_it(name):
    X, y = table(texts=object)
    X["job"] = X["job"].mask(np.arange(len(X)) % 5 == 0)
    model = fit("binary", filled(X, name), y)
    rules = unverified(model, X)
    expected = model.predict_proba(filled(X, name))
    np.testing.assert_allclose(rules.predict_proba(X), expected, 0, 1e-12)
    np.testing.assert_allclose(rules.predict_proba(filled(X, name)), expected, 0, 1e-12)


def test_integers_booleans_and_a_category_dtype(check):
    X, y = table(texts="category", gaps=False)
    X = X.astype({"age in years": int}).assign(owner=(y == 1) ^ (np.arange(len(y)) % 4 == 0))
    model = make("binary").fit(X, y, cat_features=[*TEXTS, "age in years", "owner"])
    rules = check(model, X)
    assert [c.type for c in rules.inputs] == ["number"] * 3 + ["text"] * 2 + ["boolean"]


def test_names_of_any_length_hash_as_in_catboost(tmp_path):
    names = ["地域"[: n % 3] + "x" * n for n in (0, 1, 3, 5, 9, 16, 17, 32, 33, 64, 65, 200)]
    pool = catboost.Pool(pd.DataFrame({"c": names * 2}), [0, 1, 1] * 8, cat_features=["c"])
    model = make("binary", iterations=2).fit(pool)
    model.save_model(str(tmp_path / "m.json"), "json", pool=pool)
    stored = json.loads((tmp_path / "m.json").read_text())["features_info"]["cat_features_hash"]
    assert {one["value"]: one["hash"] for one in stored} == {n: hash_of(n) % 2**32 for n in names}
    # Saved with its pool, the file needs no data.
    assert_same_on_data(rc.compile(tmp_path / "m.json"), model, pd.DataFrame({"c": names}))


def test_names_must_come_from_data_that_has_them_all():
    X, y = table(texts=object, gaps=False)
    model = fit("binary", X, y)
    with pytest.raises(rc.DataError, match=r"only hashes of the categories of '.*Pass the train"):
        rc.compile(model)
    with pytest.raises(rc.DataError, match="lacks a category of 'job'"):
        rc.compile(model, X[X["job"] != "part time"])


@pytest.mark.parametrize("limit", ["COMBINATION_CELLS", "LISTED_COMBINATIONS"])
def test_too_many_combinations_name_the_setting(limit, monkeypatch):
    X, y = credit()
    X = filled(X)
    monkeypatch.setattr(limits, limit, {"COMBINATION_CELLS": 25, "LISTED_COMBINATIONS": 3}[limit])
    with pytest.raises(rc.LimitError, match="max_ctr_complexity=1"):
        rc.compile(fit("binary", X, y, iterations=20), X)
    assert not rc.compile(fit("binary", X, y, max_ctr_complexity=1), X).ir.lets


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        *(("number", loss) for loss in ("MAE", "Poisson", "Tweedie:variance_power=1.5", "MAPE")),
        ("binary", "CrossEntropy"),
        ("binary", "MultiClass"),
        ("multiclass", "MultiClassOneVsAll"),
    ],
)
@pytest.mark.parametrize("form", [None, "cbm", "json"])
def test_losses(task, loss, form, tmp_path):
    X, y = table(task=task)
    model = make(task, loss_function=loss, learning_rate=0.05).fit(X, y)
    if form:
        model.save_model(str(tmp_path / "model"), form)
    assert_same_on_data(rc.compile(tmp_path / "model" if form else model), model, X)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [7, 3], [1.0, 2.0], [5, 9, 2]])
def test_labels(labels):
    X, y = table(task="binary" if len(labels) == 2 else "multiclass")
    model = make("binary").fit(X, np.array(labels)[y])
    assert_same_on_data(rc.compile(model), model, X)


def test_scale_bias_threshold_and_early_stopping():
    X, y = table()
    model = make("binary", iterations=50).fit(X[:99], y[:99], eval_set=(X[99:], y[99:]))
    assert model.tree_count_ < 50
    model.set_scale_and_bias(0.7, [0.25])
    model.set_probability_threshold(0.3)
    assert_same_on_data(rc.compile(model, X), model, X)


def test_the_generic_class_and_a_ranker():
    X, y = table()
    generic = catboost.CatBoost(SMALL | {"loss_function": "Logloss"}).fit(X, y)
    assert (rc.compile(generic, X).predict(X) == generic.predict(X, "Class")).all()
    ranker = catboost.CatBoostRanker(**SMALL).fit(X, y, group_id=np.arange(len(y)) // 10)
    assert_same_on_data(rc.compile(ranker, X), ranker, X)


def test_in_a_pipeline_that_fills_the_gaps(check):
    X, y = credit()
    texts = text_columns(X)
    columns = make_column_transformer(
        (SimpleImputer(strategy="constant", fill_value="unknown"), texts),
        remainder=StandardScaler(),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    model = make_pipeline(columns, make("binary", cat_features=texts, iterations=15)).fit(X, y)
    check(model, X)


@pytest.mark.slow
def test_rounding_reaches_the_look_ups_and_keeps_every_row():
    X, y = credit()
    model = fit("binary", X := filled(X), y, iterations=30)
    rules = rc.compile(model, round_to=X)
    assert_same_on_data(rules, model, X)
    tests = [line for line in rules.to_text().splitlines() if " if " in line]
    assert not any("0000" in test.partition(" then ")[0].partition(".")[2] for test in tests)


@pytest.mark.parametrize("form", ["cbm", "json"])
@pytest.mark.parametrize(
    "mode", [MODES[2], *(pytest.param(mode, marks=pytest.mark.slow) for mode in MODES[3:6])]
)
def test_files_with_a_csv(form, mode, tmp_path):
    task = "binary" if "simple_ctr" in mode else "multiclass"
    X, y = credit(task, 300)
    model = fit(task, filled(X), y, **mode)
    model.save_model(str(tmp_path / "model"), form)
    X.assign(y=y).to_csv(tmp_path / "loans.csv", index=False, na_rep="NA")
    result = run_cli(
        "import", tmp_path / "model", "--data", tmp_path / "loans.csv", "--target", "y"
    )
    assert "Verified against the model" in result.stderr
    assert_same_on_data(rc.parse(result.stdout), model, filled(X))


def test_json_that_catboost_itself_reads_wrongly_is_refused(tmp_path):
    X, y = credit("multiclass", 300)
    model = fit("multiclass", X := filled(X), y, simple_ctr=["BinarizedTargetMeanValue"])
    model.save_model(str(tmp_path / "m.json"), "json")
    with pytest.raises(rc.UnsupportedError, match=r"Save the model as \.cbm"):
        rc.compile(tmp_path / "m.json", X)


def test_what_is_refused():
    X, y = table(task="number", texts=object, gaps=False)
    numbers = X.drop(columns=TEXTS)
    with pytest.raises(rc.ModelError, match="not fitted"):
        rc.compile(make("binary"))
    for loss, targets in [("RMSEWithUncertainty", y), ("MultiRMSE", np.c_[y, y])]:
        with pytest.raises(rc.UnsupportedError, match=f"{loss}.*several outputs"):
            rc.compile(make("number", loss_function=loss).fit(numbers, targets))
    with pytest.raises(rc.UnsupportedError, match="text or embedding"):
        model = make("binary").fit(X, y > y.mean(), cat_features=["地域"], text_features=["job"])
        rc.compile(model, X)


@pytest.mark.parametrize(("task", "depth"), [("binary", 6), ("multiclass", 8), ("number", 9)])
def test_batches_score_as_the_plain_evaluator_does(task, depth):
    """Truth tables, swept trees and batched look-ups, over several blocks of rows."""
    X, y = credit(task, 700)
    rules = unverified(fit(task, X := filled(X), y, iterations=9, depth=depth), X)
    decisions = [reference.decide(rules.ir, row) for row in row_values(X, rules.inputs)]
    scores = rules.evaluator.run(X).scores().reshape(len(X), -1)
    assert scores.tolist() == [list(decision.scores) for decision in decisions]
