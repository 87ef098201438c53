import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulecraft as rc

GRADES = list("EDCBA")
MODELS = [
    rc.CARTClassifier(),
    rc.CARTClassifier(criterion="entropy", ccp_alpha="cv", cv=2),
    rc.CARTRegressor(),
    rc.CARTRegressor(max_features=1, max_rules=20),
    rc.GradientBoostingClassifier(n_estimators=8, min_samples_leaf=2, learning_rate=0.5),
    rc.GradientBoostingRegressor(n_estimators=8, min_samples_leaf=2, subsample=0.7),
]


def table(rows):
    frame = pd.DataFrame(rows, columns=["up", "down", "grade", "job"])
    return frame.astype({"grade": pd.CategoricalDtype(GRADES, ordered=True)})


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1))
def test_the_order_holds_for_every_possible_row(model, seed):
    random = np.random.default_rng(seed)
    axes = [[*range(6), np.nan], [*range(6), np.nan], [*GRADES, None], [*"pqr", None]]
    grid = table(itertools.product(*axes))
    X = grid.sample(300, replace=True, random_state=seed)
    y = (X["up"] - X["down"]).fillna(0) / 3 + 2 * random.normal(size=len(X))
    classify = hasattr(model, "predict_proba")
    weights = random.uniform(0.1, 3, len(X)) if seed % 2 else None
    model.set_params(monotonic_cst={"up": 1, "down": -1, "grade": 1})
    rules = rc.compile(model.fit(X, y > 0 if classify else y, weights))
    outputs = rules.predict_proba(grid) * [-1, 1] if classify else rules.predict(grid)
    outputs = outputs.reshape(*map(len, axes), -1)
    for axis, direction in enumerate([1, -1, 1]):
        present = np.delete(outputs, -1, axis)
        assert (direction * np.diff(present, axis=axis) >= 0).all()


def wavy(n=800):
    random = np.random.default_rng(0)
    X = random.integers(200, size=(n, 3)).astype(float)
    return X, X[:, 0] / 80 + np.sin(X[:, 0] / 9) - X[:, 1] / 99 + np.cos(
        X[:, 2] / 20
    ) + random.normal(size=n)


@pytest.mark.parametrize(
    ("ours", "theirs", "criterion"),
    [
        (rc.CARTRegressor, DecisionTreeRegressor, "squared_error"),
        (rc.CARTClassifier, DecisionTreeClassifier, "gini"),
        (rc.CARTClassifier, DecisionTreeClassifier, "entropy"),
    ],
)
def test_cart_gives_the_tree_of_scikit_learn(ours, theirs, criterion):
    X, y = wavy()
    method = "predict_proba" if ours is rc.CARTClassifier else "predict"
    y = y > 0 if ours is rc.CARTClassifier else y
    given = {"criterion": criterion, "min_samples_leaf": 25, "monotonic_cst": [1, -1, 0]}
    weights = np.random.default_rng(1).uniform(1, 2, len(y))  # So that no two splits tie.
    found, expected = (
        getattr(kind(**given).fit(X, y, weights), method)(X) for kind in (ours, theirs)
    )
    assert len(np.unique(found)) > 8
    assert found == pytest.approx(expected)


def test_boosting_fits_as_well_as_scikit_learn():
    X, y = wavy(3000)
    ours = rc.GradientBoostingRegressor(n_estimators=30, monotonic_cst=[1, -1, 0])
    theirs = HistGradientBoostingRegressor(max_iter=30, monotonic_cst=[1, -1, 0])
    found, expected = (m.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for m in (ours, theirs))
    assert found > expected - 0.01 > 0.3


@pytest.mark.parametrize("kind", [rc.CARTRegressor, rc.GradientBoostingRegressor])
@pytest.mark.parametrize("direction", [1, -1])
def test_missing_values_are_free(kind, direction):
    X = np.tile([1.0, 2.0, np.nan], 50)[:, None]
    model = kind(monotonic_cst=[direction]).fit(X, np.tile([0, 0, 9], 50))
    assert model.predict(X[:3]) == pytest.approx([0, 0, 9], abs=0.01)


@pytest.mark.parametrize("kind", [rc.CARTClassifier, rc.GradientBoostingClassifier])
@pytest.mark.parametrize(
    ("constraint", "y", "message"),
    [
        ([1], "aab", "has 1 items, and the table has 4 columns"),
        ([2, 0, 0, 0], "aab", "must be None, a list with -1, 0 or 1"),
        ({"upp": 1}, "aab", "Did you mean 'up'"),
        ({"job": 1}, "aab", "'job', which is text without an order"),
        ({"up": 1}, "abc", "has 3 classes"),
    ],
)
def test_what_cannot_be_held_is_refused(kind, constraint, y, message):
    with pytest.raises(rc.ParameterError, match=message):
        kind(monotonic_cst=constraint).fit(table([(1, 2, "A", "p")] * 3), list(y))
