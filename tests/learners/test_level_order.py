import numpy as np
import pytest

from rulecraft.kernels import kernel
from rulecraft.learners.level_order import sort_levels, sorting_room


@kernel
def sort(codes, keys, order, words):
    sort_levels(codes, keys, len(codes), order, words)


@pytest.mark.parametrize("count", [0, 1, 2, 160, 161, 5000])
def test_levels_come_out_in_the_stable_order_of_their_keys(count):
    random = np.random.default_rng(count)
    keys = random.integers(-500, 500, count) * random.choice([-0.0, 1e-200, 1.0, 1e200], count)
    codes, order = 3 * np.arange(count), np.empty(count, np.int64)
    sort(codes, keys, order, np.empty(sorting_room(count), np.int64))
    assert order.tolist() == codes[np.argsort(keys, kind="stable")].tolist()
