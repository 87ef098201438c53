"""How large a tree's gradients and hessians are, and so how to turn them into integers.

Sizes are gathered as integers too, so that they do not depend on how the rows are sharded.
"""

from typing import Any

from rulecraft.kernels import inlined
from rulecraft.kernels.intrinsics import bits_of, from_bits, ix
from rulecraft.learn.boosting.workspace import Limits

_STEPS = 2.0**30  # What a number of at most 1 is multiplied by to be summed.
_FLATTEST = 2.0**-200


@inlined
def measure_slopes(slopes: Any, start: int, stop: int, size: Any) -> None:
    steepest, hessians = 0, 0
    for row in range(start, stop):
        steepest = max(steepest, bits_of(abs(slopes[ix(2 * row)])))
        hessians += int(slopes[ix(2 * row + 1)] * _STEPS) + 1
    size.steepest, size.hessians = from_bits(steepest), hessians


@inlined
def set_scales(sizes: Any, limits: Limits, n_rows: int, state: Any) -> None:
    """Choose the highest powers of two by which no sum overflows its part of a cell."""
    state.steepest, hessians = _FLATTEST, 0
    for shard in range(len(sizes)):
        state.steepest = max(state.steepest, sizes[shard, state.output].steepest)
        hessians += sizes[shard, state.output].hessians
    state.gradient_scale = _power_below(2.0**62 / (n_rows * state.steepest))
    state.hessian_scale = _power_below((1 << (62 - limits.count_bits)) * _STEPS / hessians)
    state.l2 = limits.l2 * state.hessian_scale
    state.min_hessian = max(limits.min_hessian * state.hessian_scale, 1.0)


@inlined
def measure_squares(slopes: Any, start: int, stop: int, size: Any, steepest: float) -> None:
    squares, factor = 0, _STEPS / (steepest * steepest)
    for row in range(start, stop):
        squares += int(factor * slopes[ix(2 * row)] * slopes[ix(2 * row)])
    size.squares = squares


@inlined
def set_luck(sizes: Any, state: Any) -> None:
    """A random group of rows gains this much on average: squared gradients over hessians."""
    squares, hessians = 0, 0
    for shard in range(len(sizes)):
        squares += sizes[shard, state.output].squares
        hessians += sizes[shard, state.output].hessians
    steepest = state.steepest * state.gradient_scale
    state.luck = steepest * steepest * squares / (hessians * state.hessian_scale)


@inlined
def _power_below(number: float) -> float:
    return float(from_bits(bits_of(number) >> 52 << 52))
