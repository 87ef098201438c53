"""Training data and settings, in the form that the kernels take."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.learners import monotonic
from rulecraft.learners.cart.workspace import LIMITS, Record
from rulecraft.learners.criteria import CRITERIA
from rulecraft.learners.dataset import Dataset, is_nominal
from rulecraft.learners.monotonic import Directions
from rulecraft.learners.settings import feature_count, row_count, seed_of
from rulecraft.learners.settings.single_trees import CartSettings
from rulecraft.support.threads import thread_count
from rulecraft.trees import Flags, Floats

# Targets and weights are scaled by powers of two, which is exact, to where their squares and
# products can neither overflow nor vanish.
_Y_EXPONENT = 200
_LIGHTEST = 2.0**-150
# Below this, threads would mostly wait for the interpreter.
_THREADED_CELLS = 2**15
# Gains are rounded, so comparing one with a user's figure takes a little tolerance.
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Problem:
    data: Dataset
    settings: CartSettings
    criterion: str
    seed: int
    threads: int
    is_text: Flags  # False for ordered text, which is cut like a number.
    directions: Directions
    y: Floats  # A class index, or the target times `2 ** y_shift`.
    y_shift: int
    weights: Floats  # Empty if all are equal.
    rows: NDArray[Any] | None = None  # The rows of `data` that are used, if not all.
    bounds: tuple[float, float] = (-math.inf, math.inf)  # The root's `lowest` and `highest`.

    @staticmethod
    def of(data: Dataset, settings: CartSettings) -> "Problem":
        criterion = settings.criterion_for(data.n_classes)
        data = data.weighted(settings.class_weight)
        y, y_shift = data.y.astype(np.float64), 0
        if not data.n_classes:
            y_shift = _Y_EXPONENT - math.frexp(np.abs(y).max())[1]
            np.ldexp(y, y_shift, out=y)
        weights = np.empty(0)
        if data.weights is not None and data.weights.min() < (heaviest := data.weights.max()):
            weights = np.maximum(np.ldexp(data.weights, -math.frexp(heaviest)[1]), _LIGHTEST)
        is_text = np.array(list(map(is_nominal, data.inputs)))
        directions = monotonic.directions(data, settings.monotonic_cst)
        seed = seed_of(settings.random_state)
        threads = thread_count(settings.n_jobs) if len(y) * len(is_text) >= _THREADED_CELLS else 1
        return Problem(
            data, settings, criterion, seed, threads, is_text, directions, y, y_shift, weights
        )

    def take(self, rows: NDArray[Any]) -> "Problem":
        """The same problem on some of its rows. The columns are not copied."""
        return replace(
            self,
            y=self.y[rows],
            weights=self.weights[rows] if len(self.weights) else self.weights,
            rows=self.source_rows(rows),
        )

    def source_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Where some of this problem's rows are in `data`."""
        return rows if self.rows is None else self.rows[rows]

    def scaled(self, impurity: Any) -> Any:
        """An impurity in the user's units, in those of the kernels."""
        with np.errstate(over="ignore"):
            return np.ldexp(impurity, 2 * self.y_shift)

    def unscaled(self, impurity: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.ldexp(impurity, -2 * self.y_shift)

    def limits(self) -> Record:
        settings, n_rows = self.settings, len(self.y)
        weight = float(self.weights.sum()) if len(self.weights) else n_rows
        min_rows_leaf = row_count(settings.min_samples_leaf, n_rows)
        if not len(self.weights):
            share = settings.min_weight_fraction_leaf
            min_rows_leaf = max(min_rows_leaf, math.ceil(share * n_rows))
        limits = np.zeros(1, LIMITS)[0]
        limits["weighted"] = len(self.weights) > 0
        limits["criterion"] = CRITERIA[self.criterion]
        limits["n_classes"] = self.data.n_classes
        limits["max_depth"] = settings.max_depth or n_rows
        limits["min_rows_leaf"] = min_rows_leaf
        limits["min_rows_split"] = max(
            row_count(settings.min_samples_split, n_rows), 2 * min_rows_leaf
        )
        limits["min_weight_leaf"] = settings.min_weight_fraction_leaf * weight
        limits["max_features"] = feature_count(settings.max_features, len(self.is_text))
        limits["seed"] = self.seed
        if settings.min_impurity_decrease:
            least = float(self.scaled(float(settings.min_impurity_decrease)))
            limits["min_gain"] = least * weight * (1 - TOLERANCE)
        # Growing best first, a split that is pruned later still uses up a leaf.
        if settings.ccp_alpha not in (0, "cv") and settings.max_leaf_nodes is None:
            limits["min_mass"] = float(self.scaled(float(settings.ccp_alpha))) * weight
        return limits
