import threading
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import rulecraft as rc
from rulecraft.learners.binning import bin_table
from rulecraft.learners.boosting import BoostingSettings, boosted_scores, fitting, workspace
from rulecraft.learners.dataset import make_dataset
from rulecraft.support import progress
from tests.learners.ensemble_data import (
    coarse,
    cost_of_noise,
    leaf_rows,
    mixed,
    rows_reaching_leaves,
    same_trees,
    tables,
)


def booster(y, **parameters):
    kind = rc.GradientBoostingRegressor if y.dtype.kind == "f" else rc.GradientBoostingClassifier
    return kind(**{"n_estimators": 10} | parameters)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.fixture
def team(monkeypatch):
    """Sets the number of shards and of threads, whatever the table and the machine."""
    return lambda *size: monkeypatch.setattr(fitting, "_team_size", lambda bins, threads: size)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"l2_regularization": 5.0, "learning_rate": 0.3},
        {"max_leaf_nodes": None, "max_depth": 3},
        {"max_leaf_nodes": None, "min_samples_leaf": 150},
    ],
    ids=str,
)
def test_scores_equal_scikit_learns_where_the_bins_do(n_classes, parameters):
    X, y = coarse(2000, n_classes, missing=0.03)
    # Weights break the ties between splits that the first round has with classes.
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    peer = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    with threadpool_limits(1):
        expected = scores(peer(max_iter=5, **parameters).fit(X, y, weights), X)
    ours = booster(y, n_estimators=5, **parameters).fit(X, y, weights)
    np.testing.assert_allclose(scores(ours, X), expected, atol=1e-4)


@given(tables, st.integers(1, 12), st.sampled_from([None, 5]), st.sampled_from([4, 255]))
def test_the_model_routes_training_rows_as_the_learner_did(table, min_leaf, max_leaves, max_bins):
    X, y = table
    limits = {"min_samples_leaf": min_leaf, "max_leaf_nodes": max_leaves, "max_bins": max_bins}
    model = booster(y, n_estimators=2, **limits).fit(X, y)
    for rows, reached in zip(leaf_rows(model), rows_reaching_leaves(model, X), strict=True):
        assert np.sort(rows).tolist() == reached.tolist()
        assert rows.min() >= min(min_leaf, len(y))
        assert len(rows) <= (max_leaves or len(y))


@given(tables, st.sampled_from([0.01, 0.5, 1.0]))
def test_rows_left_out_of_a_tree_get_the_score_that_the_model_gives(table, subsample):
    X, y = table
    watch_all = {"early_stopping": True, "validation_fraction": None}
    model = booster(y, n_estimators=3, min_samples_leaf=2, subsample=subsample, **watch_all)
    model.fit(X, y)
    if y.dtype.kind == "f":
        loss = np.mean((model.predict(X) - y) ** 2) / 2
    else:
        loss = log_loss(y, model.predict_proba(X))
    assert -model.train_score_[-1] == pytest.approx(loss)


@pytest.mark.parametrize(("n_classes", "n_levels"), [(0, 12), (2, 400), (3, 12)])
def test_the_seed_decides_the_model_and_threads_do_not(team, n_classes, n_levels):
    X, y = mixed(6000, n_classes, n_levels)
    sampling = {"subsample": 0.7, "max_features": 0.7, "early_stopping": True}
    models = []
    for size in [(1, 1), (2, 2), (1, 3), (5, 6)]:
        team(*size)
        models.append(booster(y, **sampling).fit(X, y))
    for model in models[1:]:
        assert same_trees(model, models[0])
        assert model.validation_score_.tolist() == models[0].validation_score_.tolist()
    assert not same_trees(models[0], booster(y, **sampling, random_state=1).fit(X, y))


def test_running_out_of_room_for_histograms_changes_nothing(monkeypatch):
    X, y = mixed(3000, 2)
    roomy = booster(y, max_features=0.5).fit(X, y)
    monkeypatch.setattr(workspace, "_HISTOGRAM_BYTES", 0)
    assert same_trees(booster(y, max_features=0.5).fit(X, y), roomy)


def test_a_table_wider_and_longer_than_a_tile_is_tallied_whole():
    X = np.random.default_rng(0).integers(4, size=(9000, 70)).astype(float)
    y = 4 * X[:, 69] + X[:, 33]
    model = booster(y, n_estimators=1, learning_rate=1.0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-5)


def test_an_interrupt_stops_every_thread(team, monkeypatch):
    def interrupt(steps):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress, "_display", lambda *about: nullcontext(interrupt))
    team(3, 3)
    X, y = coarse(500, 2)
    before = threading.enumerate()
    with pytest.raises(KeyboardInterrupt):
        booster(y).fit(X, y)
    assert threading.enumerate() == before


def test_thousands_of_levels_are_grouped_in_one_split():
    level = np.arange(60_000) % 3000
    X = pd.DataFrame({"zip": level.astype(str)})
    y = np.random.default_rng(0).integers(2, size=3000)[level]
    model = booster(y, n_estimators=1, learning_rate=1.0, early_stopping=False).fit(X, y)
    assert model.score(X, y) == 1
    assert len(leaf_rows(model)[0]) == 2


