"""A statement as a chain of SELECTs, each of which reads the one before it.

A value gets a column of its own when several others use it, or when it would be too deep. The SQL
that uses it holds a reference, which is spelled out only at the end: as the column's name, or,
where there can be no stage between the two, as the column's own expression.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Literal

from rulecraft.errors import UnsupportedError

STAGE_MARGIN = 2  # How far a stage's columns are indented.

# What a column is for. Its stage is named after it.
Role = Literal["inputs", "lets", "decided", "trees", "scores", "reasons"]

# A reference is a column's number between two of these. No name, literal or comment holds one.
_MARK = "\0"
# Copying expressions into their users may make the text this many times as long, plus so much.
_GROWTH, _ALLOWANCE = 40, 2_000_000


@dataclass
class _Column:
    name: str
    pieces: list[str]  # Text, with the numbers of the columns that it reads in between.
    role: Role
    level: int
    is_cheap: bool


@dataclass
class Stage:
    """Each column is an expression and its name. The engine may copy the `cheap` ones."""

    name: str
    passed: list[str] = field(default_factory=list)
    cheap: list[tuple[str, str]] = field(default_factory=list)
    costly: list[tuple[str, str]] = field(default_factory=list)

    @property
    def defined(self) -> list[tuple[str, str]]:
        return [*self.cheap, *self.costly]


def has_reference(sql: str) -> bool:
    return _MARK in sql


def is_reference(sql: str) -> bool:
    return sql.count(_MARK) == 2 and sql[0] == sql[-1] == _MARK


def _reads(pieces: list[str]) -> list[int]:
    return list(map(int, pieces[1::2]))


class Stages:
    def __init__(self) -> None:
        self._columns: list[_Column] = []

    def define(
        self, name: str, sql: str, role: Role, *, after: str = "", is_cheap: bool = False
    ) -> str:
        """A reference to a new column. It follows all that it reads, and all that `after` does."""
        pieces = sql.split(_MARK)
        earlier = {*pieces[1::2], *after.split(_MARK)[1::2]}
        level = max((self._columns[int(read)].level + 1 for read in earlier), default=0)
        self._columns.append(_Column(name, pieces, role, level, is_cheap))
        return f"{_MARK}{len(self._columns) - 1}{_MARK}"

    def planned(
        self,
        results: Sequence[str],
        name_stage: Callable[[str], str],
        most: int,
        qualified: bool = False,
    ) -> tuple[list[Stage], list[str]]:
        """The stages that the results need, and the results as the final SELECT spells them.

        If that would be more than `most` stages, neighbours are merged. With 0, all is copied into
        the results. With `qualified`, a column is spelled `stage.name`.
        """
        finals = [result.split(_MARK) for result in results]
        needed = self._needed(finals)
        place_of = self._places(needed, most)
        n_stages = max(place_of.values(), default=-1) + 1 if most else 0
        users = [(place_of[at], self._columns[at].pieces) for at in needed]
        users += [(n_stages, pieces) for pieces in finals]
        in_order = sorted(users, key=lambda user: user[0])
        last_read = {int(read): place for place, pieces in in_order for read in set(pieces[1::2])}
        if self._count(needed) > n_stages:
            _check_growth(needed, users)

        stages: list[Stage] = []
        names: dict[int, str] = {}
        copies: dict[int, str] = {}

        def spelled(pieces: list[str], place: int) -> str:
            pieces = pieces.copy()
            pieces[1::2] = [
                (copies if place_of[at] == place else names)[at] for at in _reads(pieces)
            ]
            return "".join(pieces)

        live: list[int] = []
        for at in sorted(needed, key=place_of.__getitem__):
            column, place = self._columns[at], place_of[at]
            if len(stages) == place < n_stages:
                live = [old for old in live if last_read[old] > place]
                stages.append(Stage(name_stage(column.role), [names[old] for old in live]))
            sql = spelled(column.pieces, place)
            copies[at] = sql if column.role == "inputs" else f"({sql})"
            if last_read[at] > place:
                stage = stages[place]
                (stage.cheap if column.is_cheap else stage.costly).append((sql, column.name))
                names[at] = f"{stage.name}.{column.name}" if qualified else column.name
                live.append(at)
        return stages, [spelled(pieces, n_stages) for pieces in finals]

    def count(self, results: Sequence[str]) -> int:
        """How many stages the results need."""
        return self._count(self._needed([result.split(_MARK) for result in results]))

    def _count(self, needed: list[int]) -> int:
        return len({self._columns[at].level for at in needed})

    def copied_size(self, sql: str) -> int:
        """The length of the SQL if every column were copied into its users."""
        pieces, sizes = sql.split(_MARK), dict[int, int]()
        for at in self._needed([pieces]):
            sizes[at] = _size(self._columns[at].pieces, sizes)
        return _size(pieces, sizes)

    def _needed(self, finals: list[list[str]]) -> list[int]:
        found = {read for pieces in finals for read in _reads(pieces)}
        for at in reversed(range(len(self._columns))):
            if at in found:
                found.update(_reads(self._columns[at].pieces))
        return sorted(found)

    def _places(self, needed: list[int], most: int) -> dict[int, int]:
        """The stage of each column. The first has the inputs to itself."""
        levels = sorted({self._columns[at].level for at in needed})
        if most and len(levels) > most:
            # Merging a few stages at a time, evenly, copies the least.
            places = [
                0,
                *(1 + at * (most - 1) // (len(levels) - 1) for at in range(len(levels) - 1)),
            ]
        else:
            places = list(range(len(levels))) if most else [0] * len(levels)
        by_level = dict(zip(levels, places, strict=True))
        return {at: by_level[self._columns[at].level] for at in needed}


def _check_growth(needed: list[int], users: list[tuple[int, list[str]]]) -> None:
    """`users` has the stage and the text of each needed column, and then those of the results."""
    sizes: dict[int, dict[int, int]] = {}  # By stage, of the columns in it.
    total = plain = 0
    for (place, pieces), at in zip(users, chain(needed, repeat(-1)), strict=False):
        neighbours = sizes.setdefault(place, {})
        neighbours[at] = _size(pieces, neighbours)
        total, plain = total + neighbours[at], plain + sum(map(len, pieces))
    if total > _GROWTH * plain + _ALLOWANCE:
        raise TooManyCopies(
            f"With each value written out again wherever it is used, the SQL would have "
            f"{total:,} characters."
        )


class TooManyCopies(UnsupportedError):
    """Rules that need more stages than a form of statement has."""


def _size(pieces: list[str], copied: dict[int, int]) -> int:
    return sum(map(len, pieces)) + sum(copied.get(read, 0) for read in _reads(pieces))
