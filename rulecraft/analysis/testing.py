"""Runs the tests that a rule file holds, and those of a table of cases."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from rulecraft.analysis.explain.path import with_path
from rulecraft.analysis.explain.result import Explanation
from rulecraft.analysis.numbering import numbered
from rulecraft.analysis.places import rules_of
from rulecraft.emit.wording import listed, spell_cell, spell_decision, spell_row
from rulecraft.errors import ParameterError
from rulecraft.ir import Case, Ensemble, Model, Value
from rulecraft.ir.scorecards import point_lines
from rulecraft.ir.spelling import spell_text
from rulecraft.runtime.arguments import require_rules
from rulecraft.runtime.reference import Decision, decide, holds, with_values
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted
from rulecraft.tables.options import ReadOptions

# So that a test can say 0.3 where the rules compute 0.1 * 3.
_RELATIVE_TOLERANCE = 1e-9
_FAILURES_SHOWN = 20
_UNREACHED_SHOWN = 30


@dataclass(frozen=True)
class Failure:
    name: str
    line: int | None  # In the rule file. None for a case from a table.
    faults: tuple[str, ...]
    row: dict[str, Value | None]  # The inputs that the test gives.
    explanation: Explanation = field(repr=False)

    def __str__(self) -> str:
        where = "" if self.line is None else f" (line {self.line})"
        lines = [f"FAILED {spell_text(self.name)}{where}: {'; '.join(self.faults)}."]
        lines.append(f"  given {spell_row(self.row) or 'nothing'}")
        if lets := {each.name: each.value for each in self.explanation.lets}:
            lines.append(f"  so {spell_row(lets)}")
        return "\n".join([*lines, *self.explanation.path_lines()])


@dataclass(frozen=True, repr=False)
class TestResult:
    __test__ = False  # Keeps pytest from collecting it.

    tests: int
    failures: list[Failure]
    unreached: list[str]  # The rules that no test reaches. They do not make the run fail.

    @property
    def ok(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok

    @property
    def summary(self) -> str:
        if self.failures:
            return f"FAILED: {len(self.failures):,} of {counted(self.tests, 'test')}."
        return f"OK: {counted(self.tests, 'test')} passed."

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}

    def __str__(self) -> str:
        parts = [str(each) for each in self.failures[:_FAILURES_SHOWN]]
        if (more := len(self.failures) - len(parts)) > 0:
            parts.append(f"… and {counted(more, 'more failure')} (--json lists all).")
        last = [self.summary]
        if shown := self.unreached[:_UNREACHED_SHOWN]:
            last.insert(0, f"No test reaches {listed(shown, len(shown) < len(self.unreached))}.")
        return "\n\n".join([*parts, "\n".join(last)])

    __repr__ = __str__


def run_tests(
    rules: RunnableModel, cases: Any = None, *, reading: ReadOptions | None = None
) -> TestResult:
    """Run the file's own tests, and then `cases`: a frame, a list of rows, or a table's path.

    A table has a column for each input that it gives, and the expected decision in a column named
    as the target, or `prediction`. Columns named as outputs, and `rule`, are checked too.
    """
    require_rules("run_tests", rules)
    model = numbered(rules.ir)
    tests = list(model.cases)
    if cases is not None:
        from rulecraft.analysis.case_tables import cases_in, read_cases  # Only tables need NumPy.

        is_path = isinstance(cases, str | os.PathLike)
        tests += cases_in(
            read_cases(cases, model, reading or ReadOptions()) if is_path else cases, model
        )
    if not tests:
        raise ParameterError(
            "There is no test to run. Give a table of cases, or add lines to the rules such as "
            'test "no income": income = 0 gives "review".'
        )
    blank: dict[str, Value | None] = dict.fromkeys(column.name for column in model.inputs)
    failures, reached = [], set[str | None]()
    for case in tests:
        row = blank | dict(case.given)
        decision = decide(model, row)
        reached.update(_rules_reached(model, row, decision))
        if faults := tuple(_faults(case, decision)):
            explanation = with_path(Explanation(model.target.name, decision.value, {}, row), model)
            line = case.span.line or None
            failures.append(Failure(case.name, line, faults, dict(case.given), explanation))
    return TestResult(len(tests), failures, [n for n in _rule_names(model) if n not in reached])


def _faults(case: Case, decision: Decision) -> Iterator[str]:
    by = "" if decision.rule is None else f" by {decision.rule}"
    if not _is_same(case.decision, decision.value):
        yield f"expected {spell_decision(case.decision)}, got {spell_decision(decision.value)}{by}"
    elif case.rule is not None and not f"{decision.rule}.".startswith(f"{case.rule}."):
        yield f"expected rule {case.rule}, got {decision.rule or 'none'}"
    for name, expected in case.outputs:
        if not _is_same(expected, found := decision.outputs[name]):
            yield f"expected {spell_cell(name, expected)}, got {spell_cell(name, found)}"


def _is_same(expected: object, found: object) -> bool:
    if isinstance(expected, float) and isinstance(found, float):
        return math.isclose(expected, found, rel_tol=_RELATIVE_TOLERANCE)
    return expected == found


def _rule_names(model: Model) -> list[str]:
    if isinstance(model.body, Ensemble):
        return [line.name for line in point_lines(model.body)] if model.body.is_scorecard else []
    return [rule.name for rule in rules_of(model) if rule.name]


def _rules_reached(
    model: Model, row: dict[str, Value | None], decision: Decision
) -> list[str | None]:
    """The rule that decides, or those of a scorecard that add their points."""
    if not (isinstance(model.body, Ensemble) and model.body.is_scorecard):
        return [decision.rule]
    values, lines = with_values(model, row), point_lines(model.body)
    return [line.name for line in lines if line.condition is None or holds(line.condition, values)]
