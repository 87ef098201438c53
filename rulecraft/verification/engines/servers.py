"""The database servers, through psycopg and PyMySQL."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from typing import ClassVar

from rulecraft.ir import InputType
from rulecraft.verification.engines.base import Engine, Scratch, Types

_MYSQL_IN_TRANSACTION = 1
# The protocol's type codes. It sends an ENUM as CHAR, and a BOOLEAN as TINYINT.
_MYSQL_TYPES = {
    1: "TINYINT", 2: "SMALLINT", 3: "INT", 4: "FLOAT", 5: "DOUBLE", 6: "NULL", 7: "TIMESTAMP",
    8: "BIGINT", 9: "MEDIUMINT", 10: "DATE", 11: "TIME", 12: "DATETIME", 13: "YEAR", 16: "BIT",
    245: "JSON", 246: "DECIMAL", 252: "TEXT", 253: "VARCHAR", 254: "CHAR",
}  # fmt: skip


class Postgres(Engine):
    dialect = "postgres"
    column_types: ClassVar[Mapping[InputType, str]] = {
        "number": "double precision",
        "text": "text",
        "boolean": "boolean",
        "date": "date",
    }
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


class MySQL(Engine):
    """MySQL or MariaDB."""

    dialect = "mysql"
    column_types: ClassVar[Mapping[InputType, str]] = {
        "number": "DOUBLE",
        "text": "MEDIUMTEXT CHARACTER SET utf8mb4",
        "boolean": "BOOLEAN",
        "date": "DATE",
    }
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
