"""Predictions as a pandas frame, with the columns that `score` and the SQL give."""

from typing import Any

import pandas as pd

from rulecraft.emit.columns import OutputNames, output_columns
from rulecraft.ir import Model
from rulecraft.runtime.evaluator import Evaluator


def predict_frame(
    model: Model,
    evaluator: Evaluator,
    X: Any,
    proba: bool,
    rule: bool,
    reasons: int,
    n_jobs: int | None,
) -> pd.DataFrame:
    names = output_columns(model, OutputNames(), (), proba, rule, reasons, identity=str)
    found = evaluator.run(X, n_jobs)
    outputs = found.outputs()
    columns = [found.values()]
    for output in model.outputs:
        values = outputs[output.name]
        if output.type == "date":
            values = values.astype("datetime64[s]")  # pandas has no coarser unit.
        columns.append(pd.array(values, "boolean") if output.type == "boolean" else values)
    if proba:
        columns += list(found.probabilities().T)
    if rule:
        columns.append(found.rules())
    if reasons:
        columns += list(found.reasons(reasons).T)
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(columns[0]))
    # Text stays as objects: pandas' own text type would turn None into NaN, and take far longer.
    series = [pd.Series(values, index, values.dtype, copy=False) for values in columns]
    return pd.DataFrame(dict(zip(names, series, strict=True)), copy=False)
