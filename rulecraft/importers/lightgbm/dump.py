"""LightGBM's JSON dump (`Booster.dump_model`), read into the record of its text form."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from rulecraft.errors import ModelError
from rulecraft.importers import limits
from rulecraft.importers.lightgbm.text import (
    CATEGORICAL,
    DEFAULT_LEFT,
    MISSING_TYPES,
    Range,
    SavedModel,
    SavedTrees,
    check_version,
    linear_leaves,
    numbers,
)

# The dump writes an infinite threshold as this.
_DUMPED_INFINITY = 1e300


class _DumpedNode(msgspec.Struct):
    split_feature: int = 0
    threshold: float | str | None = None
    decision_type: str = ""
    default_left: bool | None = None
    missing_type: str = ""
    left_child: dict[str, Any] | None = None
    right_child: dict[str, Any] | None = None
    leaf_value: float | None = None
    leaf_count: float = 0.0
    leaf_const: float | None = None


class _DumpedTree(msgspec.Struct):
    tree_structure: dict[str, Any]


class _DumpedRange(msgspec.Struct):
    min_value: float
    max_value: float
    values: list[int]


class _Dump(msgspec.Struct):
    version: str
    num_tree_per_iteration: int
    feature_names: list[str]
    tree_info: list[_DumpedTree]
    feature_infos: dict[str, _DumpedRange] = {}
    objective: str = "custom"
    average_output: bool = False
    pandas_categorical: list[list[Any]] | None = None


def parse_dump(document: object) -> SavedModel:
    try:
        dump = msgspec.convert(document, _Dump)
        check_version(dump.version)
        limits.check_size(len(dump.tree_info), limits.NODES, "trees")
        limits.check_size(len(dump.feature_names), limits.COLUMNS, "columns")
        trees = _dumped_trees(dump.tree_info)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ModelError(f"This is not a valid LightGBM dump: {error}.") from None
    infos = map(dump.feature_infos.get, dump.feature_names)
    ranges = [Range(i.min_value, i.max_value, bool(i.values)) if i else Range() for i in infos]
    return SavedModel(
        dump.objective,
        dump.num_tree_per_iteration,
        dump.average_output,
        dump.feature_names,
        ranges,
        dump.pandas_categorical or [],
        trees,
    )


def _dumped_trees(trees: list[_DumpedTree]) -> SavedTrees:
    splits: list[_DumpedNode] = []
    leaves: list[_DumpedNode] = []
    children: list[int] = []
    n_leaves = []
    for tree in trees:
        first_split, first_leaf = len(splits), len(leaves)
        pending = [tree.tree_structure]
        for at, fields in enumerate(pending):  # Breadth first, so a parent's children are adjacent.
            node = msgspec.convert(fields, _DumpedNode)
            is_split = node.left_child is not None and node.right_child is not None
            if at > 0:  # Every node but the root is a child. The text form writes leaf i as ~i.
                children.append(
                    len(splits) - first_split if is_split else ~(len(leaves) - first_leaf)
                )
            _check_dumped(node, fields, is_split)
            if is_split:
                splits.append(node)
                pending += [node.left_child or {}, node.right_child or {}]
            else:
                leaves.append(node)
        n_leaves.append(len(leaves) - first_leaf)
    limits.check_size(len(splits) + len(leaves), limits.NODES, "nodes")
    thresholds = np.array([n.threshold if n.decision_type == "<=" else 0 for n in splits], float)
    return SavedTrees(
        np.array(n_leaves),
        np.array([min(max(node.split_feature, -2), limits.COLUMNS) for node in splits], np.int64),
        np.where(
            np.abs(thresholds) == _DUMPED_INFINITY, np.copysign(np.inf, thresholds), thresholds
        ),
        np.array(list(map(_decision_type, splits)), np.int64),
        np.array(children[0::2], np.int64),
        np.array(children[1::2], np.int64),
        {at: _dumped_members(n) for at, n in enumerate(splits) if n.decision_type == "=="},
        np.array([node.leaf_value for node in leaves], np.float64),
        np.array([node.leaf_count for node in leaves], np.float64),
    )


def _check_dumped(node: _DumpedNode, fields: Mapping[str, Any], is_split: bool) -> None:
    if node.leaf_const is not None:
        raise linear_leaves()
    whole = node.leaf_value is not None
    if is_split:
        whole = (
            (node.decision_type, type(node.threshold)) in (("<=", float), ("==", str))
            and node.missing_type in MISSING_TYPES
            and node.default_left is not None
            and "split_feature" in fields
        )
    if not whole:
        raise ModelError("A node is neither a whole split nor a leaf.")


def _decision_type(node: _DumpedNode) -> int:
    flags = MISSING_TYPES[node.missing_type] << 2
    if node.decision_type == "==":
        flags |= CATEGORICAL
    if node.default_left:
        flags |= DEFAULT_LEFT
    return flags


def _dumped_members(node: _DumpedNode) -> list[int]:
    codes = np.unique(numbers(str(node.threshold).split("||"), "A category set", int))
    if codes[0] < 0 or codes[-1] >= 2**31:
        raise ModelError("A category set holds a code that is negative or too large.")
    return list(codes.tolist())
