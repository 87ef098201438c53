"""The true labels of a table, in the type that the rules give them."""

from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.ir import Input, Label, Target
from rulecraft.tables.cells.column import Cells, distinct, first

_LARGEST_EXACT = 2.0**53


def label_input(target: Target) -> Input:
    """The target, as an input to be read like any other."""
    if not target.classes:
        return Input(target.name, "number")
    if isinstance(target.classes[0], str):
        return Input(target.name, "text", tuple(map(str, target.classes)))
    return Input(target.name, "boolean" if isinstance(target.classes[0], bool) else "number")


def labels_of(typed: pa.ChunkedArray, cells: Cells, classes: tuple[Label, ...]) -> NDArray[Any]:
    if typed.type == pa.float64():
        numbers = np.asarray(typed, np.float64)
        return whole_labels(numbers, cells) if classes else numbers
    labels, codes = distinct(typed.cast(pa.string()) if typed.type == pa.date32() else typed)
    return np.array([*labels, None], object).take(codes)


def whole_labels(numbers: NDArray[np.float64], cells: Cells) -> NDArray[Any]:
    """Python integers, with None for missing."""
    missing = np.isnan(numbers)
    if (at := first(~missing & (np.isinf(numbers) | (numbers != np.floor(numbers))))) is not None:
        raise cells.fault(at, "is not a whole number, as the labels are.")
    values, codes = np.unique(np.where(missing, 0, numbers), return_inverse=True)
    labels = np.array([int(value) for value in values], object).take(codes)
    # Above 2**53 a double loses digits, so those labels are taken from the cell's text.
    for at in np.flatnonzero(np.abs(numbers) >= _LARGEST_EXACT).tolist():
        try:
            labels[at] = int(Decimal(cells.written(at)))
        except InvalidOperation:
            raise cells.fault(at, "is too large for a label, unless written plainly.") from None
    labels[missing] = None
    return labels
