"""From a name, a URL or an open connection to an `Engine`."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from rulecraft.emit.sql import DIALECTS
from rulecraft.errors import FileError, ParameterError, UnsupportedError, did_you_mean
from rulecraft.verification.engines.base import Engine, EngineError, driver_errors
from rulecraft.verification.engines.embedded import ClickHouse, DuckDB, Spark, SQLite
from rulecraft.verification.engines.servers import MySQL, Postgres, Trino

LOCAL_ENGINES = ("sqlite", "duckdb", "clickhouse", "spark")
# By the package that defines the connection's class.
_ENGINES: dict[str, type[Engine]] = {
    "sqlite3": SQLite,
    "duckdb": DuckDB,
    "_duckdb": DuckDB,
    "psycopg": Postgres,
    "pymysql": MySQL,
    "chdb": ClickHouse,
    "pyspark": Spark,
    "trino": Trino,
}


class _Server(NamedTuple):
    scheme: str  # With the driver, as SQLAlchemy names it.
    driver: str
    extra: str


# By the URL's scheme, whichever driver it names.
_SERVERS = {
    "postgresql": _Server("postgresql+psycopg", "psycopg", "databases"),
    "postgres": _Server("postgresql+psycopg", "psycopg", "databases"),
    "mysql": _Server("mysql+pymysql", "pymysql", "databases"),
    "mariadb": _Server("mysql+pymysql", "pymysql", "databases"),
    "trino": _Server("trino", "trino", "trino"),
}
# A password behind the wrong separator would be printed as part of a name.
_SETTING = re.compile(r"(?:pass\w*|pwd|token)\s*=", re.IGNORECASE)
_LOCAL_SPARK = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.sql.shuffle.partitions": "1",
    "spark.log.level": "OFF",
}


@contextmanager
def open_engine(spec: object, writable: bool = False) -> Iterator[Engine]:
    """`spec` is one of `LOCAL_ENGINES`, a SQLAlchemy URL, an open connection or a SparkSession.

    What this opens, it closes. What it is given stays open. A database file is opened
    read-only unless `writable`.
    """
    with ExitStack() as opened:
        if _is_sqlalchemy(spec, "URL") or (isinstance(spec, str) and "://" in spec):
            yield _from_url(spec, opened, writable)
        elif isinstance(spec, str):
            with driver_errors(f"Cannot start {spec}"):
                connection = _start(spec, opened)
            yield _engine_for(connection)
        elif _is_sqlalchemy(spec, "Engine", "Connection"):
            yield _from_sqlalchemy(spec, opened)
        else:
            yield _engine_for(spec)


def _is_sqlalchemy(spec: object, *names: str) -> bool:
    return any(
        kind.__module__.startswith("sqlalchemy.") and kind.__name__ in names
        for kind in type(spec).__mro__
    )


def _engine_for(connection: object, name: str = "", passwords: Sequence[str] = ()) -> Engine:
    for kind in type(connection).__mro__:
        engine = _ENGINES.get(kind.__module__.partition(".")[0])
        if engine and kind.__name__.endswith(("Connection", "Session")):
            return engine(connection, name, passwords)
    kind = type(connection)
    raise UnsupportedError(
        f"Cannot run SQL through a {kind.__module__}.{kind.__name__}. Give a connection of "
        "sqlite3, DuckDB, psycopg 3, PyMySQL, Trino or SQLAlchemy, a chdb session or a "
        "SparkSession."
    )


def _driver(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise EngineError(
            f"This needs {package}, which comes with rulecraft's extra `{extra}`: "
            f'run pip install -e ".[{extra}]" in the checkout.'
        ) from None


def _start(name: str, opened: ExitStack) -> Any:
    if name == "sqlite":
        return opened.enter_context(closing(sqlite3.connect(":memory:")))
    if name == "duckdb":
        return opened.enter_context(import_module("duckdb").connect())
    if name == "clickhouse":
        return opened.enter_context(closing(_driver("chdb.session", "clickhouse").Session()))
    if name == "spark":
        return _start_spark(opened)
    if name in _SERVERS:
        raise ParameterError(
            f"{name} is a server. Give its address with --url, such as "
            f"{name}://user@host/database, or in Python an open connection."
        )
    if name in DIALECTS:
        raise UnsupportedError(f"rulecraft writes SQL for {name}, but cannot run it there.")
    # Anything but a word may be a connection string, with a password in it.
    shown = f" {name!r}" if name.isidentifier() else " of that name"
    raise ParameterError(
        f"There is no engine{shown}.{did_you_mean(name, LOCAL_ENGINES)} "
        f"Give one of {', '.join(LOCAL_ENGINES)}, or a URL with --url."
    )


def _start_spark(opened: ExitStack) -> Any:
    sessions = _driver("pyspark.sql", "spark").SparkSession
    if running := sessions.getActiveSession() or sessions._instantiatedSession:
        return running  # A process has only one, and it is not ours to stop.
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    session = sessions.builder.master("local[1]").config(map=_LOCAL_SPARK).getOrCreate()
    opened.callback(session.stop)
    return session


def _from_url(spec: Any, opened: ExitStack, writable: bool) -> Engine:
    sqlalchemy = _driver("sqlalchemy", "databases")
    # Neither message quotes the URL, since a password could be anywhere in a malformed one.
    try:
        url = sqlalchemy.make_url(spec)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ParameterError(
            "The URL is not of the form scheme://user@host:port/database."
        ) from None
    if _SETTING.search(f"{url.username} {url.host} {url.database}"):
        raise ParameterError(
            "The URL has a setting before its ?. Write it as scheme://user@host/database?name=value."
        )
    if any(_SETTING.search(value) for values in url.normalized_query.values() for value in values):
        raise ParameterError(
            "The URL's settings are not joined by &, as in ?name=value&name=value."
        )
    scheme = url.get_backend_name()
    if scheme in ("sqlite", "duckdb"):
        return _from_file(scheme, url.database, opened, writable)
    if scheme not in _SERVERS:
        raise UnsupportedError(
            f"Cannot run SQL on {scheme}. A URL can be for postgresql, mysql, trino, sqlite "
            "or duckdb."
        )
    if isinstance(spec, str) and "@" in f"{url.host}{url.database}{list(url.query)}":
        raise ParameterError("The URL has more than one @. Write it as %40 in a name or password.")
    server = _SERVERS[scheme]
    _driver(server.driver, server.extra)
    with driver_errors(f"Cannot connect to {_printable(url)}", _passwords(url)):
        pool = sqlalchemy.create_engine(url.set(drivername=server.scheme))
    opened.callback(pool.dispose)
    return _from_sqlalchemy(pool, opened)


def _from_file(scheme: str, database: str | None, opened: ExitStack, writable: bool) -> Engine:
    """A file that is opened read-only still allows temporary tables."""
    if not database or database == ":memory:":
        return _engine_for(_start(scheme, opened))
    path = Path(database)
    if not path.is_file():
        raise FileError(f"There is no database file {database}.")
    with driver_errors(f"Cannot open {database}"):
        if scheme == "sqlite":
            mode = "rw" if writable else "ro"
            connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)
            opened.callback(connection.close)
            connection.execute("PRAGMA schema_version")  # Fails on any other kind of file.
        else:
            connection = import_module("duckdb").connect(path, read_only=not writable)
            opened.callback(connection.close)
    return _engine_for(connection, f"{scheme}:///{database}")


def _from_sqlalchemy(spec: Any, opened: ExitStack) -> Engine:
    url = spec.engine.url
    name, passwords = _printable(url), _passwords(url)
    with driver_errors(f"Cannot connect to {name}", passwords):
        connection = opened.enter_context(spec.connect()) if spec is spec.engine else spec
        return _engine_for(connection.connection.driver_connection, name, passwords)


def _printable(url: Any) -> str:
    # The query goes too, since it can hold a password.
    bare = url.set(drivername=url.get_backend_name(), query={})
    return str(bare.render_as_string(hide_password=True))


def _passwords(url: Any) -> list[str]:
    in_query = [
        value
        for key, values in url.normalized_query.items()
        if _SETTING.search(f"{key}=")
        for value in values
    ]
    return [str(url.password or ""), *in_query]
