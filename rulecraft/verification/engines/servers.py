"""The database servers, through psycopg, PyMySQL and Trino's client."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from typing import ClassVar

from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.literals import quoted
from rulecraft.emit.sql.names import quote
from rulecraft.verification.engines.base import Engine, LoadingEngine, Result, Scratch, Types

_TRINO_STATEMENT_CHARACTERS = 990_000
_MYSQL_IN_TRANSACTION = 1
# The protocol's type codes. It sends an ENUM as CHAR, and a BOOLEAN as TINYINT.
_MYSQL_TYPES = {
    1: "TINYINT", 2: "SMALLINT", 3: "INT", 4: "FLOAT", 5: "DOUBLE", 6: "NULL", 7: "TIMESTAMP",
    8: "BIGINT", 9: "MEDIUMINT", 10: "DATE", 11: "TIME", 12: "DATETIME", 13: "YEAR", 16: "BIT",
    245: "JSON", 246: "DECIMAL", 252: "TEXT", 253: "VARCHAR", 254: "CHAR",
}  # fmt: skip


class Postgres(LoadingEngine):
    dialect = "postgres"
    holds_nul = False
    widened: ClassVar[Mapping[str, str]] = {"real": "{}::float8"}

    @contextmanager
    def _loaded(self, scratch: Scratch) -> Iterator[None]:
        # Inside the caller's transaction, this is a savepoint.
        with self.connection.transaction(force_rollback=True):
            self._query("SET LOCAL extra_float_digits = 3")
            self._create(scratch)
            with (
                self.connection.cursor() as cursor,
                cursor.copy(f"COPY {scratch.name} FROM STDIN") as copy,
            ):
                for row in scratch.rows:
                    copy.write_row(row)
            yield

    @contextmanager
    def _set(self, settings: Mapping[str, str]) -> Iterator[None]:
        # If the statement fails, leaving the block undoes the settings.
        with self.connection.transaction():
            before = {name: self._query(f"SHOW {name}")[0][0] for name in settings}
            for name, value in settings.items():
                self._query(f"SET LOCAL {name} = {value}")
            yield
            for name, value in before.items():
                self._query(f"SET LOCAL {name} = '{value}'")

    @contextmanager
    def _read_only(self) -> Iterator[None]:
        with self.connection.transaction(force_rollback=True):
            self._query("SET LOCAL transaction_read_only = on; SET LOCAL extra_float_digits = 3")
            yield

    def _describe(self, select: str) -> Types:
        with self.connection.cursor() as cursor:
            columns = cursor.execute(f"{select} LIMIT 0").description
        names = ", ".join(
            f"format_type({c.type_code}, NULL) AS c{at}" for at, c in enumerate(columns)
        )
        [types] = self._query(f"SELECT {names}")
        return {column.name: kind for column, kind in zip(columns, types, strict=True)}


class MySQL(LoadingEngine):
    """MySQL or MariaDB."""

    dialect = "mysql"
    dates = (date(1000, 1, 1), date.max)
    random_order = "RAND()"
    widened: ClassVar[Mapping[str, str]] = {"FLOAT": "({} + 0e0)", "BIT": "({} + 0)"}

    @contextmanager
    def _loaded(self, scratch: Scratch) -> Iterator[None]:
        rows = [[value if value == value else None for value in row] for row in scratch.rows]
        with ExitStack() as undo:
            if not self._in_transaction():
                undo.callback(self.connection.rollback)  # Ends the one that loading begins.
            # With the word TEMPORARY, neither statement commits.
            self._create(scratch)
            undo.callback(self._query, f"DROP TEMPORARY TABLE {scratch.name}")
            self._insert(scratch.name, rows, "%s")
            yield

    @contextmanager
    def _read_only(self) -> Iterator[None]:
        with ExitStack() as undo:
            if not self._in_transaction():  # Starting another would commit the caller's.
                self._query("START TRANSACTION READ ONLY")
                undo.callback(self.connection.rollback)
            yield

    def _in_transaction(self) -> bool:
        self._query("DO 0")  # Brings the driver's copy of the status up to date.
        return bool(self.connection.server_status & _MYSQL_IN_TRANSACTION)

    def _describe(self, select: str) -> Types:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(f"{select} LIMIT 0")
            return {name: _MYSQL_TYPES.get(code, "OTHER") for name, code, *_ in cursor.description}


class Trino(Engine):
    """It has no temporary tables, so the rows travel in the statement, as JSON."""

    dialect = "trino"
    widened: ClassVar[Mapping[str, str]] = {"real": "CAST({} AS DOUBLE)"}

    def _query_on(self, scratch: Scratch, sql: str) -> Result:
        results = []
        for table in self._selects(scratch, _TRINO_STATEMENT_CHARACTERS - len(sql)):
            results += self._query(f"WITH {scratch.name} AS ({table}) SELECT * FROM (\n{sql}\n)")
        return results

    def _selects(self, scratch: Scratch, room: int) -> Iterator[str]:
        """Queries of about `room` characters at most, which between them give the rows."""
        dialect = DIALECTS[self.dialect]
        columns = ", ".join(
            f"CAST(r.cells[{at}] AS {dialect.types[column.type]}) AS {quote(dialect, column.name)}"
            for at, column in enumerate(scratch.columns, 1)
        )
        encoded = [json.dumps(list(map(_as_text, row))) for row in scratch.rows]
        for rows in _in_batches(encoded, room - len(columns)):
            array = f"CAST(json_parse({quoted(f'[{rows}]')}) AS ARRAY(ARRAY(VARCHAR)))"
            yield f"SELECT {columns} FROM UNNEST({array}) AS r(cells)"

    def _describe(self, select: str) -> Types:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(f"{select} LIMIT 0")
            cursor.fetchall()
            return {name: kind for name, kind, *_ in cursor.description}


def _as_text(value: object) -> str | None:
    """As Trino's casts read it. JSON spells infinities and NaN as they do."""
    if value is None:
        return None
    return json.dumps(value) if isinstance(value, float | bool) else str(value)


def _in_batches(items: list[str], room: int) -> Iterator[str]:
    """The items joined by commas, in pieces that fit the room even with their quotes doubled."""
    batch: list[str] = []
    size = 0
    for item in items:
        length = len(quoted(item))
        if batch and size + length > room:
            yield ",".join(batch)
            batch, size = [], 0
        batch.append(item)
        size += length
    yield ",".join(batch)
