"""Sizes past which an imported model is refused. docs/importing.md lists them for users."""

from rulecraft.errors import LimitError, ModelError
from rulecraft.support.limits import LETS, MODELS

COLUMNS = 100_000
CLASSES = 10_000
NODES = 20_000_000
TREE_DEPTH = 10_000
# Category values, summed over all splits.
LISTED_VALUES = 20_000_000
# Columns times category lists, in a LightGBM model that does not say which belongs to which.
CATEGORY_PAIRINGS = 25_000_000
# In CatBoost: the ways in which the parts of one feature combination can combine, and the
# combinations of values that all of them list together.
COMBINATION_CELLS = 20_000_000
LISTED_COMBINATIONS = 2_000_000
# Each statistic of a combination is a let and an embedded model, so the language limits them too.
LOOKUP_TREES = min(LETS, MODELS)


def check_size(count: int, limit: int, what: str) -> None:
    if count < 1:
        raise ModelError(f"The model has no {what}.")
    if count > limit:
        raise LimitError(f"The model has {count:,} {what}, and the limit is {limit:,}.")


def check_listed(count: int) -> None:
    if count > LISTED_VALUES:
        raise LimitError(f"The splits list more than the limit of {LISTED_VALUES:,} categories.")
