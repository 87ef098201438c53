"""`Table`, which stands for data in every function that learns from a table or measures on one."""

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rulecraft.emit.sql.names import path_parts
from rulecraft.errors import ParameterError
from rulecraft.evidence.profile import Profile
from rulecraft.evidence.sources import Crossing, RemoteTable
from rulecraft.evidence.summary import Summary
from rulecraft.ir import Label
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.arguments import require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.files import PathLike
from rulecraft.tables.formats.parquet import parquet_files
from rulecraft.verification.engines import open_engine
from rulecraft.verification.engines.base import driver_errors
from rulecraft.warehouse.comparing import crossings_of
from rulecraft.warehouse.leaves import leaf_rows
from rulecraft.warehouse.profiles import missing_rows, profile_of
from rulecraft.warehouse.queries import Query
from rulecraft.warehouse.sampling import uniform_sample
from rulecraft.warehouse.summaries import Roles, summary_of
from rulecraft.warehouse.writing import score_into

# Beyond this, DuckDB spills to a temporary folder.
_DUCKDB_MEMORY = "768MB"


class Table(RemoteTable):
    """A table, or the rows of a query, that stays in its database.

    connection: a URL; an open connection of sqlite3, DuckDB, psycopg, PyMySQL, Trino or
        SQLAlchemy; a chdb session; or a SparkSession. A URL is connected to for each use.
    name: "schema.table", or a sequence of its parts.
    """

    def __init__(
        self, connection: Any, name: str | Sequence[str] | None = None, *, query: str | None = None
    ) -> None:
        if (name is None) == (query is None):
            raise ParameterError("Give either a table (--table) or a query (--query).")
        if not isinstance(query, str | None):
            raise ParameterError(f"query is a SELECT as text, not a {type(query).__name__}.")
        self._connection, self._query = connection, query
        self._name = None if name is None else path_parts(name)

    def __repr__(self) -> str:
        return f"<Table {self.title}>"

    @property
    def title(self) -> str:
        """What messages call it. That never includes the URL, which may hold a password."""
        return "the query" if self._name is None else ".".join(self._name)

    @contextmanager
    def opened(self, writable: bool = False) -> Iterator[Query]:
        with open_engine(self._connection, writable=writable) as engine:
            yield Query.of(engine, self._name, self._query)

    def score_into(
        self,
        rules: RunnableModel,
        name: str | Sequence[str],
        *,
        replace: bool = False,
        **options: Any,
    ) -> int:
        """Write the rules' results to a new table of the same database, and count its rows.

        `options` are those of `to_sql`, such as `keep` and `proba`. An existing table is an error
        unless `replace`, and then stays until the new one is complete.
        """
        require_rules("score_into", rules)
        with self.opened(writable=True) as table:
            return score_into(table, rules, name, replace, options)

    def has_column(self, name: str) -> bool:
        with self.opened() as table:
            return table.find(name) is not None

    def summary(
        self,
        rules: RunnableModel,
        outcome: Any = None,
        weight: Any = None,
        group: Any = None,
        positive: Label | None = None,
        ranked: bool = True,
    ) -> Summary:
        roles = Roles(*map(_column_name, (outcome, weight, group)))
        with self.opened() as table:
            return summary_of(table, rules, roles, ranked)

    def profile(self, rules: RunnableModel, outcome: Any, has_baseline: bool) -> Profile:
        with self.opened() as table:
            return profile_of(table, rules, _column_name(outcome), has_baseline)

    def leaf_rows(self, rules: RunnableModel) -> list[float]:
        with self.opened() as table:
            return leaf_rows(table, rules.ir)

    def empty_inputs(self, rules: RunnableModel) -> list[str]:
        with self.opened() as table:
            n_rows, missing = missing_rows(table, tested_inputs(rules.ir))
        return [name for name, rows in missing.items() if rows == n_rows > 0]

    def crossings(self, old: RunnableModel, new: RunnableModel, outcome: Any) -> list[Crossing]:
        with self.opened() as table:
            return crossings_of(table, old, new, _column_name(outcome))

    def sample_for(self, rules: RunnableModel, size: int) -> Any:
        inputs = tested_inputs(rules.ir)
        with self.opened() as table:
            [(n_rows,)] = table.grouped([], ["COUNT(*)"])
            query, names = table.read(inputs)
            sample = uniform_sample(query, names, size, n_rows)
        return sample.rename_columns([column.name for column in inputs]) if inputs else sample


class ParquetTable(Table):
    """A Parquet file, or all of those in a folder and below it, read through DuckDB."""

    def __init__(self, path: PathLike) -> None:
        self._path = Path(path)
        self._files = list(map(os.fspath, parquet_files(self._path)))

    @property
    def title(self) -> str:
        return str(self._path)

    @contextmanager
    def opened(self, writable: bool = False) -> Iterator[Query]:
        import duckdb

        if writable:
            raise ParameterError("--into writes to a database, which --url names.")
        with tempfile.TemporaryDirectory() as spill:
            settings: Any = {"memory_limit": _DUCKDB_MEMORY, "temp_directory": spill}
            with duckdb.connect(config=settings) as connection, open_engine(connection) as engine:
                with driver_errors(f"Cannot read {self._path}"):
                    connection.execute("SET enable_progress_bar = false")
                    # Statistics leave NaN out, and would have a test on it decided wrongly.
                    connection.execute("SET disabled_optimizers = 'statistics_propagation'")
                    files = list(map(glob.escape, self._files))
                    connection.read_parquet(files, union_by_name=True).create_view("data")
                yield Query.of(engine, "data", None)


def _column_name(given: Any) -> str | None:
    if not isinstance(given, str | None):
        raise ParameterError(
            "For a Table, outcomes, weights and groups are given as the names of its columns."
        )
    return given
