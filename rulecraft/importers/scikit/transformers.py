"""scikit-learn's transformers, each as a function from the features it takes to those it gives."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from rulecraft.errors import UnsupportedError
from rulecraft.importers.features import Feature, common_dtype
from rulecraft.importers.recognition import recognise, require_fitted
from rulecraft.importers.scikit import curves, encoders, imputers, scalers


def transform(step: Any, features: list[Feature]) -> list[Feature]:
    if is_passthrough(step):
        return features
    reader = recognise(step, _READERS)
    if reader is None:
        raise UnsupportedError(
            f"The step {type(step).__name__} cannot be folded into conditions on single columns. "
            "docs/importing.md lists the steps that can."
        )
    if reader not in (_pipeline, _function, _union, _frozen, scalers.binarizer):
        require_fitted(step, "n_features_in_")
    if getattr(step, "n_features_in_", len(features)) != len(features):
        raise UnsupportedError(
            f"{type(step).__name__} was fitted on {step.n_features_in_} columns, but the steps "
            f"before it give {len(features)}."
        )
    return reader(step, features)


def is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _pipeline(pipeline: Any, features: list[Feature]) -> list[Feature]:
    for _, step in pipeline.steps:
        features = transform(step, features)
    return features


def _frozen(frozen: Any, features: list[Feature]) -> list[Feature]:
    return transform(frozen.estimator, features)


def _function(step: Any, features: list[Feature]) -> list[Feature]:
    if step.func is None:
        return features
    if step.validate:
        features = _in_one_matrix(features, features)
    return curves.numpy_function(step, features)


def _selection(selector: Any, features: list[Feature]) -> list[Feature]:
    chosen = [features[at] for at in selector.get_support(indices=True)]
    return chosen if _gives_frames(selector) else _in_one_matrix(chosen, features)


def _by_column(joiner: Any, features: list[Feature]) -> list[Feature]:
    joined = []
    for name, step, _ in joiner.transformers_:
        places = joiner._transformer_to_input_indices[name]
        joined += _part(joiner, name, step, [features[at] for at in places])
    return _joined(joiner, joined, joiner.sparse_output_)


def _union(joiner: Any, features: list[Feature]) -> list[Feature]:
    parts = (_part(joiner, name, step, features) for name, step in joiner.transformer_list)
    joined = [feature for part in parts for feature in part]
    return _joined(joiner, joined, any(feature.is_sparse for feature in joined))


def _part(joiner: Any, name: str, step: Any, features: list[Feature]) -> list[Feature]:
    if not features or (isinstance(step, str) and step == "drop"):
        return []
    weight = (joiner.transformer_weights or {}).get(name)
    features = transform(step, features)
    return features if weight is None else scalers.weighted(weight, features)


def _joined(joiner: Any, features: list[Feature], sparse: bool) -> list[Feature]:
    features = [feature.stored(sparse) for feature in features]
    return features if _gives_frames(joiner) else _in_one_matrix(features, features)


def _in_one_matrix(features: Iterable[Feature], among: list[Feature]) -> list[Feature]:
    dtype = common_dtype(among)
    return [replace(feature, dtype=dtype) for feature in features]


def _gives_frames(step: Any) -> bool:
    usual = sys.modules["sklearn"].get_config()["transform_output"]
    return bool(getattr(step, "_sklearn_output_config", {}).get("transform", usual) != "default")


_SELECTORS = (
    "GenericUnivariateSelect", "RFE", "RFECV", "SelectFdr", "SelectFpr", "SelectFromModel",
    "SelectFwe", "SelectKBest", "SelectPercentile", "SequentialFeatureSelector",
    "VarianceThreshold",
)  # fmt: skip
_READERS: dict[str, Callable[[Any, list[Feature]], list[Feature]]] = {
    "sklearn.Pipeline": _pipeline,
    "sklearn.ColumnTransformer": _by_column,
    "sklearn.FeatureUnion": _union,
    "sklearn.FrozenEstimator": _frozen,
    "sklearn.FunctionTransformer": _function,
    "sklearn.SimpleImputer": imputers.simple_imputer,
    "sklearn.MissingIndicator": imputers.missing_indicator,
    "sklearn.StandardScaler": scalers.standard_scaler,
    "sklearn.MinMaxScaler": scalers.min_max_scaler,
    "sklearn.MaxAbsScaler": scalers.max_abs_scaler,
    "sklearn.RobustScaler": scalers.robust_scaler,
    "sklearn.PowerTransformer": curves.power_transformer,
    "sklearn.QuantileTransformer": curves.quantile_transformer,
    "sklearn.Binarizer": scalers.binarizer,
    "sklearn.KBinsDiscretizer": scalers.discretizer,
    "sklearn.OneHotEncoder": encoders.one_hot_encoder,
    "sklearn.OrdinalEncoder": encoders.ordinal_encoder,
    "sklearn.TargetEncoder": encoders.target_encoder,
    **{f"sklearn.{name}": _selection for name in _SELECTORS},
}
