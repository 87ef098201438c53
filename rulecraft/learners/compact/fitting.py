"""Fits a tree, a list or a scorecard from start to finish."""

from dataclasses import replace
from functools import partial

import numpy as np

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.errors import LimitError
from rulecraft.learners.binned_trees import constant_fit
from rulecraft.learners.compact.cards import grow_cards
from rulecraft.learners.compact.coding import CodedColumn, CodedTable
from rulecraft.learners.compact.cuts import sparing_singles
from rulecraft.learners.compact.lesson import Grow, Lesson, Student, mean_of, weights_of
from rulecraft.learners.compact.lists import grow_lists
from rulecraft.learners.compact.mining import Wanted, mine_lists, warn_if_empty
from rulecraft.learners.compact.sampling import observations
from rulecraft.learners.compact.settings import (
    MOST_CLASSES,
    CompactSettings,
    ListSettings,
    ScorecardSettings,
    TreeSettings,
)
from rulecraft.learners.compact.teaching import prepare_course
from rulecraft.learners.compact.trees import grow_trees
from rulecraft.learners.compact.validation import held_out_scores, size_for
from rulecraft.learners.dataset import Dataset, Fitted, class_weights
from rulecraft.learners.models import rules_of
from rulecraft.learners.monotonic import directions
from rulecraft.learners.settings import seed_of
from rulecraft.support import progress
from rulecraft.trees import Floats

_ROWS_FOR_IMPORTANCES = 5_000


def fit_tree(data: Dataset, settings: TreeSettings) -> Fitted:
    return _fit(data, settings, partial(grow_trees, max_depth=settings.max_depth))


def fit_list(data: Dataset, settings: ListSettings) -> Fitted:
    if settings.find is None:
        return _fit(data, settings, partial(grow_lists, max_conditions=settings.max_conditions))
    wanted = Wanted.of(data, settings)
    grow = partial(mine_lists, max_conditions=settings.max_conditions, wanted=wanted)
    fitted = _fit(data, settings, grow)
    warn_if_empty(fitted.details["n_rules"], data, wanted)
    return fitted


def fit_scorecard(data: Dataset, settings: ScorecardSettings) -> Fitted:
    conditions, doubling = settings.max_conditions, float(settings.points_to_double)
    return _fit(data, settings, partial(grow_cards, max_conditions=conditions, doubling=doubling))


def _fit(given: Dataset, settings: CompactSettings, grow: Grow) -> Fitted:
    if given.n_classes > MOST_CLASSES:
        raise LimitError(
            f"{given.target.name!r} has {given.n_classes:,} classes, and a few rules can tell at "
            f"most {MOST_CLASSES} apart. Use CART, or regression if the target is a number."
        )
    directions(given, settings.monotonic_cst)  # A mistake in it is refused whatever the target.
    data = given.weighted(settings.class_weight)
    # Soft targets may vary where the label does not.
    if (data.soft_targets is None or data.n_classes == 1) and (constant := constant_fit(data)):
        return replace(constant, model=rules_of(constant.model), details={"n_rules": 1})
    seed, observed = seed_of(settings.random_state), _observations(given, settings)
    with progress.task("Learning rules"):
        course = prepare_course(observed, settings, seed)
        (student,) = grow(course.lesson, [size_for(course, settings, grow)], True)
        table = _recoded(course.lesson.table, student, data)
        student = student.settled(table, data)
        model = student.written(table, data)
    return Fitted(
        model,
        _importances(student, course.lesson.real, len(data.inputs)),
        {"n_rules": CompiledModel(model).n_rules},
        held_out=held_out_scores(observed, settings, grow, seed)
        if settings.held_out_score
        else None,
    )


def _observations(given: Dataset, settings: CompactSettings) -> Dataset:
    """Class weights come last, since the given weights may be counts of rows."""
    data = observations(given)
    if settings.class_weight is None:
        return data
    by_class = class_weights(given, settings.class_weight)[data.y]
    return replace(data, weights=weights_of(data) * by_class).weighted()


def _recoded(sample: CodedTable, student: Student, data: Dataset) -> CodedTable:
    """All the rows, in the columns that the rules test, with cuts that are safe in 32 bits."""
    columns: list[CodedColumn] = list(sample.columns)
    for at, index in sample.cuts_in(student.rules):
        column = columns[at]
        if column.cuts is not None:
            floor, cut, ceiling = np.r_[-np.inf, column.cuts, np.inf][index : index + 3].tolist()
            values, cuts = data.columns[column.position], column.cuts.copy()
            cuts[index] = sparing_singles(column.about, cut, values, floor, ceiling)
            columns[at] = replace(column, cuts=cuts)
    return CodedTable.of(columns, data, student.rules)


def _importances(student: Student, lesson: Lesson, n_inputs: int) -> Floats:
    """How far the predictions move when an input's values are dealt to other rows."""
    rows = np.arange(0, lesson.table.n_rows, 1 + lesson.table.n_rows // _ROWS_FOR_IMPORTANCES)
    table, moves = lesson.table.take(rows), np.zeros(n_inputs)
    before, order = student.predict(table), np.random.default_rng(0).permutation(len(rows))
    for at in sorted({test.column for rule in student.rules for test in rule}):
        codes = table.by_column.copy()
        codes[at] = codes[at, order]
        change = (student.predict(CodedTable(table.columns, codes)) - before) / lesson.spread
        moves[table.columns[at].position] += mean_of(change**2, lesson.weights[rows]).sum()
    return moves / (moves.sum() or 1.0)
