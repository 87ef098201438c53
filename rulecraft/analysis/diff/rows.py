"""Compares two versions on rows: the user's, and those built where an ensemble allows no proof."""

import dataclasses
import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rulecraft.analysis.boundary import Row, boundary_rows
from rulecraft.analysis.diff.proof import RulePair, fingerprint
from rulecraft.analysis.diff.result import DiffResult, Swap, Transition
from rulecraft.errors import ParameterError
from rulecraft.evidence.intervals import rate_interval
from rulecraft.evidence.outcomes import Labels, has_column, positive_class, read_labels
from rulecraft.ir import Ensemble, Label, Model, Target, Value
from rulecraft.ir.paths import Possible
from rulecraft.ir.scorecards import has_reasons, reasons_of
from rulecraft.ir.walk import rules_in, tested_inputs
from rulecraft.runtime.evaluator import Predictions
from rulecraft.runtime.runnable import RunnableModel

_BOUNDARY_ROWS = 5_000
_ROWS_PER_REGION = 50
_ROWS_PER_CELL = 1_000


class ChangedRow(NamedTuple):
    position: int
    old: Label | float | None
    new: Label | float | None


@dataclass(frozen=True)
class RowComparison:
    was: NDArray[np.object_]
    now: NDArray[np.object_]
    changed: list[int]
    by_rules: Counter[RulePair]
    firsts: dict[RulePair, ChangedRow]
    # For probabilities, outputs and reasons: the rows in which they change and the decision stays.
    kept_decision: dict[str, Counter[RulePair]]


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
    kept = {}
    for kind, rows in _lesser_changes(old, new, before, after, len(was)).items():
        rows &= ~differs
        kept[kind] = Counter(zip(old_rules[rows], new_rules[rows], strict=True))
    examples = {pair: ChangedRow(at, was[at], now[at]) for pair, at in firsts.items()}
    return RowComparison(was, now, changed, Counter(by_rules), examples, kept)


def _lesser_changes(
    old: RunnableModel, new: RunnableModel, before: Predictions, after: Predictions, n_rows: int
) -> dict[str, NDArray[np.bool_]]:
    shifted, outputs, reasons = np.zeros((3, n_rows), np.bool_)
    if old.classes:
        labels = list(dict.fromkeys([*old.classes, *new.classes]))
        shifted = (_shares(old, before, labels) != _shares(new, after, labels)).any(axis=1)
    was, now = before.outputs(), after.outputs()
    for name in was | now:
        outputs |= _objects(was.get(name), n_rows) != _objects(now.get(name), n_rows)
    if n_reasons := max(_most_reasons(old.executable), _most_reasons(new.executable)):
        texts = [
            found.reasons(n_reasons) if has_reasons(rules.ir) else np.full((n_rows, 1), None)
            for rules, found in ((old, before), (new, after))
        ]
        reasons = (texts[0] != texts[1]).any(axis=1)
    return {"probabilities": shifted, "outputs": outputs, "reasons": reasons}


def _objects(column: NDArray[Any] | None, n_rows: int) -> NDArray[np.object_]:
    """An output's values, with None for missing."""
    if column is None:
        return np.full(n_rows, None)
    return np.where(column == column, column.astype(object), np.array(None))


def _most_reasons(model: Model) -> int:
    if isinstance(model.body, Ensemble):
        return len(reasons_of(model.body)) if has_reasons(model) else 0
    return int(any(rule.because is not None for rule in rules_in(model.body)))


def with_counts(
    result: DiffResult, seen: RowComparison, X: Any, y: Any, positive: Label | None, target: Target
) -> DiffResult:
    pairs = Counter(zip(seen.was[seen.changed], seen.now[seen.changed], strict=True))
    result = dataclasses.replace(
        result,
        rows=len(seen.was),
        changed_rows=len(seen.changed),
        probability_rows=seen.kept_decision["probabilities"].total(),
        output_rows=seen.kept_decision["outputs"].total(),
        reason_rows=seen.kept_decision["reasons"].total(),
        transitions=[Transition(*pair, rows) for pair, rows in pairs.most_common()],
        changed_positions=seen.changed,
    )
    if y is None and not (len(target.classes) == 2 and has_column(X, target.name)):
        if positive is not None:
            raise ParameterError("positive (--positive) needs outcomes: give y (--target).")
        return result
    outcomes = read_labels(X, target.name if y is None else y)
    if not outcomes.totals():
        return result
    positive = positive_class(outcomes.totals(), positive)
    return dataclasses.replace(result, positive=positive, swaps=_swaps(seen, outcomes, positive))


def _swaps(seen: RowComparison, outcomes: Labels, positive: Label) -> list[Swap]:
    """Those that keep their decision come last. They are what a swap's rate is held against."""
    tallies: dict[tuple[Any, Any], Counter[Label | None]] = defaultdict(Counter)
    triples = Counter(
        zip(seen.was.tolist(), seen.now.tolist(), outcomes.codes.tolist(), strict=True)
    )
    for (old, new, code), rows in triples.items():
        tallies[old, new][outcomes.values[code]] += rows
    swaps = []
    for (old, new), tally in tallies.items():
        labelled, hits = tally.total() - tally[None], tally[positive]
        rates = (
            (hits / labelled, *rate_interval(hits, labelled)) if labelled else (None, None, None)
        )
        swaps.append(Swap(old, new, tally.total(), labelled, hits, *rates))
    return sorted(swaps, key=lambda swap: (swap.old == swap.new, -swap.rows))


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
    old: RunnableModel,
    new: RunnableModel,
    plain: Row,
    regions: list[tuple[Possible, Row]],
    disputed: list[tuple[str, Value]],
) -> list[Row]:
    """Rows at the edges of both versions' tests, in each region (a box, with a row inside it), and
    with each cell that the versions read differently. The most natural come first."""
    choice = random.Random(0).choice
    pools = [_tested_values(model) for model in (old.ir, new.ir, *_trees_apart(old.ir, new.ir))]
    fillers = [plain | choice(pools[0]) | choice(pools[1]) for _ in range(_ROWS_PER_REGION)]
    rows = [choice(fillers) | row for pool in pools for row in pool]
    pool = rows.copy()
    for box, inside in regions:
        has_derived = not box.keys() <= plain.keys()
        for _ in range(_ROWS_PER_REGION):
            row = choice(pool)
            rows.append(
                row | {n: v for n, v in inside.items() if has_derived or row[n] not in box[n]}
            )
    for name, cell in disputed:
        rows += [row | {name: cell} for row in pool[:: len(pool) // _ROWS_PER_CELL + 1]]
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
