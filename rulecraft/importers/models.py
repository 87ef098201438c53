"""From a fitted model of any supported kind to features of the raw columns, and their trees."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import own_trees
from rulecraft.importers.catboost import models as catboost_models
from rulecraft.importers.columns import Schema, match_columns
from rulecraft.importers.dummies import Dummies, check_guessed_dummies
from rulecraft.importers.features import Feature
from rulecraft.importers.folding import expectations, input_for
from rulecraft.importers.imported import Imported, Stage
from rulecraft.importers.lightgbm import models as lightgbm_models
from rulecraft.importers.nodes import Estimator
from rulecraft.importers.recognition import recognise, require_fitted, stored_names
from rulecraft.importers.scikit import calibration, targets, thresholds
from rulecraft.importers.scikit import trees as sklearn_trees
from rulecraft.importers.scikit.transformers import is_passthrough, transform
from rulecraft.importers.wrapping import Wrapper
from rulecraft.importers.xgboost import models as xgboost_models
from rulecraft.learners.catalogue import ESTIMATOR_NAMES


class _Reading(NamedTuple):
    """A model before it has met the caller's columns."""

    steps: Sequence[Any]  # The transformers before `last`.
    last: Estimator | Wrapper
    inner: Sequence["_Reading"]


def read_model(model: Any, schema: Schema, dummies: Dummies = None) -> Imported:
    return match_model(model, model, schema, dummies)


def match_model(model: Any, read_from: Any, schema: Schema, dummies: Dummies) -> Imported:
    """`model` is asked for its answers. `read_from` is the same, or what was read from its file."""
    reading = _read(read_from)
    names, width, estimator = _first_columns(reading)
    if names is not None and len(set(names)) < len(names):
        raise ModelError("Two of the model's columns have the same name.")
    given = match_columns(names, width, schema, dummies, bool(estimator and estimator.underscores))
    if estimator is not None:
        check_guessed_dummies(given, estimator.nodes)
    stage = _stage(reading, given)
    said = expectations([*given, *stage.all_features()])
    inputs = {column: input_for(column, expected) for column, expected in said.items()}
    return Imported(model, stage, names, given, said, inputs, schema.engineered)


def _read(model: Any) -> _Reading:
    *steps, last = _steps(model)
    if not isinstance(last, Estimator | Wrapper):
        reader = recognise(last, _READERS)
        if reader is None:
            raise UnsupportedError(
                f"{type(last).__name__} is not a model that rulecraft can compile. It takes its "
                "own, and the tree models of scikit-learn, LightGBM, XGBoost and CatBoost."
            )
        last = reader(last)
    inner = list(map(_read, last.inner)) if isinstance(last, Wrapper) else []
    # A wrapper may have numbered its classes, in their order, before fitting the inner models.
    fitting = (), last.classes, tuple(range(len(last.classes)))
    if any(one.last.classes not in fitting for one in inner):
        raise UnsupportedError(f"A model inside this {last.kind} was fitted on other classes.")
    return _Reading(steps, last, inner)


def _first_columns(reading: _Reading) -> tuple[Sequence[str] | None, int, Estimator | None]:
    """The names and number of the model's columns, and the estimator if it takes them itself."""
    first = next((step for step in reading.steps if hasattr(step, "n_features_in_")), None)
    if first is not None:
        return stored_names(first), first.n_features_in_, None
    if isinstance(reading.last, Wrapper):
        return _first_columns(reading.inner[0])
    return reading.last.names, reading.last.width, reading.last


def _stage(reading: _Reading, features: list[Feature]) -> Stage:
    for step in reading.steps:
        features = transform(step, features)
    last = reading.last
    if isinstance(last, Wrapper):
        return Stage(last, inner=[_stage(inner, features) for inner in reading.inner])
    if len(features) != last.width:
        raise UnsupportedError(
            f"{last.kind} was fitted on {last.width} columns, but the steps before it "
            f"give {len(features)}."
        )
    return Stage(last, last.prepare(features))


def is_own_estimator(model: Any) -> bool:
    return recognise(model, _OWN) is not None


def _steps(model: Any) -> list[Any]:
    """The model's transformers in order, and last its estimator."""
    steps = [model]
    while (unwrap := recognise(steps[-1], _HOLDERS)) is not None:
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


# These answer just as the last of the steps that they hold.
_HOLDERS: dict[str, Callable[[Any], list[Any]]] = {
    "sklearn.Pipeline": lambda pipeline: [step for _, step in pipeline.steps],
    "sklearn.FrozenEstimator": lambda frozen: [frozen.estimator],
    **_named("sklearn", "GridSearchCV RandomizedSearchCV BaseSearchCV", _best_estimator),
    **_named("sklearn", "HalvingGridSearchCV HalvingRandomSearchCV", _best_estimator),
}
_OWN = {f"rulecraft.{name}": own_trees.read_own for name in ESTIMATOR_NAMES}
_READERS: dict[str, Callable[[Any], Estimator | Wrapper]] = {
    **_OWN,
    **_named("sklearn", _both("DecisionTree", "ExtraTree"), sklearn_trees.read_tree),
    **_named("sklearn", _both("RandomForest", "ExtraTrees"), sklearn_trees.read_forest),
    **_named("sklearn", _both("GradientBoosting"), sklearn_trees.read_boosting),
    **_named("sklearn", _both("HistGradientBoosting"), sklearn_trees.read_histogram_boosting),
    **_named("lightgbm", _both("LGBM") + " LGBMRanker LGBMModel", lightgbm_models.read_wrapper),
    "lightgbm.Booster": lightgbm_models.read_booster,
    **_named("xgboost", _both("XGB", "XGBRF") + " XGBRanker XGBModel", xgboost_models.read_wrapper),
    "xgboost.Booster": xgboost_models.read_booster,
    **_named("catboost", _both("CatBoost") + " CatBoostRanker CatBoost", catboost_models.read_live),
    "sklearn.CalibratedClassifierCV": calibration.read_calibrated,
    "sklearn.FixedThresholdClassifier": thresholds.read_fixed,
    "sklearn.TunedThresholdClassifierCV": thresholds.read_tuned,
    "sklearn.TransformedTargetRegressor": targets.read_transformed,
}
