"""`rulecraft test`"""

from pathlib import Path

import click

from rulecraft.analysis.testing import run_tests
from rulecraft.cli.audit_options import load_rules, write_audit
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions


@click.command("test", cls=TableCommand)
@model_argument
@click.argument("cases", required=False)
@json_option
@table_options
def command(model: Path, cases: str | None, as_json: bool, reading: ReadOptions) -> None:
    """Run the tests in MODEL, and those of the table CASES.

    CASES has a column for each input that it gives, and one named as the target (or `prediction`)
    for the expected decision. Columns named as outputs, and `rule`, are checked too. Exit status 1
    means that a test failed.

    \b
    Example:
      rulecraft test policy.rules cases.xlsx
    """
    (rules,), _ = load_rules([model])
    result = run_tests(rules, cases, reading=reading)
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
