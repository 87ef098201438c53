"""Grows a CHAID tree, depth first."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.learners.building import TreeBuilder, importances
from rulecraft.learners.chaid.merging import TEST, Counts, Merging, merge_predictors, new_scratch
from rulecraft.learners.chaid.predictors import Grouping, make_predictors
from rulecraft.learners.columns import Codes, over_columns
from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.float32 import with_float32_spared
from rulecraft.learners.ordinal import with_orders
from rulecraft.learners.settings import row_count
from rulecraft.learners.settings.single_trees import ChaidSettings
from rulecraft.learners.trace import Candidate, NodeTrace
from rulecraft.support import progress
from rulecraft.support.threads import interruptible, thread_count
from rulecraft.trees import Floats, TreeModel

# Merging is quadratic in the categories. From here on, one kernel call could hold up Ctrl-C.
_SLOW_FROM_CATEGORIES = 1_000


@dataclass(frozen=True)
class _Sample:
    """The rows at a node. `y` is their class, or their number less the node's mean."""

    rows: Codes
    y: Floats
    weights: Floats
    weight: float
    values: Floats  # Class shares, or the mean.
    counts: Floats | None
    impurity: float  # Gini, or the variance.


@dataclass(frozen=True)
class _NodeScores:
    """Each predictor's merged categories at a node, and the test of them."""

    group_of: Counts
    tests: NDArray[Any]


def fit_chaid(data: Dataset, settings: ChaidSettings) -> Fitted:
    data = with_orders(data, settings.ordinal)
    return _Grower(data.weighted(settings.class_weight), settings).grow()


