"""The aggregates from which every metric is worked out, and their counting from batches of rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import DataError
from rulecraft.evidence.batches import Batch
from rulecraft.evidence.distribution import Collector, Distribution, Floats, aligned
from rulecraft.evidence.outcomes import (
    Labels,
    places_among,
    read_labels,
    read_numbers,
    spell_labels,
)
from rulecraft.evidence.ranking import surprise
from rulecraft.ir import Block, Ensemble, Input, Label, Model
from rulecraft.ir.reading import boolean_levels
from rulecraft.ir.spelling import spell_value
from rulecraft.runtime.predictions import Predictions

# More distinct outcomes or groups than this are a sign that the wrong column was named.
MOST_VALUES = 1_000
# Ranking is exact up to this many distinct probabilities, which take 16 bytes each.
_MOST_SCORES = 10_500_000
# Up to this many possible cells are counted in place, and more are sorted first.
_DENSE_CELLS = 2**18

Key = TypeVar("Key", bound=Hashable)


class Cell(NamedTuple):
    """What rows are grouped by. None is no rule, no decision, an unknown outcome or no group.

    Where the rules predict a number, `decision` and `outcome` are True if there is one.
    """

    rule: str | None
    decision: Label | None
    outcome: Label | None
    group: Label | None = None


class Sums(NamedTuple):
    """Sums over the rows of a cell. From `squared_error` on, each term is times the row's weight.

    A sum means nothing in a cell that lacks the decision or the outcome that it needs.
    """

    rows: float = 0.0
    weight: float = 0.0
    squared_weight: float = 0.0
    squared_error: float = 0.0  # For labels, of the probabilities of all classes.
    log_loss: float = 0.0
    # The rest is for numbers. Outcomes are measured from `Summary.centre`.
    error: float = 0.0
    absolute_error: float = 0.0
    outcome: float = 0.0
    squared_outcome: float = 0.0

    def plus(self, other: Iterable[float]) -> "Sums":
        return Sums(*map(add, self, other))

    @property
    def effective_rows(self) -> float:
        """How many unweighted rows would give a mean as steady (Kish's effective size)."""
        return self.weight**2 / self.squared_weight if self.squared_weight else 0.0


Totals = dict[Cell, Sums]


@dataclass
class Summary:
    """All that is kept of a table. Its size does not grow with the rows, but for `scores`."""

    cells: Totals = field(default_factory=dict)
    # A scorecard's rules overlap, so a row counts here under each rule that holds for it.
    point_cells: Totals = field(default_factory=dict)
    # A class's probability among its own rows, and among the others. Of two classes, one will do.
    scores: dict[Label, tuple[Distribution, Distribution]] = field(default_factory=dict)
    # Any number near the outcomes. Squares that are measured from it keep their digits.
    centre: float = 0.0
    empty: list[str] = field(default_factory=list)  # Tested inputs that no row has a value for.

    @property
    def rows(self) -> int:
        return int(total(self.cells).rows)

    def outcome_totals(self) -> dict[Label, Sums]:
        found = totals_by(self.cells, lambda cell: cell.outcome)
        return {label: sums for label, sums in found.items() if label is not None}


def total(cells: Totals, where: Callable[[Cell], bool] = lambda _: True) -> Sums:
    chosen = (sums for cell, sums in cells.items() if where(cell))
    return Sums(*map(sum, zip(*chosen, strict=True)))


def split_by(cells: Totals, key: Callable[[Cell], Key]) -> dict[Key, Totals]:
    parts: dict[Key, Totals] = defaultdict(dict)
    for cell, sums in cells.items():
        parts[key(cell)][cell] = sums
    return dict(parts)


def totals_by(cells: Totals, key: Callable[[Cell], Key]) -> dict[Key, Sums]:
    return {name: total(part) for name, part in split_by(cells, key).items()}


class Summariser:
    """Counts batches into a `Summary`. Without a `model`, rules are not told apart.

    With `ranked` false, probabilities are not kept, which is most of the work.
    """

    def __init__(
        self,
        classes: Sequence[Label],
        model: Model | None = None,
        positive: Label | None = None,
        ranked: bool = True,
    ) -> None:
        self._classes, self._positive, self._is_ranked = list(classes), positive, ranked
        self._body = None if model is None else model.body
        self._summary, self._rows = Summary(), 0
        self._has_centre = False
        self._booleans: dict[bool, str] = {}
        self._collectors: dict[int, tuple[Collector, Collector]] = {}
        self._seen: dict[str, set[Label]] = defaultdict(set)
        # A column may hold a label in another type, such as 1 for "1", or true for "yes".
        self._own_labels: dict[Label | None, Label] = {_as_text(c): c for c in classes}
        self._own_labels |= {label: label for label in classes}
        if all(isinstance(label, str) for label in classes):
            self._booleans = boolean_levels(Input("", "text", tuple(map(str, classes))))

    def add(self, predictions: Predictions, batch: Batch) -> None:
        count = self._labels if self._classes else self._numbers
        weights = None if batch.weights is None else self._weights(batch)
        decisions, outcomes, terms = count(predictions, batch, weights)
        n_rows = len(decisions.codes)
        if weights is not None:
            terms = {name: term * weights for name, term in terms.items()}
            terms |= {"weight": weights, "squared_weight": weights**2}
        rules = groups = _constant(n_rows)
        if batch.groups is not None:
            groups = read_labels(batch.data, batch.groups, "group")
            self._limit("groups", groups.totals())
        if isinstance(self._body, Block):
            reached, names = predictions.rule_indices()
            rules = Labels(reached, names.tolist())
        _count(self._summary.cells, [rules, decisions, outcomes, groups], terms)
        if isinstance(self._body, Ensemble) and self._body.is_scorecard:
            self._count_point_rules(self._body, predictions, outcomes, terms)
        self._rows += n_rows

    def result(self) -> Summary:
        for index, (own, others) in self._collectors.items():
            self._summary.scores[self._classes[index]] = aligned(own.result(), others.result())
        return self._summary

    def _weights(self, batch: Batch) -> Floats:
        weights = read_numbers(batch.data, batch.weights, "sample_weight")
        wrong = ~((weights >= 0) & (weights <= 1e100))
        if wrong.any():
            at = int(wrong.argmax())
            found = "no weight" if np.isnan(weights[at]) else f"the weight {weights[at]:g}"
            raise DataError(
                f"Data row {self._rows + at + 1:,} has {found}. Weights run from 0 to 1e100."
            )
        return weights

    def _labels(
        self, predictions: Predictions, batch: Batch, weights: Floats | None
    ) -> tuple[Labels, Labels, dict[str, Floats]]:
        decided = predictions.class_indices()
        decisions = Labels(decided + 1, [None, *self._classes])
        if batch.outcomes is None:
            return decisions, _constant(len(decided)), {}
        codes, values = read_labels(batch.data, batch.outcomes)
        outcomes = Labels(codes, list(map(self.own_label, values)))
        self._limit("true labels", outcomes.totals().keys() - set(self._classes))
        if not self._is_ranked:
            return decisions, outcomes, {}
        truth = places_among(outcomes.values, self._classes).take(codes)
        probabilities = predictions.probabilities()
        is_known = np.array([value is not None for value in outcomes.values]).take(codes)
        self._collect(probabilities, truth, is_known & (decided >= 0), weights)
        own = np.where(truth >= 0, probabilities[np.arange(len(truth)), truth], 0.0)
        squares = np.einsum("ij,ij->i", probabilities, probabilities) - own**2 + (1 - own) ** 2
        return decisions, outcomes, {"squared_error": squares, "log_loss": surprise(own)}

    def own_label(self, value: Label | None) -> Label | None:
        """The class that an outcome stands for, or else the outcome as it is."""
        if isinstance(value, bool) and value in self._booleans:
            return self._booleans[value]
        if value is None or value in self._own_labels:
            return self._own_labels.get(value)
        return self._own_labels.get(_as_text(value), value)

    def _collect(
        self, probabilities: Floats, truth: NDArray[Any], used: NDArray[Any], weights: Floats | None
    ) -> None:
        if not used.any():
            return
        if not self._collectors:
            ranked = self._ranked_classes(truth, used if weights is None else used * weights)
            limit = _MOST_SCORES // len(ranked)
            self._collectors = {index: (Collector(limit), Collector(limit)) for index in ranked}
        for index, collectors in self._collectors.items():
            scores, is_own = probabilities[:, index], truth == index
            for collector, rows in zip(collectors, (is_own & used, ~is_own & used), strict=True):
                collector.add(scores[rows], None if weights is None else weights[rows])

    def _ranked_classes(self, truth: NDArray[Any], weights: NDArray[Any]) -> Sequence[int]:
        if len(self._classes) != 2:
            return range(len(self._classes))
        # The first rows suggest which class will be the positive one. The other is its mirror.
        asked = self.own_label(self._positive)
        if asked is not None and asked in self._classes:
            return [self._classes.index(asked)]
        return [int(weights[truth == 1].sum() <= weights[truth == 0].sum())]

    @np.errstate(invalid="ignore", over="ignore")
    def _numbers(
        self, predictions: Predictions, batch: Batch, weights: Floats | None
    ) -> tuple[Labels, Labels, dict[str, Floats]]:
        predicted = np.asarray(predictions.values(), np.float64)
        if batch.outcomes is None:
            return _presence(predicted), _constant(len(predicted)), {}
        truth = read_numbers(batch.data, batch.outcomes, "y")
        if not self._has_centre and (finite := truth[np.isfinite(truth)]).size:
            self._summary.centre, self._has_centre = float(np.median(finite)), True
        errors, outcomes = predicted - truth, truth - self._summary.centre
        terms = {
            "error": errors,
            "absolute_error": np.abs(errors),
            "squared_error": errors**2,
            "outcome": outcomes,
            "squared_outcome": outcomes**2,
        }
        return _presence(predicted), _presence(truth), terms

    def _count_point_rules(
        self, card: Ensemble, predictions: Predictions, outcomes: Labels, terms: dict[str, Floats]
    ) -> None:
        leaves, nothing = predictions.leaves(), _constant(len(outcomes.codes))
        decided = Labels(nothing.codes, [None if self._classes else True])
        # No probability belongs to a single rule, but the errors of a number do.
        terms = {name: t for name, t in terms.items() if "weight" in name or not self._classes}
        for at, member in enumerate(card.members):
            rules = Labels(leaves[:, at], [member.block.lines[0].name, None])
            _count(self._summary.point_cells, [rules, decided, outcomes, nothing], terms)

    def _limit(self, what: str, values: Iterable[Label]) -> None:
        seen = self._seen[what]
        seen.update(values)
        if len(seen) > MOST_VALUES:
            raise DataError(
                f"The data has more than {MOST_VALUES:,} different {what}, such as "
                f"{spell_labels(sorted(seen, key=str)[:3])}. Check which column was named."
            )


def _as_text(label: Label) -> str:
    return label if isinstance(label, str) else spell_value(label)


def _constant(n_rows: int) -> Labels:
    return Labels(np.zeros(n_rows, np.int8), [None])


def _presence(numbers: Floats) -> Labels:
    return Labels(np.isnan(numbers).view(np.int8), [True, None])


def _count(cells: Totals, keys: Sequence[Labels], terms: Mapping[str, Floats]) -> None:
    """Adds to `cells` what `SELECT keys, COUNT(*), SUM(terms) … GROUP BY keys` would give."""
    shape = [len(key.values) for key in keys]
    numbers = np.zeros(len(keys[0].codes), np.int64)
    for key, size in zip(keys, shape, strict=True):
        if size > 1:
            numbers *= size
            numbers += key.codes
    possible = math.prod(shape)
    if possible > _DENSE_CELLS:
        candidates, numbers = np.unique(numbers, return_inverse=True)
    else:
        candidates = np.arange(possible)
    rows = np.bincount(numbers)
    kept = np.flatnonzero(rows)
    sums = np.zeros((len(kept), len(Sums._fields)))
    sums[:, :3] = rows[kept, None]  # Unless there are weights, each row weighs 1.
    for name, term in terms.items():
        sums[:, Sums._fields.index(name)] = np.bincount(numbers, term)[kept]
    places = np.unravel_index(candidates[kept], shape)
    named = [[key.values[at] for at in own.tolist()] for key, own in zip(keys, places, strict=True)]
    for cell, amounts in zip(map(Cell, *named), sums.tolist(), strict=True):
        cells[cell] = cells.get(cell, Sums()).plus(amounts)
