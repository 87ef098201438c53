"""What the three learners find."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from tests.learners.compact.samples import classifier, every_kind, loans, regressor, text_of


@cache
def scikit_learns_auc():
    (X, _, y), (new, _, truth) = loans(), loans(4000, seed=1)
    X, new = (pd.get_dummies(each.drop(columns="opened")) for each in (X, new))
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=8, min_samples_leaf=20)
    return roc_auc_score(truth, tree.fit(X, y).predict_proba(new)[:, 1])


@every_kind
def test_eight_rules_rank_better_than_a_greedy_tree_of_eight(kind):
    (X, _, y), (new, _, truth) = loans(), loans(4000, seed=1)
    model = classifier(kind, max_rules=8).fit(X, y)
    assert model.n_rules_ == rc.compile(model).n_rules == 8
    assert roc_auc_score(truth, model.predict_proba(new)[:, 1]) > scikit_learns_auc()


@every_kind
@pytest.mark.parametrize("max_rules", [None, 16])
def test_noise_gives_one_rule(kind, max_rules):
    X, _, _ = loans(600)
    noise = np.random.default_rng(5).normal(size=600)
    assert classifier(kind, max_rules=max_rules).fit(X, noise > 0.5).n_rules_ == 1
    assert regressor(kind, max_rules=max_rules).fit(X, noise).n_rules_ == 1


def test_copies_of_noisy_rows_are_not_taken_for_a_pattern():
    X, _, _ = loans(150)
    y = np.random.default_rng(5).random(150) < 0.5
    model = rc.CompactTreeClassifier(held_out_score=True).fit(pd.concat([X] * 6), np.tile(y, 6))
    assert model.n_rules_ == 1
    assert model.held_out_.teacher_score < 0.65


@every_kind
def test_a_table_of_counts_is_learned_as_its_rows_would_be(kind):
    X, y, counts = [[0], [0], [1], [1]], [1, 0, 1, 0], [50, 950, 400, 600]
    model = classifier(kind).fit(X, y, sample_weight=counts)
    assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.05, 0.4], abs=0.015)


@every_kind
def test_steps_inside_a_bin_are_followed_exactly(kind):
    X = pd.DataFrame(np.random.default_rng(0).random((4000, 3)).round(3) * 100, columns=[*"abc"])
    y = (X["a"] > 37.33) & (X["b"] < 61.77)
    model = classifier(kind).fit(X, y)
    assert model.score(X, y) == 1
    assert model.n_rules_ <= 3


@every_kind
def test_columns_that_matter_only_together(kind):
    X = np.random.default_rng(0).integers(2, size=(800, 4))
    y = X[:, 1] != X[:, 3]
    assert classifier(kind, max_rules=4).fit(X, y).score(X, y) == 1


def test_text_with_more_levels_than_codes():
    random = np.random.default_rng(0)
    levels = random.integers(150, size=6000)
    X = pd.DataFrame({"shop": [f"shop {level}" for level in levels]})
    y = levels % 10 == 0
    assert rc.CompactTreeClassifier(max_rules=6).fit(X, y).score(X, y) == 1


@every_kind
def test_a_number_in_any_unit_is_learned_as_well(kind):
    X, odds, _ = loans(500)
    for y in (odds * 1e-9, odds * 1e6 + 1e12):
        assert regressor(kind, max_rules=5).fit(X, y).score(X, y) > 0.4


@every_kind
def test_three_classes(kind):
    X, odds, _ = loans(800)
    y = np.digitize(odds, np.quantile(odds, [0.33, 0.66]))
    model = classifier(kind, max_rules=10).fit(X, y)
    assert model.score(X, y) > 0.6
    assert model.predict_proba(X).min() > 0


@every_kind
def test_threads_and_the_order_of_rows_change_nothing(kind):
    X, _, y = loans(3000)
    one = classifier(kind, max_rules=5, n_jobs=1).fit(X, y)
    assert text_of(classifier(kind, max_rules=5, n_jobs=3).fit(X[::-1], y[::-1])) == text_of(one)


@every_kind
def test_weights_steer_the_probabilities_and_not_the_evidence(kind):
    X, _, y = loans(800)
    model = classifier(kind, max_rules=4, class_weight="balanced").fit(X, y)
    chances = model.predict_proba(X)[:, 0]
    assert (chances[y == "bad"].mean() + chances[y != "bad"].mean()) / 2 == pytest.approx(
        0.5, abs=0.03
    )
    assert not [each for each in rc.check(rc.compile(model), X, y).findings if each.kind == "stale"]


def test_a_large_table_is_sampled_and_every_row_is_counted():
    random = np.random.default_rng(0)
    X = random.random((120_000, 2))
    y = random.random(len(X)) < np.where(X[:, 0] > 0.9, 0.05, 0.002)
    model = rc.CompactTreeClassifier(max_rules=2).fit(X, y)
    counts = np.array([line.then.counts for line in model.model_.body.lines])
    assert counts.sum(axis=0).tolist() == np.bincount(y).tolist()
    assert model.predict_proba([[0.95, 0], [0.5, 0]])[:, 1] == pytest.approx([0.05, 0.002], rel=0.2)


@every_kind
def test_soft_targets_are_followed_where_the_labels_say_nothing(kind):
    X = pd.DataFrame({"x": np.arange(400.0)})
    original = rc.parse(
        'rulecraft 1\npredict y: "a", "b"\ninput x: number\n'
        'if x < 123 then "a" {"a": 9, "b": 1}\notherwise "a" {"a": 6, "b": 4}\n'
    )
    copy = rc.distill(original, X, algorithm=classifier(kind)._learner.name)
    assert copy.predict_proba(X) == pytest.approx(original.predict_proba(X), abs=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_rules": 0}, "max_rules must be"),
        ({"max_conditions": 9}, "max_conditions must be"),
        ({"min_precision": 0.5}, "min_precision needs find"),
        ({"find": "bda"}, "not among the classes.*bad"),
        ({"find": "bad", "max_flagged": 5}, "max_flagged must be"),
        ({"find": "bad", "class_weight": "balanced"}, "class_weight must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    X, _, y = loans(50)
    with pytest.raises(rc.ParameterError, match=message):
        rc.RuleListClassifier(**settings).fit(X, y)


def test_too_many_classes_are_refused():
    with pytest.raises(rc.LimitError, match="101 classes"):
        rc.CompactTreeClassifier().fit(np.arange(202.0)[:, None], np.arange(202) // 2)
