"""Random numbers for kernels. Each follows from a seed and an index, on whichever thread."""

from typing import Any

import numpy as np

from rulecraft.kernels import inlined
from rulecraft.kernels.intrinsics import ix


@inlined
def random_share(seed: int, index: int) -> float:
    """Number `index` of the stream `seed`, uniform in [0, 1). This is SplitMix64."""
    bits = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53)


@inlined
def draw_feature(features: Any, count: int, n_drawn: int, share: float) -> int:
    """Swap a random one of `features[n_drawn:count]` to `features[n_drawn]`, and return it."""
    at = ix(n_drawn + int(share * (count - n_drawn)))
    feature: int = features[at]
    features[at] = features[ix(n_drawn)]
    features[ix(n_drawn)] = feature
    return feature
