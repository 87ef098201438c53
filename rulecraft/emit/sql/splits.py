"""Blocks as binary trees, in which any test can be turned round."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from rulecraft.ir import Block, Condition, Line, Score
from rulecraft.ir.logic import Formula, Test, tests_in
from rulecraft.ir.values import EVERYTHING, ValueSet


class Split(Struct, frozen=True, gc=False):
    formula: Formula
    yes: Tree
    no: Tree
    nesting: int  # The fewest levels of CASE that it can be written in.
    weight: float  # The training rows below it, where a leaf that records none counts as one.


Tree = Split | Line
Arm = tuple[Formula, Tree]

# A shorter run of one-sided tests is as quick in the order in which it was learned.
_SHORTEST_SEARCHED_RUN = 6


def nesting_of(tree: Tree) -> int:
    return tree.nesting if isinstance(tree, Split) else 0


def weight_of(tree: Tree) -> float:
    if isinstance(tree, Split):
        return tree.weight
    leaf = tree.then
    rows = leaf.rows if isinstance(leaf, Score) else getattr(leaf, "support", None)
    return rows or 1.0


def _split(formula: Formula, yes: Tree, no: Tree) -> Split:
    first, second = nesting_of(yes), nesting_of(no)
    nesting = first + 1 if first == second else max(first, second)
    return Split(formula, yes, no, nesting, weight_of(yes) + weight_of(no))


def tree_of(block: Block, formulas: Mapping[Condition, Formula]) -> Tree:
    """Neighbouring tests of ranges of one input become a binary search."""
    blocks = [block]
    for outer in blocks:  # It grows as it is read, so every block comes after its parent.
        blocks += [line.then for line in outer.lines if isinstance(line.then, Block)]
    trees: dict[int, Tree] = {}
    for current in reversed(blocks):
        *thens, tree = [trees.get(id(line.then), line) for line in current.lines]
        tests = [formulas[line.condition] for line in current.lines if line.condition is not None]
        arms = list(zip(tests, thens, strict=True))
        while arms:
            run = _pop_run(arms)
            found = _searched(run, tree) if len(run) > 1 else None
            if found is None:
                for formula, then in reversed(run):
                    tree = _split(formula, then, tree)
            else:
                tree = found
        trees[id(current)] = tree
    return trees[id(block)]


def n_comparisons(formula: Formula) -> int:
    return sum(max(len(test.values.cuts), 1) + test.values.missing for test in tests_in(formula))


def cut_up(root: Tree, limit: int, stand_in: Callable[[Tree], Line]) -> Tree:
    """The tree, with a leaf from `stand_in` for enough subtrees that no part passes the limit."""
    splits = [root]
    for tree in splits:  # It grows as it is read, so every split comes after its parent.
        splits += [tree.yes, tree.no] if isinstance(tree, Split) else []
    done: dict[int, tuple[Tree, int]] = {}
    for tree in reversed(splits):
        if isinstance(tree, Line):
            done[id(tree)] = tree, 0
            continue
        own, sides = n_comparisons(tree.formula), [done[id(tree.yes)], done[id(tree.no)]]
        for at in sorted((0, 1), key=lambda at: -sides[at][1]):
            if sides[at][1] and own + sides[0][1] + sides[1][1] > limit:
                sides[at] = stand_in(sides[at][0]), 0
        (yes, in_yes), (no, in_no) = sides
        done[id(tree)] = _split(tree.formula, yes, no), own + in_yes + in_no
    return done[id(root)][0]


def _ranged_input(formula: Formula) -> str | None:
    return formula.input if isinstance(formula, Test) and formula.values.cuts else None


def _pop_run(arms: list[Arm]) -> list[Arm]:
    """The last arms, as far back as they test ranges of one input."""
    start, name = len(arms) - 1, _ranged_input(arms[-1][0])
    while name is not None and start and _ranged_input(arms[start - 1][0]) == name:
        start -= 1
    run, arms[start:] = arms[start:], []
    return run


def _searched(run: list[Arm], rest: Tree) -> Tree | None:
    """None if it would gain nothing, or if some branch would have to be written twice."""
    tests = [formula for formula, _ in run if isinstance(formula, Test)]
    if len(run) < _SHORTEST_SEARCHED_RUN and all(len(test.values.cuts) == 1 for test in tests):
        return None
    branches, left = [], EVERYTHING
    for test, (_, then) in zip(tests, run, strict=True):
        branches.append((test.values & left, then))
        left -= test.values
        if len(left.cuts) > 2 * _SHORTEST_SEARCHED_RUN:  # Scattered, and slow to keep track of.
            return None
    branches += [(left, rest)] if left else []
    if any(len(values.spans()) != 1 for values, _ in branches):
        return None
    branches.sort(key=lambda branch: (not branch[0].base, branch[0].cuts[:1]))
    return _halved(tests[0].input, branches)


def _halved(name: str, branches: Sequence[tuple[ValueSet, Tree]]) -> Tree:
    if len(branches) == 1:
        return branches[0][1]
    low, high = branches[: len(branches) // 2], branches[len(branches) // 2 :]
    below = ValueSet(True, low[-1][0].cuts[-1:], missing=any(values.missing for values, _ in low))
    return _split(Test(name, below), _halved(name, low), _halved(name, high))
