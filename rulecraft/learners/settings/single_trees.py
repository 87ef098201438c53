"""The settings of CART, ID3, C4.5 and CHAID. Those that scikit-learn has keep their meanings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rulecraft.learners.settings.checks import (
    check_flag,
    check_monotonic,
    check_number,
    check_rows,
    check_whole,
    is_number,
    refuse,
)
from rulecraft.learners.settings.shared import ImpuritySettings, MonotonicCst, SingleTreeSettings

Ordinal = Collection[str] | Mapping[str, Sequence[str]] | None

_MOST_FOLDS = 1_000


@dataclass(frozen=True, kw_only=True)
class CartSettings(ImpuritySettings, SingleTreeSettings):
    ccp_alpha: float | str = 0.0
    max_rules: int | None = None
    cv: Any = 5  # A number of folds, a scikit-learn splitter, or a list of (train, test) rows.
    monotonic_cst: MonotonicCst = None

    def __post_init__(self) -> None:
        super().__post_init__()
        alpha = self.ccp_alpha
        if not (alpha == "cv" if isinstance(alpha, str) else is_number(alpha) and alpha >= 0):
            refuse("ccp_alpha", alpha, "'cv' or a number that is at least 0")
        check_monotonic(self.monotonic_cst)
        check_whole("max_rules", self.max_rules, 1, optional=True)
        if not (hasattr(self.cv, "get_n_splits") or isinstance(self.cv, list | tuple | Iterator)):
            check_whole("cv", self.cv, 2, _MOST_FOLDS)


@dataclass(frozen=True, kw_only=True)
class Id3Settings(SingleTreeSettings):
    """See `rulecraft.ID3Classifier`."""


@dataclass(frozen=True, kw_only=True)
class C45Settings(SingleTreeSettings):
    """See `rulecraft.C45Classifier`."""

    min_samples_leaf: float = 2
    confidence: float = 0.25
    prune: bool = True
    subtree_raising: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("confidence", self.confidence, above=0, at_most=0.5)
        check_flag("prune", self.prune)
        check_flag("subtree_raising", self.subtree_raising)


@dataclass(frozen=True, kw_only=True)
class ChaidSettings(SingleTreeSettings):
    """See `rulecraft.CHAIDClassifier`."""

    max_depth: int | None = 3
    min_samples_split: float = 30
    min_samples_leaf: float = 10
    alpha_merge: float = 0.05
    alpha_split: float = 0.05
    max_bins: int = 10
    ordinal: Ordinal = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rows("min_samples_split", self.min_samples_split, 2)
        check_number("alpha_merge", self.alpha_merge, above=0, at_most=1)
        check_number("alpha_split", self.alpha_split, above=0, at_most=1)
        check_whole("max_bins", self.max_bins, 2, 1024)
        check_ordinal(self.ordinal)


def check_ordinal(ordinal: Ordinal) -> None:
    orders = ordinal.values() if isinstance(ordinal, Mapping) else ()
    if ordinal is not None and not all(map(_is_texts, [ordinal, *orders])):
        expected = "a list of column names, or a mapping from each to its levels in order"
        refuse("ordinal", ordinal, expected)


def _is_texts(value: object) -> bool:
    if isinstance(value, str) or not isinstance(value, Collection):
        return False
    return all(isinstance(item, str) for item in value)
