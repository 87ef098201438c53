"""Arithmetic, other models' values, outputs and reasons."""

import math
import re
from datetime import date
from itertools import product

import pytest

import rulecraft as rc
from rulecraft.emit.sql import DIALECTS
from rulecraft.errors import UnsupportedError
from tests.engines import SPARK_IS_SLOW
from tests.sql.checks import assert_agrees
from tests.support import EXAMPLES

LENDING = rc.load(EXAMPLES / "lending.rules")


def computing(inputs, outputs, lets=""):
    """Rules that give each expression as an output. `outputs` maps it to its type."""
    lines = ["rulecraft 2", "predict y: 0, 1", *(f"input {line}" for line in inputs)]
    lines += [f"output o{at}: {kind}" for at, kind in enumerate(outputs.values())]
    settings = ", ".join(f"o{at} = {expression}" for at, expression in enumerate(outputs))
    return rc.parse("\n".join([*lines, lets, f"otherwise 1 with {settings}"]))


def chain(step, length):
    lets = "\n".join(f"let v{n + 1} = {step.format(f'v{n}')}" for n in range(length))
    return computing(["v0: number"], {f"v{length}": "number"}, lets)


def lending_rows():
    blank = dict.fromkeys(column.name for column in LENDING.inputs)
    return [blank | dict(case.given) for case in LENDING.ir.cases]


def test_the_lending_policy_and_its_scorecard(engine):
    assert len(set(assert_agrees(engine, LENDING.ir, lending_rows()))) > 5
    assert_agrees(engine, rc.load(EXAMPLES / "risk.rules").ir, lending_rows())


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
def test_integer_columns_are_divided_as_doubles(engine):
    rules = computing(
        ["a: number", "b: number"], dict.fromkeys(["a / b", "a * a * a", "7 / 2"], "number")
    )
    query = "SELECT 2000000001 AS a, 2 AS b UNION ALL SELECT 1, 0"
    found = engine.execute(rules.to_sql(query=query, dialect=engine.dialect))
    cube = 2000000001.0 * 2000000001.0 * 2000000001.0
    assert set(found) == {(1, 1000000000.5, cube, 3.5), (1, None, 1.0, 3.5)}


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
def test_missing_nan_and_infinite_operands(engine):
    numbers = ["a + b", "a - b", "a * b", "a / b", "0 * a", "min(a, b)", "max(a - b, 1)", "abs(-a)"]
    numbers += ["coalesce(a - b, a * b, 7)", "floor(a)", "ceil(b)", "1 / (a - b)", "a / 0"]
    tests = ["a - b > 0", "a * b != a / b", "not (a - b <= 0)", "(a + b) is missing"]
    outputs = dict.fromkeys(numbers, "number") | dict.fromkeys(tests, "boolean")
    values = [None, math.nan, math.inf, -math.inf, 0.0, -0.0, -2.5, 1e100]
    rows = [{"a": a, "b": b} for a, b in product(values, repeat=2)]
    assert_agrees(engine, computing(["a: number", "b: number"], outputs).ir, rows)


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
def test_text_tests_compare_code_points(engine):
    tests = ["a starts with b", "a ends with b", "a contains b", "a = b", '"a" = "A"']
    outputs = dict.fromkeys(tests, "boolean") | {'coalesce(a, b, "ハ")': "text"}
    texts = [None, "", "a", "A", "a ", "ba", "%", "_", "は", "ハは", "🍣", "🍺🍣", "\\"]
    rows = [{"a": a, "b": b} for a, b in product(texts, repeat=2)]
    assert_agrees(engine, computing(["a: text", "b: text"], outputs).ir, rows)


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
def test_dates_as_operands_and_outputs(engine):
    outputs = {"a - b": "number", "(a - 1600-02-29) / 2": "number", "a < b": "boolean"}
    outputs |= {"max(a, b)": "date", "coalesce(a, 9999-12-31)": "date", "1800-01-01": "date"}
    days = [None, date(1969, 12, 31), date(2024, 2, 29), date(2024, 3, 1)]
    rows = [{"a": a, "b": b} for a, b in product(days, repeat=2)]
    assert_agrees(engine, computing(["a: date", "b: date"], outputs).ir, rows)


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
@pytest.mark.parametrize("step", ["{0} + {0}", "max({0}, 1) / {0} + {0}"])
def test_a_chain_that_doubles_at_each_step_does_not_blow_up(engine, step):
    rules = chain(step, 99)
    assert len(rules.to_sql("t", engine.dialect)) < 200_000
    assert_agrees(engine, rules.ir, [{"v0": 1.5}, {"v0": None}])


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
def test_nested_guards_do_not_blow_up(engine):
    quotient = extreme = "a"
    for _ in range(20):
        quotient, extreme = f"a / ({quotient})", f"min(a, {extreme})"
    rules = computing(["a: number"], {quotient: "number", extreme: "number"})
    assert len(rules.to_sql("t", engine.dialect)) < 20_000
    assert_agrees(engine, rules.ir, [{"a": 3.0}, {"a": 0.0}])


def test_a_form_that_would_double_too_often_is_refused():
    lets = "\n".join(f"let v{n + 1} = v{n} + v{n}" for n in range(60))
    rules = rc.parse(f"rulecraft 2\npredict y: number\ninput v0: number\n{lets}\notherwise v60")
    for write in (
        rules.to_sql_expression,
        lambda: rules.to_sql("t", "tsql"),
        lambda: rules.to_sql("t", "mysql", keep="*"),
    ):
        with pytest.raises(UnsupportedError, match="wherever it is used"):
            write()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_another_model_is_written_once(dialect):
    sql = LENDING.to_sql("t", dialect, proba=True, rule=True, reasons=1)
    assert len(re.findall("-- P1$", sql, re.MULTILINE)) == 1
    assert "EXP(-" not in sql  # Bands of its probability are exact tests on its score.


def test_the_header_names_the_values_that_pass_through_exp():
    text = 'rulecraft 2\npredict y: 0, 1\nlet p = probability of "bad" from "risk.rules"\n'
    rules = rc.parse(f"{text}let loss = p * 100\nif loss > 5 then 1", EXAMPLES)
    assert re.search("1e-12.*\n.*: loss\n", rules.to_sql("t"))
    assert "1e-12" not in LENDING.to_sql("t")


def test_an_ensemble_of_trees_has_no_reasons():
    rules = rc.load(EXAMPLES.parent / "tests/storage/format1/boosted.rules")
    with pytest.raises(UnsupportedError, match="no reasons"):
        rules.to_sql("t", reasons=1)


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
def test_a_long_scorecard(engine):
    lines = "".join(f"if a > {n} add {n % 7 - 3}\n" for n in range(400))
    head = "rulecraft 2\npredict y: number\ninput a: number\nscorecard\nstart 0\n"
    rules = rc.parse(f"{head}each point is worth 0.1\n{lines}")
    assert_agrees(engine, rules.ir, [{"a": a} for a in (None, -1.0, 1.5, 250.0, 999.0)])
