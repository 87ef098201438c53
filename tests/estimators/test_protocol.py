import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import rulecraft as rc
from rulecraft.learners.catalogue import ESTIMATOR_NAMES
from tests.estimators.catalogue import (
    CLASSIFIERS,
    every_estimator,
    is_taught,
    make,
    mixed_table,
    size_parameter,
)

BOOTSTRAP = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are the chances of a bootstrap draw, so they equal repeated rows only in "
        "distribution. scikit-learn's forests fail this too."
    )
}
EXPECTED_FAILURES = {"RandomForestClassifier": BOOTSTRAP, "RandomForestRegressor": BOOTSTRAP}


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] if is_taught(n) else []) for n in ESTIMATOR_NAMES],
)
def test_scikit_learns_own_checks(name):
    model = make(name, max_rules=None) if is_taught(name) else make(name)
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert failed.keys() == EXPECTED_FAILURES.get(name, {}).keys(), failed


@every_estimator
def test_every_kind_of_column_is_learned_from(name):
    model = make(name, max_rules=16) if is_taught(name) else make(name)
    X, y = mixed_table(model)
    model.fit(X, y)
    assert model.score(X, y) > 0.7
    assert model.feature_names_in_.tolist() == X.columns.tolist()
    assert model.feature_importances_.min() > 0
    assert model.feature_importances_.sum() == pytest.approx(1)
    rules = rc.parse(rc.compile(model).to_text())
    assert rules.ir.target.name == "結果"
    assert rules.predict(X).tolist() == model.predict(X[X.columns[::-1]]).tolist()


@every_estimator
def test_every_kind_of_table_gives_the_same_model(name):
    X, y = mixed_table(make(name))
    expected = make(name).fit(X, y).predict(X).tolist()
    for table, target in [
        (pl.from_pandas(X), pl.from_pandas(y)),
        (pa.Table.from_pandas(X), pa.array(y)),
        (X.to_numpy(), y.to_numpy()),
        (X.to_dict("records"), y.tolist()),
    ]:
        assert make(name).fit(table, target).predict(table).tolist() == expected


@every_estimator
def test_threads_do_not_change_the_model(name):
    X, y = mixed_table(make(name), 30_000)
    one, three = (make(name, n_jobs=n, **{size_parameter(name): 4}).fit(X, y) for n in (1, 3))
    assert rc.compile(one).hash == rc.compile(three).hash


@every_estimator
def test_a_pickle_scores_the_same_and_holds_no_evaluator(name):
    X, y = mixed_table(make(name))
    model = make(name).fit(X, y)
    expected = model.predict(X).tolist()
    stored = pickle.dumps(model)
    assert b"rulecraft.runtime" not in stored
    assert pickle.loads(stored).predict(X).tolist() == expected


@every_estimator
def test_in_a_pipeline_under_a_search(name):
    X, y = mixed_table(make(name))
    X = X[["amount", "member"]].astype(float)
    size = f"{name.lower()}__{size_parameter(name)}"
    search = RandomizedSearchCV(
        make_pipeline(StandardScaler(), make(name)), {size: [2, 3, 4]}, n_iter=2, cv=2,
        random_state=0, error_score="raise",
    ).fit(X, y)  # fmt: skip
    assert search.best_score_ > (0.6 if is_classifier(search) else 0.1)


@every_estimator
def test_fitting_again_forgets_the_first_fit(name):
    X, y = mixed_table(make(name))
    model = make(name).fit(X, y)
    model.predict(X)
    column = X[["amount"]].to_numpy()
    model.fit(column, y)
    assert not hasattr(model, "feature_names_in_")
    assert model.predict(column).tolist() == make(name).fit(column, y).predict(column).tolist()


@every_estimator
def test_a_constant_target_gives_one_rule(name):
    X, _ = mixed_table(make(name))
    value = "only" if name in CLASSIFIERS else 0.1
    model = make(name).fit(X, [value] * len(X))
    assert rc.compile(model).n_rules == 1
    assert set(model.predict(X)) == {value}
    assert not model.feature_importances_.any()


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_, np.str_])
def test_predictions_have_the_dtype_of_the_labels(name, dtype):
    X = np.arange(100.0)[:, None]
    y = np.repeat([0, 1], 50).astype(dtype)
    model = make(name).fit(X, y)
    assert model.classes_.dtype == model.predict(X).dtype == y.dtype
    assert model.predict(X[[0, -1]]).tolist() == y[[0, -1]].tolist()


@every_estimator
def test_use_before_fitting_is_an_error_of_both_libraries(name):
    with pytest.raises(NotFittedError, match="Call fit first") as raised:
        make(name).predict([[1.0]])
    assert isinstance(raised.value, rc.RulecraftError)


@pytest.mark.parametrize(
    "name", ["CARTClassifier", "CompactTreeRegressor", "RuleListClassifier", "ScorecardClassifier"]
)
def test_compiling_with_data_or_steps_keeps_the_kind_and_size_of_the_rules(name):
    X, y = mixed_table(make(name))
    X["地域"] = pd.Categorical(X["地域"], ["西", "東", "南"], ordered=True)
    model = make(name, **{size_parameter(name): 4}).fit(X, y)
    assert rc.compile(model, data=X) == rc.compile(model)
    if is_classifier(model):
        renamed = rc.compile(model, classes=[0, 1], target="t")
        assert renamed.predict(X).tolist() == (model.predict(X) == "yes").tolist()
    numbers = X[["amount", "member"]].astype(float)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model).fit(numbers, y)
    rules = rc.compile(pipeline, round_to=numbers)
    assert rules.predict(numbers).tolist() == pipeline.predict(numbers).tolist()
    assert type(rules.ir.body) is type(rc.compile(model).ir.body)
    assert rules.n_rules <= rc.compile(model).n_rules
