"""Cut-offs: a label is given from some probability of it upwards. No probability changes."""

import logging
import math
from collections.abc import Mapping, Sequence
from itertools import count
from numbers import Real

from msgspec.structs import replace

from rulecraft.compiler.score_tests import scores_where
from rulecraft.errors import LimitError, ParameterError, UnsupportedError, did_you_mean
from rulecraft.ir import (
    NO_COMMENTS,
    Block,
    Calculation,
    Call,
    Compare,
    Constant,
    Cutoff,
    Ensemble,
    Expression,
    Label,
    Let,
    Line,
    Model,
    ModelValue,
    Name,
    Outcome,
    Scoring,
)
from rulecraft.ir.expressions import comparison
from rulecraft.ir.links import class_probabilities
from rulecraft.ir.logic import values_of
from rulecraft.ir.phrasing import cut_literal
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.walk import bottom_up, map_rules, rules_in, uses_in, variables_of

_log = logging.getLogger("rulecraft")
# A cut-off on computed probabilities takes a line for each class, which names every class.
_MOST_CLASSES = 200
_EMBEDDED_NAME = "scores"


def with_cutoff(model: Model, label: Label, probability: float) -> Model:
    """Rules that give `label` where its probability is at least this, and else the likeliest of
    the other labels."""
    label = named_label(model.target.classes, label)
    if not isinstance(probability, Real) or not 0 < probability < 1:
        raise ParameterError(f"A cut-off is a probability between 0 and 1, not {probability!r}.")
    if uses := uses_in(model):
        raise UnsupportedError(
            f"{spell_value(uses[0].path)} decides some of the rows. Set the cut-off in that file."
        )
    cutoff = Cutoff(label, float(probability))
    if isinstance(model.body, Ensemble) and len(model.body.scoring.start) > 1:
        model = _as_rules_on_probabilities(model)
    classes, body = model.target.classes, model.body
    if isinstance(body, Ensemble):
        body = replace(body, scoring=_cut_scoring(body, cutoff, classes))
    else:
        body = _relabelled(body, cutoff, classes)
    return rebuilt(model, target=replace(model.target, cutoff=cutoff), body=body)


def named_label(classes: Sequence[Label], given: Label) -> Label:
    """The class that `given` names. Text may name a label of any type, as on the command line."""
    if len(classes) < 2:
        what = "one label" if classes else "a number"
        raise ParameterError(f"These rules predict {what}, so they have no cut-off.")
    for label in classes:
        if label == given or (not isinstance(label, str) and spell_value(label) == given):
            return label
    hint = did_you_mean(str(given), map(str, classes))
    raise ParameterError(f"The rules have no label {given!r}.{hint}")


def cutoff_for_costs(classes: Sequence[Label], costs: Mapping[Label, float]) -> tuple[Label, float]:
    """The cut-off with the lowest expected cost. Each cost is that of missing a row of the label,
    and a label without one costs 1."""
    named = {named_label(classes, label): cost for label, cost in costs.items()}
    for label, cost in named.items():
        if not 0 < cost < math.inf:
            raise ParameterError(f"The cost of {spell_value(label)} must be above 0, not {cost:g}.")
    if len(named) > 1 and len(classes) > 2:
        raise ParameterError("With more than two labels, only one can have a cost of its own.")
    label = max(named, key=named.__getitem__)
    false_alarm = next((cost for other, cost in named.items() if other != label), 1.0)
    return label, false_alarm / (false_alarm + named[label])


def label_at(cutoff: Cutoff, probabilities: Sequence[float], classes: Sequence[Label]) -> Label:
    """The label that the cut-off gives for these probabilities. Of equals, the first."""
    shares = dict(zip(classes, probabilities, strict=True))
    if shares.pop(cutoff.label) >= cutoff.probability:
        return cutoff.label
    return max(shares, key=shares.__getitem__)


def _cut_scoring(ensemble: Ensemble, cutoff: Cutoff, classes: Sequence[Label]) -> Scoring:
    """The probability only rises or only falls with the score, so some score matches exactly."""
    scoring, index = ensemble.scoring, classes.index(cutoff.label)
    likely = values_of(Compare("probability", ">=", cutoff.probability))
    scores = scores_where(likely, lambda score: class_probabilities([score], scoring)[index])
    if len(scores.cuts) != 1:
        raise ParameterError(f"No score gives a probability of {cutoff.probability:g}.")
    # The favoured class wins above the cut, whichever class the cut-off is about.
    if ensemble.is_scorecard:
        return replace(scoring, cutoff=math.floor(scores.cuts[0]) + 1.0, cutoff_inclusive=True)
    score, cut_is_above = cut_literal(scores.cuts[0], "number")
    return replace(scoring, cutoff=score, cutoff_inclusive=not cut_is_above)


