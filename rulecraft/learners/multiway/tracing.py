"""The trace of an ID3 or C4.5 tree: the final nodes, with the scores from when they were grown."""

import numpy as np

from rulecraft.ir import Input
from rulecraft.ir.spelling import spell_name
from rulecraft.learners.dataset import is_nominal
from rulecraft.learners.multiway.assembly import ThresholdFinder, masses
from rulecraft.learners.multiway.growth import MultiwayTree, NodeScores
from rulecraft.learners.multiway.workspace import (
    BELOW_AVERAGE,
    BY_CATEGORY,
    NO_SPLIT,
    NOT_WORTH_A_CUT,
    TOLERANCE,
)
from rulecraft.learners.trace import Candidate, NodeTrace, levels_text, range_text
from rulecraft.trees import LEAF

_VERDICTS = {
    NOT_WORTH_A_CUT: "no gain after the MDL correction",
    BELOW_AVERAGE: "gain below the average",
}


def trace_of(
    tree: MultiwayTree,
    finder: ThresholdFinder,
    node_scores: dict[int, NodeScores],
    unit: float,
    *,
    c45: bool,
) -> tuple[NodeTrace, ...]:
    weights = tree.counts.sum(axis=1)
    entropies = (masses(tree.counts) / weights).tolist()
    bounds = finder.thresholds(tree.nodes["feature"], tree.nodes).tolist()
    traced = []
    waiting = [(0, 0, "")]
    while waiting:
        at, depth, branch = waiting.pop()
        node = tree.nodes[at]
        scored = node_scores.get(int(node["origin"]))
        column = None if node["feature"] == LEAF else finder.inputs[node["feature"]]
        traced.append(
            NodeTrace(
                depth=depth,
                branch=branch,
                rows=float(weights[at]) * unit,
                criterion="entropy",
                impurity=entropies[at],
                candidates=_candidates(scored, finder, entropies[at], c45) if scored else (),
                chosen=column.name if column else None,
                note=_note(scored, float(weights[at]), unit, is_leaf=column is None),
            )
        )
        for offset in reversed(range(node["n_children"] if column else 0)):
            child = node["first_child"] + offset
            text = _branch_text(
                finder.inputs[node["feature"]], int(tree.nodes[child]["branch"]), bounds[at]
            )
            waiting.append((child, depth + 1, text))
    return tuple(traced)


def _note(scored: NodeScores | None, weight: float, unit: float, *, is_leaf: bool) -> str:
    if scored is None:
        return ""
    notes = ["pruned"] if is_leaf and scored.was_split else []
    if abs(scored.weight - weight) > TOLERANCE * weight:
        notes.append(f"scored on {round(scored.weight * unit, 2):,.10g} rows, before raising")
    return "; ".join(notes)


def _candidates(
    scored: NodeScores, finder: ThresholdFinder, entropy: float, c45: bool
) -> tuple[Candidate, ...]:
    features = np.flatnonzero(scored.scores["verdict"] != NO_SPLIT)
    scores = scored.scores[features]
    found = []
    for feature, score, bound in zip(
        features, scores, finder.thresholds(features, scores).tolist(), strict=True
    ):
        column, gain = finder.inputs[feature], float(score["gain"])
        by_category = f"a branch for each {spell_name(column.name)}"
        found.append(
            Candidate(
                column=column.name,
                split=by_category
                if score["cut"] == BY_CATEGORY
                else range_text(column, None, bound),
                gain=gain,
                impurity_after=None if c45 else round(entropy - gain, 12),
                gain_ratio=float(score["ratio"]) if c45 else None,
                note=_VERDICTS.get(int(score["verdict"]), "") if c45 else "",
            )
        )
    return tuple(found)


def _branch_text(column: Input, branch: int, bound: float) -> str:
    if is_nominal(column):
        return levels_text(column, [branch])
    if column.type == "boolean":
        bound = 0.0
    return range_text(column, bound, None) if branch else range_text(column, None, bound)
