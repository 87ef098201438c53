"""Learning from a `Table`: tests are chosen on a sample, and outcomes are fitted to all rows."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from rulecraft.api.learning.recipes import Recipe
from rulecraft.compiler.cutoffs import with_cutoff
from rulecraft.errors import DataError, ParameterError
from rulecraft.evidence.recount import with_evidence, with_leaf_rows
from rulecraft.ir import Block, Model
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted
from rulecraft.tables.training import MOST_CLASSES, Roles
from rulecraft.warehouse import summaries
from rulecraft.warehouse.leaves import leaf_rows
from rulecraft.warehouse.queries import Query
from rulecraft.warehouse.refitting import with_fitted_outcomes, with_fitted_points
from rulecraft.warehouse.sampling import stratified_sample
from rulecraft.warehouse.table import Table

SAMPLE_ROWS = 200_000
_MOST_STRATA = 1_000
_WEIGHT = "rulecraft_weight"
# With these settings, an outcome is not simply what its rule's rows show.
_SHAPING_SETTINGS = ("class_weight", "monotonic_cst", "find")


@dataclass(frozen=True)
class Drawn:
    """A sample, saved at `path` so that it is read as any file is, with `roles` for its columns."""

    path: Path
    roles: Roles
    n_rows: int
    _table: Query
    _n_table_rows: int
    _table_roles: summaries.Roles

    @property
    def is_whole(self) -> bool:
        return self.n_rows == self._n_table_rows

    def note(self) -> str:
        if self.is_whole:
            return "The sample is the whole table."
        return (
            f"Sampled {self.n_rows:,} of {counted(self._n_table_rows, 'row')} in the database, "
            "weighted back to the whole. The evidence counts all rows."
        )

    def refitted(self, model: Model, recipe: Recipe) -> Model:
        """The same tests, with outcomes and evidence from every row of the table."""
        if self.is_whole:
            return model
        table, roles = self._table, self._table_roles
        is_free = all(getattr(recipe.settings, name, None) is None for name in _SHAPING_SETTINGS)
        if not isinstance(model.body, Block):
            if is_free and model.body.is_scorecard:
                model = with_fitted_points(model, table, roles)
            return with_leaf_rows(model, leaf_rows(table, model))
        summary = summaries.summary_of(table, RunnableModel(model), roles, ranked=False)
        if is_free:
            model = with_fitted_outcomes(model, summary)
            if recipe.cutoff is not None:
                model = with_cutoff(model, recipe.cutoff.label, recipe.cutoff.probability)
        for cell, sums in summary.cells.items():  # Evidence counts rows, and not their weights.
            summary.cells[cell] = sums._replace(weight=sums.rows)
        return with_evidence(model, summary)


@contextmanager
def drawn(source: Table, roles: Roles, size: int, seed: int) -> Iterator[Drawn]:
    if not isinstance(roles.target, str | None):
        raise ParameterError("target must be the name of one of the table's columns.")
    with source.opened() as table, tempfile.TemporaryDirectory() as folder:
        target, weight = (name and table.require(name) for name in (roles.target, roles.weight))
        ignored = set(map(table.require, roles.ignore))
        if target in (*ignored, weight) and target is not None:
            raise ParameterError(f"The target {target!r} cannot be ignored or be the weight.")
        columns = [name for name in table.types if name not in ignored or name == weight]
        by, counts = _strata(table, target, roles, source.title)
        rows, weights = stratified_sample(table, columns, by, counts, size, seed)
        if weights.min() < weights.max():
            if weight is not None:
                weights = weights * _numbers(rows[weight], weight)
                rows = rows.drop_columns(weight)
            rows = rows.append_column(_WEIGHT, pa.array(weights / weights.mean()))
        own = replace(roles, target=target or roles.target, ignore=(), weight=weight)
        own = replace(own, weight=_WEIGHT) if _WEIGHT in rows.column_names else own
        path = _saved(rows, Path(folder), is_typed=table.engine.dialect != "sqlite")
        try:
            yield Drawn(path, own, len(rows), table, sum(counts), summaries.Roles(target, weight))
        except DataError as error:
            raise DataError(
                str(error).replace(str(path), f"The sample of {source.title}")
            ) from None


def _strata(
    table: Query, target: str | None, roles: Roles, title: str
) -> tuple[str | None, list[int]]:
    """The column to draw by, if it holds classes, and the rows of each class."""
    known = "COUNT(*)" if target is None else f"COUNT({table.column(target)})"
    [(n_rows, n_known)] = table.grouped([], ["COUNT(*)", known])
    if not n_known:
        raise DataError(f"There are no rows to learn from in {title}.")
    if n_known < n_rows and not roles.skip_unlabelled:
        raise DataError(
            f"The target {target!r} is missing in {counted(n_rows - n_known, 'row')} of {title}. "
            "--skip-unlabelled leaves such rows out."
        )
    if target is None or roles.task == "regression":
        return None, [n_rows]
    # A look at the first rows spares grouping a large table by an amount.
    value = table.column(target)
    first = table.engine.fetch(f"SELECT {value} AS y FROM {table.source} LIMIT {_MOST_STRATA * 10}")
    is_number = not any(isinstance(cell, str | bytes) for (cell,) in first)
    most = MOST_CLASSES + 1 if is_number and roles.task is None else _MOST_STRATA
    groups = table.grouped([value], ["COUNT(*)"], most + 1) if len(set(first)) <= most else first
    if len(groups) > most:
        return None, [n_rows]
    return target, [rows for label, rows in groups if label is not None]


def _numbers(cells: pa.ChunkedArray, name: str) -> "np.typing.NDArray[np.float64]":
    try:
        return np.asarray(cells.cast(pa.float64(), safe=False), np.float64)
    except pa.ArrowException:
        raise DataError(f"Column {name!r} must hold a number in each row, as its weight.") from None


def _saved(rows: pa.Table, folder: Path, is_typed: bool) -> Path:
    """SQLite keeps dates, and often numbers, as text. So its types are guessed as a CSV file's."""
    path = folder / ("sample.parquet" if is_typed else "sample.csv")
    if is_typed:
        parquet.write_table(rows, path)
    else:
        csv.write_csv(rows, path)
    return path
