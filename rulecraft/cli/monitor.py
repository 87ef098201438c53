"""`rulecraft monitor`"""

from pathlib import Path

import click

from rulecraft.api import load
from rulecraft.cli.audit_options import write_audit
from rulecraft.cli.evaluate import outcome_option, positive_option
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions


@click.command("monitor", cls=TableCommand)
@model_argument
@click.argument("data")
@click.option(
    "--baseline", metavar="DATA", help="The table to compare with. Default: the rules' evidence."
)
@outcome_option
@positive_option
@json_option
@table_options
def command(
    model: Path,
    data: str,
    baseline: str | None,
    target: str | None,
    positive: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Say whether the table DATA still looks like the rows that MODEL was made for.

    Exit status 1 means that some change is both large and significant.

    \b
    Example:
      rulecraft monitor risk.rules february.csv --baseline january.csv
    """
    from rulecraft.evidence.files import Columns, for_each_batch
    from rulecraft.evidence.monitoring import monitor_profiles, require_evidence
    from rulecraft.evidence.profile import Profile, Profiler

    rules = load(model)
    if baseline is None:
        require_evidence(rules.ir)

    def profile(path: str, needs_outcomes: bool) -> Profile:
        profiler = Profiler(rules, has_baseline=baseline is not None)
        folds = for_each_batch(
            path, reading, rules, Columns(target), profiler.add, needs_outcomes=needs_outcomes
        )
        result = profiler.result()
        result.unfold(folds)
        return result

    now = profile(data, needs_outcomes=target is not None)
    before = None if baseline is None else profile(baseline, needs_outcomes=False)
    result = monitor_profiles(rules.ir, now, before, target or rules.ir.target.name, positive)
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
