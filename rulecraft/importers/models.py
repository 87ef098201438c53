"""From a fitted model of any supported kind to trees on the raw columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rulecraft.errors import ModelError, ParameterError, UnsupportedError
from rulecraft.importers import own_trees
from rulecraft.importers.columns import Schema, match_columns
from rulecraft.importers.dummies import Dummies, check_guessed_dummies
from rulecraft.importers.features import Column, Feature
from rulecraft.importers.folding import expectations, fold, input_for, known_values
from rulecraft.importers.lightgbm import models as lightgbm_models
from rulecraft.importers.nodes import Estimator
from rulecraft.importers.recognition import labels_of, recognise, require_fitted, stored_names
from rulecraft.importers.scikit import trees as sklearn_trees
from rulecraft.importers.scikit.transformers import is_passthrough, transform
from rulecraft.importers.steps import Expect, Key
from rulecraft.importers.xgboost import models as xgboost_models
from rulecraft.ir import Input, Label, Target
from rulecraft.trees import TreeModel


@dataclass(frozen=True)
class Imported:
    """A model that has been read, and matched to the caller's columns."""

    model: Any
    estimator: Estimator
    names: Sequence[str] | None  # Of the columns that the model takes.
    given: list[Feature]  # Those columns.
    features: list[Feature]  # What its trees test.
    said: dict[Column, list[Expect]]
    inputs: dict[Column, Input]
    labels: tuple[Label, ...] = ()  # The caller's names for the model's classes.

    def ordinary(self, column: Column) -> Key:
        """A value that the model accepts in this column."""
        known = known_values(self.said[column])
        return known[0] if known else "" if self.inputs[column].type == "text" else 0.0

    def relabelled(self, classes: Iterable[Label] | None) -> "Imported":
        if classes is None:
            return self
        labels, own = labels_of(classes), self.estimator.classes
        if len(labels) != len(own):
            raise ParameterError(f"classes has {len(labels)} labels, and the model has {len(own)}.")
        return replace(self, labels=labels)

    def to_trees(self, target: str | None = None) -> TreeModel:
        estimator = self.estimator
        if target is None:
            taken = any(column.name == estimator.target for column in self.inputs)
            target = "target" if taken else estimator.target
        return TreeModel(
            Target(target, self.labels or estimator.classes),
            tuple(self.inputs.values()),
            fold(estimator.nodes, self.features, self.inputs),
            estimator.scoring,
            estimator.outputs,
            (f"Imported from {estimator.kind}.",),
        )


def read_model(model: Any, schema: Schema, dummies: Dummies = None) -> Imported:
    *steps, last = _steps(model)
    reader = recognise(last, _READERS)
    if reader is None:
        raise UnsupportedError(
            f"{type(last).__name__} is not a model that rulecraft can compile. It takes its own "
            "estimators and the tree models of scikit-learn, LightGBM and XGBoost."
        )
    return match_model(model, reader(last), schema, dummies, steps)


def match_model(
    model: Any, estimator: Estimator, schema: Schema, dummies: Dummies, steps: Sequence[Any] = ()
) -> Imported:
    first = next((step for step in steps if hasattr(step, "n_features_in_")), None)
    names, width = estimator.names, estimator.width
    if first is not None:
        names, width = stored_names(first), first.n_features_in_
    if names is not None and len(set(names)) < len(names):
        raise ModelError("Two of the model's columns have the same name.")
    underscores = estimator.underscores and first is None
    features = given = match_columns(names, width, schema, dummies, underscores)
    if not steps:
        check_guessed_dummies(given, estimator.nodes)
    for step in steps:
        features = transform(step, features)
    if len(features) != estimator.width:
        raise UnsupportedError(
            f"{estimator.kind} was fitted on {estimator.width} columns, but the steps before it "
            f"give {len(features)}."
        )
    features = estimator.prepare(features)
    said = expectations([*given, *features])
    inputs = {column: input_for(column, expected) for column, expected in said.items()}
    return Imported(model, estimator, names, given, features, said, inputs)


def is_own_estimator(model: Any) -> bool:
    return recognise(model, _OWN) is not None


def _steps(model: Any) -> list[Any]:
    """The model's transformers in order, and last its estimator."""
    steps = [model]
    while (unwrap := recognise(steps[-1], _WRAPPERS)) is not None:
        steps[-1:] = unwrap(steps[-1])
    return [step for step in steps[:-1] if not is_passthrough(step)] + steps[-1:]


def _best_estimator(search: Any) -> list[Any]:
    if not search.refit:
        raise ModelError(f"This {type(search).__name__} has refit=False, so it holds no model.")
    require_fitted(search, "best_estimator_")
    return [search.best_estimator_]


def _named(library: str, names: str, entry: Any) -> dict[str, Any]:
    return {f"{library}.{name}": entry for name in names.split()}


def _both(*stems: str) -> str:
    return " ".join(stem + task for stem in stems for task in ("Classifier", "Regressor"))


_WRAPPERS: dict[str, Callable[[Any], list[Any]]] = {
    "sklearn.Pipeline": lambda pipeline: [step for _, step in pipeline.steps],
    "sklearn.FrozenEstimator": lambda frozen: [frozen.estimator],
    **_named("sklearn", "GridSearchCV RandomizedSearchCV BaseSearchCV", _best_estimator),
    **_named("sklearn", "HalvingGridSearchCV HalvingRandomSearchCV", _best_estimator),
}
_OWN = _named(
    "rulecraft",
    _both("CART", "ID3", "C45", "CHAID", "RandomForest", "GradientBoosting"),
    own_trees.read_own,
)
_READERS: dict[str, Callable[[Any], Estimator]] = {
    **_OWN,
    **_named("sklearn", _both("DecisionTree", "ExtraTree"), sklearn_trees.read_tree),
    **_named("sklearn", _both("RandomForest", "ExtraTrees"), sklearn_trees.read_forest),
    **_named("sklearn", _both("GradientBoosting"), sklearn_trees.read_boosting),
    **_named("sklearn", _both("HistGradientBoosting"), sklearn_trees.read_histogram_boosting),
    **_named("lightgbm", _both("LGBM") + " LGBMRanker LGBMModel", lightgbm_models.read_wrapper),
    "lightgbm.Booster": lightgbm_models.read_booster,
    **_named("xgboost", _both("XGB", "XGBRF") + " XGBRanker XGBModel", xgboost_models.read_wrapper),
    "xgboost.Booster": xgboost_models.read_booster,
}
