"""Runs a model that has lets or outputs. Each chunk of rows goes through all of it in turn, so
that computed columns stay in the cache and are never held for the whole table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft import ir
from rulecraft.frames.arrays import Column
from rulecraft.frames.encoding import Recoded
from rulecraft.runtime.bodies import Body, RulesBody
from rulecraft.runtime.cells import Cells
from rulecraft.runtime.lets import Chunk, LetProgram, Lookup
from rulecraft.runtime.predictions import Decided, Joined, Predictions
from rulecraft.runtime.scorers import TestedColumns
from rulecraft.runtime.texts import TextPool
from rulecraft.support.threads import parallel_map, thread_count

_CHUNK_CELLS = 2**21
_CHUNK_ROWS = range(2**11, 2**15)


class TextColumn(NamedTuple):
    """Codes into distinct values, as `Encoder.texts` gives them."""

    codes: NDArray[np.integer[Any]]
    values: Sequence[str | None]


class _ComputedRows(NamedTuple):
    """Some rows of a table, as a `Table` whose cells are computed whenever they are read."""

    start: int
    n_rows: int
    columns: TestedColumns
    chunk_of: Callable[[int, int], Chunk]

    @property
    def width(self) -> int:
        return max(len(self.columns.tested), 1)

    def between(self, start: int, stop: int) -> Cells:
        return self.chunk_of(self.start + start, self.start + stop).cells(self.columns)

    def take(self, rows: NDArray[np.intp]) -> Cells:
        return self.between(0, self.n_rows).take(rows)


class ComputingBody:
    def __init__(
        self, model: ir.Model, lets: LetProgram, columns: TestedColumns, body: Body
    ) -> None:
        self._lets = lets
        self._columns = columns
        self._body = body
        rules = body.rules if isinstance(body, RulesBody) else ()
        settings = [dict(rule.outputs) for rule in rules]
        self._outputs = {
            output: lets.lookup([each.get(output.name) for each in settings], output.type)
            for output in model.outputs
        }
        self._calculated = np.array([isinstance(rule.then, ir.Calculation) for rule in rules])
        self._formulas: list[Lookup] = []
        if self._calculated.any():
            places = range(len(model.target.classes) or 1)
            self._formulas = [
                lets.lookup([_formula(r, at) for r in rules], "number") for at in places
            ]
        lets.finish()

    def run(
        self,
        n_rows: int,
        positions: dict[str, Column | Recoded],
        texts: dict[str, TextColumn],
        n_jobs: int | None,
    ) -> Predictions:
        pool = self._lets.pool_for_table()
        indices = {name: pool.indices([*column.values, None]) for name, column in texts.items()}

        def chunk_of(start: int, stop: int) -> Chunk:
            chunk = Chunk(stop - start, pool)
            chunk.positions = {name: column[start:stop] for name, column in positions.items()}
            for name, column in texts.items():
                chunk.texts[name] = indices[name].take(column.codes[start:stop])
            self._lets.compute(chunk)
            return chunk

        width = len(positions) + len(texts) + len(self._lets) + 1
        size = min(max(_CHUNK_CELLS // width, _CHUNK_ROWS.start), _CHUNK_ROWS.stop)

        def run_from(start: int) -> Predictions:
            chunk = chunk_of(start, min(start + size, n_rows))
            again = _ComputedRows(start, chunk.n_rows, self._columns, chunk_of)
            found = self._body.run(chunk.cells(self._columns), 1, again)
            return self._with_results(found, chunk) if isinstance(found, Decided) else found

        parts = parallel_map(run_from, range(0, max(n_rows, 1), size), thread_count(n_jobs))
        return parts[0] if len(parts) == 1 else Joined(parts)

    def _with_results(self, found: Decided, chunk: Chunk) -> Decided:
        reached, pool = found.reached, chunk.pool
        outputs = {
            output.name: _Output(output.type, lookup.values(chunk, reached), pool)
            for output, lookup in self._outputs.items()
        }
        found.output_makers = {name: output.plain for name, output in outputs.items()}
        if self._formulas:
            values = np.column_stack([lookup.values(chunk, reached) for lookup in self._formulas])
            found.calculated = self._calculated.take(reached), values
        return found


class _Output(NamedTuple):
    type: ir.InputType
    values: NDArray[Any]
    pool: TextPool

    def plain(self) -> NDArray[Any]:
        if self.type == "text":
            return self.pool.texts.take(self.values)
        if self.type == "number":
            return self.values.copy()
        missing = np.isnan(self.values)
        whole = np.where(missing, 0, self.values).astype(np.int64)
        if self.type == "date":
            return np.where(missing, np.datetime64("NaT", "D"), whole.view("datetime64[D]"))
        return np.asarray(np.array([False, True, None], object).take(whole - missing))


def _formula(rule: ir.Line, place: int) -> object:
    then = rule.then
    if not isinstance(then, ir.Calculation):
        return None
    return then.probabilities[place] if then.probabilities else then.value
