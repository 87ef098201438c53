"""The rows that `score` writes, a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.emit.columns import OutputNames, output_columns
from rulecraft.ir import InputType
from rulecraft.ir.scorecards import require_reasons
from rulecraft.rules import Rules
from rulecraft.runtime.evaluator import Predictions
from rulecraft.support import progress
from rulecraft.support.counting import counted
from rulecraft.tables.opened import OpenTable
from rulecraft.tables.reading import stream

# Many classes and few columns would otherwise make a batch of results far larger than its input.
_RESULT_CELLS = 2**21
_ARROW_TYPES = {
    "number": pa.float64(),
    "text": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
}


class Scoring:
    def __init__(
        self,
        rules: Rules,
        names: OutputNames,
        keep: Sequence[str],
        proba: bool,
        rule: bool,
        reasons: int,
    ) -> None:
        self._names = output_columns(rules.ir, names, keep, proba, rule, reasons)
        if reasons:
            require_reasons(rules.ir)
        self._outputs, self._reasons = rules.ir.outputs, reasons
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
        outputs = predictions.outputs()
        columns += [_as_arrow(outputs[output.name], output.type) for output in self._outputs]
        if self._proba:
            by_class = np.ascontiguousarray(predictions.probabilities().T)
            columns += [pa.array(shares, from_pandas=True) for shares in by_class]
        if self._rule:
            columns.append(_as_arrow(predictions.rules(), "text"))
        if self._reasons:
            columns += [_as_arrow(texts, "text") for texts in predictions.reasons(self._reasons).T]
        return columns

    def summary(self) -> str:
        scored = f"Scored {counted(self._rows, 'row')}."
        if self._undecided:
            return f"{scored} {counted(self._undecided, 'row')} got no decision."
        return scored


def _as_arrow(values: NDArray[Any], kind: InputType) -> pa.Array:
    if kind == "date":
        values = values.astype("datetime64[D]")
    array = pa.array(values, _ARROW_TYPES[kind], from_pandas=True)
    # The writers then quote and escape each distinct text once.
    return array.dictionary_encode() if kind == "text" else array
