"""Where targets may differ: tests on values that pass through `exp`."""

from collections.abc import Iterator

from rulecraft import ir
from rulecraft.ir.expressions import parts_of
from rulecraft.ir.walk import blocks_of, results_of, uses_in, walk

# Targets can differ only for a row this close to a threshold, relative to its size.
TOLERANCE = 1e-12


def inexact_values(executable: ir.Model) -> list[str]:
    """The lets that pass through `exp`, and that a test compares or that are themselves a test."""
    inexact: set[str] = set()
    tested: set[str] = set()
    for let in executable.lets:
        parts = list(_parts_within(let.expression))
        if any(_is_inexact(part, inexact) for part in parts):
            inexact.add(let.name)
        tested.update(_compared(parts))
        steps = [part for part in parts if isinstance(part, ir.Relation) or _rounds(part)]
        if any(_is_inexact(inner, inexact) for step in steps for inner in parts_of(step)):
            tested.add(let.name)
    if inexact:
        for model in (executable, *(use.model for use in uses_in(executable))):
            for block in blocks_of(model):
                tested.update(_compared(list(_parts_of_block(block))))
    return [let.name for let in executable.lets if let.name in inexact and let.name in tested]


def _rounds(part: ir.Expression) -> bool:
    return isinstance(part, ir.Call) and part.function in ("floor", "ceil")


def _is_inexact(part: ir.Expression, inexact: set[str]) -> bool:
    if isinstance(part, ir.Name):
        return part.name in inexact
    return isinstance(part, ir.Call) and part.function == "exp"


def _compared(parts: list[ir.Expression]) -> list[str]:
    return [part.input for part in parts if isinstance(part, ir.Compare | ir.Between | ir.In)]


def _parts_within(expression: ir.Expression) -> Iterator[ir.Expression]:
    if isinstance(expression, ir.Choice):
        yield from _parts_of_block(expression.block)
    elif isinstance(expression, ir.RawScore):
        for member in expression.ensemble.members:
            yield from _parts_of_block(member.block)
    else:
        yield from parts_of(expression)


def _parts_of_block(block: ir.Block) -> Iterator[ir.Expression]:
    for _, line in walk(block):
        if line.condition is not None:
            yield from parts_of(line.condition)
        yield from results_of(line)
