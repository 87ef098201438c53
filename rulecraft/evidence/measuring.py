"""From a summary to its metrics, each beside what a constant would score."""

import math
from collections.abc import Sequence
from typing import Any

from rulecraft.emit.wording import plain_text
from rulecraft.evidence.figures import percent
from rulecraft.evidence.outcomes import positive_class
from rulecraft.evidence.ranking import Ranking, defined_mean
from rulecraft.evidence.results import (
    ClassEvaluation,
    ClassScore,
    NumberEvaluation,
    OutcomeEvaluation,
    Skill,
)
from rulecraft.evidence.segments import (
    Segment,
    Segmenter,
    groups_of,
    is_labelled,
    is_scored,
    ratio,
    variance,
)
from rulecraft.evidence.significance import homogeneity_p_value
from rulecraft.evidence.summary import Summary, Sums, split_by, total, totals_by
from rulecraft.ir import Label, Model

_CHANCE = 0.05
# Rows x R² is about chi-squared where nothing is explained, and passes this 1 time in 20.
_CHANCE_R2 = 3.84


def chosen_positive(summary: Summary, classes: Sequence[Label], asked: Label | None) -> Label:
    """Among the classes, or among the outcomes if none of them is a class."""
    weights = {label: sums.weight for label, sums in summary.outcome_totals().items()}
    if weights.keys().isdisjoint(classes):
        return positive_class(dict(sorted(weights.items(), key=lambda pair: str(pair[0]))), asked)
    return positive_class({label: weights.get(label, 0.0) for label in classes}, asked)


def _shared_fields(
    summary: Summary, model: Model | None, classes: Sequence[Label], positive: Label | None
) -> dict[str, Any]:
    labelled, segmenter = total(summary.cells, is_labelled), Segmenter(summary, positive)
    is_grouped = any(cell.group is not None for cell in summary.cells)
    fields = {
        "rows": int(labelled.rows),
        "undecided": int(labelled.rows - total(summary.cells, is_scored).rows),
        "unlabelled": summary.rows - int(labelled.rows),
        "weight": _plain(labelled.weight),
        "rules": segmenter.of_rules(model),
        "groups": groups_of(summary, classes, positive) if is_grouped else (),
    }
    if positive is None:
        return fields
    decisions = segmenter.of_decisions(classes)
    return fields | {
        "positive": positive,
        "positive_rate": segmenter.overall,
        "decisions": decisions,
    }


def _plain(weight: float) -> float:
    """Counts of rows stay whole numbers."""
    return int(weight) if weight.is_integer() else weight


def measure_numbers(summary: Summary, model: Model | None) -> NumberEvaluation:
    fields, scored = _shared_fields(summary, model, (), None), total(summary.cells, is_scored)
    squared_error = ratio(scored.squared_error, scored.weight)
    spread = variance(scored) if scored.weight else math.nan
    r2 = 1 - squared_error / spread if spread else float(squared_error == 0)
    if not (r2 > 0 and spread):
        skill = Skill("no better", "the mean of the outcome has no larger an error.")
    elif r2 * scored.effective_rows < _CHANCE_R2:
        skill = Skill("unclear", f"an R² of {r2:.3f} on so few rows could be chance.")
    else:
        skill = Skill("better", f"the rules explain {percent(r2)} of the outcome's variance.")
    return NumberEvaluation(
        **fields,
        skill=skill,
        constant={"rmse": math.sqrt(spread), "r2": 0.0},
        rmse=math.sqrt(squared_error),
        mae=ratio(scored.absolute_error, scored.weight),
        r2=r2,
        mean=summary.centre + ratio(scored.outcome, scored.weight),
    )


def measure_policy(
    summary: Summary, model: Model | None, classes: Sequence[Label], asked: Label | None
) -> OutcomeEvaluation:
    positive = chosen_positive(summary, classes, asked)
    fields = _shared_fields(summary, model, classes, positive)
    skill = single_decision(fields["decisions"])
    return OutcomeEvaluation(**fields, skill=skill or _separation(summary, fields, positive))


def single_decision(decisions: Sequence[Segment]) -> Skill | None:
    given = [each.decision for each in decisions if each.rows and each.decision is not None]
    if len(given) > 1:
        return None
    if not given:
        return Skill("no better", "no row gets a decision.")
    return Skill("no better", f"the only decision that any row gets is {plain_text(given[0])}.")


def _separation(summary: Summary, fields: dict[str, Any], positive: Label) -> Skill:
    rated = [each for each in fields["decisions"] if not math.isnan(each.rate)]
    parts = split_by(summary.cells, lambda cell: cell.decision)
    sizes = [total(parts[each.decision], is_labelled).effective_rows for each in rated]
    counts = [(n * each.rate, n * (1 - each.rate)) for each, n in zip(rated, sizes, strict=True)]
    subject = f"the rate of {plain_text(positive)}"
    if homogeneity_p_value(counts) >= _CHANCE:
        return Skill("unclear", f"{subject} differs between decisions by no more than chance.")
    rated.sort(key=lambda each: each.rate)
    low, high = (f"{percent(s.rate)} for {plain_text(s.decision)}" for s in (rated[0], rated[-1]))
    return Skill("better", f"{subject} runs from {low} to {high}.")


