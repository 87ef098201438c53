"""One self-contained HTML page on which a model can be signed off."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from rulecraft.analysis.check import CheckResult, check
from rulecraft.analysis.diff import DiffResult, diff
from rulecraft.analysis.places import sources_of
from rulecraft.emit import wording
from rulecraft.emit.templating import render
from rulecraft.evidence.metrics import ClassMetrics, Metrics, measure
from rulecraft.evidence.tally import true_values
from rulecraft.ir import Ensemble
from rulecraft.ir.walk import tested_inputs
from rulecraft.presentation.listing import rule_rows
from rulecraft.presentation.palette import class_colours
from rulecraft.presentation.plot import plot
from rulecraft.presentation.report.importance import Importances, importances
from rulecraft.runtime.arguments import require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted, spell_count
from rulecraft.support.files import PathLike, write_bytes
from rulecraft.verification import DEFAULT_ENGINES, Verification, verify

_LEAVES_ON_SCREEN = 60
# What fits on one sheet at a size that can be read.
_LEAVES_ON_PAPER, _DEPTH_ON_PAPER = 20, 5


@dataclass(frozen=True, repr=False)
class Report:
    """The results behind the page. `html` is the page itself."""

    rules: RunnableModel
    title: str
    check: CheckResult
    verification: Verification
    importances: Importances
    metrics: Metrics | None
    against: RunnableModel | None
    diff: DiffResult | None

    @property
    def ok(self) -> bool:
        """Whether `check` and `verify` pass. A difference from the old version is expected."""
        return self.check.ok and self.verification.ok

    @property
    def html(self) -> str:
        model = self.rules.ir
        sources = sources_of(model)
        on_paper = plot(self.rules, max_leaves=_LEAVES_ON_PAPER, max_depth=_DEPTH_ON_PAPER)
        is_ensemble = isinstance(model.body, Ensemble)
        on_screen = on_paper if is_ensemble else plot(self.rules, max_leaves=_LEAVES_ON_SCREEN)
        return render(
            "report/page.html.j2",
            report=self,
            model=model,
            version=version("rulecraft"),
            used=[(source.file, RunnableModel(source.model)) for source in sources[1:]],
            ensembles=[source for source in sources if isinstance(source.model.body, Ensemble)],
            rows=list(rule_rows(self.rules, leaves=False)),
            tallies={each.rule: each for each in self.check.rules},
            tested={column.name for column in tested_inputs(model)},
            has_labels=isinstance(self.metrics, ClassMetrics),
            on_screen=on_screen,
            on_paper=on_paper,
            colours=class_colours(self.rules.classes),
            words=wording,
            counted=counted,
            spell_count=spell_count,
        )

    def save(self, path: PathLike) -> None:
        write_bytes(path, self.html.encode())

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "hash": self.rules.hash,
            "check": self.check.to_dict(),
            "verify": self.verification.to_dict(),
            "importances": self.importances.shares,
            "metrics": self.metrics and self.metrics.to_dict(),
            "diff": self.diff and self.diff.to_dict(),
        }

    def __str__(self) -> str:
        agreement = "Every target agrees." if self.verification.ok else "FAILED."
        lines = [
            f"SHA-256: {self.rules.hash}",
            f"Check: {self.check.summary}",
            f"Verify: {agreement}",
        ]
        return "\n".join([*lines, f"Diff: {self.diff.summary}"] if self.diff else lines)

    __repr__ = __str__


def report(
    rules: RunnableModel,
    path: PathLike | None = None,
    *,
    data: Any = None,
    y: Any = None,
    against: RunnableModel | None = None,
    title: str | None = None,
    engines: Any = DEFAULT_ENGINES,
    budget: int | None = None,
) -> Report:
    """Check, verify and measure the rules, and write the page if given a path.

    `data` and `y` are as for `check`, and `against` is the old version for `diff`.
    """
    require_rules("report", rules, *([] if against is None else [against]))
    checked = check(rules, data, y, budget=budget)
    truth = None if data is None else true_values(rules.ir.target, data, y)
    is_labelled = truth is not None and any(v is not None and v == v for v in truth.tolist())
    result = Report(
        rules,
        f"Audit of the rules for {rules.ir.target.name}" if title is None else title,
        checked,
        verify(rules, data=data, engines=engines),
        importances(rules, data),
        measure(truth, rules.predict(data), rules.classes)
        if truth is not None and is_labelled
        else None,
        against,
        None if against is None else diff(against, rules, data, budget=budget),
    )
    if path is not None:
        result.save(path)
    return result
