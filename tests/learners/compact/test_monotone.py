import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulecraft as rc
from tests.learners.compact.samples import KINDS, classifier, every_kind, loans, regressor

# The truth rises and falls with ratio and grade, and falls with income.
CONSTRAINTS = {"ratio": 1, "grade": 1, "income": -1}


def is_proven(model, constraints):
    result = rc.check(
        rc.compile(model),
        increasing=[name for name, direction in constraints.items() if direction > 0],
        decreasing=[name for name, direction in constraints.items() if direction < 0],
    )
    return len(result.proven) == len(constraints)


@every_kind
def test_constraints_hold_against_the_data_and_leave_a_useful_model(kind):
    X, odds, _ = loans(800)
    assert not is_proven(regressor(kind, max_rules=12).fit(X, odds), CONSTRAINTS)
    model = regressor(kind, max_rules=12, monotonic_cst=CONSTRAINTS).fit(X, odds)
    assert is_proven(model, CONSTRAINTS)
    assert model.score(X, odds) > 0.35
    assert model.feature_importances_[0] > 0.05


def test_mined_rules_keep_to_constraints():
    X, _, y = loans(800)
    constraints = {name: -direction for name, direction in CONSTRAINTS.items()}
    model = rc.RuleListClassifier(find="bad", max_rules=5, monotonic_cst=constraints).fit(X, y)
    assert model.n_rules_ > 1
    assert is_proven(model, constraints)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.lists(st.sampled_from([-1, 0, 1]), min_size=3, max_size=3))
def test_constraints_hold_for_every_row_of_a_small_domain(kind, seed, directions):
    random = np.random.default_rng(seed)
    cells = random.integers(5, size=(400, 3))
    effects = random.normal(size=(3, 5, 5))
    odds = sum(effects[at, cells[:, at], cells[:, at - 1]] for at in range(3)) + cells @ directions
    X = pd.DataFrame(cells, columns=[*"abc"], dtype=float)
    X.loc[::9, "a"] = np.nan
    model = classifier(kind, max_rules=10, monotonic_cst=directions).fit(X, odds > np.median(odds))
    values = [*np.arange(-0.5, 5, 0.5), np.nan]
    grid = pd.MultiIndex.from_product([values] * 3, names=X.columns).to_frame(index=False)
    chances = model.predict_proba(grid)[:, 1].reshape([len(values)] * 3)
    for axis, direction in enumerate(directions):
        assert not (direction * np.diff(np.delete(chances, -1, axis), axis=axis) < 0).any()
