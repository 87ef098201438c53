"""Every target reaches the leaf that the library reaches, in every tree."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import rulecraft as rc
from rulecraft.compiler import compile_trees
from rulecraft.importers.columns import Schema
from rulecraft.importers.folding import fold
from rulecraft.importers.models import read_model
from rulecraft.ir import Scoring, Target
from rulecraft.trees import TreeModel
from tests.importers import test_lightgbm, test_xgboost
from tests.importers.agreement import NUMBERS, TEXTS, assert_same_on_data, fitted, seeds, table
from tests.real_tables import real_table

COLUMNS = make_column_transformer(
    (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS),
    (OneHotEncoder(handle_unknown="ignore"), TEXTS),
    sparse_threshold=1.0,
)
LIGHTGBM, XGBOOST = test_lightgbm.make("multiclass", n_estimators=2), test_xgboost.make("binary")
MODELS = {
    "tree": make_pipeline(COLUMNS, DecisionTreeClassifier(max_depth=5, random_state=0)),
    "forest": make_pipeline(COLUMNS, RandomForestClassifier(3, max_depth=4, random_state=0)),
    "extra trees": make_pipeline(COLUMNS, ExtraTreesRegressor(3, max_depth=4, random_state=0)),
    "boosting": make_pipeline(COLUMNS, GradientBoostingClassifier(n_estimators=3, random_state=0)),
    "histogram": HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=8),
    "lightgbm": LIGHTGBM,
    "lightgbm pipeline": make_pipeline(COLUMNS, LIGHTGBM),
    "xgboost": XGBOOST,
    "xgboost pipeline": make_pipeline(COLUMNS, XGBOOST),
}


def library_leaves(model, X):
    """For each row and tree, the value of the leaf that the library itself reaches."""
    if isinstance(model, Pipeline):
        model, X = model[-1], model[:-1].transform(X)
    if hasattr(model, "booster_"):
        reached = model.predict(X, pred_leaf=True).tolist()
        return np.array(
            [[model.booster_.get_leaf_output(*at) for at in enumerate(row)] for row in reached]
        )
    if hasattr(model, "get_booster"):
        trees = json.loads(model.get_booster().save_raw("json"))["learner"]
        trees = trees["gradient_booster"]["model"]["trees"]
        values = [np.float32(tree["split_conditions"]) for tree in trees]
        return np.c_[*(v[at] for v, at in zip(values, model.apply(X).astype(int).T, strict=True))]
    if hasattr(model, "_predictors"):
        X, known = (
            model._preprocess_X(X, reset=False),
            model._bin_mapper.make_known_categories_bitsets(),
        )
        return np.c_[*(tree.predict(X, *known, 1) for trees in model._predictors for tree in trees)]
    trees = np.ravel(np.array(getattr(model, "estimators_", [model]), object))
    rate = getattr(model, "learning_rate", 1)
    return np.c_[*(rate * tree.tree_.value[tree.apply(X), 0, 0] for tree in trees)]


def leaf_rules(source):
    """The imported trees with a score each, so that every target shows each tree's leaf."""
    stage, inputs = source.stage, source.inputs
    folded = fold(stage.reading.nodes, stage.features, inputs)
    model = TreeModel(Target("tree"), tuple(inputs.values()), folded)
    n_trees = len(model.trees.roots)
    trees = replace(model.trees, values=model.trees.values[:, :1], counts=None)
    target = Target("tree", tuple(range(n_trees + 1)))
    scoring = Scoring((0.0,) * (n_trees + 1))
    apart = replace(
        model, target=target, trees=trees, scoring=scoring, outputs=tuple(range(n_trees))
    )
    return rc.Rules(compile_trees(apart))


def leaves_as_scores(model, X, classes):
    leaves = np.c_[library_leaves(model, X), np.zeros(len(X))]
    return leaves.argmax(axis=1), leaves


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=2)
@given(seeds)
def test_the_same_leaf_in_every_tree_on_every_target(name, seed):
    X, y = table(seed, "multiclass" if "lightgbm" in name else "binary", texts="category")
    source = read_model(fitted(clone(MODELS[name]), X, y), Schema.of(X))
    rules = leaf_rules(source)
    asked = replace(
        source.stage.reading,
        predict=leaves_as_scores,
        classes=tuple(rules.classes),
        drift=0,
        finish=lambda trees: rules.ir,
    )
    source = replace(source, stage=replace(source.stage, reading=asked))
    result = rc.verify(rules, source, X, ["sqlite", "duckdb"])
    assert result.ok, str(result)
    assert {"source model", "Python", "sqlite", "duckdb"} <= {t.target for t in result.targets}
    assert all(target.rows > len(X) for target in result.targets)


@pytest.mark.parametrize("name", MODELS)
def test_verify_accepts_the_model_itself(name):
    X, y = table(1, "multiclass" if "lightgbm" in name else "binary", texts="category")
    model = fitted(clone(MODELS[name]), X, y)
    result = rc.verify(rc.compile(model, X), source=model, data=X)
    assert result.ok, str(result)


@pytest.mark.parametrize("name", ["penguins", "credit", "titanic", "mammals", "cars"])
def test_real_tables(name):
    X, labels = real_table(name)
    y = labels.factorize()[0]
    texts = list(X.select_dtypes(exclude=["number", "bool"]))
    columns = make_column_transformer(
        (OneHotEncoder(min_frequency=5, handle_unknown="infrequent_if_exist"), texts),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    X = X.astype(dict.fromkeys(texts, "category"))
    for model, tolerance in [
        (make_pipeline(columns, RandomForestClassifier(3, max_depth=5, random_state=0)), 1e-12),
        (test_lightgbm.make("binary", n_estimators=1), 1e-12),
        (test_xgboost.make("binary", n_estimators=1), 1e-6),
    ]:
        assert_same_on_data(rc.compile(fitted(model, X, y), X), model, X, tolerance)
