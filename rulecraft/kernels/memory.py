"""Laying out the arrays that kernels work in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def record(**fields: type) -> np.dtype[np.void]:
    """A record type with each field at its natural alignment."""
    return np.dtype(list(fields.items()), align=True)


def aligned_zeros(size: int, dtype: type) -> NDArray[Any]:
    """Zeros of 8 bytes each that start on a cache line, so that no vector straddles two."""
    array: NDArray[Any] = np.zeros(size + 7, dtype)
    return array[-array.ctypes.data // 8 % 8 :][:size]
