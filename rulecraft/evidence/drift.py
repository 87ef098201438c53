"""Comparisons of two profiles, or of one with the evidence in the rules. Each says how large the
change is, and how likely chance alone would be to make it."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from rulecraft.emit.wording import listed, plain_text
from rulecraft.evidence.figures import amount, percent
from rulecraft.evidence.intervals import Z_95, rate_interval
from rulecraft.evidence.profile import Profile
from rulecraft.evidence.recorded import leaf_rows, watched_trees
from rulecraft.evidence.segments import is_labelled, named_rules, variance
from rulecraft.evidence.significance import rates_p_value, student_p_value
from rulecraft.evidence.stability import Bins, number_bins, stability
from rulecraft.evidence.summary import Cell, Summary, Sums, Totals, split_by, total, totals_by
from rulecraft.ir import Ensemble, Input, Label, Model
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.walk import blocks_of

Kind = Literal["stability", "missing", "unseen", "outcome"]
Key = TypeVar("Key", bound=Hashable)

# What counts as large. docs/evidence.md lists these for users.
LARGE_PSI = 0.1
_LARGE_MISSING = 0.05
_LARGE_UNSEEN = 0.01
_LARGE_ODDS_RATIO = 1.5
_LARGE_SHARE_OF_RATE = 0.1  # Of the whole table's rate, so that 0% to 0.01% is no finding.
_LARGE_DEVIATIONS = 0.25
# Rules were chosen to fit their training rows, whose counts therefore overstate how they differ.
# Such a row counts for this much of a fresh one.
_WORTH_OF_TRAINING_ROW = 0.5
_EXAMPLES = 3
ALL_ROWS = "all rows"


@dataclass(frozen=True)
class Comparison:
    """`before` and `now` are rates or means; for stability, the shares of the bin that moved most.

    `p_value` is NaN where the change is too small for it to matter.
    """

    kind: Kind
    subject: str  # An input, a rule, "rules", "decisions", "score" or "all rows".
    before: float
    now: float
    is_large: bool
    p_value: float
    message: str
    psi: float | None = None
    interval: tuple[float, float] | None = None  # Of `before`, at 95%.
    label: Label | None = None  # The outcome whose rate it is.
    input: str | None = None
    rule: str | None = None
    file: str | None = None  # Of the used model that it is about.


def _stability(subject: str, title: str, bins: Bins) -> Iterator[Comparison]:
    if (found := stability(bins)) is None:
        return
    psi, p_value, moved, before, now = found
    message = (
        f"{title} shifted (PSI {psi:.2f}). The largest move is for {moved}: "
        f"from {percent(before)} of the rows to {percent(now)}."
    )
    yield Comparison("stability", subject, before, now, psi >= LARGE_PSI, p_value, message, psi)


def _bins(
    before: Mapping[Key, float], now: Mapping[Key, float], name: Callable[[Key], str]
) -> Bins:
    keys = list({**before, **now})
    return Bins(
        list(map(name, keys)), *([side.get(k, 0.0) for k in keys] for side in (before, now))
    )


def compare_decisions(model: Model, before: Summary, now: Summary) -> Iterator[Comparison]:
    """How the rows spread over the rules and the decisions."""

    def bins(key: Callable[[Cell], Label | None]) -> Bins:
        old, new = (
            {name: sums.rows for name, sums in totals_by(side.cells, key).items()}
            for side in (before, now)
        )
        return _bins(old, new, plain_text)

    if not isinstance(model.body, Ensemble):
        yield from _stability("rules", "The rows' spread over the rules", bins(lambda c: c.rule))
    elif model.body.is_scorecard:
        held = [totals_by(side.point_cells, lambda cell: cell.rule) for side in (before, now)]
        for name, _ in named_rules(model):
            rows = [side.get(name, Sums()).rows for side in held]
            yield from _point_rule(name, rows[0], before.rows, rows[1], now.rows)
    if model.target.classes:
        yield from _stability("decisions", "The decisions", bins(lambda cell: cell.decision))


def _point_rule(
    name: str, held: float, rows: float, held_now: float, rows_now: float
) -> Iterator[Comparison]:
    bins = Bins(["where it holds"] * 2, [held, rows - held], [held_now, rows_now - held_now])
    for each in _stability(name, "", bins):
        before, now = held / rows, held_now / rows_now
        message = (
            f"{plain_text(name)} holds for {percent(now)} of the rows, "
            f"against {percent(before)} (PSI {each.psi:.2f})."
        )
        yield replace(each, before=before, now=now, message=message, rule=name)


def compare_scores(model: Model, before: Profile, now: Profile) -> Iterator[Comparison]:
    classes, title = model.target.classes, "The prediction"
    if classes:
        of_second = f"The probability of {plain_text(classes[-1])}"
        title = of_second if len(classes) == 2 else "The highest probability"
    if before.score is not None and now.score is not None and before.score.total:
        yield from _stability("score", title, number_bins(before.score, now.score))


def compare_leaves(model: Model, now: Profile) -> Iterator[Comparison]:
    """An ensemble against its evidence: each rule of a scorecard, or the tree that moved most."""
    assert isinstance(model.body, Ensemble)
    counts = iter(now.leaves)
    trees: list[Comparison] = []
    for number, block in enumerate(blocks_of(watched_trees(model)), 1):
        leaves = leaf_rows(block)
        rows, recorded = [next(counts) for _ in leaves], [n for n in leaves if n is not None]
        if len(recorded) < max(len(leaves), 2):
            continue
        if model.body.is_scorecard:
            yield from _point_rule(
                block.lines[0].name, recorded[0], sum(recorded), rows[0], sum(rows)
            )
            continue
        names = [f"its leaf {at:,}" for at in range(1, len(rows) + 1)]
        bins = Bins(names, [n * _WORTH_OF_TRAINING_ROW for n in recorded], rows)
        trees += _stability("rules", f"The rows' spread over tree {number}", bins)
    if trees:
        worst = min(trees, key=lambda each: (not each.is_large, each.p_value))
        yield replace(worst, p_value=min(worst.p_value * len(trees), 1.0))


def compare_input(
    column: Input, before: Profile | None, now: Profile, evidence_rows: float
) -> Iterator[Comparison]:
    name, title = column.name, f"The input {plain_text(column.name)}"
    found = list(_missing(name, before, now))
    if name in now.categories:
        if before is None and column.levels:
            # At worst each listed value was seen once, which bounds the share of new ones.
            known = min(len(column.levels), evidence_rows)
            found += _unseen(name, now.categories[name], set(column.levels), known, evidence_rows)
        elif before is not None and (old := before.categories.get(name)):
            # Values seen once show how often a fair sample brings new ones (Good and Turing).
            once = sum(rows == 1 and text not in column.levels for text, rows in old.items())
            found += _unseen(name, now.categories[name], {*old, *column.levels}, once, old.total())
            found += _stability(name, title, _bins(old, now.categories[name], spell_value))
    elif before is not None and name in before.numbers and before.numbers[name].total:
        bins = number_bins(before.numbers[name], now.numbers[name])
        if column.type == "boolean":
            words = {"0": "false", "1": "true"}
            bins = bins._replace(names=[words.get(each, each) for each in bins.names])
        found += _stability(name, title, bins)
    return (replace(each, input=name) for each in found)


def _missing(name: str, before: Profile | None, now: Profile) -> Iterator[Comparison]:
    missing, rows = now.missing[name], now.summary.rows
    is_empty, share = missing == rows, missing / rows
    state = "empty in every row" if is_empty else f"missing in {percent(share)} of the rows"
    message = f"The input {plain_text(name)} is {state}"
    if before is None:  # The evidence does not record missing values.
        p_value = 0.0 if is_empty else math.nan
        yield Comparison("missing", name, math.nan, share, is_empty, p_value, f"{message}.")
        return
    counts = (before.missing[name], before.summary.rows, missing, rows)
    was = counts[0] / counts[1]
    is_large = abs(share - was) >= _LARGE_MISSING or (is_empty and was < 1)
    p_value = rates_p_value(*counts) if is_large else math.nan
    message += f", against {percent(was)}."
    yield Comparison("missing", name, was, share, is_large, p_value, message)


def _unseen(
    name: str, counts: Counter[str], known: set[str], usual: float, usual_rows: float
) -> Iterator[Comparison]:
    new = Counter({text: rows for text, rows in counts.items() if text not in known})
    if not counts.total() or not usual_rows:
        return
    was, share = usual / usual_rows, new.total() / counts.total()
    is_large = share - was >= _LARGE_UNSEEN
    p_value = (
        rates_p_value(usual, usual_rows, new.total(), counts.total()) if is_large else math.nan
    )
    examples = [spell_value(text) for text, _ in new.most_common(_EXAMPLES)]
    message = f"In the input {plain_text(name)}, {percent(share)} of the values are new"
    message += f": {listed(examples, more=len(new) > _EXAMPLES)}." if new else "."
    yield Comparison("unseen", name, was, share, is_large, p_value, message)


def expected_summary(now: Profile, evidence_rows: float) -> Summary:
    """An ensemble's evidence counts no outcomes. So its predictions for the new rows stand in, as
    if they had come true on as many rows as it was learned from."""
    scored = total(now.summary.cells, is_labelled)
    scale = evidence_rows / scored.rows if scored.rows else 0.0
    if now.expected:
        counts = {label: rows * scale for label, rows in now.expected.items()}
        return Summary({Cell(None, None, label): Sums(n, n, n) for label, n in counts.items()})
    rows, outcome = evidence_rows, (scored.outcome + scored.error) * scale
    sums = Sums(rows, rows, rows, outcome=outcome, squared_outcome=outcome**2 / (rows or 1))
    return Summary({Cell(None, None, True): sums}, centre=now.summary.centre)


def compare_outcomes(
    before: Summary, now: Summary, positive: Label | None, is_training: bool
) -> Iterator[Comparison]:
    """Over all rows, and then for each rule. `positive` is None where the outcome is a number."""
    rates = _Rates(before, now, positive)
    yield from rates.compare(ALL_ROWS, before.cells, now.cells, 1.0)
    worth = _WORTH_OF_TRAINING_ROW if is_training else 1.0
    old, new = (split_by(s.point_cells or s.cells, lambda cell: cell.rule) for s in (before, now))
    for name in old:
        if name is not None and name in new:
            for each in rates.compare(name, old[name], new[name], worth):
                yield replace(each, rule=name)


class _Rates:
    def __init__(self, before: Summary, now: Summary, positive: Label | None) -> None:
        self._centres, self._positive = (before.centre, now.centre), positive
        whole = total(before.cells, is_labelled)
        if positive is None:
            spread = max(variance(whole), variance(total(now.cells, is_labelled)))
            self._least_change = _LARGE_DEVIATIONS * math.sqrt(spread)
        else:
            rate = self._hits(before.cells) / whole.weight
            self._least_change = _LARGE_SHARE_OF_RATE * min(rate, 1 - rate)

    def compare(self, name: str, before: Totals, now: Totals, worth: float) -> Iterator[Comparison]:
        old, new = total(before, is_labelled), total(now, is_labelled)
        if not (old.weight and new.weight):
            return
        if self._positive is None:
            was, found, interval, is_large, p_value = self._means(old, new, worth)
            what, spell = "the mean outcome", amount
        else:
            was, found = self._hits(before) / old.weight, self._hits(now) / new.weight
            interval = rate_interval(was * old.weight, old.weight)
            odds = sorted([was * (1 - found), found * (1 - was)])
            is_large = (
                odds[1] >= _LARGE_ODDS_RATIO * odds[0] and abs(found - was) > self._least_change
            )
            counts = (was * old.weight * worth, old.weight * worth, self._hits(now), new.weight)
            p_value = rates_p_value(*counts) if is_large else math.nan
            what, spell = f"the rate of {plain_text(self._positive)}", percent
        message = (
            f"For {plain_text(name)}, {what} is {spell(found)}, against {spell(was)} "
            f"({spell(interval[0])} to {spell(interval[1])})."
        )
        yield Comparison(
            "outcome", name, was, found, is_large, p_value, message, None, interval, self._positive
        )

    def _hits(self, cells: Totals) -> float:
        return total(cells, lambda cell: cell.outcome == self._positive).weight

    def _means(
        self, old: Sums, new: Sums, worth: float
    ) -> tuple[float, float, tuple[float, float], bool, float]:
        was = self._centres[0] + old.outcome / old.weight
        found = self._centres[1] + new.outcome / new.weight
        # The evidence records no spread within a rule, and a few rows show little of it.
        spread = max(variance(old), variance(new), self._least_change**2)
        error = math.sqrt(spread / (old.weight * worth) + spread / new.weight)
        p_value = student_p_value(found - was, error, min(old.weight, new.weight) - 1)
        reach = Z_95 * math.sqrt(spread / old.weight)
        return (
            was,
            found,
            (was - reach, was + reach),
            abs(found - was) > self._least_change,
            p_value,
        )
