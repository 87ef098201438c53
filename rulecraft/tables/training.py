"""A table file as training data: which columns are inputs, and what kind of target it has."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.errors import DataError, ParameterError
from rulecraft.ir import Input
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike
from rulecraft.support.threads import map_ahead
from rulecraft.tables.cells.column import NA_WORDS, Cells, first, present
from rulecraft.tables.cells.stated import stating, without_value_markers
from rulecraft.tables.formats.source import Mask
from rulecraft.tables.inference import (
    column_type,
    guess_input,
    is_identifier,
    log_unnamed,
    named_columns,
)
from rulecraft.tables.labels import labels_of, whole_labels
from rulecraft.tables.opened import OpenTable, Placed, open_table
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import PADDING
from rulecraft.tables.totals import summary_cell

Task = Literal["classification", "regression"]

# A whole-number target with more values than this is a quantity.
MOST_CLASSES = 20

_log = logging.getLogger("rulecraft")


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns."""

    target: str
    task: Task | None = None
    ignore: Sequence[str] = ()
    weight: str | None = None
    skip_unlabelled: bool = False


@dataclass(frozen=True)
class Training:
    data: pa.Table
    target: str
    labels: NDArray[Any]  # Objects for classes, and doubles for numbers.
    weights: NDArray[np.float64] | None
    # For each column of `data`, what reading it took as missing or as another spelling.
    inputs: tuple[Input, ...] = ()

    def with_reading(self, inputs: Sequence[Input]) -> tuple[Input, ...]:
        """These inputs, each stating how the file's column of its name was read."""
        read = {column.name: column for column in self.inputs}
        return tuple(
            msgspec.structs.replace(
                column, missing=read[column.name].missing, spellings=read[column.name].spellings
            )
            for column in inputs
        )

    @property
    def has_classes(self) -> bool:
        return bool(self.labels.dtype == object)


def read_training(path: PathLike, reading: ReadOptions, roles: Roles) -> Training:
    special = [roles.target] + ([] if roles.weight is None else [roles.weight])
    with open_table(path, reading, [*special, *roles.ignore]) as table:
        table.headers.require([*special, *roles.ignore])
        places = [table.headers.find(name) for name in special]
        ignored = [at for name in roles.ignore for at in table.headers.find_all(name)]
        if places[0] in [*places[1:], *ignored]:
            raise ParameterError(f"The target {roles.target!r} cannot be ignored or be the weight.")
        batch = table.whole()
        if not len(batch.rows):
            raise DataError(f"{table.source.name} has no rows below its header.")
        inputs = _inputs(table, [*places, *ignored])
        columns = [*inputs, (places[0], _target(table, places[0], roles.task))]
        columns += [(at, Input(table.headers.names[at], "number")) for at in places[1:]]
        guessed = [at for at, _ in columns if at not in (*table.given_types, *places[1:])]
        typed = table.typing(columns, guessed)(batch)
        cells = [table.cells(batch, at, at in guessed) for at, _ in columns]
        stated = _stating(table, [column for _, column in inputs], cells, typed)
        kept = _usable_rows(typed, cells, len(inputs), roles)
        if not kept.all():
            typed, cells = [values.filter(kept) for values in typed], [c.where(kept) for c in cells]
        data = pa.table(
            list(map(without_value_markers, typed, stated)), [column.name for column in stated]
        )
        labels = _labels(typed[len(inputs)], cells[len(inputs)], roles.task)
        weights = None if roles.weight is None else _weights(typed[-1], cells[-1])
        return Training(data, roles.target, labels, weights, stated)


def _stating(
    table: OpenTable, inputs: list[Input], cells: list[Cells], typed: list[pa.ChunkedArray]
) -> tuple[Input, ...]:
    def one(at: int) -> Input:
        return stating(inputs[at], cells[at], typed[at], table.source.has_schema)

    return tuple(map_ahead(one, range(len(inputs))))


def _inputs(table: OpenTable, taken: Sequence[int]) -> list[Placed]:
    names, batch = table.headers.names, table.whole()
    log_unnamed(table, but=taken)
    inputs = []
    positions = named_columns(table, taken)
    for at, kind in zip(positions, map_ahead(partial(column_type, table), positions), strict=True):
        if kind == "text" and at not in table.given_types and is_identifier(table, at):
            _log.warning(
                f"Left out column {names[at]!r}: nearly every row has its own value, like an "
                f"identifier. {table.cells(batch, at).type_option('text')} keeps it."
            )
        else:
            inputs.append((at, guess_input(table, at, kind)))
    if not inputs:
        raise DataError(f"{table.source.name} has no column to learn from, besides the target.")
    _check_case_twins(names, [at for at, _ in inputs])
    return inputs


