"""Shortening thresholds as far as some data allows."""

import math
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np

from rulecraft.errors import DataError
from rulecraft.frames.encoding import encode_columns
from rulecraft.trees import LEAF, Floats, TreeModel

_EXACT = Context(prec=40)


def round_thresholds(model: TreeModel, data: Any) -> TreeModel:
    """Give each threshold the shortest decimal that leaves every row of the data on its side."""
    trees = model.trees
    lengths = np.where(trees.feature == LEAF, 0, trees.cut_stop - trees.cut_start)
    stops = np.cumsum(lengths)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    cuts = trees.cuts[np.arange(len(owners)) + (trees.cut_start - (stops - lengths))[owners]]
    # Two cuts that touch enclose one value, such as a numeric category, and are no threshold.
    touching = (owners[1:] == owners[:-1]) & (np.nextafter(cuts[:-1], np.inf) == cuts[1:])
    movable = np.isfinite(cuts)
    movable[1:] &= ~touching
    movable[:-1] &= ~touching
    features = trees.feature[owners]
    tested = [at for at in np.unique(features).tolist() if model.inputs[at].type == "number"]
    table = encode_columns(data, model.inputs, [model.inputs[at].name for at in tested])
    if table.n_rows == 0:
        raise DataError("The data to round to has no rows.")
    for at in tested:
        chosen = movable & (features == at)
        cuts[chosen] = _shortened(cuts[chosen], table.columns[model.inputs[at].name])
    rounded = replace(
        trees,
        cuts=cuts[np.lexsort((cuts, owners))],
        cut_start=(stops - lengths).astype(np.int32),
        cut_stop=stops.astype(np.int32),
    )
    note = (
        f"Thresholds were rounded to {table.n_rows:,} rows, which are decided as by the model.\n"
        "A value between theirs may be decided differently."
    )
    return replace(model, trees=rounded, notes=(*model.notes, note))


def _shortened(cuts: Floats, column: Any) -> Floats:
    values = np.unique(column[~np.isnan(column)]).astype(np.float64)
    if not len(values):
        return cuts
    distinct, which = np.unique(cuts, return_inverse=True)
    places = np.searchsorted(values, distinct, side="right")
    edges = np.r_[-np.inf, values, np.inf]
    gaps = zip(distinct.tolist(), edges[places].tolist(), edges[places + 1].tolist(), strict=True)
    return np.array([_shortest(*gap) for gap in gaps], np.float64)[which]


def _shortest(cut: float, low: float, high: float) -> float:
    """Of the shortest decimals from `low` to `high`, the nearest. `high` serves as `x < high`."""
    exact = Decimal(repr(cut))
    for exponent in range(max(exact.adjusted(), 0), exact.adjusted() - 17, -1):
        unit = Decimal((0, (1,), exponent))
        ends = (float(exact.quantize(unit, way, _EXACT)) for way in (ROUND_FLOOR, ROUND_CEILING))
        fitting = [end for end in ends if low <= end <= high and math.isfinite(end)]
        if fitting:
            best = min(fitting, key=lambda end: abs(end - cut)) + 0.0
            return best if best < high else math.nextafter(best, -math.inf)
    return cut
