"""Boosting's parameters. Those that HistGradientBoosting has keep their names and defaults."""

from dataclasses import dataclass

import numpy as np

from rulecraft.learn.binned_trees import MOST_MEMBERS
from rulecraft.learn.binning import MOST_BINS
from rulecraft.learn.settings import (
    Settings,
    check_choice,
    check_number,
    check_rows,
    check_whole,
    refuse,
)


@dataclass(frozen=True, kw_only=True)
class BoostingSettings(Settings):
    loss: str | None = None  # None is log loss for classes and squared error for numbers.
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss is not None:
            check_choice("loss", self.loss, ("log_loss", "squared_error"))
        check_whole("n_estimators", self.n_estimators, 1, MOST_MEMBERS)
        check_number("learning_rate", self.learning_rate, above=0)
        check_whole("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        check_number("l2_regularization", self.l2_regularization, at_least=0)
        check_number("max_features", self.max_features, above=0, at_most=1)
        check_number("subsample", self.subsample, above=0, at_most=1)
        check_whole("max_bins", self.max_bins, 2, MOST_BINS)
        stopping = self.early_stopping
        if not (
            stopping == "auto"
            if isinstance(stopping, str)
            else isinstance(stopping, bool | np.bool_)
        ):
            refuse("early_stopping", stopping, "'auto', True or False")
        if self.validation_fraction is not None:
            check_rows("validation_fraction", self.validation_fraction, 1)
        check_whole("n_iter_no_change", self.n_iter_no_change, 1)
        check_number("tol", self.tol, at_least=0)

    def stops_early(self, n_rows: int) -> bool:
        return n_rows > 10_000 if self.early_stopping == "auto" else bool(self.early_stopping)
