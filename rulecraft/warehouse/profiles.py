"""Fills a `Profile` with GROUP BY, as `evidence.profile.Profiler` does from rows."""

from collections import Counter

import numpy as np

from rulecraft import ir
from rulecraft.evidence.distribution import Collector, Distribution
from rulecraft.evidence.profile import MOST_CATEGORIES, MOST_NUMBERS, Profile
from rulecraft.evidence.recorded import used_models, watched_trees
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.warehouse.leaves import leaf_rows
from rulecraft.warehouse.queries import Query, tree_value
from rulecraft.warehouse.sampling import uniform_sample
from rulecraft.warehouse.summaries import MOST_GROUPS, Roles, summary_of

# In a table too large to group by value, numbers are counted between this many quantiles.
_BINS = 256
_ROWS_FOR_BINS = 20_000


def profile_of(
    table: Query, rules: RunnableModel, outcome: str | None, has_baseline: bool
) -> Profile:
    profile = _results(table, rules, outcome, has_baseline)
    _add_inputs(profile, table, tested_inputs(rules.ir), has_baseline)
    for path, model in used_models(rules.ir).items():
        is_alike = bool(model.target.classes) == bool(rules.classes)
        used = RunnableModel(model)
        profile.used[path] = _results(table, used, outcome if is_alike else None, has_baseline)
    return profile


def missing_rows(table: Query, inputs: tuple[ir.Input, ...]) -> tuple[int, Counter[str]]:
    """All rows, and those in which each input is missing."""
    query, names = table.read(inputs)
    [(rows, *present)] = query.grouped(
        [], ["COUNT(*)", *(f"COUNT({query.column(n)})" for n in names)]
    )
    return rows, Counter({each.name: rows - n for each, n in zip(inputs, present, strict=True)})


def _results(
    table: Query, rules: RunnableModel, outcome: str | None, has_baseline: bool
) -> Profile:
    profile = Profile(summary_of(table, rules, Roles(outcome), ranked=False))
    if has_baseline:
        profile.score = _score_distribution(table, rules, profile.summary.rows)
    elif isinstance(rules.ir.body, ir.Ensemble):
        profile.leaves = leaf_rows(table, watched_trees(rules.ir))
        if outcome is not None and rules.classes:
            query, results = table.scored(rules, [outcome], proba=True)
            known = f"CASE WHEN {query.column(outcome)} IS NOT NULL"
            sums = [f"SUM({known} THEN {query.column(name)} END)" for name in results.probabilities]
            totals = [float(total or 0) for total in query.grouped([], sums)[0]]
            profile.expected = dict(zip(rules.classes, totals, strict=True))
    return profile


def _score_distribution(table: Query, rules: RunnableModel, n_rows: int) -> Distribution:
    query, results = table.scored(rules, proba=bool(rules.classes))
    name = results.probabilities[-1] if rules.classes else results.prediction
    if len(rules.classes) > 2:
        shares = [ir.Input(share, "number") for share in results.probabilities]
        highest = ir.Call("max", tuple(ir.Name(share.name) for share in shares))
        query, (name,) = query.computed(shares, [(highest, "number")])
    if n_rows > MOST_GROUPS:
        rows = uniform_sample(
            table, [c.name for c in tested_inputs(rules.ir)], _ROWS_FOR_BINS, n_rows
        )
        found = rules.evaluator.run(rows)
        shares_seen = found.probabilities() if rules.classes else found.values()[:, None]
        seen = np.asarray(shares_seen, np.float64)
        return _binned(query, name, seen.max(axis=1) if len(rules.classes) > 2 else seen[:, -1])
    return _distribution(query.grouped([query.column(name)], ["COUNT(*)"]))


def _add_inputs(
    profile: Profile, table: Query, inputs: tuple[ir.Input, ...], has_baseline: bool
) -> None:
    n_rows, profile.missing = missing_rows(table, inputs)
    numbers = [column for column in inputs if column.type == "number" and has_baseline]
    seen = None
    if numbers and n_rows > MOST_GROUPS:
        query, names = table.read(numbers)
        sample = uniform_sample(query, names, _ROWS_FOR_BINS, n_rows)
        seen = dict(zip(numbers, sample.columns, strict=True))
    for column in inputs:
        if column.type == "date" or not (has_baseline or column.type == "text"):
            continue
        query, (name,) = table.read([column])
        if seen is not None and column in seen:
            values = np.array(seen[column].to_pylist(), np.float64)
            profile.numbers[column.name] = _binned(query, name, values)
        elif column.type != "text":
            rows = query.grouped([query.column(name)], ["COUNT(*)"])
            profile.numbers[column.name] = _distribution(rows)
        else:
            rows = query.grouped([query.exact(name)], ["COUNT(*)"], MOST_CATEGORIES + 2)
            counts = Counter({text: n for text, n in rows if text is not None})
            if len(counts) <= MOST_CATEGORIES:
                profile.categories[column.name] = counts


def _distribution(rows: list[tuple[object, ...]]) -> Distribution:
    """From groups that end in a value and a count."""
    pairs = np.array([row[-2:] for row in rows if row[-2] is not None], np.float64).reshape(-1, 2)
    collector = Collector(MOST_NUMBERS)
    collector.add(pairs[:, 0].copy(), pairs[:, 1].copy())
    return collector.result()


def _binned(query: Query, name: str, sample: np.typing.NDArray[np.float64]) -> Distribution:
    """Every row is counted, at the least value in its bin. The sample only places the bins."""
    sample = np.sort(sample[np.isfinite(sample)])
    common = np.unique(sample[:: len(sample) // _BINS + 1]).tolist()
    column = ir.Input(name, "number")
    bins = build_model(ir.Target("bin"), [column], _search(name, common, 0))
    binned, (number,) = query.computed([column], [(tree_value(bins, "bins"), "number")], [name])
    value = binned.column(name)
    return _distribution(
        binned.grouped([binned.column(number)], [f"MIN({value})", f"COUNT({value})"])
    )


def _search(name: str, edges: list[float], first: int) -> ir.Block:
    if not edges:
        return ir.Block((ir.Line(None, ir.Outcome(float(first))),))
    middle = len(edges) // 2
    below = ir.Line(ir.Compare(name, "<", edges[middle]), _search(name, edges[:middle], first))
    return ir.Block((below, *_search(name, edges[middle + 1 :], first + middle + 1).lines))
