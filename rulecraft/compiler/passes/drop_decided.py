"""Drop the tests, and parts of tests, that the path to them has already decided."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from rulecraft.ir import Block, Input, Line, Model
from rulecraft.ir.logic import Test
from rulecraft.ir.paths import walk_paths
from rulecraft.ir.phrasing import condition_for, within
from rulecraft.ir.values import EVERYTHING
from rulecraft.ir.walk import assemble, map_blocks, variables_of


def drop_decided(model: Model) -> Model:
    inputs = variables_of(model)
    return map_blocks(model, lambda block: _undecided(block, inputs))


def _undecided(block: Block, inputs: Mapping[str, Input]) -> Block:
    lines = list(_reachable_lines(block, inputs))
    return assemble(lines) if lines else block


def _reachable_lines(block: Block, inputs: Mapping[str, Input]) -> Iterator[tuple[int, Line]]:
    dead_below: int | None = None  # Lines deeper than this belong to a dropped line.
    closed: set[int] = set()  # The depths whose open block has had its `otherwise`.
    for depth, line, formula, possible in walk_paths(block):
        if dead_below is not None and depth > dead_below:
            continue
        dead_below = depth
        if depth in closed:
            continue
        if isinstance(formula, Test):
            values, known = formula.values, possible.get(formula.input, EVERYTHING)
            if not values & known:
                continue
            if known <= values:
                line = replace(line, condition=None)
            elif known is not EVERYTHING and (simpler := within(values, known)) != values:
                line = replace(line, condition=condition_for(inputs[formula.input], simpler))
        dead_below = None
        closed.discard(depth + 1)
        if line.condition is None:
            closed.add(depth)
        yield depth, line
