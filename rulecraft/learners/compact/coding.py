"""Columns as small codes, tests as sets of codes, and the way back to the inputs' own values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.ir.values import ValueSet
from rulecraft.learners.compact.cuts import choose_cuts
from rulecraft.learners.compact.scans import COLUMN, MOST_CODES, narrow
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats, Indices

Codes = NDArray[np.uint8]

# One code is for a missing value. Text has another, for all levels without a code of their own.
_MOST_CUTS = _MOST_LEVELS = MOST_CODES - 2
# Text with more levels is coded as up to this many columns, from the commonest levels down.
_MOST_PARTS = 4
_ROWS_FOR_A_LATER_PART = 5


class Test(NamedTuple):
    """Passes the rows whose code in a coded column has its bit set in `codes`."""

    column: int
    codes: int


# A row must pass all the tests. A rule without any holds for every row.
Rule = tuple[Test, ...]


@dataclass(frozen=True)
class CodedColumn:
    """An ordered value's code counts the `cuts` below it. A text's is its place in `levels`."""

    position: int  # Among the inputs.
    about: Input
    has_gaps: bool
    direction: int  # 1 or -1 if predictions may only rise or fall with it.
    cuts: Floats | None = None
    levels: tuple[int, ...] = ()

    @cached_property
    def missing(self) -> int:
        """The code of a missing value, which is the highest."""
        return len(self.levels if self.cuts is None else self.cuts) + 1

    @cached_property
    def present(self) -> int:
        """The set of all other codes."""
        return (1 << self.missing) - 1

    def encode(self, values: NDArray[Any]) -> Codes:
        if self.cuts is None:
            n_levels = len(self.about.levels)
            code_of = np.full(n_levels + 2, self.missing - 1, np.uint8)
            code_of[list(self.levels)], code_of[-1] = range(len(self.levels)), self.missing
            return np.asarray(code_of[np.fmin(values, n_levels + 1.0).astype(np.intp)])
        # NaN sorts above infinity.
        return np.searchsorted(np.append(self.cuts, np.inf), values).astype(np.uint8)

    def opposite(self, codes: int) -> int:
        """The other codes. A column without gaps has no test for a missing value."""
        return (self.present | self.has_gaps << self.missing) & ~codes

    def bounds(self, codes: int) -> list[int]:
        """The indices of the cuts at which a set of ordered codes begins or ends."""
        changes = codes ^ (codes >> 1)
        return [at for at in range(self.missing - 1) if changes >> at & 1]

    def opened(self, codes: int) -> list[int]:
        """For a range, the two sets that each lack one of its bounds."""
        if self.cuts is None or len(bounds := self.bounds(codes)) < 2:
            return []
        below, up_to_top = ((2 << cut) - 1 for cut in bounds)
        return [codes | below, codes | (self.present & ~up_to_top)]

    def values(self, codes: int) -> ValueSet:
        """The input's values that have these codes."""
        missing, names = bool(codes >> self.missing & 1), self.about.levels
        if self.cuts is None:
            unlisted = codes >> len(self.levels) & 1
            listed = [level for at, level in enumerate(self.levels) if codes >> at & 1 != unlisted]
            return ValueSet(bool(unlisted), (), frozenset(names[at] for at in listed), missing)
        if self.about.type == "text" and self.bounds(codes):
            own = self.encode(np.arange(len(names), dtype=np.float64)).tolist()
            band = [name for name, code in zip(names, own, strict=True) if codes >> code & 1]
            return ValueSet(False, (), frozenset(band), missing)
        cuts = tuple(self.cuts[self.bounds(codes)].tolist())
        return ValueSet(bool(codes & 1), cuts, missing=missing)


