"""What `evaluate` gives: one kind of result for labels, one for numbers and one for a policy."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from rulecraft.emit.wording import plain_text
from rulecraft.evidence.figures import (
    UNDEFINED,
    Table,
    amount,
    band_table,
    decimal,
    group_tables,
    percent,
    rate_title,
    segment_table,
)
from rulecraft.evidence.ranking import Band
from rulecraft.evidence.segments import Group, Segment
from rulecraft.ir import Label
from rulecraft.support.counting import spell_count

# Longer or wider tables are no use on a screen. `to_dict` always has them whole.
_MATRIX_LABELS, _RULES_SHOWN = 30, 50


class Metric(NamedTuple):
    title: str
    higher_is_better: bool


# What `--require` can name. Each is a field of the results that have it.
METRICS = {
    "accuracy": Metric("Accuracy", True),
    "auc": Metric("AUC", True),
    "ks": Metric("KS", True),
    "average_precision": Metric("Average precision", True),
    "log_loss": Metric("Log loss", False),
    "brier": Metric("Brier score", False),
    "rmse": Metric("RMSE", False),
    "mae": Metric("MAE", False),
    "r2": Metric("R²", True),
}
_SKILL_HEADINGS = {
    "better": "Better than a constant",
    "unclear": "Not shown to be better than a constant",
    "no better": "No better than a constant",
}
_GAINS = ("lowest", "highest", "rows", "positives", "rate", "lift", "taken", "captured")
_CALIBRATION = ("lowest", "highest", "rows", "predicted", "rate", "low", "high")


@dataclass(frozen=True)
class Requirement:
    metric: str
    bound: float
    value: float

    @property
    def is_met(self) -> bool:
        """An undefined figure, which is NaN, meets no bound."""
        if METRICS[self.metric].higher_is_better:
            return self.value >= self.bound
        return self.value <= self.bound

    def __str__(self) -> str:
        title, higher_is_better = METRICS[self.metric]
        side = "at least" if higher_is_better else "at most"
        # More digits where four would make a near miss look like a tie.
        digits = 4 if f"{self.value:.4g}" != f"{self.bound:.4g}" else 12
        value = f"{self.value:.{digits}g}" if self.value == self.value else "undefined"
        verdict = "Met" if self.is_met else "NOT MET"
        return f"{verdict}: {title} must be {side} {self.bound:g}, and is {value}."


@dataclass(frozen=True)
class Skill:
    """Whether the rules do better than a constant on these rows, and the reason in a sentence."""

    verdict: Literal["better", "unclear", "no better"]
    reason: str

    @property
    def heading(self) -> str:
        return _SKILL_HEADINGS[self.verdict]

    def __str__(self) -> str:
        return f"{self.heading}: {self.reason}"


@dataclass(frozen=True)
class ClassScore:
    """A precision, recall or F1 with nothing to divide by is 0."""

    label: Label
    precision: float
    recall: float
    f1: float
    support: float
    auc: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """A figure that the rows leave undefined, such as the AUC of a single class, is NaN."""

    rows: int  # Those with a true label. The others count as `unlabelled`.
    undecided: int
    unlabelled: int
    weight: float  # Of those rows. Without weights, it is their number.
    skill: Skill
    rules: tuple[Segment, ...]
    # What the best constant would score on the same rows, by the name of the metric.
    constant: dict[str, float] = field(default_factory=dict)
    groups: tuple[Group, ...] = ()
    requirements: tuple[Requirement, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether every requirement is met."""
        return all(each.is_met for each in self.requirements)

    @property
    def figures(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in METRICS if hasattr(self, name)}

    def to_dict(self) -> dict[str, Any]:
        requirements = [asdict(each) | {"met": each.is_met} for each in self.requirements]
        return {"ok": self.ok} | asdict(self) | {"requirements": requirements}

    @property
    def subject(self) -> Label | None:
        """The class that rates speak of, or None where the outcome is a number."""
        return getattr(self, "positive", None)

    def metric_table(self) -> Table:
        rows = []
        for name, figure in self.figures.items():
            spell = amount if name in ("rmse", "mae") else decimal
            constant = spell(self.constant[name]) if name in self.constant else UNDEFINED
            rows.append((METRICS[name].title, spell(figure), constant))
        return Table(("Metric", "The rules", "A constant"), rows)

    def to_text(self) -> str:
        sections = [Table(("", ""), list(self._facts())).to_text(), *self._own_sections()]
        if self.rules:
            sections.append(segment_table(self.rules, self.subject).to_text(_RULES_SHOWN))
        if self.groups:
            sections += [table.to_text() for table in group_tables(self.groups, self.subject)]
        return "\n\n".join([*sections, "\n".join(map(str, [self.skill, *self.requirements]))])

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield "Rows", f"{self.rows:,}"
        if self.weight != self.rows:
            yield "Their weight", spell_count(self.weight)
        if self.undecided:
            yield "No decision", f"{self.undecided:,}"
        if self.unlabelled:
            yield "No true label (left out)", f"{self.unlabelled:,}"

    def _own_sections(self) -> Iterator[str]:
        if self.figures:
            yield self.metric_table().to_text()

    def __repr__(self) -> str:
        return self.to_text()


