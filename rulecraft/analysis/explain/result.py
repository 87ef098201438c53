"""Why a row got its decision, as data and as text."""

from dataclasses import asdict, dataclass, field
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
    points: tuple[float, ...] = ()  # What a scorecard's rule adds to each score, if it holds.


@dataclass(frozen=True)
class Worked:
    """A let, with its value for the row."""

    name: str
    expression: str
    value: Value | None
    file: str | None


@dataclass(frozen=True)
class Edit:
    input: str
    old: Value | None
    new: Value | None
    condition: str  # What the new value has to satisfy. Empty if that is a test on a derived value.

    def __str__(self) -> str:
        old, new = ("missing" if v is None else spell_value(v) for v in (self.old, self.new))
        text = f"{spell_name(self.input)} from {old} to {new}"
        is_only_value = self.condition in ("", spell_cell(self.input, self.new))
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
    outputs: dict[str, Value | None] = field(default_factory=dict)
    reasons: tuple[str, ...] = ()
    lets: tuple[Worked, ...] = ()
    # Where a scorecard decided: each of its rules, and its scores before and after them.
    points: tuple[Step, ...] = ()
    start: tuple[float, ...] = ()
    scores: tuple[float, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        parts = [
            self._verdict(),
            self._let_lines(),
            self.path_lines(),
            self._contribution_lines(),
            self._change(),
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    __repr__ = __str__

    def _verdict(self) -> list[str]:
        if self.decision is None and self.rule is not None:
            return [f"No decision: {self.rule} takes this row, but what it computes is missing."]
        if self.decision is None:
            return ["No decision: no line takes this row."]
        lines = [f"Decision: {spell_name(self.target)} = {spell_decision(self.decision)}"]
        if self.rule is not None and self.line is not None:
            lines.append(f"Rule: {self.rule} ({spell_line(self.line, self.file)})")
        if self.because is not None:
            lines.append(f"Because: {self.because}")
        if self.outputs:
            lines.append(f"Outputs: {spell_row(self.outputs)}")
        if self.because is None and self.reasons:
            lines += [f"Reason {at}: {text}" for at, text in enumerate(self.reasons, 1)]
        if self.probabilities:
            lines.append(f"Probabilities: {spell_shares(self.probabilities)}")
        if self.support is not None:
            by_label = f" {spell_counts(self.counts)}" if self.counts else ""
            lines.append(f"Evidence: {counted(self.support, 'row')}{by_label}")
        return lines

    def _let_lines(self) -> list[str]:
        rows = [
            [spell_cell(each.name, each.value), f"from {each.expression}"] for each in self.lets
        ]
        return text_table(rows, "<<") if rows else []

    def path_lines(self) -> list[str]:
        """The conditions that the row met, and the points that it got."""
        return [*self._step_lines(), *self._point_lines()]

    def _point_lines(self) -> list[str]:
        def spelled(points: tuple[float, ...], sign: str = "") -> str:
            return ", ".join(f"{each:{sign}.15g}" for each in points)

        rows = [
            [
                step.rule or "",
                spelled(step.points, "+") if step.holds else "",
                step.condition,
                spell_row(step.values),
            ]
            for step in self.points
        ]
        heading, first = (
            ["", "Points", "Condition", "This row"],
            ["start", spelled(self.start), "", ""],
        )
        last = ["score", spelled(self.scores), "", ""]
        return text_table([heading, first, *rows, last], "<><<") if rows else []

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
        parts, values = self.contributions, self.row | {each.name: each.value for each in self.lets}
        rows = [
            [spell_cell(name, values[name]) if name in values else spell_name(name), f"{part:+.6f}"]
            for name, part in parts.inputs.items()
        ]
        table = [["(average)", f"{parts.base:.6f}"], *rows, ["(score)", f"{parts.score:.6f}"]]
        which = "" if parts.label is None else f" for {spell_value(parts.label)}"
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
