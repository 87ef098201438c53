"""Hold-out scores against scikit-learn's. As a script, it prints docs/learners.md's table."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn.model_selection import GridSearchCV

import rulecraft as rc
from tests.real_tables import CLASS_TABLES, real_table
from tests.support import holdout

LEARNERS = {"CART": {"ccp_alpha": "cv"}, "RandomForest": {}, "GradientBoosting": {}}
SMALL = ["glass", "shuttle", "penguins", "titanic", "cars", "cpu", "homes"]
LARGE = ["credit", "jobs"]


def peer(name, task, X, y):
    if name != "CART":
        prefix = "Hist" if name == "GradientBoosting" else ""
        return getattr(ensemble, prefix + name + task)(random_state=0)
    full = getattr(tree, "DecisionTree" + task)(random_state=0)
    path = full.cost_complexity_pruning_path(X, y).ccp_alphas.clip(0)
    return GridSearchCV(full, {"ccp_alpha": np.quantile(path, 1 - np.geomspace(1, 1e-3, 12))})


def scores(table, name):
    """Accuracy or R² in points, for rulecraft and for scikit-learn."""
    task = "Classifier" if table in CLASS_TABLES else "Regressor"
    table, labels = real_table(table)
    X, y, X_test, y_test = holdout(table, labels)
    ours = getattr(rc, name + task)(**LEARNERS[name]).fit(X, y).score(X_test, y_test)
    X, y, X_test, y_test = holdout(pd.get_dummies(table), labels)
    return 100 * ours, 100 * peer(name, task, X, y).fit(X, y).score(X_test, y_test)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_the_mean_score_is_at_most_half_a_point_below_scikit_learns(name):
    ours, theirs = np.mean([scores(table, name) for table in SMALL + LARGE], axis=0)
    assert ours >= theirs - 0.5


if __name__ == "__main__":
    rows = {t: [score for name in LEARNERS for score in scores(t, name)] for t in SMALL + LARGE}
    for table, row in (rows | {"**Mean**": np.mean(list(rows.values()), axis=0)}).items():
        print("|", " | ".join([table, *(f"{score:.2f}" for score in row)]), "|")
