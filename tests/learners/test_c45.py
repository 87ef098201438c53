import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft.learners.multiway import growth
from tests.learners.weka import declared_table, printed_nodes, traced_nodes
from tests.real_tables import real_table
from tests.support import holdout, reference, reference_table

COMPLETE = ["weather-nominal", "weather-numeric", "contact-lenses", "iris", "credit-g"]
WITH_GAPS = ["vote", "soybean", "labor", "penguins", "titanic", "adult"]
CLASS_TABLES = COMPLETE + WITH_GAPS
PRINTED = [name for name in CLASS_TABLES if name not in ("credit-g", "soybean", "adult")]


def training_rows(name, part):
    X, y = declared_table(name)
    return (X, y) if part == "full" else holdout(X, y)[:2]


@pytest.mark.parametrize("prune", [True, False])
@pytest.mark.parametrize("part", ["full", "holdout"])
@pytest.mark.parametrize("name", CLASS_TABLES)
def test_the_tree_has_the_leaves_of_j48(name, part, prune):
    j48 = reference(name)["j48"]
    expected = (j48 if prune else j48["unpruned"])[part]
    model = rc.C45Classifier(prune=prune).fit(*training_rows(name, part))
    trees = model.model_.trees
    assert model.get_n_leaves() == expected["leaves"]
    if name != "adult":  # There, some leaves hold so little that J48 prints them as empty.
        filled = np.count_nonzero(trees.counts.any(axis=1))
        assert filled == expected["leaves"] - expected["empty_leaves"]
    assert model.feature_names_in_[trees.feature[0]] == expected["root_attribute"]


@pytest.mark.parametrize("part", ["full", "holdout"])
@pytest.mark.parametrize("name", PRINTED)
def test_every_split_and_leaf_weight_is_that_of_j48(name, part):
    model = rc.C45Classifier(trace=True).fit(*training_rows(name, part))
    assert traced_nodes(model) == printed_nodes(reference(name)["j48"][part]["tree"])


@pytest.mark.parametrize("name", COMPLETE)
def test_without_missing_values_the_predictions_are_those_of_j48(name):
    X, y, X_test, _ = holdout(*declared_table(name))
    indices = reference(name)["j48"]["holdout"]["predicted_class_index"].split()
    expected = list(map(int, indices))
    assert rc.C45Classifier().fit(X, y).predict(X_test).tolist() == expected


def test_with_missing_values_one_route_is_within_a_point_of_blending():
    differences = []
    for name in WITH_GAPS:
        X, y, X_test, y_test = holdout(*declared_table(name))
        accuracy = rc.C45Classifier().fit(X, y).score(X_test, y_test)
        differences.append(accuracy - reference(name)["j48"]["holdout"]["accuracy"])
    assert abs(np.mean(differences)) <= 0.01


@pytest.mark.parametrize("name", ["credit-g", "soybean"])
def test_plain_text_columns_give_j48s_tree_for_sorted_levels(name):
    expected = reference(name)["j48"]["sorted_observed_levels"]["full"]["leaves"]
    assert rc.C45Classifier().fit(*reference_table(name)).get_n_leaves() == expected


def test_subtree_raising_can_be_turned_off():
    model = rc.C45Classifier(subtree_raising=False).fit(*declared_table("soybean"))
    assert model.get_n_leaves() == 70


def test_lower_confidence_prunes_more():
    X, y = real_table("credit")
    leaves = [rc.C45Classifier(confidence=c).fit(X, y).get_n_leaves() for c in (0.01, 0.25, 0.5)]
    assert leaves[0] < leaves[1] < leaves[2]


def test_missing_values_take_the_branch_that_serves_them_not_the_largest():
    X = pd.DataFrame({"x": [1.0] * 30 + [2.0] * 10 + [np.nan] * 5})
    model = rc.C45Classifier().fit(X, ["a"] * 30 + ["b"] * 15)
    assert model.predict([[np.nan]]).tolist() == ["b"]


@pytest.mark.parametrize("learner", [rc.C45Classifier, rc.ID3Classifier])
def test_unseen_absent_and_missing_categories(learner):
    colour = pd.Categorical(
        ["red"] * 4 + ["green"] * 6 + ["blue"] * 3, ["blue", "green", "red", "pink"]
    )
    model = learner().fit(pd.DataFrame({"colour": colour}), ["a"] * 4 + ["b"] * 6 + ["a"] * 3)
    rows = pd.DataFrame({"colour": ["violet", None, "pink"]})
    for scorer in (model, rc.parse(rc.compile(model).to_text())):
        assert scorer.predict(rows).tolist() == ["b", "b", "a"]
        assert scorer.predict_proba(rows).tolist() == [[0, 1], [0, 1], [7 / 13, 6 / 13]]


def test_fractional_counts_are_short_and_give_the_probabilities_exactly():
    model = rc.C45Classifier().fit(*declared_table("labor"))
    assert " 0 {0: 13, 1: 2.27}\n" in rc.compile(model).to_text()
    trees = model.model_.trees
    for counts, values in zip(trees.counts, trees.values, strict=True):
        assert (counts / math.fsum(counts)).tolist() == values.tolist()


def test_the_unit_of_a_column_does_not_decide_whether_it_is_used():
    X, y = real_table("iris")
    tiny = rc.C45Classifier().fit(X * 2.0**-30, y)
    assert (tiny.predict(X * 2.0**-30) == rc.C45Classifier().fit(X, y).predict(X)).all()


def test_weights_that_add_up_to_one_give_the_unweighted_tree():
    X, y = real_table("jobs")
    weighted = rc.C45Classifier().fit(X, y, sample_weight=np.full(len(y), 1 / len(y)))
    assert weighted.predict_proba(X) == pytest.approx(rc.C45Classifier().fit(X, y).predict_proba(X))
    assert weighted.model_.trees.counts.sum() == pytest.approx(1)


def test_the_size_of_a_batch_changes_nothing(monkeypatch):
    X, y = real_table("cars")
    expected = rc.compile(rc.C45Classifier().fit(X, y)).to_text()
    monkeypatch.setattr(growth, "_BATCH_ENTRIES", 20)
    assert rc.compile(rc.C45Classifier().fit(X, y)).to_text() == expected


@given(st.integers(0, 2**32 - 1), st.sampled_from([rc.C45Classifier, rc.ID3Classifier]))
def test_the_leaves_hold_all_the_weight_of_each_class(seed, learner):
    random = np.random.default_rng(seed)
    n = int(random.integers(1, 400))
    X = pd.DataFrame({"a": random.normal(size=n), "b": random.integers(5, size=n) * 1.0})
    X["c"] = random.choice(list("pqrstuvw"), n)
    y = (
        (X["a"] + (X["c"] > "r") + X["b"] % 2 + random.normal(size=n))
        .round()
        .clip(0, 2)
        .astype(int)
    )
    model = learner().fit(X.mask(random.random(X.shape) < random.random() / 2), y)
    counts = model.model_.trees.counts
    expected = np.unique(y, return_counts=True)[1]
    assert counts.sum(axis=0) == pytest.approx(expected, abs=0.006 * len(counts))


def test_a_thousand_levels_with_gaps_give_rules_that_agree_with_the_model():
    random = np.random.default_rng(0)
    level = random.integers(1000, size=10_000)
    X = pd.DataFrame({"level": level.astype(str), "noise": random.normal(size=len(level))})
    X.loc[::50, "level"] = None
    model = rc.C45Classifier().fit(X, level % 3)
    assert model.score(X, level % 3) > 0.97
    assert (rc.parse(rc.compile(model).to_text()).predict(X) == model.predict(X)).all()
