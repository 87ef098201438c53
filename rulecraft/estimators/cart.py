"""CART as scikit-learn estimators. docs/learners.md describes the parameters."""

from typing import Any

from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import Bunch

from rulecraft.estimators.base import SingleTree, TreeClassifier, TreeRegressor, parameters
from rulecraft.learners.cart import pruning_path
from rulecraft.learners.catalogue import CART
from rulecraft.learners.dataset import make_dataset
from rulecraft.learners.settings.shared import (
    CLASS_CRITERION,
    NUMBER_CRITERION,
    ClassWeight,
    MonotonicCst,
    RandomState,
)
from rulecraft.learners.settings.single_trees import CartSettings


@parameters
class _CART(SingleTree):
    _learner = CART

    max_depth: int | None = CartSettings.max_depth
    min_samples_split: float = CartSettings.min_samples_split
    min_samples_leaf: float = CartSettings.min_samples_leaf
    min_weight_fraction_leaf: float = CartSettings.min_weight_fraction_leaf
    max_features: int | float | str | None = CartSettings.max_features
    max_leaf_nodes: int | None = CartSettings.max_leaf_nodes
    min_impurity_decrease: float = CartSettings.min_impurity_decrease
    ccp_alpha: float | str = CartSettings.ccp_alpha
    max_rules: int | None = CartSettings.max_rules
    cv: Any = CartSettings.cv
    monotonic_cst: MonotonicCst = CartSettings.monotonic_cst
    trace: bool = CartSettings.trace
    random_state: RandomState = CartSettings.random_state
    n_jobs: int | None = CartSettings.n_jobs

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `ccp_alphas` at which the tree shrinks, and its leaves' `impurities` at each."""
        data = make_dataset(X, y, classify=is_classifier(self), sample_weight=sample_weight)
        alphas, impurities = pruning_path(data, self._settings())
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def apply(self, X: Any) -> NDArray[Any]:
        """The leaf that each row reaches, as a number below `get_n_leaves()`."""
        return self._run(X).leaves()[:, 0]


@parameters
class CARTClassifier(_CART, TreeClassifier):
    """A binary tree with exact splits, by Gini or entropy.

    Text columns split into subsets, and missing values get a learned route. `ccp_alpha="cv"`
    prunes by cross-validation and sets `ccp_alpha_` and `cv_score_`; `max_rules` caps the leaves.
    """

    criterion: str = CLASS_CRITERION
    class_weight: ClassWeight = CartSettings.class_weight


@parameters
class CARTRegressor(_CART, TreeRegressor):
    """A binary tree with exact splits, by squared error. Otherwise like `CARTClassifier`."""

    criterion: str = NUMBER_CRITERION
