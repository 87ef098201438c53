"""The evaluator's answers on some rows, against which each target is judged."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.analysis.boundary import Row
from rulecraft.ir import Ensemble
from rulecraft.ir.walk import blocks_of, rules_in
from rulecraft.runtime.reference import Decision
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.verification.answers import Answers, Shape
from rulecraft.verification.divergence import diverging_test
from rulecraft.verification.inexact import Margins
from rulecraft.verification.result import Mismatch, TargetResult

_EXAMPLES_PER_TARGET = 3


class Comparison:
    """The first `n_given` rows are the user's, from a place that `origin` names."""

    def __init__(
        self, rules: RunnableModel, rows: list[Row], n_given: int, origin: str = "data"
    ) -> None:
        self.rules, self.rows, self.n_given, self.origin = rules, rows, n_given, origin
        self.shape = Shape.of(rules.executable)
        predictions = rules.evaluator.run(rows)
        self.expected = self.shape.from_predictions(predictions)
        per_block = [list(rules_in(block)) for block in blocks_of(rules.executable)]
        # For each row and block, a number for the rule that it reaches; -1 for none.
        self.reached: NDArray[Any]
        if self.shape.n_scores:
            sizes = [len(block) for block in per_block]
            self.n_rules = sum(sizes)
            self.reached = predictions.leaves() + np.cumsum([0, *sizes[:-1]])
            body = rules.executable.body
            if isinstance(body, Ensemble) and body.is_scorecard:  # Only first lines are rules.
                self.n_rules = len(sizes)
                self.reached = np.where(predictions.leaves() == 0, np.arange(len(sizes)), -1)
        else:
            names = dict.fromkeys(rule.name for rule in per_block[0] if rule.name)
            numbers = {name: number for number, name in enumerate(names)}
            self.n_rules = len(numbers)
            deciding = self.expected.kinds["rule"]
            self.reached = np.array([numbers.get(name, -1) for name in deciding], int)

    @cached_property
    def margins(self) -> Margins:
        return Margins(self.rules.executable)

    def baseline(self) -> TargetResult:
        return TargetResult("evaluator", len(self.rows), rules_covered=self._covered(slice(None)))

    def judge(
        self, target: str, run: Callable[[], Answers], of_rows: int | None = None
    ) -> TargetResult:
        """`of_rows` is the number of rows that the target is meant to take, if not all."""
        try:
            found = run()
        except Exception as error:  # A target that cannot run is a finding, whatever the cause.
            return TargetResult(target, 0, error=f"{type(error).__name__}: {error}")
        positions = np.arange(len(self.rows)) if found.positions is None else found.positions
        differences = self.shape.differences(self.expected, found)
        wrong = np.flatnonzero(np.any(list(differences.values()), axis=0)).tolist()
        notes = [found.note] if found.note else []
        if wrong and self.shape.uses_exp:
            sure = [at for at in wrong if not self.margins.is_too_close(self.rows[positions[at]])]
            if excused := len(wrong) - len(sure):
                notes.append(f"{excused:,} rows differ within the margin of an inexact test.")
            wrong = sure
        examples = []
        for at in wrong[:_EXAMPLES_PER_TARGET]:
            what = next(what for what, differs in differences.items() if differs[at])
            examples.append(self._mismatch(int(positions[at]), what, found.only(at)))
        return TargetResult(
            target,
            len(positions),
            len(wrong),
            (len(self.rows) if of_rows is None else of_rows) - len(positions),
            self._covered(positions),
            tuple(examples),
            note=" ".join(notes) or None,
        )

    def _covered(self, positions: NDArray[np.intp] | slice) -> int:
        seen = np.zeros(self.n_rules + 1, np.bool_)
        seen[self.reached[positions]] = True
        return int(seen[:-1].sum())

    def _mismatch(self, position: int, what: str, found: Answers) -> Mismatch:
        def is_found(decision: Decision) -> bool:
            differences = self.shape.differences(self.shape.answers([decision]), found)
            return not np.any(list(differences.values()))

        row, built = self.rows[position], position - self.n_given
        return Mismatch(
            f"{self.origin} row {position + 1}" if built < 0 else f"built row {built + 1}",
            row,
            what,
            self.expected.only(position).kinds[what].tolist()[0],
            found.kinds[what].tolist()[0],
            diverging_test(self.rules.executable, row, is_found),
        )
