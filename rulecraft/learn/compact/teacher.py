"""The teacher: the mean of a few boosted models of different depths.

Each member holds out its own fold, and stops when that fold's loss does. So the members also
tell, at no further cost, whether there is anything to learn.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulecraft.learn.binning import ROW_UNIT, Bins
from rulecraft.learn.boosting.fitting import boosted_scores
from rulecraft.learn.compact.coding import CodedTable
from rulecraft.learn.compact.lesson import losses, mean_of, observed_of, weights_of
from rulecraft.learn.compact.points import linked
from rulecraft.learn.dataset import Dataset
from rulecraft.learn.settings.ensembles import BoostingSettings
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Floats, Indices

LEAVES = (4, 8, 24, 6, 12)
N_FOLDS = len(LEAVES)
MEMBER = BoostingSettings(
    n_estimators=300,
    learning_rate=0.1,
    l2_regularization=3.0,
    max_features=0.5,
    subsample=0.7,
    n_iter_no_change=15,
    n_jobs=1,
)
MIN_LEAF = 10
# By how many standard errors the members must beat a constant on their folds. Stopping at the
# best round flatters them, so noise reaches 2 often, and this about once in a hundred tables.
_BEYOND_CHANCE = 3.0
_CELLS_PER_THREAD = 20_000


@dataclass(frozen=True)
class Teacher:
    members: list[Floats]  # (row, output). Member i did not learn from fold i.
    gains: Floats  # For each coded column.
    evidence: float  # That it beats a constant, in standard errors.

    @property
    def has_learned(self) -> bool:
        return self.evidence > _BEYOND_CHANCE

    @property
    def predictions(self) -> Floats:
        mean: Floats = np.mean(self.members, axis=0)
        return mean


def train_teacher(
    table: CodedTable, data: Dataset, folds: Indices, seed: int, threads: int
) -> Teacher:
    """Learn from the first rows of `table`, which are those of `data`, and predict all of them."""
    bins, directions = _bins(table), table.layout["direction"].astype(np.int8)
    min_rows = min(MIN_LEAF, 1 + data.n_rows // 30)

    def train(fold: int) -> tuple[Floats, Floats]:
        settings = replace(
            MEMBER, max_leaf_nodes=LEAVES[fold], min_samples_leaf=min_rows, random_state=seed + fold
        )
        scores, gains = boosted_scores(bins, data, settings, folds == fold, directions)
        return linked(scores, data.n_classes), gains

    threads = min(threads, 1 + table.by_column.size // _CELLS_PER_THREAD)
    members, gains = zip(*parallel_map(train, range(N_FOLDS), threads), strict=True)
    return Teacher(list(members), np.sum(gains, axis=0), _evidence(list(members), data, folds))


def _evidence(members: list[Floats], data: Dataset, folds: Indices) -> float:
    observed, weights, saved = observed_of(data), weights_of(data), np.zeros(data.n_rows)
    for fold, member in enumerate(members):
        rows = np.flatnonzero(folds == fold)
        constant = np.tile(mean_of(observed, weights * (folds != fold)), (len(rows), 1))
        saved[rows] = losses(constant, observed[rows]) - losses(member[rows], observed[rows])
    saved /= np.abs(saved).max() or 1.0
    mean = np.average(saved, weights=weights)
    error = np.sqrt((((saved - mean) * weights) ** 2).sum()) / weights.sum()
    return float(mean / (error + 1e-12))


def _bins(table: CodedTable) -> Bins:
    n_columns = len(table.columns)
    padded = np.pad(table.by_column, ((0, -n_columns % ROW_UNIT), (0, 0)))
    missing, is_text = table.layout["missing"].copy(), table.layout["is_text"].copy()
    return Bins(padded[:n_columns], np.ascontiguousarray(padded.T), missing, is_text)
