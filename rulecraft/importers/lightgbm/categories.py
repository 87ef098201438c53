"""Which column each of LightGBM's category lists belongs to.

LightGBM keeps the lists of its pandas category columns in order, but not their positions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulecraft.errors import DataError, LimitError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.features import Feature
from rulecraft.importers.lightgbm.text import Range, SavedModel
from rulecraft.trees import Flags


def category_columns(saved: SavedModel, features: Sequence[Feature]) -> dict[int, list[Any]]:
    lists = saved.categories
    if not lists:
        return {}
    typed = [
        at for at, f in enumerate(features) if f.column.seen_categories is not None and not f.steps
    ]
    if len(typed) == len(lists):
        return dict(zip(typed, lists, strict=True))
    if len(features) * len(lists) > limits.CATEGORY_PAIRINGS:
        raise LimitError("The model has too many category lists to match them to its columns.")
    fits = _fits(saved, features)
    is_text = np.array([_holds_text(feature) for feature in features])
    by_category = np.array([seen.categorical for seen in saved.ranges])
    # A column that is split by category was a pandas category, unless it held plain codes.
    for required in (is_text | by_category, is_text):
        options = _options(fits, required)
        if options.any():
            return _settled(options, saved, features)
    raise DataError(
        f"The model has {len(lists)} category column(s), which do not fit its columns or the data. "
        "Pass data with the training columns."
    )


def _holds_text(feature: Feature) -> bool:
    seen = feature.column.seen
    return not feature.steps and seen is not None and seen.type == "text"


def _fits(saved: SavedModel, features: Sequence[Feature]) -> Flags:
    """For each column and list, whether what training saw there could be the list's codes."""
    lengths = np.array([len(categories) for categories in saved.categories])
    textual = np.array([any(isinstance(c, str) for c in one) for one in saved.categories])
    fits = np.zeros((len(features), len(lengths)), bool)
    for at, (feature, seen) in enumerate(zip(features, saved.ranges, strict=True)):
        if not feature.steps and _could_be_codes(seen):
            fits[at] = (seen.high < lengths) | (seen == Range())
            column = feature.column.seen
            # Split by category, it may hold texts such as "1" that a file shows as numbers.
            if column is not None and not seen.categorical:
                fits[at] &= textual == (column.type == "text")
    return fits


def _could_be_codes(seen: Range) -> bool:
    whole = float(seen.low).is_integer() and float(seen.high).is_integer()
    return whole and (seen.categorical or seen.low >= 0)


def _options(fits: Flags, required: Flags) -> Flags:
    """For each column, the lists that it has in some complete matching. The last place is none."""
    n_columns, n_lists = fits.shape
    ahead = _reachable(fits, required)
    behind = _reachable(fits[::-1, ::-1], required[::-1])[::-1, ::-1]
    options = np.zeros((n_columns, n_lists + 1), bool)
    options[:, :-1] = ahead[:-1, :-1] & fits & behind[1:, 1:]
    options[:, -1] = (ahead[:-1] & behind[1:]).any(axis=1) & ~required
    return options


def _reachable(fits: Flags, required: Flags) -> Flags:
    """Whether the first `i` columns can take exactly the first `j` lists."""
    reachable = np.zeros((len(fits) + 1, fits.shape[1] + 1), bool)
    reachable[0, 0] = True
    for at, row in enumerate(fits):
        reachable[at + 1] = reachable[at] & ~required[at]
        reachable[at + 1, 1:] |= reachable[at, :-1] & row
    return reachable


def _settled(
    options: Flags, saved: SavedModel, features: Sequence[Feature]
) -> dict[int, list[Any]]:
    """One matching, provided that every column that a tree tests has the same list in all."""
    lists = saved.categories
    for at in np.unique(saved.trees.feature).tolist():
        found = np.flatnonzero(options[at]).tolist()
        if any(index == len(lists) or lists[index] != lists[found[0]] for index in found[1:]):
            raise UnsupportedError(
                f"The LightGBM model does not say whether {features[at].column.name!r} was a "
                "category column, or with which values. Pass data (--data) to settle it."
            )
    matched: dict[int, list[Any]] = {}
    for at, row in enumerate(options):
        if len(matched) < len(lists) and row[len(matched)]:
            matched[at] = lists[len(matched)]
    return matched
