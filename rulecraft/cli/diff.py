"""`rulecraft diff`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.analysis.diff import REGIONS_LISTED, diff
from rulecraft.cli.audit_options import (
    budget_option,
    load_rules,
    read_for,
    require_data,
    write_audit,
)
from rulecraft.cli.output import FINDING, json_option, protect_inputs
from rulecraft.cli.source_options import source_options
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.errors import ParameterError
from rulecraft.ir import Block
from rulecraft.rules import Rules
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from rulecraft.evidence.sources import RemoteTable
    from rulecraft.tables.reading import Table


@click.command("diff", cls=TableCommand)
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option("--data", metavar="DATA", help="Also count the rows of this table that change.")
@click.option(
    "--target",
    metavar="COL",
    help="The column of outcomes, for each swap's rate. Default: a target of two labels.",
)
@click.option(
    "--positive", metavar="LABEL", help="The outcome to give the rate of. Default: the rarest."
)
@click.option(
    "--rows",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the rows that change to this .csv, .parquet or .xlsx file.",
)
@click.option("--verbatim", is_flag=True, help="Do not escape cells that look like formulas.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    default=REGIONS_LISTED,
    help=f"List at most this many regions. Default: {REGIONS_LISTED}.",
)
@budget_option
@json_option
@table_options
@source_options(required=False)
def command(
    old: Path,
    new: Path,
    data: "str | RemoteTable | None",
    target: str | None,
    positive: str | None,
    rows: Path | None,
    verbatim: bool,
    limit: int,
    budget: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Show where the rules in OLD and NEW decide differently, or prove that they never do.

    Exit status 0 means that every row is proven to keep its decision, outputs and reasons, and 1
    different or undecided.

    \b
    Example:
      rulecraft diff signed.rules draft.rules --data loans.csv --target defaulted
    """
    require_data(data, rows=rows, target=target, positive=positive)
    (before, after), files = load_rules([old, new])
    table = None
    X: Any = data
    y: Any = target
    if isinstance(data, str):
        protect_inputs(rows, data, *files)
        labelled = len(after.classes) == 2 or target is not None
        table = read_for(
            data, reading, after, old=before, labelled=labelled, target=target, any_outcome=True
        )
        X, y = table.data, table.labels
    elif rows is not None:
        raise ParameterError(
            "--rows needs the rows themselves, so it takes a file that fits in memory."
        )
    result = diff(before, after, X, y, positive=positive, limit=limit, budget=budget)
    if rows is not None and table is not None:
        from rulecraft.tables.writing import write_table

        changed = _changed_rows(table, result.changed_positions, old=before, new=after)
        write_table(changed, rows, verbatim=verbatim)
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)


def _changed_rows(table: "Table", positions: list[int], **versions: Rules) -> "pa.Table":
    """The rows as they were written, then their numbers in the file and both decisions."""
    import pyarrow as pa

    at = pa.array(positions, pa.int64())
    added = {"file_row": pa.array(table.row_numbers).take(at)}
    for name, rules in versions.items():
        predictions = rules.evaluator.run(table.data)
        added[f"{name}_prediction"] = pa.array(predictions.values()).take(at)
        if isinstance(rules.ir.body, Block):
            added[f"{name}_rule"] = pa.array(predictions.rules(), pa.string()).take(at)
    changed = table.cells.take(at)
    taken = {name.casefold() for name in changed.column_names}
    for name, column in added.items():
        while name in taken:
            name += "_"
        changed = changed.append_column(name, column)
    return changed
