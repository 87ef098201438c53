"""Rules as a decision table for a spreadsheet, and back."""

from functools import partial
from pathlib import Path
from typing import Any

from rulecraft.rules import Rules
from rulecraft.storage import Loader, relocated
from rulecraft.support.files import PathLike
from rulecraft.tables.options import ReadOptions

_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".csv", ".tsv")


def write_decision_table(rules: Rules, path: PathLike | None) -> None:
    """Write a row per rule and a column per input, as `.xlsx` or `.csv`.

    For None, CSV goes to standard output. The paths of used models stay valid.
    """
    from rulecraft.decision_tables.sheets import save_table
    from rulecraft.decision_tables.writing import decision_table

    model = rules.ir if path is None else relocated(rules.ir, Path(path), rules.base_dir)
    save_table(decision_table(model), path)


def read_decision_table(path: PathLike, *, target: str | None = None, **options: Any) -> Rules:
    """The rules in a decision table. A `ParseError` names each bad cell by its address.

    target: the column of decisions, in a table that has no declarations.
    options: `encoding`, `delimiter` and `sheet`, as for `read_table`.
    """
    return load_decision_table(path, Loader(), ReadOptions.from_keywords(**options), target)


def is_decision_table(path: PathLike) -> bool:
    """Whether the extension is that of a table, where a file of rules is expected."""
    return Path(path).suffix.lower() in _SUFFIXES


def load_decision_table(
    path: PathLike, loader: Loader, reading: ReadOptions | None = None, target: str | None = None
) -> Rules:
    """Like `read_decision_table`, with the loader that follows the paths in it."""
    # Writing a table, as `compile` does, needs no Arrow.
    from rulecraft.decision_tables.grid import read_grid
    from rulecraft.decision_tables.reading import model_of

    folder = Path(path).parent
    grid = read_grid(path, reading or ReadOptions())
    return Rules(model_of(grid, partial(loader.parse, folder=folder), target), folder)
