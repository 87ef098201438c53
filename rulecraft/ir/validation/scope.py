"""The names that a model knows, and the type checking of conditions and expressions."""

import math
import unicodedata
from itertools import pairwise

from rulecraft.errors import did_you_mean
from rulecraft.ir.expressions import depth_of, parts_of
from rulecraft.ir.nodes import (
    And,
    Arithmetic,
    Atom,
    Between,
    Call,
    Choice,
    Compare,
    Condition,
    Constant,
    Ensemble,
    Expression,
    In,
    Inline,
    Input,
    InputType,
    Interpolation,
    Let,
    ModelValue,
    Name,
    Not,
    Or,
    RawScore,
    Relation,
    TextTest,
    Value,
)
from rulecraft.ir.spelling import spell_expression, spell_name, spell_value
from rulecraft.ir.validation.declarations import VALUE_WORDS, check_value
from rulecraft.ir.validation.faults import FollowOn, InvalidModel, UnknownName, check_text
from rulecraft.support import limits

_ORDERED = ("number", "date")
_OF_ONE_NUMBER = ("negate", "abs", "floor", "ceil", "exp")
_OF_SEVERAL = ("min", "max", "coalesce")
FUNCTIONS = (*_OF_ONE_NUMBER[1:], *_OF_SEVERAL, "interpolate")
_LONGEST_QUOTE = 80


