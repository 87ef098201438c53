"""Bare pointers for the kernels. None checks its index.

Indexing a pointer has no test for negative indices, and passing one takes a register where an
array takes seven. That makes small nodes cheaper and the kernels much quicker to compile.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Pointer = Any


def operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Define a function for kernels from `generate(context, builder, argument_types, *values)`.

    `result` maps the arguments' types to the type returned.
    """

    def define(generate: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            return generate(context, builder, tuple(signature.args[0]), *values)

        def typing(context: Any, *kinds: Any) -> Any:
            return result(*kinds)(types.StarArgTuple.from_types(kinds)), lower

        compiled: Callable[..., Any] = intrinsic(typing)
        return compiled

    return define


def _pointer_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.NamedTuple([_pointer_type(field) for field in kind], kind.instance_class)
    plain = isinstance(kind, types.Array) and not isinstance(kind.dtype, types.Record)
    return types.CPointer(kind.dtype) if plain else kind


def _pointer_value(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        converted = [_pointer_value(context, builder, *field) for field in fields]
        return context.make_tuple(builder, _pointer_type(kind), converted)
    if _pointer_type(kind) == kind:
        return value
    return context.make_array(kind)(context, builder, value).data


@operation(_pointer_type)
def as_pointers(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """A named tuple with a pointer in place of each contiguous array of numbers."""
    return _pointer_value(context, builder, kinds[0], value)


@operation(lambda array, offset: types.CPointer(array.dtype))
def address(context: Any, builder: Any, kinds: Any, array: Any, offset: Any) -> Any:
    """A pointer to `array[offset]`, for a pointer or a contiguous array."""
    return builder.gep(_pointer_value(context, builder, kinds[0], array), [offset])


@operation(lambda pointer: types.CPointer(types.float64))
def as_floats(context: Any, builder: Any, kinds: Any, pointer: Any) -> Any:
    """The same memory, as doubles."""
    return builder.bitcast(pointer, context.get_value_type(types.CPointer(types.float64)))
