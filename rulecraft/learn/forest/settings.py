"""The forest's parameters. Those that scikit-learn has keep their names and defaults."""

from dataclasses import dataclass

from rulecraft.learn.binned_trees import MOST_MEMBERS
from rulecraft.learn.binning import MOST_BINS
from rulecraft.learn.settings import (
    ImpuritySettings,
    check_choice,
    check_flag,
    check_rows,
    check_whole,
    feature_count,
    refuse,
)


@dataclass(frozen=True, kw_only=True)
class ForestSettings(ImpuritySettings):
    n_estimators: int = 100
    max_features: float | str | None = "default"  # "sqrt" for classes, all for numbers.
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool = False
    voting: str = "soft"
    max_bins: int = 255

    weight_presets = ("balanced", "balanced_subsample")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("n_estimators", self.n_estimators, 1, MOST_MEMBERS)
        check_flag("bootstrap", self.bootstrap)
        check_flag("oob_score", self.oob_score)
        if self.max_samples is not None:
            check_rows("max_samples", self.max_samples, 1)
            if not self.bootstrap:
                refuse("max_samples", self.max_samples, "None when bootstrap is False")
        if self.oob_score and not self.bootstrap:
            refuse("oob_score", self.oob_score, "False when bootstrap is False")
        check_choice("voting", self.voting, ("soft", "hard"))
        check_whole("max_bins", self.max_bins, 2, MOST_BINS)

    def features_per_split(self, n_inputs: int, classify: bool) -> int:
        if isinstance(self.max_features, str) and self.max_features == "default":
            return feature_count("sqrt" if classify else None, n_inputs)
        return feature_count(self.max_features, n_inputs)

    @property
    def balances_each_bag(self) -> bool:
        return bool(self.bootstrap) and self.class_weight == "balanced_subsample"
