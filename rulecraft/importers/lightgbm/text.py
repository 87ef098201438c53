"""LightGBM's text form, which is also how a live booster is read."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import ModelError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.nodes import Integers, set_bits
from rulecraft.trees import Floats

# The bits of `decision_type`. The two above them hold the missing type.
CATEGORICAL, DEFAULT_LEFT = 1, 2
MISSING_TYPES = {"None": 0, "Zero": 1, "NaN": 2}

_VERSIONS = ("v2", "v3", "v4")
_OLD_IMPORTANCES = "\nfeature importances:\n"


@dataclass(frozen=True)
class Range:
    """What training saw in a column."""

    low: float = 0.0
    high: float = 0.0
    categorical: bool = False


@dataclass(frozen=True)
class SavedTrees:
    """Each tree's splits, then each tree's leaves. A child `~i` is leaf `i` of its tree."""

    n_leaves: Integers
    feature: Integers
    threshold: Floats
    decision_type: Integers
    left: Integers
    right: Integers
    members: dict[int, list[int]]  # The categories that go left, by split.
    leaf_value: Floats
    leaf_count: Floats | None


@dataclass(frozen=True)
class SavedModel:
    objective: str
    trees_per_iteration: int
    average: bool
    names: list[str]
    ranges: list[Range]
    categories: list[list[Any]]  # Of the pandas category columns, in their order.
    trees: SavedTrees

    @property
    def is_unnamed(self) -> bool:
        return all(name == f"Column_{at}" for at, name in enumerate(self.names))


def parse_text(text: str) -> SavedModel:
    body, tail = _trees_and_tail(text.replace("\r\n", "\n"))
    head, *blocks = body.split("\nTree=")
    header = _fields(head)
    check_version(header.get("version", ""))
    limits.check_size(len(blocks), limits.NODES, "trees")
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(blocks):
        raise ModelError(f"The model has {len(blocks)} trees, which is not what tree_sizes says.")
    names = _field(header, "feature_names").split(" ")
    limits.check_size(len(names), limits.COLUMNS, "columns")
    ranges = list(map(_range, _field(header, "feature_infos").split(" ")))
    if not len(names) == len(ranges) == _count(header, "max_feature_idx") + 1:
        raise ModelError("feature_names, feature_infos and max_feature_idx do not agree.")
    trees = _text_trees(list(map(_fields, blocks)))
    header.setdefault("num_tree_per_iteration", header.get("num_class", ""))
    return SavedModel(
        header.get("objective", "custom"),
        _count(header, "num_tree_per_iteration"),
        "average_output" in header,
        names,
        ranges,
        _text_categories(tail, header["version"], trees),
        trees,
    )


def _trees_and_tail(text: str) -> tuple[str, str]:
    body, end, tail = text.partition("\nend of trees")
    if not end and "\nversion=v2\n" in text:  # Its first releases did not write that line.
        body, end, tail = text.partition(_OLD_IMPORTANCES)
    if not end:
        raise ModelError("The model is cut off: the line 'end of trees' is missing.")
    return body, end + tail


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _field(fields: Mapping[str, str], name: str) -> str:
    if name not in fields:
        raise ModelError(f"The line '{name}=' is missing.")
    return fields[name]


def numbers(words: list[str], name: str, kind: type) -> NDArray[Any]:
    try:
        return np.array(list(map(kind, words)), np.int64 if kind is int else np.float64)
    except (ValueError, OverflowError):
        raise ModelError(f"{name} holds something that is not a valid number.") from None


def _count(fields: Mapping[str, str], name: str) -> int:
    return int(numbers([_field(fields, name)], name, int)[0])


def check_version(version: str) -> None:
    if version not in _VERSIONS:
        raise UnsupportedError(
            f"The LightGBM model format {version[:20]!r} is not known. "
            f"rulecraft reads {', '.join(_VERSIONS)}."
        )


def _range(info: str) -> Range:
    if info == "none":
        return Range()
    values = numbers(info.strip("[]").split(":"), "feature_infos", float)
    return Range(float(values.min()), float(values.max()), not info.startswith("["))


def _text_categories(tail: str, version: str, trees: SavedTrees) -> list[list[Any]]:
    _, found, listed = tail.rpartition("\npandas_categorical:")
    if found:
        try:
            return msgspec.convert(json.loads(listed), list[list[Any]] | None) or []
        except (ValueError, RecursionError):
            raise ModelError("The last line, pandas_categorical, is cut off or damaged.") from None
    # Only LightGBM's Python package writes that line, so its absence alone proves nothing.
    is_whole = tail.endswith("\nend of parameters\n")
    if not (is_whole or (version == "v2" and _ends_with_all_importances(tail, trees))):
        raise ModelError("The model is cut off after its trees, where its categories are kept.")
    return []


def _ends_with_all_importances(tail: str, trees: SavedTrees) -> bool:
    """An old file ends with a line for each column that is split on."""
    _, found, lines = tail.partition(_OLD_IMPORTANCES)
    n_columns = len(np.unique(trees.feature))
    return bool(found and re.fullmatch(rf"(?:[^\n]+=\d+\n){{{n_columns}}}", lines))


def _text_trees(trees: list[dict[str, str]]) -> SavedTrees:
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise linear_leaves()
    n_leaves = numbers([_field(tree, "num_leaves") for tree in trees], "num_leaves", int)
    if n_leaves.min() < 1:
        raise ModelError(f"Tree {n_leaves.argmin()} has no leaves.")
    limits.check_size(2 * sum(n_leaves.tolist()) - len(trees), limits.NODES, "nodes")

    def column(name: str, kind: type, lengths: Integers) -> NDArray[Any]:
        words: list[str] = []
        for number, (tree, length) in enumerate(zip(trees, lengths.tolist(), strict=True)):
            own = tree.get(name, "").split()
            if len(own) != length:
                raise ModelError(f"Tree {number} has {len(own)} values of {name}, not {length}.")
            words += own
        return numbers(words, name, kind)

    n_splits = n_leaves - 1
    threshold, decision = (
        column("threshold", float, n_splits),
        column("decision_type", int, n_splits),
    )
    counted = all(tree.get("leaf_count") for tree in trees)
    return SavedTrees(
        n_leaves,
        column("split_feature", int, n_splits),
        threshold,
        decision,
        column("left_child", int, n_splits),
        column("right_child", int, n_splits),
        dict(_text_members(trees, n_splits, threshold, decision)),
        column("leaf_value", float, n_leaves),
        column("leaf_count", float, n_leaves) if counted else None,
    )


def _text_members(
    trees: list[dict[str, str]], n_splits: Integers, threshold: Floats, decision: Integers
) -> Iterator[tuple[int, list[int]]]:
    """The threshold of a category split is the number of its bit set."""
    stops, listed = np.cumsum(n_splits), 0
    splits = np.flatnonzero(decision & CATEGORICAL)
    owners = np.searchsorted(stops, splits, side="right")
    for number in np.unique(owners).tolist():
        own = splits[np.searchsorted(owners, number) : np.searchsorted(owners, number, "right")]
        bounds = numbers(_field(trees[number], "cat_boundaries").split(), "cat_boundaries", int)
        words = numbers(_field(trees[number], "cat_threshold").split(), "cat_threshold", int)
        if (
            not np.array_equal(np.sort(threshold[own]), np.arange(len(bounds) - 1))
            or (bounds[0], bounds[-1]) != (0, len(words))
            or (bounds[1:] < bounds[:-1]).any()
            or (words >> 32).any()
        ):
            raise ModelError(f"Tree {number} has category sets that do not fit its splits.")
        listed += int(np.bitwise_count(words).sum())
        limits.check_listed(listed)
        for split, at in zip(own.tolist(), threshold[own].astype(int).tolist(), strict=True):
            yield split, set_bits(words[bounds[at] : bounds[at + 1]])


def linear_leaves() -> UnsupportedError:
    return UnsupportedError(
        "This LightGBM model has linear leaves (linear_tree), and a rule's outcome is a constant."
    )
