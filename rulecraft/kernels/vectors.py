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

# Whether `append` exists. numba keeps a cache for each set of processor features.
CAN_APPEND = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, element: Any) -> None:
        self.dtype = dtype
        self.llvm = ir.VectorType(element, LANES)
        super().__init__(f"Vector({dtype})")


_INTS = _VectorType(types.int64, _I64)
_FLOATS = _VectorType(types.float64, ir.DoubleType())
_MASK = _VectorType(types.boolean, ir.IntType(1))


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)


def _holding(scalar: Any) -> _VectorType:
    return _FLOATS if isinstance(scalar, types.Float) else _INTS


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    """The given lanes, where `LANES` stands for a zero."""
    return builder.shuffle_vector(vector, vector.type(None), ir.VectorType(_I32, LANES)(lanes))


def _widened(context: Any, builder: Any, value: Any, given: Any, kind: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    value = context.cast(builder, value, given, kind.dtype)
    return _shuffled(builder, builder.insert_element(kind.llvm(None), value, _I32(0)), [0] * LANES)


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
            compare = builder.fcmp_ordered if kind == _FLOATS else builder.icmp_signed
            return compare(instruction, a, b)
        return getattr(builder, "f" * (kind == _FLOATS) + instruction)(a, b)

    type_callable(function)(lambda context: result)
    lower_builtin(function, _VectorType, types.Any)(lower)


for _function, _instruction in (
    (operator.add, "add"), (operator.sub, "sub"), (operator.mul, "mul"), (operator.truediv, "div"),
    (operator.and_, "and_"), (operator.or_, "or_"), (operator.rshift, "ashr"),
    (operator.lt, "<"), (operator.gt, ">"), (operator.le, "<="), (operator.ge, ">="),
):  # fmt: skip
    _define_operator(_function, _instruction)


@operation(_holding)
def repeat(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    return _widened(context, builder, value, kinds[0], _holding(kinds[0]))


@operation(lambda: _INTS)
def lane_numbers(context: Any, builder: Any, kinds: Any) -> Any:
    return _INTS.llvm(list(range(LANES)))


@operation(lambda vector: _FLOATS)
def to_floats(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """Each lane's low 32 bits, as a double. Few machines can convert all 64 in vectors."""
    return builder.sitofp(builder.trunc(vector, ir.VectorType(_I32, LANES)), _FLOATS.llvm)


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


@operation(lambda vector: types.float64)
def highest(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    for step in (4, 2, 1):
        other = _shuffled(builder, vector, [lane ^ step for lane in range(LANES)])
        vector = builder.select(builder.fcmp_ordered(">", vector, other), vector, other)
    return builder.extract_element(vector, _I32(0))


@operation(lambda pointer, index: _holding(pointer.dtype))
def load(context: Any, builder: Any, kinds: Any, pointer: Any, index: Any) -> Any:
    vector = _holding(kinds[0].dtype).llvm
    return builder.load(_pointer_to(builder, pointer, index, vector), align=8)


@operation(lambda pointer, index, vector: types.void)
def store(context: Any, builder: Any, kinds: Any, pointer: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _pointer_to(builder, pointer, index, vector.type), align=8)


def _by_id(builder: Any, table: Any, words: Any, index: Any) -> list[Any]:
    # Separate loads beat the processor's gather instruction.
    found = []
    for lane in range(LANES):
        word = builder.load(builder.gep(words, [builder.add(index, _I64(lane))]))
        found.append(builder.load(builder.gep(table, [builder.and_(word, _I64(2**32 - 1))])))
    return found


@operation(lambda table, words, index: _holding(table.dtype))
def look_up(context: Any, builder: Any, kinds: Any, table: Any, words: Any, index: Any) -> Any:
    """`table[id]` for the ids of eight words."""
    kind = _holding(kinds[0].dtype)
    vector = ir.VectorType(context.get_value_type(kinds[0].dtype), LANES)(None)
    for lane, value in enumerate(_by_id(builder, table, words, index)):
        vector = builder.insert_element(vector, value, _I32(lane))
    return vector if vector.type == kind.llvm else builder.zext(vector, kind.llvm)


@operation(lambda table, labels, words, index: _INTS)
def look_up_labels(
    context: Any, builder: Any, kinds: Any, table: Any, labels: Any, words: Any, index: Any
) -> Any:
    """`table[labels[id]]` for the ids of eight words."""
    vector = _INTS.llvm(None)
    for lane, label in enumerate(_by_id(builder, labels, words, index)):
        vector = builder.insert_element(
            vector, builder.load(builder.gep(table, [label])), _I32(lane)
        )
    return vector


@operation(lambda counters, labels, words, index: _INTS)
def count_labels(
    context: Any, builder: Any, kinds: Any, counters: Any, labels: Any, words: Any, index: Any
) -> Any:
    """Add 1 to `counters[labels[id]]` for eight words in turn. Returns what each held before."""
    vector = _INTS.llvm(None)
    for lane, label in enumerate(_by_id(builder, labels, words, index)):
        counter = builder.gep(counters, [label])
        before = builder.load(counter)
        builder.store(builder.add(before, _I64(1)), counter)
        vector = builder.insert_element(vector, before, _I32(lane))
    return vector


@operation(lambda pointer, index, vector, mask: types.int64)
def append(
    context: Any, builder: Any, kinds: Any, pointer: Any, index: Any, vector: Any, mask: Any
) -> Any:
    """Store the chosen lanes side by side from `index` on, and return where they end."""
    # The instruction that does both at once is very slow on some processors.
    packed = _call(
        builder, "llvm.x86.avx512.mask.compress.v8i64", vector.type, vector, vector, mask
    )
    count = builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _I64))
    filled = builder.trunc(builder.sub(builder.shl(_I64(1), count), _I64(1)), ir.IntType(LANES))
    target = _pointer_to(builder, pointer, index, vector.type)
    arguments = packed, target, _I32(8), builder.bitcast(filled, mask.type)
    _call(builder, "llvm.masked.store.v8i64.p0", ir.VoidType(), *arguments)
    return builder.add(index, count)
