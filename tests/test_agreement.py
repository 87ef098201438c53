"""The promise itself: every form of the rules gives every row the same answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import rulecraft as rc
from tests.real_tables import CLASS_TABLES, TABLES, real_table
from tests.strategies import NAMES, TEXTS, models_with_rows

CLASSIFIERS = {
    "cart": lambda: rc.CARTClassifier(max_leaf_nodes=300),
    "id3": lambda: rc.ID3Classifier(max_depth=4),
    "c45": lambda: rc.C45Classifier(),
    "chaid": lambda: rc.CHAIDClassifier(),
    "forest": lambda: rc.RandomForestClassifier(n_estimators=4, max_depth=5),
    "boosting": lambda: rc.GradientBoostingClassifier(n_estimators=3, min_samples_leaf=2),
    "tree": lambda: rc.CompactTreeClassifier(max_rules=12),
    "list": lambda: rc.RuleListClassifier(max_rules=8),
    "scorecard": lambda: rc.ScorecardClassifier(max_rules=8),
}
REGRESSORS = {
    "cart": lambda: rc.CARTRegressor(max_leaf_nodes=300),
    "chaid": lambda: rc.CHAIDRegressor(),
    "forest": lambda: rc.RandomForestRegressor(n_estimators=4, max_depth=5),
    "boosting": lambda: rc.GradientBoostingRegressor(n_estimators=4),
    "tree": lambda: rc.CompactTreeRegressor(max_rules=12),
    "list": lambda: rc.RuleListRegressor(max_rules=8),
    "scorecard": lambda: rc.ScorecardRegressor(max_rules=8),
}
# These fit a teacher first, so by default they run on a few tables only.
TAUGHT = ["tree", "list", "scorecard"]
QUICK_FOR_TAUGHT = ["penguins", "titanic", "cpu"]


def _cases():
    for table in TABLES:
        for learner in CLASSIFIERS if table in CLASS_TABLES else REGRESSORS:
            is_slow = learner in TAUGHT and table not in QUICK_FOR_TAUGHT
            yield pytest.param(table, learner, marks=[pytest.mark.slow] if is_slow else [])


def assert_all_agree(rules, rows, source=None):
    verification = rc.verify(rules, source=source, data=rows)
    assert verification.ok, verification
    flat = rc.parse(rules.to_text("flat"))
    assert flat.predict(rows).tolist() == rules.predict(rows).tolist()
    return verification


@pytest.mark.parametrize(("table", "learner"), list(_cases()))
def test_every_learner_on_every_table(table, learner):
    X, y = real_table(table)
    model = (CLASSIFIERS if table in CLASS_TABLES else REGRESSORS)[learner]().fit(X, y)
    rules = rc.compile(model)
    assert rules.predict(X).tolist() == model.predict(X).tolist()
    verification = assert_all_agree(rules, X.iloc[:: len(X) // 3000 + 1], model)
    assert verification.rules_covered == verification.rules


@settings(max_examples=200)
@given(models_with_rows())
def test_random_rules(case):
    model, rows = case
    verification = rc.verify(rc.Rules(model), data=rows)
    assert verification.ok, verification


@pytest.mark.parametrize("learner", CLASSIFIERS)
def test_awkward_names_and_text_through_training(learner):
    random, size = np.random.default_rng(0), 400
    kinds = [
        lambda: random.normal(size=size).round(2),
        lambda: random.choice(TEXTS, size).astype(object),
        lambda: random.random(size) < 0.5,
        lambda: pd.Timestamp("1969-12-01") + pd.to_timedelta(random.integers(0, 2000, size), "h"),
    ]
    X = pd.DataFrame({name: kinds[at % 4]() for at, name in enumerate(NAMES)})
    y = np.where(X["x"] > 0, "01", np.where(X["a b"].isin(TEXTS[::2]), "1", "は'\n"))
    y[random.random(size) < 0.2] = "01"
    X = X.convert_dtypes().mask(random.random(X.shape) < 0.1)
    model = CLASSIFIERS[learner]().fit(X, y)
    assert_all_agree(rc.compile(model), X, model)


@pytest.mark.parametrize("learner", CLASSIFIERS)
def test_a_tree_with_no_split(learner):
    X = pd.DataFrame({"x": [1.0, 2.0, None]})
    model = CLASSIFIERS[learner]().fit(X, ["a"] * 3)
    assert assert_all_agree(rc.compile(model), X, model).rules == 1


def test_a_learned_chain_1000_deep():
    X = pd.DataFrame({"x": np.arange(1001.0)})
    model = rc.CARTClassifier().fit(X, np.arange(1001) % 2)
    assert model.get_depth() == 1000
    assert assert_all_agree(rc.compile(model), X, model).rules_covered == 1001


def test_a_written_chain_1000_deep():
    head = 'rulecraft 1\npredict y: "a", "b"\ninput x: number\ninput z: number\n'
    openers = [f"{' ' * at}if {'xz'[at % 2]} > {at}:" for at in range(1000)]
    closers = [f'{" " * at}otherwise "{"ab"[at % 2]}"' for at in range(1000, -1, -1)]
    rules = rc.parse(head + "\n".join(openers + closers))
    assert assert_all_agree(rules, [{"x": 500.0, "z": 2000.0}]).rules_covered == 1001
