"""CART's parameters. Those that scikit-learn has keep their names and meanings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rulecraft.learn.settings import (
    ImpuritySettings,
    SingleTreeSettings,
    check_whole,
    is_number,
    refuse,
)

_MOST_FOLDS = 1_000


@dataclass(frozen=True, kw_only=True)
class CartSettings(ImpuritySettings, SingleTreeSettings):
    ccp_alpha: float | str = 0.0
    max_rules: int | None = None
    cv: Any = 5  # A number of folds, a scikit-learn splitter, or a list of (train, test) rows.

    def __post_init__(self) -> None:
        super().__post_init__()
        alpha = self.ccp_alpha
        if not (alpha == "cv" if isinstance(alpha, str) else is_number(alpha) and alpha >= 0):
            refuse("ccp_alpha", alpha, "'cv' or a number that is at least 0")
        check_whole("max_rules", self.max_rules, 1, optional=True)
        if not (hasattr(self.cv, "get_n_splits") or isinstance(self.cv, list | tuple | Iterator)):
            check_whole("cv", self.cv, 2, _MOST_FOLDS)
