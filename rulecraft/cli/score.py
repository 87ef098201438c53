"""`rulecraft score`"""

from pathlib import Path

import click

from rulecraft.cli.audit_options import load_rules
from rulecraft.cli.column_options import column_options
from rulecraft.cli.output import model_argument, output_option, protect_inputs
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.emit.columns import OutputNames
from rulecraft.tables.options import ReadOptions


@click.command("score", cls=TableCommand)
@model_argument
@click.argument("data")
@output_option
@click.option("--keep", multiple=True, metavar="COL", help="Copy this column to the result.")
@click.option("--proba", is_flag=True, help="Add a probability column for each label.")
@click.option("--rule", is_flag=True, help="Add the name of the rule that decided.")
@click.option(
    "--reasons", type=click.IntRange(0), default=0, metavar="N", help="Add N columns of reasons."
)
@click.option("--verbatim", is_flag=True, help="Do not escape cells that look like formulas.")
@column_options
@table_options
def command(
    model: Path,
    data: str,
    output: Path | None,
    keep: tuple[str, ...],
    proba: bool,
    rule: bool,
    reasons: int,
    verbatim: bool,
    names: OutputNames,
    reading: ReadOptions,
) -> None:
    """Predict each row of the table DATA (- for standard input) with the rules in MODEL.

    The result is CSV on standard output, or a .csv, .tsv, .csv.gz, .parquet or .xlsx file.
    The rules' declared outputs follow the prediction.

    \b
    Example:
      rulecraft score policy.rules loans.csv --keep id --reasons 1 -o decisions.xlsx
    """
    from rulecraft.cli.scoring import Scoring
    from rulecraft.tables.reading import open_for
    from rulecraft.tables.writing import write_batches

    (rules,), files = load_rules([model])
    protect_inputs(output, data, *files)
    scoring = Scoring(rules, names, keep, proba, rule, reasons)
    with open_for(data, reading, rules.evaluator.inputs, others=keep) as table:
        write_batches(scoring.results(table), output, verbatim=verbatim)
    table.log_unseen(rules.inputs)
    click.echo(scoring.summary(), err=True)
