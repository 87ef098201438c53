"""A statement as a chain of SELECTs, each of which reads the one before it.

An expression gets a stage of its own when several others use it, or when it would be too deep.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from rulecraft.emit.sql.names import Aliases

STAGE_MARGIN = 2  # How far a stage's columns are indented.


@dataclass
class Column:
    name: str
    sql: str
    stage: int
    # The last stage that reads it. None keeps it for the final SELECT.
    last_read: int | None


class Stages:
    """Stage 0 reads the source, and the final SELECT comes after the last stage."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self._columns: list[Column] = []

    def define(self, stage: int, stem: str, sql: str, last_read: int | None = None) -> Column:
        column = Column(self.aliases.new(stem), sql, stage, last_read)
        self._columns.append(column)
        return column

    def __len__(self) -> int:
        return max((column.stage + 1 for column in self._columns), default=0)

    def __iter__(self) -> Iterator[tuple[list[str], list[Column]]]:
        """For each stage, the names that it passes on and the columns that it defines."""
        defined: list[list[Column]] = [[] for _ in range(len(self))]
        for column in self._columns:
            defined[column.stage].append(column)
        live: list[Column] = []
        for stage, columns in enumerate(defined):
            live = [old for old in live if old.last_read is None or old.last_read > stage]
            yield [old.name for old in live], columns
            live += columns
