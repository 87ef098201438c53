"""Runs rows through the generated SQL, in columns of each type that a table may hold them in."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulecraft.analysis.boundary import Row
from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import quote
from rulecraft.ir import Input, Value
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.reference import Decision
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.verification.answers import Answers, Shape
from rulecraft.verification.engines import Engine, EngineError

_INTEGER_TYPES = {"mysql": "SIGNED", "clickhouse": "Nullable(Int64)"}
_LARGEST_INTEGER = 2**31 - 1
_OVERFLOW = re.compile("overflow|underflow|out of range", re.IGNORECASE)
# Arithmetic on a few numbers of this size, or of its inverse, stays within the range of doubles.
_MODERATE = 1e30


def scoring_sql(
    rules: RunnableModel, shape: Shape, dialect: str, table: Any, **options: Any
) -> str:
    """The statement that gives every kind of answer, after the columns that `options` keep."""
    if shape.n_reasons:
        options["reasons"] = shape.n_reasons
    return rules.to_sql(
        table,
        dialect,
        proba=shape.n_classes > 0,
        rule=not shape.n_scores,
        scores=shape.n_scores > 0,
        # Labels such as "a" and "A" would make the usual names collide.
        proba_columns=[f"p_{index}" for index in range(shape.n_classes)],
        **options,
    )


def decision_of(result: Sequence[Any], shape: Shape) -> Decision:
    """One row of `scoring_sql`'s result, without the kept columns."""
    cells = iter(result)

    def take(count: int) -> tuple[Any, ...]:
        return tuple([next(cells) for _ in range(count)])

    value, outputs = next(cells), {output.name: next(cells) for output in shape.outputs}
    shares, rule = take(shape.n_classes), None if shape.n_scores else next(cells)
    reasons = take(shape.n_reasons)
    return Decision(value, shares, rule, take(shape.n_scores), outputs, reasons)


def run_sql(rules: RunnableModel, rows: Sequence[Row], shape: Shape, engine: Engine) -> Answers:
    inputs = tested_inputs(rules.executable)
    held = [at for at, row in enumerate(rows) if all(engine.can_hold(row[c.name]) for c in inputs)]
    notes = []
    if skipped := len(rows) - len(held):
        notes.append(f"{skipped:,} rows hold a value that this engine cannot store.")
    try:
        decided = _scored(rules, rows, held, shape, engine)
    except EngineError as error:
        moderate = [at for at in held if all(_is_moderate(rows[at][c.name]) for c in inputs)]
        if not (rules.executable.lets and _OVERFLOW.search(str(error))) or moderate == held:
            raise
        decided = _scored(rules, rows, moderate, shape, engine)
        notes.append(
            f"This engine stops where arithmetic overflows, so {len(held) - len(moderate):,} rows "
            "with extreme numbers were left out."
        )
    positions = np.array(list(decided), np.intp)
    return shape.answers(list(decided.values()), positions=positions, note=" ".join(notes) or None)


def _scored(
    rules: RunnableModel, rows: Sequence[Row], chosen: list[int], shape: Shape, engine: Engine
) -> dict[int, Decision]:
    """Rows with a text such as "NA" for a number go into a table whose column is text."""

    def statement(table: Any, id_column: str) -> str:
        return scoring_sql(rules, shape, engine.dialect, table, keep=[id_column])

    inputs = tested_inputs(rules.executable)
    recorded = [c.name for c in inputs if c.type != "text" and (c.missing or c.spellings)]
    with_text = {at for at in chosen if any(isinstance(rows[at][name], str) for name in recorded)}
    typed = [at for at in chosen if at not in with_text]
    results = dict(
        zip(typed, engine.run(inputs, [rows[at] for at in typed], statement), strict=True)
    )
    if with_text:
        names = {n for n in recorded if any(isinstance(rows[at][n], str) for at in with_text)}
        columns = [Input(c.name, "text") if c.name in names else c for c in inputs]
        plain = [at for at in sorted(with_text) if all(_is_moderate(rows[at][n]) for n in names)]
        written = [rows[at] | {name: _as_text(rows[at][name]) for name in names} for at in plain]
        results |= zip(plain, engine.run(columns, written, statement), strict=True)
    return {at: decision_of(results[at], shape) for at in sorted(results)}


def _as_text(value: Value | None) -> str | None:
    if value is None or value != value:
        return None
    return value if isinstance(value, str) else spell_value(value)


def _is_moderate(value: Value | None) -> bool:
    if not isinstance(value, float) or value != value:
        return True
    return value == 0 or 1 / _MODERATE < abs(value) < _MODERATE


def whole_rows(rules: RunnableModel, rows: Sequence[Row]) -> list[Row]:
    """Where the rules compute, the rows again with their numbers rounded to fit integer columns."""
    inputs = tested_inputs(rules.executable)
    numbers = [column.name for column in inputs if column.type == "number"]
    found: dict[tuple[Value | None, ...], Row] = {}
    for row in rows if rules.executable.lets and numbers else ():
        cells = [row[name] for name in numbers]
        if all(not isinstance(n, float) or abs(n) <= _LARGEST_INTEGER for n in cells):
            whole = row | {n: float(round(v)) for n in numbers if isinstance(v := row[n], float)}
            found.setdefault(tuple(whole[column.name] for column in inputs), whole)
    return list(found.values())


def run_on_integers(
    rules: RunnableModel, rows: Sequence[Row], shape: Shape, engine: Engine
) -> Answers:
    """Most engines divide integers as integers, unless the statement casts them first."""
    inputs, dialect = tested_inputs(rules.executable), DIALECTS[engine.dialect]
    integer = _INTEGER_TYPES.get(engine.dialect, "INTEGER")

    def statement(table: str, id_column: str) -> str:
        columns = [f"t.{quote(dialect, id_column)}"]
        for column in inputs:
            name = quote(dialect, column.name)
            cell = f"CAST(t.{name} AS {integer})" if column.type == "number" else f"t.{name}"
            columns.append(f"{cell} AS {name}")
        query = f"SELECT {', '.join(columns)} FROM {table} AS t"
        return scoring_sql(rules, shape, engine.dialect, None, keep=[id_column], query=query)

    held = [at for at, row in enumerate(rows) if all(engine.can_hold(row[c.name]) for c in inputs)]
    results = engine.run(inputs, [rows[at] for at in held], statement)
    decisions = [decision_of(result, shape) for result in results]
    return shape.answers(decisions, positions=np.array(held, np.intp))
