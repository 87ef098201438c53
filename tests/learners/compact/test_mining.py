import numpy as np
import pytest

import rulecraft as rc
from tests.learners.compact.samples import lines_of, loans

X, _, Y = loans(2500)
NEW, _, TRUTH = loans(8000, seed=1)


def test_each_rule_has_the_precision_and_held_out_rows_tell_the_truth():
    model = rc.RuleListClassifier(find="bad", min_precision=0.7, max_rules=5, held_out_score=True)
    *rules, rest = (line.then for line in lines_of(model.fit(X, Y)))
    assert len(rules) > 1
    assert [rule.value for rule in (*rules, rest)] == ["bad"] * len(rules) + ["good"]
    assert all(rule.counts[0] >= 0.7 * sum(rule.counts) for rule in rules)
    flagged = model.predict(NEW) == "bad"
    assert model.held_out_.precision == pytest.approx((TRUTH[flagged] == "bad").mean(), abs=0.07)
    assert model.held_out_.recall == pytest.approx(flagged[TRUTH == "bad"].mean(), abs=0.07)


@pytest.mark.parametrize("share", [0.05, 0.6])
def test_the_share_flagged_is_used_and_not_passed(share):
    model = rc.RuleListClassifier(find="bad", max_flagged=share, max_rules=5).fit(X, Y)
    assert 0.75 * share < (model.predict(X) == "bad").mean() <= share
    assert not rc.check(rc.compile(model), X, Y).findings


def test_the_limits_hold_on_all_rows_of_a_table_that_is_sampled():
    random = np.random.default_rng(0)
    X = random.random((150_000, 2))
    y = random.random(len(X)) < 0.6 * (X[:, 0] * X[:, 1]) ** 6
    flagged = rc.RuleListClassifier(find=True, min_precision=0.2, max_rules=3).fit(X, y).predict(X)
    assert y[flagged].mean() >= 0.2
    assert flagged[y].mean() > 0.4


def test_one_of_several_classes_named_as_text():
    y = np.where(Y == "bad", 7, X["member"].astype(int))
    model = rc.RuleListClassifier(find="7", max_rules=4).fit(X, y)
    labels = [line.then.value for line in lines_of(model)]
    assert labels[:-1] == [7, 7, 7]
    assert labels[-1] != 7


def test_a_precision_out_of_reach_flags_nothing_and_says_so(caplog):
    model = rc.RuleListClassifier(find="bad", min_precision=1, min_samples_leaf=100).fit(X, Y)
    assert set(model.predict(X)) == {"good"}
    assert 'No rule was found for "bad"' in caplog.text
