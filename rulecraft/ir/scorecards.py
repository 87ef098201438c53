"""Scorecards: ensembles in which each member is one rule that adds whole points."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from rulecraft.errors import UnsupportedError
from rulecraft.ir.expressions import opposite
from rulecraft.ir.nodes import (
    NO_COMMENTS,
    Block,
    Comments,
    Condition,
    Ensemble,
    Line,
    Member,
    Model,
    Score,
    Scoring,
)
from rulecraft.ir.spelling import spell_condition


class PointRule(NamedTuple):
    """Adds its points, one number per score, if its condition holds or is None.

    `rows` counts the training rows for which it held. An unnamed rule gets `P` and its position.
    """

    name: str
    condition: Condition | None
    points: tuple[float, ...]
    because: str | None = None
    rows: float | None = None
    comments: Comments = NO_COMMENTS


class Reason(NamedTuple):
    """A row for which the condition holds has lost `cost` points."""

    condition: Condition
    text: str
    cost: float


def scorecard(
    rules: Iterable[PointRule],
    scoring: Scoring,
    comments: Comments = NO_COMMENTS,
    rows: float | None = None,
) -> Ensemble:
    """The body of a scorecard. Its link is `logistic` or `softmax` with an `odds_scale`, or for a
    number `identity`, with the worth of a point as the scale. `rows` counts all training rows."""
    lines = (
        Line(condition, Score(points, held), name, because, remarks)
        for name, condition, points, because, held, remarks in rules
    )
    members = tuple(point_member(line, rows) for line in lines)
    return Ensemble(scoring, members, comments, is_scorecard=True)


def point_member(line: Line, total_rows: float | None = None) -> Member:
    """The member that adds this line's points, and nothing where its condition fails."""
    if line.condition is None or not isinstance(line.then, Score):
        return Member(Block((line,)))
    held = line.then.rows
    failed = None if total_rows is None or held is None else total_rows - held
    return Member(Block((line, Line(None, Score((0.0,) * len(line.then.values), failed)))))


def total_rows(ensemble: Ensemble) -> float | None:
    """All the training rows of a scorecard, if its evidence records them."""
    for member in ensemble.members:
        leaves = [line.then for line in member.block.lines]
        counts = [leaf.rows for leaf in leaves if isinstance(leaf, Score) and leaf.rows is not None]
        if len(counts) == len(leaves) > 1:
            return math.fsum(counts)
    return None


def point_lines(ensemble: Ensemble) -> list[Line]:
    return [member.block.lines[0] for member in ensemble.members]


def point_rules(ensemble: Ensemble) -> list[PointRule]:
    return [
        PointRule(line.name, line.condition, then.values, line.because, then.rows, line.comments)
        for line in point_lines(ensemble)
        if isinstance(then := line.then, Score)
    ]


def odds_scale(points_to_double: float) -> float:
    """The `Scoring.scale` at which this many more points double the odds."""
    return math.log(2) / points_to_double


def points_to_double(scale: float) -> float | None:
    """The shortest number whose `odds_scale` is exactly this scale, if there is one."""
    near = math.log(2) / scale
    candidates = [float(f"{near:.{digits}g}") for digits in range(1, 18)]
    candidates += [math.nextafter(near, 0), math.nextafter(near, math.inf)]
    return next((points for points in candidates if points and odds_scale(points) == scale), None)


def reason_for(rule: PointRule) -> Reason | None:
    """When a rule costs points: if it holds and takes some away, or fails and withholds some."""
    points = rule.points[0]
    if rule.condition is None or points == 0:
        return None
    condition = rule.condition if points < 0 else opposite(rule.condition)
    text = spell_condition(condition) if rule.because is None else rule.because
    return Reason(condition, text, abs(points))


def reasons_of(ensemble: Ensemble) -> list[Reason]:
    """Dearest first, and in the written order among equals. A row gets the first that hold."""
    reasons = [reason for rule in point_rules(ensemble) if (reason := reason_for(rule))]
    return sorted(reasons, key=lambda reason: -reason.cost)


def has_reasons(model: Model) -> bool:
    body = model.body
    return isinstance(body, Block) or (body.is_scorecard and len(body.scoring.start) == 1)


def require_reasons(model: Model) -> None:
    if has_reasons(model):
        return
    if isinstance(model.body, Ensemble) and model.body.is_scorecard:
        raise UnsupportedError(
            "This scorecard has a score for each label, so no points are simply lost, and it has "
            "no reasons. `explain` shows what each rule added."
        )
    raise UnsupportedError(
        "An ensemble of trees has no reasons. Trees, policies and scorecards have them."
    )
