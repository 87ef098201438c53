"""CART as scikit-learn estimators. docs/learners.md describes the parameters."""

from typing import Any

from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import Bunch

from rulecraft.estimators.base import SingleTree, TreeClassifier, TreeRegressor
from rulecraft.learn.cart import CartSettings, fit_cart, pruning_path
from rulecraft.learn.dataset import make_dataset
from rulecraft.learn.settings import ClassWeight, RandomState


class _CART(SingleTree):
    _settings = CartSettings
    _learner = staticmethod(fit_cart)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `ccp_alphas` at which the tree shrinks, and its leaves' `impurities` at each."""
        data = make_dataset(X, y, classify=is_classifier(self), sample_weight=sample_weight)
        alphas, impurities = pruning_path(data, CartSettings(**self.get_params()))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def apply(self, X: Any) -> NDArray[Any]:
        """The leaf that each row reaches, as a number below `get_n_leaves()`."""
        return self._run(X).leaves()[:, 0]


class CARTClassifier(_CART, TreeClassifier):
    """A binary tree with exact splits, by Gini or entropy.

    Text columns split into subsets, and missing values get a learned route. `ccp_alpha="cv"`
    prunes by cross-validation and sets `ccp_alpha_` and `cv_score_`; `max_rules` caps the leaves.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float | str = 0.0,
        max_rules: int | None = None,
        cv: Any = 5,
        trace: bool = False,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_rules = max_rules
        self.cv = cv
        self.trace = trace
        self.random_state = random_state
        self.n_jobs = n_jobs


class CARTRegressor(_CART, TreeRegressor):
    """A binary tree with exact splits, by squared error. Otherwise like `CARTClassifier`."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        max_rules: int | None = None,
        cv: Any = 5,
        trace: bool = False,
        random_state: RandomState = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.max_rules = max_rules
        self.cv = cv
        self.trace = trace
        self.random_state = random_state
        self.n_jobs = n_jobs
