"""Scoring: the batch evaluator and generated Python. Every contender gets the same model."""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from operator import itemgetter
from unittest import mock

import numpy as np
import pandas as pd
from sklearn import ensemble, tree

import rulecraft as rc
from benchmarks import data
from benchmarks.fitting import Ydf, lightgbm_model
from benchmarks.harness import OURS, Case, NotRun

_TRAINING_ROWS = 100_000
_CATBOOST_ROWS = 10_000


def _batches(table, options):
    """Fresh rows, repeated to each size."""
    for rows in (1, *options.rows):
        if rows * table.X.shape[1] <= 50_000_000:
            yield table.X_test.iloc[np.arange(rows) % len(table.X_test)].reset_index(drop=True)


def _tables(options, kinds):
    for kind in filter(options.wants, kinds):
        rows = min(_TRAINING_ROWS // (10 if kind == "wide" else 1), max(options.rows))
        yield kind, data.synthetic(kind, rows)


def _last_column(scores):
    scores = np.asarray(scores)
    return scores if scores.ndim == 1 else scores[:, -1]


def _ours(rules, X):
    method = rules.predict_proba if rules.classes else rules.predict
    return lambda threads: partial(method, X, n_jobs=threads)


def _lleaves(booster):
    """lleaves compiles only under llvmlite < 0.45, so LLEAVES_PYTHON may name another Python."""
    import lleaves

    script = "import lleaves; lleaves.Model('model.txt').compile(cache='model.o')"
    python = os.environ.get("LLEAVES_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(f"{folder}/model.txt")
        if subprocess.run([python, "-c", script], cwd=folder, capture_output=True).returncode:
            raise NotRun("needs llvmlite < 0.45")
        model = lleaves.Model(f"{folder}/model.txt")
        with mock.patch("llvmlite.binding.initialize"):  # Newer ones refuse this needless call.
            model.compile(cache=f"{folder}/model.o")
    return model


def _boosted_cases(kind, table, options):
    rounds = 20 if kind == "10 classes" else 100
    source = lightgbm_model(table, 2, rounds).fit(table.X, table.y)
    rules, compiled = rc.compile(source), cache(lambda: _lleaves(source.booster_))
    shape = {"growing_strategy": "BEST_FIRST_GLOBAL", "max_num_nodes": 31, "max_depth": -1}

    @cache
    def ydf():
        learner = "GradientBoostedTreesLearner"
        settings = {"num_trees": rounds, "early_stopping": "NONE", **shape}
        return (
            Ydf(learner, table.classify, **settings).fit(table.X[:20_000], table.y[:20_000]).model
        )

    def case(name, ours, X):
        contenders = {
            OURS: _ours(ours, X),
            "YDF": lambda threads: partial(ydf().predict, X, num_threads=threads),
            "lleaves": lambda threads: partial(compiled().predict, X, n_jobs=threads),
            "LightGBM": lambda threads: partial(source.booster_.predict, X, num_threads=threads),
        }
        exempt = {"YDF"} if ours is rules else set(contenders)
        return Case(name, contenders, answers=_last_column, own_model=exempt, per=len(X))

    for X in _batches(table, options):
        if len(X) <= 100_000 or kind == "numeric":
            yield case(f"{kind}, {len(X):,}", rules, X)
        if len(X) == 100_000 and kind == "numeric":
            own = rc.GradientBoostingClassifier(early_stopping=False).fit(table.X, table.y)
            yield case(f"{kind}, {len(X):,}, our own model", rc.compile(own), X)


def boosted(options):
    """Batch scoring, a LightGBM model of 31-leaf trees, per row. YDF has its own of that size"""
    for kind, table in _tables(options, ("numeric", "mixed", "10 classes", "wide")):
        yield from _boosted_cases(kind, table, options)


def _catboost_cases(kind, table, options):
    from catboost import CatBoostClassifier

    texts = list(table.X.select_dtypes("category"))

    def as_text(X):  # CatBoost takes no gap in a categorical column.
        return X.astype(dict.fromkeys(texts, "str")).fillna(dict.fromkeys(texts, "NA"))

    X = as_text(table.X[:_CATBOOST_ROWS])
    source = CatBoostClassifier(verbose=False, allow_writing_files=False)
    rules = rc.compile(source.fit(X, table.y[:_CATBOOST_ROWS], cat_features=texts), X)

    def case(X):
        contenders = {
            OURS: _ours(rules, X),
            "CatBoost": lambda threads: partial(source.predict_proba, X, thread_count=threads),
        }
        return Case(f"{kind}, {len(X):,}", contenders, answers=_last_column, per=len(X))

    return (case(as_text(X)) for X in _batches(table, options) if len(X) <= 100_000)


def catboost(options):
    """Batch scoring, a default CatBoost model (1,000 trees of depth 6), per row"""
    for kind, table in _tables(options, ("numeric", "mixed")):
        yield from _catboost_cases(kind, table, options)


def _onnx(model, sample, threads):
    import onnxruntime
    from skl2onnx import to_onnx

    graph = to_onnx(model, sample, options={"zipmap": False}).SerializeToString()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(graph, settings)


def _deep_cases(name, table, estimator, options):
    model = table.for_sklearn(estimator).fit(table.X, table.y)

    def encoded(X):  # For onnxruntime too, scikit-learn turns the text into codes.
        return np.asarray(model[0].transform(X) if table.has_text else X, np.float32)

    rules, session = rc.compile(model), cache(partial(_onnx, estimator, encoded(table.X[:1])))

    def case(X):
        def sklearn(threads):
            estimator.n_jobs = threads
            return partial(model.predict_proba, X)

        def onnx(threads):
            run = session(threads).run
            return lambda: run(["probabilities"], {"X": encoded(X)})[0]

        contenders = {OURS: _ours(rules, X), "scikit-learn": sklearn, "onnxruntime": onnx}
        return Case(f"{name}, {len(X):,}", contenders, answers=_last_column, per=len(X))

    return map(case, _batches(table, options))


def deep(options):
    """Batch scoring, scikit-learn's full-depth tree and forest of 30, per row"""
    for kind, table in _tables(options, ("numeric", "mixed")):
        yield from _deep_cases(f"tree, {kind}", table, tree.DecisionTreeClassifier(), options)
        forest = ensemble.RandomForestClassifier(30, n_jobs=2)
        yield from _deep_cases(f"forest, {kind}", table, forest, options)


def small_models():
    """The models for generated code, on the numeric table, and that table."""
    table = data.synthetic("numeric", 20_000)
    models = {
        "tree, depth 10": tree.DecisionTreeClassifier(max_depth=10, random_state=0),
        "forest, 30 of depth 6": ensemble.RandomForestClassifier(30, max_depth=6, random_state=0),
    }
    return table, {name: model.fit(table.X, table.y) for name, model in models.items()}


def _function(source, name):
    module = {}
    exec(source, module)
    return module[name]


def _python_case(name, model, X: pd.DataFrame):
    records, lists = X.to_dict("records"), X.to_numpy().tolist()

    def ours(threads):
        predict = _function(rc.compile(model).to_python(), "predict_proba")
        return lambda: [predict(row)[1] for row in records]

    def m2cgen(threads, from_dicts=False):
        import m2cgen

        score, values = _function(m2cgen.export_to_python(model), "score"), itemgetter(*X)
        if from_dicts:
            return lambda: [score(values(row))[1] for row in records]
        return lambda: [score(row)[1] for row in lists]

    contenders = {
        OURS: ours,
        "m2cgen": m2cgen,
        "m2cgen, from the dict": partial(m2cgen, from_dicts=True),
    }
    return Case(name, contenders, answers=list, serial={OURS}, per=len(X))


def python(options):
    """Generated Python, per row. rulecraft takes a dict and checks it; m2cgen takes a list"""
    table, models = small_models()
    models["LightGBM, 100 of 31 leaves"] = lightgbm_model(table, 2).fit(table.X, table.y)
    for name, model in models.items():
        yield _python_case(name, model, table.X_test[:5_000])
