"""What a table says about each rule: the rows that reach it, and their true labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError
from rulecraft.evidence.batches import Batch
from rulecraft.evidence.counting import summary_of
from rulecraft.evidence.segments import is_labelled, is_scored
from rulecraft.evidence.summary import Summary, Totals, split_by, total
from rulecraft.frames.containers import open_container
from rulecraft.frames.encoding import row_values
from rulecraft.ir import Input, InputType, Label, Target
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


def tally(rules: RunnableModel, X: Any, truth: NDArray[Any] | None) -> dict[str | None, RuleTally]:
    return tallies_of(summary_of(rules, Batch(X, truth), ranked=False), rules.classes)


def tallies_of(summary: Summary, classes: Sequence[Label]) -> dict[str | None, RuleTally]:
    """For each rule that some row reaches. Rows with no decision are under None."""
    has_outcomes = bool(summary.outcome_totals())
    return {
        name: _tally(name, cells, classes) if has_outcomes else RuleTally(name, _rows(cells))
        for name, cells in split_by(summary.cells, lambda cell: cell.rule).items()
    }


def _tally(name: str | None, cells: Totals, classes: Sequence[Label]) -> RuleTally:
    if not classes:
        scored = total(cells, is_scored)
        rmse = math.sqrt(scored.squared_error / scored.weight) if scored.weight else None
        return RuleTally(name, _rows(cells), rmse=rmse)
    by_label = split_by(cells, lambda cell: cell.outcome)
    counts = tuple(_rows(by_label.get(label, {})) for label in classes)
    labelled = total(cells, is_labelled).rows
    right = total(cells, lambda cell: is_scored(cell) and cell.decision == cell.outcome).rows
    return RuleTally(name, _rows(cells), counts, right / labelled if labelled else None)


def _rows(cells: Totals) -> int:
    return int(total(cells).rows)
