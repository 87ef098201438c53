"""What `diff` found, as data and as text."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rulecraft.emit.wording import spell_decision, spell_line, spell_row, spell_shares, text_table
from rulecraft.ir import Label, Value
from rulecraft.support.counting import counted

_EXCLUSIONS_SHOWN = 3
_TRANSITIONS_SHOWN = 20
_PROBABILITY_CHANGES_SHOWN = 5


@dataclass(frozen=True)
class Side:
    """What one version says in a region. `rule` is None for a gap and for a bare ensemble."""

    value: Label | float | None
    probabilities: dict[Label, float]
    rule: str | None
    line: int | None
    file: str | None
    by_ensemble: bool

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

    @property
    def exact(self) -> bool:
        """Whether every row of the region changes so. Under an ensemble, only some do."""
        return not (self.old.by_ensemble or self.new.by_ensemble)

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
        before, after = spell_decision(self.old.value), spell_decision(self.new.value)
        if before != after:
            return f"{before} -> {after}" if self.exact else f"such as {before} -> {after}"
        return f"{spell_shares(self.old.probabilities)} -> {spell_shares(self.new.probabilities)}"

    @property
    def short_example(self) -> str:
        return spell_row(self.example, self.relevant) if self.example else ""

    def to_dict(self) -> dict[str, Any]:
        return {"condition": self.condition, "exact": self.exact, **asdict(self)}

    def __str__(self) -> str:
        lines = [self.heading + ("" if self.rows is None else f", {counted(self.rows, 'row')}")]
        lines += [f"{word:>6} {condition}" for word, condition in self.clauses]
        lines += [f"was {self.old.source}, now {self.new.source}"]
        lines += [f"for example: {self.short_example}"] if self.short_example else []
        return "\n  ".join(lines)


@dataclass(frozen=True)
class Transition:
    old: Label | float | None
    new: Label | float | None
    rows: int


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
    rows: int | None = None  # This and what follows come from data.
    changed_rows: int | None = None
    probability_rows: int | None = None  # Rows that keep their decision, but not its probability.
    transitions: list[Transition] = field(default_factory=list)
    changed_positions: list[int] = field(default_factory=list)  # Counting from 0.

    @property
    def summary(self) -> str:
        if self.equivalent is None:
            return "Undecided: no difference was found, but this is no proof."
        if not self.equivalent:
            if not any(change.exact for change in self.changes):
                return "Different: some decisions change."
            regions = counted(len(self.changes), "region")
            return (
                f"Different: decisions change in {'' if self.complete else 'at least '}{regions}."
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
        return text + "."

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "changed_positions"}
        return plain | {
            "changes": [change.to_dict() for change in self.changes],
            "probability_changes": [change.to_dict() for change in self.probability_changes],
            "transitions": [asdict(each) for each in self.transitions],
        }

    def __str__(self) -> str:
        parts = [str(change) for change in self.changes]
        if shown := self.probability_changes[:_PROBABILITY_CHANGES_SHOWN]:
            some = ", for example" if len(shown) < len(self.probability_changes) else ""
            parts += [f"Same decision, other probabilities{some}:", *map(str, shown)]
        if self.rows is not None:
            parts.append("\n".join([self.data_summary, *self._transition_lines()]))
        return "\n\n".join([*parts, "\n".join([*self.notes, self.summary])])

    __repr__ = __str__

    def _transition_lines(self) -> list[str]:
        rows = [
            [spell_decision(each.old), spell_decision(each.new), f"{each.rows:,}"]
            for each in self.transitions[:_TRANSITIONS_SHOWN]
        ]
        lines = text_table([["Old", "New", "Rows"], *rows], "<<>") if rows else []
        more = len(self.transitions) - len(rows)
        return [*lines, f"  … and {counted(more, 'more pair')}"] if more else lines
