"""rulecraft's own estimators, for when steps stand before them or their columns get new names.

Folding works on trees. So a model that is rules already, such as a list or a scorecard, hands each
of its tests over as a stump, and takes the folded tests back into the same rules.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from rulecraft.compiler import compile_trees
from rulecraft.compiler.from_trees import model_from_trees
from rulecraft.importers.features import Feature
from rulecraft.importers.nodes import Estimator, Nodes, Splits
from rulecraft.importers.recognition import require_fitted, stored_names
from rulecraft.importers.steps import Expect, Key, Lookup
from rulecraft.ir import (
    Block,
    Ensemble,
    Input,
    Line,
    Member,
    Model,
    Outcome,
    Score,
    Scoring,
    Target,
)
from rulecraft.ir.logic import AllOf, Formula, Test, all_of, any_of, formula_of, negation, tests_in
from rulecraft.ir.phrasing import condition_of
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.values import MISSING, ValueSet
from rulecraft.ir.walk import blocks_of, bottom_up, map_blocks, variables_of, walk
from rulecraft.runtime.lowering import Vocabulary, lower_ensemble
from rulecraft.trees import LEAF, TreeModel, Trees

# What a stump gives where its test holds, and where it fails.
_HOLDS, _FAILS = Score((1.0,)), Score((0.0,))
_SUM = Scoring((0.0,))


def read_own(model: Any) -> Estimator:
    require_fitted(model, "model_")
    fitted: TreeModel | Model = model.model_
    if isinstance(fitted, TreeModel):
        trees, scoring, outputs = fitted.trees, fitted.scoring, fitted.outputs
        finish = partial(_compiled, fitted.inputs)
    else:
        tests = _tests_of(fitted)
        trees, scoring, outputs = _stumps(tests, fitted), _SUM, None
        finish = partial(_with_folded_tests, fitted, tests)
    return Estimator(
        type(model).__name__,
        stored_names(model),
        len(fitted.inputs),
        _nodes(trees),
        partial(_as_inputs, fitted.inputs),
        fitted.target.classes,
        scoring,
        outputs,
        fitted.target.name,
        finish=finish,
    )


def _compiled(own: tuple[Input, ...], folded: TreeModel) -> Model:
    return compile_trees(replace(folded, inputs=_still_ordered(own, folded.inputs)))


def _still_ordered(own: tuple[Input, ...], folded: tuple[Input, ...]) -> tuple[Input, ...]:
    orders = {(column.name, column.levels) for column in own if column.ordered}
    return tuple(
        structs.replace(column, ordered=True) if (column.name, column.levels) in orders else column
        for column in folded
    )


def _tests_of(model: Model) -> list[Test]:
    """Each distinct test. A model without any gets an idle one, since folding needs a tree."""
    lines = [line for block in blocks_of(model) for _, line in walk(block)]
    formulas = [formula_of(line.condition) for line in lines if line.condition is not None]
    tests = dict.fromkeys(test for formula in formulas for test in tests_in(formula))
    return list(tests) or [Test(model.inputs[0].name, MISSING)]


def _stumps(tests: list[Test], model: Model) -> Trees:
    inputs = variables_of(model)
    blocks = [Block((Line(condition_of(t, inputs), _HOLDS), Line(None, _FAILS))) for t in tests]
    return lower_ensemble(
        Ensemble(_SUM, tuple(map(Member, blocks))), Vocabulary(model.inputs)
    ).trees


def _with_folded_tests(model: Model, tests: list[Test], folded: TreeModel) -> Model:
    stumps = blocks_of(model_from_trees(replace(folded, target=Target(folded.target.name))))
    new_tests = dict(zip(tests, map(_where_it_holds, stumps), strict=True))
    inputs = _still_ordered(model.inputs, folded.inputs)
    by_name = {column.name: column for column in inputs}
    labels: dict[Any, Any] = dict(zip(model.target.classes, folded.target.classes, strict=True))

    def changed(line: Line) -> Line:
        if line.condition is not None:
            formula = formula_of(line.condition)
            if (new := _replaced(formula, new_tests)) != formula:
                line = structs.replace(line, condition=condition_of(new, by_name))
        if labels and isinstance(line.then, Outcome):
            line = structs.replace(
                line, then=structs.replace(line.then, value=labels[line.then.value])
            )
        return line

    model = map_blocks(model, lambda block: bottom_up(block, partial(map, changed)))
    return rebuilt(model, target=folded.target, declared=inputs)


def _where_it_holds(stump: Block) -> Formula:
    first = stump.lines[0]
    assert first.condition is not None and isinstance(first.then, Score)
    formula = formula_of(first.condition)
    return formula if first.then.values == _HOLDS.values else negation(formula)


def _replaced(formula: Formula, new_tests: dict[Test, Formula]) -> Formula:
    if isinstance(formula, Test):
        return new_tests[formula]
    parts = [_replaced(part, new_tests) for part in formula.parts]
    return all_of(parts) if isinstance(formula, AllOf) else any_of(parts)


def _nodes(trees: Trees) -> Nodes:
    inner = trees.feature != LEAF
    simple = inner & (trees.cut_stop - trees.cut_start == 1)
    cuts = np.zeros(len(inner))
    cuts[simple] = trees.cuts[trees.cut_start[simple]]
    splits = Splits.at_most(cuts, trees.missing_left, simple)
    for node in np.flatnonzero(inner & ~simple):
        own = trees.cuts[trees.cut_start[node] : trees.cut_stop[node]].tolist()
        left = ValueSet.from_cuts(True, own, "number")
        splits.put(node, left.with_missing(bool(trees.missing_left[node])))
    sizes = np.diff(trees.roots, append=len(inner)).astype(np.int64)
    shift = np.repeat(trees.roots, sizes).astype(np.int64)
    slots = np.where(inner, 0, trees.left)
    counts = None if trees.counts is None else trees.counts[slots]
    feature, left_child, right_child = (
        trees.feature.astype(np.int64),
        trees.left - shift,
        trees.right - shift,
    )
    return Nodes(
        sizes, feature, left_child, right_child, splits, trees.values[slots], trees.rows, counts
    )


def _as_inputs(inputs: tuple[Input, ...], features: list[Feature]) -> list[Feature]:
    typed = []
    for column, feature in zip(inputs, features, strict=True):
        feature = feature.then(Expect(column.type, column.levels))
        if column.type == "text":
            codes: dict[Key, float] = {text: float(at) for at, text in enumerate(column.levels)}
            feature = feature.then(Lookup(codes, float(len(codes)), None))
        typed.append(feature)
    return typed
