"""`--cutoff` and `--cost`, which `compile` and `learn` share."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from rulecraft.errors import ParameterError
from rulecraft.ir import Label

if TYPE_CHECKING:
    from rulecraft.rules import Rules


class CutoffChoice(NamedTuple):
    """One label with its probability, or with `are_costs` the cost of missing each label."""

    numbers: dict[Label, float]
    are_costs: bool

    def resolve(self, classes: Sequence[Label]) -> tuple[Label, float]:
        """The label and its cut-off. Call it early to refuse a wrong label before long work."""
        from rulecraft.compiler.cutoffs import cutoff_for_costs, named_label

        if self.are_costs:
            return cutoff_for_costs(classes, self.numbers)
        [(label, probability)] = self.numbers.items()
        return named_label(classes, label), probability


def _pairs(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    numbers = {}
    for pair in given:
        label, separator, number = pair.rpartition("=")
        try:
            numbers[label] = float(number if separator else "")
        except ValueError:
            raise click.BadParameter(f"{pair!r} is not {option.metavar}.") from None
    return numbers


_OPTIONS = (
    click.option(
        "--cutoff",
        multiple=True,
        metavar="LABEL=PROBABILITY",
        callback=_pairs,
        help="Give this label from this probability of it upwards, such as bad=0.1.",
    ),
    click.option(
        "--cost",
        multiple=True,
        metavar="LABEL=COST",
        callback=_pairs,
        help="Set the cut-off for when missing this label costs as much as so many false alarms.",
    ),
)


def cutoff_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add both options, and pass them on as `cutoff: CutoffChoice | None`."""

    @wraps(command)
    def with_choice(
        *args: Any, cutoff: dict[Label, float], cost: dict[Label, float], **given: Any
    ) -> None:
        if cutoff and cost:
            raise ParameterError("--cutoff and --cost both set the cut-off. Give one of them.")
        if len(cutoff) > 1 or not all(0 < probability < 1 for probability in cutoff.values()):
            raise ParameterError("--cutoff takes one label, with a probability between 0 and 1.")
        choice = CutoffChoice(cutoff or cost, bool(cost)) if cutoff or cost else None
        command(*args, cutoff=choice, **given)

    for option in reversed(_OPTIONS):
        with_choice = option(with_choice)
    return with_choice


def apply_cutoff(rules: "Rules", choice: CutoffChoice | None) -> "Rules":
    return rules if choice is None else rules.with_cutoff(*choice.resolve(rules.classes))
