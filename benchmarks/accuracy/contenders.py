"""The models that are compared. Peers are set by hand, and are imported only when they run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulecraft as rc


class Contender(NamedTuple):
    name: str
    make: Callable  # (size, fold) -> an estimator
    sizes: tuple = (4, 8, 16)
    one_hot: bool = True


def ours(name, kind, sizes=(4, 8, 16), **settings):
    def make(size, fold):
        task = "Regressor" if fold.y.dtype.kind == "f" else "Classifier"
        return getattr(rc, kind + task)(max_rules=size, n_jobs=1, **settings)

    return Contender(f"rulecraft {name}", make, sizes, one_hot=False)


def scikit_tree(size, fold, min_samples_leaf=20):
    limits = {"max_leaf_nodes": size, "min_samples_leaf": min_samples_leaf, "random_state": 0}
    if fold.y.dtype.kind == "f":
        return DecisionTreeRegressor(**limits)
    return DecisionTreeClassifier(criterion="entropy", **limits)


def _shrunk_tree(size, fold):
    from imodels import HSTreeClassifier

    return HSTreeClassifier(scikit_tree(size, fold), reg_param=50)


def _figs(size, fold):
    from imodels import FIGSClassifier

    return FIGSClassifier(max_rules=size, random_state=0)


def _rule_fit(size, fold):
    from imodels import RuleFitClassifier

    return RuleFitClassifier(n_estimators=40, max_rules=size, random_state=0)


class _OptimalTree:
    """pystreed at depth 3, with each leaf's training rate as its probability."""

    def __init__(self, size, fold):
        from pystreed import STreeDRegressor

        self.tree = STreeDRegressor(max_depth=3, n_thresholds=7, time_limit=10, cost_complexity=0)

    def fit(self, X, y):
        self.tree.fit(X, y.astype(float))
        return self

    def predict_proba(self, X):
        rates = self.tree.predict(X)
        return np.column_stack([1 - rates, rates])


def _binned_scorecard(size, fold):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    return Scorecard(BinningProcess(list(fold.X.columns)), LogisticRegression())


def _lightgbm(size, fold):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1, n_jobs=1)


OURS = (
    ours("tree", "CompactTree", (4, 8, 16, None)),
    ours("list", "RuleList", (4, 8, 16, None)),
    ours("scorecard", "Scorecard", (4, 8, 16, None)),
    ours("scorecard, one test a rule", "Scorecard", max_conditions=1),
)
PEERS = (
    Contender("scikit-learn tree", scikit_tree),
    Contender("imodels HSTree", _shrunk_tree, (8, 16)),
    Contender("imodels FIGS", _figs, (8, 16)),
    Contender("imodels RuleFit", _rule_fit, (8, 16)),
    Contender("pystreed", _OptimalTree, (8,)),
    Contender("optbinning scorecard", _binned_scorecard, (None,), one_hot=False),
    Contender("LightGBM", _lightgbm, (None,)),
)
