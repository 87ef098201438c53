"""Tables that a Python caller passes, checked and encoded as the doubles that trees see."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError, did_you_mean
from rulecraft.frames.arrays import Coded, Column, Positions, as_floats
from rulecraft.frames.containers import Container, open_container
from rulecraft.frames.scalars import ForeignObject, Misfit, ValueReader, plain_value
from rulecraft.ir.nodes import Input, InputType, Value
from rulecraft.ir.values import position_of, type_of, value_at

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_SHOWN_CHARACTERS = 60


class CellTypeError(DataError, TypeError):
    """A cell holds an object of no usable type. scikit-learn expects a TypeError for that."""


@dataclass(frozen=True)
class Encoded:
    """Columns of float64 or float32, which may be strided, read-only views of the source."""

    n_rows: int
    columns: dict[str, Column]


@dataclass(frozen=True)
class Recoded:
    """A column that is encoded as its rows are asked for, so that it need never be whole."""

    positions: Column
    codes: NDArray[np.integer[Any]]

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Column:
        return self.positions.take(self.codes[rows])


class Encoder:
    """Encodes tables for one set of inputs. Keep it to spare repeated calls the set-up."""

    def __init__(self, inputs: Sequence[Input], needed: Collection[str] | None = None) -> None:
        wanted = None if needed is None else set(needed)
        indices = [at for at, c in enumerate(inputs) if wanted is None or c.name in wanted]
        self.needed = [inputs[at] for at in indices]
        self._inputs = inputs
        self._indices = np.array(indices, np.int64)
        self._names = [column.name for column in self.needed]
        self._all_numbers = all(
            column.type == "number" and not _marked_positions(column) for column in self.needed
        )

    @cached_property
    def _encoders(self) -> list["_ColumnEncoder"]:
        return [_ColumnEncoder(column) for column in self.needed]

    def whole_matrix(self, container: Container) -> Column | None:
        """All of the table, if it needs no work column by column."""
        matrix = container.matrix() if self._all_numbers and container.width else None
        return None if matrix is None else as_floats(matrix)

    def encode(self, container: Container) -> Encoded:
        columns = (column[:] for column in self.columns(container))
        return Encoded(container.n_rows, dict(zip(self._names, columns, strict=True)))

    def columns(self, container: Container, mapper: Mapper = map) -> list[Column | Recoded]:
        """The needed columns, checked. `mapper` may spread them over threads."""

        def encoded(located: tuple[_ColumnEncoder, int]) -> Column | Recoded:
            encoder, at = located
            return encoder.encode(container.column(at))

        places = self.locate(container).tolist()
        return list(mapper(encoded, zip(self._encoders, places, strict=True)))

    def texts(
        self, container: Container, name: str
    ) -> tuple[NDArray[np.integer[Any]], list[str | None]]:
        """A needed text input as indices into its values as read, unseen ones included.

        Index -1 and the value None are both missing. A value may be listed more than once.
        """
        at = self._names.index(name)
        return self._encoders[at].texts(container.column(int(self.locate(container)[at])))

    def locate(self, container: Container) -> NDArray[np.int64]:
        """Where the needed columns are: found by name, or by position if they have no names."""
        positions = container.positions
        if container.n_rows == container.width == 0:  # An empty list says nothing of columns.
            return self._indices
        if positions is None:
            if container.width != len(self._inputs):
                raise DataError(
                    f"X has {container.width} features, but the model is expecting "
                    f"{len(self._inputs)} features as input. Columns without names are taken by "
                    "position, so all of them must be there."
                )
            return self._indices
        try:
            return np.fromiter(map(positions.__getitem__, self._names), np.int64, len(self._names))
        except KeyError:
            positions = _with_trimmed_names(positions)
        if absent := [name for name in self._names if name not in positions]:
            raise self._absent(absent, container.positions or ())
        return np.array([positions[name] for name in self._names], np.int64)

    def _absent(self, names: list[str], present: Collection[str]) -> DataError:
        declared = [column.name for column in self._inputs]
        message = f"The data has no column {names[0]!r}."
        message += did_you_mean(names[0], sorted(set(present) - set(declared)))
        if len(names) > 1:
            more = f" and {len(names) - 6} more" if len(names) > 6 else ""
            message += f" It also lacks {', '.join(map(repr, names[1:6]))}{more}."
        if declared == _array_names(len(declared)):
            message += " This model was made from an array: pass one to match by position."
        return DataError(message)


def encode_columns(
    X: object, inputs: Sequence[Input], needed: Collection[str] | None = None
) -> Encoded:
    """Encode the `needed` inputs (by default, all) of a frame, an array or a list of rows."""
    return Encoder(inputs, needed).encode(open_container(X))


def learn_columns(X: object) -> tuple[tuple[Input, ...], list[Column]]:
    """Infer an input from each column of X, and encode the columns."""
    container = open_container(X)
    inputs, columns = [], []
    for at, name in enumerate(container.positions or _array_names(container.width)):
        raw = container.column(at)
        column = Input(name, raw.kind) if isinstance(raw, Positions) else _infer(name, raw)
        inputs.append(column)
        columns.append(
            raw.values if isinstance(raw, Positions) else _ColumnEncoder(column).encode(raw)[:]
        )
    return tuple(inputs), columns


def row_values(
    X: object, inputs: Sequence[Input], needed: Collection[str] | None = None
) -> list[dict[str, Value | None]]:
    """The rows that `encode_columns` would encode, as plain values. Unseen text is kept."""
    encoder, container = Encoder(inputs, needed), open_container(X)
    rows: list[dict[str, Value | None]] = [{} for _ in range(container.n_rows)]
    for column, position in zip(encoder.needed, encoder.locate(container).tolist(), strict=True):
        values = _ColumnEncoder(column).values(container.column(position))
        for row, value in zip(rows, values, strict=True):
            row[column.name] = value
    return rows


def empty_columns(
    X: object, inputs: Sequence[Input], needed: Collection[str] | None = None
) -> list[str]:
    """The `needed` inputs that are missing in every row of a table that has rows."""
    columns = encode_columns(X, inputs, needed).columns
    return [name for name, column in columns.items() if len(column) and np.isnan(column).all()]


def _with_trimmed_names(positions: dict[str, int]) -> dict[str, int]:
    """Adds each name without its stray spaces, which pandas keeps, unless two would share it."""
    trimmed = Counter(name.strip() for name in positions)
    unique = {name.strip(): at for name, at in positions.items() if trimmed[name.strip()] == 1}
    return unique | positions


def _array_names(width: int) -> list[str]:
    return [f"x{at}" for at in range(width)]


def _infer(name: str, raw: Coded) -> Input:
    values = _converted(raw, name, plain_value)
    present = [value for value in values if value is not None]
    kinds = set(map(type_of, present))
    if kinds == {"text"} or (not kinds and raw.is_text):
        levels = dict.fromkeys(map(str, present))
        in_order = tuple(levels if raw.keeps_order else sorted(levels))
        return Input(name, "text", in_order, ordered=raw.is_ordered and bool(levels))
    if len(kinds) == 1:
        return Input(name, kinds.pop())
    if kinds <= {"number", "boolean"}:
        return Input(name, "number")
    if kinds == {"date", "text"}:
        return Input(name, "date")
    # The types are mixed, which encoding will refuse. With the commonest type as the input's, its
    # message names one of the odd values.
    rows = np.bincount(raw.codes[raw.codes >= 0], minlength=len(values)).tolist()
    votes: dict[InputType, int] = defaultdict(int)
    for value, times in zip(values, rows, strict=True):
        if value is not None:
            votes[type_of(value)] += times
    return Input(name, max(votes, key=votes.__getitem__))


class _ColumnEncoder:
    """Reads columns as one input."""

    def __init__(self, column: Input) -> None:
        self._column = column
        self._codes = {level: code for code, level in enumerate(column.levels)}
        self._read = ValueReader(column).read
        self._marked = _marked_positions(column)

    def encode(self, raw: Positions | Coded) -> Column | Recoded:
        raw = self._in_own_form(raw)
        if isinstance(raw, Positions):
            return self._positions(raw)
        if len(raw.values) > len(raw.codes):  # A few rows of a large categorical.
            cells = [raw.values[code] if code >= 0 else None for code in raw.codes.tolist()]
            raw = Coded(np.arange(len(cells)), cells)
        codes, unseen = self._codes, len(self._column.levels)
        positions = [
            codes.get(value, unseen) if isinstance(value, str) else _position(value)
            for value in _converted(raw, self._column.name, self._read)
        ]
        return Recoded(np.array([*positions, np.nan]), raw.codes)

    def values(self, raw: Positions | Coded) -> list[Value | None]:
        raw = self._in_own_form(raw)
        if isinstance(raw, Coded):
            distinct = [*_converted(raw, self._column.name, self._read), None]
            return [distinct[code] for code in raw.codes.tolist()]
        kind = self._column.type
        return [value_at(at, kind) if at == at else None for at in self._positions(raw).tolist()]

    def texts(self, raw: Positions | Coded) -> tuple[NDArray[np.integer[Any]], list[str | None]]:
        raw = self._in_own_form(raw)
        if isinstance(raw, Positions):  # It passes the check only if all of it is missing.
            return np.full(len(self._positions(raw)), -1), []
        values = _converted(raw, self._column.name, self._read)
        return raw.codes, [value if isinstance(value, str) else None for value in values]

    def _in_own_form(self, raw: Positions | Coded) -> Positions | Coded:
        """Booleans are two categories to a text input, such as one of "yes" and "no"."""
        if isinstance(raw, Positions) and (raw.kind, self._column.type) == ("boolean", "text"):
            return Coded(np.nan_to_num(raw.values, nan=-1).astype(np.intp), (False, True))
        return raw

    def _positions(self, raw: Positions) -> Column:
        positions = _checked(raw, self._column)
        if self._marked:
            return np.where(np.isin(positions, self._marked), np.nan, positions)
        return positions


def _marked_positions(column: Input) -> list[float]:
    """The markers of missing that are values, such as -999."""
    return [position_of(marker) for marker in column.missing if not isinstance(marker, str)]


def _position(value: Value | None) -> float:
    return np.nan if value is None else position_of(value)


def _checked(raw: Positions, column: Input) -> Column:
    kind, values = raw
    if kind == column.type or (kind == "boolean" and column.type == "number"):
        return values
    wrong = ~np.isnan(values)
    if kind == "number" and column.type == "boolean":
        wrong &= (values != 0) & (values != 1)
    if wrong.any():
        row = int(wrong.argmax())
        value = value_at(float(values[row]), kind)
        raise _misfit(column.name, row, value, Misfit.expecting(column.type))
    return values


def _converted(raw: Coded, name: str, convert: Callable[[Any], Value | None]) -> list[Value | None]:
    values: list[Value | None] = []
    for code, value in enumerate(raw.values):
        try:
            values.append(convert(value))
        except Misfit as misfit:
            rows = np.flatnonzero(raw.codes == code)
            if len(rows):  # A category that no row holds does no harm.
                raise _misfit(name, int(rows[0]), value, misfit) from None
            values.append(None)
    return values


def _misfit(name: str, row: int, value: object, misfit: Misfit) -> DataError:
    shown = repr(str(value)) if isinstance(value, str) else str(value)
    if len(shown) > _SHOWN_CHARACTERS:
        shown = shown[:_SHOWN_CHARACTERS] + "…"
    error = CellTypeError if isinstance(misfit, ForeignObject) else DataError
    return error(f"Column {name!r} holds {shown} in row {row} (counting from 0), but {misfit}.")
