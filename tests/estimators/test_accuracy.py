"""Hold-out scores against scikit-learn's. As a script, it prints docs/learners.md's table."""

import numpy as np
import pytest

import rulecraft as rc
from tests.support import TABLES, holdout, real_table, reference

# The estimator's name, its parameters, and the key of its counterpart in the reference results.
LEARNERS = [
    ("CART", {"ccp_alpha": "cv"}, "cv_pruned_tree"),
    ("RandomForest", {}, "random_forest"),
    ("GradientBoosting", {}, "hist_gradient_boosting"),
]


def large_tables():
    return [table for table in TABLES if reference(table)["rows"] >= 200]


def scores(table, name, parameters, counterpart):
    """Accuracy or R² in points, for rulecraft and for scikit-learn."""
    about = reference(table)
    kind = "Classifier" if about["task"] == "classification" else "Regressor"
    X, y, X_test, y_test = holdout(*real_table(table))
    score = getattr(rc, name + kind)(**parameters).fit(X, y).score(X_test, y_test)
    return 100 * score, 100 * about["sklearn"][counterpart]["holdout_score"]


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner[0])
def test_the_mean_score_is_at_most_half_a_point_below_scikit_learns(learner):
    ours, theirs = np.mean([scores(table, *learner) for table in large_tables()], axis=0)
    assert ours >= theirs - 0.5


if __name__ == "__main__":
    rows = {
        table: [score for learner in LEARNERS for score in scores(table, *learner)]
        for table in large_tables()
    }
    for table, row in (rows | {"**Mean**": np.mean(list(rows.values()), axis=0)}).items():
        print("|", " | ".join([table, *(f"{score:.2f}" for score in row)]), "|")
