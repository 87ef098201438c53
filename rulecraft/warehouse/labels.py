"""Labels as drivers hand them over, in the types that the rules and the audits use."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rulecraft.evidence.outcomes import read_labels
from rulecraft.evidence.summary import Summariser
from rulecraft.ir import Label


@lru_cache(maxsize=4096, typed=True)
def label_of(cell: Any) -> Label | None:
    """As the same cell of a frame would be read."""
    codes, values = read_labels(np.empty((1, 0)), [cell])
    return values[int(codes[0])]


def own_labels(classes: Sequence[Label]) -> Callable[[Any], Label | None]:
    """Reads a cell as one of the classes where it is one, such as 1 for `true`."""
    summariser = Summariser(classes)
    return lambda cell: summariser.own_label(label_of(cell))
