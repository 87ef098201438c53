"""Models of the sizes that proofs must settle within the default budget."""

import random

import numpy as np
import pytest

import rulecraft as rc
from rulecraft.runtime.reference import decide
from tests.analysis.small import policy


def overlapping_policy(n_rules):
    draw, names = random.Random(0), [f"x{number}" for number in range(20)]
    lines = ["rulecraft 1", "predict y: 0, 1, 2", *(f"input {name}: number" for name in names)]
    # Without these, a missing value would be an easy way past every rule.
    lines += [f"if {name} is missing then 0" for name in names]
    for _ in range(n_rules):
        tested = draw.sample(names, draw.randint(2, 5))
        tests = (f"{name} {draw.choice('<>')} {draw.randint(5, 95)}" for name in tested)
        lines.append(f"if {' and '.join(tests)} then {draw.randrange(3)}")
    return lines


def noisy_tree(seed):
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(20_000, 20))
    y = X[:, 0] + 2 * draw.normal(size=len(X)) > 0
    return rc.compile(rc.CARTClassifier(max_leaf_nodes=2000).fit(X, y)), X


def test_three_hundred_overlapping_rules():
    lines = overlapping_policy(300)
    rules = rc.parse("\n".join(lines))
    result = rc.check(rules)
    dead = {each.rule for each in result.findings if each.kind == "dead"}
    assert dead and not result.undecided
    assert not dead & set(rules.predict_rule(np.random.default_rng(0).uniform(0, 100, (10**5, 20))))
    first = len(lines) - rules.n_rules
    alive = [line for at, line in enumerate(lines) if f"R{at - first + 1}" not in dead]
    assert rc.diff(rules, rc.parse("\n".join(alive))).equivalent


def test_two_trees_of_two_thousand_leaves():
    (old, X), (new, _) = noisy_tree(0), noisy_tree(1)
    result = rc.diff(old, new, X)
    assert result.changed_rows == (old.predict(X) != new.predict(X)).sum() > 0
    assert len(result.changes) == 100 and not result.complete
    for change in result.changes:
        assert decide(old.ir, change.example).value != decide(new.ir, change.example).value
    flat = old.restyled("flat")
    assert rc.check(flat).ok and rc.diff(old, flat).same_probabilities


def test_the_deepest_nesting():
    lines = [f"{' ' * depth}if {'xz'[depth % 2]} > {depth}:" for depth in range(1990)]
    lines += [f"{' ' * depth}otherwise {depth}" for depth in reversed(range(1991))]
    rules = policy(*lines, labels="number")
    assert rc.check(rules).ok and rc.diff(rules, rules).equivalent
    assert rules.explain({"x": 1e6, "z": 1e6}).change.decision == pytest.approx(1989, abs=1)


def test_a_dead_leaf_of_a_stored_ensemble_has_its_line(tmp_path):
    rules = policy(
        "ensemble sum", "start 0", "link identity", "tree 1:", "    otherwise 1", "# Edited",
        "tree 2:", "    if x > 1 then 2", "    # Too late", "    if x > 2 then 77",
        "    otherwise 3", labels="number",
    )  # fmt: skip
    rules.save(tmp_path / "m.json")
    (dead,) = rc.check(rc.load(tmp_path / "m.json")).findings
    assert rules.to_text().split("\n")[dead.line - 1].endswith("then 77")
