"""The database servers, through psycopg and PyMySQL."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date
from typing import ClassVar

from rulecraft.ir import InputType
from rulecraft.verification.engines.base import Engine, Scratch

_MYSQL_IN_TRANSACTION = 1


class Postgres(Engine):
    dialect = "postgres"
    column_types: ClassVar[Mapping[InputType, str]] = {
        "number": "double precision",
        "text": "text",
        "boolean": "boolean",
        "date": "date",
    }
    holds_nul = False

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

    @contextmanager
    def _loaded(self, scratch: Scratch) -> Iterator[None]:
        rows = [[value if value == value else None for value in row] for row in scratch.rows]
        self._query("DO 0")  # Brings the driver's copy of the status up to date.
        with ExitStack() as undo:
            if not self.connection.server_status & _MYSQL_IN_TRANSACTION:
                undo.callback(self.connection.rollback)  # Ends the one that loading begins.
            # With the word TEMPORARY, neither statement commits.
            self._create(scratch)
            undo.callback(self._query, f"DROP TEMPORARY TABLE {scratch.name}")
            self._insert(scratch.name, rows, "%s")
            yield
