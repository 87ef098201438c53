"""Fills the report's templates."""

from collections.abc import Iterator
from typing import NamedTuple

from rulecraft.emit import wording
from rulecraft.emit.templating import render
from rulecraft.evidence import figures
from rulecraft.evidence.outcomes import positive_class
from rulecraft.evidence.recorded import evidence_summary, own_evidence_rows, used_models
from rulecraft.evidence.results import ClassEvaluation, NumberEvaluation, OutcomeEvaluation
from rulecraft.evidence.segments import Segment
from rulecraft.ir import Ensemble, Label, Model
from rulecraft.ir.walk import tested_inputs, variables_of
from rulecraft.presentation import describing
from rulecraft.presentation.listing import RuleRow, rule_rows
from rulecraft.presentation.palette import class_colours, points_colour
from rulecraft.presentation.plot import Picture, plot_within
from rulecraft.presentation.report.charts import decision_chart, ranking_charts
from rulecraft.presentation.report.findings import SKILL_TONES, Findings
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted, spell_count
from rulecraft.support.version import VERSION

# A picture this wide shrinks to the page with its text still readable. On paper it is one sheet.
_LEAVES_ON_SCREEN, _WIDTH_ON_SCREEN = 60, 1_350
_LEAVES_ON_PAPER, _WIDTH_ON_PAPER = 20, 1_050


class Tile(NamedTuple):
    anchor: str
    name: str
    figure: str
    detail: str
    tone: str = ""


class Part(NamedTuple):
    """The rules of one file, or of a model at its end. `path` is None for the top one."""

    path: str | None
    rules: RunnableModel
    kind: str
    rows: list[RuleRow]
    segments: dict[str | None, Segment]
    subject: Label | None  # The class that its probabilities and rates speak of.


def page_html(report: Findings) -> str:
    model, metrics = report.rules.ir, report.metrics
    parts = list(_parts(report))
    colours = class_colours(report.rules.classes)
    for part in parts[1:]:  # Another model's labels take the next colours.
        colours = class_colours(list(dict.fromkeys([*colours, *part.rules.classes])))
    by_decision = None
    if isinstance(metrics, OutcomeEvaluation) and not isinstance(metrics, ClassEvaluation):
        by_decision = decision_chart(metrics, colours)
    return render(
        "report/page.html.j2",
        report=report,
        model=model,
        version=VERSION,
        tiles=[tile._replace(tone=_shown(tile.tone, report)) for tile in _tiles(report)],
        shown_tone=lambda tone: _shown(tone, report),
        files=parts,
        asked={link.path for part in parts for link in part.rules.ir.derived.model_values},
        pictures=_pictures(report.rules, parts[0].kind),
        variables=variables_of(model),
        tested={column.name for column in tested_inputs(model)},
        evidence_rows=own_evidence_rows,
        has_labels=isinstance(metrics, ClassEvaluation),
        decision_chart=by_decision,
        ranking_charts=ranking_charts,
        colours=colours,
        points_colour=points_colour,
        describing=describing,
        figures=figures,
        words=wording,
        counted=counted,
        spell_count=spell_count,
    )


def _shown(tone: str, report: Findings) -> str:
    """Sound rules that are no better than a constant must not look fit to sign."""
    return "" if tone == "good" and not report.beats_constant else tone


def _parts(report: Findings) -> Iterator[Part]:
    measured = report.measured
    segments = {} if measured is None else {each.rule: each for each in measured.rules}
    subject = None if report.metrics is None else report.metrics.subject
    yield _part(None, report.rules, segments, subject)
    pending, seen = [report.rules.ir], set()
    while pending:
        for path, model in used_models(pending.pop(0)).items():
            if id(model) not in seen:
                seen.add(id(model))
                pending.append(model)
                own = None if measured is None else measured.used.get(path)
                segments = {} if own is None else {each.rule: each for each in own.rules}
                yield _part(path, RunnableModel(model), segments, subject)


