"""The inputs and lets of one statement, in the forms in which tests read them."""

from collections.abc import Mapping
from datetime import date

from rulecraft.emit.sql.cases import flat_case, one_line_case
from rulecraft.emit.sql.dialect import Arm, Dialect
from rulecraft.emit.sql.names import Aliases
from rulecraft.emit.sql.reading import ColumnReader
from rulecraft.emit.sql.stages import STAGE_MARGIN, Stages
from rulecraft.emit.sql.survey import Survey
from rulecraft.ir import Input, Value
from rulecraft.ir.spelling import spell_number

MISSING_BIT = 1
_TEXT_BITS = 61
_COLUMNS_PER_INPUT = 5  # Three forms of it, and a share for the trees.
# Finding a text's bit takes up to a comparison per text, which this many tests a row earn back.
_TESTS_TO_EARN_BITS = 40


class Operands:
    """`sources` has the name and the SQL of each input's column.

    With `is_copied`, the statement has no stages, and each test gets a copy of the reading.
    """

    def __init__(
        self,
        dialect: Dialect,
        facts: Survey,
        stages: Stages,
        aliases: Aliases,
        sources: Mapping[str, tuple[str, str]],
        is_copied: bool,
    ) -> None:
        self._dialect = dialect
        self._facts = facts
        self._stages = stages
        self._aliases = aliases
        self._is_copied = is_copied
        pays = facts.tests_per_row > dialect.tests_per_read * len(facts.inputs)
        # Otherwise the engine may read an input again in each test, which costs less in all.
        self.are_read_once = (pays or not dialect.barrier) and not is_copied
        self._is_terse = is_copied or (facts.is_large and not self.are_read_once)
        self._readers = {
            name: ColumnReader(dialect, facts, column, sources[name], self.literal, self._case)
            for name, column in facts.inputs.items()
        }
        self._values = {name: self._read(column) for name, column in facts.inputs.items()}
        self._ordered: dict[tuple[str, bool], str] = {}
        self._bits: dict[str, tuple[str, dict[str, int]]] = {}

    def value(self, name: str) -> str:
        """An input or a let. It is NULL where it is missing, and never NaN."""
        return self._values[name]

    def bind(self, name: str, sql: str) -> None:
        self._values[name] = sql

    def literal(self, value: Value) -> str:
        """A constant, in the form of the operands of its type."""
        dialect = self._dialect
        if isinstance(value, str):
            return dialect.key(value)
        if isinstance(value, date):
            return dialect.date.format(value)
        return dialect.booleans[value] if isinstance(value, bool) else dialect.number(value)

    def threshold(self, value: Value) -> str:
        """A constant to compare an operand with. If it can, it is spelled as in the rules."""
        if isinstance(value, float) and self._dialect.is_plain(value):
            return spell_number(value)
        return self.literal(value)

    def ordered(self, column: Input, negated: bool) -> str | None:
        """A number, or minus it, for which `<=` is not true when the number is missing."""
        dialect, name = self._dialect, column.name
        pattern = dialect.readings.ordered_number
        has_room = len(self._facts.inputs) * _COLUMNS_PER_INPUT <= dialect.max_columns
        is_plain_input = name in self._readers and not _value_markers(column)
        gains = pattern or (dialect.barrier and self.are_read_once)
        if not (gains and has_room and is_plain_input):
            return None
        if not (pattern or negated):
            return self._values[name]
        if (name, negated) not in self._ordered:
            sql = self._readers[name].sql(pattern, self._is_terse)
            stem, sql = (f"minus_{name}", f"-{sql}") if negated else (name, sql)
            self._ordered[name, negated] = self._define(self._aliases.new(stem), sql)
        return self._ordered[name, negated]

    def bits(self, column: Input) -> tuple[str, dict[str, int]] | None:
        """A text as a number with one bit for its value, and the bit of each tested text."""
        dialect, texts = self._dialect, self._facts.texts[column.name]
        pays = self._facts.tests_per_row >= _TESTS_TO_EARN_BITS and 0 < len(texts) <= _TEXT_BITS
        if not (self.are_read_once and dialect.has_bit_operators and pays):
            return None
        if column.name not in self._bits:
            bits = {text: 2 * MISSING_BIT << place for place, text in enumerate(sorted(texts))}
            value = self._values[column.name]
            other = one_line_case([(f"{value} IS NULL", str(MISSING_BIT))], "0")
            arms = [(dialect.key(text), str(bit)) for text, bit in bits.items()]
            sql = flat_case(arms, other, STAGE_MARGIN, subject=value)
            self._bits[column.name] = self._define(self._aliases.new(column.name), sql), bits
        return self._bits[column.name]

    def _read(self, column: Input) -> str:
        sql = self._readers[column.name].sql(is_terse=self._is_terse)
        markers = _value_markers(column)
        if len(markers) == 1:
            sql = f"NULLIF({sql}, {self.threshold(markers[0])})"
        elif markers:  # Nested NULLIFs would double the work at each level.
            cell = self._define(self._aliases.new(column.name), sql)
            listed = ", ".join(map(self.literal, markers))
            sql = one_line_case([(f"{cell} NOT IN ({listed})", cell)], "")
        return self._define(self._aliases.own(column.name), sql)

    def _define(self, name: str, sql: str) -> str:
        return self._stages.define(name, sql, "inputs", is_cheap=not self.are_read_once)

    def _case(self, arms: list[Arm], otherwise: str, depth: int) -> str:
        if self._is_copied:
            return one_line_case(arms, otherwise)
        return flat_case(arms, otherwise, STAGE_MARGIN + depth)


def _value_markers(column: Input) -> list[Value]:
    """Markers such as -999, which apply once the cell has been read."""
    return [marker for marker in column.missing if not isinstance(marker, str)]
