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
            if _first_in_doubt(options, saved) is not None:
                suited, needs_list = _suited_to_data(saved, features)
                narrowed = _options(fits & suited, required | needs_list)
                options = narrowed if narrowed.any() else options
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


def _suited_to_data(saved: SavedModel, features: Sequence[Feature]) -> tuple[Flags, Flags]:
    """What the data's own numbers say, where a column may be a category or plain codes.

    A list suits a column unless more of its values are among the codes that training saw. The
    column needs a list if one holds more of its values than those codes do.
    """
    lists = [{c for c in one if isinstance(c, int | float)} for one in saved.categories]
    suited = np.ones((len(features), len(lists)), bool)
    needs_list = np.zeros(len(features), bool)
    for at, (feature, seen) in enumerate(zip(features, saved.ranges, strict=True)):
        if feature.column.seen_values is None or feature.steps or not _could_be_codes(seen):
            continue
        values = [value for value in feature.column.distinct_values() if isinstance(value, float)]
        as_codes = sum(0 <= value <= seen.high for value in values)
        as_categories = np.array([len(one.intersection(values)) for one in lists])
        # A list of texts such as "1" holds no number, and says nothing either way.
        suited[at] = (as_categories >= as_codes) | [not one for one in lists]
        needs_list[at] = as_categories.max() > as_codes
    return suited, needs_list


def _could_be_codes(seen: Range) -> bool:
    whole = float(seen.low).is_integer() and float(seen.high).is_integer()
    return whole and (seen.categorical or seen.low >= 0)


def _options(fits: Flags, required: Flags) -> Flags:
    """For each column, the lists that it has in some complete matching of lists to columns.

    A further, last entry says whether it can go without a list.
    """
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


def _first_in_doubt(options: Flags, saved: SavedModel) -> int | None:
    """The first tested column whose values would get different codes in different matchings."""
    # The categories 0, 1, 2, … are their own codes, just as with no list.
    lists = [None if one == list(range(len(one))) else one for one in saved.categories] + [None]
    for at in np.unique(saved.trees.feature).tolist():
        first, *others = np.flatnonzero(options[at]).tolist()
        is_ordered = not saved.ranges[at].categorical  # Numbers between the codes would differ.
        if any(lists[i] != lists[first] or (is_ordered and i == len(lists) - 1) for i in others):
            return int(at)
    return None


def _settled(
    options: Flags, saved: SavedModel, features: Sequence[Feature]
) -> dict[int, list[Any]]:
    """One matching, provided that every column that a tree tests has the same list in all."""
    lists = saved.categories
    if (doubtful := _first_in_doubt(options, saved)) is not None:
        column = features[doubtful].column
        remedy = "data (--data)" if column.seen is None else "a frame with the training dtypes"
        raise UnsupportedError(
            f"The LightGBM model does not say whether {column.name!r} was a category column, or "
            f"with which values. Pass {remedy} to settle it."
        )
    matched: dict[int, list[Any]] = {}
    for at, row in enumerate(options):
        if len(matched) < len(lists) and row[len(matched)]:
            matched[at] = lists[len(matched)]
    return matched
