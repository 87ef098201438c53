"""The population stability index (PSI), and the bins that it is measured on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulecraft.evidence.distribution import Distribution, Floats, aligned
from rulecraft.evidence.significance import homogeneity_p_value
from rulecraft.ir.spelling import spell_number

_BINS = 10
# The chi-squared test holds where each bin should get at least this many rows of either table.
_FEWEST_EXPECTED = 5
# What an empty bin counts as, so that the index stays finite.
_HALF_ROW = 0.5


class Bins(NamedTuple):
    """The rows of two tables in the same bins."""

    names: Sequence[str]
    before: Sequence[float]
    now: Sequence[float]


class Stability(NamedTuple):
    psi: float
    p_value: float
    # The bin that moved most, with its share of the rows before and now.
    moved: str
    before: float
    now: float


def stability(bins: Bins) -> Stability | None:
    """None if either table has no rows."""
    counts = np.array([bins.before, bins.now], np.float64)
    totals = counts.sum(axis=1, keepdims=True)
    if not totals.all():
        return None
    # In the order of their names, so that which bins are joined depends on neither table alone.
    pooled = _pooled(counts[:, sorted(range(len(bins.names)), key=bins.names.__getitem__)])
    before, now = np.where(pooled > 0, pooled, _HALF_ROW) / totals
    psi = float(((now - before) * np.log(now / before)).sum())
    shares = counts / totals
    at = int(np.abs(shares[1] - shares[0]).argmax())
    return Stability(psi, homogeneity_p_value(pooled), bins.names[at], *shares[:, at].tolist())


def _pooled(counts: Floats) -> Floats:
    """The smallest bins are joined, until each is large enough for its share to mean something."""
    sizes, totals = counts.sum(axis=0), counts.sum(axis=1)
    least = _FEWEST_EXPECTED * totals.sum() / totals.min()
    order = np.argsort(sizes, kind="stable")
    pools, filled = np.zeros(len(sizes), np.intp), 0.0
    for place, size in enumerate(sizes[order].tolist()):
        if filled >= least:
            pools[place], filled = 1, 0.0
        filled += size
    pools = np.cumsum(pools)
    return np.array([np.bincount(pools, table[order]) for table in counts])


def number_bins(before: Distribution, now: Distribution) -> Bins:
    """Tenths of the baseline. A value that fills a tenth by itself, as 0 often does, is a bin of
    its own, and the other values share the bins that remain."""
    before, now = aligned(before, now)
    is_heavy = before.weights >= before.total / _BINS
    heavy = before.values[is_heavy]
    edges = [heavy, np.nextafter(heavy, -math.inf)]
    if not is_heavy.all():
        rest = Distribution(before.values[~is_heavy], before.weights[~is_heavy])
        count = max(_BINS - len(heavy), 2)
        edges.append(rest.quantiles(np.arange(1, count) / count))
    tops = np.unique(np.concatenate([*edges, [math.inf]]))
    spans = zip([None, *tops[:-1].tolist()], tops.tolist(), strict=True)
    names = [_span_name(above, upto, set(heavy.tolist())) for above, upto in spans]
    return Bins(names, *(np.diff(side.up_to(tops), prepend=0.0).tolist() for side in (before, now)))


def _span_name(above: float | None, upto: float, heavy: set[float]) -> str:
    if upto in heavy:
        return _short(upto)
    following = math.nextafter(upto, math.inf)
    parts = [] if above is None else [f"above {_short(above)}"]
    if following in heavy:
        parts.append(f"below {_short(following)}")
    elif upto < math.inf:
        parts.append(f"up to {_short(upto)}")
    return " and ".join(parts) or "any value"


def _short(number: float) -> str:
    return spell_number(float(f"{number:.5g}"))
