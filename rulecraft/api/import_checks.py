"""Holding imported rules against their model, on the caller's data and on boundary rows."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulecraft.errors import UnsupportedError
from rulecraft.frames.encoding import row_values
from rulecraft.importers.engineering import Engineered
from rulecraft.importers.imported import Imported
from rulecraft.importers.source import Row, SourceAnswers, ask_directly, ask_source
from rulecraft.ir import Value
from rulecraft.ir.values import value_at
from rulecraft.rules import Rules
from rulecraft.verification import verify

# The evaluator and the model see every row. Text and generated Python see about this many.
_SAMPLE = 2_000

_log = logging.getLogger("rulecraft")


def check_against_model(rules: Rules, imported: Imported, data: Any) -> None:
    said = ask_directly(imported, data)
    if said is None:
        data = _rows(rules, imported, data)
        said = _ask_on_own_columns(imported, rules, data)
    n_rows, differing = len(said.values), _differing(rules, data, said)
    chosen = sorted({*range(0, n_rows, n_rows // _SAMPLE + 1), *differing[:_SAMPLE]})
    result = verify(rules, imported, _rows_at(rules, imported, data, chosen), engines=())
    if not result.ok:
        raise UnsupportedError(f"The rules do not decide as the model does.\n\n{result}")
    if differing:
        _require_refused(rules, imported, data, differing)
    refused = int(said.refused.sum()) + len(differing)
    message = f"Verified against the model on {n_rows - refused:,} rows of data and on edge cases."
    _log.info(f"{message} The model itself refuses {refused:,} rows." if refused else message)


def _ask_on_own_columns(imported: Imported, rules: Rules, rows: Sequence[Row]) -> SourceAnswers:
    """The model gets the engineered values that the rows hold, so a wrong formula shows."""
    return ask_source(replace(imported, engineered=Engineered()), rules.inputs, rows)


def _require_refused(rules: Rules, imported: Imported, data: Any, differing: list[int]) -> None:
    """These rows differ in the caller's table, yet `verify` found no fault with their values."""
    rows = _rows_at(rules, imported, data, differing)
    refused = _ask_on_own_columns(imported, rules, rows).refused
    if refused.all():
        return
    first = int(refused.argmin())
    row, place = rows[first], f"In row {differing[first]} of the data (counting from 0)"
    (computed,) = imported.engineered.row_values([row])
    for name, value in computed.items():
        if row[name] != value:
            ours, theirs = ("missing" if v is None else repr(v) for v in (value, row[name]))
            raise UnsupportedError(
                f"{place} the let {name!r} gives {ours}, but the data's own column holds "
                f"{theirs}, and the model decides differently by it."
            )
    raise UnsupportedError(
        f"{place} the model goes by something that rules cannot see, such as None beside NaN or a "
        "time of day."
    )


def _differing(rules: Rules, data: Any, said: SourceAnswers) -> list[int]:
    found = rules.evaluator.run(data)
    differs = np.zeros(len(said.values), bool)
    if not rules.classes:
        differs |= np.abs(found.values() - np.array(said.values, np.float64)) > said.tolerance
    else:
        differs |= found.values().astype(object) != np.array(said.values, object)
        differs &= ~said.near_ties(found.probabilities())
    if said.probabilities is not None:
        differs |= (np.abs(found.probabilities() - said.probabilities) > said.tolerance).any(axis=1)
    return list(np.flatnonzero(differs & ~said.refused).tolist())


def _rows_at(rules: Rules, imported: Imported, data: Any, chosen: list[int]) -> Sequence[Row]:
    if isinstance(data, list):
        return [data[at] for at in chosen]
    return _rows(rules, imported, data.iloc[chosen] if hasattr(data, "iloc") else data[chosen])


def _rows(rules: Rules, imported: Imported, data: Any) -> list[dict[str, Value | None]]:
    """The data, with ordinary values in any column that it lacks and that no rule tests."""
    fillers: dict[str, Value] = {}
    for column, declared in imported.inputs.items():
        if column.seen is None and column.name not in rules.evaluator.needed:
            key = imported.ordinary(column)
            fillers[column.name] = key if isinstance(key, str) else value_at(key, declared.type)
    present = [declared.name for declared in rules.inputs if declared.name not in fillers]
    engineered = imported.engineered.variables
    rows = row_values(data, [*rules.inputs, *engineered], present + [v.name for v in engineered])
    return [row | fillers for row in rows] if fillers else rows
