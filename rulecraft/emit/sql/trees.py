"""A block as the steps of one CASE: as it is written, or turned to suit the engine."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from rulecraft.emit.sql.cases import INDENT, Step
from rulecraft.emit.sql.literals import comment
from rulecraft.emit.sql.splits import Split, Tree, nesting_of, weight_of
from rulecraft.ir import Block, Condition, Line
from rulecraft.ir.logic import Formula, Test, all_of, negation
from rulecraft.ir.spelling import spell_name

# Which side of a test goes in its THEN, where missing values leave the choice open. Row engines
# predict their branches best if every test has one operator, and most tests fail. Staged inputs
# allow both, since `x > 1` can be `minus_x < -1`.
Order = Literal["lower first", "rarer first"]

# What is left to write: a tree (None for an END), how deep it stands, a condition that each of its
# arms must repeat, and the inputs that are known not to be missing.
_Pending = tuple[Tree | None, int, Formula | None, frozenset[str]]


def written_steps(
    block: Block,
    sql_of: Callable[[Sequence[Condition]], str],
    value_of: Callable[[Line], str],
    margin: int,
    room: int,
) -> list[Step]:
    """The lines in their order. `margin` is the indentation of the line on which the CASE begins.

    It nests at most `room` deep. The lines of a deeper block join the CASE above, each repeating
    the conditions that led to it.
    """
    steps: list[Step] = []
    # For each open block: its lines, its depth, the conditions to repeat, and if it needs an END.
    stack: list[tuple[Iterator[Line], int, tuple[Condition, ...], bool]] = []
    stack.append((iter(block.lines), 1, (), True))
    while stack:
        lines, depth, shared, is_case = stack[-1]
        indentation, line = INDENT * (margin + depth), next(lines, None)
        if line is None:
            stack.pop()
            steps += [(INDENT * (margin + depth - 1), "", "", "")] if is_case else []
            continue
        conditions = shared if line.condition is None else (*shared, line.condition)
        if not isinstance(line.then, Block):
            test = sql_of(conditions) if conditions else ""
            steps.append((indentation, test, value_of(line), rule_comment(line)))
        elif line.condition is not None and depth < room and len(line.then.lines) > 1:
            steps.append((indentation, sql_of(conditions), "", ""))
            stack.append((iter(line.then.lines), depth + 1, (), True))
        else:
            stack.append((iter(line.then.lines), depth, conditions, False))
    return steps


def turned_steps(
    root: Tree,
    sql_of: Callable[[Formula], str],
    value_of: Callable[[Line], str],
    margin: int,
    room: int,
    order: Order,
) -> list[Step]:
    """Like `written_steps`, but either side of a test may come first."""
    steps: list[Step] = []
    stack: list[_Pending] = [(None, 0, None, frozenset()), (root, 1, None, frozenset())]
    while stack:
        tree, depth, shared, present = stack.pop()
        indentation = INDENT * (margin + depth)
        if tree is None:
            steps.append((indentation, "", "", ""))
        elif isinstance(tree, Line):
            test = "" if shared is None else sql_of(shared)
            steps.append((indentation, test, value_of(tree), rule_comment(tree)))
        else:
            formula, yes, no = _turned(tree, room - depth, present, order)
            if_yes, if_no = _known(formula, present)
            stack.append((no, depth, shared, if_no))
            if shared is not None:
                formula = all_of((shared, formula))
            if 0 < nesting_of(yes) <= room - depth:
                steps.append((indentation, sql_of(formula), "", ""))
                stack += (None, depth, None, present), (yes, depth + 1, None, if_yes)
            else:
                stack.append((yes, depth, formula, if_yes))
    return steps


def _turned(
    split: Split, room: int, present: frozenset[str], order: Order
) -> tuple[Formula, Tree, Tree]:
    formula, yes, no = split.formula, split.yes, split.no
    turn = is_present = False
    if isinstance(formula, Test):
        is_present = formula.input in present and bool(formula.values.cuts)
        if not is_present:  # It takes one comparison if missing values fall through to the ELSE.
            turn = formula.values.missing
        elif order == "lower first":
            turn = not formula.values.base
        else:
            turn = weight_of(yes) > weight_of(no)
    if nesting_of(no if turn else yes) > room:
        turn = nesting_of(no) < nesting_of(yes)
    if turn:
        formula, yes, no = negation(formula), no, yes
    if is_present and isinstance(formula, Test) and formula.values.missing:
        formula = Test(formula.input, formula.values.with_missing(False))
    return formula, yes, no


def _known(formula: Formula, present: frozenset[str]) -> tuple[frozenset[str], frozenset[str]]:
    """The inputs that are not missing where a test holds, and where it fails."""
    if not isinstance(formula, Test) or formula.input in present:
        return present, present
    more = present | {formula.input}
    return (present, more) if formula.values.missing else (more, present)


def rule_comment(rule: Line) -> str:
    return comment(spell_name(rule.name)) if rule.name else ""
