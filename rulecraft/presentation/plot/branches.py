"""Rules as the tree that a reader expects: a branch for each way that a test can go."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count, groupby

from rulecraft.analysis.places import Place, Source, places_of
from rulecraft.ir import Block, Label, Outcome, Score
from rulecraft.ir.logic import Test
from rulecraft.ir.values import EVERYTHING
from rulecraft.ir.walk import variables_of
from rulecraft.presentation.plot.captions import Caption, condition_caption, values_caption

# A block that changes input more often than this is drawn as a list, not as a staircase.
_MOST_STEPS = 12


@dataclass(eq=False)
class Branch:
    caption: Caption
    rule: Place | None = None
    children: list[Branch] = field(default_factory=list)
    # What follows covers every rule below, also where `children` were cut off.
    n_rules: int = 0
    support: float | None = None
    shares: Counter[Label] = field(default_factory=Counter)  # Rows, or probabilities if none.


def grow(block: Block, source: Source, as_list: bool = False) -> Branch:
    """With `as_list`, the top block is drawn as a list, unless it is one input's bands."""
    lines: dict[Place | None, list[Place]] = defaultdict(list)
    for place in places_of(block, source):
        if not place.is_gap or all(place.region.box.values()):
            lines[place.parent].append(place)
    root = Branch(Caption("", "All rows"))
    pending: list[tuple[Branch, Place | None]] = [(root, None)]
    while pending:
        branch, own = pending.pop()
        if own is not None and own.is_rule:
            branch.rule = own
        else:
            pending += _attach(branch, lines[own], as_list and own is None)
    for branch in reversed(in_reading_order(root)):
        _add_up(branch)
    return root


def _attach(branch: Branch, lines: list[Place], as_list: bool) -> list[tuple[Branch, Place | None]]:
    """Hangs a block's lines under the branch, and pairs each line with the branch that it got."""
    tests = [place for place in lines if place.formula is not None]
    runs = [(name, list(run)) for name, run in groupby(tests, _tested_input)]
    has_rivals = lines[-1].arriving.rivals != lines[-1].entry.rivals
    is_mixed = has_rivals or any(name is None for name, _ in runs)
    if is_mixed or len(runs) > (1 if as_list else _MOST_STEPS):
        for number, place in enumerate(lines, 1):
            branch.children.append(Branch(condition_caption(number, place.line.condition)))
        return list(zip(branch.children, lines, strict=True))
    attached: list[tuple[Branch, Place | None]] = []
    inputs = variables_of(lines[0].source.model)
    for name, run in runs:
        column = inputs[name or ""]
        possible = run[0].arriving.box.get(column.name, EVERYTHING)
        for place in run:
            child = Branch(values_caption(column, place.region.box[column.name], possible))
            branch.children.append(child)
            attached.append((child, place))
        if len(attached) == len(lines):
            return attached
        left = lines[len(attached)].arriving.box[column.name]
        rest = Branch(values_caption(column, left, possible))
        branch.children.append(rest)
        branch = rest
    return [*attached, (branch, lines[-1])]


def _tested_input(place: Place) -> str | None:
    return place.formula.input if isinstance(place.formula, Test) else None


def _add_up(branch: Branch) -> None:
    if branch.rule is not None:
        then, classes = branch.rule.line.then, branch.rule.source.model.target.classes
        branch.n_rules = int(not branch.rule.is_gap)
        if isinstance(then, Score):
            branch.support = then.rows
        elif isinstance(then, Outcome) and then.value is not None:
            branch.support = then.support
            amounts = then.counts or [p * (then.support or 1) for p in then.probabilities(classes)]
            branch.shares.update(dict(zip(classes, amounts, strict=True)))
        return
    branch.n_rules = sum(child.n_rules for child in branch.children)
    counted = [child for child in branch.children if child.support is not None]
    if counted:
        branch.support = sum(child.support or 0.0 for child in counted)
    for child in counted:
        branch.shares.update(child.shares)


def in_reading_order(root: Branch) -> list[Branch]:
    found, stack = [], [root]
    while stack:
        found.append(stack.pop())
        stack += reversed(found[-1].children)
    return found


def trim(root: Branch, max_leaves: int, max_depth: int | None) -> None:
    """Keeps the branches with the most rows. What is cut off stays as one end, with its totals."""
    order, leaves = count(), 1
    waiting = [((0.0, 0), next(order), 0, root)]
    while waiting:
        *_, depth, branch = heapq.heappop(waiting)
        room = max_leaves - leaves + 1
        if depth == max_depth or room < min(2, len(branch.children)):
            branch.children = []
        elif len(branch.children) > room:
            rest = Branch(Caption("", "and so on"), children=branch.children[room - 1 :])
            _add_up(rest)
            rest.children, branch.children[room - 1 :] = [], [rest]
        leaves += max(len(branch.children) - 1, 0)
        for child in branch.children:
            size = -(child.support or 0.0), -child.n_rules
            heapq.heappush(waiting, (size, next(order), depth + 1, child))
