"""What users see of CART: routes for odd values, weights, threads, traces and errors."""

from dataclasses import fields
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

import rulecraft as rc
from rulecraft.learners.cart import allocation, cross_validation, scheduling
from rulecraft.trees import LEAF, Trees


def mixed_table(n, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 4)), columns=list("abcd"))
    codes = random.integers(-1, 30, n)
    signal = X["a"] * X["b"] + np.sin(codes) + random.normal(size=n)
    X["kind"] = pd.Categorical.from_codes(codes, [f"k{code}" for code in range(30)])
    X["copy"] = X["a"]
    X["c"] = X["c"].round(1).mask(random.random(n) < 0.2)
    return X, signal.to_numpy()


def assert_same_trees(a, b):
    for field in fields(Trees):
        assert np.array_equal(
            getattr(a.model_.trees, field.name), getattr(b.model_.trees, field.name)
        )
    assert a.feature_importances_.tolist() == b.feature_importances_.tolist()


@parametrize_with_checks([rc.CARTClassifier(), rc.CARTRegressor()])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"max_depth": 6},
        {"max_leaf_nodes": 300},
        {"max_features": 2},
        {"ccp_alpha": "cv"},
        {"criterion": "entropy"},
        {"class_weight": "balanced"},
    ],
    ids=str,
)
def test_threads_do_not_change_the_tree(parameters, monkeypatch):
    monkeypatch.setattr(scheduling, "_SHARED_CELLS", 600)
    monkeypatch.setattr(allocation, "_FIRST_CUTS", 16)
    monkeypatch.setattr(cross_validation, "_SIDE_BY_SIDE_CELLS", 0)
    X, signal = mixed_table(6000)
    tasks = [(rc.CARTClassifier, np.digitize(signal, cuts)) for cuts in ([0], [-1, 0, 2])]
    if parameters.keys() <= rc.CARTRegressor().get_params().keys() - {"criterion"}:
        tasks.append((rc.CARTRegressor, signal))
    for kind, y in tasks:
        alone = kind(n_jobs=1, **parameters).fit(X, y)
        for threads in (2, 7):
            assert_same_trees(alone, kind(n_jobs=threads, **parameters).fit(X, y))


def test_max_features_follows_the_seed_and_looks_past_constant_columns():
    X, y = mixed_table(300)
    trees = [rc.CARTRegressor(max_features=1, random_state=seed).fit(X, y) for seed in range(12)]
    assert len({fitted.model_.trees.feature[0] for fitted in trees}) > 2
    assert_same_trees(trees[0], rc.CARTRegressor(max_features=1).fit(X, y))
    X[["a", "b", "copy"]] = 1.0
    assert rc.CARTRegressor(max_features=1).fit(X, y).get_n_leaves() == 300


def test_missing_values_get_a_learned_route():
    x = np.array([1, 2, 3, 4, 5, 6, np.nan])[:, None]
    for label in "ab":
        fitted = rc.CARTClassifier().fit(x, [*"aabbbb", label])
        assert (fitted.get_n_leaves(), fitted.predict([[np.nan]])[0]) == (2, label)
    fitted = rc.CARTClassifier().fit(x, [*"aaaaaa", "b"])
    assert fitted.predict([[-1e9], [1e9], [np.nan]]).tolist() == ["a", "a", "b"]


@pytest.mark.parametrize("labels", ["aabbb", "aaabb"])
def test_unseen_values_follow_most_rows_whatever_the_weights(labels):
    y, most = list(labels), labels[2]
    weights = [1 if label == most else 10 for label in y]
    numbers = rc.CARTClassifier().fit(np.arange(5.0)[:, None], y, weights)
    assert numbers.predict([[np.nan]])[0] == most
    X = pd.DataFrame({"x": pd.Categorical(y, ["a", "absent", "b"])})
    texts = rc.CARTClassifier().fit(X, y, weights)
    assert texts.predict(pd.DataFrame({"x": ["new", "absent", None]})).tolist() == [most] * 3


def test_dates_and_booleans_split_on_whole_values():
    days = [date(2024, 1, day) for day in (1, 2, 9, 10)]
    X = pd.DataFrame({"day": days * 2, "flag": [False] * 4 + [True] * 4})
    text = rc.compile(rc.CARTClassifier().fit(X, list("aabbcccc"))).to_text()
    assert "2024-01-05" in text
    assert "flag = " in text


def test_weights_set_the_probabilities_and_leave_the_counts():
    X, y = np.zeros((5, 1)), list("aaabb")
    fitted = rc.CARTClassifier(class_weight={"b": 9}).fit(X, y, [1, 1, 1, 1, 0])
    assert fitted.model_.trees.counts.tolist() == [[3, 1]]
    assert fitted.predict_proba(X[:1]).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_weights_of_very_different_sizes_give_a_sound_tree(criterion):
    X, signal = mixed_table(500)
    y = np.digitize(signal, [-1, 0, 1])
    weights = 10.0 ** np.random.default_rng(0).uniform(-100, 100, 500)
    fitted = rc.CARTClassifier(criterion=criterion).fit(X, y, weights)
    assert fitted.score(X, y, weights) == pytest.approx(1)
    assert fitted.predict_proba(X).sum(axis=1) == pytest.approx(1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**50), (2.0**300, 0), (2.0**-900, 0)])