def _part(
    path: str | None,
    rules: RunnableModel,
    segments: dict[str | None, Segment],
    subject: Label | None,
) -> Part:
    rows = list(rule_rows(rules, leaves=False, lists_as_written=True))
    if subject is None:
        subject = _likely_subject(rules.ir)
    return Part(path, rules, describing.kind_of(rules.ir), rows, segments, subject)


def _likely_subject(model: Model) -> Label | None:
    """Without outcomes: the class with a cut-off, the one that low points mean, or the rarest."""
    classes, body = model.target.classes, model.body
    if model.target.cutoff is not None:
        return model.target.cutoff.label
    if isinstance(body, Ensemble):
        return classes[1 - body.scoring.favoured] if len(classes) == 2 else None
    evidence = evidence_summary(model)
    if evidence is None or not classes:
        return classes[-1] if classes else None
    return positive_class({label: s.rows for label, s in evidence.outcome_totals().items()})


def _pictures(rules: RunnableModel, kind: str) -> tuple[Picture, Picture] | None:
    """For the screen and for paper. A list or a scorecard says no more as a picture."""
    if kind in ("list", "scorecard"):
        return None
    on_paper = plot_within(rules, _WIDTH_ON_PAPER, _LEAVES_ON_PAPER)
    if kind == "ensemble":
        return on_paper, on_paper
    return plot_within(rules, _WIDTH_ON_SCREEN, _LEAVES_ON_SCREEN), on_paper


def _tiles(report: Findings) -> Iterator[Tile]:
    yield _performance_tile(report)
    check, verification = report.check, report.verification
    if check.findings:
        kinds = ", ".join(dict.fromkeys(each.kind for each in check.findings))
        yield Tile("check", "Check", counted(len(check.findings), "finding"), kinds, "bad")
    elif check.undecided:
        yield Tile("check", "Check", "Undecided", counted(len(check.undecided), "question"), "open")
    else:
        yield Tile("check", "Check", "No findings", "proven for all rows", "good")
    rows = counted(verification.built_rows + verification.data_rows, "row")
    detail = f"{counted(len(verification.targets), 'target')}, {rows}"
    figure, tone = ("All agree", "good") if verification.ok else ("Failed", "bad")
    yield Tile("verify", "Verify", figure, detail, tone)
    if report.tests is not None:
        figure, tone = ("All pass", "good") if report.tests.ok else ("Failed", "bad")
        yield Tile("tests", "Tests", figure, counted(len(report.rules.ir.cases), "test"), tone)
    if (diff := report.diff) is None:
        return
    if diff.equivalent:
        is_same = diff.ok and diff.same_probabilities
        detail, tone = ("proven for all rows", "good") if is_same else ("in decisions only", "open")
        yield Tile("diff", "Diff", "Equivalent", detail, tone)
        return
    detail = "from the old version"
    if diff.rows is not None:
        detail = f"in {diff.changed_rows or 0:,} of {counted(diff.rows, 'row')}"
    yield Tile(
        "diff", "Diff", "Undecided" if diff.equivalent is None else "Different", detail, "open"
    )


def _performance_tile(report: Findings) -> Tile:
    metrics, measured = report.metrics, report.measured
    tone = "open" if report.skill is None else SKILL_TONES[report.skill.verdict]
    if metrics is None or measured is None:
        return Tile("performance", "Performance", "Not measured", "no known outcomes", tone)
    if tone == "good" and (measured.is_training or report.has_poor_probabilities):
        tone = "open"
    if not metrics.ok:
        tone = "bad"
    rows = f"on {counted(metrics.rows, 'training row' if measured.is_training else 'row')}"
    if isinstance(metrics, ClassEvaluation):
        return Tile("performance", "AUC", figures.decimal(metrics.auc, 3), rows, tone)
    if isinstance(metrics, NumberEvaluation):
        return Tile("performance", "R²", figures.decimal(metrics.r2, 3), rows, tone)
    rates = sorted(each.rate for each in measured.decisions if each.labelled) or [float("nan")]
    spread = " to ".join(dict.fromkeys(map(figures.percent, (rates[0], rates[-1]))))
    name = f"{figures.rate_title(metrics.subject)}, by decision"
    return Tile("performance", name, spread, rows, tone)