@dataclass(frozen=True, kw_only=True, repr=False)
class OutcomeEvaluation(Evaluation):
    """How often `positive` came true after each decision and each rule. A policy whose decisions
    are not the outcome's labels gets only this."""

    positive: Label
    positive_rate: float
    decisions: tuple[Segment, ...]

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield from super()._facts()
        yield rate_title(self.positive), percent(self.positive_rate)

    def _own_sections(self) -> Iterator[str]:
        yield from super()._own_sections()
        yield segment_table(self.decisions, self.positive).to_text()


@dataclass(frozen=True, kw_only=True, repr=False)
class ClassEvaluation(OutcomeEvaluation):
    """A row with no decision counts as wrong. It is in no cell of `confusion`, and has no
    probability to be measured."""

    accuracy: float
    auc: float
    ks: float
    average_precision: float
    log_loss: float
    brier: float
    # Whether `auc`, `ks` and `average_precision` are means over many classes, not `positive`'s.
    is_averaged: bool
    auc_interval: tuple[float, float] | None
    labels: tuple[Label, ...]  # The classes, then any true label that is not among them.
    confusion: list[list[float]]  # A row for each true label, a column for each predicted one.
    per_class: tuple[ClassScore, ...]
    bands: tuple[Band, ...]
    roc: list[tuple[float, float]]

    def to_dict(self) -> dict[str, Any]:
        result = super().to_dict()
        bands = result.pop("bands")
        del result["roc"]
        return result | {
            "gains": [{name: band[name] for name in _GAINS} for band in bands],
            "calibration": [{name: band[name] for name in _CALIBRATION} for band in bands],
        }

    def class_table(self) -> Table:
        rows = [
            (
                plain_text(each.label),
                *map(decimal, (each.precision, each.recall, each.f1, each.auc)),
                spell_count(each.support),
            )
            for each in self.per_class
        ]
        return Table(("Class", "Precision", "Recall", "F1", "AUC", "Rows"), rows)

    def _own_sections(self) -> Iterator[str]:
        averaged = "\nAUC, KS and average precision are means over the classes."
        yield self.metric_table().to_text() + (averaged if self.is_averaged else "")
        yield self.class_table().to_text()
        if len(self.labels) > _MATRIX_LABELS:
            yield "The confusion matrix is too wide to show as text."
        else:
            yield self._confusion_table().to_text()
            yield segment_table(self.decisions, self.positive).to_text()
        if self.bands:
            yield band_table(self.bands, self.positive).to_text()

    def _confusion_table(self) -> Table:
        header = ["True \\ predicted", *map(plain_text, self.labels), "(no decision)"]
        rows = [
            [plain_text(each.label), *map(spell_count, [*row, max(each.support - sum(row), 0)])]
            for each, row in zip(self.per_class, self.confusion, strict=True)
        ]
        width = len(header) if self.undecided else -1
        return Table(header[:width], [row[:width] for row in rows])


@dataclass(frozen=True, kw_only=True, repr=False)
class NumberEvaluation(Evaluation):
    """Over the rows that have a decision."""

    rmse: float
    mae: float
    r2: float
    mean: float  # Of the outcome.
