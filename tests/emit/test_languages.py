"""Every language against the plain evaluator, in its real compiler."""

import subprocess
import sys
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import product
from random import Random

import pytest

import rulecraft as rc
from rulecraft import ir
from rulecraft.emit.code.languages import language_named
from rulecraft.emit.code.lowering import lower
from rulecraft.emit.targets import LANGUAGES
from rulecraft.ir.validation import build_model
from tests.emit import corpus
from tests.emit.corpus import HARD_NAMES, HARD_TEXTS, assert_agrees, drawn, probing_rows
from tests.policies import policies_with_rows
from tests.strategies import models_with_rows

each_language = pytest.mark.parametrize("language", LANGUAGES)

EVERY_OPERATION = """
rulecraft 2
predict y: -9007199254740992, 3
output number: number
output text: text
output flag: boolean
output rule_day: date
input a: number missing (-999, "NA")
input b: number
input s: text in ("no", "yes") missing ("") spelled {" yes": "yes"}
input t: text
input f: boolean spelled {"Y": true}
input d: date missing (1970-01-01, "?")
input e: date
let fused = a * b - 0.30000000000000004
let mixed = coalesce(a / b, min(a, b, 2), -abs(ceil(b)), max(floor(a), 0.1 + 0.2))
let is_big = a > b
if fused = 0 then -9007199254740992 with number = fused
if s = t or f = is_big then 3 with flag = is_big, text = coalesce(s, t, "none")
if t starts with "a" or t ends with "🍣" or s contains t then 3 with rule_day = max(d, e)
if d - e > 30 or a in (1, 2, 3, 4, 5) then 3 with number = d - e, flag = coalesce(f, false)
if t not in ("a", "b", "は", "🍣", "～") and s != t then 3 with number = mixed because "why"
if b > 0 then 3 probabilities {3: 1 / (1 + b), -9007199254740992: b / (1 + b)}
"""


def every_operation():
    pools = {
        "a": [None, 0.1, 3.0, -999.0, "NA", -2.5],
        "b": [None, 3.0, 0.0, -0.5],
        "s": [None, "no", " yes", "", True, "other"],
        "t": [None, "yes", "ab", "x🍣", "～", "🍣", "z"],
        "f": [None, "Y", False],
        "d": [None, "?", date(1970, 1, 1), date(2024, 3, 1), date.max],
        "e": [None, date(2024, 1, 31), date(1900, 2, 28), date.min],
    }
    cells = Random(0).sample(list(product(*pools.values())), 600)
    return rc.parse(EVERY_OPERATION).ir, [dict(zip(pools, row, strict=True)) for row in cells]


@cache
def tabled_models():
    boosted = corpus.random_ensemble([1, 2, 31, 32, 33, 64, 70] * 3 + [8] * 120)
    forest = corpus.random_ensemble(
        [140, 300], n_scores=3, width=3, link="identity", combine="mean"
    )
    by_class = corpus.random_ensemble([6] * 90, n_scores=3, inputs=corpus.MIXED[:2])
    lines = (
        ir.Line(ir.Compare("x0", ">", 0.0), ir.Use("m", by_class)),
        ir.Line(None, ir.Outcome("z")),
    )
    layer = build_model(ir.Target("y", tuple("zcab")), corpus.MIXED[:1], ir.Block(lines))
    return boosted, forest, by_class, layer


@cache
def random_cases(count):
    plain = drawn(models_with_rows(n_rows=20, names=HARD_NAMES), count)
    return plain + drawn(policies_with_rows(n_rows=20, extremes=True, names=HARD_NAMES), count)


def assert_linters_pass(language, folder):
    commands = {
        "go": [["go", "vet", "./..."], ["gofmt", "-d", "."]],
        "c": [["c++", "-x", "c++", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "Model0.c"]],
    }
    for command in commands.get(language, []):
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (result.returncode, result.stdout + result.stderr) == (0, "")


@each_language
def test_agrees_with_the_reference(language, tmp_path, monkeypatch):
    # These flags let the C compiler fuse a product with a sum, where the processor can.
    monkeypatch.setenv("CFLAGS", "-march=native -ffp-contract=fast")
    texts = [text for text in HARD_TEXTS if language != "c" or "\0" not in text]
    cases = [
        every_operation(),
        (corpus.awkward_model(texts), corpus.awkward_rows(texts)),
        (corpus.deep_models()[0], corpus.DEEP_ROWS),
        *((model, probing_rows(model, 40)) for model in tabled_models()),
        *random_cases(8),
    ]
    assert_agrees(language, cases, tmp_path)
    assert_linters_pass(language, tmp_path)


@pytest.mark.slow
@each_language
def test_every_hard_name_in_every_role(language, tmp_path):
    inputs = [ir.Input(name, "number") for name in HARD_NAMES]
    stumps = [
        ir.Block((ir.Line(ir.IsMissing(name), ir.Score((0.5,))), ir.Line(None, ir.Score((0.0,)))))
        for name in HARD_NAMES
    ]
    used = corpus.ensemble(inputs, stumps, ("a", "b"), link="logistic")
    layer = corpus.policy([], [ir.Line(None, ir.Use("used", used))], ("a", "b"))
    given = tuple((name, ir.Constant(float(at))) for at, name in enumerate(HARD_NAMES))
    body = ir.Block((ir.Line(None, ir.Outcome("a"), outputs=given),))
    outputs = [ir.Output(name, "number") for name in HARD_NAMES]
    setter = build_model(ir.Target("y", ("a", "b")), [], body, outputs=outputs)
    assert_agrees(language, [(layer, probing_rows(layer, 5)), (setter, [{}])], tmp_path)
    assert_linters_pass(language, tmp_path)


def test_the_large_ensembles_take_every_method():
    def methods(model, language):
        program = lower(rc.Rules(model), language_named(language).limits)
        swept = ["swept"] if any(tables.swept for tables in program.tree_tables.values()) else []
        return {*(group.method for group in program.tree_groups), *swept}

    boosted, forest, by_class, _ = tabled_models()
    assert methods(boosted, "java") == methods(by_class, "java") == {"masked"}
    assert methods(forest, "java") == methods(forest, "c") == {"walked"}
    assert methods(by_class, "c") == {"walked", "swept"}


@pytest.mark.slow
@each_language
def test_many_random_models(language, tmp_path):
    assert_agrees(language, random_cases(120), tmp_path)
    assert_linters_pass(language, tmp_path)


@pytest.mark.slow
@each_language
@pytest.mark.parametrize("leaves", [0, 250], ids=["tables", "steps"])
def test_random_models_in_the_smallest_pieces(language, leaves, tmp_path, monkeypatch):
    record = language_named(language)
    limits = record.limits._replace(largest_function=4, longest_run=1)
    if limits.most_written_leaves is not None:
        limits = limits._replace(most_written_leaves=leaves)
    module = sys.modules[f"rulecraft.emit.code.languages.{language}"]
    monkeypatch.setattr(module, "LANGUAGE", replace(record, limits=limits))
    assert_agrees(language, random_cases(50), tmp_path)
    assert_linters_pass(language, tmp_path)
