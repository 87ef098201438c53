"""The whole way from a model to rules: read, fold, verify and round."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

from rulecraft.errors import ParameterError
from rulecraft.importers.columns import Schema
from rulecraft.importers.dummies import Dummies
from rulecraft.importers.engineering import Engineered
from rulecraft.importers.formats import open_saved
from rulecraft.importers.imported import Imported
from rulecraft.importers.models import read_model
from rulecraft.importers.rounding import Rounding
from rulecraft.ir import Label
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


def _as_the_model_sees(imported: Imported, data: Any) -> Any:
    return imported.engineered.added_to(data.toarray() if hasattr(data, "nnz") else data)
