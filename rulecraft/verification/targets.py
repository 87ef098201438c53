"""Runs rows through each form of the rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulecraft.analysis.boundary import Row
from rulecraft.emit.text import emit_text
from rulecraft.importers.source import ask_source
from rulecraft.ir import Condition
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.walk import tested_inputs, uses_in
from rulecraft.parser import parse_model
from rulecraft.runtime import reference
from rulecraft.runtime.evaluator import Predictions
from rulecraft.runtime.reference import Decision
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.verification.answers import Answers, Shape
from rulecraft.verification.engines import Engine

# The plain evaluator takes about a microsecond for each.
_MOST_REFERENCE_TESTS = 2_000_000


def from_predictions(predictions: Predictions, shape: Shape) -> Answers:
    return Answers(
        shape.predictions(predictions.values().tolist()),
        predictions.probabilities() if shape.n_classes else None,
        None if shape.n_scores else predictions.rules(),
        predictions.scores().reshape(-1, shape.n_scores) if shape.n_scores else None,
    )


def run_reference(rules: RunnableModel, rows: Sequence[Row], shape: Shape) -> Answers:
    """The rules as written, with no pass in between, on as many rows as is affordable."""
    tests = 0

    def counting(condition: Condition, row: reference.Row) -> bool:
        nonlocal tests
        tests += sum(1 for _ in atoms_in(condition))
        return reference.holds(condition, row)

    order = np.random.default_rng(0).permutation(len(rows))
    decisions: list[Decision] = []
    while len(decisions) < len(rows) and tests < _MOST_REFERENCE_TESTS:
        decisions.append(reference.decide(rules.ir, rows[order[len(decisions)]], counting))
    note = (
        "this plain evaluator is slow, so it saw a sample." if len(decisions) < len(rows) else None
    )
    return shape.answers(decisions, positions=order[: len(decisions)], note=note)


def run_text(rules: RunnableModel, rows: Sequence[Row], shape: Shape) -> Answers:
    used = {use.path: use.model for use in uses_in(rules.ir)}
    parsed = RunnableModel(parse_model(emit_text(rules.ir), "The rule text", used.__getitem__))
    return from_predictions(parsed.evaluator.run(rows), shape)


def run_python(rules: RunnableModel, rows: Sequence[Row], shape: Shape) -> Answers:
    module: dict[str, Any] = {"__name__": "generated_rules"}
    exec(compile(rules.to_python(), "<generated Python>", "exec"), module)
    classes = rules.classes

    def decision(row: Row) -> Decision:
        shares = module["predict_proba"](row) if classes else None
        return Decision(
            module["predict"](row),
            tuple([shares[label] for label in classes]) if shares else None,
            None if shape.n_scores else module["predict_rule"](row),
            module["predict_scores"](row) if shape.n_scores else None,
        )

    return shape.answers([decision(row) for row in rows])


def run_sql(rules: RunnableModel, rows: Sequence[Row], shape: Shape, engine: Engine) -> Answers:
    inputs = tested_inputs(rules.executable)
    held = [at for at, row in enumerate(rows) if all(engine.can_hold(row[c.name]) for c in inputs)]

    def statement(table: Any, id_column: str) -> str:
        return rules.to_sql(
            table,
            engine.dialect,
            keep=[id_column],
            proba=shape.n_classes > 0,
            rule=not shape.n_scores,
            scores=shape.n_scores > 0,
            # Labels such as "a" and "A" would make the usual names collide.
            proba_columns=[f"p_{index}" for index in range(shape.n_classes)],
        )

    def decision(value: Any, *rest: Any) -> Decision:
        shares, last = rest[: shape.n_classes], rest[shape.n_classes :]
        if shape.n_scores:
            return Decision(value, shares, None, last)
        return Decision(value, shares, last[0])

    results = engine.run(inputs, [rows[at] for at in held], statement)
    skipped = len(rows) - len(held)
    note = f"{skipped:,} rows hold a value that this engine cannot store." if skipped else None
    decisions = [decision(*result) for result in results]
    return shape.answers(decisions, positions=np.array(held, np.intp), note=note)


def run_source(
    rules: RunnableModel,
    rows: Sequence[Row],
    shape: Shape,
    source: Any,
    data: Any,
    expected: Answers,
) -> Answers:
    said = ask_source(source, rules.inputs, rows, data, rules.classes)
    taken = np.flatnonzero(~np.asarray(said.refused, np.bool_))
    refused = len(rows) - len(taken)
    answers = Answers(
        shape.predictions([said.values[at] for at in taken]),
        None if said.probabilities is None else np.asarray(said.probabilities, np.float64)[taken],
        positions=taken,
        tolerance=said.tolerance,
        note=f"the model itself refuses {refused:,} rows." if refused else None,
    )
    return _excusing_rounded_ties(answers, expected, rules) if said.rounds_scores else answers


def _excusing_rounded_ties(answers: Answers, expected: Answers, rules: RunnableModel) -> Answers:
    """A model that sums in float32 may take the other label where two are all but tied."""
    if expected.probabilities is None or answers.positions is None:
        return answers
    ours, shares = expected.prediction[answers.positions], expected.probabilities[answers.positions]
    column = {label: index for index, label in enumerate(rules.classes)}
    ties = [
        at
        for at in np.flatnonzero(ours != answers.prediction)
        if answers.prediction[at] in column
        and shares[at].max() - shares[at, column[answers.prediction[at]]] <= 2 * answers.tolerance
    ]
    if not ties:
        return answers
    prediction = answers.prediction.copy()
    prediction[ties] = ours[ties]
    note = f"{len(ties):,} labels differ on ties within the model's float32 rounding."
    return replace(answers, prediction=prediction, note=f"{answers.note or ''} {note}".strip())
