"""The whole way from a model to rules: read, fold, verify and round."""

import os
from collections.abc import Iterable
from typing import Any

from rulecraft.compiler import compile_trees
from rulecraft.errors import ParameterError
from rulecraft.importers.columns import Schema
from rulecraft.importers.dummies import Dummies
from rulecraft.importers.models import Imported, read_model
from rulecraft.importers.rounding import round_thresholds
from rulecraft.ir import Label
from rulecraft.rules import Rules


def compile_model(
    model: Any,
    data: Any,
    round_to: Any,
    dummies: Dummies,
    target: str | None,
    classes: Iterable[Label] | None,
) -> Rules:
    if isinstance(model, str | os.PathLike):
        raise ParameterError(
            "compile takes a fitted model, not text or a path. `rulecraft import` reads model "
            "files, and rc.load reads rules."
        )
    if not isinstance(target, str | None):
        raise ParameterError(f"target is a name, not a {type(target).__name__}.")
    if isinstance(round_to, int | float):
        raise ParameterError("round_to takes the data whose rows must keep their paths.")
    data = round_to if data is None else data
    imported = read_model(model, Schema.of(data, without=target), dummies)
    return make_rules(imported.relabelled(classes), target, data, round_to)


def make_rules(imported: Imported, target: str | None, data: Any, round_to: Any) -> Rules:
    """The exact rules are verified, since rounded ones are meant to differ between the rows."""
    trees = imported.to_trees(target)
    exact = None
    if data is not None:
        from rulecraft.api.import_checks import check_against_model  # It loads the kernels.

        exact = Rules(compile_trees(trees))
        check_against_model(exact, imported, _dense(data))
    if round_to is not None:
        return Rules(compile_trees(round_thresholds(trees, _dense(round_to))))
    return exact or Rules(compile_trees(trees))


def _dense(data: Any) -> Any:
    return data.toarray() if hasattr(data, "nnz") else data