def measure_classes(
    summary: Summary, model: Model | None, classes: Sequence[Label], asked: Label | None
) -> ClassEvaluation:
    positive = chosen_positive(summary, classes, asked)
    fields, scored = (
        _shared_fields(summary, model, classes, positive),
        total(summary.cells, is_scored),
    )
    rankings = _rankings(summary, classes, positive, scored)
    is_averaged = len(classes) > 2 and asked is None
    judged = list(rankings.values()) if is_averaged else [rankings[positive]]
    judged = [each for each in judged if each.positives.total] or judged
    ranking = rankings[positive]
    intervals = [each.auc_interval for each in judged]
    auc = defined_mean([each.auc for each in judged])
    # For two classes, the Brier score is the squared error of one probability, not of both.
    brier_scale = 0.5 if len(classes) == 2 else 1.0
    return ClassEvaluation(
        **fields,
        **_label_fields(summary, classes, rankings),
        skill=single_decision(fields["decisions"]) or _ranking_skill(auc, judged, intervals),
        constant=_constant_figures(summary, judged, brier_scale),
        auc=auc,
        ks=defined_mean([each.ks for each in judged]),
        average_precision=defined_mean([each.average_precision for each in judged]),
        log_loss=ratio(scored.log_loss, scored.weight),
        brier=brier_scale * ratio(scored.squared_error, scored.weight),
        is_averaged=is_averaged,
        auc_interval=None if is_averaged or not ranking.is_defined else intervals[0],
        bands=ranking.bands(),
        roc=ranking.curve(),
    )


def _rankings(
    summary: Summary, classes: Sequence[Label], positive: Label, scored: Sums
) -> dict[Label, Ranking]:
    unit = scored.squared_weight / scored.weight if scored.weight else 1.0
    rankings = {label: Ranking(*sides, unit) for label, sides in summary.scores.items()}
    if not rankings:  # No row has both a decision and an outcome.
        return {positive: Ranking.empty()}
    if positive not in rankings:
        return {positive: next(iter(rankings.values())).mirrored()}
    return rankings


def _label_fields(
    summary: Summary, classes: Sequence[Label], rankings: dict[Label, Ranking]
) -> dict[str, Any]:
    labelled = {cell: sums for cell, sums in summary.cells.items() if is_labelled(cell)}
    pairs = {k: s.weight for k, s in totals_by(labelled, lambda c: (c.outcome, c.decision)).items()}
    chosen, support = totals_by(labelled, lambda cell: cell.decision), summary.outcome_totals()
    labels = (*classes, *sorted(support.keys() - set(classes), key=str))

    def score(label: Label) -> ClassScore:
        right = pairs.get((label, label), 0.0)
        given, true = (side.get(label, Sums()).weight for side in (chosen, support))
        fractions = [(right, given), (right, true), (2 * right, given + true)]
        precision, recall, f1 = (part / whole if whole else 0.0 for part, whole in fractions)
        # Two classes have one AUC.
        ranking = rankings.get(label) or next(iter(rankings.values()))
        auc = ranking.auc if label in classes else math.nan
        return ClassScore(label, precision, recall, f1, _plain(true), auc)

    right = math.fsum(pairs.get((label, label), 0.0) for label in classes)
    return {
        "accuracy": ratio(right, total(labelled).weight),
        "labels": labels,
        "confusion": [[_plain(pairs.get((t, p), 0.0)) for p in labels] for t in labels],
        "per_class": tuple(map(score, labels)),
    }


def _constant_figures(
    summary: Summary, judged: Sequence[Ranking], brier_scale: float
) -> dict[str, float]:
    """The constant gives every row the commonest label, and each class's share as probability."""
    weights = [sums.weight for sums in summary.outcome_totals().values()]
    scored = totals_by(summary.cells, lambda cell: cell.outcome if is_scored(cell) else None)
    scored.pop(None, None)
    whole = math.fsum(sums.weight for sums in scored.values())
    shares = [sums.weight / whole for sums in scored.values() if sums.weight]
    sizes = [(each.positives.total, each.negatives.total) for each in judged]
    return {
        "accuracy": ratio(max(weights), math.fsum(weights)),
        "auc": 0.5,
        "ks": 0.0,
        "average_precision": defined_mean([ratio(own, own + rest) for own, rest in sizes]),
        "log_loss": math.fsum(-share * math.log(share) for share in shares),
        "brier": brier_scale * math.fsum(share * (1 - share) for share in shares),
    }


def _ranking_skill(
    auc: float, judged: Sequence[Ranking], intervals: Sequence[tuple[float, float]]
) -> Skill:
    if math.isnan(auc):
        return Skill("unclear", "the rows are all of one class, so nothing can be ranked.")
    if auc <= 0.5:
        return Skill("no better", f"the AUC is {auc:.3f}, and a constant's is 0.5.")
    # Over many classes, the wide intervals of the rare ones count for less.
    sizes = [each.positives.total for each in judged]
    lowest = math.fsum(n * low for n, (low, _) in zip(sizes, intervals, strict=True)) / sum(sizes)
    if lowest <= 0.5:
        return Skill("unclear", f"an AUC of {auc:.3f} on so few rows could be chance.")
    return Skill("better", f"the AUC is {auc:.3f}, and a constant's is 0.5.")
