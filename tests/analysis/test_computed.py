"""`check`, `diff` and `explain` on rules with lets, other models' values, outputs and reasons."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft.ir.walk import rules_in
from rulecraft.runtime.reference import decide
from tests import policies
from tests.analysis import computing
from tests.analysis.computing import ROWS, lending, parsed
from tests.support import EXAMPLES, run_cli

LENDING = (EXAMPLES / "lending.rules").read_text()
SCORECARD = (EXAMPLES / "risk.rules").read_text()


def of_kind(findings, kind):
    return [each for each in findings if each.kind == kind]


def edited(text, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return rc.parse(text, EXAMPLES)


@settings(max_examples=30)
@given(st.data(), st.booleans(), st.booleans())
def test_check_agrees_with_brute_force(data, labelled, fenced):
    rules = parsed(data.draw(computing.policy_lines(labelled)), labelled, fenced)
    result, decided = rc.check(rules), [decide(rules.ir, row) for row in ROWS]
    gaps, dead = of_kind(result.findings, "gap"), {f.rule for f in of_kind(result.findings, "dead")}
    assert all(decide(rules.ir, gap.example).value is None for gap in gaps)
    assert not dead & {each.rule for each in decided}
    has_hole = any(each.value is None for each in decided)
    assert gaps or result.undecided or not has_hole
    if fenced:
        assert not [each for each in result.undecided if "needed" not in each.message]
        assert bool(gaps) == has_hole
        if labelled:
            names = {rule.name for rule in rules_in(rules.ir.body)} - {"F"}
            assert dead == names - {each.rule for each in decided}


@settings(max_examples=30)
@given(st.data(), st.booleans(), st.booleans())
def test_diff_agrees_with_brute_force(data, labelled, fenced):
    first, second = (data.draw(computing.policy_lines(labelled)) for _ in range(2))
    at = data.draw(st.integers(0, min(len(first), len(second)) - 1))
    second = [*first[:at], second[at], *first[at + 1 :]]
    if any(line.startswith("otherwise") for line in second[:-1]):
        second = second[: at + 1]
    old, new = (parsed(lines, labelled, fenced) for lines in (first, second))
    result = rc.diff(old, new)
    both = [(decide(old.ir, row), decide(new.ir, row)) for row in ROWS]
    kept = [(a, b) for a, b in both if a.value == b.value]
    for claim, truth in (
        (result.equivalent, len(kept) == len(both)),
        (result.same_outputs, all(a.outputs == b.outputs for a, b in kept)),
        (result.same_reasons, all(a.reasons == b.reasons for a, b in kept)),
    ):
        assert claim is truth if fenced else truth or not claim
    for changes, what in (
        (result.changes, "value"), (result.output_changes, "outputs"),
        (result.reason_changes, "reasons"),
    ):  # fmt: skip
        for change in changes:
            was, now = decide(old.ir, change.example), decide(new.ir, change.example)
            assert getattr(was, what) != getattr(now, what)
    assert result.summary in str(result)


@pytest.mark.slow
@settings(max_examples=100)
@given(policies.policies_with_rows(n_rows=20))
def test_any_policy_is_audited_truly(case):
    model, rows = case
    rules, decided = rc.Rules(model), [decide(model, row) for row in rows]
    result = rc.check(rules, budget=300_000)
    assert result.summary in str(result)
    dead = {each.rule for each in of_kind(result.findings, "dead") if each.rule}
    assert not dead & {each.rule for each in decided}
    assert all(decide(model, gap.example).value is None for gap in of_kind(result.findings, "gap"))
    assert not result.ok or all(each.value is not None for each in decided)
    assert rc.diff(rules, rules).ok
    found = rules.explain(rows[0])
    assert str(found) and (found.decision, found.outputs) == (decided[0].value, decided[0].outputs)
    if found.change is not None:
        assert decide(model, found.change.row).value == found.change.decision != found.decision
    elif found.change_is_proven:
        assert {each.value for each in decided} == {found.decision}


def test_the_example_policy_is_sound():
    for name in ("lending.rules", "risk.rules"):
        assert run_cli("check", EXAMPLES / name).exit_code == 0


def test_a_gap_between_bands_of_a_ratio():
    rules = lending(
        "let dti = debt / income", 'if dti <= 0.4 then "approve"',
        'if debt / income > 0.45 then "decline"'
    )  # fmt: skip
    result = rc.check(rules)
    assert not result.undecided
    (gap,) = [each for each in result.findings if not each.unusual]
    assert gap.condition == "0.4 < dti <= 0.45 or dti is missing"
    assert decide(rules.ir, gap.example).value is None


@pytest.mark.parametrize(
    "estimator",
    ["GradientBoostingClassifier", "RandomForestClassifier"],
)
@pytest.mark.parametrize(("target", "label"), [("sex", "male"), ("species", "Adelie")])
def test_a_gap_between_bands_of_a_probability(tmp_path, estimator, target, label):
    from sklearn import ensemble

    table = pd.read_csv(EXAMPLES / "penguins.csv").dropna()
    model = getattr(ensemble, estimator)(n_estimators=20, random_state=0)
    X = table.drop(columns="species").select_dtypes("number")
    rc.compile(model.fit(X, table[target])).save(tmp_path / "m.json")

    def bands(edge):
        return lending(
            f'let risk = probability of "{label}" from "m.json"', 'if risk <= 0.3 then "approve"',
            f'if {edge} < risk <= 0.6 then "review"', 'if risk > 0.6 then "decline"',
            base_dir=tmp_path,
        )  # fmt: skip

    result = rc.check(bands(0.3))
    assert result.ok, result
    result = rc.check(bands(0.36))
    assert not result.undecided and len(result.findings) == 1
    for gap in result.findings:
        assert 0.3 < gap.derived["risk"] <= 0.36
        assert decide(bands(0.36).ir, gap.example).value is None


@pytest.mark.parametrize(
    "tests",
    [
        ["debt > income", "income >= debt", "debt is missing or income is missing"],
        ["floor(debt) <= 3", "floor(debt) >= 4", "debt is missing"],
        ["abs(debt) >= 0", "debt is missing"],
    ],
)
def test_what_arithmetic_rules_out_is_no_gap(tests):
    result = rc.check(lending(*(f'if {test} then "review"' for test in tests)))
    assert result.ok, result


def test_a_gap_that_needs_a_missing_operand_is_unusual():
    (gap,) = rc.check(
        lending('if debt + income <= 1 then "approve"', 'if debt + income > 1 then "review"')
    ).findings
    assert (gap.condition, gap.unusual) == ("debt + income is missing", True)


def test_a_rule_that_arithmetic_leaves_no_row():
    rules = lending(
        'if debt / income > 0.4 then "review"',
        'D: if 50 <= debt <= 900 and 0 < income <= 100 then "decline"', 'otherwise "approve"',
    )  # fmt: skip
    (dead,) = rc.check(rules).findings
    assert (dead.rule, dead.others) == ("D", ("R1",))
    assert decide(rules.ir, dead.example).rule == "R1"


def test_a_longer_prefix_after_a_shorter_one_is_dead():
    lines = ['if zip starts with "90" then "review"', 'if zip starts with "907" then "decline"']
    (dead,) = rc.check(lending("input zip: text", *lines, 'otherwise "approve"')).findings
    assert (dead.rule, dead.example["zip"]) == ("R2", "907")
    assert rc.check(lending("input zip: text", *lines[::-1], 'otherwise "approve"')).ok


def test_a_computed_number_that_can_be_missing_is_a_gap():
    guard = "if debt is missing or income is missing then 0"
    (gap,) = rc.check(lending(guard, "otherwise debt / income", labels="number")).findings
    assert (gap.rule, gap.example["income"], gap.unusual) == ("R2", 0, False)


def test_a_missing_marker_is_no_value():
    rules = lending(
        "input n: number missing (-1)", 'if -1 <= n <= -1 then "review"', 'otherwise "approve"'
    )
    assert {each.kind for each in rc.check(rules).findings} == {"dead", "impossible"}


def test_labels_are_judged_against_the_cutoff():
    def tree(cutoff, label):
        lines = [
            f'if debt > 1 then "{label}" {{"bad": 2, "good": 8}}',
            'otherwise "good" {"good": 9}',
        ]
        return rc.parse(
            "\n".join(
                ["rulecraft 2", 'predict y: "bad", "good"', *cutoff, "input debt: number", *lines]
            )
        )

    assert rc.check(tree(['cutoff "bad" at 0.2'], "bad")).ok
    assert not rc.check(tree([], "bad")).ok
    assert (
        "reaches the cut-off" in rc.check(tree(['cutoff "bad" at 0.1'], "good")).findings[0].message
    )
    assert "below the cut-off" in rc.check(tree(['cutoff "bad" at 0.3'], "bad")).findings[0].message


def test_a_scorecard_is_judged_against_its_cutoff():
    rules = edited(SCORECARD, '"bad", "good"\n', '"bad", "good"\ncutoff "bad" at 0.205\n')
    assert rc.check(rules).ok
    (finding,) = rc.check(edited(rules.to_text(), "at 0.205", "at 0.3")).findings
    assert finding.kind == "contradiction" and "cut-off of 0.3" in finding.message


def test_a_computed_label_is_judged_against_its_probabilities():
    def calibrated(edge):
        shares = 'probabilities {"no": 1 - p, "yes": p}'
        return lending(
            "let p = coalesce(min(max(debt, 0), 1), 0)", f'if p > {edge} then "yes" {shares}',
            f'otherwise "no" {shares}', labels='"no", "yes"',
        )  # fmt: skip

    assert rc.check(calibrated(0.5)).ok
    (finding,) = rc.check(calibrated(0.4)).findings
    assert finding.kind == "contradiction" and 0.4 < finding.example["debt"] < 0.5


def test_a_changed_let_is_a_change():
    old, new = edited(LENDING), edited(LENDING, "dti = debt / income", "dti = (debt + 50) / income")
    result = rc.diff(old, new)
    assert result.equivalent is False
    assert "dti was debt / income, and is now (debt + 50) / income." in result.notes
    assert any("old(dti)" in c.condition and "new(dti)" in c.condition for c in result.changes)
    assert rc.diff(old, edited(LENDING, "dti", "ratio", "2 * income", "income * 2")).ok


def test_changed_outputs_are_listed_apart():
    result = rc.diff(edited(LENDING), edited(LENDING, "income, 20000)", "income, 25000)"))
    assert (result.equivalent, result.same_outputs, result.ok) == (True, False, False)
    (change,) = result.output_changes
    assert change.old.outputs["limit"] == 20000 < change.new.outputs["limit"]
    assert "outputs change" in result.summary


def test_a_changed_reading_is_a_change():
    result = rc.diff(edited(LENDING), edited(LENDING, '"web": "online"', '"web": "branch"'))
    assert {change.example["channel"] for change in result.changes} == {"web"}
    result = rc.diff(edited(LENDING), edited(LENDING, "(-999, ", "("))
    assert {change.example["income"] for change in result.changes} == {-999}

    def flag(meaning):
        return lending(
            f'input f: boolean spelled {{"1st": {meaning}}}', 'if f = true then "review"'
        )

    assert {c.example["f"] for c in rc.diff(flag("true"), flag("false")).changes} == {"1st"}


def test_swapped_reasons_and_a_new_name(tmp_path):
    lines = 'A: if debt > 9 then "decline" because "{}"\nB: otherwise "decline" because "{}"'
    versions = [
        lines.format("x", "y"),
        lines.format("y", "x"),
        lines.format("x", "y").replace("A:", "C:"),
    ]
    paths = [tmp_path / f"{at}.rules" for at in range(3)]
    for text, path in zip(versions, paths, strict=True):
        lending(text).save(path)
    swapped = run_cli("diff", paths[0], paths[1])
    assert (
        swapped.exit_code == 1
        and '"x" -> "y"' in swapped.stdout
        and "equivalent" not in swapped.stdout
    )
    renamed = run_cli("diff", paths[0], paths[2], "--json")
    assert renamed.exit_code == 0
    assert json.loads(renamed.stdout)["renamed"] == [{"old": "A", "new": "C"}]
    result = rc.diff(rc.load(paths[0]), rc.load(paths[1]), {"debt": [1, 2, 30]})
    assert (result.changed_rows, result.reason_rows) == (0, 3)


def test_scorecards_are_compared_by_proof():
    old = edited(SCORECARD)
    result = rc.diff(old, edited(SCORECARD, "add -45", "add -35"))
    assert result.equivalent is False and any("add -35" in note for note in result.notes)
    result = rc.diff(old, edited(SCORECARD, "add 20", "add 21"))
    assert (result.equivalent, result.same_probabilities) == (True, False)
    result = rc.diff(old, edited(SCORECARD, "Low bureau grade", "Poor grade"))
    assert (result.equivalent, result.same_probabilities, result.same_reasons) == (
        True,
        True,
        False,
    )


def test_swap_sets_have_their_rates(tmp_path):
    old, new = (lending(f'if debt > {n} then "decline"', 'otherwise "approve"') for n in (5, 7))
    data = {"debt": [1, 1, 1, 6, 6, 6, 6, 9], "bad": [0, 0, 0, 1, 0, 0, None, 1]}
    result = rc.diff(old, new, data, "bad")
    assert result.positive == 1
    swap = result.swaps[0]
    assert (swap.old, swap.new, swap.rows, swap.labelled, swap.rate) == (
        "decline",
        "approve",
        4,
        3,
        1 / 3,
    )
    assert swap.low < swap.rate < swap.high and [s.rate for s in result.swaps[1:]] == [0, 1]
    old.save(tmp_path / "a.rules"), new.save(tmp_path / "b.rules")
    (tmp_path / "d.csv").write_text("debt,status\n1,paid\n6,paid\n6,lost\n6,paid\n6,paid\n")
    arguments = "diff", tmp_path / "a.rules", tmp_path / "b.rules", "--data", tmp_path / "d.csv"
    assert "25.0%" in run_cli(*arguments, "--target", "status").stdout
    assert "75.0%" in run_cli(*arguments, "--target", "status", "--positive", "paid").stdout
    assert run_cli(*arguments, "--positive", "paid").exit_code == 2


def test_explain_shows_lets_outputs_and_a_real_change():
    rules = edited(LENDING)
    blank = dict.fromkeys(column.name for column in rules.inputs)
    found = rules.explain(blank | {"debt": 2000, "income": 4000, "years": 8})
    assert (found.rule, found.lets[0].name, found.lets[0].value) == ("D1", "dti", 0.5)
    assert [(edit.input, edit.new) for edit in found.change.edits] == [("debt", 1800)]
    found = rules.explain(blank | {"debt": 0, "income": 4000, "years": 8})
    assert 'Outputs: limit = 12000, product = "standard"' in str(found)


def test_explain_shows_a_scorecards_points():
    found = edited(SCORECARD).explain(
        {"years": 1, "job": "clerk", "late_payments": 3, "grade": "A"}
    )
    assert [(step.rule, step.points) for step in found.points if step.holds] == [("P2", (-45,))]
    assert found.scores == (535,) and found.reasons[0] == "Late payments in the last year"
    assert [(edit.input, edit.new) for edit in found.change.edits] == [("late_payments", 1)]
