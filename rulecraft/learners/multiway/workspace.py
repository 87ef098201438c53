"""The arrays that the stages pass to each other, and the rules that they follow."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels.memory import record

Records = NDArray[Any]

# Weights, gains and ratios this close are equal, as in J48.
TOLERANCE = 1e-6
# The `cut` of a split with a branch per category.
BY_CATEGORY = -1

# A training row, or the fraction of it that reached a node.
ENTRY = record(row=np.uint32, label=np.uint32, weight=np.float64)

# The rows of one branch: `entries[start:stop]`, and a `share` of each of the parent's rows
# that lack the tested value.
PART = record(
    node=np.int64,
    branch=np.int64,  # A category's code; or 0 up to the cut and 1 above it.
    start=np.int64,
    stop=np.int64,
    missing_start=np.int64,
    missing_stop=np.int64,
    share=np.float64,
    free=np.int64,  # In a depth-first walk, where the unused entries begin.
    opened=np.bool_,  # In a depth-first walk, whether the children have been visited.
)

# A node's children are adjacent and in order of branch. A branch that no row took has no node.
NODE = record(
    feature=np.int32,
    cut=np.int32,  # The highest code that goes left.
    above=np.int32,  # The lowest code that went right when the split was chosen.
    first_child=np.int32,
    n_children=np.int32,
    branch=np.int32,
    missing_child=np.int32,  # Counted from the first child.
    label=np.int32,
    origin=np.int32,  # The grown node whose split this is. Raising moves splits up.
    errors=np.float64,
)

NO_SPLIT, ADMISSIBLE, NOT_WORTH_A_CUT, BELOW_AVERAGE = range(4)

# One column's best split of one node.
SCORE = record(
    gain=np.float64,
    ratio=np.float64,
    cut=np.int32,
    above=np.int32,
    verdict=np.int32,
)


class Limits(NamedTuple):
    """How a tree is grown."""

    c45: bool  # Gain ratio, and C4.5's rules for numbers; otherwise plain gain.
    min_weight: float
    max_depth: int


class Pruning(NamedTuple):
    """How a grown tree is simplified."""

    enabled: bool = False
    raising: bool = False
    confidence: float = 0.25
    z: float = 0.0  # The normal quantile at 1 - confidence.
