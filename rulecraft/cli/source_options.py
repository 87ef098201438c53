"""The options with which a table in a database stands for DATA."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from rulecraft.errors import ParameterError
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.warehouse.table import Table

Command = Callable[..., None]


class DatabaseOption(click.Option):
    group = "A table in a database, in place of DATA"


url_option = click.option(
    "--url",
    cls=DatabaseOption,
    metavar="URL",
    help="The database, such as postgresql://user@host/name or duckdb:///file.db.",
)
_OPTIONS = (
    url_option,
    click.option("--table", cls=DatabaseOption, metavar="NAME", help="The table there."),
    click.option("--query", cls=DatabaseOption, metavar="SELECT", help="Or the rows of a query."),
)


def source_options(*, required: bool, reads_sample: bool = False) -> Callable[[Command], Command]:
    """Adds --url, --table and --query. The command's `data` is then a path, a `Table`, or unless
    `required` None. It goes below `table_options`, whose `reading` applies only to a file, or
    with `reads_sample` also to the sample that is drawn from a table."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_source(*args: Any, **given: Any) -> None:
            url, table, query = (given.pop(name) for name in ("url", "table", "query"))
            reading = ReadOptions() if reads_sample else given["reading"]
            given["data"] = chosen_source(given["data"], url, table, query, reading)
            if required and given["data"] is None:
                raise click.UsageError("Give DATA, or --url with --table or --query.")
            command(*args, **given)

        for option in reversed(_OPTIONS):
            with_source = option(with_source)
        return with_source

    return decorate


def chosen_source(
    data: str | None, url: str | None, table: str | None, query: str | None, reading: ReadOptions
) -> "str | Table | None":
    from rulecraft.warehouse.locating import located

    if url is None:
        if table is not None or query is not None:
            raise ParameterError(f"--{'query' if table is None else 'table'} needs --url.")
        return None if data is None else located(data, reading)
    if data is not None:
        raise ParameterError("Give either a file or --url, not both.")
    if reading != ReadOptions():
        raise ParameterError("The options for reading a table apply to a file, and not to --url.")
    from rulecraft.warehouse.table import Table

    return Table(url, table, query=query)
