"""`TransformedTargetRegressor`: the inverse of its transformer, applied to the prediction."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from rulecraft.errors import UnsupportedError
from rulecraft.importers.recognition import recognise, require_fitted
from rulecraft.importers.scikit.transformers import is_passthrough
from rulecraft.importers.wrapping import Drift, Head, Wrapper, exp, is_single_tree
from rulecraft.ir import Block, Ensemble, Line, Model, Outcome, Target
from rulecraft.ir.nodes import Arithmetic, Calculation, Constant, Expression
from rulecraft.ir.validation import rebuilt
from rulecraft.ir.walk import map_rules

_FLOAT32_ROUNDING = 2.0**-23
# The exponential of anything larger overflows float32.
_LARGEST_POWER = 89


class _Operation(NamedTuple):
    name: Literal["+", "-", "*", "/", "exp", "square"]
    operand: float = 0.0


def read_transformed(model: Any) -> Wrapper:
    require_fitted(model, "regressor_")
    operations = _inverse(model.transformer_)
    combine = partial(_inverted, model.transformer_, operations)
    return Wrapper(type(model).__name__, [model.regressor_], combine, partial(_drift, operations))


def _inverse(transformer: Any) -> list[_Operation]:
    reader = recognise(transformer, _INVERSES)
    if reader is None:
        raise UnsupportedError(
            f"Rules cannot undo {type(transformer).__name__} on the target. They can undo a "
            "logarithm, a square root and the scalers."
        )
    return reader(transformer)


def _function(step: Any) -> list[_Operation]:
    function = step.inverse_func
    if function is None:
        return []
    if not isinstance(function, np.ufunc) or function not in _FUNCTIONS or step.inv_kw_args:
        name = getattr(function, "__name__", type(function).__name__)
        raise UnsupportedError(
            f"The target's inverse_func, {name}, is not one that rules can compute: np.exp, "
            "np.expm1 or np.square."
        )
    return _FUNCTIONS[function]


def _pipeline(pipeline: Any) -> list[_Operation]:
    steps = [step for _, step in reversed(pipeline.steps) if not is_passthrough(step)]
    return [operation for step in steps for operation in _inverse(step)]


def _stretched(scale: Any, centre: Any = None) -> list[_Operation]:
    operations = [] if scale is None else [_Operation("*", float(scale[0]))]
    return operations if centre is None else [*operations, _Operation("+", float(centre[0]))]


_FUNCTIONS: dict[Any, list[_Operation]] = {
    np.exp: [_Operation("exp")],
    np.expm1: [_Operation("exp"), _Operation("-", 1.0)],
    np.square: [_Operation("square")],
}
_INVERSES: dict[str, Callable[[Any], list[_Operation]]] = {
    "sklearn.Pipeline": _pipeline,
    "sklearn.FunctionTransformer": _function,
    "sklearn.StandardScaler": lambda s: _stretched(s.scale_, s.mean_ if s.with_mean else None),
    "sklearn.RobustScaler": lambda s: _stretched(s.scale_, s.center_),
    "sklearn.MaxAbsScaler": lambda s: _stretched(s.scale_),
    "sklearn.MinMaxScaler": lambda s: [
        _Operation("-", float(s.min_[0])),
        _Operation("/", float(s.scale_[0])),
    ],
}


def _inverted(
    transformer: Any, operations: Sequence[_Operation], inner: list[Model], target: Target
) -> Model:
    (model,) = inner
    body = model.body
    if not operations:
        return model
    if is_single_tree(model):
        assert isinstance(body, Block)
        return rebuilt(model, body=map_rules(body, partial(_inverted_leaf, transformer)))
    is_plain_sum = isinstance(body, Ensemble) and body.scoring.link == "identity"
    if operations == [_Operation("exp")] and is_plain_sum:
        assert isinstance(body, Ensemble)
        return rebuilt(model, body=replace(body, scoring=replace(body.scoring, link="exp")))
    head = Head(inner, target)
    value: Expression = head.let("transformed", head.value("prediction"))
    for name, operand in operations:
        if name == "square":
            root = head.let("root", value)
            value = Arithmetic("*", root, root)
        else:
            value = exp(value) if name == "exp" else Arithmetic(name, value, Constant(operand))
    return head.rules(Line(None, Calculation(value)))


def _inverted_leaf(transformer: Any, rule: Line) -> Line:
    assert isinstance(rule.then, Outcome)
    value = np.asarray(transformer.inverse_transform(np.array([[rule.then.value]]))).item()
    return replace(rule, then=replace(rule.then, value=value))


def _drift(operations: Sequence[_Operation], inner: list[Drift]) -> Drift:
    """Carries the bound on the inner model's rounding through each operation."""
    absolute, relative = inner[0]
    # A prediction in float32 is transformed in float32 too.
    rounding = _FLOAT32_ROUNDING if absolute + relative >= _FLOAT32_ROUNDING / 2**10 else 0.0
    for name, operand in operations:
        if name in ("*", "/"):
            absolute *= abs(operand) if name == "*" else 1 / abs(operand)
        elif name in ("+", "-"):
            absolute += (relative + rounding) * abs(operand)
        elif name == "exp":
            absolute, relative = 0.0, math.expm1(min(absolute + relative * _LARGEST_POWER, 700))
        else:  # The root of a value is at most the value plus 1.
            absolute, relative = absolute * (2 + absolute), 2 * (absolute + relative)
        relative += 2 * rounding
    return Drift(absolute, relative)
