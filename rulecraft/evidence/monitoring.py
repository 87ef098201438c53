"""`monitor`: whether new rows still look like those that the rules were made for."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any

from rulecraft.emit.wording import plain_text
from rulecraft.errors import DataError, ParameterError
from rulecraft.evidence import drift
from rulecraft.evidence.counting import profile_of
from rulecraft.evidence.drift import ALL_ROWS, Comparison
from rulecraft.evidence.evaluation import column_name, is_other_outcome
from rulecraft.evidence.figures import UNDEFINED, Table, amount, decimal, percent, rate_title
from rulecraft.evidence.measuring import chosen_positive
from rulecraft.evidence.outcomes import has_column
from rulecraft.evidence.profile import Profile
from rulecraft.evidence.recorded import (
    evidence_rows,
    evidence_summary,
    matches_evidence,
    own_evidence_rows,
    used_models,
)
from rulecraft.evidence.summary import Summary
from rulecraft.ir import Ensemble, Label, Model
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.arguments import require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted, spell_count

# Each family of comparisons shares this chance of a false alarm (Bonferroni). There are five.
_FALSE_ALARMS = 0.004
_ROWS_SHOWN = 50
# With more labels than this, only the positive class's rates are compared.
_MOST_LABELS = 30


@dataclass(frozen=True, repr=False)
class Monitoring:
    """`findings` are the `comparisons` that are both large and significant."""

    rows: int
    baseline_rows: float
    has_baseline: bool  # If not, the rules' evidence stood for one.
    positive: Label | None
    comparisons: tuple[Comparison, ...]
    findings: tuple[Comparison, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.findings

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | asdict(self)

    def to_text(self) -> str:
        source = "a baseline" if self.has_baseline else "the evidence"
        head = (
            f"{counted(self.rows, 'row')}, against {source} of {spell_count(self.baseline_rows)}."
        )
        tables = [table for table in (self._shift_table(), self._outcome_table()) if table.rows]
        sections = ["\n".join([head, *self.notes]), *(t.to_text(_ROWS_SHOWN) for t in tables)]
        if not self.findings:
            return "\n\n".join([*sections, "No findings: no change is both large and significant."])
        lines = [f"  {each.kind}: {each.message}" for each in self.findings]
        summary = f"{counted(len(lines), 'finding')}."
        return "\n\n".join([*sections, "\n".join(["Findings", *lines]), summary])

    __repr__ = to_text

    def _shift_table(self) -> Table:
        rows: dict[tuple[str | None, ...], dict[str, Comparison]] = {}
        for each in self.comparisons:
            if each.kind != "outcome":
                rows.setdefault((each.file, each.input, each.subject), {})[each.kind] = each
        cells = [
            (
                _name(next(iter(row.values()))),
                decimal(row["stability"].psi or 0.0, 3) if "stability" in row else "",
                percent(row["missing"].before) if "missing" in row else "",
                percent(row["missing"].now) if "missing" in row else "",
                percent(row["unseen"].now) if "unseen" in row else "",
            )
            for row in rows.values()
        ]
        return Table(("Subject", "PSI", "Missing before", "Missing now", "New values"), cells)

    def _outcome_table(self) -> Table:
        spell = amount if self.positive is None else percent
        rows = [
            (
                _name(each),
                spell(each.before),
                " to ".join(map(spell, each.interval)) if each.interval else UNDEFINED,
                spell(each.now),
            )
            for each in self.comparisons
            if each.kind == "outcome" and each.label == self.positive
        ]
        return Table((rate_title(self.positive), "Before", "95% interval", "Now"), rows)


def _name(each: Comparison) -> str:
    name = plain_text(each.subject)
    if each.input is not None:
        return f"input {name}"
    return name if each.file is None else f"{plain_text(each.file)}: {name}"


def monitor(
    rules: RunnableModel,
    X: Any,
    baseline: Any = None,
    *,
    y: Any = None,
    baseline_y: Any = None,
    positive: Label | None = None,
) -> Monitoring:
    """Compare the rows of X with a baseline table, or else with the evidence in the rules.

    y, baseline_y: each table's outcomes, or the name of their column. By default, both tables are
        searched for the column that y names, or else for the one that the rules predict.
    positive: the class that rates speak of. By default, the rarest in the baseline.
    """
    require_rules("monitor", rules)
    if baseline is None:
        require_evidence(rules.ir)
        if baseline_y is not None:
            raise ParameterError("baseline_y needs a baseline.")
    name = column_name(y) or rules.ir.target.name

    def profile(table: Any, outcomes: Any) -> Profile:
        if outcomes is None and has_column(table, name):
            outcomes = name
        return profile_of(rules, table, outcomes, has_baseline=baseline is not None)

    before = None if baseline is None else profile(baseline, baseline_y)
    column = name if y is None else column_name(y)
    return monitor_profiles(rules.ir, profile(X, y), before, column, positive)


def require_evidence(model: Model) -> None:
    """Refuse rules that give nothing to compare with, before any row is read."""
    if not evidence_rows(model):
        raise ParameterError(
            "These rules record no evidence to compare new rows with. Give a baseline table."
        )


def monitor_profiles(
    model: Model,
    now: Profile,
    before: Profile | None = None,
    column: str | None = None,
    positive: Label | None = None,
) -> Monitoring:
    """`monitor`, for rows that were counted already. `column` is where the outcomes came from."""
    for profile, name in ((now, "The data"), (before, "The baseline")):
        if profile is not None and not profile.summary.rows:
            raise DataError(f"{name} has no rows.")
        if profile is not None and model.target.classes and profile.summary.outcome_totals():
            is_other_outcome(model, profile.summary, column, positive)
    baseline_rows = evidence_rows(model) if before is None else before.summary.rows
    comparisons = list(_shifts(model, before, now))
    for path, used in used_models(model).items():
        old = None if before is None else before.used[path]
        comparisons += _in_file(path, _shifts(used, old, now.used[path]))
    for each in tested_inputs(model):
        comparisons += drift.compare_input(each, before, now, baseline_rows)
    positive, outcomes = _outcomes(model, before, now, positive)
    comparisons += outcomes
    notes = [] if outcomes else [_why_no_outcomes(before, now)]
    if before is None:
        notes.append("The evidence does not record how each input was spread. A baseline does.")
    findings = _significant(comparisons)
    has_baseline = before is not None
    return Monitoring(
        now.summary.rows,
        baseline_rows,
        has_baseline,
        positive,
        (*comparisons,),
        findings,
        (*notes,),
    )


def _in_file(path: str, comparisons: Iterable[Comparison]) -> list[Comparison]:
    name = plain_text(path)
    return [replace(each, file=path, message=f"{name}: {each.message}") for each in comparisons]


def _shifts(model: Model, before: Profile | None, now: Profile) -> Iterator[Comparison]:
    if before is not None:
        yield from drift.compare_decisions(model, before.summary, now.summary)
        yield from drift.compare_scores(model, before, now)
    elif isinstance(model.body, Ensemble):
        yield from drift.compare_leaves(model, now)
    elif (evidence := evidence_summary(model)) is not None:
        yield from drift.compare_decisions(model, evidence, now.summary)


def _outcomes(
    model: Model, before: Profile | None, now: Profile, asked: Label | None
) -> tuple[Label | None, list[Comparison]]:
    """The positive class, and the rates of the rules; or without a baseline, perhaps of the first
    used model whose evidence speaks of the same outcome."""
    seen = now.summary.outcome_totals()
    evidence = evidence_summary(model, now.summary.centre)
    old = evidence if before is None else before.summary
    if before is None and isinstance(model.body, Ensemble):
        old = drift.expected_summary(now, own_evidence_rows(model))
    if old is None or not seen or not old.outcome_totals():
        for path, used in used_models(model).items() if before is None and seen else ():
            positive, own = _outcomes(used, None, now.used[path], asked)
            if own:
                return positive, _in_file(path, own)
        return None, []
    classes = model.target.classes
    if before is None and classes and seen.keys().isdisjoint(classes):
        return None, []
    positive = (
        chosen_positive(_joined(old, now.summary, asked), classes, asked) if classes else None
    )
    is_training = matches_evidence(model, old)
    # Of two labels, one's rate says it all. Of more, any may move while the rarest stays.
    known = list(old.outcome_totals())
    watched = known if asked is None and 2 < len(known) <= _MOST_LABELS else [positive]
    found = [drift.compare_outcomes(old, now.summary, label, is_training) for label in watched]
    return positive, list(chain.from_iterable(found))


def _joined(before: Summary, now: Summary, asked: Label | None) -> Summary:
    """The rarest class is the baseline's, but one that is asked for may occur only now."""
    return before if asked is None else Summary(now.cells | before.cells)


def _why_no_outcomes(before: Profile | None, now: Profile) -> str:
    if not now.summary.outcome_totals():
        return "Outcomes are not compared, since the data has none."
    source = "the evidence does not count them" if before is None else "the baseline has none"
    return f"Outcomes are not compared, since {source}."


def _significant(comparisons: list[Comparison]) -> tuple[Comparison, ...]:
    def family(each: Comparison) -> tuple[str, bool]:
        return each.kind, each.subject == ALL_ROWS and each.rule is None and each.input is None

    sizes = Counter(map(family, comparisons))
    found = [c for c in comparisons if c.is_large and c.p_value * sizes[family(c)] < _FALSE_ALARMS]
    # A broken input is the cause, and shifted rules and rates are its effects.
    order = ("missing", "unseen", "stability", "outcome")
    return tuple(sorted(found, key=lambda each: (order.index(each.kind), each.input is None)))
