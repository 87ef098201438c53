"""A tree as the steps of one CASE, with each test turned the way that suits the engine."""

from collections.abc import Callable
from typing import Literal

from rulecraft.emit.sql.cases import INDENT, Step
from rulecraft.emit.sql.splits import Split, Tree, nesting_of, weight_of
from rulecraft.ir import Line
from rulecraft.ir.logic import Formula, Test, all_of, negation
from rulecraft.ir.spelling import spell_name

# Which side of a test goes in its THEN, where missing values leave the choice open. Row engines
# predict their branches best if every test has one operator, and most tests fail. Staged inputs
# allow both, since `x > 1` can be `minus_x < -1`.
Order = Literal["as written", "lower first", "rarer first"]

# What is left to write: a tree (None for an END), how deep it stands, a condition that each of its
# arms must repeat, and the inputs that are known not to be missing.
_Pending = tuple[Tree | None, int, Formula | None, frozenset[str]]


def tree_steps(
    root: Tree,
    sql_of: Callable[[Formula], str],
    value_of: Callable[[Line], str],
    margin: int,
    room: int,
    order: Order,
) -> list[Step]:
    """`margin` is the indentation of the line on which the CASE begins.

    It nests at most `room` deep. A branch that cannot joins the CASE above, each of its arms
    repeating the condition that led to it.
    """
    steps: list[Step] = []
    stack: list[_Pending] = [(None, 0, None, frozenset()), (root, 1, None, frozenset())]
    while stack:
        tree, depth, shared, present = stack.pop()
        indentation = INDENT * (margin + depth)
        if tree is None:
            steps.append((indentation, "", "", ""))
        elif isinstance(tree, Line):
            test = "" if shared is None else sql_of(shared)
            steps.append((indentation, test, value_of(tree), tree.name and _comment(tree.name)))
        else:
            formula, yes, no = _turned(tree, room - depth, present, order)
            if_yes, if_no = (
                (present, present) if order == "as written" else _known(formula, present)
            )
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
    if order != "as written" and isinstance(formula, Test):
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


def _comment(name: str) -> str:
    # Spark and some drivers look for their placeholders in comments too.
    return spell_name(name).replace("${", "\\u0024{").replace("%", "\\u0025")
