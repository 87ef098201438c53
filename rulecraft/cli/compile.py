"""`rulecraft compile`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from rulecraft import ir
from rulecraft.cli.column_options import column_options
from rulecraft.cli.cutoff_options import CutoffChoice, apply_cutoff, cutoff_options
from rulecraft.cli.import_ import load_or_import
from rulecraft.cli.output import model_argument, output_option, protect_inputs, write_result
from rulecraft.cli.source_options import chosen_source, url_option
from rulecraft.cli.sql_options import SQL_OPTIONS, sql_options, write_sql
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.emit.columns import OutputNames
from rulecraft.emit.targets import TARGETS, Target, target_for_path
from rulecraft.emit.text import emit_text
from rulecraft.errors import FileError, ParameterError
from rulecraft.rules import Rules, Style
from rulecraft.support.files import read_bytes
from rulecraft.support.limits import MODEL_FILE_BYTES
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.warehouse.table import Table

_CODE_OPTIONS = ("name", "package", "header", "unicode", "template")
# A user's template, with no language to start from.
_TEMPLATE = Target("", "a template", "code", ())


@click.command("compile", cls=TableCommand)
@model_argument
@click.option(
    "--to",
    "form",
    type=click.Choice(list(TARGETS)),
    help="What to write. By default, what the extension of -o says.",
)
@output_option
@click.option("--name", metavar="NAME", help="Code: the class in Java and C#, or the prefix in C.")
@click.option("--package", metavar="NAME", help="Code: the Java or Go package, or C# namespace.")
@click.option("--header", is_flag=True, default=None, help="Code: only the header of the C file.")
@click.option("--unicode", is_flag=True, default=None, help="Code: Java in UTF-8, with no escapes.")
@click.option(
    "--template",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Fill this Jinja template, in place of a language's own.",
)
@sql_options
@column_options
@cutoff_options
@click.option("--style", type=click.Choice(get_args(Style)), help="Rules: how to arrange them.")
@click.option(
    "--labels-only", is_flag=True, help="Merge branches with one label. Changes probabilities."
)
@click.option(
    "--recount",
    metavar="[DATA]",
    is_flag=False,
    flag_value="",
    help="Refresh the evidence from this table, or from --url with --table or --query.",
)
@url_option
@click.option("--target", metavar="COL", help="The column of true labels for --recount.")
@click.option(
    "--data",
    metavar="DATA",
    help="For a saved model: take names, types and categories from this table, and verify.",
)
@table_options
def command(
    model: Path,
    form: str | None,
    output: Path | None,
    names: OutputNames,
    cutoff: CutoffChoice | None,
    style: Style | None,
    labels_only: bool,
    recount: str | None,
    url: str | None,
    target: str | None,
    data: str | None,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Write the rules in MODEL as code, SQL, a decision table, rule text or JSON.

    MODEL is a .rules or .json file, or a saved model that `import` reads.

    \b
    Examples:
      rulecraft compile loans.rules -o Loans.java --package com.example
      rulecraft compile loans.rules --to sql --dialect postgres --table applicants
    """
    chosen = _chosen_target(form, output, options["template"])
    _refuse_stray_options(chosen, names)
    if recount is None and (target, url) != (None, None):
        raise ParameterError(f"--{'url' if target is None else 'target'} needs --recount.")
    rules, files = load_or_import(model, data, reading, output)
    protect_inputs(output, recount, options["template"], *([] if chosen.kind == "model" else files))
    # The other styles make new rules, which then need their evidence.
    is_layout = style in ("tree", "flat")
    if style is not None and not is_layout:
        rules = rules.restyled(style)
    if recount is not None:
        table, query = (options["table"], options["query"]) if url else (None, None)
        rows = chosen_source(recount or None, url, table, query, reading)
        rules = _recounted(rules, rows, target, reading)
    rules = apply_cutoff(rules, cutoff)
    if labels_only:
        rules = rules.labels_only()
    if style is not None and is_layout:
        rules = rules.restyled(style)
    _write(rules, chosen, output, names, options)


