"""The searches of a diff: for rows whose decision, probabilities, outputs or reasons change."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

from rulecraft.analysis.diff.proof import Pairing, RulePair, decision_keys
from rulecraft.analysis.diff.result import Rename
from rulecraft.analysis.diff.versions import (
    ALWAYS,
    NEVER,
    Differences,
    Version,
    both,
    is_computed,
    reason_of,
)
from rulecraft.analysis.places import Place, rules_of
from rulecraft.analysis.search import Budget, OutOfBudget, Unsettled
from rulecraft.analysis.solver import Solver, Witness
from rulecraft.ir import Ensemble, Use
from rulecraft.ir.logic import Formula, negation
from rulecraft.ir.scorecards import has_reasons, reasons_of
from rulecraft.runtime.reference import Decision, decide

_MOST_TRIALS = 500

# For an old and a new rule, by their numbers: the formula for the rows that are looked for.
Wanted = Callable[[int, int], Formula]
Differ = Callable[[Decision, Decision], bool]


class Meeting(NamedTuple):
    old: Place
    new: Place
    witness: Witness
    is_exact: bool  # Whether every row that the two rules share is of the kind looked for.


@dataclass
class Search:
    """The first so many pairs of some kind."""

    found: list[Meeting] = field(default_factory=list)
    more: bool = False
    stopped: bool = False  # Whether some pair was left undecided.

    @property
    def proves_none(self) -> bool:
        return not self.found and not self.stopped

    def by_names(self) -> dict[RulePair, Witness]:
        return {(each.old.name, each.new.name): each.witness for each in self.found}


class Searches:
    def __init__(
        self, old: Version, new: Version, solver: Solver, limit: int, budget: Budget
    ) -> None:
        self.versions, self.solver, self.limit, self.budget = (old, new), solver, limit, budget
        self.differences = Differences(old, new)
        self.pairing = Pairing(rules_of(old.scope.source), rules_of(new.scope.source))
        self.old, self.new = self.pairing.old, self.pairing.new
        self.is_out_of_budget = self.is_unsettled = False
        self._computed = [list(map(is_computed, side)) for side in (self.old, self.new)]
        self._opaque = [list(map(_is_opaque, side)) for side in (self.old, self.new)]

    @cached_property
    def _keys(self) -> tuple[list[Hashable], list[Hashable]]:
        return decision_keys(self.pairing, self.solver, self.budget)

    def _is_opaque(self, at: int, other: int) -> bool:
        return self._opaque[0][at] or self._opaque[1][other]

    def _is_computed(self, at: int, other: int) -> bool:
        return self._computed[0][at] or self._computed[1][other]

    def _changed(self, at: int, other: int) -> Formula:
        """Where the decision changes. Under an ensemble of trees, where it may."""
        was, now = self._keys
        if was[at] == now[other]:
            return NEVER
        if self._is_computed(at, other) and not self._is_opaque(at, other):
            return self.differences.decisions(self.old[at], self.new[other])
        return ALWAYS

    def _kept(self, at: int, other: int) -> Formula:
        """Where there is a decision, and it stays. Under an ensemble of trees, where it may."""
        decided = self.differences.decided(self.old[at])
        if self._is_opaque(at, other):
            return NEVER if self.new[other].is_gap else decided
        return both([decided, negation(self._changed(at, other))])

    def _kept_where(self, formula: Formula, at: int, other: int) -> Formula:
        return both([self._kept(at, other), formula])

    def decisions(self) -> tuple[Search, Search]:
        """The pairs that disagree, and those that may, for all that a search can tell."""
        opaque, changed = self._is_opaque, self._changed
        sure = self._search(
            lambda a, b: NEVER if opaque(a, b) else changed(a, b), _decisions_differ
        )
        unsure = Search()
        if any(self._opaque[0]) or any(self._opaque[1]):
            unsure = self._search(lambda a, b: changed(a, b) if opaque(a, b) else NEVER, None)
        # Where a computed decision was left open, rows may still show a change.
        unsure.stopped |= sure.stopped and (any(self._computed[0]) or any(self._computed[1]))
        return sure, unsure

    def probabilities(self) -> Search:
        if not self.versions[0].model.target.classes:
            return Search()
        before, after = (
            [frozenset(r.shares.items()) for r in side] for side in (self.old, self.new)
        )

        def shifted(at: int, other: int) -> Formula:
            is_same = self._keys[0][at] == self._keys[1][other]
            if not self._is_computed(at, other):
                return ALWAYS if is_same and before[at] != after[other] else NEVER
            if is_same or self._is_opaque(at, other) or (kept := self._kept(at, other)) == NEVER:
                return NEVER
            return both([kept, self.differences.probabilities(self.old[at], self.new[other])])

        return self._search(shifted, lambda a, b: a.value == b.value)

    def outputs(self) -> Search:
        if not any(version.model.outputs for version in self.versions):
            return Search()

        def changed(at: int, other: int) -> Formula:
            if (kept := self._kept(at, other)) == NEVER:
                return NEVER
            return both([kept, self.differences.outputs(self.old[at], self.new[other])])

        return self._search(changed, _outputs_differ)

    def reasons(self) -> Search:
        if any(isinstance(version.model.body, Ensemble) for version in self.versions):
            return self._listed_reasons()
        was, now = (list(map(reason_of, side)) for side in (self.old, self.new))
        if {*was, *now} == {None}:
            return Search()
        return self._search(
            lambda a, b: NEVER if was[a] == now[b] else self._kept(a, b), _reasons_differ
        )

    def _listed_reasons(self) -> Search:
        """A scorecard gives all of its reasons that hold. Two lists can differ in one reason, or
        in the order of two, so rows are tried in which each two conditions hold or fail."""
        was, now = map(_reason_list, self.versions)
        lines = [rule for rule in (*self.old, *self.new) if reason_of(rule) is not None]
        if was == now and not lines:
            return Search()
        formulas = list(dict.fromkeys(formula for formula, _ in (*was, *now))) or [ALWAYS]
        formulas.sort(key=lambda formula: dict(was).get(formula) == dict(now).get(formula))
        trials = [both(list(two)) for two in combinations_with_replacement(formulas, 2)]
        trials += [
            both([a, negation(b)]) for two in combinations(formulas, 2) for a, b in (two, two[::-1])
        ]
        for trial in trials[:_MOST_TRIALS]:
            search = self._search(partial(self._kept_where, trial), _reasons_differ)
            if search.found:
                return Search([search.found[0]._replace(is_exact=False)])
        return Search(stopped=True)

    def renamed(self) -> list[Rename]:
        """The rules that keep their conditions and their decision, but not their name."""
        return [
            Rename(was, now)
            for at, other in self.pairing.twins()
            if (was := self.old[at].name) and (now := self.new[other].name) and was != now
            if self.old[at].value == self.new[other].value
        ]

    def witness_of_change(self, old: Place, new: Place) -> Witness | None:
        shared = old.region.shared_with(new.region)
        if shared is None or _is_opaque(old) or _is_opaque(new):
            return None
        if is_computed(old) or is_computed(new):
            shared = shared.where(self.differences.decisions(old, new))
        witness = self.solver.witness(shared, self.budget)
        return witness if witness and self._shows(witness, _decisions_differ) else None

    def is_exact(self, old: Place, new: Place) -> bool:
        if is_computed(old) or is_computed(new):
            return self.differences.decisions(old, new) == ALWAYS
        return True

    def _shows(self, witness: Witness, differ: Differ) -> bool:
        row = self.solver.plain_row | self.solver.example(witness)
        return differ(*(decide(version.model, row) for version in self.versions))

    def _search(self, wanted: Wanted, differ: Differ | None) -> Search:
        """`differ` confirms a row with the plain evaluator, unless tests on inputs imply it."""
        search = Search()
        try:
            for meeting in self._meetings(wanted):
                if meeting is None:
                    search.stopped = self.is_unsettled = True
                elif (
                    differ
                    and not self._is_evident(meeting)
                    and not self._shows(meeting.witness, differ)
                ):
                    search.stopped = True
                elif len(search.found) == self.limit:
                    search.more = True
                    break
                else:
                    search.found.append(meeting)
        except OutOfBudget:
            search.stopped = self.is_out_of_budget = True
        return search

    def _is_evident(self, meeting: Meeting) -> bool:
        uses_model = any(isinstance(rule.line.then, Use) for rule in (meeting.old, meeting.new))
        return meeting.is_exact and not uses_model and not self.solver.graph.operations

    def _meetings(self, wanted: Wanted) -> Iterator[Meeting | None]:
        """Each pair that shares a wanted row, and None for one that cannot be settled."""
        for at, other in self.pairing.candidates():
            if (formula := wanted(at, other)) == NEVER:
                continue
            old, new = self.old[at], self.new[other]
            if (shared := old.region.shared_with(new.region)) is None:
                continue
            try:
                witness = self.solver.witness(shared.where(formula), self.budget)
            except Unsettled:
                yield None
            else:
                if witness is not None:
                    yield Meeting(
                        old, new, witness, formula == ALWAYS and not self._is_opaque(at, other)
                    )


def _is_opaque(rule: Place) -> bool:
    """An ensemble of trees is too large to search."""
    return isinstance(rule.line.then, Use) and not is_computed(rule)


def _reason_list(version: Version) -> list[tuple[Formula, str]]:
    model = version.model
    if not (isinstance(model.body, Ensemble) and has_reasons(model)):
        return []
    return [(version.scope.source.formula(r.condition), r.text) for r in reasons_of(model.body)]


def _decisions_differ(old: Decision, new: Decision) -> bool:
    return (type(old.value), old.value) != (type(new.value), new.value)


def _outputs_differ(old: Decision, new: Decision) -> bool:
    values = (
        (old.outputs.get(name), new.outputs.get(name)) for name in {*old.outputs, *new.outputs}
    )
    return old.value == new.value and any((type(a), a) != (type(b), b) for a, b in values)


def _reasons_differ(old: Decision, new: Decision) -> bool:
    return old.value == new.value and old.reasons != new.reasons
