"""The features that CatBoost's trees test: one for each column, and then one for each CTR."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulecraft.importers import limits
from rulecraft.importers.catboost.categories import (
    Names,
    check_named,
    combinations_of,
    too_many_combinations,
)
from rulecraft.importers.catboost.ctrs import Bands
from rulecraft.importers.catboost.splits import ColumnTest, Layout, Part
from rulecraft.importers.features import Feature
from rulecraft.importers.nodes import Integers, LookupTree, Nodes, Splits
from rulecraft.importers.steps import FLOAT32, NUMBER, Key, Lookup
from rulecraft.ir.values import ValueSet
from rulecraft.trees import LEAF

_OUTCOMES = np.array([0, 1], np.int64)


class _Cells(NamedTuple):
    """A CTR by name: a row for each listed combination, with a column for each of its parts."""

    values: Integers
    bands: Integers
    unseen: int


class _Choice(NamedTuple):
    """A look-up on one part: each group of its values leads on, and the rest are as unseen."""

    part: int
    branches: tuple[tuple[tuple[int, ...], "_Choice | int"], ...]


def prepared(layout: Layout, stored_names: Sequence[str], given: list[Feature]) -> list[Feature]:
    names = {at: Names(given[at], stored_names) for at in layout.single_values}
    cells = _named_cells(layout, names)
    columns = [
        names[at].hashed() if at in names else feature.then(NUMBER, FLOAT32)
        for at, feature in enumerate(given)
    ]
    taken = Counter[str]()
    ctrs = []
    for (parts, _), own in zip(layout.ctrs, cells, strict=True):
        # A combination that lists no cell has one band for all rows, so it needs no tree either.
        if isinstance(parts[0], int) and (len(parts) == 1 or not len(own.bands)):
            pairs = zip(own.values[:, 0].tolist(), own.bands.tolist(), strict=True)
            table: dict[Key, float] = {float(code): float(band) for code, band in pairs}
            ctrs.append(columns[parts[0]].then(Lookup(table, own.unseen + 0.0, own.unseen + 0.0)))
        else:
            ctrs.append(Feature(_lookup_tree(parts, own, columns, taken), (NUMBER,)))
    return columns + ctrs


def _named_cells(layout: Layout, names: dict[int, Names]) -> list[_Cells]:
    lacking = [
        [names[at]] for at, hashes in layout.single_values.items() if not names[at].confirm(hashes)
    ]
    by_combination: dict[tuple[Part, ...], dict[int, Bands]] = {}
    for number, (parts, bands) in enumerate(layout.ctrs):
        by_combination.setdefault(parts, {})[number] = bands
    cells = {}
    for parts, members in by_combination.items():
        columns = {at: names[part] for at, part in enumerate(parts) if isinstance(part, int)}
        factors = [columns[at].hashes if at in columns else _OUTCOMES for at in range(len(parts))]
        described = " and ".join(repr(one.feature.column.name) for one in columns.values())
        found = combinations_of(list(members.values()), factors, described)
        for (number, bands), (values, own) in zip(members.items(), found, strict=True):
            cells[number] = _Cells(values, own, bands.unseen)
            if len(own) < len(bands.hashes):
                lacking.append(list(columns.values()))
            for at, column in columns.items():
                column.confirm(np.unique(values[:, at]).tolist())
    check_named(lacking)
    return [cells[number] for number in range(len(cells))]


def check_listed_combinations(layout: Layout) -> None:
    count = sum(len(parts) > 1 for parts, _ in layout.ctrs)
    if count > limits.LOOKUP_TREES:
        raise too_many_combinations(
            f"The model tests {count:,} statistics of combinations, and the limit is "
            f"{limits.LOOKUP_TREES:,}."
        )
    listed = sum(len(bands.hashes) for parts, bands in layout.ctrs if len(parts) > 1)
    if listed > limits.LISTED_COMBINATIONS:
        raise too_many_combinations(
            f"The model lists {listed:,} combinations of categories, and the limit is "
            f"{limits.LISTED_COMBINATIONS:,}."
        )


def _lookup_tree(
    parts: Sequence[Part], cells: _Cells, columns: list[Feature], taken: Counter[str]
) -> LookupTree:
    """`taken` counts the names that look-ups have had so far, so that each gets its own."""
    tested = [part if isinstance(part, int) else part.column for part in parts]
    sources = list(dict.fromkeys(columns[at].column.name for at in tested))
    stem = "_".join(sources)
    taken[stem] += 1
    rows = list(zip(cells.values.tolist(), cells.bands.tolist(), strict=True))
    return LookupTree(
        f"{stem}_ctr{taken[stem]}",
        nodes=_nodes(_grouped(rows, 0, cells.unseen), parts, cells.unseen),
        features=[columns[at] for at in tested],
        note=f"CatBoost's statistic of {', '.join(sources)} together, as the number of its "
        "borders that it exceeds.",
    )


def _grouped(rows: list[tuple[list[int], int]], part: int, unseen: int) -> _Choice | int:
    """The cells as nested choices, where values that lead to the same bands share a branch."""
    if not rows:
        return unseen
    if part == len(rows[0][0]):
        return rows[0][1]
    by_value: dict[int, list[tuple[list[int], int]]] = {}
    for row in rows:
        by_value.setdefault(row[0][part], []).append(row)
    alike: dict[_Choice | int, list[int]] = {}
    for value in sorted(by_value):
        alike.setdefault(_grouped(by_value[value], part + 1, unseen), []).append(value)
    return _Choice(part, tuple((tuple(values), then) for then, values in alike.items()))


def _nodes(root: _Choice | int, parts: Sequence[Part], unseen: int) -> Nodes:
    """A choice becomes a chain of splits, each with one branch to its left."""
    feature, left, sets, values = [], [], [], []
    pending: list[tuple[_Choice | int, int]] = [(root, 0)]  # With the branch that comes next.
    for step, branch in pending:
        left.append(len(pending))
        if isinstance(step, int) or branch == len(step.branches):
            feature.append(LEAF)
            sets.append(ValueSet(False))
            values.append(step if isinstance(step, int) else unseen)
            continue
        members, then = step.branches[branch]
        feature.append(step.part)
        sets.append(_value_set(parts[step.part], members))
        values.append(0)
        pending += [(then, 0), (step, branch + 1)]
    lefts = np.array(left, np.int64)
    splits = Splits(np.arange(len(sets)), sets)
    leaves = np.array(values, np.float64)[:, None]
    return Nodes(np.array([len(sets)]), np.array(feature), lefts, lefts + 1, splits, leaves)


def _value_set(part: Part, members: tuple[int, ...]) -> ValueSet:
    if not isinstance(part, ColumnTest):
        return ValueSet.of(map(float, members))
    if len(members) == 2:
        return part.fails | ~part.fails
    return ~part.fails if members[0] else part.fails
