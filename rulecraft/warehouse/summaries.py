"""Fills a `Summary` with GROUP BY, as `evidence.summary.Summariser` does from rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from rulecraft import ir
from rulecraft.errors import DataError
from rulecraft.evidence.distribution import Distribution
from rulecraft.evidence.ranking import surprise
from rulecraft.evidence.summary import MOST_VALUES, Cell, Summary, Sums, Totals
from rulecraft.ir.walk import rules_in, tested_inputs
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.warehouse.labels import label_of, own_labels
from rulecraft.warehouse.leaves import leaf_columns
from rulecraft.warehouse.queries import Query, Results

# No more groups than this come back. With more distinct probabilities, neighbours are pooled.
MOST_GROUPS = 1_000_000
_PROBABILITY_STEPS = 2**18
_ROWS_FOR_CENTRE = 1_000
_RULES_AT_ONCE = 100


class Roles(NamedTuple):
    """The names of columns."""

    outcome: str | None = None
    weight: str | None = None
    group: str | None = None


class _Ranked(NamedTuple):
    """Groups of rows with one outcome and one probability of the class at `place`."""

    place: int
    outcomes: list[ir.Label]
    probabilities: Any
    weights: Any


def summary_of(table: Query, rules: RunnableModel, roles: Roles, ranked: bool) -> Summary:
    table, roles = _with_numbers_read(table, rules, roles)
    counter = _Counter(table, rules, roles)
    summary = Summary(counter.cells(), centre=counter.centre)
    body = rules.ir.body
    if isinstance(body, ir.Ensemble) and body.is_scorecard:
        summary.point_cells = counter.point_cells(body)
    if ranked and rules.classes and roles.outcome is not None:
        _add_ranking(summary, rules.classes, list(counter.probabilities(summary)))
    return summary


def _with_numbers_read(table: Query, rules: RunnableModel, roles: Roles) -> tuple[Query, Roles]:
    """Weights and numeric outcomes pass the same guards as an input does."""
    numbers = {"weight": roles.weight, "outcome": None if rules.classes else roles.outcome}
    wanted = {role: name for role, name in numbers.items() if name is not None}
    if not wanted:
        return table, roles
    inputs = [ir.Input(name, "number") for name in dict.fromkeys(wanted.values())]
    kept = [*(column.name for column in tested_inputs(rules.ir)), roles.outcome, roles.group]
    table, names = table.read(inputs, kept)
    read = dict(zip((column.name for column in inputs), names, strict=True))
    if roles.weight is not None:
        weight = table.column(read[roles.weight])
        is_wrong = f"CASE WHEN {weight} >= 0 AND {weight} <= 1e100 THEN 0 ELSE 1 END"
        [(wrong,)] = table.grouped([], [f"SUM({is_wrong})"])
        if wrong:
            raise DataError(
                f"Column {roles.weight!r} has no weight from 0 to 1e100 in {int(wrong):,} rows."
            )
    return table, roles._replace(**{role: read[name] for role, name in wanted.items()})


class _Counter:
    def __init__(self, table: Query, rules: RunnableModel, roles: Roles) -> None:
        self._table, self._rules, self._roles = table, rules, roles
        self._label = own_labels(rules.classes)
        self._has_numbers = not rules.classes and roles.outcome is not None
        self.centre = self._centre() if self._has_numbers else 0.0
        # Where each rule has fixed probabilities, its name is all that need be computed.
        self._fixed = _fixed_probabilities(rules)

    def _centre(self) -> float:
        outcome = self._table.column(self._roles.outcome or "")
        rows = self._table.engine.fetch(
            f"{self._table.settings}SELECT {outcome} AS y FROM {self._table.source} "
            f"WHERE {outcome} IS NOT NULL LIMIT {_ROWS_FOR_CENTRE}"
        )
        finite = [value for (value,) in rows if np.isfinite(value)]
        return float(np.median(finite)) if finite else 0.0

    def cells(self) -> Totals:
        has_rules = isinstance(self._rules.ir.body, ir.Block)
        query, results = self._table.scored(self._rules, self._roles, rule=has_rules)
        keys = self._keys(query, results)
        terms = self._terms(query, results.prediction)
        sums = [f"SUM({term})" for term in terms.values()]
        rows = query.grouped(list(keys.values()), sums, MOST_GROUPS + 1)
        cells: Totals = {}
        for row in rows:
            cell = self._cell(dict(zip(keys, row, strict=False)))
            cells[cell] = cells.get(cell, Sums()).plus(_sums(terms, row[len(keys) :]))
        outcomes, groups = {cell.outcome for cell in cells}, {cell.group for cell in cells}
        for what, values in (("true labels", outcomes), ("groups", groups)):
            if len(values - {None, *self._rules.classes}) > MOST_VALUES or len(rows) > MOST_GROUPS:
                raise DataError(
                    f"The table has more than {MOST_VALUES:,} different {what}. "
                    "Check which column was named."
                )
        return cells

    def _keys(self, query: Query, results: Results) -> dict[str, str]:
        keys = {"decision": self._key(query, results.prediction)}
        if results.rule is not None:
            keys["rule"] = query.exact(results.rule)
        if self._roles.outcome is not None:
            keys["outcome"] = self._key(query, self._roles.outcome)
        if self._roles.group is not None:
            keys["group"] = query.exact(self._roles.group)
        return keys

    def _key(self, query: Query, name: str) -> str:
        """A label, or for a number whether there is one."""
        if self._rules.classes:
            return query.exact(name)
        return f"CASE WHEN {query.column(name)} IS NULL THEN 0 ELSE 1 END"

    def _cell(self, found: dict[str, Any]) -> Cell:
        label: Callable[[Any], Any] = self._label if self._rules.classes else _true_or_none
        decision, outcome = label(found.get("decision")), label(found.get("outcome"))
        return Cell(found.get("rule"), decision, outcome, label_of(found.get("group")))

    def _terms(self, query: Query, prediction: str | None) -> dict[str, str]:
        """What is summed, by the fields of `Sums`."""
        terms, times = {"rows": "1"}, ""
        if self._roles.weight is not None:
            weight = query.column(self._roles.weight)
            terms |= {"weight": weight, "squared_weight": f"{weight} * {weight}"}
            times = f"{weight} * "
        if self._has_numbers and prediction is not None:
            outcome = query.column(self._roles.outcome or "")
            error = f"({query.column(prediction)} - {outcome})"
            centred = f"({outcome} - ({self.centre:.17e}))"
            numbers = {"error": error, "absolute_error": f"ABS{error}", "outcome": centred}
            numbers |= {"squared_error": f"{error} * {error}"}
            numbers |= {"squared_outcome": f"{centred} * {centred}"}
            terms |= {name: times + term for name, term in numbers.items()}
        return terms

    def point_cells(self, card: ir.Ensemble) -> Totals:
        """Sums over the rows for which each rule of a scorecard holds, and over the others."""
        table, prediction, outcome = self._table, None, self._roles.outcome
        if self._has_numbers:
            needed = [column.name for column in tested_inputs(self._rules.ir)]
            table, results = table.scored(self._rules, [*needed, *self._roles])
            prediction = results.prediction
        cells: Totals = {}
        decided = None if self._rules.classes else True
        for start in range(0, len(card.members), _RULES_AT_ONCE):
            some = replace(card, members=card.members[start : start + _RULES_AT_ONCE])
            model = replace(self._rules.ir, body=some)
            query, leaves = leaf_columns(table, model, [*self._roles, prediction])
            terms = self._terms(query, prediction)
            sums = [
                f"SUM(CASE WHEN {query.column(leaf)} = {side} THEN {term} END)"
                for leaf in leaves
                for side in (0, 1)
                for term in terms.values()
            ]
            keys = [] if outcome is None else [self._key(query, outcome)]
            names = [name for member in some.members for name in (member.block.lines[0].name, None)]
            for row in query.grouped(keys, sums):
                seen = self._cell({"outcome": row[0] if keys else None}).outcome
                for at, name in enumerate(names):
                    found = _sums(terms, row[len(keys) + at * len(terms) :])
                    if found.rows:
                        cell = Cell(name, decided, seen)
                        cells[cell] = cells.get(cell, Sums()).plus(found)
        return cells

    def probabilities(self, summary: Summary) -> Iterator[_Ranked]:
        n_classes = len(self._rules.classes)
        if self._fixed is not None:
            cells = [
                (c, s) for c, s in summary.cells.items() if None not in (c.outcome, c.decision)
            ]
            outcomes: list[Any] = [cell.outcome for cell, _ in cells]
            shares = np.array([self._fixed[cell.rule] for cell, _ in cells]).reshape(-1, n_classes)
            weights = np.array([sums.weight for _, sums in cells])
            yield from (_Ranked(at, outcomes, shares[:, at], weights) for at in range(n_classes))
            return
        query, results = self._table.scored(self._rules, self._roles, proba=True)
        # The two probabilities of two classes fall into the same groups, so one pass finds both.
        for indices in [[0, 1]] if n_classes == 2 else [[at] for at in range(n_classes)]:
            rows = self._by_probability(
                query, [results.probabilities[at] for at in indices], summary
            )
            rows = [row for row in rows if row[0] is not None and row[1] is not None]
            outcomes = [self._label(row[0]) for row in rows]
            numbers = np.array([row[1:] for row in rows], np.float64).reshape(-1, len(indices) + 1)
            for place, at in enumerate(indices):
                yield _Ranked(at, outcomes, numbers[:, place], numbers[:, -1])

    def _by_probability(self, query: Query, names: list[str], summary: Summary) -> list[Any]:
        """Rows of an outcome, the probabilities, and a weight."""
        outcome, shares = query.exact(self._roles.outcome or ""), list(map(query.column, names))
        weight = (
            "SUM(1)" if self._roles.weight is None else f"SUM({query.column(self._roles.weight)})"
        )
        if summary.rows <= MOST_GROUPS or summary.point_cells:
            rows = query.grouped([outcome, *shares], [weight], MOST_GROUPS + 1)
            if len(rows) <= MOST_GROUPS:
                return rows
        step = f"FLOOR({shares[0]} * {_PROBABILITY_STEPS})"
        rows = query.grouped([step, outcome], [*(f"AVG({share})" for share in shares), weight])
        # All outcomes in a step get one probability, or rounding alone would rank them.
        pooled: dict[Any, Any] = {}
        for row in sorted(rows, key=lambda row: (row[-1] or 0, str(row[1]))):
            pooled[row[0]] = row[2:-1]
        return [(row[1], *pooled[row[0]], row[-1]) for row in rows]


def _true_or_none(is_present: Any) -> bool | None:
    return True if is_present else None


def _sums(terms: dict[str, str], amounts: tuple[Any, ...]) -> Sums:
    found = {name: float(amount or 0) for name, amount in zip(terms, amounts, strict=False)}
    return Sums(**{"weight": found["rows"], "squared_weight": found["rows"]} | found)


def _fixed_probabilities(rules: RunnableModel) -> dict[str | None, tuple[float, ...]] | None:
    model = rules.executable
    if not isinstance(model.body, ir.Block):
        return None
    found: dict[str | None, tuple[float, ...]] = {}
    for rule in rules_in(model.body):
        if not isinstance(rule.then, ir.Outcome):
            return None
        found[rule.name] = rule.then.probabilities(model.target.classes)
    return found


def _add_ranking(summary: Summary, classes: list[ir.Label], ranked: list[_Ranked]) -> None:
    """Adds the distributions of probabilities, and the losses that follow from them."""
    scored = next((c for c in summary.cells if None not in (c.outcome, c.decision)), None)
    if scored is None:
        return
    squared_error = log_loss = 0.0
    for index, outcomes, probabilities, weights in ranked:
        is_own = np.array([outcome == classes[index] for outcome in outcomes], np.bool_)
        squared_error += float(weights @ (probabilities - is_own) ** 2)
        log_loss += float(weights[is_own] @ surprise(probabilities[is_own]))
        sides = [Distribution.of(probabilities[rows], weights[rows]) for rows in (is_own, ~is_own)]
        summary.scores[classes[index]] = sides[0], sides[1]
    # A row whose label the rules never give had the probability 0 for it.
    strays = sum(
        sums.weight
        for cell, sums in summary.cells.items()
        if None not in (cell.outcome, cell.decision) and cell.outcome not in classes
    )
    log_loss += strays * float(surprise(np.zeros(1))[0])
    # Only their totals are read, so one cell can hold both.
    losses = Sums(squared_error=squared_error + strays, log_loss=log_loss)
    summary.cells[scored] = summary.cells[scored].plus(losses)
