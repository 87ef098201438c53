"""What every learner owes to ordered text, and to columns that are later stored in 32 bits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import cross_val_score

import rulecraft as rc
from rulecraft.ir import Between, Compare
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.walk import blocks_of, walk
from rulecraft.learners.binning import bin_table
from rulecraft.learners.dataset import make_dataset
from tests.estimators.catalogue import CLASSIFIERS, every_estimator, make

GRADES = ["poor", "fair", "good", "great", "best"]


def outputs(model, X):
    return model.predict_proba(X)[:, -1] if is_classifier(model) else model.predict(X)


def graded(shares, sizes):
    grades = pd.Categorical(np.repeat(GRADES, sizes), GRADES, ordered=True)
    y = np.concatenate([np.arange(n) < share * n for share, n in zip(shares, sizes, strict=True)])
    return pd.DataFrame({"grade": grades}), y.astype(int)


def stump(name):
    model = make(name)
    small = {"max_depth": 1, "n_estimators": 1, "max_rules": 2, "max_conditions": 1}
    return model.set_params(**{key: small[key] for key in small.keys() & model.get_params()})


@every_estimator
def test_the_worst_grade_shares_no_branch_with_the_best(name):
    X, y = graded([0.9, 0.1, 0.1, 0.1, 0.9], [300, 200, 200, 200, 200])
    model = stump(name).fit(X, y)
    assert rc.compile(model).inputs[0].ordered
    found = outputs(model, pd.DataFrame({"grade": GRADES}))
    if "CHAID" in name:  # It may have three branches, which its trace shows.
        assert model.get_n_leaves() == 3
    elif not name.startswith(("RuleList", "Scorecard")):  # Those may test the middle band.
        assert found[0] != found[1] == found[4]


@pytest.mark.parametrize(
    "name", ["CART", "ID3", "C45", "CHAID", "RandomForest", "GradientBoosting"]
)
def test_an_absent_grade_joins_its_neighbours_and_an_unknown_one_the_majority(name):
    X, y = graded([0.1, 0.1, 0.9, 0.9, 0.9], [200, 200, 100, 100, 0])
    model = stump(f"{name}Classifier").fit(X, y)
    rows = pd.DataFrame({"grade": [*GRADES, "new", None]})
    found = outputs(model, rows)
    assert (found > found.min()).tolist() == [False, False, True, True, True, False, False]
    assert rc.parse(rc.compile(model).to_text()).predict_proba(rows)[:, 1].tolist() == list(found)


@every_estimator
def test_no_threshold_parts_a_training_value_from_its_float32(name):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 3)).round(1), columns=list("abc"))
    y = X["a"] + X["b"] * X["c"] + random.normal(size=len(X)) / 2
    model = make(name)
    rules = rc.compile(model.fit(X, y > 0 if is_classifier(model) else y))
    lines = [line for block in blocks_of(rules.ir) for _, line in walk(block) if line.condition]
    cuts = set()
    for atom in (atom for line in lines for atom in atoms_in(line.condition)):
        if isinstance(atom, Compare):
            cuts.add((atom.input, atom.value, atom.op in ("<=", ">")))
        elif isinstance(atom, Between):
            cuts.add((atom.input, atom.low, atom.low_op == "<"))
            cuts.add((atom.input, atom.high, atom.high_op == "<="))
    assert cuts
    narrowed = X.astype(np.float32).astype(np.float64)
    for column, cut, equal_goes_low in cuts:
        is_low = np.less_equal if equal_goes_low else np.less
        assert (is_low(X[column], cut) == is_low(narrowed[column], cut)).all(), (column, cut)


def test_a_long_table_is_decided_alike_in_32_bits():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 3))
    X[:, 0] = X[:, 0].round(1)
    model = rc.CARTRegressor(min_samples_leaf=20).fit(X, X.sum(axis=1))
    assert (model.apply(X) == model.apply(X.astype(np.float32))).all()
    trees = model.model_.trees
    cuts, values = trees.cuts[trees.cut_start[trees.feature == 0]], np.unique(X[:, 0])
    assert ((values[:, None] <= cuts) == (values.astype(np.float32)[:, None] <= cuts)).all()


def test_bin_edges_step_around_values_that_share_a_float32():
    x = 1000 + np.random.default_rng(0).random(20_000)
    data = make_dataset(x[:, None], x, classify=False)
    edges = bin_table(data, 255, 1).edges[0]
    assert (edges.searchsorted(x) == edges.searchsorted(x.astype(np.float32))).all()
    assert np.isfinite(edges).sum() == 254


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_categorical_target_is_scored_the_right_way_round(name):
    x = np.random.default_rng(0).normal(size=(300, 1))
    y = pd.Series(pd.cut(x[:, 0], [-9, 0, 9], labels=["low", "high"]))
    assert make(name).fit(x, y).classes_.tolist() == ["high", "low"]
    assert cross_val_score(make(name), x, y, scoring="roc_auc", cv=2).min() > 0.9
    assert CalibratedClassifierCV(make(name), cv=2).fit(x, y).score(x, y) > 0.9
