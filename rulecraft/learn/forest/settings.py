"""The forest's parameters. Those that scikit-learn has keep their names and defaults."""

from dataclasses import dataclass

from rulecraft.learn.binned_trees import MOST_MEMBERS
from rulecraft.learn.binning import MOST_BINS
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
    refuse,
)
from rulecraft.threads import thread_count


@dataclass(frozen=True)
class ForestSettings:
    n_estimators: int = 100
    criterion: str | None = None  # None is Gini for classes and squared error for numbers.
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = "default"  # "sqrt" for classes, all for numbers.
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool = False
    voting: str = "soft"
    class_weight: ClassWeight = None
    max_bins: int = 255
    random_state: RandomState = 0
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        check_whole("n_estimators", self.n_estimators, 1, MOST_MEMBERS)
        if self.criterion is not None:
            check_choice("criterion", self.criterion, CRITERIA)
        check_whole("max_depth", self.max_depth, 1, optional=True)
        check_rows("min_samples_split", self.min_samples_split, 2)
        check_rows("min_samples_leaf", self.min_samples_leaf, 1)
        check_number(
            "min_weight_fraction_leaf", self.min_weight_fraction_leaf, at_least=0, at_most=0.5
        )
        check_whole("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        check_number("min_impurity_decrease", self.min_impurity_decrease, at_least=0)
        check_flag("bootstrap", self.bootstrap)
        check_flag("oob_score", self.oob_score)
        if self.max_samples is not None:
            check_rows("max_samples", self.max_samples, 1)
            if not self.bootstrap:
                refuse("max_samples", self.max_samples, "None when bootstrap is False")
        if self.oob_score and not self.bootstrap:
            refuse("oob_score", self.oob_score, "False when bootstrap is False")
        check_choice("voting", self.voting, ("soft", "hard"))
        check_class_weight(self.class_weight, ("balanced", "balanced_subsample"))
        check_whole("max_bins", self.max_bins, 2, MOST_BINS)
        check_random_state(self.random_state)
        thread_count(self.n_jobs)

    def features_per_split(self, n_inputs: int, classify: bool) -> int:
        if isinstance(self.max_features, str) and self.max_features == "default":
            return feature_count("sqrt" if classify else None, n_inputs)
        return feature_count(self.max_features, n_inputs)

    @property
    def balances_each_bag(self) -> bool:
        return bool(self.bootstrap) and self.class_weight == "balanced_subsample"
