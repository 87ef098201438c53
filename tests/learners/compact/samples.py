"""Tables with a known truth, and ways to look at what was learned from them."""

import numpy as np
import pandas as pd
import pytest

import rulecraft as rc
from rulecraft.ir import Block
from rulecraft.ir.scorecards import point_lines
from rulecraft.ir.walk import rules_in

KINDS = ("CompactTree", "RuleList", "Scorecard")
GRADES = ["A", "B", "C", "D", "E"]
every_kind = pytest.mark.parametrize("kind", KINDS)


def classifier(kind, **settings):
    return getattr(rc, kind + "Classifier")(**settings)


def regressor(kind, **settings):
    return getattr(rc, kind + "Regressor")(**settings)


def loans(n_rows=1500, seed=0):
    """Every kind of column, the log odds of "bad", and labels drawn from them."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": random.lognormal(10, 0.5, n_rows).round(),
            "ratio": random.random(n_rows).round(2),
            "late": random.poisson(1.0, n_rows),
            "地域": random.choice(["東", "西", "南", "北"], n_rows),
            "grade": pd.Categorical(random.choice(GRADES, n_rows), GRADES, ordered=True),
            "member": random.random(n_rows) < 0.5,
            "opened": pd.Timestamp("2018-01-01")
            + pd.to_timedelta(random.integers(2000, size=n_rows), "D"),
        }
    )
    odds = (
        1.5 * (X["late"] >= 2)
        + 1.5 * np.sin(9 * X["ratio"])
        + 1.2 * (X["地域"] == "西")
        + 0.5 * np.array([0, 2, 1, 3, 2])[X["grade"].cat.codes]
        - 1.5 * np.log(X["income"] / 22_000)
        - 2.7
    ).to_numpy()
    X.loc[::11, "income"] = np.nan
    return X, odds, np.where(random.random(n_rows) < 1 / (1 + np.exp(-odds)), "bad", "good")


def text_of(model):
    return rc.compile(model).to_text()


def lines_of(model):
    body = model.model_.body
    return list(rules_in(body)) if isinstance(body, Block) else point_lines(body)
