import json
import random
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft import ir
from rulecraft.analysis import places
from rulecraft.analysis.regions import Budget, example_row
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import rules_in
from rulecraft.runtime.reference import decide, holds
from tests import strategies
from tests.analysis import small
from tests.analysis.small import learned, policy
from tests.support import EXAMPLES, run_cli


def of_kind(findings, kind):
    return [each for each in findings if each.kind == kind]


def is_ordinary(row):
    return None not in row.values() and row["job"] != "other"


@settings(max_examples=150)
@given(small.rule_sets())
def test_gaps_and_dead_rules_agree_with_brute_force(rules):
    result, decided = rc.check(rules), small.decisions(rules)
    assert not result.undecided
    holes = [row for row, each in zip(small.ROWS, decided, strict=True) if each.value is None]
    gaps = of_kind(result.findings, "gap")
    assert bool(gaps) == bool(holes)
    assert any(not gap.unusual for gap in gaps) == any(map(is_ordinary, holes))
    for gap in gaps:
        assert decide(rules.ir, gap.example).value is None
    fired = {each.rule for each in decided}
    own = {line.name: line for line in rules_in(rules.ir.body) if isinstance(line.then, ir.Outcome)}
    dead = {each.rule: each for each in of_kind(result.findings, "dead")}
    assert own.keys() & dead.keys() == own.keys() - fired
    assert not fired & {*dead, *(each.rule for each in of_kind(result.information, "shadowed"))}
    for each in [*dead.values(), *of_kind(result.information, "overlap")]:
        if each.rule in own and each.example is not None:
            condition = own[each.rule].condition
            assert condition is None or holds(condition, each.example)
            assert decide(rules.ir, each.example).rule != each.rule


@given(small.rule_sets())
def test_the_search_among_many_rivals_finds_the_same_rules_alive(rules):
    fired = {each.rule for each in small.decisions(rules)}
    with mock.patch.object(places, "_MANY_RIVALS", 0):
        for rule in places.rules_of(rules.ir):
            box = rule.region.witness(Budget(10**6))
            assert rule.is_gap or (box is not None) == (rule.name in fired)
            assert box is None or decide(rules.ir, example_row(rules.inputs, box)).rule == rule.name


def without_one_part(condition):
    """Each way to drop one part of an `and` or an `or`, at any depth."""
    if isinstance(condition, ir.Not):
        yield from ((part, ir.Not(rest)) for part, rest in without_one_part(condition.part))
    for at, part in enumerate(getattr(condition, "parts", ())):
        before, after = condition.parts[:at], condition.parts[at + 1 :]
        yield part, type(condition)((*before, *after))
        for inner, rest in without_one_part(part):
            yield inner, type(condition)((*before, rest, *after))


@settings(max_examples=150)
@given(small.conditions)
def test_idle_conditions_agree_with_brute_force(condition):
    def truth(each):
        return [holds(each, row) for row in small.ROWS]

    body = ir.Block((ir.Line(condition, ir.Outcome("yes")), ir.Line(None, ir.Outcome("no"))))
    found = rc.check(rc.Rules(build_model(ir.Target("y", small.CLASSES), small.INPUTS, body)))
    idle = {each.condition: each.kind for each in found.findings if each.condition}
    whole = truth(condition)
    if len(set(whole)) == 1:
        assert idle == {spell_condition(condition): "redundant" if whole[0] else "impossible"}
    else:
        droppable = [part for part, rest in without_one_part(condition) if truth(rest) == whole]
        assert bool(idle) == bool(droppable)
        assert idle.keys() <= set(map(spell_condition, droppable))


@given(strategies.models())
def test_any_model_gives_a_printable_result(model):
    result = rc.check(rc.Rules(model))
    assert result.summary in str(result)
    assert all(each.line for each in result.findings)
    for gap in of_kind(result.findings, "gap"):
        assert decide(model, gap.example).value is None


def test_a_dead_rule_names_all_that_take_its_rows():
    rules = policy(
        'A: if x < 3 then "no"', 'B: if x > 20 then "no"', 'C: if x < 10 then "no"',
        'D: if x < 5 and z > 1 then "yes"', 'otherwise "yes"',
    )  # fmt: skip
    (dead,) = rc.check(rules).findings
    assert (dead.kind, dead.rule, dead.line, dead.others) == ("dead", "D", 10, ("A", "C"))


