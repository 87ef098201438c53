"""Forests and boosting as scikit-learn estimators. docs/ensembles.md describes the parameters."""

from typing import Any

import numpy as np

from rulecraft.estimators.base import TreeClassifier, TreeRegressor
from rulecraft.learn.boosting import BoostingSettings, fit_boosting
from rulecraft.learn.forest import ForestSettings, fit_forest
from rulecraft.learn.settings import ClassWeight, RandomState
from rulecraft.trees import Floats


class RandomForestClassifier(TreeClassifier):
    """Trees on bootstrap samples and random draws of the columns, which vote on the class.

    `voting="soft"` averages the leaves' class shares, and "hard" gives each tree one vote.
    `oob_score=True` sets `oob_score_` and `oob_decision_function_`.
    """

    _settings = ForestSettings
    _learner = staticmethod(fit_forest)

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        voting: str = "soft",
        class_weight: ClassWeight = None,
        max_bins: int = 255,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.voting = voting
        self.class_weight = class_weight
        self.max_bins = max_bins
        self.random_state = random_state
        self.n_jobs = n_jobs


class RandomForestRegressor(TreeRegressor):
    """The mean of trees on bootstrap samples.

    `oob_score=True` sets `oob_score_` and `oob_prediction_`.
    """

    _settings = ForestSettings
    _learner = staticmethod(fit_forest)

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        max_bins: int = 255,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.max_bins = max_bins
        self.random_state = random_state
        self.n_jobs = n_jobs


class GradientBoostingClassifier(TreeClassifier):
    """Boosted trees on histograms, by log loss. `n_estimators` is the most rounds.

    `n_iter_` is the number of rounds made. Early stopping also sets `validation_score_`.
    """

    _settings = BoostingSettings
    _learner = staticmethod(fit_boosting)

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        subsample: float = 1.0,
        max_bins: int = 255,
        early_stopping: bool | str = "auto",
        validation_fraction: int | float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        class_weight: ClassWeight = None,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.loss = loss
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.subsample = subsample
        self.max_bins = max_bins
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def decision_function(self, X: Any) -> Floats:
        """Raw scores: the log odds of the second class of two, or else one column per class."""
        predictions = self._run(X)
        if self._fitted_model().scoring is None:  # Training saw only one class.
            scores = np.where(predictions.probabilities() > 0, np.inf, -np.inf)
        else:
            scores = predictions.scores()
        return scores[:, -1] if self.n_classes_ <= 2 else scores


class GradientBoostingRegressor(TreeRegressor):
    """Boosted trees on histograms, by squared error. Otherwise like the classifier."""

    _settings = BoostingSettings
    _learner = staticmethod(fit_boosting)

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        subsample: float = 1.0,
        max_bins: int = 255,
        early_stopping: bool | str = "auto",
        validation_fraction: int | float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.loss = loss
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.subsample = subsample
        self.max_bins = max_bins
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
