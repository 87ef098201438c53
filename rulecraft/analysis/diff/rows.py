"""Compares two versions on rows: the user's, and those built where an ensemble allows no proof."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rulecraft.analysis.boundary import Row, boundary_rows
from rulecraft.analysis.diff.proof import RulePair, fingerprint
from rulecraft.analysis.diff.result import Transition
from rulecraft.analysis.regions import example_row
from rulecraft.ir import Ensemble, Input, Label, Model
from rulecraft.ir.paths import Possible
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.evaluator import Predictions
from rulecraft.runtime.runnable import RunnableModel

_BOUNDARY_ROWS = 5_000
_ROWS_PER_REGION = 50


class ChangedRow(NamedTuple):
    position: int
    old: Label | float | None
    new: Label | float | None


@dataclass(frozen=True)
class RowComparison:
    rows: int
    changed: list[int]
    by_rules: Counter[RulePair]
    firsts: dict[RulePair, ChangedRow]
    only_probabilities: Counter[RulePair]
    transitions: list[Transition]


def compare_rows(old: RunnableModel, new: RunnableModel, X: Any) -> RowComparison:
    before, after = old.evaluator.run(X), new.evaluator.run(X)
    was, now = before.values().astype(object), after.values().astype(object)
    differs = np.asarray(was != now, np.bool_)
    if old.classes and type(old.classes[0]) is not type(new.classes[0]):
        differs |= np.not_equal(was, np.array(None))  # To Python, `true` is 1.
    old_rules, new_rules = _rule_names(old, before, len(was)), _rule_names(new, after, len(was))
    changed = np.flatnonzero(differs).tolist()
    by_rules = list(zip(old_rules[differs], new_rules[differs], strict=True))
    firsts = dict(zip(reversed(by_rules), reversed(changed), strict=True))
    shifted = np.zeros(len(was), np.bool_)
    if old.classes:
        labels = list(dict.fromkeys([*old.classes, *new.classes]))
        shifted = (_shares(old, before, labels) != _shares(new, after, labels)).any(axis=1)
        shifted &= ~differs
    pairs = Counter(zip(was[differs], now[differs], strict=True))
    return RowComparison(
        len(was),
        changed,
        Counter(by_rules),
        {pair: ChangedRow(at, was[at], now[at]) for pair, at in firsts.items()},
        Counter(zip(old_rules[shifted], new_rules[shifted], strict=True)),
        [Transition(*pair, rows) for pair, rows in pairs.most_common()],
    )


def _rule_names(rules: RunnableModel, predictions: Predictions, n_rows: int) -> NDArray[np.object_]:
    """The rule that decided each row. A bare ensemble has none."""
    return np.full(n_rows, None) if isinstance(rules.ir.body, Ensemble) else predictions.rules()


def _shares(
    rules: RunnableModel, predictions: Predictions, labels: list[Label]
) -> NDArray[np.float64]:
    own = np.nan_to_num(predictions.probabilities())
    shares = np.zeros((len(own), len(labels)))
    shares[:, [labels.index(label) for label in rules.classes]] = own
    return shares


def built_rows(
    old: RunnableModel, new: RunnableModel, inputs: Mapping[str, Input], regions: list[Possible]
) -> list[Row]:
    """Rows at the edges of both versions' tests, and in each region; the most natural first."""
    choice = random.Random(0).choice
    models = [old.executable, new.executable, *_trees_apart(old.ir, new.ir)]
    pools = [_tested_values(model) for model in models]
    plain = example_row(inputs.values(), {})

    fillers = [plain | choice(pools[0]) | choice(pools[1]) for _ in range(_ROWS_PER_REGION)]
    rows = [choice(fillers) | row for pool in pools for row in pool]
    pool = rows.copy()
    for region in regions:
        inside = example_row([inputs[name] for name in region], region)
        for _ in range(_ROWS_PER_REGION):
            row = choice(pool)
            rows.append(row | {n: inside[n] for n in region if row[n] not in region[n]})
    return sorted(rows, key=_oddness)


def _tested_values(model: Model) -> list[Row]:
    """Boundary rows without the inputs that are never tested, which the other version may type."""
    names = [column.name for column in tested_inputs(model)]
    rows = boundary_rows(model, _BOUNDARY_ROWS).rows
    return [{name: row[name] if row[name] == row[name] else None for name in names} for row in rows]


def _trees_apart(old: Model, new: Model) -> list[Model]:
    """Of two ensembles, the trees that the other lacks. A sample of all might miss one edit."""
    if not (isinstance(old.body, Ensemble) and isinstance(new.body, Ensemble)):
        return []
    sides = [(old, old.body), (new, new.body)]
    prints = [{fingerprint(member): member for member in body.members} for _, body in sides]
    apart = []
    for (model, body), own, other in zip(sides, prints, reversed(prints), strict=True):
        members = tuple(member for key, member in own.items() if key not in other)
        if 0 < len(members) < len(own):
            apart.append(replace(model, body=replace(body, members=members)))
    return apart


def _oddness(row: Row) -> int:
    return sum(
        value is None or (isinstance(value, float) and (math.isinf(value) or len(repr(value)) > 12))
        for value in row.values()
    )
