"""`rulecraft check`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.analysis.check import check
from rulecraft.cli.audit_options import (
    budget_option,
    load_rules,
    read_for,
    require_data,
    target_option,
    write_audit,
)
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.source_options import source_options
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.evidence.sources import RemoteTable


@click.command("check", cls=TableCommand)
@model_argument
@click.option("--data", metavar="DATA", help="Also count each rule's rows, and test its evidence.")
@target_option
@click.option(
    "--increasing",
    multiple=True,
    metavar="COL",
    help="Prove that raising this input never lowers the result; repeat it for several.",
)
@click.option(
    "--decreasing",
    multiple=True,
    metavar="COL",
    help="Prove that raising it never raises the result.",
)
@click.option(
    "--positive",
    metavar="LABEL",
    help="The label whose probability is that result. Default: the second of two.",
)
@budget_option
@json_option
@table_options
@source_options(required=False)
def command(
    model: Path,
    data: "str | RemoteTable | None",
    target: str | None,
    increasing: tuple[str, ...],
    decreasing: tuple[str, ...],
    positive: str | None,
    budget: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Find gaps, dead rules and contradictions in MODEL, by proof over all possible rows.

    Exit status 1 means a finding, or a question that was left undecided.

    \b
    Example:
      rulecraft check policy.rules --data loans.csv --increasing income
    """
    require_data(data, target=target)
    (rules,), _ = load_rules([model])
    X: Any = data
    y: Any = target
    if isinstance(data, str):
        table = read_for(data, reading, rules, labelled=True, target=target)
        X, y = table.data, table.labels
    result = check(
        rules,
        X,
        y,
        budget=budget,
        increasing=increasing,
        decreasing=decreasing,
        positive=positive,
    )
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
