import ast
import csv
import enum
import math
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings

import rulecraft as rc
from rulecraft import ir
from rulecraft.emit.code.languages import language_named
from rulecraft.emit.code.names import distinct_identifiers
from rulecraft.runtime.reference import decide
from tests.emit.corpus import (
    DEEP_ROWS,
    HARD_NAMES,
    X,
    awkward_model,
    awkward_rows,
    deep_models,
    drawn,
    ensemble,
    policy,
    random_ensemble,
)
from tests.policies import policies
from tests.strategies import models, models_with_rows


def source_of(model):
    return rc.Rules(model).to_python()


def load(model):
    namespace = {}
    exec(source_of(model), namespace)
    return SimpleNamespace(**namespace)


def check_agreement(model, rows):
    module, classes = load(model), model.target.classes
    for row in rows:
        expected, found = decide(model, row), module.predict(row)
        assert (type(found), found) == (type(expected.value), expected.value)
        if classes and found is None:
            assert module.predict_proba(row) is None
        elif classes:
            assert list(module.predict_proba(row).items()) == list(
                zip(classes, expected.probabilities, strict=True)
            )
        if isinstance(model.body, ir.Ensemble):
            assert module.predict_scores(row) == expected.scores
        else:
            assert module.predict_rule(row) == expected.rule
    assert hasattr(module, "predict_proba") == bool(classes)
    assert hasattr(module, "predict_rule") != hasattr(module, "predict_scores")


@settings(max_examples=60)
@given(models_with_rows(n_rows=30, names=HARD_NAMES))
def test_agrees_with_the_reference(case):
    check_agreement(*case)


@pytest.mark.parametrize("model", deep_models(), ids=["tree", "ensemble", "layer", "long or"])
def test_any_depth(model):
    check_agreement(model, DEEP_ROWS)


def test_awkward_text_stays_text():
    model = awkward_model()
    check_agreement(model, awkward_rows())
    docstring = ast.get_docstring(ast.parse(source_of(model)))
    listed = [line for line in docstring.split("\n") if line.endswith('": text')]
    assert [ast.literal_eval(line.removesuffix(": text").strip()) for line in listed] == HARD_NAMES


def test_usable_names_are_kept():
    names = ["a b", "a_b", "ｘ1", "x1", "年齢", "class", "max", "l", "1st", "🍣"]
    python = language_named("python")
    assert list(distinct_identifiers(names, python.identifier, python.reserved).values()) == [
        "a_b_2", "a_b", "x1_2", "x1", "年齢", "class_", "max_", "l_", "input_1st", "input_",
    ]  # fmt: skip


def test_passes_ruff_and_mypy(tmp_path):
    same_leaves = [ir.Line(ir.Compare("x", "<", float(at)), ir.Score((1.0,))) for at in range(3)]
    repeated = ir.Block((*same_leaves, ir.Line(None, ir.Score((0.0,)))))
    constant = ir.Line(None, ir.Outcome("only"))
    found = [awkward_model(), ensemble(X, [repeated]), policy([], [constant], ("only",))]
    found += drawn(models(names=HARD_NAMES), 30) + drawn(policies(names=HARD_NAMES), 30)
    for number, model in enumerate(found + deep_models()):
        (tmp_path / f"model_{number}.py").write_text(source_of(model), encoding="utf-8")
    for tool in ["ruff", "check", "--isolated"], ["mypy", "--strict", "--config-file="]:
        command = [sys.executable, "-m", *tool, "."]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


PROBES = {
    "number": [
        "x < 0",
        "x = 0",
        "x < 0.1",
        "x = 0.1",
        "x <= 1",
        "x = 9007199254740992",
        "x < 1e308",
    ],
    "text": ['x = "a"', 'x = ""', 'x = "1.5"'],
    "boolean": ["x = true"],
    "date": ["x < 1969-12-31", "x = 1969-12-31", "x = 2024-02-29"],
}


class Letter(str, enum.Enum):  # noqa: UP042
    A = "a"


VALUES = [
    None, math.nan, np.float32("nan"), Decimal("NaN"), Decimal("sNaN"), pd.NA, pd.NaT,
    np.datetime64("NaT", "s"), np.timedelta64("NaT", "s"),
    0, 1, 2, 0.05, -0.0, 1.0, 0.1, True, False, np.True_, np.int8(1), np.uint64(2**64 - 1),
    np.float32(0.1), np.float64(0.1), np.float16(1), Decimal("0.1"), Decimal(1), Fraction(1, 10),
    2**53 + 1, 10**400, -(10**400), math.inf, -math.inf, Decimal("1e999"),
    "a", "", "1.5", "1", "nan", "true", np.str_("a"), np.str_("1.5"), Letter.A, b"a", 1j,
    np.complex128(1), [1], {"a": 1}, np.array([1.0, 2.0]), timedelta(1), np.timedelta64(1, "D"),
    date(2024, 2, 29), date.min, date.max, datetime(2024, 2, 29, 23, 59), pd.Timestamp(-1),
    np.datetime64(-1, "ns"), np.datetime64("2024-02-29"), np.datetime64("12000-01-01"),
    "2024-02-29", "2024-02-29 10:00:00", "2024-02-29T10:00", "2024-02-30", "29/02/2024",
    "2024-02-29T10:00Z", datetime(2024, 2, 29, tzinfo=UTC), pd.Timestamp("2024-02-29", tz="UTC"),
]  # fmt: skip


