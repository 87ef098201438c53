"""Calibration, thresholds and transformed targets."""

import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.fixes import parse_version

import rulecraft as rc
from rulecraft.ir import Ensemble
from tests.importers import test_catboost, test_lightgbm, test_xgboost
from tests.importers.agreement import (
    assert_same_on_data,
    assert_verifies,
    credit,
    fitted,
    table,
    text_columns,
)

FOREST_MODE = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
CLASSIFIERS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=3, random_state=0),
    "forest": lambda: RandomForestClassifier(3, max_depth=3, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=3, max_depth=2, random_state=0),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3, max_leaf_nodes=4),
    "lightgbm": lambda: test_lightgbm.make("binary", n_estimators=3),
    "lightgbm forest": lambda: test_lightgbm.make("binary", n_estimators=3, **FOREST_MODE),
    "xgboost": lambda: test_xgboost.make("binary"),
    "catboost": lambda: test_catboost.make("binary", iterations=3),
    "own": lambda: rc.GradientBoostingClassifier(n_estimators=3),
}
REGRESSORS = {
    "tree": lambda: DecisionTreeRegressor(max_depth=3, random_state=0),
    "forest": lambda: RandomForestRegressor(3, max_depth=3, random_state=0),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=4, max_leaf_nodes=5),
    "xgboost": lambda: test_xgboost.make("number"),
}


def prepared(X, last):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text_columns(X)),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return make_pipeline(columns, last)


def loans(task="binary"):
    X, y = credit(task)
    return X, y if task == "number" else np.unique(y, return_inverse=True)[1]


def tolerance(name):
    return 1e-4 if name == "xgboost" else 1e-12


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_calibration_with_its_default_folds(check, name, method):
    X, y = loans()
    model = fitted(prepared(X, CalibratedClassifierCV(CLASSIFIERS[name](), method=method)), X, y)
    check(model, X, tolerance(name))


@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize(
    ("name", "method"),
    [("tree", "isotonic"), ("forest", "sigmoid"), ("histogram", "temperature")],
)
def test_calibration_of_many_classes_around_a_pipeline(check, name, method, ensemble):
    X, y = credit("multiclass")
    inner = prepared(X, CLASSIFIERS[name]())
    model = fitted(CalibratedClassifierCV(inner, method=method, cv=2, ensemble=ensemble), X, y)
    check(model, X)


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_temperature_without_a_decision_function(check, name):
    X, y = loans()
    calibrated = CalibratedClassifierCV(CLASSIFIERS[name](), method="temperature", ensemble=False)
    model = fitted(prepared(X, calibrated), X, y)
    if parse_version(sklearn.__version__).release >= (1, 10):
        check(model, X)
    else:
        with pytest.raises(rc.UnsupportedError, match="by temperature"):
            rc.compile(model)


def test_calibration_of_more_classes_than_one_expression_can_add():
    X = table(n=480)[0]
    model = CalibratedClassifierCV(CLASSIFIERS["tree"](), cv=2)
    fitted(model, X, X["income"].rank(method="first", na_option="top").astype(int) % 60)
    np.testing.assert_allclose(rc.compile(model).predict_proba(X), model.predict_proba(X), 0, 1e-12)


@pytest.mark.parametrize(
    ("name", "method"), [("tree", "sigmoid"), ("tree", "isotonic"), ("lightgbm", "sigmoid")]
)
def test_one_calibrator_keeps_a_tree_a_tree_and_an_ensemble_an_ensemble(check, name, method):
    X, y = loans()
    base = fitted(prepared(X, CLASSIFIERS[name]()), X[::2], y[::2])
    model = fitted(CalibratedClassifierCV(FrozenEstimator(base), method=method), X[1::2], y[1::2])
    rules = rc.compile(model, classes=["bad", "good"])
    assert not rules.ir.lets and isinstance(rules.ir.body, Ensemble) == (name == "lightgbm")
    assert ((rules.predict(X) == "good") == model.predict(X)).all()
    check(model, X)


def test_calibrated_catboost_with_combinations(check):
    X, y = credit()
    X = test_catboost.filled(X)
    model = CalibratedClassifierCV(test_catboost.make("binary"), cv=2, method="isotonic")
    fitted(model, X, y, cat_features=text_columns(X))
    check(model, X)


