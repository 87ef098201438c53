"""CART's splits against brute force, scikit-learn, rpart and the worked examples."""

from itertools import combinations

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulecraft as rc
from rulecraft.kernels import inlined
from rulecraft.kernels.pointers import address
from rulecraft.kernels.vectors import CAN_PACK
from rulecraft.learners.cart import partition
from rulecraft.learners.cart.presort import presort
from rulecraft.trees import LEAF
from tests.support import EXAMPLES, holdout, reference, reference_table


def estimator(criterion, **parameters):
    kind = rc.CARTRegressor if criterion == "squared_error" else rc.CARTClassifier
    return kind(criterion=criterion, **parameters)


def mass(y, weights, criterion):
    if criterion == "squared_error":
        return (weights * (y - np.average(y, weights=weights)) ** 2).sum()
    shares = np.bincount(y, weights) / weights.sum()
    shares = shares[shares > 0]
    impurity = 1 - (shares**2).sum() if criterion == "gini" else -(shares * np.log2(shares)).sum()
    return impurity * weights.sum()


def possible_sides(column):
    missing = column.isna().to_numpy()
    values = sorted(column.dropna().unique())
    if column.dtype == float:
        sides = [(column <= value).to_numpy() for value in values]
    else:
        subsets = [s for size in range(len(values)) for s in combinations(values, size + 1)]
        sides = [column.isin(subset).to_numpy() for subset in subsets]
    return sides + [side | missing for side in sides]


def goes_left(trees, node, values):
    cuts = trees.cuts[trees.cut_start[node] : trees.cut_stop[node]]
    even = np.searchsorted(cuts, values) % 2 == 0
    return np.where(np.isnan(values), trees.missing_left[node], even)


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


@settings(max_examples=120)
@given(
    seed=st.integers(0, 10**6),
    criterion=st.sampled_from(["gini", "entropy", "squared_error"]),
    n_classes=st.integers(2, 4),
    weighted=st.booleans(),
    gaps=st.sampled_from([0, 0.3]),
    least=st.sampled_from([1, 1, 4]),
)
def test_every_split_is_the_best_there_is(seed, criterion, n_classes, weighted, gaps, least):
    random = np.random.default_rng(seed)
    n = random.integers(2, 32)
    codes = random.integers(0, [5, 3, 4, 40], (n, 4)).astype(float)
    codes[random.random(codes.shape) < gaps] = np.nan
    X = pd.DataFrame(codes, columns=list("abcd"))
    for name, levels in (("a", "pqrst"), ("b", "pqr")):
        X[name] = pd.Categorical.from_codes(X[name].fillna(-1).astype(int), list(levels))
    numeric = criterion == "squared_error"
    y = random.normal(size=n) if numeric else random.integers(0, n_classes, n)
    weights = random.uniform(0.1, 3, n) if weighted else np.ones(n)
    model = estimator(criterion, min_samples_leaf=least).fit(X, y, weights).model_
    for at in range(2):
        order = {level: code for code, level in enumerate(model.inputs[at].levels)}
        codes[:, at] = [order.get(value, np.nan) for value in X.iloc[:, at]]
    sides = [side for name in X for side in possible_sides(X[name])]

    def left_over(rows, left):
        return sum(mass(y[r], weights[r], criterion) for r in (rows & left, rows & ~left))

    trees, waiting = model.trees, [(0, np.ones(n, bool))]
    while waiting:
        node, rows = waiting.pop()
        assert trees.rows[node] == rows.sum()
        allowed = [s for s in sides if min((rows & s).sum(), (rows & ~s).sum()) >= least]
        if trees.feature[node] == LEAF:
            assert not allowed or len(set(y[rows])) == 1
            continue
        left = goes_left(trees, node, codes[:, trees.feature[node]])
        assert min((rows & left).sum(), (rows & ~left).sum()) >= least
        best = min(left_over(rows, side) for side in allowed)
        assert left_over(rows, left) == pytest.approx(best, abs=1e-9)
        waiting += [(trees.left[node], rows & left), (trees.right[node], rows & ~left)]


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 70},
        {"min_samples_leaf": 0.03, "min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.07},
        {"max_leaf_nodes": 12},
        {"min_impurity_decrease": 0.006},
        {"ccp_alpha": 0.008},
        {"ccp_alpha": 0.008, "max_leaf_nodes": 15},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gini", 2), ("gini", 5), ("entropy", 2), ("log_loss", 5), ("squared_error", 0)],
)
def test_rows_are_partitioned_as_by_scikit_learn(criterion, n_classes, weighted, limits):
    random = np.random.default_rng(1)
    X = random.normal(size=(1500, 5)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=1500).astype(float)
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    weights = random.uniform(0.2, 2, 1500) if weighted else None
    peer = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    theirs = peer(criterion=criterion, random_state=0, **limits).fit(X, y, weights)
    ours = estimator(criterion, **limits).fit(X, y, weights)
    assert same_partition(ours.apply(X), theirs.apply(X))
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    if "max_depth" in limits:  # Deeper down, several columns may split a tiny node alike.
        assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)
    method = "predict_proba" if n_classes else "predict"
    assert getattr(ours, method)(X) == pytest.approx(getattr(theirs, method)(X))


