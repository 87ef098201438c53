import itertools
import math
import signal
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import rulecraft as rc
from rulecraft.learners.chaid import significance
from tests.real_tables import real_table
from tests.support import holdout, reference, reference_table

GRADES = ["low", "mid", "high"]


def root_candidates(model):
    return {found.column: found for found in model.trace_[0].candidates}


def root_groups(model, X, column):
    """The values of `column` that end in the same leaf, for a tree of depth 1."""
    outcome = model.predict_proba(X)[:, 0] if hasattr(model, "classes_") else model.predict(X)
    values = X[column].astype(object).fillna("<missing>")
    return sorted(sorted(set(group)) for _, group in values.groupby(outcome))


def from_shares(shares, rows=200):
    """A column of these values, each with this share of class 1."""
    values = pd.Series(np.repeat(np.array(list(shares), object), rows)).infer_objects()
    return values.to_frame("x"), np.concatenate(
        [np.arange(rows) < s * rows for s in shares.values()]
    )


@pytest.mark.parametrize("name", ["vote", "credit-g", "titanic"])
def test_the_root_and_every_rival_match_the_reference(name):
    expected = reference(name)["chaid"]
    X, y = reference_table(name)
    model = rc.CHAIDClassifier(max_depth=1, trace=True).fit(X[expected["predictors"]], y)
    assert model.trace_[0].chosen == expected["root"]["variable"]
    assert root_groups(model, X, model.trace_[0].chosen) == sorted(expected["root"]["groups"])
    for rival in expected["root_candidates"]:
        found = root_candidates(model)[rival["variable"]]
        if rival["groups"] is None:
            assert found.p_value > 0.05
            continue
        assert found.statistic == pytest.approx(rival["chi_square"], rel=1e-9)
        assert found.degrees_of_freedom == rival["dof"]
        assert found.adjusted_p_value == pytest.approx(
            min(rival["derived_p_adjusted"], 1), abs=0, rel=1e-6
        )
        alone = rc.CHAIDClassifier(max_depth=1, alpha_split=1).fit(X[[found.column]], y)
        assert root_groups(alone, X, found.column) == sorted(map(sorted, rival["groups"]))


def p_value(samples, classify):
    if not classify:
        return stats.f_oneway(*samples).pvalue
    table = np.array([np.bincount(sample, minlength=4) for sample in samples])
    return stats.chi2_contingency(table[:, table.any(axis=0)], correction=False).pvalue


def merged_plainly(x, y, ordinal, classify):
    """Kass's merging with every pair tested at every step. The value -1 stands for missing."""
    groups = [[value] for value in sorted(set(x), key=lambda value: (value < 0, value))]

    def samples(chosen):
        return [y[np.isin(x, group)] for group in chosen]

    while len(groups) > 2:
        p, a, b = max(
            (p_value(samples([groups[a], groups[b]]), classify), a, b)
            for a, b in itertools.combinations(range(len(groups)), 2)
            if not ordinal or b == a + 1 or groups[b] == [-1]
        )
        if p <= 0.05:
            break
        groups[a] += groups.pop(b)
    return len(groups), p_value(samples(groups), classify)


@given(st.integers(0, 2**32 - 1), st.booleans(), st.booleans())
def test_merging_agrees_with_testing_every_pair(seed, ordinal, classify):
    random = np.random.default_rng(seed)
    x = random.choice(np.arange(-1, 6), 600, p=random.dirichlet(np.full(7, 5.0)))
    y = random.normal(size=7)[x] / 2 + random.normal(size=len(x))
    y = np.digitize(y, [-1, 0, 1]) if classify else y
    X = pd.DataFrame({"x": [None if value < 0 else f"v{value}" for value in x]})
    learner = rc.CHAIDClassifier if classify else rc.CHAIDRegressor
    model = learner(min_samples_leaf=1, ordinal=["x"] * ordinal, max_depth=1, trace=True).fit(X, y)
    found = root_candidates(model)["x"]
    r, p = merged_plainly(x, y, ordinal, classify)
    floating = math.comb(5, r - 2) + r * math.comb(5, r - 1)
    multiplier = floating if ordinal else special.stirling2(7, r, exact=True)
    assert found.p_value == pytest.approx(p, rel=1e-8, abs=0)
    assert found.adjusted_p_value == pytest.approx(min(1, p * multiplier), rel=1e-8, abs=0)


@given(st.floats(1e-3, 1000), st.integers(1, 300), st.integers(1, 10**6))
def test_tails_agree_with_scipy(statistic, freedom, within):
    chi_square = significance.log_chi_square_tail.py_func
    f = significance.log_f_tail.py_func
    step = significance._next_term
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(significance, "_next_term", step.py_func)
        assert chi_square(statistic, freedom) == pytest.approx(
            stats.chi2.logsf(statistic, freedom), abs=1e-8
        )
        ratio = statistic / freedom
        assert f(ratio, freedom, within) == pytest.approx(
            stats.f.logsf(ratio, freedom, within), abs=1e-6
        )


