"""Every type of input against every type of column: the right answer, or an error."""

import math
import re
from datetime import date, datetime, time
from itertools import product

import pytest

from rulecraft.runtime.reference import decide
from rulecraft.verification.engines import EngineError
from tests.sql.typed_tables import SHAPES, ladder, scored, typed_table

DAY = date(2024, 1, 5)
# Each kind of column, with its cells as SQL literals and as what they mean.
CELLS = {
    "integer": {"0": 0, "1": 1, "2": 2, "30": 30, "2007": 2007},
    "float": {"0": 0.0, "1": 1.0, "0.5": 0.5, "30": 30.0},
    "boolean": {"TRUE": True, "FALSE": False},
    "date": {"'2024-01-05'": DAY},
    "timestamp": {"'2024-01-05 10:30:00'": datetime(2024, 1, 5, 10, 30)},
    "time": {"'10:30:00'": time(10, 30)},
    "year": {"2007": 2007},
    "bit": {"1": 1, "0": 0},
    "enum": {f"'{text}'": text for text in ("0", "1", "30", "NY")},
    "char": {f"'{text}'": text for text in ("NY", "1", "yes")},
    "text": {
        f"'{text}'": text
        for text in (
            *("1", "0", "01", "1.0", "0.0", "30", " 30 ", "1e1", "1,234.50", "12abc", "", "NA"),
            *("t", "f", "True", "yes", "no", "NY", "10:30", "2024-01-05", "2024/1/5", "2024/11/5"),
            *("2024-01-05 23:59:59", "2024-02-30", "25/01/2024", "25/01/24", "today"),
            *("2024-01-05T01:00:00+09:00", "2024-01-05 23:00:00-05"),
        )
    },
}
TYPES = {
    "sqlite": {
        "integer": ["INTEGER", ""], "float": ["REAL", "NUMERIC"], "boolean": ["BOOLEAN"],
        "text": ["TEXT", ""],
    },
    "duckdb": {
        "integer": ["INTEGER", "HUGEINT"], "float": ["DOUBLE", "FLOAT", "DECIMAL(9, 1)"],
        "boolean": ["BOOLEAN"], "date": ["DATE"], "timestamp": ["TIMESTAMP", "TIMESTAMP_S"],
        "time": ["TIME"], "enum": ["ENUM ('30', 'NY', '1', '0')"], "text": ["VARCHAR"],
    },
    "postgres": {
        "integer": ["integer", "pg_temp.whole"], "float": ["float8", "real", "numeric(9, 1)"],
        "boolean": ["boolean"], "date": ["date"], "timestamp": ["timestamp"], "time": ["time"],
        "enum": ["pg_temp.codes"], "char": ["char(5)"], "text": ["text"],
    },
    "mysql": {
        "integer": ["INT"], "float": ["DOUBLE", "FLOAT", "DECIMAL(9, 1)"], "boolean": ["BOOLEAN"],
        "date": ["DATE"], "timestamp": ["DATETIME"], "time": ["TIME"], "year": ["YEAR"],
        "bit": ["BIT(1)"], "enum": ["ENUM ('30', 'NY', '1', '0')"], "char": ["CHAR(5)"],
        "text": ["VARCHAR(40)", "TEXT CHARACTER SET utf16"],
    },
    "clickhouse": {
        "integer": ["Int32"], "float": ["Float64", "Decimal(9, 1)"], "boolean": ["Bool"],
        "date": ["Date32"], "timestamp": ["DateTime64(3, 'UTC')"],
        "enum": ["Enum('30', 'NY', '1', '0')"], "char": ["FixedString(5)"], "text": ["String"],
    },
    "spark": {
        "integer": ["INT"], "float": ["DOUBLE", "DECIMAL(9, 1)"], "boolean": ["BOOLEAN"],
        "date": ["DATE"], "timestamp": ["TIMESTAMP_NTZ"], "text": ["STRING"],
    },
    "trino": {
        "integer": ["INTEGER"], "float": ["DOUBLE", "DECIMAL(9, 1)"], "boolean": ["BOOLEAN"],
        "date": ["DATE"], "timestamp": ["TIMESTAMP"], "time": ["TIME"], "char": ["CHAR(5)"],
        "text": ["VARCHAR"],
    },
    "bigquery": {
        "integer": ["INT64"], "float": ["FLOAT64", "NUMERIC"], "boolean": ["BOOL"],
        "date": ["DATE"], "timestamp": ["DATETIME"], "time": ["TIME"], "text": ["STRING"],
    },
}  # fmt: skip
INPUTS = {
    "number": ladder("number", ["v = 0", "v < 1", "v = 1", "v <= 10", "v < 2007.4", "v > 15"]),
    "boolean": ladder("boolean", ["v = true", "v = false"]),
    "date": ladder(
        "date", ["v < 2024-01-05", "v = 2024-01-05", "v = 2024-11-05", "v > 2024-01-05"]
    ),
    "words": ladder("text", ['v = "NY"', 'v = "2024-01-05"', 'v != ""']),
    "codes": ladder("text", ['v = "1"', 'v in ("30", "NY")', 'v = "0"']),
    "padded codes": ladder("text", ['v = "01"', 'v = "1"']),
    "yes or no": ladder('text in ("no", "yes")', ['v = "yes"', 'v = "no"']),
    "times": ladder("text", ['v = "10:30"']),
}
# Pairs that are too common for an error. Every text input takes every column of text.
MUST_WORK = {
    "number": ["integer", "float", "year"],
    "boolean": ["boolean", "bit"],
    "date": ["date", "timestamp"],
    "codes": ["integer"],
    "yes or no": ["boolean"],
}
MUST_READ = {
    "number": {"1", "30", " 30 ", "1e1", ""},
    "boolean": {"1", "0", "1.0", "0.0", "t", "f", "True", "yes", "", 0, 1},
    "date": {"2024-01-05", "2024-01-05 23:59:59", ""},
    "codes": {1.0},
}
NOTHING = object()


