"""Machine operations that the ensembles' kernels need and numba does not offer.

All are plain LLVM, so they compile for any processor. None checks its index.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

# An unsigned index spares numba's test for a negative one, which keeps loops from vectorising.
ix: Any = np.uintp
# numba compiles a function anew for each constant that it is given. This hides the constant.
variable: Any = np.int64

# The doubles that `absorb_lanes` takes at once.
LANES = 8

_INT32 = ir.IntType(32)


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(define)
    return compiled


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where `array[index]` lies, these being the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@_operation
def add_pair(typing: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add to `array[index]` and `array[index + 1]` with one vector instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(arguments[2].type, 2)
        pair = ir.Constant(vector, None)
        for lane in range(2):
            pair = builder.insert_element(pair, arguments[2 + lane], _INT32(lane))
        add = builder.fadd if isinstance(array.dtype, types.Float) else builder.add
        at = builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())
        builder.store(add(builder.load(at, align=8), pair), at, align=8)

    return types.void(array, types.intp, array.dtype, array.dtype), generate


@_operation
def absorb_lanes(typing: Any, totals: Any, index: Any, addends: Any, start: Any) -> Any:
    """Add `LANES` of the addends to as many totals, and return the sum of those totals' squares."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), LANES).as_pointer()
        target, source = (
            builder.bitcast(_address(context, builder, signature, arguments[at:]), vector)
            for at in (0, 2)
        )
        sums = builder.fadd(builder.load(target, align=8), builder.load(source, align=8))
        builder.store(sums, target, align=8)
        squares, half = builder.fmul(sums, sums), LANES // 2
        while half:
            swap = ir.Constant(ir.VectorType(_INT32, LANES), [at ^ half for at in range(LANES)])
            squares = builder.fadd(squares, builder.shuffle_vector(squares, squares, swap))
            half //= 2
        return builder.extract_element(squares, _INT32(0))

    return types.float64(totals, types.intp, totals, types.intp), generate


@_operation
def take_flags(typing: Any, array: Any, index: Any) -> Any:
    """Clear the 64 bytes from `index` on, and return a bit for each that was set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        at = builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())
        clear = ir.Constant(vector, None)
        flags = builder.icmp_unsigned("!=", builder.load(at, align=1), clear)
        builder.store(clear, at, align=1)
        return builder.bitcast(flags, ir.IntType(64))

    return types.int64(array, types.intp), generate


@_operation
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        at = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        builder.call(function, [at, _INT32(0), _INT32(3), _INT32(1)])  # Read, keep close, data.

    return types.void(array, types.intp), generate


@_operation
def bits_of(typing: Any, number: Any) -> Any:
    """A double's bits as an integer. For numbers from 0 up, both have the same order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(64))

    return types.int64(types.float64), generate


@_operation
def from_bits(typing: Any, bits: Any) -> Any:
    """The inverse of `bits_of`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate


@_operation
def atomic_load(typing: Any, array: Any, index: Any) -> Any:
    """Read an int64, and see all that its writer wrote before it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _address(context, builder, signature, arguments)
        return builder.load_atomic(at, "acquire", 8)

    return types.int64(array, types.intp), generate


def _atomic_update(operator: str) -> Callable[..., Any]:
    def update(typing: Any, array: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            at = _address(context, builder, signature, arguments)
            return builder.atomic_rmw(operator, at, arguments[2], "acq_rel")

        return types.int64(array, types.intp, types.int64), generate

    return _operation(update)


# Each changes an int64 in one step, and returns what it held before.
atomic_swap = _atomic_update("xchg")
atomic_add = _atomic_update("add")


@_operation
def yield_core(typing: Any) -> Any:
    """Let another thread run here, if one is waiting."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        kind = ir.FunctionType(_INT32, [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), generate


@_operation
def holds_bytes(typing: Any, array: Any) -> Any:
    """Whether `array.itemsize` is 1, as a constant that the optimiser can see."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.boolean, array.dtype.bitwidth == 8)

    return types.boolean(array), generate


def aligned_zeros(size: int, dtype: type) -> NDArray[Any]:
    """Zeros of 8 bytes each that start on a cache line, so that no vector straddles two."""
    array: NDArray[Any] = np.zeros(size + 7, dtype)
    return array[-array.ctypes.data // 8 % 8 :][:size]