def code_columns(data: Dataset, mass: Floats, directions: NDArray[Any]) -> list[CodedColumn]:
    """Code each input. Bins are narrow where the rows have much `mass`."""
    columns = []
    for position, (about, given) in enumerate(zip(data.inputs, data.columns, strict=True)):
        values = np.asarray(given, np.float64)
        known = ~np.isnan(values)
        column = CodedColumn(position, about, not known.all(), int(directions[position]))
        if about.type == "text" and not about.ordered:
            columns += [replace(column, levels=part) for part in _parts(values[known])]
        else:
            cuts = choose_cuts(about, values[known], mass[known], _MOST_CUTS)
            columns.append(replace(column, cuts=cuts))
    return columns


def _parts(values: Floats) -> list[tuple[int, ...]]:
    counts = np.bincount(values.astype(np.intp))
    n_seen, n_common = (int((counts >= rows).sum()) for rows in (1, _ROWS_FOR_A_LATER_PART))
    n_coded = min(n_seen, max(n_common, _MOST_LEVELS), _MOST_PARTS * _MOST_LEVELS)
    commonest = np.argsort(-counts, kind="stable")[:n_coded].tolist()
    starts = range(0, max(n_coded, 1), _MOST_LEVELS)
    return [tuple(commonest[start : start + _MOST_LEVELS]) for start in starts]


@dataclass(frozen=True)
class CodedTable:
    columns: Sequence[CodedColumn]
    by_column: Codes  # (column, row)

    @staticmethod
    def of(
        columns: Sequence[CodedColumn], data: Dataset, rules: Sequence[Rule] | None = None
    ) -> "CodedTable":
        """Encode the rows of `data`. With `rules`, columns that they do not test stay zero."""
        codes = np.zeros((len(columns), data.n_rows), np.uint8)
        tested = {test.column for rule in rules or () for test in rule}
        for at in range(len(columns)) if rules is None else tested:
            codes[at] = columns[at].encode(data.columns[columns[at].position])
        return CodedTable(columns, codes)

    @property
    def n_rows(self) -> int:
        return int(self.by_column.shape[1])

    @cached_property
    def by_row(self) -> Codes:
        return np.ascontiguousarray(self.by_column.T)

    @cached_property
    def layout(self) -> NDArray[Any]:
        fields = [(c.missing, c.cuts is None, c.about.ordered, c.direction) for c in self.columns]
        return np.array(fields, COLUMN)

    @cached_property
    def all_rows(self) -> Indices:
        return np.arange(self.n_rows, dtype=np.int32)

    def take(self, rows: NDArray[Any]) -> "CodedTable":
        return CodedTable(self.columns, np.ascontiguousarray(self.by_column[:, rows]))

    def select(self, columns: NDArray[Any]) -> "CodedTable":
        return CodedTable([self.columns[at] for at in columns], self.by_column[columns])

    def cuts_in(self, rules: Sequence[Rule]) -> list[tuple[int, int]]:
        """The column and the index of each cut that the rules use."""
        ordered = [
            test for rule in rules for test in rule if not self.layout[test.column]["is_text"]
        ]
        return sorted(
            {(at, cut) for at, codes in ordered for cut in self.columns[at].bounds(codes)}
        )

    def trimmed(self, rule: Rule, rows: Indices) -> Rule:
        """The rule without the tests and bounds that turn none of these rows away."""
        count = len(self.passing(rule, rows))
        for test in rule:
            others = tuple(other for other in rule if other != test)
            wider = [
                (Test(test.column, codes),)
                for codes in self.columns[test.column].opened(test.codes)
            ]
            for instead in ((), *wider):
                if len(self.passing(others + instead, rows)) == count:
                    rule = tuple(sorted(others + instead))
                    break
        return rule

    def passing(self, rule: Rule, rows: Indices | None = None) -> Indices:
        """Those of `rows`, or of all rows, that pass every test."""
        rows = self.all_rows if rows is None else rows
        for column, codes in rule:
            kept = np.empty(len(rows), np.int32)
            rows = kept[: narrow(rows, self.by_column[column], codes, kept)]
        return rows
