import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import rulecraft as rc
from rulecraft.learners.compact import validation
from tests.learners.compact.samples import loans, text_of


def test_the_held_out_score_is_what_new_rows_give():
    (X, _, y), (new, _, truth) = loans(), loans(8000, seed=1)
    model = rc.CompactTreeClassifier(held_out_score=True).fit(X, y)
    held_out = model.held_out_
    assert held_out.n_rows == len(X)
    on_new_rows = roc_auc_score(truth, model.predict_proba(new)[:, 1])
    assert held_out.score == pytest.approx(on_new_rows, abs=0.03)
    assert held_out.accuracy == pytest.approx(model.score(new, truth), abs=0.03)
    assert held_out.by_size[0].score < held_out.by_size[2].score < held_out.teacher_score
    assert text_of(rc.CompactTreeClassifier().fit(X, y)) == text_of(model)


def test_a_held_out_fold_has_no_say_in_what_scores_it(monkeypatch):
    X, odds, _ = loans(300)
    trial, pairs = validation._trial, []

    def twice(train, tested, *others):
        assert not set(train.y) & set(tested.y)
        altered = tested.take(np.arange(tested.n_rows // 2))
        altered.y[:] = -altered.y
        pairs.append((trial(train, tested, *others), trial(train, altered, *others)))
        return pairs[-1][0]

    monkeypatch.setattr(validation, "_trial", twice)
    rc.CompactTreeRegressor(held_out_score=True).fit(X, odds)
    assert len(pairs) == 5
    for whole, half in pairs:
        assert (whole.chosen[: len(half.chosen)] == half.chosen).all()
        assert (whole.teacher[: len(half.teacher)] == half.teacher).all()


def test_validation_stops_at_the_size_of_the_truth():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 5))
    y = random.random(3000) < np.select([X[:, 0] > 0.5, X[:, 1] > 0], [0.9, 0.5], 0.1)
    assert rc.CompactTreeClassifier().fit(X, y).n_rules_ == 3


def test_a_few_rows_get_no_score():
    model = rc.CompactTreeClassifier(held_out_score=True).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert not hasattr(model, "held_out_")
