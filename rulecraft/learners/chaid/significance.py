"""Logarithms of p-values and of Bonferroni multipliers.

On a large table p underflows to 0 and the multiplier overflows, so both stay logarithms.
"""

import math
from typing import Any

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import atomic_load
from rulecraft.trees import Floats

_PRECISION = 1e-14
_MOST_TERMS = 100_000
_TINY = 1e-300


@subkernel
def log_chi_square_tail(statistic: float, freedom: float) -> float:
    """The upper incomplete gamma function (Abramowitz and Stegun, 6.5.29 and 6.5.31)."""
    if not (statistic > 0.0 and freedom > 0.0):
        return 0.0
    a, x = freedom / 2, statistic / 2
    log_front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:
        term = series = 1 / a
        while term > series * _PRECISION:
            a += 1
            term *= x / a
            series += term
        return math.log1p(-math.exp(log_front) * series)
    fraction = upper = x + 1 - a
    lower = 0.0
    for n in range(1, _MOST_TERMS):
        upper, lower = _next_term(n * (a - n), x + 1 - a + 2 * n, upper, lower)
        fraction *= upper * lower
        if abs(upper * lower - 1) < _PRECISION:
            break
    return log_front - math.log(fraction)


@subkernel
def log_f_tail(statistic: float, between: float, within: float) -> float:
    """The incomplete beta function (26.5.8), given the two degrees of freedom."""
    if not (statistic > 0.0 and within > 0.0):
        return 0.0
    odds = statistic * between / within
    if odds == math.inf:
        return -math.inf
    a, b, x = within / 2, between / 2, 1 / (1 + odds)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    log_front = b * math.log(odds) - (a + b) * math.log1p(odds) - log_beta
    # The fraction converges quickly on one side of the mean only.
    mirrored = x > (a + 1) / (a + b + 2)
    if mirrored:
        a, b, x = b, a, odds / (1 + odds)
    fraction, upper, lower = 1.0, 1.0, 0.0
    for n in range(1, _MOST_TERMS):
        m = n // 2
        top = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        upper, lower = _next_term(top * x / ((a + n - 1) * (a + n)), 1.0, upper, lower)
        fraction *= upper * lower
        if n % 2 and abs(upper * lower - 1) < _PRECISION:
            break
    log_tail = log_front - math.log(a * fraction)
    return math.log1p(-math.exp(log_tail)) if mirrored else log_tail


@inlined
def _next_term(top: float, bottom: float, upper: float, lower: float) -> tuple[float, float]:
    """One step of Lentz's method. The continued fraction grows by the product of the results."""
    upper, lower = bottom + top / upper, bottom + top * lower
    return upper if upper != 0.0 else _TINY, 1 / (lower if lower != 0.0 else _TINY)


@subkernel
def log_multiplier(
    categories: int, groups: int, ordinal: bool, floating: bool, spare: Floats, stop: Any
) -> float:
    """The number of ways to merge this many categories into this many groups (Kass, 1980)."""
    if not ordinal:
        return _log_stirling(groups, spare[: categories - groups + 1], stop)
    neighbours = (
        math.lgamma(float(categories))
        - math.lgamma(float(groups))
        - math.lgamma(float(categories - groups + 1))
    )
    if not floating:
        return neighbours
    # C(c-2, r-2) + r C(c-2, r-1), written as a multiple of C(c-1, r-1).
    return neighbours + math.log((groups - 1 + groups * (categories - groups)) / (categories - 1))


@inlined
def _log_stirling(groups: int, ways: Floats, stop: Any) -> float:
    """Of the second kind. `ways[j]` is log S(r + j, r), for each r in turn up to `groups`."""
    for extra in range(len(ways)):
        ways[extra] = 0.0
    for size in range(2, groups + 1):
        if atomic_load(stop, 0):
            break
        for extra in range(1, len(ways)):
            joined, alone = ways[extra - 1] + math.log(size), ways[extra]
            ways[extra] = max(joined, alone) + math.log1p(math.exp(-abs(joined - alone)))
    return float(ways[-1])
