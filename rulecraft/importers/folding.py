"""Folding every step into the splits, which leaves trees that test the raw columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from msgspec import structs

from rulecraft.errors import DataError, UnsupportedError
from rulecraft.importers.features import Column, Feature
from rulecraft.importers.limits import check_listed
from rulecraft.importers.nodes import Nodes
from rulecraft.importers.steps import FLOAT32, Computation, Expect, Key, Lookup, Replace
from rulecraft.ir import Input, InputType
from rulecraft.ir.values import ValueSet
from rulecraft.runtime.storage_guards import guard_comment
from rulecraft.trees import LEAF, Trees


def expectations(features: Sequence[Feature]) -> dict[Column, list[Expect]]:
    """What the model says of each raw column that it reads."""
    found: dict[Column, dict[Expect, None]] = {}
    for feature in features:
        said = found.setdefault(feature.column, {})
        for step in feature.steps:
            if isinstance(step, Computation | Lookup):
                break
            if isinstance(step, Expect):
                said[step] = None
            elif isinstance(step, Replace) and isinstance(step.old, str):
                said[Expect("text", [step.old])] = None
    return {column: list(said) for column, said in found.items()}


def known_values(said: Sequence[Expect]) -> list[Key]:
    return list(dict.fromkeys(key for expected in said for key in expected.known))


def input_for(column: Column, said: Sequence[Expect]) -> Input:
    declared = _typed_input(column, said)
    # Where one step works in float32, the rules take the whole column as float32.
    unfit = (
        column.unfit - {"float32 data", "large integer arrays"} if column.single else column.unfit
    )
    if not unfit or declared.type != "number":
        return declared
    return structs.replace(declared, comments=guard_comment(unfit))


def _typed_input(column: Column, said: Sequence[Expect]) -> Input:
    kinds: set[InputType] = {expected.kind for expected in said}
    seen = column.seen.type if column.seen else None
    if not kinds:
        return Input(column.name, seen or "number")
    if kinds <= {"number", "boolean"}:
        if seen in ("text", "date") and not known_values(said):
            raise DataError(
                f"The column {column.name!r} holds {seen} values, but the model takes it as a "
                "number. Pass the columns as they were in training, or the whole Pipeline."
            )
        return Input(column.name, "boolean" if "boolean" in (*kinds, seen) else "number")
    if len(kinds) > 1:
        raise UnsupportedError(
            f"The model takes {column.name!r} both as {' and as '.join(sorted(kinds))}."
        )
    levels = tuple(key for key in known_values(said) if isinstance(key, str))
    return Input(column.name, kinds.pop(), levels)


def fold(nodes: Nodes, features: Sequence[Feature], inputs: dict[Column, Input]) -> Trees:
    """The same trees, with each split on a feature restated on that feature's raw column."""
    inner, n_sets = nodes.feature != LEAF, max(len(nodes.splits.sets), 1)
    # Each distinct pair of a feature and a split is folded once.
    pairs, which = np.unique(
        nodes.feature[inner] * n_sets + nodes.splits.index[inner], return_inverse=True
    )
    places = {column: at for at, column in enumerate(inputs)}
    codes = {c: {text: at for at, text in enumerate(one.levels)} for c, one in inputs.items()}
    sets: list[ValueSet] = []
    tested: list[int] = []
    listed = 0
    for index, group in groupby(pairs.tolist(), lambda pair: pair // n_sets):
        feature = features[index]
        pulled = _pulled(feature, [nodes.splits.sets[pair % n_sets] for pair in group])
        listed += sum(len(one.texts) + len(one.cuts) // 2 for one in pulled)
        check_listed(listed)
        sets += [_on_codes(one, codes[feature.column]) if one.texts else one for one in pulled]
        tested += [places[feature.column]] * len(pulled)
    return _trees(nodes, which, sets, tested)


def _pulled(feature: Feature, sets: list[ValueSet]) -> list[ValueSet]:
    """For sets of the feature's values, the sets of raw values that lead to them."""
    for step in reversed(feature.steps):
        sets = step.pull(sets)
    return FLOAT32.pull(sets) if feature.column.single else sets


def _on_codes(values: ValueSet, codes: dict[str, int]) -> ValueSet:
    """A set of texts as a set of their indices among the input's levels, as `Trees` has it."""
    listed = sorted(codes[text] for text in values.texts)
    cuts = [float(edge) for code in listed for edge in (code - 1, code)]
    return ValueSet.from_cuts(values.base, cuts, "number").with_missing(values.missing)


def _trees(nodes: Nodes, which: np.ndarray, sets: list[ValueSet], tested: list[int]) -> Trees:
    inner = nodes.feature != LEAF

    def by_node(per_set: object, dtype: type) -> np.ndarray:
        spread: np.ndarray = np.zeros(len(inner), dtype)
        spread[inner] = np.asarray(per_set, dtype)[which]
        return spread

    lengths = np.array([len(values.cuts) for values in sets], np.int64)
    stops = np.cumsum(lengths)
    # In `Trees` the lowest values go left. Where they do not, the children change places.
    in_order = by_node([values.base for values in sets], bool)
    left = np.where(in_order, nodes.left, nodes.right) + nodes.shift
    right = np.where(in_order, nodes.right, nodes.left) + nodes.shift
    trees = Trees(
        roots=nodes.roots.astype(np.int32),
        feature=np.where(inner, by_node(tested, np.int32), np.int32(LEAF)),
        left=np.where(inner, left, np.cumsum(~inner) - 1).astype(np.int32),
        right=np.where(inner, right, 0).astype(np.int32),
        missing_left=by_node([values.missing == values.base for values in sets], bool),
        cut_start=by_node(stops - lengths, np.int32),
        cut_stop=by_node(stops, np.int32),
        cuts=np.array([cut for values in sets for cut in values.cuts], np.float64),
        values=nodes.values[~inner] + 0.0,  # No leaf reads "-0".
        rows=nodes.rows,
    )
    return trees if nodes.counts is None else replace(trees, counts=nodes.counts[~inner])