def test_gaps_that_need_unusual_values_are_apart():
    result = rc.check(policy('if job = "a" then "no"', 'if job = "b" then "yes"'))
    assert list(result.sections) == ["Gaps that need a missing or unseen value", "Information"]
    assert [gap.condition for gap in result.findings] == ['job not in ("a", "b") or job is missing']
    result = rc.check(policy('if x < 3 then "no"', 'if x > 3 then "yes"'))
    assert [(gap.condition, gap.unusual) for gap in result.findings] == [
        ("x = 3", False),
        ("x is missing", True),
    ]


def test_a_label_against_its_probabilities():
    rules = policy('if x > 1 then "yes" {"no": 9, "yes": 1}', 'otherwise "yes" {"no": 1, "yes": 1}')
    (finding,) = rc.check(rules).findings
    assert (finding.kind, finding.rule) == ("contradiction", "R1")
    assert decide(rules.ir, finding.example).rule == "R1"


def test_information_is_no_finding():
    rules = policy(
        'if x is missing then "no"', 'if x is not missing and job = "a" then "yes"',
        'if z > 1 then "no"', 'otherwise "yes"',
    )  # fmt: skip
    result = rc.check(rules)
    assert result.ok
    assert {each.kind for each in result.information} == {"unused", "implied", "overlap"}


def test_a_text_that_the_input_does_not_list_is_a_finding(tmp_path):
    policy('if job = "A" then "yes"', 'otherwise "no"').save(tmp_path / "m.rules")
    run = run_cli("check", tmp_path / "m.rules")
    assert run.exit_code == 1 and """job does not list "A". Did you mean 'a'?""" in run.stdout


def test_layers_are_checked_through(tmp_path):
    used = policy('if x < 1 then "no"', 'if x < 0 then "yes"', 'if x < 5 then "yes"')
    used.save(tmp_path / "m.rules")
    rules = policy('if x < 2 then "yes"', 'M: otherwise use "m.rules"', base_dir=tmp_path)
    result = rc.check(rules)
    assert [(f.rule, f.file) for f in of_kind(result.findings, "dead")] == [("M.R2", "m.rules")]
    assert [each.rule for each in of_kind(result.information, "shadowed")] == ["M.R1"]
    assert of_kind(result.findings, "gap")[0].condition == "x >= 5"


@pytest.mark.parametrize("style", ["tree", "flat"])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        ("CARTClassifier", "sex"),
        ("CARTRegressor", "body_mass_g"),
        ("ID3Classifier", "species"),
        ("C45Classifier", "sex"),
        ("CHAIDClassifier", "species"),
    ],
)
def test_learned_trees_are_clean_and_equal_their_flat_form(estimator, target, style):
    rules, table = learned(estimator, target)
    styled = rc.parse(rules.to_text(style))
    result = rc.check(styled, table)
    assert result.ok, result
    assert not of_kind(result.information, "overlap")
    assert sum(each.rows for each in result.rules) == len(table)
    assert rc.diff(rules, styled).same_probabilities


def test_lines_of_compiled_rules_are_those_of_their_text():
    rules, table = learned()
    printed = rules.to_text().split("\n")
    unreached = of_kind(rc.check(rules, table[:1]).information, "unreached")
    assert len(unreached) == rules.n_rules - 1
    assert all(printed[each.line - 1].strip().startswith(f"{each.rule}:") for each in unreached)


def test_evidence_goes_stale_and_recount_mends_it():
    rules, table = learned(max_depth=2)
    edited = rc.parse(rules.to_text().replace("206.5", "200"))
    assert {each.kind for each in rc.check(edited, table).findings} == {"stale"}
    assert rc.check(edited.recount(table), table).ok


def test_another_table_is_stale_only_if_its_shares_are_off():
    rules, table = learned(max_depth=2)
    assert rc.check(rules, table[::3]).ok
    shuffled = table["species"].sample(frac=1, random_state=0)[::2].tolist()
    assert of_kind(rc.check(rules, table[::2], shuffled).findings, "stale")


