"""Fits the outcomes of rules to all the rows of a table. Their tests came from a sample."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, softmax

from rulecraft import ir
from rulecraft.evidence.summary import Summary, Sums, totals_by
from rulecraft.ir.scorecards import point_rules, scorecard
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.walk import map_blocks, map_rules, tested_inputs
from rulecraft.warehouse.labels import own_labels
from rulecraft.warehouse.leaves import leaf_columns
from rulecraft.warehouse.queries import Query
from rulecraft.warehouse.summaries import MOST_GROUPS, Roles

Floats = NDArray[np.float64]

_PROBABILITY_DIGITS = 3
_NUMBER_DIGITS = 6


def with_fitted_outcomes(model: ir.Model, summary: Summary) -> ir.Model:
    """Each rule gives what its rows show. Its old outcome counts as one more row, which keeps a
    probability above zero, and serves a rule that no row reaches."""
    classes = model.target.classes
    counted = totals_by(summary.cells, lambda cell: (cell.rule, cell.outcome))

    def fitted(rule: ir.Line) -> ir.Line:
        old = rule.then
        assert isinstance(old, ir.Outcome)  # A learner makes no other kind.
        if not classes:
            sums = counted.get((rule.name, True), Sums())
            if not sums.weight:
                return rule
            mean = _short(summary.centre + sums.outcome / sums.weight, _NUMBER_DIGITS)
            return replace(rule, then=replace(old, value=mean))
        cells = [counted.get((rule.name, label), Sums()) for label in classes]
        one_row = sum(each.weight for each in cells) / max(sum(each.rows for each in cells), 1) or 1
        weights = np.array([each.weight for each in cells]) + one_row * np.array(
            old.probabilities(classes)
        )
        shares = [_short(share, _PROBABILITY_DIGITS) for share in weights / weights.sum()]
        first = int(weights.argmax())
        shares[first] = round(1 - sum(shares[:first] + shares[first + 1 :]), 15)
        return replace(rule, then=ir.Outcome(classes[first], None, tuple(shares)))

    return rebuilt(map_blocks(model, lambda block: map_rules(block, fitted)))


def _short(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def with_fitted_points(model: ir.Model, table: Query, roles: Roles) -> ir.Model:
    """A scorecard with the points that fit all rows best. The rows are grouped by which rules hold
    for them. With too many such groups, the points stay as they are."""
    card = model.body
    assert isinstance(card, ir.Ensemble)
    found = _patterns(model, table, roles)
    if found is None:
        return model
    holds, targets, weights = found
    rules, scoring = point_rules(card), card.scoring
    design = np.column_stack([np.ones(len(holds)), holds])
    old = np.array([scoring.start, *(rule.points for rule in rules)])
    points = np.round(_best_points(design, targets, weights, old, scoring))
    # The start takes up what rounding the rules' points has moved.
    fixed = design[:, 1:] @ points[1:]
    points[:1] = np.round(_best_points(design[:, :1], targets, weights, points[:1], scoring, fixed))
    start, *added = map(tuple, (points + 0.0).tolist())
    fitted = [rule._replace(points=own, rows=None) for rule, own in zip(rules, added, strict=True)]
    return rebuilt(model, body=scorecard(fitted, replace(scoring, start=start), card.comments))


def _patterns(model: ir.Model, table: Query, roles: Roles) -> tuple[Floats, Floats, Floats] | None:
    """For each group: the rules that hold, what each score should give, and the weight."""
    assert isinstance(model.body, ir.Ensemble)
    classes, outcome, weight = model.target.classes, roles.outcome or "", roles.weight
    numbers = [ir.Input(name, "number") for name in (weight, None if classes else outcome) if name]
    if numbers:
        table, read = table.read(numbers, [*(c.name for c in tested_inputs(model)), outcome])
        weight, outcome = weight and read[0], outcome if classes else read[-1]
    query, leaves = leaf_columns(table, model, [outcome, weight])
    keys, y = list(map(query.column, leaves)), query.column(outcome)
    w = "1" if weight is None else query.column(weight)
    known = f"SUM(CASE WHEN {y} IS NOT NULL THEN {w} END)"
    if classes:
        rows = query.grouped([*keys, query.exact(outcome)], [known], MOST_GROUPS + 1)
    else:
        rows = query.grouped(keys, [f"SUM({w} * {y})", known], MOST_GROUPS + 1)
    if len(rows) > MOST_GROUPS:
        return None
    label = own_labels(classes)
    rows = [row for row in rows if row[-1] and (not classes or label(row[-2]) in classes)]
    holds = 1 - np.array([row[:-2] for row in rows], np.float64)  # Leaf 0 is where a rule holds.
    weights = np.array([row[-1] for row in rows], np.float64)
    if not classes:
        return holds, np.array([row[-2:-1] for row in rows], np.float64) / weights[:, None], weights
    scoring = model.body.scoring
    spoken_for = classes if len(scoring.start) > 1 else [classes[scoring.favoured]]
    targets = [[label(row[-2]) == each for each in spoken_for] for row in rows]
    return holds, np.array(targets, np.float64), weights


def _best_points(
    design: Floats, targets: Floats, weights: Floats, old: Floats, scoring: ir.Scoring,
    fixed: Floats | float = 0.0,
) -> Floats:  # fmt: skip
    """Minimises log loss, or squared error. The old points pull as hard as one row would."""
    shares, pull = weights / weights.sum(), 1 / max(weights.sum(), len(weights))
    base = scoring.scale * (design @ old + fixed - scoring.offset)
    # Steps are measured in the spread of the outcomes, so that the tolerances mean the same.
    unit = float(targets.std()) or 1.0 if scoring.link == "identity" else 1.0

    def loss(flat: Floats) -> tuple[float, Floats]:
        steps = flat.reshape(old.shape)
        z = base + unit * (design @ steps)
        if scoring.link == "identity":
            residuals = (z - targets) / unit
            losses = residuals**2 / 2
        elif scoring.link == "logistic":
            residuals, losses = expit(z) - targets, np.logaddexp(0, z) - targets * z
        else:
            probabilities = softmax(z, axis=1)
            residuals, losses = probabilities - targets, -targets * np.log(probabilities + 1e-300)
        gradient = design.T @ (shares[:, None] * residuals) + pull * steps
        return float(shares @ losses.sum(axis=1) + pull * (flat @ flat) / 2), gradient.ravel()

    options = {"gtol": 1e-9, "ftol": 1e-14}
    best = minimize(loss, np.zeros(old.size), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(old + best.x.reshape(old.shape) * unit / scoring.scale)
