"""One line per rule, which carries its whole path."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from rulecraft.compiler.passes.chain_blocks import under
from rulecraft.ir import Block, Condition, Ensemble, Input, Line, Model
from rulecraft.ir.paths import is_tree, narrowed, walk_paths
from rulecraft.ir.phrasing import condition_for, conjunction
from rulecraft.ir.values import EVERYTHING
from rulecraft.ir.walk import map_blocks, rules_in, variables_of


def flatten_rules(model: Model) -> Model:
    """The rules of a tree exclude each other, so each stands alone. Others keep their order."""
    inputs = variables_of(model)

    def flattened(block: Block) -> Block:
        lines = list(_flat_lines(block, inputs))
        if isinstance(model.body, Ensemble):  # A member must visibly take every row.
            lines[-1] = replace(lines[-1], condition=None)
        return Block(tuple(lines))

    return map_blocks(model, flattened)


def _flat_lines(block: Block, inputs: Mapping[str, Input]) -> Iterator[Line]:
    self_contained = is_tree(block)
    *_, last_rule = rules_in(block)
    enclosing: list[Condition | None] = []
    openers: list[Line] = []
    for depth, line, formula, possible in walk_paths(block):
        enclosing[depth:] = [line.condition]
        if isinstance(line.then, Block):
            openers.append(line)
            continue
        is_last = line is last_rule
        while openers:
            line = under(openers.pop(), line)
        if self_contained:
            region = narrowed(possible, formula).items()
            parts = [
                condition_for(inputs[n], values) for n, values in region if values != EVERYTHING
            ]
        else:
            parts = [condition for condition in enclosing if condition is not None]
        if not parts and not is_last:
            # It takes every row, but `otherwise` could not stand above the dead lines that follow.
            name = next(iter(inputs))
            parts = [condition_for(inputs[name], EVERYTHING)]
        yield replace(line, condition=conjunction(parts) if parts else None)