@pytest.mark.parametrize(("target", "depth"), [("species", 2), ("sex", 1), ("body_mass_g", 3)])
def test_a_fair_resample_of_the_same_size_is_not_stale(target, depth):
    estimator = "CARTRegressor" if target == "body_mass_g" else "CARTClassifier"
    rules, table = learned(estimator, target, max_depth=depth)
    samples = (table.sample(frac=1, replace=True, random_state=seed) for seed in range(20))
    assert all(rc.check(rules, sample).ok for sample in samples)


def test_an_empty_column_is_a_finding_and_foreign_labels_an_error():
    rules = policy('if x > 1 then "yes"', 'otherwise "no"')
    (finding,) = rc.check(rules, {"x": [None, None], "z": [None, None]}).findings
    assert (finding.kind, finding.relevant) == ("empty", ("x",))
    with pytest.raises(rc.DataError, match="never give"):
        rc.check(rules, {"x": [1, 2]}, ["good", "bad"])
    assert of_kind(rc.check(rules, {"x": [1, 2]}, ["no", "bad"]).information, "labels")


def test_accuracy_per_rule():
    rules = policy('if x > 1 then "yes"', 'if x > 0 then "no"')
    result = rc.check(rules, {"x": [2, 2, 2, 1, 0], "y": ["yes", "no", None, "no", "no"]})
    assert [(t.rule, t.rows, t.accuracy) for t in result.rules] == [("R1", 3, 0.5), ("R2", 1, 1.0)]
    assert (result.rows, result.rows_without_decision, result.accuracy) == (5, 1, 0.5)
    with pytest.raises(rc.DataError, match="2 rows"):
        rc.check(rules, {"x": [1, 2]}, ["no"])


def test_a_proof_that_blows_up_is_undecided(tmp_path):
    (tmp_path / "hard.rules").write_text(small.pigeonholes())
    run = run_cli("check", tmp_path / "hard.rules", "--budget", 1_000_000)
    assert run.exit_code == 1
    assert "undecided within the budget of 1,000,000 steps" in run.stdout
    assert "No findings" not in run.stdout
    assert rc.check(rc.parse(small.pigeonholes(3))).ok


@pytest.mark.parametrize("shuffled", [False, True])
def test_an_edit_in_a_long_flat_file_is_found(shuffled):
    lines = [
        f'if {a} < x <= {a + 1} and {b} < z <= {b + 1} then "{"yes" if (a + b) % 2 else "no"}"'
        for a in range(25)
        for b in range(25)
    ]
    lines[300] = lines[300].replace("< z <= 1 ", "< z <= 0.5 ")
    if shuffled:
        random.Random(0).shuffle(lines)
    frame = 'if not (0 < x <= 25 and 0 < z <= 25) then "no"'
    (gap,) = rc.check(policy(*lines, frame)).findings
    assert gap.condition == "12 < x <= 13 and 0.5 < z <= 1"


def test_a_look_up_table_finds_its_repeated_entry():
    lines = [f'if x = {number} then "yes"' for number in [*range(600), 7]]
    (dead,) = rc.check(policy(*lines, 'otherwise "no"')).findings
    assert (dead.rule, dead.others) == ("R601", ("R8",))


def test_the_command(tmp_path):
    assert run_cli("check", EXAMPLES / "credit_policy.rules").exit_code == 0
    policy('if x > 1 then "yes"').save(tmp_path / "gap.rules")
    run = run_cli("check", tmp_path / "gap.rules", "--json")
    assert run.exit_code == 1
    assert json.loads(run.stdout)["findings"][0]["example"]["x"] == 1
    assert run_cli("check", tmp_path / "gap.rules", "--target", "y").exit_code == 2


@pytest.mark.parametrize(
    "command", [["check"], ["diff", EXAMPLES / "credit_policy.rules"], ["plot"]]
)
def test_proofs_and_plots_import_nothing_heavy(command):
    arguments = [*command, EXAMPLES / "credit_policy.rules"]
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rulecraft", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "lark" in imported
    assert not imported & {"numpy", "pandas", "numba", "sklearn", "matplotlib"}
