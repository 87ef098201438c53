"""Which rows each rule gets: dead rules, and rules whose rows earlier ones take."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from rulecraft.analysis.box_index import BoxIndex, box_set
from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.places import Place
from rulecraft.analysis.regions import Budget
from rulecraft.analysis.solver import Witness
from rulecraft.emit.wording import listed, spell_decision, spell_line
from rulecraft.ir import Ensemble, Outcome, Use
from rulecraft.ir.logic import Test

_TAKERS_NAMED = 8
_OVERLAPS_NAMED = 3


class Reach:
    """Settles, for the lines of one block and all under it, whether some row takes each."""

    def __init__(self, inquiry: Inquiry, places: list[Place]) -> None:
        self.inquiry, self.solver = inquiry, inquiry.solver
        self.rules = [place for place in places if place.is_rule and not place.is_gap]
        self.witnesses: dict[Place, Witness] = {}
        # For each line that no row takes, the outermost such line that it stands under.
        self.dead: dict[Place, Place] = {}
        self._rules_before: dict[Place, int] = {}
        n_rules = 0
        for place in places:
            self._rules_before[place] = n_rules
            if not place.is_gap:
                n_rules += place.is_rule
                self._settle(place)

    def _settle(self, place: Place) -> None:
        if place.parent is not None and place.parent in self.dead:
            self.dead[place] = self.dead[place.parent]
            return
        with self.inquiry.question(place, "whether any row reaches this line") as budget:
            witness = self.solver.witness(place.region, budget)
            if witness is None:
                self.dead[place] = place
            else:
                self.witnesses[place] = witness

    def report_dead(self) -> None:
        causes: dict[Place, tuple[list[tuple[Place, Witness]], str]] = {}
        for rule in self.rules:
            # A scorecard's rule comes with an unwritten `otherwise`, which adds nothing.
            if (top := self.dead.get(rule)) is not None and (rule.name or not _adds_points(rule)):
                if top not in causes:
                    causes[top] = self._cause(top)
                takers, cause = causes[top]
                if top is not rule:
                    opener = spell_line(top.line.number, None)
                    cause = f"no row enters the block at {opener}, as {cause}"
                verb = "adds its points" if _adds_points(rule) else "decides"
                self.inquiry.findings.append(
                    self.inquiry.at(
                        rule,
                        "dead",
                        f"{rule.name or 'This leaf'} never {verb}: {cause}.",
                        self._example(rule, top, takers),
                        others=tuple(taker.name for taker, _ in takers if taker.name),
                    )
                )

    def _cause(self, place: Place) -> tuple[list[tuple[Place, Witness]], str]:
        takers: list[tuple[Place, Witness]] = []
        with self.inquiry.question(place, None) as budget:
            takers += islice(self._takers(place, budget), _TAKERS_NAMED + 1)
            if not takers:
                return [], "its condition cannot hold"
            names = [each.name or spell_line(each.line.number, None) for each, _ in takers]
            verb = "takes" if len(names) == 1 else "take"
            named = listed(names[:_TAKERS_NAMED], more=len(names) > _TAKERS_NAMED)
            return takers, f"{named} {verb} all of its rows"
        return takers, "earlier rules take all of its rows"

    def _example(
        self, rule: Place, top: Place, takers: list[tuple[Place, Witness]]
    ) -> Witness | None:
        """Rows that meet the rule's conditions, and that an earlier rule takes."""
        if rule is top:
            return takers[0][1] if takers else None
        wanted, place = top.entry.where(top.formula), rule
        while place is not top and place.parent is not None:
            wanted, place = wanted.where(place.formula), place.parent
        with self.inquiry.question(rule, None) as budget:
            return self.solver.witness(wanted, budget)
        return None

    def note_overlaps(self, rule: Place) -> None:
        if rule.formula is None or rule in self.dead:
            return
        if isinstance(rule.formula, Test) and has_evidence(rule):
            return  # Each line of a learned tree counts on those above it.

        with self.inquiry.question(rule, None) as budget:
            found = self._takers(rule, budget, without=self._by_label.get(rule.value, 0))
            differing = (each for each in found if each[0].value != rule.value)
            takers = list(islice(differing, _OVERLAPS_NAMED + 1))
            if takers:
                shown = [each for each, _ in takers[:_OVERLAPS_NAMED]]
                named = listed(list(map(_with_outcome, shown)), more=len(takers) > len(shown))
                message = f"{_with_outcome(rule)} loses some of its rows to {named}."
                others = tuple(each.name or "" for each in shown)
                note = self.inquiry.at(rule, "overlap", message, takers[0][1], others=others)
                self.inquiry.information.append(note)

    def _takers(
        self, place: Place, budget: Budget, without: int = 0
    ) -> Iterator[tuple[Place, Witness]]:
        """Earlier rules that decide rows for which the line's condition holds, and such rows."""
        wanted = place.entry.where(place.formula)
        before = self._rules_before[place]
        for number in self._index.meeting(wanted.box, before, without | self._dead_rules):
            budget.spend(1)
            other = self.rules[number]
            shared = wanted.shared_with(other.region)
            if shared is not None and (witness := self.solver.witness(shared, budget)) is not None:
                yield other, witness

    @cached_property
    def _dead_rules(self) -> int:
        dead = (at for at, rule in enumerate(self.rules) if rule in self.dead)
        return box_set(dead, len(self.rules))

    @cached_property
    def _by_label(self) -> dict[object, int]:
        numbers: dict[object, list[int]] = defaultdict(list)
        for at, rule in enumerate(self.rules):
            if not isinstance(rule.value, float):
                numbers[rule.value].append(at)
        return {label: box_set(own, len(self.rules)) for label, own in numbers.items()}

    @cached_property
    def _index(self) -> BoxIndex:
        return BoxIndex([rule.region.box for rule in self.rules])


def _adds_points(place: Place) -> bool:
    body = place.source.model.body
    return isinstance(body, Ensemble) and body.is_scorecard


def has_evidence(place: Place) -> bool:
    then = place.line.then
    return isinstance(then, Outcome) and (then.support is not None or then.stated is not None)


def _with_outcome(rule: Place) -> str:
    if rule.value is not None:
        return f"{rule.name} ({spell_decision(rule.value)})"
    return f"{rule.name} ({'use' if isinstance(rule.line.then, Use) else 'computed'})"
