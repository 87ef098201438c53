import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingClassifier

import rulecraft as rc
from rulecraft import ir
from rulecraft.ir.scorecards import point_rules
from rulecraft.ir.validation import build_model
from rulecraft.runtime.reference import holds, raw_scores, with_values
from tests import strategies
from tests.analysis.small import INPUTS, LITERALS, ROWS
from tests.evidence.loans import fitted, loans


def stated(rules, pattern):
    return float(re.search(pattern, "".join(rules.ir.comments.above))[1])


@st.composite
def stump_ensembles(draw):
    leaves = st.builds(lambda value: ir.Score((value,)), st.floats(-5, 5))
    members = []
    for column in draw(st.lists(st.sampled_from(INPUTS), min_size=1, max_size=6)):
        tests = strategies.conditions([column], LITERALS)
        members.append(ir.Member(draw(strategies.blocks(tests, leaves, total=True, depth=1))))
    scoring = ir.Scoring(
        (draw(st.floats(-2, 2)),), draw(st.sampled_from(["sum", "mean"])), "logistic"
    )
    body = ir.Ensemble(scoring, tuple(members))
    return rc.Rules(build_model(ir.Target("y", ("no", "yes")), INPUTS, body))


@settings(max_examples=25)
@given(stump_ensembles())
def test_every_kind_of_row_stays_within_the_stated_bounds(rules):
    tables, card = (rc.parse(rules.restyled(style).to_text()) for style in ("tables", "scorecard"))
    bound = stated(tables, r"at most (\S+)\. ")
    for row in ROWS[::3]:
        assert abs(raw_scores(tables.ir.body, row)[0] - raw_scores(rules.ir.body, row)[0]) <= bound
    moved = np.abs(card.predict_proba(ROWS) - rules.predict_proba(ROWS)).max()
    assert moved <= stated(card, r"probability by at most (\S+)\. ") + 1e-15


@pytest.mark.parametrize("target", ["status", "home", "debt"])
def test_learned_stumps(target):
    rules, table = fitted("boosted", target), loans(1000, seed=1)
    tables, card = rules.restyled("tables"), rules.restyled("scorecard")
    assert len(tables.ir.body.members) <= 4 and tables.n_rules < rules.n_rules
    assert np.abs(tables.predict_scores(table) - rules.predict_scores(table)).max() < 1e-10
    if target == "debt":
        moved = np.abs(card.predict(table) - rules.predict(table)).max()
        assert 0 < moved <= stated(card, r"prediction by at most (\S+)\.$")
    else:
        moved = np.abs(card.predict_proba(table) - rules.predict_proba(table)).max()
        assert 0 < moved <= stated(card, r"probability by at most (\S+)\. ") < 0.06


def test_points_are_what_each_input_costs_a_good_row():
    card = fitted("boosted").with_cutoff("bad", 0.2).restyled("scorecard")
    rules = point_rules(card.ir.body)
    assert card.classes[card.ir.body.scoring.favoured] == "good"
    assert all(rule.points[0] < 0 for rule in rules)
    table = loans(200, seed=2)
    assert ((card.predict(table) == "bad") == (card.predict_proba(table)[:, 0] >= 0.2)).all()
    for row in table.to_dict("records"):
        held = [rule for rule in rules if holds(rule.condition, with_values(card.ir, row))]
        inputs = [re.search("income|debt|home|late", str(rule.condition))[0] for rule in held]
        assert len(inputs) == len(set(inputs))


def test_imported_stumps():
    table = loans(1000).dropna()
    X = table[["income", "debt", "late"]]
    model = GradientBoostingClassifier(n_estimators=30, max_depth=1).fit(X, table["status"])
    tables = rc.compile(model).restyled("tables")
    np.testing.assert_allclose(tables.predict_proba(X), model.predict_proba(X), atol=1e-12)


def test_other_models_are_refused():
    with pytest.raises(rc.UnsupportedError, match=r"Tree 1 tests both .* depth of 1"):
        fitted("forest").restyled("tables")
    with pytest.raises(rc.UnsupportedError, match="Only an ensemble"):
        fitted("tree").restyled("scorecard")
