"""How much each input matters: measured on data if there is any, and else read from the rules."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.analysis.averages import separation
from rulecraft.analysis.places import sources_of
from rulecraft.frames.encoding import Encoded, encode_columns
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


@np.errstate(over="ignore")
def _by_shuffling(rules: RunnableModel, X: Any) -> Counter[str]:
    evaluator, random = rules.evaluator, np.random.default_rng(0)
    encoded = encode_columns(X, evaluator.inputs, evaluator.needed)
    if not encoded.n_rows:
        return Counter()
    size = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // max(len(evaluator.needed), 1)))
    rows, others = random.integers(encoded.n_rows, size=(2, size))
    columns = {name: cells[rows] for name, cells in encoded.columns.items()}

    def answers(changed: dict[str, Any]) -> NDArray[np.float64]:
        found = evaluator.run_encoded(Encoded(size, columns | changed))
        values = found.probabilities() if rules.classes else found.values()
        return np.nan_to_num(np.asarray(values, np.float64))

    usual, moves = answers({}), Counter[str]()
    for name, cells in encoded.columns.items():
        moves.update({name: np.abs(answers({name: cells[others]}) - usual).sum().item()})
    return moves
