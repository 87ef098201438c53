"""The options of `compile --to sql`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from rulecraft.cli.output import write_result
from rulecraft.compiler.compiled import CompiledModel
from rulecraft.emit.columns import OutputNames
from rulecraft.emit.sql import DIALECTS, emit_sql, emit_sql_expression
from rulecraft.emit.sql.dbt import emit_dbt, is_generated_schema
from rulecraft.errors import FileError, ParameterError
from rulecraft.support.files import read_bytes
from rulecraft.support.limits import RULE_TEXT_BYTES

_OPTIONS: dict[str, dict[str, Any]] = {
    "dialect": {
        "type": click.Choice(list(DIALECTS)),
        "default": "duckdb",
        "help": "SQL: the engine. Default: duckdb.",
    },
    "table": {"metavar": "NAME", "help": "SQL: the table to score, such as sales.applicants."},
    "query": {"metavar": "SELECT", "help": "SQL: score this subquery, not a table."},
    "column": {
        "metavar": "INPUT=COLUMN",
        "multiple": True,
        "help": "SQL: read this input from a column of another name.",
    },
    "keep": {
        "metavar": "COL",
        "multiple": True,
        "help": "SQL: copy this column to the result, or with '*' every column.",
    },
    "proba": {"is_flag": True, "help": "SQL: add a probability column for each label."},
    "rule": {"is_flag": True, "help": "SQL: add the name of the rule that decided."},
    "reasons": {
        "type": click.IntRange(min=0),
        "default": 0,
        "metavar": "N",
        "help": "SQL and code: give this many reasons.",
    },
    "view": {"metavar": "NAME", "help": "SQL: create this view."},
    "replace/--no-replace": {
        "default": None,
        "help": "SQL: whether the view replaces an older one. Default: yes, except on SQLite.",
    },
    "function": {"metavar": "NAME", "help": "SQL: create a function that gives the prediction."},
    "dbt": {"is_flag": True, "help": "SQL: write a dbt model to -o, and its .yml beside it."},
    "expression": {"is_flag": True, "help": "SQL: only the CASE … END."},
}
SQL_OPTIONS = tuple(name.partition("/")[0] for name in _OPTIONS)
_FORMS = ("view", "function", "dbt", "expression")


def sql_options(command: Callable[..., None]) -> Callable[..., None]:
    """Pass each of `SQL_OPTIONS` to the command, which hands them on to `write_sql`."""
    for name, settings in reversed(_OPTIONS.items()):
        command = click.option(f"--{name}", **settings)(command)
    return command


def write_sql(
    rules: CompiledModel, names: OutputNames, output: Path | None, dialect: str, **options: Any
) -> None:
    forms = {name: value for name in _FORMS if (value := options.pop(name))}
    if len(forms) > 1:
        raise ParameterError(f"Choose one of {' and '.join(f'--{name}' for name in forms)}.")
    if (replace := options.pop("replace")) is not None:
        if "view" not in forms:
            raise ParameterError("--replace and --no-replace go with --view.")
        options["replace"] = replace
    columns = column_mapping(rules, options.pop("column"))
    if "expression" in forms or "function" in forms:
        if stray := next((name for name, value in options.items() if value), None):
            form = next(iter(forms))
            raise ParameterError(f"--{form} gives only the prediction, so it takes no --{stray}.")
    elif options["table"] is None and options["query"] is None:
        options["table"] = "data"
        click.echo("The SQL reads from a table named data. --table changes that.", err=True)
    if "expression" in forms:
        write_result(emit_sql_expression(rules, dialect, columns=columns), output)
    elif "dbt" in forms:
        _write_dbt(rules, output, dialect=dialect, columns=columns, naming=names, **options)
    else:
        sql = emit_sql(rules, dialect=dialect, columns=columns, **forms, **options, **vars(names))
        write_result(sql, output)


def column_mapping(rules: CompiledModel, pairs: Sequence[str]) -> dict[str, str]:
    """The column of each input that a `--column` names."""
    columns: dict[str, str] = {}
    for pair in pairs:
        # Either name may hold an equals sign, so the inputs' names show where to split.
        fitting = [each.name for each in rules.inputs if pair.startswith(f"{each.name}=")]
        name = max(fitting, key=len, default=pair.partition("=")[0])
        column = pair[len(name) + 1 :]
        if not column:
            raise ParameterError(f"--column takes INPUT=COLUMN, not {pair!r}.")
        if columns.setdefault(name, column) != column:
            raise ParameterError(f"--column gives the input {name!r} two columns.")
    return columns


def _write_dbt(rules: CompiledModel, output: Path | None, **options: Any) -> None:
    if output is None:
        write_result(emit_dbt(rules, "scored", **options).sql)
        click.echo("With -o models/NAME.sql, the model's schema file is written too.", err=True)
        return
    if output.suffix.lower() != ".sql":
        raise ParameterError("A dbt model's file ends in .sql, and its name is the model's.")
    schema = output.with_suffix(".yml")
    # The user named only the model's file, so the other must not replace their own work.
    if schema.exists() and not is_generated_schema(read_bytes(schema, RULE_TEXT_BYTES)):
        raise FileError(f"{schema} was not written by rulecraft. Move it, or name another model.")
    model = emit_dbt(rules, output.stem, **options)
    write_result(model.sql, output)
    write_result(model.schema, schema)
    click.echo(f"Wrote {output} and {schema}.", err=True)
