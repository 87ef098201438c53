"""The operation that picks one of several values by conditions: a block, a tree or a test."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rulecraft.analysis.places import EVERYWHERE, Region, satisfies
from rulecraft.analysis.solver.intervals import Point, is_single
from rulecraft.analysis.solver.operations import Operation, Points, State
from rulecraft.ir.logic import AllOf, Formula, Test, all_of, any_of, negation, tests_in
from rulecraft.ir.values import ValueSet, union

# A line's depth, its formula (None for `otherwise`), and the variable whose value it gives
# (None if it opens a block).
CaseLine = tuple[int, Formula | None, str | None]


class Path(NamedTuple):
    """The last of the undecided tests on the way to a line, and whether the way takes it."""

    earlier: Path | None
    formula: Formula
    taken: bool


def formulas_on(path: Path | None) -> list[Formula]:
    """What holds for the rows that follow a path, from the top down."""
    formulas = []
    while path is not None:
        formulas.append(path.formula if path.taken else negation(path.formula))
        path = path.earlier
    return formulas[::-1]


@dataclass(frozen=True)
class Cases(Operation):
    """`lines` are in reading order, and each block ends in `otherwise`."""

    lines: tuple[tuple[Formula | None, str | None], ...]
    following: tuple[int, ...]  # For each line, the next one of its own block.

    @staticmethod
    def of(lines: Iterable[CaseLine]) -> Cases:
        flat: list[tuple[Formula | None, str | None]] = []
        following: list[int] = []
        latest: dict[int, int] = {}  # By depth.
        for at, (depth, formula, result) in enumerate(lines):
            if depth in latest and flat[latest[depth]][0] is not None:
                following[latest[depth]] = at
            latest[depth] = at
            flat.append((formula, result))
            following.append(-1)
        return Cases(_operands(flat), tuple(flat), tuple(following))

    def tests(self) -> Iterator[Test]:
        for formula, _ in self.lines:
            if formula is not None:
                yield from tests_in(formula)

    def renamed(self, names: Mapping[str, str]) -> Cases:
        lines = tuple(
            (formula and renamed_formula(formula, names), result and names.get(result, result))
            for formula, result in self.lines
        )
        return Cases(tuple(names.get(name, name) for name in self.operands), lines, self.following)

    def with_results(self, change: Callable[[str], str]) -> Cases:
        lines = tuple((formula, result and change(result)) for formula, result in self.lines)
        return Cases(_operands(lines), lines, self.following)

    def regions(self) -> list[tuple[str, Region]]:
        """Each result, with exactly the rows that reach it."""
        found, stack = [], [(0, EVERYWHERE)]
        while stack:
            at, region = stack.pop()
            formula, result = self.lines[at]
            if formula is not None:
                stack.append((self.following[at], region.where(negation(formula))))
                region = region.where(formula)
            if result is None:
                stack.append((at + 1, region))
            elif all(region.box.values()):
                found.append((result, region))
        return found

    def value(self, points: Points) -> Point:
        at = 0
        while True:
            formula, result = self.lines[at]
            if formula is not None and not satisfies(points, formula):
                at = self.following[at]
            elif result is None:
                at += 1
            else:
                point: Point = points[result]
                return point

    def leaves(self, state: State) -> Iterator[tuple[str, Path | None]]:
        """Each result that a row of the state may reach, with its path."""
        stack: list[tuple[int, Path | None]] = [(0, None)]
        while stack:
            at, path = stack.pop()
            formula, result = self.lines[at]
            settled = True if formula is None else verdict(formula, state)
            if formula is not None and settled is None:
                stack.append((self.following[at], Path(path, formula, False)))
                path = Path(path, formula, True)
            elif not settled:
                stack.append((self.following[at], path))
                continue
            if result is None:
                stack.append((at + 1, path))
            else:
                yield result, path

    def forward(self, state: State) -> ValueSet:
        return union([state[name] for name in {result for result, _ in self.leaves(state)}])

    def _suitable(self, result: ValueSet, state: State) -> Iterator[tuple[str, Path | None]]:
        return (leaf for leaf in self.leaves(state) if state[leaf[0]] & result)

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        suitable = self._suitable(result, state)
        first = next(suitable, None)
        if first is not None and next(suitable, None) is None:
            yield Test(first[0], result)
            for formula in formulas_on(first[1]):
                yield from _forced(formula, state)

    def relevant(self, state: State) -> tuple[str, ...]:
        names: dict[str, None] = {}
        for result, path in self.leaves(state):
            names[result] = None
            # A test that the path failed was seen with an earlier leaf, as was all before it.
            while path is not None and path.taken:
                names |= dict.fromkeys(test.input for test in _undecided(path.formula, state))
                path = path.earlier
        return tuple(names)

    def split(self, result: ValueSet, state: State) -> Test | None:
        if is_single(self.forward(state)):
            return None
        for _, path in self._suitable(result, state):
            for formula in formulas_on(path):
                return next(_undecided(formula, state))
        return None


def _operands(lines: Iterable[tuple[Formula | None, str | None]]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for formula, result in lines:
        if formula is not None:
            names |= dict.fromkeys(test.input for test in tests_in(formula))
        if result is not None:
            names[result] = None
    return tuple(names)


def renamed_formula(formula: Formula, names: Mapping[str, str]) -> Formula:
    if isinstance(formula, Test):
        return Test(names.get(formula.input, formula.input), formula.values)
    parts = (renamed_formula(part, names) for part in formula.parts)
    return all_of(parts) if isinstance(formula, AllOf) else any_of(parts)


def verdict(formula: Formula, state: State) -> bool | None:
    """Whether the formula holds in all rows of the state or in none. None if that is open."""
    if isinstance(formula, Test):
        possible = state[formula.input]
        common = possible & formula.values
        return True if common == possible else None if common else False
    decisive = not isinstance(formula, AllOf)
    is_open = False
    for part in formula.parts:
        settled = verdict(part, state)
        if settled is decisive:
            return decisive
        is_open = is_open or settled is None
    return None if is_open else not decisive


def _undecided(formula: Formula, state: State) -> Iterator[Test]:
    if verdict(formula, state) is None:
        if isinstance(formula, Test):
            yield formula
        else:
            for part in formula.parts:
                yield from _undecided(part, state)


def _forced(formula: Formula, state: State) -> Iterator[Test]:
    """The tests that must hold for the formula to hold."""
    if isinstance(formula, Test):
        yield formula
        return
    alive = [part for part in formula.parts if verdict(part, state) is not False]
    if isinstance(formula, AllOf) or len(alive) == 1:
        for part in alive:
            yield from _forced(part, state)
