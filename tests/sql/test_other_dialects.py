"""The dialects whose engines are not here. sqlglot parses them, and ZetaSQL runs BigQuery's."""

import re
from importlib.util import find_spec

import pytest
import sqlglot
from hypothesis import given, settings
from sqlglot import exp

import rulecraft as rc
from rulecraft import ir
from rulecraft.emit.sql import DIALECTS
from rulecraft.errors import UnsupportedError
from rulecraft.verification.engines import EngineError
from tests.policies import policies, policies_with_rows
from tests.sql.checks import all_results, assert_agrees, model_of, rules_text
from tests.sql.large import boosted, large
from tests.sql.test_type_matrix import TYPES, check_matrix
from tests.sql.typed_tables import SHAPES, ladder, scored
from tests.sql.zetasql_engine import ZetaSQL
from tests.strategies import NAMES, TEXTS, models, models_with_rows
from tests.support import unavailable

UNTESTED = [name for name, dialect in DIALECTS.items() if not dialect.tested]
BIGQUERY_NAMES = [
    name for name in NAMES if set(name).isdisjoint(DIALECTS["bigquery"].not_in_columns)
]


def _everything(model, dialect, **options):
    return rc.Rules(model).to_sql("a.b", dialect, **all_results(model), **options)


@pytest.mark.parametrize("dialect", UNTESTED)
@settings(max_examples=25)
@given(model=models(names=BIGQUERY_NAMES) | policies(names=BIGQUERY_NAMES))
def test_random_models_parse(dialect, model):
    try:
        sql = _everything(model, dialect, keep="id")
    except UnsupportedError as refusal:
        assert dialect == "tsql" and "such small floats" in str(refusal)
        return
    [statement] = sqlglot.parse(sql, dialect)
    assert [name.lower() for name in statement.named_selects[:2]] == ["id", "prediction"]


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
    sql = rc.Rules(large("tree of 5,000 leaves")[0]).to_sql("t", "tsql")
    for keyword in re.findall(r"\b(?:CASE|END)\b", sql):
        depth += 1 if keyword == "CASE" else -1
        deepest = max(depth, deepest)
    assert 5 < deepest < 10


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


def test_sql_server_counts_the_constants_of_the_whole_statement():
    with pytest.raises(UnsupportedError, match="takes 65,535"):
        rc.Rules(boosted(1000, 31, tuple("abcdefghij"))[0]).to_sql("t", "tsql")


def test_snowflake_finds_what_was_created_without_quotes():
    rules = rc.parse(
        rules_text(["income: number", "`年 収`: number"], 'if income > `年 収` then "a"')
    )
    statement = sqlglot.parse_one(
        rules.to_sql("lending.loans", "snowflake", keep="id"), "snowflake"
    )
    read = {column.name for column in statement.find_all(exp.Column) if column.table}
    assert read == {"INCOME", "年 収", "ID"}
    assert '"LENDING"."LOANS"' in statement.sql("snowflake")
    exact = rules.to_sql('"loans"', "snowflake", columns={"income": '"income"'})
    assert 't."income"' in exact and 'FROM "loans"' in exact


def test_bigquery_gets_probability_columns_that_it_allows():
    rules = rc.parse(rules_text(["x: number"], 'otherwise "n/a"', 'y: "n/a", "b"'))
    assert "AS `p_n_a`" in rules.to_sql("my-project.data.t", "bigquery", proba=True)


@pytest.fixture(scope="module")
def zetasql():
    if find_spec("zetasql") is None:
        unavailable("zetasql is not installed.")
    return ZetaSQL()


@pytest.mark.slow
@settings(max_examples=100)
@given(
    drawn=models_with_rows(n_rows=20, names=BIGQUERY_NAMES)
    | policies_with_rows(n_rows=20, names=BIGQUERY_NAMES)
)
def test_bigquery_on_its_reference_evaluator(zetasql, drawn):
    assert_agrees(zetasql, *drawn)


@pytest.mark.slow
@pytest.mark.parametrize("kind", TYPES["bigquery"])
def test_bigquery_reads_each_type_of_column(zetasql, kind):
    check_matrix(zetasql, kind, SHAPES)


@pytest.mark.slow
def test_bigquery_refuses_a_zoned_timestamp(zetasql):
    query = "SELECT 0 AS id, TIMESTAMP '2012-01-01 01:00:00+09' AS v"
    with pytest.raises(EngineError, match="a date with a time zone"):
        scored(zetasql, ladder("date", []), query)
