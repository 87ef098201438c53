"""Fitting, from a DataFrame. Quality is hold-out accuracy or R²."""

import re
import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn import ensemble, tree
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss

import rulecraft as rc
from benchmarks import data
from benchmarks.harness import OURS, Case, NotRun, Timed

FOREST_TREES = 10
WEKA = Path("/usr/share/java/weka.jar")


def _kind(table, library, stem):
    return getattr(library, stem + ("Classifier" if table.classify else "Regressor"))


def _fitting(table, make):
    return lambda threads: partial(make(threads).fit, table.X, table.y)


def _case(table, makers, **options):
    contenders = {name: _fitting(table, make) for name, make in makers.items()}
    return Case(table.name, contenders, lambda m: table.score(m.predict(table.X_test)), **options)


class Ydf:
    """A YDF learner with scikit-learn's `fit` and `predict`."""

    def __init__(self, learner, classify, **settings):
        import ydf

        task = ydf.Task.CLASSIFICATION if classify else ydf.Task.REGRESSION
        self.learner = getattr(ydf, learner)(label="y", task=task, **settings)
        self.classify = classify

    def fit(self, X, y):
        self.model = self.learner.train(X.assign(y=y), verbose=0)
        return self

    def predict(self, X):
        return self.model.predict_class(X) if self.classify else self.model.predict(X)


def _cart_case(table):
    unpruned = {"max_depth": -1, "min_examples": 1, "validation_ratio": 0.0}
    makers = {
        OURS: lambda threads: _kind(table, rc, "CART")(n_jobs=threads),
        "scikit-learn": lambda threads: table.for_sklearn(_kind(table, tree, "DecisionTree")()),
        "YDF": lambda threads: Ydf("CartLearner", table.classify, num_threads=threads, **unpruned),
    }
    return _case(table, makers, serial={"scikit-learn", "YDF"})


def cart(options):
    """CART fit, full depth"""
    yield from map(_cart_case, data.matrix(options))
    for rows in (10_000, 200_000):
        if options.wants(f"numeric, {rows:,}") and rows <= max(options.rows):
            yield _cart_case(data.synthetic("numeric", rows))


def memory(options):
    """CART fit's peak memory. The input is 305 MB"""
    case = _cart_case(data.synthetic("numeric", 2_000_000))
    case.contenders = {OURS: case.contenders[OURS]}
    yield case


def _forest_case(table):
    def make(library, threads):
        return _kind(table, library, "RandomForest")(
            FOREST_TREES, max_features="sqrt", n_jobs=threads
        )

    def intelex(threads):
        from sklearnex import ensemble as accelerated

        # With a missing value it would hand the work back to scikit-learn.
        imputer = [SimpleImputer()] if table.X.isna().any(axis=None) else []
        return table.for_sklearn(*imputer, make(accelerated, threads))

    makers = {
        OURS: partial(make, rc),
        "scikit-learn": lambda threads: table.for_sklearn(make(ensemble, threads)),
        "scikit-learn-intelex": intelex,
    }
    return _case(table, makers)


def forest(options):
    """Forest fit, 10 full trees"""
    yield from map(_forest_case, data.matrix(options))


def lightgbm_model(table, threads, rounds=100):
    import lightgbm

    return _kind(table, lightgbm, "LGBM")(n_estimators=rounds, n_jobs=threads, verbose=-1)


def _boosting_case(table):
    rounds = 20 if table.classify and table.y.max() > 1 else 100

    def xgboost_model(threads):
        import xgboost

        shape = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0}
        return _kind(table, xgboost, "XGB")(
            n_estimators=rounds, learning_rate=0.1, enable_categorical=True, n_jobs=threads, **shape
        )

    makers = {
        OURS: lambda threads: _kind(table, rc, "GradientBoosting")(
            n_estimators=rounds, early_stopping=False, n_jobs=threads
        ),
        "LightGBM": partial(lightgbm_model, table, rounds=rounds),
        "XGBoost": xgboost_model,
        "scikit-learn": lambda threads: _kind(table, ensemble, "HistGradientBoosting")(
            max_iter=rounds, early_stopping=False
        ),
    }
    case = _case(table, makers)
    if table.classify:
        case.quality = lambda model: log_loss(table.y_test, model.predict_proba(table.X_test))
    return case


def boosting(options):
    """Boosting fit, 100 rounds (20 for 10 classes) of 31 leaves. Quality is log loss or R²"""
    yield from map(_boosting_case, data.matrix(options))


def classic(options):
    """C4.5 and CHAID fit on all of adult"""
    table = data.real("adult")
    if table is None:
        return
    X = pd.concat([table.X, table.X_test], ignore_index=True)
    y = pd.Series([*table.y, *table.y_test], name="y")
    yield Case(
        "C4.5",
        {
            OURS: lambda threads: partial(rc.C45Classifier().fit, X, y),
            "Weka J48": lambda threads: _j48(X, y),
        },
        serial={OURS},
    )
    text = X.select_dtypes("category")
    limits = {"max_depth": 3, "min_samples_split": 100, "min_samples_leaf": 50}
    yield Case(
        "CHAID, text columns",
        {
            OURS: lambda threads: partial(rc.CHAIDClassifier(**limits).fit, text, y),
            "CHAID package": lambda threads: _chaid_package(text, y),
        },
        serial={OURS},
    )
    ours = {OURS: lambda threads: partial(rc.CHAIDClassifier(**limits).fit, X, y)}
    yield Case("CHAID, all columns", ours, serial={OURS})


def _j48(X, y):
    if not (WEKA.exists() and shutil.which("java")):
        raise NotRun("needs Debian's weka")

    def run():
        with tempfile.TemporaryDirectory() as folder:
            csv = Path(folder) / "adult.csv"
            X.assign(y=y.map("c{}".format)).to_csv(csv, index=False, na_rep="?")
            command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", csv, "-no-cv"]
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return Timed(float(re.search(r"Time taken to build model: ([\d.]+)", printed)[1]))

    return run


def _chaid_package(X, y):
    with warnings.catch_warnings(action="ignore"):
        from CHAID import Tree

    frame, kinds = X.astype(object).assign(y=y), dict.fromkeys(X, "nominal")
    limits = {"max_depth": 3, "min_parent_node_size": 100, "min_child_node_size": 50}
    return lambda: Tree.from_pandas_df(frame, kinds, "y", **limits).build_tree()
