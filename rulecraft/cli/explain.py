"""`rulecraft explain`"""

from pathlib import Path

import click

from rulecraft.cli.audit_options import load_rules, read_for, write_audit
from rulecraft.cli.output import json_option, model_argument
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.errors import ParameterError
from rulecraft.tables.options import ReadOptions


@click.command("explain", cls=TableCommand)
@model_argument
@click.argument("data")
@click.option(
    "--row",
    type=click.IntRange(1),
    metavar="N",
    help="The row to explain; the first under the header is 1. Needed if there are several.",
)
@json_option
@table_options
def command(model: Path, data: str, row: int | None, as_json: bool, reading: ReadOptions) -> None:
    """Show why the rules in MODEL decide as they do for one row of the table DATA.

    \b
    Example:
      rulecraft explain policy.rules loans.csv --row 12
    """
    (rules,), _ = load_rules([model])
    table = read_for(data, reading, rules)
    if row is None and table.n_rows != 1:
        raise ParameterError(f"{data} has {table.n_rows:,} rows. Choose one with --row.")
    if row is not None and row > table.n_rows:
        raise ParameterError(f"There is no row {row:,}: {data} has {table.n_rows:,}.")
    write_audit(
        rules.explain(table.data.slice((row or 1) - 1, 1) if table.data.num_columns else {}),
        as_json,
    )
