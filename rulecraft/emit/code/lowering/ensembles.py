"""An ensemble as a sum, a link and a rule for ties."""

from collections.abc import Iterator, Sequence
from functools import partial

from rulecraft import ir
from rulecraft.emit.code.language import Limits
from rulecraft.emit.code.lowering.expressions import Expressions
from rulecraft.emit.code.lowering.functions import Code, Frame, Functions, code_of
from rulecraft.emit.code.lowering.rules import tidied
from rulecraft.emit.code.lowering.tree_columns import Columns
from rulecraft.emit.code.lowering.tree_tables import swept_trees, tree_groups
from rulecraft.emit.code.program import (
    Constant,
    Ensemble,
    Expression,
    Function,
    Score,
    Step,
    TreeTables,
)
from rulecraft.ir.nodes import member_width
from rulecraft.ir.scorecards import reasons_of
from rulecraft.ir.walk import rules_in, walk

# Parsers and linters treat each `else if` as one more level, and recurse. A tree that goes deeper
# than this becomes a function of its own, where `return` does away with `else`.
_LONGEST_ELSE_CHAIN = 100


class Ensembles:
    def __init__(self, expressions: Expressions, functions: Functions, limits: Limits) -> None:
        self.tree_tables: dict[str, TreeTables] = {}
        self._expressions = expressions
        self._functions = functions
        self._operation = functions.operation
        self._limits = limits

    def scores(self, ensemble: ir.Ensemble, in_batches: bool = False) -> Function:
        """The function that gives the raw scores."""
        start = ensemble.scoring.start
        scores = [Score(index, len(start)) for index in range(len(start))]
        pieces = [
            code_of(Step("assign", _number(value), score))
            for score, value in zip(scores, start, strict=True)
        ]
        if self._is_large(ensemble):
            pieces.append(code_of(Step("run", self._tabled(ensemble, in_batches))))
        else:
            pieces += self._members(ensemble, scores)
        for score, divisor in zip(scores, ensemble.divisors(), strict=True):
            if divisor > 1:
                mean = self._operation("mean", "number", score, _number(divisor))
                pieces.append(code_of(Step("assign", mean, score)))
        steps = self._functions.sequence(Frame("members", n_scores=len(start)), pieces)
        return self._functions.function(Frame("ensemble", "scores", len(start)), steps)

    def linked(self, function: Function, ensemble: ir.Ensemble, places: Sequence[int]) -> Ensemble:
        scoring, operation, table = ensemble.scoring, self._operation, None
        count = len(scoring.start)
        score = Score(0, 1) if count == 1 else operation("each_score", "number")
        prediction = share = self._share(score, scoring)
        if count > 1:
            place = operation("first_highest", "integer")
            table = self._functions.table("places", "integers", places)
            prediction = operation("label", "label", operation("element", "integer", table, place))
        elif places:
            places = [places[1 - scoring.favoured], places[scoring.favoured]]
            loser, winner = (operation("label", "label", Constant(at, "integer")) for at in places)
            sign = ">=" if scoring.cutoff_inclusive else ">"
            wins = operation(sign, "truth", score, _number(scoring.cutoff))
            prediction = operation("choose", "label", wins, winner, loser)
        is_softmax = scoring.link == "softmax"
        if is_softmax:
            self._functions.operations.add("softmax")
        details = tuple(places), table, is_softmax, scoring.start, ensemble.divisors()
        return Ensemble(function, prediction, share, *details)

    def _share(self, score: Expression, scoring: ir.Scoring) -> Expression:
        if scoring.offset:
            score = self._operation("subtract", "number", score, _number(scoring.offset))
        if scoring.scale != 1:
            score = self._operation("multiply", "number", _number(scoring.scale), score)
        if scoring.link == "square":
            size = self._operation("abs", "number", score)
            return self._operation("multiply", "number", score, size)
        if scoring.link in ("logistic", "exp"):
            return self._operation(scoring.link, "number", score)
        return score

    def reasons(self, scorecard: ir.Ensemble) -> Function:
        """The function that lists each reason that holds, dearest first."""
        pieces = [
            code_of(
                Step("if", self._expressions.test(reason.condition)),
                Step("reason", Constant(reason.text, "text")),
                Step("end"),
            )
            for reason in reasons_of(scorecard)
        ]
        frame = Frame("reasons")
        return self._functions.function(frame, self._functions.sequence(frame, pieces))

    def _is_large(self, ensemble: ir.Ensemble) -> bool:
        if self._limits.most_written_leaves is None or ensemble.is_scorecard:
            return False
        n_leaves = sum(1 for member in ensemble.members for _ in rules_in(member.block))
        return n_leaves > self._limits.most_written_leaves

    def _tabled(self, ensemble: ir.Ensemble, in_batches: bool) -> Function:
        columns = Columns(self._expressions, self._functions)
        trees = columns.trees(ensemble)
        fillers = columns.fillers()
        groups = tree_groups(trees, self._functions.new_name, self._limits.builds_masks)
        swept = swept_trees(trees) if in_batches else ()
        frame = Frame("tables", n_scores=len(ensemble.scoring.start))
        function = self._functions.function(frame, [], calls=fillers)
        self.tree_tables[function.name] = TreeTables(len(columns), fillers, groups, swept)
        return function

    def _members(self, ensemble: ir.Ensemble, all_scores: list[Score]) -> Iterator[Code]:
        frame = Frame("members", n_scores=len(all_scores))
        for number, member in enumerate(ensemble.members, 1):
            scores = all_scores[member.output : member.output + member_width(member)]
            block = tidied(member.block)
            if self._functions.is_bounded and _else_depth(block) > _LONGEST_ELSE_CHAIN:
                values = [self._leaf_value(block, at) for at in range(len(scores))]
                added = map(partial(Step, "add"), values, scores)
                code = code_of(*added)
            else:
                leaf = partial(_additions, scores, block.lines[-1])
                code = self._functions.block(frame, block, self._expressions.test, leaf)
            title = f"Tree {number}"
            if ensemble.is_scorecard:
                line = member.block.lines[0]
                title = line.name if line.because is None else f"{line.name}: {line.because}"
            yield Code([Step("comment", comment=title), *code.steps], code.size)

    def _leaf_value(self, block: ir.Block, at: int) -> Function:
        def leaf(line: ir.Line) -> Code:
            return code_of(Step("return", _number(_values(line)[at])))

        frame = Frame("value")
        code = self._functions.block(frame, block, self._expressions.test, leaf)
        return self._functions.function(frame, code.steps)


def _number(value: float) -> Constant:
    return Constant(float(value), "number")


def _values(leaf: ir.Line) -> tuple[float, ...]:
    return leaf.then.values if isinstance(leaf.then, ir.Score) else ()


def _additions(scores: list[Score], last: ir.Line, leaf: ir.Line) -> Code:
    # Most leaves of a forest hold one class, and the zeros for the others change nothing.
    steps = [
        Step("add", Constant(value, "number"), scores[at])
        for at, value in enumerate(_values(leaf))
        if value
    ]
    if not steps and leaf is not last:  # Only the final `else` can be left out.
        steps = [Step("add", _number(0), scores[0])]
    return Code(steps, len(steps))


def _else_depth(block: ir.Block) -> int:
    deepest, levels = 0, [0]
    for depth, _ in walk(block):
        levels[depth + 1 :] = [levels[min(depth + 1, len(levels) - 1)] + 1]
        deepest = max(deepest, levels[-1])
    return deepest
