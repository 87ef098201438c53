"""The rules are fit to sign."""

import re
from functools import cache

import numpy as np
import pytest

import rulecraft as rc
from rulecraft.ir.logic import formula_of
from rulecraft.ir.logic import tests_in as value_tests
from tests.learners.compact.samples import GRADES, classifier, every_kind, lines_of, loans, text_of

X, _, Y = loans()


@cache
def learned(kind):
    return classifier(kind, max_rules=12, min_samples_leaf=20).fit(X, Y)


def body_of(kind):
    return text_of(learned(kind)).partition("\nbegin\n")[2]


@every_kind
def test_numbers_are_short_and_counts_are_whole(kind):
    body = body_of(kind)
    assert not re.search(r"\.\d{4}", body)
    assert re.search(r"late (>=|<) 2\b", body)
    assert not re.search(r"late (>|<=) |late \S+ \d+\.", body)


@every_kind
def test_only_a_column_with_gaps_is_tested_for_them(kind):
    assert set(re.findall(r"(\S+) is (?:not )?missing", body_of(kind))) <= {"income", "(income"}


@every_kind
def test_rounding_to_32_bits_changes_no_row(kind):
    singles = X.astype({"income": np.float32, "ratio": np.float32})
    assert (learned(kind).predict_proba(singles) == learned(kind).predict_proba(X)).all()


@every_kind
def test_check_finds_nothing_and_the_evidence_is_the_tables(kind):
    assert not rc.check(rc.compile(learned(kind)), X, Y).findings
    rows = [getattr(line.then, "support", line.then.rows) for line in lines_of(learned(kind))]
    assert min(rows) >= 20
    assert kind == "Scorecard" or sum(rows) == len(X)


@pytest.mark.parametrize("kind", ["RuleList", "Scorecard"])
def test_a_rule_has_few_tests_and_ordered_text_only_in_bands(kind):
    conditions = [line.condition for line in lines_of(learned(kind)) if line.condition]
    assert len(set(conditions)) == len(conditions)
    bands = []
    for tests in (list(value_tests(formula_of(condition))) for condition in conditions):
        assert len({test.input for test in tests}) == len(tests) <= 3
        bands += ["".join(g for g in GRADES if g in t.values) for t in tests if t.input == "grade"]
    assert bands
    assert all(band in "".join(GRADES) for band in bands)


@pytest.mark.parametrize("commoner", ["a", "z"])
def test_points_are_whole_and_favour_the_commoner_class(commoner):
    y = np.where(Y == "good", commoner, "m")
    model = rc.ScorecardClassifier(max_rules=5, max_conditions=1, points_to_double=40).fit(X, y)
    assert f'odds of "{commoner}" are even at 500 points and double every 40' in text_of(model)
    assert all(line.then.values[0].is_integer() for line in lines_of(model))
    assert model.predict_proba(X)[:, list(model.classes_).index("m")].mean() == pytest.approx(
        (y == "m").mean(), abs=0.02
    )
