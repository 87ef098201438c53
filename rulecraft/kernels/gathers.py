"""Vectors whose lanes come from eight places in a table. None checks its index.

The places are the ids in the low halves of eight `words`, or eight `codes`, from `index` on.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types

from rulecraft.kernels.pointers import operation
from rulecraft.kernels.vectors import FLOATS, I32, I64, INTS, LANES, holding


def _by_id(builder: Any, table: Any, words: Any, index: Any) -> list[Any]:
    # Separate loads beat the processor's gather instruction.
    found = []
    for lane in range(LANES):
        word = builder.load(builder.gep(words, [builder.add(index, I64(lane))]))
        found.append(builder.load(builder.gep(table, [builder.and_(word, I64(2**32 - 1))])))
    return found


def _vector_of(builder: Any, values: Iterable[Any], element: Any = I64) -> Any:
    vector = ir.VectorType(element, LANES)(None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, I32(lane))
    return vector


@operation(lambda table, words, index: holding(table.dtype))
def look_up(context: Any, builder: Any, kinds: Any, table: Any, words: Any, index: Any) -> Any:
    """`table[id]` for the ids of eight words."""
    kind, element = holding(kinds[0].dtype), context.get_value_type(kinds[0].dtype)
    vector = _vector_of(builder, _by_id(builder, table, words, index), element)
    return vector if vector.type == kind.llvm else builder.zext(vector, kind.llvm)


@operation(lambda table, labels, words, index: INTS)
def look_up_labels(
    context: Any, builder: Any, kinds: Any, table: Any, labels: Any, words: Any, index: Any
) -> Any:
    """`table[labels[id]]` for the ids of eight words."""
    found = _by_id(builder, labels, words, index)
    return _vector_of(builder, (builder.load(builder.gep(table, [label])) for label in found))


@operation(lambda counters, labels, words, index: INTS)
def count_labels(
    context: Any, builder: Any, kinds: Any, counters: Any, labels: Any, words: Any, index: Any
) -> Any:
    """Add 1 to `counters[labels[id]]` for eight words in turn. Returns what each held before."""

    def count(label: Any) -> Any:
        counter = builder.gep(counters, [label])
        before = builder.load(counter)
        builder.store(builder.add(before, I64(1)), counter)
        return before

    return _vector_of(builder, map(count, _by_id(builder, labels, words, index)))


def _rows(builder: Any, table: Any, codes: Any, index: Any, stride: Any, size: int) -> list[Any]:
    """For each code, the `size` doubles from `table[code * stride]` on."""
    kind, rows = ir.VectorType(ir.DoubleType(), size).as_pointer(), []
    for lane in range(LANES):
        code = builder.zext(builder.load(builder.gep(codes, [builder.add(index, I64(lane))])), I64)
        place = builder.gep(table, [builder.mul(code, stride)])
        rows.append(builder.load(builder.bitcast(place, kind), align=8))
    return rows


def _picked(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))


def _sum_of_each(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        vectors = [
            builder.fadd(*(_picked(builder, *pair, range(odd, 2 * LANES, 2)) for odd in (0, 1)))
            for pair in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@operation(lambda table, codes, index: types.UniTuple(FLOATS, 2))
def look_up_pairs(context: Any, builder: Any, kinds: Any, *place: Any) -> Any:
    """`(table, codes, index)`: `table[2 * code]`, and `table[2 * code + 1]`."""
    table, codes, index = place
    parts = _rows(builder, table, codes, index, I64(2), 2)
    while len(parts) > 2:
        both = range(2 * parts[0].type.count)
        parts = [_picked(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    halves = [_picked(builder, parts[0], parts[1], range(odd, 2 * LANES, 2)) for odd in (0, 1)]
    return context.make_tuple(builder, types.UniTuple(FLOATS, 2), halves)


@operation(lambda table, codes, index, stride, other: FLOATS)
def row_products(context: Any, builder: Any, kinds: Any, *given: Any) -> Any:
    """`(table, codes, index, stride, other)`: the dot product of a vector with each code's row."""
    table, codes, index, stride, other = given
    rows = _rows(builder, table, codes, index, stride, LANES)
    return _sum_of_each(builder, [builder.fmul(row, other) for row in rows])


@operation(lambda table, codes, index, stride, total: types.UniTuple(FLOATS, 2))
def add_rows(context: Any, builder: Any, kinds: Any, *given: Any) -> Any:
    """`(table, codes, index, stride, total)`: add each code's row to a vector in turn.

    Returns the last total, and the sum of the total's squares after each row.
    """
    table, codes, index, stride, total = given
    squares = []
    for row in _rows(builder, table, codes, index, stride, LANES):
        total = builder.fadd(total, row)
        squares.append(builder.fmul(total, total))
    return context.make_tuple(
        builder, types.UniTuple(FLOATS, 2), [total, _sum_of_each(builder, squares)]
    )
