"""Text whose levels are ranks. Learners cut its codes as they do numbers, which gives bands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from rulecraft.errors import ParameterError, did_you_mean
from rulecraft.ir import Input
from rulecraft.learners.dataset import Dataset
from rulecraft.learners.settings.single_trees import Ordinal
from rulecraft.trees import LEAF, Trees


def with_orders(data: Dataset, ordinal: Ordinal) -> Dataset:
    """Mark text inputs as ordered. A mapping gives their levels from low to high."""
    inputs, columns = list(data.inputs), list(data.columns)
    places = {column.name: at for at, column in enumerate(inputs)}
    for name in () if ordinal is None else ordinal:
        if name not in places:
            hint = did_you_mean(name, places)
            raise ParameterError(f"ordinal names {name!r}, which is not a column.{hint}")
        at = places[name]
        if not inputs[at].levels:
            continue  # It is empty, or of a type that has an order already.
        levels = inputs[at].levels
        if isinstance(ordinal, Mapping):
            levels = tuple(ordinal[name])
            new_codes = np.array([*_ranks(inputs[at], levels), np.nan], np.float64)
            columns[at] = new_codes[np.fmin(columns[at], len(new_codes) - 1).astype(np.intp)]
        inputs[at] = structs.replace(inputs[at], levels=levels, ordered=True)
    return replace(data, inputs=tuple(inputs), columns=columns)


def _ranks(column: Input, order: Sequence[str]) -> list[int]:
    ranks = {level: rank for rank, level in enumerate(order)}
    if repeated := [level for rank, level in enumerate(order) if ranks[level] != rank]:
        raise ParameterError(f"ordinal lists {repeated[0]!r} twice for {column.name!r}.")
    if lacking := [level for level in column.levels if level not in ranks]:
        raise ParameterError(f"ordinal gives no place for {lacking[0]!r} in {column.name!r}.")
    return [ranks[level] for level in column.levels]


def with_unlisted_as_missing(trees: Trees, inputs: Sequence[Input]) -> Trees:
    """Send text that an order does not list where missing values go, at each cut of that input.

    Its code is one above the highest level's, so it would otherwise join the top band.
    """
    last_codes = np.array([len(c.levels) - 1 if c.ordered else -1 for c in inputs], np.float64)
    if last_codes.max() < 0:
        return trees
    last_code = np.where(trees.feature == LEAF, -1.0, last_codes[trees.feature])
    is_cut = trees.cut_stop - trees.cut_start == 1
    nodes = np.flatnonzero((last_code >= 0) & is_cut & trees.missing_left)
    # A second cut at the last level sends the codes above it to the left again.
    added_at = np.sort(trees.cut_stop[nodes])
    return replace(
        trees,
        cuts=np.insert(trees.cuts, trees.cut_stop[nodes], last_code[nodes]),
        cut_start=trees.cut_start
        + added_at.searchsorted(trees.cut_start, "right").astype(np.int32),
        cut_stop=trees.cut_stop + added_at.searchsorted(trees.cut_stop, "right").astype(np.int32),
    )
