"""What every engine does with a statement, whatever its driver."""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar

from rulecraft.emit.sql import DIALECTS, requested_settings
from rulecraft.emit.sql.names import Table, from_item, quote
from rulecraft.errors import DataError, RulecraftError, did_you_mean
from rulecraft.ir import Input, Value

if TYPE_CHECKING:
    import pyarrow as pa

Result = list[tuple[Any, ...]]
Types = dict[str, str]
_LONGEST_MESSAGE = 600  # Drivers quote the whole statement.


class EngineError(RulecraftError):
    """An engine that cannot be reached, or that refused a statement."""


@contextmanager
def driver_errors(what: str, passwords: Iterable[str] = ()) -> Iterator[None]:
    """Turn whatever a driver raises into an `EngineError` that shows no password."""
    try:
        yield
    except RulecraftError:
        raise
    except Exception as error:  # Drivers share no base class.
        message = str(getattr(error, "orig", None) or error).strip()
        for password in sorted(filter(None, passwords), key=len, reverse=True):
            message = message.replace(password, "***")
        cut = "…" * (len(message) > _LONGEST_MESSAGE)
        raise EngineError(f"{what}: {message[:_LONGEST_MESSAGE]}{cut}") from None


@dataclass(frozen=True)
class Scratch:
    """A temporary table and its rows. The first column numbers them."""

    name: str
    columns: Sequence[Input]
    rows: Sequence[Sequence[Value | None]]

    def to_arrow(self) -> "pa.Table":
        """The rows, under the column names c0, c1, …"""
        import pyarrow as pa

        types = {
            "number": pa.float64(),
            "text": pa.string(),
            "boolean": pa.bool_(),
            "date": pa.date32(),
        }
        return pa.table(
            {
                f"c{index}": pa.array([row[index] for row in self.rows], types[column.type])
                for index, column in enumerate(self.columns)
            }
        )


