"""CatBoost's JSON form (`save_model(path, format="json")`)."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.catboost.saved import (
    NO_HASH,
    CatFeature,
    CountTable,
    Ctr,
    FloatFeature,
    SavedModel,
    Tree,
    check_symmetric_depths,
    symmetric_tree,
    text_features,
)
from rulecraft.trees import LEAF


class _NamedHash(Struct):
    value: str


class _Features(Struct):
    float_features: list[FloatFeature] = []
    categorical_features: list[CatFeature] = []
    ctrs: list[Ctr] = []
    cat_features_hash: list[_NamedHash] = []
    text_features: list[Any] = []
    embedding_features: list[Any] = []


class _Split(Struct):
    split_index: int


class _SymmetricTree(Struct):
    leaf_values: list[float]
    splits: list[_Split] | None


class _Node(Struct):
    split: _Split | None = None
    left: dict[str, Any] | None = None
    right: dict[str, Any] | None = None
    value: float | list[float] | None = None


class _Table(Struct):
    hash_map: list[str | float]  # Each hash as text, followed by its counts.
    hash_stride: int
    counter_denominator: float


class _Document(Struct):
    features_info: _Features
    model_info: dict[str, Any] = {}
    oblivious_trees: list[_SymmetricTree] = []
    trees: list[dict[str, Any]] = []
    ctr_data: dict[str, _Table] = {}
    scale_and_bias: tuple[float, float | list[float]] = (1.0, 0.0)


def parse_json(document: object) -> SavedModel:
    try:
        saved = msgspec.convert(document, _Document)
        features = saved.features_info
        if features.text_features or features.embedding_features:
            raise text_features()
        trees = list(map(_nested_tree, saved.trees)) or _symmetric_trees(saved.oblivious_trees)
        tables = {identifier: _table(table) for identifier, table in saved.ctr_data.items()}
    except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
        raise ModelError(f"This is not a valid CatBoost model: {error}.") from None
    scale, bias = saved.scale_and_bias
    return SavedModel(
        features.float_features,
        features.categorical_features,
        features.ctrs,
        tables,
        trees,
        scale,
        bias if isinstance(bias, list) else [bias],
        saved.model_info,
        [named.value for named in features.cat_features_hash],
    )


def _symmetric_trees(trees: list[_SymmetricTree]) -> list[Tree]:
    check_symmetric_depths([len(tree.splits or ()) for tree in trees])
    return [
        symmetric_tree(
            np.array([split.split_index for split in tree.splits or ()], np.int64),
            np.array(tree.leaf_values, np.float64),
        )
        for tree in trees
    ]


def _nested_tree(root: dict[str, Any]) -> Tree:
    """A tree that was grown with the policy Depthwise or Lossguide."""
    tests, lefts, leaves = [], [], {}
    pending = [root]
    for at, fields in enumerate(pending):  # Breadth first, so a parent's children are adjacent.
        node = msgspec.convert(fields, _Node)
        lefts.append(len(pending))
        if node.split and node.split.split_index >= 0 and node.left and node.right:
            tests.append(node.split.split_index)
            pending += [node.left, node.right]
        elif node.split is None and node.value is not None:
            tests.append(LEAF)
            leaves[at] = node.value if isinstance(node.value, list) else [node.value]
        else:
            raise ModelError("A node is neither a whole split nor a leaf.")
    widths = set(map(len, leaves.values()))
    if len(widths) > 1:
        raise ModelError("The leaves of a tree differ in their number of values.")
    limits.check_size(max(widths), limits.CLASSES, "scores")
    values = np.zeros((len(tests), max(widths)))
    values[list(leaves)] = list(leaves.values())
    left = np.array(lefts, np.int64)
    return Tree(np.array(tests, np.int64), left, left + 1, values)


def _table(table: _Table) -> CountTable:
    cells, stride = table.hash_map, table.hash_stride
    if not 2 <= stride <= limits.CLASSES + 1 or len(cells) % stride:
        raise ModelError("A CTR table does not have the length that it states.")
    try:
        hashes = np.array([int(str(cell)) for cell in cells[::stride]], np.uint64)
        counts = np.array([cells[at::stride] for at in range(1, stride)], np.float64).T
    except ValueError:
        raise ModelError("A CTR table holds something that is not a valid number.") from None
    if (np.floor(counts) < counts).any():
        raise UnsupportedError(
            "CatBoost loses the fractions in this model's CTR tables when it loads JSON, and then "
            "predicts differently. Save the model as .cbm."
        )
    filled = hashes != NO_HASH
    return CountTable(hashes[filled], counts[filled], table.counter_denominator)
