import json
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulecraft as rc
from rulecraft import ir
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import map_rules
from rulecraft.runtime.reference import decide, holds
from tests import strategies
from tests.analysis import small
from tests.analysis.small import learned, policy
from tests.support import EXAMPLES, run_cli

HEAD = "rulecraft 1\npredict y: 0, 1\n" + "".join(
    f"input {c.name}: {c.type}\n" for c in small.INPUTS
)


@st.composite
def versions(draw):
    """Two unrelated models, or one and an edit of it."""
    classes = draw(st.sampled_from([small.CLASSES, small.CLASSES, ()]))
    old, new = draw(small.rule_sets(classes)), draw(small.rule_sets(classes))
    if draw(st.booleans()):
        *lines, last = old.ir.body.lines
        added = [ir.Line(draw(small.conditions), last.then)] if draw(st.booleans()) else []
        body = ir.Block((*draw(st.permutations([*lines, *added])), last))
        unnamed = map_rules(body, lambda line: ir.Line(line.condition, line.then))
        new = rc.Rules(build_model(old.ir.target, small.INPUTS, unnamed))
    return old, new


def rows_of(change):
    if change.condition is None:
        return set(range(len(small.ROWS)))
    condition = rc.parse(f"{HEAD}if {change.condition} then 1").ir.body.lines[0].condition
    return {at for at, row in enumerate(small.ROWS) if holds(condition, row)}


@settings(max_examples=120)
@given(versions())
def test_regions_agree_with_brute_force(pair):
    old, new = pair
    result = rc.diff(old, new, small.ROWS, limit=10_000)
    both = list(zip(small.decisions(old), small.decisions(new), strict=True))
    changed = [at for at, (a, b) in enumerate(both) if a.value != b.value]
    proof = rc.diff(old, new, limit=10_000)
    assert proof.equivalent is (not changed) and proof.complete
    assert proof.same_probabilities is all(a[:2] == b[:2] for a, b in both)
    assert len(proof.changes) == len(result.changes)
    assert result.changed_positions == changed
    assert sorted(at for change in result.changes for at in rows_of(change)) == changed
    assert {(t.old, t.new): t.rows for t in result.transitions} == Counter(
        (both[at][0].value, both[at][1].value) for at in changed
    )
    for change in [*result.changes, *result.probability_changes]:
        assert change.rows == len(rows_of(change))
        for rules, side in ((old, change.old), (new, change.new)):
            decision = decide(rules.ir, change.example)
            assert (decision.value, decision.rule) == (side.value, side.rule)


@given(strategies.models())
def test_any_model_equals_its_flat_form(model):
    rules = rc.Rules(model)
    result = rc.diff(rules, rules.restyled("flat"))
    assert result.equivalent and result.same_probabilities
    assert "equivalent" in str(result)


def test_a_change_of_probabilities_is_told_apart():
    rules, table = learned(max_depth=4)
    result = rc.diff(rules, rules.labels_only(), table)
    assert (result.equivalent, result.same_probabilities, result.changed_rows) == (True, False, 0)
    assert result.probability_rows == sum(each.rows for each in result.probability_changes) > 0


def test_other_inputs_and_labels():
    old = rc.parse('rulecraft 1\npredict y: "no", "yes"\ninput z: text\notherwise "no"')
    new = policy('if z > 1 then "maybe"', 'otherwise "no"', labels='"maybe", "no"')
    result = rc.diff(old, new)
    assert [change.condition for change in result.changes] == ["z > 1"]
    assert 'Labels added: "maybe".' in result.notes
    ones, trues = (
        policy("otherwise 1", labels="0, 1"),
        policy("otherwise true", labels="false, true"),
    )
    assert rc.diff(ones, trues, {"x": [1, 2]}).changed_rows == 2


def test_versions_that_no_row_suits_are_refused():
    old = rc.parse('rulecraft 1\npredict y: "no", "yes"\ninput x: text\nif x = "1" then "no"')
    with pytest.raises(rc.ModelError, match="as text and the new ones as number"):
        rc.diff(old, policy('if x = 1 then "no"'))
    with pytest.raises(rc.ModelError, match="labels and the other a number"):
        rc.diff(old, policy("otherwise 1", labels="number"))
    with pytest.raises(rc.ParameterError, match="takes Rules"):
        rc.diff(old, "new.rules")


def test_the_limit_keeps_the_regions_with_most_rows():
    old = policy(*(f'if x = {number} then "yes"' for number in range(9)), 'otherwise "no"')
    result = rc.diff(old, policy('otherwise "no"'), {"x": [8, 8, 5]}, limit=2)
    assert [(each.example["x"], each.rows) for each in result.changes] == [(8, 2), (5, 1)]
    assert not result.complete and "at least 2 regions" in str(result)


