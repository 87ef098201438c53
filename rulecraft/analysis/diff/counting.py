"""Compares two versions on rows, in memory or in a database, and counts what changes."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.analysis.diff.proof import RulePair
from rulecraft.analysis.diff.result import DiffResult, Swap, Transition
from rulecraft.errors import ParameterError
from rulecraft.evidence.intervals import rate_interval
from rulecraft.evidence.outcomes import has_column, positive_class, read_labels
from rulecraft.evidence.sources import Crossing, RemoteTable
from rulecraft.ir import Ensemble, Label, Model
from rulecraft.ir.scorecards import has_reasons, reasons_of
from rulecraft.ir.walk import rules_in
from rulecraft.runtime.evaluator import Predictions
from rulecraft.runtime.runnable import RunnableModel


@dataclass(frozen=True)
class RowComparison:
    rows: int
    crossings: list[Crossing]  # Rows in which nothing changes may be left out, without outcomes.
    changed: list[int] | None  # The positions of the rows whose decision changes, in memory.
    firsts: dict[RulePair, int]  # For each pair of rules, the first such position.

    @cached_property
    def by_rules(self) -> Counter[RulePair]:
        """The rows whose decision changes."""
        return _by_rules([each for each in self.crossings if each.is_changed])

    def kept_decision(self, kind: str) -> Counter[RulePair]:
        """The rows in which only `kind` changes: "probabilities", "outputs" or "reasons"."""
        return _by_rules([c for c in self.crossings if getattr(c, kind) and not c.is_changed])

    def change_in(self, pair: RulePair) -> Crossing:
        return next(c for c in self.crossings if c.is_changed and (c.old_rule, c.new_rule) == pair)


def _by_rules(crossings: list[Crossing]) -> Counter[RulePair]:
    counts = Counter[RulePair]()
    for each in crossings:
        counts[each.old_rule, each.new_rule] += each.rows
    return counts


def compare_data(old: RunnableModel, new: RunnableModel, X: Any, y: Any) -> RowComparison:
    target = new.ir.target
    if y is None and len(target.classes) == 2:
        is_there = (
            X.has_column(target.name) if isinstance(X, RemoteTable) else has_column(X, target.name)
        )
        y = target.name if is_there else None
    if not isinstance(X, RemoteTable):
        return compare_rows(old, new, X, y)
    crossings = X.crossings(old, new, y)
    return RowComparison(sum(each.rows for each in crossings), crossings, None, {})


def compare_rows(old: RunnableModel, new: RunnableModel, X: Any, y: Any = None) -> RowComparison:
    before, after = old.evaluator.run(X), new.evaluator.run(X)
    was, now = before.values().astype(object), after.values().astype(object)
    differs = np.asarray(was != now, np.bool_)
    if old.classes and type(old.classes[0]) is not type(new.classes[0]):
        differs |= np.not_equal(was, np.array(None))  # To Python, `true` is 1.
    names = _rule_names(old, before, len(was)), _rule_names(new, after, len(was))
    flags = [differs, *_lesser_changes(old, new, before, after, len(was)).values()]
    outcomes = np.full(len(was), None) if y is None else read_labels(X, y).to_array()
    counted = np.any(flags, axis=0) | (y is not None)
    columns = (column[counted].tolist() for column in (*names, was, now, outcomes, *flags))
    crossings = [Crossing(n, *key) for key, n in Counter(zip(*columns, strict=True)).items()]
    changed = np.flatnonzero(differs).tolist()
    pairs = zip(names[0][differs][::-1], names[1][differs][::-1], strict=True)
    return RowComparison(len(was), crossings, changed, dict(zip(pairs, changed[::-1], strict=True)))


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


def with_counts(result: DiffResult, seen: RowComparison, positive: Label | None) -> DiffResult:
    pairs, outcomes = Counter[tuple[Any, Any]](), Counter[Label]()
    for each in seen.crossings:
        # A database gives only the least of the numbers in a group of rows.
        if each.is_changed and not (
            seen.changed is None and float in map(type, (each.was, each.now))
        ):
            pairs[each.was, each.now] += each.rows
        if each.outcome is not None:
            outcomes[each.outcome] += each.rows
    result = replace(
        result,
        rows=seen.rows,
        changed_rows=seen.by_rules.total(),
        probability_rows=seen.kept_decision("probabilities").total(),
        output_rows=seen.kept_decision("outputs").total(),
        reason_rows=seen.kept_decision("reasons").total(),
        transitions=[Transition(*pair, rows) for pair, rows in pairs.most_common()],
        changed_positions=seen.changed or [],
    )
    if outcomes:
        positive = positive_class(dict(sorted(outcomes.items(), key=str)), positive)
        return replace(result, positive=positive, swaps=_swaps(seen.crossings, positive))
    if positive is not None:
        raise ParameterError("positive (--positive) needs outcomes: give y (--target).")
    return result


def _swaps(crossings: list[Crossing], positive: Label) -> list[Swap]:
    """Those that keep their decision come last. They are what a swap's rate is held against."""
    tallies: dict[tuple[Any, Any], Counter[Label | None]] = defaultdict(Counter)
    for each in crossings:
        tallies[each.was, each.now][each.outcome] += each.rows
    swaps = []
    for (old, new), tally in tallies.items():
        labelled, hits = tally.total() - tally[None], tally[positive]
        rates = (
            (hits / labelled, *rate_interval(hits, labelled)) if labelled else (None, None, None)
        )
        swaps.append(Swap(old, new, tally.total(), labelled, hits, *rates))
    return sorted(swaps, key=lambda swap: (swap.old == swap.new, -swap.rows))