@pytest.mark.parametrize("common", [0, 1])
def test_values_that_a_split_never_saw_follow_most_rows(common):
    y = np.array([common] * 70 + [1 - common] * 30)
    for seen, unseen in [(y.astype(str), ["new", None]), (y.astype(float), [np.nan])]:
        model = booster(y, n_estimators=30).fit(pd.DataFrame({"x": seen}), y)
        assert set(model.predict(pd.DataFrame({"x": unseen}))) == {common}


def test_early_stopping_ends_when_the_held_out_loss_stops_falling():
    X, y = coarse(2000, 2)
    model = booster(y, n_estimators=500, early_stopping=True, n_iter_no_change=4).fit(X, y)
    history = model.validation_score_
    assert len(history) - 1 == model.n_iter_ == len(model.model_.trees.roots) < 500
    stalled = [history[at + 1 : at + 5].max() <= history[at] for at in range(len(history) - 4)]
    assert stalled.index(True) == len(stalled) - 1
    assert leaf_rows(model)[0].sum() == 1800


@pytest.mark.parametrize(("n_rows", "learned"), [(10_000, 10_000), (10_010, 9009)])
def test_early_stopping_starts_by_itself_above_ten_thousand_rows(n_rows, learned):
    X, y = coarse(n_rows, 0)
    assert leaf_rows(booster(y, n_estimators=1).fit(X, y))[0].sum() == learned


def test_a_class_of_one_row_is_never_held_out():
    X, y = np.arange(40.0)[:, None], np.array([0] * 20 + [1] * 18 + [2, 3])
    parameters = {"early_stopping": True, "validation_fraction": 0.9, "min_samples_leaf": 1}
    assert booster(y, **parameters).fit(X, y).predict(X[-2:]).tolist() == [2, 3]


def test_rows_and_columns_are_sampled():
    X, y = coarse(4000, 0)
    model = booster(y, n_estimators=50, max_depth=1, subsample=0.25, max_features=0.2).fit(X, y)
    assert np.mean([rows.sum() for rows in leaf_rows(model)]) == pytest.approx(1000, abs=15)
    trees = model.model_.trees
    assert set(trees.feature[trees.roots]) == {0, 1, 2, 3, 4}


def test_whole_weights_are_repeated_rows():
    X, y = coarse(1000, 0)
    weights = np.random.default_rng(0).integers(4, size=len(y))
    limits = {"min_samples_leaf": 1, "max_depth": 3, "l2_regularization": 3.0}
    weighted = booster(y, **limits).fit(X, y, weights)
    repeated = booster(y, **limits).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-4)


def test_class_weights_even_out_a_rare_class():
    X, y = np.zeros((400, 1)), (np.arange(400) % 10 == 0).astype(int)
    np.testing.assert_allclose(booster(y, class_weight="balanced").fit(X, y).predict_proba(X), 0.5)


@pytest.mark.parametrize("factor", [2.0**-900, 2.0**300])
def test_the_units_of_target_and_weights_do_not_matter(factor):
    X, y = coarse(500, 0)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    model = booster(y, n_estimators=20, early_stopping=True)
    plain = model.fit(X, y, weights).predict(X)
    assert (
        model.fit(X, y * factor, weights * factor).predict(X) / factor
    ).tolist() == plain.tolist()


@pytest.mark.parametrize("value", ["yes", 2.5])
def test_a_constant_target_gives_one_rule(value):
    X, y = coarse(50, 0)[0], np.full(50, value)
    model = booster(y).fit(X, y)
    assert (rc.compile(model).n_rules, model.model_.scoring) == (1, None)
    assert set(model.predict(X)) == {value}


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"loss": "log_loss"},
        {"learning_rate": 0},
        {"learning_rate": 1e6},
        {"learning_rate": 1e308},
        {"subsample": 1.5},
        {"max_features": "sqrt"},
        {"early_stopping": "yes"},
        {"validation_fraction": 1.0, "early_stopping": True},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    X, y = coarse(200, 0)
    with pytest.raises(rc.RulecraftError, match=next(iter(parameters))):
        booster(y, **parameters).fit(X, y)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_noise_column_of_many_levels_does_little_harm(n_classes):
    X, y = coarse(20_000, n_classes)
    assert cost_of_noise(booster(y, n_estimators=50), X, y) < 0.005


def test_scores_for_a_teacher_cover_extra_rows_and_come_from_the_best_round():
    random = np.random.default_rng(0)
    X = random.integers(20, size=(600, 2)).astype(float)
    X[500:] = X[:100]
    everything = make_dataset(X, X[:, 0] + 6 * random.normal(size=600), classify=False)
    bins, data = bin_table(everything, 255, 1).bins, everything.take(np.arange(500))
    held_out = np.arange(500) % 4 == 0

    def held_out_error(rounds):
        settings = BoostingSettings(n_estimators=rounds, learning_rate=0.5, n_iter_no_change=99)
        (scores,), gains = boosted_scores(bins, data, settings, held_out)
        assert scores[500:].tolist() == scores[:100].tolist()
        assert gains[0] > gains[1]
        return np.mean((scores[:500] - data.y)[held_out] ** 2)

    assert held_out_error(60) == held_out_error(30) < held_out_error(1) < data.y.var()
