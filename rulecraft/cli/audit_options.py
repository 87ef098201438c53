"""The options and the reading of data that the audit commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import click
from msgspec.structs import replace

from rulecraft.cli.output import write_json, write_result
from rulecraft.errors import ParameterError
from rulecraft.ir import Target
from rulecraft.ir.walk import inputs_by_name, tested_inputs
from rulecraft.rules import Rules
from rulecraft.storage import Loader
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.tables.reading import Table

target_option = click.option(
    "--target", metavar="COL", help="The column of true labels. Default: what the rules predict."
)
budget_option = click.option(
    "--budget",
    type=click.IntRange(1),
    metavar="STEPS",
    help="Stop proving after this many steps. Default: 20 million, and 2,000 more per rule.",
)


class _Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def write_audit(result: _Result, as_json: bool) -> None:
    if as_json:
        write_json(result.to_dict())
    else:
        write_result(str(result))


def load_rules(paths: Iterable[Path]) -> tuple[list[Rules], list[str]]:
    """The rules in each file, and every file that was read for them."""
    loader = Loader()
    return [Rules(loader.load(path), path.parent) for path in paths], loader.files


def require_data(data: str | None, **options: object) -> None:
    for name, value in options.items():
        if data is None and value is not None:
            raise ParameterError(f"--{name} needs --data.")


def read_for(
    data: str,
    reading: ReadOptions,
    rules: Rules,
    *,
    old: Rules | None = None,
    labelled: bool = False,
    target: str | None = None,
) -> "Table":
    """The columns that the rules test. True labels are required only if `target` names them."""
    from rulecraft.analysis.diff import joint_inputs
    from rulecraft.tables.reading import read_table

    versions = [rules] if old is None else [old, rules]
    inputs = inputs_by_name(rules.ir) if old is None else joint_inputs(old, rules)
    # Spellings in the file are matched with every tested text, listed or not.
    for column in (column for each in versions for column in each.evaluator.inputs):
        if (known := inputs[column.name]).type == column.type:
            levels = tuple(dict.fromkeys((*known.levels, *column.levels)))
            inputs[column.name] = replace(known, levels=levels)
    needed = {column.name for each in versions for column in tested_inputs(each.ir)}
    truth = Target(target or rules.ir.target.name, rules.ir.target.classes) if labelled else None
    return read_table(
        data, reading, list(inputs.values()), truth, needed=needed, optional_target=target is None
    )