def test_a_proof_that_blows_up_is_undecided():
    hard = small.pigeonholes()
    result = rc.diff(
        rc.parse(hard + '\notherwise "yes"'), rc.parse(hard + '\notherwise "no"'), budget=10**5
    )
    assert result.equivalent is None
    assert "budget of 100,000 steps" in str(result) and "equivalent" not in str(result)


def boosted(*trees):
    lines = ["ensemble sum", "start 0", "link logistic", 'decide "yes" if score > 0']
    for number, (test, then, otherwise) in enumerate(trees, 1):
        lines += [f"tree {number}:", f"    if {test} then {then}", f"    otherwise {otherwise}"]
    return policy(*lines)


def test_ensembles_are_compared_on_rows_and_say_so():
    old = boosted(("x > 1", 2, -1), ("z > 5", 0.5, 0))
    result = rc.diff(old, boosted(("x >= 1", 2, -1), ("z > 5", 0.5, 0)))
    (change,) = result.changes
    assert result.equivalent is False and change.example["x"] == 1 and not change.exact
    result = rc.diff(old, boosted(("x > 1", 3, -1), ("z > 5", 0.5, 0)), {"x": [2], "z": [0]})
    assert (result.equivalent, result.changed_rows, result.probability_rows) == (None, 0, 1)
    assert "no proof" in str(result)


def test_layers_over_one_ensemble_are_proven(tmp_path):
    def layer(*exceptions):
        return policy(*exceptions, 'otherwise use "m.rules"', base_dir=tmp_path)

    boosted(("x > 1", 2, -1)).save(tmp_path / "m.rules")
    old = layer('if z > 3 then "no"')
    assert rc.diff(old, layer('if z > 4 then "no"', 'if z > 3 then "no"')).equivalent
    (change,) = rc.diff(old, layer('if z > 3.5 then "no"')).changes
    assert (change.condition, change.old.value, change.new.value) == ("3 < z <= 3.5", "no", "yes")
    boosted(("x > 2", 2, -1)).save(tmp_path / "m.rules")
    assert rc.diff(old, layer('if z > 3 then "no"')).equivalent is False


def test_the_command_writes_the_changed_rows(tmp_path):
    rules, table = learned(max_depth=2)
    old, new, rows = tmp_path / "old.rules", tmp_path / "new.rules", tmp_path / "rows.csv"
    rules.save(old)
    new.write_text(rules.to_text().replace("206.5", "200"))
    data = EXAMPLES / "penguins.csv"
    run = run_cli("diff", old, new, "--data", data, "--rows", rows, "--json")
    differs = rules.predict(table) != rc.load(new).predict(table)
    written = pd.read_csv(rows)
    assert (run.exit_code, json.loads(run.stdout)["changed_rows"]) == (1, differs.sum())
    assert written["file_row"].tolist() == (table.index[differs] + 2).tolist()
    assert (written["old_prediction"] != written["new_prediction"]).all()
    assert run_cli("diff", old, old, "--data", data, "--rows", rows).exit_code == 0
    assert pd.read_csv(rows).empty
    assert run_cli("diff", old, new, "--data", rows, "--rows", rows).exit_code == 2
    assert run_cli("diff", old, new, "--rows", rows).exit_code == 2


def test_a_table_in_a_database_gives_what_the_file_gives(tmp_path):
    import duckdb

    rules, table = learned(target="sex", max_depth=2)
    old, new, data = tmp_path / "old.rules", tmp_path / "new.rules", tmp_path / "d.parquet"
    rules.save(old)
    learned(target="sex", max_depth=3)[0].save(new)
    table.to_parquet(data)
    with duckdb.connect(tmp_path / "d.db") as connection:
        connection.execute("CREATE TABLE t AS SELECT * FROM read_parquet(?)", [str(data)])
    remote = "--url", f"duckdb:///{tmp_path / 'd.db'}", "--table", "t"
    for command, keys in (
        (["diff", old, new], ["changed_rows", "probability_rows", "positive"]),
        (["check", new], ["rows", "accuracy", "rules", "findings"]),
    ):
        runs = (run_cli(*command, *place, "--json") for place in (remote, ["--data", data]))
        there, here = (json.loads(run.stdout) for run in runs)
        assert [there[key] for key in keys] == [here[key] for key in keys] and there[keys[0]]
        assert sorted(map(str, there.get("swaps", []))) == sorted(map(str, here.get("swaps", [])))
