"""The gradients and hessians of the three losses, over one shard's rows."""

import math

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import bits_of, from_bits, ix
from rulecraft.learners.boosting.scales import measure_derivatives
from rulecraft.learners.boosting.workspace import SOFTMAX_ROWS, Rows, Shards
from rulecraft.trees import Floats

_LOG_2 = math.log(2.0)
_ROUNDER = 1.5 * 2.0**52  # Adding this leaves a number's nearest integer in the lowest bits.
_TAYLOR = tuple(1 / math.factorial(power) for power in range(7, -1, -1))


@inlined
def _exp(x: float) -> float:
    """e ** x for x <= 0, to 8 digits. Unlike libm's, it vectorises, and is the same everywhere.

    It never goes so low that single precision would need slow subnormal numbers.
    """
    x = x if x > -60.0 else -60.0
    rounded = x * (1 / _LOG_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * _LOG_2
    power = 0.0
    for coefficient in _TAYLOR:
        power = power * rest + coefficient
    return float(from_bits(bits_of(power) + (bits_of(rounded) << 52)))


@subkernel
def update_derivatives(rows: Rows, shards: Shards, shard: int, n_classes: int) -> None:
    """From the scores, work out the derivatives, their magnitudes and the monitored losses."""
    start, stop = shards.starts[shard, 0], shards.starts[shard + 1, 0]
    if n_classes == 0:
        _squared_error(rows, start, stop)
    elif n_classes == 2:
        _logistic(rows, start, stop)
    else:
        for first in range(start, stop, SOFTMAX_ROWS):
            _softmax(rows, first, min(SOFTMAX_ROWS, stop - first), shards.scratch[shard])
    for output in range(len(rows.derivatives)):
        measure_derivatives(rows.derivatives[output], start, stop, shards.magnitudes[shard, output])
    for index in range(shards.starts[shard, 1], shards.starts[shard + 1, 1]):
        row = rows.monitored[ix(index)]
        rows.losses[ix(index)] = rows.weights[ix(row)] * _loss(rows, row, n_classes)


@inlined
def _squared_error(rows: Rows, start: int, stop: int) -> None:
    scores, derivatives = rows.scores[0], rows.derivatives[0]
    for row in range(start, stop):
        weight = rows.weights[ix(row)]
        derivatives[ix(2 * row)] = weight * (scores[ix(row)] - rows.y[ix(row)])
        derivatives[ix(2 * row + 1)] = weight


@inlined
def _logistic(rows: Rows, start: int, stop: int) -> None:
    scores, derivatives = rows.scores[0], rows.derivatives[0]
    for row in range(start, stop):
        score, y, weight = scores[ix(row)], rows.y[ix(row)], rows.weights[ix(row)]
        odds = _exp(-abs(score))
        lesser = odds / (1.0 + odds)
        derivatives[ix(2 * row)] = weight * ((1.0 - y) - lesser if score > 0.0 else lesser - y)
        derivatives[ix(2 * row + 1)] = weight * lesser * (1.0 - lesser)


@inlined
def _softmax(rows: Rows, first: int, size: int, scratch: Floats) -> None:
    n_classes = len(rows.scores)
    highest, total = scratch[n_classes], scratch[n_classes + 1]
    for at in range(size):
        highest[ix(at)], total[ix(at)] = -math.inf, 0.0
    for label in range(n_classes):
        scores = rows.scores[label]
        for at in range(size):
            score = scores[ix(first + at)]
            highest[ix(at)] = score if score > highest[ix(at)] else highest[ix(at)]
    for label in range(n_classes):
        scores, powers = rows.scores[label], scratch[label]
        for at in range(size):
            power = powers[ix(at)] = _exp(scores[ix(first + at)] - highest[ix(at)])
            total[ix(at)] += power
    for label in range(n_classes):
        derivatives, powers = rows.derivatives[label], scratch[label]
        for at in range(size):
            row, share = first + at, powers[ix(at)] / total[ix(at)]
            weight = rows.weights[ix(row)]
            derivatives[ix(2 * row)] = weight * (share - (1.0 if rows.y[ix(row)] == label else 0.0))
            derivatives[ix(2 * row + 1)] = weight * share * (1.0 - share)


@inlined
def _loss(rows: Rows, row: int, n_classes: int) -> float:
    score: float = rows.scores[0, ix(row)]
    y: float = rows.y[ix(row)]
    if n_classes == 0:
        return (score - y) * (score - y) / 2
    if n_classes == 2:
        return math.log(1.0 + _exp(-abs(score))) + max(score, 0.0) - y * score
    for label in range(1, n_classes):
        score = max(score, rows.scores[ix(label), ix(row)])
    total = 0.0
    for label in range(n_classes):
        total += _exp(rows.scores[ix(label), ix(row)] - score)
    return math.log(total) + score - float(rows.scores[ix(int(y)), ix(row)])
