"""Checks on the arguments that the audit functions share."""

from collections.abc import Sequence

from rulecraft.errors import ParameterError
from rulecraft.ir import Label
from rulecraft.ir.spelling import spell_value
from rulecraft.runtime.runnable import RunnableModel

_STEPS = 20_000_000
_STEPS_PER_RULE = 2_000


def require_rules(function: str, *given: object) -> None:
    for rules in given:
        if not isinstance(rules, RunnableModel):
            raise ParameterError(
                f"{function} takes Rules, not {type(rules).__name__}. "
                "Get them from rc.compile, rc.load or rc.parse."
            )


def require_count(name: str, value: object) -> None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, int) or value < 1):
        raise ParameterError(f"{name} must be a whole number of at least 1, not {value!r}.")


def label_among(classes: Sequence[Label], given: object) -> Label:
    """The label that was meant. The command line gives every label as text."""
    for label in classes:
        if given == label or (isinstance(given, str) and given.lower() == spell_value(label)):
            return label
    labels = ", ".join(map(spell_value, classes))
    raise ParameterError(f"The rules have no label {given!r}. Theirs are {labels}.")


def budget_steps(budget: int | None, *audited: RunnableModel) -> int:
    """The steps that a proof may take. The default grows with the rules."""
    require_count("budget", budget)
    return budget or _STEPS + _STEPS_PER_RULE * sum(rules.n_rules for rules in audited)
