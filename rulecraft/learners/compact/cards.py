"""The scorecard.

Rules are added one at a time. A beam search on the residuals proposes some, and the one that
lowers the loss most, once all points are fitted again, is kept. Then each rule's tests are found
again given the other rules, and the weakest rules give way while better ones can be found.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rulecraft.ir import Model, Scoring
from rulecraft.ir.scorecards import PointRule, odds_scale, scorecard
from rulecraft.ir.validation import build_model
from rulecraft.learners.compact.coding import CodedTable, Rule
from rulecraft.learners.compact.lesson import Lesson
from rulecraft.learners.compact.points import RIDGE, Fit, Fitter, linked, scores_of
from rulecraft.learners.compact.scans import NEWTON, OUTPUTS
from rulecraft.learners.compact.search import Search
from rulecraft.learners.compact.writing import condition, places_for
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats, Indices

_WIDTH = 3  # Of the beam.
_SHORTLIST = 2  # The candidates whose tests are found again before one is chosen.
_GROWTH = 1.4  # All rules are refitted whenever the card has grown by this factor.
_ROUNDS = 3  # Of refitting, at the full size.
_WEAKEST = 4  # The rules for which each round also searches afresh.
_LABELS = 0.3  # The labels' share in what the final points are fitted to.
# Far from the fit, Newton's method is too bold: a new rule begins with at most these log odds.
_LARGEST_STEP = 4.0
# The points at which two classes are equally likely.
_EVEN_ODDS = 500.0


@dataclass(frozen=True)
class Card:
    rules: tuple[Rule, ...]
    # (1 + rule, score): the start, and then what each rule adds, to the number or the log odds.
    points: Floats
    n_classes: int
    doubling: float  # The whole points that double the odds.

    def predict(self, table: CodedTable) -> Floats:
        covers = [table.passing(rule) for rule in ((), *self.rules)]
        return linked(scores_of(covers, self.points, table.n_rows), self.n_classes)

    def _worth(self, data: Dataset) -> float:
        """Of one whole point."""
        return odds_scale(self.doubling) if self.n_classes else float(f"1e{-places_for(data)}")

    def settled(self, table: CodedTable, data: Dataset) -> "Card":
        """In whole points, without the rules that then add none, and with the largest first."""
        points, worth = self.points, self._worth(data)
        if self.n_classes > 2:  # Only differences between classes count, so most can be near 0.
            points = points - np.sort(points, axis=1)[:, [self.n_classes // 2]]
        whole = np.rint(points / worth)
        sizes = np.abs(whole[1:]).max(axis=1)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        rules = tuple(self.rules[at] for at in order)
        return replace(self, rules=rules, points=whole[np.append(0, order + 1)] * worth)

    def written(self, table: CodedTable, data: Dataset) -> Model:
        worth = self._worth(data)
        whole, scoring = np.rint(self.points / worth), Scoring((), scale=worth)
        if self.n_classes > 2:
            scoring = Scoring((), link="softmax", scale=worth)
        elif self.n_classes:
            # Of two equally common classes the second is favoured. Even odds go to the first.
            favoured = int(2 * np.count_nonzero(data.y) >= data.n_rows)
            whole = whole if favoured else -whole
            whole[0] += _EVEN_ODDS
            scoring = Scoring(
                (), "sum", "logistic", worth, _EVEN_ODDS, not favoured, _EVEN_ODDS, favoured
            )
        start, *added = map(tuple, (whole + 0.0).tolist())
        rules = [
            PointRule(
                "", condition(rule, table.columns), points, rows=float(len(table.passing(rule)))
            )
            for rule, points in zip(self.rules, added, strict=True)
        ] or [PointRule("", None, (0.0,) * len(start), rows=float(data.n_rows))]
        body = scorecard(rules, structs.replace(scoring, start=start), rows=float(data.n_rows))
        return build_model(data.target, data.inputs, body)


def _card(fit: Fit, lesson: Lesson, doubling: float) -> Card:
    """The final points are fitted partly to the labels, since a teacher is a little cautious."""
    real = lesson.real
    fitter = Fitter(real, real.taught + _LABELS * (real.observed - real.taught))
    # Made-up rows may have given a test, or a second rule for the same real rows, its only use.
    distinct: dict[bytes, tuple[Rule, Floats]] = {}
    for rule, added in zip(fit.rules, fit.points, strict=True):
        rows = real.table.passing(rule).tobytes()
        first, earlier = distinct.get(rows, (rule, np.zeros_like(added)))
        distinct[rows] = real.table.trimmed(first, real.table.all_rows), earlier + added
    rules = tuple(rule for rule, _ in distinct.values())
    points = np.array([added for _, added in distinct.values()])
    while True:
        fit = fitter.fit(rules, [real.table.passing(rule) for rule in rules], points, 1e-4)
        if (wrong := _wrong_way(fit, real.table)) is None:
            break
        rules, points = rules[:wrong] + rules[wrong + 1 :], np.delete(fit.points, wrong, axis=0)
    points = fit.points
    if not real.n_classes:
        points = points * real.spread
        points[0] += real.mean
    return Card(rules[1:], points, real.n_classes, doubling)


def _wrong_way(fit: Fit, table: CodedTable) -> int | None:
    """A rule that moves the score against a constraint. Constrained tests have one bound."""
    for at, rule in enumerate(fit.rules):
        for test in rule:
            column = table.columns[test.column]
            if column.direction and column.bounds(test.codes):
                side = -1 if test.codes & 1 else 1
                if side * column.direction * fit.points[at, 0] < 0:
                    return at
    return None


def grow_cards(
    lesson: Lesson, sizes: Sequence[int], thorough: bool, max_conditions: int, doubling: float
) -> list[Card]:
    grower = _Grower(lesson, max_conditions, _WIDTH if thorough else 1)
    fit, cards, polished = grower.start(), [], 1
    for size in sizes:
        while len(fit.rules) <= size and (longer := grower.longer(fit)).loss < fit.loss:
            fit = longer
            if len(fit.rules) - 1 >= polished * _GROWTH and thorough:
                fit, polished = grower.polished(fit), len(fit.rules) - 1
        if thorough:
            fit = grower.improved(fit)
        cards.append(_card(fit, lesson, doubling))
    return cards


class _Addition(NamedTuple):
    """What Newton's method expects of a new rule, when the others adjust to it."""

    gain: float  # Less the price of its tests.
    rule: Rule
    rows: Indices
    points: Floats  # Its own.
    others: Floats  # The points of the rules that were there.


