import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from rulecraft.evidence.distribution import Collector, Distribution
from rulecraft.evidence.intervals import rate_interval
from rulecraft.evidence.ranking import Ranking, auc, log_loss

scores = st.sampled_from([0.0, 0.1, 0.5, 1.0]) | st.floats(0, 1)
weights = st.sampled_from([0.0, 1.0, 3.0]) | st.floats(0.01, 100)


def columns(rows):
    return map(np.array, zip(*rows, strict=True))


@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:scipy")
@given(st.lists(st.tuples(scores, st.booleans(), weights), min_size=2, max_size=40))
def test_figures_equal_scikit_learns_with_ties_and_weights(rows):
    p, y, w = columns(rows)
    assume(w[y].sum() and w[~y].sum())
    found = Ranking.of(p, y, w)
    false, true, _ = metrics.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=w))
    assert found.ks == pytest.approx(np.abs(true - false).max())
    precision = metrics.average_precision_score(y, p, sample_weight=w)
    assert found.average_precision == pytest.approx(precision)
    assert Ranking.of(p, y).ks == pytest.approx(
        stats.ks_2samp(p[y], p[~y], method="asymp").statistic
    )


@pytest.mark.parametrize("digits", [1, 2, 9])
@pytest.mark.parametrize("size", [12, 503])
def test_bands_equal_scikit_learns_calibration_curve(digits, size):
    random = np.random.default_rng(size)
    p = random.beta(2, 5, size).round(digits)
    y = random.random(size) < p
    ranking = Ranking.of(p, y)
    bands = ranking.bands()
    rates, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    assert [band.rate for band in bands] == pytest.approx(rates[::-1])
    assert [band.predicted for band in bands] == pytest.approx(predicted[::-1])
    for band in bands:
        assert band.captured == pytest.approx((p[y] >= band.lowest).mean())
        assert band.taken == pytest.approx((p >= band.lowest).mean())
    assert metrics.auc(*np.transpose(ranking.curve(1000))) == pytest.approx(ranking.auc)


def test_the_interval_of_the_auc_is_delongs():
    random = np.random.default_rng(0)
    y = random.random(80) < 0.3
    p = (random.normal(size=80) + y).round()
    wins = (p[y][:, None] > p[~y]) + (p[y][:, None] == p[~y]) / 2
    error = math.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    assert Ranking.of(p, y).auc_interval == pytest.approx(
        stats.norm.interval(0.95, wins.mean(), error)
    )


def test_many_classes_equal_scikit_learns():
    random = np.random.default_rng(0)
    P, y, w = random.dirichlet([1, 1, 1], 90), random.integers(0, 3, 90), random.random(90)
    expected = metrics.roc_auc_score(y, P, multi_class="ovr", sample_weight=w)
    assert auc(y, P, w) == pytest.approx(expected)
    assert log_loss(y, P, w) == pytest.approx(metrics.log_loss(y, P, sample_weight=w))


@given(st.integers(0, 50), st.integers(0, 5000))
def test_the_interval_of_a_rate_is_wilsons(hits, misses):
    assume(hits + misses)
    expected = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
    assert rate_interval(hits, hits + misses) == pytest.approx(tuple(expected))


def test_batches_give_the_distribution_of_the_whole():
    values = np.random.default_rng(0).normal(size=400_000).round(4)
    exact, bounded = Collector(100_000), Collector(4_000)
    for batch in np.array_split(values, 9):
        exact.add(batch)
        bounded.add(batch)
    distinct, rows = np.unique(values, return_counts=True)
    assert (exact.result().values == distinct).all() and (exact.result().weights == rows).all()
    coarse = bounded.result()
    assert 200 < len(coarse.values) <= 4_000
    assert (coarse.weights == Distribution.of(values, None, coarse.dropped_bits).weights).all()
