"""Eight numbers at a time, for loops that LLVM will not vectorise by itself.

Operators work lane by lane, and repeat a scalar on their right. LLVM lowers the vectors to what
the machine has, with the same results everywhere.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

from rulecraft.kernels.pointers import operation

LANES = 8
Vector = Any

# numba keeps a cache for each set of processor features.
FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
CAN_PACK = "+avx512f" in FEATURES  # Whether `packed` exists.

I32, I64 = ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, element: Any, lanes: int = LANES) -> None:
        self.dtype = dtype
        self.llvm = ir.VectorType(element, lanes)
        super().__init__(f"Vector({dtype}, {lanes})")


INTS = _VectorType(types.int64, I64)
FLOATS = _VectorType(types.float64, ir.DoubleType())
_MASK = _VectorType(types.boolean, ir.IntType(1))
_PAIR = _VectorType(types.int64, I64, 2)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)


def holding(scalar: Any) -> _VectorType:
    return FLOATS if isinstance(scalar, types.Float) else INTS


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    """The given lanes, where `LANES` stands for a zero."""
    return builder.shuffle_vector(vector, vector.type(None), ir.VectorType(I32, LANES)(lanes))


def _widened(context: Any, builder: Any, value: Any, given: Any, kind: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    value = context.cast(builder, value, given, kind.dtype)
    return _shuffled(builder, builder.insert_element(kind.llvm(None), value, I32(0)), [0] * LANES)


def _pointer_to(builder: Any, pointer: Any, index: Any, element: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), element.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _define_operator(function: Any, instruction: str) -> None:
    comparing = not instruction[0].isalpha()

    def result(a: Any, b: Any) -> Any:
        return (_MASK if comparing else a) if isinstance(a, _VectorType) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, other = signature.args
        a, b = arguments[0], _widened(context, builder, arguments[1], other, kind)
        if comparing:
            compare = builder.fcmp_ordered if kind == FLOATS else builder.icmp_signed
            return compare(instruction, a, b)
        return getattr(builder, f"f{instruction}" if kind == FLOATS else instruction)(a, b)

    type_callable(function)(lambda context: result)
    lower_builtin(function, _VectorType, types.Any)(lower)


for _function, _instruction in (
    (operator.add, "add"), (operator.sub, "sub"), (operator.mul, "mul"), (operator.truediv, "div"),
    (operator.and_, "and_"), (operator.or_, "or_"), (operator.rshift, "ashr"),
    (operator.lt, "<"), (operator.gt, ">"), (operator.le, "<="), (operator.ge, ">="),
):  # fmt: skip
    _define_operator(_function, _instruction)


@operation(holding)
def repeat(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return _widened(context, builder, value, kinds[0], holding(kinds[0]))


@operation(lambda: INTS)
def lane_numbers(context: Any, builder: Any, kinds: Any) -> Any:
    return INTS.llvm(list(range(LANES)))


@operation(lambda vector: FLOATS)
def to_floats(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """Each lane's low 32 bits, as a double. Few machines can convert all 64 in vectors."""
    return builder.sitofp(builder.trunc(vector, ir.VectorType(I32, LANES)), FLOATS.llvm)


@operation(lambda vector: INTS)
def to_bits(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """`intrinsics.bits_of`, for each lane."""
    return builder.bitcast(vector, INTS.llvm)


@operation(lambda mask, chosen, other: chosen)
def where(context: Any, builder: Any, kinds: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return builder.select(mask, chosen, _widened(context, builder, other, kinds[2], kinds[1]))


@operation(lambda vector: vector)
def running_sum(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    for step in (1, 2, 4):
        vector = builder.fadd(
            vector, _shuffled(builder, vector, [LANES] * step + list(range(LANES - step)))
        )
    return vector


@operation(lambda vector: vector)
def last_lane(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """The last lane, repeated."""
    return _shuffled(builder, vector, [LANES - 1] * LANES)


@operation(lambda vector: vector.dtype)
def highest(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    compare = builder.fcmp_ordered if kinds[0] == FLOATS else builder.icmp_signed
    for step in (4, 2, 1):
        other = _shuffled(builder, vector, [lane ^ step for lane in range(LANES)])
        vector = builder.select(compare(">", vector, other), vector, other)
    return builder.extract_element(vector, I32(0))


@operation(lambda pointer, index: holding(pointer.dtype))
def load(context: Any, builder: Any, kinds: Any, pointer: Any, index: Any) -> Any:
    vector = holding(kinds[0].dtype).llvm
    return builder.load(_pointer_to(builder, pointer, index, vector), align=8)


@operation(lambda pointer, index, vector: types.void)
def store(context: Any, builder: Any, kinds: Any, pointer: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _pointer_to(builder, pointer, index, vector.type), align=8)


@operation(lambda array: types.CPointer(_PAIR))
def as_pairs(context: Any, builder: Any, kinds: Any, array: Any) -> Any:
    """Aligned records of 16 bytes, as values that one instruction copies."""
    data = context.make_array(kinds[0])(context, builder, array).data
    return builder.bitcast(data, _PAIR.llvm.as_pointer())


@operation(lambda mask: types.int64)
def count_lanes(context: Any, builder: Any, kinds: Any, mask: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), I64))


@operation(lambda vector, mask: vector)
def packed(context: Any, builder: Any, kinds: Any, vector: Any, mask: Any) -> Any:
    """The chosen lanes, side by side from the first on."""
    return _call(builder, "llvm.x86.avx512.mask.compress.v8i64", vector.type, vector, vector, mask)


@operation(lambda pointer, index, vector, mask: types.void)
def store_where(
    context: Any, builder: Any, kinds: Any, pointer: Any, index: Any, vector: Any, mask: Any
) -> None:
    target = _pointer_to(builder, pointer, index, vector.type)
    _call(builder, "llvm.masked.store.v8i64.p0", ir.VoidType(), vector, target, I32(8), mask)
