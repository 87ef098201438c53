"""`learn` and `distill`: from a table to rules, with a summary of how good they are.

`recipes` chooses the learner and its settings. `datasets` reads a table with its target, and
`imitation` takes the target from a model's answers. `scores` measures the rules on held-out rows,
and `summary` puts that in words. `remote` samples a table that stays in its database.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from rulecraft.api.learning.datasets import (
    Orders,
    names_in,
    read_dataset,
    split_off,
    with_given_orders,
)
from rulecraft.api.learning.imitation import imitation_dataset, require_model
from rulecraft.api.learning.recipes import Recipe, chosen_cutoff, monotonic_setting
from rulecraft.api.learning.scores import estimate_scores, with_own_score
from rulecraft.api.learning.summary import Summary, with_fidelity_noted
from rulecraft.compiler.cutoffs import with_cutoff
from rulecraft.errors import ParameterError
from rulecraft.evidence.evaluation import evaluate_predictions
from rulecraft.evidence.sources import RemoteTable
from rulecraft.ir import Label, Model
from rulecraft.learners.dataset import Dataset
from rulecraft.learners.models import predictions_for, rules_of, warn_of_unpredicted_classes
from rulecraft.learners.settings import check_choice, check_flag, check_number, check_whole
from rulecraft.rules import Rules
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.training import Roles, Task
from rulecraft.warehouse.locating import located

if TYPE_CHECKING:
    from rulecraft.api.learning.remote import Drawn
    from rulecraft.warehouse.table import Table

_log = logging.getLogger("rulecraft")


class LearnedRules(Rules):
    """Rules that also have the `summary` of how they were learned. Saving leaves that behind."""

    def __init__(self, model: Model, summary: Summary) -> None:
        super().__init__(model)
        self.summary = summary


def learn(
    data: Any,
    target: Any = None,
    *,
    algorithm: str | None = None,
    task: Task | None = None,
    ignore: str | Iterable[str] = (),
    weight: str | None = None,
    skip_unlabelled: bool = False,
    ordinal: Orders = None,
    increasing: str | Iterable[str] = (),
    decreasing: str | Iterable[str] = (),
    imitate: Any = None,
    cutoff: Mapping[Label, float] | None = None,
    cost: Mapping[Label, float] | None = None,
    test_size: float | None = None,
    score: bool = True,
    sample_rows: int | None = None,
    **options: Any,
) -> LearnedRules:
    """Learn rules from a frame, a file or a `Table`, as the command does. Print their `.summary`.

    target: the name of the column to predict, or for a frame the values themselves.
    algorithm: by default "tree", or else the first that takes all the settings given.
    ordinal: text columns whose levels are ranks: their names, or `{"size": ["S", "M", "L"]}`.
    increasing, decreasing: columns with which the prediction may only rise, or only fall.
    imitate: a fitted model or rules, whose answers stand in for the target. See `distill`.
    cutoff, cost: such as `{"bad": 0.1}` or `{"bad": 10}`. See `Rules.with_cutoff`.
    test_size: a share of the rows to hold out of learning, and to evaluate on.
    score: whether to estimate the score on new rows, which may take extra fits.
    sample_rows: for a `Table`, about how many of its rows to choose the tests on.
    options: the learner's settings under the estimators' names, such as `max_rules`, and for a
        file the options of `read_table`.
    """
    check_choice("task", task, (None, "classification", "regression"))
    check_number("test_size", test_size, above=0, below=1, optional=True)
    check_whole("sample_rows", sample_rows, 2, optional=True)
    check_flag("score", score)
    for_reading = [field.name for field in fields(ReadOptions) if field.name in options]
    reading = ReadOptions.from_keywords(**{name: options.pop(name) for name in for_reading})
    options |= monotonic_setting(increasing, decreasing, options)
    # This also refuses a bad setting before a large table is read.
    seed = Recipe.of(algorithm, options).settings.random_state
    roles = Roles(target, task, names_in(ignore, "ignore"), weight, skip_unlabelled)
    with _source(located(data), roles, imitate, sample_rows, seed) as source:
        if imitate is None:
            rows, inherited = read_dataset(source.data, reading, source.roles), None
        else:
            rows, inherited = imitation_dataset(imitate, source.data, reading, source.roles)
        rows, test_rows = with_given_orders(rows, ordinal), None
        chosen = chosen_cutoff(rows.target.classes, cutoff, cost) or inherited
        recipe = replace(Recipe.of(algorithm, options, rows.n_classes), cutoff=chosen)
        recipe.check_target(rows)
        if test_size is not None:
            rows, test_rows = split_off(rows, test_size, seed)
        model, summary = _learned(recipe, rows, test_rows, score)
        if source.sample is None:
            return LearnedRules(model, summary)
        if imitate is not None or test_rows is not None:
            # The table lacks the imitated answers, and holds the rows that must stay held out.
            return LearnedRules(model, summary.noting("The rows are a sample of the table."))
        refitted = source.sample.refitted(model, recipe)
        return LearnedRules(refitted, summary.noting(source.sample.note()))


def distill(model: Any, X: Any, **options: Any) -> LearnedRules:
    """A few rules that imitate a model on rows like those of X, which need no labels.

    The model is anything with `predict`, a function of X, `Rules`, or the path of a rule file or
    a saved model. `options` are those of `learn`. The rules' `summary.fidelity` is the share of
    held-out rows that get the model's label, or for numbers the R² against the model.
    """
    rules = learn(X, imitate=require_model(model), **options)
    if rules.summary.fidelity is not None:
        _log.info(rules.summary.fidelity_text())
    return rules


class _Source(NamedTuple):
    data: Any  # A frame or a path.
    roles: Roles
    sample: "Drawn | None" = None  # If the data is a sample of a `Table`.


@contextmanager
def _source(
    data: Any, roles: Roles, imitate: Any, sample_rows: int | None, seed: int
) -> Iterator[_Source]:
    """The data itself, or for a `Table` a sample that lasts as long as the context."""
    if roles.target is None and imitate is None:
        raise ParameterError("target must name the column to predict.")
    if not isinstance(data, RemoteTable):
        if sample_rows is not None:
            raise ParameterError("sample_rows applies to a table in a database, or a folder.")
        yield _Source(data, roles)
        return
    from rulecraft.api.learning import remote  # It loads SciPy.

    # An imitated model needs no target column, and may need the columns that are to be ignored.
    drawn_by = roles if imitate is None else replace(roles, target=cast(str, None), ignore=())
    table = cast("Table", data)
    with remote.drawn(table, drawn_by, sample_rows or remote.SAMPLE_ROWS, seed) as sample:
        own = sample.roles if imitate is None else replace(roles, weight=sample.roles.weight)
        yield _Source(sample.path, own, sample)


def _learned(
    recipe: Recipe, rows: Dataset, test_rows: Dataset | None, score: bool
) -> tuple[Model, Summary]:
    fitted = (with_own_score(recipe, rows) if score else recipe).fit(rows)
    model = rules_of(fitted.model)
    if recipe.cutoff is not None:
        model = with_cutoff(model, recipe.cutoff.label, recipe.cutoff.probability)
    # Flat trees are quicker to score than the rules made of them, but they know of no cut-off.
    deciding = fitted.model if recipe.cutoff is None else model
    warn_of_unpredicted_classes(deciding, rows)
    evaluation = None
    if test_rows is not None:
        predictions = predictions_for(deciding, test_rows, recipe.settings.n_jobs)
        evaluation = evaluate_predictions(
            rows.target.classes, predictions, test_rows.y, test_rows.weights
        )
    scores = estimate_scores(recipe, rows, fitted) if score else None
    summary = Summary.of(recipe, rows, fitted, model, scores, evaluation)
    return with_fidelity_noted(model, summary), summary
