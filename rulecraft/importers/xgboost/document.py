"""XGBoost's document, saved as JSON or as UBJSON. A live booster is read from it too."""

import re
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from ubjson.decoder import loadb

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.features import float32s
from rulecraft.importers.nodes import Nodes, Splits, whole_codes
from rulecraft.trees import LEAF, Floats

_NEWEST_VERSION = 3
# A code from here on is not exact in float32, and XGBoost never takes it for a category.
_CODE_LIMIT = 2**24
# In UBJSON, these few bytes stand for any number of nulls or booleans. XGBoost never writes them.
_REPEATED_CONSTANT = re.compile(rb"\[\$[ZTFN]#[iUIlL]")


class TreeShape(msgspec.Struct):
    num_nodes: int
    num_deleted: int = 0
    size_leaf_vector: int = 1


class Tree(msgspec.Struct):
    tree_param: TreeShape
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float | None]  # A leaf's value stands here too.
    default_left: list[bool]
    split_type: list[int] = []
    categories: list[int] = []
    categories_nodes: list[int] = []
    categories_segments: list[int] = []
    categories_sizes: list[int] = []
    leaf_weights: list[float] = []


class Names(msgspec.Struct):
    """A column's categories: numbers, or with `offsets` the bytes of texts."""

    values: list[int | float]
    offsets: list[int] | None = None


class Categories(msgspec.Struct):
    enc: list[Names] = []
    feature_segments: list[int] = []
    sorted_idx: list[int] = []


class ForestShape(msgspec.Struct):
    num_trees: int
    num_parallel_tree: int = 1


class Forest(msgspec.Struct):
    gbtree_model_param: ForestShape
    trees: list[Tree]
    tree_info: list[int]
    iteration_indptr: list[int] = []
    weight_drop: list[float] = []
    cats: Categories = msgspec.field(default_factory=Categories)


class Shape(msgspec.Struct):
    base_score: str
    num_feature: int
    num_class: int = 0
    num_target: int = 1


class Objective(msgspec.Struct):
    name: str


class Learner(msgspec.Struct):
    learner_model_param: Shape
    objective: Objective
    gradient_booster: dict[str, Any]
    feature_names: list[str] = []
    feature_types: list[str] = []
    attributes: dict[str, str] = {}


class Document(msgspec.Struct):
    version: list[int]
    learner: Learner


def decode_ubjson(content: bytes) -> Any:
    if _REPEATED_CONSTANT.search(content):
        raise ModelError("The UBJSON is damaged: it holds a list that XGBoost does not write.")
    try:
        # The library's decoder in C would allocate a list of whatever length the file states.
        return loadb(content, no_bytes=True)
    except (ValueError, ArithmeticError, RecursionError) as error:
        reason = error.args[0] if error.args else type(error).__name__
        raise ModelError(f"The UBJSON is cut off or damaged: {str(reason)[:100]}.") from None


def parse_document(document: object) -> tuple[Document, Forest]:
    try:
        saved = msgspec.convert(document, Document, strict=False)  # Counts are written as text.
        if not saved.version or saved.version[0] > _NEWEST_VERSION:
            raise UnsupportedError(
                f"The XGBoost model format {'.'.join(map(str, saved.version[:3]))} is not known. "
                f"rulecraft reads versions up to {_NEWEST_VERSION}."
            )
        return saved, _forest(saved.learner.gradient_booster)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ModelError(f"This is not a valid XGBoost model: {error}.") from None


def _forest(booster: dict[str, Any]) -> Forest:
    name = booster.get("name")
    if name not in ("gbtree", "dart"):
        raise UnsupportedError(f"The XGBoost booster {str(name)[:40]!r} is not made of trees.")
    holder = msgspec.convert(booster.get("gbtree"), dict) if name == "dart" else booster
    forest = msgspec.convert(holder.get("model"), Forest, strict=False)
    if name == "dart":
        forest.weight_drop = msgspec.convert(booster.get("weight_drop"), list[float])
    limits.check_size(len(forest.trees), limits.NODES, "trees")
    counts = {forest.gbtree_model_param.num_trees, len(forest.trees), len(forest.tree_info)}
    if len(counts | {len(forest.weight_drop) or len(forest.trees)}) > 1:
        raise ModelError("The model's lists do not agree on the number of trees.")
    return forest


