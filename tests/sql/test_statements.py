"""Sources, output columns, views, expressions and refusals."""

import math
import sqlite3
import struct
import subprocess
import sys
from datetime import date
from random import Random

import pytest

import rulecraft as rc
from rulecraft import ir
from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import quote
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.runtime.reference import decide
from rulecraft.verification.engines import EngineError
from tests.engines import SPARK_IS_SLOW
from tests.sql.checks import assert_agrees, model_of, rules_text
from tests.sql.large import INPUTS, boosted, large
from tests.strategies import TEXTS
from tests.support import EXAMPLES

POLICY = rc.load(EXAMPLES / "credit_policy.rules")
ROWS = [
    {"income": income, "years": 1.0, "job": job, "defaulted": False, "opened": date(2020, 1, 1)}
    for income, job in [(None, "clerk"), (200.0, "other"), (200.0, None), (5.0, "clerk")]
]
ANSWERS = [("review", "H1"), ("decline", "D2"), ("approve", "R5"), ("review", "R6")]


def _rules(inputs, body, **options):
    return rc.parse(rules_text(inputs, body, **options))


def test_a_query_as_the_source_and_the_statement_as_a_subquery(engine):
    def statement(table, key):
        query = f"SELECT * FROM {table} -- all of it;\n;"
        sql = POLICY.to_sql(None, engine.dialect, keep=key, rule=True, query=query)
        return f"SELECT * FROM ({sql}) AS scored"

    assert engine.run(POLICY.ir.inputs, ROWS, statement) == ANSWERS


def test_outputs_may_have_the_names_of_inputs_and_of_aliases(engine):
    names = {"prediction_column": "income", "rule_column": "rule_number"}

    def statement(table, key):
        sql = POLICY.to_sql(table, engine.dialect, keep=[key, "job"], rule=True, **names)
        return f"SELECT {key}, income, rule_number, job FROM ({sql}) AS scored"

    expected = [(*answer, row["job"]) for answer, row in zip(ANSWERS, ROWS, strict=True)]
    assert engine.run(POLICY.ir.inputs, ROWS, statement) == expected


def test_inputs_may_have_the_names_of_aliases(engine):
    names = [
        "t",
        "rule_number",
        "inputs",
        "computed",
        "prediction",
        "count",
        "user",
        "rowid",
        "inf",
    ]
    body = "\n".join(f'if {name} > 0 then "{"ab"[at % 2]}"' for at, name in enumerate(names))
    rules = _rules([f"{name}: number" for name in names], body)
    assert_agrees(engine, rules.ir, [{n: float(n == on) for n in names} for on in [*names, ""]])


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
@pytest.mark.parametrize("name", ["nope", "t", "user", "count", "rowid", "xmin", "prediction"])
def test_a_column_that_the_table_lacks_is_an_error(engine, name):
    for kind, test in [("number", "<= 1"), ("text", '= "x"'), ("date", "is missing")]:
        rules = _rules([f"{name}: {kind}"], f'if {name} {test} then "a"')
        with pytest.raises(EngineError):
            engine.run(
                [], [{}], lambda table, key, r=rules: r.to_sql(table, engine.dialect, keep=key)
            )


def test_a_kept_column_that_the_table_lacks_is_an_error(engine):
    def statement(table, key):
        return POLICY.to_sql(table, engine.dialect, keep=[key, "nope"])

    with pytest.raises(EngineError):
        engine.run(POLICY.ir.inputs, ROWS, statement)


def test_a_bare_name_that_could_be_a_function_is_refused():
    rules = _rules(["user: text"], 'if user = "duckdb" then "a"')
    assert '"t"."user"' in rules.to_sql_expression(alias="t")
    with pytest.raises(UnsupportedError, match="alias"):
        rules.to_sql_expression()


