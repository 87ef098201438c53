"""The results that a report gathers, and the verdict on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple

from rulecraft.analysis.check import CheckResult
from rulecraft.analysis.diff import DiffResult
from rulecraft.analysis.testing import TestResult
from rulecraft.emit.wording import plain_text
from rulecraft.evidence.measuring import single_decision
from rulecraft.evidence.recorded import has_probabilities
from rulecraft.evidence.results import ClassEvaluation, Evaluation, Skill
from rulecraft.evidence.segments import named_rules
from rulecraft.ir import Block, Calculation, Outcome
from rulecraft.presentation.report.importance import Importances
from rulecraft.presentation.report.measures import Measured
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.verification import Verification

Tone = Literal["good", "open", "bad"]
SKILL_TONES: dict[str, Tone] = {"better": "good", "unclear": "open", "no better": "bad"}


class Remark(NamedTuple):
    tone: Tone
    text: str
    anchor: str  # The section of the page that has the details.


@dataclass(frozen=True, repr=False)
class Findings:
    rules: RunnableModel
    title: str
    made_on: date
    measured: Measured | None
    check: CheckResult
    verification: Verification
    tests: TestResult | None
    importances: Importances
    against: RunnableModel | None
    diff: DiffResult | None

    @property
    def metrics(self) -> Evaluation | None:
        return None if self.measured is None else self.measured.metrics

    @cached_property
    def skill(self) -> Skill | None:
        """None if nothing shows whether the rules beat a constant. That they are one can show
        without outcomes, and even without data."""
        if self.metrics is not None:
            return self.metrics.skill
        if self.measured is not None and self.measured.decisions and self.measured.rows > 1:
            return single_decision(self.measured.decisions)
        if isinstance(self.rules.ir.body, Block) and not self.rules.ir.outputs:
            outcomes = [rule.then for _, rule in named_rules(self.rules.ir)]
            values = {o.value if isinstance(o, Outcome | Calculation) else None for o in outcomes}
            if len(values) == 1 and isinstance(value := values.pop(), str | int | float):
                return Skill("no better", f"every rule gives {plain_text(value)}.")
        return None

    @property
    def beats_constant(self) -> bool:
        """As far as is known."""
        return self.skill is None or self.skill.verdict == "better"

    @property
    def has_poor_probabilities(self) -> bool:
        """Rules can rank well and still be too sure of themselves, as an overgrown tree is."""
        metrics = self.metrics
        if not isinstance(metrics, ClassEvaluation) or not has_probabilities(self.rules.ir):
            return False
        return metrics.brier > metrics.constant["brier"]

    @property
    def ok(self) -> bool:
        """Whether all that was tried passed. A difference from the old version is expected."""
        results = (self.metrics, self.check, self.verification, self.tests)
        return self.beats_constant and all(each.ok for each in results if each is not None)

    @property
    def remarks(self) -> list[Remark]:
        """What a reader must know before signing, the gravest first."""
        return sorted(self._remarks(), key=lambda each: ("bad", "open", "good").index(each.tone))

    def _remarks(self) -> Iterator[Remark]:
        if self.skill is not None:
            yield Remark(SKILL_TONES[self.skill.verdict], str(self.skill), "performance")
        if self.metrics is None or self.measured is None:
            text = "Performance was not measured. That needs data with known outcomes."
            yield Remark("open", text, "performance")
        else:
            if self.has_poor_probabilities:
                text = "The probabilities are further from the truth than a constant's."
                yield Remark("open", text, "performance")
            if self.measured.is_training:
                text = "These are the rows that were learned from, so expect less on new ones."
                yield Remark("open", text, "purpose")
            elif self.measured.may_overlap:
                text = "By its size, this table may include the rows that were learned from."
                yield Remark("open", text, "purpose")
            for each in self.metrics.requirements:
                yield Remark("good" if each.is_met else "bad", str(each), "performance")
        if not self.check.ok:
            tone: Tone = "bad" if self.check.findings else "open"
            yield Remark(tone, f"Check: {self.check.summary}", "check")
        if not self.verification.ok:
            yield Remark("bad", "Not every target gives the same answers.", "verify")
        if self.tests is not None and not self.tests.ok:
            yield Remark("bad", f"Tests: {self.tests.summary}", "tests")
