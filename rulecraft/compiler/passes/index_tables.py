"""Give a long look-up table an index, so that a row need not try every line.

if zip = "001" then A                if zip in ("001", "002"):
if zip = "002" then B        ->          if zip = "001" then A
if zip = "003" then C                    otherwise B
…                                    …
"""

import math
from collections.abc import Mapping
from itertools import groupby

from msgspec.structs import replace

from rulecraft.compiler.passes.chain_blocks import chained
from rulecraft.ir import Block, Input, Line, Model, Or
from rulecraft.ir.logic import Test, any_of, formula_of, run_key
from rulecraft.ir.phrasing import condition_for
from rulecraft.ir.walk import bottom_up, map_blocks, nested_blocks, variables_of

# Up to here, a table is about as quick as it is, and keeps its author's shape.
_SHORT_TABLE = 64
# Ranges that do not join up take a comparison each, so their union would save nothing.
_MOST_PARTS = 3


def index_tables(model: Model) -> Model:
    inputs = variables_of(model)

    def indexed(lines: list[Line]) -> list[Line]:
        if len(lines) <= _SHORT_TABLE:
            return lines
        return [line for _, run in groupby(lines, run_key) for line in _grouped(list(run), inputs)]

    def whole(block: Block) -> Block:
        is_short = all(len(each.lines) <= _SHORT_TABLE for each in nested_blocks(block))
        return block if is_short else bottom_up(block, indexed)

    return map_blocks(model, whole)


def _grouped(run: list[Line], inputs: Mapping[str, Input]) -> list[Line]:
    """One level only: each list costs a SQL engine a hash table, and repeats the values."""
    if len(run) <= _SHORT_TABLE:
        return run
    lines, size = [], math.isqrt(len(run))
    for start in range(0, len(run), size):
        *earlier, last = group = run[start : start + size]
        either = any_of(formula_of(line.condition) for line in group if line.condition is not None)
        assert isinstance(either, Test)
        condition = condition_for(inputs[either.input], either.values)
        if earlier and not (isinstance(condition, Or) and len(condition.parts) > _MOST_PARTS):
            inside = chained([*earlier, replace(last, condition=None)])
            lines.append(Line(condition, Block(tuple(inside))))
        else:
            lines += group
    return lines
