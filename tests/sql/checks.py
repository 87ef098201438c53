"""Running rules as SQL, and holding the results against the reference evaluator."""

import math

import pytest

from rulecraft import ir
from rulecraft.compiler import executable
from rulecraft.emit.sql import emit_sql
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import tested_inputs as inputs_tested
from rulecraft.ir.walk import uses_in
from rulecraft.runtime.reference import decide


def rules_text(inputs, body, predict='y: "a", "b", "c"'):
    declared = "".join(f"input {line}\n" for line in inputs)
    return f"rulecraft 1\npredict {predict}\n{declared}{body}\n"


def model_of(inputs, body, classes=()):
    return build_model(ir.Target("y", tuple(classes)), inputs, body)


def _links(model):
    if isinstance(model.body, ir.Ensemble):
        return {model.body.scoring.link}
    return {link for use in uses_in(model) for link in _links(use.model)}


def assert_agrees(engine, model, rows, everything=True):
    """With `everything`, probabilities and the rule name or raw scores too."""
    is_ensemble, classes = isinstance(model.body, ir.Ensemble), model.target.classes
    options = {}
    if everything:
        options = {"proba": bool(classes), "rule": not is_ensemble, "scores": is_ensemble}
        options["proba_columns"] = [f"p{index}" for index in range(len(classes))]
    prepared = executable(model)
    inputs = inputs_tested(prepared)
    rows = [row for row in rows if all(engine.can_hold(row[column.name]) for column in inputs)]
    results = engine.run(
        inputs,
        rows,
        lambda table, key: emit_sql(prepared, table, engine.dialect, keep=key, **options),
    )
    through_exp = not _links(model).isdisjoint({"logistic", "softmax", "exp"})

    def close(value):
        is_loose = through_exp and value is not None and math.isfinite(value)
        return pytest.approx(value, rel=1e-12, abs=1e-15) if is_loose else value

    for row, result in zip(rows, results, strict=True):
        decision = decide(model, row)
        expected = [decision.value if classes else close(decision.value)]
        if everything:
            expected += map(close, decision.probabilities or [None] * len(classes))
            expected += decision.scores if is_ensemble else [decision.rule]
        assert list(result) == expected, row
    return results