class _Grower:
    def __init__(self, lesson: Lesson, max_conditions: int, width: int) -> None:
        self.table, self.max_conditions, self.width = lesson.table, max_conditions, width
        self.fitter = Fitter(lesson, lesson.taught)
        self.price = lesson.price(self.fitter.explainable())
        self.fitter.price = self.price
        stats = lesson.new_stats(2 * len(self.fitter.targets))
        self.search = Search(self.table, stats, self.price, lesson.min_rows, RIDGE)

    def start(self) -> Fit:
        points = np.zeros((1, len(self.fitter.targets)))
        return self.fitter.fit([()], [self.table.all_rows], points, self.price / 4)

    def _aim(self, residuals: Floats, hessians: Floats) -> None:
        self.search.stats[:, OUTPUTS::2] = residuals.T
        self.search.stats[:, OUTPUTS + 1 :: 2] = hessians.T
        self.search.aim(NEWTON, two_sided=True, among=self.table.all_rows)

    def longer(self, fit: Fit) -> Fit:
        """The best card with one more rule, or this one if no rule can be added."""
        self._aim(fit.residuals, fit.hessians)
        for new in self._additions(fit, self._proposals()):
            points = np.vstack([new.others, new.points])
            if trial := self._fitted([*fit.rules, new.rule], [*fit.covers, new.rows], points):
                return trial
        return fit

    def _fitted(self, rules: list[Rule], covers: list[Indices], points: Floats) -> Fit | None:
        """None if a rule would break a constraint."""
        fit = self.fitter.fit(rules, covers, points, self.price / 4)
        return fit if _wrong_way(fit, self.table) is None else None

    def _proposals(self) -> list[Rule]:
        search, most = self.search, self.max_conditions
        # Single tests all come from one scan, so more of them cost nothing.
        found = search.find_rules(most, self.width if most > 1 else 3 * self.width)
        longest = [each.rule for each in found if len(each.rule) > 1][: min(_SHORTLIST, self.width)]
        refined = [search.refine(rule, most, way) for way in search.effects() for rule in longest]
        return [each.rule for each in found + refined]

    def _additions(self, fit: Fit, rules: Iterable[Rule]) -> list[_Addition]:
        """Those of `rules` that gain anything, best first. The search must be aimed at `fit`."""
        additions = []
        for rule in dict.fromkeys(rules):
            if rule not in fit.rules:
                rows = self.table.passing(rule)
                overlaps = fit.overlaps(rows)
                shift = np.einsum("sij,sj->si", fit.inverse, overlaps)
                # The part of the rule that the others cannot stand in for.
                novelty = overlaps[:, 0] + RIDGE - (shift * overlaps).sum(axis=1)
                pull = self.search.sums(rows)[OUTPUTS::2]
                gain = float((pull * pull / novelty).sum()) / 2 - self.price * len(rule)
                own = (pull / novelty).clip(-_LARGEST_STEP, _LARGEST_STEP)
                additions.append(_Addition(gain, rule, rows, own, fit.points - shift.T * own))
        return sorted((new for new in additions if new.gain > 0), key=lambda new: -new.gain)

    def _costs(self, fit: Fit) -> Floats:
        """What Newton's method expects the loss to rise by without each rule."""
        costs: Floats = (fit.points**2 / np.einsum("sii->is", fit.inverse)).sum(axis=1) / 2
        return costs - self.price * np.array([len(rule) for rule in fit.rules], np.float64)

    def _expected_without(self, fit: Fit, at: int) -> Fit:
        """The fit without a rule, to second order. It costs far less than fitting again."""
        column = fit.inverse[:, :, at]
        shift = -(column * (fit.points[at] / column[:, at])[:, None]).T
        residuals = fit.residuals - fit.hessians * scores_of(fit.covers, shift, self.table.n_rows)
        inverse = fit.inverse - column[:, :, None] * (column / column[:, at, None])[:, None, :]
        return fit._replace(points=fit.points + shift, residuals=residuals, inverse=inverse)

    def _replaced(self, fit: Fit, at: int, afresh: bool) -> Fit:
        """Put a better rule in the place of one, if there is any."""
        search, old, most = self.search, fit.rules[at], self.max_conditions
        effect = 1 if fit.points[at, 0] > 0 else -1
        # Its tests are found again twice: with the other rules as they are, and once they have
        # made up for it as far as they can.
        own = scores_of([fit.covers[at]], fit.points[[at]], self.table.n_rows)
        self._aim(fit.residuals + fit.hessians * own, fit.hessians)
        proposals = [search.refine(old, most, effect).rule]
        without = self._expected_without(fit, at)
        self._aim(without.residuals, without.hessians)
        if afresh or most == 1:
            proposals += self._proposals()
        else:
            proposals.append(search.refine(old, most, effect).rule)
        additions = self._additions(without, proposals)
        if not additions or additions[0].gain <= self._costs(fit)[at] + self.price / 2:
            return fit
        new, rules, covers = additions[0], list(fit.rules), list(fit.covers)
        rules[at], covers[at], new.others[at] = new.rule, new.rows, new.points
        trial = self._fitted(rules, covers, new.others)
        return trial if trial and trial.loss < fit.loss else fit

    def polished(self, fit: Fit) -> Fit:
        for at in range(1, len(fit.rules)):
            fit = self._replaced(fit, at, afresh=False)
        return fit

    def improved(self, fit: Fit) -> Fit:
        for _ in range(_ROUNDS):
            before = fit.loss
            for at in np.argsort(self._costs(fit)[1:])[:_WEAKEST] + 1:
                fit = self._replaced(fit, int(at), afresh=True)
            fit = self.polished(fit)
            if fit.loss > before - self.price:
                break
        return fit