def test_the_offset_and_scale_of_the_target_change_no_split(scale, offset):
    X, signal = mixed_table(400)
    y = np.rint(signal * 10)
    for parameters in ({}, {"max_rules": 9}):
        plain = rc.CARTRegressor(**parameters).fit(X, y)
        moved = rc.CARTRegressor(**parameters).fit(X, y * scale + offset)
        assert moved.apply(X).tolist() == plain.apply(X).tolist()
        assert (moved.predict(X) - offset) / scale == pytest.approx(plain.predict(X), abs=0.25)


def test_a_chain_thousands_deep():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    fitted = rc.CARTClassifier().fit(X, y)
    assert (fitted.get_depth(), fitted.score(X, y)) == (2999, 1)
    assert rc.CARTClassifier(ccp_alpha="cv").fit(X, y).get_n_leaves() == 1


@pytest.mark.parametrize("kind", [rc.CARTClassifier, rc.CARTRegressor])
@pytest.mark.parametrize("alpha", [0.0, "cv"])
@pytest.mark.parametrize("n", [1, 2, 30])
def test_a_constant_target_gives_one_rule(kind, alpha, n):
    X = mixed_table(n)[0]
    fitted = kind(ccp_alpha=alpha).fit(X, [7] * n)
    assert fitted.model_.trees.feature.tolist() == [LEAF]
    assert fitted.predict(X).tolist() == [7] * n
    assert not fitted.feature_importances_.any()


@pytest.mark.parametrize("classify", [False, True])
def test_the_trace_shows_the_winner_with_the_highest_gain(classify):
    X, signal = mixed_table(300)
    kind, y = (
        (rc.CARTClassifier, np.digitize(signal, [-1, 1]))
        if classify
        else (rc.CARTRegressor, signal)
    )
    fitted = kind(max_rules=8, min_samples_leaf=0.05, trace=True).fit(X, y)
    trace = fitted.trace_
    assert len(trace) == len(fitted.model_.trees.feature)
    for at, node in enumerate(trace):
        if node.chosen is None:
            continue
        assert [found.column for found in node.candidates] == list(X)
        best = max(node.candidates, key=lambda found: found.gain or 0)
        left, right = [later for later in trace[at:] if later.depth == node.depth + 1][:2]
        assert (best.column, best.split) == (node.chosen, left.branch)
        after = (left.rows * left.impurity + right.rows * right.impurity) / node.rows
        assert best.impurity_after == pytest.approx(after)


@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": "squared_error"},
        {"max_depth": 0},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.5},
        {"min_weight_fraction_leaf": 0.6},
        {"max_features": "half"},
        {"max_leaf_nodes": 1},
        {"min_impurity_decrease": -1},
        {"class_weight": "even"},
        {"ccp_alpha": "auto"},
        {"ccp_alpha": float("nan")},
        {"max_rules": 0},
        {"cv": 1},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(rc.ParameterError, match=next(iter(parameters))):
        rc.CARTClassifier(**parameters).fit([[0], [1]], [0, 1])


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    n_classes=st.sampled_from([0, 2, 3, 40]),
    weighted=st.booleans(),
    parameters=st.fixed_dictionaries(
        {},
        optional={
            "max_depth": st.integers(1, 12),
            "min_samples_leaf": st.integers(1, 9),
            "max_features": st.integers(1, 4),
            "max_leaf_nodes": st.integers(2, 99),
            "max_rules": st.integers(1, 99),
            "ccp_alpha": st.sampled_from([0.001, "cv"]),
        },
    ),
)
def test_training_rows_reach_the_leaves_that_counted_them(seed, n_classes, weighted, parameters):
    random = np.random.default_rng(seed)
    n = int(2 ** random.uniform(0, 10))
    X = pd.DataFrame({"none": np.full(n, np.nan), "same": "a"})
    for at in range(4):
        codes = random.integers(0, 2 ** random.integers(1, 11), n)
        values = pd.Series(codes.astype(str) if at % 2 else 1 + codes * 2.0 ** -random.integers(53))
        X[f"x{at}"] = values.mask(random.random(n) < random.choice([0, 0.1, 0.9]))
    weights = 10.0 ** random.uniform(-20, 20, n) if weighted else None
    if n_classes:
        fitted = rc.CARTClassifier(criterion=["gini", "entropy"][seed % 2], **parameters)
        fitted.fit(X, random.integers(0, n_classes, n), weights)
    else:
        fitted = rc.CARTRegressor(**parameters).fit(X, random.normal(size=n), weights)
    trees = fitted.model_.trees
    reached = np.bincount(fitted.apply(X))
    assert reached.tolist() == trees.rows[trees.feature == LEAF].tolist()
    assert reached.min() >= min(n, parameters.get("min_samples_leaf", 1))
    assert len(reached) <= min(parameters.get(cap, n) for cap in ("max_rules", "max_leaf_nodes"))
    assert np.isfinite(trees.values).all()
