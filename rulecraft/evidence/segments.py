"""Outcomes within parts of a table: the rows of a rule, of a decision, or of a group."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rulecraft.evidence.intervals import Z_95, rate_interval
from rulecraft.evidence.summary import Cell, Summary, Sums, Totals, split_by, total, totals_by
from rulecraft.ir import Block, Label, Line, Model, Use
from rulecraft.ir.walk import rules_in


@dataclass(frozen=True)
class Segment:
    """The rows of a rule or of a decision. Shares and rates go by weight.

    `rate` is the share of the positive class among the `labelled` rows, or the mean of a numeric
    outcome. `low` and `high` are its 95% interval, and `lift` is its ratio to the whole table's.
    """

    rule: str | None
    decision: Label | float | None
    rows: int
    share: float
    labelled: int
    rate: float
    low: float
    high: float
    lift: float


@dataclass(frozen=True)
class Group:
    """`decisions` has the share of the group's rows that get each label, and `rates` its other
    figures. Each ratio is to the same figure in the largest group."""

    group: Label | None
    rows: int
    decisions: dict[Label, float]
    rates: dict[str, float]
    decision_ratios: dict[Label, float]
    ratios: dict[str, float]


def named_rules(model: Model, prefix: str = "") -> Iterator[tuple[str, Line]]:
    """Each rule under the name that results give it, those of used rules included."""
    if not isinstance(model.body, Block):
        lines = [member.block.lines[0] for member in model.body.members]
        yield from ((line.name, line) for line in lines if model.body.is_scorecard)
        return
    for rule in rules_in(model.body):
        if isinstance(rule.then, Use) and isinstance(rule.then.model.body, Block):
            yield from named_rules(rule.then.model, f"{prefix}{rule.name}.")
        else:
            yield prefix + rule.name, rule


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def is_labelled(cell: Cell) -> bool:
    return cell.outcome is not None


def is_scored(cell: Cell) -> bool:
    return cell.outcome is not None and cell.decision is not None


class Segmenter:
    """Makes the segments of one summary. `positive` is None where the outcome is a number."""

    def __init__(self, summary: Summary, positive: Label | None) -> None:
        self._summary, self._positive = summary, positive
        self._weight = total(summary.cells).weight
        self.overall = self._rate(summary.cells)[0]

    def of_rules(self, model: Model | None) -> tuple[Segment, ...]:
        parts = split_by(self._summary.point_cells or self._summary.cells, lambda cell: cell.rule)
        rules = () if model is None else named_rules(model)
        return tuple(self._of(parts.get(name, {}), name, _written(rule)) for name, rule in rules)

    def of_decisions(self, classes: Sequence[Label]) -> tuple[Segment, ...]:
        parts = split_by(self._summary.cells, lambda cell: cell.decision)
        labels = [*classes, None] if None in parts else classes
        return tuple(self._of(parts.get(label, {}), None, label) for label in labels)

    def _of(self, cells: Totals, rule: str | None, decision: Label | float | None) -> Segment:
        every, labelled = total(cells), int(total(cells, is_labelled).rows)
        rate, low, high = self._rate(cells)
        share, lift = ratio(every.weight, self._weight), ratio(rate, self.overall)
        return Segment(rule, decision, int(every.rows), share, labelled, rate, low, high, lift)

    def _rate(self, cells: Totals) -> tuple[float, float, float]:
        known = total(cells, is_labelled)
        if not known.weight:
            return math.nan, math.nan, math.nan
        size = known.effective_rows
        if self._positive is None:
            mean = self._summary.centre + known.outcome / known.weight
            reach = Z_95 * math.sqrt(variance(known) / (size - 1)) if size > 1 else math.inf
            return mean, mean - reach, mean + reach
        rate = total(cells, lambda cell: cell.outcome == self._positive).weight / known.weight
        return rate, *rate_interval(rate * size, size)


def _written(rule: Line) -> Label | float | None:
    value = getattr(rule.then, "value", None)
    return value if isinstance(value, str | int | float) else None


def variance(sums: Sums) -> float:
    """Of a numeric outcome."""
    mean = sums.outcome / sums.weight
    return max(sums.squared_outcome / sums.weight - mean * mean, 0.0)


def groups_of(
    summary: Summary, classes: Sequence[Label], positive: Label | None
) -> tuple[Group, ...]:
    """The largest group comes first."""
    parts = split_by(summary.cells, lambda cell: cell.group)
    groups: list[Group] = []
    for name in sorted(parts, key=lambda name: (-total(parts[name]).weight, str(name))):
        cells, every = parts[name], total(parts[name])
        decided = totals_by(cells, lambda cell: cell.decision)
        decisions = {c: ratio(decided.get(c, Sums()).weight, every.weight) for c in classes}
        if positive is None:
            rates = _number_rates(total(cells, is_scored), summary.centre)
        else:
            rates = _label_rates(cells, positive, are_decisions=positive in classes)
        base_decisions = groups[0].decisions if groups else decisions
        base_rates = groups[0].rates if groups else rates
        decision_ratios = {c: ratio(share, base_decisions[c]) for c, share in decisions.items()}
        ratios = {figure: ratio(rate, base_rates[figure]) for figure, rate in rates.items()}
        groups.append(Group(name, int(every.rows), decisions, rates, decision_ratios, ratios))
    return tuple(groups)


def _label_rates(cells: Totals, positive: Label, are_decisions: bool) -> dict[str, float]:
    known = {cell: sums for cell, sums in cells.items() if is_labelled(cell)}
    sides = split_by(known, lambda cell: cell.outcome == positive)
    positives, negatives = sides.get(True, {}), sides.get(False, {})
    rates = {"outcome_rate": ratio(total(positives).weight, total(known).weight)}
    if not are_decisions:
        return rates
    wrong = total(known, lambda cell: cell.decision != cell.outcome)
    false_alarms = total(negatives, lambda cell: cell.decision == positive)
    misses = total(positives, lambda cell: cell.decision != positive)
    return rates | {
        "error_rate": ratio(wrong.weight, total(known).weight),
        "false_positive_rate": ratio(false_alarms.weight, total(negatives).weight),
        "false_negative_rate": ratio(misses.weight, total(positives).weight),
    }


def _number_rates(scored: Sums, centre: float) -> dict[str, float]:
    return {
        "mean_outcome": centre + ratio(scored.outcome, scored.weight),
        "mean_prediction": centre + ratio(scored.outcome + scored.error, scored.weight),
        "rmse": math.sqrt(ratio(scored.squared_error, scored.weight)),
        "mae": ratio(scored.absolute_error, scored.weight),
    }
