"""Computes many small look-up trees in one sweep, as if each were one score of an ensemble.

An imported CatBoost model has a let of this kind for each of its feature combinations, often
hundreds. Walking them one by one would take longer than scoring all of its trees.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rulecraft.ir import Block, Calculation, Choice, Condition, Constant, Let, Line
from rulecraft.ir.logic import atoms_in
from rulecraft.ir.walk import rules_in, walk
from rulecraft.runtime.cells import Cells
from rulecraft.runtime.lowering import Vocabulary, lower_blocks
from rulecraft.runtime.scorers import TestedColumns
from rulecraft.runtime.sweeper import MAX_LEAVES, Sweeper
from rulecraft.trees import Floats

# Fewer do not repay binning the columns, and the sums of more would not stay in the cache.
_FEWEST, _MOST = 8, 128


class LookupBatch:
    """Lets that each look up a constant number, and of which none tests another."""

    def __init__(self, names: Sequence[str], columns: TestedColumns, sweeper: Sweeper) -> None:
        self.names, self.columns = names, columns
        self._sweeper = sweeper
        self._outputs = np.arange(len(names), dtype=np.int32)

    def values(self, cells: Cells) -> Floats:
        """A contiguous column for each let."""
        # Adding to -0.0 leaves every double as it is.
        values = np.full((cells.n_rows, len(self.names)), -0.0, order="F")
        self._sweeper.add_scores(cells, self._outputs, values)
        return values


def lookup_batches(lets: Sequence[Let], vocabulary: Vocabulary) -> Iterator[LookupBatch]:
    """All that a batch tests is defined before its first let, so it can be computed there."""
    variables = vocabulary.inputs()
    for blocks in _independent_runs(lets):
        if len(blocks) < _FEWEST:
            continue
        trees, rules = lower_blocks(blocks.values(), vocabulary)
        trees = replace(trees, values=np.array([[_number_of(rule)] for rule in rules]))
        columns = TestedColumns(variables, [trees])
        sweeper = Sweeper.plan(columns.renumbered(trees), len(columns.tested))
        if sweeper is not None:
            yield LookupBatch(list(blocks), columns, sweeper)


def _independent_runs(lets: Sequence[Let]) -> Iterator[dict[str, Block]]:
    run: dict[str, Block] = {}
    defined_since: set[str] = set()
    for let in lets:
        if isinstance(let.expression, Choice) and _is_small_lookup(block := let.expression.block):
            tested = {atom.input for test in _conditions(block) for atom in atoms_in(test)}
            if len(run) == _MOST or tested & defined_since:
                yield run
                run, defined_since = {}, set()
            run[let.name] = block
        if run:
            defined_since.add(let.name)
    yield run


def _conditions(block: Block) -> list[Condition]:
    return [line.condition for _, line in walk(block) if line.condition is not None]


def _is_small_lookup(block: Block) -> bool:
    is_constant = all(_number_of(rule) is not None for rule in rules_in(block))
    return is_constant and len(_conditions(block)) < MAX_LEAVES


def _number_of(rule: Line) -> float | None:
    value = rule.then.value if isinstance(rule.then, Calculation) else None
    return value.value if isinstance(value, Constant) and isinstance(value.value, float) else None