@pytest.mark.parametrize("part", ["full", "holdout"])
@pytest.mark.parametrize("name", ["iris", "credit-g", "titanic", "adult", "cpu", "diamonds"])
def test_roots_match_rpart(name, part):
    root = reference(name)["rpart"][part]["root"]
    X, y = reference_table(name)
    if part == "holdout":
        X, y = holdout(X, y)[:2]
    criterion = "squared_error" if reference(name)["task"] == "regression" else "gini"
    fitted = estimator(criterion, max_depth=1, min_samples_leaf=7).fit(X, y)
    trees = fitted.model_.trees
    assert X.columns[trees.feature[0]] == root["variable"]
    if "threshold" in root:
        assert trees.cuts.tolist() == pytest.approx([root["threshold"]], rel=1e-3)
        assert same_partition(fitted.apply(X), X[root["variable"]] < root["threshold"])
    else:
        assert same_partition(fitted.apply(X), X[root["variable"]].isin(root["left"]))


def test_the_stars_example():
    table = pd.read_csv(EXAMPLES / "stars.csv")
    X, y = pd.get_dummies(table.drop(columns="y")), table["y"]
    for criterion, expected in (("gini", [0.03, 0.02, 0.38]), ("entropy", [0.12, 0.039, 1.0])):
        trace = rc.CARTClassifier(criterion=criterion, trace=True).fit(X, y).trace_
        gains = {found.column: found.gain for found in trace[0].candidates}
        assert [round(gains[name], 3) for name in ("X1_A", "X2", "X3_あ")] == expected
        assert trace[0].chosen == "X3_あ"
    trace = rc.CARTClassifier(trace=True).fit(X, y).trace_
    assert trace[0].impurity == pytest.approx(0.62)
    gains = {found.column: found.gain for found in trace[1].candidates if found.gain}
    assert gains["X3_い"] == gains["X1_C"] == max(gains.values())


def test_the_fruit_example():
    table = pd.read_csv(EXAMPLES / "fruit.csv")
    X, y = table.drop(columns="フルーツ"), table["フルーツ"]
    held = table.index.isin([2, 11, 13, 20, 23, 25])
    assert rc.CARTClassifier(max_depth=2).fit(X[~held], y[~held]).score(X[held], y[held]) == 1
    assert rc.CARTClassifier().fit(X, y).score(X, y) == 25 / 29


@pytest.mark.parametrize("n_classes", [2, 6])
def test_thousands_of_levels_are_grouped_by_what_they_predict(n_classes):
    random = np.random.default_rng(0)
    kinds = random.integers(0, n_classes, 3000)
    codes = random.integers(0, 3000, 30_000)
    X = pd.DataFrame({"shop": [f"店{code}" for code in codes]})
    fitted = rc.CARTClassifier().fit(X, kinds[codes])
    assert (fitted.get_n_leaves(), fitted.score(X, kinds[codes])) == (n_classes, 1)


def test_the_search_of_many_levels_comes_close_to_the_best_subset():
    n_levels, n_classes = 18, 5
    subsets = np.arange(1, 2 ** (n_levels - 1))[:, None] >> np.arange(n_levels) & 1
    for seed in range(5):
        random = np.random.default_rng(seed)
        counts = random.poisson(40 * random.dirichlet(np.ones(n_classes), n_levels)) + 1
        levels, y = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), n_classes)
        X = pd.DataFrame({"level": levels.astype(str)})
        root = rc.CARTClassifier(max_depth=1, trace=True).fit(X, y).trace_[0]
        left, total = subsets @ counts, counts.sum(axis=0)
        purity = sum((side**2).sum(axis=1) / side.sum(axis=1) for side in (left, total - left))
        best = (purity.max() - (total**2).sum() / len(y)) / len(y)
        assert 0.95 * best <= root.candidates[0].gain <= best + 1e-9


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.0, -0.0, 5e-324, -5e-324, np.nan, -np.nan, 1.7e308, -1.7e308, 1.0]),
        1e9 + np.random.default_rng(0).random(3000),  # A few neighbours share their leading bits.
        1 + np.random.default_rng(0).integers(0, 900, 3000) * 2.0**-52,  # All do.
        np.full(4, np.nan),
    ],
)
def test_presorting_ranks_any_doubles_exactly(values):
    for words in presort([values, values], np.array([False, False]), 1):
        rows, ranks = words & 0xFFFFFFFF, words >> 32
        assert rows.tolist() == np.argsort(values, kind="stable").tolist()
        dense = np.unique(values[rows], return_inverse=True)[1]
        assert (np.diff(ranks) > 0).tolist() == (np.diff(dense) > 0).tolist()


@pytest.mark.skipif(not CAN_PACK, reason="This processor has only one way to partition.")
def test_partitioning_by_word_and_by_vector_agree():
    by_word = inlined(partition._by_word)

    @numba.njit
    def both(a, b, n, new_ids, middle, spare):
        by_word(address(a, 0), n, address(new_ids, 0), middle, address(spare, 0))
        partition.partition(address(b, 0), n, address(new_ids, 0), middle, address(spare, 0))

    random = np.random.default_rng(0)
    for n in range(2, 40):
        words = np.arange(48) << 32 | random.permutation(48)
        new_ids, middle = random.permutation(48).astype(np.int32), random.integers(0, 48)
        a, b = words.copy(), words.copy()
        both(a, b, n, new_ids, middle, np.zeros(48, np.int64))
        renumbered = words[:n] >> 32 << 32 | new_ids[words[:n] & 0xFFFFFFFF]
        expected = sorted(renumbered, key=lambda word: word & 0xFFFFFFFF >= middle)
        assert a.tolist() == b.tolist() == [*expected, *words[n:]]
