"""All the estimators, and a table with every kind of column."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

from rulecraft import estimators
from rulecraft.learners.catalogue import ESTIMATOR_NAMES

CLASSIFIERS = [name for name in ESTIMATOR_NAMES if name.endswith("Classifier")]
REGRESSORS = [name for name in ESTIMATOR_NAMES if name.endswith("Regressor")]
every_estimator = pytest.mark.parametrize("name", CLASSIFIERS + REGRESSORS)


def is_taught(name):
    return name.startswith(("CompactTree", "RuleList", "Scorecard"))


def size_parameter(name):
    return "max_depth" if "max_depth" in make(name).get_params() else "max_rules"


def make(name, **parameters):
    estimator = getattr(estimators, name)()
    if "n_estimators" in estimator.get_params():
        estimator.set_params(n_estimators=30)
    if is_taught(name):
        estimator.set_params(max_rules=8)  # Choosing the size would take several more searches.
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
