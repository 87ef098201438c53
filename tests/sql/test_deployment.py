"""Views, functions, dbt models, mapped columns and `keep="*"`."""

import os
import shutil
import subprocess

import duckdb
import pytest

import rulecraft as rc
from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import quote
from rulecraft.errors import UnsupportedError
from rulecraft.runtime.reference import decide
from rulecraft.verification.engines import EngineError
from tests.engines import SPARK_IS_SLOW
from tests.sql.checks import all_results, expected_results, plain, rules_text
from tests.sql.large import boosted, large
from tests.sql.test_policies import LENDING, lending_rows
from tests.support import EXAMPLES, run_cli, unavailable

POLICY = EXAMPLES / "credit_policy.rules"


def threshold(limit):
    return rc.parse(
        rules_text(["x: number"], f'Big: if x > {limit} then "b"\nSmall: otherwise "a"')
    )


def examples(engine):
    """Rules of each shape, with rows."""
    found = [(LENDING, lending_rows()), (rc.load(EXAMPLES / "risk.rules"), lending_rows())]
    for model, rows in (boosted(12, 8, ("a", "b", "c")), large("tree of 400 leaves")):
        held = [row for row in rows if all(map(engine.can_hold, row.values()))]
        found.append((rc.Rules(model), held[:20]))
    return found


def test_a_view_replaces_itself(engine):
    is_spark = engine.dialect == "spark"
    own = {"sqlite": "main", "mysql": "scratch", "postgres": "public", "duckdb": "main"}
    schema = "global_temp" if is_spark else own.get(engine.dialect, "default")
    # A table with the name of a stage, which must not hide it.
    table = f"{quote(DIALECTS[engine.dialect], schema)}.inputs"
    engine.execute(
        f"CREATE {'GLOBAL TEMPORARY VIEW inputs' if is_spark else f'VIEW {table}'} AS SELECT 2 AS x"
    )
    try:
        for limit, expected in [(1, ("b", "Big")), (5, ("a", "Small"))]:
            sql = threshold(limit).to_sql(
                f"{schema}.inputs", engine.dialect, rule=True, view="scored", replace=True
            )
            engine.execute(sql.replace(" VIEW", " TEMPORARY VIEW", 1) if is_spark else sql)
            assert engine.execute("SELECT * FROM scored") == [expected]
    finally:
        engine.execute("DROP VIEW IF EXISTS scored")
        engine.execute(f"DROP VIEW {table}")


@pytest.mark.parametrize(
    "engine_spec", ["sqlite", "duckdb", "postgres", "mysql", "clickhouse"], indirect=True
)
def test_a_view_never_replaces_a_table(engine):
    storage = " ENGINE = Memory" if engine.dialect == "clickhouse" else ""
    engine.execute(f"CREATE TABLE precious (x INTEGER){storage}")
    try:
        engine.execute("INSERT INTO precious VALUES (7)")
        with pytest.raises(EngineError):
            engine.execute(
                threshold(1).to_sql(
                    None, engine.dialect, query="SELECT 1 AS x", view="precious", replace=True
                )
            )
        assert engine.execute("SELECT x FROM precious") == [(7,)]
    finally:
        engine.execute("DROP TABLE precious")


@pytest.mark.parametrize(
    ("options", "opening"),
    [
        ([], 'CREATE OR REPLACE VIEW "v" AS'),
        (["--no-replace"], 'CREATE VIEW "v" AS'),
        (["--dialect", "sqlite"], "CREATE VIEW `v` AS"),
        (["--dialect", "sqlite", "--replace"], "DROP VIEW IF EXISTS `v`;"),
    ],
)
def test_when_a_view_is_replaced(options, opening):
    sql = run_cli("compile", POLICY, "--to", "sql", "--view", "v", *options).stdout
    assert sql.splitlines()[2] == opening


@pytest.mark.parametrize("engine_spec", ["postgres"], indirect=True)
@pytest.mark.parametrize("keep", ["id", "*"])
def test_a_filter_on_a_view_uses_the_index(engine, keep):
    for rules, _ in examples(engine):
        values = {"number": "random()", "text": "'a'", "date": "current_date"}
        columns = ", ".join(f"{values[each.type]} AS {each.name}" for each in rules.inputs)
        engine.execute(
            f"CREATE TEMPORARY TABLE loans AS SELECT id, {columns} "
            "FROM generate_series(1, 5000) id; CREATE INDEX ON loans (id); ANALYZE loans"
        )
        try:
            engine.execute(
                rules.to_sql("loans", "postgres", view="v", keep=keep, **all_results(rules.ir))
            )
            plan = str(engine.execute("EXPLAIN SELECT * FROM v WHERE id = 7"))
            assert "Index Scan" in plan and "Seq Scan" not in plan
            if keep == "id":  # A join would let the planner cache each row's answer, slowly.
                assert "Nested Loop" not in str(engine.execute("EXPLAIN SELECT * FROM v"))
        finally:
            engine.execute("DROP TABLE loans CASCADE")


