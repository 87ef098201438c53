"""Why each split won. Growth keeps only the winner, so each column is searched again, alone."""

from dataclasses import replace

import numpy as np

from rulecraft.ir.spelling import spell_name
from rulecraft.learners.cart.assembly import flat_nodes
from rulecraft.learners.cart.presort import presort
from rulecraft.learners.cart.problem import Problem
from rulecraft.learners.cart.scheduling import split_once
from rulecraft.learners.cart.tree import GrownTree
from rulecraft.learners.cart.workspace import Record
from rulecraft.learners.dataset import is_nominal
from rulecraft.learners.trace import Candidate, NodeTrace, levels_text, range_text


def trace_tree(tree: GrownTree, problem: Problem) -> tuple[NodeTrace, ...]:
    limits, inputs = problem.limits(), problem.data.inputs
    criterion = "entropy" if problem.criterion == "log_loss" else problem.criterion
    flat = flat_nodes(tree, problem)
    traced = []
    waiting = [(0, "")]
    while waiting:
        index, branch = waiting.pop()
        node = tree.nodes[index]
        impurity = float(problem.unscaled(node["mass"] / node["weight"]))
        depth, left = int(node["depth"]), int(node["left"])
        entry = NodeTrace(depth, branch, float(node["stop"] - node["start"]), criterion, impurity)
        if left:
            part = problem.take(np.sort(tree.rows[node["start"] : node["stop"]]))
            part = replace(part, bounds=(node["lowest"], node["highest"]))
            candidates = _candidates(part, limits, depth, impurity)
            entry = replace(entry, candidates=candidates, chosen=inputs[node["feature"]].name)
            if limits["max_features"] < len(inputs):
                entry = replace(entry, note="the best of the columns drawn")
            bound = flat.cuts[flat.cut_start[index] : flat.cut_stop[index]].tolist()
            waiting += [
                (left + side, _branch(tree, problem, index, side, bound)) for side in (1, 0)
            ]
        traced.append(entry)
    return tuple(traced)


def _candidates(
    part: Problem, limits: Record, depth: int, impurity: float
) -> tuple[Candidate, ...]:
    data = part.data
    words = presort([column[part.rows] for column in data.columns], part.is_text, 1)
    found = []
    for at, column in enumerate(data.inputs):
        alone = replace(
            part,
            data=replace(data, inputs=(column,), columns=[data.columns[at]]),
            is_text=part.is_text[at : at + 1],
            directions=part.directions[at : at + 1],
        )
        stump = split_once(alone, limits, words[at : at + 1], depth)
        root = stump.nodes[0]
        if root["left"]:
            gain = float(part.unscaled(root["gain"] / root["weight"]))
            split = _branch(stump, alone, 0, 0, flat_nodes(stump, alone).cuts.tolist())
            found.append(Candidate(column.name, split, gain, max(impurity - gain, 0.0)))
        else:
            found.append(Candidate(column.name, "", note="no split is possible"))
    return tuple(found)


def _branch(tree: GrownTree, problem: Problem, index: int, side: int, cuts: list[float]) -> str:
    """The condition that the training rows on one side of a split meet."""
    node = tree.nodes[index]
    child = tree.nodes[node["left"] + side]
    rows = tree.rows[child["start"] : child["stop"]]
    column = problem.data.inputs[node["feature"]]
    values = problem.data.columns[node["feature"]][problem.source_rows(rows)]
    missing = np.isnan(values)
    is_missing = f"{spell_name(column.name)} is missing"
    if missing.all():
        return is_missing
    if is_nominal(column):
        text = levels_text(column, np.unique(values[~missing]).astype(int).tolist())
    else:
        bound = cuts[0] if node["low"] >= 0 else None
        text = range_text(column, bound, None) if side else range_text(column, None, bound)
    return f"{text} or {is_missing}" if missing.any() else text