class Engine(ABC):
    """A connection to an engine. `name` is safe to print, and `dialect` is a key of `DIALECTS`."""

    dialect: ClassVar[str]
    dates: ClassVar[tuple[date, date]] = (date.min, date.max)
    holds_nul: ClassVar[bool] = True
    random_order: ClassVar[str] = "random()"
    # How to select a column of a type that the driver would hand over with digits lost.
    widened: ClassVar[Mapping[str, str]] = {}

    def __init__(self, connection: Any, name: str = "", passwords: Sequence[str] = ()) -> None:
        self.connection = connection
        self.name = name or self.dialect
        self._passwords = passwords

    def can_hold(self, value: Value | None) -> bool:
        """Whether a table can hold the value. NaN counts, since NULL means the same."""
        if isinstance(value, float):
            return not math.isinf(value) or DIALECTS[self.dialect].infinity is not None
        if isinstance(value, str):
            is_encodable = value.encode(errors="ignore").decode() == value
            return is_encodable and (self.holds_nul or "\0" not in value)
        return not isinstance(value, date) or self.dates[0] <= value <= self.dates[1]

    def run(
        self,
        inputs: Sequence[Input],
        rows: Sequence[Mapping[str, Value | None]],
        statement: Callable[[str, str], str],
    ) -> Result:
        """Load the rows into a temporary table, run a statement on it, and leave nothing behind.

        `statement` gets the names of the table and of its id column, which it must select first.
        The results come in the order of the rows, without the id.
        """
        token = secrets.token_hex(6)
        scratch = Scratch(
            f"rulecraft_{token}",
            [Input(f"id_{token}", "number"), *inputs],
            [self._cells(number, row, inputs) for number, row in enumerate(rows)],
        )
        sql = statement(scratch.name, scratch.columns[0].name)
        if not rows:
            return []
        with self._failures():
            results = sorted(self._query_on(scratch, sql), key=lambda result: result[0])
        if [result[0] for result in results] != list(range(len(rows))):
            raise EngineError(f"{self.name} did not return exactly one result for each row.")
        return [result[1:] for result in results]

    def execute(self, sql: str) -> Result:
        """Run one statement, under the settings that its leading comment asks for."""
        with self._failures(), self._set(requested_settings(sql)):
            return self._query(sql)

    def fetch(self, sql: str) -> Result:
        """Run a SELECT on the user's own tables, with the engine told to refuse any write."""
        with self._failures(), self._set(requested_settings(sql)), self._read_only():
            return self._query(sql)

    def column_types_of(self, table: Table | None = None, query: str | None = None) -> Types:
        """The engine's name for the type of each column of a table or query. It reads no row."""
        source = from_item(DIALECTS[self.dialect], table, query)
        with self._failures(), self._read_only():
            return self._describe(f"SELECT * FROM {source} AS t")

    def sample_query(
        self,
        columns: Sequence[str],
        size: int,
        table: Table | None = None,
        query: str | None = None,
    ) -> str:
        """A SELECT of these columns of up to `size` random rows. Each run draws other rows.

        Its values reach Python exactly as the engine compares them, 32-bit floats included.
        """
        dialect = DIALECTS[self.dialect]
        types = self.column_types_of(table, query)
        known = {dialect.identity(name): kind for name, kind in types.items()}
        selected = []
        for name in columns:
            if dialect.identity(name) not in known:
                raise DataError(f"The table has no column {name!r}.{did_you_mean(name, types)}")
            pattern, quoted = (
                self.widened.get(known[dialect.identity(name)], "{}"),
                quote(dialect, name),
            )
            selected.append(f"{pattern.format(f't.{quoted}')} AS {quoted}")
        listed, source = ", ".join(selected) or "1 AS one", from_item(dialect, table, query)
        return f"SELECT {listed} FROM {source} AS t ORDER BY {self.random_order} LIMIT {size:d}"

    def _cells(
        self, number: int, row: Mapping[str, Value | None], inputs: Sequence[Input]
    ) -> list[Value | None]:
        for column in inputs:
            if not self.can_hold(row[column.name]):
                raise DataError(
                    f"{self.name} cannot hold {row[column.name]!r}, which is in column "
                    f"{column.name!r} of row {number + 1}."
                )
        return [float(number), *(row[column.name] for column in inputs)]

    def _failures(self) -> AbstractContextManager[None]:
        return driver_errors(f"{self.name} failed", self._passwords)

    def _query(self, sql: str) -> Result:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(sql)
            rows = cursor.fetchall() if cursor.description else ()
        return [tuple(row.values() if isinstance(row, Mapping) else row) for row in rows]

    @contextmanager
    def _set(self, settings: Mapping[str, str]) -> Iterator[None]:
        if settings:
            raise EngineError(f"{self.name} has no setting {next(iter(settings))}.")
        yield

    def _read_only(self) -> AbstractContextManager[None]:
        """In an engine that has no such mode, no SELECT can write."""
        return nullcontext()

    @abstractmethod
    def _describe(self, select: str) -> Types:
        """The columns of a SELECT, without running it."""

    @abstractmethod
    def _query_on(self, scratch: Scratch, sql: str) -> Result:
        """The results of a statement that reads the scratch table."""


class LoadingEngine(Engine):
    """An engine that has temporary tables."""

    column_type: ClassVar[str] = "{}"  # From the dialect's name for a type to that of a column.

    def _query_on(self, scratch: Scratch, sql: str) -> Result:
        with self._loaded(scratch), self._set(requested_settings(sql)):
            return self._query(sql)

    def _create(self, scratch: Scratch) -> None:
        dialect = DIALECTS[self.dialect]
        types = {kind: self.column_type.format(name) for kind, name in dialect.types.items()}
        columns = [f"{quote(dialect, c.name)} {types[c.type]}" for c in scratch.columns]
        self._query(f"CREATE TEMPORARY TABLE {scratch.name} ({', '.join(columns)})")

    def _insert(self, table: str, rows: Sequence[Sequence[object]], placeholder: str) -> None:
        # As parameters: loading through the emitter's literals would hide a fault in them.
        placeholders = ", ".join([placeholder] * len(rows[0]))
        with closing(self.connection.cursor()) as cursor:
            cursor.executemany(f"INSERT INTO {table} VALUES ({placeholders})", rows)

    @abstractmethod
    def _loaded(self, scratch: Scratch) -> AbstractContextManager[None]:
        """Holds the table, and afterwards puts the session back as it was."""
