"""Asking the original model, through its own `predict`, what it makes of some rows."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulecraft.errors import DataError
from rulecraft.importers.columns import Schema
from rulecraft.importers.engineering import Engineered
from rulecraft.importers.features import Column
from rulecraft.importers.folding import known_values
from rulecraft.importers.imported import Imported
from rulecraft.importers.models import is_own_estimator, read_model
from rulecraft.importers.nodes import Answers, predict_through
from rulecraft.importers.source_table import Cells, as_given, source_table
from rulecraft.importers.steps import Key
from rulecraft.importers.wrapping import Drift, Threshold
from rulecraft.ir import Input, Label, Model, Value
from rulecraft.ir.values import position_of
from rulecraft.trees import Flags, Floats

Row = Mapping[str, Value | None]

_RELATIVE_TOLERANCE = 1e-12
# Beyond this a number may overflow on its way to the trees, and a library may refuse it.
_HUGE = 1e30
_UNSEEN = object()


@dataclass(frozen=True)
class SourceAnswers:
    """A refused row has None for its value, and NaN for its probabilities.

    `tolerance` bounds the absolute error in a number, a probability and a raw score.
    """

    values: list[Label | float | None]
    probabilities: Floats | None
    refused: Flags
    tolerance: float
    rounds_scores: bool = False  # Whether a label may differ on a tie within the tolerance.
    threshold: Threshold | None = None

    def near_ties(self, probabilities: Floats) -> Flags:
        """Given the rules' probabilities, the rows whose label rests on the model's rounding."""
        if not self.rounds_scores or probabilities.shape[1] < 2:
            return np.zeros(len(probabilities), bool)
        if self.threshold is None:
            second, first = np.sort(probabilities)[:, -2:].T
            margins = (first - second) / 2
        else:
            margins = np.abs(probabilities[:, self.threshold.positive] - self.threshold.probability)
        near: Flags = margins <= self.tolerance
        return near


def ask_source(
    model: Any,
    inputs: Sequence[Input],
    rows: Sequence[Row],
    data: Any = None,
    classes: Sequence[Label] = (),
    ir: Model | None = None,
) -> SourceAnswers:
    """The model's answers. An input that a row leaves out gets a value that the model accepts.

    `data` shows how the caller stores columns: as float32, sparse, or in categories of some order.
    `classes` are the labels of the rules, for when they have replaced the model's.
    `ir` is the rules themselves, whose lets may be engineered columns of the model.
    """
    if is_own_estimator(model) and _reads_rows(model, inputs):
        return _ask_own(model, rows, classes)
    source = _imported(model, inputs, data, ir)
    rows = _with_engineered(source.engineered, rows)
    cells = {column: _cells(source, column, rows) for column in source.inputs}
    parts = _answered(source, cells, len(rows))
    labels = source.labels or _labels(source.classes, classes)
    return _assembled(parts, len(rows), labels, source)


def ask_directly(source: Imported, data: Any) -> SourceAnswers | None:
    """The model's answers on the caller's own frame or array, if it takes that as it is."""
    table = as_given(source, data)
    answers = None if table is None else _attempt(source, table)
    if answers is None:
        return None
    classes = source.labels or source.classes
    return _assembled([(list(range(len(table))), answers)], len(table), classes, source)


def source_rules(model: Any, ir: Model, data: Any = None) -> Model:
    """The model's own splits as rules, read afresh, on the inputs of the rules `ir`."""
    return _imported(model, ir.inputs, data, ir).to_model()


def _imported(model: Any, inputs: Sequence[Input], data: Any, ir: Model | None) -> Imported:
    if isinstance(model, Imported):
        return model
    engineered = Engineered() if ir is None else Engineered.of_rules(ir)
    return read_model(model, Schema.of(data, engineered=engineered).typed_as(inputs))


def _with_engineered(engineered: Engineered, rows: Sequence[Row]) -> Sequence[Row]:
    if not engineered.lets:
        return rows
    return [
        {**row, **values} for values, row in zip(engineered.row_values(rows), rows, strict=True)
    ]


def _reads_rows(model: Any, inputs: Sequence[Input]) -> bool:
    names = {column.name for column in inputs}
    return hasattr(model, "model_") and all(c.name in names for c in model.model_.inputs)


def _ask_own(model: Any, rows: Sequence[Row], classes: Sequence[Label]) -> SourceAnswers:
    own = model.model_.target.classes
    table = {c.name: [row.get(c.name) for row in rows] for c in model.model_.inputs}
    parts = [(list(range(len(rows))), predict_through(model, table, own))] if rows else []
    return _assembled(parts, len(rows), _labels(own, classes), None)


