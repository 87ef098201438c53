"""The rows that `score` writes, a batch at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from rulecraft.emit.columns import OutputNames, output_columns
from rulecraft.rules import Rules
from rulecraft.runtime.evaluator import Predictions
from rulecraft.support import progress
from rulecraft.support.counting import counted
from rulecraft.tables.opened import OpenTable
from rulecraft.tables.reading import stream

# Many classes and few columns would otherwise make a batch of results far larger than its input.
_RESULT_CELLS = 2**21


class Scoring:
    def __init__(
        self, rules: Rules, names: OutputNames, keep: Sequence[str], proba: bool, rule: bool
    ) -> None:
        self._names = output_columns(rules.ir, names, keep, proba, rule)
        self._evaluator, self._keep, self._proba, self._rule = rules.evaluator, keep, proba, rule
        self._labels = pa.array(rules.classes)
        self._rows = self._undecided = 0

    def results(self, table: OpenTable) -> Iterator[pa.Table]:
        evaluator = self._evaluator
        table.headers.require([*evaluator.needed, *self._keep])
        kept = [table.headers.find(name) for name in self._keep]
        size = max(1, _RESULT_CELLS // max(len(self._names), len(self._labels)))
        with progress.task("Scoring rows") as advance:
            for batch in stream(table, evaluator.inputs, evaluator.needed):
                for start in range(0, max(batch.n_rows, 1), size):
                    rows = slice(start, min(start + size, batch.n_rows))
                    columns = [batch.cells.column(at)[rows] for at in kept]
                    columns += self._columns(evaluator.run(batch.data[rows]))
                    yield pa.table(columns, self._names)
                advance(batch.n_rows)

    def _columns(self, predictions: Predictions) -> list[pa.Array]:
        if len(self._labels):
            indices = predictions.class_indices()
            codes = pa.array(indices, pa.int32(), mask=indices < 0)
            columns = [pa.DictionaryArray.from_arrays(codes, self._labels)]
        else:
            columns = [pa.array(predictions.values(), pa.float64())]
        self._rows += len(columns[0])
        self._undecided += columns[0].null_count
        if self._proba:
            by_class = np.ascontiguousarray(predictions.probabilities().T)
            columns += [pa.array(shares, from_pandas=True) for shares in by_class]
        if self._rule:
            columns.append(pa.array(predictions.rules(), pa.string()).dictionary_encode())
        return columns

    def summary(self) -> str:
        undecided = f" {counted(self._undecided, 'row')} got no decision." * bool(self._undecided)
        return f"Scored {counted(self._rows, 'row')}.{undecided}"
