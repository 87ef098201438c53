"""Tables and comparisons for the tests of forests and boosting."""

from dataclasses import fields

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from rulecraft.trees import LEAF


def coarse(n_rows, n_classes, seed=0, missing=0.0):
    """Numbers with so few values that binning loses nothing. No classes means regression."""
    random = np.random.default_rng(seed)
    X = random.integers(60, size=(n_rows, 5)).astype(float)
    y = X[:, 0] + 20 * np.sin(X[:, 1] / 9) + X[:, 2] * X[:, 3] / 60 + random.normal(0, 8, n_rows)
    X[random.random(X.shape) < missing] = np.nan
    return X, (y.argsort().argsort() * n_classes // n_rows if n_classes else y)


def mixed(n_rows, n_classes, n_levels=12, seed=0):
    """Text, numbers, a boolean and a date, with gaps."""
    random = np.random.default_rng(seed)
    level, days = random.integers(n_levels, size=n_rows), random.integers(400, size=n_rows)
    X = pd.DataFrame(
        {
            "店": [f"店{index}" for index in level],
            "amount": random.normal(size=n_rows),
            "member": random.random(n_rows) < 0.3,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    y = random.normal(size=n_levels)[level] + X["amount"] + X["member"] + days / 200
    y = (y + random.normal(0, 0.3, n_rows)).to_numpy()
    for name in ["店", "amount", "joined"]:
        X.loc[random.random(n_rows) < 0.05, name] = None
    return X, (y.argsort().argsort() * n_classes // n_rows if n_classes else y)


tables = st.builds(
    mixed,
    n_rows=st.integers(6, 300),
    n_classes=st.sampled_from([0, 2, 3, 6]),
    n_levels=st.sampled_from([1, 3, 40]),
    seed=st.integers(0, 1000),
)


def same_trees(one, other):
    a, b = one.model_.trees, other.model_.trees
    return all(np.array_equal(getattr(a, f.name), getattr(b, f.name)) for f in fields(a))


def leaf_rows(model):
    """Per tree, the training rows that each leaf records."""
    trees = model.model_.trees
    parts = zip(*(np.split(a, trees.roots[1:]) for a in (trees.rows, trees.feature)), strict=True)
    return [rows[feature == LEAF] for rows, feature in parts]


def rows_reaching_leaves(model, X):
    """Per tree, the rows that the evaluator sends to each leaf, in ascending order."""
    return [np.sort(np.bincount(leaves)) for leaves in model._run(X).leaves().T]


def cost_of_noise(model, X, y):
    """How much hold-out score a text column of 500 random levels takes from the model."""
    noise = np.random.default_rng(0).integers(500, size=len(y)).astype(str)
    half, X = len(y) // 2, pd.DataFrame(X).add_prefix("x")
    clean, noisy = (
        model.fit(table[:half], y[:half]).score(table[half:], y[half:])
        for table in (X, X.assign(noise=noise))
    )
    return clean - noisy
