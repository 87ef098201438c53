"""The options that every command with a table shares."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, get_args

import click

from rulecraft.ir import InputType
from rulecraft.tables.options import ReadOptions

_TYPES = get_args(InputType)
_READING = "Reading tables"


def _types(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    types = {}
    for pair in given:
        name, _, kind = pair.rpartition("=")
        if not name or kind not in _TYPES:
            raise click.BadParameter(f"{pair!r} is not COL={'|'.join(_TYPES)}.")
        types[name] = kind
    return types


_OPTIONS = (
    click.option(
        "--encoding", default="utf-8", metavar="NAME", help="Such as cp932. Default: UTF-8."
    ),
    click.option(
        "--delimiter",
        metavar="CHAR",
        help="The character between cells, or tab, or space for columns aligned with spaces.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    click.option(
        "--header-row", metavar="N", help="The row of the column names, or rows to join: 1-2."
    ),
    click.option(
        "--no-header", is_flag=True, help="There are no names: use column_1, column_2 and so on."
    ),
    click.option(
        "--skip-rows",
        multiple=True,
        metavar="ROWS",
        help="Rows to leave out, such as 2,10-12.",
    ),
    click.option(
        "--odd-rows",
        type=click.Choice(["skip", "keep"]),
        help="What to do with totals, repeated header rows and ragged rows.",
    ),
    click.option(
        "--keep-empty-rows", is_flag=True, help="Read a row of bare separators as missing values."
    ),
    click.option(
        "--rename-repeats", is_flag=True, help="Read a second column named x as x_2, and so on."
    ),
    click.option(
        "--type",
        "types",
        multiple=True,
        metavar="COL=TYPE",
        callback=_types,
        help="Read a column as number, text, boolean or date.",
    ),
    click.option(
        "--missing", multiple=True, metavar="TEXT", help="Text that means missing in any column."
    ),
    click.option(
        "--keep-na", is_flag=True, help="In text columns, read NA, NULL and None as categories."
    ),
    click.option(
        "--unit", "units", multiple=True, metavar="TEXT", help="Text to drop beside numbers."
    ),
    click.option(
        "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark of numbers."
    ),
    click.option("--accounting", is_flag=True, help="Read (12), 12- and ▲12 as -12."),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help="The order in dates such as 01/02/2024.",
    ),
    click.option(
        "--date-serials",
        type=click.Choice(["1900", "1904"]),
        help="Read numbers in a date column as a spreadsheet's days since this year.",
    ),
    click.option(
        "--fold-text/--exact-text",
        default=None,
        help="Join, or keep apart, all spellings that differ only in case, width or spacing.",
    ),
)


class TableCommand(click.Command):
    """Lists the command's own options, then those with a `group`, then those for reading tables."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        reading = {field.name for field in fields(ReadOptions)}
        groups: dict[str, list[tuple[str, str]]] = defaultdict(list, Options=[])
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                heading = (
                    _READING if option.name in reading else getattr(option, "group", "Options")
                )
                groups[heading].append(row)
        for heading in sorted(groups, key=lambda heading: heading == _READING):
            with formatter.section(heading):
                formatter.write_dl(groups[heading])


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading a table, and pass them on as `reading: ReadOptions`."""

    @wraps(command)
    def with_reading(*args: Any, **given: Any) -> None:
        reading = ReadOptions.from_keywords(
            **{f.name: given.pop(f.name) for f in fields(ReadOptions)}
        )
        command(*args, reading=reading, **given)

    for option in reversed(_OPTIONS):
        with_reading = option(with_reading)
    return with_reading
