"""How much each input matters: measured on data if there is any, and else read from the rules."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.analysis.averages import separation
from rulecraft.analysis.places import sources_of
from rulecraft.frames.containers import Container, open_container
from rulecraft.frames.encoding import Encoder
from rulecraft.ir import Input
from rulecraft.ir.walk import uses_in
from rulecraft.runtime.runnable import RunnableModel

_MOST_ROWS, _FEWEST_ROWS = 5_000, 200
# Bounds rows x inputs, since every input costs a run over all the rows.
_MOST_CELLS = 200_000


class Importances(NamedTuple):
    shares: dict[str, float]  # They add up to 1, the largest first.
    method: str


def importances(rules: RunnableModel, X: Any = None) -> Importances:
    if X is not None:
        amounts = _by_shuffling(rules, X)
        what = "probabilities move" if rules.classes else "prediction moves"
        method = f"How far the {what} when an input's values are shuffled among rows of the data."
    else:
        innermost = [s.model for s in sources_of(rules.ir) if not uses_in(s.model)]
        amounts = sum(map(separation, innermost), Counter[str]())
        where = ", in the used models" if uses_in(rules.ir) else ""
        method = (
            f"How well each input's tests separate the outcomes{where}. "
            "Rules are weighted by their evidence, and those with none count once."
        )
    total = amounts.total()
    shares = {name: n / total for name, n in amounts.most_common() if n > 0 and total < np.inf}
    return Importances(shares, method)


@np.errstate(over="ignore", invalid="ignore")
def _by_shuffling(rules: RunnableModel, X: Any) -> Counter[str]:
    evaluator, table = rules.evaluator, open_container(X)
    if not table.n_rows or not evaluator.needed:
        return Counter()
    size = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // len(evaluator.needed)))
    rows, others = np.random.default_rng(0).integers(table.n_rows, size=(2, size))
    kept, shuffled = {}, {}
    for column in evaluator.inputs:
        if column.name in evaluator.needed:
            cells = _as_read(column, Encoder(evaluator.inputs, [column.name]), table)
            kept[column.name], shuffled[column.name] = cells.take(rows), cells.take(others)

    def answers(changed: dict[str, pa.Array]) -> NDArray[np.float64]:
        found = evaluator.run(pa.table(kept | changed))
        values = found.probabilities() if rules.classes else found.values()
        return np.nan_to_num(np.asarray(values, np.float64))

    usual, moves = answers({}), Counter[str]()
    for name, cells in shuffled.items():
        moves.update({name: np.abs(answers({name: cells}) - usual).sum().item()})
    return moves


def _as_read(column: Input, encoder: Encoder, table: Container) -> pa.Array:
    if column.type == "text":
        codes, texts = encoder.texts(table, column.name)
        return pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))
    positions = pa.array(encoder.encode(table).columns[column.name], from_pandas=True)
    return positions.cast(pa.int32()).cast(pa.date32()) if column.type == "date" else positions
