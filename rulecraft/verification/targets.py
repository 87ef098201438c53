"""Runs rows through the source model, the plain evaluator, the rule text and generated code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rulecraft.analysis.boundary import Row
from rulecraft.emit.columns import OutputNames
from rulecraft.emit.text import emit_text
from rulecraft.importers.source import ask_source
from rulecraft.ir import Condition
from rulecraft.ir.linking import file_links
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.reading import read_value
from rulecraft.ir.walk import tested_inputs
from rulecraft.parser import parse_model
from rulecraft.runtime import reference
from rulecraft.runtime.reference import Decision
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.verification.answers import Answers, Shape
from rulecraft.verification.toolchains import can_hold, run_code

# The plain evaluator takes about a microsecond for each.
_MOST_REFERENCE_TESTS = 2_000_000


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
    used = {link.path: link.model for link in file_links(rules.ir)}
    parsed = RunnableModel(parse_model(emit_text(rules.ir), "The rule text", used.__getitem__))
    return shape.from_predictions(parsed.evaluator.run(rows))


def run_python(rules: RunnableModel, rows: Sequence[Row], shape: Shape) -> Answers:
    module: dict[str, Any] = {"__name__": "generated_rules"}
    exec(compile(rules.to_python(), "<generated Python>", "exec"), module)
    classes = rules.classes

    def decision(row: Row) -> Decision:
        shares = module["predict_proba"](row) if classes else None
        whole = module["decide"](row) if shape.outputs or shape.n_reasons else {}
        return Decision(
            module["predict"](row),
            tuple([shares[label] for label in classes]) if shares else None,
            None if shape.n_scores else module["predict_rule"](row),
            module["predict_scores"](row) if shape.n_scores else None,
            whole,
            _reasons_in(whole, shape),
        )

    return shape.answers([decision(row) for row in rows])


def run_language(rules: RunnableModel, rows: Sequence[Row], shape: Shape, language: str) -> Answers:
    """Compiles the generated code with the toolchain on the PATH, and runs it."""
    names = [column.name for column in tested_inputs(rules.ir)]
    held = [at for at, row in enumerate(rows) if all(can_hold(language, row[n]) for n in names)]
    share_keys = OutputNames().probabilities(rules.classes)

    def decision(found: dict[str, Any]) -> Decision:
        shares = tuple([found[key] for key in share_keys])
        value, reasons = found["prediction"], _reasons_in(found, shape)
        return Decision(value, shares, found.get("rule"), found.get("scores"), found, reasons)

    results = run_code(rules, language, [rows[at] for at in held])
    skipped = len(rows) - len(held)
    note = f"{skipped:,} rows hold a value that this language cannot take." if skipped else None
    return shape.answers(list(map(decision, results)), positions=np.array(held, np.intp), note=note)


def _reasons_in(decided: Mapping[str, Any], shape: Shape) -> tuple[str, ...]:
    return tuple([decided[f"reason_{at}"] for at in range(1, shape.n_reasons + 1)])


def run_source(
    rules: RunnableModel,
    rows: Sequence[Row],
    shape: Shape,
    source: Any,
    data: Any,
    expected: Answers,
) -> Answers:
    # The model knows nothing of markers and spellings: it was fitted on what they stand for.
    if recorded := [column for column in rules.inputs if column.missing or column.spellings]:
        rows = [
            row | {c.name: read_value(c, row[c.name]) for c in recorded if c.name in row}
            for row in rows
        ]
    said = ask_source(source, rules.inputs, rows, data, rules.classes, rules.ir)
    taken = np.flatnonzero(~np.asarray(said.refused, np.bool_))
    kinds = {"prediction": shape.predictions([said.values[at] for at in taken])}
    notes = [f"the model itself refuses {n:,} rows."] if (n := len(rows) - len(taken)) else []
    if said.probabilities is not None:
        kinds["probabilities"] = np.asarray(said.probabilities, np.float64)[taken]
    if shape.n_classes:
        # A model that rounds its sums may take the other label where two are all but tied.
        ours = expected.kinds["prediction"][taken]
        ties = said.near_ties(expected.kinds["probabilities"])[taken] & (
            ours != kinds["prediction"]
        )
        if ties.any():
            kinds["prediction"][ties] = ours[ties]
            notes.append(f"{ties.sum():,} labels differ on ties within the model's own rounding.")
    return Answers(kinds, taken, said.tolerance, note=" ".join(notes) or None)