def test_the_bare_expression(engine):
    small, rows = boosted(5, 6)
    lines = (
        ir.Line(ir.Compare("x0", ">", 0.3), ir.Outcome("no")),
        ir.Line(None, ir.Use("m", small)),
    )
    layer = model_of(INPUTS, ir.Block(lines), ("no", "yes"))
    rows = [row for row in rows if all(map(engine.can_hold, row.values()))]
    for model, alias in [(small, None), (layer, "my rows")]:
        sql = rc.Rules(model).to_sql_expression(engine.dialect, alias=alias)
        source = quote(DIALECTS[engine.dialect], "my rows")
        select = f"SELECT {{1}}, {sql} FROM {{0}} AS {source}"
        results = engine.run(INPUTS, rows, select.format)
        assert results == [(decide(model, row).value,) for row in rows]


def test_an_expression_that_would_repeat_trees_is_refused():
    with pytest.raises(UnsupportedError, match="need stages"):
        rc.Rules(large("10 classes, boosted")[0]).to_sql_expression()


def test_every_double_is_read_back_exactly(engine):
    random = Random(0)
    numbers = [struct.unpack("d", random.randbytes(8))[0] for _ in range(150)]
    numbers += [405.488664, 5e-324, 1e-305, sys.float_info.max, -sys.float_info.min, 2.0**63, 1e22]
    numbers = [number for number in numbers if math.isfinite(number)]
    listed = ", ".join(
        f"{DIALECTS[engine.dialect].number(n)} AS c{at}" for at, n in enumerate(numbers)
    )
    assert engine.execute(f"SELECT {listed}") == [tuple(numbers)]


def test_sqlite_reads_ordinary_decimals_exactly():
    random, connection = Random(0), sqlite3.connect(":memory:")
    for _ in range(50):
        numbers = [round(random.uniform(-1000, 1000), random.randrange(4, 14)) for _ in range(1000)]
        listed = ", ".join(map(DIALECTS["sqlite"].number, numbers))
        assert connection.execute(f"SELECT {listed}").fetchone() == tuple(numbers)


def test_every_awkward_text_as_a_value_a_label_and_a_rule_name(engine):
    texts = [*TEXTS, "${system:line.separator}", "ends in \\", *["nul\0"] * engine.holds_nul]
    lines = [ir.Line(ir.Compare("s", "=", text), ir.Outcome(text), f"{text} ") for text in texts]
    model = model_of([ir.Input("s", "text")], ir.Block(tuple(lines)), texts)
    assert_agrees(engine, model, [{"s": text} for text in [*texts, None, "other"]])


@pytest.mark.parametrize(
    ("engine_spec", "setting"),
    [
        ("postgres", "standard_conforming_strings = off"),
        ("mysql", "sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI'"),
    ],
    indirect=["engine_spec"],
)
def test_text_needs_no_setting_and_survives_parameters(engine, setting):
    rules = _rules(["s: text"], r'`5%`: if s = "100%" then "a\\b"', predict=r'y: "a\\b", "c"')
    sql = rules.to_sql(None, engine.dialect, query="SELECT CONCAT('100', CHR(37)) AS s", rule=True)
    sql = sql.replace("CHR(", "CHAR(") if engine.dialect == "mysql" else sql
    engine.execute(f"SET {setting}")
    try:
        with engine.connection.cursor() as cursor:
            cursor.execute(sql, ())
            assert list(cursor.fetchall()) == [("a\\b", "5%")]
    finally:
        engine.execute(f"SET {setting.partition(' ')[0]} = DEFAULT")
        engine.connection.commit()


@pytest.mark.parametrize("engine_spec", ["mysql"], indirect=True)
def test_mysql_keeps_labels_apart(engine):
    rules = _rules(["x: number"], 'if x > 1 then "は"\notherwise "ハ"', predict='y: "は", "ハ"')
    sql = rules.to_sql(None, "mysql", query="SELECT 1 AS x UNION SELECT 2")
    assert engine.execute(f"SELECT COUNT(DISTINCT prediction) FROM ({sql}) AS s") == [(2,)]


