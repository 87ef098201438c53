"""The options and the reading of data that the audit commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import click
from msgspec.structs import replace

from rulecraft.api.decision_tables import is_decision_table, load_decision_table
from rulecraft.cli.output import write_json, write_result
from rulecraft.errors import ParameterError
from rulecraft.ir import Input, Target
from rulecraft.ir.walk import tested_inputs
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
    loader, paths = Loader(), list(paths)
    rules = [
        load_decision_table(path, loader)
        if is_decision_table(path)
        else Rules(loader.load(path), path.parent)
        for path in paths
    ]
    return rules, [*map(str, filter(is_decision_table, paths)), *loader.files]


def require_data(data: object, **options: object) -> None:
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
    any_outcome: bool = False,
    extra: Sequence[Input] = (),
) -> "Table":
    """The columns that the rules test, and `extra`. True labels are required only if `target`
    names them. With `any_outcome`, that column need not hold labels of the rules' own type."""
    from rulecraft.analysis.diff import joint_inputs
    from rulecraft.tables.reading import read_table

    versions = [rules] if old is None else [old, rules]
    inputs = joint_inputs(versions[0].ir, rules.ir)
    # Spellings in the file are matched with every tested text, listed or not.
    for column in (column for each in versions for column in each.evaluator.inputs):
        if (known := inputs[column.name]).type == column.type:
            levels = tuple(dict.fromkeys((*known.levels, *column.levels)))
            inputs[column.name] = replace(known, levels=levels)
    needed = {column.name for each in versions for column in tested_inputs(each.ir)}
    inputs |= {column.name: column for column in extra if column.name not in needed}
    needed.update(column.name for column in extra)
    truth: Target | str | None = None
    if any_outcome and target not in (None, rules.ir.target.name):
        truth = target
    elif labelled:
        truth = Target(target or rules.ir.target.name, rules.ir.target.classes)
    return read_table(
        data, reading, list(inputs.values()), truth, needed=needed, optional_target=target is None
    )
