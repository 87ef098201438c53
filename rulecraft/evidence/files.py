"""From a table file to its aggregates, a batch at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow.compute as pc
from msgspec.structs import replace

from rulecraft.evidence.batches import Batch, for_each_slice
from rulecraft.evidence.profile import Profile, Profiler
from rulecraft.evidence.summary import Summariser, Summary
from rulecraft.ir import Input, InputType, Label, Target
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support import progress
from rulecraft.support.files import PathLike
from rulecraft.tables.cells.guessing import guess_type
from rulecraft.tables.labels import label_input
from rulecraft.tables.opened import OpenTable
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.reading import open_for, stream
from rulecraft.tables.spellings import Fold

_LARGEST_EXACT = 2**53


class Columns(NamedTuple):
    """By name. With no `outcome`, it is the column that the rules predict."""

    outcome: str | None = None
    weight: str | None = None
    group: str | None = None

    def extra_inputs(self) -> list[Input]:
        """How the weights and the groups are read."""
        named: list[tuple[str | None, InputType]] = [(self.weight, "number"), (self.group, "text")]
        return [Input(name, kind) for name, kind in named if name is not None]


def summary_of_file(
    path: PathLike,
    reading: ReadOptions,
    rules: RunnableModel,
    columns: Columns,
    positive: Label | None,
) -> Summary:
    summariser = Summariser(rules.classes, rules.ir, positive)

    def count(batch: Batch) -> None:
        summariser.add(rules.evaluator.run(batch.data), batch)

    _for_each_batch(path, reading, rules, columns, count, needs_outcomes=True)
    return summariser.result()


def profile_of_file(
    path: PathLike,
    reading: ReadOptions,
    rules: RunnableModel,
    outcome: str | None,
    *,
    needs_outcomes: bool,
    has_baseline: bool,
) -> Profile:
    profiler = Profiler(rules, has_baseline)
    folds = _for_each_batch(
        path, reading, rules, Columns(outcome), profiler.add, needs_outcomes=needs_outcomes
    )
    profile = profiler.result()
    profile.unfold(folds)
    return profile


def _for_each_batch(
    path: PathLike,
    reading: ReadOptions,
    rules: RunnableModel,
    columns: Columns,
    take: Callable[[Batch], None],
    *,
    needs_outcomes: bool,
) -> tuple[Fold, ...]:
    """Hands the file over in batches of bounded size, and gives the spellings that it joined.

    Unless `needs_outcomes`, a file may lack the column of outcomes.
    """
    evaluator, classes = rules.evaluator, rules.ir.target.classes
    target = Target(columns.outcome or rules.ir.target.name, classes)
    extra = columns.extra_inputs()
    with (
        open_for(path, reading, evaluator.inputs, target, [c.name for c in extra]) as table,
        progress.task("Scoring rows") as advance,
    ):
        has_outcomes = needs_outcomes or bool(table.headers.find_all(target.name))
        if has_outcomes:
            table.headers.require([target.name], "--target names the column of true labels.")
        # Only the reader's own labels keep every digit of a large integer.
        is_huge = any(not isinstance(c, str) and abs(c) >= _LARGEST_EXACT for c in classes)
        exact = target if has_outcomes and is_huge else None
        if has_outcomes and not is_huge:
            extra.insert(0, _outcome_input(table, target))
        inputs, needed = _with_extra(evaluator.inputs, evaluator.needed, extra)
        outcome = target.name if has_outcomes else None
        for rows in stream(table, inputs, needed, exact):
            outcomes = outcome if exact is None else rows.labels
            batch = Batch(rows.data, outcomes, columns.weight, columns.group)
            for_each_slice(batch, take, len(classes))
            advance(rows.n_rows)
    table.log_unseen(rules.inputs)
    return table.folds()


def _outcome_input(table: OpenTable, target: Target) -> Input:
    """In the labels' type, unless the first rows show that it holds another kind of outcome."""
    column, at = label_input(target), table.headers.find(target.name)
    if not target.classes or (column.type == "text" and at not in table.given_types):
        return column
    first = table.cells(next(table.source.batches()), at, is_guess=True)
    if at not in table.given_types and pc.count(first.values).as_py() == 0:
        return column
    kind = table.given_types.get(at) or guess_type(first, table.source.has_schema)
    is_own = kind == column.type or (kind, column.type) == ("number", "boolean")
    return column if is_own and at not in table.given_types else replace(column, type=kind)


def _with_extra(
    inputs: Sequence[Input], needed: Sequence[str], extra: Sequence[Input]
) -> tuple[list[Input], set[str]]:
    """A column that the rules test is read as they declare it, whatever else it is used for."""
    by_name = {column.name: column for column in inputs}
    wanted = set(needed)
    for column in extra:
        if column.name not in wanted:
            by_name[column.name] = column
            wanted.add(column.name)
    return list(by_name.values()), wanted
