"""An ensemble's members as binary trees over columns of doubles, from which tables are made.

Whatever a member tests becomes a column in which NaN is missing: a boolean is 0 or 1, a text is
its position among the tested texts or else -1, and a test of several inputs is computed first.
"""

import math
from typing import NamedTuple

from rulecraft import ir
from rulecraft.emit.code.lowering.expressions import Expressions, as_number
from rulecraft.emit.code.lowering.functions import Frame, Functions, code_of
from rulecraft.emit.code.program import Constant, Expression, Function, Step
from rulecraft.ir.logic import Test, formula_of
from rulecraft.ir.values import ValueSet, value_at
from rulecraft.ir.walk import walk

_TRUE = ValueSet.of([True])


class Split(NamedTuple):
    """Leaves are numbered in reading order. The test leads to those from `first` up to `middle`
    if it holds, and otherwise to those from `middle` up to `end`.

    It gives `holds_lowest` up to the first cut, and the answer flips just above each cut.
    """

    column: int
    cuts: tuple[float, ...]
    holds_lowest: bool
    holds_missing: bool
    first: int
    middle: int
    end: int


class Tree(NamedTuple):
    """`splits` has parents first, and the side where a test holds before the other."""

    output: int
    splits: list[Split]
    leaves: list[tuple[float, ...]]


class Columns:
    def __init__(self, expressions: Expressions, functions: Functions) -> None:
        self._expressions = expressions
        self._functions = functions
        # By a variable's name, or by a condition on several.
        self._numbers: dict[str | ir.Condition, int] = {}
        self._positions: dict[str, dict[str, int]] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def trees(self, ensemble: ir.Ensemble) -> list[Tree]:
        tests: dict[ir.Condition, tuple[str | ir.Condition, ValueSet]] = {}
        texts: dict[str, set[str]] = {}
        for member in ensemble.members:
            for _, line in walk(member.block):
                if line.condition is None or line.condition in tests:
                    continue
                if isinstance(formula := formula_of(line.condition), Test):
                    tests[line.condition] = formula.input, formula.values
                    texts.setdefault(formula.input, set()).update(formula.values.texts)
                else:
                    tests[line.condition] = line.condition, _TRUE
        for name, tested in texts.items():
            self._positions[name] = {text: at for at, text in enumerate(sorted(tested))}
        splits = {condition: self._split(*test) for condition, test in tests.items()}
        return [_tree(member, splits) for member in ensemble.members]

    def _split(self, source: str | ir.Condition, values: ValueSet) -> Split:
        column, cuts = self._numbers.setdefault(source, len(self._numbers)), values.cuts
        if isinstance(source, str) and values.texts:
            edges: set[float] = set()
            for text in values.texts:  # Neighbouring positions share an edge, which cancels.
                position = self._positions[source][text]
                edges ^= {position - 1.0, float(position)}
            cuts = tuple(sorted(edges))
        elif isinstance(source, str) and self._expressions.variables[source].type == "date":
            cuts = tuple(as_number(value_at(cut, "date")) for cut in cuts)
        return Split(column, cuts or (math.inf,), values.base, values.missing, 0, 0, 0)

    def fillers(self) -> tuple[Function, ...]:
        """The functions that put a row's values in the columns."""
        operation = self._functions.operation
        pieces = []
        for source, number in self._numbers.items():
            column = operation("column", "number", Constant(number, "integer"))
            pieces.append(code_of(Step("assign", self._as_number(source), column)))
        batches = self._functions.batches(pieces)
        return tuple(self._functions.function(Frame("columns"), steps) for steps in batches)

    def _as_number(self, source: str | ir.Condition) -> Expression:
        operation, expressions = self._functions.operation, self._expressions
        value = (
            expressions.variables[source] if isinstance(source, str) else expressions.test(source)
        )
        if value.type == "text":
            # A table cannot be empty, and a text that no split lists does no harm.
            texts = list(self._positions[str(source)]) or [""]
            table = self._functions.table("levels", "text_positions", texts)
            return operation("text_number", "number", value, table)
        if value.type == "truth":
            one, zero = Constant(1.0, "number"), Constant(0.0, "number")
            return operation("choose", "number", value, one, zero)
        return operation("boolean_number", "number", value) if value.type == "boolean" else value


def _tree(member: ir.Member, tests: dict[ir.Condition, Split]) -> Tree:
    leaves: list[tuple[float, ...]] = []
    splits: list[tuple[Split, list[int]]] = []
    # For each open block, the growing `first, middle, end` of each of its tests.
    levels: list[list[list[int]]] = []

    def close_to(n_levels: int) -> None:
        while len(levels) > n_levels:
            for bounds in levels.pop():
                bounds.append(len(leaves))

    for depth, line in walk(member.block):
        close_to(depth + 1)
        if len(levels) == depth:
            levels.append([])
        else:
            levels[-1][-1].append(len(leaves))
        if line.condition is not None:
            levels[-1].append([len(leaves)])
            splits.append((tests[line.condition], levels[-1][-1]))
        if isinstance(line.then, ir.Score):
            leaves.append(line.then.values)
    close_to(0)
    return Tree(member.output, [Split._make((*test[:4], *span)) for test, span in splits], leaves)
