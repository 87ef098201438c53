"""`rulecraft learn`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.cli.learn_settings import Recipe, settings_options
from rulecraft.cli.output import check_rules_output, output_option, write_rules
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.errors import ParameterError
from rulecraft.learn.catalogue import LEARNERS
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.learn.dataset import Dataset
    from rulecraft.tables.training import Roles, Task


@click.command("learn", cls=TableCommand)
@click.argument("data")
@click.option("--target", required=True, metavar="COL", help="The column to predict.")
@click.option(
    "--algorithm",
    type=click.Choice(list(LEARNERS)),
    default="cart",
    help="The learner. Default: cart.",
)
@output_option
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default, text and whole numbers with few values are classes.",
)
@click.option("--ignore", multiple=True, metavar="COL", help="Leave out this column.")
@click.option("--weight", metavar="COL", help="The column that holds each row's weight.")
@click.option("--skip-unlabelled", is_flag=True, help="Leave out rows whose target is missing.")
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Hold out this share of the rows, and evaluate on them.",
)
@click.option("--no-score", is_flag=True, help="Skip the extra fits that estimate the score.")
@settings_options
@table_options
def command(
    data: str,
    target: str,
    algorithm: str,
    output: Path | None,
    task: "Task | None",
    ignore: tuple[str, ...],
    weight: str | None,
    skip_unlabelled: bool,
    test_size: float | None,
    no_score: bool,
    reading: ReadOptions,
    **settings: Any,
) -> None:
    """Learn rules from the table DATA (- for standard input).

    The rules go to standard output, or to a .rules or .json file. A summary goes to standard
    error.
    """
    from rulecraft.cli import learn_summary as summary
    from rulecraft.learn.models import rules_of
    from rulecraft.learn.trace import Trace
    from rulecraft.rules import Rules
    from rulecraft.tables.training import Roles

    check_rules_output(output, data)
    learner = Recipe.of(algorithm, settings)
    rows = _dataset(data, reading, Roles(target, task, ignore, weight, skip_unlabelled), algorithm)
    (learner, rows), held_out = learner.for_columns(rows), None
    if test_size is not None:
        rows, held_out = summary.split_off(rows, test_size, learner.settings.random_state)
    fitted = (learner if no_score else summary.with_own_score(learner, rows)).fit(rows)
    rules = Rules(rules_of(fitted.model))
    lines = [] if fitted.trace is None else [Trace(fitted.trace).to_text().rstrip(), ""]
    lines += summary.describe(rows, rules, fitted)
    if not no_score:
        lines.append(summary.expected_score(learner, rows, fitted))
    if held_out is not None:
        metrics = summary.held_out_metrics(learner, fitted.model, held_out)
        lines += ["", "On the held-out rows:", metrics.to_text()]
    write_rules(rules, output)
    click.echo("\n".join(lines), err=True)


def _dataset(path: str, reading: ReadOptions, roles: "Roles", algorithm: str) -> "Dataset":
    from rulecraft.ir import Target
    from rulecraft.learn.dataset import make_dataset
    from rulecraft.tables.training import read_training

    table = read_training(path, reading, roles)
    if not LEARNERS[algorithm].predicts_numbers and not table.has_classes:
        raise ParameterError(
            f"{algorithm} predicts classes, and {table.target!r} is read as a continuous number. "
            "Use --task classification, or another --algorithm."
        )
    data = make_dataset(
        table.data, table.labels, classify=table.has_classes, sample_weight=table.weights
    )
    return replace(data, target=Target(table.target, data.target.classes))
