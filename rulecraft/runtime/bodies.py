"""Runs the rules or the ensemble of a model, on the columns that they test."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft import ir
from rulecraft.ir.scorecards import Reason, has_reasons, reasons_of
from rulecraft.runtime.cells import Table
from rulecraft.runtime.lowering import FlatEnsemble, Vocabulary, lower_blocks, lower_ensemble
from rulecraft.runtime.predictions import (
    NO_CLASS,
    ClassIndices,
    Decided,
    Layer,
    Outcomes,
    Scored,
    label_array,
)
from rulecraft.runtime.scorers import EnsembleScorer, TestedColumns, TreeScorer
from rulecraft.trees import Flags, Floats, TreeModel

# A double holds this many bits exactly, each of which stands for one reason.
_REASONS_PER_SCORE = 52


class _Reasons:
    """Finds a scorecard's first reasons, as the highest bits of a second set of scores."""

    def __init__(
        self, reasons: list[Reason], vocabulary: Vocabulary, columns: TestedColumns
    ) -> None:
        self._texts = np.array([*(reason.text for reason in reasons), None], object)
        self._reasons = reasons
        self._vocabulary = vocabulary
        self._columns = columns

    @cached_property
    def _scorer(self) -> EnsembleScorer:
        members = []
        for number, reason in enumerate(self._reasons):
            output, place = divmod(number, _REASONS_PER_SCORE)
            bit = ir.Line(reason.condition, ir.Score((2.0 ** (_REASONS_PER_SCORE - 1 - place),)))
            members.append(ir.Member(ir.Block((bit, ir.Line(None, ir.Score((0.0,))))), output))
        scoring = ir.Scoring((0.0,) * (members[-1].output + 1))
        flat = lower_ensemble(ir.Ensemble(scoring, tuple(members)), self._vocabulary)
        return self._columns.ensemble_scorer(flat)

    def first(self, cells: Table, count: int) -> NDArray[np.object_]:
        found = np.full((cells.n_rows, count), -1)
        if self._reasons:
            bits, rows = self._scorer.scores(cells, -1), np.arange(cells.n_rows)
            for column in found.T:
                output = (bits > 0).argmax(axis=1)
                held = bits[rows, output]
                length = np.frexp(held)[1]
                column[:] = np.where(held > 0, (output + 1) * _REASONS_PER_SCORE - length, -1)
                bits[rows, output] = np.maximum(held - np.ldexp(0.5, length), 0)
        return self._texts.take(found)


class EnsembleBody:
    def __init__(
        self, scorer: EnsembleScorer, classes: Sequence[ir.Label], reasons: _Reasons | None = None
    ) -> None:
        self._scorer = scorer
        self._labels = label_array(classes)
        self._reasons = reasons

    def run(self, cells: Table, n_jobs: int | None, kept: Table | None = None) -> Scored:
        """Results that are worked out later read `kept`, if the cells are too large to hold."""
        scorer, later = self._scorer, cells if kept is None else kept
        leaves = partial(scorer.leaf_ordinals, later)
        reasons = None if self._reasons is None else partial(self._reasons.first, later)
        return Scored(self._labels, leaves, scorer.scores(cells, n_jobs), scorer.scoring, reasons)


class _Handover(NamedTuple):
    rules: Flags  # Marks the rules that use the ensemble.
    ensemble: EnsembleBody
    class_places: ClassIndices


class RulesBody(NamedTuple):
    scorer: TreeScorer
    labels: NDArray[Any]
    outcomes: Outcomes
    handovers: Sequence[_Handover] = ()
    rules: Sequence[ir.Line] = ()

    def run(self, cells: Table, n_jobs: int | None, kept: Table | None = None) -> Decided:
        reached = self.scorer.leaf_rows(cells, n_jobs)
        layers = []
        for rules, ensemble, class_places in self.handovers:
            rows = np.flatnonzero(rules.take(reached))
            if len(rows):
                chosen = cells if len(rows) == cells.n_rows else cells.take(rows)
                layers.append(Layer(rows, ensemble.run(chosen, n_jobs, kept), class_places))
        leaves = partial(self.scorer.leaf_ordinals, cells if kept is None else kept)
        return Decided(self.labels, leaves, reached, self.outcomes, layers)


