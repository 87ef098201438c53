"""The compiler: trees to IR, and IR to the form that the targets run."""

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from rulecraft.compiler.passes.chain_blocks import chain_blocks
from rulecraft.compiler.passes.close_gaps import close_gaps
from rulecraft.compiler.passes.drop_decided import drop_decided
from rulecraft.compiler.passes.fold_outcomes import fold_outcomes
from rulecraft.compiler.passes.index_tables import index_tables
from rulecraft.compiler.passes.inline_uses import inline_uses
from rulecraft.compiler.passes.limit_nesting import limit_nesting
from rulecraft.compiler.passes.merge_bounds import merge_bounds
from rulecraft.compiler.passes.nest_rules import nest_for_speed
from rulecraft.compiler.values import lower_values
from rulecraft.ir import Ensemble, Model
from rulecraft.ir.validation import build_model
from rulecraft.support.garbage import collector_paused

if TYPE_CHECKING:
    from rulecraft.trees import TreeModel

Pass = Callable[[Model], Model]

# Run on fresh trees, before their rules are named.
SIMPLIFY: tuple[Pass, ...] = (drop_decided, chain_blocks, merge_bounds, fold_outcomes)
# Run on named rules, on the way to the evaluator, code and SQL. They see only plain conditions.
PREPARE: tuple[Pass, ...] = (
    nest_for_speed,
    close_gaps,
    index_tables,
    lambda model: inline_uses(model, _prepared),
    limit_nesting,
)
# The same, for rules that a reviewer is to recognise in the output.
PREPARE_AS_WRITTEN: tuple[Pass, ...] = (
    close_gaps,
    lambda model: inline_uses(model, _prepared_as_written),
)


def run_passes(model: Model, passes: tuple[Pass, ...]) -> Model:
    return reduce(lambda result, step: step(result), passes, model)


@collector_paused()
def compile_trees(fitted: "TreeModel") -> Model:
    """Readable, named rules that decide exactly as the trees do."""
    from rulecraft.compiler.from_trees import model_from_trees  # Rule files need no NumPy.

    model = run_passes(model_from_trees(fitted), SIMPLIFY)
    return build_model(model.target, model.declared, model.body, model.comments)


def executable(model: Model, *, as_written: bool = False) -> Model:
    """The same decisions, in the form that every target runs.

    All that is computed is in `lets` (see `compiler.values`). Each block ends in `otherwise`, with
    `NO_DECISION` for a gap. Used rules are inlined, so `Use` is left only for ensembles.

    Unless `as_written`, flat rules are nested again, and nesting is shallow: a few levels, or at
    most log2 of the number of rules. A rule may then stand in several places.
    """
    return lower_values(model, _prepared_as_written if as_written else _prepared)


def _prepared(model: Model) -> Model:
    is_scorecard = isinstance(model.body, Ensemble) and model.body.is_scorecard
    return model if is_scorecard else run_passes(model, PREPARE)


def _prepared_as_written(model: Model) -> Model:
    if isinstance(model.body, Ensemble):  # Nobody reads its trees against the rules.
        return _prepared(model)
    return run_passes(model, PREPARE_AS_WRITTEN)
