"""Which version of the file format a model needs. Each model is stored in the oldest that can."""

from rulecraft.ir.logic import atoms_in
from rulecraft.ir.nodes import Block, Calculation, Inline, Model
from rulecraft.ir.walk import blocks_of, rules_in, walk

VERSIONS = (1, 2)


def version_of(model: Model, *, with_cases: bool = True) -> int:
    """For the model's own statements. Those of the files that it uses do not count."""
    is_new = (
        model.lets
        or model.outputs
        or model.target.cutoff
        or (with_cases and model.cases)
        or any(column.ordered or column.missing or column.spellings for column in model.declared)
        or (model.derived.definitions and _tests_an_expression(model))
        or _has_new_body(model)
    )
    return 2 if is_new else 1


def _tests_an_expression(model: Model) -> bool:
    lines = (line for block in blocks_of(model) for _, line in walk(block))
    atoms = (atom for line in lines if line.condition for atom in atoms_in(line.condition))
    return any(isinstance(atom.input, Inline) for atom in atoms)


def _has_new_body(model: Model) -> bool:
    if isinstance(model.body, Block):
        return any(isinstance(rule.then, Calculation) for rule in rules_in(model.body))
    scoring = model.body.scoring
    is_scaled = scoring.scale != 1 and scoring.link != "logistic"
    return model.body.is_scorecard or is_scaled or scoring.offset != 0 or scoring.favoured != 1
