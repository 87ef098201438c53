"""scikit-learn's trees, forests and boosting."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV

import rulecraft as rc
from rulecraft.importers.scikit import trees as sklearn_trees
from rulecraft.importers.source import ask_source
from tests.importers.agreement import assert_imports, fitted, seeds, table, tasks

needs_categorical_trees = pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeClassifier().get_params(),
    reason=f"scikit-learn {sklearn.__version__} has no categorical splits in trees.",
)


def make(stem, task, **parameters):
    name = stem + ("Regressor" if task == "number" else "Classifier")
    kind = getattr(tree, name, None) or getattr(ensemble, name)
    if hasattr(kind(), "n_estimators"):
        parameters.setdefault("n_estimators", 4)
    return kind(random_state=0, **parameters)


@pytest.mark.parametrize("stem", ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
@settings(max_examples=5)
@given(seeds, tasks, st.booleans(), st.sampled_from([None, 2, 12]), st.booleans())
def test_trees_and_forests(stem, seed, task, gaps, leaves, weighted):
    X, y = table(seed, task, gaps=gaps, n=80)
    weights = np.random.default_rng(seed).random(len(y)) if weighted else None
    model = make(stem, task, max_leaf_nodes=leaves)
    assert_imports(fitted(model, X, y, sample_weight=weights), X)


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        *(("number", loss) for loss in ("squared_error", "absolute_error", "huber", "quantile")),
        ("binary", "log_loss"),
        ("binary", "exponential"),
        ("multiclass", "log_loss"),
    ],
)
@settings(max_examples=3)
@given(seeds, st.sampled_from([None, "zero"]), st.floats(0.05, 1))
def test_gradient_boosting(task, loss, seed, init, rate):
    X, y = table(seed, task, gaps=False)
    model = make("GradientBoosting", task, loss=loss, init=init, learning_rate=rate)
    assert_imports(fitted(model, X, y), X)


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        *(("number", loss) for loss in ("squared_error", "absolute_error", "poisson", "gamma")),
        ("binary", "log_loss"),
        ("multiclass", "log_loss"),
    ],
)
@settings(max_examples=3)
@given(seeds, st.sampled_from([None, "category"]), st.booleans(), st.booleans())
def test_histogram_boosting(task, loss, seed, texts, gaps, stop):
    X, y = table(seed, task, texts=texts, gaps=gaps)
    options = {"max_iter": 4, "min_samples_leaf": 5, "max_leaf_nodes": 8, "early_stopping": stop}
    assert_imports(fitted(make("HistGradientBoosting", task, loss=loss, **options), X, y), X)


def test_histogram_boosting_on_numeric_categories():
    X, _ = table(task="number")
    y = X["age in years"] % 3
    model = make(
        "HistGradientBoosting", "number", max_iter=5, categorical_features=[1], min_samples_leaf=2
    )
    assert "x1 in (" in assert_imports(fitted(model, X.to_numpy(), y), X.to_numpy()).to_text()


@needs_categorical_trees
@pytest.mark.parametrize("stem", ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
@settings(max_examples=6)
@given(seeds, st.sampled_from(["number", "binary"]), st.booleans())
def test_categorical_splits(stem, seed, task, gaps):
    X, y = table(seed, task, texts="category", gaps=gaps)
    model = make(stem, task, categorical_features=["age in years", "job", "地域"], max_depth=6)
    assert assert_imports(fitted(model, X, y), X).inputs[3].type == "text"


@pytest.mark.parametrize(("stem", "label"), [("GradientBoosting", 1), ("HistGradientBoosting", 0)])
def test_a_raw_score_of_zero_goes_to_the_class_that_the_library_takes(stem, label):
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    rules = assert_imports(fitted(make(stem, "binary"), X, y), X)
    assert rules.predict_scores(X[:1]).item() == 0
    assert rules.predict(X[:1]).item() == label


def test_tied_probabilities_go_to_the_first_class():
    X, y = np.zeros((4, 1)), ["b", "a", "b", "a"]
    for model in (make("DecisionTree", "binary"), make("ExtraTrees", "binary")):
        assert assert_imports(fitted(model, X, y), X).predict(X[:1]).item() == "a"


def test_an_infinite_threshold_tests_presence():
    X, y = pd.DataFrame({"x": [1.0, 2.0, np.nan, np.nan]}), [0, 0, 1, 1]
    model = fitted(make("DecisionTree", "binary"), X, y)
    assert model.tree_.threshold[0] == np.inf
    assert "if x is missing then 1 {1: 2}" in assert_imports(model, X).to_text()


@pytest.mark.parametrize(
    ("labels", "classes"),
    [([0.0, 2.0], [0, 2]), ([False, True], [False, True]), (["01", "1"], ["01", "1"])],
)
def test_labels_keep_their_type(labels, classes):
    X, y = table()
    rules = assert_imports(fitted(make("DecisionTree", "binary"), X, np.array(labels)[y]), X)
    assert [(type(c), c) for c in rules.classes] == [(type(c), c) for c in classes]


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV])
def test_a_search_stands_for_its_best_estimator(search):
    X, y = table()
    model = fitted(search(make("DecisionTree", "binary"), {"max_depth": [1, 3]}, cv=2), X, y)
    assert assert_imports(model, X) == rc.compile(FrozenEstimator(model.best_estimator_))


def test_rows_that_the_model_refuses_are_reported():
    X, y = table(gaps=False)
    model = fitted(make("GradientBoosting", "binary"), X, y)
    rows = [{"income": v, "age in years": 20.0, "balance": 0.0} for v in (1.0, np.inf, 1e39, 1e35)]
    said = ask_source(model, rc.compile(model).inputs, rows)
    assert said.refused.tolist() == [False, True, True, False]
    assert said.values[1] is None and np.isnan(said.probabilities[1]).all()


def test_finding_refused_rows_takes_few_calls(monkeypatch):
    X, y = table(gaps=False)
    model = fitted(make("DecisionTree", "number"), X, y)
    calls, predict = [], model.predict
    monkeypatch.setattr(model, "predict", lambda X: calls.append(1) or predict(X))
    rows = [dict.fromkeys(X.columns, np.inf if at % 3 else float(at)) for at in range(3000)]
    assert ask_source(model, rc.compile(model).inputs, rows).refused.sum() == 2000
    assert len(calls) < 10


def test_what_is_refused_is_named(monkeypatch):
    X, y = table(task="number", gaps=False)
    refused = {
        "LinearRegression": fitted(LinearRegression(), X, y),
        "AdaBoostRegressor": fitted(ensemble.AdaBoostRegressor(n_estimators=2), X, y),
        "several outputs": fitted(make("RandomForest", "number"), X, np.c_[y, y]),
        "init=LinearRegression": fitted(
            make("GradientBoosting", "number", init=LinearRegression()), X, y
        ),
        "not fitted": make("RandomForest", "number"),
        "refit=False": GridSearchCV(make("DecisionTree", "number"), {}, refit=False),
        "Cannot read model.txt": "model.txt",
    }
    for message, model in refused.items():
        with pytest.raises(rc.RulecraftError, match=message):
            rc.compile(model)
    monkeypatch.setattr(sklearn_trees, "_TREE_FIELDS", sklearn_trees._TREE_FIELDS - {"impurity"})
    with pytest.raises(rc.UnsupportedError, match="unknown node layout"):
        rc.compile(fitted(make("DecisionTree", "number"), X, y))


def test_a_subclass_is_taken_unless_it_changes_the_answers():
    class Logged(tree.DecisionTreeRegressor):
        def fit(self, X, y):
            return super().fit(X, y)

    class Doubled(tree.DecisionTreeRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    X, y = table(task="number")
    assert_imports(Logged(max_depth=2).fit(X, y), X)
    with pytest.raises(
        rc.UnsupportedError, match=r"Doubled overrides DecisionTreeRegressor\.predict"
    ):
        rc.compile(Doubled().fit(X, y))


@pytest.mark.parametrize("stem", ["DecisionTree", "RandomForest"])
def test_one_class_gives_one_rule(stem):
    X = pd.DataFrame({"y": [1.0, 2.0]})
    rules = rc.compile(fitted(make(stem, "binary"), X, ["same", "same"]), X)
    assert (rules.n_rules, rules.classes, rules.ir.target.name) == (1, ["same"], "target")
