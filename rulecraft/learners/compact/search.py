"""The search that the learners share: the best tests for some rows, and rules made of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rulecraft.learners.compact.coding import CodedTable, Rule, Test
from rulecraft.learners.compact.scans import (
    GOAL,
    MOST_CODES,
    SCRATCH_ROWS,
    scan_columns,
    sum_by_group,
)
from rulecraft.trees import Floats, Indices

# As shares of the price of a test.
_RANGE_PRICE, _LEVEL_PRICE = 1.0, 0.25
# Gains that differ by less than this share are equal but for rounding.
_TIE = 1e-9


class Found(NamedTuple):
    gain: float  # Less the price of its tests.
    rule: Rule


class Search:
    """Looks for sets of rows with a high gain. `scans` describes the stats and the scores.

    The caller may change `stats` between searches. `price` is what a test must gain to be worth
    reading.
    """

    def __init__(
        self, table: CodedTable, stats: Floats, price: float, min_rows: int, ridge: float = 1e-9
    ) -> None:
        n_columns, n_stats = len(table.columns), stats.shape[1]
        self.table, self.stats, self.price = table, stats, price
        self._goals = np.zeros(1, GOAL)
        self._goal = self._goals[0]
        self._goal["min_rows"], self._goal["ridge"] = min_rows - 0.5, ridge
        self._goal["range_price"] = _RANGE_PRICE * price
        self._goal["level_price"] = _LEVEL_PRICE * price
        self._goal["inner_bands"] = True
        self._whole, self._base = np.zeros((2, n_stats))
        self._cells = np.empty((n_columns, MOST_CODES, n_stats))
        self._scratch = np.zeros((n_stats + SCRATCH_ROWS, MOST_CODES + 1))
        self._gains, self._sets = np.empty(n_columns), np.empty(n_columns, np.int64)
        self._among = table.all_rows
        self._one_group = np.zeros(table.n_rows, np.int32)
        self.is_constrained = any(column.direction for column in table.columns)

    def forbid_inner_bands(self) -> None:
        """Cut ordered text at one place, so that the rows left out are neighbours too."""
        self._goal["inner_bands"] = False

    def aim(self, score: int, *, two_sided: bool, among: Indices | None = None) -> None:
        """Set how sets are scored. They are parts of `among`, or else of the rows of each scan."""
        self._goal["score"], self._goal["two_sided"] = score, two_sided
        self._goal["within_rows"], self._goal["effect"] = among is None, 1
        if among is not None:
            self._among, self._whole[:] = among, self.sums(among)

    def sums(self, rows: Indices) -> Floats:
        total: Floats = self.group_sums(rows, self._one_group, 1)[0]
        return total

    def group_sums(self, rows: Indices, groups: Indices, n_groups: int) -> Floats:
        sums = np.zeros((n_groups, self.stats.shape[1]))
        sum_by_group(self.stats, rows, groups, sums)
        return sums

    def best_tests(
        self, rows: Indices, count: int, taken: Iterable[Test] = (), *, is_first: bool = False
    ) -> tuple[float, list[tuple[float, Test]]]:
        """The gain of `rows` as they are, and the best tests of the `count` best columns.

        None is on a column of `taken`. A test must add more than its price, unless it `is_first`:
        where two columns only matter together, the first gains nothing until the second follows.
        """
        table, gains, sets = self.table, self._gains, self._sets
        untested = scan_columns(
            table.by_row, self.stats, rows, table.layout, self._goals, self._whole, self._cells,
            self._base, self._scratch, gains, sets,
        )  # fmt: skip
        for test in taken:
            gains[test.column] = -np.inf
        tests = []
        for _ in range(count):
            column = int(gains.argmax())
            gain = float(gains[column])
            if gain <= untested + _TIE * abs(untested) + (0.0 if is_first else self.price):
                break
            tests.append((gain - self.price, Test(column, int(sets[column]))))
            gains[column] = -np.inf
        return untested, tests

    def effects(self) -> tuple[int, ...]:
        """Which ways a rule may move the prediction. Only constrained columns tell them apart."""
        return (1, -1) if self.is_constrained else (1,)

    def find_rules(self, max_tests: int, width: int, effects: Iterable[int] = ()) -> list[Found]:
        """Good rules of each length, best first, by a beam search that adds a test at a time."""
        found: dict[Rule, float] = {}
        for effect in effects or self.effects():
            self._goal["effect"] = effect
            beam: list[Rule] = [()]
            for length in range(max_tests):
                longer = self._extended(beam, width)
                beam = sorted(longer, key=longer.__getitem__, reverse=True)[:width]
                if length == 0 and self._goal["two_sided"] and max_tests > 1:
                    # A test and its opposite gain the same, but lead to different rules.
                    for rule in list(beam):
                        for opposite in self.opposites(rule):
                            longer[opposite] = longer[rule]
                            beam.append(opposite)
                found |= {rule: longer[rule] for rule in beam}
                if not beam:
                    break
        return sorted((Found(gain, rule) for rule, gain in found.items()), reverse=True)

    def _extended(self, beam: list[Rule], width: int) -> dict[Rule, float]:
        longer = {}
        for rule in beam:
            rows = self.table.passing(rule, self._among)
            for gain, test in self.best_tests(rows, width, rule, is_first=not rule)[1]:
                longer[tuple(sorted((*rule, test)))] = gain - self.price * len(rule)
        return longer

    def opposites(self, rule: Rule) -> list[Rule]:
        """The rule that holds where this one does not, if that is one plain test too."""
        if len(rule) != 1:
            return []
        at, codes = rule[0]
        column = self.table.columns[at]
        if column.direction or (column.cuts is not None and len(column.bounds(codes)) > 1):
            return []
        return [(Test(at, column.opposite(codes)),)]

    def refine(self, rule: Rule, max_tests: int, effect: int = 1) -> Found:
        """Find each test again given the others, drop the idle ones, and add one if it helps."""
        self._goal["effect"] = effect
        gain, tests = -np.inf, list(rule)
        for old in (*rule, None):
            if old is None and (len(tests) >= max_tests or len(tests) < len(rule)):
                break
            others = [test for test in tests if test != old]
            rows = self.table.passing(tuple(others), self._among)
            gain, best = self.best_tests(rows, 1, others)
            tests = others
            if best:
                gain, tests = best[0][0], [*others, best[0][1]]
            gain -= self.price * len(others)
        return Found(gain, tuple(sorted(tests)))
