"""An estimator as its library has it: trees whose splits test features, not raw columns."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecraft.compiler import compile_trees
from rulecraft.errors import LimitError, ModelError
from rulecraft.importers import limits
from rulecraft.importers.features import Column, Feature
from rulecraft.ir import Label, Model, Scoring
from rulecraft.ir.values import ValueSet
from rulecraft.trees import LEAF, Flags, Floats, TreeModel

Integers = NDArray[np.int64]
# For each row its label's index among the classes, or its number; and the probabilities.
Answers = tuple[NDArray[Any], Floats | None]


@dataclass
class Splits:
    """For each node, an index into `sets`: the values that go left. Nodes share sets."""

    index: Integers
    sets: list[ValueSet]

    @staticmethod
    def at_most(cuts: Floats, missing_left: Flags, inner: Flags) -> "Splits":
        """`x <= cut` at every inner node."""
        if np.isnan(cuts[inner]).any():
            raise ModelError("A threshold is not a number.")
        distinct, which = np.unique(cuts[inner] + 0.0, return_inverse=True)
        pairs, which = np.unique(which * 2 + missing_left[inner], return_inverse=True)
        index = np.zeros(len(cuts), np.int64)
        index[inner] = which
        sets = [
            ValueSet(True, (cut,) if cut < math.inf else (), missing=bool(flag))
            for cut, flag in zip(distinct[pairs // 2].tolist(), (pairs % 2).tolist(), strict=True)
        ]
        return Splits(index, sets)

    def put(self, nodes: ArrayLike, values: ValueSet) -> None:
        self.index[np.asarray(nodes)] = len(self.sets)
        self.sets.append(values)


def whole_codes(codes: Iterable[int], below_zero: float) -> ValueSet:
    """The numbers that truncate to one of the sorted codes. Code 0 starts above `below_zero`."""
    edges = (edge for code in codes for edge in (code, code + 1))
    cuts = (math.nextafter(edge, -math.inf) if edge else below_zero for edge in edges)
    return ValueSet.from_cuts(False, cuts, "number")


def set_bits(words: ArrayLike) -> list[int]:
    """The members of a bit set of 32-bit words."""
    octets = np.ascontiguousarray(words, "<u4").view(np.uint8)
    members: list[int] = np.flatnonzero(np.unpackbits(octets, bitorder="little")).tolist()
    return members


@dataclass(frozen=True)
class Nodes:
    """Trees one after another, in arrays with a row per node. A tree's root is its first node."""

    sizes: Integers
    feature: Integers  # LEAF for a leaf.
    left: Integers  # Children count from the root of their own tree.
    right: Integers
    splits: Splits
    values: Floats
    rows: Floats | None = None
    counts: Floats | None = None

    @property
    def roots(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def shift(self) -> Integers:
        """For each node, the index of its tree's root."""
        return np.repeat(self.roots, self.sizes)

    def checked(self, width: int, spare: Integers | int = 0) -> "Nodes":
        """Make sure that these are trees, and put each parent before its children.

        `spare` is the number of nodes in each tree that pruning has left unused.
        """
        inner, shift = self.feature != LEAF, self.shift
        tree = np.repeat(np.arange(len(self.sizes)), self.sizes)

        def refuse(faulty: Flags, problem: str) -> None:
            if faulty.any():
                raise ModelError(f"Tree {tree[faulty.argmax()]} has {problem}.")

        refuse(inner & ((self.feature < 0) | (self.feature >= width)), "a split on no column")
        for child in (self.left, self.right):
            refuse(inner & ((child <= 0) | (child >= self.sizes[tree])), "a bad child index")
        children = np.stack([self.left + shift, self.right + shift], axis=1)
        parents = np.bincount(children[inner].ravel(), minlength=len(inner))
        refuse(parents > 1, "a node with two parents")
        order = _top_down(self.roots, children, inner)
        order = order[np.argsort(tree[order], kind="stable")]
        sizes = np.bincount(tree[order], minlength=len(self.sizes))
        refuse((sizes + spare != self.sizes)[tree], "nodes that its root does not lead to")
        refuse(~inner & ~np.isfinite(self.values).all(axis=1), "a leaf that is not a finite number")
        place = np.zeros(len(inner), np.int64)
        place[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        left, right = place[np.where(inner[:, None], children, 0)[order]].T
        splits = replace(self.splits, index=self.splits.index[order])
        rows = None if self.rows is None else self.rows[order]
        return Nodes(sizes, self.feature[order], left, right, splits, self.values[order], rows)


def _top_down(roots: Integers, children: Integers, inner: Flags) -> Integers:
    levels = [roots]
    while len(level := children[levels[-1][inner[levels[-1]]]].ravel()):
        if len(levels) > limits.TREE_DEPTH:
            raise LimitError(f"A tree is deeper than the limit of {limits.TREE_DEPTH:,}.")
        levels.append(level)
    return np.concatenate(levels)


@dataclass(eq=False, kw_only=True)
class LookupTree(Column):
    """Not a column of the caller's, but a number that one tree looks up from several of them."""

    nodes: Nodes
    features: Sequence[Feature]
    note: str


def predict_through(model: Any, X: Any, classes: Sequence[Label]) -> Answers:
    """Ask a model that follows scikit-learn's protocol."""
    values = np.asarray(model.predict(X))
    if not classes:
        return values.ravel(), None
    if values.ndim == 2:  # XGBoost's two-class softprob marks the winning column.
        return values.argmax(axis=1), model.predict_proba(X)
    index = {label: at for at, label in enumerate(classes)}
    return np.array([index[label] for label in values.tolist()]), model.predict_proba(X)


@dataclass(frozen=True)
class Estimator:
    """The last step of a model."""

    kind: str  # Its name, for the head of the rules.
    names: Sequence[str] | None  # Of its columns, as it has stored them.
    width: int
    nodes: Nodes
    # Adds the steps that the library takes itself, such as a cast or a category's code.
    prepare: Callable[[list[Feature]], list[Feature]]
    classes: tuple[Label, ...] = ()
    scoring: Scoring | None = None
    outputs: tuple[int, ...] | None = None
    target: str = "y"
    predict: Callable[[Any, Any, Sequence[Label]], Answers] = field(default=predict_through)
    underscores: bool = False  # Whether the library has turned spaces in names into underscores.
    drift: float = 0.0  # How far its own raw scores may lie from a sum in doubles.
    finish: Callable[[TreeModel], Model] = field(default=compile_trees)  # For the folded trees.
