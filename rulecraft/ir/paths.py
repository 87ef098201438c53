"""What the path to a line has settled about each input."""

from collections.abc import Iterator

from rulecraft.ir.logic import AllOf, Formula, Test, formula_of, negation
from rulecraft.ir.nodes import Block, Line
from rulecraft.ir.values import ValueSet
from rulecraft.ir.walk import walk

# The values that each input can still have. An input that is not listed can have any.
Possible = dict[str, ValueSet]


def walk_paths(
    block: Block, start: Possible | None = None
) -> Iterator[tuple[int, Line, Formula | None, Possible]]:
    """`walk`, with each line's formula and what is possible for the rows that arrive at it.

    That is exact in a tree. Failing `a and b` settles neither input, so elsewhere it may be too
    wide. Inputs are listed in the order in which the path first tests them.
    """
    arriving: list[Possible] = [start or {}]
    for depth, line in walk(block):
        del arriving[depth + 1 :]
        possible = arriving[depth]
        formula = None if line.condition is None else formula_of(line.condition)
        yield depth, line, formula, possible
        if formula is not None:
            arriving[depth] = narrowed(possible, negation(formula))
        if isinstance(line.then, Block):
            arriving.append(narrowed(possible, formula))


def narrowed(possible: Possible, formula: Formula | None) -> Possible:
    """What stays possible where the formula holds, as far as single inputs can say it."""
    result = possible.copy()
    for part in formula.parts if isinstance(formula, AllOf) else (formula,):
        if isinstance(part, Test):
            known = result.get(part.input)
            result[part.input] = part.values if known is None else known & part.values
    return result


def is_tree(block: Block) -> bool:
    """Whether each line tests a single input."""
    return all(
        line.condition is None or isinstance(formula_of(line.condition), Test)
        for _, line in walk(block)
    )
