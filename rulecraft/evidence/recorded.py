"""What the evidence in the rules records of the table that they were learned from."""

import math

from msgspec.structs import replace

from rulecraft.evidence.segments import named_rules
from rulecraft.evidence.summary import Cell, Summary, Sums, Totals, total, totals_by
from rulecraft.ir import Block, Ensemble, Model, Outcome, Score
from rulecraft.ir.linking import links_of
from rulecraft.ir.walk import blocks_of, rules_in, uses_in

# Without a baseline, this many trees of an ensemble stand for all of them.
_TREES_WATCHED = 10


def used_models(model: Model) -> dict[str, Model]:
    """The models that these rules hand rows to or ask for a value, by their paths."""
    return {link.path: link.model for link in links_of(model)}


def watched_trees(model: Model) -> Model:
    """An ensemble cut to the members whose leaves are compared with their evidence."""
    assert isinstance(model.body, Ensemble)
    if model.body.is_scorecard:
        return model
    return replace(model, body=replace(model.body, members=model.body.members[:_TREES_WATCHED]))


def has_probabilities(model: Model) -> bool:
    """Learned rules have, and a policy that someone wrote has not."""
    if not isinstance(model.body, Block):
        return True
    outcomes = (rule.then for _, rule in named_rules(model))
    return any(not isinstance(each, Outcome) or each.counts or each.stated for each in outcomes)


def evidence_summary(model: Model, centre: float = 0.0) -> Summary | None:
    """The table that the rules' evidence describes, if every rule has some."""
    if isinstance(model.body, Ensemble) or uses_in(model):
        return None
    classes, cells = model.target.classes, Totals()
    for name, rule in named_rules(model):
        then = rule.then
        if not isinstance(then, Outcome) or then.support is None:
            return None
        if isinstance(then.value, float):
            rows, mean = then.support, then.value - centre
            sums = Sums(rows, rows, rows, outcome=rows * mean, squared_outcome=rows * mean * mean)
            cells[Cell(name, True, True)] = sums
            continue
        for label, rows in zip(classes, then.counts or (), strict=True):
            if rows:
                cells[Cell(name, then.value, label)] = Sums(rows, rows, rows)
    return Summary(cells, centre=centre) if total(cells).rows else None


def evidence_rows(model: Model) -> float:
    """The rows behind the rules, or else behind a model that they use."""
    return max(map(own_evidence_rows, [model, *used_models(model).values()]))


def own_evidence_rows(model: Model) -> float:
    if not isinstance(model.body, Ensemble):
        summary = evidence_summary(model)
        return 0 if summary is None else summary.rows
    for tree in blocks_of(model):
        rows = leaf_rows(tree)
        if None not in rows:
            return math.fsum(n or 0.0 for n in rows)
    return 0


def leaf_rows(tree: Block) -> list[float | None]:
    return [leaf.then.rows for leaf in rules_in(tree) if isinstance(leaf.then, Score)]


def matches_evidence(model: Model, summary: Summary) -> bool:
    """Whether each rule gets as many rows as its evidence counts, as on its training table."""

    def rule_rows(counted: Summary) -> dict[str | None, float]:
        by_rule = totals_by(counted.cells, lambda cell: cell.rule)
        return {name: sums.rows for name, sums in by_rule.items() if sums.rows}

    evidence = evidence_summary(model)
    if evidence is None:
        return False
    labelled = Summary({c: sums for c, sums in summary.cells.items() if c.outcome is not None})
    return rule_rows(evidence) in (rule_rows(summary), rule_rows(labelled))
