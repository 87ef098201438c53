import math
import textwrap

import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft import compiler, ir
from rulecraft.compiler.passes.chain_blocks import chain_blocks
from rulecraft.compiler.passes.drop_decided import drop_decided
from rulecraft.compiler.passes.flatten_rules import flatten_rules
from rulecraft.compiler.passes.fold_outcomes import fold_labels, fold_outcomes
from rulecraft.compiler.passes.merge_bounds import merge_bounds
from rulecraft.compiler.passes.nest_rules import nest_rules
from rulecraft.emit.text import emit_text
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import map_blocks, map_rules, walk
from rulecraft.runtime.reference import decide
from tests.strategies import models_with_rows

HEAD = 'rulecraft 1\npredict y: "a", "b"\ninput x: number\ninput z: number\ninput t: text\n'


def unnamed(model):
    return map_blocks(model, lambda b: map_rules(b, lambda r: ir.Line(r.condition, r.then)))


def body_of(model):
    return emit_text(model).split("begin\n")[1].removesuffix("end\n")


def lines(text):
    return textwrap.dedent(text).strip() + "\n"


CASES = {
    drop_decided: (
        """
        if x <= 5:
            if x > 7 then "a"
            if 2 < x <= 9 or x is missing then "b"
            if x <= 6 then "a"
            otherwise "b"
        if t in ("p", "q") then "a"
        if t in ("q", "r") then "b"
        """,
        """
        if x <= 5:
            if x > 2 then "b"
            otherwise "a"
        if t in ("p", "q") then "a"
        if t = "r" then "b"
        """,
    ),
    chain_blocks: (
        """
        if x <= 5:
            otherwise "a"
        otherwise:
            if z <= 1 then "b"
            otherwise "a"
        """,
        """
        if x <= 5 then "a"
        if z <= 1 then "b"
        otherwise "a"
        """,
    ),
    merge_bounds: (
        """
        if x <= 5:
            if x > 2 then "a"
            otherwise "b"
        otherwise "a"
        """,
        """
        if 2 < x <= 5 then "a"
        if x <= 5 then "b"
        otherwise "a"
        """,
    ),
    fold_outcomes: (
        """
        if t = "p" then "a" {"a": 3}
        if t = "q" then "a" {"a": 3, "b": 1}
        if t = "r" then "a" {"a": 2}
        if x <= 5:
            if z <= 1 then "b" {"b": 1}
            otherwise "b" {"b": 2}
        otherwise "b" {"b": 4}
        """,
        """
        if t in ("p", "r") then "a" {"a": 5}
        if t = "q" then "a" {"a": 3, "b": 1}
        otherwise "b" {"b": 7}
        """,
    ),
    fold_labels: (
        """
        if x <= 5 then "a" {"a": 3}
        if z <= 1 then "b" {"a": 1, "b": 2}
        otherwise "b" {"b": 2}
        """,
        """
        if x <= 5 then "a" {"a": 3}
        otherwise "b" {"a": 1, "b": 4}
        """,
    ),
    flatten_rules: (
        """
        if x <= 5:
            if t = "p" then "a"
            if x <= 2 then "b"
            otherwise "a"
        otherwise "b"
        """,
        """
        if x <= 5 and t = "p" then "a"
        if x <= 2 and (t != "p" or t is missing) then "b"
        if 2 < x <= 5 and (t != "p" or t is missing) then "a"
        if x > 5 or x is missing then "b"
        """,
    ),
}
CASES[nest_rules] = CASES[flatten_rules][::-1]


@pytest.mark.parametrize("step", CASES, ids=lambda step: step.__name__)
def test_before_and_after(step):
    before, after = map(lines, CASES[step])
    assert body_of(step(unnamed(rc.parse(HEAD + before).ir))) == after


@settings(max_examples=150)
@given(models_with_rows())
def test_no_pass_changes_a_decision(case):
    model, rows = case
    flat = flatten_rules(model)
    for changed in (flat, nest_rules(flat), compiler.run_passes(model, compiler.SIMPLIFY)):
        build_model(changed.target, changed.declared, changed.body)
        for form in (changed, compiler.executable(changed)):
            assert [decide(form, row) for row in rows] == [decide(model, row) for row in rows]


@settings(max_examples=150)
@given(models_with_rows(kinds=("tree", "policy")))
def test_folding_keeps_outcomes(case):
    model, rows = case
    folded, merged = compiler.run_passes(unnamed(model), compiler.SIMPLIFY), fold_labels(model)
    build_model(merged.target, merged.declared, merged.body)
    for row in rows:
        assert decide(folded, row)[:2] == decide(model, row)[:2]
        assert decide(merged, row).value == decide(model, row).value


def deep_chain(depth):
    openers = [f"{' ' * at}if {'xz'[at % 2]} > {at}:" for at in range(depth)]
    closers = [f'{" " * at}otherwise "{"ab"[at % 2]}"' for at in range(depth, -1, -1)]
    return rc.parse(HEAD + "\n".join(openers + closers))


def nesting(model):
    return max(depth for depth, _ in walk(model.body))


def test_the_executable_form_is_shallow():
    rules = deep_chain(1000)
    assert nesting(rules.ir) == 1000
    assert nesting(rules.executable) <= math.log2(rules.n_rules)
    for at in range(0, 1002, 13):
        row = {"x": float(at), "z": at + 0.5}
        assert decide(rules.executable, row) == decide(rules.ir, row)


def grid(size):
    cells = [
        f'if {x} <= x < {x + 1} and {z} <= z < {z + 1} then "{"ab"[(x + z) % 2]}"'
        for x in range(size)
        for z in range(size)
    ]
    return "\n".join(cells) + "\n"


def test_flat_rules_with_an_exception_and_gaps_still_run_nested():
    rules = rc.parse(HEAD + 'if t = "p" and z > 3 then "a"\n' + grid(20))
    assert (
        max(
            len(b.then.lines)
            for _, b in walk(rules.executable.body)
            if not b.name and isinstance(b.then, ir.Block)
        )
        < 10
    )
    for x in (None, -1.0, 0.0, 7.5, 19.0, 20.0):
        for z in (None, 0.0, 3.5, 12.0, 21.0):
            for t in ("p", None):
                row = {"x": x, "z": z, "t": t}
                assert decide(rules.executable, row) == decide(rules.ir, row)


def test_names_and_comments_survive_editing():
    text = """
        # young
        if x <= 5:  # the cap
            A: if z <= 1 then "a"  # first
            B: otherwise "a"
        C: otherwise "b"
        """
    rules = rc.parse(HEAD + lines(text))
    for edited in (rules.restyled("flat"), rules.labels_only(), rc.parse(rules.to_text("flat"))):
        printed = edited.to_text()
        assert all(part in printed for part in ("# young", "# the cap", "# first", "A:", "C:"))
    assert rules.labels_only().n_rules == 2
