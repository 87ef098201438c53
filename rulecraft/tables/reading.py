"""The one place where commands read tables: whole, or a batch at a time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.errors import ParameterError
from rulecraft.files import PathLike
from rulecraft.ir import Input, Target
from rulecraft.tables.cells.column import Cells
from rulecraft.tables.formats.source import Batch, RowNumbers
from rulecraft.tables.inference import guess_input, named_columns
from rulecraft.tables.labels import label_input, labels_of
from rulecraft.tables.opened import OpenTable, open_table
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.overlap import map_ahead
from rulecraft.tables.spellings import Fold

# Smaller batches are converted before a thread has started.
_CELLS_FOR_THREADS = 50_000


@dataclass(frozen=True)
class Table:
    """Rows of a file, typed for the rules and also as they were written."""

    data: pa.Table  # Under the inputs' names, with null for missing.
    # Classes as objects with None for missing, or numbers as doubles with NaN.
    labels: NDArray[Any] | None
    cells: pa.Table  # Every column, under the file's own header.
    row_numbers: RowNumbers
    folds: tuple[Fold, ...] = ()

    @property
    def n_rows(self) -> int:
        return len(self.row_numbers)


def read_table(
    path: PathLike,
    reading: ReadOptions,
    inputs: Sequence[Input] | None = None,
    target: Target | str | None = None,
    *,
    needed: Collection[str] | None = None,
    optional_target: bool = False,
) -> Table:
    """Read a file, or standard input for "-".

    With `inputs`, the `needed` ones (by default, all) must be there and take their types from
    the rules. Without, each column's type is guessed, as is that of a target given by name.
    """
    with open_for(path, reading, inputs or (), target) as table:
        if target is not None and optional_target and not table.headers.find_all(_name(target)):
            target = None
        converter = Converter(table, inputs, needed, target)
        return converter.convert(table.whole(), with_folds=True)


def open_for(
    path: PathLike,
    reading: ReadOptions,
    inputs: Sequence[Input],
    target: Target | str | None = None,
    others: Collection[str] = (),
) -> AbstractContextManager[OpenTable]:
    """Open a file that should hold these inputs, the target and some other columns."""
    columns = [*inputs, label_input(target)] if isinstance(target, Target) else inputs
    names = [column.name for column in inputs] + ([] if target is None else [_name(target)])
    levels = {level for column in columns for level in column.levels}
    return open_table(path, reading, [*names, *others], levels)


class Converter:
    """Turns the batches of an open table, taken in order, into `Table`s."""

    def __init__(
        self,
        table: OpenTable,
        inputs: Sequence[Input] | None,
        needed: Collection[str] | None = None,
        target: Target | str | None = None,
    ) -> None:
        self._table, self._target = table, target
        headers = table.headers
        wanted = [column for column in inputs or () if needed is None or column.name in needed]
        headers.require([c.name for c in wanted] + ([] if target is None else [_name(target)]))
        label_at = None if target is None else headers.find(_name(target))
        if inputs is None:
            positions = named_columns(table, {label_at})
            self._columns = [(at, guess_input(table, at)) for at in positions]
        else:
            self._columns = [self._declared(column) for column in wanted]
        self._n_inputs = len(self._columns)
        self._guessed = {at for at, _ in self._columns} if inputs is None else set()
        if isinstance(target, Target):
            self._columns.append((headers.find(target.name), label_input(target)))
        elif label_at is not None:
            self._columns.append((label_at, guess_input(table, label_at)))
            self._guessed.add(label_at)
        # Numbers that no rule tests still show which decimal mark the file uses.
        bystanders = [
            (at, column)
            for column in inputs or ()
            if column.type == "number" and needed is not None and column.name not in needed
            for at in headers.find_all(column.name)
        ]
        self._readers = table.readers(self._columns + bystanders)

    def _declared(self, column: Input) -> tuple[int, Input]:
        at = self._table.headers.find(column.name)
        given = self._table.given_types.get(at, column.type)
        if (given, column.type) == ("boolean", "number"):  # True is 1, as in a frame.
            return at, Input(column.name, "boolean")
        if given != column.type:
            raise ParameterError(
                f"--type makes {column.name!r} {given}, but the rules declare it {column.type}."
            )
        return at, column

    def stream(self) -> Iterator[Table]:
        return map(self.convert, self._table.batches())

    def convert(self, batch: Batch, with_folds: bool = False) -> Table:
        def cells(index: int) -> Cells:
            at = self._columns[index][0]
            return self._table.cells(batch, at, at in self._guessed)

        each = map_ahead if len(batch.rows) * len(self._columns) > _CELLS_FOR_THREADS else map
        typed = list(each(lambda i: self._readers[i](cells(i)), range(len(self._columns))))
        labels = None
        if self._target is not None:
            classes = self._target.classes if isinstance(self._target, Target) else ()
            labels = labels_of(typed.pop(), cells(self._n_inputs), classes)
        names = [column.name for _, column in self._columns[: self._n_inputs]]
        # A table without columns keeps its length only if it had one.
        data = (
            pa.table(typed, names) if typed else pa.table({"": np.asarray(batch.rows)}).select([])
        )
        written = pa.table(batch.columns, self._table.headers.names)
        return Table(data, labels, written, batch.rows, self._table.folds() if with_folds else ())


def _name(target: Target | str) -> str:
    return target if isinstance(target, str) else target.name
