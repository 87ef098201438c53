"""What `check` found, as data and as text."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from rulecraft.emit.wording import spell_example, spell_line, text_table
from rulecraft.ir import Value
from rulecraft.support.counting import counted

_NOTES_SHOWN = 40


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    rule: str | None = None
    line: int | None = None
    file: str | None = None  # The `use` path, for a line of a used model.
    example: dict[str, Value | None] | None = None  # It has every input.
    relevant: tuple[str, ...] = ()  # The inputs of the example that matter.
    condition: str | None = None  # A gap's region, or the condition at fault.
    others: tuple[str, ...] = ()  # Earlier rules that take this one's rows.
    unusual: bool = False  # Whether a gap needs a missing, unseen or infinite value.
    derived: dict[str, Value | None] = field(default_factory=dict)  # The example's lets.
    raised: dict[str, Value | None] | None = None  # The second of two rows that break an order.

    @property
    def place(self) -> str:
        return "" if self.line is None else spell_line(self.line, self.file)

    @property
    def short_example(self) -> str:
        return spell_example(self.example, self.relevant, self.derived)

    def __str__(self) -> str:
        text = ": ".join(filter(None, [self.place, self.kind, self.message]))
        return f"{text}\n  for example: {self.short_example}" if self.short_example else text


@dataclass(frozen=True)
class RuleTally:
    """`counts` (in the order of the classes), `accuracy` and `rmse` need true labels."""

    rule: str | None
    rows: int
    counts: tuple[int, ...] | None = None
    accuracy: float | None = None
    rmse: float | None = None

    @property
    def quality(self) -> str:
        """The accuracy or the error, as it is printed."""
        if self.accuracy is not None:
            return f"{self.accuracy:.1%}"
        return "" if self.rmse is None else f"{self.rmse:,.5g}"


@dataclass(frozen=True, repr=False)
class CheckResult:
    findings: list[Finding]
    information: list[Finding]
    undecided: list[Finding]  # Questions that the budget did not reach the end of.
    budget: int
    rows: int | None = None  # This and the next three come from data.
    rows_without_decision: int = 0
    accuracy: float | None = None
    rules: tuple[RuleTally, ...] = ()
    proven: list[str] = field(default_factory=list)  # What was asked for and holds, as sentences.

    @property
    def ok(self) -> bool:
        """Whether every question was settled, and none of them badly."""
        return not self.findings and not self.undecided

    @property
    def summary(self) -> str:
        if self.ok:
            return "No findings: every row gets a decision, and every rule decides some row."
        found = f"{counted(len(self.findings), 'finding')}." if self.findings else ""
        if not self.undecided:
            return found
        undecided = f"{found} {counted(len(self.undecided), 'question')} undecided".lstrip()
        if all(each.kind == "unsettled" for each in self.undecided):
            return f"{undecided}: the arithmetic gave neither a proof nor a row."
        return (
            f"{undecided} within the budget of {self.budget:,} steps. "
            "Raise it with budget (--budget)."
        )

    @property
    def sections(self) -> dict[str, list[Finding]]:
        """The findings and notes under their headings."""
        sections = {
            "Findings": [each for each in self.findings if not each.unusual],
            "Gaps that need a missing or unseen value": [f for f in self.findings if f.unusual],
            "Undecided": self.undecided,
            "Information": self.information,
        }
        return {title: listed for title, listed in sections.items() if listed}

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}

    def __str__(self) -> str:
        lines = self._data_lines()
        for title, listed in self.sections.items():
            is_note = listed is self.information or listed is self.undecided
            shown = listed[:_NOTES_SHOWN] if is_note else listed
            lines += [title, *(f"  {text}" for each in shown for text in str(each).split("\n"))]
            if len(shown) < len(listed):
                lines.append(f"  … and {len(listed) - len(shown):,} more (--json lists all).")
            lines.append("")
        if self.proven:
            lines += ["Proven", *(f"  {claim}" for claim in self.proven), ""]
        return "\n".join([*lines, self.summary])

    __repr__ = __str__

    def _data_lines(self) -> list[str]:
        if self.rows is None:
            return []
        title = f"Data: {counted(self.rows, 'row')}"
        if self.rows_without_decision:
            title += f", {self.rows_without_decision:,} with no decision"
        if self.accuracy is not None:
            title += f", accuracy {self.accuracy:.1%}"
        measure = ""
        if any(each.accuracy is not None or each.rmse is not None for each in self.rules):
            measure = "RMSE" if self.accuracy is None else "Accuracy"
        table = [[each.rule or "", f"{each.rows:,}", each.quality] for each in self.rules]
        rows = text_table([["Rule", "Rows", measure], *table], "<>>") if table else []
        return [title, *rows, ""]
