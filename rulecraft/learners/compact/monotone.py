"""Keeps the values of a tree or a list monotone for every possible row.

Where raising a constrained input can move a row from one rule to another, the two rules' values
must be in order. Rules that are out of order are pooled: they share their mean.
"""

from collections.abc import Sequence

import numpy as np

from rulecraft.learners.compact.coding import CodedColumn, Rule
from rulecraft.trees import Floats, Indices

Pair = tuple[int, int]


def ordered_pairs(rules: Sequence[Rule], columns: Sequence[CodedColumn]) -> list[Pair]:
    """The pairs of rules in which the first may not have the higher value.

    A row is taken to reach any rule that holds for it, unless the other of the pair takes it
    first. In a list that may order more pairs than need be, and never fewer.
    """
    if not any(columns[test.column].direction for rule in rules for test in rule):
        return []
    boxes = [_box(rule, columns) for rule in rules]
    pairs = []
    for earlier, box in enumerate(boxes):
        for later in range(earlier + 1, len(boxes)):
            other = boxes[later]
            apart = [at for at, codes in box.items() if not codes & other.get(at, -1)]
            for at in apart if apart else box:
                column = columns[at]
                if len(apart) > 1 or not column.direction:
                    continue
                inside = box[at] & column.present
                outside = other.get(at, -1) & column.present & ~inside
                if _reaches_below(outside, inside):
                    pairs.append((later, earlier) if column.direction > 0 else (earlier, later))
                if _reaches_below(inside, outside):
                    pairs.append((earlier, later) if column.direction > 0 else (later, earlier))
    return pairs


def _box(rule: Rule, columns: Sequence[CodedColumn]) -> dict[int, int]:
    """The codes that a rule lets through, for each column that it tests."""
    box: dict[int, int] = {}
    for at, codes in rule:
        column = columns[at]
        is_open = codes >> column.missing or codes == column.present
        if column.about.ordered and is_open:
            # A level that the order does not list has no code. It fails every band, and so may
            # be among what a tree's test leaves over. One more bit stands for it.
            codes |= 2 << column.missing
        box[at] = box.get(at, -1) & codes
    return box


def _reaches_below(codes: int, others: int) -> bool:
    """Whether one of `codes` is lower than one of `others`."""
    return codes != 0 and (codes & -codes).bit_length() < others.bit_length()


def pools(values: Floats, weights: Floats, pairs: Sequence[Pair]) -> Indices:
    """A pool for each rule, such that the pools' means are in order. The worst pair joins first."""
    pool = np.arange(len(values), dtype=np.int32)
    means, totals = values.copy(), weights.copy()
    lower, higher = np.array(pairs).T
    while True:
        excess = means[pool[lower]] - means[pool[higher]]
        worst = excess.argmax()
        if not excess[worst] > 0:
            return pool
        kept, joined = pool[lower[worst]], pool[higher[worst]]
        total = totals[kept] + totals[joined]
        means[kept] += (means[joined] - means[kept]) * (totals[joined] / total)
        totals[kept] = total
        pool[pool == joined] = kept
