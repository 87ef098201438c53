"""CART's parameters. Those that scikit-learn has keep their names and meanings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rulecraft.learn.building import feature_count
from rulecraft.learn.criteria import CRITERIA
from rulecraft.learn.settings import (
    ClassWeight,
    RandomState,
    check_choice,
    check_class_weight,
    check_flag,
    check_number,
    check_random_state,
    check_rows,
    check_whole,
    is_number,
    refuse,
)
from rulecraft.threads import thread_count

_MOST_FOLDS = 1_000


@dataclass(frozen=True)
class CartSettings:
    criterion: str | None = None  # None is Gini for classes and squared error for numbers.
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: ClassWeight = None
    ccp_alpha: float | str = 0.0
    max_rules: int | None = None
    cv: Any = 5  # A number of folds, a scikit-learn splitter, or a list of (train, test) rows.
    trace: bool = False
    random_state: RandomState = 0
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        if self.criterion is not None:
            check_choice("criterion", self.criterion, CRITERIA)
        check_whole("max_depth", self.max_depth, 1, optional=True)
        check_rows("min_samples_split", self.min_samples_split, 2)
        check_rows("min_samples_leaf", self.min_samples_leaf, 1)
        check_number(
            "min_weight_fraction_leaf", self.min_weight_fraction_leaf, at_least=0, at_most=0.5
        )
        feature_count(self.max_features, 1)
        check_whole("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        check_number("min_impurity_decrease", self.min_impurity_decrease, at_least=0)
        check_class_weight(self.class_weight)
        alpha = self.ccp_alpha
        if not (alpha == "cv" if isinstance(alpha, str) else is_number(alpha) and alpha >= 0):
            refuse("ccp_alpha", alpha, "'cv' or a number that is at least 0")
        check_whole("max_rules", self.max_rules, 1, optional=True)
        if not (hasattr(self.cv, "get_n_splits") or isinstance(self.cv, list | tuple | Iterator)):
            check_whole("cv", self.cv, 2, _MOST_FOLDS)
        check_flag("trace", self.trace)
        check_random_state(self.random_state)
        thread_count(self.n_jobs)
