"""Scores a table file as DuckDB, SQLite and pandas load it, which may not be as rulecraft reads it.

Each loader gets its defaults, and only what the user had to tell rulecraft too: the encoding, the
delimiter, the header's row and the decimal mark.
"""

import csv
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import quote
from rulecraft.support.files import PathLike
from rulecraft.tables.formats.opening import local_file
from rulecraft.tables.formats.source import open_text
from rulecraft.tables.options import ALIGNED, ReadOptions
from rulecraft.tables.reading import Table
from rulecraft.verification.answers import Answers
from rulecraft.verification.comparison import Comparison
from rulecraft.verification.engines import open_engine
from rulecraft.verification.result import TargetResult
from rulecraft.verification.sql_targets import decision_of, scoring_sql
from rulecraft.verification.targets import run_python

_PARQUET = b"PAR1"
_ROW_NUMBER = "rulecraft_row_number"


@dataclass
class _File:
    path: Path
    delimiter: str | None  # None for Parquet.
    skipped: int  # The rows above the header.
    decimal: str

    @cached_property
    def frame(self) -> Any:
        import pandas as pd

        if self.delimiter is None:
            return pd.read_parquet(self.path)
        return pd.read_csv(
            self.path,
            sep=self.delimiter,
            skiprows=self.skipped,
            decimal=self.decimal,
            low_memory=False,
        )

    def into_duckdb(self) -> Any:
        import duckdb

        connection = duckdb.connect()
        source, settings = "read_parquet(?)", list[object]()
        if self.delimiter is not None:
            source = "read_csv(?, header = true, delim = ?, skip = ?, decimal_separator = ?)"
            settings = [self.delimiter, self.skipped, self.decimal]
        statement = (
            f"CREATE TABLE loaded AS SELECT row_number() OVER () AS {_ROW_NUMBER}, * FROM {source}"
        )
        return connection.execute(statement, [str(self.path), *settings])

    def into_sqlite(self) -> sqlite3.Connection:
        """As the shell's `.import` does: every column is TEXT, and every cell is as written."""
        connection = sqlite3.connect(":memory:")
        with open(self.path, encoding="utf-8", newline="") as lines:
            header, *rows = list(csv.reader(lines, delimiter=self.delimiter or ","))[self.skipped :]
        columns = ", ".join(f"{quote(DIALECTS['sqlite'], name)} TEXT" for name in header)
        connection.execute(f"CREATE TABLE loaded ({_ROW_NUMBER} INTEGER PRIMARY KEY, {columns})")
        padding = [None] * len(header)
        filled = (row or [""] for row in rows if row or len(header) == 1)
        connection.executemany(
            f"INSERT INTO loaded VALUES (NULL{', ?' * len(header)})",
            ([*row, *padding][: len(header)] for row in filled),
        )
        return connection


def judge_loaders(
    comparison: Comparison, path: PathLike, reading: ReadOptions, table: Table, unused: set[str]
) -> Iterator[TargetResult]:
    """A form that stops on the loaded table fails, unless its dialect is among the `unused`."""
    with _plain_file(path, reading, table) as file:
        if file is None:
            return
        loaders: list[tuple[str, str, Callable[[], Any], Callable[[Any], Answers]]] = [
            ("DuckDB", "duckdb", file.into_duckdb, partial(_in_sql, comparison)),
            ("SQLite", "sqlite", file.into_sqlite, partial(_in_sql, comparison)),
            ("pandas", "", lambda: file.frame, partial(_in_evaluator, comparison)),
            ("pandas, by Python", "", lambda: file.frame, partial(_in_python, comparison)),
        ]
        for title, dialect, load, score in loaders:
            if dialect == "sqlite" and file.delimiter is None:
                continue
            result = _judged(comparison, f"file in {title}", load, score)
            if result.error is not None and dialect in unused:
                result = replace(result, error=None, note=f"it stops there. {result.error}")
            yield result


def _judged(
    comparison: Comparison, title: str, load: Callable[[], Any], score: Callable[[Any], Answers]
) -> TargetResult:
    n_rows = comparison.n_given
    try:
        loaded = load()
    except Exception as error:  # Each loader has its own errors, and none of them is silent.
        reason = str(error).strip().partition("\n")[0]
        return TargetResult(title, 0, skipped=n_rows, note=f"it cannot load this file: {reason}")
    if (found := _count(loaded)) != n_rows:
        note = f"it finds {found:,} rows where rulecraft reads {n_rows:,}, so none was compared."
        return TargetResult(title, 0, skipped=n_rows, note=note)
    return comparison.judge(
        title, lambda: replace(score(loaded), positions=np.arange(n_rows)), n_rows
    )


def _count(loaded: Any) -> int:
    if hasattr(loaded, "iloc"):
        return len(loaded)
    return int(loaded.execute("SELECT count(*) FROM loaded").fetchone()[0])


def _in_sql(comparison: Comparison, connection: Any) -> Answers:
    shape = comparison.shape
    with closing(connection), open_engine(connection) as engine:
        sql = scoring_sql(comparison.rules, shape, engine.dialect, "loaded", keep=[_ROW_NUMBER])
        results = sorted(engine.execute(sql), key=lambda result: result[0])
    # SQLite's own reading of a long decimal may be one double off.
    return shape.answers([decision_of(each[1:], shape) for each in results], is_rounded=True)


def _in_evaluator(comparison: Comparison, frame: Any) -> Answers:
    return comparison.shape.from_predictions(comparison.rules.evaluator.run(frame), is_rounded=True)


def _in_python(comparison: Comparison, frame: Any) -> Answers:
    return replace(
        run_python(comparison.rules, frame.to_dict("records"), comparison.shape), is_rounded=True
    )


@contextmanager
def _plain_file(path: PathLike, reading: ReadOptions, table: Table) -> Iterator[_File | None]:
    """The file as uncompressed UTF-8, or as Parquet. None if these loaders do not take its kind."""
    if str(path) == "-" or not Path(path).is_file():  # A pipe cannot be read again.
        yield None
        return
    with local_file(path) as (file, name, start), TemporaryDirectory() as folder:
        if table.delimiter in (None, ALIGNED) or reading.no_header:
            yield _File(file, None, 0, ".") if start.startswith(_PARQUET) else None
            return
        copy = Path(folder, "table.csv")
        with open_text(file, name, reading.encoding) as text:
            copy.write_text(text.read().removeprefix("\ufeff"), "utf-8", "replace", newline="")
        decimal = "," if reading.decimal == "comma" else "."
        yield _File(copy, table.delimiter, (table.header_row or 1) - 1, decimal)
