"""Made-up loans, and rules for them."""

from functools import cache

import numpy as np
import pandas as pd

import rulecraft as rc

POLICY = """\
rulecraft 2
predict decision: "approve", "review", "decline"
input income: number
input debt: number
input home: text in ("own", "rent", "family")
let dti = debt / income
H1: if dti is missing then "review" because "No income"
D1: if dti > 0.5 then "decline" because "High debt"
X1: if home = "family" then "review"
A1: otherwise "approve"
"""


def loans(rows, seed=0, risk=1.0):
    """About one in eight goes bad, and `risk` multiplies each row's chance of that."""
    draw = np.random.default_rng(seed)
    income = draw.lognormal(8, 0.5, rows).round()
    debt = draw.lognormal(6.8, 0.7, rows).round()
    home = draw.choice(3, rows, p=[0.45, 0.4, 0.15])
    late = draw.poisson(0.3, rows)
    odds = np.exp(-1.5 + 0.9 * np.log(debt / income) + 0.5 * (home == 1) + 0.6 * late)
    is_bad = draw.random(rows) < risk * odds / (1 + odds)
    return pd.DataFrame(
        {
            "income": np.where(draw.random(rows) < 0.03, np.nan, income),
            "debt": debt,
            "home": pd.Categorical.from_codes(home, ["own", "rent", "family"]),
            "late": late,
            "status": pd.Categorical.from_codes(is_bad.astype(int), ["good", "bad"]),
        }
    )


@cache
def fitted(kind, target="status"):
    """Rules of a kind, learned from `loans(4000)`."""
    table = loans(4000)
    X, y = table.drop(columns=target), table[target]
    if target == "debt":
        model = rc.CARTRegressor(max_leaf_nodes=6, min_samples_leaf=100)
        model = model if kind == "tree" else rc.GradientBoostingRegressor(max_depth=1)
    elif kind == "tree":
        model = rc.CARTClassifier(max_leaf_nodes=10, min_samples_leaf=100)
    elif kind == "forest":
        model = rc.RandomForestClassifier(n_estimators=5, max_depth=3, random_state=0)
    else:
        model = rc.GradientBoostingClassifier(n_estimators=60, max_depth=1)
    rules = rc.compile(model.fit(X, y))
    return rules.restyled("scorecard").recount(X) if kind == "scorecard" else rules
