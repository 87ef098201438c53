"""Shows that every form of the rules gives the same answers, on rows made to catch faults."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.analysis.boundary import Row, boundary_rows
from rulecraft.errors import DataError
from rulecraft.frames.encoding import row_values
from rulecraft.ir import Ensemble, Model
from rulecraft.ir.walk import blocks_of, rules_in, tested_inputs, uses_in
from rulecraft.runtime.arguments import require_count, require_rules
from rulecraft.runtime.reference import Decision
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support import progress
from rulecraft.verification import targets
from rulecraft.verification.answers import Answers, Shape
from rulecraft.verification.engines import open_engine
from rulecraft.verification.parting import parting_test
from rulecraft.verification.result import Mismatch, TargetResult, Verification

__all__ = ["Mismatch", "TargetResult", "Verification", "verify"]

DEFAULT_ENGINES = ("sqlite", "duckdb")
_EXAMPLES_PER_TARGET = 3

Run = Callable[[RunnableModel, Sequence[Row], Shape], Answers]


def verify(
    rules: RunnableModel,
    source: Any = None,
    data: Any = None,
    engines: Any = DEFAULT_ENGINES,
    *,
    max_rows: int | None = None,
) -> Verification:
    """Run built rows, and those of `data`, through every target and compare the answers.

    `source` is the fitted model that the rules came from. Each of `engines` is a name, a
    SQLAlchemy URL, an open connection or a SparkSession. `max_rows` caps the built rows.
    """
    require_rules("verify", rules)
    require_count("max_rows", max_rows)
    given = [] if data is None else _given_rows(rules, data, whole=source is not None)
    with ExitStack() as stack:
        # Opened first, so that a wrong name or URL fails before any long work.
        specs = engines if isinstance(engines, list | tuple) else [engines]
        opened = [stack.enter_context(open_engine(spec)) for spec in specs]
        built = boundary_rows(rules.executable, max_rows)
        comparison = _Comparison(rules, given, built.rows)
        runs: list[tuple[str, Run]] = [
            ("rules as written", targets.run_reference),
            ("re-parsed text", targets.run_text),
            ("Python", targets.run_python),
            *((engine.name, partial(targets.run_sql, engine=engine)) for engine in opened),
        ]
        if source is not None:
            run = partial(
                targets.run_source, source=source, data=data, expected=comparison.expected
            )
            runs.insert(0, ("source model", run))
        results = [comparison.baseline()]
        with progress.task("Verifying", len(runs)) as advance:
            for name, run_target in runs:
                results.append(comparison.judge(name, run_target))
                advance(1)
    return Verification(
        tuple(results),
        len(given),
        len(built.rows),
        comparison.n_rules,
        results[0].rules_covered,
        built.tests,
        built.tests_probed,
        built.sampled,
    )


def _given_rows(rules: RunnableModel, data: Any, whole: bool) -> list[Row]:
    if whole:  # The source may look at inputs that the rules do not.
        # But a column that a Pipeline drops has no known type, and may not read as declared.
        with suppress(DataError):
            return row_values(data, rules.inputs)
    return row_values(data, rules.inputs, [column.name for column in tested_inputs(rules.ir)])


class _Comparison:
    """The evaluator's answers, against which each target is judged."""

    def __init__(self, rules: RunnableModel, given: list[Row], built: list[Row]) -> None:
        self.rules, self.rows, self.n_given = rules, given + built, len(given)
        self.shape = _shape_of(rules.executable)
        predictions = rules.evaluator.run(self.rows)
        self.expected = targets.from_predictions(predictions, self.shape)
        per_block = [list(rules_in(block)) for block in blocks_of(rules.executable)]
        # For each row and block, a number for the rule that it reaches; -1 for none.
        self.reached: NDArray[Any]
        if self.expected.rule is None:
            sizes = [len(block) for block in per_block]
            self.n_rules = sum(sizes)
            self.reached = predictions.leaves() + np.cumsum([0, *sizes[:-1]])
        else:
            names = dict.fromkeys(rule.name for rule in per_block[0] if rule.name)
            numbers = {name: number for number, name in enumerate(names)}
            self.n_rules = len(numbers)
            self.reached = np.array([numbers.get(name, -1) for name in self.expected.rule], int)

    def baseline(self) -> TargetResult:
        return TargetResult("evaluator", len(self.rows), rules_covered=self._covered(slice(None)))

    def judge(self, target: str, run: Run) -> TargetResult:
        try:
            found = run(self.rules, self.rows, self.shape)
        except Exception as error:  # A target that cannot run is a finding, whatever the cause.
            return TargetResult(target, 0, error=f"{type(error).__name__}: {error}")
        positions = np.arange(len(self.rows)) if found.positions is None else found.positions
        differences = self.shape.differences(self.expected, found)
        wrong = np.flatnonzero(np.any(list(differences.values()), axis=0))
        examples = []
        for at in wrong[:_EXAMPLES_PER_TARGET]:
            what = next(what for what, differs in differences.items() if differs[at])
            examples.append(self._mismatch(int(positions[at]), what, found.only(int(at))))
        return TargetResult(
            target,
            len(positions),
            len(wrong),
            len(self.rows) - len(positions),
            self._covered(positions),
            tuple(examples),
            note=found.note,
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
            f"data row {position + 1}" if built < 0 else f"built row {built + 1}",
            row,
            what,
            getattr(self.expected.only(position), what).tolist()[0],
            getattr(found, what).tolist()[0],
            parting_test(self.rules.executable, row, is_found),
        )


def _shape_of(executable: Model) -> Shape:
    bodies = [executable.body, *(use.model.body for use in uses_in(executable))]
    links = {body.scoring.link for body in bodies if isinstance(body, Ensemble)}
    body = executable.body
    return Shape(
        n_classes=len(executable.target.classes),
        n_scores=len(body.scoring.start) if isinstance(body, Ensemble) else 0,
        uses_exp=bool(links & {"logistic", "softmax", "exp"}),
    )
