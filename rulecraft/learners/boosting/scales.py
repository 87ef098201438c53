"""How large a tree's gradients and hessians are, and so how to turn them into integers.

Magnitudes are gathered as integers too, so that they do not depend on how the rows are sharded.
"""

from typing import Any

from rulecraft.kernels import inlined
from rulecraft.kernels.intrinsics import bits_of, from_bits, ix
from rulecraft.learners.boosting.workspace import Limits

_STEPS = 2.0**30  # What a number of at most 1 is multiplied by to be summed.
_SMALLEST_GRADIENT = 2.0**-200


@inlined
def measure_derivatives(derivatives: Any, start: int, stop: int, size: Any) -> None:
    max_gradient, hessians = 0, 0
    for row in range(start, stop):
        max_gradient = max(max_gradient, bits_of(abs(derivatives[ix(2 * row)])))
        hessians += int(derivatives[ix(2 * row + 1)] * _STEPS) + 1
    size.max_gradient, size.hessians = from_bits(max_gradient), hessians


@inlined
def set_scales(magnitudes: Any, limits: Limits, n_rows: int, state: Any) -> None:
    """Choose the highest powers of two by which no sum overflows its part of a cell."""
    state.max_gradient, hessians = _SMALLEST_GRADIENT, 0
    for shard in range(len(magnitudes)):
        state.max_gradient = max(state.max_gradient, magnitudes[shard, state.output].max_gradient)
        hessians += magnitudes[shard, state.output].hessians
    state.gradient_scale = _power_below(2.0**62 / (n_rows * state.max_gradient))
    state.hessian_scale = _power_below((1 << (62 - limits.count_bits)) * _STEPS / hessians)
    state.l2 = limits.l2 * state.hessian_scale
    state.min_hessian = max(limits.min_hessian * state.hessian_scale, 1.0)


@inlined
def measure_squares(
    derivatives: Any, start: int, stop: int, size: Any, max_gradient: float
) -> None:
    squares, factor = 0, _STEPS / (max_gradient * max_gradient)
    for row in range(start, stop):
        squares += int(factor * derivatives[ix(2 * row)] * derivatives[ix(2 * row)])
    size.squares = squares


@inlined
def set_chance_gain(magnitudes: Any, state: Any) -> None:
    """A random group of rows gains this much on average: squared gradients over hessians."""
    squares, hessians = 0, 0
    for shard in range(len(magnitudes)):
        squares += magnitudes[shard, state.output].squares
        hessians += magnitudes[shard, state.output].hessians
    max_gradient = state.max_gradient * state.gradient_scale
    state.chance_gain = max_gradient * max_gradient * squares / (hessians * state.hessian_scale)


@inlined
def _power_below(number: float) -> float:
    return float(from_bits(bits_of(number) >> 52 << 52))
