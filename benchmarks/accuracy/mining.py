"""Five rules for a rare class: each peer's recall, beside ours at the same held-out precision."""

import numpy as np

import rulecraft as rc
from benchmarks.accuracy.tables import folds

_RULES = 5
# Our lists are learned for each of these largest shares flagged, which trace out a curve.
_SHARES = (0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.22, 0.3, 0.45)


def _skope_rules(fold):
    from imodels import SkopeRulesClassifier

    model = SkopeRulesClassifier(precision_min=2 * fold.y.mean(), n_estimators=30, random_state=0)
    model.fit(fold.X.to_numpy(), fold.y)
    return model._predict_top_rules(fold.X_test.to_numpy(), _RULES)


def _ripper(fold):
    from wittgenstein import RIPPER

    model = RIPPER(max_rules=_RULES, random_state=0)
    model.fit(fold.X, fold.y, pos_class=1)
    return model.predict(fold.X_test)


def _iguanas(fold):
    import polars as pl
    from iguanas.ruleset_classifier import RulesetClassifier
    from xgboost import XGBClassifier

    model = RulesetClassifier(
        estimator=XGBClassifier(n_estimators=30, max_depth=3, n_jobs=1, random_state=0),
        scale_pos_weights=[1.0, 3.0, 10.0],
        ranking_metric="f1",
        max_rules=_RULES,
        min_improvement=0.0,
        metric_thresholds=[{"name": "precision", "operator": ">=", "value": 2 * fold.y.mean()}],
    )
    model.fit(pl.from_pandas(fold.X), pl.Series(fold.y))
    return model.predict(pl.from_pandas(fold.X_test))


PEERS = {"SkopeRules": _skope_rules, "RIPPER": _ripper, "iguanas": _iguanas}


def precision_and_recall(name, flag):
    """Over the held-out rows of all folds."""
    flags = np.concatenate([np.asarray(flag(fold), bool) for fold in folds(name)])
    hits = np.concatenate([fold.y_test == 1 for fold in folds(name)])
    return (flags & hits).sum() / max(flags.sum(), 1), (flags & hits).sum() / hits.sum()


def our_curve(name):
    """Held-out precision, falling, and recall, as more rows are flagged."""

    def point(share):
        model = rc.RuleListClassifier(find=1, max_flagged=share, max_rules=_RULES + 1, n_jobs=1)
        return precision_and_recall(name, lambda f: model.fit(f.X, f.y).predict(f.X_test))

    return np.array([point(share) for share in _SHARES])


def recall_at(curve, precision):
    """Where the curve last passes this precision, or 0 if it never reaches it."""
    reached = np.flatnonzero(curve[:, 0] >= precision)
    if not len(reached):
        return 0.0
    pair = curve[reached[-1] : reached[-1] + 2][::-1]
    return float(np.interp(precision, pair[:, 0], pair[:, 1]))