def _labels(own: Sequence[Label], classes: Sequence[Label]) -> Sequence[Label]:
    renamed = len(classes) == len(own) and set(classes) != set(own)
    return classes if renamed else own


def _cells(source: Imported, column: Column, rows: Sequence[Row]) -> list[Key | None]:
    ordinary = source.ordinary(column)
    values = [row.get(column.name, ordinary) for row in rows]
    return [v if v is None or isinstance(v, str | float) else position_of(v) for v in values]


def _predict(source: Imported, table: Any) -> Answers:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # The rows hold unseen and extreme values on purpose.
        return source.stage.reading.predict(source.model, table, source.classes)


def _attempt(source: Imported, table: Any) -> Answers | None:
    try:
        return _predict(source, table)
    except Exception:  # Each library has its own errors for a value that it refuses.
        return None


def _try(source: Imported, cells: Cells) -> Answers | None:
    return _attempt(source, source_table(source, cells))


def _answered(source: Imported, cells: Cells, n_rows: int) -> list[tuple[list[int], Answers]]:
    """Batches of row numbers, with their answers. The rows left out are refused."""
    refused = _outside_closed_columns(source, cells)
    if not n_rows:
        return []
    if not refused and (answers := _try(source, cells)) is not None:
        return [(list(range(n_rows)), answers)]
    refused |= _refused_for_a_cell(source, cells)
    parts, pending = [], [[row for row in range(n_rows) if row not in refused]]
    while pending:  # A batch that still fails is halved, until the refused rows are found.
        if not (batch := pending.pop()):
            continue
        answers = _try(source, {c: [values[row] for row in batch] for c, values in cells.items()})
        if answers is not None:
            parts.append((batch, answers))
        elif len(batch) > 1:
            pending += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    return parts


def _outside_closed_columns(source: Imported, cells: Cells) -> set[int]:
    rows: set[int] = set()
    for column in (column for column in cells if column.closed):
        known = {None, *known_values(source.said[column])}
        rows.update(row for row, value in enumerate(cells[column]) if value not in known)
    return rows


def _refused_for_a_cell(source: Imported, cells: Cells) -> set[int]:
    """Try each kind of suspect cell once per column, in a row that is otherwise ordinary."""
    ordinary: Cells = {column: [source.ordinary(column)] for column in cells}
    try:
        _predict(source, source_table(source, ordinary))
    except Exception as error:
        raise DataError(f"The source model fails on an ordinary row: {error}") from error
    suspects: dict[Hashable, dict[Column, list[int]]] = {}
    for column, values in cells.items():
        known = set(known_values(source.said[column]))
        for row, value in enumerate(values):
            if value is None or (isinstance(value, float) and abs(value) > _HUGE):
                suspects.setdefault(value, {}).setdefault(column, []).append(row)
            elif known and value not in known:
                suspects.setdefault(_UNSEEN, {}).setdefault(column, []).append(row)
    refused: set[int] = set()
    for by_column in suspects.values():
        probes = {column: [cells[column][rows[0]]] for column, rows in by_column.items()}
        if _try(source, {**ordinary, **probes}) is None:
            for column, rows in by_column.items():
                if _try(source, {**ordinary, column: probes[column]}) is None:
                    refused.update(rows)
    return refused


def _assembled(
    parts: list[tuple[list[int], Answers]],
    n_rows: int,
    classes: Sequence[Label],
    source: Imported | None,
) -> SourceAnswers:
    values: list[Label | float | None] = [None] * n_rows
    refused, largest = np.ones(n_rows, bool), 1.0 if classes else 0.0
    has_probabilities = classes and all(answers[1] is not None for _, answers in parts)
    probabilities = np.full((n_rows, len(classes)), np.nan) if has_probabilities else None
    for rows, (answers, shares) in parts:
        refused[rows] = False
        for row, answer in zip(rows, answers.tolist(), strict=True):
            values[row] = classes[int(answer)] if classes else float(answer)
        if probabilities is not None:
            probabilities[rows] = shares
        if not classes:
            largest = max(largest, float(np.abs(answers[np.isfinite(answers)]).max(initial=0)))
    drift = source.stage.drift if source else Drift()
    tolerance = max(drift.absolute + drift.relative * largest, _RELATIVE_TOLERANCE * largest)
    threshold = source.stage.threshold if source else None
    return SourceAnswers(values, probabilities, refused, tolerance, any(drift), threshold)