class _Grower:
    def __init__(self, data: Dataset, settings: ChaidSettings) -> None:
        self.data, self.settings = data, settings
        self.threads = thread_count(settings.n_jobs)
        self.weights, self.unit = data.frequencies()
        self.predictors, codes = make_predictors(data, settings, self.threads)
        n_rows = round(self.weights.sum())
        self.min_parent = row_count(settings.min_samples_split, n_rows, 2) * (1 - 1e-11)
        self.merging = Merging(
            codes=codes,
            first_code=np.cumsum([0] + [predictor.n_codes + 1 for predictor in self.predictors]),
            ordinal=np.array([predictor.ordinal for predictor in self.predictors]),
            stop=np.zeros(1, np.int64),
            n_classes=data.n_classes,
            log_alpha=math.log(settings.alpha_merge),
            min_weight=float(row_count(settings.min_samples_leaf, n_rows)),
        )
        self.most_codes = int(np.diff(self.merging.first_code).max())
        self.builder = TreeBuilder()
        self.gains = np.zeros(len(codes))

    def grow(self) -> Fitted:
        data, traced, leaf_depths = self.data, [], []
        waiting = [(0, 0, "", self._sample(np.arange(data.n_rows, dtype=np.uint32)))]
        with progress.task("Growing the tree") as advance:
            while waiting:
                node, depth, branch, sample = waiting.pop()
                scored = self._score_predictors(sample, depth)
                winner = None if scored is None else self._winner(scored)
                if self.settings.trace:
                    traced.append(self._trace(depth, branch, sample, scored, winner))
                if scored is None or winner is None:
                    self.builder.leaf(node, sample.values, sample.weight * self.unit, sample.counts)
                    leaf_depths.append(depth)
                else:
                    waiting += reversed(self._split(node, depth, sample, scored, winner))
                advance(1)
        return Fitted(
            model=TreeModel(
                data.target, data.inputs, with_float32_spared(self.builder.build(), data)
            ),
            importances=importances(range(len(self.gains)), self.gains, len(self.gains)),
            details={"n_leaves": len(leaf_depths), "depth": max(leaf_depths)},
            trace=tuple(traced) if self.settings.trace else None,
        )

    def _sample(self, rows: Codes) -> _Sample:
        y, weights = self.data.y.take(rows), self.weights.take(rows)
        weight = float(weights.sum())
        if self.data.n_classes:
            counts = np.asarray(
                np.bincount(y, weights, self.data.n_classes) * self.unit, np.float64
            )
            shares = counts / math.fsum(counts)
            gini = 1.0 - float(np.square(shares).sum())
            return _Sample(rows, y.astype(np.float64), weights, weight, shares, counts, gini)
        # Measured from one of the values, so that a constant target keeps its exact value.
        mean = y[0] + ((y - y[0]) * weights).sum() / weight
        y = y - mean
        variance = float((y * y * weights).sum()) / weight
        return _Sample(rows, y, weights, weight, np.array([mean]), None, variance)

    def _score_predictors(self, sample: _Sample, depth: int) -> _NodeScores | None:
        if depth == self.settings.max_depth or sample.weight < self.min_parent:
            return None
        if sample.impurity <= 0.0:
            return None
        group_of = np.empty(self.merging.first_code[-1], np.int64)
        tests = np.zeros(len(self.predictors), TEST)
        node = (sample.rows, sample.y, sample.weights, sample.impurity)

        def merge(first: int, last: int) -> None:
            scratch = new_scratch(self.most_codes, self.data.n_classes)
            merge_predictors(self.merging, *node, scratch, group_of, tests, first, last)

        merge_all = partial(over_columns, merge, len(sample.rows), len(tests), self.threads)
        if self.most_codes >= _SLOW_FROM_CATEGORIES:
            interruptible(merge_all, stop=lambda: self.merging.stop.fill(1))
        else:
            merge_all()
        return _NodeScores(group_of, tests)

    def _winner(self, scored: _NodeScores) -> int | None:
        log_p = np.where(scored.tests["n_groups"] > 1, scored.tests["log_adjusted_p"], np.inf)
        lowest = float(log_p.min())
        if lowest == math.inf or min(lowest, 0.0) > math.log(self.settings.alpha_split):
            return None
        # The first predictor wins a tie, however the rounding fell.
        return int(np.argmax(log_p <= lowest * (1 + math.copysign(1e-10, lowest))))

    def _grouping(self, scored: _NodeScores, feature: int) -> Grouping:
        first, last = self.merging.first_code[feature : feature + 2]
        return Grouping(self.predictors[feature], scored.group_of[first:last])

    def _split(
        self, node: int, depth: int, sample: _Sample, scored: _NodeScores, feature: int
    ) -> list[tuple[int, int, str, _Sample]]:
        grouping = self._grouping(scored, feature)
        branch_of = grouping.group_of.take(self.merging.codes[feature].take(sample.rows))
        sizes = np.bincount(branch_of)
        # NumPy sorts narrow integers by counting.
        order = np.argsort(branch_of.astype(np.min_scalar_type(len(sizes))), kind="stable")
        children = list(map(self._sample, np.split(sample.rows.take(order), sizes.cumsum()[:-1])))
        left = sum(child.weight * child.impurity for child in children)
        self.gains[feature] += max(0.0, sample.weight * sample.impurity - left)
        heaviest = int(np.argmax([child.weight for child in children]))
        nodes = grouping.split(self.builder, node, feature, heaviest)
        texts = grouping.texts() if self.settings.trace else [""] * len(nodes)
        return list(zip(nodes, [depth + 1] * len(nodes), texts, children, strict=True))

    def _trace(
        self,
        depth: int,
        branch: str,
        sample: _Sample,
        scored: _NodeScores | None,
        winner: int | None,
    ) -> NodeTrace:
        candidates = () if scored is None else self._candidates(scored)
        return NodeTrace(
            depth=depth,
            branch=branch,
            rows=sample.weight * self.unit,
            criterion="gini" if self.data.n_classes else "squared_error",
            impurity=sample.impurity,
            candidates=candidates,
            chosen=None if winner is None else self.data.inputs[winner].name,
            note="no split is significant" if candidates and winner is None else "",
        )

    def _candidates(self, scored: _NodeScores) -> tuple[Candidate, ...]:
        return tuple(
            Candidate(
                column=self.data.inputs[feature].name,
                split=" | ".join(self._grouping(scored, feature).texts()),
                statistic=statistic,
                degrees_of_freedom=freedom,
                p_value=math.exp(log_p),
                adjusted_p_value=math.exp(min(log_adjusted, 0.0)),
            )
            for feature, (n_groups, statistic, freedom, log_p, log_adjusted) in enumerate(
                scored.tests.tolist()
            )
            if n_groups > 1
        )
