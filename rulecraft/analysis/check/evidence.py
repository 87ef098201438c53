"""Rules against a table: the rows that each one gets, and whether its evidence still holds."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.check.result import CheckResult, Finding, RuleTally
from rulecraft.analysis.places import Place
from rulecraft.emit.wording import listed, spell_counts
from rulecraft.errors import DataError
from rulecraft.evidence.batches import Batch
from rulecraft.evidence.counting import summary_of
from rulecraft.evidence.outcomes import has_column
from rulecraft.evidence.sources import RemoteTable
from rulecraft.evidence.summary import Totals, split_by, total, totals_by
from rulecraft.ir import Ensemble, Label, Outcome
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted

# Standard errors between two shares. Chance alone goes this far about once in 15,000 tries.
_BEYOND_CHANCE = 4.0
_LABELS_SHOWN = 5


def with_data(
    result: CheckResult, inquiry: Inquiry, rules: RunnableModel, places: list[Place], X: Any, y: Any
) -> CheckResult:
    """`result` with what the rows show. Findings go to the inquiry."""
    target = rules.ir.target.name
    if y is None and (
        X.has_column(target) if isinstance(X, RemoteTable) else has_column(X, target)
    ):
        y = target
    summary = summary_of(rules, Batch(X, y), ranked=False)
    for name in summary.empty:
        message = f"The rules test {spell_name(name)}, but it is missing in every row of the data."
        inquiry.findings.append(Finding("empty", message, relevant=(name,)))
    if rules.classes:
        outcomes = Counter({label: int(s.rows) for label, s in summary.outcome_totals().items()})
        _check_labels(inquiry, rules.classes, outcomes)
    accuracy = _tally(None, summary.cells, rules.classes).accuracy
    result = replace(result, rows=summary.rows, accuracy=accuracy)
    if isinstance(rules.ir.body, Ensemble):
        return result
    by_rule = split_by(summary.cells, lambda cell: cell.rule)
    named = [place for place in places if not place.is_gap]
    seen = [_tally(place.name, by_rule.get(place.name, {}), rules.classes) for place in named]
    known_dead = {each.rule for each in inquiry.findings if each.kind == "dead"}
    for place, each in zip(named, seen, strict=True):
        if not each.rows and place.name not in known_dead:
            message = f"No row of the data reaches {place.name}."
            inquiry.information.append(inquiry.at(place, "unreached", message))
    _check_evidence(inquiry, list(_records(named, seen)), rules.classes, summary.rows)
    undecided = int(total(by_rule.get(None, {})).rows)
    return replace(result, rules=tuple(seen), rows_without_decision=undecided)


def _tally(rule: str | None, cells: Totals, classes: list[Label]) -> RuleTally:
    rows = int(total(cells).rows)
    labelled = {cell: sums for cell, sums in cells.items() if cell.outcome is not None}
    if not labelled:
        return RuleTally(rule, rows)
    if not classes:
        known = total(labelled, lambda cell: cell.decision is not None)
        rmse = math.sqrt(known.squared_error / known.rows) if known.rows else None
        return RuleTally(rule, rows, rmse=rmse)
    by_label = totals_by(labelled, lambda cell: cell.outcome)
    counts = tuple([int(by_label[label].rows) if label in by_label else 0 for label in classes])
    right = total(labelled, lambda cell: cell.outcome == cell.decision).rows
    return RuleTally(rule, rows, counts, right / total(labelled).rows)


def _check_labels(inquiry: Inquiry, classes: list[Label], totals: Counter[Label]) -> None:
    strange = [label for label, _ in totals.most_common() if label not in classes]
    if not strange:
        return
    shown = listed([*map(spell_value, strange[:_LABELS_SHOWN])], len(strange) > _LABELS_SHOWN)
    if len(strange) == len(totals):
        given = listed([*map(spell_value, classes[:_LABELS_SHOWN])], len(classes) > _LABELS_SHOWN)
        raise DataError(
            f"The true labels are {shown}, which the rules never give: theirs are {given}. "
            "To measure decisions against another outcome, use `evaluate`."
        )
    rows = counted(sum(totals[label] for label in strange), "row")
    message = f"The rules never give {shown}, the true label of {rows}."
    inquiry.information.append(Finding("labels", message))


class _Record(NamedTuple):
    """A rule's evidence beside what the data gives: rows by label, or else just its rows."""

    place: Place
    before: list[float]
    now: list[int]
    by_label: bool


