"""The batch evaluator behind every `predict`, for fitted estimators and for rules alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError, LimitError
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import Encoded, Encoder
from rulecraft.ir import Ensemble, Input, Label, Line, Model, Outcome, Use
from rulecraft.runtime.cells import Cells, Table, table_of
from rulecraft.runtime.layout import MAX_COLUMNS
from rulecraft.runtime.lowering import FlatEnsemble, Vocabulary, lower_blocks, lower_ensemble
from rulecraft.runtime.predictions import (
    NO_CLASS,
    ClassIndices,
    Decided,
    Layer,
    Outcomes,
    Predictions,
    Scored,
    label_array,
)
from rulecraft.runtime.scorers import EnsembleScorer, TreeScorer
from rulecraft.support.threads import parallel_map, thread_count
from rulecraft.trees import LEAF, Flags, TreeModel, Trees

__all__ = ["Evaluator", "Predictions"]

# From here on, encoding a text column takes longer than waking a thread.
_ROWS_FOR_THREADS = 2**14


class _Columns:
    """The inputs that some split tests. Kernels see only these, numbered in declared order."""

    def __init__(self, inputs: tuple[Input, ...], parts: Sequence[Trees]) -> None:
        tested = np.zeros(len(inputs) + 1, np.bool_)
        for trees in parts:
            tested[trees.feature] = True  # Leaves mark the spare last entry.
        self.inputs = inputs
        self.tested = [inputs[at] for at in np.flatnonzero(tested[:-1])]
        if len(self.tested) > MAX_COLUMNS:
            raise LimitError(f"The model tests more inputs than the limit of {MAX_COLUMNS:,}.")
        self.is_text = np.array([column.type == "text" for column in self.tested], np.bool_)
        self._numbers = np.append(np.cumsum(tested[:-1]) - 1, LEAF).astype(np.int32)

    def renumbered(self, trees: Trees) -> Trees:
        return replace(trees, feature=self._numbers[trees.feature])


class _Ensemble:
    def __init__(self, flat: FlatEnsemble, classes: Sequence[Label], columns: _Columns) -> None:
        flat = flat._replace(trees=columns.renumbered(flat.trees))
        self._scorer = EnsembleScorer(flat, columns.is_text)
        self._labels = label_array(classes)

    def run(self, cells: Table, n_jobs: int | None) -> Scored:
        scorer = self._scorer
        leaves = partial(scorer.leaf_ordinals, cells)
        return Scored(self._labels, leaves, scorer.scores(cells, n_jobs), scorer.scoring)


class _Handover(NamedTuple):
    rules: Flags  # Marks the rules that use the ensemble.
    ensemble: _Ensemble
    class_places: ClassIndices


class _Rules(NamedTuple):
    scorer: TreeScorer
    labels: NDArray[Any]
    outcomes: Outcomes
    handovers: Sequence[_Handover] = ()

    def run(self, cells: Table, n_jobs: int | None) -> Decided:
        reached = self.scorer.leaf_rows(cells, n_jobs)
        layers = []
        for rules, ensemble, class_places in self.handovers:
            rows = np.flatnonzero(rules.take(reached))
            if len(rows):
                chosen = cells if len(rows) == cells.n_rows else cells.take(rows)
                layers.append(Layer(rows, ensemble.run(chosen, n_jobs), class_places))
        leaves = partial(self.scorer.leaf_ordinals, cells)
        return Decided(self.labels, leaves, reached, self.outcomes, layers)


class Evaluator:
    """Scores tables. It changes nothing as it runs, so threads and forks may share one.

    The levels of `inputs` include every tested text, and `needed` names the tested inputs.
    """

    def __init__(self, columns: _Columns, body: _Rules | _Ensemble) -> None:
        self.inputs = columns.inputs
        self.needed = tuple(column.name for column in columns.tested)
        self._encoder = Encoder(self.inputs, self.needed)
        self._body = body

    @staticmethod
    def from_trees(model: TreeModel) -> "Evaluator":
        trees, classes = model.trees, model.target.classes
        columns = _Columns(model.inputs, [trees])
        if model.scoring is not None:
            flat = FlatEnsemble.of(model, model.scoring)
            return Evaluator(columns, _Ensemble(flat, classes, columns))
        scorer = TreeScorer(columns.renumbered(trees), columns.is_text)
        outcomes = Outcomes(trees.values.argmax(axis=1), trees.values)
        return Evaluator(columns, _Rules(scorer, label_array(classes), outcomes))

    @staticmethod
    def from_model(executable: Model) -> "Evaluator":
        """Takes the form that `compiler.executable` gives."""
        vocabulary, classes = Vocabulary(executable.inputs), executable.target.classes
        if isinstance(executable.body, Ensemble):
            flat = lower_ensemble(executable.body, vocabulary)
            columns = _Columns(vocabulary.inputs(), [flat.trees])
            return Evaluator(columns, _Ensemble(flat, classes, columns))

        top, rules = lower_blocks([executable.body], vocabulary)
        used = [
            (callers, model.target.classes, lower_ensemble(model.body, vocabulary))
            for model, callers in _used_models(rules)
            if isinstance(model.body, Ensemble)
        ]
        columns = _Columns(vocabulary.inputs(), [top, *(flat.trees for *_, flat in used)])
        handovers = [
            _Handover(
                callers,
                _Ensemble(flat, own_classes, columns),
                np.array([classes.index(label) for label in own_classes], np.intp),
            )
            for callers, own_classes, flat in used
        ]
        scorer = TreeScorer(columns.renumbered(top), columns.is_text)
        outcomes = _outcomes(rules, classes)
        return Evaluator(columns, _Rules(scorer, label_array(classes), outcomes, handovers))

    def run(self, X: object, n_jobs: int | None = -1) -> Predictions:
        """Score a frame, an array or a list of rows."""
        container = open_container(X)
        matrix = self._encoder.whole_matrix(container)
        if matrix is not None:
            return self._body.run(Cells.of_matrix(matrix, self._encoder.locate(container)), n_jobs)
        threads = thread_count(n_jobs) if container.n_rows >= _ROWS_FOR_THREADS else 1
        columns = self._encoder.columns(container, partial(parallel_map, threads=threads))
        return self._body.run(table_of(columns, container.n_rows), n_jobs)

    def run_encoded(self, encoded: Encoded, n_jobs: int | None = -1) -> Predictions:
        """Score columns that were encoded with `inputs`."""
        columns = [encoded.columns[name] for name in self.needed]
        # Kernels read by address, so a short column must not reach them.
        if not {column.shape for column in columns} <= {(encoded.n_rows,)}:
            raise DataError(f"Every encoded column must hold {encoded.n_rows} values.")
        return self._body.run(table_of(columns, encoded.n_rows), n_jobs)


def _used_models(rules: Sequence[Line]) -> list[tuple[Model, Flags]]:
    """Each used model once, with a mark on the rules that use it."""
    found: dict[int, tuple[Model, Flags]] = {}
    for number, rule in enumerate(rules):
        if isinstance(rule.then, Use):
            model = rule.then.model
            found.setdefault(id(model), (model, np.zeros(len(rules), np.bool_)))[1][number] = True
    return list(found.values())


def _outcomes(rules: Sequence[Line], classes: tuple[Label, ...]) -> Outcomes:
    places: dict[object, int] = {label: place for place, label in enumerate(classes)}
    width = len(classes) or 1
    values: list[Sequence[object]] = []
    indices, gaps = [], []
    for rule in rules:
        outcome = rule.then
        gaps.append(isinstance(outcome, Outcome) and outcome.value is None)
        if isinstance(outcome, Outcome) and outcome.value is not None:
            values.append(outcome.probabilities(classes) or (outcome.value,))
            indices.append(places.get(outcome.value, NO_CLASS))
        else:
            # An ensemble fills in its own classes, and the others have probability 0.
            values.append((np.nan if gaps[-1] else 0.0,) * width)
            indices.append(NO_CLASS)
    names = [None if is_gap else rule.name for rule, is_gap in zip(rules, gaps, strict=True)]
    return Outcomes(
        np.array(indices, np.intp),
        np.array(values, np.float64),
        np.array(gaps) if any(gaps) else None,
        np.array(names, object),
    )
