"""Reads `monotonic_cst`: the inputs with which predictions may only rise, or only fall.

With two classes, what rises or falls is the probability of the second. A missing value, like a
level that the order does not list, has no place in the order, and so is not constrained.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import ParameterError, did_you_mean
from rulecraft.learners.dataset import Dataset, is_nominal
from rulecraft.learners.settings import MonotonicCst

Directions = NDArray[np.int8]


def directions(data: Dataset, monotonic_cst: MonotonicCst) -> Directions:
    """For each input: 1 if it is increasing, -1 if it is decreasing, and 0 if it is free."""
    names = [column.name for column in data.inputs]
    if monotonic_cst is None:
        return np.zeros(len(names), np.int8)
    if isinstance(monotonic_cst, Mapping):
        if unknown := [name for name in monotonic_cst if name not in names]:
            hint = did_you_mean(unknown[0], names)
            raise ParameterError(
                f"monotonic_cst names {unknown[0]!r}, which is not an input.{hint}"
            )
        monotonic_cst = [monotonic_cst.get(name, 0) for name in names]
    found = np.array(list(monotonic_cst), np.int8)
    if len(found) != len(names):
        raise ParameterError(
            f"monotonic_cst has {len(found):,} items, and the table has {len(names):,} columns."
        )
    if found.any() and data.n_classes > 2:
        raise ParameterError(
            f"monotonic_cst needs a number or two classes to predict, and {data.target.name!r} "
            f"has {data.n_classes:,} classes."
        )
    for column, direction in zip(data.inputs, found, strict=True):
        if direction and is_nominal(column):
            raise ParameterError(
                f"monotonic_cst names {column.name!r}, which is text without an order. Make it an "
                f"ordered categorical, or use --ordinal {column.name}=LOW,…,HIGH."
            )
    return found