@pytest.mark.parametrize("kind", PROBES)
def test_accepts_and_refuses_what_the_evaluator_does(kind):
    lines = "".join(f"if {test} then 0\n" for test in ["x is missing", *PROBES[kind]])
    rules = rc.parse(f"rulecraft 1\npredict y: number\ninput x: {kind}\n{lines}otherwise 0\n")
    module, seen = load(rules.ir), set()
    for value in VALUES:
        try:
            [expected] = rules.predict_rule([{"x": value}])
        except rc.RulecraftError:
            seen.add("refused")
            with pytest.raises(ValueError, match="'x' must be"):
                module.predict_rule({"x": value})
        else:
            seen.add(expected)
            assert module.predict_rule({"x": value}) == expected, value
    assert len(seen) == rules.n_rules + 1


LOANS = """
rulecraft 1
predict decision: "approve", "review"
input income: number
input unused: number
input years: number
H1: if income is missing then "review" because "No proof of income"
A1: if years > 3 then "approve"
"""


def test_tested_inputs_are_required_whichever_rule_decides():
    module = load(rc.parse(LOANS).ir)
    assert module.predict({"income": 1, "years": 4}) == "approve"
    with pytest.raises(KeyError, match="years"):
        module.predict({"income": None})
    with pytest.raises(ValueError, match="'years' must be a number, not '4'"):
        module.predict({"income": None, "years": "4"})


def test_reads_like_the_rules():
    source = rc.parse(LOANS).to_python()
    assert '"H1"  # Reason: No proof of income' in source
    assert "    if years > 3.0:\n" in source
    assert "unused" not in source


def test_links_do_not_overflow():
    huge = ir.Block((ir.Line(None, ir.Score((-1e6,))),))
    assert load(ensemble([], [huge], (0, 1), link="logistic")).predict_proba({}) == {0: 1, 1: 0}
    assert load(ensemble([], [huge], start=(2e6,), link="exp")).predict({}) == math.inf


def test_neither_emitting_nor_running_needs_numpy(tmp_path):
    (tmp_path / "loans.rules").write_text(LOANS)
    emit = (
        "import sys, pathlib, rulecraft\n"
        "pathlib.Path('loans.py').write_text(rulecraft.load('loans.rules').to_python())\n"
        "sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", emit], cwd=tmp_path, check=True)
    run = "import loans; print(loans.predict({'income': 1.0, 'years': 9}))"
    assert subprocess.check_output([sys.executable, "-S", "-c", run], cwd=tmp_path) == b"approve\n"


MEMBERS = """n,job,member,income,band
1, cook,yes,"1,234.50",high
2,NA,no,NA,low
3,,yes,-999,high
4, clerk,no,7,low
"""
MEMBER_RULES = """
rulecraft 2
predict band: "high", "low"
input job: text in ("cook", "clerk") missing ("", "NA") spelled {" cook": "cook", " clerk": "clerk"}
input member: text in ("no", "yes")
input income: number missing (-999, "NA") spelled {"1,234.50": 1234.5}
A: if job = "cook" and member = "yes" and income > 1000 then "high"
B: if job is missing and income is missing and member = "no" then "low"
C: if job is missing and income is missing and member = "yes" then "high"
D: if job = "clerk" and income = 7 then "low"
"""


@pytest.mark.parametrize(
    "loader",
    [
        lambda path: list(csv.DictReader(path.read_text().splitlines())),
        lambda path: pd.read_csv(path).to_dict("records"),
        lambda path: pl.read_csv(path).to_dicts(),
        lambda path: duckdb.read_csv(str(path)).to_arrow_table().to_pylist(),
    ],
    ids=["csv", "pandas", "polars", "duckdb"],
)
def test_rows_as_loaders_give_them(loader, tmp_path):
    (tmp_path / "members.csv").write_text(MEMBERS)
    module = load(rc.parse(MEMBER_RULES).ir)
    assert list(map(module.predict_rule, loader(tmp_path / "members.csv"))) == list("ABCD")


def test_no_function_grows_with_the_forest():
    tree = ast.parse(source_of(random_ensemble([4_000] + [40] * 150)))
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    assert tree.body[-1].end_lineno > 20_000
    assert max(node.end_lineno - node.lineno for node in functions) < 6_000