def meaning(name, cell):
    """What the input would be, or NOTHING if no answer can be right."""
    kind, text = INPUTS[name].inputs[0].type, cell.strip() if isinstance(cell, str) else None
    if kind == "text":
        return cell if isinstance(cell, str) else _as_text(name, cell)
    if text == "":
        return None
    if kind == "date":
        found = re.fullmatch(r"(2024)[-/](0?1|11)[-/](0?5)( [\d:]+)?", str(cell))
        return date(*map(int, found.groups()[:3])) if found else NOTHING
    words = {"t": 1, "true": 1, "yes": 1, "f": 0, "no": 0} if kind == "boolean" else {}
    try:
        number = float(words.get(str(text).lower(), cell))
    except (TypeError, ValueError):
        return NOTHING
    return number if kind == "number" else {0: False, 1: True}.get(number, NOTHING)


def _as_text(name, cell):
    if name == "yes or no":
        return {0: "no", 1: "yes"}.get(cell, NOTHING)
    if name == "codes" and isinstance(cell, int | float) and cell == math.floor(cell):
        return str(int(cell))
    return "10:30" if name == "times" and isinstance(cell, time) else NOTHING


def check_matrix(engine, kind, shapes):
    if engine.dialect == "postgres":
        engine.execute(
            "DROP TYPE IF EXISTS pg_temp.codes, pg_temp.whole; "
            "CREATE TYPE pg_temp.codes AS ENUM ('30', 'NY', '1', '0'); "
            "CREATE DOMAIN pg_temp.whole AS integer"
        )
    faults = []
    for column_type in TYPES[engine.dialect][kind]:
        with typed_table(engine, column_type, [*CELLS[kind], "NULL"]) as rows:
            for shape in shapes:
                for name in INPUTS:
                    found = _faults(engine, rows, kind, name, shape)
                    faults += [(column_type, shape, name, *fault) for fault in found]
    assert faults == []


def _faults(engine, rows, kind, name, shape):
    rules, cells = INPUTS[name], dict(enumerate([*CELLS[kind].values(), None]))
    is_textual = kind in ("text", "char", "enum")
    must_work = kind in MUST_WORK.get(name, ()) or (is_textual and rules.inputs[0].type == "text")
    values = {at: None if cell is None else meaning(name, cell) for at, cell in cells.items()}
    sure = [at for at in cells if must_work or cells[at] in MUST_READ.get(name, ())]
    if kind in ("boolean", "enum", "char") and not must_work:
        sure = []
    if shape == "expression" or shape.endswith("each test"):  # The engine's own cast reads these.
        sure = [at for at in sure if (name, cells[at]) != ("number", "")]
    # One query takes the cells that must be read. Each of the others may stop a query of its own.
    for ids in (
        [sure, *([at] for at in cells if at not in sure)] if sure else [[at] for at in cells]
    ):
        try:
            results = scored(engine, rules, rows(ids), shape)
        except EngineError as error:
            if ids is sure:
                yield "refused", str(error)
            continue
        for at, result in zip(ids, results, strict=True):
            if values[at] is NOTHING or result != decide(rules.ir, {"v": values[at]}).value:
                yield cells[at], result


def _cases():
    for engine, kinds in TYPES.items():
        for kind, shape in product(kinds if engine != "bigquery" else (), SHAPES):
            is_quick = engine in ("sqlite", "postgres", "mysql") or (engine, shape) == (
                "duckdb",
                SHAPES[0],
            )
            yield pytest.param(engine, kind, shape, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize(("engine_spec", "kind", "shape"), list(_cases()), indirect=["engine_spec"])
def test_right_or_refused(engine, kind, shape):
    check_matrix(engine, kind, [shape])
