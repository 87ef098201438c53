"""The state of one statement while it is written: its inputs, its stages and its literals."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal

from rulecraft.emit.sql.cases import block_case
from rulecraft.emit.sql.conditions import Conditions, Operand
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.names import Aliases, check_distinct, quote
from rulecraft.emit.sql.stages import Column, Stages
from rulecraft.emit.sql.survey import Survey
from rulecraft.ir import Block, Input, Label, Line

# Where inputs are read: in each test, in `WITH expression AS name`, or in a stage of their own.
Placement = Literal["inline", "with", "stage"]


class Writer:
    def __init__(
        self,
        dialect: Dialect,
        facts: Survey,
        placement: Placement,
        taken: Iterable[str] = (),
        table: str | None = None,
    ) -> None:
        """`table` qualifies the columns of a bare expression, and is empty if nothing does."""
        check_distinct(dialect, facts.inputs)
        self.dialect = dialect
        self.facts = facts
        self.number = cache(dialect.number)
        self.stages = Stages(Aliases(dialect, [*facts.inputs, *taken]))
        self.source = self.stages.aliases.source()
        self._prefix = f"{self.source}." if dialect.qualifies else ""
        if table is not None:
            self._prefix = table and f"{quote(dialect, table)}."
        # The first stage in which a tree can stand.
        self.first_stage = int(placement == "stage" and bool(facts.inputs))
        self.definitions: list[tuple[str, str]] = []
        self._reads: list[Column] = []
        operands = {name: self._operand(column, placement) for name, column in facts.inputs.items()}
        self._conditions = Conditions(dialect, facts, operands)
        # Parentheses in conditions use up the same parser stack as nested CASEs.
        self.max_nesting = max(dialect.max_nesting - facts.condition_depth // 3, 1)

    def column(self, name: str) -> str:
        """A column of the source."""
        return self._prefix + quote(self.dialect, name)

    def _operand(self, column: Input, placement: Placement) -> Operand:
        bare, reading = self.column(column.name), self.dialect.readings[column.type]
        exact = reading.exact.format(bare)
        if placement == "stage":
            self._reads.append(self.stages.define(0, column.name, exact, last_read=1))
            return Operand(self._reads[-1].name, self._reads[-1].name)
        if reading.inline is not None:
            return Operand(bare, exact, reading.inline.format(bare), reading.complete)
        if placement == "with":
            self.definitions.append((self.stages.aliases.new(column.name), exact))
            exact = self.definitions[-1][0]
        return Operand(bare, exact)

    def needs_inputs_in(self, stage: int) -> None:
        for read in self._reads:
            read.last_read = max(read.last_read or 0, stage)

    def guard(self) -> str | None:
        """A condition that holds, or raises an error where the engine would misread a row."""
        guarded = [
            pattern.format(self.column(name))
            for name, column in self.facts.inputs.items()
            if (pattern := self.dialect.readings[column.type].guarded)
        ]
        pattern = self.dialect.number_guard
        return pattern.format(", ".join(guarded)) if guarded and pattern else None

    def case(
        self, block: Block, value_of: Callable[[Line], str], margin: int, share: float = 1.0
    ) -> str:
        """`share` is how much of the engine's room for nesting this CASE may take."""
        room = max(int(self.max_nesting * share), 1)
        limit = room if self.facts.nesting > room else None
        return block_case(block, self._conditions, value_of, margin, limit)

    def literal(self, value: Label | float | None) -> str:
        if isinstance(value, float):
            return self.number(value)
        if isinstance(value, bool):
            return self.dialect.booleans[value]
        if isinstance(value, str):
            return self.dialect.text(value)
        return "NULL" if value is None else str(value)

    def kept_apart(self, sql: str, values: Sequence[object]) -> str:
        """An output column whose texts stay distinct in the user's GROUP BY."""
        texts = {value for value in values if isinstance(value, str)}
        folded = {text.lower().rstrip() for text in texts if text.isascii()}
        return sql if len(folded) == len(texts) else self.dialect.distinct_text.format(sql)
