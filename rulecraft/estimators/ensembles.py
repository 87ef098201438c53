"""Forests and boosting as scikit-learn estimators. docs/ensembles.md describes the parameters."""

from dataclasses import field
from typing import Any

import numpy as np

from rulecraft.estimators.base import TreeClassifier, TreeEstimator, TreeRegressor, parameters
from rulecraft.learners.catalogue import BOOSTING, FOREST
from rulecraft.learners.settings.ensembles import (
    CLASS_FEATURES,
    CLASS_LOSS,
    NUMBER_FEATURES,
    NUMBER_LOSS,
    BoostingSettings,
    ForestSettings,
)
from rulecraft.learners.settings.shared import (
    CLASS_CRITERION,
    NUMBER_CRITERION,
    ClassWeight,
    MonotonicCst,
    RandomState,
)
from rulecraft.trees import Floats, TreeModel


@parameters
class _Forest(TreeEstimator):
    _learner = FOREST

    n_estimators: int = field(default=ForestSettings.n_estimators, kw_only=False)
    max_depth: int | None = ForestSettings.max_depth
    min_samples_split: float = ForestSettings.min_samples_split
    min_samples_leaf: float = ForestSettings.min_samples_leaf
    min_weight_fraction_leaf: float = ForestSettings.min_weight_fraction_leaf
    max_leaf_nodes: int | None = ForestSettings.max_leaf_nodes
    min_impurity_decrease: float = ForestSettings.min_impurity_decrease
    bootstrap: bool = ForestSettings.bootstrap
    max_samples: int | float | None = ForestSettings.max_samples
    oob_score: bool = ForestSettings.oob_score
    max_bins: int = ForestSettings.max_bins
    random_state: RandomState = ForestSettings.random_state
    n_jobs: int | None = ForestSettings.n_jobs


@parameters
class RandomForestClassifier(_Forest, TreeClassifier):
    """Trees on bootstrap samples and random draws of the columns, which vote on the class.

    `voting="soft"` averages the leaves' class shares, and "hard" gives each tree one vote.
    `oob_score=True` sets `oob_score_` and `oob_decision_function_`.
    """

    criterion: str = CLASS_CRITERION
    max_features: int | float | str | None = CLASS_FEATURES
    voting: str = ForestSettings.voting
    class_weight: ClassWeight = ForestSettings.class_weight


@parameters
class RandomForestRegressor(_Forest, TreeRegressor):
    """The mean of trees on bootstrap samples.

    `oob_score=True` sets `oob_score_` and `oob_prediction_`.
    """

    criterion: str = NUMBER_CRITERION
    max_features: int | float | str | None = NUMBER_FEATURES


@parameters
class _Boosting(TreeEstimator):
    _learner = BOOSTING

    n_estimators: int = BoostingSettings.n_estimators
    learning_rate: float = BoostingSettings.learning_rate
    max_leaf_nodes: int | None = BoostingSettings.max_leaf_nodes
    max_depth: int | None = BoostingSettings.max_depth
    min_samples_leaf: float = BoostingSettings.min_samples_leaf
    l2_regularization: float = BoostingSettings.l2_regularization
    max_features: float = BoostingSettings.max_features
    subsample: float = BoostingSettings.subsample
    max_bins: int = BoostingSettings.max_bins
    early_stopping: bool | str = BoostingSettings.early_stopping
    validation_fraction: int | float | None = BoostingSettings.validation_fraction
    n_iter_no_change: int = BoostingSettings.n_iter_no_change
    tol: float = BoostingSettings.tol
    monotonic_cst: MonotonicCst = BoostingSettings.monotonic_cst
    random_state: RandomState = BoostingSettings.random_state
    n_jobs: int | None = BoostingSettings.n_jobs


@parameters
class GradientBoostingClassifier(_Boosting, TreeClassifier):
    """Boosted trees on histograms, by log loss. `n_estimators` is the most rounds.

    `n_iter_` is the number of rounds made. Early stopping also sets `validation_score_`.
    """

    loss: str = field(default=CLASS_LOSS, kw_only=False)
    class_weight: ClassWeight = BoostingSettings.class_weight

    def decision_function(self, X: Any) -> Floats:
        """Raw scores: the log odds of the second class of two, or else one column per class."""
        predictions = self._run(X)
        model = self._fitted_model()
        if isinstance(model, TreeModel) and model.scoring is None:  # Training saw only one class.
            scores = np.where(predictions.probabilities() > 0, np.inf, -np.inf)
        else:
            scores = predictions.scores()
        return scores[:, -1] if self.n_classes_ <= 2 else scores


@parameters
class GradientBoostingRegressor(_Boosting, TreeRegressor):
    """Boosted trees on histograms, by squared error. Otherwise like the classifier."""

    loss: str = field(default=NUMBER_LOSS, kw_only=False)
