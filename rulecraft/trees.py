"""Trees as flat arrays: what learners and importers produce, and what the evaluator runs.

Trees see a table as doubles. A number is itself, a boolean is 0 or 1, a date is days since
1970-01-01, and a text is its index in the input's `levels`, or `len(levels)` if it is not among
them. NaN is missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecraft.ir import Input, Scoring, Target

LEAF = -1

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Trees:
    """Binary trees that share one set of node arrays. A child's index is above its parent's.

    Every split has one form. Its cuts are `cuts[cut_start:cut_stop]`, sorted, and a value goes
    left when an even number of them lie below it. So one cut is `x <= cut`; the cuts
    (-1, 1, 2) send code 2 left and every other code right; and with no cuts, every value that
    is present goes left. A split with more than two branches is a chain of these.
    """

    roots: Indices
    feature: Indices  # An index into the inputs, or LEAF.
    left: Indices  # For a leaf: its row of `values` and `counts`, which leaves may share.
    right: Indices
    missing_left: Flags
    cut_start: Indices
    cut_stop: Indices
    cuts: Floats
    # One row per distinct leaf: a number, class probabilities, or what a member adds.
    values: Floats
    rows: Floats | None = None  # Training rows per node, where known. Only leaves are read.
    counts: Floats | None = None  # Training rows per class, for a single classification tree.

    @staticmethod
    def concatenate(parts: Sequence["Trees"]) -> "Trees":
        """Join the members of an ensemble, in order."""
        sizes = [len(part.feature) for part in parts]

        def starts(lengths: list[int]) -> Indices:
            return np.cumsum([0, *lengths[:-1]]).astype(np.int32)

        def joined(field: str) -> NDArray[np.generic]:
            return np.concatenate([getattr(part, field) for part in parts])

        first_node = starts(sizes)
        node_shift = np.repeat(first_node, sizes)
        value_shift = np.repeat(starts([len(part.values) for part in parts]), sizes)
        cut_shift = np.repeat(starts([len(part.cuts) for part in parts]), sizes)
        feature = joined("feature").astype(np.int32, copy=False)
        has_rows = all(part.rows is not None for part in parts)
        return Trees(
            roots=np.concatenate([p.roots + at for p, at in zip(parts, first_node, strict=True)]),
            feature=feature,
            left=np.add(joined("left"), np.where(feature == LEAF, value_shift, node_shift)),
            right=np.add(joined("right"), node_shift),
            missing_left=np.asarray(joined("missing_left"), np.bool_),
            cut_start=np.add(joined("cut_start"), cut_shift),
            cut_stop=np.add(joined("cut_stop"), cut_shift),
            cuts=np.asarray(joined("cuts"), np.float64),
            values=np.asarray(joined("values"), np.float64),
            rows=np.asarray(joined("rows"), np.float64) if has_rows else None,
        )


@dataclass(frozen=True)
class TreeModel:
    """A fitted model: one tree, or with `scoring` an ensemble.

    A single classification tree predicts the first class with the highest probability.
    """

    target: Target
    inputs: tuple[Input, ...]
    trees: Trees
    scoring: Scoring | None = None
    # For each tree, the score that its first value adds to. None means 0 for every tree.
    outputs: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()  # Become the comments at the head of the rules.


def float32_gap(low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats]:
    """Narrow the gaps between neighbouring values, to where 32-bit columns agree with doubles.

    Any threshold with `low <= threshold < high` then keeps both values, and their roundings to
    float32, on their own sides. A gap that float32 cannot tell from nothing stays as it is.
    """
    below, above = np.asarray(low, np.float64), np.asarray(high, np.float64)
    narrow_below = np.maximum(below, _as_float32(below))
    narrow_above = np.minimum(above, _as_float32(above))
    fits = narrow_below < narrow_above
    return np.where(fits, narrow_below, below), np.where(fits, narrow_above, above)


def spares_float32(threshold: ArrayLike, low: ArrayLike, high: ArrayLike) -> Flags:
    """Whether each threshold lies in its `float32_gap`."""
    below, above = float32_gap(low, high)
    return np.asarray((below <= np.asarray(threshold)) & (np.asarray(threshold) < above))


def _as_float32(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
