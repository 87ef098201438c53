"""What a table says about each rule: the rows that reach it, and their true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError
from rulecraft.evidence.outcomes import places_among
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import row_values
from rulecraft.ir import Input, InputType, Target
from rulecraft.runtime.runnable import RunnableModel

_LABEL_TYPES: dict[type, InputType] = {str: "text", bool: "boolean", int: "number"}


@dataclass(frozen=True)
class RuleTally:
    """`counts` (in the order of the classes), `accuracy` and `rmse` need true labels."""

    rule: str | None
    rows: int
    counts: tuple[int, ...] | None = None
    accuracy: float | None = None
    rmse: float | None = None

    @property
    def quality(self) -> str:
        """The accuracy or the error, as it is printed."""
        if self.accuracy is not None:
            return f"{self.accuracy:.1%}"
        return "" if self.rmse is None else f"{self.rmse:,.5g}"


def true_values(target: Target, X: Any, y: Any = None) -> NDArray[Any] | None:
    """The truth for each row of X: `y`, the column that `y` names, or else the target's column.

    Labels are objects with None for a missing one, and numbers are doubles with NaN.
    """
    table = open_container(X)
    name = y if isinstance(y, str) else target.name
    if y is None and name not in (table.positions or ()):
        return None
    if y is not None and not isinstance(y, str):
        cells = np.asarray(y, dtype=object)
        if cells.size != table.n_rows or cells.shape[:1] != (table.n_rows,):
            raise DataError(f"y has the shape {cells.shape}, but X has {table.n_rows:,} rows.")
        X = {name: cells.ravel()}
    kind = _LABEL_TYPES[type(target.classes[0])] if target.classes else "number"
    values: list[Any] = [row[name] for row in row_values(X, [Input(name, kind)])]
    if not target.classes:
        return np.array(values, np.float64)
    if kind == "number":
        values = [int(v) if v is not None and v.is_integer() else v for v in values]
    return np.fromiter(values, object, len(values))


@np.errstate(over="ignore")
def tally(rules: RunnableModel, X: Any, truth: NDArray[Any] | None) -> dict[str | None, RuleTally]:
    """For each rule that some row reaches. Rows with no decision are under None."""
    predictions = rules.evaluator.run(X)
    deciding = predictions.rules().tolist()
    names = list(dict.fromkeys(deciding))
    reached = places_among(deciding, names)

    def per_rule(weights: NDArray[Any] | None = None) -> list[Any]:
        return list(np.bincount(reached, weights, len(names)).tolist())

    rows, classes = per_rule(), rules.classes
    if truth is None:
        return {name: RuleTally(name, n) for name, n in zip(names, rows, strict=True)}
    if not classes:
        squares = (np.asarray(predictions.values(), np.float64) - truth) ** 2
        known = ~np.isnan(squares)
        errors = zip(
            names, rows, per_rule(np.where(known, squares, 0)), per_rule(known), strict=True
        )
        return {
            r: RuleTally(r, n, rmse=(total / m) ** 0.5 if m else None) for r, n, total, m in errors
        }
    labels = places_among(truth.tolist(), classes)
    counts = np.zeros((len(names), len(classes) + 1), np.int64)  # The last is for other labels.
    np.add.at(counts, (reached, labels), 1)
    right = per_rule((labels == predictions.class_indices()) & (labels >= 0))
    labelled = per_rule(np.not_equal(truth, np.array(None)))
    return {
        name: RuleTally(name, n, tuple(by_class[:-1]), hits / m if m else None)
        for name, n, by_class, hits, m in zip(
            names, rows, counts.tolist(), right, labelled, strict=True
        )
    }
