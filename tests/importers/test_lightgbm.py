"""LightGBM's wrappers, boosters and saved forms."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

import rulecraft as rc
from rulecraft.api.importing import make_rules
from rulecraft.importers.columns import Schema
from rulecraft.importers.formats import read_content
from rulecraft.importers.source import ask_source
from tests.importers.agreement import (
    assert_imports,
    assert_same_on_data,
    assert_same_on_edges,
    fitted,
    seeds,
    table,
)

SMALL = {
    "min_child_samples": 3,
    "min_data_per_group": 3,
    "num_leaves": 8,
    "verbose": -1,
    "n_jobs": 1,
}
MODES = [
    {},
    {"zero_as_missing": True},
    {"use_missing": False},
    {"max_cat_to_onehot": 1, "cat_smooth": 1},
    {"boosting_type": "dart", "drop_rate": 0.5},
    {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
]


def make(task, **parameters):
    kind = lightgbm.LGBMRegressor if task == "number" else lightgbm.LGBMClassifier
    return kind(**{"n_estimators": 4, **SMALL, **parameters})


def plain_table(*arguments, **options):
    X, y = table(*arguments, **options)
    return X.rename(columns={"age in years": "age"}), y


def from_file(text):
    imported = read_content(text.encode()).matched(Schema(), None, live=False)
    return make_rules(imported, None, None, None)


@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        *(("number", {"objective": name}) for name in ("l2", "l1", "huber", "fair", "quantile")),
        *(("number", {"objective": name}) for name in ("mape", "poisson", "gamma", "tweedie")),
        ("number", {"reg_sqrt": True}),
        ("binary", {}),
        ("binary", {"sigmoid": 0.7}),
        ("binary", {"objective": "cross_entropy"}),
        ("multiclass", {}),
        ("multiclass", {"objective": "multiclassova", "sigmoid": 2}),
    ],
)
@settings(max_examples=4)
@given(seeds, st.sampled_from(MODES), st.sampled_from([None, "category"]), st.booleans())
def test_wrappers_boosters_and_files(task, parameters, seed, mode, texts, gaps):
    X, y = plain_table(seed, task, texts=texts, gaps=gaps)
    model = fitted(make(task, **parameters, **mode), X, y)
    assert_imports(model, X)
    booster = model.booster_
    rules = rc.compile(booster)
    assert_same_on_edges(rules, booster, X)
    assert from_file(booster.model_to_string()) == rules
    assert from_file(json.dumps(booster.dump_model())) == rules


def test_plain_codes_are_truncated():
    X, y = plain_table(task="number")
    X["age"] -= 18
    model = fitted(make("number", max_cat_to_onehot=1), X, y, categorical_feature=["age"])
    rules = assert_imports(model, X)
    for age in (-1.0, -0.5, 0.5, 3.999, 99.0, 3e9, np.nan):
        assert_same_on_data(rules, model, X.assign(age=age))


@pytest.mark.parametrize("mode", MODES[:3])
def test_tiny_magnitudes_count_as_zero(mode):
    X = np.repeat([-1.0, 0.0, 1.0, np.nan], 10)[:, None]
    model = fitted(make("number", **mode), X, np.repeat([1.0, 5.0, 2.0, 9.0], 10))
    tiny = float(np.float32(1e-35))
    probes = np.array([tiny, np.nextafter(tiny, 1), 5e-324, 0.0, np.inf])
    probes = np.r_[probes, -probes][:, None]
    assert_same_on_data(assert_imports(model, X), model, probes)
    rules = rc.compile(model, csr_matrix(X))
    assert rules.predict(probes).tolist() == model.predict(csr_matrix(probes)).tolist()


def test_early_stopping():
    X, y = plain_table()
    held = lightgbm.Dataset(*plain_table(1))
    booster = lightgbm.train(
        {**SMALL, "objective": "binary", "learning_rate": 0.9, "early_stopping_round": 3},
        lightgbm.Dataset(X, y),
        valid_sets=[held],
        keep_training_booster=True,
    )
    rules = rc.compile(booster, X)
    assert len(rules.ir.body.members) == booster.best_iteration < booster.num_trees()


@pytest.mark.parametrize("sigmoid", [1.0, 0.3])
def test_the_label_follows_the_rounded_probability(sigmoid):
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    model = fitted(make("binary", sigmoid=sigmoid), X, y)
    cutoff = assert_imports(model, X).ir.body.scoring.cutoff
    for score, label in ((cutoff, 0), (np.nextafter(cutoff, 1), 1)):
        model.booster_.set_leaf_output(0, 0, score)
        assert model.predict(X[:1]).item() == rc.compile(model).predict(X[:1]).item() == label


def test_data_restores_the_spaces_in_names():
    X, y = table(texts="category")
    model = fitted(make("binary"), X, y)
    assert rc.compile(model).inputs[1].name == "age_in_years"
    rules = rc.compile(model, X)
    assert rules.inputs[1].name == "age in years"
    assert_same_on_edges(rules, model, X)


def test_ordered_numeric_and_unused_categories():
    X, y = plain_table(task="number", texts="category")
    X["job"] = X["job"].cat.reorder_categories(X["job"].cat.categories[::-1], ordered=True)
    X["age"] = X["age"].astype(int).astype("category")
    X.insert(0, "constant", pd.Categorical(["same"] * len(X)))
    rules = assert_imports(fitted(make("number"), X, y), X)
    assert rules.inputs[4].levels == tuple(X["job"].cat.categories)


def test_an_ordered_category_beside_small_integers_needs_data():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 3, (100, 2)), columns=["children", "size"])
    y = X["children"] + 2 * X["size"]
    X["size"] = pd.Categorical.from_codes(X["size"], ["S", "M", "L"], ordered=True)
    model = fitted(make("number"), X, y)
    with pytest.raises(rc.UnsupportedError, match="Pass data"):
        rc.compile(model)
    for data in (X, X.astype({"size": str})):
        rules = rc.compile(model, data)
        assert_same_on_data(rules, model, X)
        assert_same_on_edges(rules, model, X)


def test_a_ranker_gives_its_scores():
    X, y = plain_table(task="multiclass")
    assert_imports(fitted(lightgbm.LGBMRanker(n_estimators=3, **SMALL), X, y, group=[75, 75]), X)


def test_an_unseen_category_is_scored():
    X, y = plain_table(texts="category")
    model = fitted(make("binary"), X, y)
    assert not ask_source(model, rc.compile(model).inputs, [{"job": "pilot"}]).refused.any()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"linear_tree": True}, "linear leaves"),
        ({"pred_early_stop": True}, "pred_early_stop"),
    ],
)
def test_what_is_refused_is_named(parameters, message):
    model = fitted(make("number", **parameters), *plain_table(gaps=False))
    with pytest.raises(rc.UnsupportedError, match=message):
        rc.compile(model)
    if "linear_tree" in parameters:  # A dump holds the trees, and no settings for predicting.
        with pytest.raises(rc.UnsupportedError, match=message):
            from_file(json.dumps(model.booster_.dump_model()))
    with pytest.raises(rc.ModelError, match="not fitted"):
        rc.compile(make("number"))


def test_an_array_of_integers_is_read_as_float32():
    X = 2**25 + 4 * np.arange(60)[:, None]
    model = fitted(make("number"), X, np.arange(60.0) ** 2)
    assert_same_on_data(rc.compile(model, X), model, 2**25 + np.arange(240)[:, None])
