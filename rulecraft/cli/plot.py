"""`rulecraft plot`"""

from pathlib import Path
from typing import Any

import click

from rulecraft.cli.audit_options import load_rules
from rulecraft.cli.output import model_argument, output_option, protect_inputs, write_result
from rulecraft.presentation.plot import LEAVES_DRAWN, plot


@click.command("plot")
@model_argument
@output_option
@click.option("--tree", type=click.IntRange(1), metavar="N", help="Of an ensemble. Default: 1.")
@click.option(
    "--max-leaves",
    type=click.IntRange(1),
    metavar="N",
    default=LEAVES_DRAWN,
    help=f"Past this many, draw the smallest branches closed. Default: {LEAVES_DRAWN}.",
)
@click.option("--max-depth", type=click.IntRange(1), metavar="N", help="Draw this many levels.")
@click.option("--title", metavar="TEXT", help="Default: what the rules predict.")
def command(model: Path, output: Path | None, **options: Any) -> None:
    """Draw the rules in MODEL as SVG, or as PNG if -o ends in .png.

    \b
    Example:
      rulecraft plot risk.rules --max-leaves 20 -o risk.svg
    """
    (rules,), files = load_rules([model])
    protect_inputs(output, *files)
    picture = plot(rules, output, **options)
    if output is None:
        write_result(picture.svg)
