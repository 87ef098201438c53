from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulecraft as rc
from tests.learners.ensemble_data import (
    coarse,
    cost_of_noise,
    leaf_rows,
    mixed,
    rows_reaching_leaves,
    same_trees,
    tables,
)

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None}


def forest(y, **parameters):
    kind = rc.RandomForestRegressor if y.dtype.kind == "f" else rc.RandomForestClassifier
    return kind(**{"n_estimators": 10} | parameters)


def output(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize(
    ("n_classes", "criterion"),
    [(0, "squared_error"), (2, "gini"), (2, "entropy"), (11, "gini"), (11, "entropy")],
)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 25},
        {"min_samples_leaf": 40},
        {"min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.03},
        {"min_impurity_decrease": 0.004, "max_depth": 5},
    ],
    ids=str,
)
def test_one_tree_on_all_rows_is_scikit_learns_tree(n_classes, criterion, limits):
    X, y = coarse(3000, n_classes, missing=0.03)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    peer = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    theirs = peer(criterion=criterion, random_state=0, **limits).fit(X, y, weights)
    ours = forest(y, criterion=criterion, **ONE_TREE, **limits).fit(X, y, weights)
    np.testing.assert_allclose(output(ours, X), output(theirs, X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-5)


@given(tables, st.integers(1, 4), st.sampled_from([None, 5]), st.sampled_from([4, 255]))
def test_the_model_routes_training_rows_as_the_learner_did(table, min_leaf, max_leaves, max_bins):
    X, y = table
    limits = {"min_samples_leaf": min_leaf, "max_leaf_nodes": max_leaves, "max_bins": max_bins}
    model = forest(y, n_estimators=2, bootstrap=False, **limits).fit(X, y)
    if model.model_.scoring is not None:
        for rows, reached in zip(leaf_rows(model), rows_reaching_leaves(model, X), strict=True):
            assert np.sort(rows).tolist() == reached.tolist()
            assert rows.min() >= min_leaf
            assert len(rows) <= (max_leaves or len(y))


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_text_split_is_the_best_of_all_subsets(n_classes):
    X, y = mixed(500, n_classes, n_levels=7)
    model = forest(y, max_depth=1, **ONE_TREE).fit(X[["店"]], y)
    levels = X["店"].fillna("missing")

    def error(left):
        return sum(np.var(y[side]) * side.sum() for side in (left, ~left))

    subsets = [s for size in range(1, 5) for s in combinations(levels.unique(), size)]
    best = min(error(levels.isin(subset).to_numpy()) for subset in subsets)
    assert error(model._run(X).leaves()[:, 0] == 0) == pytest.approx(best)


@pytest.mark.parametrize("n_classes", [2, 8])
def test_thousands_of_levels_are_grouped_in_few_splits(n_classes):
    random = np.random.default_rng(0)
    level = np.arange(15_000) % 3000
    X, y = pd.DataFrame({"zip": level.astype(str)}), random.integers(n_classes, size=3000)[level]
    model = forest(y, **ONE_TREE).fit(X, y)
    assert model.score(X, y) == 1
    assert len(leaf_rows(model)[0]) == n_classes


@pytest.mark.parametrize("common", [0, 1])
def test_values_that_a_split_never_saw_follow_most_rows(common):
    y = np.array([common] * 7 + [1 - common] * 3)
    for seen, unseen in [(y.astype(str), ["new", None]), (y.astype(float), [np.nan])]:
        model = forest(y, **ONE_TREE).fit(pd.DataFrame({"x": seen}), y)
        assert set(model.predict(pd.DataFrame({"x": unseen}))) == {common}


@pytest.mark.parametrize("labels", [[0, 0, 0, 1, 1], [1, 0, 0, 0, 1], [0, 0, 0, 0, 1]])
def test_missing_values_get_a_learned_route(labels):
    X, y = np.array([[1.0], [2], [3], [4], [np.nan]]), np.array(labels)
    assert forest(y, max_depth=1, **ONE_TREE).fit(X, y).predict(X).tolist() == labels


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_the_seed_decides_the_forest_and_threads_do_not(n_classes):
    X, y = mixed(3000, n_classes)
    one, three = (forest(y, n_jobs=n, n_estimators=30, oob_score=True).fit(X, y) for n in (1, 3))
    assert same_trees(one, three)
    assert one.oob_score_ == three.oob_score_
    assert not same_trees(one, forest(y, n_estimators=30, random_state=1).fit(X, y))


def test_out_of_bag_predictions_are_those_of_the_trees_that_left_the_row_out():
    X, y = mixed(800, 0, n_levels=60)
    model = forest(y, n_estimators=1, oob_score=True).fit(X, y)
    out = ~np.isnan(model.oob_prediction_)
    assert out.sum() == len(y) - leaf_rows(model)[0].sum()
    assert out.mean() == pytest.approx(1 / np.e, abs=0.04)
    assert model.oob_prediction_[out].tolist() == model.predict(X[out]).tolist()
    assert model.oob_score_ == pytest.approx(r2_score(y[out], model.oob_prediction_[out]))


def test_the_out_of_bag_score_is_near_the_hold_out_score():
    X, y = coarse(6000, 3)
    weights = (np.arange(3000) >= 10) * 1.0
    model = forest(y, n_estimators=60, oob_score=True).fit(X[:3000], y[:3000], weights)
    assert model.oob_score_ == pytest.approx(model.score(X[3000:], y[3000:]), abs=0.03)
    assert np.isnan(model.oob_decision_function_[:, 0]).tolist() == (weights == 0).tolist()


def test_hard_voting_counts_trees():
    X, y = coarse(500, 3)
    hard, soft = (
        10 * forest(y, max_depth=2, voting=voting).fit(X, y).predict_proba(X)
        for voting in ("hard", "soft")
    )
    np.testing.assert_allclose(hard, hard.round())
    np.testing.assert_allclose(hard.sum(axis=1), 10)
    assert not np.allclose(soft, soft.round())


def test_weights_are_the_chances_of_being_drawn():
    X, y = np.zeros((4000, 1)), np.arange(4000) % 4
    model = forest(y).fit(X, y, sample_weight=np.array([1e-3, 0, 3e-3, 6e-3])[y])
    np.testing.assert_allclose(model.predict_proba(X[:1])[0], [0.1, 0, 0.3, 0.6], atol=0.01)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 9}])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_class_weights_even_out_a_rare_class(class_weight, bootstrap):
    X, y = np.zeros((4000, 1)), (np.arange(4000) % 10 == 0).astype(int)
    model = forest(y, class_weight=class_weight, bootstrap=bootstrap).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:1]), 0.5, atol=0.01)


