"""The whole way from a model to rules: read, fold, verify and round."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from rulecraft.errors import ParameterError
from rulecraft.importers.columns import Schema
from rulecraft.importers.dummies import Dummies
from rulecraft.importers.engineering import Engineered
from rulecraft.importers.formats import open_saved
from rulecraft.importers.imported import Imported
from rulecraft.importers.models import read_model
from rulecraft.importers.rounding import Rounding
from rulecraft.ir import Label, Model
from rulecraft.ir.linking import embedded_values
from rulecraft.ir.logic import formula_of, tests_in
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.walk import blocks_of, walk
from rulecraft.rules import Rules

_log = logging.getLogger("rulecraft")


def compile_model(
    model: Any,
    data: Any,
    round_to: Any,
    dummies: Dummies,
    target: str | None,
    classes: Iterable[Label] | None,
    let: Mapping[str, str] | None = None,
) -> Rules:
    """`model` is a fitted model, or the path of a saved one."""
    if not isinstance(target, str | None):
        raise ParameterError(f"target is a name, not a {type(target).__name__}.")
    if isinstance(round_to, int | float):
        raise ParameterError("round_to takes the data whose rows must keep their paths.")
    data = round_to if data is None else data
    schema = schema_for(data, target, let)
    if isinstance(model, str | os.PathLike):
        imported = open_saved(model).matched(schema, dummies, live=data is not None)
    else:
        imported = read_model(model, schema, dummies)
    return make_rules(imported.relabelled(classes), target, data, round_to)


def schema_for(data: Any, target: str | None, let: Mapping[str, str] | None) -> Schema:
    """The data's columns without the target, and then the engineered ones."""
    schema = Schema.of(data, without=target)
    if let is None:
        return schema
    engineered = Engineered.parse(let, None if data is None else schema.inputs)
    return Schema.of(engineered.added_to(data), target, engineered)


def make_rules(imported: Imported, target: str | None, data: Any, round_to: Any) -> Rules:
    """The exact rules are verified, since rounded ones are meant to differ between the rows."""
    imported.engineered.check_used(list(imported.inputs.values()))
    exact = None
    if data is not None and imported.model is None:
        _log.warning(
            "Not verified against the model, which takes its library and a file that the library "
            "can load."
        )
    elif data is not None:
        from rulecraft.api.import_checks import check_against_model  # It loads the kernels.

        exact = Rules(imported.to_model(target))
        check_against_model(exact, imported, _as_the_model_sees(imported, data))
    if round_to is not None:
        return Rules(imported.to_model(target, Rounding(_as_the_model_sees(imported, round_to))))
    return exact or Rules(imported.to_model(target))


def with_gap_markers(rules: Rules, markers: Mapping[str, Sequence[str]]) -> Rules:
    """Record the texts, such as NA, that the data's file had for the gaps in its text columns.

    Another loader may keep them as text. That matters only where the rules tell a missing value
    from an unseen one, so other inputs record nothing.
    """
    telling = _inputs_that_tell_gaps(rules.ir)
    declared = tuple(
        replace(column, missing=tuple(m for m in markers[column.name] if m not in column.levels))
        if column.name in markers and column.name in telling
        else column
        for column in rules.ir.declared
    )
    return rules if declared == rules.ir.declared else Rules(rebuilt(rules.ir, declared=declared))


def _inputs_that_tell_gaps(model: Model) -> set[str]:
    names = {column.name for column in Engineered.of_rules(model).operands}
    models = [model, *(value.model for value in embedded_values(model))]
    lines = (line for each in models for block in blocks_of(each) for _, line in walk(block))
    for condition in {line.condition for line in lines if line.condition is not None}:
        tests = tests_in(formula_of(condition))
        names.update(test.input for test in tests if test.values.missing != test.values.base)
    return names


def _as_the_model_sees(imported: Imported, data: Any) -> Any:
    return imported.engineered.added_to(data.toarray() if hasattr(data, "nnz") else data)
