"""One self-contained HTML page on which a model can be signed off.

`report` gathers the results, `findings` holds and judges them, and `page` lays them out.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from rulecraft.analysis.check import check
from rulecraft.analysis.diff import diff
from rulecraft.analysis.testing import run_tests
from rulecraft.errors import ParameterError
from rulecraft.evidence.batches import Batch
from rulecraft.evidence.evaluation import check_requirements
from rulecraft.evidence.sources import RemoteTable
from rulecraft.ir import Label
from rulecraft.presentation.report.findings import Findings
from rulecraft.presentation.report.importance import importances
from rulecraft.presentation.report.measures import measure_data
from rulecraft.presentation.report.page import page_html
from rulecraft.runtime.arguments import require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.files import PathLike, write_bytes
from rulecraft.verification import DEFAULT_ENGINES, verify

# Of a remote table, this many rows are fetched to verify on and to shuffle.
_SAMPLE_ROWS = 5_000


@dataclass(frozen=True, repr=False)
class Report(Findings):
    """The results behind the page. `html` is the page itself."""

    @property
    def html(self) -> str:
        return page_html(self)

    def save(self, path: PathLike) -> None:
        write_bytes(path, self.html.encode())

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "hash": self.rules.hash,
            "made_on": self.made_on.isoformat(),
            "skill": self.skill and asdict(self.skill),
            "check": self.check.to_dict(),
            "verify": self.verification.to_dict(),
            "tests": None if self.tests is None else self.tests.to_dict(),
            "importances": self.importances.shares,
            "metrics": self.metrics and self.metrics.to_dict(),
            "diff": None if self.diff is None else self.diff.to_dict(),
        }

    def __str__(self) -> str:
        lines = [f"SHA-256: {self.rules.hash}"]
        if self.skill:
            lines.append(str(self.skill))
        if self.metrics:
            lines += map(str, self.metrics.requirements)
        lines.append(f"Check: {self.check.summary}")
        lines.append(f"Verify: {'Every target agrees.' if self.verification.ok else 'FAILED.'}")
        if self.tests is not None:
            lines.append(f"Tests: {self.tests.summary}")
        if self.diff is not None:
            lines.append(f"Diff: {self.diff.summary}")
        return "\n".join(lines)

    __repr__ = __str__


def report(
    rules: RunnableModel,
    path: PathLike | None = None,
    *,
    data: Any = None,
    y: Any = None,
    against: RunnableModel | None = None,
    title: str | None = None,
    data_name: str | None = None,
    positive: Label | None = None,
    sample_weight: Any = None,
    group: Any = None,
    require: Mapping[str, float] | None = None,
    engines: Any = DEFAULT_ENGINES,
    budget: int | None = None,
) -> Report:
    """Measure, check and verify the rules, and write the page if given a path.

    `y`, `positive`, `sample_weight`, `group` and `require` are as for `evaluate`. `data_name` is
    what the page calls the data, and `against` is the old version for `diff`.
    """
    require_rules("report", rules, *([] if against is None else [against]))
    check_requirements(require)
    for name, given in (("y", y), ("sample_weight", sample_weight), ("group", group)):
        if data is None and given is not None:
            raise ParameterError(f"{name} needs data.")
    rows = Batch(data, y, sample_weight, group)
    measured = None if data is None else measure_data(rules, rows, data_name, positive, require)
    metrics = measured and measured.metrics
    if require and metrics is None:
        raise ParameterError("A required figure needs data with true labels to be measured on.")
    subject = metrics.subject if metrics else None
    outcomes = (
        {"y": measured.outcomes, "positive": subject} if measured and subject is not None else {}
    )
    sample = data.sample_for(rules, _SAMPLE_ROWS) if isinstance(data, RemoteTable) else data
    result = Report(
        rules=rules,
        title=f"The rules for {rules.ir.target.name}" if title is None else title,
        made_on=date.today(),
        measured=measured,
        check=check(rules, data, measured and measured.true_labels, budget=budget),
        verification=verify(rules, data=sample, engines=engines),
        tests=run_tests(rules) if rules.ir.cases else None,
        importances=importances(rules, sample),
        against=against,
        diff=None if against is None else diff(against, rules, data, budget=budget, **outcomes),
    )
    if path is not None:
        result.save(path)
    return result
