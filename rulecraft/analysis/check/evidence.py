"""Rules against a table: the rows that each one gets, and whether its evidence still holds."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.check.result import CheckResult, Finding
from rulecraft.analysis.places import Place
from rulecraft.emit.wording import spell_counts
from rulecraft.evidence.tally import RuleTally, tally, true_values
from rulecraft.ir import Ensemble, Label, Outcome
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted

# Standard errors between two shares. Chance alone goes this far about once in 15,000 tries.
_BEYOND_CHANCE = 4.0


def with_data(
    result: CheckResult, inquiry: Inquiry, rules: RunnableModel, places: list[Place], X: Any, y: Any
) -> CheckResult:
    """`result` with what the rows show. Findings go to the inquiry."""
    truth = true_values(rules.ir.target, X, y)
    predicted = rules.predict(X)
    result = replace(result, rows=len(predicted))
    if truth is not None and rules.classes and (known := np.not_equal(truth, np.array(None))).any():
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
    _check_evidence(inquiry, named, seen, rules.classes, len(predicted))
    undecided = tallies[None].rows if None in tallies else 0
    return replace(result, rules=tuple(seen), rows_without_decision=undecided)


def _check_evidence(
    inquiry: Inquiry, places: list[Place], seen: list[RuleTally], classes: list[Label], rows: int
) -> None:
    recorded = [
        (place, place.line.then, each)
        for place, each in zip(places, seen, strict=True)
        if isinstance(place.line.then, Outcome)
        and place.line.then.support is not None
        # A used model's evidence describes that model alone, without the exceptions above it.
        and place.source.file is None
    ]
    counts = [n for _, then, _ in recorded for n in then.counts or [then.rows or 0.0]]
    reaching = sum(sum(each.counts) if each.counts else each.rows for *_, each in recorded)
    # Evidence from this very table must match it to the row. Any other can match only in shares.
    same_table = sum(counts) in (rows, reaching) and all(n == int(n) for n in counts)
    if recorded and not same_table:
        message = (
            f"The evidence counts {counted(sum(counts), 'row')} and is not from this table of "
            f"{rows:,}, so it is stale only where the shares of its labels are off."
        )
        inquiry.information.append(Finding("evidence", message))
    for place, then, each in recorded:
        if then.counts is not None and (each.counts is not None or not each.rows):
            before, now = list(then.counts), list(each.counts or [0] * len(classes))
            stale = before != now if same_table else _shares_differ(before, now)
            was, found = (spell_counts(dict(zip(classes, n, strict=True))) for n in (before, now))
        else:
            stale = same_table and then.support != each.rows
            was, found = counted(then.support or 0, "row"), f"{each.rows:,}"
        if stale:
            message = f"{place.name} records {was}, but the data gives {found}."
            inquiry.findings.append(inquiry.at(place, "stale", message))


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
