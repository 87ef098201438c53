"""`rulecraft check`"""

from pathlib import Path

import click

from rulecraft.analysis.check import check
from rulecraft.api import load
from rulecraft.cli.audit_options import (
    budget_option,
    read_for,
    require_data,
    target_option,
    write_audit,
)
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions


@click.command("check", cls=TableCommand)
@model_argument
@click.option("--data", metavar="DATA", help="Also count each rule's rows, and test its evidence.")
@target_option
@budget_option
@json_option
@table_options
def command(
    model: Path,
    data: str | None,
    target: str | None,
    budget: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Find gaps, dead rules and contradictions in MODEL, by proof over all possible rows.

    Exit status 1 means a finding, or a question that the budget left undecided.
    """
    require_data(data, target=target)
    rules = load(model)
    if data is None:
        result = check(rules, budget=budget)
    else:
        table = read_for(data, reading, rules, labelled=True, target=target)
        result = check(rules, table.data, table.labels, budget=budget)
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
