"""`rulecraft score`"""

from pathlib import Path
from typing import Any

import click

from rulecraft.cli.audit_options import load_rules
from rulecraft.cli.column_options import column_options
from rulecraft.cli.output import model_argument, output_option, protect_inputs
from rulecraft.cli.source_options import DatabaseOption, url_option
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.emit.columns import OutputNames
from rulecraft.errors import ParameterError
from rulecraft.support.counting import counted
from rulecraft.tables.options import ReadOptions


@click.command("score", cls=TableCommand)
@model_argument
@click.argument("data", required=False)
@output_option
@click.option("--keep", multiple=True, metavar="COL", help="Copy this column to the result.")
@click.option("--proba", is_flag=True, help="Add a probability column for each label.")
@click.option("--rule", is_flag=True, help="Add the name of the rule that decided.")
@click.option(
    "--reasons", type=click.IntRange(0), default=0, metavar="N", help="Add N columns of reasons."
)
@click.option("--verbatim", is_flag=True, help="Do not escape cells that look like formulas.")
@column_options
@url_option
@click.option("--table", cls=DatabaseOption, metavar="NAME", help="The table there.")
@click.option("--query", cls=DatabaseOption, metavar="SELECT", help="Or the rows of a query.")
@click.option("--into", cls=DatabaseOption, metavar="NAME", help="The new table for the result.")
@click.option("--replace", cls=DatabaseOption, is_flag=True, help="Let --into replace a table.")
@table_options
def command(
    model: Path,
    data: str | None,
    output: Path | None,
    verbatim: bool,
    names: OutputNames,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Predict each row of the table DATA (- for standard input) with the rules in MODEL.

    The result is CSV on standard output, or a .csv, .tsv, .csv.gz, .parquet or .xlsx file.
    The rules' declared outputs follow the prediction. With --url, the database does the work
    and keeps the result.

    \b
    Examples:
      rulecraft score policy.rules loans.csv --keep id --reasons 1 -o out.xlsx
      rulecraft score policy.rules --url duckdb:///bank.db --table loans \\
          --keep id --into decisions
    """
    database = {name: options.pop(name) for name in ("url", "table", "query", "into", "replace")}
    if database["url"] is not None:
        if data is not None or output is not None or verbatim or reading != ReadOptions():
            raise ParameterError("DATA, -o and the options for files do not go with --url.")
        summary = _score_in_database(model, options | vars(names), **database)
    elif strays := [name for name, value in database.items() if value]:
        raise ParameterError(f"--{strays[0]} needs --url.")
    elif data is None:
        raise click.UsageError("Give DATA, or --url with --table or --query.")
    else:
        summary = _score_file(model, data, output, verbatim, names, reading, options)
    click.echo(summary, err=True)


def _score_file(
    model: Path,
    data: str,
    output: Path | None,
    verbatim: bool,
    names: OutputNames,
    reading: ReadOptions,
    columns: dict[str, Any],
) -> str:
    from rulecraft.cli.scoring import Scoring
    from rulecraft.tables.reading import open_for
    from rulecraft.tables.writing import write_batches

    (rules,), files = load_rules([model])
    protect_inputs(output, data, *files)
    scoring = Scoring(rules, names, **columns)
    with open_for(data, reading, rules.evaluator.inputs, others=columns["keep"]) as table:
        write_batches(scoring.results(table), output, verbatim=verbatim)
    table.log_unseen(rules.inputs)
    return scoring.summary()


def _score_in_database(
    model: Path,
    columns: dict[str, Any],
    url: str,
    table: str | None,
    query: str | None,
    into: str | None,
    replace: bool,
) -> str:
    from rulecraft.warehouse.table import Table

    if into is None:
        raise ParameterError("With --url, the result stays in the database. Name it with --into.")
    (rules,), _ = load_rules([model])
    rows = Table(url, table, query=query).score_into(rules, into, replace=replace, **columns)
    return f"Scored {counted(rows, 'row')} into {into}."
