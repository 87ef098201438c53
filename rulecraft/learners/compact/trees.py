"""The compact tree.

The search grows a graph of alternatives: near the root it tries the best test of several columns,
and follows each. It then works upwards, and finds each node's best subtree for every number of
leaves. Last, each test of the chosen tree is found again with the subtrees below it held still.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rulecraft.compiler import SIMPLIFY, run_passes
from rulecraft.ir import Block, Line, Model
from rulecraft.ir.validation import build_model
from rulecraft.learners.compact.coding import CodedColumn, CodedTable, Rule, Test
from rulecraft.learners.compact.lesson import Lesson
from rulecraft.learners.compact.partitions import Layout, Objective, Partition, owners_of
from rulecraft.learners.compact.scans import LINEAR
from rulecraft.learners.compact.writing import condition, outcomes
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Indices

# How many columns are tried at each depth. Further down it is one.
_WIDTHS = (5, 3, 2)
# The nodes that are split, for each leaf that is wanted and each alternative tree.
_EFFORT = 1.5
_ROUNDS = 3
# What a changed test must gain, as a share of the price of a test.
_WORTH_A_CHANGE = 0.1

# A path says, for each test from the root down, whether the row passed it.
Path = tuple[bool, ...]
Splits = dict[Path, Test]


class Tree(Partition):
    """Each rule is the path to a leaf, from the root. The side that passes a test comes first."""

    def settled(self, table: CodedTable, data: Dataset) -> "Tree":
        return self.valued(table, owners_of(self.rules, table), data)

    def written(self, table: CodedTable, data: Dataset) -> Model:
        leaves = outcomes(self.values, owners_of(self.rules, table), data)
        # Finished subtrees, by their paths. Two of the same depth on top are a node's two sides.
        stack: list[tuple[Rule, list[Line]]] = []
        for rule, outcome in zip(self.rules, leaves, strict=True):
            stack.append((rule, [Line(None, outcome)]))
            while len(stack) > 1 and len(stack[-2][0]) == len(stack[-1][0]):
                (_, rest), (path, inside) = stack.pop(), stack.pop()
                then = Block(tuple(inside)) if len(inside) > 1 else inside[0].then
                stack.append(
                    (
                        path[:-1],
                        [
                            Line(
                                condition((_last_test(path, table.columns),), table.columns), then
                            ),
                            *rest,
                        ],
                    )
                )
        model = Model(data.target, data.inputs, data.inputs, Block(tuple(stack[0][1])))
        return build_model(data.target, data.inputs, run_passes(model, SIMPLIFY).body)


def _last_test(path: Rule, columns: Sequence[CodedColumn]) -> Test:
    """A path's last test, without the levels that its earlier tests have sent elsewhere."""
    at, codes = path[-1]
    if columns[at].about.type == "text" and codes != columns[at].present:
        for earlier in path[:-1]:
            codes &= earlier.codes if earlier.column == at else codes
    return Test(at, codes)


class _Split(NamedTuple):
    test: Test
    gain: float
    inside: int  # The nodes on its two sides.
    outside: int


@dataclass
class _Node:
    depth: int
    splits: list[_Split] = field(default_factory=list)
    # By the number of splits in a subtree: its gain, and its first split and those inside that.
    gains: list[float] = field(default_factory=lambda: [0.0])
    choices: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])


def grow_trees(
    lesson: Lesson, sizes: Sequence[int], thorough: bool, max_depth: int | None = None
) -> list[Tree]:
    objective = Objective(lesson)
    objective.search.forbid_inner_bands()
    most_splits = max(sizes[-1] - 1, 0)
    deepest = min(most_splits, max_depth or most_splits)
    nodes = _explore(objective, _WIDTHS if thorough else (), most_splits, deepest)
    _solve(nodes, most_splits)
    trees = []
    for size in sizes:
        splits = _chosen(nodes, max(size - 1, 0))
        if thorough:
            splits = _refined(objective, splits)
        trees.append(Tree.of(_leaves(splits, lesson.table), lesson))
    return trees


def _explore(
    objective: Objective, widths: Sequence[int], most_splits: int, deepest: int
) -> list[_Node]:
    """Split the nodes that gain most first, until the effort is spent."""
    search, table = objective.search, objective.table
    search.aim(objective.score, two_sided=True)
    nodes: list[_Node] = []
    waiting: list[tuple[float, int, Indices, list[tuple[float, Test]]]] = []

    def add(rows: Indices, depth: int) -> int:
        if depth < deepest:
            width = widths[depth] if depth < len(widths) else 1
            _, tests = search.best_tests(rows, width, is_first=depth == 0)
            if tests:
                heapq.heappush(waiting, (-tests[0][0], len(nodes), rows, tests))
        nodes.append(_Node(depth))
        return len(nodes) - 1

    add(table.all_rows, 0)
    effort = max(most_splits, _EFFORT * most_splits * np.prod(widths))
    while waiting and effort > 0:
        _, index, rows, tests = heapq.heappop(waiting)
        node, effort = nodes[index], effort - 1
        for gain, test in tests:
            inside = table.passing((test,), rows)
            outside = table.passing((_failing(test, table.columns),), rows)
            test, turned = _oriented(test, table.columns, len(inside) > len(outside))
            if turned:
                inside, outside = outside, inside
            children = add(inside, node.depth + 1), add(outside, node.depth + 1)
            node.splits.append(_Split(test, gain, *children))
    return nodes


