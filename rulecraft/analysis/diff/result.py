"""What `diff` found, as data and as text."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rulecraft.emit.wording import (
    listed,
    spell_decision,
    spell_example,
    spell_line,
    spell_shares,
    text_table,
)
from rulecraft.ir import Label, Value
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.support.counting import counted

_EXCLUSIONS_SHOWN = 3
_TRANSITIONS_SHOWN = 20
_PROBABILITY_CHANGES_SHOWN = 5
_RENAMES_SHOWN = 10


@dataclass(frozen=True)
class Side:
    """What one version says in a region. `rule` is None for a gap and for a bare ensemble."""

    value: Label | float | None
    probabilities: dict[Label, float]
    rule: str | None
    line: int | None
    file: str | None
    by_ensemble: bool
    outputs: dict[str, Value | None] = field(default_factory=dict)  # These two are the example's.
    reasons: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        if self.rule is None or self.line is None:
            return "the ensemble" if self.by_ensemble else "no rule"
        return f"{self.rule} ({spell_line(self.line, self.file)})"


@dataclass(frozen=True)
class Change:
    """The rows that one old rule and one new rule share, where the two disagree."""

    old: Side
    new: Side
    where: tuple[str, ...]  # Conditions that all hold,
    unless: tuple[str, ...]  # and conditions that all fail.
    example: dict[str, Value | None] | None  # None where only rows of the data show the change.
    relevant: tuple[str, ...]
    rows: int | None = None  # Of the data.
    kind: str = "decision"  # Or what changes while it stays: "probabilities", "outputs", "reasons".
    # Whether every row of the region changes. Where a result is computed, only some may.
    exact: bool = True
    derived: dict[str, Value | None] = field(default_factory=dict)  # The example's lets.

    @property
    def condition(self) -> str | None:
        """The region in the rule language, or None if it holds every row."""
        return " and ".join([*self.where, *(f"not ({each})" for each in self.unless)]) or None

    @property
    def clauses(self) -> list[tuple[str, str]]:
        """The region as a word and a condition on each line, cut short after a few exclusions."""
        clauses = [("and" if at else "where", each) for at, each in enumerate(self.where)]
        clauses += [("unless", each) for each in self.unless[:_EXCLUSIONS_SHOWN]]
        if (more := len(self.unless) - _EXCLUSIONS_SHOWN) > 0:
            clauses.append(("unless", f"… {counted(more, 'more condition')}"))
        if not self.exact:
            return [("for", "some rows"), *clauses]
        return clauses if self.where else [("for", "all rows"), *clauses]

    @property
    def heading(self) -> str:
        old, new = self.old, self.new
        if self.kind == "outputs":
            values = (
                (n, old.outputs.get(n), new.outputs.get(n)) for n in old.outputs | new.outputs
            )
            text = ", ".join(
                f"{spell_name(name)} {_spell_output(was)} -> {_spell_output(now)}"
                for name, was, now in values
                if _spell_output(was) != _spell_output(now)
            )
        elif self.kind == "reasons":
            text = " -> ".join(
                ", ".join(map(spell_value, s.reasons)) or "no reason" for s in (old, new)
            )
        elif self.kind == "probabilities":
            text = f"{spell_shares(old.probabilities)} -> {spell_shares(new.probabilities)}"
        else:
            text = f"{spell_decision(old.value)} -> {spell_decision(new.value)}"
        return text if self.exact else f"such as {text}"

    @property
    def short_example(self) -> str:
        return spell_example(self.example, self.relevant, self.derived)

    def to_dict(self) -> dict[str, Any]:
        return {"condition": self.condition, **asdict(self)}

    def __str__(self) -> str:
        lines = [self.heading + ("" if self.rows is None else f", {counted(self.rows, 'row')}")]
        lines += [f"{word:>6} {condition}" for word, condition in self.clauses]
        lines += [f"was {self.old.source}, now {self.new.source}"]
        lines += [f"for example: {self.short_example}"] if self.short_example else []
        return "\n  ".join(lines)


def _spell_output(value: Value | None) -> str:
    return "missing" if value is None else spell_value(value)


@dataclass(frozen=True)
class Rename:
    old: str
    new: str


@dataclass(frozen=True)
class Transition:
    old: Label | float | None
    new: Label | float | None
    rows: int


@dataclass(frozen=True)
class Swap(Transition):
    """The rows with one old and one new decision, and how many had the positive outcome."""

    labelled: int  # The rows whose outcome is known. With none, the rest is None.
    positives: int
    rate: float | None
    low: float | None  # The rate's 95% interval.
    high: float | None


@dataclass(frozen=True, repr=False)
class DiffResult:
    # True is a proof that every row gets the same decision. None: neither proven nor refuted.
    equivalent: bool | None
    same_probabilities: bool | None
    changes: list[Change]
    probability_changes: list[Change]  # Regions that keep their decision.
    complete: bool  # Whether `changes` is proven to hold every row whose decision changes.
    notes: list[str] = field(default_factory=list)
    boundary_rows: int = 0  # Rows built from the rules, where an ensemble left no proof.
    # These two, and their regions, speak of the rows that keep their decision.
    same_outputs: bool | None = True
    same_reasons: bool | None = True
    output_changes: list[Change] = field(default_factory=list)
    reason_changes: list[Change] = field(default_factory=list)
    renamed: list[Rename] = field(default_factory=list)
    rows: int | None = None  # This and what follows come from data.
    changed_rows: int | None = None
    probability_rows: int | None = None  # Rows that keep their decision, but not its probability,
    output_rows: int | None = None  # its outputs,
    reason_rows: int | None = None  # or its reasons.
    transitions: list[Transition] = field(default_factory=list)
    changed_positions: list[int] = field(default_factory=list)  # Counting from 0.
    positive: Label | None = None  # The outcome whose rate the swaps give.
    swaps: list[Swap] = field(default_factory=list)  # Those that change come first.

    @property
    def ok(self) -> bool:
        """Whether every row is proven to keep its decision, its outputs and its reasons."""
        return bool(self.equivalent and self.same_outputs and self.same_reasons)

    @property
    def summary(self) -> str:
        if self.equivalent is False:
            if not any(change.exact for change in self.changes):
                return "Different: some decisions change."
            regions = counted(len(self.changes), "region")
            return (
                f"Different: decisions change in {'' if self.complete else 'at least '}{regions}."
            )
        others = {"outputs": self.same_outputs, "reasons": self.same_reasons}
        if changed := " and ".join(what for what, same in others.items() if same is False):
            if self.equivalent:
                return (
                    f"Different: every row gets the same decision (proven), but {changed} change."
                )
            return f"Different: {changed} change. Whether decisions do is undecided."
        if self.equivalent is None:
            return "Undecided: no difference was found, but this is no proof."
        if unknown := " or ".join(what for what, same in others.items() if same is None):
            return (
                f"Undecided: every row gets the same decision (proven), but {unknown} may change."
            )
        proven = "The rules are equivalent (proven): every row gets the same decision"
        if self.same_probabilities is None:
            return f"{proven}. Whether probabilities differ is undecided."
        return f"{proven}." if self.same_probabilities else f"{proven}, but probabilities differ."

    @property
    def data_summary(self) -> str:
        if self.rows is None or self.changed_rows is None:
            return ""
        share = self.changed_rows / max(self.rows, 1)
        text = f"The decision changes for {self.changed_rows:,} of {self.rows:,} rows ({share:.1%})"
        if self.probability_rows:
            text += f", and only the probabilities for {self.probability_rows:,}"
        for what, rows in (("outputs", self.output_rows), ("reasons", self.reason_rows)):
            if rows:
                text += f". Of the others, the {what} change for {rows:,}"
        return text + "."

    def to_dict(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(plain, value))
            if isinstance(value, Change):
                return value.to_dict()
            return asdict(value) if isinstance(value, Rename | Transition) else value

        fields = {name: value for name, value in vars(self).items() if name != "changed_positions"}
        return {"ok": self.ok} | {name: plain(value) for name, value in fields.items()}

    def __str__(self) -> str:
        parts = [str(change) for change in self.changes]
        for what, changes, most in (
            ("outputs", self.output_changes, None),
            ("reasons", self.reason_changes, None),
            ("probabilities", self.probability_changes, _PROBABILITY_CHANGES_SHOWN),
        ):
            if shown := changes[:most]:
                some = ", for example" if len(shown) < len(changes) else ""
                parts += [f"Same decision, other {what}{some}:", *map(str, shown)]
        if self.rows is not None:
            parts.append("\n".join([self.data_summary, *self._table_lines()]))
        return "\n\n".join([*parts, "\n".join([*self._rename_lines(), *self.notes, self.summary])])

    __repr__ = __str__

    def _rename_lines(self) -> list[str]:
        shown = [f"{each.old} is now {each.new}" for each in self.renamed[:_RENAMES_SHOWN]]
        more = len(shown) < len(self.renamed)
        return [f"Rules renamed: {listed(shown, more)}."] if shown else []

    def _table_lines(self) -> list[str]:
        pairs = self.swaps or self.transitions
        heading = ["Old", "New", "Rows"]
        rows = [
            [spell_decision(each.old), spell_decision(each.new), f"{each.rows:,}"]
            for each in pairs[:_TRANSITIONS_SHOWN]
        ]
        if self.swaps:
            heading += [f"Rate of {spell_decision(self.positive)}", "95% interval"]
            for row, swap in zip(rows, self.swaps, strict=False):
                known = (
                    [f"{swap.rate:.1%}", f"{swap.low:.1%} to {swap.high:.1%}"]
                    if swap.labelled
                    else None
                )
                row += known or ["unknown", ""]
        lines = text_table([heading, *rows], "<<>>>") if rows else []
        more = len(pairs) - len(rows)
        return [*lines, f"  … and {counted(more, 'more pair')}"] if more else lines
