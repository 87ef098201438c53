"""CHAID's settings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from rulecraft.learn.settings import (
    SingleTreeSettings,
    check_number,
    check_rows,
    check_whole,
    refuse,
)

Ordinal = Collection[str] | Mapping[str, Sequence[str]] | None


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
        if self.ordinal is not None:
            orders = self.ordinal.values() if isinstance(self.ordinal, Mapping) else ()
            if not all(map(_is_texts, [self.ordinal, *orders])):
                expected = "a list of column names, or a mapping from each to its levels in order"
                refuse("ordinal", self.ordinal, expected)


def _is_texts(value: object) -> bool:
    if isinstance(value, str) or not isinstance(value, Collection):
        return False
    return all(isinstance(item, str) for item in value)
