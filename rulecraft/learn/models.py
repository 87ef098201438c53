"""A learner gives flat trees or finished rules. These functions take either."""

from typing import TYPE_CHECKING

from rulecraft.compiler import compile_trees, executable
from rulecraft.frames.encoding import Encoded
from rulecraft.ir import Model
from rulecraft.learn.dataset import Dataset
from rulecraft.trees import TreeModel

if TYPE_CHECKING:
    from rulecraft.runtime.evaluator import Evaluator, Predictions

LearnedModel = TreeModel | Model


def rules_of(model: LearnedModel) -> Model:
    return compile_trees(model) if isinstance(model, TreeModel) else model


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