class Scope:
    """Starts with the inputs, and gains each let and inline expression as it is checked."""

    def __init__(self, inputs: dict[str, Input], lets: tuple[Let, ...]) -> None:
        self.variables: dict[str, Input] = {}
        self.definitions: dict[str, Expression] = {}
        self._known = dict(inputs)
        self._let_names = {let.name for let in lets}
        self._inline_names: set[str] = set()
        self._faulty_lets: set[str] = set()
        self._chain_lengths: dict[str, int] = {}

    def define(self, let: Let) -> None:
        name = let.name
        check_text(name)
        if name in self._known:
            kind = "a let" if name in self.definitions else "an input, here or in a used model,"
            raise InvalidModel(f"There is {kind} named {spell_name(name)} already.", name)
        try:
            self._add(name, let.expression)
            self._check_chain(let)
        except InvalidModel:
            self._faulty_lets.add(name)
            raise

    def _check_chain(self, let: Let) -> None:
        parts = list(parts_of(let.expression))
        used = [part.name for part in parts if isinstance(part, Name)]
        used += [part.input for part in parts if isinstance(part, Atom)]
        length = 1 + max((self._chain_lengths.get(name, 0) for name in used), default=0)
        if length > limits.LET_CHAIN:
            message = f"More than {limits.LET_CHAIN} lets each build on the one before."
            raise InvalidModel(message, let.name)
        self._chain_lengths[let.name] = length

    def _add(self, name: str, expression: Expression) -> Input:
        variable = Input(name, self.check(expression), self._levels_of(expression))
        self._known[name] = self.variables[name] = variable
        self.definitions[name] = expression
        return variable

    def _levels_of(self, expression: Expression) -> tuple[str, ...]:
        match expression:
            case Constant(str(text)):
                return (text,)
            case Name(name):
                return self._known[name].levels
            case Call("coalesce", arguments):
                parts = [self._levels_of(argument) for argument in arguments]
                # An operand with no known values can be anything, and so can the result.
                return tuple(dict.fromkeys(sum(parts, ()))) if all(parts) else ()
            case ModelValue("prediction", _, _, model):
                return tuple(label for label in model.target.classes if isinstance(label, str))
        return ()

    def variable(self, name: str) -> Input:
        column = self._known.get(name)
        if isinstance(name, Inline):
            if column is None and name not in self._let_names:
                self._inline_names.add(name)
                return self._add(name, name.expression)
            if name not in self._inline_names or self.definitions[name] != name.expression:
                raise InvalidModel(f"{name} is also a name here. Give it another with `let`.")
        elif name in self._inline_names:
            column = None
        if column is not None:
            return column
        if name in self._faulty_lets:
            raise FollowOn(name)
        if name in self._let_names:
            message = f"{spell_name(name)} is not defined above this line."
        else:
            hint = did_you_mean(name, self._known) or _hint_for(name)
            message = f"There is no input named {spell_name(name)}.{hint}"
        raise UnknownName(message, name)

    def check_condition(self, condition: Condition, depth: int = 1) -> None:
        if isinstance(condition, And | Or | Not):
            if depth >= limits.CONDITION_DEPTH:
                limit = limits.CONDITION_DEPTH
                raise InvalidModel(f"The condition nests deeper than {limit} levels.")
            for part in (condition.part,) if isinstance(condition, Not) else condition.parts:
                self.check_condition(part, depth + 1)
            return
        column = self.variable(condition.input)
        if isinstance(condition, Compare):
            _check_literal(condition.value, column, is_bound=condition.op[0] in "<>")
        elif isinstance(condition, Between):
            _check_literal(condition.low, column, is_bound=True)
            _check_literal(condition.high, column, is_bound=True)
        elif isinstance(condition, In):
            for literal in condition.values:
                _check_literal(literal, column, is_bound=False)

    def check(self, expression: Expression) -> InputType:
        """The type of a whole expression."""
        check_depth(expression)
        return self._type(expression)

    def require(self, expression: Expression, kind: InputType, role: str) -> None:
        check_depth(expression)
        self._require(expression, kind, role)

    def _require(self, expression: Expression, kind: InputType, role: str) -> None:
        found = self._type(expression)
        if found != kind:
            raise InvalidModel(
                f"{role} takes {VALUE_WORDS[kind]}, and {_quoted(expression)} is "
                f"{VALUE_WORDS[found]}.",
                *_mention(expression),
            )

    def _type(self, expression: Expression) -> InputType:
        match expression:
            case Constant(value):
                return check_value(value)
            case Name(name):
                return self.variable(name).type
            case Arithmetic(op, left, right):
                return self._arithmetic_type(op, left, right)
            case Call(function, arguments):
                return self._call_type(function, arguments)
            case Interpolation(argument, points):
                self._require(argument, "number", "interpolate")
                _check_points(points)
                return "number"
            case Relation(left, op, right):
                kind = self._type(left)
                self._require(right, kind, f"A comparison with {_quoted(left)}")
                if op[0] in "<>" and kind not in _ORDERED:
                    message = f"{_quoted(left)} is {kind}, which has no order. Use = or !=."
                    raise InvalidModel(message, *_mention(left))
            case TextTest(text, op, part):
                self._require(text, "text", f"`{op}`")
                self._require(part, "text", f"`{op}`")
            case ModelValue():
                return _model_value_type(expression)
            case Choice() | RawScore():
                raise InvalidModel("This is the executable form of a model, not its rules.")
            case _:
                self.check_condition(expression)
        return "boolean"

    def _arithmetic_type(self, op: str, left: Expression, right: Expression) -> InputType:
        kinds = self._type(left), self._type(right)
        if kinds == ("number", "number") or (kinds == ("date", "date") and op == "-"):
            return "number"
        culprit, kind = (left, kinds[0]) if kinds[0] != "number" else (right, kinds[1])
        hint = " A date minus a date gives days." if kind == "date" else ""
        message = f"`{op}` takes numbers, and {_quoted(culprit)} is {VALUE_WORDS[kind]}.{hint}"
        raise InvalidModel(message, *_mention(culprit))

    def _call_type(self, function: str, arguments: tuple[Expression, ...]) -> InputType:
        if function in _OF_ONE_NUMBER:
            if len(arguments) != 1:
                raise InvalidModel(f"{function} takes one number.", function)
            self._require(arguments[0], "number", "`-`" if function == "negate" else function)
            return "number"
        if function not in _OF_SEVERAL:
            hint = f"The functions are {', '.join(FUNCTIONS)}."
            raise InvalidModel(f"There is no function named {function!r}. {hint}", function)
        if len(arguments) < 2:
            raise InvalidModel(f"{function} takes two or more values.", function)
        kind = self._type(arguments[0])
        if function != "coalesce" and kind not in _ORDERED:
            raise InvalidModel(f"{function} takes numbers or dates.", function)
        for argument in arguments[1:]:
            self._require(argument, kind, f"This {function}")
        return kind


