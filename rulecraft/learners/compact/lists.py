"""The rule list.

The list grows by a rule at a time. Candidates come from a beam search on what the list still gets
wrong, and each is tried at every position. After that each rule's tests are found again for the
rows that reach it, and the weakest rule gives way whenever a better one can be found.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Any, Self

import numpy as np

from rulecraft.ir import Block, Line, Model
from rulecraft.ir.validation import build_model
from rulecraft.learners.compact.coding import CodedTable, Rule, Test
from rulecraft.learners.compact.lesson import Lesson
from rulecraft.learners.compact.partitions import Layout, Objective, Partition, owners_of
from rulecraft.learners.compact.scans import COUNT, ENTROPY, NEWTON, OUTPUTS
from rulecraft.learners.compact.search import Search
from rulecraft.learners.compact.writing import condition, outcomes
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats, Indices

_WIDTH = 3  # Of the beam.
_SHORTLIST = 3  # The candidates whose tests are found again in their place, before one is chosen.
_LAST_TRY = 4  # Before the list stops growing, this many times the candidates are tried.
_SWAPS = 3  # How often replacing a weak rule may fail.
_GROWTH = 1.25  # All rules are refitted whenever the list has grown by this factor.


class RuleList(Partition):
    """The last rule has no test."""

    @classmethod
    def of(cls, rules: Sequence[Rule], lesson: Lesson, *fields: Any) -> Self:
        """Without the tests that only made-up rows, or rules since changed, gave a use."""
        table = lesson.real.table
        owners = owners_of(rules, table)
        trimmed = [
            table.trimmed(rule, table.all_rows[owners >= at]) or rule
            for at, rule in enumerate(rules)
        ]
        return super().of(trimmed, lesson, *fields)

    def settled(self, table: CodedTable, data: Dataset) -> "RuleList":
        settled = self.valued(table, owners_of(self.rules, table), data)
        # Pooling or rounding may leave a last rule that gives what `otherwise` does.
        while len(settled.rules) > 1 and (settled.values[-2] == settled.values[-1]).all():
            settled = settled.without(len(settled.rules) - 2)
        return settled

    def without(self, at: int) -> Self:
        taught, values = np.delete(self.taught, at, axis=0), np.delete(self.values, at, axis=0)
        return replace(
            self, rules=self.rules[:at] + self.rules[at + 1 :], taught=taught, values=values
        )

    def labels(self) -> list[int] | None:
        """The class that each rule gives, unless it is the likeliest."""
        return None

    def written(self, table: CodedTable, data: Dataset) -> Model:
        ends = outcomes(self.values, owners_of(self.rules, table), data, self.labels())
        lines = [
            Line(condition(rule, table.columns) if rule else None, outcome)
            for rule, outcome in zip(self.rules, ends, strict=True)
        ]
        return build_model(data.target, data.inputs, Block(tuple(lines)))


def grow_lists(
    lesson: Lesson, sizes: Sequence[int], thorough: bool, max_conditions: int
) -> list[RuleList]:
    grower = _Grower(lesson, max_conditions, _WIDTH if thorough else 1)
    layout, lists, polished = grower.laid_out([()], [lesson.table.all_rows]), [], 1
    for size in sizes:
        while len(layout.rules) < size:
            longer = grower.longer(layout)
            if longer.merit <= layout.merit and thorough:
                longer = grower.longer(layout, _LAST_TRY)
            if longer.merit <= layout.merit:
                break
            layout = longer
            if len(layout.rules) >= polished * _GROWTH and thorough:
                layout, polished = grower.polished(layout), len(layout.rules)
        if thorough:
            layout = grower.improved(layout)
        lists.append(RuleList.of(layout.rules, lesson))
    return lists


class _Grower:
    def __init__(self, lesson: Lesson, max_conditions: int, width: int) -> None:
        self.objective = objective = Objective(lesson)
        self.table, self.max_conditions, self.width = lesson.table, max_conditions, width
        stats = lesson.new_stats(2)
        self.errors = Search(self.table, stats, objective.price, objective.min_rows, ridge=1.0)

    def laid_out(self, rules: Sequence[Rule], covers: list[Indices]) -> Layout:
        return self.objective.layout(rules, covers, sum(map(len, rules)))

    def longer(self, layout: Layout, effort: int = 1) -> Layout:
        """The best list with one more rule, whose merit is minus infinity if there is none."""
        candidates = dict.fromkeys(self._candidates(layout, effort))
        placed = [(*self._best_place(layout, rule), rule) for rule in candidates]
        best = layout._replace(merit=-np.inf)
        for merit, place, rule in sorted(placed, reverse=True)[
            : effort * min(_SHORTLIST, self.width)
        ]:
            if merit > -np.inf:
                trial = self._inserted(layout, place, rule)
                trial = self._refit(trial, place, layout.owners + (layout.owners >= place))
                best = trial if trial.merit > best.merit else best
        return best

    def _candidates(self, layout: Layout, effort: int) -> Iterator[Rule]:
        objective, search = self.objective, self.objective.search
        # Rules that divide the rows of `otherwise`.
        objective.set_bonus(slice(None), 0.0)
        last = len(layout.rules) - 1
        rest = np.flatnonzero(layout.owners == last).astype(np.int32)
        search.aim(objective.score, two_sided=True, among=rest)
        yield from (found.rule for found in search.find_rules(self.max_conditions, self.width))
        if not last:
            return
        yield from self._divided(layout, effort * self.width)
        # Rules for rows that the whole list gets wrong in the same direction.
        for errors in islice(self._errors(layout), effort):
            self.errors.stats[:, OUTPUTS:] = errors
            self.errors.aim(NEWTON, two_sided=True, among=self.table.all_rows)
            for found in self.errors.find_rules(self.max_conditions, self.width):
                yield found.rule

    def _divided(self, layout: Layout, count: int) -> Iterator[Rule]:
        """Rules that take a part of the rows of another, for those that gain most from that."""
        search = self.objective.search
        search.aim(self.objective.score, two_sided=True)
        splits = [
            (gain, rule, test)
            for at, (rule, cover) in enumerate(zip(layout.rules[:-1], layout.covers, strict=False))
            for gain, test in search.best_tests(cover[layout.owners[cover] == at], 1)[1]
        ]
        for _, rule, test in sorted(splits, reverse=True)[: 2 * count]:
            for (part,) in ((test,), *search.opposites((test,))):
                yield from self._narrowed(rule, part)

    def _narrowed(self, rule: Rule, test: Test) -> Iterator[Rule]:
        """The rule with one more test. If that is too many, each of its own gives way in turn."""
        others = [each for each in rule if each.column != test.column]
        for same in set(rule) - set(others):
            test = Test(test.column, test.codes & same.codes)
        for kept in combinations(others, min(len(others), self.max_conditions - 1)):
            yield tuple(sorted((*kept, test)))

    def _errors(self, layout: Layout) -> Iterator[Floats]:
        """Each row's gradient and hessian: for the number, or by class, worst fitted first."""
        outputs = self.objective.stats[:, OUTPUTS:]
        rates = self.objective.rates(layout.sums)
        if self.objective.score != ENTROPY:
            errors = outputs[:, 0] - outputs[:, 1] * rates[:, 0].take(layout.owners)
            yield np.column_stack([errors, outputs[:, 1]])
            return
        weights, shares, labels = np.einsum("ij->i", outputs), np.exp(rates), [0]
        if outputs.shape[1] > 2:
            errors = outputs - weights[:, None] * shares.take(layout.owners, axis=0)
            labels = np.argsort(-np.einsum("ij,ij->j", errors, errors), kind="stable").tolist()
        for label in labels:
            share = shares[:, label].take(layout.owners)
            expected = weights * share
            yield np.column_stack([outputs[:, label] - expected, expected * (1 - share)])

    def _best_place(self, layout: Layout, rule: Rule) -> tuple[float, int]:
        """The merit of the list with this rule at its best position, and that position."""
        objective, sums, count = self.objective, layout.sums, len(layout.rules)
        taken = objective.search.group_sums(self.table.passing(rule), layout.owners, count)
        own = np.cumsum(taken[::-1], axis=0)[::-1]
        left = sums - taken
        if objective.search.is_constrained:
            merits = np.array([
                objective.merit_of(
                    (*layout.rules[:at], rule, *layout.rules[at:]),
                    np.vstack([sums[:at], own[at], left[at:]]),
                )
                for at in range(count)
            ])  # fmt: skip
        else:
            kept, reduced, new = objective.merits(np.stack([sums, left, own]))
            reduced[left[:, COUNT] < objective.min_rows] = -np.inf
            new[own[:, COUNT] < objective.min_rows] = -np.inf
            merits = np.cumsum(kept) - kept + new + np.cumsum(reduced[::-1])[::-1]
        place = int(merits.argmax())
        return float(merits[place]) - objective.price * len(rule), place

    def _inserted(self, layout: Layout, at: int, rule: Rule) -> Layout:
        rules, covers = list(layout.rules), list(layout.covers)
        rules.insert(at, rule)
        covers.insert(at, self.table.passing(rule))
        return self.laid_out(rules, covers)

    def _without(self, layout: Layout, at: int) -> Layout:
        rules, covers = list(layout.rules), list(layout.covers)
        del rules[at], covers[at]
        return self.laid_out(rules, covers)

    def _refit(self, layout: Layout, at: int, fallback: Indices) -> Layout:
        """Find a rule's tests again. A row that it lets go falls to its rule in `fallback`."""
        objective, search, rule = self.objective, self.objective.search, layout.rules[at]
        rows = np.flatnonzero(layout.owners >= at).astype(np.int32)
        rates = objective.rates(layout.sums)
        objective.set_bonus(rows, -objective.row_merits(rows, rates, fallback.take(rows)))
        search.aim(objective.score, two_sided=False, among=rows)
        for effect in search.effects():
            found = search.refine(rule, self.max_conditions, effect).rule
            if found and found != rule:
                rules, covers = list(layout.rules), list(layout.covers)
                rules[at], covers[at] = found, self.table.passing(found)
                if (trial := self.laid_out(rules, covers)).merit > layout.merit:
                    layout = trial
        return layout

    def polished(self, layout: Layout) -> Layout:
        """Refit every rule, from the last to the first."""
        fallback = np.full(self.table.n_rows, len(layout.rules) - 1, np.int32)
        for at in reversed(range(len(layout.rules) - 1)):
            layout = self._refit(layout, at, fallback)
            fallback[layout.covers[at]] = at
        return layout

    def improved(self, layout: Layout) -> Layout:
        """A list that is no longer, and better if moving or replacing rules can make it so."""
        layout = self.polished(self._reordered(layout))
        failures = 0
        for _ in range(len(layout.rules) + _SWAPS):
            shorter = [self._without(layout, at) for at in range(len(layout.rules) - 1)]
            if failures >= min(_SWAPS, len(shorter)):
                break
            shorter.sort(key=lambda each: -each.merit)
            trial = self.longer(self.polished(shorter[failures]))
            trial = self.polished(trial) if trial.merit > -np.inf else trial
            if trial.merit > layout.merit + self.objective.price:
                layout = self._reordered(trial)
            else:
                failures += 1
        return layout

    def _reordered(self, layout: Layout) -> Layout:
        """Move each rule to its best position, or drop it if the list is better without."""
        for rule in layout.rules[:-1]:
            shorter = self._without(layout, layout.rules.index(rule))
            moved = self._inserted(shorter, self._best_place(shorter, rule)[1], rule)
            layout = max((layout, shorter, moved), key=lambda each: each.merit)
        return layout
