"""From the lets, inline expressions and results of a model to variables of a graph.

The compiler lowers them first. So proofs are about the operations that every target runs, and
another model's value needs no translation of its own here.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

from rulecraft import compiler
from rulecraft.analysis.places import Source, sources_of
from rulecraft.analysis.solver.cases import CaseLine, renamed_formula
from rulecraft.analysis.solver.graph import Graph, Row
from rulecraft.analysis.solver.operations import Total, Unary
from rulecraft.analysis.solver.texts import Pattern
from rulecraft.ir import (
    Arithmetic,
    Block,
    Calculation,
    Call,
    Choice,
    Condition,
    Constant,
    Expression,
    Inline,
    InputType,
    Label,
    Let,
    Line,
    Model,
    ModelValue,
    Name,
    Outcome,
    Output,
    RawScore,
    Relation,
    Score,
    Target,
    TextTest,
    Value,
)
from rulecraft.ir.logic import Test, formula_of
from rulecraft.ir.nodes import member_width
from rulecraft.ir.validation import build_model
from rulecraft.ir.values import PRESENT, type_of
from rulecraft.ir.walk import definitions_of, results_of, rules_in, variables_of, walk
from rulecraft.runtime.reference import with_values

Typed = tuple[Expression, InputType]


class Scope:
    """One version of the rules. `inputs` names the variables that stand in for some inputs."""

    def __init__(
        self, graph: Graph, model: Model, title: str = "", inputs: Mapping[str, str] | None = None
    ) -> None:
        self.graph, self.title = graph, title
        self.source = Source(model, names_in=self.names_in)
        self._inputs = dict(inputs or {})
        self._names: dict[int, Mapping[str, str]] = {}
        self._results: dict[tuple[int, int], str] = {}
        for source in sources_of(self.source):
            self._add(source)

    def names_in(self, model: Model) -> Mapping[str, str]:
        return self._names[id(model)]

    def result(self, model: Model, expression: Expression) -> str:
        """The variable for what a rule of the model computes, as its outcome or an output."""
        return self._results[id(model), id(expression)]

    def answers(self, model: Model) -> tuple[str, dict[Label, str]]:
        """The variables for a whole model's decision, and for the probability of each label."""
        classes = model.target.classes
        asked: list[Typed] = [
            (ModelValue("prediction", None, "model", model), decision_type(model))
        ]
        asked += [(ModelValue("probability", label, "model", model), "number") for label in classes]
        decision, *shares = self._variables(model, (), asked)
        return decision, dict(zip(classes, shares, strict=True))

    def _add(self, source: Source) -> None:
        model = source.model
        described, derived = variables_of(model), list(definitions_of(model))
        results = list(_computed(model))
        asked = [(_value_of(name), described[name].type) for name in derived] + results
        variables = self._variables(model, model.lets, asked) if asked else []
        self._names[id(model)] = self._inputs | dict(zip(derived, variables, strict=False))
        for (expression, _), variable in zip(results, variables[len(derived) :], strict=True):
            self._results[id(model), id(expression)] = variable
        qualifier = f"{self.title}.{source.prefix}".strip(".")
        for name, variable in zip(derived, variables, strict=False):
            if variable not in self.graph.variables:
                self.graph.describe(variable, described[name], qualifier)
                self.graph.evaluators[variable] = partial(_plain_value, model, name)

    def _variables(self, model: Model, lets: Sequence[Let], asked: list[Typed]) -> list[str]:
        """Compiles a model that has each expression as an output, and adds what that runs."""
        outputs = [Output(f"value {at} of the proof", kind) for at, (_, kind) in enumerate(asked)]
        values = tuple((output.name, each[0]) for output, each in zip(outputs, asked, strict=True))
        body = Block((Line(None, Outcome(0.0), outputs=values),))
        holder = build_model(Target("the proof"), model.inputs, body, lets=lets, outputs=outputs)
        executable = compiler.executable(holder)
        translation = Translation(self.graph, executable, self._inputs)
        assert isinstance(executable.body, Block)
        lowered = dict(executable.body.lines[0].outputs)
        return [translation.variable(lowered[output.name]) for output in outputs]


