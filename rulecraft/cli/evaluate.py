"""`rulecraft evaluate`, and the options that `monitor` and `report` share with it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rulecraft.api import load
from rulecraft.cli.audit_options import write_audit
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.source_options import source_options
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.warehouse.table import Table


def _bounds(
    ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, float]:
    bounds = {}
    for pair in given:
        name, _, bound = pair.partition("=")
        try:
            bounds[name.strip().lower().replace("-", "_")] = float(bound)
        except ValueError:
            raise click.BadParameter(f"{pair!r} is not METRIC=NUMBER, such as auc=0.75.") from None
    return bounds


outcome_option = click.option(
    "--target",
    metavar="COL",
    help="The column of true labels, or for a policy of outcomes. Default: what the rules predict.",
)
positive_option = click.option(
    "--positive", metavar="LABEL", help="The class that rates speak of. Default: the rarest."
)
weight_option = click.option(
    "--weight", metavar="COL", help="The column that holds each row's weight."
)
group_option = click.option(
    "--group", metavar="COL", help="Give decision rates and errors for each value of this column."
)
require_option = click.option(
    "--require",
    multiple=True,
    metavar="METRIC=BOUND",
    callback=_bounds,
    help="Exit with 1 unless auc, ks, average_precision, accuracy or r2 is at least this, or "
    "log_loss, brier, rmse or mae at most.",
)


@click.command("evaluate", cls=TableCommand)
@model_argument
@click.argument("data", required=False)
@outcome_option
@positive_option
@weight_option
@group_option
@require_option
@json_option
@table_options
@source_options(required=True)
def command(
    model: Path,
    data: "str | Table",
    target: str | None,
    positive: str | None,
    weight: str | None,
    group: str | None,
    require: dict[str, float],
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Measure the rules in MODEL against what really happened to the rows of the table DATA.

    \b
    Examples:
      rulecraft evaluate risk.rules held_out.csv --require auc=0.75
      rulecraft evaluate policy.rules loans.csv --target status --group region
    """
    from rulecraft.evidence.evaluation import check_requirements, evaluate, evaluate_summary
    from rulecraft.evidence.files import Columns, summary_of_file

    check_requirements(require)
    rules = load(model)
    if isinstance(data, str):
        summary = summary_of_file(data, reading, rules, Columns(target, weight, group), positive)
        column = target or rules.ir.target.name
        result = evaluate_summary(rules.ir, summary, column, positive, require)
    else:
        result = evaluate(
            rules,
            data,
            target,
            positive=positive,
            sample_weight=weight,
            group=group,
            require=require,
        )
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
