"""Where and how a statement reads its inputs."""

from typing import Literal

from rulecraft.emit.sql.cases import flat_case
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.names import check_distinct, quote
from rulecraft.emit.sql.stages import STAGE_MARGIN, Column, Stages
from rulecraft.emit.sql.survey import Survey
from rulecraft.ir import Input

# In each test, in `WITH expression AS name`, or in a stage of their own.
Placement = Literal["inline", "with", "stage"]

MISSING_BIT = 1
_TEXT_BITS = 61
_COLUMNS_PER_INPUT = 5  # Three forms of it, and a share for the trees.
# Finding a text's bit takes up to a comparison per text, which this many tests a row earn back.
_TESTS_TO_EARN_BITS = 40


class Operands:
    """Each form of an input is defined when a test first asks for it."""

    def __init__(
        self, dialect: Dialect, facts: Survey, placement: Placement, stages: Stages, prefix: str
    ) -> None:
        check_distinct(dialect, facts.inputs)
        self._dialect = dialect
        self._facts = facts
        self._placement = placement
        self._stages = stages
        self._prefix = prefix
        self._reads: dict[str, Column] = {}
        self._bits: dict[str, tuple[str, dict[str, int]]] = {}
        self.is_staged = placement == "stage" and bool(facts.inputs)
        self.definitions: dict[str, str] = {}  # Each expression for WITH, and its name.

    def column(self, name: str) -> str:
        """A column of the source."""
        return self._prefix + quote(self._dialect, name)

    def inline(self, column: Input) -> str | None:
        """The quick reading, if tests are to use it."""
        pattern = self._dialect.readings[column.type].inline
        return None if self.is_staged or not pattern else pattern.format(self.column(column.name))

    def exact(self, column: Input) -> str:
        reading = self._dialect.readings[column.type]
        sql = reading.exact.format(self.column(column.name))
        if self.is_staged:
            return self._read(column.name, sql)
        if self._placement != "with" or reading.inline:
            return sql
        if sql not in self.definitions:
            self.definitions[sql] = self._stages.aliases.new(column.name)
        return self.definitions[sql]

    def ordered(self, column: Input, negated: bool) -> str | None:
        """A staged number, or minus it, for which `<=` is not true when the number is missing."""
        pattern = self._dialect.readings[column.type].ordered
        has_room = len(self._facts.inputs) * _COLUMNS_PER_INPUT <= self._dialect.max_columns
        if not (self.is_staged and pattern and has_room):
            return None
        sql = pattern.format(self.column(column.name))
        return (
            self._read(f"minus_{column.name}", f"-{sql}")
            if negated
            else self._read(column.name, sql)
        )

    def bits(self, column: Input) -> tuple[str, dict[str, int]] | None:
        """A staged text as a number with one bit for its value, and the bit of each tested text."""
        dialect, texts = self._dialect, self._facts.texts[column.name]
        pays = self._facts.tests_per_row >= _TESTS_TO_EARN_BITS and 0 < len(texts) <= _TEXT_BITS
        if not (self.is_staged and dialect.has_bit_operators and pays):
            return None
        if column.name not in self._bits:
            bits = {text: 2 * MISSING_BIT << place for place, text in enumerate(sorted(texts))}
            bare = self.column(column.name)
            other = flat_case([(f"{bare} IS NULL", str(MISSING_BIT))], "0", STAGE_MARGIN + 1)
            arms = [(dialect.key(text), str(bit)) for text, bit in bits.items()]
            sql = flat_case(arms, other, STAGE_MARGIN, dialect.readings["text"].exact.format(bare))
            self._bits[column.name] = self._read(column.name, sql), bits
        return self._bits[column.name]

    def _read(self, stem: str, sql: str) -> str:
        if sql not in self._reads:
            self._reads[sql] = self._stages.define(0, stem, sql, last_read=1)
        return self._reads[sql].name

    def keep_until(self, stage: int) -> None:
        """Pass every input read so far on to this stage."""
        for read in self._reads.values():
            read.last_read = max(read.last_read or 0, stage)

    def guard(self) -> str | None:
        """A condition that holds, or raises an error where the engine would misread a row."""
        guarded = [
            pattern.format(self.column(name))
            for name, column in self._facts.inputs.items()
            if (pattern := self._dialect.readings[column.type].guarded)
        ]
        guard = self._dialect.guard
        return guard.condition.format(", ".join(guarded)) if guarded and guard else None
