"""What really happened to each row: true labels, or an outcome that the rules do not predict."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError, ParameterError, did_you_mean
from rulecraft.frames.arrays import Coded, Positions, from_numpy
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import encode_columns
from rulecraft.frames.scalars import Misfit, plain_value
from rulecraft.ir import Input, Label
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.values import value_at

_LABELS_SHOWN = 6
# Whole numbers up to this one are coded by counting, which needs no sort.
_SMALL_LABEL = 2**16
_LARGEST_EXACT = 2**53


class Labels(NamedTuple):
    """A column as indices into its distinct values. One of the values may be None, for missing."""

    codes: NDArray[np.integer[Any]]
    values: Sequence[Label | None]

    def totals(self) -> dict[Label, float]:
        """The rows of each label that occurs."""
        rows = np.bincount(self.codes, minlength=len(self.values)).tolist()
        pairs = zip(self.values, rows, strict=True)
        return {label: n for label, n in pairs if n and label is not None}

    def to_array(self) -> NDArray[Any]:
        return np.array(self.values, object).take(self.codes)


def has_column(X: Any, name: str) -> bool:
    if hasattr(X, "has_column"):  # A `RemoteTable`.
        return bool(X.has_column(name))
    return name in (open_container(X).positions or ())


def read_labels(X: Any, given: Any, role: str = "y") -> Labels:
    """`given` is the name of a column of X, or a value for each row. Whole numbers become `int`.

    `role` is the argument's name, for messages.
    """
    column = _column(X, given, role)
    if isinstance(column, Positions):
        return _from_positions(column)
    places: dict[Label | None, int] = {}
    try:
        recoded = [places.setdefault(_label(v), len(places)) for v in (*column.values, None)]
    except Misfit as misfit:
        raise DataError(f"{role} holds a value that cannot be a label: {misfit}.") from None
    return Labels(np.array(recoded, np.intp).take(column.codes), list(places))


def read_numbers(X: Any, given: Any, role: str) -> NDArray[np.float64]:
    """Like `read_labels`, for doubles. NaN is missing."""
    column = _column(X, given, role)
    if isinstance(column, Positions) and column.kind != "date":
        return np.asarray(column.values, np.float64)
    name, table = (given, X) if isinstance(given, str) else (role, {role: _cells(given)})
    return np.asarray(encode_columns(table, [Input(name, "number")]).columns[name], np.float64)


def require_length(given: Any, n_rows: int, role: str) -> None:
    shape = given.shape if hasattr(given, "shape") else np.shape(np.asarray(given, object))
    if tuple(shape) not in ((n_rows,), (n_rows, 1)):
        raise DataError(f"{role} has the shape {tuple(shape)}, but X has {n_rows:,} rows.")


def _column(X: Any, given: Any, role: str) -> Positions | Coded:
    table = open_container(X)
    if isinstance(given, str):
        names = table.positions or {}
        if given not in names:
            raise DataError(f"The data has no column {given!r}.{did_you_mean(given, names)}")
        column = table.column(names[given])
        if isinstance(column, Coded) or not (np.abs(column.values) >= _LARGEST_EXACT).any():
            return column
        given = X[given] if hasattr(X, "__getitem__") and not isinstance(X, list) else column.values
    require_length(given, table.n_rows, role)
    if hasattr(given, "to_frame") and getattr(given.dtype, "kind", "O") == "O":
        return open_container(given.to_frame()).column(0)  # Text, without an object per row.
    cells = _cells(given)
    # Large integers would lose digits on their way through doubles.
    if cells.dtype.kind in "iu" and (np.abs(cells) >= _LARGEST_EXACT).any():
        values, codes = np.unique(cells, return_inverse=True)
        return Coded(codes, values.tolist())
    return from_numpy(cells)


def _cells(given: Any) -> NDArray[Any]:
    # Left to itself, NumPy would turn a list of mixed types into text.
    return np.asarray(given, None if hasattr(given, "dtype") else object).ravel()


def _from_positions(column: Positions) -> Labels:
    numbers = column.values
    is_small = len(numbers) and numbers.min() >= 0 and numbers.max() < _SMALL_LABEL
    if is_small and ((whole := numbers.astype(np.intp)) == numbers).all():
        occurs = np.bincount(whole) > 0
        distinct, codes = np.flatnonzero(occurs).astype(float), (np.cumsum(occurs) - 1).take(whole)
    else:
        distinct, codes = np.unique(numbers, return_inverse=True)
    values = [value_at(at, column.kind) if at == at else None for at in distinct.tolist()]
    return Labels(codes, list(map(_label, values)))


def _label(cell: object) -> Label | None:
    if isinstance(cell, int):
        return cell
    value = plain_value(cell)
    if isinstance(value, float):
        return int(value) if value.is_integer() else spell_value(value)
    return value if value is None or isinstance(value, str | bool) else value.isoformat()


def places_among(values: Iterable[Hashable], known: Sequence[Hashable]) -> NDArray[np.intp]:
    """The place of each value in `known`, or -1."""
    places = {value: place for place, value in enumerate(known)}
    return np.array([places.get(value, -1) for value in values], np.intp)


def positive_class(totals: Mapping[Label, float], asked: Label | None = None) -> Label:
    """The class that rates speak of: the one asked for, or else the rarest that occurs.

    `totals` has the rows of each class. Of two that are equally rare, the later one is taken.
    Text may name a label of any type, as it does on the command line.
    """
    if asked is None:
        occurring = [label for label, rows in totals.items() if rows > 0] or list(totals)
        return min(reversed(occurring), key=totals.__getitem__)
    for label in totals:
        if label == asked or (not isinstance(label, str) and spell_value(label) == asked):
            return label
    for label in totals:
        if label == spell_value(asked):
            return label
    raise ParameterError(
        f"The positive class {spell_value(asked)} is not among the labels, which are "
        f"{spell_labels(list(totals))}.{did_you_mean(str(asked), map(str, totals))}"
    )


def spell_labels(labels: Sequence[Label]) -> str:
    shown = ", ".join(map(spell_value, labels[:_LABELS_SHOWN]))
    return shown + ", …" if len(labels) > _LABELS_SHOWN else shown
