"""Finds gaps, dead rules and contradictions, by proof over all rows."""

from collections.abc import Iterable
from typing import Any

from rulecraft.analysis.check.conditions import check_condition, note_implied
from rulecraft.analysis.check.gaps import check_calculation, check_gap
from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.check.labels import check_label, check_score_cutoff
from rulecraft.analysis.check.levels import unknown_texts
from rulecraft.analysis.check.monotonicity import check_claim, claims_about
from rulecraft.analysis.check.reach import Reach, has_evidence
from rulecraft.analysis.check.result import CheckResult, Finding
from rulecraft.analysis.numbering import numbered
from rulecraft.analysis.places import Place, Source, places_of, rules_of, sources_of
from rulecraft.emit.wording import listed
from rulecraft.errors import ParameterError
from rulecraft.ir import Block, Label, Model
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.walk import blocks_of, needed_names
from rulecraft.runtime.arguments import budget_steps, require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.garbage import collector_paused

__all__ = ["CheckResult", "Finding", "check"]


@collector_paused()
def check(
    rules: RunnableModel,
    data: Any = None,
    y: Any = None,
    *,
    budget: int | None = None,
    increasing: str | Iterable[str] = (),
    decreasing: str | Iterable[str] = (),
    positive: Label | None = None,
) -> CheckResult:
    """Check rules and all that they use. What `budget` steps do not settle is undecided.

    With `data`, also count each rule's rows. `y` is the true labels, or the name of their
    column; by default the column named as the target, if there is one.

    For each input in `increasing`, prove that raising it never lowers the result, or show two rows
    where it does; likewise for `decreasing`. The result is the number, or the probability of the
    label `positive` and the decision for it: by default the second of two labels. Of more than
    two labels and no `positive`, it is the decision's place in their declared order.
    """
    require_rules("check", rules)
    if data is None and y is not None:
        raise ParameterError("y was given without data.")
    claims = claims_about(rules.ir, increasing, decreasing, positive)
    steps = budget_steps(budget, rules)
    model = numbered(rules.ir, ensembles=True)
    inquiry = Inquiry(model, steps)
    for claim in claims:
        check_claim(inquiry, model, claim)
    deciding = rules_of(inquiry.scope.source)
    for place in deciding:
        if place.is_gap:
            check_gap(inquiry, place)
        else:
            check_calculation(inquiry, place)
    for source in sources_of(inquiry.scope.source):
        inquiry.findings += unknown_texts(source, model)
        check_score_cutoff(inquiry, source)
        for block in blocks_of(source.model):
            _check_block(inquiry, block, source)
    _note_shadowed(inquiry, deciding)
    _note_unused(inquiry, model)
    result = CheckResult(
        inquiry.findings, inquiry.information, inquiry.undecided, steps, proven=inquiry.proven
    )
    if data is not None:
        from rulecraft.analysis.check.evidence import with_data  # Only data needs NumPy and numba.

        result = with_data(result, inquiry, rules, deciding, data, y)
    for found in (result.findings, result.information, result.undecided):
        found.sort(key=lambda each: (each.file or "", each.line or 0))
    return result


def _check_block(inquiry: Inquiry, block: Block, source: Source) -> None:
    places = places_of(block, source, follow_uses=False)
    reach = Reach(inquiry, places)
    for place in places:
        if place.parent not in reach.dead:
            check_condition(inquiry, place)
    for rule in reach.rules:
        check_label(inquiry, rule, reach.witnesses.get(rule))
    # What follows only explains, so it gets the steps that the proofs have left.
    reach.report_dead()
    if isinstance(source.model.body, Block):
        for rule in reach.rules:
            reach.note_overlaps(rule)
            if not has_evidence(rule) and rule not in reach.dead:
                note_implied(inquiry, rule)


def _note_shadowed(inquiry: Inquiry, deciding: list[Place]) -> None:
    """Sound rules of a used model that the layer leaves no row. That may be the layer's aim."""
    dead = {each.rule for each in inquiry.findings if each.kind == "dead"}
    for rule in deciding:
        caller = rule.source.prefix.removesuffix(".")
        if caller and not rule.is_gap and not dead & {rule.name, caller}:
            with inquiry.question(rule, None) as budget:
                if inquiry.solver.witness(rule.region, budget) is None:
                    message = f"The rules that use this file leave {rule.name} no row."
                    inquiry.information.append(inquiry.at(rule, "shadowed", message))


def _note_unused(inquiry: Inquiry, model: Model) -> None:
    needed = needed_names(model)
    declared = [column.name for column in model.inputs] + [let.name for let in model.lets]
    if unused := tuple(name for name in declared if name not in needed):
        message = f"No condition tests {listed([spell_name(name) for name in unused])}."
        inquiry.information.append(Finding("unused", message, relevant=unused))
