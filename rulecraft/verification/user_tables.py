"""Checks the user's own table, read-only: its columns, and a sample that is scored both ways."""

import re
from collections.abc import Hashable, Mapping, Sequence
from datetime import time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import UUID

import pyarrow as pa
from pyarrow import parquet

from rulecraft.analysis.boundary import Row
from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import quote
from rulecraft.emit.wording import listed
from rulecraft.errors import RulecraftError
from rulecraft.frames.encoding import row_values
from rulecraft.ir import Input
from rulecraft.ir.reading import read_value
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.reading import read_table
from rulecraft.tables.spellings import spelling_key
from rulecraft.verification.answers import Shape
from rulecraft.verification.comparison import Comparison
from rulecraft.verification.engines import Engine
from rulecraft.verification.result import TableColumn, TargetResult
from rulecraft.verification.sql_targets import decision_of, scoring_sql

_VALUES_SHOWN = 3
_DATE_TYPE = re.compile(r"\b(date|datetime|timestamp)", re.IGNORECASE)
_NUMBER_TYPE = re.compile(r"int(eger|\d*)\b|float|double|real|decimal|numeric|bool", re.IGNORECASE)


def judge_table(
    rules: RunnableModel,
    engine: Engine,
    table: str | Sequence[str],
    renamed: Mapping[str, str],
    size: int,
) -> tuple[TargetResult, list[TableColumn]]:
    """`renamed` gives the column of each input that has another name in the table."""
    title = f"{table if isinstance(table, str) else '.'.join(table)} on {engine.name}"
    inputs, dialect = tested_inputs(rules.ir), DIALECTS[engine.dialect]
    names = [renamed.get(column.name, column.name) for column in inputs]
    types = {dialect.identity(name): kind for name, kind in engine.column_types_of(table).items()}
    kinds = [types.get(dialect.identity(name)) for name in names]
    cells: list[list[Any]] = [[] for _ in names]
    try:
        cells, results = _sample(rules, engine, table, names, renamed, size)
        rows = _as_scored(inputs, cells, len(results))
        if not rows:
            result = TargetResult(title, 0, error="The table has no row to score.")
        else:
            comparison = Comparison(rules, rows, len(rows), "sampled")
            decisions = [decision_of(each, comparison.shape) for each in results]
            result = comparison.judge(title, lambda: comparison.shape.answers(decisions))
    except RulecraftError as error:
        result = TargetResult(title, 0, error=str(error))
    return result, [
        TableColumn(name, column.type, kind, _fault(column, kind, own))
        for column, name, kind, own in zip(inputs, names, kinds, cells, strict=True)
    ]


def _sample(
    rules: RunnableModel,
    engine: Engine,
    table: str | Sequence[str],
    names: list[str],
    renamed: Mapping[str, str],
    size: int,
) -> tuple[list[list[Any]], list[tuple[Any, ...]]]:
    """The cells of each column, and each row's result. One statement gives both, as each run of
    it draws other rows."""
    dialect = DIALECTS[engine.dialect]
    copies = [f"rulecraft_cell_{at}" for at in range(len(names))]
    selected = [
        f"s.{quote(dialect, name)} AS {quote(dialect, copy)}"
        for name, copy in zip(names, copies, strict=True)
    ]
    drawn = engine.sample_query(list(dict.fromkeys(names)), size, table)
    query = f"SELECT {', '.join(['s.*', *selected])} FROM ({drawn}) AS s"
    options: dict[str, Any] = {"columns": dict(renamed)} if renamed else {}
    shape = Shape.of(rules.executable)
    found = engine.fetch(
        scoring_sql(rules, shape, engine.dialect, None, query=query, keep=copies, **options)
    )
    cells = [[row[at] for row in found] for at in range(len(names))]
    return cells, [row[len(names) :] for row in found]


def _as_scored(inputs: Sequence[Input], cells: list[list[Any]], n_rows: int) -> list[Row]:
    """The rows as `score` would read them from an export of the table."""
    if not inputs or not n_rows:
        return [{} for _ in range(n_rows)]
    exported = pa.table([_array(column) for column in cells], [column.name for column in inputs])
    with TemporaryDirectory() as folder:
        parquet.write_table(exported, path := Path(folder, "the sample.parquet"))
        try:
            return row_values(read_table(path, ReadOptions(), inputs).data, inputs)
        except RulecraftError as error:
            raise RulecraftError(str(error).replace(str(path), "The sample")) from None


def _array(cells: list[Any]) -> pa.Array:
    """A column of mixed types, as SQLite allows, is exported as text."""
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds == {int, float}:
        return pa.array([None if cell is None else float(cell) for cell in cells])
    if len(kinds) != 1 or kinds & {time, timedelta, UUID}:
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    return pa.array(cells)


def _fault(column: Input, kind: str | None, cells: list[Any]) -> str | None:
    """What is wrong with a column even where both ways of scoring it agree."""
    if kind is None:
        return "the table has no such column"
    is_date, is_number = _DATE_TYPE.search(kind), _NUMBER_TYPE.search(kind)
    if (is_date and column.type in ("number", "boolean")) or (
        is_number and not is_date and column.type == "date"
    ):
        return f"this type cannot hold a {column.type}"
    present = {read_value(column, cell) for cell in cells if isinstance(cell, Hashable)} - {None}
    if cells and not present:
        return "it is missing in every sampled row"
    texts = {value for value in present if isinstance(value, str)}
    unlisted = sorted(texts - set(column.levels)) if column.levels else []
    keys = {spelling_key(level) for level in column.levels} if unlisted else set()
    misspelled = [text for text in unlisted if spelling_key(text) in keys]
    if misspelled or (unlisted and len(unlisted) == len(present)):
        odd = misspelled or unlisted
        shown = listed([*map(spell_value, odd[:_VALUES_SHOWN])], len(odd) > _VALUES_SHOWN)
        return f"it holds {shown}, " + (
            "which the rules spell otherwise" if misspelled else "and no value that the rules list"
        )
    return None
