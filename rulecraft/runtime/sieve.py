"""Scoring by sieving: for long lists of rules, in which a row would meet test after test.

Each node has one bit for each row of a block, set if the row gets there. Nodes are visited in
order, parents first. A split compares 64 rows with one vector instruction per cut, and hands its
bits on to its two children. So the cost follows the size of the graph, divided by 64, and not the
length of the paths.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64

from rulecraft.kernels import kernel
from rulecraft.kernels.intrinsics import read_cell
from rulecraft.kernels.pointers import operation
from rulecraft.kernels.vectors import I32
from rulecraft.runtime.cells import Cells
from rulecraft.trees import LEAF, Indices, Trees

_WORD = 64
_WORDS = 4
_BLOCK = _WORD * _WORDS
# Shorter paths are walked as quickly.
_SHORTEST_PATH = 16
# Roughly how many nodes, cuts or columns can be sieved in the time of one step of the longest path.
_WORK_PER_STEP = 12


class Sieve:
    def __init__(self, trees: Trees) -> None:
        indices = trees.feature, trees.left, trees.right, trees.cut_start, trees.cut_stop
        self._indices = [np.require(array, np.int32, ["C", "W"]) for array in indices]
        self._missing_left = np.require(trees.missing_left, np.bool_, ["C", "W"])
        self._cuts = np.require(trees.cuts, np.float64, ["C", "W"])

    @staticmethod
    def plan(trees: Trees, n_columns: int) -> "Sieve | None":
        """A sieve for a single graph whose features index the columns of `Cells`, if it pays."""
        n_nodes = len(trees.feature)
        if len(trees.roots) != 1 or n_nodes < _SHORTEST_PATH:
            return None
        depths = [0] * n_nodes
        splits = np.flatnonzero(trees.feature != LEAF)
        lefts, rights = trees.left[splits].tolist(), trees.right[splits].tolist()
        for node, left, right in zip(splits.tolist(), lefts, rights, strict=True):
            depths[left] = max(depths[left], depths[node] + 1)
            depths[right] = max(depths[right], depths[node] + 1)
        work, longest = n_nodes + len(trees.cuts) + n_columns * 4, max(depths)
        return Sieve(trees) if _SHORTEST_PATH <= longest >= work / _WORK_PER_STEP else None

    def find_leaves(self, cells: Cells, tree: int, leaves: Indices) -> None:
        """Write the row of values that each row reaches to `leaves`."""
        feature, left, right, cut_start, cut_stop = self._indices
        _sieve(
            feature, left, right, cut_start, cut_stop, self._missing_left, self._cuts,
            cells.addresses, cells.stride, cells.zero, cells.n_rows, leaves,
        )  # fmt: skip


def _word(*kinds: Any) -> Any:
    return types.uint64


def _nothing(*kinds: Any) -> Any:
    return types.void


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """A pointer to the 64 elements from `index` on."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(kind.dtype), _WORD)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _repeated(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, _WORD)(None), scalar, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, _WORD)(None))


@operation(_word)
def _above(context: Any, builder: Any, kinds: Any, array: Any, index: Any, cut: Any) -> Any:
    """A bit for each of the 64 doubles from `index` on that lies above the cut."""
    numbers = builder.load(_vector_at(context, builder, kinds[0], array, index), align=8)
    flags = builder.fcmp_ordered(">", numbers, _repeated(builder, cut))
    return builder.bitcast(flags, ir.IntType(_WORD))


@operation(_word)
def _missing(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    """A bit for each of the 64 doubles from `index` on that is NaN."""
    numbers = builder.load(_vector_at(context, builder, kinds[0], array, index), align=8)
    return builder.bitcast(builder.fcmp_unordered("uno", numbers, numbers), ir.IntType(_WORD))


@operation(_nothing)
def _fill_where(context: Any, builder: Any, kinds: Any, *given: Any) -> None:
    """`(array, index, bits, value)`: write the value to each of 64 elements whose bit is set."""
    array, index, bits, value = given
    place = _vector_at(context, builder, kinds[0], array, index)
    flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), _WORD))
    filled = builder.select(flags, _repeated(builder, value), builder.load(place, align=4))
    builder.store(filled, place, align=4)


@kernel
def _sieve(
    feature: Any, left: Any, right: Any, cut_start: Any, cut_stop: Any, missing_left: Any,
    cuts: Any, addresses: Any, stride: int, zero: Any, n_rows: int, leaves: Any,
) -> None:  # fmt: skip
    # (columns, rows of a block), flat. A vector that straddles two cache lines takes twice as long.
    spare = np.zeros(len(addresses) * _BLOCK + 8)
    values = spare[(-np.int64(spare.ctypes.data) % 64) // 8 :]
    reached = np.zeros(_BLOCK, np.int32)
    absent = np.zeros((len(addresses), _WORDS), np.uint64)
    arrived = np.zeros((len(feature), _WORDS), np.uint64)
    for first_row in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first_row)
        n_words = (size + _WORD - 1) // _WORD
        for column in range(len(addresses)):
            start, address = uint64(column * _BLOCK), addresses[column] + first_row * stride
            if stride == 8:  # A constant stride lets the copy use vectors.
                for row in range(size):
                    values[start + uint64(row)] = read_cell(zero, address + row * 8)
            else:
                for row in range(size):
                    values[start + uint64(row)] = read_cell(zero, address + row * stride)
            for word in range(n_words):
                absent[column, word] = _missing(values, column * _BLOCK + word * _WORD)
        for word in range(n_words):
            arrived[0, word] = ~uint64(0) >> uint64(max((word + 1) * _WORD - size, 0))
        for node in range(uint64(len(feature))):
            if not arrived[node, 0] | arrived[node, 1] | arrived[node, 2] | arrived[node, 3]:
                continue
            low, high, tested = uint64(left[node]), uint64(right[node]), uint64(feature[node])
            if feature[node] == LEAF:
                for word in range(uint64(_WORDS)):
                    _fill_where(reached, word * uint64(_WORD), arrived[node, word], left[node])
                    arrived[node, word] = 0
                continue
            first_cut, stop_cut = uint64(cut_start[node]), uint64(cut_stop[node])
            if_absent = uint64(0) if missing_left[node] else ~uint64(0)
            for word in range(uint64(_WORDS)):
                at = tested * uint64(_BLOCK) + word * uint64(_WORD)
                # A value goes right if an odd number of cuts lie below it.
                goes_right = absent[tested, word] & if_absent
                for cut in range(first_cut, stop_cut):
                    goes_right ^= _above(values, at, cuts[cut])
                rows = arrived[node, word]
                arrived[node, word] = 0
                arrived[low, word] |= rows & ~goes_right
                arrived[high, word] |= rows & goes_right
        for row in range(uint64(size)):
            leaves[uint64(first_row) + row] = reached[row]
