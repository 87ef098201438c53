"""Machine operations that kernels need and numba does not offer.

All are plain LLVM, so they compile for any processor. None checks its index.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from rulecraft.kernels.pointers import operation
from rulecraft.kernels.vectors import FEATURES, I32

# An unsigned index spares numba's test for a negative one, which keeps loops from vectorising.
ix: Any = np.uintp
# numba compiles a function anew for each constant or narrow integer that it is given. This makes a
# plain 64-bit variable of either.
variable: Any = np.int64

CAN_LIST_BYTES = "+avx512vbmi2" in FEATURES  # Whether `list_bytes` exists.


def _nothing(*kinds: Any) -> Any:
    return types.void


def _integer(*kinds: Any) -> Any:
    return types.int64


def _double(*kinds: Any) -> Any:
    return types.float64


def _element(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    """Where `array[index]` lies. `kinds` begins with the types of these two."""
    offset = context.cast(builder, index, kinds[1], types.intp)
    return builder.gep(context.make_array(kinds[0])(context, builder, array).data, [offset])


@operation(_nothing)
def add_pair(context: Any, builder: Any, kinds: Any, array: Any, index: Any, *two: Any) -> None:
    """Add to `array[index]` and `array[index + 1]` with one vector instruction."""
    dtype = kinds[0].dtype
    vector = ir.VectorType(context.get_value_type(dtype), 2)
    pair = ir.Constant(vector, None)
    for lane, addend in enumerate(two):
        value = context.cast(builder, addend, kinds[2 + lane], dtype)
        pair = builder.insert_element(pair, value, I32(lane))
    add = builder.fadd if isinstance(dtype, types.Float) else builder.add
    at = builder.bitcast(_element(context, builder, kinds, array, index), vector.as_pointer())
    builder.store(add(builder.load(at, align=8), pair), at, align=8)


@operation(_integer)
def take_flags(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    """Clear the 64 bytes from `index` on, and return a bit for each that was set."""
    vector = ir.VectorType(ir.IntType(8), 64)
    at = builder.bitcast(_element(context, builder, kinds, array, index), vector.as_pointer())
    clear = ir.Constant(vector, None)
    flags = builder.icmp_unsigned("!=", builder.load(at, align=1), clear)
    builder.store(clear, at, align=1)
    return builder.bitcast(flags, ir.IntType(64))


@operation(_integer)
def list_bytes(context: Any, builder: Any, kinds: Any, *given: Any) -> Any:
    """`(array, index, flags, first)`: list `first + bit` for each of the 64 flags that is set.

    Returns where the list ends. Up to 64 bytes from `index` on are overwritten.
    """
    array, index, flags, first = given
    byte = ir.IntType(8)
    vector = ir.VectorType(byte, 64)
    start = builder.insert_element(vector(None), builder.trunc(first, byte), I32(0))
    start = builder.shuffle_vector(start, start, ir.VectorType(I32, 64)(None))
    numbers, mask = builder.add(start, vector(list(range(64)))), ir.VectorType(ir.IntType(1), 64)
    compress = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(vector, [vector, vector, mask]),
        "llvm.x86.avx512.mask.compress.v64i8",
    )
    listed = builder.call(compress, [numbers, start, builder.bitcast(flags, mask)])
    at = builder.bitcast(_element(context, builder, kinds, array, index), vector.as_pointer())
    builder.store(listed, at, align=1)
    return builder.add(index, builder.ctpop(flags))


@operation(_nothing)
def prefetch(context: Any, builder: Any, kinds: Any, *place: Any) -> None:
    """Start to bring `(array, index)`, or a bare address, into the cache. It need not be valid."""
    if len(place) == 1:
        at = builder.inttoptr(place[0], cgutils.voidptr_t)
    else:
        at = builder.bitcast(_element(context, builder, kinds, *place), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [at, I32(0), I32(3), I32(1)])  # Read, keep close, data.


@operation(_double)
def read_cell(context: Any, builder: Any, kinds: Any, like: Any, address: Any) -> Any:
    """The number at a bare address, which has the type of `like`, as a double."""
    pointer = builder.inttoptr(address, like.type.as_pointer())
    return context.cast(builder, builder.load(pointer, align=1), kinds[0], types.float64)


@operation(_integer)
def bits_of(context: Any, builder: Any, kinds: Any, number: Any) -> Any:
    """A double's bits as an integer. For numbers from 0 up, both have the same order."""
    return builder.bitcast(context.cast(builder, number, kinds[0], types.float64), ir.IntType(64))


@operation(_double)
def from_bits(context: Any, builder: Any, kinds: Any, bits: Any) -> Any:
    """The inverse of `bits_of`."""
    return builder.bitcast(context.cast(builder, bits, kinds[0], types.int64), ir.DoubleType())


@operation(_integer)
def atomic_load(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    """Read an int64, and see all that its writer wrote before it."""
    return builder.load_atomic(_element(context, builder, kinds, array, index), "acquire", 8)


def _atomic_update(operator: str) -> Callable[..., Any]:
    def update(context: Any, builder: Any, kinds: Any, array: Any, index: Any, value: Any) -> Any:
        at = _element(context, builder, kinds, array, index)
        operand = context.cast(builder, value, kinds[2], types.int64)
        return builder.atomic_rmw(operator, at, operand, "acq_rel")

    return operation(_integer)(update)


# Each changes an int64 in one step, and returns what it held before.
atomic_swap = _atomic_update("xchg")
atomic_add = _atomic_update("add")


@operation(_nothing)
def yield_core(context: Any, builder: Any, kinds: Any) -> None:
    """Let another thread run here, if one is waiting."""
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
    kind = ir.FunctionType(I32, [])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])


@operation(lambda array: types.boolean)
def holds_bytes(context: Any, builder: Any, kinds: Any, array: Any) -> Any:
    """Whether `array.itemsize` is 1, as a constant that the optimiser can see."""
    return context.get_constant(types.boolean, kinds[0].dtype.bitwidth == 8)
