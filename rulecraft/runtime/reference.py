"""The plain evaluator: one row, straight from the rules as written.

It is slow on purpose. It shares no pass and no value set with the fast paths, so it can judge them.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from rulecraft.ir import (
    And,
    Between,
    Block,
    Compare,
    Condition,
    Ensemble,
    In,
    IsMissing,
    Label,
    Line,
    Model,
    Not,
    Or,
    Outcome,
    Score,
    Scoring,
    Use,
    Value,
)

Row = Mapping[str, Value | None]
# Stands in for `holds`, to ask what would happen if a test went the other way.
Judge = Callable[[Condition, Row], bool]

_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


class Decision(NamedTuple):
    """All of it is None for a row that no line takes."""

    value: Label | float | None = None
    probabilities: tuple[float, ...] | None = None
    rule: str | None = None
    scores: tuple[float, ...] | None = None  # The raw scores, where an ensemble decided.


def holds(condition: Condition, row: Row) -> bool:
    """The row has plain values of each input's type, and None where one is missing."""
    if isinstance(condition, And):
        return all(holds(part, row) for part in condition.parts)
    if isinstance(condition, Or):
        return any(holds(part, row) for part in condition.parts)
    if isinstance(condition, Not):
        return not holds(condition.part, row)
    value: Any = row[condition.input]
    missing = value is None or value != value
    if isinstance(condition, IsMissing):
        return missing != condition.negated
    if missing:
        return False
    match condition:
        case Compare(_, op, literal):
            return bool(_OPERATORS[op](value, literal))
        case Between(_, low, low_op, high_op, high):
            return bool(_OPERATORS[low_op](low, value) and _OPERATORS[high_op](value, high))
        case In(_, literals, negated):
            return (value in literals) != negated


def trace(block: Block, row: Row, judge: Judge = holds) -> Iterator[tuple[Line, bool]]:
    """Each line that the row meets, and whether it takes it."""
    current: object = block
    while isinstance(current, Block):
        lines, current = current.lines, None
        for line in lines:
            taken = line.condition is None or judge(line.condition, row)
            yield line, taken
            if taken:
                current = line.then
                break


def deciding_line(block: Block, row: Row, judge: Judge = holds) -> Line | None:
    *_, (line, taken) = trace(block, row, judge)
    return line if taken else None


def decide(model: Model, row: Row, judge: Judge = holds) -> Decision:
    classes = model.target.classes
    if isinstance(model.body, Ensemble):
        return _from_scores(raw_scores(model.body, row, judge), model.body.scoring, classes)
    line = deciding_line(model.body, row, judge)
    if line is not None and isinstance(line.then, Use):
        used = line.then.model
        return _adopted(decide(used, row, judge), used.target.classes, line.name, classes)
    if line is None or not isinstance(line.then, Outcome) or line.then.value is None:
        return Decision()
    return Decision(line.then.value, line.then.probabilities(classes) or None, line.name)


def _adopted(
    inner: Decision, inner_classes: tuple[Label, ...], caller: str, classes: tuple[Label, ...]
) -> Decision:
    if inner.value is None:
        return inner
    by_label = dict(zip(inner_classes, inner.probabilities or (), strict=True))
    return inner._replace(
        probabilities=tuple(by_label.get(label, 0.0) for label in classes) or None,
        rule=caller if inner.rule is None else f"{caller}.{inner.rule}",
    )


def raw_scores(ensemble: Ensemble, row: Row, judge: Judge = holds) -> tuple[float, ...]:
    sums = list(ensemble.scoring.start)
    counts = [0] * len(sums)
    for member in ensemble.members:
        leaf = deciding_line(member.block, row, judge)
        assert leaf is not None and isinstance(leaf.then, Score)  # Validation has seen to it.
        for output, value in enumerate(leaf.then.values, member.output):
            sums[output] += value
            counts[output] += ensemble.scoring.combine == "mean"
    return tuple(total / (count or 1) for total, count in zip(sums, counts, strict=True))


def _from_scores(
    scores: tuple[float, ...], scoring: Scoring, classes: tuple[Label, ...]
) -> Decision:
    linked = _linked(scores, scoring)
    if not classes:
        return Decision(linked[0], scores=scores)
    if len(scores) > 1:
        return Decision(classes[scores.index(max(scores))], linked, scores=scores)
    wins = scores[0] >= scoring.cutoff if scoring.cutoff_inclusive else scores[0] > scoring.cutoff
    return Decision(classes[wins], (1 - linked[0], linked[0]), scores=scores)


def _linked(scores: tuple[float, ...], scoring: Scoring) -> tuple[float, ...]:
    match scoring.link:
        case "identity":
            return scores
        case "logistic":
            return tuple(1 / (1 + _exp(-scoring.scale * score)) for score in scores)
        case "softmax":
            powers = [_exp(score - max(scores)) for score in scores]
            return tuple(power / math.fsum(powers) for power in powers)
        case "exp":
            return tuple(map(_exp, scores))
        case "square":
            return tuple(score * abs(score) for score in scores)


def _exp(power: float) -> float:
    try:
        return math.exp(power)
    except OverflowError:
        return math.inf
