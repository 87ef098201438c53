"""`rulecraft evaluate`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from rulecraft.api import load
from rulecraft.cli.audit_options import target_option
from rulecraft.cli.output import json_option, model_argument, write_json, write_result
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.ir import Target
from rulecraft.support import progress
from rulecraft.tables.options import ReadOptions


@click.command("evaluate", cls=TableCommand)
@model_argument
@click.argument("data")
@target_option
@json_option
@table_options
def command(
    model: Path, data: str, target: str | None, as_json: bool, reading: ReadOptions
) -> None:
    """Measure the rules in MODEL against the true labels in the table DATA."""
    from rulecraft.evidence.metrics import measure_batches
    from rulecraft.tables.labels import label_input
    from rulecraft.tables.reading import open_for, stream

    rules = load(model)
    evaluator, predicted = rules.evaluator, rules.ir.target
    truth = Target(predicted.name if target is None else target, predicted.classes)

    def pairs() -> Iterator[tuple[Any, Any]]:
        with (
            open_for(data, reading, evaluator.inputs, truth) as table,
            progress.task("Scoring rows") as advance,
        ):
            table.headers.require([truth.name], "--target names the column of true labels.")
            for batch in stream(table, evaluator.inputs, evaluator.needed, truth):
                yield batch.labels, rules.predict(batch.data)
                advance(batch.n_rows)
        table.log_unseen([*rules.inputs, label_input(truth)])

    metrics = measure_batches(pairs(), truth.classes)
    if as_json:
        write_json(metrics.to_dict())
    else:
        write_result(metrics.to_text())