def read_nodes(trees: list[Tree], width: int, leaf_width: int) -> Nodes:
    for number, tree in enumerate(trees):
        _check_lengths(number, tree, leaf_width)
    sizes = np.array([tree.tree_param.num_nodes for tree in trees])
    limits.check_size(int(sizes.sum()), limits.NODES, "nodes")

    def column(name: str, dtype: type = np.int64) -> NDArray[Any]:
        try:
            return np.array(list(chain.from_iterable(getattr(t, name) for t in trees)), dtype)
        except OverflowError:
            raise ModelError(f"{name} holds a number that is too large.") from None

    left, right, feature = (
        column("left_children"),
        column("right_children"),
        column("split_indices"),
    )
    inner, kinds = left != -1, column("split_type")
    if (inner & ((kinds >> 1 != 0) | (feature < 0))).any():
        raise UnsupportedError("A split has an unknown split_type, or names no column.")
    conditions, default_left = (
        float32s(column("split_conditions", float)),
        column("default_left", bool),
    )
    # The test is `x < condition`.
    splits = Splits.at_most(np.nextafter(conditions, -np.inf), default_left, inner & (kinds == 0))
    values = conditions[:, None]
    if leaf_width > 1:
        values = _vector_leaves(trees, leaf_width)
    nodes = Nodes(sizes, np.where(inner, feature, LEAF), left, right, splits, values)
    for number, (tree, root) in enumerate(zip(trees, nodes.roots.tolist(), strict=True)):
        _put_category_splits(number, tree, root, splits)
    return nodes.checked(width, spare=np.array([tree.tree_param.num_deleted for tree in trees]))


def _check_lengths(number: int, tree: Tree, leaf_width: int) -> None:
    shape = tree.tree_param
    tree.split_type = tree.split_type or [0] * len(tree.left_children)
    per_node: tuple[list[Any], ...] = (
        tree.left_children, tree.right_children, tree.split_indices, tree.split_conditions,
        tree.default_left, tree.split_type,
    )  # fmt: skip
    per_set = tree.categories_nodes, tree.categories_segments, tree.categories_sizes
    if (
        not 0 <= shape.num_deleted < shape.num_nodes
        or set(map(len, per_node)) != {shape.num_nodes}
        or len(set(map(len, per_set))) > 1
        or max(shape.size_leaf_vector, 1) != leaf_width
    ):
        raise ModelError(f"The lists of tree {number} do not have the lengths that it states.")


def _vector_leaves(trees: list[Tree], width: int) -> Floats:
    """A leaf's right child is its row of `leaf_weights`."""
    parts = []
    for number, tree in enumerate(trees):
        if not tree.leaf_weights:
            raise UnsupportedError("Vector leaves (multi_output_tree) need XGBoost 3.2 or later.")
        is_leaf, rows = np.array(tree.left_children) == -1, np.array(tree.right_children)
        rows = np.where(is_leaf, rows, 0)
        if (
            len(tree.leaf_weights) != width * is_leaf.sum()
            or not 0 <= rows.min() <= rows.max() < is_leaf.sum()
        ):
            raise ModelError(f"The leaves of tree {number} do not fit its leaf_weights.")
        parts.append(float32s(tree.leaf_weights).reshape(-1, width)[rows])
    return np.concatenate(parts)


def _put_category_splits(number: int, tree: Tree, root: int, splits: Splits) -> None:
    if not tree.categories_nodes and not any(tree.split_type):
        return
    fault = ModelError(f"Tree {number} has category sets that do not fit its splits.")
    flagged = {
        at for at, kind in enumerate(tree.split_type) if kind and tree.left_children[at] != -1
    }
    taken = 0
    for node, start, size in zip(
        tree.categories_nodes, tree.categories_segments, tree.categories_sizes, strict=True
    ):
        if start != taken or not 0 <= size <= len(tree.categories) - start:
            raise fault
        taken += size
        codes = sorted(set(tree.categories[start:taken]))
        if codes and not 0 <= codes[0] <= codes[-1] < _CODE_LIMIT:
            raise fault
        if node in flagged:  # Pruning leaves the sets of former splits behind.
            flagged.remove(node)
            members = whole_codes(codes, below_zero=-5e-324)
            splits.put(root + node, (~members).with_missing(tree.default_left[node]))
    if flagged:
        raise fault
