"""The average outcome of the rows at each line, weighted by the evidence.

How it moves along one path gives each input's contribution. How it spreads over all paths gives
each input's importance.
"""

from collections import Counter
from typing import NamedTuple

from rulecraft.compiler.passes.nest_rules import nest_rules
from rulecraft.ir import Block, Condition, Label, Line, Model, Outcome, Score
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.walk import blocks_of, walk

# A rule that no row reached still needs a place in the average.
_LEAST_WEIGHT = 1e-9


class Average(NamedTuple):
    weight: float
    values: tuple[float, ...]  # Scores, probabilities, or the one number.


class Fork(NamedTuple):
    """The averages of the rows that arrive at a line, that take it, and that go on."""

    arriving: Average
    taking: Average
    passing: Average | None  # None for the last line of a block.


def forks_of(block: Block, classes: tuple[Label, ...]) -> list[tuple[int, Line, Fork]]:
    """`walk`, with each line's fork. Rules with no evidence count once. The block has no `use`."""
    forks = []
    below: dict[int, Average] = {}  # By depth, for the later lines of the block that is open.
    for depth, line in reversed(list(walk(block))):
        taking = below.pop(depth + 1) if isinstance(line.then, Block) else _own(line, classes)
        passing = below.get(depth)
        below[depth] = taking if passing is None else _joined(taking, passing)
        forks.append((depth, line, Fork(below[depth], taking, passing)))
    return forks[::-1]


def _own(rule: Line, classes: tuple[Label, ...]) -> Average:
    then = rule.then
    if isinstance(then, Score):
        rows, values = then.rows, then.values
    elif not isinstance(then, Outcome):  # What a rule computes has no average without data.
        rows, values = 0.0, (0.0,) * max(len(classes), 1)
    else:
        rows = then.support
        values = (then.value,) if isinstance(then.value, float) else then.probabilities(classes)
    return Average(1.0 if rows is None else max(rows, _LEAST_WEIGHT), values)


def _joined(first: Average, second: Average) -> Average:
    weight = first.weight + second.weight
    share = second.weight / weight
    pairs = zip(first.values, second.values, strict=True)
    return Average(weight, tuple([a * (1 - share) + b * share for a, b in pairs]))


def inputs_of(condition: Condition) -> list[str]:
    return list(dict.fromkeys(atom.input for atom in atoms_in(condition)))


def separation(model: Model) -> Counter[str]:
    """For each input, the variance of the outcome that its tests remove: for labels, the Gini."""
    gains: Counter[str] = Counter()
    for block in blocks_of(nest_rules(model)):
        for _, line, (arriving, taking, passing) in forks_of(block, model.target.classes):
            if line.condition is not None and passing is not None:
                gaps = [a - b for a, b in zip(taking.values, passing.values, strict=True)]
                gain = (
                    sum(gap * gap for gap in gaps)
                    * taking.weight
                    * passing.weight
                    / arriving.weight
                )
                names = inputs_of(line.condition)
                gains.update(dict.fromkeys(names, gain / len(names)))
    return gains
