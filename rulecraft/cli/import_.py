"""`rulecraft import`"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.cli.output import check_rules_output, output_option, write_rules
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.ir import Label
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.importers.models import Imported
    from rulecraft.tables.reading import Table

_log = logging.getLogger("rulecraft")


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
    "--dummies", multiple=True, metavar="COL", help="Restore a column that get_dummies spread out."
)
@click.option(
    "--round-to", metavar="DATA", help="Shorten thresholds as far as this table's rows allow."
)
@click.option("--trust-pickle", is_flag=True, help="Open a pickle, which can run any code.")
@table_options
def command(
    file: Path,
    output: Path | None,
    data: str | None,
    target: str | None,
    labels: tuple[Label, ...],
    dummies: tuple[str, ...],
    round_to: str | None,
    trust_pickle: bool,
    reading: ReadOptions,
) -> None:
    """Turn a saved model into rules on the raw columns.

    FILE is a LightGBM text model or JSON dump, an XGBoost JSON model, or a pickle of a
    scikit-learn, LightGBM or XGBoost model or Pipeline.
    """
    from rulecraft.api.importing import make_rules
    from rulecraft.importers.columns import Schema
    from rulecraft.importers.saved import open_saved

    check_rules_output(output, file, data, round_to)
    saved = open_saved(file, trust_pickle)
    data = data or round_to
    # Other libraries take every spelling for a category of its own.
    reading = replace(reading, fold_text=bool(reading.fold_text))
    table = None if data is None else _read(data, reading, target)
    schema = Schema.of(table and table.data)
    imported = saved.matched(schema, dummies or None, live=data is not None)
    imported = imported.relabelled(labels or None)
    rows = rounding = None
    if data is not None and table is not None:
        rows = _as_inputs(data, table, reading, imported)
        if round_to is not None:
            same = round_to == data
            rounding = rows if same else _as_inputs(round_to, None, reading, imported)
        if imported.model is None:
            _log.warning(
                "Not verified against the model, which takes its library and a file that the "
                "library can load."
            )
    rules = make_rules(imported, target, None if imported.model is None else rows, rounding)
    write_rules(rules, output)
    _log.info("%s", " ".join(note.strip() for note in rules.ir.comments.above))


def _read(path: str, reading: ReadOptions, target: str | None) -> "Table":
    from rulecraft.tables.reading import read_table

    return read_table(path, reading, target=target, optional_target=True)


def _as_inputs(
    path: str, guessed: "Table | None", reading: ReadOptions, imported: "Imported"
) -> Any:
    """The table with the model's types. It is read again only where a guess differs from them."""
    from rulecraft.tables.reading import read_table

    seen = [(column.seen, one) for column, one in imported.inputs.items() if column.seen]
    if guessed is not None and all(guess.type == one.type for guess, one in seen):
        return guessed.data
    return read_table(path, reading, [one for _, one in seen]).data
