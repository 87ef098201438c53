"""Blocks and look-ups as CASE expressions: flat lists of steps, which a template spells out."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from rulecraft.emit.sql.conditions import Conditions
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.templating import render
from rulecraft.ir import And, Block, Condition, Line
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.walk import walk

# (indentation, condition, value, comment). Without a value a step opens a nested CASE, without
# a condition it is the ELSE, and with neither it is the END.
Step = tuple[str, str, str, str]

INDENT = "  "
_ARMS_PER_LEVEL = 4  # Takes barely more comparisons than halving, and nests half as deep.


def _case(steps: list[Step], subject: str = "") -> str:
    _, condition, value, _ = steps[0]
    return render("sql/case.sql.j2", steps=steps, subject=subject) if condition else value


def flat_case(
    arms: Sequence[tuple[str, str]], otherwise: str, margin: int, subject: str = ""
) -> str:
    """A CASE of (condition, value) arms. With a `subject`, conditions are its values."""
    outer = INDENT * margin
    steps = [(outer + INDENT, test, value, "") for test, value in [*arms, ("", otherwise)]]
    return _case([*steps, (outer, "", "", "")], subject)


def block_case(
    block: Block,
    conditions: Conditions,
    value_of: Callable[[Line], str],
    margin: int,
    max_nesting: int | None,
) -> str:
    """`margin` is the indentation of the line on which the CASE begins.

    A block that would nest past `max_nesting` joins the CASE above, each of its lines repeating
    the condition that led to it.
    """
    heights = {} if max_nesting is None else _heights(block)
    steps: list[Step] = []
    # Lines yet to write, the condition that they share, their depth, and whether they end a CASE.
    stack: list[tuple[Iterator[Line], Condition | None, int, bool]] = [
        (iter(block.lines), None, 1, True)
    ]
    while stack:
        lines, shared, depth, closes = stack[-1]
        indentation = INDENT * (margin + depth)
        for line in lines:
            condition, then = line.condition, line.then
            if shared is not None:
                condition = shared if condition is None else And((shared, condition))
            if not isinstance(then, Block):
                test = "" if condition is None else conditions.sql(condition)
                steps.append((indentation, test, value_of(line), line.name and _comment(line.name)))
                continue
            too_deep = max_nesting is not None and depth + heights[id(then)] > max_nesting
            if condition is None or too_deep or len(then.lines) == 1:
                stack.append((iter(then.lines), condition, depth, False))
            else:
                steps.append((indentation, conditions.sql(condition), "", ""))
                stack.append((iter(then.lines), None, depth + 1, True))
            break
        else:
            stack.pop()
            if closes:
                steps.append((indentation.removeprefix(INDENT), "", "", ""))
    return _case(steps)


def _heights(block: Block) -> dict[int, int]:
    """How many levels of CASE each nested block needs, by its id."""
    heights: dict[int, int] = {}
    for _, line in reversed(list(walk(block))):
        if isinstance(line.then, Block):
            below = max(heights.get(id(inner.then), 0) for inner in line.then.lines)
            heights[id(line.then)] = below + 1
    return heights


def _comment(name: str) -> str:
    # Spark and some drivers look for their placeholders in comments too.
    return spell_name(name).replace("${", "\\u0024{").replace("%", "\\u0025")


def lookup(dialect: Dialect, index: str, values: Sequence[str], kind: type, margin: int) -> str:
    """Item `index` of the values, counted from 1."""
    runs, last = [], 0
    for value, equal in groupby(values):
        last += len(list(equal))
        runs.append((last, value))
    if len(runs) > 2 and kind in dialect.lookups:
        return dialect.lookups[kind].format(items=", ".join(values), index=index)
    arms = _ARMS_PER_LEVEL
    while arms ** (dialect.max_nesting - 1) < len(runs):
        arms += 1
    return _case(list(_search(index, runs, arms, INDENT * margin)))


def _search(index: str, runs: list[tuple[int, str]], arms: int, outer: str) -> Iterator[Step]:
    """Recurses only over the logarithm of the number of runs."""
    inner = outer + INDENT
    size = 1 if len(runs) <= 2 * arms else -(-len(runs) // arms)
    for start in range(0, len(runs), size):
        part, is_last = runs[start : start + size], start + size >= len(runs)
        test = "" if is_last else f"{index} <= {part[-1][0]}"
        if len(part) == 1:
            yield inner, test, part[0][1], ""
        elif is_last:
            yield from _search(index, part, arms, outer)
            return
        else:
            yield inner, test, "", ""
            yield from _search(index, part, arms, inner)
    yield outer, "", "", ""