def _check_case_twins(names: Sequence[str], positions: Sequence[int]) -> None:
    """A database renames the second of `n` and `N`, and then takes both names for the first."""
    first_named = {name.lower(): name for name in reversed(names)}
    inputs = [names[at] for at in positions]
    for name in inputs:
        if (twin := first_named[name.lower()]) == name:
            continue
        fact = (
            f"The columns {twin!r} and {name!r} differ only in case, which most databases ignore."
        )
        # SQL refuses two such inputs. It cannot know of a column that the rules do not declare.
        if twin not in inputs:
            raise DataError(
                f"{fact} SQL would read the wrong one. Rename one, or leave out {name!r} with "
                "--ignore."
            )
        _log.warning(f"{fact} For SQL, say which column it is there with --column.")


def _target(table: OpenTable, at: int, task: Task | None) -> Input:
    name, given = table.headers.names[at], table.given_types.get(at)
    if task == "regression":
        if given not in (None, "number"):
            raise ParameterError(f"--task regression needs {name!r} as a number, not as {given}.")
        return Input(name, "number")
    kind = column_type(table, at)
    if kind in ("text", "date") and not (task or given) and is_identifier(table, at):
        raise DataError(
            f"{table.source.name}: nearly every row has its own value of the target {name!r}. "
            "If those are really classes, say so with --task classification."
        )
    return guess_input(table, at, kind)


def _usable_rows(
    typed: list[pa.ChunkedArray], cells: list[Cells], target: int, roles: Roles
) -> Mask:
    kept = np.ones(len(cells[0].rows), bool)
    for values, column in zip(typed, cells, strict=True):
        if values.type == pa.float64() and (at := first(np.isinf(values))) is not None:
            raise column.misfit(at, "finite, as learning needs")
    odd_rows = cells[0].options.odd_rows
    if odd_rows != "keep" and (summary := summary_cell(typed)) is not None:
        if odd_rows is None:
            raise cells[summary].fault(
                len(kept) - 1,
                "sums up the rows above it, as in a totals row. Leave the row out with "
                "--odd-rows skip, or read it as data with --odd-rows keep.",
            )
        _log.info("Left out the last row, which sums up the others.")
        kept[-1] = False
    unlabelled = kept & ~present(typed[target])
    if (at := first(unlabelled)) is not None:
        rows = counted(int(unlabelled.sum()), "row")
        if unlabelled.sum() == kept.sum():
            raise cells[target].fault(at, "is a missing target, as in every row.")
        if not roles.skip_unlabelled:
            advice = "--skip-unlabelled leaves such rows out"
            is_text = pa.types.is_dictionary(typed[target].type)
            if is_text and cells[target].written(at).strip(PADDING) in NA_WORDS:
                advice += ", and --keep-na reads it as a class"
            raise cells[target].fault(at, f"is a missing target ({rows} in all). {advice}.")
        _log.info(f"Left out {rows} with a missing target.")
    return kept & ~unlabelled


def _labels(typed: pa.ChunkedArray, cells: Cells, task: Task | None) -> NDArray[Any]:
    labels = labels_of(typed, cells, ())
    if labels.dtype == object or task == "regression":
        return labels
    at = first(labels != np.floor(labels))
    if at is not None and task == "classification":
        raise cells.fault(
            at,
            "is not a whole number, so the target is continuous and has no classes. Use --task "
            f"regression, or make labels of the numbers with {cells.type_option('text')}.",
        )
    are_classes = task is not None or look_like_classes(labels)
    return whole_labels(labels, cells) if are_classes else labels


def look_like_classes(numbers: NDArray[np.float64]) -> bool:
    """Whether these are whole numbers with so few values that they are classes."""
    # In a short table, a few values may still be quantities: classes must also repeat.
    most = min(MOST_CLASSES, max(len(numbers) // 2, 3))
    return bool((numbers == np.floor(numbers)).all()) and len(pa.array(numbers).unique()) <= most


def _weights(typed: pa.ChunkedArray, cells: Cells) -> NDArray[np.float64]:
    weights = np.asarray(typed, np.float64)
    if (at := first(~(weights >= 0))) is not None:
        raise cells.fault(at, "is not a weight: --weight needs a number of 0 or more in each row.")
    return weights
