"""Rules against a table: the rows that each one gets, and whether its evidence still holds."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.check.result import CheckResult, Finding
from rulecraft.analysis.places import Place
from rulecraft.emit.wording import listed, spell_counts
from rulecraft.errors import DataError
from rulecraft.evidence.tally import RuleTally, tally, true_values
from rulecraft.frames.encoding import empty_columns
from rulecraft.ir import Ensemble, Label, Outcome
from rulecraft.ir.spelling import spell_name, spell_value
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted

# Standard errors between two shares. Chance alone goes this far about once in 15,000 tries.
_BEYOND_CHANCE = 4.0
_LABELS_SHOWN = 5


def with_data(
    result: CheckResult, inquiry: Inquiry, rules: RunnableModel, places: list[Place], X: Any, y: Any
) -> CheckResult:
    """`result` with what the rows show. Findings go to the inquiry."""
    truth = true_values(rules.ir.target, X, y)
    predicted = rules.predict(X)
    result = replace(result, rows=len(predicted))
    _check_columns(inquiry, rules, X)
    if truth is not None and rules.classes and (known := np.not_equal(truth, np.array(None))).any():
        _check_labels(inquiry, rules.classes, Counter(truth[known].tolist()))
        result = replace(result, accuracy=float((truth[known] == predicted[known]).mean()))
    if isinstance(rules.ir.body, Ensemble):
        return result
    tallies = tally(rules, X, truth)
    named = [place for place in places if not place.is_gap]
    seen = [tallies.get(place.name) or RuleTally(place.name, 0) for place in named]
    known_dead = {each.rule for each in inquiry.findings if each.kind == "dead"}
    for place, each in zip(named, seen, strict=True):
        if not each.rows and place.name not in known_dead:
            message = f"No row of the data reaches {place.name}."
            inquiry.information.append(inquiry.at(place, "unreached", message))
    _check_evidence(inquiry, list(_records(named, seen)), rules.classes, len(predicted))
    undecided = tallies[None].rows if None in tallies else 0
    return replace(result, rules=tuple(seen), rows_without_decision=undecided)


def _check_columns(inquiry: Inquiry, rules: RunnableModel, X: Any) -> None:
    needed = [column.name for column in tested_inputs(rules.ir)]
    for name in empty_columns(X, rules.inputs, needed):
        message = f"The rules test {spell_name(name)}, but it is missing in every row of the data."
        inquiry.findings.append(Finding("empty", message, relevant=(name,)))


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
    total, reaching = sum(counts), sum(sum(record.now) for record in records)
    same_size = total in (rows, reaching) and all(n == int(n) for n in counts)
    same_table = same_size and _is_same_table(records, rows != reaching and total == rows)
    if records and not same_table:
        message = (
            f"The evidence counts {counted(total, 'row')} and does not seem to come from this "
            f"table of {rows:,}, so it is stale only where it is off by more than chance."
        )
        inquiry.information.append(Finding("evidence", message))
    for place, before, now, by_label in records:
        stale = before != now if same_table else _shares_differ(before, now)
        if same_size and not stale:
            stale = _shares_differ([sum(before), total - sum(before)], [sum(now), rows - sum(now)])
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
