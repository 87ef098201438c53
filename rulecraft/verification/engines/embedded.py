"""The engines that run inside this process or beside it."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from rulecraft.emit.sql.literals import clickhouse_text
from rulecraft.verification.engines.base import LoadingEngine, Result, Scratch, Types


class SQLite(LoadingEngine):
    dialect = "sqlite"

    @contextmanager
    def _loaded(self, scratch: Scratch) -> Iterator[None]:
        rows = [[str(v) if isinstance(v, date) else v for v in row] for row in scratch.rows]
        # A savepoint nests in an open transaction, and is one of its own otherwise.
        self._query(f"SAVEPOINT {scratch.name}")
        try:
            self._create(scratch)
            self._insert(scratch.name, rows, "?")
            yield
        finally:
            self._query(f"ROLLBACK TO {scratch.name}")
            self._query(f"RELEASE {scratch.name}")

    def execute(self, sql: str) -> Result:
        # Replacing a view takes two statements, and the driver takes one at a time.
        first, end, rest = sql.partition(";\n")
        if rest and sqlite3.complete_statement(first + end):
            super().execute(first)
            sql = rest
        return super().execute(sql)

    def _read_only(self) -> AbstractContextManager[None]:
        return self._query_only(1)

    @contextmanager
    def _query_only(self, value: int) -> Iterator[None]:
        [(before,)] = self._query("PRAGMA query_only")
        self._query(f"PRAGMA query_only = {value}")
        try:
            yield
        finally:
            self._query(f"PRAGMA query_only = {before}")

    def _describe(self, select: str) -> Types:
        # The driver gives no types, but a view has those that its columns were declared with.
        view = f"rulecraft_{secrets.token_hex(6)}"
        with self._query_only(0):
            self._query(f"CREATE TEMPORARY VIEW {view} AS {select}")
            try:
                return {row[1]: row[2] for row in self._query(f"PRAGMA table_info({view})")}
            finally:
                self._query(f"DROP VIEW {view}")


class DuckDB(LoadingEngine):
    dialect = "duckdb"

    @contextmanager
    def _loaded(self, scratch: Scratch) -> Iterator[None]:
        # A cursor is a second connection, with a transaction and temporary tables of its own.
        callers = self.connection
        with callers.cursor() as self.connection:
            try:
                self._create(scratch)
                self.connection.from_arrow(scratch.to_arrow()).insert_into(scratch.name)
                yield
            finally:
                self.connection = callers

    def _describe(self, select: str) -> Types:
        return {name: kind for name, kind, *_ in self._query(f"DESCRIBE {select}")}

    def _query(self, sql: str) -> Result:
        rows: Result = self.connection.execute(sql).fetchall()
        return rows


class ClickHouse(LoadingEngine):
    """ClickHouse as chdb embeds it."""

    dialect = "clickhouse"
    column_type = "Nullable({})"
    dates = (date(1900, 1, 1), date(2299, 12, 31))
    random_order = "rand()"

    @contextmanager
    def _loaded(self, scratch: Scratch) -> Iterator[None]:
        from pyarrow import feather

        self._create(scratch)
        try:
            # Through a binary file, since ClickHouse may misround a double that it parses.
            with TemporaryDirectory() as folder:
                path = str(Path(folder, "rows.arrow"))
                feather.write_feather(scratch.to_arrow(), path, compression="uncompressed")
                source = f"file({clickhouse_text(path)}, 'Arrow')"
                self._query(
                    f"INSERT INTO {scratch.name} SELECT * FROM {source} "
                    "SETTINGS use_structure_from_insertion_table_in_table_functions = 0"
                )
            yield
        finally:
            self._query(f"DROP TEMPORARY TABLE {scratch.name}")

    @contextmanager
    def _set(self, settings: Mapping[str, str]) -> Iterator[None]:
        with ExitStack() as undo:
            for name, value in settings.items():
                [(before, changed)] = self._query(
                    f"SELECT value, changed FROM system.settings WHERE name = '{name}'"
                )
                self._query(f"SET {name} = {value}")
                restored = clickhouse_text(before) if changed else "DEFAULT"
                undo.callback(self._query, f"SET {name} = {restored}")
            yield

    def _describe(self, select: str) -> Types:
        return {name: kind for name, kind, *_ in self._query(f"DESCRIBE ({select})")}

    def _query(self, sql: str) -> Result:
        from pyarrow import ipc

        data = self.connection.query(sql, "Arrow").bytes()
        columns = ipc.open_file(data).read_all().columns if data else []
        return list(zip(*(column.to_pylist() for column in columns), strict=True))


class Spark(LoadingEngine):
    dialect = "spark"

    @contextmanager
    def _loaded(self, scratch: Scratch) -> Iterator[None]:
        frame = self.connection.createDataFrame(scratch.to_arrow())
        # Spark would interpret a query on local rows. On a table, it generates code.
        frame = frame.toDF(*(column.name for column in scratch.columns)).coalesce(1)
        frame.createTempView(scratch.name)
        try:
            yield
        finally:
            self.connection.catalog.dropTempView(scratch.name)

    @contextmanager
    def _set(self, settings: Mapping[str, str]) -> Iterator[None]:
        session = self.connection.conf
        with ExitStack() as undo:
            for name, value in settings.items():
                undo.callback(session.set, name, session.get(name))
                session.set(name, value)
            yield

    def _describe(self, select: str) -> Types:
        return dict(self.connection.sql(select).dtypes)

    def _query(self, sql: str) -> Result:
        return [tuple(row) for row in self.connection.sql(sql).collect()]
