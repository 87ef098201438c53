"""The kernel against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy

from rulecraft.ir import Input
from rulecraft.learners.compact.coding import CodedColumn, CodedTable
from rulecraft.learners.compact.scans import ENTROPY, LINEAR, NEWTON
from rulecraft.learners.compact.search import Search

N_CODES = 7


def gain_of(stats, inside, score):
    def merit(rows):
        _, _, first, second = stats[rows].sum(axis=0)
        if score == NEWTON:
            return first * first / (2 * second)
        return xlogy(first, first / (first + second)) + xlogy(second, second / (first + second))

    if score == LINEAR:
        return stats[inside, 1].sum()
    return merit(inside) + merit(~inside) - merit(inside | ~inside)


def search_one_column(seed, score, is_text):
    random = np.random.default_rng(seed)
    codes = random.permutation(np.arange(60) % N_CODES).astype(np.uint8)
    stats = np.column_stack([np.ones(60), random.normal(size=60), random.random((60, 2))])
    stats[:, 1] *= score == LINEAR
    if is_text:
        column = CodedColumn(0, Input("x", "text", tuple("abcde")), True, 0, levels=(0, 1, 2, 3, 4))
    else:
        column = CodedColumn(0, Input("x", "number"), True, 0, cuts=np.arange(N_CODES - 2.0))
    table = CodedTable([column], codes[None])
    search = Search(table, stats, price=0.0, min_rows=1)
    search.aim(score, two_sided=score != LINEAR)
    return codes.astype(np.int64), stats, search.best_tests(table.all_rows, 1)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([NEWTON, ENTROPY, LINEAR]), st.booleans())
def test_the_gain_is_that_of_the_set_and_no_simple_test_gains_more(seed, score, is_text):
    codes, stats, (best, tests) = search_one_column(seed, score, is_text)
    for best, test in tests:
        assert best == pytest.approx(gain_of(stats, test.codes >> codes & 1 == 1, score), abs=1e-7)
    missing = codes == N_CODES - 1
    rivals = [codes == code for code in range(N_CODES)]
    if not is_text:
        below = [codes <= cut for cut in range(N_CODES - 2)]
        rivals = [side for low in below for side in (low, low | missing, ~low, ~low & ~missing)]
    assert best >= max(gain_of(stats, inside, score) for inside in rivals) - 1e-7


@pytest.mark.parametrize("seed", range(10))
def test_with_no_score_the_best_set_of_levels_is_found(seed):
    codes, stats, (_, [(gain, _)]) = search_one_column(seed, LINEAR, is_text=True)
    assert gain == pytest.approx(np.maximum(np.bincount(codes, stats[:, 1]), 0).sum())
