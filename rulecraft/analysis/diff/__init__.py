"""Shows where two sets of rules decide differently, or proves that they never do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec import structs

from rulecraft.analysis.diff.describe import describe
from rulecraft.analysis.diff.proof import Meeting, Pairing, RulePair, decision_keys
from rulecraft.analysis.diff.result import Change, DiffResult, Side, Transition
from rulecraft.analysis.numbering import numbered
from rulecraft.analysis.places import Place, rules_of
from rulecraft.analysis.regions import Budget, OutOfBudget, example_row
from rulecraft.emit.wording import listed
from rulecraft.errors import ModelError
from rulecraft.ir import Input, Use, Value
from rulecraft.ir.paths import Possible
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.ir.values import EVERYTHING
from rulecraft.ir.walk import inputs_by_name, tested_inputs
from rulecraft.runtime.arguments import budget_steps, require_count, require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.garbage import collector_paused

if TYPE_CHECKING:
    from rulecraft.analysis.diff.rows import RowComparison

__all__ = ["Change", "DiffResult", "Side", "Transition", "diff", "joint_inputs"]

REGIONS_LISTED = 100

_Row = dict[str, Value | None]


@collector_paused()
def diff(
    old: RunnableModel,
    new: RunnableModel,
    data: Any = None,
    *,
    limit: int = REGIONS_LISTED,
    budget: int | None = None,
) -> DiffResult:
    """Compare two versions, and all that they use, over every possible row.

    It lists at most `limit` regions: with `data`, those with the most rows first. What `budget`
    steps do not settle is undecided, and so is a comparison with an ensemble that finds nothing.
    """
    require_rules("diff", old, new)
    require_count("limit", limit)
    if bool(old.classes) != bool(new.classes):
        raise ModelError(
            "One version predicts labels and the other a number, so they cannot agree."
        )
    return _Comparison(old, new, limit, budget_steps(budget, old, new)).result(data)


def joint_inputs(old: RunnableModel, new: RunnableModel) -> dict[str, Input]:
    """The inputs of both. One that changed its type takes that of the version that tests it."""
    inputs = inputs_by_name(old.ir)
    for column in new.inputs:
        known = inputs.setdefault(column.name, column)
        if known.type == column.type:
            levels = tuple(dict.fromkeys((*known.levels, *column.levels)))
            inputs[column.name] = structs.replace(known, levels=levels)
        elif column in tested_inputs(new.ir):
            if known in tested_inputs(old.ir):
                raise ModelError(
                    f"The old rules test {spell_name(column.name)} as {known.type} and the new "
                    f"ones as {column.type}, so no row suits both."
                )
            inputs[column.name] = column
    return inputs


@dataclass
class _Search:
    """The first so many pairs of some kind."""

    found: list[Meeting] = field(default_factory=list)
    more: bool = False
    out_of_budget: bool = False

    @property
    def proves_none(self) -> bool:
        return not self.found and not self.out_of_budget


class _Comparison:
    def __init__(self, old: RunnableModel, new: RunnableModel, limit: int, steps: int) -> None:
        self.old, self.new, self.limit, self.steps = old, new, limit, steps
        self.inputs = joint_inputs(old, new)
        self.pairing = Pairing(rules_of(numbered(old.ir)), rules_of(numbered(new.ir)))
        self.by_name = [{r.name: r for r in side} for side in (self.pairing.old, self.pairing.new)]
        self.budget = Budget(steps)
        self.notes = _declaration_notes(old, new)

    def result(self, data: Any) -> DiffResult:
        sure, unsure, shifted = self._searches()
        examples = self._examples(sure)
        n_built = 0 if unsure.proves_none else self._add_built_examples(examples, unsure)
        seen = None if data is None else self._compare(data)
        counts = Counter[RulePair]() if seen is None else seen.by_rules
        pairs = list(dict.fromkeys([*(pair for pair, _ in counts.most_common()), *examples]))
        self._note_limits(sure, unsure, len(pairs), n_built)
        proven = sure.proves_none and unsure.proves_none
        shifts = bool(pairs or shifted.found or (seen and seen.only_probabilities))
        result = DiffResult(
            False if pairs else (proven or None),
            False if shifts else (proven and shifted.proves_none) or None,
            [self._change(pair, examples.get(pair), seen) for pair in pairs[: self.limit]],
            [self._shift(pair, row, seen) for pair, row in self._examples(shifted).items()],
            unsure.proves_none and not (sure.more or sure.out_of_budget),
            self.notes,
            n_built,
        )
        return result if seen is None else _with_counts(result, seen)

    def _searches(self) -> tuple[_Search, _Search, _Search]:
        """Pairs that disagree, that may do so under an ensemble, and that differ in probability."""
        old, new = self.pairing.old, self.pairing.new
        try:
            was, now = decision_keys(self.pairing, self.budget)
        except OutOfBudget:
            return _Search(out_of_budget=True), _Search(out_of_budget=True), _Search()
        old_uses, new_uses = ([isinstance(r.line.then, Use) for r in side] for side in (old, new))
        sure = self._search(lambda a, b: was[a] != now[b] and not (old_uses[a] or new_uses[b]))
        unsure = shifted = _Search()
        if any(old_uses) or any(new_uses):
            unsure = self._search(lambda a, b: was[a] != now[b] and (old_uses[a] or new_uses[b]))
        if self.old.classes:
            before, after = _share_keys(old), _share_keys(new)
            shifted = self._search(lambda a, b: was[a] == now[b] and before[a] != after[b])
        return sure, unsure, shifted

    def _search(self, wanted: Callable[[int, int], bool]) -> _Search:
        search = _Search()
        meetings = self.pairing.meetings(wanted, self.budget)
        try:
            for meeting in islice(meetings, self.limit):
                search.found.append(meeting)
            search.more = any(meetings)
        except OutOfBudget:
            search.out_of_budget = True
        return search

    def _compare(self, X: Any) -> RowComparison:
        from rulecraft.analysis.diff.rows import compare_rows  # A proof needs no NumPy or numba.

        return compare_rows(self.old, self.new, X)

    def _examples(self, search: _Search) -> dict[RulePair, _Row]:
        return {(old.name, new.name): self._example(box) for old, new, box in search.found}

    def _example(self, box: Possible) -> _Row:
        return example_row([self.inputs[name] for name in box if box[name] != EVERYTHING], box)

    def _add_built_examples(self, examples: dict[RulePair, _Row], unsure: _Search) -> int:
        from rulecraft.analysis.diff.rows import built_rows

        rows = built_rows(self.old, self.new, self.inputs, [box for *_, box in unsure.found])
        for pair, first in self._compare(rows).firsts.items():
            examples.setdefault(pair, rows[first.position])
        return len(rows)

    def _rules(self, pair: RulePair) -> tuple[Place, Place]:
        return self.by_name[0][pair[0]], self.by_name[1][pair[1]]

    def _change(self, pair: RulePair, example: _Row | None, seen: RowComparison | None) -> Change:
        """Examples are always made up, so that a result can be passed on without the data."""
        old, new = self._rules(pair)
        if example is None and not any(isinstance(rule.line.then, Use) for rule in (old, new)):
            shared = old.region.shared_with(new.region)
            with suppress(OutOfBudget):
                box = None if shared is None else shared.witness(self.budget)
                example = None if box is None else self._example(box)
        change = describe(
            old, new, example, self.inputs, None if seen is None else seen.by_rules[pair]
        )
        if example is None and seen is not None:
            _, was, now = seen.firsts[pair]
            return replace(
                change, old=replace(change.old, value=was), new=replace(change.new, value=now)
            )
        return change

    def _shift(self, pair: RulePair, example: _Row, seen: RowComparison | None) -> Change:
        rows = None if seen is None else seen.only_probabilities[pair]
        return describe(*self._rules(pair), example, self.inputs, rows)

    def _note_limits(self, sure: _Search, unsure: _Search, n_found: int, n_built: int) -> None:
        if sure.more or n_found > self.limit:
            self.notes.append(
                f"Only {self.limit:,} regions are listed. limit (--limit) lists more."
            )
        if sure.out_of_budget or unsure.out_of_budget:
            self.notes.append(
                f"The proof stopped at the budget of {self.steps:,} steps, and the rest is "
                "undecided. Raise it with budget (--budget)."
            )
        if n_built:
            self.notes.append(
                f"Where an ensemble decides, the versions were compared on {n_built:,} rows "
                "built at the edges of their tests, and on any data. That is no proof."
            )


def _share_keys(rules: list[Place]) -> list[Hashable]:
    return [frozenset(rule.shares.items()) for rule in rules]


def _with_counts(result: DiffResult, seen: RowComparison) -> DiffResult:
    return replace(
        result,
        rows=seen.rows,
        changed_rows=len(seen.changed),
        probability_rows=seen.only_probabilities.total(),
        transitions=seen.transitions,
        changed_positions=seen.changed,
    )


def _declaration_notes(old: RunnableModel, new: RunnableModel) -> list[str]:
    def declared(rules: RunnableModel) -> Iterator[dict[str, None]]:
        yield dict.fromkeys(spell_name(column.name) for column in rules.inputs)
        yield dict.fromkeys(map(spell_value, rules.classes))

    notes = []
    for what, was, now in zip(("Inputs", "Labels"), declared(old), declared(new), strict=True):
        for verb, own, other in (("added", now, was), ("dropped", was, now)):
            if names := [name for name in own if name not in other]:
                notes.append(f"{what} {verb}: {listed(names)}.")
    return notes
