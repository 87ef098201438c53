"""The settings of forests and boosting. Those that scikit-learn has keep their defaults."""

from dataclasses import dataclass

from rulecraft.learners.settings.checks import (
    check_choice,
    check_flag,
    check_monotonic,
    check_number,
    check_rows,
    check_whole,
    is_flag,
    refuse,
)
from rulecraft.learners.settings.shared import (
    ImpuritySettings,
    MonotonicCst,
    Settings,
    feature_count,
)

MOST_MEMBERS = 1_000_000
MOST_BINS = 2**16 - 1

CLASS_FEATURES, NUMBER_FEATURES = "sqrt", 1.0
CLASS_LOSS, NUMBER_LOSS = "log_loss", "squared_error"


@dataclass(frozen=True, kw_only=True)
class ForestSettings(ImpuritySettings):
    n_estimators: int = 100
    max_features: float | str | None = "default"  # CLASS_FEATURES or NUMBER_FEATURES.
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
            return feature_count(CLASS_FEATURES if classify else NUMBER_FEATURES, n_inputs)
        return feature_count(self.max_features, n_inputs)

    @property
    def balances_each_bag(self) -> bool:
        return bool(self.bootstrap) and self.class_weight == "balanced_subsample"


@dataclass(frozen=True, kw_only=True)
class BoostingSettings(Settings):
    loss: str | None = None  # None is CLASS_LOSS or NUMBER_LOSS, by the target.
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_leaf_nodes: int | None = 31
    min_samples_leaf: float = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    subsample: float = 1.0
    max_bins: int = 255
    early_stopping: bool | str = "auto"
    validation_fraction: int | float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    monotonic_cst: MonotonicCst = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss is not None:
            check_choice("loss", self.loss, (CLASS_LOSS, NUMBER_LOSS))
        check_whole("n_estimators", self.n_estimators, 1, MOST_MEMBERS)
        check_number("learning_rate", self.learning_rate, above=0)
        check_whole("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        check_number("l2_regularization", self.l2_regularization, at_least=0)
        check_number("max_features", self.max_features, above=0, at_most=1)
        check_number("subsample", self.subsample, above=0, at_most=1)
        check_whole("max_bins", self.max_bins, 2, MOST_BINS)
        stopping = self.early_stopping
        if not (stopping == "auto" if isinstance(stopping, str) else is_flag(stopping)):
            refuse("early_stopping", stopping, "'auto', True or False")
        if self.validation_fraction is not None:
            check_rows("validation_fraction", self.validation_fraction, 1)
        check_whole("n_iter_no_change", self.n_iter_no_change, 1)
        check_monotonic(self.monotonic_cst)
        check_number("tol", self.tol, at_least=0)

    def stops_early(self, n_rows: int) -> bool:
        return n_rows > 10_000 if self.early_stopping == "auto" else bool(self.early_stopping)