def _write(
    rules: Rules, target: Target, output: Path | None, names: OutputNames, options: dict[str, Any]
) -> None:
    if target.kind == "code":
        reasons = options["reasons"] if _is_given("reasons") else None
        chosen = {name: options[name] for name in _CODE_OPTIONS}
        _write_code(rules, target.name or None, output, reasons=reasons, **chosen)
    elif target.kind == "sql":
        write_sql(rules, names, output, **{name: options[name] for name in SQL_OPTIONS})
    elif target.kind == "table":
        from rulecraft.api.decision_tables import write_decision_table

        write_decision_table(rules, output)
    elif output is not None:
        rules.save(output)
    else:
        write_result(rules.to_json() if target.name == "json" else emit_text(rules.ir))


def _write_code(
    rules: Rules,
    language: str | None,
    output: Path | None,
    template: Path | None,
    **options: Any,
) -> None:
    from rulecraft.emit.code import emit_code, render_template

    if template is not None:
        write_result(render_template(rules, template, language, **options), output)
        return
    assert language is not None  # Only a template can stand in for one.
    suffix = "" if output is None else output.suffix.lower()
    if output is not None and (language, suffix) == ("java", ".java"):
        options["name"] = _java_class(output, options["name"])
    if (language, suffix) == ("c", ".h"):
        options["header"] = True
    files = {output: emit_code(rules, language, **options)}
    if output is not None and (language, suffix) == ("c", ".c"):
        # A header left over from other rules would misplace the fields, so both are renewed.
        files[_header_beside(output)] = emit_code(rules, language, **options | {"header": True})
    for path, text in files.items():
        write_result(text, path)


def _java_class(output: Path, name: str | None) -> str:
    if name not in (None, output.stem):
        raise ParameterError(f"Java needs the class {name} to be in a file called {name}.java.")
    return output.stem


def _header_beside(source: Path) -> Path:
    header = source.with_suffix(".h")
    if header.exists() and b"#ifndef RULECRAFT_" not in read_bytes(header, MODEL_FILE_BYTES):
        raise FileError(
            f"The header would overwrite {header}, which rulecraft did not write. "
            "Name another file."
        )
    return header


def _chosen_target(form: str | None, output: Path | None, template: Path | None) -> Target:
    if form is None and template is not None:
        return _TEMPLATE
    implied = None if output is None else target_for_path(output)
    chosen = implied if form is None else TARGETS[form]
    if chosen is None:
        raise ParameterError(f"Say what to write: --to {', '.join(TARGETS)}.")
    as_json = TARGETS["json"]
    if output is not None and (chosen is as_json) != (implied is as_json):
        raise ParameterError("The extension tells how a model loads: .json goes with --to json.")
    return chosen


def _is_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source not in (None, ParameterSource.DEFAULT)


def _refuse_stray_options(target: Target, names: OutputNames) -> None:
    takers: dict[str, tuple[str, ...]] = {
        **dict.fromkeys([*SQL_OPTIONS, *vars(names)], ("sql",)),
        **dict.fromkeys(_CODE_OPTIONS, ("code",)),
        "reasons": ("sql", "code"),
    }
    if _is_given("url"):  # These then also name the rows for --recount.
        del takers["table"], takers["query"]
    for parameter in click.get_current_context().command.params:
        kinds = takers.get(parameter.name or "", (target.kind,))
        if target.kind not in kinds and _is_given(parameter.name or ""):
            forms = " and to ".join("--to sql" if kind == "sql" else kind for kind in kinds)
            raise ParameterError(f"{parameter.opts[0]} applies only to {forms}.")


def _recounted(
    rules: Rules, data: "str | Table | None", column: str | None, reading: ReadOptions
) -> Rules:
    from rulecraft.tables.reading import read_table

    if data is None:
        raise ParameterError("--recount needs DATA, or --url with --table or --query.")
    if not isinstance(data, str):
        return rules.recount(data, column)
    target = ir.Target(column or rules.ir.target.name, rules.ir.target.classes)
    table = read_table(data, reading, rules.evaluator.inputs, target, needed=rules.evaluator.needed)
    return rules.recount(table.data, table.labels)
