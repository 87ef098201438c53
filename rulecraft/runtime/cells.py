"""A table as kernels read it: in place, through the address of each column.

Addresses let one compiled kernel serve row-major arrays, column-major ones and frames whose
columns lie anywhere, and spare a tree from copying the many cells that it never looks at.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rulecraft.frames.arrays import Column
from rulecraft.frames.encoding import Recoded

# A model that tests nothing still gets a column, since a leaf reads one.
_NO_COLUMN = np.zeros(1)
# Up to here, copying the columns is cheaper than asking for their addresses.
_FEW_ROWS = 256


class Cells(NamedTuple):
    """The value in column `c` and row `r` lies at `addresses[c] + r * stride`."""

    n_rows: int
    addresses: NDArray[np.int64]
    stride: int
    zero: np.floating[Any]  # Tells a kernel the cells' type.
    source: Column | Sequence[Column]  # A matrix or columns. Holding them keeps addresses valid.
    positions: NDArray[np.int64] | None = None  # Of the columns, in a matrix.

    @staticmethod
    def of_matrix(matrix: Column, positions: NDArray[np.int64]) -> "Cells":
        """Chosen columns of a 2-D array of float64 or float32."""
        if not len(positions):
            return Cells.of_columns([], len(matrix))
        row_stride, column_stride = matrix.strides
        addresses = positions * column_stride + matrix.ctypes.data
        return Cells(len(matrix), addresses, row_stride, matrix.dtype.type(), matrix, positions)

    @staticmethod
    def of_columns(columns: Sequence[Column], n_rows: int) -> "Cells":
        """The columns as they lie, or contiguous ones if they differ in type or stride."""
        if not columns:
            return Cells(n_rows, np.array([_NO_COLUMN.ctypes.data]), 0, np.float64(), ())
        if n_rows <= _FEW_ROWS:
            return Cells.of_matrix(np.array(columns, np.float64).T, np.arange(len(columns)))
        if not _are_alike(columns):
            dtype = np.result_type(*{column.dtype for column in columns})
            columns = [np.ascontiguousarray(column, dtype) for column in columns]
        addresses = np.array([column.ctypes.data for column in columns], np.int64)
        return Cells(n_rows, addresses, columns[0].strides[0], columns[0].dtype.type(), columns)

    @property
    def width(self) -> int:
        return len(self.addresses)

    def between(self, start: int, stop: int) -> "Cells":
        """Some rows for a kernel to read. They cannot be taken from in turn."""
        return self._replace(n_rows=stop - start, addresses=self.addresses + start * self.stride)

    def take(self, rows: NDArray[np.intp]) -> "Cells":
        if isinstance(self.source, np.ndarray):
            chosen = self.source[np.ix_(rows, np.asarray(self.positions))]
            return Cells.of_matrix(chosen, np.arange(chosen.shape[1]))
        return Cells.of_columns([column[rows] for column in self.source], len(rows))


class UnlikeColumns(NamedTuple):
    """Columns that must be copied or encoded. Each thread does that for the rows at hand."""

    n_rows: int
    columns: Sequence[Column | Recoded]

    @property
    def width(self) -> int:
        return len(self.columns)

    def between(self, start: int, stop: int) -> Cells:
        return Cells.of_columns([column[start:stop] for column in self.columns], stop - start)

    def take(self, rows: NDArray[np.intp]) -> Cells:
        return Cells.of_columns([column[rows] for column in self.columns], len(rows))


class Table(Protocol):
    """Rows whose cells can be had a chunk at a time."""

    @property
    def n_rows(self) -> int: ...

    @property
    def width(self) -> int: ...

    def between(self, start: int, stop: int) -> Cells: ...

    def take(self, rows: NDArray[np.intp]) -> Cells: ...


def table_of(columns: Sequence[Column | Recoded], n_rows: int) -> Table:
    arrays = [column for column in columns if isinstance(column, np.ndarray)]
    if len(arrays) == len(columns) and (n_rows <= _FEW_ROWS or _are_alike(arrays)):
        return Cells.of_columns(arrays, n_rows)
    return UnlikeColumns(n_rows, columns)


def _are_alike(columns: Sequence[Column]) -> bool:
    return len({(column.dtype, column.strides[0]) for column in columns}) < 2