def _hint_for(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name)
    if plain != name and not plain.isidentifier():
        return f" It has full-width characters. Type {plain} instead."
    if name.lower() in ("null", "none", "nan"):
        return " Write `is missing` or `is not missing`."
    return " Text goes in double quotes."


def check_depth(expression: Expression) -> None:
    if depth_of(expression) > limits.EXPRESSION_DEPTH:
        raise InvalidModel(
            f"The expression nests deeper than {limits.EXPRESSION_DEPTH} levels, where each "
            "operator of a chain counts as one. Give a part of it a name with `let`."
        )


def _quoted(expression: Expression) -> str:
    text = spell_expression(expression)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"


def _mention(expression: Expression) -> tuple[Value, ...]:
    if isinstance(expression, Name):
        return (expression.name,)
    return (expression.value,) if isinstance(expression, Constant) else ()


def _check_literal(literal: Value, column: Input, is_bound: bool) -> None:
    name = column.name
    if check_value(literal) != column.type:
        is_inline = isinstance(name, Inline)
        raise InvalidModel(
            f"{spell_name(name)} {'gives' if is_inline else 'is declared as'} {column.type}, so it "
            f"is compared with {VALUE_WORDS[column.type]}, not with {spell_value(literal)}.",
            *([literal] if is_inline else [name, literal]),
        )
    if is_bound:
        if column.type not in _ORDERED:
            message = f"{spell_name(name)} is {column.type}, which has no order. Use =, != or in."
            raise InvalidModel(message, name)
    elif literal in column.missing:
        message = f"{spell_value(literal)} is read as missing. Write {spell_name(name)} is missing."
        raise InvalidModel(message, name, literal)
    elif column.spellings and literal in (spellings := dict(column.spellings)):
        meant = spell_value(spellings[str(literal)])
        message = f"{spell_value(literal)} is read as {meant}. Test {spell_name(name)} for that."
        raise InvalidModel(message, name, literal)


def _check_points(points: tuple[tuple[float, float], ...]) -> None:
    if not points or not all(math.isfinite(number) for point in points for number in point):
        raise InvalidModel("interpolate takes one or more points, of finite numbers.")
    for (x, y), (next_x, next_y) in pairwise(points):
        if not x < next_x:
            raise InvalidModel("The points of interpolate go from low to high.", x, next_x)
        if not (math.isfinite(next_x - x) and math.isfinite((next_y - y) / (next_x - x))):
            raise InvalidModel("The line between these points is too long or too steep.", x, next_x)


def _model_value_type(value: ModelValue) -> InputType:
    def fault(problem: str) -> InvalidModel:
        return InvalidModel(f"{spell_value(value.path)} {problem}.", value.path)

    check_text(value.path)
    classes, body, label = value.model.target.classes, value.model.body, value.label
    if value.kind == "score" and not isinstance(body, Ensemble):
        raise fault("is no ensemble or scorecard, so it has no score")
    if value.kind == "probability" and not classes:
        raise fault("predicts a number, so it has no probabilities")
    has_scores = isinstance(body, Ensemble) and len(body.scoring.start) > 1
    needs_label = value.kind == "probability" or (value.kind == "score" and has_scores)
    if needs_label != (label is not None):
        spelled = f"{value.kind} of LABEL" if needs_label else value.kind
        raise fault(f"is asked for this as `{spelled} from …`")
    if label is not None and (type(label), label) not in {(type(c), c) for c in classes}:
        listed = ", ".join(map(spell_value, classes[:12]))
        raise fault(f"has no label {spell_value(label)}. It lists {listed}")
    if value.kind != "prediction" or not classes:
        return "number"
    if any(isinstance(each, int) and abs(each) > 2**53 for each in classes):
        raise fault("has labels that are too large to be told apart as numbers")
    kinds: dict[type, InputType] = {str: "text", bool: "boolean", int: "number"}
    return kinds[type(classes[0])]