@pytest.mark.parametrize("link", ["logistic", "exp", "softmax"])
def test_extreme_scores_raise_no_error(engine, link):
    highest = 709.0 if link == "exp" and engine.dialect == "mysql" else 900.0
    lines = [
        ir.Line(ir.Compare("x0", "<", 0.0), ir.Score((-900.0,))),
        ir.Line(None, ir.Score((highest,))),
    ]
    classes = () if link == "exp" else ("a", "b")
    scoring = ir.Scoring((0.0,) * (1 + (link == "softmax")), link=link)
    model = model_of(INPUTS, ir.Ensemble(scoring, (ir.Member(ir.Block(tuple(lines))),)), classes)
    assert_agrees(engine, model, [{"x0": -1.0}, {"x0": 1.0}])


@pytest.mark.parametrize("engine_spec", ["postgres"], indirect=True)
@pytest.mark.parametrize("tiny", [5e-324, 1e-323, 1.5717277847026285e-162, 1.5717277847026288e-162])
def test_underflow_raises_no_error(engine, tiny):
    for combine, link in [("mean", "identity"), ("sum", "square")]:
        trees = [ir.Block((ir.Line(None, ir.Score((value,))),)) for value in (tiny, 0.0, 0.0)]
        body = ir.Ensemble(ir.Scoring((0.0,), combine, link), tuple(map(ir.Member, trees)))
        assert_agrees(engine, model_of([], body), [{}])


@pytest.mark.parametrize(
    ("dialect", "names", "reason"),
    [
        ("duckdb", ["a", "A"], "same column"),
        ("postgres", ["あ" * 21 + "a", "あ" * 21 + "b"], "same column"),
        ("mysql", ["🍣"], "emoji"),
        ("mysql", ["a "], "end in a space"),
        ("mysql", ["a" * 65], "64 characters"),
        ("spark", ["${x}"], "expand"),
        ("bigquery", ["n/a"], "--column"),
        ("snowflake", ["a", "A"], "same column"),
        ("tsql", ["a" * 129], "128 characters"),
    ],
)
def test_names_that_an_engine_would_mangle_are_refused(dialect, names, reason):
    body = "\n".join(f'if `{name}` > 0 then "a"' for name in names)
    with pytest.raises(UnsupportedError, match=reason):
        _rules([f"`{name}`: number" for name in names], body).to_sql("t", dialect)


def test_an_input_that_an_untested_one_would_hide_must_be_mapped():
    rules = _rules(["n: number", "N: number"], 'if N > 0 then "a"')
    with pytest.raises(UnsupportedError, match="--column"):
        rules.to_sql("t")
    assert 't."N_1"' in rules.to_sql("t", columns={"N": "N_1"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "t", "dialect": "postgre"}, "Did you mean 'postgres'"),
        ({}, "either a table"),
        ({"table": "t", "query": "SELECT 1"}, "either a table"),
        ({"table": "a..b"}, "not a table name"),
        ({"table": "t", "keep": ["*", "id"]}, "not both"),
        ({"table": "t", "columns": {"incom": "x"}}, "Did you mean 'income'"),
        ({"table": "t", "reasons": -1}, "number of columns"),
        ({"table": "t", "view": "T"}, "another name"),
        ({"table": "t", "function": "f"}, "has no table"),
        ({"table": "t", "keep": ["Prediction"]}, "--prediction-column"),
        ({"table": "t", "dialect": "postgres", "proba": True, "proba_prefix": "p" * 63}, "collide"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ParameterError, match=message):
        POLICY.to_sql(**options)


def test_writing_sql_imports_no_numpy():
    code = (
        f"import sys, rulecraft; rulecraft.load({str(EXAMPLES / 'credit_policy.rules')!r})"
        ".to_sql('t', proba=True); sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
