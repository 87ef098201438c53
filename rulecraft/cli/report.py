"""`rulecraft report`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.cli.audit_options import budget_option, load_rules, read_for, require_data
from rulecraft.cli.evaluate import (
    group_option,
    outcome_option,
    positive_option,
    require_option,
    weight_option,
)
from rulecraft.cli.output import (
    FINDING,
    json_option,
    model_argument,
    output_option,
    protect_inputs,
    write_json,
    write_result,
)
from rulecraft.cli.source_options import source_options
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.warehouse.table import Table


@click.command("report", cls=TableCommand)
@model_argument
@output_option
@click.option("--data", metavar="DATA", help="Measure the rules on this table.")
@outcome_option
@positive_option
@weight_option
@group_option
@require_option
@click.option(
    "--against",
    metavar="OLD",
    type=click.Path(path_type=Path),
    help="Add the diff from this model.",
)
@click.option("--title", metavar="TEXT", help="The heading of the page.")
@budget_option
@json_option
@table_options
@source_options(required=False)
def command(
    model: Path,
    output: Path | None,
    data: "str | Table | None",
    target: str | None,
    positive: str | None,
    weight: str | None,
    group: str | None,
    require: dict[str, float],
    against: Path | None,
    title: str | None,
    budget: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Write one self-contained HTML page on which MODEL can be signed off.

    The page is written in any case. Exit status 1 means that the rules are no better than a
    constant, that a requirement or a test failed, or that check or verify found something.

    \b
    Example:
      rulecraft report risk.rules --data held_out.csv --require auc=0.75 -o report.html
    """
    import pandas as pd

    from rulecraft.evidence.files import Columns
    from rulecraft.presentation.report import report

    require_data(data, target=target, weight=weight, group=group, positive=positive)
    (rules, *olds), files = load_rules([model] if against is None else [model, against])
    protect_inputs(output, data if isinstance(data, str) else None, *files)
    old = next(iter(olds), None)
    measures: dict[str, Any] = {"require": require, "positive": positive}
    measures |= {"sample_weight": weight, "group": group}
    spellings: tuple[str, ...] = ()
    if isinstance(data, str):
        extra = Columns(target, weight, group).extra_inputs()
        table = read_for(data, reading, rules, old=old, labelled=True, target=target, extra=extra)
        spellings = tuple(map(str, table.folds))
        measures |= {"data": table.data, "data_name": Path(data).name}
        if table.labels is not None:
            measures["y"] = pd.Series(table.labels, name=target or rules.ir.target.name)
    elif data is not None:
        measures |= {"data": data, "data_name": data.title, "y": target}
    result = report(rules, against=old, title=title, budget=budget, **measures)
    result = replace(result, verification=replace(result.verification, spellings=spellings))
    if output is not None or not as_json:
        write_result(result.html, output)
    if as_json:
        write_json(result.to_dict())
    else:
        click.echo(str(result), err=True)
    if not result.ok:
        raise SystemExit(FINDING)