@pytest.mark.parametrize("engine_spec", SPARK_IS_SLOW, indirect=True)
def test_keeping_every_column(engine):
    for rules, rows in examples(engine):
        options, inputs = all_results(rules.ir), [*rules.inputs, rc.ir.Input("points_1", "number")]
        rows = [row | {"points_1": 0.5} for row in rows]
        results = engine.run(
            inputs,
            rows,
            lambda table, _, r=rules, o=options: r.to_sql(table, engine.dialect, keep="*", **o),
        )
        for row, result in zip(rows, results, strict=True):
            assert result[len(inputs) - 1] == 0.5
            assert plain(result[len(inputs) :]) == expected_results(rules, row, options)


def test_inputs_read_from_other_columns(engine):
    rules = rc.parse(rules_text(["x: number", "z: number"], 'if x > z then "a"\notherwise "b"'))
    query, swapped = "SELECT 1 AS x, 2 AS z", {"x": "z", "z": "x"}
    sql = rules.to_sql(query=query, dialect=engine.dialect, columns=swapped, keep="x")
    assert engine.execute(sql) == [(1, "a")]
    expression = rules.to_sql_expression(engine.dialect, columns=swapped)
    assert engine.execute(f"SELECT {expression}\nFROM ({query}) AS q") == [("a",)]


@pytest.mark.parametrize(
    "engine_spec", ["duckdb", "postgres", "mysql", "clickhouse"], indirect=True
)
def test_a_function(engine):
    lets = "\n".join(f"let v{n + 1} = v{n} + v{n}" for n in range(40))
    doubling = rc.parse(f"rulecraft 2\npredict y: number\ninput v0: number\n{lets}\notherwise v40")
    constant = rc.parse("rulecraft 2\npredict y: true, false\ninput `a.b`: text\notherwise true")
    more = [(doubling, [{"v0": 1.5}, {"v0": None}]), (constant, [{"a.b": "x"}])]
    for rules, rows in [*examples(engine), *more]:
        engine.execute(rules.to_sql(dialect=engine.dialect, function="decided"))
        arguments = ", ".join(quote(DIALECTS[engine.dialect], each.name) for each in rules.inputs)
        try:
            found = engine.run(
                rules.inputs, rows, f"SELECT {{1}}, decided({arguments}) FROM {{0}}".format
            )
        finally:
            engine.execute(f"DROP {'MACRO' if engine.dialect == 'duckdb' else 'FUNCTION'} decided")
        assert found == [(decide(rules.ir, row).value,) for row in rows]


def test_a_function_is_refused_where_there_is_none():
    with pytest.raises(UnsupportedError, match="Use a view"):
        threshold(1).to_sql(dialect="sqlite", function="f")


def test_the_command_maps_columns_and_adds_reasons():
    row = "SELECT NULL AS pay, 1 AS years, 'a' AS job, false AS defaulted, NULL AS opened"
    options = ["--query", row, "--column", "income=pay", "--keep", "*", "--reasons", "1"]
    sql = run_cli("compile", POLICY, "--to", "sql", *options).stdout
    assert duckdb.sql(sql).fetchall() == [
        (None, 1, "a", False, None, "review", "We could not verify your income")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--view", "v", "--dbt"], "Choose one of --view and --dbt"),
        (["--function", "f", "--proba"], "takes no --proba"),
        (["--column", "income"], "INPUT=COLUMN"),
        (["--column", "income=a", "--column", "income=b"], "two columns"),
    ],
)
def test_options_that_conflict(options, message):
    result = run_cli("compile", POLICY, "--to", "sql", *options)
    assert result.exit_code == 2 and message in result.stderr


def test_a_schema_file_of_the_users_own_is_not_replaced(tmp_path):
    command = ["compile", POLICY, "--dbt", "--table", "raw.loans", "-o", tmp_path / "scored.sql"]
    assert run_cli(*command).exit_code == run_cli(*command).exit_code == 0
    assert "{{ source('raw', 'loans') }}" in (tmp_path / "scored.sql").read_text()
    (tmp_path / "scored.yml").write_text("mine")
    assert run_cli(*command).exit_code == 2 and (tmp_path / "scored.yml").read_text() == "mine"


@pytest.mark.slow
def test_dbt_builds_and_tests_the_model(tmp_path):
    dbt = os.environ.get("RULECRAFT_DBT") or shutil.which("dbt") or unavailable("dbt is absent.")
    reason = "{{ 7 * 7 }} {% raw %} {# it's {{{ #}"
    body = f'Big: if x > 1 then "はい" because "{reason}"\notherwise "no"'
    rc.parse(rules_text(["x: number"], body, '`{{ y }}`: "はい", "no"')).save(tmp_path / "m.rules")
    files = {
        "dbt_project.yml": "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}",
        "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
        "seeds/loans.csv": "id,x\n1,2\n2,0\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "models").mkdir()
    options = ["--dbt", "--table", "loans", "--keep", "id", "--proba", "--reasons", "1"]
    run_cli("compile", tmp_path / "m.rules", *options, "-o", tmp_path / "models" / "scored.sql")
    built = subprocess.run([dbt, "build"], cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0 and "PASS accepted_values_scored" in built.stdout, built.stdout
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        found = connection.sql("FROM scored ORDER BY id").fetchall()
    assert found == [(1, "はい", 1.0, 0.0, reason), (2, "no", 0.0, 1.0, None)]