@pytest.mark.parametrize("name", ["tree", "forest", "histogram", "xgboost", "catboost"])
@pytest.mark.parametrize("positive", [None, 0])
def test_a_fixed_threshold_even_one_that_rows_lie_on(check, name, positive):
    X, y = loans()
    base = fitted(prepared(X, CLASSIFIERS[name]()), X, y)
    threshold = np.sort(base.predict_proba(X)[:, 1 if positive is None else 0])[len(X) // 3]
    if name in ("xgboost", "catboost"):  # Their own sums round differently from the rules'.
        threshold = round(float(threshold), 3) + 0.0004
    model = FixedThresholdClassifier(base, threshold=threshold, pos_label=positive)
    rules = check(model, X, tolerance(name))
    assert (rules.predict(X) == model.predict(X)).all()
    assert (rules.predict(X) != base.predict(X)).any() or name == "tree"


@pytest.mark.parametrize("threshold", [0.0, 1.0, "auto"])
def test_thresholds_at_the_ends_and_on_a_tie(threshold):
    X, y = loans()
    forest = prepared(X, RandomForestClassifier(2, min_samples_split=20, random_state=0))
    model = fitted(FixedThresholdClassifier(forest, threshold=threshold), X, y)
    assert_same_on_data(rc.compile(model), model, X)


@pytest.mark.parametrize("name", ["boosting", "lightgbm forest"])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_a_threshold_on_the_decision_function(check, name, positive):
    X, y = credit()
    base = fitted(prepared(X, CLASSIFIERS[name]()), X, y)
    threshold = np.sort(base.decision_function(X))[len(X) // 2] * (1 if positive == "good" else -1)
    model = FixedThresholdClassifier(
        base, threshold=threshold, pos_label=positive, response_method="decision_function"
    )
    check(model, X)


@pytest.mark.parametrize("name", ["forest", "lightgbm", "calibrated"])
def test_a_tuned_threshold(check, name):
    X, y = credit()
    base = CLASSIFIERS.get(name, lambda: CalibratedClassifierCV(CLASSIFIERS["histogram"](), cv=2))()
    model = fitted(TunedThresholdClassifierCV(prepared(X, base), cv=2, thresholds=20), X, y)
    rules = check(model, X)
    assert rules.ir.target.cutoff.probability == model.best_threshold_


TARGETS = {
    "log": {"func": np.log, "inverse_func": np.exp},
    "log1p": {"func": np.log1p, "inverse_func": np.expm1},
    "sqrt": {"func": np.sqrt, "inverse_func": np.square},
    "standard": {"transformer": StandardScaler()},
    "uncentred": {"transformer": StandardScaler(with_mean=False)},
    "min-max": {"transformer": MinMaxScaler()},
    "max-abs": {"transformer": MaxAbsScaler()},
    "robust": {"transformer": RobustScaler()},
    "both": {"transformer": make_pipeline(FunctionTransformer(np.log, np.exp), StandardScaler())},
    "none": {},
}


@pytest.mark.parametrize(
    ("name", "target"),
    [("histogram", target) for target in TARGETS]
    + [(name, t) for name in ("tree", "forest", "xgboost") for t in ("log", "sqrt", "both")],
)
def test_a_transformed_target(check, name, target):
    X, y = loans("number")
    model = TransformedTargetRegressor(prepared(X, REGRESSORS[name]()), **TARGETS[target])
    rules = check(fitted(model, X, y), X, tolerance(name))
    if name == "tree" or target in ("log", "none"):
        assert "rulecraft 1\n" in rules.to_text()


def test_a_calibrated_pipeline_with_a_threshold_in_every_form():
    X, y = credit()
    calibrated = CalibratedClassifierCV(CLASSIFIERS["lightgbm"](), cv=2, method="isotonic")
    model = fitted(FixedThresholdClassifier(prepared(X, calibrated), threshold=0.8), X, y)
    assert_verifies(rc.compile(model), model, X)


def test_verify_sees_a_changed_calibrator_and_a_changed_threshold():
    X, y = loans()
    model = fitted(prepared(X, CalibratedClassifierCV(CLASSIFIERS["xgboost"](), cv=2)), X, y)
    rules, cut = rc.compile(model), FixedThresholdClassifier(model, threshold=0.7)
    assert not rc.verify(rules, source=cut, data=X, engines=()).ok
    model[-1].calibrated_classifiers_[1].calibrators[0].b_ += 0.01
    assert not rc.verify(rules, source=model, data=X, engines=()).ok


def test_what_is_refused():
    X, y = table(gaps=False)
    tree = REGRESSORS["tree"]()
    for model, message in [
        (CalibratedClassifierCV(LogisticRegression()), "LogisticRegression is not a model"),
        (TransformedTargetRegressor(tree, transformer=PowerTransformer()), "PowerTransformer"),
        (TransformedTargetRegressor(tree, func=np.tan, inverse_func=np.arctan), "arctan"),
    ]:
        with pytest.raises(rc.ModelError, match="not fitted"):
            rc.compile(model)
        with pytest.raises(rc.UnsupportedError, match=message):
            rc.compile(fitted(model, X, y))
