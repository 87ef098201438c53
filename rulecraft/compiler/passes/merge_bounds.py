"""Merge bounds on one input: a small block that retests its opener's input joins its parent.

if x <= 5:                           if 2 < x <= 5 then A
    if x > 2 then A          ->      if x <= 5 then B
    otherwise B
"""

from collections.abc import Mapping

from msgspec.structs import replace

from rulecraft.compiler.passes.chain_blocks import under
from rulecraft.ir import Block, Input, Line, Model
from rulecraft.ir.logic import Test, formula_of
from rulecraft.ir.phrasing import condition_for
from rulecraft.ir.walk import bottom_up, variables_of

# Lifting larger blocks would turn a binary search into a long scan.
_MOST_LINES = 3


def merge_bounds(model: Model) -> Model:
    if not isinstance(model.body, Block):  # Members of an ensemble are run, not read.
        return model
    inputs = variables_of(model)

    def merged(lines: list[Line]) -> list[Line]:
        return [new for line in lines for new in _lifted(line, inputs) or [line]]

    return replace(model, body=bottom_up(model.body, merged))


def _lifted(opener: Line, inputs: Mapping[str, Input]) -> list[Line] | None:
    block = opener.then
    if opener.condition is None or not isinstance(block, Block) or len(block.lines) > _MOST_LINES:
        return None
    outer = formula_of(opener.condition)
    if not isinstance(outer, Test) or any(isinstance(line.then, Block) for line in block.lines):
        return None
    lifted = []
    for line in block.lines:
        condition = opener.condition
        if line.condition is not None:
            inner = formula_of(line.condition)
            if not isinstance(inner, Test) or inner.input != outer.input:
                return None
            condition = condition_for(inputs[outer.input], outer.values & inner.values)
        lifted.append(replace(line, condition=condition))
    return [under(opener, lifted[0]), *lifted[1:]]
