"""From a table to a lesson: sample, code, and ask the teacher."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rulecraft.learners.compact.coding import CodedTable, Codes, code_columns
from rulecraft.learners.compact.lesson import TOKEN_COUNT, Lesson, mean_of, observed_of
from rulecraft.learners.compact.sampling import Sample, draw_sample
from rulecraft.learners.compact.settings import CompactSettings
from rulecraft.learners.compact.sharpening import sharpened
from rulecraft.learners.compact.teacher import N_FOLDS, Teacher, train_teacher
from rulecraft.learners.compact.trees import grow_trees
from rulecraft.learners.dataset import Dataset
from rulecraft.learners.folds import assign_folds
from rulecraft.learners.monotonic import directions
from rulecraft.learners.settings import row_count
from rulecraft.support.threads import thread_count
from rulecraft.trees import Floats, Indices

# The search sees only the columns that the teacher used most.
_MOST_COLUMNS = 40
# A small table is filled up with made-up rows, so that the teacher can show what lies between the
# real ones. Each is a real row with some of its cells taken from other rows.
_FILLED_TO, _MOST_COPIES, _SWAPPED = 10_000, 8, 0.3
# They are unlike real rows, so they harm a teacher that is sure of itself. Below this doubt they
# are left out.
_DOUBT_FOR_COPIES = 0.2
# At full doubt, the weight that a real row's target gives to the member that never saw the row.
_OUT_OF_FOLD = 0.6
# The rough tree that shows which cuts matter. At a lower price it would fit the rows beside a
# misplaced cut with tests on other columns, and so hide that the cut should move.
_ROUGH_LEAVES, _ROUGH_PRICE = 32, 5.0


@dataclass(frozen=True)
class Course:
    """A lesson, and what is needed to try out sizes on it."""

    lesson: Lesson
    folds: Indices  # Of each real row.
    teacher: Teacher | None  # None if soft targets were given, or there are too few rows.
    is_noise: bool = False
    unseen: Floats | None = None  # The teacher's predictions for rows that it only scored.

    def rehearsals(self) -> Iterator[tuple[Lesson, Lesson]]:
        """For each fold, a lesson that did not draw on its labels, and the fold itself."""
        whole = self.lesson
        # A made-up row goes with the real row that it began as.
        folds = np.resize(self.folds, whole.table.n_rows)
        for fold in range(int(self.folds.max()) + 1):
            if self.teacher is not None:
                whole = replace(whole, taught=self.teacher.members[fold][: len(folds)])
            yield (
                whole.take(np.flatnonzero(folds != fold)),
                whole.take(np.flatnonzero(self.folds == fold)),
            )


def prepare_course(
    data: Dataset, settings: CompactSettings, seed: int, unseen: Dataset | None = None
) -> Course:
    """The teacher also predicts the rows of `unseen`, which have no say in anything."""
    random = np.random.default_rng(seed)
    sample = draw_sample(data, random)
    lesson = _from_labels(sample, settings, data.n_rows)
    folds = assign_folds(sample.data.y, N_FOLDS, seed)
    if data.soft_targets is not None:
        return Course(lesson, folds, None, is_noise=len(folds) < 2)
    if len(folds) < N_FOLDS or (sample.data.y == sample.data.y[0]).all():
        return Course(lesson, folds, None, is_noise=True)

    made_up = list(_made_up(lesson.table.by_column, random))
    columns, parts = lesson.table.columns, [lesson.table.by_column, *made_up]
    n_known = len(parts) * len(folds)
    if unseen is not None:
        parts.append(CodedTable.of(columns, unseen).by_column)
    table = CodedTable(columns, np.hstack(parts))
    teacher = train_teacher(table, sample.data, folds, seed, thread_count(settings.n_jobs))
    if teacher.has_learned:
        n_copies = len(made_up) if teacher.doubt >= _DOUBT_FOR_COPIES else 0
        lesson = _taught(lesson, table, teacher, n_copies)
    return Course(lesson, folds, teacher, not teacher.has_learned, teacher.predictions()[n_known:])


def _taught(lesson: Lesson, table: CodedTable, teacher: Teacher, n_copies: int) -> Lesson:
    """The lesson with the teacher's targets. `table` has its rows, and then their copies."""
    n_real = lesson.table.n_rows
    n_rows = n_real * (1 + n_copies)
    taught = teacher.predictions()[:n_rows]
    taught[:n_real] += _OUT_OF_FOLD * teacher.doubt * (teacher.out_of_fold - taught[:n_real])
    useful = np.sort(np.argsort(-teacher.gains, kind="stable")[:_MOST_COLUMNS])
    # At most, the made-up rows together weigh as much as the real ones.
    copy_weights = lesson.weights * teacher.doubt / max(n_copies, 1)
    return replace(
        lesson,
        table=table.select(useful).take(np.arange(n_rows)),
        weights=np.append(lesson.weights, np.tile(copy_weights, n_copies)),
        counts=np.append(lesson.counts, np.full(n_rows - n_real, TOKEN_COUNT)),
        taught=taught,
    )


def _from_labels(sample: Sample, settings: CompactSettings, n_rows: int) -> Lesson:
    """The lesson that the labels alone would give."""
    data, weights = sample.data, sample.weights
    observed = observed_of(data)
    # Half of the bins follow the rows, and half the unusual targets, such as a rare class.
    unusual = np.abs(observed - mean_of(observed, weights)).sum(axis=1) * weights
    mass = weights / weights.sum() + unusual / (unusual.sum() or 1.0)
    table = CodedTable.of(code_columns(data, mass, directions(data, settings.monotonic_cst)), data)
    min_rows = row_count(settings.min_samples_leaf, n_rows)
    lesson = Lesson(table, weights, sample.counts, observed, observed, data.n_classes, min_rows)
    # Soft targets have no noise to be fitted.
    strict = lesson if data.soft_targets is not None else replace(lesson, least_price=_ROUGH_PRICE)
    (rough,) = grow_trees(strict, [_ROUGH_LEAVES], thorough=False)
    return replace(lesson, table=sharpened(lesson, data, rough))


def _made_up(codes: Codes, random: np.random.Generator) -> Iterator[Codes]:
    """Altered copies of the table, of which a large one gets none."""
    n_rows = codes.shape[1]
    for _ in range(min(_MOST_COPIES, _FILLED_TO // n_rows - 1)):
        others = np.take_along_axis(codes, random.integers(n_rows, size=codes.shape), axis=1)
        yield np.where(random.random(codes.shape) < _SWAPPED, others, codes)
