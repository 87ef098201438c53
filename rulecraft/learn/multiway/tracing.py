"""The trace of an ID3 or C4.5 tree: the final nodes, with the scores from when they were grown."""

import numpy as np

from rulecraft.ir import Input
from rulecraft.ir.spelling import spell_name
from rulecraft.learn.multiway.assembling import Cutter, masses
from rulecraft.learn.multiway.growing import Contest, Tree
from rulecraft.learn.multiway.records import (
    BELOW_AVERAGE,
    BY_CATEGORY,
    NO_SPLIT,
    NOT_WORTH_A_CUT,
    TOLERANCE,
)
from rulecraft.learn.trace import Candidate, NodeTrace, levels_text, range_text
from rulecraft.trees import LEAF

_VERDICTS = {
    NOT_WORTH_A_CUT: "no gain after the MDL correction",
    BELOW_AVERAGE: "gain below the average",
}


def trace_of(
    tree: Tree, cutter: Cutter, contests: dict[int, Contest], unit: float, *, c45: bool
) -> tuple[NodeTrace, ...]:
    weights = tree.counts.sum(axis=1)
    entropies = (masses(tree.counts) / weights).tolist()
    bounds = cutter.thresholds(tree.nodes["feature"], tree.nodes).tolist()
    traced = []
    waiting = [(0, 0, "")]
    while waiting:
        at, depth, branch = waiting.pop()
        node = tree.nodes[at]
        contest = contests.get(int(node["origin"]))
        column = None if node["feature"] == LEAF else cutter.inputs[node["feature"]]
        traced.append(
            NodeTrace(
                depth=depth,
                branch=branch,
                rows=float(weights[at]) * unit,
                criterion="entropy",
                impurity=entropies[at],
                candidates=_candidates(contest, cutter, entropies[at], c45) if contest else (),
                chosen=column.name if column else None,
                note=_note(contest, float(weights[at]), unit, is_leaf=column is None),
            )
        )
        for offset in reversed(range(node["n_children"] if column else 0)):
            child = node["first_child"] + offset
            text = _branch_text(
                cutter.inputs[node["feature"]], int(tree.nodes[child]["branch"]), bounds[at]
            )
            waiting.append((child, depth + 1, text))
    return tuple(traced)


def _note(contest: Contest | None, weight: float, unit: float, *, is_leaf: bool) -> str:
    if contest is None:
        return ""
    notes = ["pruned"] if is_leaf and contest.was_split else []
    if abs(contest.weight - weight) > TOLERANCE * weight:
        notes.append(f"scored on {round(contest.weight * unit, 2):,.10g} rows, before raising")
    return "; ".join(notes)


def _candidates(
    contest: Contest, cutter: Cutter, entropy: float, c45: bool
) -> tuple[Candidate, ...]:
    features = np.flatnonzero(contest.scores["verdict"] != NO_SPLIT)
    scores = contest.scores[features]
    found = []
    for feature, score, bound in zip(
        features, scores, cutter.thresholds(features, scores).tolist(), strict=True
    ):
        column, gain = cutter.inputs[feature], float(score["gain"])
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
    if column.type == "text":
        return levels_text(column, [branch])
    if column.type == "boolean":
        bound = 0.0
    return range_text(column, bound, None) if branch else range_text(column, None, bound)
