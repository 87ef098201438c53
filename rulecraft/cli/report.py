"""`rulecraft report`"""

from dataclasses import replace
from pathlib import Path

import click

from rulecraft.cli.audit_options import (
    budget_option,
    load_rules,
    read_for,
    require_data,
    target_option,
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
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions


@click.command("report", cls=TableCommand)
@model_argument
@output_option
@click.option("--data", metavar="DATA", help="Measure the rules on this table.")
@target_option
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
def command(
    model: Path,
    output: Path | None,
    data: str | None,
    target: str | None,
    against: Path | None,
    title: str | None,
    budget: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Write one self-contained HTML page on which MODEL can be signed off.

    The page is written in any case. Exit status 1 means that check or verify found something.
    """
    from rulecraft.presentation.report import report

    require_data(data, target=target)
    (rules, *olds), files = load_rules([model] if against is None else [model, against])
    protect_inputs(output, data, *files)
    old = next(iter(olds), None)
    X = y = None
    spellings: tuple[str, ...] = ()
    if data is not None:
        table = read_for(data, reading, rules, old=old, labelled=True, target=target)
        X, y, spellings = table.data, table.labels, tuple(map(str, table.folds))
    result = report(rules, data=X, y=y, against=old, title=title, budget=budget)
    result = replace(result, verification=replace(result.verification, spellings=spellings))
    if output is not None or not as_json:
        write_result(result.html, output)
    if as_json:
        write_json(result.to_dict())
    else:
        click.echo(str(result), err=True)
    if not result.ok:
        raise SystemExit(FINDING)
