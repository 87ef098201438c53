"""All ten estimators, and a table with every kind of column."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import rulecraft as rc

CLASSIFIERS = [name for name in rc.__all__ if name.endswith("Classifier")]
REGRESSORS = [name for name in rc.__all__ if name.endswith("Regressor")]
every_estimator = pytest.mark.parametrize("name", CLASSIFIERS + REGRESSORS)


def make(name, **parameters):
    estimator = getattr(rc, name)()
    if "n_estimators" in estimator.get_params():
        estimator.set_params(n_estimators=30)
    return estimator.set_params(**parameters)


def mixed_table(estimator, n_rows=600):
    """A target of the kind that the estimator takes, which depends on every column."""
    random = np.random.default_rng(0)
    days = random.integers(100, size=n_rows)
    X = pd.DataFrame(
        {
            "amount": random.normal(size=n_rows).round(2),
            "地域": random.choice(["東", "西", "南"], n_rows),
            "member": random.random(n_rows) < 0.5,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    y = (X["amount"] > 0) * 1.0 + (X["地域"] == "西") + X["member"] + (days > 50)
    X.loc[::23, "amount"], X.loc[::29, "地域"], X.loc[::31, "joined"] = np.nan, None, pd.NaT
    return X, pd.Series(
        np.where(y >= 2, "yes", "no") if is_classifier(estimator) else y, name="結果"
    )
