"""What the parts of a check share: the solver, the budget, and the lists that they write to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rulecraft.analysis.check.result import Finding
from rulecraft.analysis.places import Place
from rulecraft.analysis.search import Budget, OutOfBudget, Unsettled
from rulecraft.analysis.solver import Solver, Witness
from rulecraft.analysis.solver.graph import Graph
from rulecraft.analysis.solver.scopes import Scope
from rulecraft.ir import Model

# One hard question must not starve the others.
_SHARE_OF_ONE_QUESTION = 0.5


class Inquiry:
    def __init__(self, model: Model, steps: int) -> None:
        self.graph = Graph(model.inputs)
        self.scope = Scope(self.graph, model)
        self.solver = Solver(self.graph)
        self.steps = steps
        self.findings: list[Finding] = []
        self.information: list[Finding] = []
        self.undecided: list[Finding] = []
        self.proven: list[str] = []

    @contextmanager
    def question(self, place: Place | None, asking: str | None) -> Iterator[Budget]:
        """A budget for one question. If it gets no answer, what it was `asking` is undecided."""
        granted = int(self.steps * _SHARE_OF_ONE_QUESTION)
        budget = Budget(granted)
        try:
            yield budget
        except OutOfBudget as stop:
            if asking is not None:
                kind = "unsettled" if isinstance(stop, Unsettled) else "undecided"
                self.undecided.append(self.at(place, kind, f"Not settled: {asking}."))
        self.steps -= granted - budget.steps

    def at(
        self,
        place: Place | None,
        kind: str,
        message: str,
        witness: Witness | None = None,
        **details: Any,
    ) -> Finding:
        """A finding on a line, with the witness's row as its example."""
        if witness is not None:
            needed = self.solver.example(witness)
            row = self.solver.plain_row | needed
            derived = self.solver.derived(witness, row)
            details |= {"example": row, "relevant": tuple(needed), "derived": derived}
        if place is None:
            return Finding(kind, message, **details)
        return Finding(kind, message, place.name, place.line.number, place.source.file, **details)
