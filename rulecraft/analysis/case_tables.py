"""A table of cases, as the tests that a rule file could hold."""

import logging
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

import pyarrow as pa

from rulecraft.emit.wording import listed
from rulecraft.errors import DataError, did_you_mean
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import row_values
from rulecraft.ir import Case, Input, Model
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.walk import tested_inputs
from rulecraft.support.files import PathLike
from rulecraft.tables.labels import label_input
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.reading import open_for, stream

_log = logging.getLogger("rulecraft")
_DECISION_COLUMNS = ("prediction", "expected")
_NAME_COLUMNS = ("test", "name")
_MISSPELLING = 0.8  # How alike two names are, from 0 to 1.


def _columns(model: Model) -> list[Input]:
    """All that a table of cases may hold. An input keeps its name before any other meaning."""
    decision = label_input(model.target)
    columns = [
        *model.inputs,
        *(
            Input(name, decision.type, decision.levels)
            for name in (decision.name, *_DECISION_COLUMNS)
        ),
        *(Input(output.name, output.type) for output in model.outputs),
        *(Input(name, "text") for name in ("rule", *_NAME_COLUMNS)),
    ]
    return list({column.name: column for column in reversed(columns)}.values())[::-1]


def read_cases(path: PathLike, model: Model, reading: ReadOptions) -> Any:
    columns = _columns(model)
    with open_for(path, reading, columns) as table:
        present = [column.name for column in columns if table.headers.find_all(column.name)]
        known = {at for name in present for at in table.headers.find_all(name)}
        others = [name for at, name in enumerate(table.headers.names) if at not in known]
        _refuse_misspelled(others, [c.name for c in columns if c.name not in present])
        parts = [part.data for part in stream(table, columns, present)]
    return pa.concat_tables(parts) if parts else []


def _refuse_misspelled(others: Collection[str], absent: list[str]) -> None:
    """A misspelled column would be ignored, and what it expects would never be checked."""
    for name in others:
        if meant := get_close_matches(name, absent, n=1, cutoff=_MISSPELLING):
            raise DataError(
                f"The cases have a column {name!r}, which the rules do not know. "
                f"Did you mean {meant[0]!r}?"
            )


def cases_in(table: Any, model: Model) -> list[Case]:
    if isinstance(table, list) and all(isinstance(row, dict) for row in table) and table:
        # Each row states only what it gives and expects, so it is a table of its own.
        return [_cases([row], model, at)[0] for at, row in enumerate(table, 1)]
    cases = _cases(table, model, 1)
    positions = open_container(table).positions or ()
    if cases and (absent := [c.name for c in tested_inputs(model) if c.name not in positions]):
        _log.warning(
            f"The cases have no column for {listed([*map(spell_name, absent)])}: missing in all."
        )
    return cases


def _cases(table: Any, model: Model, first_number: int) -> list[Case]:
    container = open_container(table)
    if not container.n_rows:
        raise DataError("The table of cases has no row.")
    present, known = container.positions or {}, {column.name: column for column in _columns(model)}
    _refuse_misspelled(
        [n for n in present if n not in known], [n for n in known if n not in present]
    )
    inputs = [column.name for column in model.inputs if column.name in present]
    others = [name for name in present if name in known and name not in inputs]
    decision = next((n for n in (*_DECISION_COLUMNS, model.target.name) if n in others), None)
    if decision is None:
        raise DataError(
            f"The cases have no column of expected decisions. Name it {model.target.name!r} or "
            f"'prediction'.{did_you_mean(model.target.name, present)}"
        )
    outputs = [output.name for output in model.outputs if output.name in others]
    cases = []
    for at, row in enumerate(
        row_values(table, list(known.values()), inputs + others), first_number
    ):
        texts = {name: str(row[name]) for name in others if row[name] not in (None, "")}
        title = next((texts[name] for name in _NAME_COLUMNS if name in texts), f"case {at}")
        expected: Any = row[decision]
        if model.target.classes and isinstance(expected, float) and expected.is_integer():
            expected = int(expected)
        given = tuple((name, row[name]) for name in inputs)
        wanted = tuple((name, row[name]) for name in outputs)
        cases.append(Case(title, given, expected, wanted, texts.get("rule")))
    return cases
