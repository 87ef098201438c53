"""Up to 256 rules, a reviewer can hold the SQL against the rules."""

import re

import pytest

import rulecraft as rc
from rulecraft.emit.sql import DIALECTS
from rulecraft.ir.walk import rules_in, walk
from rulecraft.support.version import VERSION
from tests.sql.checks import rules_text
from tests.sql.large import large
from tests.support import EXAMPLES

POLICY = rc.load(EXAMPLES / "credit_policy.rules")


def commented(sql):
    return re.findall(r"  -- (\w+)$", sql, re.MULTILINE)


def test_a_policy_reads_as_it_was_written():
    assert POLICY.to_sql("applicants", "postgres").partition(")\nSELECT\n")[2].splitlines()[:8] == [
        "  CASE",
        """    WHEN "income" IS NULL THEN 'review'  -- H1""",
        """    WHEN "defaulted" = TRUE AND "opened" < DATE '2012-01-01' THEN 'review'  -- X1""",
        """    WHEN "defaulted" = TRUE THEN 'decline'  -- D1""",
        """    WHEN "years" >= 0 AND "years" < 3 AND "job" IN ('part-time', 'other') """
        "THEN 'decline'  -- D2",
        """    WHEN "income" >= 100 AND ("job" = 'student') IS NOT TRUE THEN 'approve'  -- R5""",
        "    ELSE 'review'  -- R6",
        '  END AS "prediction"',
    ]


def test_arithmetic_in_a_condition_stays_there():
    sql = rc.load(EXAMPLES / "lending.rules").to_sql("t", "postgres")
    assert 'WHEN "dti" > 0.45 OR "debt" > 2 * "income" THEN' in sql
    assert """WHEN starts_with("postcode", '907') THEN""" in sql
    assert """+ CASE WHEN "years" <= 2 AND "job" = 'part-time' THEN -18 ELSE 0 END  -- P1""" in sql


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_tree_keeps_its_order_and_each_result_has_a_line_per_rule(dialect):
    rules = rc.Rules(large("tree of 200 leaves")[0])
    names = [rule.name for rule in rules_in(rules.ir.body)]
    assert commented(rules.to_sql("t", dialect)) == names
    # The tree, the label and two probabilities.
    assert commented(rules.to_sql("t", dialect, proba=True)) == names * 4
    assert re.findall(r"'(R\d+)'", rules.to_sql("t", dialect, rule=True)) == names


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_tree_keeps_its_comparisons_and_reads_each_input_once(dialect):
    model = large("tree of 200 leaves")[0]
    sql = rc.Rules(model).to_sql("t", dialect, rule=True)
    tests = [line.condition for _, line in walk(model.body) if line.condition]
    tests = [test.parts[0] if isinstance(test, rc.ir.Or) else test for test in tests]
    expected = [(x.input, x.op, x.value) for x in tests if isinstance(x, rc.ir.Compare)]
    found = re.findall(r'WHEN "(x\d+)" ([<>]=?) (\S+)', sql)
    assert [(name, op, float(number)) for name, op, number in found] == expected
    assert sql.count("'NaN'") == len({name for name, _, _ in expected})


def test_a_long_flat_list_is_not_nested_or_indexed():
    lines = "\n".join(f'if x = {n} and y > 1 then "a"' for n in reversed(range(250)))
    sql = rc.parse(rules_text(["x: number", "y: number"], lines, 'z: "a", "b"')).to_sql("t")
    assert re.findall(r'WHEN "x" = (\d+) AND "y" > 1 THEN', sql) == list(map(str, range(250)))[::-1]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_form_opens_with_the_hash_and_the_version(dialect):
    texts = [POLICY.to_sql("t", dialect, view="v"), POLICY.to_sql_expression(dialect)]
    if DIALECTS[dialect].function_body:
        texts.append(POLICY.to_sql(dialect=dialect, function="f"))
    for first, second in (text.splitlines()[:2] for text in texts):
        assert POLICY.hash in first and f"rulecraft {VERSION}" in second
