"""A learner gives flat trees or finished rules. These functions take either."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from rulecraft.compiler import compile_trees, executable
from rulecraft.errors import LimitError
from rulecraft.frames.encoding import Encoded
from rulecraft.ir import Block, Ensemble, Label, Model, Outcome
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.walk import rules_in
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import LEAF, TreeModel

if TYPE_CHECKING:
    from rulecraft.runtime.evaluator import Evaluator, Predictions

LearnedModel = TreeModel | Model

# Leaves share their rows of probabilities, but each rule spells its own out. With more numbers than
# this, the rule text would be too long to load again.
MOST_NUMBERS_IN_RULES = 2**26
# An ensemble is first tried on about this many rows of each class.
_ROWS_TRIED = 200
_LABELS_SHOWN = 10


def rules_of(model: LearnedModel) -> Model:
    if not isinstance(model, TreeModel):
        return model
    n_leaves, width = np.count_nonzero(model.trees.feature == LEAF), model.trees.values.shape[1]
    if n_leaves * width > MOST_NUMBERS_IN_RULES:
        raise LimitError(
            f"{n_leaves:,} rules with {width:,} numbers each pass the limit of "
            f"{MOST_NUMBERS_IN_RULES:,} numbers. Learn fewer or smaller trees."
        )
    return compile_trees(model)


def is_ensemble(model: LearnedModel) -> bool:
    if isinstance(model, TreeModel):
        return model.scoring is not None
    return isinstance(model.body, Ensemble)


def evaluator_of(model: LearnedModel) -> "Evaluator":
    # Imported here so that fitting alone does not load the scoring kernels.
    from rulecraft.runtime.evaluator import Evaluator

    if isinstance(model, TreeModel):
        return Evaluator.from_trees(model)
    return Evaluator.from_model(executable(model))


def predictions_for(model: LearnedModel, data: Dataset, n_jobs: int | None = -1) -> "Predictions":
    """Score a dataset that has the inputs, and so the codes, that the model was learned with."""
    columns = dict(zip((column.name for column in data.inputs), data.columns, strict=True))
    return evaluator_of(model).run_encoded(Encoded(data.n_rows, columns), n_jobs)


def warn_of_unpredicted_classes(model: LearnedModel, data: Dataset) -> None:
    """Such a model can have a high accuracy, and never act on the class that it was made for."""
    if not data.n_classes:
        return
    sizes = np.bincount(data.y, minlength=data.n_classes)
    given = _labels_of_rules(model)
    if given is None:
        given = _labels_given_to(model, data, sizes)
    never = [
        c for c, size in zip(data.target.classes, sizes, strict=True) if size and c not in given
    ]
    if never:
        more = f" or {len(never) - _LABELS_SHOWN:,} more" if len(never) > _LABELS_SHOWN else ""
        shown = " or ".join(map(spell_value, never[:_LABELS_SHOWN]))
        logging.getLogger("rulecraft").warning(
            f"The model never predicts {shown}{more}. To act on a rare class, use its probability, "
            "a cut-off (--cutoff, --cost, with_cutoff) or class weights."
        )


def _labels_of_rules(model: LearnedModel) -> set[Label | float | None] | None:
    """None where the labels are computed, as an ensemble's are."""
    if is_ensemble(model):
        return None
    if isinstance(model, TreeModel):
        winners = np.bincount(model.trees.values.argmax(axis=1)).nonzero()[0]
        return {model.target.classes[index] for index in winners}
    assert isinstance(model.body, Block)
    outcomes = [rule.then for rule in rules_in(model.body)]
    labels = {outcome.value for outcome in outcomes if isinstance(outcome, Outcome)}
    return labels if all(isinstance(outcome, Outcome) for outcome in outcomes) else None


def _labels_given_to(model: LearnedModel, data: Dataset, sizes: Any) -> set[Label | float | None]:
    """To the training rows. A sample nearly always shows every label, which saves scoring all."""
    in_sample = np.random.default_rng(0).random(data.n_rows) * sizes[data.y] < _ROWS_TRIED
    given = set(predictions_for(model, data.take(in_sample)).class_indices().tolist())
    if len(given) < np.count_nonzero(sizes) and not in_sample.all():
        given = set(np.unique(predictions_for(model, data).class_indices()).tolist())
    return {data.target.classes[index] for index in given}
