"""The options that choose and name output columns, for `score` and for SQL."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from rulecraft.emit.columns import OutputNames

_DEFAULTS = OutputNames()


def column_options(command: Callable[..., None]) -> Callable[..., None]:
    """Pass `names: OutputNames` to the command."""

    @click.option(
        "--prediction-column",
        metavar="NAME",
        default=_DEFAULTS.prediction_column,
        help="Rename the prediction column.",
    )
    @click.option(
        "--rule-column",
        metavar="NAME",
        default=_DEFAULTS.rule_column,
        help="Rename the rule column.",
    )
    @click.option(
        "--proba-prefix",
        metavar="TEXT",
        default=_DEFAULTS.proba_prefix,
        help="Start probability columns with this, not with p_.",
    )
    @click.option(
        "--proba-column",
        "proba_columns",
        metavar="NAME",
        multiple=True,
        help="Name the probability columns: give it once per label, in order.",
    )
    @wraps(command)
    def with_names(**arguments: Any) -> None:
        names = OutputNames(**{field: arguments.pop(field) for field in vars(_DEFAULTS)})
        command(names=names, **arguments)

    return with_names
