"""What the parts of a check share: the budget, and the lists that they write to."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from rulecraft.analysis.check.result import Finding
from rulecraft.analysis.places import Place
from rulecraft.analysis.regions import Budget, OutOfBudget, example_row
from rulecraft.ir import Model, Value
from rulecraft.ir.paths import Possible
from rulecraft.ir.values import EVERYTHING
from rulecraft.ir.walk import inputs_by_name

# One hard question must not starve the others.
_SHARE_OF_ONE_QUESTION = 0.5


class Inquiry:
    def __init__(self, model: Model, steps: int) -> None:
        self.inputs = inputs_by_name(model)
        self.steps = steps
        self.findings: list[Finding] = []
        self.information: list[Finding] = []
        self.undecided: list[Finding] = []

    @contextmanager
    def question(self, place: Place, asking: str | None) -> Iterator[Budget]:
        """A budget for one question. If that runs out, what it was `asking` is undecided."""
        granted = int(self.steps * _SHARE_OF_ONE_QUESTION)
        budget = Budget(granted)
        try:
            yield budget
        except OutOfBudget:
            if asking is not None:
                self.undecided.append(self.at(place, "undecided", f"Not settled: {asking}."))
        self.steps -= granted - budget.steps

    def at(
        self, place: Place, kind: str, message: str, region: Possible | None = None, **details: Any
    ) -> Finding:
        """A finding on a line, with an example from `region`."""
        if region is not None:
            bounded = {name: values for name, values in region.items() if values != EVERYTHING}
            row = example_row([self.inputs[name] for name in bounded], bounded)
            details |= {"example": self._plain_row | row, "relevant": tuple(bounded)}
        return Finding(kind, message, place.name, place.line.number, place.source.file, **details)

    @cached_property
    def _plain_row(self) -> dict[str, Value | None]:
        return example_row(self.inputs.values(), {})
