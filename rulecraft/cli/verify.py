"""`rulecraft verify`"""

from pathlib import Path

import click

from rulecraft.cli.audit_options import load_rules, write_audit
from rulecraft.cli.output import FINDING, json_option, model_argument
from rulecraft.cli.sql_options import column_mapping
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.emit.targets import LANGUAGES
from rulecraft.tables.options import ReadOptions


@click.command("verify", cls=TableCommand)
@model_argument
@click.option(
    "--data", metavar="DATA", help="Also run this table, and score it as other tools load it."
)
@click.option(
    "--engine",
    "engines",
    metavar="NAME",
    multiple=True,
    help="sqlite, duckdb, clickhouse or spark; repeat it for several. Default: the first two.",
)
@click.option(
    "--language",
    "languages",
    type=click.Choice(list(LANGUAGES)),
    multiple=True,
    help="Also compile and run the code in this language; repeat it for several.",
)
@click.option("--url", "urls", metavar="URL", multiple=True, help="Your database (SQLAlchemy URL).")
@click.option(
    "--table",
    metavar="NAME",
    help="Check this table at --url, read-only: its columns and a sample.",
)
@click.option(
    "--column",
    "columns",
    metavar="INPUT=COLUMN",
    multiple=True,
    help="With --table: read this input from a column of another name.",
)
@click.option(
    "--max-rows",
    type=click.IntRange(1),
    metavar="N",
    help="Build, and sample from --table, at most this many rows.",
)
@json_option
@table_options
def command(
    model: Path,
    data: str | None,
    engines: tuple[str, ...],
    languages: tuple[str, ...],
    urls: tuple[str, ...],
    table: str | None,
    columns: tuple[str, ...],
    max_rows: int | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Show that the evaluator, the rule text, generated code and SQL agree for MODEL.

    It builds rows that reach each rule and sit on the edge of each test. On your own database it
    works in a temporary table and leaves nothing behind, or with --table it only reads.

    \b
    Examples:
      rulecraft verify policy.rules --data loans.csv --language java
      rulecraft verify policy.rules --url postgresql://localhost/bank --table loans
    """
    from rulecraft.verification import DEFAULT_ENGINES, verify

    (rules,), _ = load_rules([model])
    result = verify(
        rules,
        data=data,
        engines=engines + urls or DEFAULT_ENGINES,
        max_rows=max_rows,
        languages=languages,
        table=table,
        columns=column_mapping(rules, columns),
        reading=reading,
    )
    write_audit(result, as_json)
    if not result.ok:
        raise SystemExit(FINDING)
