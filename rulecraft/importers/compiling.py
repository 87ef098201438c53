"""The whole way from a model to rules: read, fold, verify and round."""

import logging
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from rulecraft.compiler import compile_trees
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.importers.columns import Schema
from rulecraft.importers.dummies import Dummies
from rulecraft.importers.models import Imported, read_model
from rulecraft.importers.rounding import round_thresholds
from rulecraft.importers.source import misread_rows
from rulecraft.ir import Label, Value
from rulecraft.ir.values import value_at
from rulecraft.rules import Rules
from rulecraft.tables.frames import row_values
from rulecraft.trees import LEAF, TreeModel

_log = logging.getLogger("rulecraft")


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
        exact = Rules(compile_trees(trees))
        _refuse_misreading(imported, data)
        _verify(exact, imported, _complete(_dense(data), imported, trees))
    if round_to is not None:
        return Rules(compile_trees(round_thresholds(trees, _dense(round_to))))
    return exact or Rules(compile_trees(trees))


def _dense(data: Any) -> Any:
    return data.toarray() if hasattr(data, "nnz") else data


def _complete(data: Any, imported: Imported, trees: TreeModel) -> Any:
    """The data, with ordinary values in any column that it lacks and that no rule tests."""
    tested = set(np.unique(trees.trees.feature).tolist()) - {LEAF}
    fillers: dict[str, Value] = {}
    for at, (column, declared) in enumerate(imported.inputs.items()):
        if column.seen is None and at not in tested:
            key = imported.ordinary(column)
            fillers[column.name] = key if isinstance(key, str) else value_at(key, declared.type)
    if not fillers:
        return data
    present = [declared.name for declared in trees.inputs if declared.name not in fillers]
    return [row | fillers for row in row_values(data, trees.inputs, present)]


def _refuse_misreading(imported: Imported, data: Any) -> None:
    if rows := misread_rows(imported, data):
        raise UnsupportedError(
            f"In {len(rows):,} row(s) of the data, first in row {rows[0]} (counting from 0), the "
            "model goes by something that rules cannot see, such as None beside NaN, a time of "
            "day, or a dtype that it converts."
        )


def _verify(rules: Rules, imported: Imported, data: Any) -> None:
    from rulecraft.audit.verify import verify

    result = verify(rules, source=imported, data=data, engines=())
    if not result.ok:
        raise UnsupportedError(f"The rules do not decide as the model does.\n\n{result}")
    _log.info(
        "Verified against the model on %s rows of data and %s built from the rules.",
        *(f"{rows:,}" for rows in (result.data_rows, result.built_rows)),
    )
    source = next(target for target in result.targets if target.target == "source model")
    if source.skipped:
        _log.info("The model itself refuses %s of these rows.", f"{source.skipped:,}")
