"""What the path to a line has settled about each input."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rulecraft.ir.logic import AllOf, Formula, Test, formula_of, negation
from rulecraft.ir.nodes import Block, Line
from rulecraft.ir.values import LONGEST_LIST, NOTHING, ValueSet, left_in_turn, union
from rulecraft.ir.walk import nested_blocks

# The values that each input can still have. An input that is not listed can have any.
Possible = dict[str, ValueSet]
# A line, its formula, what is possible for the rows that arrive at it, and whether later lines
# can tell from what is possible for them that a row has failed this one.
Arrival = tuple[Line, Formula | None, Possible, bool]

# Past this many lines and values, repeating a table's values for each other line costs too much.
_LARGE_TABLE = 500


def walk_paths(block: Block) -> Iterator[tuple[int, Line, Formula | None, Possible]]:
    """`walk`, with each line's formula and what is possible for the rows that arrive at it.

    In a tree, that and the formula give exactly the rows that take the line. Failing `a and b`
    settles neither input, so elsewhere they may be too many. Inputs are listed in the order in
    which the path first tests them.
    """
    stack = [arrivals(block.lines, {})]
    while stack:
        for line, formula, possible, _ in stack[-1]:
            yield len(stack) - 1, line, formula, possible
            if isinstance(line.then, Block):
                stack.append(arrivals(line.then.lines, narrowed(possible, formula)))
                break
        else:
            stack.pop()


def arrivals(lines: Sequence[Line], possible: Possible) -> Iterator[Arrival]:
    """The lines of one block, for rows that enter it with `possible`."""
    formulas = [None if line.condition is None else formula_of(line.condition) for line in lines]
    tabled = _tabled(formulas) if len(lines) > LONGEST_LIST else {}
    for at, formula in enumerate(formulas):
        if at in tabled:
            left, is_last, is_unbroken = tabled[at]
            if not is_last:
                yield lines[at], formula, narrowed(possible, left), is_unbroken
                continue
            possible = narrowed(possible, left)
        yield lines[at], formula, possible, isinstance(formula, Test)
        if formula is not None:
            possible = narrowed(possible, negation(formula))


def _tabled(formulas: Sequence[Formula | None]) -> dict[int, tuple[Test, bool, bool]]:
    """For each line of a look-up table: what is left for it, whether it is the table's last, and
    whether the table has no other lines in between."""
    tabled = {}
    for name, table in _tables(formulas).items():
        last, sets = max(table), list(table.values())
        is_unbroken = last - min(table) < len(table)
        if len(sets) > LONGEST_LIST and (is_unbroken or _is_large(sets)):
            for at, left in zip(table, left_in_turn(sets), strict=True):
                tabled[at] = Test(name, left), at == last, is_unbroken
    return tabled


def _tables(formulas: Iterable[Formula | None]) -> dict[str, dict[int, ValueSet]]:
    tables: dict[str, dict[int, ValueSet]] = defaultdict(dict)
    for at, formula in enumerate(formulas):
        if isinstance(formula, Test):
            tables[formula.input][at] = formula.values
    return tables


def _is_large(sets: list[ValueSet]) -> bool:
    whole = union(sets) if len(sets) > _LARGE_TABLE else NOTHING
    return len(whole.cuts) + len(whole.texts) > _LARGE_TABLE


def narrowed(possible: Possible, formula: Formula | None) -> Possible:
    """What stays possible where the formula holds, as far as single inputs can say it."""
    result = possible.copy()
    for part in formula.parts if isinstance(formula, AllOf) else (formula,):
        if isinstance(part, Test):
            known = result.get(part.input)
            result[part.input] = part.values if known is None else known & part.values
    return result


def is_tree(block: Block) -> bool:
    """Whether each line tests a single input, so that a rule can say exactly which rows it takes.

    A large look-up table among other tests makes a list, not a tree, unless few lines follow it.
    """
    for each in nested_blocks(block):
        formulas = [formula_of(line.condition) for line in each.lines if line.condition is not None]
        if not all(isinstance(formula, Test) for formula in formulas):
            return False
        for table in _tables(formulas).values() if len(formulas) > _LARGE_TABLE else ():
            stands_alone = (
                max(table) - min(table) < len(table) and len(formulas) - max(table) <= _LARGE_TABLE
            )
            if not stands_alone and _is_large(list(table.values())):
                return False
    return True
