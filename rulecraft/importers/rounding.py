"""Shortening thresholds as far as some data allows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np

from rulecraft.errors import DataError
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import encode_columns
from rulecraft.ir import Input
from rulecraft.trees import LEAF, Floats, TreeModel, float32_gap

_EXACT = Context(prec=40)


class Rounding:
    """Gives each threshold the shortest decimal that leaves every row of the data on its side.

    That holds for each value's rounding to float32 too, as a REAL column would store it.
    """

    def __init__(self, data: Any) -> None:
        self._data = data
        self._values: dict[str, Floats] = {}
        n_rows = open_container(data).n_rows
        if n_rows == 0:
            raise DataError("The data to round to has no rows.")
        self.notes = (
            f"Thresholds were rounded to {n_rows:,} rows, which are decided as by the model.",
            "A value between theirs may be decided differently.",
        )

    def shortened(self, model: TreeModel, columns: Sequence[Input]) -> TreeModel:
        """Only the thresholds on the data's own `columns` move."""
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
        numbers = {column.name for column in columns if column.type == "number"}
        tested = [at for at in np.unique(features).tolist() if model.inputs[at].name in numbers]
        self._read(columns, {model.inputs[at].name for at in tested} - self._values.keys())
        for at in tested:
            chosen = movable & (features == at)
            cuts[chosen] = _shortened(cuts[chosen], self._values[model.inputs[at].name])
        rounded = replace(
            trees,
            cuts=cuts[np.lexsort((cuts, owners))],
            cut_start=(stops - lengths).astype(np.int32),
            cut_stop=stops.astype(np.int32),
        )
        return replace(model, trees=rounded)

    def _read(self, columns: Sequence[Input], names: set[str]) -> None:
        table = encode_columns(self._data, columns, names).columns if names else {}
        for name, cells in table.items():
            self._values[name] = np.unique(cells[~np.isnan(cells)]).astype(np.float64)


def _shortened(cuts: Floats, values: Floats) -> Floats:
    if not len(values):
        return cuts
    distinct, which = np.unique(cuts, return_inverse=True)
    places = np.searchsorted(values, distinct, side="right")
    edges = np.r_[-np.inf, values, np.inf]
    low, high = float32_gap(edges[places], edges[places + 1])
    inside = distinct.clip(low, np.nextafter(high, -np.inf))
    gaps = zip(inside.tolist(), low.tolist(), high.tolist(), strict=True)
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
