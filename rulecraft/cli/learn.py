"""`rulecraft learn`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulecraft.cli.cutoff_options import CutoffChoice, cutoff_options
from rulecraft.cli.learn_settings import settings_options
from rulecraft.cli.output import check_rules_output, output_option, write_rules
from rulecraft.cli.source_options import DatabaseOption, source_options
from rulecraft.cli.table_options import TableCommand, table_options
from rulecraft.errors import ParameterError
from rulecraft.learners.catalogue import LEARNERS
from rulecraft.tables.options import ReadOptions

if TYPE_CHECKING:
    from rulecraft.warehouse.table import Table


class _LearnCommand(TableCommand):
    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        with formatter.section("Algorithms"):
            formatter.write_dl([(learner.name, learner.summary) for learner in LEARNERS.values()])


@click.command("learn", cls=_LearnCommand)
@click.argument("data", required=False)
@click.option("--target", metavar="COL", help="The column to predict.")
@click.option(
    "--algorithm",
    type=click.Choice(list(LEARNERS)),
    metavar="NAME",
    help="Default: the first above that takes all the settings given.",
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
    "--ordinal",
    multiple=True,
    metavar="COL[=A,B,…]",
    help="A text column whose categories are ranks, in this order or else sorted.",
)
@click.option(
    "--imitate",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="MODEL",
    help="Learn the answers of this rule file or saved model, in place of the target.",
)
@click.option("--trust-pickle", is_flag=True, help="Let MODEL be a pickle, which can run any code.")
@cutoff_options
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Hold out this share of the rows, and evaluate on them.",
)
@click.option("--no-score", is_flag=True, help="Skip the extra fits that estimate the score.")
@settings_options
@click.option(
    "--sample-rows",
    cls=DatabaseOption,
    type=int,
    metavar="N",
    help="About how many of the table's rows to choose the tests on. All rows are then counted.",
)
@table_options
@source_options(required=True, reads_sample=True)
def command(
    data: "str | Table",
    output: Path | None,
    imitate: Path | None,
    trust_pickle: bool,
    cutoff: CutoffChoice | None,
    no_score: bool,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Learn rules from the table DATA (- for standard input).

    The rules go to standard output, or to a .rules or .json file. A summary goes to standard
    error.

    \b
    Examples:
      rulecraft learn loans.csv --target Status --max-rules 8 -o loans.rules
      rulecraft learn loans.csv --target Status --algorithm scorecard --increasing Income
      rulecraft learn loans.csv --target Status --find bad --min-precision 0.6
      rulecraft learn loans.csv --imitate boosted.json --max-rules 12
    """
    from rulecraft.api.learning import learn
    from rulecraft.api.learning.imitation import open_model

    if options["target"] is None and imitate is None:
        raise click.UsageError("Missing option '--target'.")
    check_rules_output(output, data if isinstance(data, str) else None, imitate)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if given.get("max_features") in ("all", "none"):
        given["max_features"] = 1.0
    if cutoff is not None:
        given["cost" if cutoff.are_costs else "cutoff"] = cutoff.numbers
    if imitate is not None:
        given["imitate"] = open_model(imitate, trust_pickle)
    try:
        rules = learn(data, score=not no_score, **given, **vars(reading))
    except ParameterError as error:
        raise ParameterError(_with_option_names(str(error))) from None
    write_rules(rules, output)
    click.echo(str(rules.summary), err=True)


def _with_option_names(message: str) -> str:
    """An error about settings begins with their names in Python. This gives them as options."""
    options = {p.name or "": p.opts[0] for p in click.get_current_context().command.params}
    options["monotonic_cst"] = "--increasing or --decreasing"

    def as_options(found: re.Match[str]) -> str:
        return " and ".join(options.get(name, name) for name in found[0].split(" and "))

    return re.sub(r"^\w+( and \w+)*", as_options, message)
