"""The options of `compile --to sql`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rulecraft.cli.output import write_result
from rulecraft.compiler.compiled import CompiledModel
from rulecraft.emit.columns import OutputNames
from rulecraft.emit.sql import DIALECTS, emit_sql, emit_sql_expression
from rulecraft.errors import ParameterError

_OPTIONS: dict[str, dict[str, Any]] = {
    "dialect": {
        "type": click.Choice(list(DIALECTS)),
        "default": "duckdb",
        "help": "SQL: the engine. Default: duckdb.",
    },
    "table": {"metavar": "NAME", "help": "SQL: the table to score, such as sales.applicants."},
    "query": {"metavar": "SELECT", "help": "SQL: score this subquery, not a table."},
    "keep": {"metavar": "COL", "multiple": True, "help": "SQL: copy this column to the result."},
    "proba": {"is_flag": True, "help": "SQL: add a probability column for each label."},
    "rule": {"is_flag": True, "help": "SQL: add the name of the rule that decided."},
    "view": {"metavar": "NAME", "help": "SQL: wrap the statement in CREATE VIEW."},
    "expression": {"is_flag": True, "help": "SQL: only the CASE … END."},
}
SQL_OPTIONS = tuple(_OPTIONS)


def sql_options(command: Callable[..., None]) -> Callable[..., None]:
    """Pass each of `SQL_OPTIONS` to the command, which hands them on to `write_sql`."""
    for name, settings in reversed(_OPTIONS.items()):
        command = click.option(f"--{name}", **settings)(command)
    return command


def write_sql(
    rules: CompiledModel,
    names: OutputNames,
    output: Path | None,
    dialect: str,
    expression: bool,
    **options: Any,
) -> None:
    if not expression:
        if options["table"] is None and options["query"] is None:
            options["table"] = "data"
            click.echo("The SQL reads from a table named data. --table changes that.", err=True)
        write_result(emit_sql(rules, dialect=dialect, **options, **vars(names)), output)
        return
    for name, value in options.items():
        if value:
            raise ParameterError(
                f"--expression gives only the prediction, so it takes no --{name}."
            )
    write_result(emit_sql_expression(rules, dialect), output)