def _failing(test: Test, columns: Sequence[CodedColumn]) -> Test:
    return Test(test.column, ~test.codes & ((2 << columns[test.column].missing) - 1))


def _oriented(test: Test, columns: Sequence[CodedColumn], most_pass: bool) -> tuple[Test, bool]:
    """The side to spell out, and whether that is the other one.

    Unlisted text and missing values are left to `otherwise`. Where no row decided their side, it
    is the one with most rows.
    """
    column = columns[test.column]
    has_missing = bool(test.codes >> column.missing)
    if column.cuts is None:
        turned = bool(test.codes >> len(column.levels) & 1)
    elif len(column.bounds(test.codes)) == 1:
        turned = has_missing or (most_pass and not column.has_gaps)
    else:
        turned = test.codes == column.present
    return (Test(test.column, column.opposite(test.codes)), True) if turned else (test, False)


def _solve(nodes: list[_Node], most_splits: int) -> None:
    """Find each node's best subtree of every size, as a knapsack over its two sides."""
    for node in reversed(nodes):
        gains = [0.0]
        for at, split in enumerate(node.splits):
            room = most_splits - node.depth
            outside = nodes[split.outside].gains
            for n_inside, inside_gain in enumerate(nodes[split.inside].gains):
                for size, outside_gain in enumerate(outside[: room - n_inside], n_inside + 1):
                    gain = split.gain + inside_gain + outside_gain
                    if size == len(gains):
                        gains.append(gain)
                        node.choices.append((at, n_inside))
                    elif gain > gains[size]:
                        gains[size], node.choices[size] = gain, (at, n_inside)
        node.gains = gains


def _chosen(nodes: list[_Node], most_splits: int) -> Splits:
    splits: Splits = {}
    pending: list[tuple[Path, _Node, int]] = [
        ((), nodes[0], int(np.argmax(nodes[0].gains[: most_splits + 1])))
    ]
    for path, node, size in pending:
        if size:
            at, n_inside = node.choices[size]
            split = node.splits[at]
            splits[path] = split.test
            pending.append(((*path, True), nodes[split.inside], n_inside))
            pending.append(((*path, False), nodes[split.outside], size - 1 - n_inside))
    return splits


def _leaf_paths(splits: Splits) -> list[Path]:
    """In the order that they are written: the side that passes comes first."""
    ends = [(*path, side) for path in splits for side in (True, False)]
    return sorted((path for path in ends if path not in splits), reverse=True) or [()]


def _rule(splits: Splits, path: Path, table: CodedTable, start: int = 0) -> Rule:
    """The tests on a path, from the depth `start` down."""
    tests = ((splits[path[:depth]], path[depth]) for depth in range(start, len(path)))
    return tuple(test if passed else _failing(test, table.columns) for test, passed in tests)


def _leaves(splits: Splits, table: CodedTable) -> list[Rule]:
    return [_rule(splits, path, table) for path in _leaf_paths(splits)]


def _layout(objective: Objective, splits: Splits) -> Layout:
    table = objective.table
    rows: dict[Path, Indices] = {(): table.all_rows}
    for path, test in splits.items():
        rows[*path, True] = table.passing((test,), rows[path])
        rows[*path, False] = table.passing((_failing(test, table.columns),), rows[path])
    covers = [rows[path] for path in _leaf_paths(splits)]
    return objective.layout(_leaves(splits, table), covers, len(splits))


def _refined(objective: Objective, splits: Splits) -> Splits:
    layout = _layout(objective, splits)
    for _ in range(_ROUNDS):
        before = layout.merit
        for path in list(splits):
            changed = _retested(objective, splits, layout, path)
            if changed is not None:
                trial = _layout(objective, changed)
                if trial.merit > layout.merit + _WORTH_A_CHANGE * objective.price:
                    splits, layout = changed, trial
        if layout.merit == before:
            break
    objective.set_bonus(slice(None), 0.0)
    return splits


def _retested(objective: Objective, splits: Splits, layout: Layout, path: Path) -> Splits | None:
    """The tree with the test at `path` that sends most rows to the subtree that suits them."""
    table, search, depth = objective.table, objective.search, len(path)
    if path not in splits:
        return None
    rows = table.passing(_rule(splits, path, table))
    # The leaf that each row would reach if it failed the test, and if it passed.
    owners = np.empty((2, table.n_rows), np.int32)
    for leaf, end in enumerate(_leaf_paths(splits)):
        if end[:depth] == path:
            owners[int(end[depth]), table.passing(_rule(splits, end, table, depth + 1), rows)] = (
                leaf
            )
    rates = objective.rates(layout.sums)
    outside, inside = (objective.row_merits(rows, rates, side[rows]) for side in owners)
    objective.set_bonus(rows, inside - outside)
    search.aim(LINEAR, two_sided=False)
    _, tests = search.best_tests(rows, 1)
    if not tests or tests[0][1] == splits[path]:
        return None
    test = tests[0][1]
    test, turned = _oriented(test, table.columns, 2 * len(table.passing((test,), rows)) > len(rows))
    changed = {**splits, path: test}
    if not turned:
        return changed
    return {
        (*path, not at[depth], *at[depth + 1 :]) if at[:depth] == path != at else at: each
        for at, each in changed.items()
    }
