"""`rulecraft import`"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.api.decision_tables import is_decision_table, load_decision_table
from rulecraft.cli.audit_options import load_rules
from rulecraft.cli.output import check_rules_output, output_option, protect_inputs, write_rules
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.errors import LimitError, ModelError, ParameterError
from rulecraft.ir import Label
from rulecraft.rules import Rules
from rulecraft.storage import Loader
from rulecraft.support.files import read_bytes
from rulecraft.support.limits import MODEL_FILE_BYTES
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.importers.imported import Imported
    from rulecraft.tables.reading import Table

_log = logging.getLogger("rulecraft")


def _lets(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    lets = {}
    for text in given:
        name, _, expression = map(str.strip, text.partition("="))
        if not (name and expression):
            raise click.BadParameter(f"{text!r} is not like 'dti = debt / income'.")
        if (name := name.strip("`")) in lets:
            raise click.BadParameter(f"{name!r} is defined twice.")
        lets[name] = expression
    return lets


@click.command("import", cls=TableCommand)
@click.argument("file", type=click.Path(path_type=Path))
@output_option
@click.option(
    "--data", metavar="DATA", help="Take names, types and categories from this table, and verify."
)
@click.option("--target", metavar="COL", help="The name of what the model predicts.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="TEXT",
    help="A name for class 0; repeat it for class 1, and so on.",
)
@click.option(
    "--let",
    "lets",
    multiple=True,
    callback=_lets,
    metavar="NAME=EXPRESSION",
    help="How one of the model's columns is computed from raw ones.",
)
@click.option(
    "--dummies", multiple=True, metavar="COL", help="Restore a column that get_dummies spread out."
)
@click.option(
    "--round-to", metavar="DATA", help="Shorten thresholds as far as this table's rows allow."
)
@click.option("--trust-pickle", is_flag=True, help="Open a pickle, which can run any code.")
@table_options
def command(file: Path, output: Path | None, reading: ReadOptions, **options: Any) -> None:
    """Turn a saved model into rules on the raw columns, or read a decision table.

    FILE is a LightGBM model (text or JSON dump), an XGBoost model (.ubj or .json), a CatBoost
    model (.cbm or .json), a pickle of any supported model or Pipeline, or a decision table
    (.xlsx or .csv).

    \b
    Example:
      rulecraft import model.cbm --data loans.csv --target Status \\
          --let 'dti = debt / income' -o model.rules
    """
    check_rules_output(output, file, options["data"], options["round_to"])
    if is_decision_table(file):
        rules = _import_table(file, output, reading, **options)
    else:
        rules = _import_model(file, reading, **options)
    write_rules(rules, output)


def _import_table(
    file: Path, output: Path | None, reading: ReadOptions, target: str | None, **others: Any
) -> Rules:
    if any(others.values()):
        raise ParameterError("A decision table takes only --target and the options for reading.")
    loader = Loader()
    rules = load_decision_table(file, loader, reading, target)
    protect_inputs(output, *loader.files)
    return rules


def load_or_import(
    path: Path, data: str | None, reading: ReadOptions, output: Path | None = None
) -> tuple[Rules, list[str]]:
    """The rules in a rule file or in a saved model, and every file that was read for them."""
    try:
        (rules,), files = load_rules([path])
    except (ModelError, LimitError):
        from rulecraft.importers.formats import format_of  # Rule files need no NumPy.

        if not path.is_file() or format_of(read_bytes(path, MODEL_FILE_BYTES)) is None:
            raise
    else:
        if data is not None:
            raise ParameterError(f"--data serves to import a model, and {path} holds rules.")
        return rules, files
    protect_inputs(output, path, data)  # Rules may replace themselves, but not their source.
    rules = _import_model(path, reading, data)
    return rules, [str(path)] if data is None else [str(path), data]


def _import_model(
    file: Path,
    reading: ReadOptions,
    data: str | None,
    target: str | None = None,
    labels: tuple[Label, ...] = (),
    lets: dict[str, str] | None = None,
    dummies: tuple[str, ...] = (),
    round_to: str | None = None,
    trust_pickle: bool = False,
) -> Rules:
    from rulecraft.api.importing import make_rules, schema_for, with_gap_markers
    from rulecraft.importers.formats import open_saved

    saved = open_saved(file, trust_pickle)
    data = data or round_to
    # Other libraries take every spelling for a category of its own.
    reading = replace(reading, fold_text=bool(reading.fold_text))
    table = None if data is None else _read(data, reading, target)
    schema = schema_for(table and table.data, None, lets or None)
    imported = saved.matched(schema, dummies or None, live=data is not None)
    imported = imported.relabelled(labels or None)
    rows = None if data is None else _as_inputs(data, table, reading, imported)
    rounding = None
    if round_to is not None:
        rounding = rows if round_to == data else _as_inputs(round_to, None, reading, imported)
    rules = make_rules(imported, target, rows, rounding)
    if table is not None and (markers := _gap_markers(table, rules)):
        rules = with_gap_markers(rules, markers)
    _log.info("%s", " ".join(note.strip() for note in rules.ir.comments.above))
    return rules


def _read(path: str, reading: ReadOptions, target: str | None) -> "Table":
    from rulecraft.tables.reading import read_table

    return read_table(path, reading, target=target, optional_target=True)


def _gap_markers(table: "Table", rules: Rules) -> dict[str, list[str]]:
    """For each text input that has gaps in a delimited file, how they are written."""
    if table.delimiter is None:
        return {}
    names = {*table.data.column_names} & {*table.cells.column_names}
    markers = {}
    for name in (one.name for one in rules.inputs if one.type == "text" and one.name in names):
        if written := table.cells[name].filter(table.data[name].is_null()).unique().to_pylist():
            markers[name] = sorted({text or "" for text in written})
    return markers


def _as_inputs(
    path: str, guessed: "Table | None", reading: ReadOptions, imported: "Imported"
) -> Any:
    """The table with the model's types. It is read again only where a guess differs from them."""
    from rulecraft.tables.reading import read_table

    seen = [(column.seen, one) for column, one in imported.inputs.items() if column.seen]
    if guessed is not None and all(guess.type == one.type for guess, one in seen):
        return guessed.data
    return read_table(path, reading, imported.engineered.declared(one for _, one in seen)).data
