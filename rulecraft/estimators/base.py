"""What makes a learner a scikit-learn estimator.

A subclass names its `_learner`, and lists its parameters as fields under `@parameters`, each with
the default from the learner's settings.
"""

import warnings
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier

from rulecraft.errors import DataError, RulecraftError
from rulecraft.learners.catalogue import Learner
from rulecraft.learners.dataset import Dataset, Fitted, make_dataset
from rulecraft.learners.models import (
    LearnedModel,
    evaluator_of,
    is_ensemble,
    warn_of_unpredicted_classes,
)
from rulecraft.learners.trace import Trace
from rulecraft.trees import Floats

if TYPE_CHECKING:
    from rulecraft.runtime.evaluator import Evaluator, Predictions

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(estimator: type[T]) -> type[T]:
    """Write the `__init__` that scikit-learn expects, which only stores its arguments."""
    return dataclass(kw_only=True, eq=False, repr=False)(estimator)


class NotFittedError(exceptions.NotFittedError, RulecraftError):  # type: ignore[misc]
    """An estimator was used before `fit`."""


class _Scoring:
    """Holds the evaluator, which is built on first use and never pickled."""

    def __init__(self, model: LearnedModel) -> None:
        self.model = model

    @cached_property
    def evaluator(self) -> "Evaluator":
        return evaluator_of(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Scoring, (self.model,)


class TreeEstimator(BaseEstimator):  # type: ignore[misc]
    """Fits with a learner and predicts with the evaluator that compiled rules also use."""

    _learner: ClassVar[Learner]

    model_: LearnedModel
    feature_importances_: Floats
    n_features_in_: int
    classes_: NDArray[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a frame, an array or a list of rows.

        Text, categories, booleans, dates and missing values are taken as they are.
        """
        settings = self._settings()
        data = make_dataset(X, y, classify=is_classifier(self), sample_weight=sample_weight)
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, exceptions.DataConversionWarning, stacklevel=2)
        fitted = self._learner.fit(data, settings)
        if not is_ensemble(fitted.model):  # An ensemble would have to score its rows to tell.
            warn_of_unpredicted_classes(fitted.model, data)
        self._keep(fitted, data, _has_column_names(X))
        return self

    def _settings(self) -> Any:
        kind: type = type(self)
        given = {name: getattr(self, name) for name in _parameter_names(kind)}
        return self._learner.settings_class(**given)

    def _keep(self, fitted: Fitted, data: Dataset, named: bool) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)  # An earlier fit may have had details that this one lacks.
        self._scoring = _Scoring(fitted.model)
        self.model_ = fitted.model
        self.feature_importances_ = fitted.importances
        self.n_features_in_ = len(data.inputs)
        if named:
            self.feature_names_in_ = np.array([column.name for column in data.inputs], object)
        if data.labels is not None:
            self.classes_ = data.labels
            self.n_classes_ = len(data.labels)
        if hasattr(self, "trace"):
            self.trace_ = None if fitted.trace is None else Trace(fitted.trace)
        if fitted.held_out is not None:
            self.held_out_ = fitted.held_out
        for name, value in fitted.details.items():
            setattr(self, f"{name}_", value)

    def _fitted_model(self) -> LearnedModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _run(self, X: Any) -> "Predictions":
        self._fitted_model()
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. An array is taken by position."
            )
        return self._scoring.evaluator.run(X, getattr(self, "n_jobs", -1))

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TreeClassifier(ClassifierMixin, TreeEstimator):  # type: ignore[misc]
    """The base of the classifiers. `score` is accuracy."""

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row, in the dtype of the training labels."""
        indices = self._run(X).class_indices()
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, in the order of `classes_`."""
        return self._run(X).probabilities()

    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class TreeRegressor(RegressorMixin, TreeEstimator):  # type: ignore[misc]
    """The base of the regressors. `score` is R²."""

    def predict(self, X: Any) -> Floats:
        """The predicted number for each row."""
        return self._run(X).values()


class SingleTree(TreeEstimator):
    """The methods of scikit-learn's trees, for learners that report `n_leaves` and `depth`."""

    def get_n_leaves(self) -> int:
        """The leaves as learned. Compiling may fold some that have the same outcome."""
        self._fitted_model()
        return int(self.n_leaves_)

    def get_depth(self) -> int:
        """The most splits on any path. A split with many branches counts once."""
        self._fitted_model()
        return int(self.depth_)


@cache
def _parameter_names(kind: type[TreeEstimator]) -> list[str]:
    # `get_params` inspects the signature on every call, which shows when fitting small tables.
    return list(kind._get_param_names())


def _has_column_names(X: Any) -> bool:
    names = getattr(X, "column_names", None) if hasattr(X, "num_columns") else None
    if names is None:
        names = getattr(X, "columns", None)
    return names is not None and all(isinstance(name, str) for name in names)
