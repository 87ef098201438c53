"""Running rules as SQL, and holding the results against the reference evaluator."""

import math
from datetime import date

import pytest

from rulecraft import Rules, ir
from rulecraft.ir.expressions import parts_of
from rulecraft.ir.scorecards import has_reasons
from rulecraft.ir.validation import build_model
from rulecraft.ir.versions import version_of
from rulecraft.ir.walk import tested_inputs as inputs_tested
from rulecraft.ir.walk import uses_in
from rulecraft.runtime.reference import decide


def rules_text(inputs, body, predict='y: "a", "b", "c"'):
    declared = "".join(f"input {line}\n" for line in inputs)
    return f"rulecraft 1\npredict {predict}\n{declared}{body}\n"


def model_of(inputs, body, classes=()):
    return build_model(ir.Target("y", tuple(classes)), inputs, body)


def _has_exp(model):
    """Whether some result of the executable model may pass through `exp`."""
    bodies = [each.body for each in (model, *(use.model for use in uses_in(model)))]
    links = {body.scoring.link for body in bodies if isinstance(body, ir.Ensemble)}
    parts = [part for let in model.lets for part in parts_of(let.expression)]
    calls = {part.function for part in parts if isinstance(part, ir.Call)}
    return not (links | calls).isdisjoint({"logistic", "softmax", "exp"})


def all_results(model):
    """The options that ask for every result column that the model has."""
    is_ensemble, classes = isinstance(model.body, ir.Ensemble), model.target.classes
    return {
        "proba": bool(classes),
        "proba_columns": [f"p{index}" for index in range(len(classes))],
        "rule": not is_ensemble,
        "reasons": 2 if has_reasons(model) and version_of(model) > 1 else 0,
        "scores": is_ensemble,
    }


def expected_results(rules, row, options):
    """What the reference evaluator gives for the columns that the options ask for."""
    decision, through_exp = decide(rules.ir, row), _has_exp(rules.executable)

    def close(value):
        is_loose = through_exp and isinstance(value, float) and math.isfinite(value)
        return pytest.approx(value, rel=1e-12, abs=1e-15) if is_loose else value

    expected = [close(decision.value), *map(close, decision.outputs.values())]
    if options.get("proba"):
        expected += map(close, decision.probabilities or [None] * len(rules.classes))
    if options.get("rule"):
        expected.append(decision.rule)
    n_reasons = options.get("reasons", 0)
    expected += [*decision.reasons, *[None] * n_reasons][:n_reasons]
    if options.get("scores"):
        expected += decision.scores
    return [str(value) if isinstance(value, date) else value for value in expected]


def plain(result):
    """Dates as text, which is how SQLite gives them."""
    return [str(value) if isinstance(value, date) else value for value in result]


def assert_agrees(engine, model, rows, everything=True):
    """Without `everything`, only the prediction and the declared outputs."""
    rules, options = Rules(model), all_results(model) if everything else {}
    inputs = inputs_tested(rules.executable_as_written)
    rows = [row for row in rows if all(engine.can_hold(row[column.name]) for column in inputs)]
    results = engine.run(
        inputs, rows, lambda table, key: rules.to_sql(table, engine.dialect, keep=key, **options)
    )
    for row, result in zip(rows, results, strict=True):
        assert plain(result) == expected_results(rules, row, options), row
    return results
