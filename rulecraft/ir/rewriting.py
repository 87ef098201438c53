"""Changing every expression in a block or a model."""

from collections.abc import Callable

from msgspec.structs import replace

from rulecraft.ir.expressions import as_condition, rewritten
from rulecraft.ir.nodes import Block, Calculation, Expression, Line, Model
from rulecraft.ir.walk import assemble, map_blocks, walk

Change = Callable[[Expression], Expression]


def map_lines(block: Block, change: Callable[[Line], Line]) -> Block:
    """The block with `change` applied to each line, in reading order. It keeps its shape."""
    return assemble((depth, change(line)) for depth, line in walk(block))


def with_results(line: Line, change: Change) -> Line:
    """The rule with `change` applied to each expression of its outcome and outputs."""
    if line.outputs:
        line = replace(line, outputs=tuple((name, change(each)) for name, each in line.outputs))
    if isinstance(line.then, Calculation):
        value, probabilities = line.then.value, tuple(map(change, line.then.probabilities))
        value = value if isinstance(value, str | int) else change(value)
        line = replace(line, then=Calculation(value, probabilities))
    return line


def map_expressions(model: Model, change: Change) -> Model:
    """Apply `change` to each part of each condition, let and result. Validate the result again."""

    def whole(expression: Expression) -> Expression:
        return rewritten(expression, change)

    def changed(line: Line) -> Line:
        if line.condition is not None:
            line = replace(line, condition=as_condition(whole(line.condition)))
        return with_results(line, whole)

    lets = tuple(replace(let, expression=whole(let.expression)) for let in model.lets)
    return map_blocks(replace(model, lets=lets), lambda block: map_lines(block, changed))
