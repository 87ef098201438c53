"""The variables of a model: its inputs, and the values that it derives from them."""

from collections.abc import Mapping

from rulecraft.ir.nodes import Expression, Input, Model
from rulecraft.ir.walk import inputs_by_name


def variables_of(model: Model) -> dict[str, Input]:
    """The name, type and known levels of each input, let and inline expression."""
    return inputs_by_name(model)


def definitions_of(model: Model) -> Mapping[str, Expression]:
    """The expression of each let and inline expression. Each uses only those before it."""
    return model.derived.definitions
