"""Why a row got its decision, as data and as text."""

from dataclasses import asdict, astuple, dataclass
from typing import Any

from rulecraft.emit.wording import (
    listed,
    spell_cell,
    spell_counts,
    spell_decision,
    spell_line,
    spell_row,
    spell_shares,
    text_table,
)
from rulecraft.ir import Label, Value
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.support.counting import counted

_PASSED_SHOWN = 20


@dataclass(frozen=True)
class Step:
    """A condition that the row met on its way, with the row's own values."""

    condition: str
    holds: bool
    values: dict[str, Value | None]
    line: int
    file: str | None
    rule: str | None


@dataclass(frozen=True)
class Edit:
    input: str
    old: Value | None
    new: Value | None
    condition: str  # What the new value has to satisfy.

    def __str__(self) -> str:
        old, new = ("missing" if v is None else spell_value(v) for v in (self.old, self.new))
        text = f"{spell_name(self.input)} from {old} to {new}"
        is_only_value = self.condition == spell_cell(self.input, self.new)
        return text if is_only_value else f"{text} ({self.condition})"


@dataclass(frozen=True)
class Alternative:
    """A changed row that gets another decision."""

    edits: tuple[Edit, ...]
    row: dict[str, Value | None]
    decision: Label | float | None
    rule: str | None

    def __str__(self) -> str:
        by = "" if self.rule is None else f" by {self.rule}"
        edits = listed([str(edit) for edit in self.edits])
        return f"{edits} gives {spell_decision(self.decision)}{by}."


@dataclass(frozen=True)
class Contributions:
    """`base` and the values of `inputs` add up to `score`, which is the raw score for `label`."""

    label: Label | None
    base: float
    inputs: dict[str, float]  # The largest first.
    score: float


@dataclass(frozen=True, repr=False)
class Explanation:
    target: str
    decision: Label | float | None
    probabilities: dict[Label, float]
    row: dict[str, Value | None]  # The inputs that the rules test.
    rule: str | None = None
    line: int | None = None
    file: str | None = None
    because: str | None = None
    counts: dict[Label, float] | None = None
    support: float | None = None
    steps: tuple[Step, ...] = ()
    contributions: Contributions | None = None  # Where an ensemble decided.
    change: Alternative | None = None
    # Whether `change` is proven to be the smallest, or if it is None, that there is none.
    change_is_proven: bool = False

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        parts = [self._verdict(), self._step_lines(), self._contribution_lines(), self._change()]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    __repr__ = __str__

    def _verdict(self) -> list[str]:
        if self.decision is None:
            return ["No decision: no line takes this row."]
        lines = [f"Decision: {spell_name(self.target)} = {spell_decision(self.decision)}"]
        if self.rule is not None and self.line is not None:
            lines.append(f"Rule: {self.rule} ({spell_line(self.line, self.file)})")
        if self.because is not None:
            lines.append(f"Because: {self.because}")
        if self.probabilities:
            lines.append(f"Probabilities: {spell_shares(self.probabilities)}")
        if self.support is not None:
            by_label = f" {spell_counts(self.counts)}" if self.counts else ""
            lines.append(f"Evidence: {counted(self.support, 'row')}{by_label}")
        return lines

    def _step_lines(self) -> list[str]:
        passed = [step for step in self.steps if not step.holds]
        hidden = set(map(id, passed[:-_PASSED_SHOWN]))
        rows = [
            [
                spell_line(step.line, step.file),
                "yes" if step.holds else "no",
                step.condition,
                spell_row(step.values),
            ]
            for step in self.steps
            if id(step) not in hidden
        ]
        lines = text_table([["", "Holds", "Condition", "This row"], *rows], "<<<<") if rows else []
        if hidden:
            lines.append(
                f"  … and {counted(len(hidden), 'earlier line')} that the row does not take."
            )
        return lines

    def _contribution_lines(self) -> list[str]:
        if self.contributions is None:
            return []
        label, base, inputs, score = astuple(self.contributions)
        rows = [[spell_cell(name, self.row[name]), f"{part:+.6f}"] for name, part in inputs.items()]
        table = [["(average)", f"{base:.6f}"], *rows, ["(score)", f"{score:.6f}"]]
        which = "" if label is None else f" for {spell_value(label)}"
        return [f"Contributions to the raw score{which}:", *text_table(table, "<>")]

    def _change(self) -> list[str]:
        if self.change is not None:
            title = (
                "Smallest change" if self.change_is_proven else "A change (smaller ones may exist)"
            )
            return [f"{title}: {self.change}"]
        if self.change_is_proven:
            return ["No change to the row would alter the decision."]
        return [] if self.contributions else ["No change that alters the decision was found."]
