"""Models past the sizes at which each engine gives up on plain SQL."""

import re
import sqlite3

import pytest

from rulecraft import Rules, ir
from rulecraft.emit.sql import DIALECTS, requested_settings
from rulecraft.errors import UnsupportedError
from tests.engines import ENGINES
from tests.sql.checks import assert_agrees, model_of
from tests.sql.large import BUILDERS, INPUTS, boosted, large

HUGE = ["tree of 5,000 leaves", "full tree of depth 14", "500 trees of 31 leaves", "2,500 stumps"]
TOO_SLOW_ON_SPARK = ["full tree of depth 14", "2,500 stumps"]
TOO_LONG_FOR_TRINO = ["full tree of depth 14", "500 trees of 31 leaves"]
QUICK_ON_SPARK = ["tree of 200 leaves", "layer over ensembles"]


def _is_slow(engine, name):
    if engine == "trino":
        return True
    if engine == "spark":
        return name not in QUICK_ON_SPARK
    if engine == "clickhouse":
        return name not in QUICK_ON_SPARK
    if name == "100 trees of 31 leaves":
        return True
    return name in HUGE and engine != "sqlite"


@pytest.mark.parametrize(
    ("engine_spec", "name"),
    [
        pytest.param(engine, name, marks=[pytest.mark.slow] * _is_slow(engine, name))
        for engine in [*ENGINES, "trino"]
        for name in BUILDERS
        if name not in {"spark": TOO_SLOW_ON_SPARK, "trino": TOO_LONG_FOR_TRINO}.get(engine, ())
    ],
    indirect=["engine_spec"],
)
def test_no_mismatch(engine, name):
    model, rows = large(name)
    results = assert_agrees(engine, model, rows)
    assert len(set(results)) > 2
    if engine.dialect != "spark" or name == "500 trees of 31 leaves":
        assert_agrees(engine, model, rows, everything=False)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_tree_is_written_once(dialect):
    model, _ = large("10 classes, boosted")
    sql = Rules(model).to_sql("t", dialect, proba=True, scores=True)
    for member in model.body.members:
        last = member.block.lines[-1].then.values[0]
        assert sql.count(DIALECTS[dialect].number(last)) == 1
    sql = Rules(large("tree of 400 leaves")[0]).to_sql("t", dialect, proba=True, rule=True)
    assert sorted(re.findall(r"-- R(\d+)$", sql, re.M), key=int) == list(map(str, range(1, 401)))


def test_sqlite_evaluates_each_tree_once():
    model, _ = large("10 classes, boosted")
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE t ({', '.join(column.name for column in INPUTS)})")
    sql = Rules(model).to_sql("t", "sqlite", proba=True)
    loaded = [step[5] for step in connection.execute(f"EXPLAIN {sql}") if step[1] == "Real"]
    last = model.body.members[0].block.lines[-1].then.values[0]
    assert [float(text) for text in loaded].count(pytest.approx(last, abs=1e-14)) == 1


@pytest.mark.parametrize("engine_spec", ["postgres"], indirect=True)
def test_postgres_evaluates_each_tree_once(engine):
    model, _ = large("10 classes, boosted")
    columns = ", ".join(f"random()::{'text' if c.levels else 'float8'} AS {c.name}" for c in INPUTS)
    sql = Rules(model).to_sql(None, "postgres", proba=True, query=f"SELECT {columns}")
    plan = "\n".join(line for (line,) in engine.execute(f"EXPLAIN VERBOSE {sql}"))
    last = model.body.members[0].block.lines[-1].then.values[0]
    assert plan.count(repr(last)) == 1


@pytest.mark.parametrize("engine_spec", ["sqlite", "postgres"], indirect=True)
def test_a_thousand_inputs_tested_both_ways(engine):
    inputs = [ir.Input(f"x{at}", "number") for at in range(1000)]

    def stump(column, op):
        test = ir.Line(ir.Compare(column.name, op, 0.5), ir.Score((0.1,)))
        return ir.Member(ir.Block((test, ir.Line(None, ir.Score((0.3,))))))

    members = tuple(stump(column, op) for column in inputs for op in ("<", ">"))
    model = model_of(inputs, ir.Ensemble(ir.Scoring((0.0,)), members))
    rows = [{column.name: value for column in inputs} for value in (0.0, 0.5, None)]
    assert_agrees(engine, model, rows)


def test_text_grows_in_step_with_the_model():
    small, big = (len(Rules(boosted(n)[0]).to_sql("t", proba=True)) for n in (20, 200))
    assert 7 * small < big < 11 * small


def test_a_sum_that_no_statement_can_hold_is_refused():
    with pytest.raises(UnsupportedError, match=r"11,201 trees .* SQL Server can add 11,200"):
        Rules(boosted(11_201, 2)[0]).to_sql("t", "tsql")


def test_settings_are_asked_for_in_a_comment_and_a_notice(caplog):
    rules = Rules(large("tree of 5,000 leaves")[0])
    assert "max_query_size" in requested_settings(rules.to_sql("t", "clickhouse"))
    assert "ClickHouse refuses" in caplog.text
    assert requested_settings(rules.to_sql("t", "postgres")) == {"jit": "off"}
    assert "Run first" not in Rules(boosted(3)[0]).to_sql("t", "clickhouse")
