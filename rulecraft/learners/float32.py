"""Keeps a tree's thresholds from parting any training value from its 32-bit rounding.

A threshold in the middle of one node's gap can sit on a value of another row: 1.3, between 1.2 and
1.4. Stored in a REAL column, such a value may come back a little higher, and cross it. The binned
learners need no such step, because their thresholds lie between neighbours in the whole column.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.kernels import lean_kernel
from rulecraft.kernels.intrinsics import bits_of, ix
from rulecraft.learners.dataset import Dataset
from rulecraft.learners.thresholds import thresholds_sparing
from rulecraft.trees import Flags, Floats, Trees

_ROWS_ALWAYS_CHECKED = 20_000
_SAMPLE = 16
_BLOCK_CELLS = 2**17
# The filter has this many slots or more for each threshold, so that few values need a search.
_SLOTS_PER_THRESHOLD = 32


def with_float32_spared(trees: Trees, data: Dataset) -> Trees:
    """The same splits of the training rows, with any threshold at fault moved a little."""
    may_round = list(map(_needs_checking, data.inputs, data.columns))
    nodes = np.flatnonzero((trees.cut_stop > trees.cut_start) & np.take(may_round, trees.feature))
    if not len(nodes):
        return trees
    features, places = trees.feature[nodes], trees.cut_start[nodes]
    cuts = trees.cuts.copy()
    for feature in _features_at_fault(data, features, cuts[places]):
        own = places[features == feature]
        distinct, which = np.unique(cuts[own], return_inverse=True)  # Many nodes share a cut.
        cuts[own] = thresholds_sparing(distinct, data.columns[feature])[which]
    return replace(trees, cuts=cuts)


def _needs_checking(about: Input, column: NDArray[Any]) -> bool:
    """A long column of unrounded doubles is passed over, where checking would slow CART by a fifth.

    No value of it sits on a threshold. One may lie within a float32 step of a threshold by chance,
    but only in a row that does not reach that split: `thresholds` spares the rows that do.
    """
    if about.type != "number" or column.dtype == np.float32:
        return False
    if len(column) <= _ROWS_ALWAYS_CHECKED:
        return True
    sample = column[:: len(column) // _SAMPLE].tolist()
    known = [value for value in sample if value == value]
    return not known or any(float(f"{value:.12g}") == value for value in known)


def _features_at_fault(data: Dataset, features: Any, cuts: Floats) -> list[int]:
    """One pass over the tested columns, which costs far less than sorting them all."""
    counts = np.bincount(features)
    tested, counts = np.flatnonzero(counts), counts[counts > 0]
    ends = np.cumsum(counts)
    grouped = cuts[np.argsort(features.astype(np.min_scalar_type(tested[-1])), kind="stable")]
    for start, stop in zip((ends - counts).tolist(), ends.tolist(), strict=True):
        grouped[start:stop].sort()
    slots = np.zeros(1 << (_SLOTS_PER_THRESHOLD * len(cuts)).bit_length(), np.bool_)
    at_fault = np.zeros(len(tested), np.bool_)
    step = max(1024, _BLOCK_CELLS // len(tested))
    for first in range(0, data.n_rows, step):
        block = np.array([data.columns[at][first : first + step] for at in tested], np.float64)
        _mark_faults(block, grouped, ends, slots, first == 0, at_fault)
    return list(tested[at_fault].tolist())


@lean_kernel
def _mark_faults(
    values: Floats, cuts: Floats, ends: Any, slots: Flags, is_first: bool, at_fault: Flags
) -> None:
    """Mark each row of `values` in which one of its ascending cuts parts a value from its rounding.

    Such a cut has the same rounding as the value, so `slots` holds a hash of each cut's rounding.
    """
    mask = len(slots) - 1
    if is_first:
        for cut in cuts:
            slots[ix(bits_of(np.float32(cut) + 0.0) >> 29 & mask)] = True
    for column in range(len(values)):
        if at_fault[column]:
            continue
        for index in range(values.shape[1]):
            value = values[ix(column), ix(index)]
            rounded = np.float64(np.float32(value))
            if slots[ix(bits_of(rounded + 0.0) >> 29 & mask)] & (rounded != value):
                low, high = ends[column - 1] if column else 0, ends[column]
                while low < high:
                    middle = (low + high) >> 1
                    if cuts[middle] < min(value, rounded):
                        low = middle + 1
                    else:
                        high = middle
                if low < ends[column] and cuts[low] < max(value, rounded):
                    at_fault[column] = True
                    break
