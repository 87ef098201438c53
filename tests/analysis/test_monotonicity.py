import json
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft.runtime.reference import decide
from tests.analysis import computing, small
from tests.analysis.computing import lending, parsed
from tests.analysis.small import learned, policy
from tests.support import EXAMPLES, run_cli


def measures(rules, row):
    found = decide(rules.ir, row)
    if found.value is None:
        return ()
    return (found.value == "yes", found.probabilities[1]) if rules.classes else (found.value,)


def breaks(rules, lower, higher, direction):
    pairs = zip(measures(rules, lower), measures(rules, higher), strict=False)
    return any(direction * after < direction * before for before, after in pairs)


def verdict(rules, name, direction=1, **options):
    """True for a proof, False for two rows that really break it, and None for undecided."""
    asked = {"increasing" if direction > 0 else "decreasing": name}
    result = rc.check(rules, **asked, **options)
    for each in result.findings:
        if each.kind == "monotonicity":
            assert not result.proven and each.raised | {name: each.example[name]} == each.example
            if set(rules.classes) <= {"no", "yes"}:
                assert each.example[name] < each.raised[name]
                assert breaks(rules, each.example, each.raised, direction)
            return False
    return bool(result.proven) or None


def holds_on(rules, rows, name, direction):
    values = sorted({row[name] for row in rows} - {None})
    return not any(
        breaks(rules, row | {name: low}, row | {name: high}, direction)
        for row in rows
        if row[name] is None
        for low, high in combinations(values, 2)
    )


directions = st.sampled_from([1, -1])


@settings(max_examples=50)
@given(small.rule_sets() | small.rule_sets(()), st.sampled_from(["x", "flag", "day"]), directions)
def test_plain_rules_agree_with_brute_force(rules, name, direction):
    assert verdict(rules, name, direction) is holds_on(rules, small.ROWS, name, direction)


@pytest.mark.slow
@settings(max_examples=100)
@given(st.data(), st.booleans(), directions)
def test_no_false_proof_where_the_rules_compute(data, labelled, direction):
    lines = computing.policy_lines(labelled)
    rules = parsed(data.draw(lines | computing.scorecard_lines() if labelled else lines), labelled)
    if verdict(rules, "a", direction, budget=1_000_000):
        assert holds_on(rules, computing.ROWS, "a", direction)


tests = st.sampled_from(["x > 1", "x <= 2", "1 < x <= 2", "x = 1", "x is missing"])
others = st.sampled_from(["", ' and job = "a"', ' and job != "a"', " or flag = true"])


@settings(max_examples=60)
@given(st.lists(st.tuples(tests, others, st.integers(-3, 3)), min_size=1, max_size=5), directions)
def test_scorecards_agree_with_brute_force(lines, direction):
    scale = [
        "start 0",
        'odds of "yes" are even at 0 points and double every 20',
        'decide "yes" if score > 0',
    ]
    rules = policy("scorecard", *scale, *(f"if {a}{b} add {points}" for a, b, points in lines))
    rows = [row for row in small.ROWS if row["day"] is None]
    assert verdict(rules, "x", direction) is holds_on(rules, rows, "x", direction)


def test_a_ratio_needs_a_guard_on_its_sign():
    bands = ['if debt / income > 0.45 then "decline"', 'if debt / income > 0.3 then "review"']
    assert verdict(lending(*bands, 'otherwise "approve"'), "debt") is False
    guard = 'if not (0 < income < 1e9) then "review"'
    guarded = lending(guard, *bands, 'otherwise "approve"')
    assert verdict(guarded, "debt") is True
    assert verdict(guarded, "debt", -1) is False
    assert verdict(guarded, "debt", -1, positive="approve") is True
    assert verdict(guarded, "debt", positive="review") is False


@pytest.mark.parametrize("target", ["sex", "body_mass_g"])
def test_a_constrained_ensemble_is_proven_and_the_reverse_refuted(target):
    from sklearn import ensemble

    table = learned(target=target)[1]
    X = table[["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]]
    kind = (
        ensemble.HistGradientBoostingClassifier
        if target == "sex"
        else ensemble.HistGradientBoostingRegressor
    )
    rules = rc.compile(kind(max_iter=20, monotonic_cst={"bill_length_mm": 1}).fit(X, table[target]))
    assert verdict(rules, "bill_length_mm") is True
    assert verdict(rules, "bill_length_mm", -1) is False


def test_through_a_scorecards_probability_and_an_ordered_input():
    rules = rc.load(EXAMPLES / "lending.rules")
    assert verdict(rules, "grade") is verdict(rules, "late_payments") is True
    assert verdict(rules, "years", -1) is True
    assert verdict(rules, "grade", -1) is False


def test_the_command():
    model = EXAMPLES / "risk.rules"
    run = run_cli("check", model, "--increasing", "years", "--decreasing", "grade")
    assert (
        run.exit_code == 0 and 'the probability of "good" never falls as years rises' in run.stdout
    )
    run = run_cli("check", model, "--increasing", "years", "--positive", "bad", "--json")
    (finding,) = json.loads(run.stdout)["findings"]
    assert run.exit_code == 1 and finding["example"]["years"] < finding["raised"]["years"]
    assert "Did you mean 'years'" in run_cli("check", model, "--increasing", "year").stderr
    assert "no order" in run_cli("check", model, "--increasing", "job").stderr
    assert run_cli("check", model, "--increasing", "years", "--positive", "fine").exit_code == 2
