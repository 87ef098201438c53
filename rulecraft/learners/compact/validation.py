"""The choice of size, and scores on held-out rows.

The two are nested. Each held-out fold is scored by rules whose coding, teacher and size all came
from the other folds alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulecraft.evidence.ranking import auc, defined_mean
from rulecraft.learners.compact.coding import CodedTable
from rulecraft.learners.compact.lesson import Grow, Student, losses, mean_of, weights_of
from rulecraft.learners.compact.mining import MinedList
from rulecraft.learners.compact.settings import CompactSettings
from rulecraft.learners.compact.teaching import Course, prepare_course
from rulecraft.learners.dataset import Dataset, HeldOut, SizeScore
from rulecraft.learners.folds import assign_folds
from rulecraft.support import progress
from rulecraft.trees import Flags, Floats

_SIZES = (2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)
# Validation goes up to this many rules, or to two for each class.
_MOST_BY_DEFAULT = 32
# The share of the best size's gain over a constant that a smaller size may give up.
_TOLERANCE = 0.03
# Or, if that is more, this many standard errors of the difference.
_LUCK = 0.5
_SIZES_SHOWN = (2, 4, 8, 16, 32, 64, 128)
_N_FOLDS, _FEWEST_ROWS = 5, 10
# Folds are tested until they add up to this many rows, which give a steady score.
_ENOUGH_ROWS, _MOST_TESTED = 4_000, 100_000


def size_for(course: Course, settings: CompactSettings, grow: Grow) -> int:
    """The fewest rules that do nearly as well as any number, or 0 if there is nothing to learn."""
    if course.is_noise:
        return 0
    if settings.max_rules is not None:
        return int(settings.max_rules)
    sizes = [size for size in _SIZES if size <= _most_rules(settings, course.lesson.n_classes)]
    by_fold: list[Floats] = []
    for lesson, fold in course.rehearsals():
        students = grow(lesson, [0, *sizes], False)
        by_size = [losses(student.predict(fold.table), fold.observed) for student in students]
        by_fold.append(np.array(by_size) * fold.weights)
        if sum(each.shape[1] for each in by_fold) >= _ENOUGH_ROWS:
            break
    by_row = np.hstack(by_fold) / (1.0 if course.lesson.n_classes else course.lesson.spread**2)
    best = 1 + by_row[1:].sum(axis=1).argmin()
    extra = by_row - by_row[best]
    constant, *lost = extra.sum(axis=1)
    error = extra[1:].std(axis=1) * math.sqrt(extra.shape[1])
    return sizes[int(np.argmax(lost <= np.maximum(_TOLERANCE * constant, _LUCK * error)))]


def _most_rules(settings: CompactSettings, n_classes: int) -> int:
    return int(settings.max_rules or max(_MOST_BY_DEFAULT, 2 * n_classes))


class _Trial(NamedTuple):
    """What the rules that were learned without a fold predict for it."""

    fold: Dataset
    chosen: Floats
    teacher: Floats | None
    by_size: list[tuple[int, Floats]]  # With the number of rules that each size came to.
    flagged: Flags | None  # For rules that look for a class: the rows that they flag.
    hits: Flags | None  # And the rows that have that class.


def held_out_scores(
    data: Dataset, settings: CompactSettings, grow: Grow, seed: int
) -> HeldOut | None:
    if data.n_rows < _FEWEST_ROWS:
        return None
    n_folds = max(_N_FOLDS, data.n_rows // _MOST_TESTED)
    # Another seed, so that these folds do not line up with the teacher's.
    folds = assign_folds(data.y, n_folds, seed + 1)
    n_tested = min(n_folds, math.ceil(_ENOUGH_ROWS * n_folds / data.n_rows))
    trials = []
    with progress.task("Scoring held-out rows", n_tested) as advance:
        for fold in range(n_tested):
            train, tested = data.take(folds != fold), data.take(folds == fold)
            trials.append(_trial(train, tested, settings, grow, seed))
            advance(1)
    return _summed_up(trials)


def _trial(
    train: Dataset, tested: Dataset, settings: CompactSettings, grow: Grow, seed: int
) -> _Trial:
    course = prepare_course(train, settings, seed, tested)
    size, most = size_for(course, settings, grow), _most_rules(settings, train.n_classes)
    shown = [0 if course.is_noise else each for each in (*_SIZES_SHOWN, most) if each <= most]
    sizes = sorted({size, *shown})
    grown = grow(course.lesson, sizes, True)
    columns, rules = course.lesson.table.columns, [rule for each in grown for rule in each.rules]
    seen, unseen = CodedTable.of(columns, train, rules), CodedTable.of(columns, tested, rules)
    students: dict[int, Student] = {
        each: student.settled(seen, train) for each, student in zip(sizes, grown, strict=True)
    }
    by_size = [(max(len(students[n].rules), 1), students[n].predict(unseen)) for n in shown]
    chosen, flagged, hits = students[size], None, None
    if isinstance(chosen, MinedList):
        flagged, hits = chosen.flags(unseen), tested.y == chosen.wanted.label
    return _Trial(tested, chosen.predict(unseen), course.unseen, by_size, flagged, hits)


def _summed_up(trials: list[_Trial]) -> HeldOut | None:
    folds = [trial.fold for trial in trials]
    score = _score(folds, [trial.chosen for trial in trials])
    if math.isnan(score):
        return None
    taught = [trial.teacher for trial in trials if trial.teacher is not None]
    by_size: dict[int, float] = {}
    for results in zip(*(trial.by_size for trial in trials), strict=True):
        counts, predictions = zip(*results, strict=True)
        by_size.setdefault(max(counts), _score(folds, predictions))
    return HeldOut(
        sum(fold.n_rows for fold in folds),
        score,
        _score(folds, taught) if len(taught) == len(folds) else None,
        tuple(SizeScore(*pair) for pair in sorted(by_size.items())),
        accuracy=_accuracy(trials),
        **_mining_scores(trials),
    )


def _weights(folds: Sequence[Dataset]) -> Floats:
    parts = [np.ones(fold.n_rows) if fold.weights is None else fold.weights for fold in folds]
    weights: Floats = np.concatenate(parts) / max(part.max() for part in parts)
    return weights


def _score(folds: Sequence[Dataset], predictions: Sequence[Floats]) -> float:
    """AUC is averaged over the folds, since it would suffer from mixing their probabilities."""
    if folds[0].n_classes:
        pairs = zip(folds, predictions, strict=True)
        return defined_mean([auc(fold.y, each, weights_of(fold)) for fold, each in pairs])
    y, weights = np.concatenate([fold.y for fold in folds])[:, None], _weights(folds)
    error = mean_of((np.concatenate(predictions) - y) ** 2, weights)[0]
    variance = mean_of((y - mean_of(y, weights)) ** 2, weights)[0]
    return float(1 - error / variance) if variance else math.nan


def _accuracy(trials: list[_Trial]) -> float | None:
    if not trials[0].fold.n_classes:
        return None
    right = np.concatenate([trial.chosen.argmax(axis=1) == trial.fold.y for trial in trials])
    return float(np.average(right, weights=_weights([trial.fold for trial in trials])))


def _mining_scores(trials: list[_Trial]) -> dict[str, float | None]:
    pairs = [(t.flagged, t.hits) for t in trials if t.flagged is not None and t.hits is not None]
    if not pairs:
        return {}
    weights = _weights([trial.fold for trial in trials])
    flagged, hits = np.hstack(pairs)
    found, n_flagged, n_hits = (float((weights * x).sum()) for x in (flagged * hits, flagged, hits))
    return {
        "precision": found / n_flagged if n_flagged else None,
        "recall": found / n_hits if n_hits else None,
        "flagged": n_flagged / float(weights.sum()),
    }
