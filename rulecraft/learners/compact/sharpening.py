"""Moves cuts onto real steps in the target.

Cuts begin at quantiles, so a step such as `amount > 37.3` mostly falls inside a bin, where no
rule could follow it. A rough tree on the labels shows which cuts matter. Each of those may then
move within its two bins, if the labels are clearly for it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rulecraft.learners.compact.coding import CodedColumn, CodedTable
from rulecraft.learners.compact.cuts import cut_among, is_whole
from rulecraft.learners.compact.lesson import Lesson, Student, losses
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats

# In log-likelihood: what a move must gain, and what it may then give up to be round.
_CLEAR_GAIN, _SLACK = 8.0, 1.0
# A rough tree's leaves are too sure of themselves, so no row costs more than this probability.
_FLOOR = 0.01


def sharpened(lesson: Lesson, data: Dataset, rough: Student) -> CodedTable:
    """The lesson's table, which codes `data`, with better cuts."""
    table = CodedTable(list(lesson.table.columns), lesson.table.by_column.copy())
    cost = _cost_function(lesson, data, rough)
    weights = lesson.weights / lesson.weights.mean()
    for at, cut in table.cuts_in(rough.rules):
        column, codes = table.columns[at], table.by_column[at]
        rows = np.flatnonzero((codes == cut) | (codes == cut + 1))
        values = np.asarray(data.columns[column.position][rows], np.float64)
        near, costs = table.take(rows), []
        for code in (cut, cut + 1):
            near.by_column[at] = code
            costs.append(cost(rough.predict(near), lesson.observed[rows]))
        moved = _moved(column, cut, values, (costs[1] - costs[0]) * weights[rows])
        if moved is not column:
            codes[rows] = moved.encode(values)
            table = CodedTable(
                [*table.columns[:at], moved, *table.columns[at + 1 :]], table.by_column
            )
    return table


def _cost_function(
    lesson: Lesson, data: Dataset, rough: Student
) -> Callable[[Floats, Floats], Floats]:
    """Each row's negative log-likelihood. Numbers and soft targets are taken to be normal."""
    if lesson.n_classes and data.soft_targets is None:
        return partial(losses, floor=_FLOOR)

    def squares(predicted: Floats, observed: Floats) -> Floats:
        errors: Floats = ((predicted - observed) ** 2).sum(axis=1)
        return errors

    errors = squares(rough.predict(lesson.table), lesson.observed)
    variance = max(float(np.average(errors, weights=lesson.weights)), 1e-4 * lesson.spread**2)
    return lambda predicted, observed: squares(predicted, observed) / (2 * variance)


def _moved(column: CodedColumn, cut: int, values: Floats, savings: Floats) -> CodedColumn:
    """`savings` holds what each of the rows with these values saves by being below the cut."""
    distinct, places = np.unique(values, return_inverse=True)
    if column.cuts is None or len(distinct) < 3:
        return column
    saved = np.cumsum(np.bincount(places, savings))[:-1]  # By a cut in each gap.
    best = int(saved.argmax())
    if saved[best] - savings[values <= column.cuts[cut]].sum() < _CLEAR_GAIN:
        return column
    worse = np.flatnonzero(saved < saved[best] - _SLACK)
    first = worse[worse < best].max(initial=-1) + 1
    last = worse[worse > best].min(initial=len(saved)) - 1
    ends = distinct[[first, first + 1, last, last + 1]].tolist()
    cuts = column.cuts.copy()
    cuts[cut] = cut_among(column.about, is_whole(distinct), *ends)
    return replace(column, cuts=cuts)
