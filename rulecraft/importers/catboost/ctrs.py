"""The value of a CTR for each combination that training saw, and for all others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import ModelError
from rulecraft.importers.catboost.saved import CountTable, Ctr, Hashes
from rulecraft.importers.features import float32s
from rulecraft.trees import Floats


class Bands(NamedTuple):
    """A CTR's *band* is the number of its borders that it exceeds, which is all that trees see.

    Only the combinations whose band differs from that of an unseen one are listed, by hash.
    """

    hashes: Hashes  # Sorted.
    bands: NDArray[np.intp]
    unseen: int


def bands_of(ctr: Ctr, table: CountTable) -> Bands:
    borders = float32s(ctr.borders)
    if not (borders[1:] > borders[:-1]).all() or np.isnan(borders).any():
        raise ModelError("The borders of a CTR are not in order.")
    # An unseen combination has counts of zero. It goes last.
    counts = np.concatenate([table.counts, np.zeros((1, table.counts.shape[1]))])
    with np.errstate(all="ignore"):
        values = _values(ctr, *_share(ctr, counts, table.denominator))
    bands = np.where(np.isnan(values), 0, np.searchsorted(borders, values))
    listed = np.flatnonzero(bands[:-1] != bands[-1])
    hashes, first = np.unique(table.hashes[listed], return_index=True)
    return Bands(hashes, bands[listed[first]], int(bands[-1]))


def _share(ctr: Ctr, counts: Floats, denominator: float) -> tuple[Floats, Floats]:
    """The part and the whole, before the prior is added to them."""
    width, target = counts.shape[1], ctr.target_border_idx
    if ctr.ctr_type in ("Counter", "FeatureFreq"):
        return counts[:, 0], np.full(len(counts), denominator)
    if ctr.ctr_type.endswith("MeanValue") and width == 2:
        return counts[:, 0], counts[:, 1]
    if ctr.ctr_type == "Buckets" and 0 <= target < width:
        return counts[:, target], counts.sum(axis=1)
    if ctr.ctr_type == "Borders" and 0 <= target < width:
        return counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
    raise ModelError(f"A CTR of the type {ctr.ctr_type} does not fit its table.")


def _values(ctr: Ctr, part: Floats, whole: Floats) -> Floats:
    """CatBoost's formula, in its order and in float32."""
    single = np.float32
    numerator = part.astype(single) + single(ctr.prior_numerator)
    denominator = whole.astype(single) + single(ctr.prior_denomerator)
    values: Floats = ((numerator / denominator + single(ctr.shift)) * single(ctr.scale)).astype(
        np.float64
    )
    return values