def _records(places: list[Place], seen: list[RuleTally]) -> Iterator[_Record]:
    has_labels = any(each.counts is not None for each in seen)
    for place, each in zip(places, seen, strict=True):
        then = place.line.then
        # A used model's evidence describes that model alone, without the exceptions above it.
        if not isinstance(then, Outcome) or then.support is None or place.source.file is not None:
            continue
        if then.counts is not None and has_labels:
            now = each.counts or [0] * len(then.counts)
            yield _Record(place, list(then.counts), list(now), by_label=True)
        else:
            yield _Record(place, [then.support], [each.rows], by_label=False)


def _check_evidence(
    inquiry: Inquiry, records: list[_Record], classes: list[Label], rows: int
) -> None:
    counts = [n for record in records for n in record.before]
    recorded, reaching = sum(counts), sum(sum(record.now) for record in records)
    same_size = recorded in (rows, reaching) and all(n == int(n) for n in counts)
    same_table = same_size and _is_same_table(records, rows != reaching and recorded == rows)
    if records and not same_table:
        message = (
            f"The evidence counts {counted(recorded, 'row')} and does not seem to come from this "
            f"table of {rows:,}, so it is stale only where it is off by more than chance."
        )
        inquiry.information.append(Finding("evidence", message))
    for place, before, now, by_label in records:
        stale = before != now if same_table else _shares_differ(before, now)
        if same_size and not stale:
            stale = _shares_differ(
                [sum(before), recorded - sum(before)], [sum(now), rows - sum(now)]
            )
        if stale:
            was, found = counted(before[0], "row"), f"{now[0]:,}"
            if by_label:
                was, found = (
                    spell_counts(dict(zip(classes, n, strict=True))) for n in (before, now)
                )
            message = f"{place.name} records {was}, but the data gives {found}."
            inquiry.findings.append(inquiry.at(place, "stale", message))


def _is_same_table(records: list[_Record], some_go_elsewhere: bool) -> bool:
    """Whether evidence of a table's size was counted on that table, and not on another sample.

    Edits leave the total of each label as it was. They also leave most rules alone, or else move
    rows one way, from one branch to its neighbour. Another sample moves every count up or down.
    """
    moves = [
        [old - new for old, new in zip(record.before, record.now, strict=True)]
        for record in records
        if record.by_label
    ]
    net = [sum(by_label) for by_label in zip(*moves, strict=True)]
    if any(n < 0 for n in net) or (any(net) and not some_go_elsewhere):
        return False
    gains = [n > 0 for by_label in moves for n in by_label if n]
    # Between two rules, rows can only move one way, so that says nothing.
    if len(moves) > 2 and sum(a != b for a, b in pairwise(gains)) <= 1:
        return True
    return 2 * sum(record.before == record.now for record in records) >= len(records)


def _shares_differ(before: list[float], now: list[int]) -> bool:
    n_before, n_now = sum(before), sum(now)
    if not n_before or not n_now:
        return False
    for old, new in zip(before, now, strict=True):
        # Half a row of slack on each side keeps a single stray row from counting.
        gap = abs(old / n_before - new / n_now) - (1 / n_before + 1 / n_now) / 2
        pooled = (old + new) / (n_before + n_now)
        if gap > _BEYOND_CHANCE * math.sqrt(pooled * (1 - pooled) * (1 / n_before + 1 / n_now)):
            return True
    return False
