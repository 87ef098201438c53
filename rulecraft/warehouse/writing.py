"""Scores a table into a new one, in the database. Either all of it is written, or nothing."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import Table as TableName
from rulecraft.emit.sql.names import path_parts, quote_path
from rulecraft.errors import ParameterError
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.verification.engines import Engine, EngineError
from rulecraft.warehouse.queries import Query, opening_comment


def score_into(
    table: Query, rules: RunnableModel, into: TableName, replace: bool, options: dict[str, Any]
) -> int:
    """`options` are those of `to_sql`. Gives the number of rows that were written."""
    engine, dialect = table.engine, DIALECTS[table.engine.dialect]
    name, exists = quote_path(dialect, into), _exists(engine, into)
    if exists and not replace:
        raise ParameterError(f"There is a table {name} already. --replace writes over it.")
    # By their last parts, since either name may leave out the schema.
    if exists and table.table and _last_part(engine, into) == _last_part(engine, table.table):
        raise ParameterError("The scores need another table than the one that is scored.")
    for column in tested_inputs(rules.ir):
        table.require(options.get("columns", {}).get(column.name, column.name))
    select = rules.to_sql(table.table, engine.dialect, query=table.select, **options)

    def create(path: TableName) -> None:
        head = table.traits.create_table.format(quote_path(dialect, path))
        engine.execute(f"{opening_comment(select)}{head}\n{select}")

    staged, retired = (_beside(into, word) for word in ("new", "old"))
    if table.traits.has_transactional_ddl:
        with _transaction(engine):
            create(staged if exists else into)
            if exists:  # Only now, since a query may read the table that it replaces.
                engine.execute(f"DROP TABLE {name}")
                _rename(table, staged, path_parts(into)[-1:])
    else:
        with _dropped_afterwards(engine, staged):
            create(staged)
            _swap(table, staged, into, retired if exists else None)
    [(rows,)] = engine.fetch(f"SELECT COUNT(*) FROM {name}")
    return int(rows)


def _exists(engine: Engine, name: TableName) -> bool:
    """If this is wrongly false, creating the table fails, and nothing is lost."""
    try:
        engine.column_types_of(name)
    except EngineError:
        return False
    return True


def _last_part(engine: Engine, path: TableName) -> str:
    return DIALECTS[engine.dialect].identity(path_parts(path)[-1])


def _beside(path: TableName, word: str) -> list[str]:
    return [*path_parts(path)[:-1], f"rulecraft_{word}_{secrets.token_hex(6)}"]


def _rename(table: Query, old: TableName, new: TableName) -> None:
    dialect = DIALECTS[table.engine.dialect]
    names = quote_path(dialect, old), quote_path(dialect, new)
    table.engine.execute(table.traits.rename_table.format(*names))


def _swap(table: Query, staged: TableName, into: TableName, retired: TableName | None) -> None:
    """The old table is dropped only once the new one has its name."""
    if retired is None:
        _rename(table, staged, into)
        return
    _rename(table, into, retired)
    try:
        _rename(table, staged, into)
    except BaseException:
        _rename(table, retired, into)
        raise
    table.engine.execute(f"DROP TABLE {quote_path(DIALECTS[table.engine.dialect], retired)}")


@contextmanager
def _dropped_afterwards(engine: Engine, path: TableName) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(EngineError):  # After a lost connection, the first error is the one to show.
            engine.execute(f"DROP TABLE IF EXISTS {quote_path(DIALECTS[engine.dialect], path)}")


@contextmanager
def _transaction(engine: Engine) -> Iterator[None]:
    """Within a transaction of the caller's, the caller commits."""
    if engine.dialect == "postgres":
        with engine.connection.transaction():
            yield
        return
    is_sqlite = isinstance(engine.connection, sqlite3.Connection)
    engine.execute("SAVEPOINT rulecraft" if is_sqlite else "BEGIN")
    try:
        yield
    except BaseException:
        with suppress(EngineError):
            engine.execute("ROLLBACK TO rulecraft" if is_sqlite else "ROLLBACK")
            if is_sqlite:
                engine.execute("RELEASE rulecraft")
        raise
    engine.execute("RELEASE rulecraft" if is_sqlite else "COMMIT")
