import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulecraft.learners.binning import bin_table
from rulecraft.learners.dataset import make_dataset


def binned(X, max_bins=255, threads=1, fine_tails=False):
    data = make_dataset(X, np.arange(len(X), dtype=float), classify=False)
    return bin_table(data, max_bins, threads, fine_tails)


def edges(table, column=0):
    return table.edges[column, : table.bins.missing[column] - 1]


numbers = st.floats(allow_infinity=False) | st.integers(-3, 3).map(float)


@given(st.lists(numbers, min_size=1, max_size=80), st.integers(2, 40))
def test_a_code_is_the_number_of_thresholds_below_the_value(values, max_bins):
    values = np.array(values)
    table = binned(values[:, None], max_bins)
    present, codes = ~np.isnan(values), table.bins.by_column[0]
    assert (codes[present] == np.searchsorted(edges(table), values[present])).all()
    assert (codes[~present] == table.bins.missing[0]).all()
    n_bins, n_distinct = len(np.unique(codes[present])), len(np.unique(values[present]))
    assert n_bins == n_distinct if n_distinct <= max_bins else 2 <= n_bins <= max_bins


def test_thresholds_are_short_decimals():
    values = np.array([[1.4], [1.9], [3.0], [3.3]], np.float32)
    assert edges(binned(values)).tolist() == [1.65, 2.45, 3.15]


def test_dates_and_booleans_have_whole_thresholds():
    days = pd.to_datetime(["1970-01-02", "1970-01-05", None])
    table = binned(pd.DataFrame({"day": days, "flag": [True, False, True]}))
    assert (edges(table, 0).tolist(), edges(table, 1).tolist()) == ([2], [0])
    assert table.bins.by_column.tolist() == [[0, 1, 2], [1, 0, 1]]


@pytest.mark.parametrize("max_bins", [2, 64, 70, 255, 1000])
@pytest.mark.parametrize("decimals", [2, 9])
def test_fine_tails_stay_within_max_bins(max_bins, decimals):
    values = np.random.default_rng(0).lognormal(size=20_000).round(decimals)
    values[::7] = np.nan
    table = binned(values[:, None], max_bins, fine_tails=True)
    codes = table.bins.by_column[0][~np.isnan(values)]
    assert (codes == np.searchsorted(edges(table), values[~np.isnan(values)])).all()
    sizes = np.bincount(codes)
    assert max_bins // 2 <= len(sizes) <= max_bins and sizes.all()
    assert (sizes[-1] == 1) == (max_bins > 64)


def test_bins_hold_equally_many_rows():
    values = np.random.default_rng(0).lognormal(size=(25_500, 1))
    assert np.bincount(binned(values).bins.by_column[0]).tolist() == [100] * 255


@pytest.mark.parametrize("common", [-1.0, 500.5, 5000.0])
def test_a_common_value_takes_one_bin_and_leaves_the_rest_to_others(common):
    values = np.concatenate([np.arange(1000.0), np.full(9000, common)])
    counts = np.sort(np.bincount(binned(values[:, None], 101).bins.by_column[0]))
    assert len(counts) == 101
    assert counts[-2] <= 15


@pytest.mark.parametrize(("n_levels", "size"), [(255, 1), (256, 2), (70_000, 4)])
def test_every_level_keeps_a_code_of_its_own(n_levels, size):
    levels = [f"{index:05}" for index in range(n_levels)]
    bins = binned(pd.DataFrame({"code": [*levels, None]})).bins
    assert bins.by_column.itemsize == size
    assert bins.by_column[0].tolist() == list(range(n_levels + 1))


def test_layout_and_threads_do_not_matter():
    X = np.random.default_rng(0).normal(size=(20_000, 19))
    one, other = binned(X), binned(np.asfortranarray(X), threads=3)
    assert np.array_equal(one.edges, other.edges)
    assert np.array_equal(one.bins.by_column, other.bins.by_column)
    assert np.array_equal(other.bins.by_row[:, :19], one.bins.by_column.T)
