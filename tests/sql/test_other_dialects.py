"""The dialects whose engines are not here. sqlglot parses them."""

import re

import pytest
import sqlglot
from hypothesis import given, settings
from sqlglot import exp

import rulecraft as rc
from rulecraft import ir
from rulecraft.emit.sql import DIALECTS
from rulecraft.errors import UnsupportedError
from tests.sql.checks import model_of, rules_text
from tests.sql.large import boosted, large
from tests.strategies import TEXTS, models

UNTESTED = [name for name, dialect in DIALECTS.items() if not dialect.tested]


def _everything(model, dialect, **options):
    classes = model.target.classes
    options["proba_columns"] = [f"p{index}" for index in range(len(classes))]
    is_rules = isinstance(model.body, ir.Block)
    return rc.Rules(model).to_sql("a.b", dialect, proba=bool(classes), rule=is_rules, **options)


@pytest.mark.parametrize("dialect", UNTESTED)
@settings(max_examples=25)
@given(model=models())
def test_random_models_parse(dialect, model):
    try:
        sql = _everything(model, dialect, keep="id")
    except UnsupportedError as refusal:
        assert dialect == "tsql" and "such small floats" in str(refusal)
        return
    [statement] = sqlglot.parse(sql, dialect)
    assert statement.named_selects[:2] == ["id", "prediction"]


@pytest.mark.parametrize("dialect", UNTESTED)
@pytest.mark.parametrize(
    "name", ["tree of 200 leaves", "layer over ensembles", "10 classes, forest"]
)
def test_large_models_parse_as_views(dialect, name):
    assert isinstance(
        sqlglot.parse_one(_everything(large(name)[0], dialect, view="v"), dialect), exp.Create
    )


@pytest.mark.parametrize("dialect", UNTESTED)
def test_plain_literals_parse_back(dialect):
    for text in filter(str.isprintable, TEXTS):
        assert sqlglot.parse_one(DIALECTS[dialect].text(text), dialect).name == text


def test_sql_server_nests_ten_cases_at_most():
    depth = deepest = 0
    sql = _everything(large("tree of 5,000 leaves")[0], "tsql")
    for keyword in re.findall(r"\b(?:CASE|END)\b", sql):
        depth += 1 if keyword == "CASE" else -1
        deepest = max(depth, deepest)
    assert 5 < deepest < 10  # IIF takes the tenth.


@pytest.mark.parametrize(
    ("condition", "sql"),
    [
        ("x > 1", "x > 1e0"),
        ("x != 1", "x <> 1e0 AND NOT is_nan(x)"),
        ("x not in (1, 2)", "x NOT IN (1e0, 2e0) AND NOT is_nan(x)"),
        ("x is not missing", "x IS NOT NULL AND NOT is_nan(x)"),
        ("not (x <= 1)", "x > 1e0 OR x IS NULL OR is_nan(x)"),
        ("not (x = 1)", "x <> 1e0 OR x IS NULL"),
    ],
)
def test_guards_where_nan_is_unordered(condition, sql):
    rules = rc.parse(rules_text(["x: number"], f'if {condition} then "a"'))
    expression = rules.to_sql_expression("trino").replace('CAST("x" AS DOUBLE)', "x")
    assert f"WHEN {sql} THEN" in expression


@pytest.mark.parametrize(
    ("dialect", "n_trees", "options", "limit"),
    [
        ("bigquery", 700, {}, "1,024,000"),
        ("bigquery", 200, {"view": "v"}, "256,000"),
        ("trino", 700, {}, "1,000,000"),
    ],
)
def test_too_large_a_statement_is_refused_with_its_size(dialect, n_trees, options, limit):
    with pytest.raises(UnsupportedError, match=rf"has [\d,]+ bytes, and \w+ takes {limit}"):
        rc.Rules(boosted(n_trees)[0]).to_sql("t", dialect, **options)


def test_sql_server_refuses_too_many_constants():
    test = ir.In("s", tuple(map(str, range(66_000))))
    model = model_of([ir.Input("s", "text")], ir.Block((ir.Line(test, ir.Outcome(1.0)),)))
    with pytest.raises(UnsupportedError, match="takes 65,535"):
        rc.Rules(model).to_sql("t", "tsql")