Body = RulesBody | EnsembleBody


def body_of_trees(model: TreeModel) -> tuple[TestedColumns, Body]:
    trees, classes = model.trees, model.target.classes
    columns = TestedColumns(model.inputs, [trees])
    if model.scoring is not None:
        flat = FlatEnsemble.of(model, model.scoring)
        return columns, EnsembleBody(columns.ensemble_scorer(flat), classes)
    scorer = columns.tree_scorer(trees, may_be_list=False)
    outcomes = Outcomes(trees.values.argmax(axis=1), lambda: trees.values)
    return columns, RulesBody(scorer, label_array(classes), outcomes)


def body_of_model(executable: ir.Model, vocabulary: Vocabulary) -> tuple[TestedColumns, Body]:
    classes = executable.target.classes
    if isinstance(executable.body, ir.Ensemble):
        flat = lower_ensemble(executable.body, vocabulary)
        columns = TestedColumns(vocabulary.inputs(), [flat.trees])
        reasons = None
        if has_reasons(executable):
            reasons = _Reasons(reasons_of(executable.body), vocabulary, columns)
        return columns, EnsembleBody(columns.ensemble_scorer(flat), classes, reasons)

    top, rules = lower_blocks([executable.body], vocabulary)
    used = [
        (callers, model.target.classes, lower_ensemble(model.body, vocabulary))
        for model, callers in _used_models(rules)
        if isinstance(model.body, ir.Ensemble)
    ]
    columns = TestedColumns(vocabulary.inputs(), [top, *(flat.trees for *_, flat in used)])
    handovers = [
        _Handover(
            callers,
            EnsembleBody(columns.ensemble_scorer(flat), own_classes),
            np.array([classes.index(label) for label in own_classes], np.intp),
        )
        for callers, own_classes, flat in used
    ]
    scorer = columns.tree_scorer(top)
    outcomes = _outcomes(rules, classes)
    return columns, RulesBody(scorer, label_array(classes), outcomes, handovers, rules)


def _used_models(rules: Sequence[ir.Line]) -> list[tuple[ir.Model, Flags]]:
    """Each used model once, with a mark on the rules that use it."""
    found: dict[int, tuple[ir.Model, Flags]] = {}
    for number, rule in enumerate(rules):
        if isinstance(rule.then, ir.Use):
            model = rule.then.model
            found.setdefault(id(model), (model, np.zeros(len(rules), np.bool_)))[1][number] = True
    return list(found.values())


def _outcomes(rules: Sequence[ir.Line], classes: tuple[ir.Label, ...]) -> Outcomes:
    places: dict[object, int] = {label: place for place, label in enumerate(classes)}
    indices, gaps = [], []
    for rule in rules:
        then = rule.then
        gaps.append(isinstance(then, ir.Outcome) and then.value is None)
        label = then.value if classes and isinstance(then, ir.Outcome | ir.Calculation) else None
        indices.append(places.get(label, NO_CLASS))
    names = [None if is_gap else rule.name for rule, is_gap in zip(rules, gaps, strict=True)]
    return Outcomes(
        np.array(indices, np.intp),
        cache(partial(_stated_values, rules, classes)),
        np.array(gaps) if any(gaps) else None,
        np.array(names, object),
        np.array([rule.because for rule in rules], object),
    )


def _stated_values(rules: Sequence[ir.Line], classes: tuple[ir.Label, ...]) -> Floats:
    """A row per rule. An ensemble or a calculation fills in its own classes later."""
    values = np.zeros((len(rules), len(classes) or 1))
    for row, rule in zip(values, rules, strict=True):
        if isinstance(then := rule.then, ir.Outcome):
            row[:] = np.nan if then.value is None else then.probabilities(classes) or then.value
    return values
