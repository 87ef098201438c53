"""`rulecraft compile`"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from rulecraft import ir
from rulecraft.cli.audit_options import load_rules
from rulecraft.cli.column_options import column_options
from rulecraft.cli.output import model_argument, output_option, protect_inputs, write_result
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.emit.columns import OutputNames
from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.targets import TARGETS, Target, target_for_path
from rulecraft.emit.text import emit_text
from rulecraft.errors import ParameterError
from rulecraft.rules import Rules, Style
from rulecraft.tables.options import ReadOptions

_SQL_OPTIONS = ("dialect", "table", "query", "view", "expression", "keep", "proba", "rule")


@click.command("compile", cls=TableCommand)
@model_argument
@click.option(
    "--to",
    "form",
    type=click.Choice(list(TARGETS)),
    help="What to write. By default, what the extension of -o says.",
)
@output_option
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS)),
    default="duckdb",
    help="SQL: the engine. Default: duckdb.",
)
@click.option("--table", metavar="NAME", help="SQL: the table to score, such as sales.applicants.")
@click.option("--query", metavar="SELECT", help="SQL: score this subquery, not a table.")
@click.option("--view", metavar="NAME", help="SQL: wrap the statement in CREATE VIEW.")
@click.option("--expression", is_flag=True, help="SQL: only the CASE … END.")
@click.option("--keep", metavar="COL", multiple=True, help="SQL: copy this column to the result.")
@click.option("--proba", is_flag=True, help="SQL: add a probability column for each label.")
@click.option("--rule", is_flag=True, help="SQL: add the name of the rule that decided.")
@column_options
@click.option("--style", type=click.Choice(["tree", "flat"]), help="Rules: nest them, or flatten.")
@click.option(
    "--labels-only", is_flag=True, help="Merge branches with one label. Changes probabilities."
)
@click.option("--recount", metavar="DATA", help="Refresh the evidence from this table.")
@click.option("--target", metavar="COL", help="The column of true labels for --recount.")
@table_options
def command(
    model: Path,
    form: str | None,
    output: Path | None,
    names: OutputNames,
    style: Style | None,
    labels_only: bool,
    recount: str | None,
    target: str | None,
    reading: ReadOptions,
    **sql: Any,
) -> None:
    """Write the rules in MODEL (.rules or .json) as Python, SQL, rule text or JSON."""
    chosen = _chosen_target(form, output)
    form, is_model = chosen.name, chosen.kind == "model"
    _refuse_stray_options(form, names)
    if recount is None and target is not None:
        raise ParameterError("--target needs --recount.")
    (rules,), files = load_rules([model])
    protect_inputs(output, recount, *([] if is_model else files))
    if recount is not None:
        rules = _recounted(rules, recount, target, reading)
    if labels_only:
        rules = rules.labels_only()
    if style is not None:
        rules = rules.restyled(style)
    if is_model and output is not None:
        rules.save(output)
    elif is_model:
        write_result(rules.to_json() if form == "json" else emit_text(rules.ir))
    else:
        write_result(rules.to_python() if form == "python" else _sql(rules, names, **sql), output)


def _chosen_target(form: str | None, output: Path | None) -> Target:
    implied = None if output is None else target_for_path(output)
    chosen = implied if form is None else TARGETS[form]
    if chosen is None:
        raise ParameterError(f"Say what to write: --to {', '.join(TARGETS)}.")
    as_json = TARGETS["json"]
    if output is not None and (chosen is as_json) != (implied is as_json):
        raise ParameterError("The extension tells how a model loads: .json goes with --to json.")
    return chosen


def _refuse_stray_options(form: str, names: OutputNames) -> None:
    context = click.get_current_context()
    for parameter in context.command.params if form != "sql" else ():
        name = parameter.name or ""
        is_given = context.get_parameter_source(name) is not ParameterSource.DEFAULT
        if is_given and name in (*_SQL_OPTIONS, *vars(names)):
            raise ParameterError(f"{parameter.opts[0]} applies only to --to sql.")


def _recounted(rules: Rules, data: str, column: str | None, reading: ReadOptions) -> Rules:
    from rulecraft.tables.reading import read_table

    target = ir.Target(column or rules.ir.target.name, rules.ir.target.classes)
    table = read_table(data, reading, rules.evaluator.inputs, target, needed=rules.evaluator.needed)
    return rules.recount(table.data, table.labels)


def _sql(rules: Rules, names: OutputNames, dialect: str, expression: bool, **options: Any) -> str:
    if not expression:
        if options["table"] is None and options["query"] is None:
            options["table"] = "data"
            click.echo("The SQL reads from a table named data. --table changes that.", err=True)
        return rules.to_sql(dialect=dialect, **options, **vars(names))
    for name, value in options.items():
        if value:
            raise ParameterError(
                f"--expression gives only the prediction, so it takes no --{name}."
            )
    return rules.to_sql_expression(dialect)