@pytest.mark.parametrize("max_samples", [50, 0.01])
def test_max_samples_is_the_number_of_draws(max_samples):
    X, y = coarse(5000, 2)
    sizes = [rows.sum() for rows in leaf_rows(forest(y, max_samples=max_samples).fit(X, y))]
    assert 46 <= min(sizes) <= max(sizes) == 50


@pytest.mark.parametrize(
    ("max_features", "drawn"),
    [("sqrt", 5), ("auto", 5), ("log2", 4), (10, 10), (0.8, 20), (None, 25)],
)
def test_max_features_is_how_many_columns_a_split_may_choose_from(max_features, drawn):
    X = np.random.default_rng(0).normal(size=(100, 25))
    y = (X[:, 7] > 0).astype(int)
    model = forest(y, n_estimators=1500, max_depth=1, max_features=max_features).fit(X, y)
    trees = model.model_.trees
    assert np.mean(trees.feature[trees.roots] == 7) == pytest.approx(drawn / 25, abs=0.025)


@pytest.mark.parametrize("factor", [2.0**-900, 2.0**300])
def test_the_units_of_target_and_weights_do_not_matter(factor):
    X, y = coarse(300, 0)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    plain = forest(y, bootstrap=False).fit(X, y, weights)
    scaled = forest(y, bootstrap=False).fit(X, y * factor, weights * factor)
    assert (scaled.predict(X) / factor).tolist() == plain.predict(X).tolist()


@pytest.mark.parametrize("value", ["yes", 2.5])
def test_a_constant_target_gives_one_rule(value):
    X, y = coarse(50, 0)[0], np.full(50, value)
    model = forest(y, oob_score=True).fit(X, y)
    assert (rc.compile(model).n_rules, model.model_.scoring, model.oob_score_) == (1, None, 1)
    assert set(model.predict(X)) == {value}


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"criterion": "squared_error"},
        {"max_features": "half"},
        {"max_samples": 1.5},
        {"max_samples": 10, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"voting": "loud"},
        {"max_bins": 1},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    X, y = coarse(50, 2)
    with pytest.raises(rc.RulecraftError, match=next(iter(parameters))):
        forest(y, **parameters).fit(X, y)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_a_noise_column_of_many_levels_does_little_harm(n_classes):
    X, y = coarse(20_000, n_classes)
    assert cost_of_noise(forest(y, n_estimators=30), X, y) < 0.015