def _as_rules_on_probabilities(model: Model) -> Model:
    """With a score for each class, no test on one score says it. So the ensemble moves to the end
    of the file, and one rule hands on its probabilities."""
    classes, taken = model.target.classes, set(variables_of(model))
    target = replace(model.target, cutoff=None, comments=NO_COMMENTS)
    ensemble = rebuilt(model, target=target, comments=NO_COMMENTS, closing_comments=(), cases=())
    lets = []
    for label in classes:
        name = _unused(f"p_{label}", taken)
        lets.append(Let(name, ModelValue("probability", label, _EMBEDDED_NAME, ensemble, True)))
    outcome = Calculation(classes[0], tuple(Name(let.name) for let in lets))
    return replace(model, lets=tuple(lets), body=Block((Line(None, outcome),)))


def _relabelled(block: Block, cutoff: Cutoff, classes: tuple[Label, ...]) -> Block:
    names = {rule.name for rule in rules_in(block)}

    def relabelled(rule: Line) -> Line:
        if not isinstance(rule.then, Outcome):
            return rule
        shares, label = rule.then.probabilities(classes), rule.then.value
        chosen = label_at(cutoff, shares, classes)
        is_tie = cutoff.label not in (label, chosen) and (
            shares[classes.index(label)] == shares[classes.index(chosen)]
        )
        if chosen == label or is_tie:
            return rule
        if rule.because is not None or rule.outputs:
            _log.warning(
                f"{rule.name} now gives {spell_value(chosen)}. Check that its reason and its "
                "outputs still fit."
            )
        return replace(rule, then=Outcome.stating(chosen, rule.then.counts, shares, classes))

    def recut(lines: list[Line]) -> list[Line]:
        # Lines that differ only in their labels, as an earlier cut-off leaves them, are replaced.
        results = {_computed_results(line) for line in lines}
        if len(results) == 1 and None not in results and lines[-1].condition is None:
            return _cut_lines(lines, cutoff, classes, names)
        for at, line in enumerate(lines):
            if isinstance(line.then, Calculation):
                inner = _cut_lines([replace(line, comments=NO_COMMENTS)], cutoff, classes, names)
                lines[at] = Line(line.condition, Block(tuple(inner)), comments=line.comments)
        return lines

    return bottom_up(map_rules(block, relabelled), recut)


def _computed_results(line: Line) -> object:
    if not isinstance(line.then, Calculation):
        return None
    return line.then.probabilities, line.because, line.outputs


def _cut_lines(
    rules: Sequence[Line], cutoff: Cutoff, classes: Sequence[Label], names: set[str]
) -> list[Line]:
    """A line for each label, in place of rules that compute the same probabilities."""
    rule, own_names = rules[0], (each.name for each in rules)
    assert isinstance(rule.then, Calculation)
    if len(classes) > _MOST_CLASSES:
        raise LimitError(
            f"A cut-off on computed probabilities takes {_MOST_CLASSES} labels at most."
        )
    probabilities = rule.then.probabilities
    left = dict(zip(classes, probabilities, strict=True))
    lines: list[Line] = []
    for label in (cutoff.label, *(other for other in classes if other != cutoff.label)):
        own = left.pop(label)
        bar = (
            Constant(cutoff.probability) if label == cutoff.label else _highest(list(left.values()))
        )
        line = replace(
            rule,
            condition=None if bar is None else comparison(own, ">=", bar),
            then=Calculation(label, probabilities),
            name=rule.name and (next(own_names, None) or _unused(rule.name, names)),
            comments=NO_COMMENTS if lines else rule.comments,
            number=0,
        )
        lines.append(line)
    return lines


def _highest(expressions: Sequence[Expression]) -> Expression | None:
    if len(expressions) > 1:
        return Call("max", tuple(expressions))
    return expressions[0] if expressions else None


def _unused(name: str, taken: set[str]) -> str:
    """The name, or else the name and a number. It is added to `taken`."""
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    name = next(candidate for candidate in candidates if candidate not in taken)
    taken.add(name)
    return name
