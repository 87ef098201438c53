"""The state of one statement while it is written: its inputs, its stages and its literals."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache

from rulecraft.emit.sql.cases import case_of
from rulecraft.emit.sql.conditions import Conditions, joined
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.names import Aliases
from rulecraft.emit.sql.operands import Operands
from rulecraft.emit.sql.splits import Tree, cut_up, n_comparisons, tree_of
from rulecraft.emit.sql.stages import STAGE_MARGIN, Role, Stages
from rulecraft.emit.sql.survey import Survey
from rulecraft.emit.sql.trees import Order, turned_steps, written_steps
from rulecraft.ir import NO_DECISION, Block, Condition, InputType, Label, Line, Value
from rulecraft.ir.walk import walk

# Rules that nest this much deeper than the engine parses would repeat too many conditions.
_MOST_REPEATED = 16
# What it takes of that room to write these out inside a condition.
_NESTING_OF_READINGS, _NESTING_OF_LETS = 4, 2


class Writer:
    """`sources` has the name and the SQL of each input's column.

    With `is_copied`, the statement will have no stages.
    """

    def __init__(
        self,
        dialect: Dialect,
        facts: Survey,
        aliases: Aliases,
        sources: Mapping[str, tuple[str, str]],
        is_copied: bool = False,
    ) -> None:
        self.dialect = dialect
        self.facts = facts
        self.aliases = aliases
        self.is_copied = is_copied
        self.number = cache(dialect.number)
        self.stages = Stages()
        self.operands = Operands(dialect, facts, self.stages, aliases, sources, is_copied)
        self.conditions = Conditions(dialect, facts, self.operands)
        self.scores: dict[int, list[str]] = {}  # Of each ensemble written so far, by its id.
        # Parentheses in conditions use up the same parser stack as nested CASEs.
        self._room = dialect.max_nesting - facts.condition_depth // 3
        if is_copied:
            self._room -= _NESTING_OF_READINGS
        if facts.model.lets:
            self._room -= _NESTING_OF_LETS
        self._order: Order = "rarer first" if self.operands.are_read_once else "lower first"

    def define(self, stem: str, sql: str, role: Role, after: str = "") -> str:
        """A reference to a new column, which is computed once for each row."""
        return self.stages.define(self.aliases.new(stem), sql, role, after=after)

    def case(
        self, block: Block, value_of: Callable[[Line], str], margin: int, share: float = 1.0
    ) -> str:
        """`share` is how much of the engine's room for nesting this CASE may take."""
        room = max(int(self._room * share), 1)
        if self._stays_as_written(block, room):
            return case_of(written_steps(block, self._all_of, value_of, margin, room))
        parts: dict[int, tuple[Line, str]] = {}

        def leaf_value(line: Line) -> str:
            return parts[id(line)][1] if id(line) in parts else value_of(line)

        def turned(tree: Tree, margin: int) -> str:
            quickest = self.conditions.quickest
            return case_of(turned_steps(tree, quickest, leaf_value, margin, room, self._order))

        def stand_in(subtree: Tree) -> Line:
            leaf = Line(None, NO_DECISION)
            column = self.define("subtree", turned(subtree, STAGE_MARGIN), "trees")
            parts[id(leaf)] = leaf, self.dialect.unmerged.format(column)
            return leaf

        tree, limit = tree_of(block, self.facts.formulas), self.dialect.max_tests
        return turned(tree if limit is None else cut_up(tree, limit, stand_in), margin)

    def size_of(self, block: Block) -> int:
        """The number of comparisons in the block."""
        conditions = (line.condition for _, line in walk(block) if line.condition is not None)
        return sum(n_comparisons(self.facts.formulas[condition]) for condition in conditions)

    def _stays_as_written(self, block: Block, room: int) -> bool:
        if id(block) in self.facts.large:
            return False
        limit = self.dialect.max_tests
        fits = limit is None or self.size_of(block) <= 2 * limit
        return fits and all(depth < room + _MOST_REPEATED for depth, _ in walk(block))

    def _all_of(self, conditions: Sequence[Condition]) -> str:
        return joined("AND", [self.conditions.as_written(each) for each in conditions]).sql

    def literal(self, value: Label | Value | None) -> str:
        """A constant for a result column."""
        if isinstance(value, float):
            return self.number(value)
        if isinstance(value, bool):
            return self.dialect.booleans[value]
        if isinstance(value, str):
            return self.dialect.text(value)
        if isinstance(value, date):
            return self._as_result(self.dialect.date.format(value), "date")
        return "NULL" if value is None else str(value)

    def result(self, name: str) -> str:
        """An input or a let, for a result column."""
        return self._as_result(self.operands.value(name), self.facts.variables[name].type)

    def _as_result(self, sql: str, kind: InputType) -> str:
        return self.dialect.operators.results.get(kind, "{}").format(sql)

    def null(self, kind: InputType) -> str:
        return self.dialect.null.format(self.dialect.types[kind])

    def kept_apart(self, sql: str, values: Sequence[object]) -> str:
        """An output column whose texts stay distinct in the user's GROUP BY."""
        texts = {value for value in values if isinstance(value, str)}
        folded = {text.lower().rstrip() for text in texts if text.isascii()}
        return sql if len(folded) == len(texts) else self.dialect.distinct_text.format(sql)
