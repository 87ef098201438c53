import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from tests.learners.weka import declared_table, printed_nodes, traced_nodes
from tests.real_tables import real_table
from tests.support import holdout, reference


@pytest.mark.parametrize("part", ["full", "holdout"])
@pytest.mark.parametrize("name", ["weather-nominal", "contact-lenses"])
def test_the_tree_is_that_of_wekas_id3(name, part):
    expected = reference(name)["id3"][part]
    X, y = declared_table(name)
    X, y, X_test, y_test = (X, y, X, y) if part == "full" else holdout(X, y)
    model = rc.ID3Classifier(trace=True).fit(X, y)
    assert [n[:2] for n in traced_nodes(model)] == [n[:2] for n in printed_nodes(expected["tree"])]
    assert model.get_n_leaves() == expected["leaves"]
    assert model.score(X_test, y_test) == pytest.approx(expected["accuracy"])


def test_thresholds_are_short_decimals_in_the_middle_of_the_gap():
    model = rc.ID3Classifier(max_depth=1).fit(*real_table("iris"))
    assert "if `Petal.Length` <= 2.45 then" in rc.compile(model).to_text()


@given(st.integers(0, 2**32 - 1), st.sampled_from([5, 50, 10**6]), st.integers(2, 9))
def test_the_best_cut_gains_what_scikit_learn_finds(seed, distinct, n_classes):
    random = np.random.default_rng(seed)
    n = int(random.integers(20, 3000))
    X, y = random.integers(distinct, size=(n, 3)), random.integers(n_classes, size=n)
    weights = random.uniform(1, 2, n) if seed % 2 else None
    root = rc.ID3Classifier(max_depth=1, trace=True).fit(X, y, weights).trace_[0]
    peer = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(X, y, weights).tree_
    masses = peer.impurity * peer.weighted_n_node_samples / peer.weighted_n_node_samples[0]
    best = max(found.gain for found in root.candidates)
    assert best == pytest.approx(masses[0] - masses[1:].sum(), abs=2e-6)


def test_it_fits_rows_that_differ_exactly():
    X, y = real_table("shuttle")
    assert rc.ID3Classifier().fit(X, y).score(X, y) == 1


def test_a_tree_thousands_of_levels_deep():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = rc.ID3Classifier().fit(X, y)
    assert model.get_depth() > 2000
    assert model.score(X, y) == 1


def test_a_column_with_no_values_is_never_used():
    X = pd.DataFrame({"n": np.nan, "t": pd.Series([None] * 4, dtype="string"), "x": [1, 2, 3, 4]})
    model = rc.ID3Classifier().fit(X, [0, 0, 1, 1])
    assert model.feature_importances_.tolist() == [0, 0, 1]


def test_a_split_on_an_identifier_does_not_go_unnoticed(caplog):
    X = pd.DataFrame({"id": [f"C{row}" for row in range(300)]})
    rc.ID3Classifier().fit(X, np.arange(300) % 2)
    assert "'id' looks like an identifier" in caplog.text
