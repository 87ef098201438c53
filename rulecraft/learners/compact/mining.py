"""Rules that flag one class: as many of its rows as a least precision or a largest share allows.

Flagging a row earns its probability of the class, less a *toll*. For a given toll, the best rules
are those that earn most, and they give the most recall for their precision. A high toll makes
them precise and a low one wide, so several are tried. The best list within the limits then
borrows rules from the others, to use up the room that it has left.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rulecraft.errors import ParameterError, did_you_mean
from rulecraft.ir import Cutoff, Model
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.validation import rebuilt
from rulecraft.learners.compact.coding import CodedTable, Rule
from rulecraft.learners.compact.lesson import Lesson, weights_of
from rulecraft.learners.compact.lists import RuleList
from rulecraft.learners.compact.partitions import owners_of
from rulecraft.learners.compact.scans import BONUS, LINEAR, sum_by_group
from rulecraft.learners.compact.search import Found, Search
from rulecraft.learners.compact.settings import ListSettings
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Flags, Indices

_log = logging.getLogger("rulecraft")
_WIDTH = 3
_N_TOLLS, _N_QUICK_TOLLS = 7, 3
_ROUNDS = 3  # Of trying to better each rule.
# On a sample, the limits are kept with this many standard errors to spare.
_SAFE_ERRORS = 2.0
_LABELS = 0.3  # Their share in a row's probability. A teacher blurs small, pure groups.
# How many rules are tried in each place, and by what share one must better the list.
_MOST_BORROWED, _WORTH_A_CHANGE = 60, 0.01
# In a rule's expected precision, the teacher's opinion counts as much as this many labels.
_PRIOR_ROWS = 20.0
# A test must earn this share of all the rows of the class.
_PRICE = 0.002


class Wanted(NamedTuple):
    label: int  # An index into the classes.
    min_precision: float  # Of each rule, on the rows that reach it.
    max_flagged: float

    @staticmethod
    def of(data: Dataset, settings: ListSettings) -> "Wanted":
        classes, find = data.target.classes, settings.find
        if len(classes) < 2:
            what = "has one class" if classes else "is a number"
            raise ParameterError(f"find needs two or more classes, and the target {what}.")
        for index, label in enumerate(classes):
            # Text may name a label of any type, as on the command line.
            if label == find or (not isinstance(label, str) and spell_value(label) == find):
                return Wanted(index, settings.min_precision or 0.0, settings.max_flagged or 1.0)
        hint = did_you_mean(str(find), map(str, classes))
        raise ParameterError(f"find names {find!r}, which is not among the classes.{hint}")

    @property
    def has_limit(self) -> bool:
        return self.min_precision > 0 or self.max_flagged < 1


def warn_if_empty(n_rules: int, data: Dataset, wanted: Wanted) -> None:
    if n_rules == 1:
        label = spell_value(data.target.classes[wanted.label])
        advice = " Ask for less precision, or allow more rows." if wanted.has_limit else ""
        _log.warning(f"No rule was found for {label}, so no row is flagged.{advice}")


@dataclass(frozen=True)
class MinedList(RuleList):
    """Every rule but the last gives the wanted label, whatever its probability."""

    wanted: Wanted

    def flags(self, table: CodedTable) -> Flags:
        return owners_of(self.rules, table) < len(self.rules) - 1

    def settled(self, table: CodedTable, data: Dataset) -> "MinedList":
        """The limits were met on a sample. Any rule that breaks them on all rows is dropped."""
        mined, weights = self, weights_of(data)
        while True:
            owners, count = owners_of(mined.rules, table), len(mined.rules)
            flagged = np.bincount(owners, weights, count)[:-1]
            hits = np.bincount(owners, weights * (data.y == self.wanted.label), count)[:-1]
            faulty = hits < self.wanted.min_precision * flagged * (1 - 1e-12)
            faulty |= np.cumsum(flagged) > self.wanted.max_flagged * weights.sum()
            if not faulty.any():
                return mined.valued(table, owners, data)
            mined = mined.without(int(faulty.argmax()))

    def labels(self) -> list[int]:
        others = self.values[-1].copy()
        others[self.wanted.label] = -1.0
        return [*[self.wanted.label] * (len(self.rules) - 1), int(others.argmax())]

    def written(self, table: CodedTable, data: Dataset) -> Model:
        """With the cut-off that the labels follow, so that `check` does not hold them to 50%."""
        model, shares = super().written(table, data), self.values[:, self.wanted.label].tolist()
        least = min(shares[:-1], default=1.0)
        if self.labels() == self.values.argmax(axis=1).tolist() or least <= shares[-1]:
            return model
        cutoff = Cutoff(data.target.classes[self.wanted.label], least)
        return rebuilt(model, target=structs.replace(model.target, cutoff=cutoff))


class _Verdict(NamedTuple):
    worth: float  # The expected hits, or without limits the expected F1 score.
    rules: list[Rule]
    is_too_wide: bool


def mine_lists(
    lesson: Lesson, sizes: Sequence[int], thorough: bool, max_conditions: int, wanted: Wanted
) -> list[MinedList]:
    miner, judge = _Miner(lesson, max_conditions, wanted, thorough), _Judge(lesson.real, wanted)
    best = [_Verdict(0.0, [], False)] * len(sizes)
    # The toll is bisected, on a logarithmic scale, towards the lowest that keeps to the limits.
    high = wanted.min_precision if wanted.min_precision and wanted.max_flagged == 1 else 1.0
    low = min(high, max(miner.base_rate / 2, wanted.min_precision / 4))
    for _ in range(_N_TOLLS if thorough else _N_QUICK_TOLLS):
        toll = math.sqrt(low * high)
        rules: list[Rule] = []
        for at, size in enumerate(sizes):
            rules = miner.mined(rules, size - 1, toll)
            verdict = judge.verdict(rules)
            best[at] = max(best[at], verdict, key=lambda each: each.worth)
        # With no limit, the toll that gives the best F1 score is half of that score.
        is_low = verdict.is_too_wide if wanted.has_limit else toll < verdict.worth / 2
        low, high = (toll, high) if is_low else (low, toll)
    if thorough:
        best = [judge.filled(each, size - 1) for each, size in zip(best, sizes, strict=True)]
    return [MinedList.of([*each.rules, ()], lesson, wanted) for each in best]


class _Miner:
    def __init__(self, lesson: Lesson, max_conditions: int, wanted: Wanted, thorough: bool) -> None:
        self.lesson, self.table, self.wanted = lesson, lesson.table, wanted
        self.max_conditions, self.thorough = max_conditions, thorough
        self.chances = lesson.taught[:, wanted.label].copy()
        seen = lesson.observed[:, wanted.label]
        self.chances[: len(seen)] += _LABELS * (seen - self.chances[: len(seen)])
        self.base_rate = max(float(lesson.mean[wanted.label]), 1e-9)
        price = _PRICE * self.base_rate * float(lesson.weights.sum())
        self.search = Search(self.table, lesson.new_stats(2), price, lesson.min_rows)
        # A constraint is on the second of two classes.
        self.effect = 1 if wanted.label else -1

    def mined(self, rules: list[Rule], count: int, toll: float) -> list[Rule]:
        """Add rules up to `count`, and then try to better each in turn."""
        rules = list(rules)
        while len(rules) < count and (found := self._best_rule(rules, toll)).gain > 0:
            rules.append(found.rule)
        for _ in range(_ROUNDS if self.thorough and len(rules) > 1 else 0):
            before = list(rules)
            for at in range(len(rules)):
                others = [rule for rule in rules[:at] + rules[at + 1 :] if rule]
                rules[at] = self._best_rule(others, toll, rules[at]).rule
            if rules == before:
                break
        return [rule for rule in rules if rule]

    def _best_rule(self, others: list[Rule], toll: float, old: Rule = ()) -> Found:
        """The rule that earns most on the rows that the others leave."""
        search = self.search
        rows = np.flatnonzero(owners_of([*others, ()], self.table) == len(others)).astype(np.int32)
        starts = [old] if old else []
        # At a high toll no single test earns anything, so the beam is led by lower ones too.
        for lead in (0.4, 0.7, 1.0) if self.thorough else (0.6,):
            self._aim(rows, self.base_rate ** (1 - lead) * toll**lead)
            found = search.find_rules(
                self.max_conditions, _WIDTH if self.thorough else 1, [self.effect]
            )
            starts += [each.rule for each in found[:2]]
        self._aim(rows, toll)
        refined = (
            search.refine(rule, self.max_conditions, self.effect) for rule in dict.fromkeys(starts)
        )
        best = max((each for each in refined if each.rule), default=Found(0.0, ()))
        best = search.refine(best.rule, self.max_conditions, self.effect) if best.rule else best
        return best if best.gain > 0 and best.rule else Found(0.0, ())

    def _aim(self, rows: Indices, toll: float) -> None:
        self.search.stats[:, BONUS] = self.lesson.weights * (self.chances - toll)
        self.search.aim(LINEAR, two_sided=False, among=rows)


class _Judge:
    """Holds rules to the limits, on the real rows."""

    def __init__(self, real: Lesson, wanted: Wanted) -> None:
        self.real, self.wanted, weights = real, wanted, real.weights
        seen, taught = (values[:, wanted.label] for values in (real.observed, real.taught))
        figures = [np.ones(len(weights)), real.counts, weights, weights * seen, weights * taught]
        self.figures = np.column_stack(figures)
        self.room = wanted.max_flagged * float(weights.sum()) * _margin(real, wanted.max_flagged)
        self.stride = float(real.counts.max())  # The most rows that a drawn row stands for.
        self.n_wanted = float((weights * seen).sum())
        self.covers: dict[Rule, Indices] = {}  # Of every rule that has been judged.

    def verdict(self, rules: list[Rule]) -> _Verdict:
        """The rules, most precise first, as far as they keep to the limits."""
        wanted, is_too_wide, hits, flagged = self.wanted, False, 0.0, 0.0
        self.covers |= {r: self.real.table.passing(r) for r in rules if r not in self.covers}
        taken, waiting = np.zeros(self.real.table.n_rows, np.int32), list(rules)
        kept: list[Rule] = []
        while waiting:
            scores = [(self._score(self.covers[rule], taken), rule) for rule in waiting]
            (expected, seen, weight, count), rule = max(scores)
            waiting.remove(rule)
            if count < self.real.min_rows:
                continue
            if min(expected, seen) < wanted.min_precision or flagged + weight > self.room:
                is_too_wide = True
                continue
            kept.append(rule)
            taken[self.covers[rule]], hits, flagged = 1, hits + expected * weight, flagged + weight
        worth = hits if wanted.has_limit else 2 * hits / (flagged + self.n_wanted or 1.0)
        return _Verdict(worth, kept, is_too_wide)

    def _score(self, rows: Indices, taken: Indices) -> tuple[float, float, float, float]:
        """Of the rows not taken: the precision to expect, that seen, their weight and count."""
        sums = np.zeros((2, self.figures.shape[1]))
        sum_by_group(self.figures, rows, taken, sums)
        n_rows, count, weight, seen, taught = sums[0].tolist()
        if not n_rows:
            return 0.0, 0.0, 0.0, 0.0
        expected = taught + (seen - taught) * n_rows / (n_rows + _PRIOR_ROWS)
        share = min(seen / weight, 1.0)
        if self.stride > 1:  # A rule that only just passed on a sample could fail on all rows.
            share -= _SAFE_ERRORS * share * math.sqrt((1 - share) * self.stride / count)
        return expected / weight, share, weight, count

    def filled(self, best: _Verdict, most_rules: int) -> _Verdict:
        """Add a rule that was judged before, or put it in another's place, while that helps."""
        for _ in range(_ROUNDS):
            before = best.worth
            for new in list(self.covers)[-_MOST_BORROWED:]:
                rules = best.rules
                if new in rules:
                    continue
                for at in range(min(len(rules) + 1, most_rules)):
                    trial = self.verdict([*rules[:at], new, *rules[at + 1 :]])
                    if trial.worth > best.worth * (1 + _WORTH_A_CHANGE):
                        best = trial
            if best.worth == before:
                break
        return best


def _margin(lesson: Lesson, share: float) -> float:
    """How much of a share to use, so that what fits in a sample very likely fits in all rows."""
    if share == 1 or lesson.counts.max() == 1:
        return 1.0
    effective_rows = lesson.weights.sum() ** 2 / (lesson.weights**2).sum()
    return max(0.5, 1 - _SAFE_ERRORS / math.sqrt(share * effective_rows))
