"""The state of one statement while it is written: its inputs, its stages and its literals."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from rulecraft.emit.sql.cases import case_of
from rulecraft.emit.sql.conditions import Conditions
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.names import Aliases, quote
from rulecraft.emit.sql.operands import Operands, Placement
from rulecraft.emit.sql.splits import tree_of
from rulecraft.emit.sql.stages import Stages
from rulecraft.emit.sql.survey import Survey
from rulecraft.emit.sql.trees import Order, tree_steps
from rulecraft.ir import Block, Label, Line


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
        self.dialect = dialect
        self.facts = facts
        self.number = cache(dialect.number)
        self.stages = Stages(Aliases(dialect, [*facts.inputs, *taken]))
        self.source = self.stages.aliases.source()
        prefix = f"{self.source}." if dialect.qualifies else ""
        if table is not None:
            prefix = table and f"{quote(dialect, table)}."
        self.operands = Operands(dialect, facts, placement, self.stages, prefix)
        self.first_stage = int(self.operands.is_staged)  # The first in which a tree can stand.
        self._conditions = Conditions(dialect, facts, self.operands)
        # Parentheses in conditions use up the same parser stack as nested CASEs.
        self._room = dialect.max_nesting - facts.condition_depth // 3
        self._order: Order = "as written"
        if facts.is_large:
            self._order = "rarer first" if self.operands.is_staged else "lower first"

    def case(
        self, block: Block, value_of: Callable[[Line], str], margin: int, share: float = 1.0
    ) -> str:
        """`share` is how much of the engine's room for nesting this CASE may take."""
        room = max(int(self._room * share), 1)
        tree = tree_of(block, self.facts.formulas, search=self.facts.is_large)
        return case_of(tree_steps(tree, self._conditions.sql, value_of, margin, room, self._order))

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
