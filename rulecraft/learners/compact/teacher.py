"""The teacher: the mean of a few boosted models of different depths.

Each member holds out its own fold, and stops when that fold's loss does. So the members also
tell, at no further cost, whether there is anything to learn.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulecraft.learners.binning import ROW_UNIT, Bins
from rulecraft.learners.boosting import boosted_scores
from rulecraft.learners.compact.coding import CodedTable
from rulecraft.learners.compact.lesson import losses, mean_of, observed_of, spread_of, weights_of
from rulecraft.learners.compact.points import linked
from rulecraft.learners.dataset import Dataset
from rulecraft.learners.settings.ensembles import BoostingSettings
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Floats, Indices

_LEAVES = (4, 8, 24, 6, 12)
N_FOLDS = len(_LEAVES)
_MEMBER = BoostingSettings(
    n_estimators=300,
    learning_rate=0.1,
    l2_regularization=3.0,
    max_features=0.5,
    subsample=0.7,
    n_iter_no_change=15,
    n_jobs=1,
)
# A round costs a tree for each of many classes, so there are fewer rounds, of longer steps.
_MANY_CLASSES = replace(_MEMBER, n_estimators=80, learning_rate=0.25, n_iter_no_change=6)
_ROWS_PER_LEAF = 10
# A member stops when its patience gains less than this share of a constant's loss.
_PROGRESS = 0.003
# By how much the members must beat a constant on their folds. Stopping at the best round flatters
# them, and yet noise passes both of these in only about one table of a hundred.
_LEAST_ERRORS, _LEAST_NATS = 2.0, 8.0
# A dozen rows do not hold that many nats, so they need this many each.
_NATS_PER_ROW = 0.4
# With more standard errors than this, doubt falls as the noise in a mean does.
_SURE = 10.0
_CELLS_PER_THREAD = 20_000


@dataclass(frozen=True)
class Teacher:
    members: list[Floats]  # (row, output). Member i did not learn from fold i.
    gains: Floats  # For each coded column.
    out_of_fold: Floats  # For each training row, from the member that did not learn from it.
    # By how much that beats a constant.
    standard_errors: float
    nats: float

    @property
    def has_learned(self) -> bool:
        least_nats = min(_LEAST_NATS, _NATS_PER_ROW * len(self.out_of_fold))
        return self.standard_errors > _LEAST_ERRORS and self.nats > least_nats

    @property
    def doubt(self) -> float:
        """From 0 to 1: how much of what it says about its own rows is likely to be their noise."""
        return (_SURE / max(self.standard_errors, _SURE)) ** 2

    def predictions(self) -> Floats:
        mean: Floats = np.mean(self.members, axis=0)
        return mean


def train_teacher(
    table: CodedTable, data: Dataset, folds: Indices, seed: int, threads: int
) -> Teacher:
    """Learn from the first rows of `table`, which are those of `data`, and predict all of them."""
    bins, directions = _bins(table), table.layout["direction"].astype(np.int8)
    observed, weights = observed_of(data), weights_of(data)
    mean, centre, spread = mean_of(observed, weights), 0.0, 1.0
    if data.n_classes:
        standard, constant_loss = data, float(losses(mean[None], mean[None])[0])
    else:
        centre, spread = float(mean[0]), spread_of(observed, weights)
        standard, constant_loss = replace(data, y=(data.y - centre) / spread), 0.5
    shared = replace(
        _MANY_CLASSES if data.n_classes > 2 else _MEMBER,
        min_samples_leaf=min(_ROWS_PER_LEAF, 1 + data.n_rows // 30),
        tol=_PROGRESS * constant_loss,
    )

    def train(fold: int) -> tuple[Floats, Floats]:
        settings = replace(shared, max_leaf_nodes=_LEAVES[fold], random_state=seed + fold)
        scores, gains = boosted_scores(bins, standard, settings, folds == fold, directions)
        return linked(centre + spread * scores, data.n_classes), gains

    threads = min(threads, 1 + table.by_column.size // _CELLS_PER_THREAD)
    members, gains = zip(*parallel_map(train, range(N_FOLDS), threads), strict=True)
    out_of_fold = np.stack([member[: data.n_rows] for member in members])[
        folds, np.arange(data.n_rows)
    ]
    return Teacher(
        list(members), np.sum(gains, axis=0), out_of_fold, *_evidence(out_of_fold, data, folds)
    )


def _evidence(predicted: Floats, data: Dataset, folds: Indices) -> tuple[float, float]:
    """What out-of-fold predictions save on a constant's loss: in standard errors, and in nats."""
    observed, weights = observed_of(data), weights_of(data)
    constants = np.array([mean_of(observed, weights * (folds != fold)) for fold in range(N_FOLDS)])
    own, plain = losses(predicted, observed), losses(constants[folds], observed)
    scale = 1.0 if data.n_classes else 2 * np.average(plain, weights=weights)
    saved = (plain - own) / scale
    mean = np.average(saved, weights=weights)
    error = np.sqrt((((saved - mean) * weights) ** 2).sum()) / weights.sum()
    effective_rows = weights.sum() ** 2 / (weights**2).sum()
    return float(mean / (error + 1e-12)), float(mean * effective_rows)


def _bins(table: CodedTable) -> Bins:
    n_columns = len(table.columns)
    padded = np.pad(table.by_column, ((0, -n_columns % ROW_UNIT), (0, 0)))
    missing, is_text = table.layout["missing"].copy(), table.layout["is_text"].copy()
    return Bins(padded[:n_columns], np.ascontiguousarray(padded.T), missing, is_text)
