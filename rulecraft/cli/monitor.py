"""`rulecraft monitor`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.api import load
from rulecraft.cli.audit_options import write_audit
from rulecraft.cli.evaluate import outcome_option, positive_option
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.source_options import DatabaseOption, chosen_source, url_option
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.errors import ParameterError
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.warehouse.table import Table


def _database_option(name: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(name, cls=DatabaseOption, metavar=metavar, help=text)


@click.command("monitor", cls=TableCommand)
@model_argument
@click.argument("data", required=False)
@click.option(
    "--baseline", metavar="DATA", help="The table to compare with. Default: the rules' evidence."
)
@outcome_option
@positive_option
@json_option
@url_option
@_database_option("--table", "NAME", "The new table there.")
@_database_option("--query", "SELECT", "Or the rows of a query.")
@_database_option("--baseline-table", "NAME", "The table to compare with.")
@_database_option("--baseline-query", "SELECT", "Or the rows of a query.")
@table_options
def command(
    model: Path,
    data: str | None,
    baseline: str | None,
    target: str | None,
    positive: str | None,
    as_json: bool,
    url: str | None,
    table: str | None,
    query: str | None,
    baseline_table: str | None,
    baseline_query: str | None,
    reading: ReadOptions,
) -> None:
    """Say whether the table DATA still looks like the rows that MODEL was made for.

    Exit status 1 means that some change is both large and significant.

    \b
    Example:
      rulecraft monitor risk.rules february.csv --baseline january.csv
    """
    from rulecraft.evidence.counting import profile_of
    from rulecraft.evidence.files import profile_of_file
    from rulecraft.evidence.monitoring import monitor_profiles, require_evidence
    from rulecraft.evidence.profile import Profile

    rules = load(model)
    source = chosen_source(data, url, table, query, reading)
    if source is None:
        raise click.UsageError("Give DATA, or --url with --table or --query.")
    is_in_database = baseline_table is not None or baseline_query is not None
    if is_in_database and (url is None or baseline is not None):
        raise ParameterError("--baseline-table and --baseline-query need --url and no --baseline.")
    old = chosen_source(
        baseline, url if is_in_database else None, baseline_table, baseline_query, reading
    )
    if old is None:
        require_evidence(rules.ir)
    column = target or rules.ir.target.name

    def profile(rows: "str | Table", needs_outcomes: bool) -> Profile:
        has_baseline = old is not None
        if isinstance(rows, str):
            return profile_of_file(
                rows,
                reading,
                rules,
                target,
                needs_outcomes=needs_outcomes,
                has_baseline=has_baseline,
            )
        outcomes = column if needs_outcomes or rows.has_column(column) else None
        return profile_of(rules, rows, outcomes, has_baseline)

    now = profile(source, needs_outcomes=target is not None)
    before = None if old is None else profile(old, needs_outcomes=False)
    result = monitor_profiles(rules.ir, now, before, column, positive)
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
