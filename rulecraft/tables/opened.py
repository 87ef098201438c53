"""An open table file: its columns by name, and their conversion to typed values."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import call

import pyarrow as pa

from rulecraft.ir import Input, InputType
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike
from rulecraft.support.threads import parallel_map, reading_threads
from rulecraft.tables.cells.booleans import read_booleans
from rulecraft.tables.cells.column import Cells, Survey
from rulecraft.tables.cells.dates import DateReader, date_order
from rulecraft.tables.cells.numbers import NumberReader, decimal_mark
from rulecraft.tables.cells.stated import Reader, read_as_stated
from rulecraft.tables.cells.text import TextReader
from rulecraft.tables.formats.header import Expected
from rulecraft.tables.formats.opening import open_source
from rulecraft.tables.formats.source import Batch, Source
from rulecraft.tables.headers import Headers
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import Fold

# An input, and the position of its column in the file.
Placed = tuple[int, Input]

_log = logging.getLogger("rulecraft")
_FOLDS_SHOWN = 3
# Converting fewer cells than this takes less time than starting a thread.
_CELLS_FOR_THREADS = 50_000
_SKIPPED_ADVICE = {"empty row": " --keep-empty-rows reads them as missing values."}


class OpenTable:
    def __init__(self, source: Source, known: Collection[str], options: ReadOptions) -> None:
        self.source, self.options = source, options
        self.headers = Headers(source, known, options)
        self.given_types = {self.headers.find(name): kind for name, kind in options.types.items()}
        self._whole: Batch | None = None
        self._skipped: Counter[str] = Counter()
        self._text_readers: list[TextReader] = []
        self._has_values: dict[str, bool] = {}

    def batches(self) -> Iterator[Batch]:
        for batch in self.source.batches():
            self._skipped.update(batch.skipped)
            yield batch

    def whole(self) -> Batch:
        if self._whole is None:
            self._whole = Batch.joined(list(self.batches()))
        return self._whole

    def cells(self, batch: Batch, at: int, is_guess: bool = False) -> Cells:
        values, stored = batch.columns[at], batch.stored.get(at)
        name = self.headers.names[at]
        return Cells(self.source.name, name, values, batch.rows, stored, self.options, is_guess)

    def typing(
        self,
        columns: Sequence[Placed],
        guessed: Collection[int] = (),
        beside: Sequence[Placed] = (),
    ) -> Callable[[Batch], list[pa.ChunkedArray]]:
        """A function that converts these columns of each batch, given in order.

        The columns `beside` are not converted, but may show which decimal mark the file uses.
        """
        marks = Survey(partial(self._columns_of, "number", [*columns, *beside]), decimal_mark)
        orders = Survey(partial(self._columns_of, "date", columns), date_order)
        readers = [(at, self._reader(column, marks, orders)) for at, column in columns]

        def convert(batch: Batch) -> list[pa.ChunkedArray]:
            jobs = [partial(read, self.cells(batch, at, at in guessed)) for at, read in readers]
            is_large = len(batch.rows) * len(jobs) > _CELLS_FOR_THREADS
            return parallel_map(call, jobs, reading_threads() if is_large else 1)

        return convert

    def _reader(self, column: Input, marks: Survey, orders: Survey) -> Reader:
        if column.type == "text":
            self._text_readers.append(TextReader(column, self.source.has_schema))
            return self._text_readers[-1].read
        readers: dict[InputType, Reader] = {
            "number": NumberReader(marks, self.source.has_semicolons).read,
            "date": DateReader(orders).read,
            "boolean": read_booleans,
        }
        return partial(read_as_stated, readers[column.type], column)

    def _columns_of(self, kind: InputType, columns: Sequence[Placed]) -> Iterator[Cells]:
        for batch in [self._whole] if self._whole else self.source.batches():
            for at, column in columns:
                if column.type == kind and not pa.types.is_nested(batch.columns[at].type):
                    yield self.cells(batch, at)

    def folds(self) -> tuple[Fold, ...]:
        values = (fold for reader in self._text_readers for fold in reader.folds())
        return (*self.headers.folds, *values)

    def note_values(self, name: str, values: pa.ChunkedArray) -> None:
        """Keep track of whether a tested column holds any value, in any batch."""
        if len(values) and not self._has_values.get(name):
            self._has_values[name] = values.null_count < len(values)

    def empty_columns(self) -> tuple[str, ...]:
        """The tested columns that were missing in every row so far."""
        return tuple(name for name, has_values in self._has_values.items() if not has_values)

    def log_unseen(self, declared: Sequence[Input]) -> None:
        """Count the categories that the rules do not list, for inputs that list any."""
        listed = {column.name for column in declared if column.levels}
        for reader in self._text_readers:
            if (unseen := reader.unseen()) and unseen.column in listed:
                _log.warning(str(unseen))

    def log_changes(self) -> None:
        """Say what was left out, and what was read as something else."""
        for kind, rows in (+self._skipped).items():
            _log.info(f"Left out {counted(rows, kind)}.{_SKIPPED_ADVICE.get(kind, '')}")
        for name in self.empty_columns():
            _log.warning(f"Column {name!r} is empty in every row, and the rules test it.")
        by_column = defaultdict(list)
        for fold in self.folds():
            by_column[fold.column].append(fold)
        for column, folds in by_column.items():
            for fold in folds[:_FOLDS_SHOWN]:
                _log.warning(str(fold))
            if more := len(folds[_FOLDS_SHOWN:]):
                _log.warning(f"In column {column!r}, so are {counted(more, 'more spelling')}.")


@contextmanager
def open_table(
    path: PathLike, options: ReadOptions, names: Collection[str], values: Collection[str] = ()
) -> Iterator[OpenTable]:
    """Open a file in which the caller looks for these column names and category values."""
    names = {*names, *options.types}
    with open_source(path, Expected(names, values), options) as source:
        table = OpenTable(source, names, options)
        yield table
        table.log_changes()
