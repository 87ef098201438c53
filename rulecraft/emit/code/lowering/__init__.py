"""The one lowering for all languages: from the executable IR to a `Program`."""

from collections import Counter

from rulecraft import ir
from rulecraft.compiler.compiled import CompiledModel
from rulecraft.compiler.exactness import inexact_values
from rulecraft.emit.code.language import Limits
from rulecraft.emit.code.lowering.ensembles import Ensembles
from rulecraft.emit.code.lowering.expressions import Expressions
from rulecraft.emit.code.lowering.functions import Frame, Functions
from rulecraft.emit.code.lowering.inputs import lower_inputs
from rulecraft.emit.code.lowering.rules import Rules, lower_choice
from rulecraft.emit.code.program import (
    Constant,
    Ensemble,
    Expression,
    Field,
    Function,
    Program,
    Step,
    Variable,
)
from rulecraft.emit.columns import label_text
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.ir import nodes
from rulecraft.ir.scorecards import has_reasons, reasons_of, require_reasons
from rulecraft.ir.walk import tested_inputs
from rulecraft.support.garbage import collector_paused
from rulecraft.support.version import VERSION

_SCORECARD_REASONS = 3
_MOST_REASONS = 100


@collector_paused()
def lower(rules: CompiledModel, limits: Limits, reasons: int | None = None) -> Program:
    """`reasons` is how many `decide` gives: by default 1, or 3 for a scorecard."""
    in_order = rules.n_rules <= limits.most_ordered_rules
    model = rules.executable_as_written if in_order else rules.executable
    return _Lowering(model, limits).program(rules, _count_reasons(model, reasons))


def _count_reasons(model: ir.Model, asked: int | None) -> int:
    if asked is None:
        if not has_reasons(model):
            return 0
        return 1 if isinstance(model.body, ir.Block) else _SCORECARD_REASONS
    if type(asked) is not int or not 0 <= asked <= _MOST_REASONS:
        raise ParameterError(
            f"reasons (--reasons) must be a whole number from 0 to {_MOST_REASONS}, not {asked!r}."
        )
    if asked:
        require_reasons(model)
    return asked


def _columns(model: ir.Model, n_reasons: int) -> tuple[str, ...]:
    columns = ["prediction", *(output.name for output in model.outputs)]
    columns += [f"p_{label_text(label)}" for label in model.target.classes]
    if isinstance(model.body, ir.Block):
        columns.append("rule")
    columns += [f"reason_{number}" for number in range(1, n_reasons + 1)]
    [(commonest, count)] = Counter(columns).most_common(1)
    if count > 1:
        raise UnsupportedError(f"Two results would be called {commonest!r}. Rename the output.")
    return tuple(columns)


class _Lowering:
    def __init__(self, model: ir.Model, limits: Limits) -> None:
        self._model = model
        self._limits = limits
        self._functions = Functions(limits.largest_function)
        self._expressions = Expressions(self._functions, limits)
        self._ensembles = Ensembles(self._expressions, self._functions, limits)
        self._rules = Rules(model, self._expressions, self._functions, self._layer)
        # These two go by the identity of a node, which is cheap, unlike its hash.
        self._score_variables: dict[int, Variable] = {}
        self._layer_functions: dict[int, Function] = {}
        self._layers: dict[str, Ensemble] = {}

    def program(self, rules: CompiledModel, n_reasons: int) -> Program:
        model, functions, expressions = self._model, self._functions, self._expressions
        expressions.reserve(
            [column.name for column in model.inputs] + [let.name for let in model.lets]
        )
        inputs, listings = lower_inputs(tested_inputs(model), expressions, functions)
        for let in model.lets:
            value = self._let_value(let.expression)
            variable = Variable(let.name, value.type)
            expressions.define(variable, Step("define", value, variable))
        main, ensemble, reasons = self._body(n_reasons)
        setup = [
            functions.function(Frame("setup"), s) for s in functions.batches(expressions.setup)
        ]
        return Program(
            target=model.target.name,
            classes=model.target.classes,
            notes=tuple(note.strip() for note in model.comments.above),
            hash=rules.hash,
            version=VERSION,
            inexact_values=tuple(inexact_values(model)),
            inputs=tuple(inputs),
            outputs=tuple(Field(output.name, output.type) for output in model.outputs),
            columns=_columns(model, n_reasons),
            n_reasons=n_reasons,
            values=tuple(expressions.values),
            setup=tuple(setup),
            main=main,
            functions=tuple(functions.functions),
            tables=tuple(functions.tables.values()),
            listings=tuple(listings),
            rules=() if ensemble else tuple(self._rules.rules),
            rule_tables=() if ensemble else self._rules.tables(),
            has_gaps=self._rules.has_gaps,
            computes_results=self._rules.computes_results(),
            ensemble=ensemble,
            reasons=reasons,
            layers=self._layers,
            tree_tables=self._ensembles.tree_tables,
            operations=frozenset(functions.operations),
        )

    def _body(self, n_reasons: int) -> tuple[Function, Ensemble | None, Function | None]:
        body = self._model.body
        if isinstance(body, ir.Block):
            return self._rules.function(body), None, None
        main = self._ensembles.scores(body, self._limits.sweeps_batches)
        ensemble = self._ensembles.linked(main, body, range(len(self._model.target.classes)))
        has_any = n_reasons and reasons_of(body)
        return main, ensemble, self._ensembles.reasons(body) if has_any else None

    def _let_value(self, expression: nodes.Expression) -> Expression:
        if isinstance(expression, nodes.Choice):
            return lower_choice(expression, self._expressions, self._functions)
        if not isinstance(expression, nodes.RawScore):
            return self._expressions.lowered(expression)
        ensemble = expression.ensemble
        if id(ensemble) not in self._score_variables:
            function = self._ensembles.scores(ensemble)
            scores = self._expressions.new_variable("raw_scores", "scores", function.n_scores)
            self._expressions.define(scores, Step("score", function, scores))
            self._score_variables[id(ensemble)] = scores
        scores, index = self._score_variables[id(ensemble)], Constant(expression.index, "integer")
        return self._functions.operation("element", "number", scores, index)

    def _layer(self, use: ir.Use) -> Function:
        if id(use.model) not in self._layer_functions:
            body, classes = use.model.body, self._model.target.classes
            assert isinstance(body, ir.Ensemble)  # All other used models have been inlined.
            scores = self._ensembles.scores(body)
            places = [classes.index(label) for label in use.model.target.classes]
            title = Step("comment", comment=f"From {use.path}")
            frame = Frame("layer", n_scores=scores.n_scores)
            function = self._functions.function(frame, [title], calls=[scores])
            self._layers[function.name] = self._ensembles.linked(scores, body, places)
            self._layer_functions[id(use.model)] = function
        return self._layer_functions[id(use.model)]
