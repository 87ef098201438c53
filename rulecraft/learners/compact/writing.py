"""From codes and fitted values to conditions and outcomes that are fit to sign."""

import math
from collections.abc import Sequence

import numpy as np

from rulecraft.ir import Condition, Outcome
from rulecraft.ir.logic import Test, all_of
from rulecraft.ir.phrasing import condition_of
from rulecraft.learners.compact.coding import CodedColumn, Rule
from rulecraft.learners.compact.lesson import observed_of, spread_of, weights_of
from rulecraft.learners.dataset import Dataset
from rulecraft.trees import Floats, Indices

_FEWEST_PLACES, _MOST_EXTRA_DIGITS = 3, 3


def condition(rule: Rule, columns: Sequence[CodedColumn]) -> Condition:
    tests = [Test(columns[at].about.name, columns[at].values(codes)) for at, codes in rule]
    return condition_of(
        all_of(tests), {columns[at].about.name: columns[at].about for at, _ in rule}
    )


def shortened(values: Floats, data: Dataset) -> Floats:
    """Each row of values in few digits. Of two values, the higher never becomes the lower."""
    if data.n_classes:
        shares = np.bincount(data.y, data.weights)
        rarest = shares[shares > 0].min() / shares.sum()
        places = max(_FEWEST_PLACES, 1 - math.floor(math.log10(rarest)))
        return np.array([_probabilities(row, places) for row in values.tolist()])
    places = places_for(data)
    return np.array([[_number(value, places)] for value in values[:, 0].tolist()])


def places_for(data: Dataset) -> int:
    """The decimal places that give a numeric target's spread three digits."""
    return 2 - math.floor(math.log10(spread_of(observed_of(data), weights_of(data))))


def _number(value: float, places: int) -> float:
    """A value that is small beside the spread gets up to two more places."""
    own = 2 - math.floor(math.log10(abs(value))) if value else places
    return round(value, min(max(own, places), places + 2)) + 0.0


def _probabilities(shares: list[float], places: int) -> list[float]:
    """Two digits each, and none is zero. The largest takes what the others leave.

    Among many classes that are nearly level, it takes more digits for it to stay the largest.
    """
    largest = shares.index(max(shares))
    for extra in range(_MOST_EXTRA_DIGITS + 1):
        kept, least = places + extra, 10.0 ** -(places + extra)
        short = [round(float(f"{max(share, least):.{1 + extra}e}"), kept) for share in shares]
        short[largest] = 0.0
        short[largest] = round(1 - math.fsum(short), kept)
        if short[largest] == max(short):
            break
    return short


def outcomes(
    values: Floats, owners: Indices, data: Dataset, labels: Sequence[int] | None = None
) -> list[Outcome]:
    """An outcome for each rule, with the rows it owns as evidence. Labels default to likeliest."""
    n_rules, classes = len(values), data.target.classes
    if not classes:
        rows = np.bincount(owners, minlength=n_rules).tolist()
        return [Outcome(v, rows=float(n)) for v, n in zip(values[:, 0].tolist(), rows, strict=True)]
    counts: Floats = np.bincount(owners * len(classes) + data.y, None, values.size).astype(float)
    chosen = values.argmax(axis=1).tolist() if labels is None else labels
    return [
        Outcome.stating(classes[label], tuple(seen), tuple(shares), classes)
        for label, seen, shares in zip(
            chosen, counts.reshape(n_rules, -1).tolist(), values.tolist(), strict=True
        )
    ]
