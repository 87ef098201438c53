"""Checks on the arguments that the audit functions share."""

from rulecraft.errors import ParameterError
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


def budget_steps(budget: int | None, *audited: RunnableModel) -> int:
    """The steps that a proof may take. The default grows with the rules."""
    require_count("budget", budget)
    return budget or _STEPS + _STEPS_PER_RULE * sum(rules.n_rules for rules in audited)
