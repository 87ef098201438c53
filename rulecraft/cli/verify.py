"""`rulecraft verify`"""

from dataclasses import replace
from pathlib import Path

import click

from rulecraft.api import load
from rulecraft.cli.audit_options import write_audit
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.tables.options import ReadOptions


@click.command("verify", cls=TableCommand)
@model_argument
@click.option("--data", metavar="DATA", help="Also run the rows of this table.")
@click.option(
    "--engine",
    "engines",
    metavar="NAME",
    multiple=True,
    help="sqlite, duckdb, clickhouse or spark; repeat it for several. Default: the first two.",
)
@click.option("--url", "urls", metavar="URL", multiple=True, help="Your database (SQLAlchemy URL).")
@click.option(
    "--max-rows", type=click.IntRange(1), metavar="N", help="Build at most this many rows."
)
@json_option
@table_options
def command(
    model: Path,
    data: str | None,
    engines: tuple[str, ...],
    urls: tuple[str, ...],
    max_rows: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Show that the evaluator, the rule text, Python and SQL give the same answers for MODEL.

    It builds rows that reach each rule and sit on the edge of each test. On your own database it
    works in a temporary table and leaves nothing behind.
    """
    from rulecraft.tables.reading import read_table
    from rulecraft.verification import DEFAULT_ENGINES, verify

    rules = load(model)
    rows = None
    spellings: tuple[str, ...] = ()
    if data is not None:
        table = read_table(data, reading, rules.evaluator.inputs, needed=rules.evaluator.needed)
        rows, spellings = table.data, tuple(map(str, table.folds))
    result = verify(rules, data=rows, engines=engines + urls or DEFAULT_ENGINES, max_rows=max_rows)
    result = replace(result, spellings=spellings)
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
