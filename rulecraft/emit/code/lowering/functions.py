"""Collects a program's functions and tables, and keeps each function within a size.

Size is counted in operations and statements. Compilers have limits on one function: javac refuses
64 KB, HotSpot does not optimise past 8,000 bytes, and most take more than linear time.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from rulecraft.emit.code.program import (
    Constant,
    Expression,
    Function,
    FunctionKind,
    Operation,
    Step,
    Table,
    TableKind,
    Type,
    Variable,
    is_computed,
)
from rulecraft.ir import Block, Condition, Line
from rulecraft.ir.walk import walk

# These are well within the nesting that any of the languages and their linters take.
_LARGEST_EXPRESSION = 48
_DEEPEST_BLOCK = 32
_END, _ELSE = Step("end"), Step("else")


class Code(Struct, gc=False):
    steps: list[Step]
    size: int
    depth: int = 0


class Frame(NamedTuple):
    """The kind of function that steps stand in, which is also the kind that they are moved to."""

    kind: FunctionKind
    type: Type = "number"
    n_scores: int = 0

    @property
    def returns(self) -> bool:
        return self.kind in ("rules", "value")


def size_of(expression: Expression | None) -> int:
    if isinstance(expression, Operation):
        return expression.size
    is_test = expression is not None and expression.type == "truth"
    return 1 if is_test or isinstance(expression, Function) else 0


def code_of(*steps: Step) -> Code:
    size = 0
    for step in steps:
        size += 1 + size_of(step.value)
        if step.rule is not None:
            size += len(step.rule.outputs) + sum(map(is_computed, step.rule.probabilities))
    return Code(list(steps), size)


class Functions:
    def __init__(self, largest: int | None) -> None:
        """With no `largest` size, nothing is ever moved to a function of its own."""
        self.is_bounded = largest is not None
        self._largest = largest or sys.maxsize
        self._deepest = _DEEPEST_BLOCK if largest else sys.maxsize
        self._counts: Counter[str] = Counter()
        self.functions: list[Function] = []
        self.tables: dict[tuple[TableKind, tuple[float | str | None, ...]], Table] = {}
        self.operations: set[str] = set()

    def new_name(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"

    def table(self, stem: str, kind: TableKind, values: Iterable[float | str | None]) -> Table:
        key = kind, tuple(values)
        if key not in self.tables:
            self.tables[key] = Table(self.new_name(stem), *key)
        return self.tables[key]

    def operation(self, name: str, kind: Type, *operands: Expression) -> Expression:
        self.operations.add(name)
        result = Operation(name, operands, kind, 1 + sum(map(size_of, operands)))
        if self.is_bounded and result.size > _LARGEST_EXPRESSION:
            return self.function(Frame("value", kind), [Step("return", result)])
        return result

    def comparison(self, sign: str, subject: Expression, bound: Constant) -> Operation:
        """A short cut for the commonest operation, whose size is known."""
        self.operations.add(sign)
        return Operation(sign, (subject, bound), "truth")

    def joined(self, name: str, parts: list[Expression]) -> Expression:
        """`and` or `or` of any number of parts. A long run is tried a group at a time."""
        while self.is_bounded and len(groups := _grouped(parts)) > 1:
            joined = [self.joined(name, group) for group in groups]
            frame = Frame("value", "truth")
            parts = [self.function(frame, [Step("return", each)]) for each in joined]
        return parts[0] if len(parts) == 1 else self.operation(name, "truth", *parts)

    def function(
        self, frame: Frame, steps: Sequence[Step], calls: Sequence[Function] = ()
    ) -> Function:
        """`calls` are further functions that the template calls from this one."""
        variables = _variables_in(steps, calls)
        name = self.new_name(frame.kind)
        function = Function(name, frame.kind, tuple(steps), variables, frame.type, frame.n_scores)
        self.functions.append(function)
        return function

    def batches(self, pieces: Iterable[Code]) -> list[list[Step]]:
        """The pieces in order, joined into runs that each fit a function."""
        batches: list[list[Step]] = []
        size = 0
        for piece in pieces:
            if not batches or size + piece.size > self._largest:
                batches.append([])
                size = 0
            batches[-1] += piece.steps
            size += piece.size
        return batches

    def sequence(self, frame: Frame, pieces: Iterable[Code]) -> list[Step]:
        """The pieces in order: in line if they fit one function, or else as calls."""
        while len(batches := self.batches(pieces)) > 1:
            pieces = [self._moved(frame, steps) for steps in batches]
        return batches[0] if batches else []

    def block(
        self,
        frame: Frame,
        block: Block,
        test: Callable[[Condition], Expression],
        leaf: Callable[[Line], Code],
    ) -> Code:
        """A block as `if` statements. The parts that would make it too large become functions."""
        # For each open block: the test that opens it, and its lines so far.
        levels: list[tuple[Expression | None, list[tuple[Expression | None, Code]]]] = [(None, [])]

        def close_to(depth: int) -> None:
            while len(levels) > depth + 1:
                opener, arms = levels.pop()
                levels[-1][1].append((opener, self._chain(frame, arms)))

        for depth, line in walk(block):
            if len(levels) > depth + 1:
                close_to(depth)
            condition = None if line.condition is None else test(line.condition)
            if isinstance(line.then, Block):
                levels.append((condition, []))
            else:
                levels[-1][1].append((condition, leaf(line)))
        close_to(0)
        return self._chain(frame, levels[0][1])

    def _chain(self, frame: Frame, arms: list[tuple[Expression | None, Code]]) -> Code:
        """Works from the last arm up, so that a long tail can be moved to a function."""
        tail: list[tuple[Expression | None, Code]] = []
        size, depth, largest_arm = 0, 0, self._largest * 3 // 4
        for condition, body in reversed(arms):
            if body.size > largest_arm or body.depth >= self._deepest:
                body = self._moved(frame, body.steps)
            added = body.size + size_of(condition)
            if size + added > self._largest and tail:
                rest = self._moved(frame, _as_steps(tail[::-1], frame.returns))
                tail, size = [(None, rest)], rest.size
            tail.append((condition, body))
            size += added
            if body.depth > depth:
                depth = body.depth
        return Code(_as_steps(tail[::-1], frame.returns), size, depth + 1)

    def _moved(self, frame: Frame, steps: list[Step]) -> Code:
        return code_of(Step("return" if frame.returns else "run", self.function(frame, steps)))


def _as_steps(arms: list[tuple[Expression | None, Code]], returns: bool) -> list[Step]:
    """Arms that return need no `else`, and so their chains have no depth."""
    steps: list[Step] = []
    for condition, body in arms:
        if condition is not None and returns:
            steps += [Step("if", condition), *body.steps, _END]
        elif condition is not None:
            steps += [Step("else_if" if steps else "if", condition), *body.steps]
        elif returns or len(arms) == 1:
            return steps + body.steps
        elif body.steps:
            steps += [_ELSE, *body.steps]
    return [*steps, _END]


def _grouped(parts: list[Expression]) -> list[list[Expression]]:
    groups: list[list[Expression]] = [[]]
    size = 1
    for part in parts:
        weight = size_of(part)
        if groups[-1] and size + weight > _LARGEST_EXPRESSION:
            groups.append([])
            size = 1
        groups[-1].append(part)
        size += weight
    return groups


def _variables_in(steps: Sequence[Step], calls: Sequence[Function]) -> tuple[Variable, ...]:
    pending: list[Expression | None] = [*calls, *(step.value for step in steps)]
    for rule in [step.rule for step in steps if step.rule is not None]:
        pending += [rule.value, rule.layer, *rule.probabilities, *rule.outputs]
    found: set[Variable] = set()
    for expression in pending:  # The list grows while it is read.
        if type(expression) is Operation:
            pending += expression.operands
        elif type(expression) is Variable:
            found.add(expression)
        elif type(expression) is Function:
            found.update(expression.variables)
    return tuple(sorted(found, key=lambda variable: (variable.name, variable.is_input)))
