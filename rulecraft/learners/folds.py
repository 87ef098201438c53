"""Seeded folds for cross-validation. scikit-learn has them too, but takes too long to import."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.trees import Indices


def assign_folds(y: NDArray[Any], n_folds: int, seed: int) -> Indices:
    """The fold of each row, from 0 to `min(n_folds, len(y)) - 1`.

    Rows are shuffled, put in order of `y` and assigned in turn, so that every fold gets its
    share of each class, or of each range of a numeric target. A class may be rarer than the folds.
    """
    random = np.random.default_rng(seed)
    n_rows = len(y)
    n_folds = min(n_folds, n_rows)
    shuffled = random.permutation(n_rows)
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    if y.dtype.kind == "f":
        # A fixed order of turns would give one fold the highest value of every round.
        rounds = np.tile(np.arange(n_folds), (-(-n_rows // n_folds), 1))
        assigned = random.permuted(rounds, axis=1).ravel()[:n_rows]
    else:
        assigned = np.arange(n_rows) % n_folds
    folds = np.empty(n_rows, np.int32)
    folds[order] = assigned
    return folds
