"""Labels that contradict the rules' own probabilities, or the cut-off that they record."""

import math

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.check.reach import has_evidence
from rulecraft.analysis.check.result import Finding
from rulecraft.analysis.places import Place, Source
from rulecraft.analysis.solver import Witness
from rulecraft.emit.wording import spell_decision
from rulecraft.ir import Calculation, Compare, Cutoff, Ensemble, Label, Outcome, Target
from rulecraft.ir.links import class_probabilities, winning_class
from rulecraft.ir.logic import Formula, Test, any_of, values_of
from rulecraft.ir.spelling import spell_number, spell_value
from rulecraft.runtime.reference import decide

# A cut-off on the score is the image of one on the probability, give or take its rounding.
_ROUNDING = 1e-9


def check_label(inquiry: Inquiry, rule: Place, witness: Witness | None) -> None:
    target, then = rule.source.model.target, rule.line.then
    if not target.classes or rule.value is None:
        return
    if isinstance(then, Outcome) and has_evidence(rule):
        _report(inquiry, rule, then.probabilities(target.classes), witness)
    elif isinstance(then, Calculation):
        with inquiry.question(rule, "whether this label agrees with its probabilities") as budget:
            region = rule.region.where(_contradicting(inquiry, rule, then))
            if (found := inquiry.solver.witness(region, budget)) is not None:
                row = inquiry.solver.plain_row | inquiry.solver.example(found)
                if shares := decide(rule.source.model, row).probabilities:
                    _report(inquiry, rule, shares, found)


def _report(
    inquiry: Inquiry, rule: Place, probabilities: tuple[float, ...], witness: Witness | None
) -> None:
    assert isinstance(rule.value, str | int)
    if fault := _fault(rule.source.model.target, rule.value, probabilities):
        inquiry.findings.append(inquiry.at(rule, "contradiction", f"{rule.name} {fault}", witness))


def _fault(target: Target, label: Label, probabilities: tuple[float, ...]) -> str | None:
    shares, cutoff = dict(zip(target.classes, probabilities, strict=True)), target.cutoff
    if cutoff is not None:
        share = shares.pop(cutoff.label)
        if (share >= cutoff.probability) != (label == cutoff.label):
            side = "is below" if label == cutoff.label else "reaches"
            return (
                f"decides {spell_decision(label)}, but its probability of "
                f"{spell_value(cutoff.label)} ({share:.1%}) {side} the cut-off of "
                f"{spell_number(cutoff.probability)}."
            )
    # Below a cut-off, the other labels compete as usual. Any of the likeliest will do.
    if label not in shares or shares[label] >= shares[right := max(shares, key=shares.__getitem__)]:
        return None
    return (
        f"decides {spell_decision(label)} ({shares[label]:.1%}), but its own "
        f"probabilities favour {spell_value(right)} ({shares[right]:.1%})."
    )


def _contradicting(inquiry: Inquiry, rule: Place, then: Calculation) -> Formula:
    """Holds where the probabilities that a rule computes ask for another label."""
    model, label = rule.source.model, rule.value
    variables = (inquiry.scope.result(model, each) for each in then.probabilities)
    shares: dict[object, str] = dict(zip(model.target.classes, variables, strict=True))
    faults: list[Formula] = []
    if (cutoff := model.target.cutoff) is not None:
        flagged = shares.pop(cutoff.label)
        wrong = Compare(flagged, "<" if label == cutoff.label else ">=", cutoff.probability)
        faults.append(Test(flagged, values_of(wrong)))
    if label in shares:
        own = shares.pop(label)
        faults += [inquiry.graph.comparison(other, ">", own) for other in shares.values()]
    return any_of(faults)


def check_score_cutoff(inquiry: Inquiry, source: Source) -> None:
    """The score at which an ensemble changes its label must be the one at the recorded cut-off."""
    target, body = source.model.target, source.model.body
    if target.cutoff is None or not isinstance(body, Ensemble) or len(body.scoring.start) > 1:
        return
    for score in _scores_beside_cutoff(body):
        probabilities = class_probabilities([score], body.scoring)
        label = target.classes[winning_class([score], body.scoring)]
        fault = _fault(target, label, probabilities)
        if fault and not _is_rounding(target, target.cutoff, probabilities):
            message = f"A score of {score:g} {fault}"
            line = target.cutoff.span.line or None
            inquiry.findings.append(Finding("contradiction", message, None, line, source.file))


def _scores_beside_cutoff(body: Ensemble) -> tuple[float, float]:
    """The highest score that loses, and the lowest that wins."""
    cutoff, inclusive = body.scoring.cutoff, body.scoring.cutoff_inclusive
    lowest = cutoff if inclusive else math.nextafter(cutoff, math.inf)
    if body.is_scorecard and body.scoring.start[0].is_integer() and math.isfinite(lowest):
        return math.ceil(lowest) - 1.0, float(math.ceil(lowest))
    return math.nextafter(lowest, -math.inf), lowest


def _is_rounding(target: Target, cutoff: Cutoff, probabilities: tuple[float, ...]) -> bool:
    return abs(probabilities[target.classes.index(cutoff.label)] - cutoff.probability) < _ROUNDING
