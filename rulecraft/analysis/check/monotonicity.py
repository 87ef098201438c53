"""Whether the result only ever moves one way as an input rises, for every possible row."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.check.result import Finding
from rulecraft.analysis.solver.cases import Cases
from rulecraft.analysis.solver.graph import Graph, point_of
from rulecraft.analysis.solver.operations import Fixed
from rulecraft.analysis.solver.scopes import Scope, label_value
from rulecraft.analysis.solver.twins import Row, Twins
from rulecraft.emit.wording import spell_decision
from rulecraft.errors import ParameterError, did_you_mean
from rulecraft.ir import Label, Model
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.runtime.arguments import label_among
from rulecraft.runtime.reference import Decision, decide


class Claim(NamedTuple):
    """That the result never moves against `direction` as the input rises."""

    input: str
    direction: int
    classes: tuple[Label, ...]
    positive: Label | None

    def rank(self, label: object) -> float:
        if self.positive is None:
            return float(self.classes.index(label))
        return float(label == self.positive)

    def __str__(self) -> str:
        name, rising = spell_name(self.input), self.direction > 0
        verb = "falls" if rising else "rises"
        if not self.classes:
            return f"the number never {verb} as {name} rises"
        if self.positive is None:
            label = "an earlier" if rising else "a later"
            return f"the decision never moves to {label} label as {name} rises"
        return (
            f"the probability of {spell_value(self.positive)} never {verb} as {name} rises, "
            f"and the decision never moves {'away from' if rising else 'to'} it"
        )


def claims_about(
    model: Model,
    increasing: str | Iterable[str],
    decreasing: str | Iterable[str],
    positive: Label | None,
) -> list[Claim]:
    classes = model.target.classes
    asked = [
        (_ordered_input(model, name), direction)
        for names, direction in ((increasing, 1), (decreasing, -1))
        for name in ([names] if isinstance(names, str) else names)
    ]
    if positive is not None and not (asked and classes):
        raise ParameterError(
            "positive (--positive) goes with increasing or decreasing, for rules that give labels."
        )
    if positive is not None:
        positive = label_among(classes, positive)
    elif len(classes) == 2:
        positive = classes[1]
    return [Claim(name, direction, classes, positive) for name, direction in dict.fromkeys(asked)]


def _ordered_input(model: Model, name: str) -> str:
    inputs = {column.name: column for column in model.inputs}
    if name not in inputs:
        hint = did_you_mean(str(name), inputs)
        raise ParameterError(f"The rules have no input {name!r} to raise.{hint}")
    if inputs[name].type == "text" and not inputs[name].ordered:
        raise ParameterError(
            f"{spell_name(name)} is text with no order. Declare its values with `ordered`."
        )
    return name


def check_claim(inquiry: Inquiry, model: Model, claim: Claim) -> None:
    graph = Graph(model.inputs)
    decision, shares = Scope(graph, model).answers(model)
    values = [] if claim.positive is None else [shares[claim.positive]]
    values.append(_ranked(graph, decision, claim) if claim.classes else decision)
    plain = inquiry.solver.plain_row

    def fault(lower: Row, higher: Row) -> str | None:
        return _fault(claim, decide(model, plain | lower), decide(model, plain | higher))

    with inquiry.question(None, f"whether {claim}") as budget:
        twins = Twins(graph, claim.input, budget)
        for value in values:
            rows = twins.counterexample(value, claim.direction, lambda *two: bool(fault(*two)))
            if rows is not None:
                low, high = (spell_decision(row[claim.input]) for row in rows)
                message = (
                    f"As {spell_name(claim.input)} rises from {low} to {high}, {fault(*rows)}."
                )
                inquiry.findings.append(
                    Finding(
                        "monotonicity",
                        message,
                        relevant=tuple(rows[0]),
                        example=plain | rows[0],
                        raised=plain | rows[1],
                    )
                )
                return
        inquiry.proven.append(f"For every row, {claim}.")


def _ranked(graph: Graph, decision: str, claim: Claim) -> str:
    """The decision's variable, with a number in the place of each label."""
    operation = graph.operations[decision]
    if isinstance(operation, Fixed):
        ranks = {point_of(label_value(label)): claim.rank(label) for label in claim.classes}
        return graph.constant(ranks.get(operation.point))
    assert isinstance(operation, Cases)  # A label is never computed, only chosen.
    return graph.add(operation.with_results(partial(_ranked, graph, claim=claim)))


def _fault(claim: Claim, lower: Decision, higher: Decision) -> str | None:
    """How two decisions break the claim, by the plain evaluator. None if they do not."""
    if lower.value is None or higher.value is None:
        return None
    verb = "falls" if claim.direction > 0 else "rises"
    old, new = spell_decision(lower.value), spell_decision(higher.value)
    by = f" ({lower.rule}, then {higher.rule})" if lower.rule != higher.rule else ""
    if isinstance(lower.value, float) and isinstance(higher.value, float):
        is_wrong = claim.direction * higher.value < claim.direction * lower.value
        return f"the number {verb} from {old} to {new}{by}" if is_wrong else None
    if claim.direction * (claim.rank(higher.value) - claim.rank(lower.value)) < 0:
        return f"the decision goes from {old} to {new}{by}"
    if claim.positive is None or not lower.probabilities or not higher.probabilities:
        return None
    at = claim.classes.index(claim.positive)
    before, after = lower.probabilities[at], higher.probabilities[at]
    if claim.direction * (after - before) >= 0:
        return None
    digits = next(n for n in range(3, 18) if f"{before:.{n}g}" != f"{after:.{n}g}")
    change = f"{verb} from {before:.{digits}g} to {after:.{digits}g}"
    return f"the probability of {spell_value(claim.positive)} {change}{by}"