def test_predictors_are_ranked_even_when_p_underflows():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.5
    X = pd.DataFrame(
        {
            name: y ^ (random.random(len(y)) < noise)
            for name, noise in [("weak", 0.2), ("strong", 0.1)]
        }
    )
    model = rc.CHAIDClassifier(trace=True).fit(X, y)
    assert [found.p_value for found in model.trace_[0].candidates] == [0, 0]
    assert model.trace_[0].chosen == "strong"


def test_only_neighbours_merge_however_the_order_is_given():
    X, y = from_shares({"low": 0.2, "mid": 0.8, "high": 0.2})
    assert root_groups(rc.CHAIDClassifier(max_depth=1).fit(X, y), X, "x") == [
        ["high", "low"],
        ["mid"],
    ]
    for table, ordinal in [
        (X, {"x": GRADES}),
        (X.astype(pd.CategoricalDtype(GRADES)), ["x"]),
        (X.astype(pd.CategoricalDtype(GRADES, ordered=True)), None),
        (pl.DataFrame({"x": pl.Series(X["x"].tolist(), dtype=pl.Enum(GRADES))}), None),
    ]:
        model = rc.CHAIDClassifier(max_depth=1, ordinal=ordinal, trace=True).fit(table, y)
        assert [node.branch for node in model.trace_[1:]] == [f'x = "{grade}"' for grade in GRADES]
        assert model.predict([["low"], ["mid"], ["high"]]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("share", "branches"),
    [
        (0.1, ["x <= 1.5 or x is missing", "1.5 < x <= 2.5", "x > 2.5"]),
        (0.4, ["x <= 1.5", "1.5 < x <= 2.5 or x is missing", "x > 2.5"]),
        (0.95, ["x <= 1.5", "1.5 < x <= 2.5", "x > 2.5", "x is missing"]),
    ],
)
def test_missing_floats_to_the_group_it_resembles(share, branches):
    X, y = from_shares({1.0: 0.1, 2.0: 0.4, 3.0: 0.7, np.nan: share})
    model = rc.CHAIDClassifier(max_depth=1, trace=True).fit(X, y)
    assert [node.branch for node in model.trace_[1:]] == branches
    assert model.predict_proba([[np.nan], [1], [2], [3]])[:, 1] == pytest.approx(
        [share, 0.1, 0.4, 0.7]
    )


def test_unseen_and_missing_take_the_largest_branch():
    X = pd.DataFrame({"x": ["a"] * 20 + ["b"] * 50 + ["c"] * 30})
    model = rc.CHAIDRegressor().fit(X, X["x"].map({"a": 1, "b": 2, "c": 3}))
    assert model.predict([["new"], [None], ["a"], ["c"]]).tolist() == [2, 2, 1, 3]


def test_numbers_are_cut_into_bins_of_equal_size():
    x = np.arange(1000.0)
    model = rc.CHAIDRegressor(max_depth=1, max_bins=4).fit(x[:, None], x)
    assert model.model_.trees.cuts.tolist() == [249.5, 499.5, 749.5]


def test_a_very_common_value_does_not_use_up_the_bins():
    x = np.concatenate([np.arange(60.0), np.full(940, 99.0)])
    for column in (x, -x):
        assert rc.CHAIDRegressor().fit(column[:, None], x).score(column[:, None], x) > 0.9


def test_no_leaf_is_smaller_than_the_minimum():
    model = rc.CHAIDClassifier(max_depth=None, min_samples_leaf=40).fit(*real_table("credit"))
    assert model.get_n_leaves() > 3
    assert model.model_.trees.counts.sum(axis=1).min() >= 40


def test_noise_with_many_levels_is_not_split_on():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.integers(1000, size=20_000).astype(str)})
    assert rc.CHAIDClassifier().fit(X, random.random(len(X)) < 0.5).get_n_leaves() == 1


def test_regression_on_a_real_table_ignores_an_offset():
    X, y, X_test, y_test = holdout(*real_table("diamonds"))
    model, shifted = rc.CHAIDRegressor().fit(X, y), rc.CHAIDRegressor().fit(X, y + 1e10)
    assert model.score(X_test, y_test) > 0.9
    assert shifted.predict(X_test) - 1e10 == pytest.approx(model.predict(X_test), abs=1e-3)


@pytest.mark.parametrize(
    ("ordinal", "message"),
    [
        ("x", "ordinal must be a list"),
        (["X"], "Did you mean 'x'"),
        ({"x": ["low", "mid"]}, "no place for 'high'"),
    ],
)
def test_a_bad_order_is_refused(ordinal, message):
    with pytest.raises(rc.ParameterError, match=message):
        rc.CHAIDClassifier(ordinal=ordinal).fit(*from_shares(dict.fromkeys(GRADES, 0.5)))


def test_ctrl_c_is_heard_in_the_middle_of_a_long_merge():
    """Left alone, this fit would take minutes."""
    rc.CHAIDRegressor().fit(*from_shares({"a": 0.2, "b": 0.8}))  # Compiles the kernel.
    X = pd.DataFrame({"x": np.arange(98_000).astype(str)})
    y = np.random.default_rng(0).normal(size=len(X))
    ctrl_c = threading.Timer(1.5, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            ctrl_c.start()
            rc.CHAIDRegressor().fit(X, y)
    finally:
        ctrl_c.cancel()
        signal.signal(signal.SIGINT, handler)
    assert "interruptible" in [entry.name for entry in raised.traceback]
