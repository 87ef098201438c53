"""Tables of one column of a chosen type, and rules that show how each cell was read."""

import math
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from unittest.mock import patch

import rulecraft as rc
from rulecraft.emit.sql import DIALECTS
from tests.sql.checks import rules_text

SHAPES = ["as written", "large, read once", "large, read in each test", "expression"]
_numbers = count()


def ladder(declaration, conditions):
    """Rules on an input `v`, whose outcome tells each condition from the others."""
    lines = [f"if {condition} then {at}" for at, condition in enumerate(conditions)]
    body = "\n".join([*lines, "if v is missing then -2", "otherwise -1"])
    return rc.parse(rules_text([f"v: {declaration}"], body, "y: number"))


@contextmanager
def typed_table(engine, column_type, literals):
    """Yields a function from the ids of some rows to a query of their `id` and `v`."""
    if engine.dialect in ("spark", "trino", "bigquery"):
        yield lambda ids: _inline_rows(
            engine.dialect, column_type, {at: literals[at] for at in ids}
        )
        return
    name = f"typed_{next(_numbers)}"
    if engine.dialect == "clickhouse" and "Nullable" not in column_type:
        column_type = f"Nullable({column_type})"
    engine.execute(f"CREATE TEMPORARY TABLE {name} (id INTEGER, v {column_type})")
    try:
        values = ", ".join(f"({at}, {literal})" for at, literal in enumerate(literals))
        engine.execute(f"INSERT INTO {name} VALUES {values}")
        yield lambda ids: f"SELECT * FROM {name} WHERE id IN ({', '.join(map(str, ids))})"
    finally:
        engine.execute(f"DROP TABLE {name}")


def _inline_rows(dialect, column_type, literals):
    rows = [f"({at}, CAST({literal} AS {column_type}))" for at, literal in literals.items()]
    if dialect == "bigquery":
        return f"SELECT * FROM UNNEST(ARRAY<STRUCT<id INT64, v {column_type}>>[{', '.join(rows)}])"
    # The hint makes Spark generate code, as it does for a table.
    return f"SELECT /*+ COALESCE(1) */ * FROM (VALUES {', '.join(rows)}) AS typed(id, v)"


@cache
def _statement(rules, dialect, shape):
    if shape == "expression":
        return f"SELECT id, {rules.to_sql_expression(dialect)}\nFROM source_rows"
    reads = {"large, read once": 0, "large, read in each test": math.inf}
    if shape not in reads:
        return rules.to_sql(query="SELECT * FROM source_rows", dialect=dialect, keep="id")
    changed = replace(DIALECTS[dialect], tests_per_read=reads[shape])
    with (
        patch.dict(DIALECTS, {dialect: changed}),
        patch("rulecraft.emit.sql.survey.SMALL_MODEL", 0),
    ):
        return rules.to_sql(query="SELECT * FROM source_rows", dialect=dialect, keep="id")


def scored(engine, rules, query, shape=SHAPES[0]):
    """The prediction for each row of the query, in the order of their ids."""
    sql = _statement(rules, engine.dialect, shape).replace("source_rows", f"({query}) AS source")
    return [value for _, value in sorted(engine.execute(sql))]
