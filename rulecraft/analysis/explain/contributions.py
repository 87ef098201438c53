"""Splits an ensemble's raw score among its inputs.

Each test on the row's path moves the expected score, and its input is credited with the move.
"""

import math
from collections import defaultdict

from rulecraft.analysis.averages import forks_of, inputs_of
from rulecraft.analysis.explain.result import Contributions
from rulecraft.compiler.passes.nest_rules import nest_rules
from rulecraft.ir import Block, Ensemble, Model
from rulecraft.ir.nodes import member_width
from rulecraft.runtime.reference import Row, raw_scores, trace


def contributions(model: Model, row: Row) -> Contributions:
    """For the highest score, or the only one."""
    ensemble, classes = nest_rules(model).body, model.target.classes
    assert isinstance(ensemble, Ensemble)
    scores = raw_scores(ensemble, row)
    output = scores.index(max(scores))
    bases = [ensemble.scoring.start[output]]
    moves: dict[str, list[float]] = defaultdict(list)
    for member in ensemble.members:
        if 0 <= output - member.output < member_width(member):
            bases.append(_follow(member.block, output - member.output, row, moves))
    divisor = ensemble.divisors()[output]
    totals = {name: math.fsum(parts) / divisor for name, parts in moves.items()}
    return Contributions(
        (classes[output] if len(scores) > 1 else classes[ensemble.scoring.favoured])
        if classes
        else None,
        math.fsum(bases) / divisor,
        dict(sorted(totals.items(), key=lambda item: -abs(item[1]))),
        scores[output],
    )


def _follow(block: Block, at: int, row: Row, moves: dict[str, list[float]]) -> float:
    """Adds the moves along the row's path through one tree, and gives the tree's average."""
    forks = {id(line): fork for _, line, fork in forks_of(block, ())}
    average = expected = forks[id(block.lines[0])].arriving.values[at]
    for line, taken in trace(block, row):
        onward = forks[id(line)].taking if taken else forks[id(line)].passing
        if line.condition is not None and onward is not None:
            names = inputs_of(line.condition)
            for name in names:
                moves[name].append((onward.values[at] - expected) / len(names))
            expected = onward.values[at]
    return average
