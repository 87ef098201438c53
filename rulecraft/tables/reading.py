"""The one place where commands read tables: whole, or a batch at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.errors import ParameterError
from rulecraft.frames.scalars import listed_texts
from rulecraft.ir import Input, Target
from rulecraft.support.files import PathLike
from rulecraft.tables.formats.source import Batch, RowNumbers
from rulecraft.tables.inference import guess_input, log_unnamed, named_columns
from rulecraft.tables.labels import label_input, labels_of
from rulecraft.tables.opened import OpenTable, Placed, open_table
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import Fold


@dataclass(frozen=True)
class Table:
    """Rows of a file, typed for the rules and also as they were written."""

    data: pa.Table  # Under the inputs' names, with null for missing.
    # Classes as objects with None for missing, or numbers as doubles with NaN.
    labels: NDArray[Any] | None
    cells: pa.Table  # Every column, under the file's own header.
    row_numbers: RowNumbers
    folds: tuple[Fold, ...] = ()
    empty: tuple[str, ...] = ()  # The tested columns that are missing in every row.
    delimiter: str | None = None  # Of delimited text.
    header_row: int | None = None  # Counting from 1, where the names stand in a row.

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
        if optional_target and not any(map(table.headers.find_all, _names(target))):
            target = None
        result = _converter(table, inputs, needed, target)(table.whole())
        return replace(
            result,
            folds=table.folds(),
            empty=table.empty_columns(),
            delimiter=table.source.delimiter,
            header_row=table.source.header_row,
        )


def read_every_column(path: PathLike, reading: ReadOptions, inputs: Sequence[Input]) -> pa.Table:
    """All named columns, in the file's order: as one of the `inputs`, or else by a guess."""
    with open_for(path, reading, inputs) as table:
        found = [column for column in inputs if table.headers.find_all(column.name)]
        declared = dict(_placed(table, column) for column in found)
        guessed = named_columns(table, but=declared)
        log_unnamed(table, but=declared)
        columns = sorted((declared | {at: guess_input(table, at) for at in guessed}).items())
        typed = table.typing(columns, guessed)(table.whole())
        return pa.table(typed, [column.name for _, column in columns])


def open_for(
    path: PathLike,
    reading: ReadOptions,
    inputs: Sequence[Input],
    target: Target | str | None = None,
    others: Collection[str] = (),
) -> AbstractContextManager[OpenTable]:
    """Open a file that should hold these inputs, the target and some other columns."""
    columns = [*inputs, label_input(target)] if isinstance(target, Target) else inputs
    names = [column.name for column in inputs] + _names(target)
    levels = {text for column in columns for text in (*column.levels, *listed_texts(column))}
    return open_table(path, reading, [*names, *others], levels)


def stream(
    table: OpenTable, inputs: Sequence[Input], needed: Collection[str], target: Target | None = None
) -> Iterator[Table]:
    """Like `read_table`, in batches of bounded size. The open table keeps count of the folds."""
    return map(_converter(table, inputs, needed, target), table.batches())


def _converter(
    table: OpenTable,
    inputs: Sequence[Input] | None,
    needed: Collection[str] | None,
    target: Target | str | None,
) -> Callable[[Batch], Table]:
    headers = table.headers
    wanted = {column.name for column in inputs or ()} if needed is None else set(needed)
    tested = [column for column in inputs or () if column.name in wanted]
    headers.require([column.name for column in tested] + _names(target))
    label_at = [headers.find(name) for name in _names(target)]
    guessed = named_columns(table, but=label_at) if inputs is None else []
    columns = [_placed(table, column) for column in tested]
    columns += [(at, guess_input(table, at)) for at in guessed]
    names = [column.name for _, column in columns]
    if isinstance(target, Target):
        columns.append((label_at[0], label_input(target)))
    elif target is not None:
        columns.append((label_at[0], guess_input(table, label_at[0])))
        guessed += label_at
    untested = [column for column in inputs or () if column.name not in wanted]
    beside = [(at, column) for column in untested for at in headers.find_all(column.name)]
    typing = table.typing(columns, guessed, beside)
    classes = target.classes if isinstance(target, Target) else ()

    def convert(batch: Batch) -> Table:
        typed = typing(batch)
        for column, values in zip(tested, typed, strict=False):
            table.note_values(column.name, values)
        labels = None
        if label_at:
            labels = labels_of(typed.pop(), table.cells(batch, label_at[0]), classes)
        cells = pa.table(batch.columns, headers.names)
        # Selecting no columns keeps the number of rows.
        data = pa.table(typed, names) if typed else cells.select([])
        return Table(data, labels, cells, batch.rows)

    return convert


def _placed(table: OpenTable, column: Input) -> Placed:
    at = table.headers.find(column.name)
    given = table.given_types.get(at, column.type)
    if (given, column.type) == ("boolean", "number"):  # True is 1, as in a frame.
        return at, Input(column.name, "boolean")
    if given != column.type:
        raise ParameterError(
            f"--type makes {column.name!r} {given}, but the rules declare it {column.type}."
        )
    return at, column


def _names(target: Target | str | None) -> list[str]:
    return [] if target is None else [target if isinstance(target, str) else target.name]