def decision_type(model: Model) -> InputType:
    classes = model.target.classes
    return type_of(label_value(classes[0])) if classes else "number"


def label_value(label: Label | float) -> Value:
    """A label as an expression sees it, which has no integers."""
    return label if isinstance(label, str | bool) else float(label)


def _value_of(name: str) -> Expression:
    return name.expression if isinstance(name, Inline) else Name(name)


def _computed(model: Model) -> Iterator[Typed]:
    types = {output.name: output.type for output in model.outputs}
    for rule in rules_in(model.body) if isinstance(model.body, Block) else ():
        results = results_of(rule)
        kinds = [types[name] for name, _ in rule.outputs]
        numbers: list[InputType] = ["number"] * (len(results) - len(kinds))
        yield from zip(results, numbers + kinds, strict=True)


def _plain_value(model: Model, name: str, row: Row) -> Value | None:
    return with_values(model, row)[name]


class Translation:
    """The lets of an executable model, as variables."""

    def __init__(self, graph: Graph, executable: Model, inputs: Mapping[str, str]) -> None:
        self.graph = graph
        self.names = dict(inputs)
        for let in executable.lets:
            self.names[let.name] = self.variable(let.expression)

    def variable(self, expression: Expression) -> str:
        graph = self.graph
        match expression:
            case Constant(value):
                return graph.constant(value)
            case Name(name):
                return self.names.get(name, name)
            case Arithmetic(op, left, right):
                return graph.binary(op, self.variable(left), self.variable(right))
            case Call():
                return self._call(expression)
            case Relation(left, op, right):
                return graph.truth(graph.comparison(self.variable(left), op, self.variable(right)))
            case TextTest(text, op, part):
                return graph.add(Pattern((self.variable(text), self.variable(part)), op))
            case Choice(_, block):
                return graph.cases(self._lines(block, 0))
            case RawScore():
                return self._score(expression)
        assert isinstance(expression, Condition)  # The compiler has lowered all the rest.
        return graph.truth(renamed_formula(formula_of(expression), self.names))

    def _call(self, call: Call) -> str:
        graph, arguments = self.graph, [self.variable(each) for each in call.arguments]
        if call.function == "coalesce":
            lines: list[CaseLine] = [(0, Test(name, PRESENT), name) for name in arguments[:-1]]
            return graph.cases([*lines, (0, None, arguments[-1])])
        if call.function in ("min", "max"):
            return reduce(partial(graph.binary, call.function), arguments)
        return graph.add(Unary((arguments[0],), call.function))

    def _score(self, score: RawScore) -> str:
        graph, ensemble = self.graph, score.ensemble
        members = tuple(
            graph.cases(self._lines(member.block, score.index - member.output))
            for member in ensemble.members
            if 0 <= score.index - member.output < member_width(member)
        )
        total = graph.constant(ensemble.scoring.start[score.index])
        if members:
            total = graph.add(Total(members, ensemble.scoring.start[score.index]))
        divisor = ensemble.divisors()[score.index]
        return total if divisor == 1 else graph.binary("/", total, graph.constant(float(divisor)))

    def _lines(self, block: Block, score_index: int) -> Iterator[CaseLine]:
        for depth, line in walk(block):
            formula = None if line.condition is None else formula_of(line.condition)
            if formula is not None and self.names:
                formula = renamed_formula(formula, self.names)
            yield depth, formula, self._leaf(line, score_index)

    def _leaf(self, line: Line, score_index: int) -> str | None:
        match line.then:
            case Block():
                return None
            case Score(values):
                return self.graph.constant(values[score_index])
            case Calculation(Constant() | Name() as value):
                return self.variable(value)
        return self.graph.constant(None)
