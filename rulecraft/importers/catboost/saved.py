"""A CatBoost model as either of its files holds it. Fields have the names of the JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.nodes import Integers
from rulecraft.trees import LEAF, Floats

NanTreatment = Literal["AsIs", "AsFalse", "AsTrue"]
CtrType = Literal[
    "Borders", "Buckets", "BinarizedTargetMeanValue", "FloatTargetMeanValue", "Counter",
    "FeatureFreq",
]  # fmt: skip
Hashes = NDArray[np.uint64]

# Marks an empty slot in a hash table.
NO_HASH = 2**64 - 1
_DEEPEST_SYMMETRIC_TREE = 16


class FloatFeature(Struct):
    feature_index: int  # Among the numeric columns.
    flat_feature_index: int  # Among all columns.
    borders: list[float] | None = None
    feature_id: str = ""
    has_nans: bool = False
    nan_value_treatment: NanTreatment = "AsIs"


class CatFeature(Struct):
    feature_index: int  # Among the categorical columns.
    flat_feature_index: int
    values: list[int] = []  # The hashes of the categories that trees test one by one.
    feature_id: str = ""


class Element(Struct, frozen=True):
    """A part of a combination: a category, or the outcome of a test."""

    combination_element: Literal["cat_feature_value", "float_feature", "cat_feature_exact_value"]
    cat_feature_index: int = -1
    float_feature_index: int = -1
    border: float = 0.0
    value: int = 0


class Ctr(Struct):
    identifier: str  # Of its table, which CTRs with other priors share.
    elements: tuple[Element, ...]
    ctr_type: CtrType
    borders: list[float]
    target_border_idx: int
    prior_numerator: float
    prior_denomerator: float  # CatBoost's spelling.
    shift: float
    scale: float


class CountTable(NamedTuple):
    """What training saw of each combination: a row of `counts` for each of the `hashes`."""

    hashes: Hashes
    counts: Floats
    denominator: float


class Tree(NamedTuple):
    """A row per node, with the root first. A row goes right if the test holds.

    Tests are numbered through all borders of numbers, all single values and all borders of CTRs.
    """

    test: Integers  # LEAF for a leaf.
    left: Integers
    right: Integers
    values: Floats  # A column per score.


@dataclass(frozen=True)
class SavedModel:
    numbers: list[FloatFeature]
    categories: list[CatFeature]
    ctrs: list[Ctr]
    tables: Mapping[str, CountTable]
    trees: list[Tree]
    scale: float
    bias: list[float]
    info: Mapping[str, Any]
    names: list[str]  # Of categories in any column, if the model was saved with its pool.


def check_symmetric_depths(depths: list[int]) -> None:
    """Refuse trees that would be too large once they are written out node by node."""
    limits.check_size(len(depths), limits.NODES, "trees")
    if not 0 <= min(depths) <= max(depths) <= _DEEPEST_SYMMETRIC_TREE:
        raise ModelError("A symmetric tree has a depth that CatBoost does not allow.")
    limits.check_size(sum(2 ** (depth + 1) - 1 for depth in depths), limits.NODES, "nodes")


def symmetric_tree(tests: Integers, leaves: Floats) -> Tree:
    """A tree with one test per level. Test `i` gives bit `i` of the leaf's number."""
    if (tests < 0).any():
        raise ModelError("A split names no test.")
    n_leaves = 2 ** len(tests)
    if not len(leaves) or len(leaves) % n_leaves:
        raise ModelError(f"A tree of depth {len(tests)} has {len(leaves)} leaf values.")
    # Level by level with the last test at the root, the leaves come in the order of their numbers.
    inner = np.repeat(tests[::-1], 2 ** np.arange(len(tests)))
    values = np.zeros((2 * n_leaves - 1, len(leaves) // n_leaves))
    values[n_leaves - 1 :] = leaves.reshape(n_leaves, -1)
    left = 2 * np.arange(len(values)) + 1
    return Tree(np.concatenate([inner, np.full(n_leaves, LEAF)]), left, left + 1, values)


def text_features() -> UnsupportedError:
    return UnsupportedError(
        "This CatBoost model has text or embedding features, which are models of their own and "
        "cannot be written as conditions."
    )
